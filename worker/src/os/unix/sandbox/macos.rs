//! A sandbox on macOS: a Seatbelt profile, which binds the whole process and all that it starts.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Write;
use std::path::Path;

use crate::walls::Walls;
use crate::{Means, Refusal, Term};

// Apple deprecates these, and offers nothing else to a program that is not an app.
unsafe extern "C" {
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
    fn sandbox_free_error(error: *mut c_char);
}

pub fn means(_term: Term) -> Result<Means, String> {
    let gaps = vec!["a job can ask the system's services, such as launchd, to act for it"];
    Ok(Means { gaps, ..Means::new("a Seatbelt profile") })
}

/// There are no namespaces to enter.
pub fn enter(_walls: &Walls, _pool: &Path, _variable: &str) -> Result<(), Refusal> {
    Ok(())
}

pub fn seal(walls: &Walls) -> Result<(), Refusal> {
    let Some(term) = walls.first_term() else { return Ok(()) };
    let profile = profile(walls).and_then(|text| CString::new(text).ok());
    let profile = profile.ok_or_else(|| term.refused("a path is not UTF-8"))?;
    let mut error = std::ptr::null_mut();
    // SAFETY: the profile outlives the call, which sets the error to text of its own or leaves it null.
    unsafe {
        if sandbox_init(profile.as_ptr(), 0, &raw mut error) == 0 {
            return Ok(());
        } else if error.is_null() {
            return Err(term.refused("the system refused the profile"));
        }
        let refusal = term.refused(CStr::from_ptr(error).to_string_lossy());
        sandbox_free_error(error);
        Err(refusal)
    }
}

/// Of the rules that match, the last one holds.
fn profile(walls: &Walls) -> Option<String> {
    let mut text = String::from("(version 1)\n(allow default)\n");
    if let Some(rules) = &walls.write {
        text.push_str("(deny file-write*)\n");
        text.push_str(
            "(allow file-write-data (literal \"/dev/null\") (literal \"/dev/zero\") (subpath \"/dev/fd\"))\n",
        );
        for (path, _) in rules.iter() {
            let quoted = path.to_str()?.replace('\\', "\\\\").replace('"', "\\\"");
            let verdict = if rules.allows(path) { "allow" } else { "deny" };
            let _ = writeln!(text, "({verdict} file-write* (subpath \"{quoted}\"))");
        }
    }
    if walls.offline {
        text.push_str(
            "(deny network-outbound (remote ip \"*:*\"))\n(deny network-inbound (local ip \"*:*\"))\n",
        );
    }
    Some(text)
}
