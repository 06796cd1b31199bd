//! The repositories of dnf and yum: sections of `.repo` files.

use std::ops::Range;
use std::path::Path;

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

pub struct Yum;

struct Section {
    id: String,
    file: String,
    lines: Range<usize>,
    settings: Map,
}

impl Repositories for Yum {
    fn list(&self, settings: &Map) -> Result<Map> {
        let described = sections(settings)?.into_iter().map(|mut section| {
            section.settings.insert("file", section.file);
            (section.id, section.settings)
        });
        Ok(described.collect())
    }

    fn get(&self, _: &Cx, repo: &str, settings: &Map) -> Result<Map> {
        Ok(locate(repo, settings)?.map(|section| section.settings).unwrap_or_default())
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
            system::tool(dnf::program(cx)).args(["-y", "copr", "enable", operand(project)?]).read(cx)?;
        }
        let (_file, old) = locate_to_change(cx, repo, settings)?.unzip();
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
        let text = render(&id_of(repo), new)?;
        match old {
            Some(old) => Lines::edit(cx, &old.file, |lines| drop(lines.splice(old.lines, text))),
            None if repo.contains('/') => bail!("'{repo}' is not a valid id for a repository"),
            None => {
                Lines::edit(cx, format!("{}/{repo}.repo", folders(settings)[0]), |lines| lines.extend(text))
            }
        }
    }

    fn delete(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<String> {
        let (_file, Section { file, lines, .. }) = locate_to_change(cx, repo, settings)?
            .with_context(|| format!("there is no repository {repo}"))?;
        if in_file(&file)?.len() == 1 {
            files::remove(Path::new(&file))?;
        } else {
            Lines::edit(cx, &file, |all| drop(all.drain(lines)))?;
        }
        Ok(file)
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
    line.trim_start_matches('#').trim()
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
    given.unwrap_or_else(|| vec!["/etc/yum.repos.d".to_owned()])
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
        for name in system::names_in(&folder).iter().filter(|name| name.ends_with(".repo")) {
            sections.extend(in_file(&format!("{folder}/{name}"))?);
        }
    }
    Ok(sections)
}

fn in_file(file: &str) -> Result<Vec<Section>> {
    let (mut sections, mut last_key) = (Vec::<Section>::new(), None);
    for (at, line) in Lines::read(file)?.iter().enumerate() {
        let text = line.trim();
        if let Some(id) = line.strip_prefix('[').and_then(|rest| rest.trim_end().strip_suffix(']')) {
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
        if text.starts_with('#') {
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
