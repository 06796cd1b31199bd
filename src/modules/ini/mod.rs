//! `ini`: options and sections of INI files.

mod document;

use document::{Document, change};
use foldhash::HashMap;

use crate::function::prelude::*;
use crate::tools::files::{self, Edit, Encoding, FilePath, line_ends};

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.survives_namesake = &[Kind::Execution, Kind::State];
    module.state("options_present", options_present, "Sets options, by section.");
    module.state("options_absent", options_absent, "Removes options, by section.");
    module.state("sections_present", sections_present, "Adds empty sections.");
    module.state("sections_absent", sections_absent, "Removes sections.");
    module.function("set_option", set_option, "Sets options, by section, and returns the changes.");
    module.function("get_option", get_option, "Returns the value of an option, or null.");
    module.function("remove_option", remove_option, "Removes an option, and returns its value.");
    module.function("get_section", get_section, "Returns the options of a section.");
    module.function("remove_section", remove_section, "Removes a section, and returns its options.");
    module.function(
        "get_ini",
        |cx, args: Whole| file_of!(args.file_name).read(cx),
        "Returns all options, by section.",
    );
}

arguments! {
    struct OptionsPresent {
        name: FilePath,
        /// A mapping of options for each section. Any other value is an option before the first section.
        sections: Option<Map>,
        separator: String = "=",
        /// Remove the options and sections that are not given.
        strict: bool = false,
        encoding: Option<Encoding>,
        no_spaces: bool = false,
    }

    struct OptionsAbsent {
        name: FilePath,
        /// A list of options for each section. A key with no list is an option before the first section.
        sections: Option<Map>,
        separator: String = "=",
        encoding: Option<Encoding>,
    }

    struct Sections {
        name: FilePath,
        sections: Option<Vec<String>>,
        separator: String = "=",
        encoding: Option<Encoding>,
    }

    struct SetOption {
        file_name: FilePath,
        sections: Option<Map>,
        separator: String = "=",
        encoding: Option<Encoding>,
        no_spaces: bool = false,
    }

    struct OneOption {
        file_name: FilePath,
        section: String = "",
        option: String,
        separator: String = "=",
        encoding: Option<Encoding>,
    }

    struct OneSection {
        file_name: FilePath,
        section: String,
        separator: String = "=",
        encoding: Option<Encoding>,
    }

    struct Whole {
        file_name: FilePath,
        separator: String = "=",
        encoding: Option<Encoding>,
    }
}

/// A missing file counts as an empty one.
struct IniFile<'a> {
    path: &'a FilePath,
    separator: &'a str,
    encoding: Option<Encoding>,
    no_spaces: bool,
}

/// The [`IniFile`] that a function's arguments describe.
macro_rules! file_of {
    ($args:ident.$path:ident) => {
        IniFile {
            path: &$args.$path,
            separator: &$args.separator,
            encoding: $args.encoding,
            no_spaces: false,
        }
    };
}
use file_of;

impl IniFile<'_> {
    fn read(&self, cx: &Cx) -> Result<Map> {
        let text = files::read_text(
            cx,
            self.path,
            Edit { create: true, encoding: self.encoding, ..Edit::default() },
        )?;
        Ok(Document::parse(&text, self.separator).to_map())
    }

    /// The file is written, and so evened out, only if `editor` returns changes.
    fn edit(&self, cx: &Cx, dry_run: bool, editor: impl Fn(&mut Document) -> Map) -> Result<Map> {
        let mut changes = Map::new();
        Edit { dry_run, create: true, encoding: self.encoding, ..Edit::default() }.run(
            cx,
            self.path,
            |text| {
                let mut document = Document::parse(text, self.separator);
                changes = editor(&mut document);
                if changes.is_empty() {
                    return Ok(text.to_owned());
                }
                let mut new = document.write(self.no_spaces);
                line_ends::keep_open_end(text, &mut new);
                Ok(new)
            },
        )?;
        Ok(changes)
    }

    fn state(&self, cx: &Cx, editor: impl Fn(&mut Document) -> Map) -> Result<StateResult> {
        Ok(match self.edit(cx, cx.test(), editor)? {
            changes if changes.is_empty() => {
                StateResult::ok(format!("{} is in the correct state", self.path))
            }
            changes if cx.test() => {
                StateResult::pending(format!("These are set to be changed: {}", Value::from(changes)))
            }
            changes => StateResult::ok("Changes take effect").with_changes(changes),
        })
    }
}

fn options_present(cx: &Cx, args: OptionsPresent) -> Result<StateResult> {
    let wanted = args.sections.clone().unwrap_or_default();
    IniFile { no_spaces: args.no_spaces, ..file_of!(args.name) }.state(cx, |document| {
        let mut changes =
            if args.strict && !wanted.is_empty() { remove_others(document, &wanted) } else { Map::new() };
        changes.merge(document.set(&wanted), false);
        changes
    })
}

fn remove_others(document: &mut Document, wanted: &Map) -> Map {
    /// A key that YAML read as a number names the same option as its text.
    fn by_name(map: &Map) -> HashMap<String, &Value> {
        map.iter().map(|(key, value)| (key.to_string(), value)).collect()
    }
    let wanted = by_name(wanted);
    let mut changes = Map::new();
    for (key, old) in document.to_map() {
        let name = key.text();
        match (&old, wanted.get(&*name)) {
            (Value::Map(options), Some(Value::Map(wanted))) => {
                let wanted = by_name(wanted);
                for option in options.keys().filter(|option| !wanted.contains_key(&*option.text())) {
                    let old = document.section(&name).and_then(|section| section.remove(&option.text()));
                    changes.child(&key).insert(option, change(old, ()));
                }
            }
            (Value::Map(_), _) => drop(changes.insert(&key, change(document.remove_section(&name), ()))),
            (_, None | Some(Value::Map(_))) => {
                drop(changes.insert(&key, change(document.top.remove(&name), ())))
            }
            _ => {}
        }
    }
    changes
}

/// From the options before the first section, if there is no such section.
fn take_option(document: &mut Document, section: &str, option: &str) -> Option<String> {
    match document.section(section) {
        Some(section) => section.remove(option),
        None => document.top.remove(option),
    }
}

fn options_absent(cx: &Cx, args: OptionsAbsent) -> Result<StateResult> {
    file_of!(args.name).state(cx, |document| {
        let mut changes = Map::new();
        for (section, options) in args.sections.iter().flatten() {
            let Value::List(options) = options else {
                changes.extend(document.top.remove(&section.text()).map(|old| (section, old)));
                continue;
            };
            for option in options {
                if let Some(old) = take_option(document, &section.text(), &option.text()) {
                    changes.child(section).insert(option, old);
                }
            }
        }
        changes
    })
}

fn sections_present(cx: &Cx, args: Sections) -> Result<StateResult> {
    let wanted = args.sections.iter().flatten().map(|name| (name, Map::new())).collect();
    file_of!(args.name).state(cx, |document| document.set(&wanted))
}

fn sections_absent(cx: &Cx, args: Sections) -> Result<StateResult> {
    file_of!(args.name).state(cx, |document| {
        args.sections
            .iter()
            .flatten()
            .filter_map(|name| Some((name, document.remove_section(name)?)))
            .collect()
    })
}

fn set_option(cx: &Cx, args: SetOption) -> Result<Map> {
    let wanted = args.sections.clone().unwrap_or_default();
    IniFile { no_spaces: args.no_spaces, ..file_of!(args.file_name) }
        .edit(cx, false, |document| document.set(&wanted))
}

fn get_option(cx: &Cx, args: OneOption) -> Result<Value> {
    let all = file_of!(args.file_name).read(cx)?;
    let section = if args.section.is_empty() { Some(&all) } else { all.get_map(&args.section) };
    Ok(section.and_then(|it| it.get(&args.option)).into())
}

fn remove_option(cx: &Cx, args: OneOption) -> Result<Option<Value>> {
    let take = |it: &mut Document| {
        take_option(it, &args.section, &args.option).map(|old| ("old", old)).into_iter().collect()
    };
    Ok(file_of!(args.file_name).edit(cx, false, take)?.remove("old"))
}

fn get_section(cx: &Cx, args: OneSection) -> Result<Map> {
    Ok(file_of!(args.file_name).read(cx)?.get_map(&args.section).cloned().unwrap_or_default())
}

fn remove_section(cx: &Cx, args: OneSection) -> Result<Option<Value>> {
    let take =
        |it: &mut Document| it.remove_section(&args.section).map(|old| ("old", old)).into_iter().collect();
    Ok(file_of!(args.file_name).edit(cx, false, take)?.remove("old"))
}
