//! Prints a job's result as Salt would, and gives its exit status.

use std::fs::File;
use std::io::{self, IsTerminal, Write};

use lang::error::{Context, ErrorKind, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::{Setup, console};
use crate::cli::output;
use crate::config::Opts;
use crate::job::{Kind, Returned};
use crate::modules::built_in::state_run;

/// Salt's status for a function that does not exist.
const UNAVAILABLE: i32 = 255;

/// Writes to stdout. Whoever closed the pipe wants no more.
pub fn print(text: &str) {
    let _ = write(io::stdout().lock(), text);
}

fn write(mut out: impl Write, text: &str) -> io::Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Where results go, and in what form.
pub struct Screen<'a> {
    opts: &'a Opts,
    file: Option<File>,
    colour: bool,
    detailed_exitcodes: bool,
    /// With `--metadata`, what to print beside the result.
    pub metadata: Option<Map>,
    /// More results are to come.
    pub is_lasting: bool,
}

impl<'a> Screen<'a> {
    /// Finds a bad format or file before the job runs. `own_formats` are those of the command itself.
    pub fn open(Setup { flags, opts, .. }: &'a Setup, own_formats: &[&str]) -> Result<Self> {
        let known = [output::FORMATS, own_formats].concat();
        if let Some(format) = opts.output.as_deref().filter(|format| !known.contains(format)) {
            bail!("there is no outputter '{format}'; the choices are {}", known.join(", "));
        }
        let open = |path| {
            if flags.out_file_append {
                crate::os::private::append(path)
            } else {
                crate::os::private::create(path)
            }
        };
        let file = flags
            .out_file
            .as_deref()
            .map(|path| open(path).with_context(|| format!("cannot write {}", path.display())))
            .transpose()?;
        let is_wanted = opts.color && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let colour = flags.force_color
            || (!flags.no_color && is_wanted && file.is_none() && io::stdout().is_terminal());
        Ok(Self {
            opts,
            file,
            colour,
            detailed_exitcodes: flags.detailed_exitcodes,
            metadata: None,
            is_lasting: false,
        })
    }

    /// The format that the user asked for.
    pub fn format(&self) -> Option<&'a str> {
        self.opts.output.as_deref()
    }

    pub fn text(&self, text: &str) -> Result<()> {
        let Some(file) = &self.file else {
            return write(io::stdout().lock(), text).context("cannot write the result");
        };
        // A result is never lost to a full disk.
        write(file, text).inspect_err(|_| print(text)).context("cannot write the result to its file")
    }

    pub fn data(&self, usual_format: &str, data: &Value) -> Result<()> {
        self.text(&output::format(self.format().unwrap_or(usual_format), data, self.opts, self.colour)?)
    }

    /// As `data`, in the colour of failure if it is one.
    pub fn judged(&self, usual_format: &str, data: &Value, has_failed: bool) -> Result<()> {
        let opts = self.opts.with(map! { "retcode" => has_failed })?;
        self.text(&output::format(self.format().unwrap_or(usual_format), data, &opts, self.colour)?)
    }

    pub fn present(
        &self,
        kind: Kind,
        function: &str,
        Returned { jid, value, retcode }: Returned,
    ) -> Result<i32> {
        match value {
            Ok(value) => {
                let status = self.status(kind, &value, retcode);
                let detailed = self.detailed_exitcodes.then(|| super::outcome::status(&value, status != 0));
                let Some(metadata) = &self.metadata else {
                    return self
                        .result(kind, function, value, status != 0)
                        .map(|()| detailed.unwrap_or(status));
                };
                let retcode = if retcode == 0 { status } else { retcode };
                let mut job = map! { "jid" => jid, "return" => value, "retcode" => retcode };
                job.extend(state_run(kind, function).map(|run| ("out", run.outputter)));
                job.extend(metadata);
                self.data("nested", &map! { "local" => job }.into()).map(|()| detailed.unwrap_or(status))
            }
            Err(error) if error.kind == ErrorKind::Unavailable => {
                console::complain(&error.to_string());
                Ok(if kind == Kind::Runner { 1 } else { UNAVAILABLE })
            }
            Err(error) => {
                console::complain(&format!("Error running '{function}': {error}"));
                Ok(1)
            }
        }
    }

    pub fn result(&self, kind: Kind, function: &str, value: Value, has_failed: bool) -> Result<()> {
        let show = |usual, data: &Value| self.judged(usual, data, has_failed);
        let usual = state_run(kind, function).map_or("nested", |run| run.outputter);
        let is_orchestration =
            usual == "highstate" && value.get("outputter").is_some() && self.format().is_none();
        if kind == Kind::Execution && !is_orchestration {
            let local = map! { "local" => value }.into();
            // A process that is about to end frees a long run's results at no cost.
            return if self.is_lasting {
                show(usual, &local)
            } else {
                show(usual, &std::mem::ManuallyDrop::new(local))
            };
        }
        // A runner may name its own outputter.
        let own = value.get("outputter").and_then(Value::as_str).filter(|own| output::FORMATS.contains(own));
        match own.zip(value.get("data")) {
            Some((own, data)) if self.format().is_none_or(|format| format == "highstate") => show(own, data),
            _ => show(usual, &value),
        }
    }

    pub fn status(&self, kind: Kind, value: &Value, retcode: i32) -> i32 {
        let as_status = |code: i64| if code == 0 { 0 } else { u8::try_from(code).map_or(1, i32::from) };
        if kind == Kind::Runner {
            let own = value.get("retcode").or_else(|| value.get("data")?.get("retcode"));
            return own.and_then(Value::as_i64).map_or((retcode != 0).into(), as_status);
        }
        match retcode {
            0 => crate::job::journal::says_failed(value).into(),
            _ if self.opts.retcode_passthrough => as_status(retcode.into()),
            _ => 1,
        }
    }
}
