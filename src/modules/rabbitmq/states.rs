//! `rabbitmq_user`, `rabbitmq_vhost` and `rabbitmq_plugin`.

use std::collections::BTreeSet;

use super::{LOCK, Name, check_login};
use crate::function::prelude::*;
use crate::tools::system::texts;

/// They need the packages and the running broker, which other files may provide without a requisite.
const FACTS: StateFacts = StateFacts::BARRIER;

pub fn register_user(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", user_present, "Makes sure that a user exists, with these tags and permissions.")
        .validates(|_, it: User| check_login(&it.name, it.password.as_deref()));
    module.state("absent", user_absent, "Makes sure that a user does not exist.");
}

pub fn register_vhost(module: &mut Module) {
    module.state_facts = FACTS;
    module.state("present", |cx, it| VHOST.set(cx, it, true), "Makes sure that a virtual host exists.");
    module.state(
        "absent",
        |cx, it| VHOST.set(cx, it, false),
        "Makes sure that a virtual host does not exist.",
    );
}

pub fn register_plugin(module: &mut Module) {
    module.state_facts = FACTS;
    module.state("enabled", |cx, it| PLUGIN.set(cx, it, true), "Makes sure that a plugin is enabled.");
    module.state("disabled", |cx, it| PLUGIN.set(cx, it, false), "Makes sure that a plugin is disabled.");
}

arguments! {
    struct User {
        name: String,
        password: Option<String>,
        /// Sets the password on every run, or without one takes it away.
        force: bool = false,
        /// All its tags: a list, or words in a string.
        tags: Option<Value>,
        /// Items of the form `VHOST: [CONFIGURE, WRITE, READ]`. Those of other virtual hosts stay.
        perms: Option<Vec<Access>>,
        runas: Option<String>,
    }
}

/// The three patterns of each of some virtual hosts.
struct Access(Vec<(String, [String; 3])>);

impl FromValue for Access {
    fn from_value(value: Value) -> Result<Self> {
        let entry = |(vhost, patterns): (Value, Value)| match <[String; 3]>::try_from(
            Vec::<String>::from_value(patterns)?,
        ) {
            Ok(patterns) => Ok((vhost.to_string(), patterns)),
            Err(_) => Err(Error::usage(format!("{vhost} needs three patterns: configure, write and read"))),
        };
        Map::from_value(value)?.into_iter().map(entry).collect::<Result<_>>().map(Self)
    }
}

/// Something that is only on or off. The pairs are for off and then for on.
struct Switch {
    noun: &'static str,
    is_on: &'static str,
    functions: [&'static str; 2],
    adjectives: [&'static str; 2],
}

const VHOST: Switch = Switch {
    noun: "Virtual host",
    is_on: "rabbitmq.vhost_exists",
    functions: ["rabbitmq.delete_vhost", "rabbitmq.add_vhost"],
    adjectives: ["absent", "present"],
};
const PLUGIN: Switch = Switch {
    noun: "Plugin",
    is_on: "rabbitmq.plugin_is_enabled",
    functions: ["rabbitmq.disable_plugin", "rabbitmq.enable_plugin"],
    adjectives: ["disabled", "enabled"],
};
const USER: Switch = Switch {
    noun: "User",
    is_on: "rabbitmq.user_exists",
    functions: ["rabbitmq.delete_user", "rabbitmq.add_user"],
    adjectives: ["absent", "present"],
};

impl Switch {
    fn set(&self, cx: &Cx, Name { name, runas }: Name, on: bool) -> Result<StateResult> {
        let call = |function| cx.call(function, args![&name; "runas" => runas.clone()]);
        let says = |verb| format!("{} '{name}' {verb} {}", self.noun, self.adjectives[usize::from(on)]);
        let _broker = cx.lock(LOCK)?;
        if call(self.is_on)?.is_truthy() == on {
            return Ok(StateResult::ok(says("is already")));
        }
        let changes = if on { change("", &name) } else { change(&name, "") };
        if cx.test() {
            return Ok(StateResult::pending(says("would become")).with_changes(changes));
        }
        call(self.functions[usize::from(on)])?;
        Ok(StateResult::ok(says("is now")).with_changes(changes))
    }
}

fn change(old: impl Into<Value>, new: impl Into<Value>) -> Map {
    map! { "old" => old.into(), "new" => new.into() }
}

fn user_absent(cx: &Cx, args: Name) -> Result<StateResult> {
    let mut state = USER.set(cx, args, false)?;
    if !state.changes.is_empty() {
        state.changes = map! { "name" => state.changes };
    }
    Ok(state)
}

fn user_present(cx: &Cx, user: User) -> Result<StateResult> {
    let _broker = cx.lock(LOCK)?;
    let (name, mut changes) = (&user.name, Map::new());
    let state = match user.meet(cx, &mut changes) {
        Err(error) => StateResult::failed(error.to_string()),
        Ok(()) if changes.is_empty() => {
            StateResult::ok(format!("User '{name}' is already in the desired state"))
        }
        Ok(()) if cx.test() => StateResult::pending(format!("User '{name}' would be configured")),
        Ok(()) => StateResult::ok(format!("User '{name}' was configured")),
    };
    Ok(state.with_changes(changes))
}

impl User {
    fn ask(&self, cx: &Cx, function: &str, mut args: Args) -> Result<Value> {
        args.keywords.insert("runas", self.runas.clone());
        cx.call(function, args)
    }

    fn tell(&self, cx: &Cx, function: &str, args: Args) -> Result<()> {
        if cx.test() { Ok(()) } else { self.ask(cx, function, args).map(drop) }
    }

    /// Notes each change as it is made, so that a later failure does not hide it. Asks the broker no more than
    /// it must, since each question starts an Erlang VM.
    fn meet(&self, cx: &Cx, changes: &mut Map) -> Result<()> {
        let name = &self.name;
        let tags = self.ask(cx, "rabbitmq.list_users", args![])?.get(name).map(texts);
        let is_new = tags.is_none();
        if is_new {
            self.tell(cx, "rabbitmq.add_user", args![name, self.password.clone()])?;
            changes.insert("user", change("", name));
            if cx.test() {
                return Ok(());
            }
        } else {
            changes.extend(self.meet_password(cx)?.map(|it| ("password", it)));
        }
        changes.extend(self.meet_tags(cx, tags.unwrap_or(vec![String::new()]))?.map(|it| ("tags", it)));
        match self.perms.as_deref().unwrap_or_default() {
            [] => Ok(()),
            wanted if is_new => self.meet_permissions(cx, wanted, &Value::Null, changes),
            wanted => {
                let current = self.ask(cx, "rabbitmq.list_user_permissions", args![name])?;
                self.meet_permissions(cx, wanted, &current, changes)
            }
        }
    }

    fn meet_password(&self, cx: &Cx) -> Result<Option<Map>> {
        let name = &self.name;
        match &self.password {
            Some(password)
                if self.force
                    || !self.ask(cx, "rabbitmq.check_password", args![name, password])?.is_truthy() =>
            {
                self.tell(cx, "rabbitmq.change_password", args![name, password])?;
                Ok(Some(change("", "Set password.")))
            }
            None if self.force => {
                self.tell(cx, "rabbitmq.clear_password", args![name])?;
                Ok(Some(change("Removed password.", "")))
            }
            _ => Ok(None),
        }
    }

    fn meet_tags(&self, cx: &Cx, current: Vec<String>) -> Result<Option<Map>> {
        let wanted = match &self.tags {
            None => return Ok(None),
            Some(Value::Str(words)) => words.split_whitespace().map(Into::into).collect(),
            Some(list) => texts(list),
        };
        let set =
            |tags: &[String]| tags.iter().filter(|tag| !tag.is_empty()).cloned().collect::<BTreeSet<_>>();
        if set(&wanted) == set(&current) {
            return Ok(None);
        }
        self.tell(cx, "rabbitmq.set_user_tags", args![&self.name, wanted.clone()])?;
        Ok(Some(change(current, wanted)))
    }

    /// As in Salt, `old` has the former patterns without the name of their virtual host.
    fn meet_permissions(&self, cx: &Cx, wanted: &[Access], current: &Value, changes: &mut Map) -> Result<()> {
        let (mut old, mut new) = (None, Map::new());
        for (vhost, [configure, write, read]) in wanted.iter().flat_map(|access| &access.0) {
            let patterns = Value::from(map! { "configure" => configure, "write" => write, "read" => read });
            if current.get(vhost) != Some(&patterns) {
                self.tell(cx, "rabbitmq.set_permissions", args![vhost, &self.name, configure, write, read])?;
                old = current.get(vhost).or(old);
                new.insert(vhost, patterns);
                let mut perms = Map::from_iter(old.map(|old| ("old", old)));
                perms.insert("new", new.clone());
                changes.insert("perms", perms);
            }
        }
        Ok(())
    }
}
