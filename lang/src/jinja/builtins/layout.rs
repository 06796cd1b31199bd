//! Filters that fit things to a width, as Python's `textwrap` and `pprint` do.

use std::collections::VecDeque;

use super::prelude::*;
use super::strings::{is_space, lines};
use super::text::is_word;
use crate::jinja::object::sort_by_keys;

pub const FILTERS: Table = &[
    ("wordwrap", With(word_wrap)),
    ("pprint", Plain(|value| pretty(&value).map(Obj::from))),
    ("python", Plain(|value| Ok(Obj::Markup(pretty(&value)?.into())))),
];

fn word_wrap(text: Obj, args: Args) -> Result<Obj> {
    let [width, break_long, glue, at_hyphens] =
        args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let width = Some(width.size(79)?).filter(|&width| width > 0).context("the width must be above zero")?;
    let (break_long, at_hyphens) = (break_long.flag(true)?, at_hyphens.flag(true)?);
    let mut wrapped = Vec::new();
    for paragraph in lines(text.str()?, false) {
        let letters: Vec<char> = paragraph.chars().collect();
        let filled = fill(chunks(&letters, at_hyphens), width, break_long, at_hyphens);
        wrapped.extend(filled.is_empty().then(|| "".into()));
        wrapped.extend(filled.into_iter().map(Obj::from));
    }
    super::strings::join(&glue.str("\n")?, &wrapped, Obj::write)
}

/// Runs of spaces, and words. A word also ends after a hyphen that has two letters on either side.
fn chunks(letters: &[char], at_hyphens: bool) -> VecDeque<&[char]> {
    let letter = |place: usize| letters.get(place).is_some_and(|&it| is_word(it) && !it.is_numeric());
    let hyphen = |place: usize| letters.get(place) == Some(&'-');
    let splits_word = |at: usize| {
        let before =
            at >= 3 && letter(at - 2) && (letter(at - 3) || (at >= 4 && hyphen(at - 3) && letter(at - 4)));
        hyphen(at - 1) && before && letter(at) && (letter(at + 1) || (hyphen(at + 1) && letter(at + 2)))
    };
    let ends = (1..=letters.len()).filter(|&at| {
        at == letters.len()
            || letters[at].is_ascii_whitespace() != letters[at - 1].is_ascii_whitespace()
            || (at_hyphens && splits_word(at))
    });
    ends.scan(0, |start, end| Some(&letters[std::mem::replace(start, end)..end])).collect()
}

fn fill(mut chunks: VecDeque<&[char]>, width: usize, break_long: bool, at_hyphens: bool) -> Vec<String> {
    let blank = |chunk: &mut &[char]| chunk.iter().all(|&it| is_space(it));
    let mut filled = Vec::new();
    while !chunks.is_empty() {
        if !filled.is_empty() {
            chunks.pop_front_if(blank);
        }
        let (mut line, mut room) = (Vec::new(), width);
        while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        match chunks.front_mut().filter(|long| long.len() > width) {
            Some(long) if break_long => {
                let hyphen = long[..room].iter().rposition(|&it| it == '-');
                let hyphen = hyphen.filter(|&at| at_hyphens && long[..at].iter().any(|&it| it != '-'));
                line.extend(long.split_off(..hyphen.map_or(room, |at| at + 1)));
            }
            Some(_) if line.is_empty() => line.extend(chunks.pop_front()),
            _ => {}
        }
        line.pop_if(blank);
        filled.extend((!line.is_empty()).then(|| line.into_iter().flatten().collect::<String>()));
    }
    filled
}

const WIDTH: usize = 80;

fn pretty(value: &Obj) -> Result<String> {
    // This refuses what is too deep or too large before anything is copied.
    value.repr()?;
    let mut out = String::new();
    lay_out(&with_sorted_keys(value)?, 0, 0, &mut out)?;
    Ok(out)
}

fn with_sorted_keys(value: &Obj) -> Result<Obj> {
    Ok(match value {
        Obj::Seq(seq) => {
            Obj::seq(seq.kind, value.items()?.iter().map(with_sorted_keys).collect::<Result<Vec<_>>>()?)
        }
        Obj::Dict(dict) => {
            let keys = sort_by_keys(dict.keys(), false, |key| Ok(key.clone()));
            let keys = keys.or_else(|_| sort_by_keys(dict.keys(), false, |key| Ok(key.is_none().into())))?;
            let entry =
                |key: Obj| Ok((Key::new(key.clone())?, with_sorted_keys(&value.index(&key)?.into())?));
            keys.into_iter().map(entry).collect::<Result<Dict>>()?.into()
        }
        other => other.clone(),
    })
}

/// Writes a value that starts in column `indent`, and after which `after` more characters must fit.
fn lay_out(value: &Obj, indent: usize, after: usize, out: &mut String) -> Result<()> {
    let flat = value.repr()?;
    let fits = indent + flat.chars().count() + after <= WIDTH;
    let unlabelled =
        || value.items().map(|items| items.into_iter().map(|item| (String::new(), item)).collect());
    let (open, entries, close): (_, Vec<_>, _) = match value {
        Obj::Str(text) if !fits => return lay_out_text(text, indent, after, out),
        Obj::Dict(dict) if !fits => {
            let labelled = dict.pairs().into_iter().map(|(key, item)| Ok((key.repr()? + ": ", item)));
            ("{", labelled.collect::<Result<_>>()?, "}")
        }
        Obj::Seq(seq) if !fits && seq.is_tuple() => {
            ("(", unlabelled()?, if seq.len() == 1 { ",)" } else { ")" })
        }
        Obj::Seq(seq) if !fits && seq.kind == Kind::List => ("[", unlabelled()?, "]"),
        _ => (&*flat, Vec::new(), ""),
    };
    out.push_str(open);
    for (place, (label, item)) in entries.iter().enumerate() {
        out.extend((place > 0).then(|| format!(",\n{}", " ".repeat(indent + 1))));
        out.push_str(label);
        let after = if place + 1 == entries.len() { after + close.len() } else { 1 };
        lay_out(item, indent + 1 + label.chars().count(), after, out)?;
    }
    out.push_str(close);
    limits::text(out.len())
}

/// A long string becomes several that Python would join: one for each line, cut after spaces.
fn lay_out_text(text: &str, indent: usize, after: usize, out: &mut String) -> Result<()> {
    let outermost = usize::from(indent == 0);
    let (mut pieces, mut taken) = (Vec::new(), 0);
    for line in lines(text, true) {
        let mut piece = String::new();
        let mut rest = line;
        while !rest.is_empty() {
            let after_word = rest.trim_start_matches(|it| !is_space(it)).trim_start_matches(is_space);
            let word = &rest[..rest.len() - after_word.len()];
            (rest, taken) = (after_word, taken + word.len());
            let margins = indent + outermost + if taken == text.len() { after + outermost } else { 0 };
            if !piece.is_empty()
                && margins + Obj::from([&piece, word].concat()).repr()?.chars().count() > WIDTH
            {
                pieces.push(Obj::from(std::mem::take(&mut piece)));
            }
            piece.push_str(word);
        }
        pieces.push(piece.into());
    }
    pieces.extend(text.is_empty().then(|| "".into()));
    let glue = format!("\n{}", " ".repeat(indent + outermost));
    let joined = super::strings::join(&glue, &pieces, |piece, out| {
        out.push_str(&piece.repr()?);
        limits::text(out.len())
    })?;
    out.extend(if outermost == 1 && pieces.len() > 1 {
        ["(", joined.str()?, ")"]
    } else {
        ["", joined.str()?, ""]
    });
    Ok(())
}
