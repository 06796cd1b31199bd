//! `sysctl`: Linux's kernel settings, now and at boot.

use std::path::PathBuf;

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::{self, Lines, one_line, tool};

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["linux_sysctl"];
    module.state_facts = StateFacts::altering(&[Resource::Whole("sysctl")]).polled();
    module.function(
        "get",
        |cx, Name { name }| get(cx, &name),
        "Returns a setting's value, or '' if there is none.",
    );
    module.function("show", show, "Returns every setting, of the kernel or of a file.");
    module.function("assign", assign, "Changes a setting until the next boot.");
    module.function(
        "persist",
        persist,
        "Changes a setting now and in a file. Returns `Updated` or `Already set`.",
    );
    module.function(
        "default_config",
        |_, NoArgs| Ok(default_config()),
        "Returns the file that settings go to.",
    );
    module.state("present", present, "Makes sure that a kernel setting has a value, now and after a boot.");
}

arguments! {
    struct Name {
        name: String,
    }

    struct Show {
        config_file: Option<Value>,
    }

    struct Assign {
        name: String,
        value: String,
    }

    struct Persist {
        name: String,
        value: Value,
        /// By default /etc/sysctl.d/99-salt.conf under systemd, and otherwise /etc/sysctl.conf.
        config: Option<PathBuf>,
    }
}

fn default_config() -> &'static str {
    if system::systemd_is_booted() { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }
}

/// The kernel parts the numbers of a setting with tabs.
fn same(left: &str, right: &str) -> bool {
    left.split_whitespace().eq(right.split_whitespace())
}

fn setting(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|_| !line.trim_start().starts_with(['#', ';']))?;
    Some((name.trim(), value.trim()))
}

fn get(cx: &Cx, name: &str) -> Result<String> {
    current(cx, name).map(Option::unwrap_or_default)
}

/// None for a setting that the kernel lacks, or that can only be written.
fn current(cx: &Cx, name: &str) -> Result<Option<String>> {
    let output = tool("sysctl").args(["-n", operand(name)?]).run(cx)?;
    Ok(output.succeeded().then(|| output.stdout.trim_end().to_owned()))
}

fn show(cx: &Cx, args: Show) -> Result<Map> {
    Ok(match args.config_file.filter(Value::is_truthy) {
        Some(file) => Lines::read(&*file.text())?.iter().filter_map(|line| setting(line)).collect(),
        None => tool("sysctl").arg("-a").run(cx)?.stdout.lines().filter_map(setting).collect(),
    })
}

fn assign(cx: &Cx, Assign { name, value }: Assign) -> Result<Map> {
    system::require_linux(cx, "kernel settings")?;
    let output = tool("sysctl").arg("-w").arg(format!("{}={value}", operand(&name)?)).run(cx)?;
    // Some versions exit with 0 after the kernel has refused a value.
    if !output.succeeded() || !output.stderr.is_empty() {
        bail!("cannot set {name} to {value}: {}", output.stderr.trim());
    }
    Ok(map! { name => value })
}

fn persist(cx: &Cx, Persist { name, value, config }: Persist) -> Result<&'static str> {
    system::require_linux(cx, "kernel settings")?;
    let (value, config) = (String::from_value(value)?, config.unwrap_or_else(|| default_config().into()));
    if operand(&name)?.contains('=') {
        bail!("{name:?} is not a valid name for a kernel setting");
    }
    let wanted = format!("{name} = {}", one_line(&value)?);
    let set = || assign(cx, Assign { name: name.clone(), value: value.clone() });
    let before = current(cx, &name)?;
    let differs = before.as_ref().is_some_and(|old| !same(old, &value));
    // A value that the kernel refuses stays out of the file. A setting that it lacks may come with a module.
    if differs {
        set()?;
    }
    let written = Lines::edit(cx, &config, |lines| {
        if !config.exists() {
            lines.extend(["#", "# Kernel sysctl configuration", "#"].map(String::from));
        }
        let value_in =
            |line: &str| setting(line).filter(|(key, _)| *key == name).map(|(_, old)| same(old, &value));
        if lines.iter().all(|line| value_in(line).is_none()) {
            lines.push(wanted.clone());
        }
        lines
            .iter_mut()
            .filter(|line| value_in(line) == Some(false))
            .for_each(|line| line.clone_from(&wanted));
        lines.changed()
    })?;
    // The kernel may show a value in other words, as `16` for `0x10`.
    if !written && before.is_some() && (!differs || current(cx, &name)? == before) {
        return Ok("Already set");
    }
    if !differs {
        set()?;
    }
    Ok("Updated")
}

fn present(cx: &Cx, Persist { name, value, config }: Persist) -> Result<StateResult> {
    let config =
        config.map_or_else(|| cx.call("sysctl.default_config", args![]), |config| Ok(config.into()))?;
    cx.manages(std::path::Path::new(&*config.text()), Aspect::Content);
    let settled = StateResult::ok(format!("Sysctl value {name} = {value} is already set"));
    if cx.test() {
        let is_wanted = |found: &Value| same(&found.text(), &value.text());
        let is_written =
            cx.call("sysctl.show", args![; "config_file" => config])?.get(&name).is_some_and(is_wanted);
        let is_settled = is_written && is_wanted(&cx.call("sysctl.get", args![&name])?);
        return Ok(if is_settled {
            settled
        } else {
            StateResult::pending(format!("Would set {name} to {value}"))
        });
    }
    if cx.call("sysctl.persist", args![&name, &value, config])? != *"Updated" {
        return Ok(settled);
    }
    Ok(StateResult::ok(format!("Updated sysctl value {name} = {value}")).with_changes(map! { name => value }))
}
