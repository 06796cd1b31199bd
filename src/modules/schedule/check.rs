//! What `check` finds in the schedule of the config and the pillar.

use std::cell::LazyCell;
use std::path::PathBuf;

use crate::function::prelude::*;
use crate::tools::schedule::{self, FromPillar, Source};
use crate::tree::fileserver::{Roots, environments};

/// Adds each bad entry to `errors`, and each key that means nothing to `warnings`.
pub fn problems(cx: &Cx, errors: &mut Vec<Error>, warnings: &mut Vec<Error>) -> Result<()> {
    // What did render is checked too. Why the rest did not has been said.
    let mut rendered = cx.pillar()?;
    rendered.remove("_errors");
    let pillar = FromPillar::render(&cx.with(|frame| frame.pillar = Some(rendered)));
    let texts = [Source::Config, Source::Pillar].map(|source| LazyCell::new(move || texts(cx, source)));
    let place = |source: Source, key: &str, message: String| {
        let mut places =
            texts[source as usize].iter().filter_map(|(path, text)| Some((path, line_of(text, key)?, text)));
        places
            .next()
            .into_iter()
            .fold(Error::new(message), |error, (path, line, text)| error.at(path.display(), line, text))
    };
    errors.extend(pillar.as_ref().err().map(|error| place(Source::Pillar, "schedule", error.to_string())));
    for item in schedule::read(cx.opts(), &cx.opts().schedule, &pillar.unwrap_or_default()) {
        let about = |problem: &str| place(item.source, &item.name, format!("{}: {problem}", item.title()));
        match &item.entry {
            Err(error) => errors.push(about(&error.message)),
            Ok(entry) => {
                let function = &entry.call.function;
                errors.extend(
                    (!cx.has(function))
                        .then(|| about(&format!("the function '{function}' is not available"))),
                );
                warnings.extend(entry.warnings.iter().map(|warning| about(warning)));
            }
        }
    }
    Ok(())
}

/// The files that an entry may be written in, the likeliest first.
fn texts(cx: &Cx, source: Source) -> Vec<(PathBuf, String)> {
    let paths: Vec<PathBuf> = match source {
        Source::Config => {
            let folder = cx.opts().config_dir.join("minion.d");
            let drop_ins = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let mut paths: Vec<_> =
                drop_ins.filter(|path| path.extension().is_some_and(|it| it == "conf")).collect();
            paths.sort_by(|a, b| b.cmp(a));
            paths.into_iter().chain([cx.opts().conf_file.clone()]).collect()
        }
        Source::Pillar => {
            let files = |roots: Roots| {
                Vec::from_iter(roots.list_sls().iter().filter_map(|sls| Some(roots.find_sls(sls)?.1)))
            };
            environments(&cx.opts().pillar_roots)
                .iter()
                .flat_map(|env| files(Roots::pillar(cx, env)))
                .collect()
        }
    };
    let texts = paths.into_iter().filter_map(|path| lang::text::read(&path).ok().map(|text| (path, text)));
    texts.filter(|(_, text)| text.contains("schedule") || text.contains("startup_states")).collect()
}

/// The first line with a key, from that of `schedule` on.
fn line_of(text: &str, key: &str) -> Option<usize> {
    let has = |line: &str, key: &str| {
        let is_whole = |(at, _): (usize, &str)| {
            !line[..at].ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
                && line[at + key.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':')
        };
        !line.trim_start().starts_with('#') && line.match_indices(key).any(is_whole)
    };
    let mut lines = text
        .lines()
        .zip(1..)
        .skip_while(|(line, _)| !has(line, "schedule") && !line.starts_with("startup_states"));
    lines.find(|(line, _)| has(line, key)).map(|(_, number)| number)
}
