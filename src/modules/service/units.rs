//! What systemd tells of its units.

use std::collections::BTreeSet;

use super::systemd::{UNIT_TYPES, unit, unit_files};
use super::{Name, all, init_of, launchd, sysv};
use crate::function::prelude::*;
use crate::tools::proc::rows;
use crate::tools::system::{require_linux, systemd_is_booted, tool};

pub fn register(module: &mut Module) {
    module.function("get_running", get_running, "Returns the services that run.");
    module
        .function("get_static", get_static, "systemd: returns the units that only others start.")
        .unsupported(&["root"]);
    module
        .function("show", show, "Returns the properties of a systemd unit or a launchd job.")
        .unsupported(&["root"]);
    module.function("execs", execs, "systemd: returns the program of each service.").unsupported(&["root"]);
}

fn get_running(cx: &Cx, _: NoArgs) -> Result<Vec<String>> {
    if launchd::is_in_charge(cx)? {
        return launchd::queries::running(cx);
    }
    require_linux(cx, "services")?;
    if !systemd_is_booted() {
        let runs = |name: String| Ok(init_of(cx, &name)?.is_running(cx, &name, None)?.then_some(name));
        return sysv::scripts().map(runs).filter_map(Result::transpose).collect();
    }
    let listing =
        tool("systemctl").args(["list-units", "--plain", "--full", "--no-legend", "--no-pager"]).read(cx)?;
    let running = rows(&listing).filter(|row| row.get(3) == Some(&"running")).map(|row| row[0]);
    let names: BTreeSet<_> = running.filter(|name| has_known_type(name)).map(short_name).collect();
    Ok(names.into_iter().map(String::from).collect())
}

fn has_known_type(unit: &str) -> bool {
    unit.rsplit_once('.').is_some_and(|(_, ending)| UNIT_TYPES.contains(&ending))
}

fn short_name(unit: &str) -> &str {
    unit.strip_suffix(".service").unwrap_or(unit)
}

fn get_static(cx: &Cx, _: NoArgs) -> Result<Value> {
    Ok(unit_files(cx)?.into_iter().filter(|(_, state)| state == "static").map(|(name, _)| name).collect())
}

fn show(cx: &Cx, Name { name }: Name) -> Result<Map> {
    if launchd::is_in_charge(cx)? {
        return launchd::queries::show(cx, &name);
    }
    init_of(cx, &name)?;
    if !systemd_is_booted() {
        bail!("cannot show {name}: systemd is not booted");
    }
    let listing = tool("systemctl").args(["show", &unit(&name)]).read(cx)?;
    Ok(listing
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, text)| (key, property(key, text)))
        .collect())
}

/// A command is `{ path=/bin/true ; argv[]=/bin/true ; ... }`.
fn property(key: &str, text: &str) -> Value {
    match text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')) {
        Some(inner) => {
            Value::Map(inner.split(" ; ").filter_map(|item| item.trim().split_once('=')).collect())
        }
        None if matches!(key, "Before" | "After" | "Wants") => text.split_whitespace().collect(),
        None => text.into(),
    }
}

fn execs(cx: &Cx, _: NoArgs) -> Result<Map> {
    let mut programs = Map::new();
    // A template has no properties until it has an instance.
    for name in all(cx)?.into_iter().filter(|name| !name.ends_with('@') && unit(name).ends_with(".service")) {
        let properties = show(cx, Name { name: name.clone() })?;
        programs.extend(properties.traverse("ExecStart:path", ":").map(|path| (name, path)));
    }
    Ok(programs)
}
