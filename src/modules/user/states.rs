//! The states `user.present` and `user.absent`.

use std::path::Path;

use super::dscl;
use super::plan::{Account, Present, Step};
use crate::function::prelude::*;
use crate::tools::system::{self, demand};

const REDACTED: &str = "XXX-REDACTED-XXX";

pub fn register(module: &mut Module) {
    module
        .state("present", present, "Makes sure that a user exists, with these settings.")
        .validates(validate)
        .unsupported(&[
            "local",
            "loginclass",
            "win_homedrive",
            "win_profile",
            "win_logonscript",
            "win_description",
        ]);
    module.state("absent", absent, "Makes sure that a user does not exist.").unsupported(&["local"]);
}

arguments! {
    struct Absent {
        name: String,
        /// Remove the home and the mail too.
        purge: bool = false,
        /// Even if the user is logged in.
        force: bool = false,
    }
}

fn group_exists(cx: &Cx, name: &str) -> bool {
    cx.call("group.info", args![name]).is_ok_and(|group| group.is_truthy())
}

fn validate(cx: &Cx, wanted: Present) -> Result<()> {
    if system::is_macos(cx)? {
        return dscl::validate(&wanted);
    }
    if let Some((key, _)) = wanted.gecos().find(|(key, part)| *key != "other" && part.contains(',')) {
        bail!("the argument '{key}' can't have a comma");
    }
    Ok(())
}

fn present(cx: &Cx, mut wanted: Present) -> Result<StateResult> {
    let name = wanted.name.clone();
    let _accounts = cx.lock(system::ACCOUNTS)?;
    let unknown: Vec<String> =
        wanted.groups.iter_mut().flat_map(|it| it.extract_if(.., |group| !group_exists(cx, group))).collect();
    if !unknown.is_empty() && !cx.test() {
        bail!("these groups do not exist: {}", unknown.join(", "));
    }
    wanted.optional_groups.iter_mut().for_each(|groups| groups.retain(|group| group_exists(cx, group)));

    let before = wanted.account(cx)?;
    if let Some(plain) = wanted.password.as_ref().filter(|plain| wanted.hash_password && !plain.is_empty()) {
        wanted.password = Some(hash(cx, plain, before.hash())?);
    }
    if before.entry.is_empty() {
        return if cx.test() {
            Ok(StateResult::pending(format!("User {name} set to be added")))
        } else {
            create(cx, wanted)
        };
    }
    let steps = wanted.steps(&before)?;
    let mut due = subjects(&steps, wanted.missing_home(&before));
    if !unknown.is_empty() {
        due.push("groups that do not exist yet");
    }
    if due.is_empty() {
        return Ok(StateResult::ok(format!("User {name} is present and up to date")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Would change user {name}: {}", due.join(", "))));
    }

    let outcome = take(cx, steps).and_then(|()| make_home(cx, &wanted));
    let after = wanted.account(cx)?;
    let left = subjects(&wanted.steps(&after)?, wanted.missing_home(&after));
    let result = match outcome {
        Err(error) => StateResult::failed(error.to_string()),
        Ok(()) if !left.is_empty() => StateResult::failed(format!("Could not change: {}", left.join(", "))),
        Ok(()) => StateResult::ok(format!("Updated user {name}: {}", due.join(", "))),
    };
    Ok(result.with_changes(difference(&before, &after)))
}

fn subjects(steps: &[Step], missing_home: Option<String>) -> Vec<&'static str> {
    steps.iter().map(|step| step.subject).chain(missing_home.map(|_| "a missing home folder")).collect()
}

fn take(cx: &Cx, steps: Vec<Step>) -> Result<()> {
    steps.into_iter().try_for_each(|step| demand(cx, &step.function, step.args))
}

/// With the present hash's salt, so that the same password gives the same hash.
fn hash(cx: &Cx, plain: &str, current: &str) -> Result<String> {
    let call = match current.trim_start_matches('!').split('$').collect::<Vec<_>>()[..] {
        ["", "5", salt, _] => args![plain; "crypt_salt" => salt, "algorithm" => "sha256"],
        ["", "6", salt, _] => args![plain; "crypt_salt" => salt, "algorithm" => "sha512"],
        _ => args![plain],
    };
    cx.call("shadow.gen_password", call).map(|hash| hash.to_string())
}

fn make_home(cx: &Cx, wanted: &Present) -> Result<()> {
    let account = Account::read(cx, &wanted.name)?;
    let Some(home) = wanted.missing_home(&account) else { return Ok(()) };
    let [uid, gid] = ["uid", "gid"].map(|key| account.text(key).parse().ok());
    super::make_home(cx, Path::new(&home), uid, gid)
}

fn difference(before: &Account, after: &Account) -> Map {
    let changed = |old: &Map, new: &Map| -> Map {
        new.iter().filter(|(key, value)| old.lookup(key) != Some(value)).collect()
    };
    let (mut changes, mut secret) =
        (changed(&before.entry, &after.entry), changed(&before.shadow, &after.shadow));
    if let Some(hash) = secret.get_mut("passwd") {
        *hash = REDACTED.into();
    }
    changes.extend(secret);
    changes
}

fn create(cx: &Cx, mut wanted: Present) -> Result<StateResult> {
    let name = wanted.name.clone();
    let mut add = args![;
        "name" => &name,
        "uid" => wanted.uid.clone(),
        "gid" => wanted.gid.clone(),
        "groups" => wanted.further_groups().collect::<Value>(),
        "home" => wanted.home.clone(),
        "shell" => wanted.shell.clone(),
        "unique" => wanted.unique,
        "system" => wanted.system,
        "createhome" => wanted.createhome,
        "nologinit" => wanted.nologinit,
        "usergroup" => wanted.usergroup,
    ];
    add.keywords.extend(wanted.gecos());
    demand(cx, "user.add", add)?;

    let account = Account::read(cx, &name)?;
    // A new account has no password of the user's own to respect, whatever stands for none on this system.
    wanted.enforce_password = true;
    let outcome = take(cx, wanted.password_steps(&account));
    let mut changes = account.entry;
    changes.extend((!wanted.createhome).then_some(("home", "")));
    let key = if system::is_macos(cx)? { "passwd" } else { "password" };
    changes.extend(wanted.wanted_hash().map(|_| (key, REDACTED)));
    changes.extend(wanted.empty_password.then_some(("password", "")));
    changes.extend(
        wanted.ages().filter(|&(key, _, days)| days != 0 || key == "date").map(|(key, _, days)| (key, days)),
    );
    let result = match outcome {
        Ok(()) => StateResult::ok(format!("New user {name} created")),
        Err(error) => StateResult::failed(format!("User {name} was created, but: {error}")),
    };
    Ok(result.with_changes(changes))
}

fn absent(cx: &Cx, Absent { name, purge, force }: Absent) -> Result<StateResult> {
    let _accounts = cx.lock(system::ACCOUNTS)?;
    let user = cx.call("user.info", args![&name])?;
    if !user.is_truthy() {
        return Ok(StateResult::ok(format!("User {name} is not present")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("User {name} set for removal")));
    }
    demand(cx, "user.delete", args![&name, purge, force])?;
    let groups = user.get("groups").map(system::texts).unwrap_or_default();
    let gone = groups.iter().filter(|group| !group_exists(cx, group)).map(|group| format!("{group} group"));
    let changes = gone.chain([name.clone()]).map(|what| (what, "removed")).collect();
    Ok(StateResult::ok(format!("Removed user {name}")).with_changes(changes))
}
