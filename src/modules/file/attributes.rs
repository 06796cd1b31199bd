//! The attributes of files on Linux, such as immutable, through `lsattr` and `chattr`.

use std::path::{Path, PathBuf};

use crate::function::prelude::*;
use crate::tools::files::{self, FilePath};
use crate::tools::system;

/// Those that can be asked for. A file may have others, which are the file system's business.
const LETTERS: &str = "aAcCdDeijPsStTu";

pub fn register(module: &mut Module) {
    module.function("lsattr", lsattr, "Returns the attributes of a file, or of those in a folder, by path.");
    module.function(
        "chattr",
        chattr,
        "Adds attributes to files or removes them, and tells whether it could.",
    );
}

arguments! {
    struct Named { path: FilePath }

    struct Chattr {
        files: Rest,
        /// add or remove.
        operator: String,
        attributes: Attributes,
        /// Any of chattr's R, V and f.
        flags: Option<String>,
        version: Option<u32>,
    }
}

pub struct Attributes(String);

impl FromValue for Attributes {
    fn from_value(value: Value) -> Result<Self> {
        let letters = String::from_value(value)?;
        match letters.chars().find(|&it| !LETTERS.contains(it)) {
            Some(other) => Err(Error::usage(format!("'{other}' is not one of the attributes {LETTERS}"))),
            None => Ok(Self(letters)),
        }
    }
}

impl Attributes {
    /// Enforces them for a state, whose other changes stay in its report if this fails.
    pub fn settle(&self, cx: &Cx, path: &Path, result: &mut StateResult, keeps_contents: bool) {
        match self.enforce(cx, path) {
            Ok(None) => {}
            Ok(Some(change)) => {
                if result.changes.is_empty() {
                    let how = if cx.test() { "is set to be changed" } else { "updated" };
                    *result = StateResult::new(
                        (!cx.test()).then_some(true),
                        format!("File {} {how}", path.display()),
                    );
                }
                // Salt's prediction for a file with managed contents has only the new ones.
                let is_short = cx.test() && !keeps_contents;
                result.changes.insert("attrs", if is_short { Value::from(&self.0) } else { change.into() });
            }
            Err(error) => {
                result.result = Some(false);
                result.note(&format!("Failed to change attributes to {}: {error}", self.0));
            }
        }
    }

    /// Gives a file these and no others, unless in test mode, and returns the `old` and `new` if they differ.
    pub fn enforce(&self, cx: &Cx, path: &Path) -> Result<Option<Map>> {
        let path = files::real_path(path);
        let _file = files::lock(cx, &path)?;
        let old = known(&system::tool("lsattr").arg("-d").arg(&path).read(cx)?);
        let added = self.0.chars().filter(|&it| !old.contains(it)).map(|it| format!("+{it}"));
        // That a file uses extents is a fact, and no setting.
        let removed = old.chars().filter(|&it| it != 'e' && !self.0.contains(it)).map(|it| format!("-{it}"));
        let steps: Vec<_> = added.chain(removed).collect();
        if steps.is_empty() {
            return Ok(None);
        }
        if !cx.test() {
            crate::tools::undo::note_gap(cx, format!("the attributes of {} were '{old}'", path.display()));
            system::tool("chattr").args(steps).arg(&path).read(cx)?;
        }
        Ok(Some(map! { "old" => old, "new" => &self.0 }))
    }
}

/// The letters of a line of `lsattr`.
fn known(line: &str) -> String {
    line.chars().take_while(|&it| it != ' ').filter(|&it| LETTERS.contains(it)).collect()
}

fn lsattr(cx: &Cx, Named { path }: Named) -> Result<Map> {
    if !path.exists() {
        return Err(Error::usage(format!("{path} does not exist")));
    }
    let listed = system::tool("lsattr").arg("--").arg(&*path).run(cx)?.stdout;
    let entry = |line: &str| {
        let letters: Value = known(line).chars().map(String::from).collect();
        Some((line.split_once(' ')?.1.to_owned(), letters))
    };
    Ok(listed.lines().filter_map(entry).collect())
}

fn chattr(cx: &Cx, args: Chattr) -> Result<bool> {
    let sign = match &*args.operator {
        "add" => '+',
        "remove" => '-',
        other => return Err(Error::usage(format!("the operator must be add or remove, not '{other}'"))),
    };
    // chattr knows no `--`.
    let absolute = |path| std::path::absolute(PathBuf::from_value(path)?).context("bad path");
    let paths = args.files.0.into_iter().map(absolute).collect::<Result<Vec<_>>>()?;
    let _files = files::lock_all(cx, paths.clone())?;
    let chattr = system::tool("chattr")
        .arg(format!("{sign}{}", args.attributes.0))
        .args(args.flags.map(|flags| format!("-{flags}")))
        .args(args.version.into_iter().flat_map(|version| ["-v".to_owned(), version.to_string()]));
    let output = chattr.args(paths).run(cx)?;
    if !output.succeeded() {
        tracing::warn!("{}", output.stderr.trim_end());
    }
    Ok(output.succeeded())
}
