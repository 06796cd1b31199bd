//! Turns a state's keywords into a rule, and tells whether two rules mean the same.

use super::nft::Family;
use crate::function::is_global;
use crate::function::prelude::*;
use crate::tools::system::{comma_list, texts};

/// Keywords of iptables rules that select nothing, and that Salt's examples carry over.
const IDLE: [&str; 4] = ["name", "save", "match", "comment"];

arguments! {
    pub struct Build {
        table: Option<String>,
        chain: Option<String>,
        /// With `full`: `add`, `insert` or `delete`.
        command: Option<String>,
        position: String = "",
        /// Return a whole command line.
        full: bool = false,
        family: Family = "ipv4",
        options: Keywords,
    }
}

pub fn build(_: &Cx, args: Build) -> Result<Map> {
    let mut rule = statements(args.options.0, args.family)?;
    if args.full {
        let (Some(table), Some(chain), Some(verb)) = (args.table, args.chain, args.command) else {
            bail!("'full' needs a table, a chain and a command");
        };
        let verb = verb.to_lowercase();
        let is_placed = verb == "insert" && !args.position.is_empty();
        let position = if is_placed { format!("position {} ", args.position) } else { String::new() };
        rule = format!("nft {verb} rule {} {table} {chain} {position}{rule}", args.family.0);
    }
    Ok(map! { "comment" => "Successfully built rule", "rule" => rule, "result" => true })
}

pub fn statements(mut given: Map, family: Family) -> Result<String> {
    given.retain(|key, _| !is_global(&key.text()) && !IDLE.contains(&&*key.text()));
    let counts = given.remove("counter").is_some_and(|it| it != Value::Bool(false));
    let mut take = |keys: &[&str]| {
        let values: Vec<_> = keys.iter().filter_map(|key| given.remove(key)).collect();
        values.first().map(|value| texts(value).join(","))
    };
    let (protocol, mut parts) = (take(&["proto"]), Vec::new());
    for (key, selector) in [("if", "meta iifname"), ("of", "meta oifname")] {
        parts.extend(take(&[key]).map(|name| format!("{selector} {name}")));
    }
    let mut names_protocol = false;
    for (key, selector) in [
        ("connstate", "ct state"),
        ("icmp-type", "icmp type"),
        ("icmpv6-type", "icmpv6 type"),
        ("pkttype", "meta pkttype"),
    ] {
        let Some(set) = take(&[key]) else { continue };
        names_protocol |= key.starts_with("icmp");
        parts.push(format!("{selector} {{ {set} }}"));
    }
    parts.extend(counts.then(|| "counter".into()));
    for keys in [["saddr", "source"], ["daddr", "destination"]] {
        let Some(address) = take(&keys) else { continue };
        // The other families hold packets of both versions.
        let is_six = family.0 == "ip6" || (family.0 != "ip" && address.contains(':'));
        parts.push(format!("{} {} {address}", if is_six { "ip6" } else { "ip" }, keys[0]));
    }
    for key in ["dport", "sport", "dports", "sports"] {
        let Some(mut ports) = take(&[key]).map(|ports| ports.replace(':', "-")) else { continue };
        let protocol = protocol.as_ref().with_context(|| format!("'{key}' needs 'proto'"))?;
        if key.ends_with('s') {
            let mut listed = comma_list(&ports.into());
            listed.sort_by_key(|port| std::cmp::Reverse(port.parse::<u16>().ok()));
            ports = listed.join(", ");
        }
        names_protocol = true;
        parts.push(format!("{protocol} {} {{ {ports} }}", key.trim_end_matches('s')));
    }
    if let Some(protocol) = protocol.filter(|_| !names_protocol) {
        parts.insert(0, format!("meta l4proto {protocol}"));
    }
    parts.extend(take(&["target", "jump", "j"]));
    parts.extend(take(&["redirect-to", "to-port", "to-ports"]).map(|port| format!("redirect to {port}")));
    parts.extend(["to-source", "to-destination"].into_iter().filter_map(|key| take(&[key])));
    parts.extend(take(&["reject-with"]).map(|answer| format!("reject with {answer}")));
    // To pass over a condition would let more through than was meant.
    if let Some(key) = given.keys().next() {
        bail!("saltern does not support '{key}' in an nftables rule");
    }
    Ok(parts.join(" "))
}

/// A rule's words without what nft changes when it lists one: quotes, braces, and the order of a set.
pub fn canonical(rule: &str) -> Vec<String> {
    let rule = rule.replace(['{', '}', '"'], " ");
    let rule = rule.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let member = |text: &str| {
        text.strip_suffix(if text.contains(':') { "/128" } else { "/32" }).unwrap_or(text).to_owned()
    };
    let set = |word: &str| {
        let mut members: Vec<_> = word.split(',').map(member).collect();
        members.sort();
        members.join(",")
    };
    rule.split_whitespace().filter(|word| !["meta", "to"].contains(word)).map(set).collect()
}
