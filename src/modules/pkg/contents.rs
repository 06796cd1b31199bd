//! What is in packages: their files, and the index's records of them.

use std::collections::BTreeSet;

use super::manager;
use super::query::operands;
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::proc::rows;
use crate::tools::system::{self, comma_list, tool};

pub fn register(module: &mut Module) {
    module.function("file_list", file_list, "Lists the files of installed packages, or of all.").lenient();
    module.function("file_dict", file_dict, "As `pkg.file_list`, by package.").lenient();
    module.function("show", show, "apt: returns the index's fields for each version of packages.");
    module.function(
        "get_selections",
        get_selections,
        "apt: lists the packages by what dpkg is to do with them.",
    );
}

arguments! {
    struct Packages {
        packages: Rest,
    }

    struct Show {
        names: Rest,
        refresh: bool = false,
        /// The fields to return: a list, or a string with commas.
        filter: Option<Value>,
    }

    struct Selections {
        pattern: String = "*",
        /// `install`, `hold`, `deinstall` or `purge`.
        state: Option<String>,
    }
}

fn file_list(cx: &Cx, Packages { packages }: Packages) -> Result<Map> {
    let found = manager::find(cx)?.files(cx, &operands(&packages)?)?;
    let files: BTreeSet<_> = found.packages.into_values().flatten().collect();
    Ok(map! { "errors" => found.errors, "files" => files.into_iter().collect::<Value>() })
}

fn file_dict(cx: &Cx, Packages { packages }: Packages) -> Result<Map> {
    let found = manager::find(cx)?.files(cx, &operands(&packages)?)?;
    Ok(map! { "errors" => found.errors, "packages" => found.packages.into_iter().collect::<Map>() })
}

fn require_apt(cx: &Cx, function: &str) -> Result<()> {
    match system::family(cx)? {
        family if family == "Debian" => Ok(()),
        family => {
            Err(Error::unavailable(format!("'{function}' is not available on {family}, as it needs apt")))
        }
    }
}

fn show(cx: &Cx, Show { names, refresh, filter }: Show) -> Result<Map> {
    require_apt(cx, "pkg.show")?;
    if refresh {
        cx.call("pkg.refresh_db", args![])?;
    }
    let (names, wanted) = (operands(&names)?, filter.as_ref().map(comma_list).unwrap_or_default());
    let mut packages = Map::new();
    if names.is_empty() {
        return Ok(packages);
    }
    // It fails if it knows none of the names, which is an answer too.
    for record in tool("apt-cache").arg("show").args(names).run(cx)?.stdout.split("\n\n") {
        // Of a field with several lines, such as the description, Salt has the first.
        let fields =
            record.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.split_once(':'));
        let mut fields: Map = fields.map(|(key, value)| (key, value.trim())).collect();
        let Some((name, version)) = fields.remove("Package").zip(fields.remove("Version")) else { continue };
        fields.retain(|key, _| {
            wanted.is_empty() || wanted.iter().any(|it| it.eq_ignore_ascii_case(&key.text()))
        });
        packages.child(name).child(version).extend(fields);
    }
    Ok(packages)
}

fn get_selections(cx: &Cx, Selections { pattern, state }: Selections) -> Result<Map> {
    require_apt(cx, "pkg.get_selections")?;
    let listing = tool("dpkg").args(["--get-selections", operand(&pattern)?]).read(cx)?;
    let mut selections =
        indexmap::IndexMap::<&str, Vec<&str>>::from_iter(state.as_deref().map(|it| (it, Vec::new())));
    for row in rows(&listing) {
        if let [name, selection] = row[..]
            && state.as_deref().is_none_or(|wanted| wanted == selection)
        {
            selections.entry(selection).or_default().push(name);
        }
    }
    Ok(selections.into_iter().collect())
}
