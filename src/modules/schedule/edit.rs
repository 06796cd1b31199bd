//! The functions that change the schedule. Their comments are Salt's, since scripts match on them.

use super::item;
use super::store::Store;
use crate::function::prelude::*;
use crate::tools::schedule::is_setting;

pub fn register(module: &mut Module) {
    module.function("add", |cx, args| add(cx, &args).map(report), "Adds an entry.");
    module.function("modify", |cx, args| modify(cx, &args).map(report), "Gives an entry new settings.");
    module.function("delete", |cx, args| delete(cx, &args).map(report), "Removes an entry.").lenient();
    module.function("purge", purge, "Removes all entries but those of the pillar.").lenient();
    module
        .function("enable_job", |cx, args| switch_job(cx, &args, true).map(report), "Lets an entry run.")
        .lenient();
    module
        .function(
            "disable_job",
            |cx, args| switch_job(cx, &args, false).map(report),
            "Keeps an entry from running.",
        )
        .lenient();
    module.function("enable", |cx, args| switch_all(cx, &args, true), "Switches the schedule on.").lenient();
    module
        .function("disable", |cx, args| switch_all(cx, &args, false), "Switches the schedule off.")
        .lenient();
    module.function("save", save, "Copies the config's entries to `minion.d/_schedule.conf`.").lenient();
}

arguments! {
    pub(super) struct Settings {
        name: String,
        test: bool = false,
        /// Leave the pillar's entries out of account.
        offline: bool = false,
        /// False is refused: each change is saved.
        persist: bool = true,
        /// `function`, `job_args`, `job_kwargs`, and the other keys of an entry.
        settings: Keywords,
    }

    pub(super) struct Named {
        name: String,
        test: bool = false,
        offline: bool = false,
        persist: bool = true,
    }

    struct All {
        test: bool = false,
        offline: bool = false,
        persist: bool = true,
    }
}

fn report(StateResult { result, comment, changes, .. }: StateResult) -> Map {
    map! { "comment" => comment, "result" => result, "changes" => changes }
}

/// Runs `change`, whose error is a failed result and changes nothing.
fn edit(
    cx: &Cx,
    &All { test, offline, persist }: &All,
    change: impl Fn(&mut Store, bool) -> Result<StateResult>,
) -> Result<StateResult> {
    if !persist {
        return Err(Error::usage(
            "saltern does not support 'persist: False'; it saves each change of the schedule",
        ));
    }
    let test = test || cx.test();
    Ok(Store::edit(cx, offline, test, |store| change(store, test))
        .unwrap_or_else(|error| StateResult::failed(error.to_string())))
}

impl Settings {
    fn how(&self) -> All {
        All { test: self.test, offline: self.offline, persist: self.persist }
    }
}

impl Named {
    fn how(&self) -> All {
        All { test: self.test, offline: self.offline, persist: self.persist }
    }
}

/// An entry's key, which YAML may have made a number, and the entry.
pub(super) fn find(schedule: &Map, name: &str) -> Option<(Value, Value)> {
    let found = schedule.iter().find(|(key, _)| key.text() == name && !is_setting(key));
    found.map(|(key, entry)| (key.clone(), entry.clone()))
}

fn expect_not_from_pillar(store: &Store, key: &Value) -> Result<()> {
    if store.is_from_pillar(key) {
        bail!("Job {key} is in the pillar, and can be changed only there.");
    }
    Ok(())
}

pub(super) fn add(cx: &Cx, args: &Settings) -> Result<StateResult> {
    let (name, built) = (&args.name, item::build(&args.name, &args.settings.0));
    edit(cx, &args.how(), |store, test| {
        if name.is_empty() || is_setting(&name.into()) {
            bail!("A job can't have the name '{name}'.");
        }
        if find(&store.all(), name).is_some() {
            bail!("Job {name} already exists in schedule.");
        }
        let item = built.clone()?;
        item::expect_to_run(name, &item, &store.pillar.whens)?;
        store.layers.set(&name.into(), item.into());
        Ok(match test {
            true => StateResult::ok(format!("Job: {name} would be added to schedule.")),
            false => StateResult::ok(format!("Added job: {name} to schedule."))
                .with_changes(map! { name => "added" }),
        })
    })
}

pub(super) fn modify(cx: &Cx, args: &Settings) -> Result<StateResult> {
    let (name, settings) = (&args.name, &args.settings.0);
    let built = item::build(name, settings);
    edit(cx, &args.how(), |store, test| {
        let (key, old) =
            find(&store.all(), name).with_context(|| format!("Job {name} does not exist in schedule."))?;
        let (old, mut new) = (item::listed(&old), built.clone()?);
        // Without times of its own it would never run again, so the arguments are meant as amendments.
        let is_kept = |key: &Value| {
            let is_given = settings.lookup(key).is_some() || settings.contains(&format!("job_{key}"));
            !is_given && (key == "function" || !item::has_times(settings))
        };
        new.extend(old.as_map().into_iter().flatten().filter(|(key, _)| is_kept(key)));
        if old.as_map() == Some(&new) {
            return Ok(StateResult::ok(format!("Job {name} in correct state")));
        }
        expect_not_from_pillar(store, &key)?;
        item::expect_to_run(name, &new, &store.pillar.whens)?;
        store.layers.set(&key, new.clone().into());
        let comment = match test {
            true => format!("Job: {name} would be modified in schedule."),
            false => format!("Modified job: {name} in schedule."),
        };
        Ok(StateResult::ok(comment).with_changes(map! { name => map! { "old" => old, "new" => new } }))
    })
}

pub(super) fn delete(cx: &Cx, args: &Named) -> Result<StateResult> {
    let name = &args.name;
    edit(cx, &args.how(), |store, test| {
        let (key, _) = find(&store.all(), name).with_context(|| format!("Job {name} does not exist."))?;
        expect_not_from_pillar(store, &key)?;
        store.layers.delete(&key);
        Ok(match test {
            true => StateResult::ok(format!("Job: {name} would be deleted from schedule.")),
            false => StateResult::ok(format!("Deleted Job {name} from schedule."))
                .with_changes(map! { name => "removed" }),
        })
    })
}

fn purge(cx: &Cx, args: All) -> Result<Map> {
    let outcome = edit(cx, &args, |store, test| {
        let mut outcome = StateResult::ok("");
        for name in store.all().keys().filter(|name| !is_setting(name) && !name.text().starts_with("__")) {
            if store.is_from_pillar(name) {
                outcome.note(&format!("Job {name} is in the pillar, and stays."));
            } else if test {
                outcome.note(&format!("Job: {name} would be deleted from schedule."));
            } else {
                store.layers.delete(name);
                outcome.note(&format!("Deleted job: {name} from schedule."));
                outcome.changes.insert(name, "removed");
            }
        }
        Ok(outcome)
    })?;
    Ok(
        map! { "comment" => outcome.comment.lines().collect::<Value>(), "changes" => outcome.changes, "result" => outcome.result },
    )
}

pub(super) fn words(enabled: bool) -> (&'static str, &'static str) {
    if enabled { ("Enabled", "enabled") } else { ("Disabled", "disabled") }
}

pub(super) fn is_enabled(entry: &Value) -> bool {
    entry.get("enabled").is_none_or(|flag| flag.is_null() || flag.is_truthy())
}

pub(super) fn switch_job(cx: &Cx, args: &Named, enabled: bool) -> Result<StateResult> {
    let (name, (done, state)) = (&args.name, words(enabled));
    edit(cx, &args.how(), |store, test| {
        let (key, old) = find(&store.all(), name).with_context(|| format!("Job {name} does not exist."))?;
        if is_enabled(&old) != enabled {
            expect_not_from_pillar(store, &key)?;
            let switched = |entry: &Value| {
                let mut entry = entry.as_map()?.clone();
                entry.insert("enabled", enabled);
                Some(Value::from(entry))
            };
            let new = switched(&old).with_context(|| format!("Job {name} is not a mapping."))?;
            let original = store.layers.written.lookup(&key).filter(|it| is_enabled(it) == enabled);
            let new = original.filter(|it| switched(it).as_ref() == Some(&new)).cloned().unwrap_or(new);
            store.layers.set(&key, new);
        }
        Ok(match test {
            true => StateResult::ok(format!("Job: {name} would be {state} in schedule.")),
            false => StateResult::ok(format!("{done} Job {name} in schedule."))
                .with_changes(map! { name => state }),
        })
    })
}

fn switch_all(cx: &Cx, args: &All, enabled: bool) -> Result<Map> {
    let (done, state) = words(enabled);
    let change = |store: &mut Store, test| {
        store.layers.set(&"enabled".into(), enabled.into());
        Ok(match test {
            true => StateResult::ok(format!("Schedule would be {state}.")),
            false => StateResult::ok(format!("{done} schedule on minion."))
                .with_changes(map! { "schedule" => state }),
        })
    };
    // A broken pillar must not keep the schedule from being switched off.
    edit(cx, &All { offline: true, ..*args }, change).map(report)
}

fn save(cx: &Cx, args: All) -> Result<Map> {
    let outcome = edit(cx, &All { offline: true, ..args }, |store, test| {
        store.layers.saved = store.layers.merged();
        Ok(StateResult::ok(if test {
            "Schedule would be saved."
        } else {
            "Schedule (non-pillar items) saved."
        }))
    })?;
    Ok(map! { "comment" => outcome.comment, "result" => outcome.result })
}
