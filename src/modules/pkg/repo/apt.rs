//! apt's repositories.

use std::path::Path;

use super::entry::Entry;
use super::sources::{self, Source};
use super::{Repositories, keys};
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::files;
use crate::tools::system::{self, comma_list, is_true, one_line};

pub struct Apt;

impl Repositories for Apt {
    fn list(&self, _: &Cx, _: &Map) -> Result<Map> {
        let mut repositories = Map::new();
        for source in sources::all()? {
            let known = repositories.entry(&source.entry.uri);
            *known = known.as_items().iter().cloned().chain([describe(&source).into()]).collect();
        }
        Ok(repositories)
    }

    fn get(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<Map> {
        Ok(locate(cx, repo, settings)?.as_ref().map(describe).unwrap_or_default())
    }

    fn wanted(&self, cx: &Cx, repo: &str, settings: &Map, current: &Map) -> Result<Map> {
        if repo.starts_with("ppa:") {
            return Ok(map! { "disabled" => is_disabled(settings) });
        }
        let found = locate(cx, repo, settings)?.filter(|_| !current.is_empty());
        let mut wanted = summary(&configure(cx, repo, settings, found.as_ref())?);
        // A file that is to hold this source alone differs while it holds others.
        if let Some(file) = settings.get_str("file").filter(|_| settings.flag("clean_file")) {
            let entry = parse(cx, repo)?;
            let strays =
                sources::in_file(file)?.into_iter().filter(|it| !it.entry.disabled && !it.entry.is(&entry));
            let strays: Vec<_> = strays.map(|source| source.entry.to_string()).collect();
            if !strays.is_empty() {
                wanted.insert("replaces", strays);
            }
        }
        Ok(wanted)
    }

    fn set(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<()> {
        let file = settings.get_str("file");
        if file.is_some_and(|file| !Path::new(file).is_absolute()) {
            bail!("the file of a repository must be an absolute path");
        }
        if repo.starts_with("ppa:") {
            set_ppa(cx, repo, settings)?;
            return refresh(cx, settings);
        }
        let found = locate(cx, repo, settings)?;
        let entry = configure(cx, repo, settings, found.as_ref())?;
        sources::check_fit(file.or(found.as_ref().map(|it| &*it.file)).unwrap_or_default(), &entry)?;
        keys::add(cx, &entry, settings)?;
        if settings.flag("clean_file") {
            files::replace(cx, Path::new(file.context("clean_file needs a file")?), b"")?;
        }
        match locate(cx, repo, settings)? {
            Some(old) if file.is_none_or(|file| file == old.file) => old.replace(cx, Some(&entry))?,
            old => {
                sources::append(cx, file.unwrap_or(sources::MAIN_FILE), &entry)?;
                old.map_or(Ok(()), |old| remove(cx, &old))?;
            }
        }
        refresh(cx, settings)
    }

    fn delete(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<String> {
        let (unwanted, mut files) = (parse(cx, repo)?, Vec::new());
        let mut kinds = vec![unwanted.clone()];
        if repo.starts_with("ppa:") {
            kinds.push(Entry { kind: "deb-src".into(), ..unwanted });
        }
        for unwanted in kinds {
            let is_unwanted = |source: &Source| {
                source.entry.is(&unwanted)
                    && sorted(source.entry.architectures()) == sorted(unwanted.architectures())
            };
            // Each removal moves the lines after it, so the files are read anew.
            while let Some(source) = sources::all()?.into_iter().find(is_unwanted) {
                let mut rest = source.entry.clone();
                rest.components
                    .retain(|it| !unwanted.components.is_empty() && !unwanted.components.contains(it));
                if rest.components.is_empty() {
                    remove(cx, &source)?
                } else {
                    source.replace(cx, Some(&rest))?
                }
                files.push(source.file);
            }
        }
        if files.is_empty() {
            bail!("apt has no source '{repo}'");
        }
        files.dedup();
        refresh(cx, settings).map(|()| files.join(", "))
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

pub fn parse(cx: &Cx, repo: &str) -> Result<Entry> {
    let line = match repo.strip_prefix("ppa:") {
        Some(archive) if !archive.contains('/') => bail!("'{repo}' must have the form ppa:OWNER/NAME"),
        Some(archive) => {
            format!("deb http://ppa.launchpad.net/{archive}/ubuntu {} main", cx.grain("oscodename")?)
        }
        None => repo.to_owned(),
    };
    Entry::parse(one_line(line.trim())?).with_context(|| {
        format!("'{repo}' is not a line of sources.list: deb [OPTIONS] URI SUITE COMPONENTS")
    })
}

/// The source that `repo` names. Of several, one in force with the same architectures is preferred.
fn locate(cx: &Cx, repo: &str, settings: &Map) -> Result<Option<Source>> {
    let (named, configured) = (parse(cx, repo)?, configure(cx, repo, settings, None)?);
    let matching = sources::all()?.into_iter().filter(|it| it.entry.is(&named) || it.entry.is(&configured));
    Ok(matching.min_by_key(|it| (it.entry.architectures() != configured.architectures(), it.entry.disabled)))
}

fn is_disabled(settings: &Map) -> bool {
    settings.get("disabled").map_or_else(|| settings.get("enabled").is_some_and(|it| !is_true(it)), is_true)
}

/// The entry that `repo` and the settings ask for, keeping from `old` what they leave open.
fn configure(cx: &Cx, repo: &str, settings: &Map, old: Option<&Source>) -> Result<Entry> {
    let mut entry = parse(cx, repo)?;
    let given = |key| settings.get(key).filter(|value| !value.is_null());
    entry.disabled |= is_disabled(settings);
    entry.suite = given("dist").map_or(entry.suite, Value::to_string);
    entry.components = given("comps").map_or(entry.components, comma_list);
    entry.options.extend(given("architectures").map(|list| ("arch".into(), comma_list(list).join(","))));
    entry.options.extend(given("signedby").map(|keyring| ("signed-by".into(), keyring.to_string())));
    entry.options.extend(
        given("trusted").filter(|it| is_true(it) || *it == "yes").map(|_| ("trusted".into(), "yes".into())),
    );
    entry.comment =
        given("comments").map_or(entry.comment, |it| system::texts(it).join(" ").trim().to_owned());
    one_line(&entry.to_string())?;
    let Some(Source { entry: old, file, .. }) = old else { return Ok(entry) };
    if entry.comment.is_empty() || sources::is_deb822(file) {
        entry.comment.clone_from(&old.comment);
    }
    // A stanza keeps the fields that the line says nothing of, but for these two.
    let is_kept = |option: &str| sources::is_deb822(file) && !["arch", "trusted"].contains(&option);
    for (option, value) in old.options.iter().filter(|(option, _)| is_kept(option)) {
        entry.options.entry(option.clone()).or_insert_with(|| value.clone());
    }
    // Neither an order nor a final slash is a difference.
    if sorted(entry.components.clone()) == sorted(old.components.clone()) {
        entry.components.clone_from(&old.components);
    }
    if entry.options == old.options {
        entry.options.clone_from(&old.options);
    }
    if entry.uri.trim_end_matches('/') == old.uri.trim_end_matches('/') {
        entry.uri.clone_from(&old.uri);
    }
    Ok(entry)
}

fn summary(entry: &Entry) -> Map {
    map! {
        "comps" => entry.components.clone(),
        "disabled" => entry.disabled,
        "dist" => &entry.suite,
        "type" => &entry.kind,
        "uri" => &entry.uri,
        "line" => entry.to_string(),
        "architectures" => entry.architectures(),
        "signedby" => entry.keyring().unwrap_or_default(),
    }
}

fn describe(source: &Source) -> Map {
    let mut description = summary(&source.entry);
    description.extend(map! { "file" => &source.file, "enabled" => !source.entry.disabled });
    description.extend(["types", "uris", "suites"].into_iter().zip(source.siblings.clone()));
    description
}

/// Removes a source, and its file if that is left with none and is not the main one.
fn remove(cx: &Cx, source: &Source) -> Result<()> {
    let _file = files::lock(cx, Path::new(&source.file))?;
    source.replace(cx, None)?;
    if source.file != sources::MAIN_FILE && sources::in_file(&source.file)?.is_empty() {
        files::remove(cx, Path::new(&source.file))?;
    }
    Ok(())
}

fn set_ppa(cx: &Cx, repo: &str, settings: &Map) -> Result<()> {
    if locate(cx, repo, settings)?.is_none() {
        if !system::has_tool(cx, "apt-add-repository") {
            bail!("adding {repo} needs apt-add-repository, from the package software-properties-common");
        }
        crate::tools::undo::note_gap(cx, format!("apt-add-repository added {repo}"));
        system::tool("apt-add-repository").args(["-y", operand(repo)?]).read(cx)?;
    }
    let source =
        locate(cx, repo, settings)?.with_context(|| format!("apt-add-repository did not add {repo}"))?;
    source.replace(cx, Some(&Entry { disabled: is_disabled(settings), ..source.entry.clone() }))
}

fn refresh(cx: &Cx, settings: &Map) -> Result<()> {
    if settings.get("refresh_db").or(settings.get("refresh")).is_none_or(Value::is_truthy) {
        cx.call("pkg.refresh_db", args![])?;
    }
    Ok(())
}
