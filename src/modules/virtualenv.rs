//! `virtualenv`: Python's virtual environments, made by `virtualenv` or by `python -m venv`.

use std::path::Path;

use super::forwarding::forwarding;
use super::pip::{self, python_in};
use crate::function::prelude::*;
use crate::tools::command::{self, operand};
use crate::tools::python::{run_module, safe_path};

const UNSUPPORTED: &[&str] = &["use_wheel", "no_use_wheel", "pip_download", "process_dependency_links"];

pub fn register(module: &mut Module) {
    const MANAGED: &str = "Makes a virtual environment, and installs requirements in it.";
    module.survives_namesake = &[Kind::Execution, Kind::State];
    module
        .function("create", create, "Makes a virtual environment, and returns what cmd.run_all does.")
        .lenient();
    module.state("managed", managed, MANAGED).lenient().unsupported(UNSUPPORTED);
    module.state("manage", managed, MANAGED).lenient().unsupported(UNSUPPORTED);
}

arguments! {
    struct Create {
        path: String,
        /// A `virtualenv` program, a Python, or `venv`. The default is `virtualenv` if there is one.
        venv_bin: Option<String>,
        system_site_packages: bool = false,
        clear: bool = false,
        python: Option<String>,
        extra_search_dir: Option<Vec<String>>,
        never_download: Option<bool>,
        prompt: Option<String>,
        symlinks: bool = false,
        upgrade: bool = false,
        user: Option<String>,
    }
}

forwarding! {
    struct Managed {
        name: String,
        /// Empty the environment on every run.
        clear: bool = false,
    } forwards {
        venv_bin, system_site_packages, python, extra_search_dir, never_download, prompt, user, requirements, cwd,
        index_url, extra_index_url, find_links, no_index, trusted_host, pre_releases, no_deps, proxy, env_vars,
        no_binary, extra_args, pip_pkgs, pip_upgrade, pip_download_cache, pip_exists_action, pip_ignore_installed,
        pip_no_cache_dir, pip_cache_dir,
    }
}

/// The arguments of the state that are for making the environment. The rest are pip's.
const CREATION: [&str; 6] =
    ["venv_bin", "system_site_packages", "python", "extra_search_dir", "never_download", "prompt"];

fn tool(cx: &Cx, given: Option<String>) -> Result<String> {
    if let Some(given) = given {
        return Ok(given);
    }
    let in_pillar = cx.pillar_at("venv_bin", ":")?;
    let configured =
        in_pillar.as_ref().and_then(Value::as_str).or(cx.opts().venv_bin.as_deref()).map(str::to_owned);
    let installed =
        || ["virtualenv3", "virtualenv"].into_iter().find(|name| command::which(cx, name).is_some());
    Ok(configured.unwrap_or_else(|| installed().unwrap_or("venv").into()))
}

fn create(cx: &Cx, args: Create) -> Result<Map> {
    let tool = tool(cx, args.venv_bin)?;
    let name = Path::new(&tool).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut python = args.python.filter(|python| !python.trim().is_empty());
    let is_python = name == "venv" || name.starts_with("python") || name.starts_with("pypy");
    let mut words = vec![match &*name {
        "venv" => python.take().unwrap_or_else(|| pip::default_python(cx).into()),
        _ => tool,
    }];
    let mut env = Map::new();
    if is_python {
        words.extend(run_module("venv"));
        env.extend(safe_path(cx));
    }
    // A tool that lacks one of these options says so itself.
    words.extend(python.map(|python| format!("--python={python}")));
    let folders = args.extra_search_dir.iter().flatten().flat_map(|listed| listed.split_terminator(','));
    words.extend(folders.map(|folder| format!("--extra-search-dir={}", folder.trim())));
    words.extend(
        args.never_download.map(|never| if never { "--never-download" } else { "--download" }.into()),
    );
    words.extend(args.prompt.map(|prompt| format!("--prompt={prompt}")));
    for (flag, set) in [
        ("--system-site-packages", args.system_site_packages),
        ("--clear", args.clear),
        ("--symlinks", args.symlinks),
        ("--upgrade", args.upgrade),
    ] {
        words.extend(set.then(|| flag.into()));
    }
    words.push(operand(&args.path)?.into());
    let path = Path::new(&args.path);
    let is_new = path.is_absolute() && path.symlink_metadata().is_err();
    let ran = Map::from_value(
        cx.call("cmd.run_all", args![words; "runas" => args.user, "env" => env, "python_shell" => false])?,
    )?;
    // Half an environment would pass for a whole one on the next run.
    if is_new && ran.flag("retcode") {
        crate::tools::files::discard(path)?;
    }
    Ok(ran)
}

fn managed(cx: &Cx, args: Managed) -> Result<StateResult> {
    let mut state = StateResult::ok("");
    if let Err(error) = converge(cx, &args, &mut state) {
        state.result = Some(false);
        state.note(&error.to_string());
    }
    Ok(state)
}

fn converge(cx: &Cx, args: &Managed, state: &mut StateResult) -> Result<()> {
    let (name, options) = (&args.name, args.forwarded());
    let user = Value::from(options.get("user"));
    let freeze = || Vec::<Value>::from_value(cx.call("pip.freeze", args![name; "user" => &user])?);
    // Salt reports what `python -V` writes to stderr, which since Python 3.4 is nothing.
    let version =
        |python| cx.call("cmd.run_stderr", args![vec![Value::from(python), "-V".into()]; "runas" => &user]);
    if let Some(source) = options.get_str("requirements").filter(|source| source.starts_with("salt://"))
        && !cx.call("cp.cache_file", args![source, cx.saltenv()])?.is_truthy()
    {
        bail!("the requirements file {source} was not found");
    }
    let existing = python_in(name.as_ref());
    if let Some(python) = existing.clone().filter(|_| args.clear) {
        state.changes = map! { "cleared_packages" => freeze()?, "old" => version(python)? };
    }
    if existing.is_some() && !args.clear {
        state.note(&format!("The virtual environment {name} exists"));
    } else if cx.test() {
        state.result = None;
        state.note(&format!("The virtual environment {name} would be made"));
    } else {
        let mut creation = args![name; "clear" => args.clear, "user" => &user];
        creation.keywords.extend(options.iter().filter(|(key, _)| CREATION.contains(&&*key.text())));
        let ran = Map::from_value(cx.call("virtualenv.create", creation)?)?;
        let Some(python) = python_in(name.as_ref()).filter(|_| !ran.flag("retcode")) else {
            let said = ["stdout", "stderr"].map(|stream| ran.get_str(stream).unwrap_or_default());
            bail!("cannot make the virtual environment {name}: {}", said.join("\n").trim());
        };
        state.changes.insert("new", version(python)?);
        state.note(&format!("The virtual environment {name} was made"));
    }
    if cx.test() || !(options.flag("requirements") || options.flag("pip_pkgs")) {
        return Ok(());
    }

    let mut install = args![; "bin_env" => name];
    let for_pip = options.iter().filter(|(key, _)| !CREATION.contains(&&*key.text()));
    install
        .keywords
        .extend(for_pip.map(|(key, value)| (key.text().trim_start_matches("pip_").to_owned(), value)));
    let before = freeze()?;
    let ran = Map::from_value(cx.call("pip.install", install)?)?;
    let after = freeze()?;
    let only_in = |these: &[Value], those: &[Value]| {
        Some(these.iter().filter(|line| !those.contains(line)).collect::<Value>())
            .filter(Value::is_truthy)
            .unwrap_or_else(|| "".into())
    };
    if before != after {
        state.changes.insert(
            "packages",
            map! { "new" => only_in(&after, &before), "old" => only_in(&before, &after) },
        );
    }
    pip::stdout(&ran).map(drop)
}
