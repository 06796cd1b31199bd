//! `temp`: files and folders with new names, which only their owner can use.

use std::path::PathBuf;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("file", file, "Makes an empty file with a new name, and returns its path.");
    module.function("dir", dir, "Makes a folder with a new name, and returns its path.");
}

arguments! {
    struct Name {
        suffix: String = "",
        prefix: String = "tmp",
        /// The folder to make it in, in place of the system's.
        parent: Option<PathBuf>,
    }
}

/// `create` must fail if the path exists, and is then tried with another.
fn make(name: Name, create: impl FnMut(&std::path::Path) -> std::io::Result<()>) -> Result<PathBuf> {
    let parent = name.parent.unwrap_or_else(std::env::temp_dir);
    let mut builder = tempfile::Builder::new();
    builder.prefix(&name.prefix).suffix(&name.suffix).rand_bytes(8).disable_cleanup(true);
    let made =
        builder.make_in(&parent, create).with_context(|| format!("cannot write in {}", parent.display()))?;
    Ok(made.path().to_owned())
}

fn file(_: &Cx, name: Name) -> Result<PathBuf> {
    make(name, |path| crate::os::private::create_new(path).map(drop))
}

fn dir(_: &Cx, name: Name) -> Result<PathBuf> {
    make(name, crate::os::private::new_folder)
}
