//! The `file_tree` pillar: folders are mappings, and files are their values.

use std::fs;
use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{MAX_DEPTH, Map, Value};

use crate::arguments;
use crate::function::{Cx, bind_keywords};
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};
use crate::tree::target;

arguments! {
    struct Options {
        root_dir: PathBuf,
        follow_dir_links: bool = false,
        /// True, or the globs of the files that keep their last line break.
        keep_newline: Value = false,
        template: bool = false,
        render_default: Option<String>,
    }
}

pub fn compile(cx: &Cx, config: &Value) -> Result<Map> {
    let mut given =
        config.as_map().cloned().unwrap_or_else(|| lang::map! { "root_dir" => config.as_items().first() });
    // It asks for log lines that `-l debug` has anyway.
    given.remove("debug");
    let options: Options = bind_keywords("file_tree", given, &["renderer_blacklist", "renderer_whitelist"])?;
    if !matches!(options.keep_newline, Value::Bool(_) | Value::List(_)) {
        bail!("keep_newline must be True, False or a list of globs");
    }
    let mut pillar = Map::new();
    for root in roots(cx, &options.root_dir) {
        if !root.is_dir() {
            tracing::error!("the root_dir {} of the file_tree pillar is no folder", root.display());
        }
        for folder in folders(cx, &root)?.iter().filter(|folder| folder.is_dir()) {
            tracing::debug!("the file_tree pillar reads {}", folder.display());
            pillar.merge(options.read_folder(cx, folder, "", 0)?, false);
        }
    }
    Ok(pillar)
}

fn roots(cx: &Cx, root_dir: &Path) -> Vec<PathBuf> {
    if root_dir.is_absolute() {
        return vec![root_dir.to_owned()];
    }
    let Some(folders) = cx.opts().pillarenv.as_ref().and_then(|name| cx.opts().pillar_roots.get(name)) else {
        tracing::error!(
            "the root_dir of the file_tree pillar is relative, and needs a pillarenv that has roots"
        );
        return Vec::new();
    };
    folders.iter().map(|folder| lang::path::normalize(&folder.join(root_dir))).collect()
}

/// Those of this machine's node groups, and then its own.
fn folders(cx: &Cx, root: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for (name, _) in cx.opts().nodegroups.sorted() {
        let folder = root.join("nodegroups").join(&*name.text());
        if folder.is_dir() && target::matches(cx, "nodegroup", name)? {
            folders.push(folder);
        }
    }
    folders.push(root.join("hosts").join(&cx.opts().id));
    Ok(folders)
}

impl Options {
    /// `prefix` is the folder's path below that of the host or group, with a final slash.
    fn read_folder(&self, cx: &Cx, folder: &Path, prefix: &str, depth: usize) -> Result<Map> {
        let cannot_read = || format!("cannot read {}", folder.display());
        if depth > MAX_DEPTH / 2 {
            bail!("{}: it is nested too deeply", cannot_read());
        }
        let listed = fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
        let mut paths: Vec<PathBuf> = listed.with_context(cannot_read)?;
        paths.sort();
        let mut data = Map::new();
        for path in paths {
            let key = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!("{prefix}{key}");
            if path.is_file() {
                data.insert(key, self.read_file(cx, &path, &name)?);
            } else if !path.is_dir() {
                tracing::error!(
                    "the file_tree pillar leaves out {}, which is no regular file",
                    path.display()
                );
            } else if path.is_symlink() && (!self.follow_dir_links || leads_back(&path)) {
                data.insert(key, Map::new());
            } else {
                data.insert(key, self.read_folder(cx, &path, &format!("{name}/"), depth + 1)?);
            }
        }
        Ok(data)
    }

    fn read_file(&self, cx: &Cx, path: &Path, name: &str) -> Result<Value> {
        let mut bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        if !self.keeps_newline(name) {
            bytes.pop_if(|byte| *byte == b'\n');
        }
        if !self.template {
            // As in Salt, where a template has to `decode()` it.
            return Ok(Value::Bytes(bytes));
        }
        let text = String::from_utf8(bytes).with_context(|| format!("cannot render {}", path.display()))?;
        let source = Source { name: None, path: path.to_owned(), text, roots: Roots::pillar(cx, "base") };
        render::data_through(
            cx,
            &source,
            self.render_default.as_ref().unwrap_or(&cx.opts().renderer),
            &Map::new(),
        )
    }

    fn keeps_newline(&self, name: &str) -> bool {
        // To Salt, a file at the top is in the folder `.`.
        let name = if name.contains('/') { name.to_owned() } else { format!("./{name}") };
        let by_glob = || self.keep_newline.as_items().iter().any(|it| lang::pattern::glob(&it.text(), &name));
        self.keep_newline.as_bool().unwrap_or_else(by_glob)
    }
}

/// Whether a link leads to a folder that the walk has come through.
fn leads_back(link: &Path) -> bool {
    let target = link.canonicalize().ok();
    link.ancestors().skip(1).any(|folder| folder.canonicalize().ok() == target)
}
