//! Finds the characters that an editor does not show, and that come with text pasted from a page or a terminal.

use crate::error::Error;
use crate::text::is_no_break_space;

/// The first character that YAML forbids, as its line and an error that names it.
pub fn control_character(text: &str) -> Option<(usize, Error)> {
    let is_forbidden = |letter: char| match letter {
        '\t' | '\n' | '\r' | '\u{85}' => false,
        _ => letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
    };
    let (at, letter) = text.char_indices().find(|&(_, letter)| is_forbidden(letter))?;
    let name = match letter {
        '\0' => " (NUL)",
        '\x07' => " (BEL, the bell)",
        '\x08' => " (BS, a backspace)",
        '\x0b' => " (VT, a vertical tab)",
        '\x0c' => " (FF, a form feed)",
        '\x1a' => " (SUB, Ctrl-Z)",
        '\x1b' => " (ESC, an escape)",
        '\x7f' => " (DEL)",
        _ => "",
    };
    let message = format!("bad YAML: the control character U+{:04X}{name} is not allowed", u32::from(letter));
    Some((1 + text[..at].matches('\n').count(), Error::new(message)))
}

/// The lines that have a no-break space where YAML needs a space: in the indentation, or after a dash or a
/// key's colon. Within quotes or a block of text that is no fault, and only the parser knows where those are.
pub fn lines_with_false_spaces(text: &str) -> Vec<usize> {
    if text.is_ascii() {
        return Vec::new();
    }
    let has_one = |line: &str| {
        let content = line.trim_start_matches([' ', '-']);
        let before_value = content.split(": ").next().unwrap_or_default();
        let follows_colon = before_value.split(':').skip(1).any(|rest| rest.starts_with(is_no_break_space));
        content.starts_with(is_no_break_space) || (follows_colon && !content.starts_with('#'))
    };
    (1..).zip(text.lines()).filter(|(_, line)| has_one(line)).map(|(number, _)| number).collect()
}

/// Placing the error on its line names the character.
pub fn false_space() -> Error {
    Error::new("bad YAML: expected an ordinary space, or else quotes around the text")
}

#[cfg(test)]
mod tests {
    use crate::yaml::load;

    /// `_` stands for a no-break space.
    fn shown(text: &str) -> String {
        let shown =
            load(&text.replace('_', "\u{a0}"), "a").map_or_else(|it| it.to_string(), |it| it.to_string());
        shown.replace('\u{a0}', "_").replace(r"\xa0", "_")
    }

    #[test]
    fn a_control_character_is_named_at_its_line() {
        let said = shown("é: 1\r\nb: 2\r\n\r\nc: \x1b[0m\r\nd: \0");
        assert!(said.starts_with("a, line 4: bad YAML: the control character U+001B (ESC"), "{said}");
    }

    #[test]
    fn a_no_break_space_that_stands_for_a_space_is_named_at_its_line() {
        for (text, line) in [
            ("a:_1\nb: 2\n", 1),
            ("a: 1\nb:_2\n\n# c\nc: 3\n", 2),
            ("a: 1\r\nb:_2", 2),
            ("# one\na:_1\n", 2),
            ("a:\n  b:\n    - name:_x\n", 3),
            ("a:\n  -_b\n  - c\n", 2),
            ("a:\n__b: 1\n", 2),
            ("a:_\n  b: 1\n", 1),
            ("a:\n  b: 1\n_\n  c: 1\n", 3),
            ("'a':_1\n", 1),
            ("a: |\n  _text\nb:_2\nc: 3\n", 3),
            ("a: 1\nb: [1]_\n", 2),
        ] {
            let said = shown(text);
            assert!(said.starts_with(&format!("a, line {line}: ")), "{text:?}: {said}");
            assert!(said.contains("no-break space (U+00A0)"), "{text:?}: {said}");
        }
    }

    #[test]
    fn a_no_break_space_in_text_is_text() {
        assert_eq!(shown("a: 10_km\nb: note:_x\n# c:_d"), "{'a': '10_km', 'b': 'note:_x'}");
        assert_eq!(shown("- 'a:_b'\n- |-\n  _c:_d\n"), "['a:_b', '_c:_d']");
        assert!(shown("a: |\n  _text\nb: 1\nb: 2\n").starts_with("a, line 4: found conflicting"));
    }
}
