//! `config`: looks a setting up in the config, the grains and the pillar, in that order.

use lang::pattern::glob;
use lang::value::Strategy;

use crate::function::Given;
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.pure = &["get", "option"];
    module.function(
        "get",
        get,
        "Returns the value at a path in the first of config, grains and pillar that has it.",
    );
    module.function("option", option, "As `config.get`, for a top-level key that may contain colons.");
    module.function(
        "merge",
        merge,
        "Returns a top-level key of the config and the pillar, joining lists and mappings.",
    );
    module.function("items", |cx, NoArgs| Ok(cx.opts().raw().clone()), "Returns the whole config.");
    module.function("dot_vals", dot_vals, "Returns the settings whose names begin with `value` and a dot.");
    module.function("backup_mode", backup_mode, "Returns `backup`, or else the setting `backup_mode`.");
    module.function("manage_mode", manage_mode, "Returns a file mode as four digits.");
    module.function(
        "valid_fileproto",
        valid_fileproto,
        "Tells whether a URL has a scheme that Salt can fetch.",
    );
}

arguments! {
    struct Get {
        key: String,
        /// What a missing key yields; the empty string unless given.
        default: Given,
        delimiter: String = ":",
        /// `recurse` or `overwrite`: merges all the sources and does not stop at the first.
        merge: Option<String>,
        omit_opts: bool = false,
        omit_pillar: bool = false,
        omit_master: bool = false,
        omit_grains: bool = false,
    }

    struct Lookup {
        value: String,
        default: Option<Value>,
        omit_opts: bool = false,
        omit_grains: bool = false,
        omit_pillar: bool = false,
        omit_master: bool = false,
        omit_all: bool = false,
        /// Takes `value` for a glob, and returns a mapping of all the keys that match.
        wildcard: bool = false,
    }

    struct Merge {
        value: String,
        default: Given,
        omit_opts: bool = false,
        omit_master: bool = false,
        omit_pillar: bool = false,
    }

    struct Prefix {
        value: String,
    }

    struct Backup {
        backup: String = "",
    }

    struct Mode {
        mode: Option<String>,
    }

    struct Uri {
        uri: String,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Opts,
    Grains,
    Pillar,
    /// The pillar's `master` key.
    Master,
    Defaults,
}

impl Source {
    /// In order of precedence, given whether each but the last is omitted.
    fn all_but(omitted: [bool; 4]) -> impl DoubleEndedIterator<Item = Self> {
        let sources = [Self::Opts, Self::Grains, Self::Pillar, Self::Master].into_iter().zip(omitted);
        sources.filter(|(_, omitted)| !omitted).map(|(source, _)| source).chain([Self::Defaults])
    }

    fn whole(self, cx: &Cx) -> Result<Map> {
        Ok(match self {
            Self::Opts => cx.opts().raw().clone(),
            Self::Grains => cx.grains()?.all(),
            Self::Pillar => cx.pillar()?,
            Self::Master => {
                cx.pillar_at("master", ":")?.and_then(|it| it.as_map().cloned()).unwrap_or_default()
            }
            Self::Defaults => {
                map! { "hosts.file" => crate::os::net::hosts_file(), "aliases.file" => "/etc/aliases" }
            }
        })
    }

    fn at(self, cx: &Cx, path: &str, delimiter: &str) -> Result<Option<Value>> {
        match self {
            Self::Grains => Ok(cx.grains()?.around(path, delimiter).traverse(path, delimiter).cloned()),
            Self::Pillar => cx.pillar_at(path, delimiter),
            _ => Ok(self.whole(cx)?.traverse(path, delimiter).cloned()),
        }
    }

    fn get(self, cx: &Cx, key: &str) -> Result<Option<Value>> {
        match self {
            Self::Grains => Ok(cx.grains()?.get(key)),
            Self::Pillar => cx.pillar_below(&[key.into()]),
            _ => Ok(self.whole(cx)?.get(key).cloned()),
        }
    }
}

fn get(cx: &Cx, args: Get) -> Result<Value> {
    let (key, delimiter) = (&*args.key, &*args.delimiter);
    let sources = Source::all_but([args.omit_opts, args.omit_grains, args.omit_pillar, args.omit_master]);
    let found = match args.merge {
        None => first(sources, |source| source.at(cx, key, delimiter))?,
        Some(strategy) => {
            let strategy = if strategy == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
            let top = key.split(delimiter).next().unwrap_or_default();
            let mut merged = Map::new();
            for source in sources.rev() {
                let part = source.get(cx, top)?.map(|value| (top, value));
                merged.merge_by(strategy, part.into_iter().collect(), false);
            }
            merged.traverse(key, delimiter).cloned()
        }
    };
    found.map_or_else(|| Ok(args.default.or("")), |value| crate::tree::sdb::resolve(cx, value))
}

/// Sources after the one that answers are not read, so a setting of the config costs no pillar.
fn first(
    sources: impl Iterator<Item = Source>,
    find: impl Fn(Source) -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    sources.map(find).find_map(Result::transpose).transpose()
}

fn option(cx: &Cx, args: Lookup) -> Result<Value> {
    let omitted = [args.omit_opts, args.omit_grains, args.omit_pillar, args.omit_master];
    let sources = Source::all_but(omitted.map(|omitted| omitted || args.omit_all));
    if !args.wildcard {
        return Ok(first(sources, |source| source.get(cx, &args.value))?
            .or(args.default)
            .unwrap_or_else(|| "".into()));
    }
    let mut found = Map::new();
    for source in sources.rev() {
        found.extend(source.whole(cx)?.iter().filter(|(key, _)| glob(&args.value, &key.text())));
    }
    Ok(args.default.filter(|_| found.is_empty()).unwrap_or_else(|| found.into()))
}

fn merge(cx: &Cx, args: Merge) -> Result<Value> {
    let sources = [
        (Source::Opts, args.omit_opts),
        (Source::Master, args.omit_master),
        (Source::Pillar, args.omit_pillar),
    ];
    let mut merged = Value::Null;
    for (source, _) in sources.into_iter().filter(|(_, omitted)| !omitted) {
        match (&mut merged, source.get(cx, &args.value)?) {
            (Value::Null, Some(value)) => merged = value,
            (Value::List(items), Some(Value::List(more))) => items.extend(more),
            (Value::Map(over), Some(Value::Map(under))) => *over = under.iter().chain(&*over).collect(),
            _ => {}
        }
    }
    if merged.is_null() {
        merged = Source::Defaults.get(cx, &args.value)?.unwrap_or_else(|| args.default.or(""));
    }
    Ok(merged)
}

fn dot_vals(cx: &Cx, Prefix { value }: Prefix) -> Result<Map> {
    let (master, prefix) = (Source::Master.whole(cx)?, format!("{value}."));
    Ok(master.iter().chain(cx.opts().raw()).filter(|(key, _)| key.text().starts_with(&prefix)).collect())
}

fn backup_mode(cx: &Cx, Backup { backup }: Backup) -> Result<Value> {
    if backup.is_empty() { cx.call("config.option", args!["backup_mode"]) } else { Ok(backup.into()) }
}

fn manage_mode(_: &Cx, Mode { mode }: Mode) -> Result<Option<String>> {
    Ok(mode.map(|mode| format!("{:0>4}", mode.trim_matches(['"', '\'']).trim_start_matches(['0', 'o']))))
}

fn valid_fileproto(_: &Cx, Uri { uri }: Uri) -> Result<bool> {
    let scheme = uri.split_once(':').unwrap_or_default().0;
    Ok(["salt", "file", "http", "https", "ftp", "s3", "swift"].contains(&scheme))
}
