//! Puts back one path, unless it has changed again since the run.

mod objection;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::history::PathStep;
use super::span::Span;
use super::{LEFT_ALONE, Step};
use crate::function::prelude::*;
use crate::job::undo::{Entry, Kind, Name, Reach, seal, store};
use crate::modules::file::content::{Content, HIDDEN_DIFF, MAX_DIFFED};
use crate::modules::file::ownership::{group_name, user_name};
use crate::tools::files;
use crate::tools::files::undo::{Place, leftovers_beside, remove_leftovers};

#[derive(Serialize, Deserialize)]
pub struct Restoration {
    pub step: PathStep,
    pub store: Name,
    pub span: Span,
}

/// Where the old contents come from.
enum Source<'a> {
    /// Another name of the very file, open.
    Twin(Place<'a>, File),
    Kept(PathBuf),
}

/// One step, and what it found.
struct Undoing<'a> {
    cx: &'a Cx,
    args: &'a Step,
    step: &'a PathStep,
    store: &'a Path,
    span: Span,
    place: Option<Place<'a>>,
    now: Option<Entry>,
    file: Option<File>,
}

pub fn put_back(cx: &Cx, args: Step) -> Result<StateResult> {
    let Restoration { step, store, span } = args.change()?;
    let (path, name) = (step.path.path(), &args.name);
    let _lock = files::lock_found(cx, [&path.to_owned()])?;
    let place = match &step.old {
        Some(old) if step.is_by_inode => Place::of_inode(cx, old.inode, path),
        _ => Place::find(cx, path).with_context(|| format!("cannot reach {name}"))?,
    };
    let comparands = || step.left.iter().chain([&step.old]).flatten().filter(|it| it.digest.is_some());
    let reads = |size| step.reach > Reach::Attributes && comparands().any(|it| it.size == size || size == 0);
    let seen = place.as_ref().map(|place| place.look(reads)).transpose();
    let (now, file) = seen.with_context(|| format!("cannot read {name}"))?.unwrap_or_default();
    let undoing = Undoing { cx, args: &args, step: &step, store: store.path(), span, place, now, file };
    undoing.run().with_context(|| format!("cannot put back {name}"))
}

impl<'a> Undoing<'a> {
    fn run(&self) -> io::Result<StateResult> {
        let (step, name, now, old) = (self.step, &self.args.name, self.now.as_ref(), self.step.old.as_ref());
        let is_as_left = step.left.is_empty() || step.left.iter().any(|it| step.is_alike(now, it.as_ref()));
        let is_back = step.is_alike(now, old) && !(is_as_left && (self.owes_time() || self.owes_inode()));
        let is_gone = step.is_by_inode && now.zip(old).is_none_or(|(now, old)| now.size != old.size);
        if is_back || is_gone {
            return Ok(StateResult::ok(format!("{name} is as it was before the run")));
        }
        if !self.args.force
            && let Some(reason) = self.objection(is_as_left)?
        {
            return Ok(StateResult::failed(format!("{name} {reason}, {LEFT_ALONE}")));
        }
        let strangers: Vec<PathBuf> = self.strangers(Some(1))?.into_iter().map(|it| it.path).collect();
        let mut result = self.go_back()?;
        if !result.has_failed() {
            if !(self.args.force || (is_as_left && strangers.is_empty())) {
                result.note("That includes what something else wrote there while the run lasted");
            }
            result.changes.extend((!strangers.is_empty()).then_some(("with", strangers)));
        }
        Ok(result)
    }

    fn go_back(&self) -> io::Result<StateResult> {
        let (step, name, now) = (self.step, &self.args.name, self.now.as_ref());
        let Some(old) = &step.old else {
            self.act(|place| self.make_way(place))?;
            return Ok(self.report("removed", map! { "removed" => name }));
        };
        let is_in_place = |now: &&Entry| match step.reach {
            Reach::Attributes => std::mem::discriminant(&now.kind) == std::mem::discriminant(&old.kind),
            _ => now.has_contents_of(old) && !self.owes_inode(),
        };
        match now.filter(is_in_place) {
            Some(now) => self.set_attributes(now, old),
            None if step.reach == Reach::Attributes => Ok(StateResult::failed(format!(
                "{name} is gone or is of another kind, and only its owner and mode were kept"
            ))),
            None => self.replace(old),
        }
    }

    /// Whether the time that is there is the run's doing.
    fn owes_time(&self) -> bool {
        let Some((now, old)) = self.now.as_ref().zip(self.step.old.as_ref()) else { return false };
        let mut left = self.step.left.iter().flatten();
        now.modified != old.modified
            && match self.step.reach {
                Reach::Attributes => self.step.left.is_empty() || left.any(|it| it.modified == now.modified),
                _ => old.is_file(),
            }
    }

    /// Whether the run has made or broken a hard link here.
    fn owes_inode(&self) -> bool {
        let Some((now, old)) = self.now.as_ref().zip(self.step.old.as_ref()) else { return false };
        self.step.reach == Reach::Whole && now.inode != old.inode && now.names.max(old.names) > 1
    }

    fn make_way(&self, place: &Place) -> io::Result<()> {
        let Some(now) = &self.now else { return Ok(()) };
        place.remove(now, self.args.force || (now.is_folder() && self.has_only_strangers_of_the_run(now)?))
    }

    fn set_attributes(&self, now: &Entry, old: &Entry) -> io::Result<StateResult> {
        let modified = if self.owes_time() { old.modified } else { now.modified };
        self.act(|place| place.set_attributes(self.file.as_ref(), &Entry { modified, ..old.clone() }))?;
        let mut changes = differences(now, old);
        changes.extend(self.owes_time().then(|| ("mtime", old.modified.div_euclid(1_000_000_000))));
        Ok(self.report("put back", changes))
    }

    fn replace(&self, old: &Entry) -> io::Result<StateResult> {
        let (name, now) = (&self.args.name, self.now.as_ref());
        let source = if old.is_file() { self.source(old) } else { None };
        if old.is_file() && source.is_none() {
            return Ok(StateResult::failed(format!(
                "{name} can't be put back: its old contents are not kept; see undo_max_size and undo_max_file_size"
            )));
        }
        let mut changes = match (&source, now.filter(|it| it.is_file()).and(self.file.as_ref())) {
            (Some(source), Some(now)) => {
                map! { "diff" => self.diff(now, source, old)? }
            }
            (Some(_), None) => map! { "diff" => "New file" },
            (None, _) => map! { "new" => describe(&old.kind) },
        };
        changes.extend(now.filter(|it| it.kind != old.kind).map(|now| ("old", describe(&now.kind))));
        changes.extend(
            now.filter(|it| it.kind == old.kind).map(|now| differences(now, old)).unwrap_or_default(),
        );
        self.act(|place| {
            // One rename can't put a folder in place of anything else, or the reverse.
            if now.is_some_and(|now| now.is_folder() || old.is_folder()) {
                self.make_way(place)?;
            }
            match &source {
                Some(Source::Twin(twin, file)) => {
                    place.link(twin, file)?;
                    let (linked, file) = place.look(|_| false)?;
                    let is_right =
                        linked.is_some_and(|it| it.has_attributes_of(old) && it.modified == old.modified);
                    if is_right { Ok(()) } else { place.set_attributes(file.as_ref(), old) }
                }
                Some(Source::Kept(kept)) => {
                    let is_same = now.is_some_and(|now| now.inode == old.inode);
                    place.write(old, kept, self.step.reach == Reach::Contents && is_same)
                }
                None => place.make(old),
            }
        })?;
        let mut result = self.report("put back", changes);
        if self.step.has_unknown_names
            && self.step.reach == Reach::Whole
            && matches!(source, Some(Source::Kept(_)))
        {
            result.note("It had other names, which were not found, so it is a file of its own");
        }
        Ok(result)
    }

    fn source(&self, old: &Entry) -> Option<Source<'a>> {
        let (step, cx) = (self.step, self.cx);
        let named = step.twins.iter().filter_map(|twin| Place::find(cx, twin.path()).ok()?);
        let sought = step.has_unknown_names.then_some(()).into_iter();
        let sought = sought.filter_map(|()| Place::of_inode(cx, old.inode, step.path.path()));
        for twin in named.chain(sought).filter(|_| step.reach == Reach::Whole) {
            let Ok((Some(found), Some(file))) = twin.look(|size| size == old.size && old.digest.is_some())
            else {
                continue;
            };
            // It is the file itself, or the copy that an earlier step made of it. Only one that the run has moved
            // may have other attributes: those of any other are somebody's later choice.
            let is_it = match found.has_attributes_of(old) {
                true => found.inode == old.inode || found.modified == old.modified,
                false => found.inode == old.inode && old.names == 1,
            };
            if is_it && found.has_contents_of(old) {
                return Some(Source::Twin(twin, file));
            }
        }
        old.digest.as_ref().and_then(|digest| store::find(self.store, digest)).map(Source::Kept)
    }

    fn diff(&self, now: &File, source: &Source, old: &Entry) -> io::Result<String> {
        let whole = |mut file: &File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.take(MAX_DIFFED + 1).read_to_end(&mut bytes)).map(|_| bytes)
        };
        if !self.args.show_changes {
            return Ok(HIDDEN_DIFF.into());
        }
        if old.size > MAX_DIFFED {
            return Ok("Replace large file".into());
        }
        let (now, mut bytes) = (whole(now)?, Vec::new());
        let old = match source {
            Source::Twin(_, file) => whole(file)?,
            Source::Kept(kept) => {
                seal::open(File::open(kept)?, old.digest.as_deref().unwrap_or_default(), &mut bytes)
                    .map(|()| bytes)?
            }
        };
        // The states that write keys show no diff either.
        if [&now, &old].iter().any(|bytes| String::from_utf8_lossy(bytes).contains(" PRIVATE KEY")) {
            return Ok("Replace private key".into());
        }
        Content::Bytes(now).diff(&Content::Bytes(old)).map_err(|error| io::Error::other(error.to_string()))
    }

    fn act(&self, change: impl FnOnce(&Place) -> io::Result<()>) -> io::Result<()> {
        match &self.place {
            _ if self.cx.test() => Ok(()),
            Some(place) => place.in_writable_folder(change),
            None => Err(io::Error::other(
                "its folder is gone, or a symlink has taken the place of one on the way",
            )),
        }
    }

    fn report(&self, done: &str, changes: Map) -> StateResult {
        let name = self.place.as_ref().map_or(self.step.path.path(), Place::path).display();
        match self.cx.test() {
            true => StateResult::pending(format!("{name} would be {done}")),
            false => StateResult::ok(format!("{name} was {done}")),
        }
        .with_changes(changes)
    }
}

fn describe(kind: &Kind) -> String {
    match kind {
        Kind::File => "file".into(),
        Kind::Folder => "directory".into(),
        Kind::Symlink(target) => format!("symlink to {}", target.path().display()),
        Kind::Pipe => "pipe".into(),
        Kind::Socket => "socket".into(),
        Kind::Char([major, minor]) => format!("character device {major}/{minor}"),
        Kind::Block([major, minor]) => format!("block device {major}/{minor}"),
    }
}

/// The attributes that come back, under the names that `file.managed` gives them.
fn differences(now: &Entry, old: &Entry) -> Map {
    let mut changes = Map::new();
    changes.extend((now.uid != old.uid).then(|| ("user", user_name(old.uid))));
    changes.extend((now.gid != old.gid).then(|| ("group", group_name(old.gid))));
    changes.extend((now.mode != old.mode).then(|| ("mode", format!("{:04o}", old.mode))));
    let names = || old.xattrs.iter().map(|(name, _)| name.path()).collect::<Value>();
    changes.extend((now.xattrs != old.xattrs).then(|| ("xattrs", names())));
    changes
}

pub fn sweep(cx: &Cx, args: Step) -> Result<StateResult> {
    let targets: Vec<Name> = args.change()?;
    let found: indexmap::IndexSet<_> = targets.iter().flat_map(|it| leftovers_beside(it.path())).collect();
    let changes = map! { "removed" => found.iter().map(|path| &**path).collect::<Value>() };
    if cx.test() {
        return Ok(
            StateResult::pending("The drafts that the run left would be removed").with_changes(changes)
        );
    }
    targets.iter().try_for_each(|target| remove_leftovers(target.path()))?;
    Ok(StateResult::ok("The drafts that the run left were removed").with_changes(changes))
}
