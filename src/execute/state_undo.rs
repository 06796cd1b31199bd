//! `state_undo`: the command that undoes a state.

use lang::bail;
use lang::error::Result;
use lang::json::Exact;
use lang::value::{Map, Value};

use super::slot;
use crate::function::Cx;
use crate::job::undo::Change;
use crate::tools::undo;

/// The arguments of a state that its command runs with too.
const SHARED: &[&str] = &["cwd", "runas", "env", "prepend_path", "umask", "shell"];

pub fn command(low: &Map) -> Result<Option<&Value>> {
    match low.get("state_undo").filter(|it| !it.is_null()) {
        Some(Value::Str(command)) if command.trim().is_empty() => bail!("'state_undo' has an empty command"),
        Some(other) if other.as_str().is_none() => {
            bail!("'state_undo' is {}, and not a command", other.kind())
        }
        given => Ok(given),
    }
}

/// Before the state runs, since it may be killed. An undo passes over the command if nothing was changed.
pub fn record(cx: &Cx, low: &Map) -> Result<()> {
    let Some(mut command) = command(low)?.filter(|_| !cx.test()).cloned() else { return Ok(()) };
    slot::expand(cx, &mut command)?;
    // The `shell` of a user is no interpreter.
    let runs_commands =
        !cx.runtime.state_facts(low.get_str("state").unwrap_or_default(), "").commands.is_empty();
    let is_shared = |key: &str| SHARED.contains(&key) && (runs_commands || key != "shell");
    let options: Map = low.iter().filter(|(key, _)| is_shared(&key.text())).collect();
    let terms: Map =
        low.iter().filter(|(key, _)| matches!(&*key.text(), "state_limits" | "state_sandbox")).collect();
    let [options, terms] = [options, terms].map(|it| Exact(it.into()));
    undo::note(cx, Change::Command { command: command.to_string(), options, terms });
    Ok(())
}
