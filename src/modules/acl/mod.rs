//! `acl`: POSIX access control lists, through `getfacl` and `setfacl`.

mod entries;
mod states;

use std::path::PathBuf;

use entries::{Class, Listing};

use crate::function::prelude::*;
use crate::tools::files;
use crate::tools::system::tool;

/// `setfacl` reads a list and writes it back, and with `-R` on files that no other state names.
const LOCK: &str = "system:acl";

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.survives_namesake = &[Kind::Execution, Kind::State];
    module.state_facts = StateFacts {
        accounts: &["acl_name", "acl_names"],
        keeps: |_| Some(Aspect::Access),
        ..StateFacts::USUAL.polled()
    };
    module.function("version", version, "Returns the version of getfacl.");
    module.function("getfacl", get, "Returns the lists of files, by path.").lenient();
    module.function("modfacl", modify, "Adds or changes an entry.").lenient();
    module.function("delfacl", delete, "Removes an entry.").lenient();
    module.function("wipefacls", wipe, "Removes all but the entries of the mode.").lenient();
    states::register(module);
}

arguments! {
    struct Files {
        paths: Rest,
        recursive: bool = false,
    }

    struct Modify {
        /// `user`, `group`, `other` or `mask`, which may follow `default:`.
        acl_type: Class,
        acl_name: String = "",
        perms: String = "",
        paths: Rest,
        recursive: bool = false,
    }

    struct Delete {
        acl_type: Class,
        acl_name: String = "",
        paths: Rest,
        recursive: bool = false,
    }
}

impl Files {
    fn run(&self, cx: &Cx, program: &str, options: &[&str]) -> Result<String> {
        if self.paths.0.is_empty() {
            bail!("name at least one file or folder");
        }
        let command = tool(program).args(self.recursive.then_some("-R")).args(options).arg("--");
        command.args(self.paths.0.iter().map(Value::to_string)).read_whole(cx)
    }

    fn set(&self, cx: &Cx, options: &[&str]) -> Result<bool> {
        let _lists = cx.lock(LOCK)?;
        // An edit that is under way would put the old list back.
        let paths = self.named_and_below()?;
        let _files = files::lock_found(cx, &paths)?;
        files::record::around(cx, &paths, files::Reach::Attributes, || self.run(cx, "setfacl", options))
            .map(|_| true)
    }

    fn named_and_below(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for top in self.paths.0.iter().map(|it| PathBuf::from(it.to_string())) {
            let below = if self.recursive { files::walk(&top, None)? } else { Vec::new() };
            paths.extend(below.into_iter().map(|it| it.path));
            paths.push(files::real_path(&top));
        }
        Ok(paths)
    }
}

fn version(cx: &Cx, _: NoArgs) -> Result<String> {
    let said = tool("getfacl").arg("--version").read(cx)?;
    said.split_whitespace().nth(1).map(str::to_owned).context("getfacl did not tell its version")
}

fn get(cx: &Cx, files: Files) -> Result<Map> {
    let listings = Listing::parse_all(&files.run(cx, "getfacl", &["--absolute-names"])?);
    Ok(listings.iter().map(|listing| (&listing.path, listing.describe())).collect())
}

fn modify(cx: &Cx, Modify { acl_type, acl_name, perms, paths, recursive }: Modify) -> Result<bool> {
    entries::bits(&perms)?;
    let perms = if perms.is_empty() { "-" } else { &perms };
    Files { paths, recursive }.set(cx, &["-m", &format!("{}:{perms}", acl_type.entry_for(&acl_name)?)])
}

fn delete(cx: &Cx, Delete { acl_type, acl_name, paths, recursive }: Delete) -> Result<bool> {
    Files { paths, recursive }.set(cx, &["-x", &acl_type.entry_for(&acl_name)?])
}

fn wipe(cx: &Cx, files: Files) -> Result<bool> {
    files.set(cx, &["-b"])
}
