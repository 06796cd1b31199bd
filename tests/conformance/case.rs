//! One case: what it needs, and what comes of running it.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::mode::{Daemon, Mode};
use crate::{compare, entries, fleet, os, remote};

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub const SALTERN: &str = env!("CARGO_BIN_EXE_saltern");
pub const ROOT: &str = "@ROOT@";
/// Only keeps a broken step from hanging.
pub const STEP_LIMIT: Duration = Duration::from_secs(90);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    about: String,
    /// Why Salt is wrong here. Only the keys of the expected file are then compared.
    departs: Option<String>,
    /// Shell commands that succeed where the case's tools are installed.
    needs: Vec<String>,
    setup: Option<String>,
    config: Map<String, Value>,
    files: BTreeMap<String, String>,
    step: Vec<Step>,
    #[serde(skip)]
    text: String,
    #[serde(skip)]
    expected: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    call: Option<Vec<String>>,
    run: Vec<String>,
    refused: bool,
    output_has: Vec<String>,
    output_lacks: Vec<String>,
    comment_has: BTreeMap<String, String>,
    pub ordered: Option<bool>,
    pub ignore: Vec<String>,
}

impl Case {
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path)?;
        let expected = serde_json::from_slice(&fs::read(path.with_extension("json"))?)?;
        let case = toml::from_str(&text)?;
        Ok(Self { text, expected, ..case })
    }

    pub fn can_run(&self, name: &str) -> bool {
        static HAS_PYTHON: LazyLock<bool> = LazyLock::new(|| succeeds(os::PYTHON, &["--version"]));
        let mentions = |words: &[&str]| words.iter().any(|word| self.text.contains(word));
        // The setup and the needs are commands for a Unix shell.
        let needs_unix = self.setup.is_some()
            || !self.needs.is_empty()
            || include_str!("unix_only.txt").lines().any(|line| line == name);
        (cfg!(unix) || !needs_unix)
            && (!self.about.contains("Needs root") || os::is_root())
            && (!mentions(&[".py\"", "#!py", "template: py"]) || *HAS_PYTHON)
            && self.needs.iter().all(|check| succeeds("sh", &["-c", check]))
    }

    pub fn has_call(&self) -> bool {
        self.step.iter().any(|step| step.call.is_some())
    }

    pub fn judge(&self, mode: Mode, flags: &[String]) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("case").tempdir()?;
        let root = os::prepare_root(folder.path())?;
        let root = root.to_str().ok_or("the temporary folder's name is not UTF-8")?;
        self.write_tree(root, mode)?;
        let mut daemon = (mode == Mode::Daemon).then(|| Daemon::start(root)).transpose()?;
        let _host = (mode == Mode::Ssh).then(|| remote::Host::start(root)).transpose()?;
        let _fleet = (mode == Mode::Fleet).then(|| fleet::Fleet::start(root)).transpose()?;
        let (mut steps, mut faults) = (Vec::new(), Vec::new());
        for (number, step) in (1..).zip(&self.step) {
            daemon.iter_mut().try_for_each(Daemon::follow_config)?;
            let (shown, broken) = step.take(root, mode, flags)?;
            steps.push(shown);
            faults.extend(broken.iter().map(|fault| format!("step {number}: {fault}")));
        }
        let mut seen = json!({"steps": steps, "work": snapshot(root)?});
        let mut expected = self.expected.clone();
        [&mut seen, &mut expected].into_iter().for_each(os::level);
        if self.departs.is_some() {
            compare::narrow(&mut seen, &expected);
        }
        faults.extend(compare::difference(expected, seen));
        if faults.is_empty() { Ok(()) } else { Err(format!("{}\n{}", self.about, faults.join("\n")).into()) }
    }

    fn write_tree(&self, root: &str, mode: Mode) -> Result<()> {
        for folder in ["etc", "salt", "pillar", "work", "var/var/cache/salt/master/proc"] {
            fs::create_dir_all(Path::new(root).join(folder))?;
        }
        let usual = json!({
            "id": "node1", "file_client": "local", "master": "127.0.0.1", "interface": "127.0.0.1",
            "enable_fqdns_grains": false, "root_dir": "@ROOT@/var",
            "file_roots": {"base": ["@ROOT@/salt"]}, "pillar_roots": {"base": ["@ROOT@/pillar"]},
        });
        let mut config: Map<_, _> = serde_json::from_value(usual)?;
        config.extend(self.config.clone());
        let config: String = config.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
        let config = config + mode.config();
        let given = self.files.iter().map(|(name, text)| (&**name, text));
        for (name, text) in [("etc/minion", &config), ("etc/master", &config)].into_iter().chain(given) {
            let path = Path::new(root).join(name);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, text.replace(ROOT, root))?;
        }
        if let Some(setup) = &self.setup {
            let output =
                Command::new("sh").args(["-ec", &setup.replace(ROOT, root)]).current_dir(root).output()?;
            if !output.status.success() {
                return Err(format!("the setup failed: {}", String::from_utf8_lossy(&output.stderr)).into());
            }
        }
        Ok(())
    }
}

impl Step {
    /// What the step showed, and which of its own assertions it broke.
    fn take(&self, root: &str, mode: Mode, flags: &[String]) -> Result<(Value, Vec<String>)> {
        let mut command = Command::new(SALTERN);
        command.args(match self.call {
            Some(_) if mode == Mode::Ssh => &["ssh", "node1"][..],
            Some(_) if mode == Mode::Fleet => &["fleet", "call", "-t", "60", "node1"],
            Some(_) => &["call", "--local"],
            None => &["run"],
        });
        command.args(flags).args(["-c", &format!("{root}/etc"), "--out", "json"]).current_dir(root);
        command.args(self.call.as_ref().unwrap_or(&self.run).iter().map(|arg| arg.replace(ROOT, root)));
        let (code, [stdout, stderr]) = execute(command)?;
        let (code, stdout) = match (mode, &self.call) {
            (Mode::Ssh, Some(_)) => remote::as_local(code, stdout),
            (Mode::Fleet, Some(_)) => fleet::as_local(code, stdout),
            _ => (code, stdout),
        };
        let (result, output) =
            (compare::last_json(&os::mark_root(&stdout, root)), os::mark_root(&(stdout + &stderr), root));

        let lacking = self.output_has.iter().filter(|text| !output.contains(*text));
        let present = self.output_lacks.iter().filter(|text| output.contains(*text));
        let unsaid = self.comment_has.iter().filter(|(id, text)| !compare::has_comment(&result, id, text));
        let broken = (lacking.map(|text| format!("the output lacks {text:?}:\n{output}")))
            .chain(present.map(|text| format!("the output has {text:?}")))
            .chain(unsaid.map(|(id, text)| format!("the comment of {id} lacks {text:?}")));
        let shown = match self.refused {
            // A status of 101 is a panic, and none at all a signal: neither is a refusal.
            true => json!({"refused": code.is_some_and(|code| code > 0 && code != 101)}),
            false => json!({"exit": code, "result": compare::stable(&result, self)}),
        };
        Ok((shown, broken.collect()))
    }
}

fn execute(mut command: Command) -> Result<(Option<i32>, [String; 2])> {
    // Files, not pipes: a state may leave a process that holds them open.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child =
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() > STEP_LIMIT {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let read = |mut file: File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok((child.wait()?.code(), [read(stdout)?, read(stderr)?]))
}

/// Every file under `work/`, with its text, mode, owner and link target.
fn snapshot(root: &str) -> Result<Map<String, Value>> {
    let (work, mut files) = (Path::new(root).join("work"), Map::new());
    for path in entries(&work) {
        let found = path.symlink_metadata()?;
        let mut entry = os::access(&found);
        if found.is_symlink() {
            entry["link"] = path.read_link()?.to_string_lossy().replace(root, ROOT).into();
        } else if found.is_file() {
            let mut text = String::new();
            for chunk in fs::read(&path)?.utf8_chunks() {
                text += &format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
            }
            entry["text"] = os::mark_root(&text, root).into();
        }
        files.insert(path.strip_prefix(&work)?.to_string_lossy().into_owned(), entry);
    }
    Ok(files)
}

fn succeeds(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
}
