//! The `cron` states.

use super::schedule::Schedule;
use super::tab::{Job, Outcome, Tab};
use crate::function::prelude::*;
use crate::tools::files::{self, verbatim};
use crate::tools::system::demand;

pub fn register(module: &mut Module) {
    module
        .state("present", present, "Makes sure that a user's crontab has a job.")
        .previews(|cx, args: Present| Tab::parse("").set_job(args.job(cx)).map(drop));
    module.state("absent", absent, "Makes sure that a user's crontab does not have a job.").lenient();
    module
        .state("env_present", env_present, "Makes sure that a user's crontab sets a variable.")
        .previews(|_, args: EnvPresent| Tab::parse("").set_variable(&args.name, &args.value).map(drop));
    module.state("env_absent", env_absent, "Makes sure that a user's crontab does not set a variable.");
    module
        .state("file", file, "Makes a user's whole crontab that of a source.")
        .previews(|cx, args: File| {
            cx.preview_state("file.managed", &args.for_managed(&std::env::temp_dir().join("crontab")));
            Ok(())
        })
        .lenient()
        .unsupported(&["backup"]);
}

arguments! {
    struct Present {
        /// The command.
        name: String,
        user: String = "root",
        /// Each field may also be `random`, or `LOW:HIGH` for a random number in that range.
        minute: String = "*",
        hour: String = "*",
        daymonth: String = "*",
        month: String = "*",
        dayweek: String = "*",
        comment: Option<String>,
        /// Keep the job in the file, but switched off.
        commented: bool = false,
        /// What the job is known by when its command changes. By default, the command.
        identifier: Option<Value>,
        /// A time such as `@reboot`, in place of the fields.
        special: Option<String>,
    }

    struct Absent {
        name: String,
        user: String = "root",
        identifier: Option<Value>,
        /// Needed to remove a job with such a time.
        special: Option<String>,
    }

    struct EnvPresent {
        name: String,
        value: String = "",
        user: String = "root",
    }

    struct EnvAbsent {
        name: String,
        user: String = "root",
    }

    struct File {
        /// The source, as for `file.managed`.
        name: String,
        source_hash: Option<String>,
        source_hash_name: Option<String>,
        user: String = "root",
        template: Option<String>,
        context: Option<Map>,
        /// Whether to replace a crontab that the user has.
        replace: bool = true,
        defaults: Option<Map>,
    }
}

/// The command stands in for an identifier that is not given, but not for one given as null.
fn identifier(cx: &Cx, given: Option<Value>, cmd: &str) -> Option<String> {
    let declined = cx.frame.low.as_ref().and_then(|low| low.get("identifier")).is_some_and(Value::is_null);
    match given {
        None | Some(Value::Bool(false)) => (!declined).then(|| cmd.to_owned()),
        Some(identifier) => Some(identifier.to_string()),
    }
}

/// Calls `function`; or in test mode, tries the same change on a copy of the crontab.
fn settle(
    cx: &Cx,
    [user, name]: [&str; 2],
    (function, args): (&str, Args),
    rehearse: impl FnOnce(&mut Tab) -> Result<Outcome>,
) -> Result<StateResult> {
    let outcome = if cx.test() {
        rehearse(&mut super::load(cx, user)?)?
    } else {
        let answer = cx.call(function, args)?;
        let outcome = Outcome::ALL.into_iter().find(|outcome| answer == *outcome.word());
        outcome.with_context(|| format!("cannot change the crontab of {user}: {answer}"))?
    };
    let done = if outcome == Outcome::New { "added" } else { outcome.word() };
    Ok(match outcome.changes() {
        false => StateResult::ok(format!("Cron {name} already {done}")),
        true if cx.test() => StateResult::pending(format!("Cron {name} is set to be {done}")),
        true => {
            StateResult::ok(format!("Cron {name} {done}, for {user}")).with_changes(map! { user => name })
        }
    })
}

impl Present {
    fn job(self, cx: &Cx) -> Job {
        let Self { name, minute, hour, daymonth, month, dayweek, comment, commented, .. } = self;
        let cmd = name.trim().to_owned();
        let identifier = identifier(cx, self.identifier, &cmd);
        let schedule =
            self.special.map_or(Schedule::Timed([minute, hour, daymonth, month, dayweek]), Schedule::Special);
        Job { schedule, cmd, commented, comment, identifier }
    }
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let (user, job) = (args.user.clone(), args.job(cx));
    let mut call = args![;
        "user" => &user, "cmd" => &job.cmd, "comment" => job.comment.clone(), "commented" => job.commented,
        "identifier" => job.identifier.clone(),
    ];
    let (function, time) = match &job.schedule {
        Schedule::Special(special) => ("cron.set_special", map! { "special" => special }),
        timed => ("cron.set_job", timed.describe()),
    };
    call.keywords.extend(time);
    settle(cx, [&user, &job.cmd.clone()], (function, call), |tab| tab.set_job(job))
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let (user, cmd, special) = (args.user.as_str(), args.name.trim(), args.special.as_deref());
    let identifier = identifier(cx, args.identifier, cmd);
    let mut call = args![user, cmd; "identifier" => identifier.clone()];
    call.keywords.extend(special.map(|special| ("special", special)));
    let function = if special.is_some() { "cron.rm_special" } else { "cron.rm_job" };
    let fits = |schedule: &Schedule| {
        if special.is_some() { schedule.is_special(special) } else { schedule.is_timed() }
    };
    settle(cx, [user, cmd], (function, call), |tab| Ok(tab.remove_job(cmd, identifier.as_deref(), fits)))
}

fn env_present(cx: &Cx, EnvPresent { name, value, user }: EnvPresent) -> Result<StateResult> {
    settle(cx, [&user, &name], ("cron.set_env", args![&user, &name, &value]), |tab| {
        tab.set_variable(&name, &value)
    })
}

fn env_absent(cx: &Cx, EnvAbsent { name, user }: EnvAbsent) -> Result<StateResult> {
    let name = name.trim();
    settle(cx, [&user, name], ("cron.rm_env", args![&user, name]), |tab| Ok(tab.remove_variable(name)))
}

impl File {
    fn for_managed(self, copy: &std::path::Path) -> Map {
        let mut keywords = map! {
            "name" => copy,
            "source" => self.name,
            "source_hash" => self.source_hash,
            "source_hash_name" => self.source_hash_name,
            "template" => self.template,
            "context" => self.context,
            "defaults" => self.defaults,
        };
        keywords.retain(|_, value| !value.is_null());
        keywords
    }
}

/// Has `file.managed` work on a private copy of the crontab, and installs the copy if it changed.
fn file(cx: &Cx, args: File) -> Result<StateResult> {
    let user = &args.user.clone();
    let _lock = super::lock(cx, user)?;
    let mut current = cx.call("cron.raw_cron", args![user])?.to_string();
    if !args.replace && !current.is_empty() {
        return Ok(StateResult::ok(format!("User {user} has a crontab, and 'replace' is off")));
    }
    if !current.ends_with('\n') {
        current.push('\n');
    }
    let copy = tempfile::NamedTempFile::new().context("cannot make a temporary file")?.into_temp_path();
    files::replace(cx, &copy, &verbatim::bytes(&current))?;
    let managed = cx.call_state("file.managed", args.for_managed(&copy))?;
    Ok(match managed.changes.get("diff") {
        _ if managed.has_failed() => StateResult::failed(managed.comment),
        None => StateResult::ok(format!("Crontab for user {user} is in the correct state")),
        Some(diff) if cx.test() => {
            StateResult::pending(format!("The crontab of {user} would change:\n{diff}"))
        }
        Some(diff) => {
            demand(cx, "cron.write_cron_file", args![user, &*copy])?;
            StateResult::ok(format!("Crontab for user {user} was updated"))
                .with_changes(map! { "diff" => diff })
        }
    })
}
