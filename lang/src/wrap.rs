//! Breaking text into lines where Python's `splitlines` and `textwrap` do.

fn ends_line(letter: char) -> bool {
    matches!(letter, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// The lines of the text, each with its ending.
pub fn whole_lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let line = text.split_inclusive(ends_line).next()?;
        let crlf = line.ends_with('\r') && text[line.len()..].starts_with('\n');
        let (line, rest) = text.split_at(line.len() + usize::from(crlf));
        text = rest;
        Some(line)
    })
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    whole_lines(text).map(|line| line.trim_end_matches(ends_line))
}

/// Reflows the text into lines of at most `width` letters.
pub fn fill(text: &str, width: usize) -> Vec<String> {
    let letters = with_plain_spaces(text);
    let mut pieces = pieces(&letters);
    pieces.reverse();
    let mut lines = Vec::new();
    while let Some(first) = pieces.last() {
        if !lines.is_empty() && first[0] == ' ' {
            pieces.pop();
        }
        let mut line = Vec::new();
        while let Some(piece) = pieces.pop_if(|piece| line.len() + piece.len() <= width) {
            line.extend_from_slice(piece);
        }
        let mut keeps_space = false;
        if let Some(long) = pieces.last_mut().filter(|piece| piece.len() > width) {
            let room = &long[..width - line.len()];
            let hyphen = room.iter().rposition(|&it| it == '-');
            let hyphen = hyphen.filter(|&at| room[..at].iter().any(|&it| it != '-'));
            let (head, tail) = long.split_at(hyphen.map_or(room.len(), |at| at + 1));
            line.extend_from_slice(head);
            (*long, keeps_space) = (tail, head.is_empty());
        }
        while !keeps_space && line.pop_if(|it| *it == ' ').is_some() {}
        if !line.is_empty() {
            lines.push(line.into_iter().collect());
        }
    }
    lines
}

/// Expands tabs, and makes a space of every other kind of ASCII white space.
fn with_plain_spaces(text: &str) -> Vec<char> {
    let (mut letters, mut line_start) = (Vec::new(), 0);
    for letter in text.chars() {
        match letter {
            '\t' => letters.extend(std::iter::repeat_n(' ', 8 - (letters.len() - line_start) % 8)),
            '\n'..='\r' => letters.push(' '),
            _ => letters.push(letter),
        }
        if matches!(letter, '\n' | '\r') {
            line_start = letters.len();
        }
    }
    letters
}

/// Runs of spaces, dashes between words, and words, which are split after the hyphens that join them.
fn pieces(text: &[char]) -> Vec<&[char]> {
    let in_word = |it: &char| it.is_alphanumeric() || *it == '_';
    let in_phrase = |it: &char| in_word(it) || "!\"'&.,?".contains(*it);
    let letter = |it: &char| in_word(it) && !it.is_numeric();
    let dash = |it: &char| *it == '-';
    let breaks_at = |at: usize| match text.split_at(at) {
        ([.., a], [b, ..]) if *a == ' ' || *b == ' ' => a != b,
        ([.., a], after @ ['-', '-', ..]) => {
            in_phrase(a) && after.iter().find(|it| !dash(it)).is_some_and(in_word)
        }
        (before @ [.., '-', '-'], [b, ..]) => {
            in_word(b) && before.iter().rfind(|it| !dash(it)).is_some_and(in_phrase)
        }
        ([.., a, '-', b, '-'] | [.., a, b, '-'], [c, '-', d, ..] | [c, d, ..]) => {
            [a, b, c, d].into_iter().all(letter)
        }
        _ => false,
    };
    let mut start = 0;
    let ends = (1..=text.len()).filter(|&at| at == text.len() || breaks_at(at));
    ends.map(|end| &text[std::mem::replace(&mut start, end)..end]).collect()
}
