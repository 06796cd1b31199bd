//! Runs gpg on one key ring, as its owner.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::function::Lock;
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::command::{self, Command};
use crate::tools::files::{self, Access, Draft};
use crate::tools::system::{one_line, tool};

const STATUS: &str = "[GNUPG:] ";
pub const PRIVATE: u32 = 0o600;

pub type Input = Box<dyn Read + Send>;

pub fn nothing() -> Input {
    Box::new(io::empty())
}

/// We read the file, since the key ring's owner may be unable to.
pub fn input(text: Option<&Value>, path: Option<&Path>) -> Result<Input> {
    Ok(match (text.filter(|text| text.is_truthy()), path) {
        (Some(Value::Bytes(bytes)), None) => Box::new(Cursor::new(bytes.clone())),
        (Some(text), None) => Box::new(Cursor::new(text.to_string())),
        (None, Some(path)) => {
            Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?)
        }
        _ => return Err(Error::usage("give either a text or the name of a file")),
    })
}

/// How a run of gpg ended.
pub struct Outcome {
    pub succeeded: bool,
    stderr: String,
}

impl Outcome {
    /// The lines that gpg writes for programs, each as its keyword and the rest.
    pub fn statuses(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.stderr.lines().filter_map(|line| line.strip_prefix(STATUS));
        lines.map(|line| line.split_once(' ').unwrap_or((line, "")))
    }

    pub fn status(&self, keyword: &str) -> Option<&str> {
        self.statuses().find(|(known, _)| *known == keyword).map(|(_, rest)| rest)
    }

    /// What it wrote for people.
    pub fn complaint(&self) -> String {
        self.stderr.lines().filter(|line| !line.starts_with(STATUS)).collect::<Vec<_>>().join("\n")
    }

    pub fn checked(self) -> Result<Self> {
        if self.succeeded { Ok(self) } else { Err(Error::new(self.complaint())) }
    }
}

pub struct Keyring<'a> {
    cx: &'a Cx,
    home: PathBuf,
    file: Option<PathBuf>,
    pub user: Option<String>,
    passphrase: Option<String>,
}

impl<'a> Keyring<'a> {
    /// Makes a missing home folder, as gpg can't do without one.
    pub fn open(cx: &'a Cx, user: Option<&str>, home: Option<&Path>, file: Option<&Path>) -> Result<Self> {
        let ring = Self::locate(cx, user, home, file)?;
        if !ring.home.is_dir() {
            let owner = ring.user.as_deref().and_then(accounts::user_by_name);
            let (uid, gid) = owner.map(|owner| (owner.uid, owner.gid)).unzip();
            files::create_dirs(cx, &ring.home, Access { uid, gid, ..Access::with_mode(0o700) })?;
        }
        Ok(ring)
    }

    /// The user `salt` stands for the keys that decrypt the pillar.
    pub fn locate(cx: &'a Cx, user: Option<&str>, home: Option<&Path>, file: Option<&Path>) -> Result<Self> {
        let user = user.filter(|user| !user.is_empty());
        let account = user.filter(|user| *user != "salt");
        let account =
            account.map(|it| accounts::user_by_name(it).with_context(|| format!("User {it} does not exist")));
        let account = account.transpose()?;
        let environment = cx.runtime.environment();
        let home = match (home, &account, command::variable(&environment, "GNUPGHOME")) {
            (Some(home), ..) => home.to_owned(),
            (None, Some(account), _) => account.home.join(".gnupg"),
            _ if user.is_some() => cx.opts().config_dir.join("gpgkeys"),
            (None, None, Some(home)) if !home.is_empty() => home.into(),
            _ => {
                let own = accounts::user_by_id(accounts::current_uid()).map(|account| account.home);
                own.or_else(std::env::home_dir)
                    .context("there is no home folder; give 'gnupghome'")?
                    .join(".gnupg")
            }
        };
        let user = account.filter(|it| it.uid != accounts::current_uid()).map(|account| account.name);
        Ok(Self { cx, home, file: file.map(Path::to_owned), user, passphrase: None })
    }

    /// Whether gpg can read it without making it first.
    pub fn exists(&self) -> bool {
        self.file.as_ref().map_or_else(|| self.home.is_dir(), |file| self.home.join(file).is_file())
    }

    pub fn lock(&self) -> Result<Lock<'a>> {
        self.cx.lock(&format!("gpg {}", files::real_path(self.file.as_ref().unwrap_or(&self.home)).display()))
    }

    /// Takes the passphrase from the pillar's `gpg_passphrase`.
    pub fn unlocked_if(mut self, wanted: bool) -> Result<Self> {
        if wanted {
            let found = self.cx.call("pillar.get", args!["gpg_passphrase"])?;
            if !found.is_truthy() || one_line(&found.text()).is_err() {
                bail!("gpg_passphrase not available in pillar, or not on one line");
            }
            self.passphrase = Some(found.to_string());
        }
        Ok(self)
    }

    pub fn passphrase(&self) -> Option<&str> {
        self.passphrase.as_deref()
    }

    fn command(&self, words: &[&str]) -> Command {
        // A verbose gpg quotes what it reads, which could then pass for a status line.
        let mut command = tool("gpg").args(["--batch", "--no-tty", "--no-verbose", "--status-fd=2"]);
        command = command.args(["--pinentry-mode=loopback", "--homedir"]).arg(&self.home);
        if let Some(file) = &self.file {
            command = command.args(["--no-default-keyring", "--keyring"]).arg(file);
        }
        command.user.clone_from(&self.user);
        command.args(self.passphrase.as_ref().map(|_| "--passphrase-fd=0")).args(words)
    }

    /// Streams `input` through gpg into `sink`, so that a message may be of any size.
    fn pipe(&self, words: &[&str], input: Input, sink: &mut dyn Write) -> Result<Outcome> {
        let mut command = self.command(words).prepare(self.cx)?;
        let first_line = self.passphrase.as_ref().map(|it| format!("{it}\n")).unwrap_or_default();
        let mut input = first_line.as_bytes().chain(input);
        let mut converse = || -> io::Result<Outcome> {
            let mut log = tempfile::tempfile()?;
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
            let mut tree = self.cx.runtime.control().spawn(&mut command)?;
            let pipes = tree.child.stdin.take().zip(tree.child.stdout.take());
            let (mut stdin, mut stdout) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            let input = &mut input;
            let (fed, drained) = std::thread::scope(|scope| {
                let feeder = scope.spawn(move || io::copy(input, &mut stdin));
                let drained = io::copy(&mut stdout, sink);
                drop(stdout);
                (feeder.join().unwrap_or(Ok(0)), drained)
            });
            let succeeded = tree.child.wait()?.success();
            // gpg need not read all of its input, but it must not take a part for the whole.
            drained.and(
                fed.or_else(|it| if it.kind() == io::ErrorKind::BrokenPipe { Ok(0) } else { Err(it) }),
            )?;
            let mut stderr = Vec::new();
            log.rewind().and_then(|()| log.read_to_end(&mut stderr))?;
            Ok(Outcome { succeeded, stderr: String::from_utf8_lossy(&stderr).into_owned() })
        };
        converse().context("cannot run 'gpg'")
    }

    pub fn run(&self, words: &[&str], input: Input) -> Result<(Vec<u8>, Outcome)> {
        let mut stdout = Vec::new();
        self.pipe(words, input, &mut stdout).map(|outcome| (stdout, outcome))
    }

    /// The file changes only if gpg succeeds. A new one gets `mode`.
    pub fn run_into(&self, words: &[&str], input: Input, path: &Path, mode: Option<u32>) -> Result<Outcome> {
        let file = files::lock(self.cx, path)?;
        let mut draft =
            Draft::new(&file, Access { mode: mode.filter(|_| !path.exists()), ..Access::default() })?;
        let outcome = self.pipe(words, input, &mut draft)?;
        if outcome.succeeded {
            draft.commit()?;
        }
        Ok(outcome)
    }
}
