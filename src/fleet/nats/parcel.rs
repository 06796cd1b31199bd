//! Messages of any size, in parts that a broker takes. Each part begins with the message's id, its own place and the
//! number of parts. It does no I/O and has no clock.

use std::collections::{BTreeMap, HashMap, VecDeque};

use lang::error::Result;

/// The most bytes of a message in one part.
pub const PART: usize = 256 << 10;

/// What a part may have beyond that, with its headers.
pub const MARGIN: usize = 1024;

/// How many messages one sender may have under way. A further one displaces the oldest.
const MOST_UNFINISHED: usize = 8;

/// What it costs to hold a part, however small.
const OVERHEAD: usize = 128;

/// `size` is the most bytes of the message in a part.
pub fn split(message: &[u8], size: usize) -> Result<Vec<Vec<u8>>> {
    let (id, count) = (super::seal::random::<8>()?, message.len().div_ceil(size) as u32);
    let part =
        |(place, bytes): (u32, &[u8])| [&id[..], &place.to_be_bytes(), &count.to_be_bytes(), bytes].concat();
    Ok((0..).zip(message.chunks(size)).map(part).collect())
}

/// Puts parts together, in whatever order and however often they come.
pub struct Assembler {
    /// The most bytes to hold for one sender.
    limit: usize,
    by_sender: HashMap<String, VecDeque<Unfinished>>,
}

struct Unfinished {
    id: [u8; 8],
    parts: BTreeMap<u32, Vec<u8>>,
    size: usize,
}

impl Assembler {
    pub fn new(limit: usize) -> Self {
        Self { limit, by_sender: HashMap::new() }
    }

    /// Returns the message that this part completes.
    pub fn add(&mut self, sender: &str, part: &[u8]) -> Option<Vec<u8>> {
        let (id, rest) = part.split_first_chunk::<8>()?;
        let (place, rest) = rest.split_first_chunk().map(|(it, rest)| (u32::from_be_bytes(*it), rest))?;
        let (count, bytes) = rest.split_first_chunk().map(|(it, rest)| (u32::from_be_bytes(*it), rest))?;
        if count == 1 {
            return Some(bytes.to_vec());
        }
        let own = self.by_sender.entry(sender.to_owned()).or_default();
        let found = own.iter().position(|it| it.id == *id).and_then(|found| own.remove(found));
        let mut message = found.unwrap_or(Unfinished { id: *id, parts: BTreeMap::new(), size: 0 });
        if message.parts.insert(place, bytes.to_vec()).is_none_or(|old| old.len() != bytes.len()) {
            message.size += bytes.len() + OVERHEAD;
        }
        let whole = if message.parts.len() == count as usize {
            Some(message.parts.into_values().collect::<Vec<_>>().concat())
        } else {
            own.push_back(message);
            while own.len() > MOST_UNFINISHED || own.iter().map(|it| it.size).sum::<usize>() > self.limit {
                own.pop_front();
            }
            None
        };
        if own.is_empty() {
            self.by_sender.remove(sender);
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_and_repeated_parts_make_their_messages() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let messages: Vec<Vec<u8>> = (0..4).map(|byte| vec![byte; random.usize(1..100)]).collect();
            let mut parts: Vec<_> = messages.iter().flat_map(|it| split(it, 7).unwrap()).collect();
            parts.extend_from_within(..3);
            random.shuffle(&mut parts);
            let mut assembler = Assembler::new(1 << 20);
            let mut whole: Vec<_> = parts.iter().filter_map(|part| assembler.add("a", part)).collect();
            whole.sort();
            whole.dedup();
            assert_eq!(whole, messages);
        }
    }

    #[test]
    fn one_sender_fills_only_its_own_room() {
        let (mut assembler, small) = (Assembler::new(2000), split(&[1; 20], 10).unwrap());
        assert_eq!(assembler.add("modest", &small[0]), None);
        for part in split(&[0; 100_000], 100).unwrap() {
            assert_eq!(assembler.add("greedy", &part), None);
            assert!(assembler.by_sender.values().flatten().map(|it| it.size).sum::<usize>() < 2200);
        }
        assert_eq!(assembler.add("modest", &small[1]), Some(vec![1; 20]));
    }
}
