//! Asks `nft` about tables, chains and rules, and has it change them.

use std::fmt;

use super::rule::canonical;
use crate::function::prelude::*;
use crate::tools::system::{one_line, tool};

/// A family by nft's name for it.
#[derive(Clone, Copy)]
pub struct Family(pub &'static str);

pub const FAMILIES: [Family; 6] =
    [Family("ip"), Family("ip6"), Family("inet"), Family("arp"), Family("bridge"), Family("netdev")];

impl FromValue for Family {
    fn from_value(value: Value) -> Result<Self> {
        let given = value.text();
        let name = match &*given {
            "ipv4" | "ip4" => "ip",
            "ipv6" => "ip6",
            other => other,
        };
        FAMILIES.into_iter().find(|it| it.0 == name).with_context(|| format!("there is no family '{name}'"))
    }
}

impl From<Family> for Value {
    fn from(family: Family) -> Self {
        family.0.into()
    }
}

/// Checks that nft, which reads its arguments as a script, takes this for one word.
pub fn word(text: &str) -> Result<&str> {
    if text.is_empty() || !text.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it)) {
        bail!("{text:?} is not a valid name for nft");
    }
    Ok(text)
}

pub fn run(cx: &Cx, flags: &[&str], script: &str) -> Result<String> {
    tool("nft").args(flags).args(["--", one_line(script)?]).read_whole(cx)
}

/// The objects of a listing in JSON, each under the name of its kind.
pub fn objects(cx: &Cx, listing: &str) -> Result<Vec<Value>> {
    let listed = lang::json::load(&run(cx, &["--json", "--numeric"], listing)?, "the output of nft")?;
    Ok(listed.get("nftables").map(Value::as_items).unwrap_or_default().to_vec())
}

pub fn tables(cx: &Cx, family: Family) -> Result<Vec<Value>> {
    let listed = objects(cx, &format!("list tables {}", family.0))?;
    Ok(listed.iter().filter_map(|object| object.get("table").cloned()).collect())
}

/// A table, or a chain in one. It is shown as nft's commands name it.
pub struct Place<'a> {
    pub cx: &'a Cx,
    family: Family,
    table: &'a str,
    chain: Option<&'a str>,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.family.0, self.table)?;
        self.chain.map_or(Ok(()), |chain| write!(out, " {chain}"))
    }
}

impl<'a> Place<'a> {
    pub fn new(cx: &'a Cx, family: Family, table: &'a str, chain: Option<&'a str>) -> Result<Self> {
        Ok(Self { cx, family, table: word(table)?, chain: chain.map(word).transpose()? })
    }

    pub fn kind(&self) -> &'static str {
        if self.chain.is_some() { "chain" } else { "table" }
    }

    /// What nft tells of it, if it exists.
    pub fn find(&self) -> Result<Option<Value>> {
        let has = |object: &Value, key, name: &str| object.get(key).is_some_and(|it| it == name);
        let Some(chain) = self.chain else {
            return Ok(tables(self.cx, self.family)?.into_iter().find(|it| has(it, "name", self.table)));
        };
        let listed = objects(self.cx, &format!("list chains {}", self.family.0))?;
        let mut chains = listed.iter().filter_map(|object| object.get("chain"));
        Ok(chains.find(|it| has(it, "table", self.table) && has(it, "name", chain)).cloned())
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.find()?.is_some())
    }

    /// Runs `add`, `delete` or `flush` on it.
    pub fn act(&self, verb: &str, rest: &str) -> Result<()> {
        run(self.cx, &[], &format!("{verb} {} {self} {rest}", self.kind())).map(drop)
    }

    /// The handles of the chain's rules that mean the same as this one.
    pub fn handles_of(&self, rule: &str) -> Result<Vec<String>> {
        if !self.exists()? {
            return Ok(Vec::new());
        }
        let wanted = canonical(rule);
        let listing = run(self.cx, &["--handle", "--stateless"], &format!("list chain {self}"))?;
        let rules = listing.lines().filter_map(|line| line.rsplit_once(" # handle "));
        Ok(rules.filter(|(rule, _)| canonical(rule) == wanted).map(|(_, handle)| handle.into()).collect())
    }

    /// Runs `add` or `insert`, unless the chain has the rule. Tells whether it was new.
    pub fn put_rule(&self, verb: &str, position: Option<u64>, rule: &str) -> Result<bool> {
        if !self.handles_of(rule)?.is_empty() {
            return Ok(false);
        }
        let position = position.map(|handle| format!("position {handle} ")).unwrap_or_default();
        let head = format!("rule {self} ");
        let echo =
            run(self.cx, &["--echo", "--handle", "--stateless"], &format!("{verb} {head}{position}{rule}"))?;
        // nft rewords more than `canonical` knows of, such as the names of ports. Its own words settle it.
        let added = echo.lines().find_map(|line| line.split_once(&head)?.1.rsplit_once(" # handle "));
        let Some((reworded, handle)) = added else { return Ok(true) };
        let is_repeated = self.handles_of(reworded.strip_prefix(&position).unwrap_or(reworded))?.len() > 1;
        if is_repeated {
            self.delete_rule(handle)?;
        }
        Ok(!is_repeated)
    }

    pub fn delete_rule(&self, handle: &str) -> Result<()> {
        run(self.cx, &[], &format!("delete rule {self} handle {handle}")).map(drop)
    }
}
