//! Splits a command line into words, with no shell to read it.

use lang::bail;
use lang::error::Result;

/// The rules of Python's `shlex.split`: quotes and backslashes, but no comments and no expansion.
#[cfg_attr(all(windows, not(test)), expect(dead_code))]
pub fn posix(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, '\'' | '"') => (quote, _) = (Some(letter), word.get_or_insert_default()),
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => {
                let Some(escaped) = letters.next() else { bail!("the command line ends in a backslash") };
                let kept = quote.is_some() && !matches!(escaped, '"' | '\\');
                word.get_or_insert_default().extend(kept.then_some('\\').into_iter().chain([escaped]));
            }
            _ => word.get_or_insert_default().push(letter),
        }
    }
    if let Some(open) = quote {
        bail!("the command line has no closing {open}");
    }
    words.extend(word);
    Ok(words)
}

/// The rules of the Windows C runtime: backslashes mean something only before a double quote.
#[cfg_attr(all(unix, not(test)), expect(dead_code))]
pub fn windows(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quoted, mut backslashes) = (Vec::new(), None::<String>, false, 0);
    for letter in line.chars() {
        match letter {
            ' ' | '\t' | '\r' | '\n' if !quoted => words.extend(word.take()),
            '"' => {
                let word = word.get_or_insert_default();
                word.truncate(word.len() - usize::div_ceil(backslashes, 2));
                match backslashes % 2 {
                    0 => quoted = !quoted,
                    _ => word.push('"'),
                }
            }
            _ => word.get_or_insert_default().push(letter),
        }
        backslashes = if letter == '\\' { backslashes + 1 } else { 0 };
    }
    if quoted {
        bail!("the command line has no closing \"");
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn posix_lines_split_as_in_python() {
        let words = posix(r#"a\ b 'c \d' "e\"\$" '' #f"#).unwrap();
        assert_eq!(words, ["a b", r"c \d", r#"e"\$"#, "", "#f"]);
        assert!(posix("it's").is_err());
    }

    #[test]
    fn windows_lines_keep_the_backslashes_of_paths() {
        let words = windows(r#""C:\Program Files\x.exe" a\\b "c\\" d\"e it's """#).unwrap();
        assert_eq!(words, [r"C:\Program Files\x.exe", r"a\\b", r"c\", "d\"e", "it's", ""]);
    }
}
