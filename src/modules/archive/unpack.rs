//! Writes an archive's members below a folder, and nowhere else.
//!
//! The whole list is checked before anything is written. Each write is then checked again against the
//! disk, where symlinks may lie that the archive did not bring.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use super::options::Options;
use super::reader::{Archive, Kind, Member};
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::{self, Access, Draft, Links};

/// A member, and its path below the target.
pub struct Placed {
    pub member: Member,
    pub below: PathBuf,
}

/// The members that are to be unpacked. One that would land or lead outside the target is an error.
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
            _ if below.parent().is_some_and(is_linked) => "lies behind a symlink",
            Kind::Folder => continue,
            _ if below.parent().is_none() => "would replace the target",
            Kind::Special => "is a device or a pipe",
            Kind::Symlink(target) if !stays_inside(below, target, is_linked) => {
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

struct Unpacker<'a> {
    cx: &'a Cx,
    /// Without symlinks.
    top: PathBuf,
    options: &'a Options,
    /// What a new file may have, under `--no-same-permissions`.
    allowed: u32,
    ids: [HashMap<String, Option<u32>>; 2],
    /// Their modes and times are set last, when nothing more is written in them.
    folders: Vec<(PathBuf, Access, Member)>,
}

pub fn unpack(cx: &Cx, archive: &Archive, options: &Options, top: &Path) -> Result<()> {
    let allowed = if options.mask_modes { files::allowed_mode(cx, top)? } else { 0o7777 };
    let mut unpacker = Unpacker {
        cx,
        top: files::real_path(top),
        options,
        allowed,
        ids: Default::default(),
        folders: Vec::new(),
    };
    archive.each(&mut |member, contents| {
        let name = member.name.clone();
        unpacker.write(member, contents).with_context(|| format!("cannot unpack '{}'", name.display()))
    })?;
    for (path, access, member) in unpacker.folders.iter().rev().filter(|(path, ..)| !path.is_symlink()) {
        access.apply(path, Links::Keep)?;
        set_time(path, member)?;
    }
    Ok(())
}

fn set_time(path: &Path, member: &Member) -> Result<()> {
    let Some(time) = member.modified else { return Ok(()) };
    files::set_times(path, Some(time), Some(time))
        .with_context(|| format!("cannot set the times of {}", path.display()))
}

impl Unpacker<'_> {
    /// The path on disk, in a folder that really is below the target.
    fn locate(&self, below: &Path) -> Result<PathBuf> {
        let (Some(folder), Some(name)) = (below.parent(), below.file_name()) else {
            return Ok(self.top.clone());
        };
        let folder = files::real_path(&self.top.join(folder));
        if !folder.starts_with(&self.top) {
            bail!("a symlink on the way leads outside the target, to {}", folder.display());
        }
        Ok(folder.join(name))
    }

    fn access(&mut self, member: &Member) -> Access {
        let owner = member.owner.as_ref().filter(|_| !self.options.ignore_owners);
        let mut id = |index: usize, by_name: fn(&str) -> Option<u32>| {
            let (name, number) = &owner?[index];
            self.ids[index]
                .entry(name.clone())
                .or_insert_with(|| by_name(name))
                .or(u32::try_from(*number).ok())
        };
        let uid = id(0, |name| accounts::user_by_name(name).map(|it| it.uid));
        let gid = id(1, |name| accounts::group_by_name(name).map(|it| it.gid));
        let mode = member.mode.filter(|_| !self.options.ignore_modes).map(|mode| mode & self.allowed);
        Access { mode, uid, gid }.within_our_power()
    }

    fn write(&mut self, member: Member, contents: &mut dyn Read) -> Result<()> {
        let Some(below) = self.options.place(&member.name)? else { return Ok(()) };
        let (path, access) = (self.locate(&below)?, self.access(&member));
        files::create_dirs(self.cx, path.parent().unwrap_or(&path), Access::default())?;
        match &member.kind {
            Kind::Folder => {
                files::create_dirs(
                    self.cx,
                    &path,
                    Access { mode: access.mode.map(|_| 0o700), ..Access::default() },
                )?;
                self.folders.push((path, access, member));
                Ok(())
            }
            Kind::File => {
                let file = files::lock(self.cx, &path)?;
                let mut draft = Draft::anew(&file, access)?;
                io::copy(contents, &mut draft).context("cannot copy it")?;
                draft.commit()?;
                set_time(&path, &member)
            }
            Kind::Symlink(target) => {
                files::replace_link(&files::lock(self.cx, &path)?, target)?;
                Access { mode: None, ..access }.apply(&path, Links::Keep)
            }
            Kind::HardLink(target) => {
                let original =
                    self.locate(&self.options.place(target)?.context("its target is not unpacked")?)?;
                if original != path {
                    files::remove(&path)?;
                    fs::hard_link(original, path).context("cannot link it")?;
                }
                Ok(())
            }
            Kind::Special => bail!("it is a device or a pipe"),
        }
    }
}
