//! `iptables`: Linux's packet filter, through `iptables` and `ip6tables`.

mod rule;
mod saved;
mod states;

use super::firewall;
use crate::function::prelude::*;
use crate::tools::command::{self, Command, operand};
use crate::tools::system::tool;

/// The exit status for a lack of rights or of the kernel's support, as against a rule that is not there.
const OUT_OF_REACH: [i32; 2] = [3, 4];

pub fn register(module: &mut Module) {
    module.state_facts = firewall::FACTS;
    module.function("version", version, "Returns the version of iptables.");
    module.function("build_rule", rule::build, "Returns the options that keywords stand for.");
    module.function("check", check, "Whether a chain has a rule.");
    module.function("check_chain", check_chain, "Whether a table has a chain.");
    module.function("new_chain", |cx, args: Chain| args.run(cx, "-N", &[]).map(|_| true), "Makes a chain.");
    module.function(
        "delete_chain",
        |cx, args: Chain| args.run(cx, "-X", &[]).map(|_| true),
        "Deletes an empty chain.",
    );
    module.function("append", append, "Adds a rule at the end of a chain. False if the chain has it.");
    module.function("insert", insert, "Adds a rule at a position. False if the chain has it.");
    module.function("delete", delete, "Deletes a rule, by its text or its position.");
    module.function("flush", flush, "Deletes the rules of a chain, or of a whole table.");
    module.function("set_policy", set_policy, "Sets what a chain does when no rule applies.");
    saved::register(module);
    states::register(module);
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    V4,
    V6,
}

impl Family {
    fn program(self) -> &'static str {
        if self == Self::V6 { "ip6tables" } else { "iptables" }
    }

    fn command(self, table: &str) -> Result<Command> {
        Ok(tool(self.program()).args(["--wait", "-t", operand(table)?]))
    }
}

impl FromValue for Family {
    fn from_value(value: Value) -> Result<Self> {
        match &*value.text() {
            "ipv4" => Ok(Self::V4),
            "ipv6" => Ok(Self::V6),
            other => bail!("expected ipv4 or ipv6, found '{other}'"),
        }
    }
}

impl From<Family> for Value {
    fn from(family: Family) -> Self {
        if family == Family::V6 { "ipv6" } else { "ipv4" }.into()
    }
}

arguments! {
    struct OfFamily {
        family: Family = "ipv4",
    }

    struct Chain {
        table: String = "filter",
        chain: String,
        family: Family = "ipv4",
    }

    struct Rule {
        table: String = "filter",
        chain: String,
        rule: String,
        family: Family = "ipv4",
    }

    struct Insert {
        table: String = "filter",
        chain: String,
        /// From 1, or from -1 for the place of the last rule.
        position: i64,
        rule: String,
        family: Family = "ipv4",
    }

    struct Delete {
        table: String,
        chain: String,
        position: Option<u32>,
        rule: Option<String>,
        family: Family = "ipv4",
    }

    struct Flush {
        table: String = "filter",
        chain: String = "",
        family: Family = "ipv4",
    }

    struct Policy {
        table: String = "filter",
        chain: String,
        policy: String,
        family: Family = "ipv4",
    }
}

impl Chain {
    fn command(&self, action: &str, words: &[String]) -> Result<Command> {
        Ok(self.family.command(&self.table)?.args([action, operand(&self.chain)?]).args(words))
    }

    fn run(&self, cx: &Cx, action: &str, words: &[String]) -> Result<String> {
        self.command(action, words)?.read(cx)
    }

    /// What the program prints, or nothing if it does not find what it is asked about.
    fn ask(&self, cx: &Cx, action: &str, words: &[String]) -> Result<Option<String>> {
        let output = self.command(action, words)?.run(cx)?;
        if OUT_OF_REACH.contains(&output.retcode) || output.retcode < 0 {
            bail!("{} cannot read the rules: {}", self.family.program(), output.stderr.trim());
        }
        Ok(output.succeeded().then_some(output.stdout))
    }

    fn has(&self, cx: &Cx, rule: &[String]) -> Result<bool> {
        Ok(self.ask(cx, "-C", rule)?.is_some())
    }
}

fn words_of(rule: &str) -> Result<Vec<String>> {
    Some(command::split(rule)?).filter(|words| !words.is_empty()).context("the rule is empty")
}

fn version(cx: &Cx, OfFamily { family }: OfFamily) -> Result<String> {
    let said = tool(family.program()).arg("--version").read(cx)?;
    said.split_whitespace().nth(1).map(str::to_owned).context("iptables did not tell its version")
}

fn check(cx: &Cx, Rule { table, chain, rule, family }: Rule) -> Result<bool> {
    Chain { table, chain, family }.has(cx, &words_of(&rule)?)
}

fn check_chain(cx: &Cx, chain: Chain) -> Result<bool> {
    Ok(chain.ask(cx, "-S", &[])?.is_some())
}

fn append(cx: &Cx, Rule { table, chain, rule, family }: Rule) -> Result<bool> {
    let (chain, rule) = (Chain { table, chain, family }, words_of(&rule)?);
    let _firewall = cx.lock(firewall::LOCK)?;
    if chain.has(cx, &rule)? { Ok(false) } else { chain.run(cx, "-A", &rule).map(|_| true) }
}

fn insert(cx: &Cx, Insert { table, chain, mut position, rule, family }: Insert) -> Result<Value> {
    let (chain, mut words) = (Chain { table, chain, family }, words_of(&rule)?);
    let _firewall = cx.lock(firewall::LOCK)?;
    if chain.has(cx, &words)? {
        return Ok(false.into());
    }
    if position < 0 {
        let count = chain.run(cx, "-S", &[])?.lines().filter(|line| line.starts_with("-A ")).count();
        position = (count as i64 + position + 1).max(1);
    }
    words.insert(0, position.to_string());
    chain.run(cx, "-I", &words).map(Value::from)
}

fn delete(cx: &Cx, Delete { table, chain, position, rule, family }: Delete) -> Result<String> {
    let words = match (position, rule) {
        (Some(position), None) => vec![position.to_string()],
        (None, Some(rule)) => words_of(&rule)?,
        _ => bail!("give either a position or a rule"),
    };
    Chain { table, chain, family }.run(cx, "-D", &words)
}

fn flush(cx: &Cx, Flush { table, chain, family }: Flush) -> Result<String> {
    if chain.is_empty() {
        return family.command(&table)?.arg("-F").read(cx);
    }
    Chain { table, chain, family }.run(cx, "-F", &[])
}

fn set_policy(cx: &Cx, Policy { table, chain, policy, family }: Policy) -> Result<String> {
    Chain { table, chain, family }.run(cx, "-P", &[operand(&policy)?.to_owned()])
}
