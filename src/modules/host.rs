//! `host`: the states for the hosts file. Their execution functions are in `hosts`.

use crate::function::prelude::*;
use crate::tools::system::{self, demand};

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.state_facts = StateFacts::altering(&[Resource::Whole("host")]);
    module.state("present", present, "Makes sure that addresses have a name.").previews(
        |_, args: Present| {
            args.ip.iter().try_for_each(|address| super::hosts::check(address, &args.name).map(drop))
        },
    );
    module.state("absent", absent, "Makes sure that addresses do not have a name.");
    module.state("only", only, "Makes sure that an address has just these names.");
}

arguments! {
    struct Present {
        name: String,
        ip: Vec<String>,
        comment: String = "",
        /// Take the name from every other address.
        clean: bool = false,
    }

    struct Absent {
        name: String,
        ip: Vec<String>,
    }

    struct Only {
        /// The address.
        name: String,
        hostnames: Vec<String>,
    }
}

fn present(cx: &Cx, Present { name, ip, comment, clean }: Present) -> Result<StateResult> {
    let _file = super::hosts::lock(cx)?;
    let hosts = Map::from_value(cx.call("hosts.list_hosts", args![])?)?;
    let has_name =
        |host: &Value| host.get("aliases").is_some_and(|it| it.as_items().contains(&name.as_str().into()));
    let (mut result, mut due) = (StateResult::ok(""), Vec::new());
    for address in &ip {
        super::hosts::check(address, &name)?;
        let host = hosts.get(address);
        if !host.is_some_and(has_name) {
            due.push(("added", "hosts.add_host", address.clone(), &name));
        }
        if !comment.is_empty()
            && host.and_then(|host| host.get("comment")).is_none_or(|old| old != comment.trim())
        {
            due.push(("comment_added", "hosts.set_comment", address.clone(), &comment));
        }
    }
    for (address, _) in
        hosts.iter().filter(|(address, host)| has_name(host) && !ip.contains(&address.to_string()))
    {
        if clean {
            due.push(("removed", "hosts.rm_host", address.to_string(), &name));
        } else {
            result.warnings.push(format!("{name} also has the address {address}; list it, or set 'clean'"));
        }
    }
    for (change, function, address, text) in due {
        if cx.test() {
            result.result = None;
        } else {
            demand(cx, function, args![&address, text])?;
        }
        result.changes.child(change).insert(address, vec![text]);
    }
    let verdict = if result.changes.is_empty() {
        "is already"
    } else if cx.test() {
        "would be"
    } else {
        "is now"
    };
    result.note(&format!("Host {name} {verdict} present at {}", ip.join(", ")));
    Ok(result)
}

fn absent(cx: &Cx, Absent { name, ip }: Absent) -> Result<StateResult> {
    let _file = super::hosts::lock(cx)?;
    let mut result = StateResult::ok("");
    for address in &ip {
        if !cx.call("hosts.has_pair", args![address, &name])?.is_truthy() {
            result.note(&format!("Host {name} ({address}) already absent"));
        } else if cx.test() {
            result.result = None;
            result.note(&format!("Host {name} ({address}) would be removed"));
        } else {
            demand(cx, "hosts.rm_host", args![address, &name])?;
            result.changes.insert("host", &name);
            result.note(&format!("Removed host {name} ({address})"));
        }
    }
    Ok(result)
}

fn only(cx: &Cx, Only { name, hostnames }: Only) -> Result<StateResult> {
    let _file = super::hosts::lock(cx)?;
    let old = system::texts(&cx.call("hosts.get_alias", args![&name])?).join(" ");
    let new = hostnames.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    if old == new {
        return Ok(StateResult::ok(format!("{name} already has just the names '{new}'")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Would change {name} from '{old}' to '{new}'")));
    }
    demand(cx, "hosts.set_host", args![&name, &new])?;
    Ok(StateResult::ok(format!("Changed {name} from '{old}' to '{new}'"))
        .with_changes(map! { name => map! { "old" => old, "new" => new } }))
}
