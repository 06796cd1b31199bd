//! `rabbitmq`: a broker's users, virtual hosts and plugins, through its own programs. It needs RabbitMQ 3.8.

pub mod states;

use std::path::Path;

use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::command::{Command, operand};

/// The lock on changes to the broker.
const LOCK: &str = "rabbitmq";
const ACCOUNT: &str = "rabbitmq";
/// rabbitmqctl's exit status for a wrong name or password.
const REFUSED: i32 = 65;

pub fn register(module: &mut Module) {
    module.function(
        "status",
        |cx, Runas { runas }| read(cx, &ctl(runas, "status")),
        "Returns the broker's status.",
    );
    module.function("list_users", |cx, Runas { runas }| users(cx, runas), "Returns each user's tags.");
    module.function(
        "user_exists",
        |cx, Name { name, runas }| Ok(users(cx, runas)?.contains(&name)),
        "Whether a user exists.",
    );
    module.function("add_user", add_user, "Adds a user, with a password or without one.");
    module.function(
        "delete_user",
        |cx, Name { name, runas }| change(cx, "Deleted", &ctl(runas, "delete_user").arg(operand(&name)?)),
        "Removes a user.",
    );
    module.function(
        "change_password",
        |cx, it: Login| change(cx, "Password Changed", &it.command("change_password")?),
        "Sets a user's password.",
    );
    module.function("clear_password", clear_password, "Takes a user's password away.");
    module.function("check_password", check_password, "Whether this is a user's password.");
    module.function("set_user_tags", set_user_tags, "Replaces a user's tags.");
    module.function("set_permissions", set_permissions, "Sets what a user may do in a virtual host.");
    module.function(
        "list_permissions",
        |cx, Vhost { vhost, runas }| {
            table(cx, ctl(runas, "list_permissions").arg(format!("--vhost={vhost}")), "user")
        },
        "Returns what each user may do in a virtual host.",
    );
    module.function(
        "list_user_permissions",
        |cx, Name { name, runas }| {
            table(cx, ctl(runas, "list_user_permissions").arg(operand(&name)?), "vhost")
        },
        "Returns what a user may do in each virtual host.",
    );
    module.function(
        "list_vhosts",
        |cx, Runas { runas }| Ok(vhosts(cx, runas)?.keys().collect::<Value>()),
        "Returns the virtual hosts.",
    );
    module.function(
        "vhost_exists",
        |cx, Name { name, runas }| Ok(vhosts(cx, runas)?.contains(&name)),
        "Whether a virtual host exists.",
    );
    module.function(
        "add_vhost",
        |cx, Vhost { vhost, runas }| change(cx, "Added", &ctl(runas, "add_vhost").arg(operand(&vhost)?)),
        "Adds a virtual host.",
    );
    module.function(
        "delete_vhost",
        |cx, Vhost { vhost, runas }| change(cx, "Deleted", &ctl(runas, "delete_vhost").arg(operand(&vhost)?)),
        "Removes a virtual host, with its queues.",
    );
    module.function(
        "list_available_plugins",
        |cx, Runas { runas }| plugin_names(cx, plugins(runas, "list")),
        "Returns the plugins that are installed.",
    );
    module.function(
        "list_enabled_plugins",
        |cx, Runas { runas }| enabled_plugins(cx, runas),
        "Returns the plugins that are enabled, and those that they need.",
    );
    module.function(
        "plugin_is_enabled",
        |cx, Name { name, runas }| Ok(enabled_plugins(cx, runas)?.contains(&name)),
        "Whether a plugin is enabled.",
    );
    module.function(
        "enable_plugin",
        |cx, Name { name, runas }| change(cx, "Enabled", &plugins(runas, "enable").arg(operand(&name)?)),
        "Enables a plugin.",
    );
    module.function(
        "disable_plugin",
        |cx, Name { name, runas }| change(cx, "Disabled", &plugins(runas, "disable").arg(operand(&name)?)),
        "Disables a plugin, and those that need it.",
    );
}

arguments! {
    struct Runas {
        runas: Option<String>,
    }

    struct Name {
        name: String,
        runas: Option<String>,
    }

    struct Vhost {
        vhost: String,
        runas: Option<String>,
    }

    struct NewUser {
        name: String,
        password: Option<String>,
        runas: Option<String>,
    }

    struct Login {
        name: String,
        password: String,
        runas: Option<String>,
    }

    struct Tags {
        name: String,
        tags: Vec<String>,
        runas: Option<String>,
    }

    struct Permissions {
        vhost: String,
        user: String,
        conf: String = ".*",
        write: String = ".*",
        read: String = ".*",
        runas: Option<String>,
    }
}

fn program(name: &str, runas: Option<String>) -> Command {
    // In any other locale, the programs garble names and passwords that are not ASCII.
    let mut command = Command::new(name).env("LC_ALL", "C.UTF-8");
    command.user = runas.filter(|user| !user.is_empty());
    command
}

fn ctl(runas: Option<String>, verb: &str) -> Command {
    let mut command = program("rabbitmqctl", runas).arg(verb);
    // For root, Debian's script changes user through a shell, which would expand the `$` of a name or a pattern.
    if command.user.as_ref().map_or_else(|| accounts::current_uid() == 0, |user| user == "root")
        && Path::new("/etc/debian_version").exists()
        && accounts::user_by_name(ACCOUNT).is_some()
    {
        command.user = Some(ACCOUNT.into());
    }
    command
}

fn plugins(runas: Option<String>, verb: &str) -> Command {
    program("rabbitmq-plugins", runas).arg(verb)
}

fn read(cx: &Cx, command: &Command) -> Result<String> {
    Ok(command.read(cx)?.trim_end().into())
}

/// Returns what the command said, under `key`.
fn change(cx: &Cx, key: &str, command: &Command) -> Result<Map> {
    let _broker = cx.lock(LOCK)?;
    Ok(map! { key => read(cx, command)? })
}

/// The rows of a listing by one of their columns, which they lose.
fn table(cx: &Cx, command: Command, key: &str) -> Result<Map> {
    let json = command.args(["--quiet", "--formatter=json"]).read(cx)?;
    let rows = Vec::<Map>::from_value(lang::json::load(&json, "rabbitmqctl's answer")?)?;
    Ok(rows.into_iter().map(|mut row| (row.remove(key), row)).collect())
}

/// As in Salt, a user without tags has one that is empty.
fn users(cx: &Cx, runas: Option<String>) -> Result<Map> {
    let tags =
        |user: &Value| user.get("tags").filter(|tags| tags.is_truthy()).cloned().unwrap_or(vec![""].into());
    Ok(table(cx, ctl(runas, "list_users"), "user")?.iter().map(|(name, user)| (name, tags(user))).collect())
}

fn vhosts(cx: &Cx, runas: Option<String>) -> Result<Map> {
    table(cx, ctl(runas, "list_vhosts"), "name")
}

fn plugin_names(cx: &Cx, list: Command) -> Result<Vec<String>> {
    Ok(list.args(["--quiet", "--minimal"]).read(cx)?.split_whitespace().map(Into::into).collect())
}

fn enabled_plugins(cx: &Cx, runas: Option<String>) -> Result<Vec<String>> {
    plugin_names(cx, plugins(runas, "list").arg("-e"))
}

/// A password goes by stdin, of which rabbitmqctl reads one line and trims it.
fn check_login(name: &str, password: Option<&str>) -> Result<()> {
    if password.is_some_and(|it| it.is_empty() || it.trim() != it || it.contains('\n')) {
        bail!("the 'password' of {name} is empty, has a line break, or begins or ends with white space");
    }
    operand(name).map(drop)
}

impl Login {
    fn command(self, verb: &str) -> Result<Command> {
        let Self { name, password, runas } = self;
        check_login(&name, Some(&password))?;
        Ok(ctl(runas, verb).arg(name).stdin(password + "\n"))
    }
}

fn add_user(cx: &Cx, NewUser { name, password, runas }: NewUser) -> Result<Map> {
    if let Some(password) = password {
        return change(cx, "Added", &Login { name, password, runas }.command("add_user")?);
    }
    // A new user must have a password. If the second command never runs, it keeps one that nobody knows.
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| Error::new(format!("no random password: {error}")))?;
    let password = Some(lang::digest::to_hex(&random));
    let added = add_user(cx, NewUser { name: name.clone(), password, runas: runas.clone() })?;
    clear_password(cx, Name { name, runas }).map(|_| added)
}

fn clear_password(cx: &Cx, Name { name, runas }: Name) -> Result<Map> {
    change(cx, "Password Cleared", &ctl(runas, "clear_password").arg(operand(&name)?))
}

fn check_password(cx: &Cx, login: Login) -> Result<bool> {
    let output = login.command("authenticate_user")?.run(cx)?;
    match output.retcode {
        0 => Ok(true),
        REFUSED => Ok(false),
        status => bail!("rabbitmqctl exited with status {status}: {}", output.stderr.trim_end()),
    }
}

fn set_user_tags(cx: &Cx, Tags { name, tags, runas }: Tags) -> Result<Map> {
    change(cx, "Tag(s) set", &ctl(runas, "set_user_tags").args(["--", &name]).args(tags))
}

fn set_permissions(
    cx: &Cx,
    Permissions { vhost, user, conf, write, read, runas }: Permissions,
) -> Result<Map> {
    let command = ctl(runas, "set_permissions").arg(format!("--vhost={vhost}")).arg("--");
    change(cx, "Permissions Set", &command.args([user, conf, write, read]))
}
