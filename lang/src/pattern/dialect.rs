//! Rewrites the places where Python's regular expressions and `fancy_regex`'s differ.

use std::iter::Peekable;
use std::str::Chars;

/// `flags` holds the letters of Python's inline flags.
pub fn translate(pattern: &str, flags: &str) -> String {
    let leading = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let (flags, pattern) = match leading {
        Some((inline, rest)) if inline.chars().all(|flag| "aiLmsux".contains(flag)) => {
            (format!("{flags}{inline}"), rest)
        }
        _ => (flags.to_owned(), pattern),
    };
    let mut out: String =
        "imsx".chars().filter(|&flag| flags.contains(flag)).map(|flag| format!("(?{flag})")).collect();
    let (ascii, verbose) = (flags.contains('a'), flags.contains('x'));
    let multiline = flags.contains('m') || pattern.contains("(?m");
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => escape(&mut letters, &mut out, ascii, false),
            '[' => class(&mut letters, &mut out, ascii),
            '(' if !verbose && let Some(end) = take_run_up_to(&mut letters) => {
                out.push_str(&format!("(?>.*?{})", translate(&end, "")));
            }
            '$' if !multiline => out.push_str(r"(?=\n?\z)"),
            '#' if verbose => while letters.next_if(|&next| next != '\n').is_some() {},
            '{' => {
                let ahead: String =
                    letters.clone().take_while(|&it| it.is_ascii_digit() || it == ',').collect();
                let counts = !ahead.is_empty() && letters.clone().nth(ahead.len()) == Some('}');
                out.push_str(if !counts {
                    r"\{"
                } else if ahead.starts_with(',') {
                    "{0"
                } else {
                    "{"
                });
            }
            _ => out.push(letter),
        }
    }
    out
}

/// Takes the rest of `(?:(?!END).)*END` for a plain text `END`, and returns that text. As it stands, this idiom
/// keeps a way back for every letter that it passes, although it can end only at the first `END`.
fn take_run_up_to(letters: &mut Peekable<Chars>) -> Option<String> {
    let take = |ahead: &mut Peekable<Chars>, text: &str| text.chars().all(|it| ahead.next() == Some(it));
    let (mut ahead, mut end) = (letters.clone(), String::new());
    if !take(&mut ahead, "?:(?!") {
        return None;
    }
    loop {
        match ahead.next()? {
            ')' => break,
            '\\' => end.extend(['\\', ahead.next().filter(|&it| it == 'n' || !it.is_ascii_alphanumeric())?]),
            letter if ".^$*+?{[|(".contains(letter) => return None,
            letter => end.push(letter),
        }
    }
    let fits = !end.is_empty() && take(&mut ahead, ".)*") && take(&mut ahead, &end);
    (fits && ahead.peek().is_none_or(|&next| !"*+?{".contains(next))).then(|| {
        *letters = ahead;
        end
    })
}

fn literal(letter: char, out: &mut String) {
    out.push_str(&format!("\\x{{{:x}}}", u32::from(letter)));
}

fn escape(letters: &mut Peekable<Chars>, out: &mut String, ascii: bool, in_class: bool) {
    match letters.next() {
        None => out.push('\\'),
        Some('Z') => out.push_str(r"\z"),
        Some('b') if in_class => literal('\u{8}', out),
        Some(first @ '0'..='7')
            if first == '0'
                || in_class
                || letters.clone().take(2).filter(|it| it.is_digit(8)).count() == 2 =>
        {
            let digits = std::iter::once(first)
                .chain(std::iter::from_fn(|| letters.next_if(|it| it.is_digit(8))).take(2));
            let code = digits.fold(0, |code, digit| code * 8 + digit.to_digit(8).unwrap_or_default());
            literal(char::from_u32(code).unwrap_or_default(), out);
        }
        Some(kind @ ('d' | 'w' | 's' | 'D' | 'W' | 'S')) if ascii => {
            let name = match kind.to_ascii_lowercase() {
                'd' => "digit",
                'w' => "word",
                _ => "space",
            };
            out.push_str(&format!("[[:{}{name}:]]", if kind.is_uppercase() { "^" } else { "" }));
        }
        Some(letter) if letter.is_ascii_alphanumeric() => out.extend(['\\', letter]),
        Some(letter) => literal(letter, out),
    }
}

fn class(letters: &mut Peekable<Chars>, out: &mut String, ascii: bool) {
    out.push('[');
    out.extend(letters.next_if_eq(&'^'));
    if let Some(first) = letters.next_if(|&first| first == ']' || first == '-') {
        literal(first, out);
    }
    while let Some(letter) = letters.next() {
        match letter {
            ']' => return out.push(']'),
            '\\' => escape(letters, out, ascii, true),
            '-' if out.ends_with('-') => literal('-', out),
            '[' | '&' | '~' | ' ' | '#' => literal(letter, out),
            _ => out.push(letter),
        }
    }
}
