//! Files with holes in a pax archive, in GNU tar's formats 0.0, 0.1 and 1.0. The tar crate knows only the
//! older kind, which has a type of its own.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::path::PathBuf;

const MAX_EXTENTS: u64 = 4 << 20;
const BLOCK: u64 = 512;

/// What is stored of such a file is its extents, one after another.
pub struct Sparse {
    /// The header's own name is made up, for programs that don't know the format.
    pub name: Option<PathBuf>,
    size: u64,
    extents: VecDeque<Range<u64>>,
}

impl Sparse {
    /// Reads the map, if the member has one.
    pub fn of(entry: &mut tar::Entry<impl Read>) -> io::Result<Option<Self>> {
        let (mut name, mut size, mut version, mut map) = (None, None, 0, Vec::new());
        let mut is_sparse = false;
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let Some(key) = record.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let value = record.value().map_err(|_| damaged())?;
            is_sparse = true;
            match key {
                b"name" => name = Some(value.into()),
                b"size" | b"realsize" => size = Some(number(value)?),
                b"major" => version = number(value)?,
                b"map" | b"offset" | b"numbytes" => {
                    value.split_terminator(',').try_for_each(|it| number(it).map(|it| map.push(it)))?
                }
                _ => {}
            }
        }
        let mut stored = entry.size();
        match version {
            _ if !is_sparse => return Ok(None),
            0 => {}
            1 => {
                let mut contents = entry.take(stored);
                map = leading_map(&mut contents)?;
                stored = contents.limit();
            }
            _ => return Err(io::Error::other(format!("the sparse format {version} is not known"))),
        }
        let size = size.ok_or_else(damaged)?;
        Ok(Some(Self { name, size, extents: extents(&map, size, stored).ok_or_else(damaged)? }))
    }

    /// The whole file, with zeros for its holes.
    pub fn expand(self, stored: impl Read) -> impl Read {
        Expanded { file: self, stored, position: 0 }
    }
}

fn damaged() -> io::Error {
    io::Error::other("the map of a sparse file is damaged")
}

fn number(text: &str) -> io::Result<u64> {
    text.parse().map_err(|_| damaged())
}

/// A count, and then an offset and a length for each extent: a number to a line, in whole blocks.
fn leading_map(contents: &mut impl Read) -> io::Result<Vec<u64>> {
    let (mut numbers, mut digits) = (Vec::new(), String::new());
    loop {
        let mut block = [0; BLOCK as usize];
        contents.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' && digits.len() < 20 {
                digits.push(byte.into());
                continue;
            }
            numbers.push(number(&digits).ok().filter(|_| byte == b'\n').ok_or_else(damaged)?);
            digits.clear();
            if numbers[0] > MAX_EXTENTS {
                return Err(io::Error::other("a sparse file has too many holes"));
            }
            if numbers.len() as u64 > 2 * numbers[0] {
                return Ok(numbers.split_off(1));
            }
        }
    }
}

/// Nothing unless they are in order, lie within `size`, and add up to what is `stored`.
fn extents(map: &[u64], size: u64, stored: u64) -> Option<VecDeque<Range<u64>>> {
    let (pairs, []) = map.as_chunks() else { return None };
    let (mut extents, mut end, mut total) = (VecDeque::new(), 0, 0);
    for &[offset, length] in pairs.iter().filter(|[_, length]| *length > 0) {
        end = offset.checked_add(length).filter(|&new_end| end <= offset && new_end <= size)?;
        total += length;
        extents.push_back(offset..end);
    }
    (total == stored).then_some(extents)
}

struct Expanded<R> {
    file: Sparse,
    stored: R,
    position: u64,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Sparse { size, extents, .. } = &mut self.file;
        extents.pop_front_if(|extent| extent.end == self.position);
        let next = extents.front().cloned().unwrap_or(*size..*size);
        let count = match next.start.checked_sub(self.position) {
            Some(hole @ 1..) => io::repeat(0).take(hole).read(buffer)?,
            _ => self.stored.by_ref().take(next.end - self.position).read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

/// Skips the blocks that are all zeros, so that the file takes no more room than its original did.
pub fn write_with_holes(contents: &mut dyn Read, file: &mut File) -> io::Result<()> {
    static ZEROS: [u8; 32 << 10] = [0; _];
    let mut buffer = vec![0; ZEROS.len()];
    loop {
        match contents.read(&mut buffer)? {
            0 => return file.stream_position().and_then(|end| file.set_len(end)),
            count if buffer[..count] == ZEROS[..count] => file.seek_relative(count as i64)?,
            count => file.write_all(&buffer[..count])?,
        }
    }
}
