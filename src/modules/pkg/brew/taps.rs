//! Taps, which are Homebrew's repositories.

use super::program::{brew, read_json, read_lines};
use crate::function::prelude::*;
use crate::modules::pkg::repo::Repositories;
use crate::tools::command::operand;

pub struct Taps;

/// The name by which brew lists a tap.
fn listed_name(tap: &str) -> Result<String> {
    match operand(tap)?.to_lowercase().split('/').collect::<Vec<_>>()[..] {
        [user, repository] => {
            Ok(format!("{user}/{}", repository.strip_prefix("homebrew-").unwrap_or(repository)))
        }
        _ => bail!("{tap:?} is no tap, whose name is USER/REPOSITORY"),
    }
}

/// Adds those of the taps that are missing, from GitHub.
pub fn ensure(cx: &Cx, taps: &[String]) -> Result<()> {
    let present = if taps.is_empty() { Vec::new() } else { read_lines(cx, &brew(cx, "tap")?)? };
    for tap in taps {
        if !present.contains(&listed_name(tap)?) {
            brew(cx, "tap")?.arg(tap).read(cx)?;
        }
    }
    Ok(())
}

/// The one setting that a tap has.
fn url(settings: &Map) -> Result<Option<&str>> {
    for (key, value) in settings {
        match &*key.text() {
            "enabled" if !value.is_truthy() => bail!("a tap can't be disabled"),
            "name" | "enabled" | "url" => {}
            other if other.starts_with("__") => {}
            other => bail!("a tap has no setting '{other}', only 'url'"),
        }
    }
    settings.get_str("url").map(operand).transpose()
}

impl Repositories for Taps {
    fn list(&self, cx: &Cx, _: &Map) -> Result<Map> {
        let taps = read_json(cx, &brew(cx, "tap-info")?.args(["--json", "--installed"]))?;
        let entry = |tap: &Value| {
            Some((tap.get("name")?.clone(), map! { "url" => tap.get("remote"), "path" => tap.get("path") }))
        };
        Ok(taps.as_items().iter().filter_map(entry).collect())
    }

    fn get(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<Map> {
        Ok(self.list(cx, settings)?.get_map(&listed_name(repo)?).cloned().unwrap_or_default())
    }

    fn wanted(&self, _: &Cx, _: &str, settings: &Map, current: &Map) -> Result<Map> {
        let mut wanted = current.clone();
        wanted.extend(url(settings)?.map(|url| ("url", url)));
        Ok(wanted)
    }

    fn set(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<()> {
        let url = url(settings)?;
        let moves = url.is_some() && !self.get(cx, repo, settings)?.is_empty();
        let tap = brew(cx, "tap")?.args(moves.then_some("--custom-remote"));
        tap.arg(listed_name(repo)?).args(url).read(cx).map(drop)
    }

    fn delete(&self, cx: &Cx, repo: &str, settings: &Map) -> Result<String> {
        let folder =
            self.get(cx, repo, settings)?.remove("path").with_context(|| format!("{repo} is not tapped"))?;
        brew(cx, "untap")?.arg(listed_name(repo)?).read(cx).map(|_| folder.to_string())
    }
}
