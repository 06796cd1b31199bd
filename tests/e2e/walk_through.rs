//! The commands of `docs/first-host.md`, in a throwaway root.

use std::path::Path;
use std::process::Command;

use crate::fixture::{Run, SALTERN, skip};

const PAGE: &str = include_str!("../../docs/first-host.md");

/// The script's exit status without root or namespaces.
const SKIPPED: i32 = 77;

/// Printed after the commands of each block.
const MARK: &str = "=== end of the block";

/// Each block of commands, with the lines that the page shows of its output.
fn steps() -> Vec<(&'static str, Vec<&'static str>)> {
    let mut steps: Vec<(_, Vec<_>)> = Vec::new();
    for block in PAGE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push((commands, Vec::new())),
            ("text", shown) => steps.last_mut().unwrap().1.extend(shown.lines()),
            (other, _) => panic!("a block of {other} would not be tested"),
        }
    }
    steps
}

/// An ellipsis stands for anything, and the width of a gap does not count.
fn fits(line: &str, shown: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = squeezed(line);
    squeezed(shown).split('…').try_fold(&*line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

#[test]
fn the_walk_through_does_what_it_says() {
    let steps = steps();
    let script: String = steps.iter().map(|(commands, _)| format!("{commands}echo {MARK}\n")).collect();
    // The machine's own tree and config, if it has any, are not to be run even here.
    let script =
        format!("set -e; rm -rf /etc/salt /srv/salt /srv/pillar /var/cache/salt; cd /tmp/build\n{script}");
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/throwaway-root"));
    command.arg("--share").arg(format!("{}=/tmp/build", Path::new(SALTERN).parent().unwrap().display()));
    let run = Run::from(command.args(["timeout", "120", "sh", "-c", &script]).output().unwrap());
    if run.status == Some(SKIPPED) {
        skip(format!("no throwaway root: {}", run.stderr.trim()));
    }
    let printed = run.exits(0).stdout;
    assert!(steps.len() > 5 && printed.matches(MARK).count() == steps.len());
    for ((commands, shown), output) in steps.iter().zip(printed.split(MARK)) {
        let mut lines = output.lines();
        for shown in shown {
            assert!(lines.any(|line| fits(line, shown)), "no {shown:?} from\n{commands}in\n{output}");
        }
    }
}
