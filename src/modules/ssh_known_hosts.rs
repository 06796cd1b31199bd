//! `ssh_known_hosts`: states for the hosts that a user, or the whole machine, trusts.

use crate::function::prelude::*;
use crate::modules::forwarding::forwarding;

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.state_facts = StateFacts::altering(&[Resource::Whole("ssh_known_hosts")]);
    module
        .state("present", present, "Stores a host's keys, as given or as the host sends them.")
        .previews(|_, args: Present| args.expect_one_key());
    module.state("absent", absent, "Removes a host's keys.");
}

forwarding! {
    struct Present {
        name: String,
        /// The type of key, such as `ssh-ed25519`.
        enc: Option<String>,
        hash_known_hosts: bool = true,
        timeout: u32 = 5,
    } forwards { user, fingerprint, key, port, config, fingerprint_hash_type }

    struct Absent {
        name: String,
    } forwards { user, config }
}

fn call(cx: &Cx, function: &str, hostname: &str, mut keywords: Map) -> Result<Value> {
    keywords.insert("hostname", hostname);
    let returned = cx.call(function, Args { positional: Vec::new(), keywords })?;
    returned.get("error").map(|error| Err(Error::new(error.text()))).unwrap_or(Ok(returned))
}

impl Present {
    fn expect_one_key(&self) -> Result<()> {
        let keywords = self.forwarded();
        if keywords.flag("key") && (keywords.flag("fingerprint") || self.enc.is_none()) {
            bail!("'key' needs 'enc', and takes the place of 'fingerprint'");
        }
        Ok(())
    }
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let (mut keywords, name) = (args.forwarded(), &args.name);
    let known = || StateResult::ok(format!("{name} is a known host already"));
    if cx.test() {
        args.expect_one_key()?;
        let exists = call(cx, "ssh.check_known_host", name, keywords)? == *"exists";
        return Ok(if exists {
            known()
        } else {
            StateResult::pending(format!("The keys of {name} would be stored"))
        });
    }
    keywords.extend(
        map! { "enc" => args.enc, "hash_known_hosts" => args.hash_known_hosts, "timeout" => args.timeout },
    );
    let set = call(cx, "ssh.set_known_host", name, keywords)?;
    if set.get("status").is_some_and(|status| status == "exists") {
        return Ok(known());
    }
    let changes = map! { "old" => set.get("old"), "new" => set.get("new") };
    Ok(StateResult::ok(format!("The keys of {name} were stored")).with_changes(changes))
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let name = &args.name;
    let old = call(cx, "ssh.get_known_host_entries", name, args.forwarded())?;
    if !old.is_truthy() {
        return Ok(StateResult::ok(format!("{name} is not a known host")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("The keys of {name} would be removed")));
    }
    call(cx, "ssh.rm_known_host", name, args.forwarded())?;
    Ok(StateResult::ok(format!("The keys of {name} were removed"))
        .with_changes(map! { "old" => old, "new" => () }))
}
