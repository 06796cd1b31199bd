//! The owner and the access list that a file is to have, and how one differs from them.

use std::path::Path;

use super::rights;
use crate::function::prelude::*;
use crate::os::security::{self, Ace, Security, Sid};
use crate::tools::files::{self, Links};

/// The value of `win_perms` or `win_deny_perms`: accounts, each with `perms` and perhaps `applies_to`.
#[derive(Clone, Default)]
pub struct Rules(Vec<Rule>);

#[derive(Clone)]
struct Rule {
    account: Account,
    rights: u32,
    reach: u8,
    /// What `changes` say of it.
    shown: Map,
}

/// In test mode it may have no identifier, since an earlier state would add it.
#[derive(Clone)]
struct Account {
    given: String,
    sid: Option<Sid>,
}

impl Account {
    fn new(given: String) -> Self {
        Self { sid: security::sid_of(&given), given }
    }
}

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromValue for Rules {
    fn from_value(value: Value) -> Result<Self> {
        let rule = |(account, details): (Value, Value)| -> Result<Rule> {
            let mut details = Map::from_value(details)?;
            let permissions =
                details.remove("perms").filter(Value::is_truthy).context("'perms' is missing")?;
            let reach = details.remove("applies_to");
            if let Some(other) = details.keys().next() {
                bail!("'{other}' is neither 'perms' nor 'applies_to'");
            }
            Ok(Rule {
                account: Account::new(account.to_string()),
                rights: rights::bits(&permissions)?,
                reach: reach.as_ref().map_or(Ok(rights::ALL_BELOW), |word| rights::reach(&word.text()))?,
                shown: [("permissions", permissions)]
                    .into_iter()
                    .chain(reach.map(|it| ("applies_to", it)))
                    .collect(),
            })
        };
        let given = if value.is_truthy() { Map::from_value(value)? } else { Map::new() };
        let rules = given.into_iter().map(|pair| {
            let account = pair.0.to_string();
            rule(pair).context(account)
        });
        rules.collect::<Result<_>>().map(Self)
    }
}

/// What is not given is left as it is.
#[derive(Default)]
pub struct Permissions {
    owner: Option<Account>,
    grants: Rules,
    denials: Rules,
    inherits: Option<bool>,
    /// Remove each entry of the file's own that no rule is about.
    resets: bool,
}

impl Permissions {
    pub fn new(
        cx: &Cx,
        owner: Option<&Value>,
        [grants, denials]: [&Option<Rules>; 2],
        inherits: Option<bool>,
        resets: bool,
    ) -> Result<Self> {
        // As in Salt, a list that is managed inherits unless it is told not to.
        let inherits = inherits.or((grants.is_some() || denials.is_some() || resets).then_some(true));
        let owner = owner.filter(|it| it.is_truthy()).map(|it| Account::new(it.to_string()));
        let [grants, denials] = [grants, denials].map(|rules| rules.clone().unwrap_or_default());
        let named = grants.0.iter().chain(&denials.0).map(|rule| &rule.account);
        if let Some(unknown) = named.chain(&owner).find(|it| it.sid.is_none() && !cx.test()) {
            bail!("User {} is not available", unknown.given);
        }
        Ok(Self { owner, grants, denials, inherits, resets })
    }

    pub fn is_empty(&self) -> bool {
        self.owner.is_none() && self.inherits.is_none()
    }

    /// Removes the differences, unless in test mode, and returns them.
    pub fn enforce(&self, cx: &Cx, path: &Path, links: Links) -> Result<Map> {
        if self.is_empty() {
            return Ok(Map::new());
        }
        let _file = files::lock(cx, path)?;
        let path = &super::target(path, links);
        let name = path.display();
        let now = security::read(path).with_context(|| format!("cannot read the permissions of {name}"))?;
        let (wanted, changes) = self.plan(&now, path.is_dir());
        if !cx.test() && !changes.is_empty() {
            crate::tools::undo::note_gap(cx, format!("the owner or the access list of {name} was changed"));
        }
        if !cx.test() && wanted.owner != now.owner {
            security::set_owner(path, &wanted.owner)
                .with_context(|| format!("cannot change the owner of {name}"))?;
        }
        if !cx.test() && changes.keys().any(|key| key != "owner") {
            security::set_acl(path, &wanted.entries, wanted.inherits)
                .with_context(|| format!("cannot change the permissions of {name}"))?;
        }
        Ok(changes)
    }

    /// What the file is to have, without the entries that it inherits, and the changes that this comes to.
    fn plan(&self, now: &Security, is_folder: bool) -> (Security, Map) {
        let (mut wanted, mut changes) = (now.clone(), Map::new());
        if let Some(Account { given, sid }) =
            self.owner.as_ref().filter(|it| it.sid.as_ref() != Some(&now.owner))
        {
            changes.insert("owner", sid.as_ref().map_or_else(|| given.clone(), security::name_of));
            wanted.owner = sid.clone().unwrap_or(wanted.owner);
        }
        wanted.inherits = self.inherits.unwrap_or(now.inherits);
        changes.extend((wanted.inherits != now.inherits).then_some(("inheritance", wanted.inherits)));
        // A file that stops inheriting keeps those entries as its own.
        wanted.entries.retain(|entry| !(entry.is_inherited() && wanted.inherits));
        wanted.entries.iter_mut().for_each(|entry| entry.flags &= !Ace::INHERITED);
        for (kind, word, Rules(rules)) in
            [(Ace::DENY, "deny", &self.denials), (Ace::GRANT, "grant", &self.grants)]
        {
            let is_for = |entry: &Ace, rule: &Rule| entry.kind == kind && entry.account() == rule.account.sid;
            let is_stray = |entry: &mut Ace| {
                self.resets && entry.kind == kind && !rules.iter().any(|rule| is_for(entry, rule))
            };
            for stray in wanted.entries.extract_if(.., is_stray) {
                let account = stray.account().as_ref().map(security::name_of).unwrap_or_default();
                changes.child("remove_perms").child(&account).insert(word, rights::describe(&stray));
            }
            for rule in rules {
                let reach = if is_folder { rule.reach } else { 0 };
                let entry = rule.account.sid.as_ref().map(|sid| Ace::new(kind, reach, rule.rights, sid));
                if entry.is_none() || !wanted.entries.iter().filter(|it| is_for(it, rule)).eq(&entry) {
                    wanted.entries.retain(|it| !is_for(it, rule));
                    wanted.entries.extend(entry);
                    changes.child(format!("{word}_perms")).insert(&rule.account.given, rule.shown.clone());
                }
            }
        }
        // Windows goes by the first entry that decides.
        wanted.entries.sort_by_key(|entry| !entry.denies());
        (wanted, changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: u32 = 0x12_0089;

    /// An identifier that no account has, so that it is its own name.
    fn sid(number: u32) -> Sid {
        Sid::parse(&format!("S-1-5-21-1-2-3-{number}")).unwrap()
    }

    /// The accounts' names are the numbers of their identifiers.
    fn rules(yaml: &str) -> Result<Rules> {
        let mut rules = Rules::from_value(lang::yaml::load(yaml, "").unwrap())?;
        rules.0.iter_mut().for_each(|rule| rule.account.sid = rule.account.given.parse().ok().map(sid));
        Ok(rules)
    }

    fn folder() -> Security {
        let entries = vec![
            Ace::new(Ace::GRANT, 3, READ, &sid(1)),
            Ace::new(Ace::GRANT, 3 | Ace::INHERITED, Ace::FULL_CONTROL, &sid(2)),
        ];
        Security { owner: sid(1), entries, inherits: true }
    }

    /// Also holds that a second run would change nothing.
    fn plan(permissions: &Permissions, is_folder: bool) -> (Vec<Ace>, Map) {
        let (wanted, changes) = permissions.plan(&folder(), is_folder);
        assert_eq!(permissions.plan(&wanted, is_folder), (wanted.clone(), Map::new()));
        (wanted.entries, changes)
    }

    #[test]
    fn a_rule_replaces_its_accounts_entries_and_denials_go_first() {
        let grants = rules("1: {perms: read, applies_to: files_only}").unwrap();
        let denials = rules("3: {perms: [delete, write_data]}").unwrap();
        let (entries, changes) = plan(&Permissions { grants, denials, ..Default::default() }, true);
        assert_eq!(
            entries,
            [Ace::new(Ace::DENY, 3, 0x1_0002, &sid(3)), Ace::new(Ace::GRANT, 9, READ, &sid(1))]
        );
        let expected = "{deny_perms: {'3': {permissions: [delete, write_data]}},
            grant_perms: {'1': {permissions: read, applies_to: files_only}}}";
        assert_eq!(Value::from(changes), lang::yaml::load(expected, "").unwrap());
    }

    #[test]
    fn an_inherited_entry_fulfils_no_rule_and_one_on_a_file_reaches_nothing() {
        let grants = rules("2: {perms: full_control}").unwrap();
        let (entries, _) = plan(&Permissions { grants, ..Default::default() }, false);
        assert_eq!(entries[1..], [Ace::new(Ace::GRANT, 0, Ace::FULL_CONTROL, &sid(2))]);
    }

    #[test]
    fn what_was_inherited_stays_unless_there_is_a_reset() {
        let alone = Permissions { inherits: Some(false), ..Default::default() };
        let (entries, changes) = plan(&alone, true);
        assert_eq!(entries[1], Ace::new(Ace::GRANT, 3, Ace::FULL_CONTROL, &sid(2)));
        assert_eq!(changes, map! { "inheritance" => false });
        let grants = rules("1: {perms: read}").unwrap();
        let (entries, changes) = plan(&Permissions { grants, resets: true, ..alone }, true);
        assert_eq!(entries, folder().entries[..1]);
        let removed =
            map! { "applies to" => "This folder, subfolders and files", "permissions" => "Full control" };
        assert_eq!(
            changes.get_map("remove_perms"),
            Some(&map! { sid(2).to_string() => map! { "grant" => removed } })
        );
    }

    #[test]
    fn a_slip_in_a_rule_is_refused() {
        for yaml in [
            "1: read",
            "1: {}",
            "1: {perms: raed}",
            "1: {perms: read, applies: x}",
            "1: {perms: read, applies_to: x}",
        ] {
            assert!(rules(yaml).is_err(), "{yaml}");
        }
    }
}
