//! The packages that a call names, by `name`, `pkgs` or `sources`.

use super::manager;
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    /// The wanted version, or the place of a package file.
    pub detail: Option<String>,
}

impl Target {
    fn new(cx: &Cx, name: &str, detail: Option<String>, normalize: bool) -> Result<Self> {
        let (name, detail) = match name.split_once('=') {
            Some((name, version)) if detail.is_none() => (name, Some(version.to_owned())),
            _ => (name, detail.filter(|detail| !detail.trim().is_empty())),
        };
        // apt takes a final dash for a wish to remove the package.
        if operand(name)?.ends_with('-') {
            bail!("{name:?} is not a valid package name");
        }
        let name =
            if normalize { cx.call("pkg.normalize_name", args![name])?.to_string() } else { name.into() };
        Ok(Self { name, detail })
    }
}

/// The entries of `pkgs` or `sources`: names, or mappings of one name to its version or file.
pub fn listed(cx: &Cx, entries: &[Value], normalize: bool) -> Result<Vec<Target>> {
    let mut targets: Vec<Target> = Vec::new();
    for entry in entries {
        let (name, detail) = match entry.as_map().map(|entry| entry.iter().collect::<Vec<_>>()).as_deref() {
            None => (entry, &Value::Null),
            Some(&[pair]) => pair,
            Some(_) => {
                bail!("each package must be a name, or a mapping with one name; found {}", entry.repr())
            }
        };
        let text = |value: &Value| String::from_value(value.clone()).context(format!("in {}", entry.repr()));
        let detail = if detail.is_null() { None } else { Some(text(detail)?) };
        let target = Target::new(cx, &text(name)?, detail, normalize)?;
        if targets.iter().any(|known| known.name == target.name) {
            bail!("the package {} is listed twice", target.name);
        }
        targets.push(target);
    }
    Ok(targets)
}

/// `pkgs` if it has any, or else the comma-separated `name` with `version`.
pub fn named(
    cx: &Cx,
    name: Option<&str>,
    version: Option<&String>,
    pkgs: Option<&Vec<Value>>,
    normalize: bool,
) -> Result<Vec<Target>> {
    match pkgs.filter(|pkgs| !pkgs.is_empty()) {
        Some(pkgs) => listed(cx, pkgs, normalize),
        None => {
            let names = name.into_iter().flat_map(|names| names.split(','));
            names.map(|name| Target::new(cx, name.trim(), version.cloned(), normalize)).collect()
        }
    }
}

arguments! {
    pub struct Listed {
        pkgs: Vec<Value>,
    }
}

/// Names are left as they are, since what is normal depends on the machine.
pub fn preview(cx: &Cx, Listed { pkgs }: Listed) -> Result<()> {
    listed(cx, &pkgs, false).map(drop)
}

/// The form in which `pkgs` and `sources` are passed on.
pub fn entries(targets: &[Target]) -> Value {
    targets.iter().map(|target| map! { &target.name => target.detail.clone() }).collect()
}

pub fn names(targets: &[Target]) -> Vec<&str> {
    targets.iter().map(|target| target.name.as_str()).collect()
}

/// A package file on this machine.
pub struct PackageFile {
    pub path: String,
    pub name: String,
    pub version: String,
}

impl PackageFile {
    pub fn fetch(cx: &Cx, target: &Target) -> Result<Self> {
        let source = target.detail.as_ref().with_context(|| format!("{} has no source", target.name))?;
        let path = system::fetch(cx, source)?;
        let (name, version) = manager::find(cx)?.inspect(cx, &path)?;
        Ok(Self { path, name: manager::plain_name(cx, &name)?, version })
    }
}
