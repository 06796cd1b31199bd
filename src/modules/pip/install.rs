//! `pip.install` and `pip.uninstall`: from Salt's arguments to pip's options.

use tempfile::TempPath;

use super::Pip;
use crate::function::prelude::*;
use crate::tools::command::{self, operand};

/// Options that current versions of pip no longer have.
pub const UNSUPPORTED: &[&str] = &[
    "use_wheel",
    "no_use_wheel",
    "mirrors",
    "build",
    "download",
    "source",
    "no_install",
    "no_download",
    "allow_all_external",
    "allow_external",
    "allow_unverified",
    "process_dependency_links",
];

pub fn register(module: &mut Module) {
    module
        .function("install", install, "Installs packages, and returns what cmd.run_all does.")
        .lenient()
        .unsupported(UNSUPPORTED);
    module.function("uninstall", uninstall, "Removes packages, and returns what cmd.run_all does.").lenient();
}

arguments! {
    struct Install {
        /// A list, or a text with commas. In a text, write `;` between two limits on one package.
        pkgs: Option<Value>,
        /// Requirements files, as paths or `salt://` URLs.
        requirements: Option<Value>,
        bin_env: Option<String>,
        log: Option<String>,
        /// The default is the configured `proxy_host`; False uses none.
        proxy: Option<Value>,
        timeout: Option<String>,
        editable: Option<Value>,
        find_links: Option<Value>,
        index_url: Option<String>,
        extra_index_url: Option<Value>,
        no_index: bool = false,
        target: Option<String>,
        download_cache: Option<String>,
        upgrade: bool = false,
        force_reinstall: bool = false,
        ignore_installed: bool = false,
        exists_action: Option<String>,
        no_deps: bool = false,
        global_options: Option<Value>,
        install_options: Option<Value>,
        user: Option<String>,
        cwd: Option<String>,
        pre_releases: bool = false,
        cert: Option<String>,
        saltenv: Option<String>,
        env_vars: Option<Map>,
        trusted_host: Option<Value>,
        no_cache_dir: bool = false,
        /// More words for pip. A mapping stands for an option and its value.
        extra_args: Option<Vec<Value>>,
        cache_dir: Option<String>,
        no_binary: Option<Value>,
    }

    struct Uninstall {
        pkgs: Option<Value>,
        requirements: Option<Value>,
        bin_env: Option<String>,
        log: Option<String>,
        proxy: Option<Value>,
        timeout: Option<String>,
        user: Option<String>,
        cwd: Option<String>,
        saltenv: Option<String>,
        extra_args: Option<Vec<Value>>,
    }
}

/// pip's command line, with the temporary files that it names.
struct Line {
    words: Vec<String>,
    copies: Vec<TempPath>,
}

impl Line {
    fn new(first: &[&str]) -> Self {
        Self { words: first.iter().map(|&word| word.into()).collect(), copies: Vec::new() }
    }

    fn option(&mut self, name: &str, values: impl IntoIterator<Item = String>) {
        self.words
            .extend(values.into_iter().filter(|it| !it.is_empty()).map(|value| format!("--{name}={value}")));
    }

    fn requirements(
        &mut self,
        cx: &Cx,
        files: Option<Value>,
        saltenv: Option<&str>,
        user: Option<&str>,
    ) -> Result<()> {
        let (saltenv, user) =
            (saltenv.unwrap_or(cx.saltenv()), command::acting_user(cx, user.map(str::to_owned)));
        for mut file in listed(files) {
            if file.starts_with("salt://") && user.is_some() {
                file = self
                    .copies
                    .push_mut(command::private_copy(cx, &file, saltenv, user.as_deref())?)
                    .display()
                    .to_string();
            } else if file.starts_with("salt://") {
                let cached = Some(cx.call("cp.cache_file", args![&file, saltenv])?).filter(Value::is_truthy);
                file = cached.with_context(|| format!("{file} was not found"))?.to_string();
            }
            self.option("requirement", [file]);
        }
        Ok(())
    }

    fn finish(
        mut self,
        cx: &Cx,
        pip: &Pip,
        extra: Option<Vec<Value>>,
        packages: Option<Value>,
    ) -> Result<Map> {
        for item in extra.unwrap_or_default() {
            match item {
                Value::Map(pairs) => {
                    self.words.extend(pairs.iter().flat_map(|(key, it)| [key.to_string(), it.to_string()]))
                }
                word => self.words.push(word.to_string()),
            }
        }
        for package in listed(packages) {
            // A semicolon before anything but an operator begins a marker.
            let joined = ["<", ">", "=", "!", "~"]
                .iter()
                .fold(package, |it, sign| it.replace(&format!(";{sign}"), &format!(",{sign}")));
            self.words.push(operand(&joined)?.into());
        }
        pip.change(cx, self.words)
    }
}

/// The items of a list, or of a text with commas.
fn listed(value: Option<Value>) -> Vec<String> {
    match value.filter(Value::is_truthy) {
        Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
        Some(text) => text.text().split(',').map(|item| item.trim().to_owned()).collect(),
        None => Vec::new(),
    }
}

fn proxy(cx: &Cx, given: Option<Value>) -> Option<String> {
    if let Some(given) = given {
        return given.is_truthy().then(|| given.to_string());
    }
    let opts = cx.opts();
    let (user, password) = (opts.proxy_username.as_ref(), opts.proxy_password.as_ref());
    let login = user.zip(password).map(|(user, password)| format!("{user}:{password}@")).unwrap_or_default();
    Some(format!("http://{login}{}:{}", opts.proxy_host.as_ref()?, opts.proxy_port?))
}

fn install(cx: &Cx, args: Install) -> Result<Map> {
    if ![&args.pkgs, &args.requirements, &args.editable].into_iter().flatten().any(Value::is_truthy) {
        return Ok(map! { "retcode" => 0, "stdout" => "No packages to install." });
    }
    if args.no_index && (args.index_url.is_some() || args.extra_index_url.is_some()) {
        bail!("'no_index' does not go with 'index_url' or 'extra_index_url'");
    }
    let pip = Pip { bin_env: args.bin_env, user: args.user, cwd: args.cwd, env_vars: args.env_vars };
    // Distributions still ship a pip that has these.
    for (argument, option, given) in [
        ("global_options", "--global-option", &args.global_options),
        ("install_options", "--install-option", &args.install_options),
    ] {
        if given.as_ref().is_some_and(Value::is_truthy)
            && !pip.read(cx, &["install", "--help"])?.contains(option)
        {
            bail!(
                "'{argument}' needs {option}, which this pip no longer has; give --config-settings in 'extra_args'"
            );
        }
    }
    let mut line = Line::new(&["install"]);
    line.requirements(cx, args.requirements, args.saltenv.as_deref(), pip.user.as_deref())?;
    for (name, value) in [
        ("log", args.log),
        ("proxy", proxy(cx, args.proxy)),
        ("timeout", args.timeout),
        ("index-url", args.index_url),
        ("target", args.target),
        ("cache-dir", args.download_cache.or(args.cache_dir)),
        ("exists-action", args.exists_action),
        ("cert", args.cert),
    ] {
        line.option(name, value);
    }
    for (name, values) in [
        ("editable", args.editable),
        ("find-links", args.find_links),
        ("extra-index-url", args.extra_index_url),
        ("global-option", args.global_options),
        ("install-option", args.install_options),
        ("trusted-host", args.trusted_host),
        ("no-binary", args.no_binary),
    ] {
        line.option(name, listed(values));
    }
    for (flag, set) in [
        ("--no-index", args.no_index),
        ("--upgrade", args.upgrade),
        ("--force-reinstall", args.force_reinstall),
        ("--ignore-installed", args.ignore_installed),
        ("--no-deps", args.no_deps),
        ("--pre", args.pre_releases),
        ("--no-cache-dir", args.no_cache_dir),
    ] {
        line.words.extend(set.then(|| flag.into()));
    }
    line.finish(cx, &pip, args.extra_args, args.pkgs)
}

fn uninstall(cx: &Cx, args: Uninstall) -> Result<Map> {
    let mut line = Line::new(&["uninstall", "--yes"]);
    line.requirements(cx, args.requirements, args.saltenv.as_deref(), args.user.as_deref())?;
    for (name, value) in [("log", args.log), ("proxy", proxy(cx, args.proxy)), ("timeout", args.timeout)] {
        line.option(name, value);
    }
    let pip = Pip { bin_env: args.bin_env, user: args.user, cwd: args.cwd, env_vars: None };
    line.finish(cx, &pip, args.extra_args, args.pkgs)
}
