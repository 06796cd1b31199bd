//! A fleet job in a few lines: its hosts, grouped by what came of it there.

use indexmap::IndexMap;
use lang::value::Value;

use crate::fleet::some_of;
use crate::job::event::Summary;
use crate::job::journal::Part;

/// Unless it `is_whole`, it has only what the results can't show: the hosts that the job did not reach, or lost.
pub fn lines(jid: &str, parts: &[(&str, &Part)], is_whole: bool) -> Vec<String> {
    let mut groups: IndexMap<(bool, String), Vec<&str>> = IndexMap::new();
    for (host, part) in parts.iter().filter(|(_, part)| is_whole || part.sent.is_none()) {
        groups.entry((part.retcode() != 0, outcome(part))).or_default().push(host);
    }
    groups
        .sort_by(|a, its_hosts, b, other_hosts| a.0.cmp(&b.0).then(other_hosts.len().cmp(&its_hosts.len())));
    let width = parts.len().to_string().len();
    let line = |((_, outcome), hosts): (&(bool, String), &Vec<&str>)| {
        let noun = if hosts.len() == 1 { "host " } else { "hosts" };
        format!("{:>width$} {noun} {outcome}: {}", hosts.len(), some_of(hosts))
    };
    let mut lines: Vec<String> = groups.iter().map(line).collect();
    if parts.iter().any(|(_, part)| part.is_awaited() && part.failure.is_some()) {
        lines.push(format!("'saltern jobs show {jid}' fetches the results that are missing"));
    }
    lines
}

/// Continues "3 hosts ...".
fn outcome(part: &Part) -> String {
    let (job, status) = (&part.job, part.status());
    let Summary { shape, test, changed, pending, .. } = job.summary;
    let states = |count: usize| format!("{count} state{}", if count == 1 { "" } else { "s" });
    if let Some(failure) = part.failure.as_ref().filter(|_| job.end.is_none()) {
        // What comes before the last colon mostly names the host.
        let last = failure.cause.lines().last().unwrap_or_default();
        return format!("{status} ({})", gist(last.rsplit(": ").next().unwrap_or(last)));
    }
    let failed = job.results.iter().filter(|it| it.report.0.get("result") == Some(&false.into()));
    let mut failed: Vec<&str> = failed.map(|it| job.states[it.state].id.as_str()).collect();
    failed.sort_unstable();
    failed.dedup();
    match (status, &job.end) {
        ("succeeded", _) if shape.is_some() && changed + pending == 0 => "unchanged".into(),
        ("succeeded", _) if shape.is_some() && test => format!("would change {}", states(changed + pending)),
        ("succeeded", _) if shape.is_some() => format!("changed {}", states(changed)),
        ("failed", _) if !failed.is_empty() => format!("failed at {}", gist(&some_of(&failed))),
        ("failed", Some(end)) => {
            let why = end.error.clone().or_else(|| end.value.0.as_list()?.first().map(Value::to_string));
            format!(
                "failed ({})",
                why.map_or_else(|| format!("retcode {}", part.retcode()), |why| gist(&why))
            )
        }
        _ => status.into(),
    }
}

fn gist(text: &str) -> String {
    text.lines().next().unwrap_or_default().trim_end_matches('.').chars().take(100).collect()
}
