//! The controller's end of a host's questions: files, the pillar and the mine.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use lang::error::Result;
use lang::json::Exact;
use lang::map;
use lang::value::{Map, Value};

use super::Fleet;
use super::library::Library;
use super::wire::{Answer, Question};
use crate::config::Opts;
use crate::job::journal;
use crate::job::protocol::{Caller, Context};
use crate::job::remote::{Chore, Shared};
use crate::os::lock;
use crate::supervise::{Outside, Secrets, Supervisor};

/// The config, the workers and the tree of a controller.
pub struct Office {
    pub opts: Opts,
    supervisor: Arc<Supervisor>,
    caller: Caller,
    library: Mutex<Arc<Library>>,
    /// By host: why its pillar did not render. It is told only that it did not, as a cause may quote another's.
    pillar_errors: Mutex<HashMap<String, Vec<Value>>>,
}

impl Office {
    pub fn new(opts: Opts, supervisor: Arc<Supervisor>, caller: Caller) -> Self {
        Self { opts, supervisor, caller, library: Mutex::default(), pillar_errors: Mutex::default() }
    }

    pub fn do_chore(&self, chore: Chore) -> Result<Value> {
        self.do_chore_as(self.opts.clone(), chore, Arc::default(), None)
    }

    fn do_chore_as(
        &self,
        opts: Opts,
        chore: Chore,
        secrets: Arc<Secrets>,
        outside: Option<Arc<dyn Outside>>,
    ) -> Result<Value> {
        let context = Context {
            jid: journal::new_jid(),
            opts,
            caller: self.caller.clone(),
            compiled: None,
            trail: None,
        };
        self.supervisor.do_chore(chore, context, secrets, outside)
    }

    pub(super) fn library(&self) -> Arc<Library> {
        lock(&self.library).clone()
    }

    /// Has the next question look at the file roots anew, and fetch any git remotes.
    pub fn renew_library(&self) {
        let library = &mut *lock(&self.library);
        *library = Arc::new(library.renewed());
    }

    fn pillar(&self, host: &str, mut grains: Map, mut options: Map, inline: Map) -> Result<Answer> {
        grains.insert("id", host);
        options.insert("id", host);
        let (opts, secrets) = (self.opts.with(options)?, Arc::<Secrets>::default());
        let mut pillar = self.do_chore_as(opts, Chore::Pillar { grains, inline }, secrets.clone(), None)?;
        if let Value::Map(pillar) = &mut pillar
            && let Some(errors) = pillar.get_mut("_errors").filter(|_| self.opts.pillar_safe_render_error)
        {
            secrets.mask_value(errors);
            lock(&self.pillar_errors).insert(host.to_owned(), errors.as_items().to_vec());
            *errors = vec![WITHHELD].into();
        }
        Ok(Answer::Pillar { pillar: Exact(pillar), secrets: secrets.originals() })
    }

    /// Puts the causes back into a result that tells of a pillar that did not render.
    pub(super) fn explain(&self, host: &str, value: &mut Value) {
        fn replace(value: &mut Value, causes: &[Value]) {
            match value {
                Value::List(items) => match items.iter().position(|item| item == WITHHELD) {
                    Some(place) => *value = [&items[..place], causes, &items[place + 1..]].concat().into(),
                    None => items.iter_mut().for_each(|item| replace(item, causes)),
                },
                Value::Map(map) => map.values_mut().for_each(|item| replace(item, causes)),
                _ => {}
            }
        }
        lock(&self.pillar_errors).get(host).into_iter().for_each(|causes| replace(value, causes));
    }
}

const WITHHELD: &str = "The pillar did not render; the controller's log has the cause";

impl Fleet {
    /// `host` is who the way knows the asker to be, and never what the asker says.
    pub fn answer(self: &Arc<Self>, host: &str, jid: &str, question: Question) -> Result<Answer> {
        let office = &self.office;
        match question {
            Question::Files(wanted) => office.library().offers(office, &wanted).map(Answer::Files),
            Question::Piece { item, digest, offset } => {
                office.library().piece(office, &item, &digest, offset).map(Answer::Piece)
            }
            Question::Pillar { grains, saltenv, pillarenv, inline } => {
                self.keep_grains(host, grains.map());
                let options = map! { "saltenv" => saltenv, "pillarenv" => pillarenv };
                office.pillar(host, grains.map(), options, inline.map())
            }
            Question::Grains(grains) => {
                self.keep_grains(host, grains.map());
                Ok(Answer::Noted)
            }
            Question::Mine { target, name } => {
                Ok(Answer::Mine(Exact(self.mine(Some((host, jid)), &target, &name)?.into())))
            }
            Question::Share { entries, is_all } => {
                let entries = entries.map();
                let entries =
                    entries.iter().map(|(name, entry)| (name.to_string(), Shared::from_value(entry)));
                self.way.share(host, entries.collect(), is_all).map(|()| Answer::Noted)
            }
        }
    }

    /// Only later targets are the worse for a failure.
    fn keep_grains(&self, host: &str, grains: Map) {
        if let Err(error) = self.way.keep_grains(host, grains) {
            tracing::warn!("cannot keep the grains of {host}: {error}");
        }
    }
}
