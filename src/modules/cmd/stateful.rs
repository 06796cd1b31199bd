//! `stateful`: a command's own report of what it changed, as JSON or as a last line of `key=value` words.

use crate::function::prelude::*;

/// Replaces a result whose changes are a command's output with what that output says.
pub fn reinterpret(mut state: StateResult) -> StateResult {
    let ran = std::mem::take(&mut state.changes);
    let stdout = ran.get_str("stdout").unwrap_or_default();
    if stdout.is_empty() {
        return StateResult { comment: ran.get_str("stderr").unwrap_or_default().into(), ..state };
    }
    let (mut report, before, changed) = match read(stdout) {
        Ok(read) => read,
        Err(error) => return StateResult::failed(error.message).with_changes(ran),
    };
    state.comment = report.remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    if changed {
        for (key, value) in &ran {
            if report.lookup(key).is_none() {
                report.insert(key, value);
            }
        }
        report.insert("stdout", before);
        state.changes = report;
    }
    state
}

/// The report, the output before it, and whether it tells of a change.
fn read(stdout: &str) -> Result<(Map, &str, bool)> {
    const FORM: &str = "the output of a stateful command must be a JSON object or end in a line of key=value";
    let (report, before) = match lang::json::load(stdout, "stdout") {
        Ok(json) => (Map::from_value(json).context(FORM)?, ""),
        Err(_) => {
            // Where the report is the only line, Salt's `stdout` is that line less its last character.
            let clipped = stdout.char_indices().last().map_or("", |(end, _)| &stdout[..end]);
            let (before, line) = stdout.trim_end().rsplit_once('\n').unwrap_or((clipped, stdout));
            let words = crate::tools::command::split(line).context(FORM)?;
            let pairs = words.iter().map(|word| word.split_once('=').context(FORM));
            (pairs.collect::<Result<Map>>()?, before)
        }
    };
    let changed = match &*report.get("changed").map_or("no".into(), |said| said.text().to_lowercase()) {
        "true" | "yes" | "1" => true,
        "false" | "no" | "0" => false,
        other => bail!("a stateful command reported changed={other}, which is neither yes nor no"),
    };
    Ok((report, before, changed))
}
