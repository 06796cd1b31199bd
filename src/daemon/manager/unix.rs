//! The service manager on Unix: systemd's notification protocol. launchd needs only signals.

use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::mpsc::Sender;
use std::time::Duration;

use lang::error::Result;

use super::{Order, Phase};

/// Meant for the daemon, and not for the commands of its jobs.
pub const VARIABLES: &[&str] = &["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"];

pub struct Manager {
    address: Option<SocketAddr>,
    watchdog: Option<Duration>,
}

impl Manager {
    /// Orders come as signals here, so the sender is of no use.
    pub fn run(
        as_service: bool,
        _: Sender<Order>,
        daemon: Box<dyn FnOnce(Self) -> Result<()> + Send>,
    ) -> Result<()> {
        if as_service {
            lang::bail!("--service is for the Windows service manager; systemd and launchd need no flag");
        }
        let variable = |name| std::env::var(name).ok();
        let address = variable("NOTIFY_SOCKET").and_then(|name| match name.strip_prefix('@') {
            #[cfg(target_os = "linux")]
            Some(name) => <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name).ok(),
            _ => SocketAddr::from_pathname(name).ok(),
        });
        daemon(Self {
            address,
            watchdog: variable("WATCHDOG_USEC")
                .and_then(|micros| micros.parse().ok())
                .filter(|&micros| micros > 0)
                .map(Duration::from_micros),
        })
    }

    /// How long the manager may go without news.
    pub fn patience(&self) -> Option<Duration> {
        self.watchdog.map(|limit| limit / 2)
    }

    pub fn tell(&self, phase: Phase) {
        let message = match phase {
            Phase::Ready => "READY=1",
            Phase::Reloading => "RELOADING=1",
            Phase::Stopping => "STOPPING=1\nWATCHDOG=1",
            Phase::Alive if self.watchdog.is_some() => "WATCHDOG=1",
            Phase::Alive => return,
        };
        let send = |address| {
            let socket = UnixDatagram::unbound()?;
            socket.set_nonblocking(true)?;
            socket.send_to_addr(message.as_bytes(), address)
        };
        if let Some(Err(error)) = self.address.as_ref().map(send) {
            tracing::debug!("cannot notify the service manager: {error}");
        }
    }
}
