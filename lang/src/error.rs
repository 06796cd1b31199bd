//! The product's one error type: a message for a person, with its place in a file where it has one.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::text::is_no_break_space;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub location: Option<Box<Location>>,
}

/// What a caller can make of an error. The kinds follow the exceptions that Salt's modules catch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The work was tried and failed: `CommandExecutionError`.
    Failed,
    /// The arguments were wrong: `SaltInvocationError`.
    Usage,
    /// There is no such function, or its module could not load.
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    /// Counted from one.
    pub line: usize,
    /// The text of that line, if it is known.
    pub text: Option<String>,
}

/// Returns a formatted [`ErrorKind::Failed`] error from the calling function.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::error::Error::new(format!($($format)*)))
    };
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), location: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, ..Self::new(message) }
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unavailable, ..Self::new(message) }
    }

    /// Places the error on a line of `source`, the text of `file`, unless it has a closer place already.
    pub fn at(mut self, file: impl Display, line: usize, source: &str) -> Self {
        if self.location.is_some() {
            return self;
        }
        let text = source.lines().nth(line.saturating_sub(1));
        // The quoted line would look sound.
        if let Some(space) = text.and_then(|text| text.chars().find(|&it| is_no_break_space(it))) {
            self.message += &format!("; the line has a no-break space (U+{:04X})", u32::from(space));
        }
        let text = text.map(|text| text.chars().take(200).collect());
        self.location = Some(Box::new(Location { file: file.to_string(), line, text }));
        self
    }

    /// Says what was being done: "{doing}: {message}".
    pub fn context(mut self, doing: impl Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Location { file, line, text }) = self.location.as_deref() else {
            return out.write_str(&self.message);
        };
        write!(out, "{file}, line {line}: {}", self.message)?;
        text.iter().try_for_each(|text| write!(out, "\n{line:>5} | {text}"))
    }
}

/// Turns any failure into an [`Error`] that says what was being done, and to what.
pub trait Context<T>: Sized {
    fn with_context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T>;

    fn context(self, doing: impl Display) -> Result<T> {
        self.with_context(|| doing)
    }
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn with_context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{}: {cause}", doing())))
    }
}

impl<T> Context<T> for Result<T> {
    fn with_context<D: Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| cause.context(doing()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<D: Display>(self, missing: impl FnOnce() -> D) -> Result<T> {
        self.ok_or_else(|| Error::new(missing().to_string()))
    }
}
