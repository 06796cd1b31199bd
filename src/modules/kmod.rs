//! `kmod`: Linux's kernel modules, loaded now and at boot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::{self, Lines, tool};

type Names = BTreeSet<String>;

/// systemd's list of modules to load at boot. Unlike /etc/modules, it takes no parameters.
const SYSTEMD_LIST: &str = "/etc/modules-load.d/salt_managed.conf";
const PARAMETERS: &str = "/etc/modprobe.d/salt_managed.conf";

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts::altering(&[Resource::Whole("kmod")])
        .kept_in(&[SYSTEMD_LIST, PARAMETERS, "/etc/modules"])
        .polled();
    module.function(
        "available",
        |cx, NoArgs| available(cx).map(Value::from_iter),
        "Returns the modules that this kernel has.",
    );
    module.function(
        "check_available",
        |cx, it: One| Ok(available(cx)?.contains(&canonical(&it.r#mod))),
        "Whether this kernel has a module.",
    );
    module.function(
        "lsmod",
        |cx, NoArgs| lsmod(cx),
        "Returns the loaded modules, with their sizes and users.",
    );
    module.function("mod_list", mod_list, "Returns the modules that are loaded, or that are loaded at boot.");
    module.function(
        "is_loaded",
        |cx, it: One| Ok(loaded(cx)?.contains(&canonical(&it.r#mod))),
        "Whether a module is loaded.",
    );
    module.function("load", load, "Loads a module, and returns all that were loaded or listed for boot.");
    module.function("remove", remove, "Unloads a module, and returns all that were unloaded or unlisted.");
    module.state("present", present, "Makes sure that kernel modules are loaded.");
    module.state("absent", absent, "Makes sure that kernel modules are not loaded.");
}

arguments! {
    struct One {
        r#mod: String,
    }

    struct List {
        only_persist: bool = false,
    }

    struct Load {
        r#mod: String,
        persist: bool = false,
    }

    struct Remove {
        r#mod: String,
        persist: bool = false,
        comment: bool = true,
    }

    struct Present {
        name: String,
        /// Load them at boot too.
        persist: bool = false,
        /// Takes the place of `name`.
        mods: Option<Vec<String>>,
    }

    struct Absent {
        name: String,
        /// Do not load them at boot either.
        persist: bool = false,
        /// Comment their lines out, rather than remove them.
        comment: bool = true,
        /// Takes the place of `name`.
        mods: Option<Vec<String>>,
    }
}

/// The module that a name, a file name or a line with parameters stands for. The kernel reads `-` as `_`.
fn canonical(text: &str) -> String {
    let name = text.split_whitespace().next().unwrap_or_default();
    name.split_once(".ko").map_or(name, |(stem, _)| stem).replace('-', "_")
}

fn boot_file(cx: &Cx) -> Result<&'static str> {
    Ok(if cx.grain("systemd")?.is_null() { "/etc/modules" } else { SYSTEMD_LIST })
}

/// The one of `modules` that a name, or an alias such as `fs-xfs`, stands for.
fn find_in(cx: &Cx, modules: &Names, text: &str) -> Option<String> {
    let name = canonical(text);
    if modules.contains(&name) {
        return Some(name);
    }
    let resolved = tool("modprobe").args(["--resolve-alias", operand(&name).ok()?]).read(cx).ok()?;
    resolved.lines().map(canonical).find(|module| modules.contains(module))
}

fn options_line(name: &str, parameters: &[&str]) -> String {
    format!("options {name} {}", parameters.join(" "))
}

/// Has `modprobe` give a module these parameters from now on, or none. Tells whether that is a change.
fn keep_parameters(cx: &Cx, name: &str, parameters: &[&str]) -> Result<bool> {
    let wanted = (!parameters.is_empty()).then(|| options_line(name, parameters));
    Lines::edit(cx, PARAMETERS, |lines| {
        let is_other = |line: &str| line.strip_prefix("options ").is_none_or(|rest| canonical(rest) != name);
        lines.retain(|line| is_other(line) || Some(line) == wanted.as_ref());
        let missing = wanted.filter(|wanted| !lines.contains(wanted));
        lines.extend(missing);
        lines.changed()
    })
}

/// Whether the next boot gives a module the parameters that follow its name, if any do.
fn has_parameters_at_boot(cx: &Cx, text: &str) -> Result<bool> {
    let words: Vec<&str> = text.split_whitespace().collect();
    Ok(match &words[..] {
        [] | [_] => true,
        [_, parameters @ ..] if boot_file(cx)? == SYSTEMD_LIST => {
            Lines::read(PARAMETERS)?.contains(&options_line(&canonical(text), parameters))
        }
        _ => Lines::read(boot_file(cx)?)?.contains(&words.join(" ")),
    })
}

fn folder(cx: &Cx) -> Result<PathBuf> {
    system::require_linux(cx, "kernel modules")?;
    Ok(Path::new("/lib/modules").join(&*cx.grain("kernelrelease")?.text()))
}

/// The modules that are part of the kernel, and so are never listed as loaded.
fn built_in(cx: &Cx) -> Result<Names> {
    let paths = Lines::read(folder(cx)?.join("modules.builtin"))?;
    Ok(paths.iter().filter_map(|path| path.rsplit('/').next()).map(canonical).collect())
}

fn available(cx: &Cx) -> Result<Names> {
    let (mut names, mut folders) = (built_in(cx)?, vec![folder(cx)?]);
    while let Some(folder) = folders.pop() {
        for name in system::names_in(&folder) {
            if name.contains(".ko") {
                names.insert(canonical(&name));
            } else if !folder.join(&name).is_symlink() {
                folders.push(folder.join(name));
            }
        }
    }
    Ok(names)
}

fn lsmod(cx: &Cx) -> Result<Vec<Map>> {
    system::require_linux(cx, "kernel modules")?;
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        let (module, size, count) = (words.next()?, words.next()?, words.next()?);
        let users: Value = words.next().into_iter().flat_map(|users| users.split(',')).collect();
        Some(map! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
    };
    Ok(tool("lsmod").read(cx)?.lines().skip(1).filter_map(entry).collect())
}

fn loaded(cx: &Cx) -> Result<Names> {
    Ok(lsmod(cx)?.iter().filter_map(|entry| entry.get_str("module")).map(str::to_owned).collect())
}

fn mod_list(cx: &Cx, args: List) -> Result<Value> {
    if !args.only_persist {
        return loaded(cx).map(Value::from_iter);
    }
    let names: Names = Lines::read(boot_file(cx)?)?.iter().map(|line| canonical(line)).collect();
    Ok(names.into_iter().filter(|name| !name.is_empty() && !name.starts_with(['#', ';'])).collect())
}

fn load(cx: &Cx, Load { r#mod: wanted, persist }: Load) -> Result<Value> {
    let _modules = cx.lock("kmod")?;
    let (name, before) = (canonical(&wanted), loaded(cx)?);
    let words = operand(&wanted)?.split_whitespace().map(operand).collect::<Result<Vec<_>>>()?;
    tool("modprobe").args(&words).read(cx)?;
    let mut changed = &loaded(cx)? - &before;
    let entry = match &words[..] {
        [module, parameters @ ..] if persist && !parameters.is_empty() && boot_file(cx)? == SYSTEMD_LIST => {
            changed.extend(keep_parameters(cx, &name, parameters)?.then(|| name.clone()));
            (*module).to_owned()
        }
        _ => words.join(" "),
    };
    let list = |lines: &mut Lines| {
        let listed = lines.iter().position(|line| canonical(line) == name);
        if listed.is_some_and(|place| words.len() == 1 || lines[place] == entry) {
            return;
        }
        let is_commented = |line: &String| line.strip_prefix('#').is_some_and(|rest| rest.trim() == entry);
        match listed.or_else(|| lines.iter().position(is_commented)) {
            Some(place) => lines[place].clone_from(&entry),
            None => lines.push(entry.clone()),
        }
        changed.insert(name.clone());
    };
    if persist {
        Lines::edit(cx, boot_file(cx)?, list)?;
    }
    Ok(changed.into_iter().collect())
}

fn remove(cx: &Cx, args: Remove) -> Result<Value> {
    let _modules = cx.lock("kmod")?;
    let (name, before) = (canonical(operand(&args.r#mod)?), loaded(cx)?);
    if let Some(module) = find_in(cx, &before, &name) {
        tool("rmmod").arg(&module).read(cx)?;
    }
    let mut changed = &before - &loaded(cx)?;
    let unlist = |line: &mut String| {
        if name.is_empty() || canonical(line) != name {
            return true;
        }
        changed.insert(name.clone());
        line.insert(0, '#');
        args.comment
    };
    if args.persist {
        Lines::edit(cx, boot_file(cx)?, |lines| lines.retain_mut(unlist))?;
        keep_parameters(cx, &name, &[])?;
    }
    Ok(changed.into_iter().collect())
}

fn listed(cx: &Cx, at_boot: bool) -> Result<Names> {
    Ok(system::texts(&cx.call("kmod.mod_list", args![at_boot])?).into_iter().collect())
}

fn present(cx: &Cx, Present { name, persist, mods }: Present) -> Result<StateResult> {
    let in_kernel = &listed(cx, false)? | &built_in(cx)?;
    let at_boot = if persist { listed(cx, true)? } else { Names::new() };
    let mut due = Vec::new();
    for name in mods.unwrap_or_else(|| vec![name]) {
        let is_kept = !persist || (at_boot.contains(&canonical(&name)) && has_parameters_at_boot(cx, &name)?);
        if !is_kept || find_in(cx, &in_kernel, &name).is_none() {
            due.push(name);
        }
    }
    Ok(settle(cx, &due, "loaded", |name| cx.call("kmod.load", args![name, persist])))
}

fn absent(cx: &Cx, Absent { name, persist, comment, mods }: Absent) -> Result<StateResult> {
    let in_kernel = listed(cx, false)?;
    let at_boot = if persist { listed(cx, true)? } else { Names::new() };
    let mut due = mods.unwrap_or_else(|| vec![name]);
    due.retain(|name| at_boot.contains(&canonical(name)) || find_in(cx, &in_kernel, name).is_some());
    Ok(settle(cx, &due, "removed", |name| cx.call("kmod.remove", args![name, persist, comment])))
}

/// Tries each module, whatever becomes of the others.
fn settle(cx: &Cx, due: &[String], done: &str, change: impl Fn(&str) -> Result<Value>) -> StateResult {
    if due.is_empty() {
        return StateResult::ok(format!("All specified kernel modules are already {done}"));
    }
    if cx.test() {
        return StateResult::pending(format!("These kernel modules would be {done}: {}", due.join(", ")));
    }
    let mut result = StateResult::ok("");
    for name in due {
        match change(name) {
            Ok(Value::List(changed)) => {
                result.changes.extend(changed.into_iter().map(|name| (name, done)));
                result.note(&format!("Kernel module {name} is {done}"));
            }
            failure => {
                result.result = Some(false);
                let cause = failure.map_or_else(|error| error.to_string(), |said| said.to_string());
                result.note(&format!("Kernel module {name} was not {done}: {cause}"));
            }
        }
    }
    result
}
