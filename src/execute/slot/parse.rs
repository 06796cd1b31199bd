//! The syntax of a slot: `__slot__:salt:function(arguments).key.path ~ suffix`.

#[derive(Debug, Default, PartialEq)]
pub struct Slot {
    pub function: String,
    pub positional: Vec<String>,
    pub keywords: Vec<(String, String)>,
    /// Keys into the result, joined by dots.
    pub path: Option<String>,
    pub suffix: Option<String>,
}

pub const MARK: &str = "__slot__:";

/// Returns nothing for text that is not a well-formed slot.
pub fn parse(text: &str) -> Option<Slot> {
    let (function, rest) = text.strip_prefix(MARK)?.strip_prefix("salt:")?.split_once('(')?;
    let mut slot = Slot { function: function.trim().to_owned(), ..Slot::default() };
    let rest = arguments(rest, &mut slot)?;
    let (path, suffix) =
        rest.split_once('~').map_or((rest, None), |(path, suffix)| (path, Some(suffix.trim())));
    slot.path = path.trim().strip_prefix('.').map(str::to_owned);
    let unquoted = |text: &str| {
        ['"', '\'']
            .into_iter()
            .find_map(|quote| Some(text.strip_prefix(quote)?.strip_suffix(quote)?.to_owned()))
    };
    slot.suffix = suffix.map(|suffix| unquoted(suffix).unwrap_or_else(|| suffix.to_owned()));
    Some(slot)
}

/// Reads up to the closing parenthesis, and returns what follows it. Space outside quotes is dropped.
fn arguments<'a>(text: &'a str, slot: &mut Slot) -> Option<&'a str> {
    let (mut key, mut word, mut closers): (Option<String>, Option<String>, Vec<char>) = Default::default();
    let mut letters = text.chars();
    loop {
        match letters.next()? {
            end @ (',' | ')') if closers.is_empty() => {
                match (key.take(), word.take()) {
                    (Some(key), word) => slot.keywords.push((key, word.unwrap_or_default())),
                    (None, word) => slot.positional.extend(word),
                }
                if end == ')' {
                    return Some(letters.as_str());
                }
            }
            '=' if closers.is_empty() && key.is_none() => key = Some(word.take()?),
            quote @ ('"' | '\'') => quoted(quote, &mut letters, word.get_or_insert_default())?,
            '\\' => word.get_or_insert_default().push(letters.next()?),
            space if space.is_whitespace() => {}
            letter => {
                if let Some(kind) = "([{".find(letter) {
                    closers.push([')', ']', '}'][kind]);
                } else if ")]}".contains(letter) && closers.pop() != Some(letter) {
                    return None;
                }
                word.get_or_insert_default().push(letter);
            }
        }
    }
}

fn quoted(quote: char, letters: &mut std::str::Chars, word: &mut String) -> Option<()> {
    loop {
        match letters.next()? {
            end if end == quote => return Some(()),
            '\\' if quote == '"' && letters.as_str().starts_with(['"', '\\']) => word.push(letters.next()?),
            letter => word.push(letter),
        }
    }
}
