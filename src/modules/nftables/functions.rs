//! The `nftables` functions. Most return a `result` and a `comment`.

use std::path::PathBuf;

use super::nft::{self, FAMILIES, Family, Place, word};
use crate::function::prelude::*;
use crate::modules::firewall;
use crate::tools::files;
use crate::tools::system::tool;

pub fn register(module: &mut Module) {
    module.function("version", version, "Returns the version of nft.");
    module.function("list_tables", |cx, Of { family }| nft::tables(cx, family), "Returns a family's tables.");
    module.function("get_rules", |cx, Of { family }| listings(cx, family), "Returns each table as text.");
    module.function(
        "get_rules_json",
        |cx, Of { family }| nft::objects(cx, &format!("list ruleset {}", family.0)),
        "Returns a family's tables, chains and rules as data.",
    );
    module.function("get_saved_rules", saved_rules, "Returns the lines of the saved rules.");
    module.function("save", save, "Writes the tables of all families to a file, and returns its text.");
    module.function("check_table", |cx, it: Table| presence(&it.place(cx)?), "Whether a table exists.");
    module.function("check_chain", |cx, it: Chain| presence(&it.place(cx)?), "Whether a chain exists.");
    module.function("new_table", new_table, "Makes a table.");
    module.function("new_chain", new_chain, "Makes a chain. With a type, hook and priority, a base chain.");
    module.function("delete_table", |cx, it: Table| act(&it.place(cx)?, "delete"), "Deletes a table.");
    module.function("delete_chain", |cx, it: Chain| act(&it.place(cx)?, "delete"), "Deletes a chain.");
    module.function("flush", flush, "Deletes the rules of a chain, or of a whole table.");
    module.function("check", check, "Whether a chain has a rule.");
    module.function("get_rule_handle", handle, "Returns the number by which nft knows a rule.");
    module.function("append", append, "Adds a rule at the end of a chain, unless the chain has it.");
    module.function("insert", insert, "Adds a rule before another or before all, unless the chain has it.");
    module.function("delete", delete, "Deletes a rule, by its text or its handle.");
    module.function("get_policy", get_policy, "Returns a base chain's policy.");
    module.function("set_policy", set_policy, "Sets a base chain's policy. False if there is no such chain.");
}

arguments! {
    struct Of {
        family: Family = "ipv4",
    }

    struct Saved {
        conf_file: Option<PathBuf>,
    }

    struct Save {
        /// By default /etc/nftables, or salt-all-in-one.nft in it if that is a folder.
        filename: Option<PathBuf>,
        /// All families are saved, whichever is named.
        family: Family = "ipv4",
    }

    struct Table {
        table: String,
        family: Family = "ipv4",
    }

    struct Chain {
        table: String = "filter",
        chain: String,
        family: Family = "ipv4",
    }

    struct NewChain {
        table: String = "filter",
        chain: String,
        table_type: Option<String>,
        hook: Option<String>,
        priority: Option<String>,
        family: Family = "ipv4",
    }

    struct Flush {
        table: String = "filter",
        chain: String = "",
        family: Family = "ipv4",
    }

    struct Rule {
        table: String = "filter",
        chain: String,
        rule: String,
        family: Family = "ipv4",
    }

    struct Placed {
        table: String = "filter",
        chain: String,
        /// A rule's handle.
        position: Option<u64>,
        rule: Option<String>,
        family: Family = "ipv4",
    }

    struct Policy {
        table: String = "filter",
        chain: String,
        policy: String,
        family: Family = "ipv4",
    }
}

impl Table {
    fn place<'a>(&'a self, cx: &'a Cx) -> Result<Place<'a>> {
        Place::new(cx, self.family, &self.table, None)
    }
}

impl Chain {
    fn place<'a>(&'a self, cx: &'a Cx) -> Result<Place<'a>> {
        Place::new(cx, self.family, &self.table, Some(&self.chain))
    }
}

fn answer(result: bool, comment: String) -> Result<Map> {
    Ok(map! { "comment" => comment, "result" => result })
}

fn version(cx: &Cx, _: NoArgs) -> Result<String> {
    let said = tool("nft").arg("--version").read(cx)?;
    said.split_whitespace().nth(1).map(str::to_owned).context("nft did not tell its version")
}

fn listings(cx: &Cx, family: Family) -> Result<Vec<String>> {
    let listing = |table: &Value| {
        let script = format!("list table {} {}", family.0, Value::from(table.get("name")));
        Ok(nft::run(cx, &["--numeric"], &script)?.trim_end().to_owned())
    };
    nft::tables(cx, family)?.iter().map(listing).collect()
}

fn file(named: Option<PathBuf>) -> PathBuf {
    let path = named.unwrap_or_else(|| "/etc/nftables".into());
    if path.is_dir() { path.join("salt-all-in-one.nft") } else { path }
}

fn saved_rules(_: &Cx, Saved { conf_file }: Saved) -> Result<Value> {
    let text = lang::text::read(&file(conf_file))?;
    Ok(text.split_inclusive('\n').filter(|line| line.trim().starts_with(|first| first != '#')).collect())
}

fn save(cx: &Cx, Save { filename, family: _all }: Save) -> Result<String> {
    let _firewall = cx.lock(firewall::LOCK)?;
    let mut text = String::from("#! nft -f\n");
    for family in FAMILIES {
        text.extend(listings(cx, family)?.iter().flat_map(|table| ["\n", table]));
    }
    text.push('\n');
    files::replace(cx, &file(filename), text.as_bytes()).map(|()| text)
}

fn presence(place: &Place) -> Result<Map> {
    let exists = place.exists()?;
    answer(
        exists,
        format!("The {} {place} {}", place.kind(), if exists { "exists" } else { "does not exist" }),
    )
}

fn act(place: &Place, verb: &str) -> Result<Map> {
    if !place.exists()? {
        return presence(place);
    }
    place.act(verb, "")?;
    answer(true, format!("Had to {verb} the {} {place}", place.kind()))
}

fn new_table(cx: &Cx, table: Table) -> Result<Map> {
    let place = table.place(cx)?;
    place.act("add", "").and_then(|()| presence(&place))
}

fn new_chain(cx: &Cx, args: NewChain) -> Result<Map> {
    let place = Place::new(cx, args.family, &args.table, Some(&args.chain))?;
    let base = match (&args.table_type, &args.hook, &args.priority) {
        (None, None, None) => String::new(),
        (Some(kind), Some(hook), Some(priority)) if !priority.contains([';', '}']) => {
            format!("{{ type {} hook {} priority {priority}; }}", word(kind)?, word(hook)?)
        }
        _ => bail!("a base chain needs a table_type, a hook and a priority"),
    };
    if place.exists()? {
        return answer(false, format!("The chain {place} already exists"));
    }
    place.act("add", &base).and_then(|()| presence(&place))
}

fn flush(cx: &Cx, Flush { table, chain, family }: Flush) -> Result<Map> {
    act(&Place::new(cx, family, &table, Some(&*chain).filter(|it| !it.is_empty()))?, "flush")
}

fn lacks(place: &Place, rule: &str) -> Result<Map> {
    answer(false, format!("The chain {place} does not have '{rule}'"))
}

fn check(cx: &Cx, Rule { table, chain, rule, family }: Rule) -> Result<Map> {
    let place = Place::new(cx, family, &table, Some(&chain))?;
    if place.handles_of(&rule)?.is_empty() {
        return lacks(&place, &rule);
    }
    answer(true, format!("The chain {place} has '{rule}'"))
}

fn handle(cx: &Cx, Rule { table, chain, rule, family }: Rule) -> Result<Map> {
    let place = Place::new(cx, family, &table, Some(&chain))?;
    let found = place.handles_of(&rule)?;
    found.first().map_or_else(|| lacks(&place, &rule), |it| Ok(map! { "result" => true, "handle" => it }))
}

fn put(place: &Place, verb: &str, position: Option<u64>, rule: &str) -> Result<Map> {
    let _firewall = place.cx.lock(firewall::LOCK)?;
    let is_new = place.put_rule(verb, position, rule)?;
    answer(is_new, format!("The chain {place} {} has '{rule}'", if is_new { "now" } else { "already" }))
}

fn append(cx: &Cx, Rule { table, chain, rule, family }: Rule) -> Result<Map> {
    put(&Place::new(cx, family, &table, Some(&chain))?, "add", None, &rule)
}

fn insert(cx: &Cx, Placed { table, chain, position, rule, family }: Placed) -> Result<Map> {
    let rule = rule.context("the argument 'rule' is missing")?;
    put(&Place::new(cx, family, &table, Some(&chain))?, "insert", position.filter(|it| *it > 0), &rule)
}

fn delete(cx: &Cx, Placed { table, chain, position, rule, family }: Placed) -> Result<Map> {
    let (place, _firewall) = (Place::new(cx, family, &table, Some(&chain))?, cx.lock(firewall::LOCK)?);
    let handles = match (position, &rule) {
        (Some(handle), None) => vec![handle.to_string()],
        (None, Some(rule)) => place.handles_of(rule)?,
        _ => bail!("give either a position or a rule"),
    };
    if handles.is_empty() {
        return lacks(&place, &rule.unwrap_or_default());
    }
    handles.iter().try_for_each(|handle| place.delete_rule(handle))?;
    answer(true, format!("Deleted the rule {} of {place}", handles.join(", ")))
}

fn get_policy(cx: &Cx, chain: Chain) -> Result<Option<Value>> {
    Ok(chain.place(cx)?.find()?.and_then(|found| found.get("policy").cloned()))
}

fn set_policy(cx: &Cx, Policy { table, chain, policy, family }: Policy) -> Result<bool> {
    let place = Place::new(cx, family, &table, Some(&chain))?;
    if place.find()?.is_none_or(|found| found.get("hook").is_none()) {
        return Ok(false);
    }
    place.act("add", &format!("{{ policy {}; }}", word(&policy)?)).map(|()| true)
}
