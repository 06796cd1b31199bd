//! The `nftables` states.

use std::path::PathBuf;

use super::nft::Family;
use crate::function::prelude::*;
use crate::modules::firewall::{self, Save, change};
use crate::tools::system::demand;

pub fn register(module: &mut Module) {
    module
        .state("append", |cx, args| add(cx, args, "append"), "Adds a missing rule to a chain's end.")
        .previews(preview);
    module
        .state("insert", |cx, args| add(cx, args, "insert"), "Adds a missing rule before others.")
        .previews(preview);
    module.state("delete", delete, "Makes sure that a chain lacks a rule.").previews(preview);
    module.state("table_present", table_present, "Makes sure that a table exists.").lenient();
    module.state("table_absent", table_absent, "Deletes a table with all that it holds.").lenient();
    module.state("chain_present", chain_present, "Makes sure that a table has a chain.");
    module.state("chain_absent", chain_absent, "Deletes a chain with its rules.");
    module.state("set_policy", set_policy, "Makes sure that a base chain has a policy.").lenient();
    module.state("flush", flush, "Deletes the rules of a chain or a table, on every run.").lenient();
}

arguments! {
    struct Rule {
        name: String,
        family: Family = "ipv4",
        table: String = "filter",
        chain: String,
        /// The handle of the rule to insert before, or to delete.
        position: Option<u64>,
        /// True for /etc/nftables, or a path.
        save: Save,
        options: Keywords,
    }

    struct Table {
        name: String,
        family: Family = "ipv4",
        save: Save,
    }

    struct ChainPresent {
        name: String,
        table: String = "filter",
        table_type: Option<Value>,
        hook: Option<Value>,
        priority: Option<Value>,
        family: Family = "ipv4",
    }

    struct ChainAbsent {
        name: String,
        table: String = "filter",
        family: Family = "ipv4",
    }

    struct Policy {
        name: String,
        table: String = "filter",
        family: Family = "ipv4",
        chain: String,
        policy: String,
        save: Save,
        save_filename: Option<PathBuf>,
    }

    struct Flush {
        name: String,
        family: Family = "ipv4",
        /// Succeed if the table or the chain does not exist.
        ignore_absence: bool = false,
        table: String = "filter",
        chain: String = "",
        save: Save,
    }
}

/// The `result` of one of the module's functions.
fn holds(cx: &Cx, function: &str, args: Args) -> Result<bool> {
    Ok(cx.call(&format!("nftables.{function}"), args)?.get("result").is_some_and(Value::is_truthy))
}

fn perform(cx: &Cx, function: &str, args: Args) -> Result<()> {
    let answer = Map::from_value(cx.call(&format!("nftables.{function}"), args)?)?;
    if answer.flag("result") {
        Ok(())
    } else {
        Err(Error::new(answer.get_str("comment").unwrap_or_default()))
    }
}

fn saved(cx: &Cx, save: &Save, mut report: StateResult) -> StateResult {
    if let (Save::To(file), false) = (save, report.changes.is_empty()) {
        firewall::note_saving(&mut report, cx.call("nftables.save", args![file.clone()]));
    }
    report
}

impl Rule {
    fn text(&self, cx: &Cx) -> Result<String> {
        let mut given = args![; "family" => self.family];
        given.keywords.extend(self.options.0.clone());
        Ok(Value::from(cx.call("nftables.build_rule", given)?.get("rule")).to_string())
    }
}

fn preview(_: &Cx, args: Rule) -> Result<()> {
    super::rule::statements(args.options.0, args.family).map(drop)
}

fn add(cx: &Cx, args: Rule, function: &str) -> Result<StateResult> {
    let (Rule { name, family, table, chain, .. }, rule) = (&args, args.text(cx)?);
    let _firewall = cx.lock(firewall::LOCK)?;
    let mut call = args![table, chain; "rule" => &rule, "family" => *family];
    let settled = StateResult::ok(format!("{chain} already has '{rule}'"));
    if holds(cx, "check", call.clone())? {
        return Ok(settled);
    }
    call.keywords.extend((function == "insert").then_some(("position", args.position)));
    let mut is_new = true;
    let report = change(cx, name, &format!("{function} '{rule}' in {chain}"), || {
        holds(cx, function, call).map(|added| is_new = added)
    })?;
    Ok(if is_new { saved(cx, &args.save, report) } else { settled })
}

fn delete(cx: &Cx, args: Rule) -> Result<StateResult> {
    let (Rule { name, family, table, chain, .. }, rule) = (&args, args.text(cx)?);
    let _firewall = cx.lock(firewall::LOCK)?;
    let mut call = args![table, chain; "family" => *family];
    let action = if rule.is_empty() {
        let handle = args.position.context("give a rule or a position")?;
        let objects = cx.call("nftables.get_rules_json", args![*family])?;
        let mut rules = objects.as_items().iter().filter_map(|object| object.get("rule"));
        let wanted = map! { "table" => table, "chain" => chain, "handle" => handle };
        if !rules.any(|rule| wanted.iter().all(|(key, value)| rule.get(&key.text()) == Some(value))) {
            return Ok(StateResult::ok(format!("{chain} has no rule {handle}")));
        }
        call.keywords.insert("position", handle);
        format!("delete the rule {handle} of {chain}")
    } else {
        call.keywords.insert("rule", &rule);
        if !holds(cx, "check", call.clone())? {
            return Ok(StateResult::ok(format!("{chain} does not have '{rule}'")));
        }
        format!("delete '{rule}' from {chain}")
    };
    Ok(saved(cx, &args.save, change(cx, name, &action, || perform(cx, "delete", call))?))
}

fn table_present(cx: &Cx, Table { name, family, save }: Table) -> Result<StateResult> {
    let _firewall = cx.lock(firewall::LOCK)?;
    if holds(cx, "check_table", args![&name, family])? {
        return Ok(StateResult::ok(format!("The table {name} already exists")));
    }
    let make = || perform(cx, "new_table", args![&name, family]);
    Ok(saved(cx, &save, change(cx, &name, &format!("make the table {name}"), make)?))
}

fn table_absent(cx: &Cx, Table { name, family, save }: Table) -> Result<StateResult> {
    let _firewall = cx.lock(firewall::LOCK)?;
    if !holds(cx, "check_table", args![&name, family])? {
        return Ok(StateResult::ok(format!("There is no table {name}")));
    }
    let delete = || perform(cx, "delete_table", args![&name, family]);
    Ok(saved(cx, &save, change(cx, &name, &format!("delete the table {name}"), delete)?))
}

fn chain_present(cx: &Cx, args: ChainPresent) -> Result<StateResult> {
    let ChainPresent { name, table, table_type, hook, priority, family } = args;
    let _firewall = cx.lock(firewall::LOCK)?;
    if holds(cx, "check_chain", args![&table, &name, family])? {
        return Ok(StateResult::ok(format!("The table {table} already has the chain {name}")));
    }
    change(cx, &name, &format!("make the chain {name}"), || {
        perform(cx, "new_chain", args![table, &name, table_type, hook, priority, family])
    })
}

fn chain_absent(cx: &Cx, ChainAbsent { name, table, family }: ChainAbsent) -> Result<StateResult> {
    let _firewall = cx.lock(firewall::LOCK)?;
    if !holds(cx, "check_chain", args![&table, &name, family])? {
        return Ok(StateResult::ok(format!("The table {table} has no chain {name}")));
    }
    // The kernel deletes the rules with it, or else, if a rule jumps to it, nothing.
    change(cx, &name, &format!("delete the chain {name}"), || {
        perform(cx, "delete_chain", args![table, &name, family])
    })
}

fn set_policy(cx: &Cx, args: Policy) -> Result<StateResult> {
    let Policy { name, table, family, chain, policy, save, save_filename } = args;
    let (policy, _firewall) = (policy.to_lowercase(), cx.lock(firewall::LOCK)?);
    if cx.call("nftables.get_policy", args![&table, &chain, family])? == *policy {
        return Ok(StateResult::ok(format!("The policy of {chain} is already {policy}")));
    }
    let report = change(cx, &name, &format!("set the policy of {chain} to {policy}"), || {
        demand(cx, "nftables.set_policy", args![&table, &chain, &policy, family])
            .context("only a base chain has one")
    })?;
    Ok(saved(cx, &if save == Save::To(None) { Save::To(save_filename) } else { save }, report))
}

fn flush(cx: &Cx, Flush { name, family, ignore_absence, table, chain, save }: Flush) -> Result<StateResult> {
    let _firewall = cx.lock(firewall::LOCK)?;
    let report = change(cx, &name, format!("flush {table} {chain}").trim_end(), || {
        let call = args![&table, &chain, family];
        if ignore_absence { holds(cx, "flush", call).map(drop) } else { perform(cx, "flush", call) }
    })?;
    Ok(saved(cx, &save, report))
}
