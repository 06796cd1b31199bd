//! A case's `call` steps through `saltern fleet call`, to a daemon on a real `nats-server`.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::case::{Result, SALTERN, STEP_LIMIT};

/// These stay with the controller, so that a case passes only if its files and its pillar have travelled.
const CONTROLLERS_OWN: [&str; 3] = ["file_roots", "pillar_roots", "ext_pillar"];

static NATS_SERVER: LazyLock<Option<&str>> = LazyLock::new(|| {
    let runs = |program: &&str| Command::new(program).arg("--version").output().is_ok();
    ["nats-server", "/usr/sbin/nats-server"].into_iter().find(runs).filter(|_| cfg!(target_os = "linux"))
});

pub fn can_run() -> bool {
    NATS_SERVER.is_some()
}

/// The case's broker, and the daemon of its one host, `node1`. They end when it is dropped.
pub struct Fleet(Vec<Child>);

impl Fleet {
    pub fn start(root: &str) -> Result<Self> {
        static PORT: AtomicU16 = AtomicU16::new(10_000);
        let [.., high, low] = std::process::id().to_be_bytes();
        let address = format!("127.{}.{low}.0:{}", high | 0x80, PORT.fetch_add(1, Ordering::Relaxed));
        let (etc, own, mut fleet) = (format!("{root}/etc"), format!("{root}/host"), Self(Vec::new()));
        succeed(Command::new(SALTERN).args(["fleet", "init", "-c", &etc, "--listen", &address]))?;
        fleet.spawn(
            Command::new(NATS_SERVER.unwrap_or_default()).args(["-c", &format!("{etc}/nats-server.conf")]),
        )?;
        let began = Instant::now();
        while TcpStream::connect(&address).is_err() && began.elapsed() < STEP_LIMIT {
            std::thread::sleep(Duration::from_millis(10));
        }
        succeed(Command::new(SALTERN).args(["fleet", "enroll", "-c", &etc, "node1", &own]))?;

        let config = fs::read_to_string(Path::new(&etc).join("minion"))?;
        let is_for_host = |line: &&str| !CONTROLLERS_OWN.iter().any(|key| line.starts_with(key));
        fs::write(
            format!("{own}/minion"),
            config.split_inclusive('\n').filter(is_for_host).collect::<String>(),
        )?;
        succeed(Command::new("ln").args(["-s", &format!("{etc}/grains"), &own]))?;
        fleet.spawn(Command::new(SALTERN).args(["daemon", "start", "-c", &own]).current_dir(root))?;
        Ok(fleet)
    }

    fn spawn(&mut self, command: &mut Command) -> Result<()> {
        self.0.push(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        Ok(())
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for child in self.0.iter_mut().rev() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// The status and the stdout that `call` has where `saltern fleet call` has these.
pub fn as_local(code: Option<i32>, stdout: String) -> (Option<i32>, String) {
    match serde_json::from_str::<Value>(&stdout).ok().and_then(|all| all.get("node1").cloned()) {
        Some(Value::String(error)) if code == Some(1) && error.starts_with("ERROR") => (code, error),
        Some(Value::String(error)) if code == Some(1) && error.contains("is not available") => {
            (Some(255), error)
        }
        Some(result) => (code, format!("{:#}\n", json!({"local": result}))),
        None => (code, stdout),
    }
}
