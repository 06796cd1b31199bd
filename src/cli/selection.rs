//! The words of `apply` and `check`: SLS names, or the path of a tree.

use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{Map, Value};

use super::flags::Flags;
use crate::config::{Config, Role};
use crate::job::{Args, Call, Kind};
use crate::tree::fileserver::{self, Roots};

/// The call of `function` that the words mean. A path among them sets the roots in `flags`.
pub fn call(function: &str, words: &[String], flags: &mut Flags) -> Result<Call> {
    let is_option = |word: &&String| !lang::yaml::split_arguments([word]).1.is_empty();
    let (options, mut names): (Vec<&String>, Vec<&String>) = words.iter().partition(is_option);
    let mut sls: Vec<String> = Vec::new();
    let keywords = lang::yaml::split_arguments(options).1;
    if let Some(first) = names.first()
        && is_path(first, &keywords, flags)?
    {
        let path = PathBuf::from(names.remove(0));
        sls = locate(&path, names.is_empty(), flags)?;
    }
    sls.extend(names.into_iter().cloned());
    let positional = (!sls.is_empty()).then(|| Value::from(sls.join(","))).into_iter().collect();
    Ok(Call { kind: Kind::Execution, function: function.to_owned(), args: Args { positional, keywords } })
}

/// A bare word is an SLS name, unless there is no such SLS and it is a folder that is plainly a tree.
fn is_path(word: &str, keywords: &Map, flags: &Flags) -> Result<bool> {
    Ok(word.contains(['/', std::path::MAIN_SEPARATOR])
        || word.ends_with(".sls")
        || matches!(word, "." | "..")
        || (Path::new(word).join("salt").is_dir() && !is_configured(word, keywords, flags)?))
}

/// Whether any environment has the SLS. To ask for it in the wrong one is a mistake, and no reason to run
/// what someone has left in the current folder.
fn is_configured(sls: &str, keywords: &Map, flags: &Flags) -> Result<bool> {
    let folder = flags.config_dir.clone().unwrap_or_else(crate::config::default_folder);
    let opts = Config::read(&folder, Role::Minion)?.settle(&flags.options()?)?;
    let asked = keywords.get("saltenv").map(Value::to_string).or(opts.saltenv.clone());
    let mut environments = fileserver::environments(&opts.file_roots);
    environments.push(asked.unwrap_or("base".into()));
    // Only a worker can tell what a git remote has.
    Ok(fileserver::uses_git(&opts)
        || environments
            .iter()
            .any(|saltenv| Roots::new(&opts, &opts.file_roots, saltenv).find_sls(sls).is_some()))
}

/// Sets the roots for a path, and returns the SLS that it names, if it names one.
fn locate(path: &Path, is_alone: bool, flags: &mut Flags) -> Result<Vec<String>> {
    let path = path
        .canonicalize()
        .and_then(|_| std::path::absolute(path))
        .with_context(|| format!("cannot find the tree {}", path.display()))?;
    let (root, sls) = if path.is_dir() {
        let root = Some(path.join("salt")).filter(|root| root.is_dir()).unwrap_or(path);
        let has = |name: &str| root.join(format!("{name}.sls")).is_file();
        let sls = match ["top", "main", "init"].into_iter().find(|name| has(name)) {
            Some(name) if is_alone && name != "top" => vec![name.to_owned()],
            None if is_alone => bail!(
                "{} has no top.sls, main.sls or init.sls; name the SLS to apply after the folder",
                root.display()
            ),
            _ => Vec::new(),
        };
        (root, sls)
    } else {
        // Below a folder named `salt` or beside a top file, a file keeps its dotted name and can include others.
        let is_root = |folder: &&Path| folder.ends_with("salt") || folder.join("top.sls").is_file();
        let root = path.ancestors().skip(1).find(is_root).or(path.parent()).unwrap_or(&path);
        let Some(name) = path.strip_prefix(root).ok().and_then(|name| name.to_str()?.strip_suffix(".sls"))
        else {
            bail!("{} is not an .sls file", path.display());
        };
        let name = name.replace(std::path::MAIN_SEPARATOR, ".");
        (root.to_owned(), vec![name.strip_suffix(".init").unwrap_or(&name).to_owned()])
    };
    // The machine's own pillar is not for a tree that is given by path.
    if flags.pillar_root.is_empty() {
        flags
            .pillar_root
            .push(root.parent().filter(|_| root.ends_with("salt")).unwrap_or(&root).join("pillar"));
    }
    flags.file_root.insert(0, root);
    flags.local = true;
    Ok(sls)
}
