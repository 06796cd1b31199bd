//! `saltern watch`, and the daemon's `watch` key.

mod daemon;
mod files;
mod requisites;
mod rivals;
#[cfg(target_os = "linux")]
mod system;
mod tree;
mod undo;

use std::cell::Cell;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::background::Background;
use crate::fixture::{Tree, wait_until};

const AS_LINES: [&str; 6] = ["watch", "main", "--out", "json", "--out-indent", "-1"];

/// A watch of `main.sls`, whose results are taken one by one. So a job that a test does not expect fails it.
struct Watch {
    process: Background,
    taken: Cell<usize>,
}

impl Watch {
    /// Returns once the first run is over.
    fn start(tree: &Tree, args: &[&str]) -> Self {
        Self::of(tree.command(&[&AS_LINES, args].concat()))
    }

    fn of(command: Command) -> Self {
        let process = Background::start(command);
        process.wait_to_say("watching ");
        Self { process, taken: 1.into() }
    }

    /// The reports of the next job, in their order.
    #[track_caller]
    fn next(&self) -> Vec<Value> {
        let place = self.taken.replace(self.taken.get() + 1);
        let line = || self.process.output()[0].split_inclusive('\n').nth(place).map(str::to_owned);
        wait_until("there is another job", || line().is_some_and(|line| line.ends_with('\n')));
        let result: Value = serde_json::from_str(&line().unwrap()).unwrap();
        result["local"].as_object().unwrap().values().cloned().collect()
    }

    #[track_caller]
    fn runs(&self, ids: &[&str]) {
        let reports = self.next();
        let ran = Vec::from_iter(reports.iter().map(|report| report["__id__"].as_str().unwrap()));
        assert_eq!(ran, ids, "{}", self.process.output().concat());
    }
}

impl Tree {
    /// In one step, so that no watch sees half of it.
    fn put(&self, relative: &str, text: &str) {
        self.file("draft", text);
        fs::rename(self.path("draft"), self.path(relative)).unwrap();
    }

    #[track_caller]
    fn comes_to_hold(&self, relative: &str, text: &str) {
        let holds = || fs::read_to_string(self.path(relative)).is_ok_and(|found| found == text);
        wait_until(&format!("{relative} holds {text:?}"), holds);
    }
}

/// A state for each name, of the file `work/NAME` that holds its name.
fn plain_files(names: &[&str]) -> String {
    let state =
        |it| format!("{it}: {{file.managed: [name: '@ROOT@/work/{it}', contents: {it}, makedirs: true]}}\n");
    names.iter().map(state).collect()
}
