//! The fork in the road at the top of `main`, and the program's knowledge of itself.

use std::any::type_name;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::wire::MARKER;
use crate::{Worker, lock, os};

/// Noted at once, since the file may be replaced while the program runs.
static IMAGE: LazyLock<(io::Result<PathBuf>, u64)> = LazyLock::new(|| {
    let path = os::own_image();
    let identity = path.as_deref().ok().and_then(|path| identity(path, os::is_replaceable(path)));
    (path, identity.unwrap_or_default())
});

/// A program's first page has its layout, and whatever build id its linker gave it.
fn identity(image: &Path, is_replaceable: bool) -> Option<u64> {
    let (found, mut first_page) = (image.metadata().ok()?, [0; 4096]);
    // A program may be executable and not readable.
    let _ = File::open(image).and_then(|mut file| file.read_exact(&mut first_page));
    // Where workers are sure to run the same file, a mere `touch` of it must not set them apart.
    let modified = found.modified().ok().filter(|_| is_replaceable);
    let mut hasher = DefaultHasher::new();
    (found.len(), first_page, modified).hash(&mut hasher);
    Some(hasher.finish())
}

static ENTERED: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// Call this first in `main`. In a worker of `W`'s pool it serves jobs and never returns; otherwise it
/// returns at once. A program with several kinds of worker calls it for each.
pub fn enter<W: Worker>() {
    LazyLock::force(&IMAGE);
    lock(&ENTERED).push(type_name::<W>());
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|it| it == MARKER)
        && arguments.next().is_some_and(|it| it == type_name::<W>())
    {
        let Err(error) = super::serve::serve::<W>();
        eprintln!("this worker cannot reach its supervisor: {error}");
        std::process::exit(1);
    }
}

/// A command that runs this program again. On Linux it is the same build even if the file has been replaced.
pub fn self_command() -> io::Result<Command> {
    match &IMAGE.0 {
        Ok(path) => Ok(os::image_command(path)),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot find this program's file: {error}"))),
    }
}

pub(crate) fn has_entered<W>() -> bool {
    lock(&ENTERED).contains(&type_name::<W>())
}

pub(crate) fn build_identity() -> u64 {
    IMAGE.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_differ_by_their_content_and_not_by_their_time() {
        let folder = tempfile::tempdir().unwrap();
        let of = |name: &str, byte: u8| {
            std::fs::write(folder.path().join(name), [byte; 5000]).unwrap();
            identity(&folder.path().join(name), false).unwrap()
        };
        assert_eq!(of("one", 1), of("copy", 1));
        assert_ne!(of("one", 1), of("other", 2));
    }
}
