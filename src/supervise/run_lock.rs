//! One state run at a time in each cache folder, by a lock on a file.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use lang::error::{Context, Result};
use serde::{Deserialize, Serialize};

use super::active::{ActiveJob, Wakeup};
use super::{Message, Order};
use crate::config::Opts;
use crate::os::{lock, private};

const OWN_PARENT: &str = "That run started this one, so waiting for it would never end; pass concurrent=True";

/// The locks that the jobs of one family hold and share, by file.
#[derive(Default)]
pub struct RunLocks(Mutex<HashMap<PathBuf, Weak<Held>>>);

/// Empty where there can be no lock file.
pub struct Held(Option<File>);

impl Drop for Held {
    /// A process that is being started may hold a copy of the descriptor for a moment, so closing is not enough.
    fn drop(&mut self) {
        self.0.iter().for_each(|file| drop(file.unlock()));
    }
}

/// Kept in a file of its own, since on Windows a locked file can't be read.
#[derive(Serialize, Deserialize)]
struct Holder {
    pid: u32,
    jid: String,
    function: String,
}

impl RunLocks {
    /// Takes the lock, or says who has it.
    pub fn acquire(
        &self,
        order: &Order,
        queue: bool,
        job: &mut ActiveJob,
    ) -> Result<Result<Arc<Held>, String>> {
        let folder = order.context.opts.cachedir.join("saltern");
        let path = folder.join("run.lock");
        let cannot_lock = || format!("cannot lock {}", path.display());
        let mut shared = lock(&self.0);
        if let Some(held) = shared.get(&path).and_then(Weak::upgrade) {
            return Ok(Ok(held));
        }
        let mut file = match private::folder(&folder).and_then(|()| private::append(&path)) {
            Ok(file) => file,
            // A full or read-only disk is what a run may be there to mend.
            Err(error) => {
                tracing::warn!("{}, so nothing keeps a second run from starting: {error}", cannot_lock());
                return Ok(Ok(Arc::new(Held(None))));
            }
        };
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
            Err(TryLockError::WouldBlock) => {
                drop(shared);
                let holder = Holder::read(&path);
                let refusal = holder
                    .as_ref()
                    .map_or_else(|| format!("Another state run holds {}", path.display()), Holder::describe);
                if holder.is_some_and(|holder| crate::os::process::descends_from(holder.pid)) {
                    return Ok(Err(format!("{refusal}. {OWN_PARENT}")));
                }
                if !queue {
                    return Ok(Err(refusal));
                }
                tracing::info!("waiting: {refusal}");
                file = wait_for(file, job).with_context(cannot_lock)?;
                shared = lock(&self.0);
            }
        }
        let holder = Holder {
            pid: std::process::id(),
            jid: order.context.jid.clone(),
            function: order.call.function.clone(),
        };
        // Without this note, a refusal only says less.
        let _ = holder.write(&path);
        let held = Arc::new(Held(Some(file)));
        shared.insert(path, Arc::downgrade(&held));
        Ok(Ok(held))
    }
}

/// Refuses to wait for a daemon's queue where the run that holds it up is waiting for this very process.
pub fn expect_no_ancestor_holds_lock(opts: &Opts) -> Result<()> {
    let path = opts.cachedir.join("saltern").join("run.lock");
    let holder = Holder::read(&path).filter(|holder| crate::os::process::descends_from(holder.pid));
    match holder.filter(|_| File::open(&path).is_ok_and(|file| file.try_lock_shared().is_err())) {
        Some(holder) => lang::bail!("{}. {OWN_PARENT}, or --async", holder.describe()),
        None => Ok(()),
    }
}

/// Blocks another thread, so that this one can be stopped meanwhile.
fn wait_for(file: File, job: &mut ActiveJob) -> Result<File> {
    let handle = job.handle();
    std::thread::Builder::new()
        .spawn(move || handle.send(Message::RunLock(file.lock().map(|()| file))))
        .context("cannot wait")?;
    match job.wait() {
        Wakeup::RunLock(file) => file.context("the wait failed"),
        _ => lang::bail!("the run {} while it waited", job.stopped.as_deref().unwrap_or("was stopped")),
    }
}

impl Holder {
    fn read(lock: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(lock.with_extension("holder")).ok()?).ok()
    }

    fn write(&self, lock: &Path) -> std::io::Result<()> {
        // Emptying a file in place would make some file systems flush it.
        let path = lock.with_extension("holder");
        let _ = std::fs::remove_file(&path);
        std::io::Write::write_all(&mut private::create(&path)?, &serde_json::to_vec(self)?)
    }

    fn describe(&self) -> String {
        crate::job::journal::describe_running(&self.function, self.pid, &self.jid)
    }
}
