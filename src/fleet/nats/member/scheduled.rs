//! Returns a host's scheduled jobs to the broker, for `saltern fleet returns`. Each waits on the disk until it is there.

use std::sync::Arc;
use std::time::Duration;

use lang::error::Result;

use super::Member;
use crate::fleet::nats::transcript;
use crate::job::journal::Job;
use crate::os::random_fraction;

/// The stream is missing until a controller of this release has made it, which may take long.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

impl Member {
    pub fn return_scheduled(&self, job: &Job) -> Result<()> {
        let sealed = transcript::seal(&self.key, job, self.link.part_size())?;
        self.ledger.keep_scheduled(&job.header.jid, &sealed)?;
        self.scheduled.notify_one();
        Ok(())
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
        for (jid, sealed) in self.ledger.scheduled() {
            self.store("scheduled", &sealed).await?;
            self.ledger.forget_scheduled(&jid);
        }
        Ok(())
    }
}
