//! `pip`: Python packages, in a virtual environment or for an interpreter.

mod install;
mod requirement;
mod states;
mod target;

use std::path::{Path, PathBuf};

use requirement::normalize;

use crate::function::prelude::*;
use crate::tools::{command, python};

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::State];
    module.state_facts = StateFacts {
        changes: &["target"],
        brings_code: |_| true,
        ..StateFacts::altering(&[Resource::PACKAGES, Resource::ACCOUNTS])
    };
    module.function("version", version, "Returns pip's version.");
    module.function(
        "normalize",
        |_, Name { name }| Ok(normalize(&name)),
        "Returns a name as pip compares it.",
    );
    module.function("list", list, "Returns each installed package with its version.").lenient();
    module.function("is_installed", is_installed, "Whether a package is installed.");
    module.function("freeze", freeze, "Returns the installed packages as requirements.").lenient();
    module.function("list_upgrades", list_upgrades, "Returns each package that has a newer version.");
    module.function("upgrade", upgrade, "Upgrades every package.").lenient();
    install::register(module);
    states::register(module);
}

arguments! {
    struct Name {
        name: String,
    }

    struct Pip {
        /// A virtual environment, a Python or a pip. The default is the configured `python`.
        bin_env: Option<String>,
        user: Option<String>,
        cwd: Option<String>,
        env_vars: Option<Map>,
    }

    struct List {
        prefix: String = "",
        bin_env: Option<String>,
        user: Option<String>,
        cwd: Option<String>,
        env_vars: Option<Map>,
    }

    struct IsInstalled {
        pkgname: String,
        bin_env: Option<String>,
        user: Option<String>,
        cwd: Option<String>,
    }
}

/// The Python that stands in for the one that Salt itself would run on.
pub fn default_python(cx: &Cx) -> &str {
    let usual = || if command::which(cx, "python3").is_some() { "python3" } else { "python" };
    cx.opts().python.as_deref().unwrap_or_else(usual)
}

/// The interpreter of a virtual environment.
pub fn python_in(folder: &Path) -> Option<PathBuf> {
    let places = ["python", "bin/python", "bin/python3", "python.exe", "Scripts/python.exe"];
    places.iter().map(|place| folder.join(place)).find(|path| path.is_file())
}

impl Pip {
    /// Returns what `cmd.run_all` does.
    fn run(&self, cx: &Cx, words: Vec<String>) -> Result<Map> {
        let mut env = self.env_vars.clone().unwrap_or_default();
        let program = match self.bin_env.as_deref().filter(|it| !it.is_empty()).map(Path::new) {
            Some(folder) if folder.is_dir() => {
                env.insert("VIRTUAL_ENV", folder);
                python_in(folder).with_context(|| format!("there is no Python in {}", folder.display()))?
            }
            Some(program) => program.to_owned(),
            None => default_python(cx).into(),
        };
        let is_pip = program.file_name().is_some_and(|name| name.to_string_lossy().contains("pip"));
        let mut line = vec![Value::from(program)];
        if !is_pip {
            line.extend(python::run_module("pip").map(Value::from));
            env.extend(python::safe_path(cx).filter(|(name, _)| !env.flag(name)));
        }
        line.extend(["--disable-pip-version-check".to_owned()].into_iter().chain(words).map(Value::from));
        let (user, cwd) = (self.user.clone(), self.cwd.clone());
        Map::from_value(cx.call(
            "cmd.run_all",
            args![line; "runas" => user, "cwd" => cwd, "env" => env, "python_shell" => false],
        )?)
    }

    /// As `run`, for a change: two pips at once would damage an environment.
    fn change(&self, cx: &Cx, words: Vec<String>) -> Result<Map> {
        let _turn = cx.lock(&format!("pip:{}", self.bin_env.as_deref().unwrap_or_default()))?;
        self.run(cx, words)
    }

    fn read(&self, cx: &Cx, words: &[&str]) -> Result<String> {
        let ran = self.run(cx, words.iter().map(|&word| word.into()).collect())?;
        Ok(stdout(&ran)?.into())
    }

    fn packages(&self, cx: &Cx, options: &[&str]) -> Result<Vec<Map>> {
        let listed = self.read(cx, &[&["list", "--format=json"], options].concat())?;
        Vec::from_value(lang::json::load(&listed, "pip's list")?)
    }

    fn versions(&self, cx: &Cx, options: &[&str]) -> Result<Map> {
        let entry =
            |package: &Map| Some((normalize(package.get_str("name")?), package.get("version")?.clone()));
        Ok(self.packages(cx, options)?.iter().filter_map(entry).collect())
    }
}

/// The output of a pip that succeeded. Otherwise the error has all that it said.
pub fn stdout(ran: &Map) -> Result<&str> {
    let [stdout, stderr] = ["stdout", "stderr"].map(|stream| ran.get_str(stream).unwrap_or_default());
    if ran.flag("retcode") {
        bail!("pip failed: {}", format!("{stdout}\n{stderr}").trim());
    }
    Ok(stdout)
}

fn version(cx: &Cx, pip: Pip) -> Result<Option<String>> {
    Ok(pip.read(cx, &["--version"])?.split_whitespace().nth(1).map(str::to_owned))
}

fn list(cx: &Cx, List { prefix, bin_env, user, cwd, env_vars }: List) -> Result<Map> {
    let mut versions = Pip { bin_env, user, cwd, env_vars }.versions(cx, &[])?;
    versions.retain(|name, _| name.text().starts_with(&normalize(&prefix)));
    Ok(versions)
}

fn is_installed(cx: &Cx, IsInstalled { pkgname, bin_env, user, cwd }: IsInstalled) -> Result<bool> {
    Ok(Pip { bin_env, user, cwd, env_vars: None }.versions(cx, &[])?.contains(&normalize(&pkgname)))
}

fn freeze(cx: &Cx, pip: Pip) -> Result<Value> {
    Ok(pip.read(cx, &["freeze", "--all"])?.lines().collect())
}

fn list_upgrades(cx: &Cx, pip: Pip) -> Result<Map> {
    let entry = |package: &Map| {
        let [name, version, kind] = ["name", "latest_version", "latest_filetype"].map(|key| package.get(key));
        Some((name?.clone(), format!("{} [{}]", version?, kind?)))
    };
    Ok(pip.packages(cx, &["--outdated"])?.iter().filter_map(entry).collect())
}

fn upgrade(cx: &Cx, pip: Pip) -> Result<Map> {
    let (old, mut result, mut comment) = (pip.versions(cx, &[])?, true, String::new());
    // One at a time, so that a package that cannot be upgraded holds up no other.
    for name in pip.packages(cx, &["--outdated"])?.iter().filter_map(|package| package.get_str("name")) {
        let ran = pip.change(cx, ["install", "--upgrade", "--", name].map(str::to_owned).into())?;
        result &= !ran.flag("retcode");
        comment += ran.get_str("stderr").unwrap_or_default();
    }
    let new = pip.versions(cx, &[])?;
    let differing = old.keys().chain(new.keys()).filter(|name| old.lookup(name) != new.lookup(name));
    let version = |of: &Map, name| of.lookup(name).cloned().unwrap_or_else(|| "".into());
    let changes: Map = differing
        .map(|name| (name, map! { "old" => version(&old, name), "new" => version(&new, name) }))
        .collect();
    Ok(map! { "changes" => changes, "result" => result, "comment" => comment })
}
