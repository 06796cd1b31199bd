//! Finds the line of a state in its SLS file. A file is read once, however many problems it has.

use std::path::PathBuf;
use std::sync::OnceLock;

use foldhash::HashMap;
use lang::error::Location;

/// An id with more colons than this is not found, so that a long line costs no more than a short one.
const MOST_COLONS: usize = 16;

const QUOTES: [char; 3] = [' ', '"', '\''];

pub struct File {
    path: PathBuf,
    text: OnceLock<Option<Text>>,
}

struct Text {
    lines: Vec<String>,
    /// The first line that may declare each id.
    declared: HashMap<String, usize>,
    /// The lines that may declare an id that a template makes.
    templated: Vec<usize>,
}

impl File {
    pub fn new(path: PathBuf) -> Self {
        Self { path, text: OnceLock::new() }
    }

    /// The first line of an id's states that has the text `near`, or else that of the id.
    pub fn locate(&self, id: &str, near: &str) -> Option<Location> {
        let text = self.text.get_or_init(|| Some(Text::new(&lang::text::read(&self.path).ok()?))).as_ref()?;
        let declared = text
            .declared
            .get(id.trim_end_matches(QUOTES))
            .copied()
            .or_else(|| templated_declaration(text, id));
        let start = declared.unwrap_or(0);
        let indent = |line: &str| line.len() - line.trim_start().len();
        let is_next_id = |line: &str| {
            line.trim_end().ends_with(':')
                && !line.trim_start().starts_with(['-', '#'])
                && declared.is_some_and(|at| indent(line) <= indent(&text.lines[at]))
        };
        let mut own =
            text.lines[start..].iter().enumerate().take_while(|(at, line)| *at == 0 || !is_next_id(line));
        let mentions = |line: &str| line.contains(near) && !line.trim_start().starts_with('#');
        let index = start + own.position(|(_, line)| mentions(line)).unwrap_or(0);
        let quoted = text.lines.get(index).map(|line| line.chars().take(200).collect());
        Some(Location { file: self.path.display().to_string(), line: index + 1, text: quoted })
    }
}

impl Text {
    fn new(text: &str) -> Self {
        let (mut declared, mut templated) = (HashMap::default(), Vec::new());
        for (index, line) in text.lines().enumerate() {
            let rest = line.trim_start_matches(QUOTES);
            for (end, _) in rest.match_indices(':').take(MOST_COLONS) {
                declared.entry(rest[..end].trim_end_matches(QUOTES).to_owned()).or_insert(index);
            }
            templated.extend(line.contains("{{").then_some(index));
        }
        Self { lines: text.lines().map(str::to_owned).collect(), declared, templated }
    }
}

/// Of the lines such as `user-{{ name }}:` that could render to the id, the one that spells out most of it.
fn templated_declaration(text: &Text, id: &str) -> Option<usize> {
    let spelt_out = |line: &str| {
        let key = line.trim_end().strip_suffix(':').filter(|key| !key.starts_with([' ', '#']))?;
        let mut pieces = key.trim_matches(['"', '\'']).split("{{");
        let first = pieces.next()?;
        let pieces: Vec<&str> = pieces.map(|piece| Some(piece.split_once("}}")?.1)).collect::<Option<_>>()?;
        let (last, middle) = pieces.split_last()?;
        let inner = id.strip_prefix(first)?.strip_suffix(last)?;
        middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))?;
        Some(first.len() + pieces.concat().len())
    };
    let candidates = text.templated.iter().filter_map(|&index| Some((spelt_out(&text.lines[index])?, index)));
    candidates.min_by_key(|&(length, index)| (std::cmp::Reverse(length), index)).map(|(_, index)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templated_id_is_placed_at_the_line_that_fits_it_best() {
        let text =
            &Text::new("{{ any }}:\n  test.nop\nuser-{{ n }}:\n'user-{{ n }}-key-{{ k }}.pub':\nplain:");
        let lines = ["other", "user-ann", "user-ann-key-1.pub"].map(|id| templated_declaration(text, id));
        assert_eq!(lines, [Some(0), Some(2), Some(3)]);
        assert_eq!(templated_declaration(&Text::new("user-{{ n }}:"), "group-ann"), None);
    }
}
