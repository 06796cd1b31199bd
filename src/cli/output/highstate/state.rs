//! One state's report, read from the result of a run.

use std::borrow::Cow;

use indexmap::IndexMap;
use lang::map;
use lang::value::{Map, Value};

const SEPARATOR: &str = "_|-";

/// The key under which a compressed state holds the changes of each of its names.
const COMPRESSED: &str = "compressed changes";

pub struct State<'a> {
    pub module: &'a str,
    pub function: &'a str,
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// `None` is a change that test mode foresees.
    pub result: Option<bool>,
    pub report: Map,
    /// How many states this stands for, once they are compressed.
    pub count: usize,
}

impl<'a> State<'a> {
    /// The states in the order they ran, or `None` if any entry is not the report of a state.
    pub fn in_order(reports: &'a Map) -> Option<Vec<Self>> {
        let mut states: Vec<_> =
            reports.iter().map(|(key, report)| Self::read(key, report)).collect::<Option<_>>()?;
        states.sort_by_cached_key(|state| state.report.get("__run_num__").and_then(Value::as_i64));
        Some(states)
    }

    fn read(key: &'a Value, report: &Value) -> Option<Self> {
        let (module, rest) = key.as_str()?.split_once(SEPARATOR)?;
        let (rest, function) = rest.rsplit_once(SEPARATOR)?;
        let (id, name) = rest.split_once(SEPARATOR)?;
        let result = match report.get("result")? {
            Value::Null => None,
            other => Some(other.as_bool()?),
        };
        let report = report.as_map()?.clone();
        Some(Self { module, function, id: id.into(), name: name.into(), result, report, count: 1 })
    }

    /// An entry of the report as text, which is empty if there is none.
    pub fn field(&self, key: &str) -> Cow<'_, str> {
        self.report.get(key).map(Value::text).unwrap_or_default()
    }

    pub fn changes(&self) -> &Value {
        self.report.get("changes").unwrap_or(&Value::Null)
    }

    /// How many states made the changes, given that there are some.
    pub fn changers(&self) -> usize {
        self.changes().get(COMPRESSED).and_then(Value::as_map).filter(|_| self.count > 1).map_or(1, Map::len)
    }

    pub fn warnings(&self) -> Option<String> {
        Some(self.report.get("warnings")?.as_items().iter().map(Value::text).collect::<Vec<_>>().join("\n"))
    }

    pub fn milliseconds(&self) -> f64 {
        let number = self.report.get("duration").and_then(Value::as_f64);
        number.or_else(|| self.field("duration").trim_end_matches(" ms").parse().ok()).unwrap_or_default()
    }
}

/// Makes one state of all the `names` of a declaration that had the same result.
pub fn compressed(states: Vec<State<'_>>) -> Vec<State<'_>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for state in states {
        let key = (state.module, state.id.clone(), state.field("__sls__").into_owned(), state.result);
        groups.entry(key).or_default().push(state);
    }
    groups.into_values().map(merged).collect()
}

fn merged(mut group: Vec<State<'_>>) -> State<'_> {
    if let [first, rest @ ..] = &group[..]
        && !rest.is_empty()
    {
        let mut report = first.report.clone();
        let total: f64 = group.iter().map(State::milliseconds).sum();
        report.insert("duration", (total * 1000.0).round() / 1000.0);
        let starts = group.iter().filter_map(|state| state.report.get_str("start_time"));
        report.extend(starts.min().map(|earliest| ("start_time", earliest)));
        if rest.iter().any(|state| state.changes().is_truthy()) {
            let changed = group.iter().filter(|state| state.changes().is_truthy());
            let by_name: Map = changed.map(|state| (state.field("name"), state.changes())).collect();
            report.insert("changes", map! { COMPRESSED => by_name });
        }
        let name =
            format!("state_compressed_{}_{}_{}", first.field("__sls__"), first.id, first.field("result"));
        let id = format!("{} ({})", first.id, group.len());
        return State { id: id.into(), name: name.into(), report, count: group.len(), ..*first };
    }
    group.swap_remove(0)
}
