//! A worker's process before it has been invited. It needs none of its pool's settings until then.

use std::io::{self, PipeReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::{child, os};

/// The process, and the reading end of its stdout and stderr.
pub fn spawn(mut command: Command, arguments: &[&str]) -> io::Result<(Child, PipeReader)> {
    let (output, into_output) = io::pipe()?;
    command.args(arguments).stdin(Stdio::piped()).stdout(into_output.try_clone()?).stderr(into_output);
    Ok((os::spawn_worker(&mut command)?, output))
}

/// One that was started before its pool. It ends with this, unless it has been taken.
#[derive(Default)]
pub struct HeadStart(Option<(Instant, (Child, PipeReader))>);

impl HeadStart {
    /// A failure is left for the pool to meet again, and to report.
    pub fn new(arguments: &[&str]) -> Self {
        Self(
            Some(Instant::now())
                .zip(child::self_command().and_then(|command| spawn(command, arguments)).ok()),
        )
    }

    pub fn age(&self) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |(born, _)| born.elapsed())
    }

    pub fn take(&mut self) -> Option<(Child, PipeReader)> {
        self.0.take().map(|(_, process)| process)
    }
}

impl Drop for HeadStart {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
