//! `win_path`: the folders of the machine's `PATH` on Windows.

mod folders;

use folders::{Folders, normalize};

use super::reg::variables::{self, Variables};
use crate::function::Effect;
use crate::function::prelude::*;
use crate::os::registry;
use crate::tools::command::variable;
use crate::tools::system::demand;

const PATH: &str = "Path";

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts::BARRIER;
    module.only_on(Systems::Windows, |module| {
        module.function("get_path", get_path, "Lists the folders of the machine's PATH.");
        module.function("exists", has, "Whether a folder is on the machine's PATH.");
        module.function("add", add, "Puts a folder on the machine's PATH, and on that of the run.");
        module.function("remove", remove, "Takes a folder off the machine's PATH, and off that of the run.");
        module.function(
            "rehash",
            |_, NoArgs| Ok(registry::announce_environment()),
            "Asks running programs to read the stored variables again.",
        );
        module.state("exists", exists, "Makes sure that a folder is on the machine's PATH.");
        module.state("absent", absent, "Makes sure that a folder is not on the machine's PATH.");
    });
}

/// One entry of a search path, in its normal spelling.
struct Folder(String);

impl FromValue for Folder {
    fn from_value(value: Value) -> Result<Self> {
        let given = String::from_value(value)?;
        match normalize(&given) {
            folder if folder.is_empty() || folder.contains([';', '\0']) => {
                Err(Error::usage(format!("{given:?} can't be a folder on the PATH")))
            }
            folder => Ok(Self(folder)),
        }
    }
}

arguments! {
    struct Has {
        path: Folder,
    }

    struct Add {
        path: Folder,
        /// Its place: 0 is the first, and -1 the last.
        index: Option<i64>,
        rehash: bool = true,
    }

    struct Remove {
        path: Folder,
        rehash: bool = true,
    }

    struct Exists {
        name: Folder,
        /// Its place: 0 is the first, and -1 the last.
        index: Option<i64>,
    }

    struct Absent {
        name: Folder,
    }
}

fn stored() -> Result<Folders> {
    Ok(Folders::parse(&Variables::of_machine()?.get(PATH)?.unwrap_or_default()))
}

fn get_path(_: &Cx, _: NoArgs) -> Result<Value> {
    Ok(stored()?.0.iter().map(|folder| normalize(folder)).collect())
}

fn has(_: &Cx, Has { path }: Has) -> Result<bool> {
    Ok(stored()?.position(&path.0, None).is_some())
}

fn add(cx: &Cx, Add { path, index, rehash }: Add) -> Result<bool> {
    edit(cx, rehash, |folders| folders.with(&path.0, index))
}

fn remove(cx: &Cx, Remove { path, rehash }: Remove) -> Result<bool> {
    edit(cx, rehash, |folders| folders.without(&path.0))
}

fn edit(cx: &Cx, rehash: bool, change: impl Fn(&Folders) -> Folders) -> Result<bool> {
    let _variables = cx.lock(variables::LOCK)?;
    if let Some(path) = changed(&stored()?, &change) {
        Variables::of_machine()?.set(PATH, Some(&path))?;
        rehash.then(registry::announce_environment);
    }
    edit_for_run(cx, change);
    Ok(true)
}

fn changed(old: &Folders, change: impl Fn(&Folders) -> Folders) -> Option<String> {
    Some(change(old)).filter(|new| new != old).map(|new| new.0.join(";"))
}

/// The run's PATH may be older than the stored one, as a daemon's is.
fn edit_for_run(cx: &Cx, change: impl Fn(&Folders) -> Folders) {
    let environment = cx.runtime.environment();
    let of_run = variable(&environment, PATH).unwrap_or_default().to_string_lossy();
    if let Some(path) = changed(&Folders::parse(&of_run), change) {
        cx.runtime.apply(Effect::Variable { name: PATH.into(), value: Some(path) });
    }
}

fn exists(cx: &Cx, Exists { name: Folder(name), index }: Exists) -> Result<StateResult> {
    let before = stored()?;
    let [old, new] = [&before, &before.with(&name, index)].map(|folders| folders.position(&name, index));
    let changes = |new: Option<i64>| map! { "index" => map! { "old" => old, "new" => new } };
    let mut result = if old == new {
        edit_for_run(cx, |folders| folders.with(&name, index));
        StateResult::ok(format!("{name} is already on the PATH"))
    } else if cx.test() {
        StateResult::pending(format!("{name} would be put on the PATH")).with_changes(changes(index.and(new)))
    } else {
        demand(cx, "win_path.add", args![&name; "index" => index])?;
        StateResult::ok(format!("{name} was put on the PATH")).with_changes(changes(new))
    };
    if let Some((index, new)) = index.zip(new).filter(|(index, new)| index != new) {
        result.warnings.push(format!("The PATH is too short for the index {index}, so {new} is used"));
    }
    Ok(result)
}

fn absent(cx: &Cx, Absent { name: Folder(name) }: Absent) -> Result<StateResult> {
    if stored()?.position(&name, None).is_none() {
        edit_for_run(cx, |folders| folders.without(&name));
        return Ok(StateResult::ok(format!("{name} is not on the PATH")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would be taken off the PATH")));
    }
    demand(cx, "win_path.remove", args![&name])?;
    Ok(StateResult::ok(format!("{name} was taken off the PATH")).with_changes(map! { "removed" => name }))
}
