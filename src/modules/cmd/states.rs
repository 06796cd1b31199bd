//! The `cmd` states.

use std::path::Path;

use super::process::{self, TIMED_OUT};
use super::stateful::reinterpret;
use crate::function::prelude::*;
use crate::modules::forwarding::forwarding;
use crate::tree::fileserver::{Fetch, Location};

const UNSUPPORTED: &[&str] = &["root", "encoded_cmd", "output_encoding", "windows_codepage"];

const FACTS: StateFacts =
    StateFacts { changes: &[], commands: &["name"], subjects: &[], keeps: |_| None, ..StateFacts::USUAL };

pub fn register(module: &mut Module) {
    const WAITS: &str = "Runs a command only when a watched state changes.";
    module.state_facts = FACTS;
    module.state("run", run, "Runs a command.").previews(preview_run).lenient().unsupported(UNSUPPORTED);
    module.state("wait", wait::<Run>, WAITS).previews(preview_run).lenient().unsupported(UNSUPPORTED);
    module.state("watch", wait::<Run>, WAITS).previews(preview_run).lenient().unsupported(UNSUPPORTED);
    module
        .state("script", script, "Fetches a script and runs it.")
        .previews(preview_script)
        .lenient()
        .unsupported(UNSUPPORTED);
    module
        .state("wait_script", wait::<Script>, "Runs a script only when a watched state changes.")
        .previews(preview_script)
        .lenient()
        .unsupported(UNSUPPORTED);
    module.state("mod_watch", mod_watch, "Runs the watcher's command or script.");
}

forwarding! {
    struct Run {
        name: String,
        /// The command reports its own changes. In a list, `test_name` is a command for test mode.
        stateful: Value = false,
        /// A timeout ends the command, but does not fail the state.
        ignore_timeout: bool = false,
    } forwards {
        cwd, runas, group, shell, env, clean_env, prepend_path, stdin, stdin_raw_newlines, template, timeout, bg,
        output_loglevel, hide_output, rstrip, redirect_stderr, reset_system_locale, ignore_retcode,
        success_retcodes, success_stdout, success_stderr, password,
    }

    struct Script {
        /// The source, or with `source` any name. Words after the first are the script's arguments.
        name: String,
        source: Option<String>,
        stateful: Value = false,
        /// Variables for the template.
        defaults: Option<Map>,
        /// Variables that go over `defaults`.
        context: Option<Map>,
    } forwards {
        args, cwd, runas, group, shell, env, clean_env, prepend_path, stdin, stdin_raw_newlines, template, timeout,
        bg, output_loglevel, hide_output, rstrip, redirect_stderr, reset_system_locale, ignore_retcode,
        success_retcodes, success_stdout, success_stderr, password,
    }
}

arguments! {
    struct Watch {
        sfun: String,
        runas: Option<Value>,
        kwargs: Keywords,
    }
}

fn wait<A>(_: &Cx, _: A) -> Result<StateResult> {
    Ok(StateResult::ok(""))
}

fn mod_watch(cx: &Cx, Watch { sfun, runas, kwargs: Keywords(mut keywords) }: Watch) -> Result<StateResult> {
    keywords.insert("runas", runas);
    match &*sfun {
        "run" | "wait" | "watch" => cx.call_state("cmd.run", keywords),
        "script" | "wait_script" => cx.call_state("cmd.script", keywords),
        other => bail!("cmd.{other} cannot watch other states"),
    }
}

/// What to run: in test mode, only a stateful command's `test_name`.
fn chosen(cx: &Cx, name: &str, stateful: &Value) -> Option<String> {
    match cx.test() {
        true => stateful.as_list().and(stateful.step("test_name")).map(Value::to_string),
        false => Some(name.to_owned()),
    }
}

fn is_stateful(stateful: &Value) -> bool {
    matches!(stateful, Value::Bool(true) | Value::List(_)) && stateful.is_truthy()
}

fn check_env(keywords: &Map) -> Result<()> {
    match keywords.get("env") {
        None | Some(Value::List(_) | Value::Map(_)) => Ok(()),
        Some(other) => bail!("'env' must be a mapping or a list of mappings, not {}", other.kind()),
    }
}

fn run(cx: &Cx, args: Run) -> Result<StateResult> {
    let keywords = args.forwarded();
    check_env(&keywords)?;
    let Some(line) = chosen(cx, &args.name, &args.stateful) else {
        let changes = if is_stateful(&args.stateful) {
            Map::new()
        } else {
            map! { "cmd" => &args.name }
        };
        let comment = format!("Command \"{}\" would have been executed", args.name);
        return Ok(StateResult::pending(comment).with_changes(changes));
    };
    let mut ran = call(cx, "cmd.run_all", &line, keywords)?;
    let timed_out = ran.get("retcode") == Some(&1.into())
        && ran
            .get_str("stdout")
            .and_then(|text| text.lines().last())
            .is_some_and(|it| it.contains(TIMED_OUT));
    if timed_out && args.ignore_timeout {
        ran.insert("retcode", 0);
    }
    let comment = format!("Command \"{line}\" {}", if timed_out { "timed out" } else { "run" });
    Ok(report(cx, comment, ran, &args.stateful))
}

fn script(cx: &Cx, args: Script) -> Result<StateResult> {
    let mut keywords = args.forwarded();
    check_env(&keywords)?;
    let Some(name) = chosen(cx, &args.name, &args.stateful) else {
        return Ok(StateResult::pending(format!("Command '{}' would have been executed", args.name)));
    };
    let (first, rest) = name.split_once(' ').unwrap_or((&name, ""));
    if !keywords.flag("args") {
        keywords.insert("args", rest);
    }
    keywords.extend(map! { "context" => args.variables(), "saltenv" => cx.saltenv() });
    let source = args.source.as_deref().unwrap_or(first);
    let ran = call(cx, "cmd.script", source, keywords)?;
    if ran.flag("cache_error") {
        let comment = format!("Unable to cache script {source} from saltenv '{}'", cx.saltenv());
        return Ok(StateResult::failed(comment).with_changes(ran));
    }
    Ok(report(cx, format!("Command '{name}' run"), ran, &args.stateful))
}

impl Script {
    fn variables(&self) -> Map {
        self.defaults.iter().chain(&self.context).flatten().collect()
    }
}

fn preview_run(cx: &Cx, args: Run) -> Result<()> {
    let keywords = args.forwarded();
    check_env(&keywords)?;
    process::preview(cx, &args.name, keywords)
}

fn preview_script(cx: &Cx, args: Script) -> Result<()> {
    let mut keywords = args.forwarded();
    keywords.remove("args");
    let template = keywords.remove("template").map(|engine| engine.to_string());
    cx.note(check_env(&keywords).and_then(|()| process::preview(cx, &args.name, keywords)));
    let source = args.source.as_deref().or(args.name.split(' ').next()).unwrap_or_default();
    let fetched = Fetch::default().get(cx, &Location::parse(source, cx.saltenv())?)?;
    let Some(engine) = process::engine(template.as_deref()) else { return Ok(()) };
    super::script::render(cx, engine, source, &fetched.path, cx.saltenv(), &args.variables()).map(drop)
}

fn call(cx: &Cx, function: &str, subject: &str, mut keywords: Map) -> Result<Map> {
    if let Some(cwd) = keywords.get_str("cwd").filter(|cwd| !cwd.is_empty() && !Path::new(cwd).is_dir()) {
        bail!("the working directory {cwd} does not exist");
    }
    if !keywords.flag("shell") {
        keywords.insert("shell", cx.grain("shell")?);
    }
    keywords.insert("python_shell", true);
    Map::from_value(cx.call(function, Args { positional: vec![subject.into()], keywords })?)
}

fn report(cx: &Cx, comment: String, ran: Map, stateful: &Value) -> StateResult {
    let mut state = StateResult::new(Some(!ran.flag("retcode")), comment).with_changes(ran);
    // A stopped command has made no report, and its output is all that there is to show.
    if is_stateful(stateful) && !cx.runtime.control().stopping() {
        state = reinterpret(state);
    }
    if cx.test() && !state.has_failed() && !state.changes.is_empty() {
        state.result = None;
    }
    state
}
