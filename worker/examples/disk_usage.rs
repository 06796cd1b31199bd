//! Adds up the sizes of the files in a folder, with a nested job for each folder inside it.

use std::path::PathBuf;

use saltern_worker::{BuildError, Pool, Scope, Worker};

struct Walker;

impl Worker for Walker {
    type Context = ();
    type Job = PathBuf;
    type Output = u64;

    fn build((): ()) -> Result<Self, BuildError> {
        Ok(Self)
    }

    fn run(&mut self, folder: PathBuf, scope: &Scope<Self>) -> u64 {
        let (mut bytes, mut folders) = (0, Vec::new());
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                Ok(found) => bytes += found.len(),
                Err(_) => {}
            }
        }
        bytes + scope.run_all(&folders).into_iter().flatten().flatten().sum::<u64>()
    }
}

fn main() -> Result<(), BuildError> {
    saltern_worker::enter::<Walker>();

    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or_else(|| ".".into()));
    let pool = Pool::<Walker>::builder().workers(2).start(&())?;
    println!("{} bytes, counted by {} processes", pool.submit(&folder).wait()?, pool.status().started);
    Ok(())
}
