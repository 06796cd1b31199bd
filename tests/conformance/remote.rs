//! A case's `call` steps through `saltern ssh`, on a real sshd.

#[path = "../e2e/ssh/sshd.rs"]
mod sshd;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
pub use sshd::can_run;

use crate::case::Result;

/// These stay with the controller, so that a case passes only if its files and its pillar have travelled.
const CONTROLLERS_OWN: [&str; 4] = ["file_roots", "pillar_roots", "ext_pillar", "root_dir"];

/// The case's one host, `node1`.
pub struct Host {
    _sshd: sshd::Sshd,
    _scratch: tempfile::TempDir,
}

impl Host {
    pub fn start(root: &str) -> Result<Self> {
        let (scratch, etc) = (sshd::scratch(), Path::new(root).join("etc"));
        let thin_dir = scratch.path().join("thin");
        sshd::deploy(&thin_dir);
        sshd::use_common_cache(&Path::new(root).join("var"));
        let config = format!("ForceCommand cd {root} && eval \"$SSH_ORIGINAL_COMMAND\"");
        let sshd = sshd::Sshd::start(&scratch.path().join("sshd"), &config, "");

        let mut entry = sshd.entry(&thin_dir);
        entry["set_path"] = std::env::var("PATH")?.into();
        fs::write(etc.join("roster"), format!("#!yaml\nnode1: {entry}\n"))?;
        let (config, own) = (fs::read_to_string(etc.join("minion"))?, thin_dir.join("saltern-data/etc"));
        let is_for_host = |line: &&str| !CONTROLLERS_OWN.iter().any(|key| line.starts_with(key));
        fs::create_dir_all(&own)?;
        fs::write(own.join("minion"), config.split_inclusive('\n').filter(is_for_host).collect::<String>())?;
        std::os::unix::fs::symlink(etc.join("grains"), own.join("grains"))?;
        Ok(Self { _sshd: sshd, _scratch: scratch })
    }
}

/// The status and the stdout that `call` has where `saltern ssh` has these.
pub fn as_local(code: Option<i32>, stdout: String) -> (Option<i32>, String) {
    let Some(result) = serde_json::from_str::<Value>(&stdout).ok().and_then(|all| all.get("node1").cloned())
    else {
        return (code, stdout);
    };
    match (result.get("_error"), code) {
        (Some(_), _) => {
            (result["retcode"].as_i64().map(|code| code as i32), result["stderr"].as_str().unwrap().into())
        }
        (None, code) => (code.map(|code| code.min(1)), format!("{:#}\n", json!({"local": result}))),
    }
}
