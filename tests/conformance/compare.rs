//! Reduces a result to what two correct runs share, and compares it.

use serde_json::{Map, Value, json};

use crate::case::Step;

const VOLATILE: [&str; 5] = ["pid", "jid", "__jid__", "__orchestration_jid__", "_stamp"];
const STATE_FIELDS: [&str; 4] = ["__id__", "__sls__", "result", "changes"];

/// The JSON document that ends stdout; a runner may have printed lines before it.
pub fn last_json(stdout: &str) -> Value {
    let mut starts = [0].into_iter().chain(stdout.match_indices('\n').map(|(end, _)| end + 1));
    starts
        .find_map(|start| serde_json::from_str(&stdout[start..]).ok())
        .unwrap_or(json!({"not JSON": stdout}))
}

/// Leaves out times, ids and the wording of comments.
pub fn stable(value: &Value, step: &Step) -> Value {
    let only = |map: &Map<String, Value>, keep: &dyn Fn(&str) -> bool| -> Value {
        map.iter().filter(|(key, _)| keep(key)).map(|(key, item)| (key, stable(item, step))).collect()
    };
    match value {
        Value::Object(run) if is_state_run(run) => {
            let report = |state: &Value| only(state.as_object().unwrap(), &|key| STATE_FIELDS.contains(&key));
            let states: Value = run.iter().map(|(tag, state)| (tag, report(state))).collect();
            let mut order: Vec<_> = run.keys().collect();
            order.sort_by_key(|tag| run[*tag]["__run_num__"].as_i64());
            match step.ordered {
                Some(false) => json!({"states": states}),
                _ => json!({"states": states, "order": order}),
            }
        }
        Value::Object(map) => {
            only(map, &|key| !VOLATILE.contains(&key) && !step.ignore.iter().any(|it| it == key))
        }
        Value::Array(items) => items.iter().map(|item| stable(item, step)).collect(),
        scalar => scalar.clone(),
    }
}

fn is_state_run(map: &Map<String, Value>) -> bool {
    !map.is_empty() && map.iter().all(|(tag, state)| tag.contains("_|-") && state.is_object())
}

pub fn has_comment(value: &Value, id: &str, text: &str) -> bool {
    match &value["comment"] {
        Value::String(comment) if value["__id__"] == id => comment.contains(text),
        _ => value.as_object().is_some_and(|map| map.values().any(|item| has_comment(item, id, text))),
    }
}

/// Removes the keys that `expected` leaves open. An empty mapping leaves none open.
pub fn narrow(seen: &mut Value, expected: &Value) {
    match (seen, expected) {
        (Value::Object(seen), Value::Object(expected)) if !expected.is_empty() => {
            seen.retain(|key, item| expected.get(key).inspect(|wanted| narrow(item, wanted)).is_some());
        }
        (Value::Array(seen), Value::Array(expected)) if seen.len() == expected.len() => {
            seen.iter_mut().zip(expected).for_each(|(item, wanted)| narrow(item, wanted));
        }
        _ => {}
    }
}

pub fn difference(expected: Value, seen: Value) -> Option<String> {
    let [expected, seen] = [expected, seen].map(|mut value| {
        value.sort_all_objects();
        format!("{value:#}\n")
    });
    let diff = similar::TextDiff::from_lines(&expected, &seen);
    (expected != seen).then(|| diff.unified_diff().header("expected", "seen").to_string())
}
