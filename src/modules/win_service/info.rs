//! The service control manager's numbers, in Salt's words.

use crate::function::prelude::*;
use crate::os::services::{Config, Status};

/// Each name stands at its number.
pub const START_TYPES: &[&str] = &["Boot", "System", "Auto", "Manual", "Disabled"];
pub const ERROR_CONTROLS: &[&str] = &["Ignore", "Normal", "Severe", "Critical"];
const STATES: &[&str] = &[
    "",
    "Stopped",
    "Start Pending",
    "Stop Pending",
    "Running",
    "Continue Pending",
    "Pause Pending",
    "Paused",
];

/// Each name stands at the place of its bit.
const KINDS: &[&str] = &[
    "Kernel Driver",
    "File System Driver",
    "Adapter Driver",
    "Recognizer Driver",
    "Win32 Own Process",
    "Win32 Share Process",
    "",
    "",
    "Interactive",
];
const CONTROLS: &[&str] = &[
    "Stop",
    "Pause/Continue",
    "Shutdown",
    "Change Parameters",
    "Netbind Change",
    "Hardware Profile Change",
    "Power Event",
    "Session Change",
    "Pre-Shutdown",
    "Time Change",
    "Trigger Event",
];

/// The place of an argument's word among the names, in any case.
pub fn number_of(argument: &str, word: &str, names: &[&str]) -> Result<u32> {
    let found = names.iter().position(|name| name.eq_ignore_ascii_case(word));
    found.map(|at| at as u32).ok_or_else(|| {
        Error::usage(format!(
            "'{argument}' is {word}, which is not one of {}",
            names.join(", ").to_lowercase()
        ))
    })
}

fn name(number: u32, names: &[&str]) -> Value {
    names.get(number as usize).map_or(number.into(), |&name| name.into())
}

fn flags(bits: u32, names: &[&str]) -> Value {
    let set = names.iter().enumerate().filter(|(bit, name)| bits >> bit & 1 == 1 && !name.is_empty());
    let set: Value = set.map(|(_, &name)| name).collect();
    if set.is_truthy() { set } else { bits.into() }
}

pub fn state_name(status: &Status) -> Value {
    name(status.state, STATES)
}

pub fn describe(config: Config, status: &Status) -> Map {
    let exit_code = match status.exit_code {
        0 => Value::from("No Error"),
        1066 => "Service Specific Error".into(),
        other => other.into(),
    };
    map! {
        "BinaryPath" => config.command_line,
        "LoadOrderGroup" => config.group,
        "TagID" => config.tag,
        "Dependencies" => config.dependencies,
        "ServiceAccount" => config.account,
        "DisplayName" => config.display_name,
        "Description" => config.description,
        "Status_ServiceCode" => status.own_exit_code,
        "Status_CheckPoint" => status.checkpoint,
        "Status_WaitHint" => status.wait_hint,
        "StartTypeDelayed" => config.is_delayed,
        "ServiceType" => flags(config.kind, KINDS),
        "ControlsAccepted" => flags(status.controls, CONTROLS),
        "Status_ExitCode" => exit_code,
        "StartType" => name(config.start, START_TYPES),
        "ErrorControl" => name(config.error_control, ERROR_CONTROLS),
        "Status" => state_name(status),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_without_a_name_stays_a_number() {
        assert_eq!(flags(0x110, KINDS), Value::from(vec!["Win32 Own Process", "Interactive"]));
        assert_eq!([flags(0x40, KINDS), name(9, STATES)], [0x40, 9].map(Value::from));
        assert_eq!(number_of("start_type", "auto", START_TYPES), Ok(2));
        assert!(number_of("start_type", "often", START_TYPES).is_err());
    }
}
