//! Renders the pillar files of one environment, with their includes.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::names::Names;
use lang::pattern::is_glob;
use lang::value::{MAX_DEPTH, Map, Value};

use super::{Build, Selection};
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

/// How long a chain of includes may be.
const MAX_NESTING: usize = 100;

/// Merges the selected files over `pillar`.
pub fn add(build: &mut Build, saltenv: &str, selection: &Selection, pillar: &mut Map) {
    let roots = build.roots(saltenv);
    let mut files =
        Files { build, roots, selection, listing: OnceCell::new(), seen: HashMap::new(), open: Vec::new() };
    for pattern in &selection.names {
        let found = files.matching(pattern);
        for sls in if found.is_empty() { vec![pattern.clone()] } else { found } {
            let data = files.load(&sls, &Map::new());
            files.build.merge(pillar, data);
        }
    }
}

struct Files<'a> {
    build: &'a mut Build,
    roots: Roots,
    selection: &'a Selection,
    /// Every SLS name, which only a glob or a mistake needs.
    listing: OnceCell<Names<String>>,
    seen: HashMap<String, Seen>,
    /// The files whose includes are being followed.
    open: Vec<String>,
}

struct Seen {
    defaults: Map,
    /// Without what it includes: that is merged only the first time.
    own: Map,
}

/// An item of an `include` list.
struct Include {
    pattern: String,
    /// The path to put the data under.
    key: Option<String>,
    defaults: Option<Map>,
}

impl Files<'_> {
    fn matching(&self, pattern: &str) -> Vec<String> {
        if !is_glob(pattern) {
            return self.roots.find_sls(pattern).map(|_| pattern.replace('/', ".")).into_iter().collect();
        }
        self.listing().matching(pattern).into_iter().cloned().collect()
    }

    fn listing(&self) -> &Names<String> {
        self.listing.get_or_init(|| Names::from_iter(self.roots.list_sls()))
    }

    /// The data of a file and its includes; nothing, if it fails.
    fn load(&mut self, sls: &str, defaults: &Map) -> Map {
        let Some((name, path)) = self.roots.find_sls(sls) else {
            if !self.selection.optional.contains(sls) && !self.roots.layers().is_empty() {
                let by = self.open.last().map_or("the top file".into(), |parent| format!("'{parent}'"));
                let saltenv = self.roots.saltenv();
                let hint = self.listing().hint(sls);
                self.build.fail(&Error::new(format!(
                    "the pillar SLS '{sls}', which {by} names, is not in the environment '{saltenv}'{hint}"
                )));
            }
            return Map::new();
        };
        self.open.push(sls.to_owned());
        let data = self.assemble(sls, &name, &path, defaults).with_context(|| format!("pillar SLS '{sls}'"));
        self.open.pop();
        self.build.attempt(data).unwrap_or_default()
    }

    fn assemble(&mut self, sls: &str, name: &str, path: &Path, defaults: &Map) -> Result<Map> {
        if self.open.len() > MAX_NESTING {
            bail!("includes are nested more than {MAX_NESTING} deep");
        }
        let mut own = self.render(sls, name, path, defaults)?;
        let includes = own.remove("include");
        self.seen.insert(sls.to_owned(), Seen { defaults: defaults.clone(), own: own.clone() });
        let Some(includes) = includes else { return Ok(own) };
        let Value::List(includes) = includes else {
            bail!("{}: 'include' must be a list, not {}", path.display(), includes.kind());
        };
        let package =
            if name.ends_with("/init.sls") { sls } else { sls.rsplit_once('.').unwrap_or_default().0 };
        let mut layers = Vec::new();
        for item in &includes {
            let include = Include::parse(item).with_context(|| path.display())?;
            for included in self.resolve(&include.pattern, package) {
                let data = self.include(&included, include.defaults.as_ref(), defaults);
                layers.extend((!data.is_empty()).then(|| include.nest(data)));
            }
        }
        let overridden = self.build.cx.opts().pillar_includes_override_sls;
        layers.insert(if overridden { 0 } else { layers.len() }, own);
        let merged = layers.into_iter().reduce(|mut under, over| {
            self.build.merge(&mut under, over);
            under
        });
        Ok(merged.unwrap_or_default())
    }

    fn render(&self, sls: &str, name: &str, path: &Path, defaults: &Map) -> Result<Map> {
        let source = Source::read(self.roots.clone(), Some(name.to_owned()), path)?;
        let mut variables = render::location_variables(&source, sls);
        variables.insert("saltenv", self.roots.saltenv());
        variables.extend(defaults);
        let cx = self.build.cx.with(|frame| frame.saltenv = Some(self.roots.saltenv().to_owned()));
        match render::data(&cx, &source, &variables)? {
            Value::Map(data) => Ok(data),
            empty if !empty.is_truthy() => Ok(Map::new()),
            other => bail!("{} must render to a mapping, not {}", path.display(), other.kind()),
        }
    }

    /// The files that an include means. As in Salt, a relative name also means a file of that name at the root.
    fn resolve(&self, pattern: &str, package: &str) -> Vec<String> {
        let mut full = pattern.trim_start_matches('.').replace('/', ".");
        let mut found = self.matching(&full);
        if pattern.starts_with('.') && !package.is_empty() {
            full = format!("{package}{pattern}");
            found.extend(self.matching(&full));
        }
        if found.is_empty() { vec![full] } else { found }
    }

    /// A file is rendered again only for other defaults, and never from within itself.
    fn include(&mut self, sls: &str, given: Option<&Map>, inherited: &Map) -> Map {
        match self.seen.get(sls) {
            Some(seen)
                if given.is_none_or(|it| *it == seen.defaults) || self.open.iter().any(|it| it == sls) =>
            {
                seen.own.clone()
            }
            _ => self.load(sls, given.unwrap_or(inherited)),
        }
    }
}

impl Include {
    fn parse(item: &Value) -> Result<Self> {
        let (name, options) = item.as_map().and_then(|map| map.iter().next()).unwrap_or((item, &Value::Null));
        if !matches!(options, Value::Map(_) | Value::Null) {
            bail!("the options of the include '{name}' must be a mapping, not {}", options.kind());
        }
        let defaults = match options.get("defaults") {
            None | Some(Value::Null) => None,
            Some(Value::Map(defaults)) => Some(defaults.clone()),
            Some(other) => {
                bail!("the defaults of the include '{name}' must be a mapping, not {}", other.kind())
            }
        };
        let key = options.get("key").filter(|key| key.is_truthy()).map(Value::to_string);
        if key.as_ref().is_some_and(|key| key.matches(':').count() > MAX_DEPTH / 10) {
            bail!("the key of the include '{name}' has too many parts");
        }
        Ok(Self { pattern: name.to_string(), key, defaults })
    }

    fn nest(&self, data: Map) -> Map {
        self.key.iter().flat_map(|key| key.rsplit(':')).fold(data, |inner, key| lang::map! { key => inner })
    }
}
