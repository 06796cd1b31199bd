//! Functions that write a script to a private temporary file and run that.

use std::path::{Path, PathBuf};

use super::process::{UNSUPPORTED, check_permitted, engine};
use crate::function::prelude::*;
use crate::modules::forwarding::forwarding;
use crate::tools::command;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

pub fn register(module: &mut Module) {
    module
        .function("script", script, "Fetches a script and runs it, as cmd.run_all does.")
        .unsupported(UNSUPPORTED);
    module
        .function("script_retcode", script_retcode, "Renders and runs a script, and returns its exit status.")
        .unsupported(UNSUPPORTED);
    module
        .function("exec_code", exec_code, "Has an interpreter run some code, and returns its stdout.")
        .unsupported(UNSUPPORTED);
    module
        .function("exec_code_all", exec_code_all, "As cmd.exec_code, with the result of cmd.run_all.")
        .unsupported(UNSUPPORTED);
}

forwarding! {
    struct Script {
        source: String,
        /// A list, or a text that is split into words as a shell would split it.
        args: Option<Value>,
        cwd: Option<String>,
        stdin: Option<String>,
        runas: Option<String>,
        /// Render the script with this engine first.
        template: Option<String>,
        /// Variables for the template.
        context: Option<Map>,
        saltenv: Option<String>,
        /// The other arguments of cmd.run. The template sees them too.
        kwargs: Keywords,
    } forwards {
        group, shell, env, umask, output_loglevel, hide_output, timeout, reset_system_locale, bg,
        success_retcodes, success_stdout, success_stderr,
    }
}

arguments! {
    struct Code {
        /// The interpreter, such as `python3`.
        lang: String,
        code: String,
        cwd: Option<String>,
        args: Option<Vec<String>>,
        /// The other arguments of cmd.run.
        kwargs: Keywords,
    }
}

fn script(cx: &Cx, args: Script) -> Result<Value> {
    let Some(body) = fetch(cx, &args)? else {
        cx.runtime.set_retcode(1);
        return Ok(
            map! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true }.into(),
        );
    };
    let mut keywords = args.forwarded();
    keywords.extend(args.kwargs.0);
    let name = args.source.split('?').next().unwrap_or_default();
    let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy();
    let folder = args.cwd.as_ref().map_or_else(std::env::temp_dir, PathBuf::from);
    let mut file = command::private_file(
        &folder,
        &extension,
        &body,
        command::acting_user(cx, args.runas.clone()).as_deref(),
    )?;
    // An interpreter in the background may not have opened its script by the time that we return.
    file.disable_cleanup(keywords.flag("bg"));

    let shell = keywords.get_str("shell").map_or_else(command::default_shell, str::to_owned);
    let mut words = command::interpreter(&shell, &extension, &body);
    words.push(file.to_string_lossy().into_owned());
    match args.args {
        Some(Value::List(items)) => words.extend(items.iter().map(Value::to_string)),
        Some(line) => words.extend(command::split(&line.text())?),
        None => {}
    }
    keywords.extend(map! { "cwd" => args.cwd, "stdin" => args.stdin, "runas" => args.runas });
    run(cx, words, keywords)
}

/// The script, rendered if it is a template, or nothing if its source does not exist.
fn fetch(cx: &Cx, args: &Script) -> Result<Option<Vec<u8>>> {
    let saltenv = args.saltenv.as_deref().unwrap_or(cx.saltenv());
    let cached = cx.call("cp.cache_file", args![&args.source, saltenv])?;
    let Some(path) = cached.as_str().map(Path::new).filter(|path| path.is_file()) else { return Ok(None) };
    let Some(engine) = engine(args.template.as_deref()) else {
        return std::fs::read(path).map(Some).with_context(|| format!("cannot read {}", path.display()));
    };
    let mut variables = args.kwargs.0.clone();
    variables.extend(args.context.clone().unwrap_or_default());
    Ok(Some(render(cx, engine, &args.source, path, saltenv, &variables)?.into_bytes()))
}

/// `path` is the local file of the source `url`.
pub fn render(
    cx: &Cx,
    engine: &str,
    url: &str,
    path: &Path,
    saltenv: &str,
    variables: &Map,
) -> Result<String> {
    let name = url.strip_prefix("salt://").and_then(|name| name.split('?').next()).map(str::to_owned);
    render::text(cx, engine, &Source::read(Roots::files(cx, saltenv), name, path)?, variables)
}

fn script_retcode(cx: &Cx, mut args: Script) -> Result<Value> {
    args.template.get_or_insert_with(|| "jinja".into());
    Ok(script(cx, args)?.get("retcode").into())
}

fn exec_code(cx: &Cx, args: Code) -> Result<Value> {
    Ok(exec_code_all(cx, args)?.get("stdout").into())
}

fn exec_code_all(
    cx: &Cx,
    Code { lang, code, cwd, args, kwargs: Keywords(mut keywords) }: Code,
) -> Result<Value> {
    let powershell = command::is_powershell(&lang);
    let owner = command::acting_user(cx, keywords.get_str("runas").map(str::to_owned));
    let extension = if powershell { "ps1" } else { "" };
    let file = command::private_file(&std::env::temp_dir(), extension, code.as_bytes(), owner.as_deref())?;
    let mut words = vec![lang];
    words.extend(powershell.then(|| "-File".into()));
    words.push(file.to_string_lossy().into_owned());
    words.extend(args.unwrap_or_default());
    keywords.insert("cwd", cwd);
    run(cx, words, keywords)
}

fn run(cx: &Cx, words: Vec<String>, mut keywords: Map) -> Result<Value> {
    check_permitted(cx, &words.join(" "))?;
    keywords.insert("python_shell", false);
    cx.call("cmd.run_all", Args { positional: vec![words.into()], keywords })
}
