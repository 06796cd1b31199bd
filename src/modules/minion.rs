//! `minion`: the keys of a Salt master on the same machine.

use std::path::Path;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function(
        "list",
        list,
        "Lists the minions whose keys a Salt master on this machine holds, by status.",
    );
}

fn list(cx: &Cx, _: NoArgs) -> Result<Map> {
    let keys = cx.opts().pki_dir.replace("minion", "master");
    let names_in = |folder: &str| {
        let entries = std::fs::read_dir(Path::new(&keys).join(folder)).into_iter().flatten().flatten();
        let files = entries
            .filter(|entry| entry.path().is_file())
            .filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = files.filter(|name| !name.starts_with('.')).collect();
        names.sort_by_key(|name| name.to_lowercase());
        names
    };
    Ok(["minions", "minions_pre", "minions_rejected", "minions_denied"]
        .into_iter()
        .map(|it| (it, names_in(it)))
        .collect())
}
