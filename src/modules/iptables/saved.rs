//! The format of `iptables-save`, and the file that the rules are loaded from at boot.

use std::path::PathBuf;

use lang::pattern::Regex;

use super::{Chain, Family, OfFamily};
use crate::function::prelude::*;
use crate::tools::command;
use crate::tools::files::{self, Access};
use crate::tools::system::{self, Lines, texts, tool};

/// Salt's names for the options that `iptables-save` writes in short.
const LONG_NAMES: [(&str, &str); 14] = [
    ("A", "append"),
    ("p", "protocol"),
    ("s", "source"),
    ("d", "destination"),
    ("j", "jump"),
    ("g", "goto"),
    ("i", "in-interface"),
    ("o", "out-interface"),
    ("f", "fragment"),
    ("m", "match"),
    ("sport", "source_port"),
    ("dport", "destination_port"),
    ("sports", "source-ports"),
    ("dports", "destination-ports"),
];

pub fn register(module: &mut Module) {
    module.function("save", save, "Writes the rules to the file that is loaded at boot, or to another.");
    module.function(
        "get_rules",
        |cx, OfFamily { family }| parse(&dump(cx, family)?),
        "Returns the rules in force, by table and chain.",
    );
    module.function("get_saved_rules", read, "Returns the saved rules, by table and chain.");
    module.function(
        "get_policy",
        |cx, Chain { table, chain, family }| Ok(policy(&parse(&dump(cx, family)?)?, &table, &chain)),
        "Returns a chain's policy.",
    );
    module.function(
        "get_saved_policy",
        |cx, SavedPolicy { table, chain, conf_file, family }| {
            Ok(policy(&read(cx, Saved { conf_file, family })?, &table, &chain))
        },
        "Returns a chain's saved policy.",
    );
}

arguments! {
    struct Save {
        filename: Option<PathBuf>,
        family: Family = "ipv4",
    }

    struct Saved {
        conf_file: Option<PathBuf>,
        family: Family = "ipv4",
    }

    struct SavedPolicy {
        table: String = "filter",
        chain: String,
        conf_file: Option<PathBuf>,
        family: Family = "ipv4",
    }
}

fn file(cx: &Cx, named: Option<PathBuf>, family: Family) -> Result<PathBuf> {
    if let Some(named) = named {
        return Ok(named);
    }
    let [four, six] = match &*system::family(cx)? {
        "Debian" => ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"],
        "RedHat" => ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"],
        "Arch" | "Void" => ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"],
        "Gentoo" => ["/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"],
        "Alpine" => ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"],
        other => bail!("saltern does not know where {other} keeps the rules of iptables; name a file"),
    };
    Ok(if family == Family::V6 { six } else { four }.into())
}

fn dump(cx: &Cx, family: Family) -> Result<String> {
    tool(&format!("{}-save", family.program())).read_whole(cx)
}

/// The rules in force, without the lines that match one of the option `iptables.save_filters`.
fn to_be_saved(cx: &Cx, family: Family) -> Result<String> {
    let patterns = cx.call("config.option", args!["iptables.save_filters", Value::List(Vec::new())])?;
    let filters: Result<Vec<_>> = texts(&patterns).iter().map(|pattern| Regex::new(pattern)).collect();
    let filters = filters.context("iptables.save_filters")?;
    let mut kept = String::new();
    'lines: for line in dump(cx, family)?.trim_end().split_inclusive('\n') {
        for filter in &filters {
            if filter.search(line)?.is_some() {
                continue 'lines;
            }
        }
        kept.push_str(line);
    }
    Ok(kept + "\n")
}

fn save(cx: &Cx, Save { filename, family }: Save) -> Result<String> {
    let path = file(cx, filename, family)?;
    let _firewall = cx.lock(super::firewall::LOCK)?;
    let rules = to_be_saved(cx, family)?;
    path.parent().map_or(Ok(()), |folder| files::create_dirs(cx, folder, Access::default()))?;
    files::replace(cx, &path, rules.as_bytes())?;
    Ok(format!("Wrote 1 lines to \"{}\"", path.display()))
}

/// Whether saving would change no more than dates and counters.
pub(super) fn is_current(cx: &Cx, named: Option<PathBuf>, family: Family) -> Result<bool> {
    fn essence(line: &str) -> Option<&str> {
        match line.chars().next()? {
            '#' => None,
            ':' => line.split(" [").next(),
            _ => Some(line),
        }
    }
    let saved = Lines::read(file(cx, named, family)?)?;
    Ok(saved.iter().filter_map(|line| essence(line)).eq(to_be_saved(cx, family)?.lines().filter_map(essence)))
}

fn read(cx: &Cx, Saved { conf_file, family }: Saved) -> Result<Map> {
    let path = file(cx, conf_file, family)?;
    parse(&lang::text::read(&path)?).with_context(|| path.display().to_string())
}

fn policy(tables: &Map, table: &str, chain: &str) -> Option<Value> {
    tables.get(table)?.get(chain)?.get("policy").cloned()
}

fn parse(text: &str) -> Result<Map> {
    let (mut tables, mut table) = (Map::new(), "");
    for (index, line) in text.lines().enumerate() {
        if let Some(name) = line.strip_prefix('*') {
            table = name.trim();
            tables.insert(table, Map::new());
        } else if let Some(chain) = line.strip_prefix(':') {
            let mut words = chain.split_whitespace();
            let (name, policy) = (words.next(), words.next());
            let counters = words.next().and_then(|it| it.trim_matches(['[', ']']).split_once(':'));
            let (packets, bytes) = counters.unwrap_or(("0", "0"));
            let chain = map! {
                "policy" => policy, "packet count" => packets, "byte count" => bytes,
                "rules" => Value::List(Vec::new()), "rules_comment" => Map::new(),
            };
            tables.child(table).insert(name, chain);
        } else if line.starts_with("-A") {
            let mut rule = parse_rule(line).with_context(|| format!("line {}", index + 1))?;
            let first = |values: Option<&Value>| values?.as_items().first().cloned();
            let chain = tables.child(table).child(first(rule.remove("append").as_ref()));
            if let Some(comment) = first(rule.get("comment")) {
                chain.child("rules_comment").insert(comment, rule.clone());
            }
            push(chain.entry("rules"), rule.into());
        }
    }
    Ok(tables)
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::List(items) => items.push(item),
        other => *other = Value::List(vec![item]),
    }
}

/// Each option with a list of its values. A negated one's begins with `!`.
fn parse_rule(line: &str) -> Result<Map> {
    let (mut rule, mut words) = (Map::new(), command::split(line)?.into_iter().peekable());
    while let Some(mut option) = words.next() {
        let mut value = Vec::new();
        if option == "!" {
            value.push(std::mem::replace(&mut option, words.next().unwrap_or_default()));
        }
        value.extend(words.next_if(|_| option == "--comment"));
        value.extend(std::iter::from_fn(|| words.next_if(|word| word != "!" && !word.starts_with('-'))));
        let name = option.trim_start_matches('-');
        let name = LONG_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
        push(rule.entry(name), value.join(" ").into());
    }
    Ok(rule)
}
