//! The fork in the road at the top of `main`, and the program's knowledge of itself.

use std::any::type_name;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use crate::wire::MARKER;
use crate::{Worker, lock, os};

/// Noted at once, since the file may be replaced while the program runs.
static IMAGE: LazyLock<(io::Result<PathBuf>, u64)> = LazyLock::new(|| {
    let path = os::own_image();
    // Where workers are sure to be this build, a mere `touch` of the file must not set them apart.
    let replaceable = path.as_ref().ok().filter(|path| os::is_replaceable(path));
    let file = replaceable.and_then(|path| path.metadata().ok());
    let mut hasher = DefaultHasher::new();
    file.map(|file| (file.len(), file.modified().ok())).hash(&mut hasher);
    (path, hasher.finish())
});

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
