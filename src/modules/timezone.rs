//! `timezone`: the system's time zone, and whether the hardware clock keeps UTC.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::files;
use crate::tools::system::{self, Lines, demand, tool};

const ZONES: &str = "/usr/share/zoneinfo";
const LOCALTIME: &str = "/etc/localtime";
/// Debian's copy of the zone's name.
const NAME_FILE: &str = "/etc/timezone";
/// Its third line says what the hardware clock keeps.
const ADJTIME: &str = "/etc/adjtime";

pub fn register(module: &mut Module) {
    module.state_facts =
        StateFacts::altering(&[Resource::Whole("timezone")]).kept_in(&[LOCALTIME, NAME_FILE, ADJTIME]);
    module.function("get_zone", |cx, NoArgs| get_zone(cx), "Returns the zone's name.");
    module.function("get_zonecode", |cx, NoArgs| date(cx, "+%Z"), "Returns the zone's abbreviation.");
    module.function("get_offset", |cx, NoArgs| date(cx, "+%z"), "Returns the offset from UTC.");
    module.function("set_zone", set_zone, "Sets the zone.");
    module.function("zone_compare", zone_compare, "Whether this is the system's zone.");
    module.function("get_hwclock", get_hwclock, "Returns `UTC` or `localtime`.");
    module.function("set_hwclock", set_hwclock, "Has the hardware clock keep `UTC` or `localtime`.");
    module.state("system", state, "Makes sure that the system has this time zone.");
}

arguments! {
    struct Zone {
        timezone: String,
    }

    struct Clock {
        clock: String,
    }

    struct System {
        name: String,
        /// Have the hardware clock keep UTC. As in Salt, `False` leaves the clock as it is.
        utc: bool = true,
    }
}

fn date(cx: &Cx, format: &str) -> Result<String> {
    Ok(tool("date").arg(format).read(cx)?.trim().to_owned())
}

fn has_timedated(cx: &Cx) -> bool {
    system::systemd_is_booted() && system::has_tool(cx, "timedatectl")
}

fn zone_file(zone: &str) -> Result<PathBuf> {
    let is_plain = Path::new(operand(zone)?).components().all(|part| matches!(part, Component::Normal(_)));
    let file = Some(Path::new(ZONES).join(zone)).filter(|file| is_plain && file.is_file());
    file.with_context(|| format!("there is no time zone '{zone}' in {ZONES}"))
}

/// The link is what programs go by; the name file serves where /etc/localtime is a copy.
fn get_zone(cx: &Cx) -> Result<String> {
    system::require_linux(cx, "the time zone")?;
    let target = fs::read_link(LOCALTIME).unwrap_or_default().to_string_lossy().into_owned();
    let linked = target.split_once("zoneinfo/").map(|(_, zone)| zone.to_owned());
    let named = Lines::read(NAME_FILE)?.first().map(|zone| zone.trim().to_owned());
    let unset = (!Path::new(LOCALTIME).exists()).then(|| "UTC".to_owned());
    linked
        .or(named)
        .or(unset)
        .with_context(|| format!("{LOCALTIME} is not a link, so the zone's name is not known"))
}

fn zone_compare(cx: &Cx, Zone { timezone }: Zone) -> Result<bool> {
    system::require_linux(cx, "the time zone")?;
    get_zone(cx)
        .map(|zone| zone == timezone)
        .or_else(|_| Ok(fs::read(zone_file(&timezone)?).ok() == fs::read(LOCALTIME).ok()))
}

fn set_zone(cx: &Cx, Zone { timezone }: Zone) -> Result<bool> {
    system::require_linux(cx, "the time zone")?;
    let (file, _lock) = (zone_file(&timezone)?, cx.lock("timezone")?);
    // timedated also tells the kernel and running services, but may be out of reach, as in a container.
    // It does nothing if it still remembers this zone from before another program changed the link.
    let is_set = has_timedated(cx)
        && tool("timedatectl").args(["set-timezone", &timezone]).run(cx)?.succeeded()
        && get_zone(cx).is_ok_and(|zone| zone == timezone);
    if !is_set {
        files::replace_link(&files::lock(cx, Path::new(LOCALTIME))?, &file)?;
    }
    if Path::new(NAME_FILE).exists() || system::family(cx)? == "Debian" {
        Lines::edit(cx, NAME_FILE, |lines| **lines = vec![timezone])?;
    }
    Ok(true)
}

fn get_hwclock(_: &Cx, _: NoArgs) -> Result<&'static str> {
    Ok(if Lines::read(ADJTIME)?.get(2).is_some_and(|mode| mode.trim() == "LOCAL") {
        "localtime"
    } else {
        "UTC"
    })
}

fn set_hwclock(cx: &Cx, Clock { clock }: Clock) -> Result<bool> {
    system::require_linux(cx, "the hardware clock")?;
    let (is_local, mode) = match clock.to_lowercase().as_str() {
        "utc" => ("false", "UTC"),
        "localtime" => ("true", "LOCAL"),
        _ => bail!("the hardware clock keeps UTC or localtime, not '{clock}'"),
    };
    if has_timedated(cx) {
        tool("timedatectl").args(["set-local-rtc", is_local]).read(cx)?;
        // As with the zone, timedated goes by what it remembers.
        if get_hwclock(cx, NoArgs)?.eq_ignore_ascii_case(&clock) {
            return Ok(true);
        }
    }
    Lines::edit(cx, ADJTIME, |lines| {
        let drift = lines.get(..2).map_or_else(|| vec!["0.0 0 0.0".into(), "0".into()], <[_]>::to_vec);
        **lines = [drift, vec![mode.into()]].concat();
        true
    })
}

fn state(cx: &Cx, System { name, utc }: System) -> Result<StateResult> {
    let wrong_zone = !cx.call("timezone.zone_compare", args![&name])?.is_truthy();
    let wrong_clock = utc && cx.call("timezone.get_hwclock", args![])? == *"localtime";
    if !(wrong_zone || wrong_clock) {
        return Ok(StateResult::ok(format!("Timezone {name} already set")));
    }
    let goal = format!("{name}{}", if wrong_clock { ", with the hardware clock in UTC" } else { "" });
    if cx.test() {
        return Ok(StateResult::pending(format!("Would set the time zone {goal}")));
    }
    let mut changes = Map::new();
    if wrong_zone {
        demand(cx, "timezone.set_zone", args![&name])?;
        changes.insert("timezone", &name);
    }
    if wrong_clock {
        if let Err(error) = demand(cx, "timezone.set_hwclock", args!["UTC"]) {
            return Ok(StateResult::failed(error.to_string()).with_changes(changes));
        }
        changes.insert("utc", true);
    }
    Ok(StateResult::ok(format!("Set the time zone {goal}")).with_changes(changes))
}
