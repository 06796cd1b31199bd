//! Finds and edits apt's sources, in `.list` files and in deb822 `.sources` files.

use std::ops::Range;

use super::entry::Entry;
use crate::function::prelude::*;
use crate::tools::system::{self, Lines};

pub const MAIN_FILE: &str = "/etc/apt/sources.list";
pub const FOLDER: &str = "/etc/apt/sources.list.d";

/// The options of a line, each with the field that a stanza has for it. sources.list(5) also names fields for
/// `allow-*` and `inrelease-path`, but apt 2.6 does not read them.
const OPTIONS: [(&str, &str); 19] = [
    ("arch", "Architectures"),
    ("arch+", "Architectures-Add"),
    ("arch-", "Architectures-Remove"),
    ("lang", "Languages"),
    ("lang+", "Languages-Add"),
    ("lang-", "Languages-Remove"),
    ("target", "Targets"),
    ("target+", "Targets-Add"),
    ("target-", "Targets-Remove"),
    ("signed-by", "Signed-By"),
    ("trusted", "Trusted"),
    ("pdiffs", "PDiffs"),
    ("by-hash", "By-Hash"),
    ("check-valid-until", "Check-Valid-Until"),
    ("valid-until-min", "Valid-Until-Min"),
    ("valid-until-max", "Valid-Until-Max"),
    ("check-date", "Check-Date"),
    ("date-max-future", "Date-Max-Future"),
    ("snapshot", "Snapshot"),
];

/// An entry and its place. A stanza yields one for each of its types, addresses and suites.
pub struct Source {
    pub entry: Entry,
    pub file: String,
    lines: Range<usize>,
    /// The types, addresses and suites of the whole stanza.
    pub siblings: [Vec<String>; 3],
}

pub fn is_deb822(file: &str) -> bool {
    file.ends_with(".sources")
}

pub fn all() -> Result<Vec<Source>> {
    let parts =
        system::names_in(FOLDER).into_iter().filter(|name| name.ends_with(".list") || is_deb822(name));
    let mut sources = Vec::new();
    for file in [MAIN_FILE.to_owned()].into_iter().chain(parts.map(|name| format!("{FOLDER}/{name}"))) {
        sources.extend(in_file(&file)?);
    }
    Ok(sources)
}

pub fn in_file(file: &str) -> Result<Vec<Source>> {
    Ok(parse(file, &Lines::read(file)?))
}

fn parse(file: &str, lines: &[String]) -> Vec<Source> {
    if !is_deb822(file) {
        let source = |(at, line): (usize, &String)| {
            let entry = Entry::parse(line)?;
            let siblings = [&entry.kind, &entry.uri, &entry.suite].map(|only| vec![only.clone()]);
            Some(Source { entry, file: file.to_owned(), lines: at..at + 1, siblings })
        };
        return lines.iter().enumerate().filter_map(source).collect();
    }
    let (mut sources, mut start) = (Vec::new(), 0);
    for stanza in lines.split(|line| line.trim().is_empty()) {
        let siblings = ["Types", "URIs", "Suites"].map(|key| field(stanza, key));
        let options = OPTIONS.iter().map(|(option, key)| (option.to_string(), field(stanza, key).join(",")));
        let shared = Entry {
            disabled: is_disabled(stanza),
            options: options.filter(|(_, value)| !value.is_empty()).collect(),
            components: field(stanza, "Components"),
            ..Entry::default()
        };
        for [kind, uri, suite] in combinations(&siblings) {
            let entry =
                Entry { kind: kind.clone(), uri: uri.clone(), suite: suite.clone(), ..shared.clone() };
            let lines = start..start + stanza.len();
            sources.push(Source { entry, file: file.to_owned(), lines, siblings: siblings.clone() });
        }
        start += stanza.len() + 1;
    }
    sources
}

fn combinations([kinds, uris, suites]: &[Vec<String>; 3]) -> impl Iterator<Item = [&String; 3]> {
    kinds.iter().flat_map(move |kind| {
        uris.iter().flat_map(move |uri| suites.iter().map(move |suite| [kind, uri, suite]))
    })
}

/// The lines of a field: its own, the indented ones after it, and any comments among those.
fn field_lines(stanza: &[String], key: &str) -> Option<Range<usize>> {
    let start = stanza
        .iter()
        .position(|line| line.split_once(':').is_some_and(|(it, _)| it.eq_ignore_ascii_case(key)))?;
    let after = &stanza[start + 1..];
    let folded = after.iter().take_while(|line| line.starts_with([' ', '\t', '#'])).count();
    let folded = after[..folded].iter().rposition(|line| !is_comment(line)).map_or(0, |last| last + 1);
    Some(start..start + 1 + folded)
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#')
}

fn field(stanza: &[String], key: &str) -> Vec<String> {
    let lines = stanza[field_lines(stanza, key).unwrap_or_default()].iter().map(String::as_str);
    let text = lines.filter(|line| !is_comment(line)).collect::<Vec<_>>().join(" ");
    text.get(key.len() + 1..).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// Leaves a field as it is written if it has these words already, and removes it if there are none.
fn set_field(stanza: &mut Vec<String>, key: &str, words: &[impl AsRef<str>]) {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    if field(stanza, key) != words {
        let place = field_lines(stanza, key).unwrap_or(stanza.len()..stanza.len());
        let mut new: Vec<_> = stanza[place.clone()].iter().filter(|it| is_comment(it)).cloned().collect();
        new.extend((!words.is_empty()).then(|| format!("{key}: {}", words.join(" "))));
        stanza.splice(place, new);
    }
}

/// By each of apt's words for no.
fn is_disabled(stanza: &[String]) -> bool {
    let enabled = field(stanza, "Enabled").join(" ").to_lowercase();
    matches!(&*enabled, "no" | "false" | "off" | "without" | "disable" | "0")
}

/// Refuses an entry with an option that `file` has no way to say.
pub fn check_fit(file: &str, entry: &Entry) -> Result<()> {
    match entry.options.keys().find(|given| OPTIONS.iter().all(|(option, _)| option != given)) {
        Some(option) if is_deb822(file) => {
            bail!("{file} has no field for the option '{option}'; use a .list file")
        }
        _ => Ok(()),
    }
}

fn write_stanza(stanza: &mut Vec<String>, entry: &Entry) {
    for (key, word) in [("Types", &entry.kind), ("URIs", &entry.uri), ("Suites", &entry.suite)] {
        set_field(stanza, key, &[word]);
    }
    set_field(stanza, "Components", &entry.components);
    for (option, key) in OPTIONS {
        set_field(
            stanza,
            key,
            &entry.options.get(option).map_or(Vec::new(), |value| value.split(',').collect()),
        );
    }
    if entry.disabled != is_disabled(stanza) {
        set_field(stanza, "Enabled", &[if entry.disabled { "no" } else { "yes" }]);
    }
}

pub fn append(cx: &Cx, file: &str, entry: &Entry) -> Result<()> {
    Lines::edit(cx, file, |lines| {
        if !is_deb822(file) {
            return lines.push(entry.to_string());
        }
        let mut stanza = Vec::from_iter((!entry.comment.is_empty()).then(|| format!("# {}", entry.comment)));
        write_stanza(&mut stanza, entry);
        if lines.last().is_some_and(|line| !line.trim().is_empty()) {
            lines.push(String::new());
        }
        lines.extend(stanza);
    })
}

impl Source {
    /// Changes or removes this source alone. A stanza that stands for others too is split for it.
    pub fn replace(&self, cx: &Cx, entry: Option<&Entry>) -> Result<()> {
        Lines::edit(cx, &self.file, |lines| {
            // Another module's state may have moved the lines since they were read.
            let same = parse(&self.file, lines)
                .into_iter()
                .filter(|it| it.entry.to_string() == self.entry.to_string());
            let now = same.min_by_key(|it| it.lines.start.abs_diff(self.lines.start));
            let now =
                now.with_context(|| format!("another state took '{}' out of {}", self.entry, self.file))?;
            let old = &lines[now.lines.clone()];
            let new = if is_deb822(&self.file) {
                let mut stanzas = now.others(old);
                stanzas.extend(entry.map(|entry| {
                    let mut stanza = old.to_vec();
                    write_stanza(&mut stanza, entry);
                    stanza
                }));
                stanzas.join(&String::new())
            } else {
                Vec::from_iter(entry.map(Entry::to_string))
            };
            lines.splice(now.lines, new);
            Ok(())
        })?
    }

    /// The stanzas that say all that `stanza` does but this source: its other types, addresses and suites.
    fn others(&self, stanza: &[String]) -> Vec<Vec<String>> {
        let own = [("Types", &self.entry.kind), ("URIs", &self.entry.uri), ("Suites", &self.entry.suite)];
        let (mut narrowed, mut stanzas) = (stanza.to_vec(), Vec::new());
        for ((key, word), all) in own.into_iter().zip(&self.siblings) {
            let rest: Vec<_> = all.iter().filter(|it| *it != word).collect();
            if !rest.is_empty() {
                set_field(stanzas.push_mut(narrowed.clone()), key, &rest);
            }
            set_field(&mut narrowed, key, &[word]);
        }
        stanzas
    }
}
