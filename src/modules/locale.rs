//! `locale`: which locales the system has, and which is its default.

use std::path::Path;

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::files;
use crate::tools::system::{self, Lines, demand, has_tool, tool};

/// Debian's list of the locales that `locale-gen` builds, and of those that it can.
const WANTED: &str = "/etc/locale.gen";
const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.state_facts = StateFacts::altering(&[Resource::Whole("locale")]).kept_in(&[
        WANTED,
        "/etc/default/locale",
        "/etc/locale.conf",
    ]);
    module.function("get_locale", get_locale, "Returns the system's `LANG`.");
    module.function("set_locale", set_locale, "Sets the system's `LANG`.");
    module.function("list_avail", |cx, NoArgs| available(cx), "Returns the locales that are built.");
    module.function("avail", avail, "Whether a locale is built.");
    module.function("gen_locale", gen_locale, "Builds a locale.").unsupported(&["verbose"]);
    module.state("system", state_system, "Makes sure that this is the system's default locale.");
    module
        .state("present", state_present, "Makes sure that a locale is built.")
        .previews(|_, Name { name }| split(&name).map(drop));
}

arguments! {
    struct Locale {
        locale: String,
    }

    struct Name {
        name: String,
    }
}

/// The name, and the character map that may follow it.
fn split(locale: &str) -> Result<(&str, Option<&str>)> {
    if !operand(locale)?.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.@- ".contains(letter)) {
        bail!("{locale:?} is not a valid name for a locale");
    }
    Ok(locale.split_once(' ').map_or((locale, None), |(name, charmap)| (name, Some(charmap.trim()))))
}

/// The same for all spellings: `en_US.UTF-8` is listed as `en_US.utf8`.
fn canonical(name: &str) -> String {
    name.to_lowercase().replace('-', "")
}

fn config_file(cx: &Cx) -> Result<&'static str> {
    system::require_linux(cx, "locales")?;
    Ok(if system::family(cx)? == "Debian" { "/etc/default/locale" } else { "/etc/locale.conf" })
}

fn get_locale(cx: &Cx, _: NoArgs) -> Result<String> {
    Ok(Lines::read(config_file(cx)?)?.variable("LANG").unwrap_or_default().to_owned())
}

/// The file is what localed reads and writes too, and it notices a change.
fn set_locale(cx: &Cx, Locale { locale }: Locale) -> Result<bool> {
    let file = config_file(cx)?;
    split(&locale)?;
    let _file = files::lock(cx, Path::new(file))?;
    if has_tool(cx, "update-locale") {
        // Makes the file in Debian's layout. It objects to a locale that a later state may still build.
        tool("update-locale").run(cx)?;
    }
    Lines::edit(cx, file, |lines| lines.set_variable("LANG", &format!("\"{locale}\""))).map(|()| true)
}

fn available(cx: &Cx) -> Result<Vec<String>> {
    Ok(tool("locale").arg("-a").read(cx)?.lines().map(str::to_owned).collect())
}

fn avail(cx: &Cx, Locale { locale }: Locale) -> Result<bool> {
    let wanted = canonical(split(&locale)?.0);
    Ok(available(cx)?.iter().any(|known| canonical(known) == wanted))
}

fn gen_locale(cx: &Cx, Locale { locale }: Locale) -> Result<bool> {
    system::require_linux(cx, "locales")?;
    let (name, charmap) = split(&locale)?;
    // The `locales` package builds into the same archive when it is installed.
    let _packages = cx.lock(system::PACKAGES)?;
    if Path::new(WANTED).exists() && has_tool(cx, "locale-gen") {
        let supported = Lines::read(SUPPORTED)?;
        let fits = |line: &&String| {
            line.split_once(' ').is_some_and(|(it, map)| {
                canonical(it) == canonical(name) && charmap.is_none_or(|given| given == map)
            })
        };
        let entry =
            supported.iter().find(fits).with_context(|| format!("{SUPPORTED} does not list {locale}"))?;
        Lines::edit(cx, WANTED, |lines| {
            match lines.iter_mut().find(|line| line.trim_matches(['#', ' ']) == entry) {
                Some(line) => line.clone_from(entry),
                None => lines.push(entry.clone()),
            }
        })?;
        return tool("locale-gen").read(cx).map(|_| true);
    }
    let (stem, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
    let (language, codeset) =
        stem.split_once('.').map_or((stem, None), |(language, it)| (language, Some(it)));
    let charmap = charmap.or(codeset).map(|it| if canonical(it) == "utf8" { "UTF-8" } else { it });
    let localedef = tool("localedef").arg(format!("--inputfile={language}{modifier}"));
    localedef.args(charmap.map(|charmap| format!("--charmap={charmap}"))).arg(name).read(cx).map(|_| true)
}

fn settle(cx: &Cx, name: &str, is_settled: bool, function: &str, state: &str) -> Result<StateResult> {
    if is_settled {
        return Ok(StateResult::ok(format!("Locale {name} is already {state}")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Locale {name} would be {state}")));
    }
    demand(cx, function, args![name])?;
    Ok(StateResult::ok(format!("Locale {name} is now {state}")).with_changes(map! { "locale" => name }))
}

fn state_system(cx: &Cx, Name { name }: Name) -> Result<StateResult> {
    settle(cx, &name, cx.call("locale.get_locale", args![])? == *name, "locale.set_locale", "the default")
}

fn state_present(cx: &Cx, Name { name }: Name) -> Result<StateResult> {
    settle(cx, &name, cx.call("locale.avail", args![&name])?.is_truthy(), "locale.gen_locale", "present")
}
