//! The counts and the total time that close a run.

use lang::value::float_repr;

use super::settings::Settings;
use super::state::State;
use crate::cli::output::paint::{Colour, Painter};

#[derive(Default)]
pub struct Summary {
    succeeded: usize,
    failed: usize,
    foreseen: usize,
    pub changed: usize,
    pub warnings: usize,
    serial_milliseconds: f64,
    /// Parallel states overlap, so only the longest counts.
    parallel_milliseconds: f64,
}

impl Summary {
    pub fn add(&mut self, state: &State, changed: bool) {
        match state.result {
            Some(true) => self.succeeded += state.count,
            Some(false) => self.failed += state.count,
            None => self.foreseen += state.count,
        }
        if changed {
            self.changed += state.changers();
        }
        if state.report.contains("__parallel__") {
            self.parallel_milliseconds = self.parallel_milliseconds.max(state.milliseconds());
        } else {
            self.serial_milliseconds += state.milliseconds();
        }
    }

    pub fn lines(&self, host: &str, settings: &Settings, painter: Painter) -> Vec<String> {
        let (passed, total) = (self.succeeded + self.foreseen, self.succeeded + self.foreseen + self.failed);
        let largest = self.succeeded.max(self.failed).max(self.foreseen).max(self.warnings);
        let digits = if total == 0 { 0 } else { largest.to_string().len() };
        let rule = "-".repeat("Succeeded: ".len() + digits);
        let row = |colour, label: &str, figure: String| {
            painter.paint(colour, &format!("{label}: {figure:>0$}", rule.len() - label.len() - 2))
        };
        let failure = if self.failed > 0 { Colour::Red } else { Colour::Cyan };

        let mut lines = vec![
            painter.paint(Colour::Cyan, &format!("\nSummary for {host}\n{rule}")),
            row(Colour::Green, "Succeeded", passed.to_string()) + &self.remarks(painter),
            row(failure, "Failed", self.failed.to_string()),
        ];
        if settings.percentages && total > 0 {
            lines.push(row(Colour::Green, "Success %", percentage(passed, total)));
            lines.push(row(failure, "Failure %", percentage(self.failed, total)));
        }
        if self.warnings > 0 {
            lines.push(row(Colour::LightRed, "Warnings", self.warnings.to_string()));
        }
        lines
            .push(painter.paint(Colour::Cyan, &format!("{rule}\nTotal states run: {total:>0$}", digits + 4)));
        if settings.profile {
            let time = self.serial_milliseconds + self.parallel_milliseconds;
            let (time, unit) = if time > 999.0 { (time / 1000.0, "s") } else { (time, "ms") };
            lines.push(
                painter.paint(Colour::Cyan, &format!("Total run time: {time:>0$.3} {unit}", digits + 6)),
            );
        }
        lines
    }

    fn remarks(&self, painter: Painter) -> String {
        let counts =
            [(Colour::LightYellow, "unchanged", self.foreseen), (Colour::Green, "changed", self.changed)];
        let remarks: Vec<_> = (counts.into_iter().filter(|&(_, _, count)| count > 0))
            .map(|(colour, label, count)| painter.paint(colour, &format!("{label}={count}")))
            .collect();
        if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(", ")) }
    }
}

fn percentage(part: usize, total: usize) -> String {
    let exact = part as f64 / total as f64 * 100.0;
    float_repr(format!("{exact:.2}").parse().unwrap_or(exact))
}
