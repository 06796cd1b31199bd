//! `file.keyvalue`.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::end_line;
use crate::function::prelude::*;
use crate::tools::files::{self, Edit, FilePath, verbatim};

pub fn register(module: &mut Module) {
    module
        .state("keyvalue", keyvalue, "Sets keys in a file of key and value lines.")
        .previews(|_, args: KeyValue| args.wanted().map(drop))
        .unsupported(&["search_only"]);
}

arguments! {
    struct KeyValue {
        name: FilePath,
        key: Option<String>,
        value: Option<Value>,
        key_values: Option<Map>,
        separator: String = "=",
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        show_changes: bool = true,
        ignore_if_missing: bool = false,
        /// How many lines a key may have; more are removed. -1 allows any number.
        count: i64 = 1,
        /// The characters before a key that comment it out.
        uncomment: Option<String>,
        key_ignore_case: bool = false,
        value_ignore_case: bool = false,
        create_if_missing: bool = false,
        /// Remove the lines that begin with none of the keys.
        prune: bool = false,
    }
}

struct Setting<'a> {
    key: String,
    value: &'a Value,
    /// How many more lines it may have.
    room: i64,
}

fn keyvalue(cx: &Cx, args: KeyValue) -> Result<StateResult> {
    let wanted = args.wanted()?;
    let _file = files::lock(cx, &args.name)?;
    let missing = !args.name.exists();
    if missing && !args.create_if_missing {
        return Ok(StateResult::new(Some(args.ignore_if_missing), format!("{}: file not found", args.name)));
    }
    let mut diff = String::new();
    let edited =
        Edit { dry_run: cx.test(), create: true, ..Edit::default() }.run(cx, &args.name, |text| {
            let new;
            (new, diff) = args.apply(text, &wanted, args.append_if_not_found || missing);
            Ok(new)
        })?;
    let mut result = super::report(cx, edited.changed().then(|| verbatim::shown(&diff)).into());
    result.changes.retain(|_, _| args.show_changes);
    Ok(result)
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.to_owned() }
}

impl KeyValue {
    fn wanted(&self) -> Result<Map> {
        match (self.key.as_ref().zip(self.value.as_ref()), &self.key_values) {
            (Some((key, value)), None) => Ok(map! { key => value }),
            (None, Some(many)) if !many.is_empty() => Ok(many.clone()),
            _ => bail!("give either 'key' and 'value', or 'key_values'"),
        }
    }

    /// The new text, and the lines that changed in this state's own form of a diff.
    fn apply(&self, text: &str, wanted: &Map, append: bool) -> (String, String) {
        let mut settings: Vec<_> = wanted
            .iter()
            .map(|(key, value)| Setting { key: key.to_string(), value, room: self.count })
            .collect();
        let (mut new, mut diff, mut pruned) = (String::new(), Vec::new(), Vec::new());
        let fold = |key: &str| folded(key, self.key_ignore_case);
        // Of keys that differ only in case, the first counts.
        let places: HashMap<_, _> =
            settings.iter().enumerate().rev().map(|(at, it)| (fold(&it.key), at)).collect();
        let lengths: BTreeSet<_> = places.keys().map(String::len).collect();
        let starts_with_key = |line: &str| {
            lengths
                .range(..=line.len())
                .filter_map(|&end| line.get(..end))
                .any(|key| places.contains_key(key))
        };
        for line in text.split_inclusive('\n') {
            let bare = match &self.uncomment {
                Some(signs) => line.trim_start_matches(|it| signs.contains(it)),
                None => line.trim_start(),
            };
            if self.prune && !starts_with_key(&fold(bare)) {
                pruned.push(format!("- {line}"));
                continue;
            }
            let found = bare
                .split_once(&self.separator)
                .and_then(|(key, value)| Some((&mut settings[*places.get(&fold(key))?], key, value)));
            let Some((setting, key, value)) = found else {
                new += line;
                continue;
            };
            let same = folded(value.trim(), self.value_ignore_case)
                == folded(setting.value.text().trim(), self.value_ignore_case);
            let is_commented = bare.len() < line.len();
            if if is_commented { setting.room <= 0 } else { same && setting.room != 0 } {
                new += line;
            } else {
                diff.push(format!("- {line}"));
                if setting.room != 0 {
                    let line = format!("{key}{}{}\n", self.separator, setting.value);
                    diff.push(added(&line, setting.value));
                    new += &line;
                }
            }
            setting.room -= i64::from(setting.room > 0);
        }
        let absent = settings
            .iter()
            .filter(|it| it.room > 0)
            .map(|it| format!("{}{}{}\n", it.key, self.separator, it.value));
        let absent: Vec<_> = absent.collect();
        if append && !absent.is_empty() {
            end_line(&mut new);
            new.extend(absent.iter().map(String::as_str));
            diff.push("- <EOF>\n".to_owned());
            diff.extend(absent.iter().map(|line| format!("+ {line}")).chain(["+ <EOF>\n".to_owned()]));
        } else if self.prepend_if_not_found && !absent.is_empty() {
            new = absent.iter().rev().map(String::as_str).chain([&*new]).collect();
            diff.splice(
                ..0,
                ["  <SOF>\n".to_owned()]
                    .into_iter()
                    .chain(absent.iter().rev().map(|line| format!("+ {line}"))),
            );
        }
        // Salt puts each pruned line second in the diff.
        let mut pruned = pruned.into_iter();
        if diff.is_empty() {
            diff.extend(pruned.next());
        }
        let second = diff.len().min(1);
        diff.splice(second..second, pruned.rev());
        (new, diff.concat())
    }
}

/// A value that YAML did not read as text is pointed out, since `yes` is written as `True`.
fn added(line: &str, value: &Value) -> String {
    let python_type = match value {
        Value::Str(_) => return format!("+ {line}"),
        Value::Null => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "dict",
    };
    format!("+ {} (from {python_type} type)\n", line.trim_end())
}
