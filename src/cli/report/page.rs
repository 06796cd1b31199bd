//! One HTML page with no script and nothing to fetch. All text from the run passes through [`escape`].

use std::fmt::Write;

use lang::value::Value;
use lang::yaml;

use super::timeline::{Outcome, Span, Timeline};
use crate::job::journal::{self, Job, Part};

const STYLE: &str = include_str!("page.css");

/// How many of the critical path's longest states are listed.
const LISTED: usize = 10;

fn escape(text: &str) -> String {
    lang::text::printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

fn cost(span: &Span) -> String {
    let Some((cpu, bytes)) = span.usage else { return String::new() };
    format!(
        "<span class=cost>CPU time {}, peak memory {:.1} MiB</span>",
        duration(cpu),
        bytes as f64 / 1048576.0
    )
}

pub fn page(job: &Job) -> String {
    let timeline = Timeline::new(job);
    let words: Vec<String> = job.arguments.args.0.as_items().iter().map(Value::to_string).collect();
    let title = escape(format!("{} {}", job.header.function, words.join(" ")).trim_end());
    let place = job.header.fleet.as_ref().map_or(&job.header.minion, |fleet| &fleet.target);
    let (jid, minion, status) = (escape(&job.header.jid), escape(place), job.status().name());
    let mut out = format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}: {status}</title><style>\n{STYLE}</style>\n<h1>{title} <span class=\"status {status}\">{status}</span></h1>\n\
         <p class=quiet>Job {jid} on {minion}, started {} UTC, took {}</p>\n",
        journal::start_time(&job.header.jid),
        duration(timeline.length),
    );
    hosts(&mut out, job);
    if timeline.spans.is_empty() {
        let _ = write!(out, "<h2>Result</h2><pre>{}</pre>", escape(&as_text(&job.value())));
        return out;
    }
    let mut listed: Vec<(usize, &Span)> = timeline.spans.iter().enumerate().collect();
    listed.sort_by(|(_, a), (_, b)| a.start.total_cmp(&b.start));
    let (failures, others): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|(_, span)| span.outcome == Outcome::Failed);
    legend(&mut out, &timeline);
    states(&mut out, "Failures", &failures);
    lanes(&mut out, &timeline);
    critical_path(&mut out, &timeline);
    states(&mut out, "States", &others);
    out
}

/// Those of a fleet job that have no states to show how they fared.
fn hosts(out: &mut String, job: &Job) {
    let is_unfinished =
        |part: &Part| part.job.end.is_none() || (part.job.results.is_empty() && part.retcode() != 0);
    for (place, (host, part)) in job.hosts.iter().filter(|(_, part)| is_unfinished(part)).enumerate() {
        let heading = if place == 0 { "<h2>Hosts without results</h2>\n" } else { "" };
        let why = part.failure.as_ref().map_or_else(|| as_text(&part.value()), |it| it.cause.clone());
        let _ =
            writeln!(out, "{heading}<b>{}</b> {}<pre>{}</pre>", escape(host), part.status(), escape(&why));
    }
}

fn legend(out: &mut String, timeline: &Timeline) {
    out.push_str("<p class=legend>");
    for outcome in Outcome::ALL {
        let count = timeline.spans.iter().filter(|span| span.outcome == outcome).count();
        if count > 0 {
            let _ = write!(out, "<span><i class={0}></i>{count} {0}</span>", outcome.name());
        }
    }
    out.push_str("<span><i class=critical></i>on the critical path</span></p>\n");
}

fn lanes(out: &mut String, timeline: &Timeline) {
    let percent = |seconds: f64| 100.0 * seconds / timeline.length.max(1e-6);
    let mut bars = vec![String::new(); timeline.lanes.len()];
    for (number, span) in timeline.spans.iter().enumerate() {
        let Some(lane) = span.lane else { continue };
        let (id, width) = (escape(&span.state.id), percent(span.length()));
        let _ = write!(
            bars[lane],
            "<a href=#s{number} class=\"{}{}\" style=\"left:{:.3}%;width:{width:.3}%\" title=\"{id}: {}\">{}</a>",
            span.outcome.name(),
            if span.is_critical { " critical" } else { "" },
            percent(span.start),
            duration(span.length()),
            if width > 3.0 { &id } else { "" },
        );
    }
    out.push_str("<h2>Timeline</h2>\n<div class=timeline><span></span><div class=axis>");
    out.extend(
        (0..5).map(|tick| format!("<span>{}</span>", duration(timeline.length * f64::from(tick) / 5.0))),
    );
    out.push_str("</div>\n");
    out.extend(timeline.lanes.iter().zip(bars).map(|(label, bars)| {
        format!("<span class=quiet>{}</span><div class=lane>{bars}</div>\n", escape(label))
    }));
    out.push_str("</div>\n");
}

fn critical_path(out: &mut String, timeline: &Timeline) {
    let mut path: Vec<(usize, &Span)> =
        timeline.spans.iter().enumerate().filter(|(_, span)| span.is_critical).collect();
    let Some(before) = path.first().map(|(_, first)| duration(first.start)) else { return };
    let (count, total) = (path.len(), duration(path.iter().map(|(_, span)| span.length()).sum()));
    path.sort_by(|(_, a), (_, b)| b.length().total_cmp(&a.length()));
    path.truncate(LISTED);
    path.sort_by_key(|(number, _)| *number);
    let which = if count > LISTED { format!(" These are the {LISTED} longest.") } else { String::new() };
    let _ = writeln!(
        out,
        "<h2>Critical path</h2>\n<p class=quiet>Starting and compiling took {before}, and then {count} states in a row took {total}.{which}</p><table>"
    );
    for (number, span) in path {
        let _ = writeln!(
            out,
            "<tr><td>{}<td><a href=#s{number}>{}</a><td class=quiet>{}",
            duration(span.length()),
            escape(&span.state.id),
            escape(&span.function())
        );
    }
    out.push_str("</table>\n");
}

fn states(out: &mut String, heading: &str, spans: &[(usize, &Span)]) {
    if !spans.is_empty() {
        let _ = writeln!(out, "<h2>{heading}</h2>");
    }
    for (place, (number, span)) in spans.iter().enumerate() {
        let is_open = span.outcome == Outcome::Failed && place < LISTED;
        let origin = span.state.sls.as_ref().map(|sls| format!(" in {sls}")).unwrap_or_default();
        let origin = origin + &span.host.map(|host| format!(" on {host}")).unwrap_or_default();
        let _ = write!(
            out,
            "<details{}><summary><i class={}></i>{} <span class=quiet>{}</span><time>{}</time>{}</summary><div id=s{number}>",
            if is_open { " open" } else { "" },
            span.outcome.name(),
            escape(&span.state.id),
            escape(&(span.function() + &origin)),
            duration(span.length()),
            cost(span),
        );
        let _ = write!(
            out,
            "<p>{}</p>",
            escape(&span.report.get("comment").map(Value::text).unwrap_or_default())
        );
        for (key, change) in span
            .report
            .get("changes")
            .and_then(Value::as_map)
            .into_iter()
            .flatten()
            .filter(|(_, change)| *change != "")
        {
            let text = as_text(change);
            let _ = write!(
                out,
                "<b>{}</b><pre>{}</pre>",
                escape(&key.text()),
                if key == "diff" { diff(&text) } else { escape(&text) }
            );
        }
        out.push_str("</div></details>\n");
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Map(_) | Value::List(_) => {
            yaml::dump(value, yaml::Style { sort_keys: false, ..Default::default() })
                .unwrap_or_else(|_| value.to_string())
        }
        scalar => scalar.to_string(),
    }
}

fn diff(text: &str) -> String {
    let marked = |line: &str| match line.chars().next() {
        Some('+') => format!("<ins>{}</ins>", escape(line)),
        Some('-') => format!("<del>{}</del>", escape(line)),
        _ => escape(line),
    };
    text.split_inclusive('\n').map(marked).collect()
}
