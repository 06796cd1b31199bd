//! Runs each case under `cases/` as a test, by the rules of `scripts/conformance`, which records them from Salt.
//!
//! `SALTERN_FLAGS='--workers 1' cargo test --test conformance` adds flags to every step, and `SALTERN_MODE`
//! is `plain`, `isolate`, `daemon`, `replace`, `ssh` or `fleet`.

mod case;
mod compare;
mod fleet;
mod mode;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
#[cfg_attr(not(target_os = "linux"), path = "no_remote.rs")]
mod remote;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use case::Case;
use libtest_mimic::{Arguments, Trial};
use mode::Mode;

fn main() -> ExitCode {
    os::set_usual_umask();
    let flags = std::env::var("SALTERN_FLAGS").unwrap_or_default();
    let mut flags = shlex::split(&flags).expect("SALTERN_FLAGS has an unclosed quote");
    let mode =
        Mode::named(&std::env::var("SALTERN_MODE").unwrap_or_default()).expect("SALTERN_MODE is unknown");
    flags.extend(mode.flag().map(String::from));
    let cases = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/cases"));
    assert!(!cases.is_empty(), "tests/conformance/cases is not where it was when this was built");
    let cases = cases.into_iter().filter(|path| path.extension().is_some_and(|it| it == "toml"));
    let trials = cases.map(|path| trial(&path, mode, flags.clone())).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(path: &Path, mode: Mode, flags: Vec<String>) -> Trial {
    let stem = |path: &Path| path.file_stem().unwrap().display().to_string();
    let name = format!("{}::{}", stem(path.parent().unwrap()), stem(path));
    match Case::read(path) {
        Ok(case) => {
            let ignored = !case.can_run(&name) || mode.rules_out(&name, &case);
            Trial::test(name, move || Ok(case.judge(mode, &flags)?)).with_ignored_flag(ignored)
        }
        Err(error) => Trial::test(name, move || Err(error.into())),
    }
}

/// Everything below a folder, in order, following no symlink.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        found.push(entry.path());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(entries(&entry.path()));
        }
    }
    found.sort();
    found
}
