//! The other machines, as a job sees them: its controller, or the hosts that it orchestrates.

use std::sync::{Arc, Mutex};

use lang::error::Result;
use lang::value::Value;

use super::{Secrets, Supervisor};
use crate::job::event::Observer;
use crate::job::remote::Need;
use crate::os::lock;

pub trait Outside: Send + Sync {
    /// It is called on a thread of its own, and may take as long as it must.
    fn meet(&self, need: Need, asker: &Asker) -> Result<Value>;
}

/// The job that has a need.
pub struct Asker {
    pub jid: String,
    pub supervisor: Arc<Supervisor>,
    pub observer: Arc<dyn Observer>,
    pub secrets: Arc<Secrets>,
    /// It is a `no_log` state, so nothing of what it asks may be stored or shown.
    pub is_secret: bool,
    pub brake: Brake,
}

/// Carries orders to stop to work that is no job of this supervisor, and keeps those that come before it listens.
#[derive(Clone, Default)]
pub struct Brake(Arc<Mutex<Linkage>>);

type Listener = Box<dyn Fn(String, bool) + Send>;

#[derive(Default)]
struct Linkage {
    early: Vec<(String, bool)>,
    listener: Option<Listener>,
}

impl Brake {
    /// The arguments are those of [`Handle::stop`](super::Handle::stop).
    pub fn pull(&self, reason: String, at_once: bool) {
        let linkage = &mut *lock(&self.0);
        match &linkage.listener {
            Some(listener) => listener(reason, at_once),
            None => linkage.early.push((reason, at_once)),
        }
    }

    pub fn connect(&self, listener: impl Fn(String, bool) + Send + 'static) {
        let mut linkage = lock(&self.0);
        linkage.early.drain(..).for_each(|(reason, at_once)| listener(reason, at_once));
        linkage.listener = Some(Box::new(listener));
    }
}
