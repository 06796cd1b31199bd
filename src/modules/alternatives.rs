//! `alternatives`: the links that choose among programs of one kind. The states are those of Salt 3007.

use crate::function::prelude::*;
use crate::tools::command::{Command, operand};
use crate::tools::system::{self, tool};

pub fn register(module: &mut Module) {
    module.state_facts =
        StateFacts::altering(&[Resource::PACKAGES, Resource::ACCOUNTS]).kept_in(&["/etc/alternatives"]);
    module.function("display", display, "Returns the tool's own account of a group of alternatives.");
    module.function("show_link", show_link, "Returns the link that a group serves, or false.");
    module.function(
        "show_current",
        |_, Name { name }| Ok(current(&name)),
        "Returns the chosen path, or false.",
    );
    module.function("check_exists", check_exists, "Whether a path is one of a group's alternatives.");
    module.function(
        "check_installed",
        |_, it: Choice| Ok(current(&it.name) == *it.path),
        "Whether a path is the chosen one.",
    );
    module.function("install", install, "Adds an alternative.");
    module.function(
        "remove",
        |cx, it: Choice| change(cx, "--remove", &[&it.name, &it.path]),
        "Removes an alternative.",
    );
    module.function(
        "set",
        |cx, it: Choice| change(cx, "--set", &[&it.name, &it.path]),
        "Chooses an alternative.",
    );
    module.function(
        "auto",
        |cx, Name { name }| change(cx, "--auto", &[&name]),
        "Lets the priorities choose.",
    );
    module.state("install", state_install, "Makes sure that a path is one of a group's alternatives.");
    module.state("remove", state_remove, "Makes sure that a path is not one of a group's alternatives.");
    module.state("set", state_set, "Makes sure that a path is the chosen alternative.");
    module.state("auto", state_auto, "Makes sure that the priorities choose.");
}

arguments! {
    struct Name {
        name: String,
    }

    struct Choice {
        name: String,
        path: String,
    }

    struct Install {
        name: String,
        /// The path that people use, such as /usr/bin/editor.
        link: String,
        /// The program, such as /usr/bin/vim.
        path: String,
        priority: i64,
    }
}

fn program(cx: &Cx) -> Command {
    tool(if system::has_tool(cx, "alternatives") { "alternatives" } else { "update-alternatives" })
}

fn change(cx: &Cx, verb: &str, operands: &[&str]) -> Result<String> {
    // A priority may be negative; the tool takes its operands by place.
    operands.iter().filter(|it| it.parse::<i64>().is_err()).try_for_each(|it| operand(it).map(drop))?;
    let _packages = cx.lock(system::PACKAGES)?;
    Ok(program(cx).arg(verb).args(operands).read(cx)?.trim_end().to_owned())
}

fn display(cx: &Cx, Name { name }: Name) -> Result<String> {
    let output = program(cx).args(["--display", operand(&name)?]).run(cx)?;
    Ok(if output.succeeded() { output.stdout } else { output.stderr }.trim_end().to_owned())
}

fn show_link(_: &Cx, Name { name }: Name) -> Result<Value> {
    let link = |folder| system::Lines::read(format!("{folder}/{name}")).ok()?.get(1).cloned();
    Ok(["/var/lib/dpkg/alternatives", "/var/lib/alternatives"]
        .into_iter()
        .find_map(link)
        .map_or(false.into(), Value::from))
}

fn current(name: &str) -> Value {
    std::fs::read_link(format!("/etc/alternatives/{name}")).map_or(false.into(), Value::from)
}

fn check_exists(cx: &Cx, Choice { name, path }: Choice) -> Result<bool> {
    Ok(display(cx, Name { name })?
        .lines()
        .any(|line| line.rsplit_once(" - ").is_some_and(|(listed, _)| listed == path)))
}

fn install(cx: &Cx, args: Install) -> Result<String> {
    change(cx, "--install", &[&args.link, &args.name, &args.path, &args.priority.to_string()])
}

fn exists(cx: &Cx, name: &str, path: &str) -> Result<bool> {
    Ok(cx.call("alternatives.check_exists", args![name, path])?.is_truthy())
}

fn chosen(cx: &Cx, name: &str) -> Result<Value> {
    cx.call("alternatives.show_current", args![name])
}

fn state_install(cx: &Cx, Install { name, link, path, priority }: Install) -> Result<StateResult> {
    if exists(cx, &name, &path)? {
        return Ok(StateResult::ok(format!("{path} is already an alternative for {name}")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{path} would become an alternative for {name}")));
    }
    let said = cx.call("alternatives.install", args![&name, &link, &path, priority])?;
    if !exists(cx, &name, &path)? {
        bail!("{path} did not become an alternative for {name}: {said}");
    }
    Ok(StateResult::ok(format!("{path} is now an alternative for {name}"))
        .with_changes(map! { "name" => name, "link" => link, "path" => path, "priority" => priority }))
}

fn state_remove(cx: &Cx, Choice { name, path }: Choice) -> Result<StateResult> {
    if !exists(cx, &name, &path)? {
        return Ok(StateResult::ok(format!("{path} is not an alternative for {name}")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{path} would no longer be an alternative for {name}")));
    }
    cx.call("alternatives.remove", args![&name, &path])?;
    let successor = Some(chosen(cx, &name)?).filter(Value::is_truthy).unwrap_or("".into());
    Ok(StateResult::ok(format!("{path} is no longer an alternative for {name}"))
        .with_changes(map! { "path" => successor }))
}

fn state_set(cx: &Cx, Choice { name, path }: Choice) -> Result<StateResult> {
    if chosen(cx, &name)? == *path {
        return Ok(StateResult::ok(format!("{name} is already {path}")));
    }
    if !exists(cx, &name, &path)? {
        bail!("{path} is not an alternative for {name}");
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would become {path}")));
    }
    let said = cx.call("alternatives.set", args![&name, &path])?;
    if chosen(cx, &name)? != *path {
        bail!("{name} did not become {path}: {said}");
    }
    Ok(StateResult::ok(format!("{name} is now {path}")).with_changes(map! { "path" => path }))
}

fn state_auto(cx: &Cx, Name { name }: Name) -> Result<StateResult> {
    let account = cx.call("alternatives.display", args![&name])?.to_string();
    let heading = account.lines().next().unwrap_or_default();
    if heading.ends_with(" auto mode") || heading.ends_with("status is auto.") {
        return Ok(StateResult::ok(format!("{name} is already in auto mode")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would be put in auto mode")));
    }
    let said = cx.call("alternatives.auto", args![&name])?;
    Ok(StateResult::ok(format!("{name} is now in auto mode")).with_changes(map! { "result" => said }))
}
