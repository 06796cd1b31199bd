//! Returns a host's scheduled jobs to the broker, for `saltern fleet returns`. Each waits on the disk until it is there.

use std::sync::Arc;
use std::time::Duration;

use lang::error::Result;

use super::Member;
use crate::config::Opts;
use crate::fleet::nats::transcript;
use crate::job::journal;
use crate::os::random_fraction;

/// The stream is missing until a controller of this release has made it, which may take long.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

impl Member {
    /// Notes a job that is about to begin, so that it is returned even if this process dies.
    pub fn owe(&self, jid: &str) {
        if let Err(error) = self.ledger.owe(jid) {
            tracing::warn!("job {jid} is not returned to the fleet if the daemon dies: {error}");
        }
    }

    /// Returns the jobs that an earlier daemon left. None of this one's may have begun.
    pub fn return_owed(&self, opts: &Opts) {
        self.ledger.owed().iter().for_each(|jid| self.return_scheduled(opts, jid));
    }

    /// As far as its journal goes.
    pub fn return_scheduled(&self, opts: &Opts, jid: &str) {
        let sealed =
            journal::find(opts, jid).and_then(|job| transcript::seal(&self.key, &job, self.link.part_size()));
        match sealed.and_then(|sealed| self.ledger.keep_scheduled(jid, &sealed)) {
            Ok(()) => self.scheduled.notify_one(),
            Err(error) => {
                tracing::warn!("job {jid} is not returned to the fleet: {error}");
                self.ledger.waive(jid);
            }
        }
    }

    /// Apart from the outbox, so that it holds up no controller's results.
    pub(super) async fn keep_returning(self: Arc<Self>) {
        let mut pause = Duration::from_secs(2);
        loop {
            self.link.until_up().await;
            if let Err(error) = self.store_scheduled().await {
                tracing::info!("the broker has not stored the scheduled jobs yet: {error}");
                let _ =
                    tokio::time::timeout(pause.mul_f64(random_fraction()), self.scheduled.notified()).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            } else {
                pause = Duration::from_secs(2);
                self.scheduled.notified().await;
            }
        }
    }

    pub(super) async fn store_scheduled(&self) -> Result<()> {
        let _turn = self.storing_scheduled.lock().await;
        for (name, sealed) in self.ledger.scheduled() {
            self.store("scheduled", &sealed).await?;
            self.ledger.forget_scheduled(&name);
        }
        Ok(())
    }
}
