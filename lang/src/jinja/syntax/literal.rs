//! Numbers and strings as they are written in a tag. Each reader gives a token and its length.

use super::lexer::Token;

type Read<'s> = Result<(Token<'s>, usize), String>;

/// After a dot, digits are an index and never begin a float.
pub fn number(text: &str, after_dot: bool) -> Read<'static> {
    let integer = |digits: &str, radix| {
        let number = i128::from_str_radix(&digits.replace('_', ""), radix);
        number.map(Token::Int).map_err(|_| format!("the integer {digits} does not fit in 128 bits"))
    };
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        let end = digits_end(text, 2, radix);
        if end > 2 && text.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(prefix)) {
            return Ok((integer(&text[2..end], radix)?, end));
        }
    }
    let whole = digits_end(text, 0, 10);
    let mut end = whole;
    let parts: [&[&str]; 2] = [&["."], &["e", "e+", "e-", "E", "E+", "E-"]];
    for marks in parts.into_iter().filter(|_| !after_dot) {
        let opens = |mark: &&&str| {
            text[end..]
                .strip_prefix(**mark)
                .is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
        };
        if let Some(mark) = marks.iter().find(opens) {
            end = digits_end(text, end + mark.len(), 10);
        }
    }
    let written = &text[..end];
    if end > whole {
        return Ok((Token::Float(written.replace('_', "").parse().unwrap_or(f64::NAN)), end));
    }
    if written.starts_with('0') && written.contains(|it| !matches!(it, '0' | '_')) {
        return Err(format!("a number can't start with a zero; write '{written}' in quotes"));
    }
    Ok((integer(written, 10)?, end))
}

/// Single underscores may stand before digits.
fn digits_end(text: &str, mut end: usize, radix: u32) -> usize {
    let digit = |at: usize| text.as_bytes().get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    while digit(end) || (text.as_bytes().get(end) == Some(&b'_') && digit(end + 1)) {
        end += 1;
    }
    end
}

/// `text` starts with the opening quote. As in Python, an unknown escape keeps its backslash.
pub fn string(text: &str, newline: &str) -> Read<'static> {
    let mut letters = text.chars();
    let quote = letters.next();
    let mut value = String::new();
    loop {
        match letters.next() {
            None => return Err("this string is never closed".into()),
            letter if letter == quote => return Ok((Token::Str(value), text.len() - letters.as_str().len())),
            Some('\\') => letters = unescape(letters.as_str(), &mut value)?.chars(),
            Some('\n') => value.push_str(newline),
            Some(letter) => value.push(letter),
        }
    }
}

/// Reads what follows a backslash, and returns the rest.
fn unescape<'s>(text: &'s str, value: &mut String) -> Result<&'s str, String> {
    let Some(letter) = text.chars().next() else { return Ok(text) };
    let (digits, radix) = match letter {
        '\n' => return Ok(&text[1..]),
        '0'..='7' => (0..text.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count(), 8),
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        'N' => return Err(r"saltern does not support \N{name} in strings; write \uXXXX".into()),
        _ => {
            let place = "abfnrtv\\'\"".find(letter);
            value.push(place.map_or('\\', |place| b"\x07\x08\x0c\n\r\t\x0b\\'\""[place].into()));
            return Ok(&text[usize::from(place.is_some())..]);
        }
    };
    let code = text.get(digits.clone()).and_then(|digits| u32::from_str_radix(digits, radix).ok());
    value.push(code.and_then(char::from_u32).ok_or(format!("this string has a bad \\{letter} escape"))?);
    Ok(&text[digits.end..])
}
