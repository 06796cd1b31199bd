//! `saltutil.sync_*` and `refresh_*`. Custom modules are read where they lie, so a sync copies nothing: it
//! reports which have changed since the last one, and has them imported afresh.

use std::fs;
use std::path::PathBuf;

use lang::{digest, json};

use crate::function::Effect;
use crate::function::prelude::*;
use crate::job::Packed;
use crate::tools::files::{self, Access};
use crate::tree::extensions::{self, Form};
use crate::tree::fileserver::Roots;

/// The keys of `sync_all`, as Salt has them.
const OF_MINION: &str = "tops clouds beacons modules states sdb grains renderers returners output utils \
    log_handlers executors proxymodules engines thorium serializers matchers resources pillar wrapper";
const OF_MASTER: &str = "clouds modules states grains renderers returners output proxymodules runners wheel \
    engines thorium queues pillar utils sdb cache fileserver tops tokens serializers executors wrapper roster";
/// They can't keep a module from loading, since no sync is needed for that. The config keys can.
const FILTERS: &[&str] = &["extmod_whitelist", "extmod_blacklist"];

macro_rules! register_forms {
    ($module:ident: $($form:literal)*) => {$(
        let name = concat!("sync_", $form);
        let doc = concat!("Lists the files of `_", $form, "` that have changed since the last sync.");
        $module.function(name, |cx, args: Sync| sync_one(cx, $form, &args), doc).unsupported(FILTERS);
        $module.runner(name, |cx, args: Sync| sync_one(cx, $form, &args), doc).unsupported(FILTERS);
        $module.state(name, |cx, args| synced(cx, $form, args), doc).unsupported(FILTERS);
    )*};
}

pub fn register(module: &mut Module) {
    register_forms!(module: "modules" "states" "runners" "grains" "pillar" "utils" "sdb");
    // These load nothing, and are here because trees call them whether or not they have such modules.
    register_forms!(module: "beacons" "engines" "executors" "log_handlers" "matchers" "output" "proxymodules");
    register_forms!(module: "renderers" "returners" "serializers");
    let doc = "Lists the custom modules that have changed since the last sync, by kind.";
    module.function("sync_all", |cx, args: Sync| sync(cx, OF_MINION, &args), doc).unsupported(FILTERS);
    module.runner("sync_all", |cx, args: Sync| sync(cx, OF_MASTER, &args), doc).unsupported(FILTERS);
    module.state("sync_all", |cx, args| synced(cx, OF_MINION, args), doc).unsupported(FILTERS);
    module.function("list_extmods", list_extmods, "Lists the custom modules in the file roots, by kind.");
    module.function("refresh_modules", refresh_modules, "Has custom modules found and imported again.");
    module.function("refresh_grains", refresh_grains, "Works out the grains again, and then the pillar.");
    module.function("refresh_pillar", refresh_pillar, "Renders the pillar again, for the rest of the run.");
}

arguments! {
    struct Sync {
        /// The environments to look in, as a list or with commas.
        saltenv: Option<Value>,
        /// Import again what has changed.
        refresh: bool = true,
    }

    struct Synced {
        name: String,
        saltenv: Option<Value>,
        refresh: bool = true,
    }

    struct RefreshGrains {
        refresh_pillar: bool = true,
    }

    struct RefreshPillar {
        /// A refresh is always waited for.
        wait: bool = false,
        timeout: Option<Value>,
        /// There is no cache of the pillar.
        clean_cache: bool = true,
    }
}

fn environments(cx: &Cx, saltenv: Option<&Value>) -> Vec<String> {
    match saltenv {
        Some(Value::Str(names)) => names.split(',').map(Into::into).collect(),
        Some(names) => names.as_items().iter().map(Value::to_string).collect(),
        None => extensions::searched_environments(cx),
    }
}

fn folder_of(form: &str) -> &str {
    if form == "proxymodules" { "proxy" } else { form }
}

/// The Python files of `_form`, by their dotted names.
fn listing(cx: &Cx, form: &str, environments: &[String]) -> Vec<(String, PathBuf)> {
    let prefix = format!("_{}/", folder_of(form));
    // The runtime fails a job that could not fetch its files.
    let entries = environments.iter().flat_map(|it| Roots::files(cx, it).readable_entries(&prefix)).flatten();
    let mut found: Vec<_> = entries
        .filter(|(_, entry)| !entry.is_dir)
        .filter_map(|(name, entry)| {
            Some((name[prefix.len()..].strip_suffix(".py")?.replace('/', "."), entry.path))
        })
        .filter(|(name, _)| extensions::is_allowed(cx.opts(), form, name))
        .collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|a, b| a.0 == b.0);
    found
}

/// Compares the files with the digests of the last sync, and notes the new ones.
fn changed(cx: &Cx, form: &str, environments: &[String]) -> Result<Vec<String>> {
    let listing = listing(cx, form, environments);
    if Form::named(form).is_none() {
        if !listing.is_empty() {
            tracing::warn!("saltern does not load the modules in _{}", folder_of(form));
        }
        return Ok(Vec::new());
    }
    let folder = cx.opts().cachedir.join("synced");
    let record = folder.join(format!("{form}.json"));
    let before = fs::read_to_string(&record).ok().and_then(|text| json::load(&text, "").ok());
    let before = before.as_ref().and_then(Value::as_map).cloned().unwrap_or_default();
    let digests = listing.into_iter().map(|(name, path)| Ok((name, digest::hex_of_file("sha256", &path)?)));
    let now: Map = digests.collect::<Result<_>>()?;
    if now != before {
        files::create_dirs(cx, &folder, Access::with_mode(0o700))?;
        files::replace(cx, &record, json::dump(&now.clone().into(), json::Style::default()).as_bytes())?;
    }
    let differing = now.iter().filter(|(name, digest)| before.lookup(name) != Some(digest));
    Ok(differing.map(|(name, _)| format!("{form}.{name}")).collect())
}

fn sync(cx: &Cx, forms: &str, args: &Sync) -> Result<Map> {
    let environments = environments(cx, args.saltenv.as_ref());
    let each = forms.split_whitespace().map(|form| Ok((form, changed(cx, form, &environments)?)));
    let report: Map = each.collect::<Result<_>>()?;
    if args.refresh && report.values().any(Value::is_truthy) {
        cx.runtime.apply(Effect::ReloadModules);
        if report.flag("grains") {
            reload_grains(cx)?;
        }
    }
    Ok(report)
}

fn sync_one(cx: &Cx, form: &str, args: &Sync) -> Result<Value> {
    Ok(sync(cx, form, args)?.remove(form).unwrap_or_default())
}

fn synced(cx: &Cx, forms: &str, Synced { name, saltenv, refresh }: Synced) -> Result<StateResult> {
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would look for changed modules")));
    }
    let mut changes = sync(cx, forms, &Sync { saltenv, refresh })?;
    changes.retain(|_, names| names.is_truthy());
    let comment = if changes.is_empty() { "No module has changed" } else { "Some modules have changed" };
    Ok(StateResult::ok(comment).with_changes(changes))
}

fn list_extmods(cx: &Cx, _: NoArgs) -> Result<Map> {
    let environments = environments(cx, None);
    let names =
        |form: Form| listing(cx, form.name(), &environments).into_iter().map(|(name, _)| name).collect();
    let lists = Form::ALL.into_iter().map(|form| -> (_, Value) { (form.name(), names(form)) });
    Ok(lists.filter(|(_, names)| names.is_truthy()).collect())
}

fn refresh_modules(cx: &Cx, _: NoArgs) -> Result<bool> {
    cx.runtime.apply(Effect::ReloadModules);
    Ok(true)
}

fn refresh_grains(cx: &Cx, args: RefreshGrains) -> Result<bool> {
    reload_grains(cx)?;
    if args.refresh_pillar { render_pillar(cx) } else { Ok(true) }
}

fn refresh_pillar(cx: &Cx, RefreshPillar { wait, timeout, clean_cache }: RefreshPillar) -> Result<bool> {
    let _ = (wait, timeout, clean_cache);
    render_pillar(cx)
}

fn reload_grains(cx: &Cx) -> Result<()> {
    // A grains module that asks for this is being run right now.
    if cx.frame.grains.is_none() {
        cx.runtime.apply(Effect::Grains(cx.runtime.load_grains(cx)?.into()));
    }
    Ok(())
}

fn render_pillar(cx: &Cx) -> Result<bool> {
    // A pillar file that asks for this is being rendered right now.
    if cx.frame.pillar.is_none() {
        let pillar = cx.runtime.compile_pillar(cx)?;
        cx.runtime.apply(Effect::Pillar(Packed::new(&pillar)?));
        // It may be another user's daemon, and this run has its pillar either way.
        if let Err(error) = crate::tools::schedule::daemon::refresh(cx.opts()) {
            tracing::info!("the daemon's schedule is not refreshed: {error}");
        }
    }
    Ok(true)
}
