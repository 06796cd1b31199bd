//! `saltern doctor`: which limits and sandbox rules this machine can enforce, for this user.

use std::fmt::Write;

use lang::error::Result;
use lang::map;
use lang::text::printable;
use lang::value::Map;
use saltern_worker::{Means, Term};

use super::Setup;
use super::present::Screen;
use crate::supervise::Supervisor;

const TERMS: [(&str, Term); 5] = [
    ("state_limits", Term::Memory),
    ("state_limits", Term::Cpu),
    ("state_limits", Term::Processes),
    ("state_sandbox", Term::Write),
    ("state_sandbox", Term::Network),
];

pub fn doctor(setup: &Setup) -> Result<i32> {
    let screen = Screen::open(setup, &[])?;
    let supervisor = Supervisor::start(&setup.opts, false, None)?;
    let findings = TERMS.map(|(argument, term)| (argument, term, supervisor.examine(term)));
    let (mut text, mut data) = (String::new(), Map::new());
    for (argument, term, found) in findings {
        describe(&mut text, &format!("{argument}: {term}"), &found);
        data.child(argument).insert(term.to_string(), as_data(found));
    }
    match screen.format() {
        Some(format) => screen.data(format, &data.into())?,
        None => screen.text(&printable(&text))?,
    }
    Ok(0)
}

fn describe(out: &mut String, name: &str, found: &Result<Means, String>) {
    let _ = match found {
        Ok(means) => writeln!(out, "{name:<24} yes  by {}", means.name),
        Err(reason) => writeln!(out, "{name:<24} no   {reason}"),
    };
    for gap in found.iter().flat_map(|means| &means.gaps) {
        let _ = writeln!(out, "{:<29} but {gap}", "");
    }
}

fn as_data(found: Result<Means, String>) -> Map {
    let means = found.as_ref().ok();
    map! {
        "enforced" => means.is_some(),
        "by" => means.map(|means| means.name),
        "gaps" => means.map(|means| means.gaps.clone()).unwrap_or_default(),
        "reason" => found.as_ref().err(),
    }
}
