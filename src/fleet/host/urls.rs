//! Errors quote the paths of a host's copies, which mean nothing to the user. This puts their `salt://` URLs there.

use std::path::{MAIN_SEPARATOR, Path};

use lang::error::{Error, Result};
use lang::value::Value;
use percent_encoding::percent_decode_str;

use crate::config::Opts;
use crate::job::event::Event;

/// What may follow a path in a message. A name may have these too.
const AFTER_A_PATH: [char; 7] = [',', ':', ' ', '\'', '"', ')', '\n'];

/// No system has a longer path.
const LONGEST_PATH: usize = 4096;

pub struct Urls {
    /// The folder of all copies, with a separator at its end.
    trees: String,
}

impl Urls {
    pub fn new(opts: &Opts) -> Self {
        Self { trees: format!("{}{MAIN_SEPARATOR}", super::cache::trees(opts).display()) }
    }

    pub fn put_in_event(&self, event: &mut Event) {
        match event {
            Event::Result(finished) => self.put_in_report(&mut finished.report.0),
            Event::End(end) => {
                self.put_in_value(&mut end.value.0, end.retcode);
                end.error.iter_mut().for_each(|error| self.put_in_text(error));
            }
            Event::Log { line } => self.put_in_text(line),
            _ => {}
        }
    }

    pub fn put_in_outcome(&self, outcome: &mut Result<Value>, retcode: i32) {
        match outcome {
            Ok(value) => self.put_in_value(value, retcode),
            Err(Error { message, location, .. }) => {
                self.put_in_text(message);
                location.iter_mut().for_each(|location| self.put_in_text(&mut location.file));
            }
        }
    }

    /// Data stays as it is: the path that `cp.cache_file` returns is there to be opened.
    fn put_in_value(&self, value: &mut Value, retcode: i32) {
        match value {
            Value::List(_) if retcode != 0 => self.put_in_messages(value),
            Value::Map(reports) => reports.values_mut().for_each(|report| self.put_in_report(report)),
            _ => {}
        }
    }

    fn put_in_report(&self, report: &mut Value) {
        if let Value::Map(report) = report
            && report.contains("__run_num__")
        {
            for key in ["comment", "warnings"] {
                report.get_mut(key).into_iter().for_each(|messages| self.put_in_messages(messages));
            }
        }
    }

    fn put_in_messages(&self, messages: &mut Value) {
        match messages {
            Value::List(all) => all.iter_mut().for_each(|message| self.put_in_messages(message)),
            Value::Str(text) if text.contains(&self.trees) => {
                let mut text = text.to_string();
                self.put_in_text(&mut text);
                *messages = text.into();
            }
            _ => {}
        }
    }

    fn put_in_text(&self, text: &mut String) {
        let mut pieces = text.split(&self.trees);
        let start = pieces.next().unwrap_or_default().to_owned();
        *text = pieces.fold(start, |done, piece| match self.url_at_start(piece) {
            Some((url, rest)) => done + &url + rest,
            None => done + &self.trees + piece,
        });
    }

    /// `text` begins with `TREE/SALTENV/NAME`. Only the disk can tell where the name ends.
    fn url_at_start<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let ends = text.match_indices(AFTER_A_PATH).map(|(end, _)| end).chain([text.len()]);
        let is_copy = |end: &usize| Path::new(&self.trees).join(&text[..*end]).is_file();
        let (path, rest) = text.split_at(ends.take_while(|end| *end <= LONGEST_PATH).find(is_copy)?);
        let (saltenv, name) = path.split_once(MAIN_SEPARATOR)?.1.split_once(MAIN_SEPARATOR)?;
        let url = format!("salt://{}", name.replace(MAIN_SEPARATOR, "/"));
        Some(match percent_decode_str(saltenv).decode_utf8_lossy() {
            saltenv if saltenv == "base" => (url, rest),
            saltenv => (format!("{url}?saltenv={saltenv}"), rest),
        })
    }
}
