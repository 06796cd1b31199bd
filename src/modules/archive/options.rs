//! `options`: those of tar's and unzip's flags that people give, carried out without either program.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use lang::pattern;

use super::reader::Format;
use crate::function::prelude::*;

/// Flags that name the compression, which is found out anyway, or ask for what is done anyway.
const IMPLIED: [&str; 12] = [
    "--auto-compress",
    "--bzip2",
    "--extract",
    "--gunzip",
    "--gzip",
    "--overwrite",
    "--preserve-permissions",
    "--same-owner",
    "--same-permissions",
    "--verbose",
    "--xz",
    "--zstd",
];

#[derive(Default)]
pub struct Options {
    pub strip_components: usize,
    excluded: Vec<String>,
    /// Members by their whole names.
    pub left_out: HashSet<PathBuf>,
    pub ignore_owners: bool,
    pub ignore_modes: bool,
    /// Take away from the modes what the mask forbids.
    pub mask_modes: bool,
    /// A symlink may lead anywhere. Nothing is written through one.
    pub outward_links: bool,
}

impl Options {
    pub fn parse(text: &str, format: Format) -> Result<Self> {
        let mut words = shlex::split(text).context("'options' has an unclosed quote")?.into_iter();
        // Any option makes Salt run tar, which makes such links. On Windows we write by path, so can't allow them.
        let outward_links = cfg!(unix) && format == Format::Tar && words.len() > 0;
        let mut options = Self { outward_links, ..Self::default() };
        while let Some(word) = words.next() {
            let (flag, attached) =
                word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value.to_owned())));
            let mut value =
                || attached.clone().or_else(|| words.next()).with_context(|| format!("{flag} needs a value"));
            let only =
                |letters: &str| flag.strip_prefix('-').unwrap_or(flag).chars().all(|it| letters.contains(it));
            match (format, flag) {
                (Format::Tar, "--strip" | "--strip-components") => {
                    options.strip_components = usize::from_value(value()?.into())?
                }
                (Format::Tar, "--exclude") => options.excluded.push(value()?),
                (Format::Tar, "--no-same-owner") => options.ignore_owners = true,
                (Format::Tar, "--no-same-permissions") => options.mask_modes = true,
                (Format::Tar, _) if only("afjJopvxz") => options.ignore_owners |= flag.contains('o'),
                (Format::Tar, _) if IMPLIED.contains(&flag) => {}
                (Format::Zip, _) if only("oq") => {}
                _ => return Err(Error::usage(format!("saltern does not support '{word}' in 'options'"))),
            }
        }
        Ok(options)
    }

    /// Where a member goes, relative to the target: nowhere if it is stripped away or excluded.
    pub fn place(&self, name: &Path) -> Result<Option<PathBuf>> {
        if self.left_out.contains(name) {
            return Ok(None);
        }
        let mut parts = Vec::new();
        for part in name.components() {
            match part {
                // On Windows a colon would name a data stream.
                Component::Normal(text) if !(cfg!(windows) && text.as_encoded_bytes().contains(&b':')) => {
                    parts.push(part)
                }
                Component::CurDir => parts.push(part),
                _ => bail!("the member '{}' would land outside the target", name.display()),
            }
        }
        if parts.len() <= self.strip_components && self.strip_components > 0 || self.excludes(&parts) {
            return Ok(None);
        }
        Ok(Some(parts[self.strip_components..].iter().filter(|part| **part != Component::CurDir).collect()))
    }

    /// As in GNU tar, a pattern may match any run of a name's parts.
    fn excludes(&self, parts: &[Component]) -> bool {
        let text = |run: &[Component]| {
            run.iter().map(|it| it.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
        };
        self.excluded.iter().any(|glob| {
            (1..=parts.len())
                .flat_map(|length| parts.windows(length))
                .any(|run| pattern::glob(glob, &text(run)))
        })
    }
}
