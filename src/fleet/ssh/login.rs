//! One connection to a host: the talk with its shell until a station answers, and then that station's messages.

use std::io::{self, BufReader, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use lang::error::{Context, Error, Result};
use lang::json::Exact;
use lang::{bail, digest};

use super::binaries::{self, Binaries, Binary, Packed};
use super::command::{Process, Tail};
use super::roster::Host;
use super::talk::{self, FromHost, LONGEST_LINE, Terms};
use super::{UNREACHED, script};
use crate::config::Opts;
use crate::fleet::host::short_digest;
use crate::fleet::wire;
use crate::os::lock;
use crate::supervise::JOB_STACK;

/// The most bytes that a host may print beside its messages.
const MOST_NOISE: usize = 4 << 20;

/// How much of that, and of stderr, explains a failure.
const KEPT: usize = 1500;

/// All that it takes to log in to one host, as often as need be.
pub struct Access {
    opts: Opts,
    host: Host,
    binaries: Arc<Binaries>,
    /// The name of this run's station on the host. Two ids may mean one machine.
    station: String,
}

impl Access {
    pub fn new(opts: &Opts, mut host: Host, session: &str, binaries: Arc<Binaries>) -> Self {
        let station = short_digest(&format!("{session} {}", host.id));
        if opts.rand_thin_dir {
            host.thin_dir.get_or_insert_with(|| format!("/var/tmp/.saltern-{station}"));
        }
        Self { opts: opts.clone(), host, binaries, station }
    }

    pub fn terms(&self) -> Terms {
        let Self { opts, host, .. } = self;
        let mut settings = wire::travelling(opts.raw());
        settings.extend(lang::map! {
            "log_level" => opts.raw().get("log_level").cloned(),
            "log_level_logfile" => "quiet",
            "__mine_functions" => opts.mine_functions.clone(),
        });
        settings.extend(&host.settings);
        Terms {
            id: host.id.clone(),
            settings: Exact(settings.into()),
            timeout: host.timeout,
            wipes: host.wipes,
        }
    }
}

/// A line for the host, and anything that is to be dropped once it is written.
pub type Outgoing = (Vec<u8>, Option<Arc<()>>);

pub enum Happening {
    /// A station has answered.
    Up(Sender<Outgoing>),
    /// With its size.
    Heard(Box<FromHost>, usize),
    /// The connection has ended, or never came about.
    Down(String),
    /// The host does not keep to the protocol, so another login would not help.
    Broken(String),
}

/// What the thread of a connection shares with its link.
pub struct Connection {
    process: Process,
    noise: Mutex<Tail>,
    /// The host's last sign of life, or nothing while it is the controller that keeps the other waiting.
    heard: Mutex<Option<Instant>>,
}

impl Connection {
    pub fn open(
        access: &Arc<Access>,
        timeout: Duration,
        tell: impl Fn(Happening) + Send + 'static,
    ) -> Result<Arc<Self>> {
        let mut random = [0; 8];
        getrandom::fill(&mut random).map_err(|error| Error::new(format!("cannot make a mark: {error}")))?;
        let (mark, host) = (digest::to_hex(&random), &access.host);
        let remote = script::remote_command(&mark, host.tty);
        let (process, input, output) = Process::start(&access.opts, host, timeout, &remote, KEPT)?;
        let (noise, heard) = (Tail::new(KEPT).into(), Some(Instant::now()).into());
        let connection = Arc::new(Self { process, noise, heard });
        let output = BufReader::with_capacity(32 << 10, output);
        let talk = Talk { access: access.clone(), connection: connection.clone(), mark, output, noise: 0 };
        let converse = move || tell(talk.run(input, &tell));
        thread::Builder::new().stack_size(JOB_STACK).spawn(converse).context("cannot start a thread")?;
        Ok(connection)
    }

    pub fn silence(&self) -> Duration {
        lock(&self.heard).map(|time| time.elapsed()).unwrap_or_default()
    }

    pub fn note_life(&self) {
        *lock(&self.heard) = Some(Instant::now());
    }

    fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        *lock(&self.heard) = None;
        let outcome = work();
        self.note_life();
        outcome
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    /// Adds what the host and `ssh` have printed, if anything.
    pub fn explained(&self, what: &str) -> String {
        let printed = [lock(&self.noise).text(), self.process.errors()].map(|text| text.trim().to_owned());
        match printed.join("\n").trim() {
            "" => what.to_owned(),
            printed => format!("{what}: {printed}"),
        }
    }
}

struct Talk {
    access: Arc<Access>,
    connection: Arc<Connection>,
    mark: String,
    output: BufReader<ChildStdout>,
    /// In bytes.
    noise: usize,
}

const NO_SHELL: &str = "The login gave no /bin/sh, which every host needs";
const NO_START: &str = "saltern cannot start on the host, where it needs the C library that it was built for \
    (the folder 'ssh_binaries' can hold another build)";

impl Talk {
    /// Returns how it ended.
    fn run(mut self, mut input: ChildStdin, tell: &dyn Fn(Happening)) -> Happening {
        let (outbox, outgoing) = mpsc::channel::<Outgoing>();
        if let Err(error) = self.log_in(&mut input) {
            return Happening::Down(error.to_string());
        }
        let write = move || outgoing.iter().try_for_each(|(line, _held)| input.write_all(&line));
        if let Err(error) = thread::Builder::new().stack_size(64 << 10).spawn(write) {
            return Happening::Down(format!("cannot start a thread: {error}"));
        }
        tell(Happening::Up(outbox));
        loop {
            match self.marked_line() {
                Ok(Some(line)) => match lang::json::parse_record(&line) {
                    Ok(message) => tell(Happening::Heard(message, line.len())),
                    Err(error) => return Happening::Broken(format!("The host sent garbage: {error}")),
                },
                Ok(None) => {
                    self.connection.process.end();
                    return Happening::Down(self.connection.explained("The link to the host was lost"));
                }
                Err(error) => return Happening::Broken(error.to_string()),
            }
        }
    }

    /// What follows the mark in the next line that has it.
    fn marked_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (mark, connection) = (self.mark.as_bytes(), &self.connection);
        loop {
            let mut seen = 0;
            let watch = |line: &[u8]| {
                let fresh = &line[std::mem::replace(&mut seen, line.len())..];
                if line.starts_with(mark) {
                    connection.note_life();
                } else if line != b"\n" && !mark.starts_with(line) {
                    self.noise += fresh.len();
                    lock(&connection.noise).add(fresh);
                }
                let fault = match () {
                    _ if self.noise > MOST_NOISE => {
                        format!("printed over {} MiB of garbage", MOST_NOISE >> 20)
                    }
                    _ if line.len() > LONGEST_LINE => {
                        format!("sent a message of over {} MiB", LONGEST_LINE >> 20)
                    }
                    _ => return Ok(()),
                };
                Err(io::Error::other(format!("The host {fault}")))
            };
            let Some(mut line) = talk::read_line(&mut self.output, watch)? else { return Ok(None) };
            if line.starts_with(mark) {
                line.drain(..line.len().min(mark.len() + 1));
                // With a terminal, the session outlasts the shell.
                if line == b"ended" {
                    connection.kill();
                    return Ok(None);
                }
                return Ok(Some(line));
            }
        }
    }

    /// The shell's next word, and the rest of its line. `otherwise` is what it means if there is none.
    fn word(&mut self, otherwise: &str) -> Result<(String, String)> {
        let Some(line) = self.marked_line().map_err(|error| Error::new(error.to_string()))? else {
            let (status, errors) = (self.connection.process.end(), self.connection.process.errors());
            let is_ssh = status == Some(UNREACHED) && !errors.trim().is_empty();
            bail!("{}", if is_ssh { errors.trim().to_owned() } else { self.connection.explained(otherwise) });
        };
        let line = String::from_utf8_lossy(&line[..line.len().min(KEPT)]);
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("refused", cause) => bail!("{}", cause.trim()),
            (word, rest) => Ok((word.to_owned(), rest.to_owned())),
        }
    }

    fn log_in(&mut self, input: &mut ChildStdin) -> Result<()> {
        let (access, connection) = (self.access.clone(), self.connection.clone());
        let Access { host, binaries, station, .. } = &*access;
        // If the host has stopped reading, what it has printed says why.
        let mut say = |bytes: &[u8]| input.write_all(bytes).is_ok();
        if host.tty {
            self.word(NO_SHELL)?;
        }
        if let Some(user) = &host.sudo {
            say(script::sudo(&self.mark, host, user).as_bytes());
            let mut password = host.sudo_password.as_ref();
            while self.word("sudo failed")?.0 == "password" {
                match password.take() {
                    Some(password) => say(format!("{password}\n").as_bytes()),
                    None if host.sudo_password.is_some() => bail!("sudo refused the password"),
                    None => bail!("sudo wants a password, and the roster has no 'passwd' for this host"),
                };
            }
        }
        let mut binary = connection.off_the_clock(|| binaries.for_kind(&binaries::own_kind()))?;
        say(script::start(&self.mark, host, &binary.hash, station).as_bytes());
        let (mut otherwise, mut packed) = (NO_SHELL, Arc::default());
        // Each step comes once at most, so that a host can't keep a login going for ever.
        let mut steps = ["lacks", "measure", "send", "starting", "hello"].into_iter();
        loop {
            let (word, rest) = self.word(otherwise).inspect_err(|error| suspect(&binary, error))?;
            otherwise = "The host's shell ended while saltern was being deployed";
            match steps.find(|step| *step == word) {
                Some("lacks") => {
                    binary = connection.off_the_clock(|| binaries.for_kind(&binaries::kind_of(&rest)))?;
                    say(script::deploy(&binary.hash).as_bytes());
                }
                Some("measure") => {
                    let Packed { unpacker, bytes } =
                        connection.off_the_clock(|| binary.packed(!rest.is_empty()))?;
                    tracing::info!("{}: sending saltern, {} KiB by {unpacker}", host.id, bytes.len() >> 10);
                    say(format!("{} {unpacker}\n", bytes.len()).as_bytes());
                    packed = bytes;
                }
                Some("send") => {
                    packed
                        .chunks(64 << 10)
                        .take_while(|chunk| say(chunk))
                        .for_each(|_| connection.note_life());
                }
                Some("starting") => otherwise = NO_START,
                Some(_) if rest == wire::VERSION.to_string() => return Ok(()),
                Some(_) => bail!("The host's saltern speaks version {rest}, and this one {}", wire::VERSION),
                None => bail!("The host sent garbage: {word} {rest}"),
            }
        }
    }
}

fn suspect(binary: &Binary, error: &Error) {
    if ["SHA-256", "gzip", "zstd"].iter().any(|word| error.message.contains(word))
        && !error.message.contains("space")
    {
        binary.distrust();
    }
}
