//! What a worker and its supervisor say to each other about other machines.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use lang::json::Exact;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::Call;
use crate::config::Opts;

/// What a job needs of another machine. The answer is a `Result<Value>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Need {
    /// A list with the path of each on this machine, or null if the controller has none. With `at_most`, larger
    /// files are left there, and are null too.
    Files { items: Vec<Item>, at_most: Option<u64> },
    /// The pillar, as the controller renders it for these.
    Pillar { grains: Map, saltenv: Option<String>, pillarenv: Option<String>, inline: Map },
    /// By host, what those of the target have shared under this name.
    Mine { target: Target, name: String },
    /// Changes what this host shares: each name gets a [`Shared::into_value`] or null. With `is_all`, the rest go.
    Share { entries: Map, is_all: bool },
    /// A mapping of the `jid` and the `hosts`, each with its `return` and `retcode`.
    Dispatch(Box<Dispatch>),
    /// As `Mine`, for a job on the controller. Null for a chore, such as a host's pillar, which the mine may wait for.
    Gather(Box<Gather>),
}

/// Something of the controller's file roots. They sort in the order in which a host must store them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    /// [`Environments`], as JSON.
    Environments,
    /// The [`Listing`] of an environment, as JSON. Its files lie in the folder of the same name, less the extension.
    Listing(String),
    File {
        saltenv: String,
        name: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environments {
    pub all: Vec<String>,
    /// Those whose custom modules count in a run that names none.
    pub with_modules: Vec<String>,
}

/// All the names of an environment.
pub type Listing = BTreeMap<String, Listed>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dir: bool,
    /// Where it points, if it is a symlink.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<PathBuf>,
}

/// Which hosts are meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// Salt's `tgt_type`.
    pub kind: String,
    pub expression: String,
    /// What parts the keys of a grain or of the pillar.
    pub delimiter: String,
}

impl Target {
    pub fn new(kind: &str, expression: &Value) -> Self {
        let words: Vec<_> = expression.as_items().iter().map(Value::text).collect();
        let expression = words.join(if kind == "list" { "," } else { " " });
        Self { kind: kind.to_owned(), expression, delimiter: ":".into() }
    }
}

/// An entry of a host's mine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shared {
    pub value: Exact,
    /// Who may read it, unless all may.
    pub readers: Option<Target>,
}

impl Shared {
    pub fn into_value(self) -> Value {
        let (kind, readers) = self.readers.map(|it| (it.kind, it.expression)).unzip();
        lang::map! { "value" => self.value.0, "kind" => kind, "readers" => readers }.into()
    }

    pub fn from_value(value: &Value) -> Option<Self> {
        let kind = value.get("kind").and_then(Value::as_str);
        let readers = kind.zip(value.get("readers")).map(|(kind, readers)| Target::new(kind, readers));
        Some(Self { value: Exact(value.get("value")?.clone()), readers })
    }
}

/// A call that an orchestration has made on other machines.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dispatch {
    /// The master's.
    pub opts: Opts,
    pub route: Route,
    pub target: Target,
    /// Only so many of the target's hosts, chosen at random.
    pub subset: Option<usize>,
    pub call: Call,
    pub pace: Pace,
}

/// A controller's own reading of the mine.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gather {
    /// The master's.
    pub opts: Opts,
    pub route: Route,
    pub target: Target,
    pub name: String,
}

/// How hosts are reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Ssh,
    /// Their daemons are connected to a NATS server.
    Broker,
}

/// How a job spreads over its hosts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pace {
    /// How many have it at once.
    pub batch: Option<Portion>,
    /// How long a host's place in the batch stays empty after it.
    pub batch_wait: Duration,
    /// Once so many have failed, no further host gets it.
    pub max_failures: Option<Portion>,
    /// How long a host may take to answer, if not as long as its route allows.
    pub patience: Option<Duration>,
    /// How long it waits for a host that is off.
    #[serde(default)]
    pub ttl: Option<Duration>,
}

/// A number of hosts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Portion {
    Count(usize),
    Percent(f64),
}

impl Portion {
    /// Rounded down, and at least one.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (percent * total as f64 / 100.0) as usize,
        }
        .max(1)
    }
}

impl FromStr for Portion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let portion = match text.trim().strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Count),
        };
        portion.ok_or_else(|| format!("'{text}' is neither a number of hosts nor a share such as 25%"))
    }
}

/// Work that may run users' code, and that a supervisor has a worker do for its own sake.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Chore {
    /// Two lists, as in [`Environments`].
    Environments,
    /// Of an environment's layers, in order: the `folder`, the `mountpoint` and whether it `has_ignores`.
    Layers(String),
    /// This machine's grains.
    Grains,
    /// The pillar of the host that the options name.
    Pillar { grains: Map, inline: Map },
    /// The ids of those hosts that the target means, given their grains.
    Match { target: Target, hosts: Vec<(String, Map)> },
    /// The data in a file that is rendered as an SLS file is.
    Render(PathBuf),
}

impl Chore {
    /// What logs and errors call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Environments | Self::Layers(_) => "fileserver",
            Self::Grains => "grains",
            Self::Pillar { .. } => "pillar",
            Self::Match { .. } => "target",
            Self::Render(_) => "render",
        }
    }
}
