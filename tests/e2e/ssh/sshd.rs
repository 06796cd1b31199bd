//! A real sshd on loopback, and the binary as a controller would have left it on a host. The conformance run has it too.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

const SALTERN: &str = env!("CARGO_BIN_EXE_saltern");
const SSHD: &str = "/usr/sbin/sshd";

/// On the binary's own file system.
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

pub fn can_run() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        let unshared = Command::new("unshare").args(["--mount", "true"]).output();
        Path::new(SSHD).exists() && unshared.is_ok_and(|output| output.status.success())
    });
    *CAN
}

pub fn keygen(path: &Path, passphrase: &str) {
    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-a", "1", "-t", "ed25519", "-C", "", "-N", passphrase, "-f"]).arg(path);
    assert!(command.status().unwrap().success());
}

pub struct Sshd {
    /// With its `key`, the `client` key that it accepts, its `log` and a `home`.
    pub folder: PathBuf,
    pub port: u16,
    config: String,
    prelude: String,
    process: Option<Child>,
}

impl Sshd {
    /// `config` goes before the usual lines, and so wins. `prelude` is a script that runs first, in the sshd's own
    /// mounts and in `folder`. It may set `$wrap` to a command such as chroot.
    pub fn start(folder: &Path, config: &str, prelude: &str) -> Self {
        fs::create_dir_all(folder.join("home")).unwrap();
        ["key", "client"].iter().for_each(|name| keygen(&folder.join(name), ""));
        let (config, prelude) = (config.to_owned(), prelude.to_owned());
        let mut sshd = Self { folder: folder.to_owned(), port: 0, config, prelude, process: None };
        // Another test may take the port first.
        for _ in 0..5 {
            sshd.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            if sshd.listen() {
                let key = fs::read_to_string(folder.join("key.pub")).unwrap();
                fs::write(folder.join("known_hosts"), format!("[127.0.0.1]:{} {key}", sshd.port)).unwrap();
                return sshd;
            }
        }
        panic!("sshd did not start: {}", sshd.log())
    }

    /// Starts the listener, which is stopped. Returns whether it could.
    pub fn listen(&mut self) -> bool {
        let (folder, starts) = (self.folder.display(), self.count("Server listening"));
        let config = format!(
            "{}\nListenAddress 127.0.0.1:{}\nHostKey {folder}/key\nAuthorizedKeysFile {folder}/client.pub\n\
             SetEnv HOME={folder}/home\nKexAlgorithms curve25519-sha256\nPasswordAuthentication no\n\
             KbdInteractiveAuthentication no\nStrictModes no\nPermitUserRC no\nPidFile none\nLogLevel VERBOSE\n",
            self.config, self.port
        );
        fs::write(self.folder.join("sshd_config"), config).unwrap();
        let script = format!(
            "mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd; wrap=\n{}\nexec $wrap {SSHD} -D -e -f \"$0\"",
            self.prelude
        );
        let log = File::options().append(true).create(true).open(self.folder.join("log")).unwrap();
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", &script]).arg(self.folder.join("sshd_config"));
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        self.process = Some(command.spawn().unwrap());
        while self.count("Server listening") == starts {
            if self.process.as_mut().unwrap().try_wait().unwrap().is_some() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        true
    }

    /// Ends the listener, and leaves its sessions.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    /// How often the log has the text.
    pub fn count(&self, text: &str) -> usize {
        self.log().matches(text).count()
    }

    #[allow(dead_code, reason = "the conformance run has no use for it")]
    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// Its entry in a roster.
    pub fn entry(&self, thin_dir: &Path) -> Value {
        let known_hosts = format!("UserKnownHostsFile={}", self.folder.join("known_hosts").display());
        json!({
            "host": "127.0.0.1", "port": self.port, "priv": self.folder.join("client"), "identities_only": true,
            "ssh_options": [known_hosts], "thin_dir": thin_dir,
        })
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The binary's SHA-256.
pub fn hash() -> &'static str {
    static HASH: LazyLock<String> = LazyLock::new(|| {
        let output = Command::new("openssl").args(["dgst", "-sha256", "-r", SALTERN]).output().unwrap();
        String::from_utf8_lossy(&output.stdout[..64]).into_owned()
    });
    &HASH
}

/// A folder in which the binary can be linked.
pub fn scratch() -> TempDir {
    tempfile::Builder::new().prefix("ssh").tempdir_in(SCRATCH).unwrap()
}

pub fn deploy(thin_dir: &Path) {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(thin_dir).unwrap();
    let program = thin_dir.join(format!("saltern-{}", hash()));
    fs::hard_link(SALTERN, &program).or_else(|_| fs::copy(SALTERN, &program).map(drop)).unwrap();
    File::create(program.with_extension("ok")).unwrap();
}

/// Where all controllers keep the hash and the compressed copy, which a debug build is slow to make.
pub fn common_cache() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let all = Path::new(SCRATCH).join("ssh-binaries");
        let folder = all.join(hash());
        if !folder.exists() {
            let _ = fs::remove_dir_all(all);
            fs::create_dir_all(&folder).unwrap();
        }
        let (name, found) = (fs::canonicalize(SALTERN).unwrap(), fs::metadata(SALTERN).unwrap());
        let identity = (name, found.len(), found.modified().ok(), found.created().ok());
        let note = lang::digest::hex("sha256", format!("{identity:?}").as_bytes()).unwrap();
        fs::write(folder.join(&note[..16]).with_extension("sha256"), hash()).unwrap();
        folder
    });
    &FOLDER
}

/// `root_dir` is the controller's.
pub fn use_common_cache(root_dir: &Path) {
    let folder = root_dir.join("var/cache/salt/master/saltern");
    fs::create_dir_all(&folder).unwrap();
    symlink(common_cache(), folder.join("ssh-binaries")).unwrap();
}
