//! Runs `openssl`. A private key goes to it through a pipe, and a passphrase in its environment.

use std::ffi::OsStr;

use tempfile::TempPath;

use crate::function::prelude::*;
use crate::tools::command::{self, Command};
use crate::tools::files::verbatim;
use crate::tools::system::tool;

pub struct Openssl {
    command: Command,
    /// Those that its arguments name.
    files: Vec<TempPath>,
}

impl Openssl {
    pub fn new(words: &[&str]) -> Self {
        let mut command = tool("openssl").args(words);
        command.verbatim = true;
        Self { command, files: Vec::new() }
    }

    pub fn args<T: AsRef<OsStr>>(self, words: impl IntoIterator<Item = T>) -> Self {
        Self { command: self.command.args(words), ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { command: self.command.stdin(input), ..self }
    }

    /// `option` is `-passin` or `-passout`.
    pub fn passphrase(self, option: &str, passphrase: &str) -> Self {
        let variable = format!("SALTERN_{}", option[1..].to_uppercase());
        Self {
            command: self.command.args([option, &format!("env:{variable}")]).env(variable, passphrase),
            ..self
        }
    }

    /// Adds the path of a file with these contents.
    pub fn file(mut self, contents: &[u8]) -> Result<Self> {
        let file = command::private_file(&std::env::temp_dir(), "", contents, None)?;
        self.command = self.command.arg(&file);
        self.files.push(file);
        Ok(self)
    }

    /// As [`file`](Self::file), but on no disk where the system can name a pipe.
    pub fn secret_file(self, contents: String) -> Result<Self> {
        if cfg!(windows) {
            self.file(contents.as_bytes())
        } else {
            Ok(self.args(["/dev/stdin"]).stdin(contents))
        }
    }

    /// Its output, or else what it complained of.
    pub fn attempt(self, cx: &Cx) -> Result<Result<Vec<u8>, String>> {
        // A state's `runas` could open neither the pipe nor the files.
        let output = self.command.run(&cx.with(|frame| frame.low = None))?;
        Ok(if output.succeeded() {
            Ok(verbatim::bytes(&output.stdout).into_owned())
        } else {
            Err(output.stderr)
        })
    }

    pub fn run(self, cx: &Cx) -> Result<Vec<u8>> {
        self.attempt(cx)?.map_err(|said| Error::new(format!("openssl failed: {}", said.trim_end())))
    }
}
