//! launchd's jobs, as their property lists define them.

use std::path::{Path, PathBuf};

use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::Stat;
use crate::tools::{command, plist, system};

const DAEMONS: [&str; 2] = ["/Library/LaunchDaemons", "/System/Library/LaunchDaemons"];
const AGENTS: [&str; 2] = ["/Library/LaunchAgents", "/System/Library/LaunchAgents"];
const HOMES: &str = "/Users";

pub struct Job {
    pub label: String,
    /// `system`, or `gui/UID` for an agent.
    pub domain: String,
    pub path: PathBuf,
    pub plist: Map,
}

impl Job {
    /// By its label, its file's name or its path, in any case.
    pub fn find(cx: &Cx, name: &str) -> Result<Option<Self>> {
        let name = match name {
            "salt-minion" | "salt-master" | "salt-api" | "salt-syndic" => {
                format!("com.saltstack.{}", name.replace('-', "."))
            }
            _ => name.to_owned(),
        };
        let is_file = |path: &Path| {
            [path.file_stem(), Some(path.as_os_str())]
                .iter()
                .flatten()
                .any(|it| it.eq_ignore_ascii_case(&name))
        };
        // The system has some 900 lists, and most are named for their labels.
        let by_folder = |folder: &Folder| {
            let mut by_file = folder.lists().filter(|path| is_file(path)).filter_map(|it| folder.read(it));
            by_file.next().or_else(|| folder.jobs().find(|job| job.label.eq_ignore_ascii_case(&name)))
        };
        Ok(folders(cx)?.iter().find_map(by_folder))
    }

    pub fn expect(cx: &Cx, name: &str) -> Result<Self> {
        Self::find(cx, name)?.with_context(|| format!("launchd has no property list for the service {name}"))
    }

    pub fn all(cx: &Cx) -> Result<Vec<Self>> {
        Ok(folders(cx)?.iter().flat_map(Folder::jobs).collect())
    }

    pub fn target(&self) -> String {
        format!("{}/{}", self.domain, self.label)
    }

    /// Whether it is meant to have a process now. Any other job waits for its occasion.
    pub fn is_kept_alive(&self) -> bool {
        let holds =
            |(path, exists): (&Value, &Value)| Path::new(&*path.text()).exists() == exists.is_truthy();
        match self.plist.get("KeepAlive") {
            Some(Value::Map(conditions)) => conditions.get_map("PathState").into_iter().flatten().any(holds),
            always => always.is_some_and(Value::is_truthy),
        }
    }
}

struct Folder {
    path: PathBuf,
    domain: String,
}

impl Folder {
    fn lists(&self) -> impl Iterator<Item = PathBuf> {
        let paths = system::names_in(&self.path).into_iter().map(|name| self.path.join(name));
        paths.filter(|path| path.extension().is_some_and(|it| it == "plist") && path.is_file())
    }

    /// A list that is broken or has no label defines no job, for launchd as for us.
    fn read(&self, path: PathBuf) -> Option<Job> {
        let property = plist::parse(&std::fs::read(&path).ok()?).ok()?;
        let plist = Map::from_value(plist::to_value(&property)).ok()?;
        // With an empty label, a job's target would be its whole domain.
        let label = plist.get_str("Label").filter(|label| !label.is_empty())?.to_owned();
        Some(Job { label, domain: self.domain.clone(), path, plist })
    }

    fn jobs(&self) -> impl Iterator<Item = Job> {
        self.lists().filter_map(|path| self.read(path))
    }
}

fn owner(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|found| Stat::of(&found).uid)
}

/// Users' own folders come last, so that none can put a job of theirs in the place of the system's.
fn folders(cx: &Cx) -> Result<Vec<Folder>> {
    let session = match command::acting_user(cx, None) {
        Some(user) => accounts::uid_of(&user).with_context(|| format!("there is no user {user}"))?,
        None => owner(Path::new("/dev/console")).unwrap_or_else(accounts::current_uid),
    };
    let homes = system::names_in(HOMES).into_iter().map(|name| Path::new(HOMES).join(name));
    let mut own: Vec<_> =
        homes.filter_map(|home| Some((home.join("Library/LaunchAgents"), owner(&home)?))).collect();
    own.sort_by_key(|(_, uid)| *uid != session);
    let agents = AGENTS.map(|path| (path.into(), session)).into_iter().chain(own);
    let daemons = DAEMONS.map(|path| Folder { path: path.into(), domain: "system".into() });
    Ok(daemons
        .into_iter()
        .chain(agents.map(|(path, uid)| Folder { path, domain: format!("gui/{uid}") }))
        .collect())
}
