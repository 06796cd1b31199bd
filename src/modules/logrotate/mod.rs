//! `logrotate`: the settings in logrotate's files. An edit leaves all other lines as they are.

mod config;

use std::path::{Path, PathBuf};

use config::{Directive, Item};

use crate::function::prelude::*;
use crate::tools::files;
use crate::tools::system::{Lines, names_in, one_line};

/// Held from the look at all files until one of them is edited.
const LOCK: &str = "system:logrotate";
/// As deep as logrotate itself follows `include`.
const MAX_NESTING: usize = 16;
/// The endings of the files in an included folder that logrotate passes over.
const TABOO: &str = ",v .bak .cfsaved .disabled .dpkg-bak .dpkg-del .dpkg-dist .dpkg-new .dpkg-old .dpkg-tmp \
    .rpmnew .rpmorig .rpmsave .swp .ucf-dist .ucf-new .ucf-old ~";

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.state_facts = StateFacts::altering(&[Resource::AnyFile]).kept_in(&["/etc/logrotate.d"]);
    module.function(
        "show_conf",
        |_, Show { conf_file }| read(&conf_file, 0),
        "Returns the settings of a file and of those that it includes.",
    );
    module.function(
        "get",
        get,
        "Returns a global setting, a log's block, or a setting in one; or else False.",
    );
    module.function("set", set, "Changes a global setting, or with `setting` one in a log's block.");
    module.state("set", set_state, "Makes sure that a global setting, or one in a log's block, has a value.");
}

arguments! {
    struct Show {
        conf_file: PathBuf = "/etc/logrotate.conf",
    }

    struct Get {
        key: String,
        value: Option<String>,
        conf_file: PathBuf = "/etc/logrotate.conf",
    }

    struct Set {
        key: String,
        value: Value,
        setting: Option<Value>,
        conf_file: PathBuf = "/etc/logrotate.conf",
    }

    struct SetState {
        name: String,
        /// A directive, or with `setting` the log file of a block.
        key: String,
        /// Its value, or with `setting` a directive in the block. False removes a directive.
        value: Value,
        setting: Option<Value>,
        conf_file: PathBuf = "/etc/logrotate.conf",
    }
}

fn items_of(path: &Path) -> Result<Vec<Item>> {
    config::parse(&Lines::parse(path, &files::read(path)?)?).with_context(|| path.display().to_string())
}

/// The files that an `include` stands for, in logrotate's order.
fn included(directive: &Directive) -> Vec<PathBuf> {
    let path = PathBuf::from(directive.value.to_string());
    match &*directive.name {
        "include" if path.is_dir() => {
            let is_read = |name: &String| !TABOO.split_whitespace().any(|ending| name.ends_with(ending));
            names_in(&path)
                .into_iter()
                .filter(is_read)
                .map(|it| path.join(it))
                .filter(|it| it.is_file())
                .collect()
        }
        "include" => vec![path],
        _ => Vec::new(),
    }
}

fn read(path: &Path, depth: usize) -> Result<Map> {
    if depth > MAX_NESTING {
        bail!("{} includes itself", path.display());
    }
    let mut settings = Map::new();
    for item in items_of(path)? {
        match item {
            Item::Block(block) => {
                let inner: Map = block.directives.into_iter().map(|it| (it.name, it.value)).collect();
                settings.extend(block.logs.into_iter().map(|log| (log, inner.clone())));
            }
            Item::Global(directive) => {
                if directive.name == "include" {
                    settings.child("include files");
                }
                for file in included(&directive) {
                    let more = read(&file, depth + 1)?;
                    let name = file.file_name().unwrap_or_default().to_string_lossy();
                    settings.child("include files").insert(name, more.keys().collect::<Value>());
                    settings.extend(more.into_iter().filter(|(key, _)| key != "include files"));
                }
                settings.insert(directive.name, directive.value);
            }
        }
    }
    Ok(settings)
}

/// The file that has the last word on a key. [`read`] has shown that the includes end.
fn file_with(path: &Path, key: &str) -> Result<Option<PathBuf>> {
    for item in items_of(path)?.iter().rev() {
        match item {
            Item::Block(block) if block.logs.iter().any(|log| log == key) => return Ok(Some(path.into())),
            Item::Global(directive) if directive.name == key => return Ok(Some(path.into())),
            Item::Global(directive) => {
                let mut found = included(directive).into_iter().rev().map(|file| file_with(&file, key));
                if let Some(found) = found.find_map(Result::transpose) {
                    return found.map(Some);
                }
            }
            Item::Block(_) => {}
        }
    }
    Ok(None)
}

fn get(_: &Cx, Get { key, value, conf_file }: Get) -> Result<Value> {
    let settings = read(&conf_file, 0)?;
    let found = settings.get(&key).and_then(|found| value.map_or(Some(found), |name| found.get(&name)));
    Ok(found.cloned().unwrap_or(false.into()))
}

/// Rewrites each of these directives, which stand in the order of their lines.
fn rewrite(lines: &mut Lines, found: &[&Directive], value: &Value) -> Result<()> {
    for directive in found.iter().rev() {
        let old = &lines[directive.lines.start];
        let new = config::write(&old[..old.len() - old.trim_start().len()], &directive.name, value)?;
        lines.splice(directive.lines.clone(), new);
    }
    Ok(())
}

fn edit(lines: &mut Lines, log: Option<&str>, name: &str, value: &Value) -> Result<()> {
    let (mut globals, mut block) = (Vec::new(), None);
    for item in config::parse(lines)? {
        match item {
            Item::Global(directive) => globals.push(directive),
            Item::Block(found) if found.logs.iter().any(|it| Some(&**it) == log) => block = Some(found),
            Item::Block(_) => {}
        }
    }
    let (directives, place, indent) = match (log, block) {
        (None, _) => (globals, 0, ""),
        (Some(_), Some(block)) => (block.directives, block.end, "    "),
        (Some(log), None) => {
            lines.extend([format!("{} {{", one_line(log)?), "}".into()]);
            (Vec::new(), lines.len() - 1, "    ")
        }
    };
    let found: Vec<_> = directives.iter().filter(|directive| directive.name == name).collect();
    if found.is_empty() {
        lines.splice(place..place, config::write(indent, name, value)?);
    }
    rewrite(lines, &found, value)
}

impl Set {
    /// The directive's name, and the value that it is to have.
    fn wanted(&self) -> (String, Value) {
        let (name, value) = match &self.setting {
            Some(setting) => (self.value.to_string(), setting),
            None => (self.key.clone(), &self.value),
        };
        let value = if value.is_null() || value == "" { false.into() } else { value.clone() };
        (name.clone(), config::as_read(&name, value))
    }
}

fn set(cx: &Cx, args: Set) -> Result<bool> {
    let (Set { key, conf_file, .. }, (name, value)) = (&args, args.wanted());
    let _settings = cx.lock(LOCK)?;
    let settings = read(conf_file, 0)?;
    let current = match (settings.get(key), &args.setting) {
        (Some(Value::Map(block)), Some(_)) => block.get(&name),
        (Some(Value::Map(_)), None) => bail!("{key} is a block, so 'setting' is needed"),
        (Some(_), Some(_)) => bail!("{key} is not a block, so it takes no 'setting'"),
        (found, _) => found,
    };
    if *current.unwrap_or(&false.into()) != value {
        config::write("", &name, &value)?;
        let file = file_with(conf_file, key)?.unwrap_or_else(|| conf_file.clone());
        Lines::edit(cx, file, |lines| edit(lines, args.setting.as_ref().map(|_| &**key), &name, &value))??;
    }
    Ok(true)
}

fn set_state(
    cx: &Cx,
    SetState { name: _id, key, value, setting, conf_file }: SetState,
) -> Result<StateResult> {
    let args = Set { key, value, setting, conf_file };
    let ((name, new), file) = (args.wanted(), args.conf_file.as_path());
    cx.manages(file, Aspect::Content);
    let _settings = cx.lock(LOCK)?;
    let old = cx.call("logrotate.get", args![&args.key, args.setting.as_ref().map(|_| &name), file])?;
    if old == new {
        return Ok(StateResult::ok(format!("{name} is already {new}")));
    }
    let report = if cx.test() {
        StateResult::pending(format!("Would set {name} to {new}"))
    } else {
        cx.call("logrotate.set", args![&args.key, &args.value, args.setting.clone(), file])?;
        StateResult::ok(format!("Set {name} to {new}"))
    };
    Ok(report.with_changes(map! { "old" => old, "new" => new }))
}
