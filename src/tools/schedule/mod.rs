//! Salt's `schedule` and `startup_states`, as the daemon runs them and as modules check and change them.

pub mod daemon;
mod entry;
mod moment;
mod window;

pub use entry::{Entry, INTERVAL_KEYS, Publicity, Rhythm, TIME_FORMAT};
pub use moment::Time;

use crate::config::Opts;
use crate::function::prelude::*;

/// The keys beside the entries that give each entry a default.
const DEFAULTS: [&str; 2] = ["splay", "skip_during_range"];

/// How the entries begin that Salt's minion saves for its dealings with a master.
const HOUSEKEEPING: &[&str] = &["__mine_interval", "__master_", "__ping_master", "__proxy_"];

const STARTUP: &str = "startup_states";

/// What only a worker can find out, since it takes the pillar and the grains.
#[derive(Clone, Default)]
pub struct FromPillar {
    pub schedule: Map,
    /// Times by name, for `when`.
    pub whens: Map,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Config,
    Pillar,
}

/// An entry, or what is wrong with it.
#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub source: Source,
    /// With all that it takes from elsewhere, so that it differs if the entry does.
    pub written: Value,
    pub entry: Result<Entry>,
}

impl FromPillar {
    /// Half a pillar is an error, as it could lack the key that switches an entry off.
    pub fn render(cx: &Cx) -> Result<Self> {
        if let Some(errors) = cx.pillar_at("_errors", ":")?.filter(Value::is_truthy) {
            let errors: Vec<String> = errors.as_items().iter().map(Value::to_string).collect();
            bail!("the pillar does not render: {}", errors.join("; "));
        }
        let schedule = Option::<Map>::from_value(cx.pillar_at("schedule", ":")?.unwrap_or_default());
        let whens = [cx.grain("whens")?, cx.pillar_at("whens", ":")?.unwrap_or_default()];
        Ok(Self {
            schedule: schedule.context("the pillar's 'schedule'")?.unwrap_or_default(),
            whens: whens.iter().filter_map(Value::as_map).flatten().collect(),
        })
    }

    pub fn into_map(self) -> Map {
        map! { "schedule" => self.schedule, "whens" => self.whens }
    }

    pub fn from_map(map: &Map) -> Self {
        let [schedule, whens] =
            ["schedule", "whens"].map(|key| map.get_map(key).cloned().unwrap_or_default());
        Self { schedule, whens }
    }
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Config => "config",
            Self::Pillar => "pillar",
        }
    }
}

impl Item {
    pub fn title(&self) -> String {
        format!("the schedule entry '{}' of the {}", self.name, self.source.name())
    }
}

/// Whether a key of a schedule is about all of its entries.
pub fn is_setting(key: &Value) -> bool {
    key.as_str().is_some_and(|key| matches!(key, "enabled" | "skip_function") || DEFAULTS.contains(&key))
}

/// `startup_states`, and then the entries. One of the config's `schedule` replaces the pillar's of its name.
pub fn read(opts: &Opts, schedule: &Map, pillar: &FromPillar) -> Vec<Item> {
    let all: Map = pillar.schedule.iter().chain(schedule).collect();
    let is_enabled = all.get("enabled").is_none_or(Value::is_truthy);
    let item = |(name, written): (&Value, &Value)| {
        let mut written = written.clone();
        if let Value::Map(own) = &mut written {
            own.retain(|_, value| !value.is_null());
            let defaults = DEFAULTS.into_iter().filter(|key| !own.contains(key));
            own.extend(Vec::from_iter(defaults.filter_map(|key| Some((key, all.get(key)?)))));
            own.extend((!is_enabled).then_some(("enabled", false)));
        }
        let entry = match &*name.text() {
            "skip_function" => Err(Error::new("saltern does not support 'skip_function'")),
            STARTUP if opts.startup_states.is_some() => {
                Err(Error::new("the option 'startup_states' has this name"))
            }
            _ => Entry::parse(&written, &pillar.whens),
        };
        let named = written
            .get("when")
            .into_iter()
            .flat_map(Value::as_items)
            .filter_map(|it| pillar.whens.lookup(it));
        let written = [&written].into_iter().chain(named).collect();
        let source = if schedule.lookup(name).is_some() { Source::Config } else { Source::Pillar };
        Item { name: name.to_string(), source, written, entry }
    };
    let is_item = |(name, _): &(&Value, &Value)| {
        (!is_setting(name) || *name == "skip_function")
            && !HOUSEKEEPING.iter().any(|it| name.text().starts_with(it))
    };
    startup(opts).into_iter().chain(all.iter().filter(is_item).map(item)).collect()
}

fn startup(opts: &Opts) -> Option<Item> {
    let call = |function: &str, args: Vec<Value>| {
        Value::from(map! { "function" => function, "args" => args, "run_on_start" => true })
    };
    let written = match opts.startup_states.as_deref()? {
        "highstate" => Ok(call("state.highstate", Vec::new())),
        "sls" if opts.sls_list.is_null() => Err(Error::new("'startup_states: sls' needs an 'sls_list'")),
        "sls" => Ok(call("state.sls", vec![opts.sls_list.clone()])),
        "top" => (opts.top_file.as_ref().map(|file| call("state.top", vec![file.into()])))
            .context("'startup_states: top' needs a 'top_file'"),
        other => {
            Err(Error::new(format!("'startup_states' is '{other}'; the choices are highstate, sls and top")))
        }
    };
    let entry = written.clone().and_then(|written| Entry::parse(&written, &Map::new()));
    Some(Item { name: STARTUP.into(), source: Source::Config, written: written.unwrap_or_default(), entry })
}
