//! `apache`, with the states `apache_module`, `apache_site` and `apache_conf`, which need Debian's layout.
//! The functions behind those are saltext-apache's.

use std::path::{Path, PathBuf};

use crate::function::prelude::*;
use crate::tools::command::{Command, operand};
use crate::tools::files::{Reach, record};
use crate::tools::system::{self, tool};

const LOCK: &str = "apache";
/// The files that they link to come from packages and from `file` states.
const FACTS: StateFacts = StateFacts::altering(&[Resource::PACKAGES, Resource::AnyFile]).kept_in(&[
    "/etc/apache2/mods-enabled",
    "/etc/apache2/sites-enabled",
    "/etc/apache2/conf-enabled",
]);

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.function("version", version, "Returns the server's version.");
    module.function("modules", modules, "Returns the modules that the config loads, static and shared.");
    module.function("servermods", servermods, "Returns the modules that are compiled in.");
    module.function("signal", signal, "Runs apachectl, and returns what it says.");
    module.function(
        "check_mod_enabled",
        |cx, it: Mod| MODS.has(cx, &it.r#mod),
        "Whether a module is enabled.",
    );
    module.function("a2enmod", |cx, it: Mod| MODS.switch(cx, &it.r#mod, true), "Enables a module.");
    module.function("a2dismod", |cx, it: Mod| MODS.switch(cx, &it.r#mod, false), "Disables a module.");
    module.function(
        "check_site_enabled",
        |cx, Site { site }| SITES.has(cx, &site),
        "Whether a site is enabled.",
    );
    module.function("a2ensite", |cx, Site { site }| SITES.switch(cx, &site, true), "Enables a site.");
    module.function("a2dissite", |cx, Site { site }| SITES.switch(cx, &site, false), "Disables a site.");
    module.function(
        "check_conf_enabled",
        |cx, Conf { conf }| CONFS.has(cx, &conf),
        "Whether a config is enabled.",
    );
    module.function("a2enconf", |cx, Conf { conf }| CONFS.switch(cx, &conf, true), "Enables a config.");
    module.function("a2disconf", |cx, Conf { conf }| CONFS.switch(cx, &conf, false), "Disables a config.");
}

pub fn register_module(module: &mut Module) {
    module.state_facts = FACTS;
    module.undo = Undo::Whole;
    module
        .state("enabled", |cx, it| MODS.state(cx, it, true), "Makes sure that a module is enabled.")
        .validates(validate);
    module
        .state("disabled", |cx, it| MODS.state(cx, it, false), "Makes sure that a module is disabled.")
        .validates(validate);
}

pub fn register_site(module: &mut Module) {
    module.state_facts = FACTS;
    module.undo = Undo::Whole;
    module
        .state("enabled", |cx, it| SITES.state(cx, it, true), "Makes sure that a site is enabled.")
        .validates(validate);
    module
        .state("disabled", |cx, it| SITES.state(cx, it, false), "Makes sure that a site is disabled.")
        .validates(validate);
}

pub fn register_conf(module: &mut Module) {
    module.state_facts = FACTS;
    module.undo = Undo::Whole;
    module
        .state("enabled", |cx, it| CONFS.state(cx, it, true), "Makes sure that a config is enabled.")
        .validates(validate);
    module
        .state("disabled", |cx, it| CONFS.state(cx, it, false), "Makes sure that a config is disabled.")
        .validates(validate);
}

arguments! {
    struct Mod {
        r#mod: String,
    }

    struct Site {
        site: String,
    }

    struct Conf {
        conf: String,
    }

    struct Name {
        name: String,
    }

    struct Signal {
        /// `start`, `stop`, `restart`, `graceful`, `graceful-stop`, `configtest`, `status` or `fullstatus`.
        signal: String,
    }
}

fn apachectl(cx: &Cx) -> Command {
    tool(if system::has_tool(cx, "apache2ctl") { "apache2ctl" } else { "apachectl" })
}

fn version(cx: &Cx, _: NoArgs) -> Result<String> {
    let said = apachectl(cx).arg("-v").read(cx)?;
    let version = said.lines().find_map(|line| line.strip_prefix("Server version: "));
    Ok(version.with_context(|| format!("apachectl gave no version: {said}"))?.into())
}

fn modules(cx: &Cx, _: NoArgs) -> Result<Map> {
    let said = apachectl(cx).arg("-M").read(cx)?;
    let marked =
        |mark: &str| said.lines().filter_map(|line| line.trim().strip_suffix(mark)).collect::<Value>();
    Ok(map! { "static" => marked(" (static)"), "shared" => marked(" (shared)") })
}

fn servermods(cx: &Cx, _: NoArgs) -> Result<Value> {
    Ok(apachectl(cx).arg("-l").read(cx)?.lines().map(str::trim).filter(|line| line.ends_with(".c")).collect())
}

fn signal(cx: &Cx, Signal { signal }: Signal) -> Result<String> {
    let command = match signal.as_str() {
        "start" | "stop" | "restart" | "graceful" | "graceful-stop" => apachectl(cx).args(["-k", &signal]),
        "configtest" | "status" | "fullstatus" => apachectl(cx).arg(&signal),
        _ => return Err(Error::usage(format!("apachectl has no signal '{signal}'"))),
    };
    let output = command.run(cx)?;
    let said = [output.stderr.trim(), output.stdout.trim()].into_iter().find(|text| !text.is_empty());
    if !output.succeeded() {
        bail!("apachectl {signal} exited with status {}: {}", output.retcode, said.unwrap_or_default());
    }
    Ok(said.map_or_else(|| format!("apachectl {signal} completed successfully!"), Into::into))
}

/// One of the three kinds of file that are enabled by a link.
struct Links {
    /// As the programs and the functions have it in their names.
    word: &'static str,
    /// As the functions' results have it.
    title: &'static str,
    folder: &'static str,
    extension: &'static str,
}

const MODS: Links =
    Links { word: "mod", title: "Mod", folder: "/etc/apache2/mods-enabled", extension: ".load" };
const SITES: Links =
    Links { word: "site", title: "Site", folder: "/etc/apache2/sites-enabled", extension: ".conf" };
const CONFS: Links =
    Links { word: "conf", title: "Conf", folder: "/etc/apache2/conf-enabled", extension: ".conf" };

/// The words for disabling or enabling: in a program's name, in a title, and in a result.
fn words(on: bool) -> [&'static str; 3] {
    if on { ["a2en", "Enable", "enabled"] } else { ["a2dis", "Disable", "disabled"] }
}

fn check_name(name: &str) -> Result<()> {
    // The programs would take a pattern for many files, of which a state could check none.
    if operand(name)?.contains(['/', '*', '?', '[']) {
        bail!("{name:?} is not a valid name: it must be that of one file");
    }
    Ok(())
}

fn validate(_: &Cx, Name { name }: Name) -> Result<()> {
    check_name(&name)
}

impl Links {
    fn link(&self, cx: &Cx, name: &str) -> Result<PathBuf> {
        let family = system::family(cx)?;
        if family != "Debian" {
            return Err(Error::unavailable(format!(
                "saltern enables Apache's files on Debian only, not on {family}"
            )));
        }
        check_name(name)?;
        let is_whole = name.ends_with(self.extension) || name.ends_with(".conf");
        Ok(Path::new(self.folder).join([name, if is_whole { "" } else { self.extension }].concat()))
    }

    fn has(&self, cx: &Cx, name: &str) -> Result<bool> {
        let is_default_site = self.word == "site" && name == "default";
        Ok(self.link(cx, name)?.is_symlink() || is_default_site && self.link(cx, "000-default")?.is_symlink())
    }

    fn switch(&self, cx: &Cx, name: &str, on: bool) -> Result<Map> {
        let (title, [prefix, verb, participle]) = (self.title, words(on));
        self.link(cx, name)?;
        let program = [prefix, self.word].concat();
        let _links = cx.lock(LOCK)?;
        let run = || tool(&program).arg(name).run(cx);
        // The programs note there what the admin chose, and packages go by that.
        let choices =
            Path::new("/var/lib/apache2").join(if self.word == "mod" { "module" } else { self.word });
        let output = record::around_trees(cx, &[self.folder.into(), choices], Reach::Whole, run)?;
        let status = match output.stderr.trim() {
            _ if output.succeeded() => participle,
            said if said.ends_with(&format!(" {name} does not exist!")) => "Not found",
            // Its reasons are on either stream.
            said => bail!("{program} failed: {}", format!("{}{said}", output.stdout).trim()),
        };
        Ok(map! {
            "Name" => format!("Apache2 {verb} {title}"), title => name, "Status" => format!("{title} {name} {status}"),
        })
    }

    fn state(&self, cx: &Cx, Name { name }: Name, on: bool) -> Result<StateResult> {
        let (word, [prefix, _, participle]) = (self.word, words(on));
        let is_met = || {
            Ok::<_, Error>(cx.call(&format!("apache.check_{word}_enabled"), args![&name])?.is_truthy() == on)
        };
        let says = |verb| format!("Apache {word} {name} {verb} {participle}");
        let _links = cx.lock(LOCK)?;
        if is_met()? {
            return Ok(StateResult::ok(says("is already")));
        }
        let changes = map! { "old" => (!on).then_some(&name), "new" => on.then_some(&name) };
        if cx.test() {
            return Ok(StateResult::pending(says("is set to be")).with_changes(changes));
        }
        let before = system::names_in(self.folder);
        let report = cx.call(&format!("apache.{prefix}{word}"), args![&name])?;
        let status = report.get("Status").map(Value::to_string).unwrap_or_default();
        if !status.ends_with(participle) {
            bail!("{}: {status}", says("could not be"));
        }
        // A name may stand for another, as `cgi` does for `cgid` in a server with threads.
        if !is_met()? && system::names_in(self.folder) == before {
            return Ok(StateResult::ok(says("is already")));
        }
        Ok(StateResult::ok(says("is now")).with_changes(changes))
    }
}
