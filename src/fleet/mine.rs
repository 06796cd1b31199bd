//! What hosts share with each other. Where the way has no place to keep it, it is gathered once for a run.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use lang::error::Result;
use lang::value::Map;

use super::{Errand, Fleet};
use crate::job::remote::{Shared, Target};
use crate::job::{Call, Kind};
use crate::os::lock;

#[derive(Default)]
pub struct Gathered {
    /// Held while they are asked, so that whoever wants the same waits.
    hosts: Mutex<HashSet<String>>,
    /// The job that is asking them.
    jid: Mutex<String>,
}

impl Fleet {
    /// `reader` is a host with its job, or else the controller itself.
    pub(super) fn mine(
        self: &Arc<Self>,
        reader: Option<(&str, &str)>,
        target: &Target,
        name: &str,
    ) -> Result<Map> {
        let hosts = self.select(target)?;
        // A mine function that reads the mine must not wait for its own result.
        if !self.way.has_lasting_mine() && reader.is_none_or(|(_, jid)| jid != *lock(&self.gathered.jid)) {
            self.gather(&hosts);
        }
        // Many hosts name the same readers, and a match may take a worker and the reader's pillar.
        let mut verdicts = HashMap::new();
        let mut may_read = |readers: Target| -> Result<bool> {
            let Some((host, _)) = reader else { return Ok(true) };
            if let Some(verdict) = verdicts.get(&readers) {
                return Ok(*verdict);
            }
            let verdict = !self.select_among(vec![host.to_owned()], &readers)?.is_empty();
            verdicts.insert(readers, verdict);
            Ok(verdict)
        };
        let mut found = Map::new();
        for (host, shared) in hosts.iter().zip(self.way.shared(&hosts, name)?) {
            if let Some(Shared { value, readers }) = shared
                && readers.map_or(Ok(true), &mut may_read)?
            {
                found.insert(host, value.0);
            }
        }
        Ok(found)
    }

    fn gather(self: &Arc<Self>, hosts: &[String]) {
        let mut gathered = lock(&self.gathered.hosts);
        let hosts = hosts.iter().filter(|host| gathered.insert((*host).clone())).cloned().collect();
        let call = Call { kind: Kind::Execution, function: "mine.update".into(), args: Default::default() };
        let errand = Errand { is_kept: false, ..Errand::new(call, "the mine", hosts) };
        lock(&self.gathered.jid).clone_from(&errand.jid);
        self.run(errand, &mut |ending| {
            if ending.retcode != 0 {
                tracing::warn!("the mine has nothing of {}: {}", ending.host, ending.value);
            }
        });
    }
}
