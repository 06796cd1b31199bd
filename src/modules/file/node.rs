//! Devices and named pipes.

use super::ownership::{Mode, Ownership};
use super::query::inspect;
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Links, Stat, probe};
use crate::tools::system;

pub fn register(module: &mut Module) {
    module.state("mknod", ensure, "Makes a device or a named pipe, and sets its owner and mode.");
    module.function("mknod", mknod, "Makes a device or a named pipe, and returns a report.");
    module.function(
        "is_chrdev",
        |_, it: Named| it.is("char"),
        "Tells whether the path is a character device.",
    );
    module.function("is_blkdev", |_, it: Named| it.is("block"), "Tells whether the path is a block device.");
    module.function("is_fifo", |_, it: Named| it.is("pipe"), "Tells whether the path is a named pipe.");
    module.function(
        "get_devmm",
        |_, Named { name }| Ok(name.metadata().map_or([0, 0], |it| probe::device_numbers(&it)).to_vec()),
        "Returns the major and minor number of a device, or zeros.",
    );
}

arguments! {
    struct Named { name: FilePath }

    struct Node {
        name: FilePath,
        /// c for a character device, b for a block device or p for a pipe.
        ntype: NodeType,
        major: u32 = 0,
        minor: u32 = 0,
        user: Option<Value>,
        group: Option<Value>,
        mode: Mode = "0600",
    }
}

#[derive(Clone, Copy)]
struct NodeType {
    letter: &'static str,
    /// As in a [`Stat`].
    kind: &'static str,
    title: &'static str,
}

impl FromValue for NodeType {
    fn from_value(value: Value) -> Result<Self> {
        match &*value.text() {
            "c" => Ok(Self { letter: "c", kind: "char", title: "Character device" }),
            "b" => Ok(Self { letter: "b", kind: "block", title: "Block device" }),
            "p" => Ok(Self { letter: "p", kind: "pipe", title: "Fifo pipe" }),
            other => Err(Error::usage(format!("'{other}' is not one of c, b and p"))),
        }
    }
}

impl Named {
    fn is(&self, kind: &str) -> Result<bool> {
        Ok(self.name.metadata().is_ok_and(|it| Stat::of(&it).kind == kind))
    }
}

fn ensure(cx: &Cx, args: Node) -> Result<StateResult> {
    let (name, path, NodeType { kind, title, .. }) = (&args.name, args.name.absolute()?, args.ntype);
    let ownership = Ownership::new(cx, args.user.as_ref(), args.group.as_ref(), Some(args.mode))?;
    let _file = files::lock(cx, path)?;
    let Ok(found) = inspect(path, true) else {
        return match cx.test() {
            true => Ok(StateResult::pending(format!("{title} {name} is set to be created"))),
            false => args.make(cx, &ownership),
        };
    };
    if Stat::of(&found).kind != kind {
        bail!("File {name} exists and is not a {}", title.to_lowercase());
    }
    let [major, minor] = probe::device_numbers(&found);
    if kind != "pipe" && [major, minor] != [args.major, args.minor] {
        bail!("{title} {name} exists with other numbers: {major}/{minor}");
    }
    let changes = ownership.enforce(cx, path, &found, Links::Follow)?;
    let result = match (changes.is_empty(), cx.test()) {
        (true, _) => StateResult::ok(format!("{title} {name} is in the correct state")),
        (false, true) => StateResult::pending(format!("{title} {name} is set to be changed")),
        (false, false) => StateResult::ok(format!("{title} {name} updated")),
    };
    Ok(result.with_changes(changes))
}

fn mknod(cx: &Cx, args: Node) -> Result<Map> {
    let ownership = Ownership::new(cx, args.user.as_ref(), args.group.as_ref(), Some(args.mode))?;
    let _file = files::lock(cx, args.name.absolute()?)?;
    let result = match args.name.symlink_metadata() {
        Ok(_) => StateResult::failed(format!("File {} exists and cannot be overwritten", args.name)),
        Err(_) => args.make(cx, &ownership)?,
    };
    Ok(StateResult { extra: map! { "name" => &*args.name }, ..result }.into_map())
}

impl Node {
    fn make(&self, cx: &Cx, ownership: &Ownership) -> Result<StateResult> {
        let (path, NodeType { letter, kind, title }) = (&*self.name, self.ntype);
        let changes = map! { "new" => format!("{title} {} created.", self.name) };
        if cx.test() {
            return Ok(StateResult::pending("").with_changes(changes));
        }
        files::create_dirs(cx, path.parent().unwrap_or(path), ownership.with_mode(None).access())?;
        let mut command = match kind {
            "pipe" => system::tool("mkfifo").arg(path),
            _ => system::tool("mknod").arg(path).args([
                letter,
                &self.major.to_string(),
                &self.minor.to_string(),
            ]),
        };
        // Nobody may open it before it has its owner.
        command.umask = Some(0o777);
        files::record::around(cx, &[path], files::Reach::Whole, || command.read(cx))?;
        ownership.access().apply_to(cx, kind, path, Links::Keep)?;
        Ok(StateResult::ok("").with_changes(changes))
    }
}
