//! A git remote of `gitfs_remotes` or of the `git` pillar, with its own options over the global ones.

use std::path::{Component, PathBuf};

use indexmap::IndexMap;
use lang::bail;
use lang::error::{Context, Result};
use lang::value::{Map, Value};

use super::setting::{Setting, one_of};

/// The last three change nothing where each run fetches for itself, through the `git` program.
const OF_BOTH: &str = "base root mountpoint fallback all_saltenvs ref_types disable_saltenv_mapping refspecs depth \
    ssl_verify proxy user password insecure_auth privkey pubkey name update_interval";
const OF_FILES: &str = "saltenv saltenv_whitelist saltenv_blacklist";
const OF_PILLAR: &str = "env";

const ALL_REFS: [&str; 2] = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
const REF_TYPES: &[&str] = &["branch", "tag", "sha"];

/// It has no `Debug`, since it may hold a password.
pub struct Remote {
    pub url: String,
    /// The ref that is the environment `base`.
    pub base: String,
    pub place: Place,
    /// The ref for an environment that has none.
    pub fallback: Option<String>,
    /// The one ref for every environment.
    pub all_saltenvs: Option<String>,
    /// The kinds of ref that a name may mean, the first of which wins.
    pub ref_types: Vec<String>,
    /// Whether a ref is an environment of its name.
    pub maps_refs: bool,
    pub saltenvs: IndexMap<String, Saltenv>,
    pub whitelist: Vec<String>,
    pub blacklist: Vec<String>,
    /// Of the pillar: the ref to read, which may be `__env__`, and the environment that it is for.
    pub branch: String,
    pub env: Option<String>,
    pub transport: Transport,
}

/// Which folder of a commit is served, and under what name.
#[derive(Clone)]
pub struct Place {
    pub root: PathBuf,
    pub mountpoint: PathBuf,
}

/// The settings of one environment.
pub struct Saltenv {
    pub reference: Option<String>,
    pub place: Place,
}

/// What is fetched, and how.
pub struct Transport {
    pub refspecs: Vec<String>,
    pub depth: Option<usize>,
    pub ssl_verify: bool,
    pub proxy: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub insecure_auth: bool,
    pub privkey: Option<String>,
}

impl Remote {
    /// `config` has the global options.
    pub fn of_files(remotes: &Value, config: &Map) -> Result<Vec<Self>> {
        Self::list(remotes, |item| Self::read(item, "gitfs", OF_FILES, config))
    }

    pub fn of_pillar(remotes: &Value, config: &Map) -> Result<Vec<Self>> {
        Self::list(remotes, |item| {
            let mut remote = Self::read(item, "git_pillar", OF_PILLAR, config)?;
            if let Some((branch, url)) = remote.url.clone().split_once(char::is_whitespace) {
                (remote.branch, remote.url) = (branch.to_owned(), url.trim_start().to_owned());
            }
            Ok(remote)
        })
    }

    /// A message names a remote by its number, as its URL may hold a password.
    fn list(remotes: &Value, read: impl Fn(&Value) -> Result<Self>) -> Result<Vec<Self>> {
        let numbered = Vec::<Value>::read(remotes)?.into_iter().zip(1..);
        numbered.map(|(item, number)| read(&item).with_context(|| format!("remote {number}"))).collect()
    }

    fn read(item: &Value, prefix: &str, further: &str, config: &Map) -> Result<Self> {
        let (url, own) = match (item, item.as_map().and_then(|map| map.iter().next())) {
            (Value::Str(url), _) => (url.to_string(), Map::new()),
            (Value::Map(map), Some((url, own))) if map.len() == 1 => (url.to_string(), pairs(own)?),
            _ => bail!("expected a URL, or one URL with a list of options"),
        };
        expect_among(&own, &format!("{OF_BOTH} {further}"))?;
        let global = |name: &str| config.get(&format!("{prefix}_{name}")).filter(|value| !value.is_null());
        let options = Options(&|name| own.get(name).or_else(|| global(name)).cloned());
        let place = Place { root: options.folder("root")?, mountpoint: options.folder("mountpoint")? };
        let saltenvs = saltenvs([global("saltenv"), own.get("saltenv")], &place).context("saltenv")?;
        let base = saltenvs.get("base").and_then(|base| base.reference.clone()).or(options.get("base")?);
        let ref_types: Vec<_> =
            options.list("ref_types", REF_TYPES)?.iter().map(|it| it.to_lowercase()).collect();
        one_of(REF_TYPES)(&ref_types.clone().into()).context("ref_types")?;
        Ok(Self {
            url: url.trim().to_owned(),
            base: base.unwrap_or_else(|| "master".into()),
            place,
            fallback: options.get("fallback")?,
            all_saltenvs: options.get("all_saltenvs")?,
            ref_types,
            maps_refs: !options.get::<bool>("disable_saltenv_mapping")?,
            saltenvs,
            whitelist: options.list("saltenv_whitelist", &[])?,
            blacklist: options.list("saltenv_blacklist", &[])?,
            branch: options.get::<Option<String>>("branch")?.unwrap_or_else(|| "master".into()),
            env: options.get("env")?,
            transport: Transport {
                refspecs: options.list("refspecs", &ALL_REFS)?,
                depth: options.get("depth")?,
                ssl_verify: options.0("ssl_verify").is_none_or(|verify| verify.is_truthy()),
                proxy: options.get("proxy")?,
                user: options.get("user")?,
                password: options.get("password")?,
                insecure_auth: options.get("insecure_auth")?,
                privkey: options.get("privkey")?,
            },
        })
    }
}

/// Finds an option by its name.
struct Options<'a>(&'a dyn Fn(&str) -> Option<Value>);

impl Options<'_> {
    fn get<T: Setting>(&self, name: &str) -> Result<T> {
        T::read(&self.0(name).unwrap_or_default()).context(name)
    }

    /// A list, or words with commas between.
    fn list(&self, name: &str, default: &[&str]) -> Result<Vec<String>> {
        match self.0(name) {
            None => Ok(default.iter().map(|&word| word.into()).collect()),
            Some(Value::Str(words)) if !words.is_empty() => {
                Ok(words.split(',').map(|it| it.trim().into()).collect())
            }
            Some(_) => self.get(name),
        }
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let text = self.get::<Option<String>>(name)?.unwrap_or_default();
        let mut folder = PathBuf::new();
        for part in PathBuf::from(text.trim_start_matches("salt://")).components() {
            match part {
                Component::Normal(part) => folder.push(part),
                Component::RootDir | Component::CurDir => {}
                _ => bail!("{name}: '{text}' leads out of the tree"),
            }
        }
        Ok(folder)
    }
}

/// The later of the `layers` wins.
fn saltenvs(layers: [Option<&Value>; 2], usual: &Place) -> Result<IndexMap<String, Saltenv>> {
    let mut all = IndexMap::<String, Map>::new();
    for layer in layers.into_iter().flatten() {
        for (name, settings) in pairs(layer)? {
            all.entry(name.to_string()).or_default().extend(pairs(&settings).context(name)?);
        }
    }
    let read = |(name, settings): (String, Map)| {
        expect_among(&settings, "ref root mountpoint").context(&name)?;
        let options = Options(&|key| settings.get(key).cloned());
        let folder = |key, usual: &PathBuf| {
            if settings.contains(key) { options.folder(key) } else { Ok(usual.clone()) }
        };
        let place = Place {
            root: folder("root", &usual.root)?,
            mountpoint: folder("mountpoint", &usual.mountpoint)?,
        };
        Ok((name, Saltenv { reference: options.get("ref")?, place }))
    };
    all.into_iter().map(read).collect()
}

/// Salt's list of mappings with one key each, as one mapping.
fn pairs(list: &Value) -> Result<Map> {
    let mappings =
        list.as_items().iter().map(|item| item.as_map().context("expected a list of 'name: value'"));
    Ok(mappings.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn expect_among(options: &Map, known: &str) -> Result<()> {
    match options.keys().map(Value::text).find(|name| known.split_whitespace().all(|it| it != name)) {
        Some(name) => {
            bail!(
                "saltern does not support the option '{name}'{}",
                lang::suggest::hint(&name, known.split_whitespace())
            )
        }
        None => Ok(()),
    }
}

pub fn check_gitfs_remotes(remotes: &Value) -> Result<()> {
    Remote::of_files(remotes, &Map::new()).map(drop)
}

pub fn check_ext_pillar(sources: &Value) -> Result<()> {
    let mut lists = sources.as_items().iter().filter_map(|source| source.get("git"));
    lists.try_for_each(|remotes| Remote::of_pillar(remotes, &Map::new()).map(drop)).context("git")
}
