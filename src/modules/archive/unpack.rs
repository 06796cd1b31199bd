//! Writes an archive's members below a folder, and nowhere else.
//!
//! The whole list is checked before anything is written. Each write is then checked again against the
//! disk, where symlinks may lie that the archive did not bring. Nothing shows until the caller commits.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::options::Options;
use super::reader::{Archive, Kind, Member};
use super::sparse;
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::{self, Access, Attributes, Existing, Staging};

/// Each folder on the way costs memory, and no program could open the file by a longer path.
const MAX_NAME: usize = 4096;

/// A member, and its path below the target.
pub struct Placed {
    pub member: Member,
    pub below: PathBuf,
}

/// The members that are to be unpacked. One that would land outside the target is an error.
pub fn plan(archive: &Archive, options: &Options) -> Result<Vec<Placed>> {
    let mut placed = Vec::new();
    for member in archive.members()? {
        placed.extend(options.place(&member.name)?.map(|below| Placed { member, below }));
    }
    let links: HashSet<&Path> =
        placed.iter().filter(|it| matches!(it.member.kind, Kind::Symlink(_))).map(|it| &*it.below).collect();
    let is_linked = |path: &Path| path.ancestors().any(|it| links.contains(it));
    for Placed { member, below } in &placed {
        let fault = match &member.kind {
            _ if below.as_os_str().len() > MAX_NAME => "has a name of more than 4,096 bytes",
            _ if below.parent().is_some_and(is_linked) => "lies behind a symlink",
            Kind::Folder => continue,
            _ if below.parent().is_none() => "would replace the target",
            Kind::Special => "is a device or a pipe",
            Kind::Symlink(target) if !options.outward_links && !stays_inside(below, target, is_linked) => {
                "is a symlink that leads outside the target"
            }
            Kind::HardLink(target)
                if !options.place(target).is_ok_and(|it| it.is_some_and(|it| !is_linked(&it))) =>
            {
                "is a hard link to something outside the target"
            }
            _ => continue,
        };
        bail!("the member '{}' {fault}", member.name.display());
    }
    Ok(placed)
}

/// Climbing is allowed only from real folders, since the parent of a symlink's target could be anywhere.
fn stays_inside(link: &Path, target: &Path, is_linked: impl Fn(&Path) -> bool) -> bool {
    let mut at = link.parent().unwrap_or(link).to_owned();
    target.components().all(|part| match part {
        Component::Normal(name) => {
            at.push(name);
            true
        }
        Component::CurDir => true,
        Component::ParentDir => !is_linked(&at) && at.pop(),
        Component::RootDir | Component::Prefix(_) => false,
    })
}

pub struct Unpacker<'a> {
    staging: Staging<'a>,
    /// Without symlinks.
    top: PathBuf,
    options: &'a Options,
    /// What a new file may have, under `--no-same-permissions`.
    allowed: u32,
    ids: [HashMap<String, Option<u32>>; 2],
    /// The folder of the last member, and where it really is.
    last_folder: (PathBuf, PathBuf),
}

impl<'a> Unpacker<'a> {
    /// If `top` has to be made, it gets `access`.
    pub fn new(
        cx: &'a Cx,
        options: &'a Options,
        top: &Path,
        existing: Existing,
        access: Access,
    ) -> Result<Self> {
        let is_new = existing == Existing::Replace || !top.is_dir();
        let folder = top.parent().filter(|_| is_new).unwrap_or(top);
        let allowed = if options.mask_modes { files::allowed_mode(cx, folder)? } else { 0o7777 };
        let mut staging = Staging::new(cx, top, existing)?;
        if is_new {
            staging.folder(Path::new(""), access.into())?;
        }
        let top = files::real_path(top);
        Ok(Self { staging, top, options, allowed, ids: Default::default(), last_folder: Default::default() })
    }

    /// What is there now is to go, and not to be unpacked into. Tells whether there is any such thing.
    pub fn replace(&mut self, below: &Path) -> Result<bool> {
        let below = self.locate(below)?;
        let is_there = !self.staging.replaces(&below) && self.top.join(&below).symlink_metadata().is_ok();
        self.staging.replace(&below);
        Ok(is_there)
    }

    pub fn stage(mut self, archive: &Archive) -> Result<Staging<'a>> {
        self.last_folder = Default::default();
        archive.each(&mut |member, contents| {
            self.write(&member, contents)
                .with_context(|| format!("cannot unpack '{}'", member.name.display()))
        })?;
        Ok(self.staging)
    }

    /// The same place, by a way without the symlinks that are in the target, as `bin` is in `/`. Staging
    /// follows none, so one that turns up later leads nowhere.
    fn locate(&mut self, below: &Path) -> Result<PathBuf> {
        let (Some(folder), Some(name)) = (below.parent(), below.file_name()) else {
            return Ok(PathBuf::new());
        };
        if folder != self.last_folder.0 {
            let mut real = PathBuf::new();
            for part in folder {
                real.push(part);
                if self.is_lasting_link(&real) {
                    let end = files::real_path(&self.top.join(&real));
                    let Ok(inside) = end.strip_prefix(&self.top) else {
                        bail!("a symlink on the way leads outside the target, to {}", end.display());
                    };
                    real = inside.to_owned();
                }
            }
            self.last_folder = (folder.to_owned(), real);
        }
        Ok(self.last_folder.1.join(name))
    }

    fn is_lasting_link(&self, below: &Path) -> bool {
        self.top.join(below).is_symlink() && !self.staging.replaces(below)
    }

    fn access(&mut self, member: &Member) -> Access {
        let mut id = |index: usize, by_name: fn(&str) -> Option<u32>| {
            let (name, number) = &member.owner.as_ref()?[index];
            self.ids[index]
                .entry(name.clone())
                .or_insert_with(|| by_name(name))
                .or(u32::try_from(*number).ok())
        };
        let uid = id(0, |name| accounts::user_by_name(name).map(|it| it.uid));
        let gid = id(1, |name| accounts::group_by_name(name).map(|it| it.gid));
        let mode = member.mode.filter(|_| !self.options.ignore_modes).map(|mode| mode & self.allowed);
        let meant = Access { mode, uid, gid };
        let access =
            if self.options.ignore_owners { meant.without_owner() } else { meant.within_our_power() };
        // A folder's set-id bits give nobody any rights.
        if member.kind == Kind::Folder { Access { mode, ..access } } else { access }
    }

    fn write(&mut self, member: &Member, contents: &mut dyn Read) -> Result<()> {
        let Some(below) = self.options.place(&member.name)? else { return Ok(()) };
        let (below, access) = (self.locate(&below)?, self.access(member));
        let attributes = Attributes { access, times: member.modified.map(|time| [time; 2]) };
        match &member.kind {
            Kind::Folder if self.is_lasting_link(&below) && self.top.join(&below).is_dir() => Ok(()),
            Kind::Folder => self.staging.folder(&below, attributes),
            Kind::File => self.staging.file(&below, attributes, |file| match member.is_sparse {
                true => sparse::write_with_holes(contents, file),
                false => io::copy(contents, file).map(drop),
            }),
            Kind::Symlink(target) => self.staging.symlink(&below, target, access),
            Kind::HardLink(target) => {
                let original =
                    self.locate(&self.options.place(target)?.context("its target is not unpacked")?)?;
                if original == below { Ok(()) } else { self.staging.hard_link(&below, &original) }
            }
            Kind::Special => bail!("it is a device or a pipe"),
        }
    }
}
