//! The `iptables` states.

use super::{Family, saved};
use crate::function::bind_keywords;
use crate::function::prelude::*;
use crate::modules::firewall::{self, Save, change};

pub fn register(module: &mut Module) {
    module
        .state("append", |cx, args| rules(cx, args, Action::Append), "Adds a missing rule to a chain's end.")
        .previews(preview);
    module
        .state("insert", |cx, args| rules(cx, args, Action::Insert), "Adds a missing rule at a position.")
        .previews(preview);
    module
        .state("delete", |cx, args| rules(cx, args, Action::Delete), "Makes sure that a chain lacks a rule.")
        .previews(preview);
    module.state("chain_present", chain_present, "Makes sure that a table has a chain.");
    module.state("chain_absent", chain_absent, "Deletes a chain with its rules.");
    module.state("set_policy", set_policy, "Makes sure that a chain has a policy.").lenient();
    module.state("flush", flush, "Deletes the rules of a chain or a table, on every run.").lenient();
}

arguments! {
    struct Rule {
        name: String,
        table: String = "filter",
        family: Family = "ipv4",
        chain: Option<String>,
        position: Option<i64>,
        /// True for the file that is loaded at boot, or a path.
        save: Save,
        /// Several rules, each with the arguments of a state. The state's own are their defaults.
        rules: Option<Vec<Map>>,
        options: Keywords,
    }

    struct Chain {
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
    }

    struct Flush {
        name: String,
        table: String = "filter",
        family: Family = "ipv4",
        chain: String = "",
        save: Save,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Append,
    Insert,
    Delete,
}

/// Saves the rules if the file lags behind them, which also makes up for a run that was cut short.
fn save(cx: &Cx, report: &mut StateResult, save: &Save, family: Family) {
    let Save::To(file) = save else { return };
    if !cx.test() && !saved::is_current(cx, file.clone(), family).unwrap_or(false) {
        firewall::note_saving(report, cx.call("iptables.save", args![file.clone(), family]));
    }
}

impl Rule {
    fn apply(&self, cx: &Cx, action: Action) -> Result<StateResult> {
        let Self { name, table, family, position, .. } = self;
        let chain = self.chain.as_ref().context("the argument 'chain' is missing")?;
        let keywords = self.options.0.clone();
        let rule = cx.call("iptables.build_rule", Args { positional: Vec::new(), keywords })?.to_string();
        let call = |function, args| cx.call(function, args).map(drop);
        if let (Action::Delete, Some(position), "") = (action, *position, &*rule) {
            return change(cx, name, &format!("delete rule {position} of {chain}"), || {
                call("iptables.delete", args![table, chain, position; "family" => *family])
            });
        }
        let is_there = cx.call("iptables.check", args![table, chain, &rule, *family])? == Value::Bool(true);
        match (action, is_there) {
            (Action::Delete, false) => Ok(StateResult::ok(format!("{chain} does not have '{rule}'"))),
            (Action::Delete, true) => change(cx, name, &format!("delete '{rule}' from {chain}"), || {
                call("iptables.delete", args![table, chain; "rule" => &rule, "family" => *family])
            }),
            (_, true) => Ok(StateResult::ok(format!("{chain} already has '{rule}'"))),
            (Action::Append, false) => change(cx, name, &format!("append '{rule}' to {chain}"), || {
                call("iptables.append", args![table, chain, &rule, *family])
            }),
            (Action::Insert, false) => {
                let position = position.context("the argument 'position' is missing")?;
                change(cx, name, &format!("insert '{rule}' into {chain}"), || {
                    call("iptables.insert", args![table, chain, position, &rule, *family])
                })
            }
        }
    }

    fn listed(&self, own: &Map) -> Result<Self> {
        let mut keywords = map! {
            "name" => &self.name, "table" => &self.table, "family" => self.family,
            "chain" => self.chain.clone(), "position" => self.position,
        };
        keywords.extend(self.options.0.iter().chain(own));
        let rule: Self = bind_keywords("a rule of 'rules'", keywords, &["rules"])?;
        Ok(if own.contains("save") { rule } else { Self { save: self.save.clone(), ..rule } })
    }
}

fn preview(_: &Cx, args: Rule) -> Result<()> {
    let judge = |rule: Rule| {
        rule.chain.context("the argument 'chain' is missing")?;
        super::rule::options(rule.options.0).map(drop)
    };
    match &args.rules {
        Some(listed) => listed.iter().try_for_each(|own| judge(args.listed(own)?)),
        None => judge(args),
    }
}

fn rules(cx: &Cx, args: Rule, action: Action) -> Result<StateResult> {
    let _firewall = cx.lock(firewall::LOCK)?;
    let needs_saving = |report: &StateResult| action != Action::Delete || !report.changes.is_empty();
    let Some(listed) = &args.rules else {
        let mut report = args.apply(cx, action)?;
        if needs_saving(&report) {
            save(cx, &mut report, &args.save, args.family);
        }
        return Ok(report);
    };
    let listed: Vec<Rule> = listed.iter().map(|own| args.listed(own)).collect::<Result<_>>()?;
    let (mut report, mut changed, mut files) = (StateResult::ok(""), Vec::new(), Vec::new());
    for rule in &listed {
        let mut one = rule.apply(cx, action).unwrap_or_else(|error| StateResult::failed(error.to_string()));
        report.note(&one.comment);
        if one.result != Some(true) {
            report.result = one.result;
        }
        // A rule that drops must not come into force without the one before it that accepts.
        if one.has_failed() {
            break;
        }
        if needs_saving(&one) && !files.contains(&(&rule.save, rule.family)) {
            files.push((&rule.save, rule.family));
        }
        changed.extend(one.changes.remove("locale"));
    }
    report.changes.extend((!changed.is_empty()).then_some(("locale", changed)));
    files.into_iter().for_each(|(file, family)| save(cx, &mut report, file, family));
    Ok(report)
}

impl Chain {
    fn call(&self, cx: &Cx, function: &str) -> Result<Value> {
        cx.call(function, args![&self.table, &self.name, self.family])
    }
}

fn chain_present(cx: &Cx, chain: Chain) -> Result<StateResult> {
    let (Chain { name, table, .. }, _firewall) = (&chain, cx.lock(firewall::LOCK)?);
    if chain.call(cx, "iptables.check_chain")?.is_truthy() {
        return Ok(StateResult::ok(format!("The table {table} already has the chain {name}")));
    }
    change(cx, name, &format!("make the chain {name}"), || chain.call(cx, "iptables.new_chain").map(drop))
}

fn chain_absent(cx: &Cx, chain: Chain) -> Result<StateResult> {
    let (Chain { name, table, family }, _firewall) = (&chain, cx.lock(firewall::LOCK)?);
    if !chain.call(cx, "iptables.check_chain")?.is_truthy() {
        return Ok(StateResult::ok(format!("The table {table} has no chain {name}")));
    }
    change(cx, name, &format!("delete the chain {name}"), || {
        // Or a chain that can't be deleted would be left in force without its rules.
        let rules = family.command(table)?.arg("-S").read(cx)?;
        let uses = [["-P", name], ["-j", name], ["-g", name]];
        let is_use = |line: &&str| {
            line.split(' ').collect::<Vec<_>>().windows(2).any(|pair| uses.iter().any(|it| it == pair))
        };
        if let Some(line) = rules.lines().find(is_use) {
            bail!("it is in use: {line}");
        }
        chain.call(cx, "iptables.flush")?;
        chain.call(cx, "iptables.delete_chain").map(drop)
    })
}

fn set_policy(cx: &Cx, args: Policy) -> Result<StateResult> {
    let (Policy { name, table, family, chain, policy, .. }, _firewall) = (&args, cx.lock(firewall::LOCK)?);
    if cx.call("iptables.get_policy", args![table, chain, *family])? == **policy {
        return Ok(StateResult::ok(format!("The policy of {chain} is already {policy}")));
    }
    let mut report = change(cx, name, &format!("set the policy of {chain} to {policy}"), || {
        cx.call("iptables.set_policy", args![table, chain, policy, *family]).map(drop)
    })?;
    save(cx, &mut report, &args.save, *family);
    Ok(report)
}

fn flush(cx: &Cx, args: Flush) -> Result<StateResult> {
    let (Flush { name, table, family, chain, .. }, _firewall) = (&args, cx.lock(firewall::LOCK)?);
    let mut report = change(cx, name, format!("flush {table} {chain}").trim_end(), || {
        cx.call("iptables.flush", args![table, chain, *family]).map(drop)
    })?;
    save(cx, &mut report, &args.save, *family);
    Ok(report)
}
