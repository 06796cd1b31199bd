//! The `highstate` outputter: a block or a line for each state of a run, and then a summary.

mod settings;
mod state;
mod summary;
mod terse;

use lang::error::Result;
use lang::text::printable;
use lang::value::{Map, Value};
use settings::{Detail, Settings};
use state::State;
use summary::Summary;

use super::paint::{Colour, Painter};
use super::{nested, wrap};
use crate::config::Opts;
use crate::job::Kind;
use crate::modules::built_in::state_run;

/// The column at which the fields of a state begin.
const MARGIN: &str = "              ";

const WIDTH: usize = 80;

/// A state that is named for a runner that applies SLS files holds a whole run in its changes.
fn holds_run(name: &str) -> bool {
    state_run(Kind::Runner, name).is_some_and(|run| !run.is_inline)
}

/// `None` if `data` is not the result of a state run.
pub fn format(data: &Value, opts: &Opts, painter: Painter) -> Result<Option<String>> {
    Ok(Layout { settings: Settings::read(opts)?, painter }.run(data, 1))
}

struct Layout {
    settings: Settings,
    painter: Painter,
}

/// Finished text, and whether it tells of a change.
#[derive(Default)]
struct Section {
    text: String,
    changed: bool,
}

impl Layout {
    /// `depth` counts the orchestrations that this run is inside of, from one.
    fn run(&self, data: &Value, depth: usize) -> Option<String> {
        let hosts = match unwrapped(data) {
            Value::Map(hosts) => hosts,
            scalar @ (Value::Str(_) | Value::Null) => return Some(printable(&scalar.text()).into_owned()),
            _ => return None,
        };
        let orchestration = hosts.keys().filter(|host| host.text().ends_with("_master")).count() == 1;
        let hosts = hosts.iter().filter(|(host, _)| !(orchestration && *host == "retcode"));
        let sections = hosts.map(|(host, result)| Some(self.host(&host.text(), result, depth)?.text));
        Some(sections.collect::<Option<Vec<_>>>()?.join("\n"))
    }

    fn host(&self, host: &str, result: &Value, depth: usize) -> Option<Section> {
        let paint = |colour, text: &str| self.painter.paint(colour, text);
        // The first line is the heading, whose colour is known last.
        let mut lines = vec![String::new()];
        let (colour, changed) = match result {
            Value::Map(reports) => self.states(host, reports, depth, &mut lines)?,
            Value::List(errors) => {
                lines.push(format!("    {}", paint(Colour::LightRed, "Data failed to compile:")));
                lines.extend(
                    errors.iter().map(|error| paint(Colour::LightRed, &format!("----------\n    {error}"))),
                );
                (Colour::LightRed, false)
            }
            Value::Str(_) | Value::Int(_) | Value::Bool(_) => {
                lines.extend(
                    wrap::lines(&result.text()).map(|line| paint(Colour::Green, &format!("    {line}"))),
                );
                (Colour::Cyan, true)
            }
            _ => return None,
        };
        lines[0] = paint(colour, &format!("{host}:"));
        Some(Section { text: lines.join("\n"), changed })
    }

    /// Returns the colour of the heading, and whether anything changed.
    fn states(
        &self,
        host: &str,
        reports: &Map,
        depth: usize,
        lines: &mut Vec<String>,
    ) -> Option<(Colour, bool)> {
        let mut states = State::in_order(reports)?;
        if self.settings.compress_ids {
            states = state::compressed(states);
        }
        let (mut summary, mut heading) = (Summary::default(), Colour::Green);
        for state in &states {
            let changes = self.changes(state, depth);
            summary.add(state, changes.changed);
            let colour = match state.result {
                Some(true) if changes.changed => Colour::Cyan,
                Some(true) => Colour::Green,
                Some(false) => Colour::Red,
                None => Colour::LightYellow,
            };
            if state.result != Some(true) {
                heading = colour;
            }
            match self.settings.detail(state.result, changes.changed) {
                Detail::Hidden => {}
                Detail::Line => lines.push(terse::line(state, colour, &self.settings, self.painter)),
                Detail::Block => {
                    summary.warnings += usize::from(state.warnings().is_some());
                    self.block(state, colour, &changes.text, lines);
                }
            }
        }
        lines.extend(summary.lines(host, &self.settings, self.painter));
        Some((heading, summary.changed > 0))
    }

    fn block(&self, state: &State, colour: Colour, changes: &str, lines: &mut Vec<String>) {
        let painter = self.painter;
        lines.push(painter.paint(colour, "----------"));
        let mut field = |label: &str, text: &str| {
            lines.push(format!("    {}", painter.paint(colour, &format!("{label:>8}: {text}"))));
        };
        field("ID", &state.id);
        field("Function", &format!("{}.{}", state.module, state.function));
        if !self.settings.by_id && state.name != state.id {
            field("Name", &state.name);
        }
        field("Result", &state.field("result"));
        field("Comment", &comment(state));
        if self.settings.profile && state.report.contains("start_time") {
            field("Started", &state.field("start_time"));
            let duration = state.field("duration");
            field("Duration", &if duration.is_empty() { String::new() } else { format!("{duration} ms") });
        }
        lines.push([painter.start(colour), "     Changes:   ", changes, painter.end()].concat());
        if let Some(warnings) = state.warnings() {
            let text = wrap::fill(&warnings, WIDTH - MARGIN.len()).join(&format!("\n{MARGIN}"));
            let text = format!(" Warnings: {}", text.trim_start());
            lines.push(format!("   {}", painter.paint(Colour::LightRed, &text)));
        }
    }

    fn changes(&self, state: &State, depth: usize) -> Section {
        let changes = state.changes();
        if state.report.get_str("name").is_some_and(holds_run)
            && let Some(run) = self.run(changes, depth + 1)
        {
            let margin = MARGIN.repeat(depth);
            let text = margin.clone() + &format!("\n{run}").replace('\n', &format!("\n{margin}"));
            return Section { text, changed: true };
        }
        let text = match changes {
            _ if !changes.is_truthy() => return Section::default(),
            Value::Map(map) => match self.targets(map) {
                Some(section) => return section,
                None => format!("\n{}", nested::format(changes, MARGIN.len(), self.painter, None)),
            },
            other => format!("Invalid Changes data: {}", printable(&other.text())),
        };
        Section { text, changed: true }
    }

    /// The changes of `salt.state`: a run for each target.
    fn targets(&self, changes: &Map) -> Option<Section> {
        let targets = changes.get_map("ret").filter(|_| changes.get_str("out") == Some("highstate"))?;
        let mut all = Section::default();
        for (host, result) in targets {
            let section = self.host(&host.text(), result, 1)?;
            all.text.extend(wrap::lines(&section.text).flat_map(|line| ["\n", MARGIN, line]));
            all.changed |= section.changed;
        }
        Some(all)
    }
}

/// The results by host, out of the envelopes that runners and the job cache put round them.
fn unwrapped(data: &Value) -> &Value {
    let data = data.get("return").unwrap_or(data);
    let data = data.get("data").unwrap_or(data);
    let only = data.as_map().filter(|map| map.len() == 1).and_then(|map| map.values().next());
    let job = only.filter(|job| job.get("jid").is_some() && job.get("fun").is_some());
    job.and_then(|job| job.get("return")?.get("data")).unwrap_or(data)
}

fn comment(state: &State) -> String {
    let mut text = state.field("comment").trim().replace('\n', &format!("\n{MARGIN}"));
    match state.report.get("data") {
        Some(Value::List(items)) => text.extend(items.iter().map(|item| format!(" {item}"))),
        Some(Value::Map(map)) => text.extend(map.iter().map(|(key, value)| format!("\n\t\t{key}: {value}"))),
        Some(other) => text += &format!(" {other}"),
        None => {}
    }
    text
}
