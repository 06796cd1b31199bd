//! `file.accumulated`: text that several states gather for one file.

use crate::function::Effect;
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module
        .state(
            "accumulated",
            accumulated,
            "Adds text to a list that a later file.managed or file.blockreplace uses.",
        )
        .facts(StateFacts { is_barrier: true, keeps: |_| None, ..super::FACTS })
        .previews(preview)
        .lenient();
}

arguments! {
    struct Accumulated {
        name: String,
        filename: String,
        text: Option<Value>,
    }
}

/// The states that each accumulator of a file feeds are accumulated too, under a name that no file has.
fn consumers_of(filename: &str) -> String {
    format!("{filename}\0consumers")
}

/// Fills the accumulator for the templates that are checked later. A slot stays in it as it is written.
fn preview(cx: &Cx, args: Accumulated) -> Result<()> {
    let written = || cx.frame.low.as_ref()?.get("text").filter(|it| !it.is_null()).cloned();
    accumulated(cx, Accumulated { text: args.text.or_else(written), ..args }).map(drop)
}

fn accumulated(cx: &Cx, Accumulated { name, filename, text }: Accumulated) -> Result<StateResult> {
    let text = text.context("no text is given for the accumulator")?.as_items().to_vec();
    let low = cx.frame.low.clone().unwrap_or_default();
    let requisites =
        ["require_in", "watch_in"].into_iter().filter_map(|key| low.get(key)).flat_map(Value::as_items);
    let consumers: Vec<Value> =
        requisites.filter_map(|it| it.get("file").or(it.as_str().map(|_| it))).cloned().collect();
    if consumers.is_empty() {
        bail!("Orphaned accumulator {name}: it needs a require_in or a watch_in of a file state");
    }
    let comment = format!("Added to the accumulator {name} of {filename}");
    let apply = |effect| {
        if cx.frame.review.is_some() { cx.runtime.rehearse(effect) } else { cx.runtime.apply(effect) }
    };
    apply(Effect::Accumulate { path: consumers_of(&filename), name: name.clone(), text: consumers });
    apply(Effect::Accumulate { path: filename, name, text });
    Ok(StateResult::ok(comment))
}

/// The text of the accumulators that name the running state, or of all the file's if none does.
pub fn lines(cx: &Cx, filename: &str) -> Vec<String> {
    let (all, consumers) =
        (cx.runtime.accumulated(filename), cx.runtime.accumulated(&consumers_of(filename)));
    let id = cx.frame.low.as_ref().and_then(|low| low.get("__id__"));
    let feeds_us =
        |name: &Value| consumers.lookup(name).zip(id).is_some_and(|(ids, id)| ids.as_items().contains(id));
    let any_does = all.keys().any(feeds_us);
    let chosen = all.iter().filter(|(name, _)| !any_does || feeds_us(name));
    chosen.flat_map(|(_, text)| text.as_items()).map(Value::to_string).collect()
}
