//! The repositories of dnf and yum: sections of `.repo` files.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use lang::pattern;

use super::Repositories;
use crate::function::prelude::*;
use crate::modules::pkg::dnf;
use crate::tools::command::operand;
use crate::tools::files::{self, FileLock};
use crate::tools::system::{self, Lines, comma_list, is_true, one_line};

/// A repository has just one of these.
const LINKS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];
/// Keywords that steer the call, and are no settings of the repository.
const NOT_SETTINGS: [&str; 6] =
    ["basedir", "saltenv", "strict_config", "aptkey", "allow_insecure_key", "clean_file"];

/// Where `dnf config-manager setopt` writes.
const OWN_OVERRIDES: &str = "/etc/dnf/repos.override.d/99-config_manager.repo";

pub struct Yum;

struct Section {
    id: String,
    file: String,
    lines: Range<usize>,
    settings: Map,
}

impl Repositories for Yum {
    fn list(&self, _: &Cx, settings: &Map) -> Result<Map> {
        let overrides = overrides()?;
        let described = sections(settings)?.into_iter().map(|section| {
            let mut settings = in_force(&section.id, section.settings, &overrides);
            settings.insert("file", section.file);
            (section.id, settings)
        });
        Ok(described.collect())
    }

    fn get(&self, _: &Cx, repo: &str, settings: &Map) -> Result<Map> {
        let Some(section) = locate(repo, settings)? else { return Ok(Map::new()) };
        Ok(in_force(&section.id, section.settings, &overrides()?))
    }

    fn wanted(&self, _: &Cx, _: &str, settings: &Map, current: &Map) -> Result<Map> {
        let mut wanted = Map::new();
        for (key, value) in own(settings) {
            let old = current.lookup(key);
            let same = match (value, old) {
                (Value::Bool(flag), Some(old)) => *flag == (is_true(old) || old == "yes"),
                (Value::Bool(true), None) => key == "enabled",
                _ => written(key, value).as_ref() == old,
            };
            wanted.insert(key, if same { old.into() } else { value.clone() });
        }
        Ok(wanted)
    }

    fn set(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<()> {
        let links: Vec<_> = LINKS.into_iter().filter(|link| settings.flag(link)).collect();
        if links.len() > 1 {
            bail!("give only one of {}", links.join(" and "));
        }
        if let Some(project) = repo.strip_prefix("copr:")
            && locate(repo, settings)?.is_none()
        {
            crate::tools::undo::note_gap(cx, format!("dnf enabled {repo}"));
            system::tool(dnf::program(cx)).args(["-y", "copr", "enable", operand(project)?]).read(cx)?;
        }
        let (file, old) = locate_to_change(cx, repo, settings)?.unzip();
        let mut new = old.as_ref().map(|old| old.settings.clone()).unwrap_or_default();
        new.retain(|key, _| {
            links.is_empty() || !LINKS.contains(&&*key.text()) || links.contains(&&*key.text())
        });
        for (key, value) in own(settings) {
            match written(key, value) {
                Some(value) => new.insert(key, value),
                None => new.remove_key(key),
            };
        }
        if !new.contains("name") || !LINKS.iter().any(|link| new.contains(link)) {
            bail!("the repository {repo} needs a name, and one of {}", LINKS.join(", "));
        }
        let text = render(&id_of(repo), new.clone())?;
        match old {
            Some(old) => old.rewrite(cx, text)?,
            None if repo.contains('/') => bail!("'{repo}' is not a valid id for a repository"),
            None => {
                Lines::edit(cx, format!("{}/{repo}.repo", folders(settings)[0]), |lines| lines.extend(text))?
            }
        }
        drop(file);
        overrule(cx, &id_of(repo), &new, settings)
    }

    fn delete(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<String> {
        let (_file, Section { file, lines, .. }) = locate_to_change(cx, repo, settings)?
            .with_context(|| format!("there is no repository {repo}"))?;
        if in_file(&file)?.len() == 1 {
            files::remove(cx, Path::new(&file))?;
        } else {
            Lines::edit(cx, &file, |all| drop(all.drain(lines)))?;
        }
        Ok(file)
    }
}

impl Section {
    /// The heading stays as it is, with any comment after it.
    fn rewrite(&self, cx: &Cx, text: Vec<String>) -> Result<()> {
        let body = self.lines.start + 1..self.lines.end;
        Lines::edit(cx, &self.file, |lines| drop(lines.splice(body, text.into_iter().skip(1))))
    }
}

/// The sections that dnf 5 lays over those of the repositories, in order. A file in /etc hides its namesake.
fn overrides() -> Result<Vec<Section>> {
    let folders = dnf::OVERRIDE_FOLDERS.iter().filter(|_| dnf::is_dnf5());
    let files: BTreeMap<_, _> = folders.flat_map(|folder| repo_files(folder)).collect();
    let mut sections = Vec::new();
    for file in files.values() {
        sections.extend(in_file(file)?);
    }
    Ok(sections)
}

fn in_force(id: &str, mut settings: Map, overrides: &[Section]) -> Map {
    let matching = overrides.iter().filter(|section| pattern::glob(&section.id, id));
    for (key, value) in matching.flat_map(|section| &section.settings).filter(|(key, _)| *key != "comments") {
        match written(key, value) {
            Some(value) => settings.insert(key, value),
            None => settings.remove_key(key),
        };
    }
    settings
}

/// Repeats, as overrides of our own, those of the `given` settings in `section` that an override would undo.
fn overrule(cx: &Cx, id: &str, section: &Map, given: &Map) -> Result<()> {
    let undone = || -> Result<Map> {
        let actual = in_force(id, section.clone(), &overrides()?);
        let keys = own(given).map(|(key, _)| key).filter(|key| actual.lookup(key) != section.lookup(key));
        Ok(keys.map(|key| (key, section.lookup(key).cloned().unwrap_or("".into()))).collect())
    };
    let due = undone()?;
    if due.is_empty() {
        return Ok(());
    }
    let _file = files::lock(cx, Path::new(OWN_OVERRIDES))?;
    let old = in_file(OWN_OVERRIDES)?.into_iter().find(|section| section.id == id);
    let mut new = old.as_ref().map(|old| old.settings.clone()).unwrap_or_default();
    new.extend(due);
    let text = render(id, new)?;
    match old {
        Some(old) => old.rewrite(cx, text)?,
        None => Lines::edit(cx, OWN_OVERRIDES, |lines| lines.extend(text))?,
    }
    match undone()?.keys().next() {
        Some(key) => bail!("an override that dnf reads after ours in {OWN_OVERRIDES} sets {key} for {id}"),
        None => Ok(()),
    }
}

fn id_of(repo: &str) -> String {
    let copr = repo.strip_prefix("copr:").map(|project| project.replace('/', ":").replace('@', "group_"));
    copr.map_or_else(|| repo.to_owned(), |project| format!("copr:copr.fedorainfracloud.org:{project}"))
}

fn own(settings: &Map) -> impl Iterator<Item = (&Value, &Value)> {
    settings.iter().filter(|(key, _)| !key.text().starts_with("__") && !NOT_SETTINGS.contains(&&*key.text()))
}

/// A value as it reads back from the file. An empty one is not written.
fn written(key: &Value, value: &Value) -> Option<Value> {
    let items = system::texts(value);
    match value {
        Value::Bool(flag) => Some(u8::from(*flag).to_string().into()),
        _ if items.concat().is_empty() => None,
        _ if key == "comments" => Some(items.iter().flat_map(|it| it.lines()).map(uncommented).collect()),
        _ => {
            Some(items.iter().flat_map(|it| it.lines()).map(str::trim).collect::<Vec<_>>().join("\n").into())
        }
    }
}

fn uncommented(line: &str) -> &str {
    line.trim_start_matches(['#', ';']).trim()
}

fn render(id: &str, mut settings: Map) -> Result<Vec<String>> {
    let comments = system::texts(&settings.remove("comments").unwrap_or_default());
    let mut lines = vec![format!("[{}]", one_line(id)?)];
    for (key, value) in &settings {
        let setting = format!("{}={}", one_line(&key.text())?, value.text().replace('\n', "\n "));
        lines.extend(setting.lines().map(str::to_owned));
    }
    lines.extend(comments.iter().map(|comment| format!("# {comment}")).chain([String::new()]));
    Ok(lines)
}

fn folders(settings: &Map) -> Vec<String> {
    let configured = || {
        let mut sections = ["/etc/yum.conf", "/etc/dnf/dnf.conf"].into_iter().flat_map(in_file).flatten();
        sections.find(|section| section.id == "main")?.settings.get("reposdir").map(comma_list)
    };
    let given =
        settings.get("basedir").map(comma_list).or_else(configured).filter(|folders| !folders.is_empty());
    let usual = if dnf::is_dnf5() { &dnf::FOLDERS[..] } else { &dnf::FOLDERS[..1] };
    given.unwrap_or_else(|| usual.iter().map(|&folder| folder.to_owned()).collect())
}

/// The name and the path of each.
fn repo_files(folder: &str) -> impl Iterator<Item = (String, String)> {
    let names = system::names_in(folder).into_iter().filter(|name| name.ends_with(".repo"));
    names.map(move |name| (name.clone(), format!("{folder}/{name}")))
}

fn locate(repo: &str, settings: &Map) -> Result<Option<Section>> {
    Ok(sections(settings)?.into_iter().find(|section| section.id == id_of(repo)))
}

/// The section as it is once its file is locked, so that its lines stay where they are.
fn locate_to_change<'a>(cx: &'a Cx, repo: &str, settings: &Map) -> Result<Option<(FileLock<'a>, Section)>> {
    let Some(Section { id, file, .. }) = locate(repo, settings)? else { return Ok(None) };
    let locked = files::lock(cx, Path::new(&file))?;
    Ok(in_file(&file)?.into_iter().find(|section| section.id == id).map(|section| (locked, section)))
}

fn sections(settings: &Map) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for folder in folders(settings) {
        for (_, file) in repo_files(&folder) {
            sections.extend(in_file(&file)?);
        }
    }
    Ok(sections)
}

/// The id in `[id]`, which a comment may follow.
fn heading(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.split(['#', ';']).next()?.trim_end().strip_suffix(']')
}

fn in_file(file: &str) -> Result<Vec<Section>> {
    let (mut sections, mut last_key) = (Vec::<Section>::new(), None);
    for (at, line) in Lines::read(file)?.iter().enumerate() {
        let text = line.trim();
        if let Some(id) = heading(text) {
            sections.push(Section {
                id: id.to_owned(),
                file: file.to_owned(),
                lines: at..at,
                settings: Map::new(),
            });
            last_key = None;
        }
        let Some(Section { lines, settings, .. }) = sections.last_mut() else { continue };
        lines.end = at + 1;
        if text.starts_with(['#', ';']) {
            let comments = settings.entry("comments");
            *comments = comments.as_items().iter().cloned().chain([uncommented(text).into()]).collect();
        } else if let Some(key) =
            last_key.as_ref().filter(|_| line.starts_with([' ', '\t']) && !text.is_empty())
        {
            let value = settings.entry(key);
            *value = format!("{value}\n{text}").into();
        } else if let Some((key, value)) = text.split_once('=') {
            settings.insert(&*last_key.insert(key.trim().to_lowercase()), value.trim());
        }
    }
    Ok(sections)
}
