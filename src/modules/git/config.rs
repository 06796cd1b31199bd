//! git's own settings, in one repository or for a user.

use super::repository::{Repository, expand_home};
use crate::function::prelude::*;
use crate::tools::files::{self, FileLock, Reach};

pub fn register(module: &mut Module) {
    module.function("config_get", get, "Returns a setting's last value, or all of them, or null.");
    module.function("config_get_regexp", get_regexp, "Returns the values of the settings whose names match.");
    module.function("config_set", set, "Sets a value, or several, and returns the setting's values.");
    module.function("config_unset", unset, "Removes a setting, or those of its values that match.");
    module
        .state("config_set", set_state, "Gives a setting exactly one value, or several.")
        .undo(Undo::Whole)
        .previews(|cx, args: SetState| {
            Settings::open(cx, args.repo.as_deref(), args.user, args.global)
                .and(wanted(args.value, args.multivar))
                .map(drop)
        });
    module
        .state("config_unset", unset_state, "Removes the settings whose names match a regular expression.")
        .undo(Undo::Whole)
        .previews(|cx, args: UnsetState| {
            Settings::open(cx, args.repo.as_deref(), args.user, args.global).map(drop)
        });
}

arguments! {
    struct Get {
        key: String,
        cwd: Option<String>,
        user: Option<String>,
        all: bool = false,
        global: bool = false,
        /// Do not fail the job if there is no such setting.
        ignore_retcode: bool = false,
    }

    struct Matching {
        key: String,
        value_regex: Option<String>,
        cwd: Option<String>,
        user: Option<String>,
        /// When removing, allow more than one value to match.
        all: bool = false,
        global: bool = false,
    }

    struct Set {
        key: String,
        value: Option<String>,
        multivar: Option<Value>,
        cwd: Option<String>,
        user: Option<String>,
        global: bool = false,
    }

    struct SetState {
        name: String,
        value: Option<String>,
        /// Several values, as a list or with commas.
        multivar: Option<Value>,
        repo: Option<String>,
        user: Option<String>,
        global: bool = false,
    }

    struct UnsetState {
        name: String,
        value_regex: Option<String>,
        repo: Option<String>,
        user: Option<String>,
        /// Allow more than one value of a setting to match.
        all: bool = false,
        global: bool = false,
    }
}

struct Settings<'a> {
    git: Repository<'a>,
    scope: &'static str,
}

impl<'a> Settings<'a> {
    fn open(cx: &'a Cx, folder: Option<&str>, user: Option<String>, global: bool) -> Result<Self> {
        let (folder, scope) = match folder {
            _ if global => ("/", "--global"),
            Some(folder) => (folder, "--local"),
            None => return Err(Error::usage("name a repository, or give 'global: True'")),
        };
        Ok(Self { git: Repository::new(cx, expand_home(folder), user), scope })
    }

    fn words<'w>(&self, action: &'w str, key: &'w str, value: Option<&'w str>) -> Vec<&'w str> {
        ["config", self.scope, "--null", action, "--", key].into_iter().chain(value).collect()
    }

    fn values(&self, key: &str) -> Result<Option<Vec<String>>> {
        let listed = self.git.ask(&self.words("--get-all", key, None))?;
        Ok(listed.map(|listed| listed.split_terminator('\0').map(str::to_owned).collect()))
    }

    /// Each setting with its list of values.
    fn matching(&self, key: &str, value: Option<&str>) -> Result<Map> {
        let mut found = Map::new();
        for entry in
            self.git.ask(&self.words("--get-regexp", key, value))?.unwrap_or_default().split_terminator('\0')
        {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
            let values = found.entry(key);
            *values = values.as_items().iter().cloned().chain([value.into()]).collect();
        }
        Ok(found)
    }

    fn set(&self, key: &str, values: &[String]) -> Result<()> {
        let actions = ["--replace-all"].into_iter().chain(std::iter::repeat("--add"));
        actions
            .zip(values)
            .try_for_each(|(action, value)| self.git.run(&self.words(action, key, Some(value))).map(drop))
    }

    fn unset(&self, key: &str, value: Option<&str>, all: bool) -> Result<()> {
        self.git.run(&self.words(if all { "--unset-all" } else { "--unset" }, key, value)).map(drop)
    }
}

fn wanted(value: Option<String>, multivar: Option<Value>) -> Result<Vec<String>> {
    match (value, multivar) {
        (Some(value), None) => Ok(vec![value]),
        (None, Some(Value::List(items))) if !items.is_empty() => {
            Ok(items.iter().map(Value::to_string).collect())
        }
        (None, Some(text)) if text.as_list().is_none() => {
            Ok(text.text().split(',').map(str::to_owned).collect())
        }
        _ => Err(Error::usage("give either 'value' or 'multivar'")),
    }
}

fn get(cx: &Cx, args: Get) -> Result<Value> {
    let values = Settings::open(cx, args.cwd.as_deref(), args.user, args.global)?.values(&args.key)?;
    cx.runtime.set_retcode((values.is_none() && !args.ignore_retcode).into());
    Ok(if args.all { values.into() } else { values.and_then(|mut values| values.pop()).into() })
}

fn get_regexp(cx: &Cx, args: Matching) -> Result<Map> {
    Settings::open(cx, args.cwd.as_deref(), args.user, args.global)?
        .matching(&args.key, args.value_regex.as_deref())
}

fn recording(cx: &Cx, locked: &[FileLock], change: impl FnOnce() -> Result<()>) -> Result<()> {
    let paths: Vec<_> = locked.iter().map(|file| files::link_end(file.path())).collect();
    files::record::around(cx, &paths, Reach::Whole, change)
}

fn set(cx: &Cx, args: Set) -> Result<Option<Vec<String>>> {
    let settings = Settings::open(cx, args.cwd.as_deref(), args.user, args.global)?;
    let locked = settings.git.lock_settings(args.global)?;
    recording(cx, &locked, || settings.set(&args.key, &wanted(args.value, args.multivar)?))?;
    settings.values(&args.key)
}

fn unset(cx: &Cx, args: Matching) -> Result<bool> {
    let settings = Settings::open(cx, args.cwd.as_deref(), args.user, args.global)?;
    let locked = settings.git.lock_settings(args.global)?;
    recording(cx, &locked, || settings.unset(&args.key, args.value_regex.as_deref(), args.all)).map(|()| true)
}

fn set_state(cx: &Cx, args: SetState) -> Result<StateResult> {
    let (name, settings) = (&args.name, Settings::open(cx, args.repo.as_deref(), args.user, args.global)?);
    let locked = settings.git.lock_settings(args.global)?;
    let (old, new) = (settings.values(name)?, wanted(args.value, args.multivar)?);
    if old.as_ref() == Some(&new) {
        return Ok(StateResult::ok(format!("'{name}' is set already")));
    }
    let change = map! { "old" => old, "new" => new.clone() };
    if cx.test() {
        return Ok(StateResult::pending(format!("'{name}' would be set")).with_changes(change));
    }
    recording(cx, &locked, || settings.set(name, &new))?;
    Ok(StateResult::ok(format!("'{name}' was set")).with_changes(map! { name => change }))
}

fn unset_state(cx: &Cx, args: UnsetState) -> Result<StateResult> {
    let settings = Settings::open(cx, args.repo.as_deref(), args.user, args.global)?;
    let locked = settings.git.lock_settings(args.global)?;
    let whole = format!("^{}$", args.name.trim_start_matches('^').trim_end_matches('$'));
    let found = settings.matching(&whole, args.value_regex.as_deref())?;
    if found.is_empty() {
        return Ok(StateResult::ok("No matching keys are set"));
    }
    if let Some((key, _)) = found.iter().find(|(_, values)| !args.all && values.as_items().len() > 1) {
        bail!("more than one value of '{key}' matches; 'all' would remove them all");
    }
    if cx.test() {
        return Ok(StateResult::pending("The values would be removed").with_changes(found));
    }
    let unset = |key: &Value| settings.unset(&key.text(), args.value_regex.as_deref(), args.all);
    recording(cx, &locked, || found.keys().try_for_each(unset))?;
    Ok(StateResult::ok("The values were removed").with_changes(found))
}
