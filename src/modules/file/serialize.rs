//! `file.serialize`.

use std::path::PathBuf;

use super::content::{Content, HIDDEN_DIFF};
use super::ownership::{Mode, Ownership};
use super::placement::{Check, Origin, Placement};
use crate::function::prelude::*;
use crate::tools::files::{self, Edit, Encoding, FilePath};
use crate::tools::serializers::{Format, Purpose};

pub fn register(module: &mut Module) {
    module
        .state("serialize", serialize, "Writes data to a file as YAML, JSON, TOML or INI.")
        .previews(preview)
        .lenient();
}

arguments! {
    struct Serialize {
        name: FilePath,
        dataset: Option<Value>,
        dataset_pillar: Option<String>,
        user: Option<Value>,
        group: Option<Value>,
        mode: Option<Mode>,
        backup: String = "",
        makedirs: bool = false,
        show_changes: bool = true,
        create: bool = true,
        /// Merge the data into what the file holds, at every depth.
        merge_if_exists: bool = false,
        encoding: Option<Encoding>,
        encoding_errors: String = "strict",
        /// yaml, json, toml or configparser.
        serializer: Option<Format>,
        /// A list of the serializer's options, such as `- indent: 4`.
        serializer_opts: Option<Vec<Map>>,
        /// Gets the path of a trial copy, and must succeed before the file is changed.
        check_cmd: Option<Vec<String>>,
        tmp_dir: Option<PathBuf>,
        tmp_ext: String = "",
        /// The old name of `serializer`.
        formatter: Option<Format>,
        /// As `serializer_opts`, for reading the file under `merge_if_exists`.
        deserializer_opts: Option<Vec<Map>>,
    }
}

fn serialize(cx: &Cx, args: Serialize) -> Result<StateResult> {
    let path = args.name.absolute()?;
    if !args.create && !path.is_file() {
        return Ok(StateResult::ok(format!("File {} is not present and is not set for creation", args.name)));
    }
    let (format, mut data) = (args.format()?, args.data(cx)?);
    let placement = Placement {
        makedirs: args.makedirs,
        backup: &args.backup,
        show_changes: args.show_changes,
        check: Check {
            commands: args.check_cmd.clone().unwrap_or_default(),
            tmp_dir: args.tmp_dir.clone(),
            tmp_ext: args.tmp_ext.clone(),
        },
        ..Placement::new(path, Ownership::new(cx, args.user.as_ref(), args.group.as_ref(), args.mode)?)
    };
    let _lock = args.merge_if_exists.then(|| files::lock(cx, path)).transpose()?;
    let mut differences = None;
    if args.merge_if_exists
        && let Some(found) = placement.look()?
    {
        let old = args.load(cx, format)?;
        if let (Value::Map(old), Value::Map(new)) = (&old, &mut data) {
            let over = std::mem::replace(new, old.clone());
            new.merge(over, false);
            differences = Some(changed_keys(old, new));
        } else if !old.is_null() {
            bail!("merge_if_exists needs mappings, but has {} and {}", old.kind(), data.kind());
        }
        if old == data {
            return placement.keep(cx, &found);
        }
    }
    let bytes = args
        .encoding
        .unwrap_or(Encoding::VERBATIM)
        .encode(&args.dump(cx, format, data)?, &args.encoding_errors)?;
    let mut result = placement.put(cx, &Content::Bytes(bytes), Origin::Inline)?;
    if !args.show_changes && cx.test() && !result.changes.is_empty() {
        result.changes.insert("diff", HIDDEN_DIFF);
    }
    // An INI file has only text, so its data differs from a number that it holds already.
    let is_shown = args.show_changes && result.changes.contains("diff");
    result.changes.extend(differences.filter(|_| is_shown).map(|it| ("diff", it)));
    if !args.merge_if_exists && args.deserializer_opts.as_ref().is_some_and(|it| !it.is_empty()) {
        let warning = "The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.";
        result.warnings.push(warning.into());
    }
    Ok(result)
}

fn preview(cx: &Cx, args: Serialize) -> Result<()> {
    let text = args.dump(cx, args.format()?, args.data(cx)?)?;
    args.encoding.unwrap_or(Encoding::VERBATIM).encode(&text, &args.encoding_errors).map(drop)
}

impl Serialize {
    fn format(&self) -> Result<Format> {
        match (self.serializer, self.formatter) {
            (Some(_), Some(_)) => bail!("only one of 'serializer' and 'formatter' may be given"),
            (serializer, formatter) => Ok(serializer.or(formatter).unwrap_or(Format::Yaml)),
        }
    }

    fn data(&self, cx: &Cx) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(data), None) => Ok(data.clone()),
            (data, Some(key)) if !data.as_ref().is_some_and(Value::is_truthy) => {
                cx.call("pillar.get", args![key])
            }
            _ => bail!("give either 'dataset' or 'dataset_pillar'"),
        }
    }

    fn load(&self, cx: &Cx, format: Format) -> Result<Value> {
        let text = files::read_text(cx, &self.name, Edit { encoding: self.encoding, ..Edit::default() })?;
        let options = self.deserializer_opts.iter().flatten().flatten().collect();
        format.load(&text, &self.name.to_string(), options, Purpose::Rewrite)
    }

    fn dump(&self, cx: &Cx, format: Format, data: Value) -> Result<String> {
        let mut options = match format {
            Format::Yaml => {
                map! { "default_flow_style" => false, "allow_unicode" => self.encoding.is_some() }
            }
            Format::Json => map! { "indent" => 2, "sort_keys" => true, "separators" => vec![",", ": "] },
            Format::Toml | Format::ConfigParser => Map::new(),
        };
        options.extend(self.serializer_opts.iter().flatten().flatten());
        let arguments = Args { positional: vec![format.name().into(), data], keywords: options };
        Ok(String::from_value(cx.call("slsutil.serialize", arguments)?)? + "\n")
    }
}

/// The `old` and `new` of each key that differs, nested as the data is.
fn changed_keys(old: &Map, new: &Map) -> Map {
    let change = |(key, new): (&Value, &Value)| match (old.lookup(key), new) {
        (Some(old), new) if old == new => None,
        (Some(Value::Map(old)), Value::Map(new)) => Some((key.clone(), changed_keys(old, new))),
        (old, new) => {
            Some((key.clone(), map! { "new" => new, "old" => old.cloned().unwrap_or("<_null_>".into()) }))
        }
    };
    new.iter().filter_map(change).collect()
}
