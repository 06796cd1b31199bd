//! Gives a Jinja template its context and its roots.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use lang::error::Result;
use lang::jinja::{self, Cache, Data};
use lang::value::{Map, Value};

use super::Source;
use super::pillar::Pillar;
use super::trial::Watch;
use crate::function::{Args, Cx, Kind};
use crate::grains::Grains;
use crate::os::accounts;
use crate::tools::{command, files};
use crate::tree::fileserver::Roots;

pub fn render(cx: &Cx, source: &Source, variables: &Map) -> Result<String> {
    render_watched(cx, source, variables, None)
}

pub fn render_watched(cx: &Cx, source: &Source, variables: &Map, watch: Option<Rc<Watch>>) -> Result<String> {
    render_by(Host::new(cx, source, watch), source, variables)
}

/// The template sees `opts`, and takes its dialect from them.
pub fn render_under(cx: &Cx, opts: Map, source: &Source, variables: &Map) -> Result<String> {
    render_by(Host { opts, ..Host::new(cx, source, None) }, source, variables)
}

fn render_by(host: Host, source: &Source, variables: &Map) -> Result<String> {
    let host = Rc::new(host);
    let rendered = jinja::render(host.clone(), borrowed(source), variables);
    host.pillar.expect_sound().and(rendered)
}

pub fn parse(cx: &Cx, source: &Source, variables: &Map) -> Result<()> {
    jinja::parse(&Host::new(cx, source, None), borrowed(source), variables)
}

fn borrowed(Source { name, path, text, .. }: &Source) -> jinja::Source<'_> {
    jinja::Source { name: name.as_deref(), path, text }
}

struct Host {
    cx: Cx,
    opts: Map,
    roots: Roots,
    pillar: Rc<Pillar>,
    watch: Option<Rc<Watch>>,
}

impl Host {
    fn new(cx: &Cx, source: &Source, watch: Option<Rc<Watch>>) -> Self {
        Self {
            cx: cx.clone(),
            opts: cx.opts().raw().clone(),
            roots: source.roots.clone(),
            pillar: Pillar::new(cx),
            watch,
        }
    }
}

impl jinja::Host for Host {
    fn opts(&self) -> &Map {
        &self.opts
    }

    fn grains(&self) -> Result<Box<dyn jinja::Grains>> {
        Ok(Box::new(self.cx.grains()?))
    }

    fn pillar(&self, path: Option<&str>) -> Result<Option<Data>> {
        self.pillar.at(path)
    }

    fn saltenv(&self) -> &str {
        Some(self.roots.saltenv()).filter(|it| !it.is_empty()).unwrap_or(self.cx.saltenv())
    }

    fn cache(&self) -> Arc<Cache> {
        self.cx.memo()
    }

    fn find_template(&self, name: &str) -> Option<PathBuf> {
        self.roots.find(name)
    }

    fn has_function(&self, name: &str) -> bool {
        self.cx.has(name) || self.watch.as_ref().is_some_and(|watch| watch.stands_in(name))
    }

    fn explain_absence(&self, name: &str) -> String {
        self.cx.runtime.explain_absence(&self.cx, Kind::Execution, name).message
    }

    fn is_built_in(&self, name: &str) -> bool {
        self.cx.runtime.is_built_in(&self.cx, name)
    }

    fn function_names(&self) -> Result<Vec<String>> {
        Ok(self.cx.runtime.catalogue(&self.cx, Kind::Execution)?.into_keys().collect())
    }

    fn call(&self, name: &str, positional: Vec<Value>, keywords: Map) -> Result<Value> {
        self.pillar.expect_sound()?;
        let args = Args { positional, keywords };
        match &self.watch {
            Some(watch) => watch.call(&self.cx, name, args),
            None => self.cx.call(name, args),
        }
    }

    fn matches(&self, kind: &str, target: &str) -> Result<bool> {
        crate::tree::target::matches(&self.cx, kind, &target.into())
    }

    fn which(&self, program: &str) -> Option<PathBuf> {
        command::which(&self.cx, program)
    }

    fn walk(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        Ok(files::walk(folder, None)?.into_iter().map(|found| found.path).collect())
    }

    fn uid(&self, user: Option<&str>) -> Option<u32> {
        user.map_or(Some(accounts::current_uid()), |name| Some(accounts::user_by_name(name)?.uid))
    }
}

impl jinja::Grains for Grains {
    fn get(&self, key: &str) -> Option<Value> {
        self.get(key)
    }

    fn all(&self) -> Map {
        self.all()
    }
}
