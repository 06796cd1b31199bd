//! A compiled state run: what a worker hands to the supervisor. The scheduler never reads a low chunk.

use std::time::Duration;

use lang::map;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::job::confinement::Confinement;
use crate::job::needs::{Groups, Need};
use crate::job::{Packed, SharedLists};

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    /// In the order of a serial run. A node needs only nodes before it.
    pub nodes: Vec<Node>,
    /// Of nodes.
    pub groups: Groups,
    pub lists: Packed<SharedLists>,
    pub pillar: Packed<Map>,
    pub shape: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// `module_|-id_|-name_|-function`.
    pub tag: String,
    pub id: String,
    pub sls: Option<String>,
    pub name: Value,
    /// The paths other than its name that it may change.
    pub paths: Vec<String>,
    pub low: Packed<Map>,
    pub rules: Rules,
    pub retry: Option<Retry>,
    pub timeout: Option<Duration>,
    pub confinement: Option<Box<Confinement>>,
    pub no_log: bool,
    /// `onfail_stop: False`: by succeeding, it makes good the failures that set it off.
    pub rescues: bool,
}

/// All that the scheduler knows of a node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub purpose: Purpose,
    pub pace: Pace,
    pub failhard: bool,
    /// In the order of their mention.
    pub needs: Vec<Need>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Apply,
    /// A dry run of a `prereq` target. It is not reported.
    Probe,
    /// A `mod_watch` after all other states. It is reported only if it fires.
    Listener,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Pace {
    /// No later state starts until it has ended.
    #[default]
    Serial,
    /// `parallel: True`.
    Parallel,
    /// A serial state under `--parallel sls`: only its needs hold it.
    Free,
}

/// The first ten are in the order of their weight when Salt sorts states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requisite {
    Onfail,
    OnfailAny,
    OnfailAll,
    Require,
    RequireAny,
    Onchanges,
    OnchangesAny,
    Watch,
    WatchAny,
    Prereq,
    Listen,
    /// Order alone, whatever the result.
    After,
}

impl Requisite {
    pub fn name(self) -> &'static str {
        match self {
            Self::Onfail => "onfail",
            Self::OnfailAny => "onfail_any",
            Self::OnfailAll => "onfail_all",
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::Onchanges => "onchanges",
            Self::OnchangesAny => "onchanges_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Prereq => "prereq",
            Self::Listen => "listen",
            Self::After => "after",
        }
    }

    pub fn is_onfail(self) -> bool {
        matches!(self, Self::Onfail | Self::OnfailAny | Self::OnfailAll)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Retry {
    pub attempts: u32,
    /// The result that ends the attempts.
    pub until: bool,
    pub interval: Duration,
    /// Up to this much is added to each interval, at random.
    pub splay: Duration,
}

/// How a function wraps the reports of its states.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// By tag.
    States,
    /// The one report, bare.
    Single,
    /// By minion, then by tag.
    ByMinion,
    /// By minion under `data`, beside `outputter` and `retcode`.
    Orchestration,
}

impl Shape {
    /// `states` is a mapping of reports by tag, or a list of the errors that stopped the run.
    pub fn wrap(self, states: Value, minion: &str, failed: bool) -> Value {
        match (self, states) {
            (Self::Single, Value::Map(states)) => states.values().next().into(),
            (Self::States | Self::Single, states) => states,
            (Self::ByMinion, states) => map! { minion => states }.into(),
            (Self::Orchestration, states) => {
                map! { "data" => map! { minion => states }, "outputter" => "highstate", "retcode" => i32::from(failed) }.into()
            }
        }
    }
}
