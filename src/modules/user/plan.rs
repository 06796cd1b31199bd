//! What `user.present` asks for, and the calls that would bring a user there.

use std::collections::BTreeSet;
use std::path::Path;

use super::GECOS;
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::system::{self, directory};

arguments! {
    pub struct Present {
        name: String,
        uid: Option<String>,
        /// The primary group, by id or name.
        gid: Option<String>,
        /// Whether the primary group is one of the user's own name.
        usergroup: Option<bool>,
        /// The further groups, which must exist.
        groups: Option<Vec<String>>,
        /// Further groups to join if they exist.
        optional_groups: Option<Vec<String>>,
        /// Whether to leave groups that are not listed.
        remove_groups: bool = true,
        home: Option<String>,
        createhome: bool = true,
        /// Move the files when the home changes.
        persist_home: bool = false,
        /// A hash, unless `hash_password` is set. On macOS, the password itself.
        password: Option<String>,
        hash_password: bool = false,
        /// Whether to set the password again after the user has changed it.
        enforce_password: bool = true,
        empty_password: bool = false,
        shell: Option<String>,
        /// Whether a new user's id must be unused.
        unique: bool = true,
        /// Take a new user's id from the system range.
        system: bool = false,
        fullname: Option<String>,
        roomnumber: Option<String>,
        workphone: Option<String>,
        homephone: Option<String>,
        other: Option<String>,
        /// The day of the last password change, in days since 1970.
        date: Option<i64>,
        mindays: Option<i64>,
        maxdays: Option<i64>,
        inactdays: Option<i64>,
        warndays: Option<i64>,
        /// The day on which the account expires, in days since 1970, or -1 for never.
        expire: Option<i64>,
        /// Leave a new user out of lastlog and faillog.
        nologinit: bool = false,
        allow_uid_change: bool = false,
        allow_gid_change: bool = false,
        password_lock: Option<bool>,
    }
}

/// A user as `user.info` and `shadow.info` tell.
pub struct Account {
    pub entry: Map,
    pub shadow: Map,
}

impl Account {
    pub fn read(cx: &Cx, name: &str) -> Result<Self> {
        let ask =
            |function| Ok::<_, Error>(cx.call(function, args![name])?.as_map().cloned().unwrap_or_default());
        Ok(Self { entry: ask("user.info")?, shadow: ask("shadow.info")? })
    }

    pub fn text(&self, key: &str) -> String {
        self.entry.get(key).map(Value::to_string).unwrap_or_default()
    }

    pub fn hash(&self) -> &str {
        self.shadow.get_str("passwd").unwrap_or_default()
    }
}

/// One difference, named for its argument, and the call that mends it.
pub struct Step {
    pub subject: &'static str,
    pub function: String,
    pub args: Args,
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Present {
    /// macOS shows no hash, so there the wanted password stands for one if it lets the user in.
    pub fn account(&self, cx: &Cx) -> Result<Account> {
        let mut account = Account::read(cx, &self.name)?;
        if let Some(password) =
            self.wanted_hash().filter(|_| self.enforce_password && !account.entry.is_empty())
            && system::is_macos(cx)?
            && directory::has_password(cx, &self.name, password)?
        {
            account.shadow.insert("passwd", password);
        }
        Ok(account)
    }

    pub fn gecos(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let parts = [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other];
        GECOS.into_iter().zip(parts).filter_map(|(key, part)| Some((key, part.as_ref()?)))
    }

    /// Each age that is asked for: its argument, its key in `shadow.info`, and its days.
    pub fn ages(&self) -> impl Iterator<Item = (&'static str, &'static str, i64)> {
        let ages = [
            ("date", "lstchg", self.date),
            ("mindays", "min", self.mindays),
            ("maxdays", "max", self.maxdays),
            ("inactdays", "inact", self.inactdays),
            ("warndays", "warn", self.warndays),
            ("expire", "expire", self.expire.filter(|&day| day != 0)),
        ];
        ages.into_iter().filter_map(|(argument, key, days)| Some((argument, key, days?)))
    }

    pub fn wanted_hash(&self) -> Option<&str> {
        given(&self.password).filter(|_| !self.empty_password)
    }

    pub fn further_groups(&self) -> impl Iterator<Item = &String> {
        self.groups.iter().chain(&self.optional_groups).flatten()
    }

    fn step(&self, subject: &'static str, function: &str, rest: Vec<Value>) -> Step {
        let positional = [vec![self.name.as_str().into()], rest].concat();
        Step { subject, function: function.to_owned(), args: Args { positional, keywords: Map::new() } }
    }

    pub fn password_steps(&self, account: &Account) -> Vec<Step> {
        let (mut steps, mut hash) = (Vec::new(), account.hash());
        // A lock is a mark before the hash, and no other password.
        let is = |hash: &str, wanted| {
            hash == wanted || (self.password_lock.is_some() && hash.strip_prefix('!') == Some(wanted))
        };
        if let Some(wanted) =
            self.wanted_hash().filter(|it| (self.enforce_password || hash == "!") && !is(hash, it))
        {
            steps.push(self.step("password", "shadow.set_password", vec![wanted.into()]));
            hash = wanted;
        } else if self.empty_password
            && !(hash.is_empty() || (self.password_lock == Some(true) && hash == "!"))
        {
            steps.push(self.step("empty_password", "shadow.del_password", Vec::new()));
            hash = "";
        }
        // A mark alone stands for no password. passwd won't unlock that, as anyone could then log in.
        let is_due = |&lock: &bool| match lock {
            true => !hash.starts_with('!'),
            false => hash.starts_with('!') && !hash.trim_start_matches('!').is_empty(),
        };
        if let Some(lock) = self.password_lock.filter(is_due) {
            let function = if lock { "shadow.lock_password" } else { "shadow.unlock_password" };
            steps.push(self.step("password_lock", function, Vec::new()));
        }
        // Setting a password sets its date too.
        let dated = !steps.is_empty();
        for (argument, key, days) in self.ages() {
            if account.shadow.get(key) != Some(&days.into()) || (dated && argument == "date") {
                steps.push(self.step(argument, &format!("shadow.set_{argument}"), vec![days.into()]));
            }
        }
        steps
    }

    pub fn steps(&self, account: &Account) -> Result<Vec<Step>> {
        let mut steps = self.password_steps(account);
        let has_own_group = self.usergroup == Some(true) && accounts::group_by_name(&self.name).is_some();
        let gid = if has_own_group { Some(self.name.as_str()) } else { given(&self.gid) };
        let old_gid = account.text("gid");
        let new_gid =
            gid.map(|gid| accounts::gid_of(gid).map_or_else(|| gid.to_owned(), |id| id.to_string()));
        let ids = [
            ("uid", given(&self.uid), self.allow_uid_change),
            ("gid", new_gid.as_deref(), self.allow_gid_change),
        ];
        for (key, wanted, allowed) in ids {
            let Some(wanted) = wanted.filter(|wanted| *wanted != account.text(key)) else { continue };
            if !allowed {
                bail!(
                    "changing the {key} from {} to {wanted} needs allow_{key}_change; files keep the old one",
                    account.text(key)
                );
            }
            let wanted = wanted.parse::<u32>().map_or_else(|_| wanted.into(), Value::from);
            steps.push(self.step(key, &format!("user.ch{key}"), vec![wanted]));
        }
        if let Some(home) = given(&self.home).filter(|home| *home != account.text("home")) {
            steps.push(self.step("home", "user.chhome", vec![home.into(), self.persist_home.into()]));
        }
        let texts = given(&self.shell).map(|shell| ("shell", shell)).into_iter();
        for (key, wanted) in texts.chain(self.gecos().map(|(key, part)| (key, part.as_str()))) {
            if wanted != account.text(key) {
                steps.push(self.step(key, &format!("user.ch{key}"), vec![wanted.into()]));
            }
        }
        if let Some(groups) = self.new_groups(account, &old_gid, new_gid.as_ref().unwrap_or(&old_gid)) {
            steps.push(self.step(
                "groups",
                "user.chgroups",
                vec![groups.into(), (!self.remove_groups).into()],
            ));
        }
        Ok(steps)
    }

    /// The home that has to be made.
    pub fn missing_home(&self, account: &Account) -> Option<String> {
        let home = given(&self.home).map_or_else(|| account.text("home"), str::to_owned);
        (self.createhome && !home.is_empty() && !Path::new(&home).is_dir()).then_some(home)
    }

    /// The further groups to set, if they differ. Groups are compared by id, since one may have two names.
    fn new_groups(&self, account: &Account, old_gid: &str, new_gid: &str) -> Option<Vec<String>> {
        let id = |group: &String| accounts::gid_of(group).map(|gid| gid.to_string()).unwrap_or_default();
        let current = account.entry.get("groups").map(system::texts).unwrap_or_default();
        let mut wanted: BTreeSet<&String> = self.further_groups().collect();
        if !self.remove_groups || (self.groups.is_none() && wanted.is_empty()) {
            wanted.extend(&current);
        }
        wanted.retain(|group| id(group) != new_gid);
        let counts = |group: &&String| {
            ![old_gid, new_gid].contains(&id(group).as_str())
                && (**group != self.name || wanted.contains(group))
        };
        let current: BTreeSet<String> = current.iter().filter(counts).map(id).collect();
        (current != wanted.iter().map(|group| id(group)).collect())
            .then(|| wanted.into_iter().cloned().collect())
    }
}
