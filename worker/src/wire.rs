//! What the two ends say to each other.
//!
//! Work travels over a socket, which the job's own thread reads, so that a job costs no hand-over between
//! threads. Orders travel over the worker's stdin, which a second thread reads even during a job.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use saltern_ipc::Stream;
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::walls::Walls;
use crate::{Error, Refusal, Usage, Vigil, os};

pub const VERSION: u32 = 1;

/// The first argument of a worker. It is not a flag, so that a test harness takes it for a filter.
pub const MARKER: &str = "saltern-worker";

pub type JobId = u64;

/// What the processes of a job bear, where the system has a way. The low bits tell its commands apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark(pub u64);

impl Mark {
    const COMMAND: u64 = 0xffff;

    /// A service may outlive many supervisors, and must not bear the mark of one of their jobs.
    pub fn of(job: JobId) -> Self {
        Self((crate::scramble(job) >> 2) | (1 << 62)).job()
    }

    pub fn job(self) -> Self {
        Self(self.0 & !Self::COMMAND)
    }

    #[cfg(unix)]
    pub fn next_command(self) -> Self {
        Self(self.job().0 | ((self.0 + 1) & Self::COMMAND))
    }
}

/// The first message on stdin, after a greeting that bears the token.
#[derive(Serialize, Deserialize)]
pub struct Invitation {
    pub address: OsString,
    pub worker: u64,
    pub grace: Duration,
    /// See [`level_number`].
    pub log_level: u8,
    pub measure_memory: bool,
    /// The soft limit on descriptors, if the supervisor has raised its own.
    pub descriptor_limit: Option<u64>,
    pub walls: Walls,
}

/// The later messages on stdin. Its end means that the supervisor has died.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Ping,
    Stop(JobId),
    Leave,
}

#[derive(Serialize, Deserialize)]
pub enum Down {
    Context(Blob),
    Run {
        id: JobId,
        mark: Mark,
        measured: bool,
        job: Blob,
    },
    Answer(u64, Answer),
    /// Builds from the last context now, and not at the next job.
    Build,
}

#[derive(Default, Serialize, Deserialize)]
pub enum Answer {
    #[default]
    Withheld,
    Given(Blob),
    TooLarge {
        size: usize,
        limit: usize,
    },
}

impl Answer {
    pub fn decode<T: DeserializeOwned>(self) -> Result<T, Error> {
        match self {
            Self::Withheld => Err(Error::Unanswered),
            Self::Given(answer) => Ok(answer.decode()?),
            Self::TooLarge { size, limit } => Err(saltern_ipc::Error::TooLarge { size, limit }.into()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Up {
    /// `spared` is given when it has changed: what finished jobs have left running.
    Done {
        output: Result<Blob, Fault>,
        memory: u64,
        spared: Option<Vec<u32>>,
        usage: Option<Usage>,
    },
    Pong {
        memory: u64,
    },
    Tell(Blob),
    Ask {
        question: u64,
        parked: bool,
        body: Blob,
    },
    Nest {
        question: u64,
        jobs: Vec<Blob>,
    },
    /// A command could not start for want of processes.
    Shortage,
    Log {
        level: u8,
        target: String,
        message: String,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Fault {
    Build(String),
    Encoding(String),
    Refused(Refusal),
}

/// The reading side of a socket that other threads write to.
pub struct Incoming {
    stream: Arc<Stream>,
    vigil: Vigil,
    may_wait: bool,
    /// What a look came upon, for the next read: the system reports a reset only once.
    failure: Option<io::Error>,
}

impl Incoming {
    pub fn buffered(stream: Arc<Stream>, vigil: Vigil) -> BufReader<Self> {
        BufReader::new(Self { stream, vigil, may_wait: true, failure: None })
    }

    /// Whether a read would return at once.
    pub fn has_news(reader: &mut BufReader<Self>) -> bool {
        reader.get_mut().may_wait = false;
        let failure = reader.fill_buf().err();
        let this = reader.get_mut();
        this.may_wait = true;
        if failure.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return false;
        }
        this.failure = failure;
        true
    }
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let mut look = || os::read_at_once(&self.stream, buffer);
        if !self.may_wait {
            return look().unwrap_or_else(|| Err(io::ErrorKind::WouldBlock.into()));
        }
        os::READS_AT_ONCE.then(|| self.vigil.keep(look)).flatten().unwrap_or_else(|| {
            os::await_input(&self.stream);
            (&*self.stream).read(buffer)
        })
    }
}

/// 0 is off, 1 is error and 5 is trace.
pub fn level_number(level: tracing::Level) -> u8 {
    use tracing::Level;
    1 + [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE].iter().filter(|&&it| it <= level).count() as u8
}

/// An encoded value. Unlike a `Vec<u8>`, serde copies it in one piece.
#[derive(Clone, Debug)]
pub struct Blob(pub Vec<u8>);

impl Blob {
    pub fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self, saltern_ipc::Error> {
        // The envelope must fit in the frame too.
        const LIMIT: usize = saltern_ipc::MAX_FRAME - (64 << 10);
        match saltern_ipc::encode(value)? {
            bytes if bytes.len() > LIMIT => {
                Err(saltern_ipc::Error::TooLarge { size: bytes.len(), limit: LIMIT })
            }
            bytes => Ok(Self(bytes)),
        }
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, saltern_ipc::Error> {
        saltern_ipc::decode(&self.0)
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self(Vec::new()))
    }
}

impl Visitor<'_> for Blob {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.to_vec()))
    }
}
