//! Lets an editor work on LF lines, and then gives each line back the end that it had.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

/// The text with LF for each CRLF.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// `new` is an edit of [`plain`] of `old`. A line that is in `old` has its end from there, one that takes
/// another's place has that one's, and any other has the end that most lines have.
pub fn restore(old: &str, new: String) -> String {
    let (crlf, all) = (old.matches("\r\n").count(), old.matches('\n').count());
    if crlf == 0 {
        return new;
    }
    let old_plain = plain(old);
    let [old, old_plain] = [old, &*old_plain].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut places = HashMap::<&str, Vec<usize>>::default();
    for (at, line) in old_plain.iter().enumerate() {
        places.entry(line).or_default().push(at);
    }
    let kept: HashSet<&str> = new.split_inclusive('\n').collect();
    let (mut restored, mut next) = (String::with_capacity(new.len() + crlf), 0);
    for line in new.split_inclusive('\n') {
        if let Some(places) = places.get(line) {
            // Of equal lines, the first that the edit has not yet passed.
            let at = places[places.partition_point(|&at| at < next).min(places.len() - 1)];
            restored += old[at];
            next = at + 1;
            continue;
        }
        let replaces = old_plain.get(next).is_some_and(|old| old.ends_with('\n') && !kept.contains(old));
        let wants_crlf = if replaces { old[next].ends_with("\r\n") } else { 2 * crlf > all };
        next += usize::from(replaces);
        match line.strip_suffix('\n').filter(|text| wants_crlf && !text.ends_with('\r')) {
            Some(text) => restored.extend([text, "\r\n"]),
            None => restored += line,
        }
    }
    restored
}

/// For an editor that ends every line. A last line that had no end gets one only if it is changed, or is the
/// last no more.
pub fn keep_open_end(old: &str, new: &mut String) {
    let last = old.rsplit('\n').next().filter(|last| !last.is_empty());
    if last.is_some() && last == new.strip_suffix('\n').and_then(|new| new.rsplit('\n').next()) {
        new.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_line_ends_like_the_one_it_replaces_or_like_most() {
        assert_eq!(restore("a\nb\r\nc\n", "a\nB\nc\nd\n".into()), "a\nB\r\nc\nd\n");
        assert_eq!(restore("a\r\nb\nc\r\nd", "z\na\nB\nc\nd\ne\n".into()), "z\r\na\r\nB\nc\r\nd\r\ne\r\n");
    }

    #[test]
    fn the_lines_around_any_edit_stay_as_they_were() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..2000 {
            // Blank lines and remarks repeat, each time with an end of its own. `None` is a new line.
            let (mut old, mut new) = (String::new(), Vec::new());
            for number in 0..random.usize(..12) {
                let own = random.bool();
                let text = if own { number.to_string() } else { ["", "#", "#\r"][random.usize(..3)].into() };
                let line = text + ["\n", "\r\n"][random.usize(..2)];
                old += &line;
                new.extend((random.u8(..5) == 0).then_some(None));
                new.extend((!own || random.u8(..3) > 0).then_some(Some(line)));
            }
            let edited = new.iter().map(|line| plain(line.as_deref().unwrap_or("new\n"))).collect();
            let restored = restore(&old, edited);
            let others: String = restored.split_inclusive('\n').filter(|it| !it.starts_with("new")).collect();
            assert_eq!(others, new.into_iter().flatten().collect::<String>(), "{old:?}");
        }
    }
}
