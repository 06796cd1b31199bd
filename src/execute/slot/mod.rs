//! Slots: arguments that a function works out just before their state runs.

mod parse;

use lang::error::{Context, Result};
use lang::value::Value;

use crate::function::{Args, Cx};

/// Expands a slot that is the argument, an item of it, or a value of it or of one of its items.
pub fn expand(cx: &Cx, argument: &mut Value) -> Result<()> {
    let in_values = |value: &mut Value| match value {
        Value::Map(map) => map.values_mut().try_for_each(|value| expand_text(cx, value)),
        other => expand_text(cx, other),
    };
    match argument {
        Value::List(items) => items.iter_mut().try_for_each(in_values),
        other => in_values(other),
    }
}

/// Whether [`expand`] has anything to do.
pub fn is_in(argument: &Value) -> bool {
    argument
        .as_items()
        .iter()
        .any(|item| is_marked(item) || item.as_map().is_some_and(|map| map.values().any(is_marked)))
}

/// The calls that [`expand`] would make.
pub fn calls(argument: &Value) -> impl Iterator<Item = (String, Args)> {
    let items = argument.as_items().iter();
    let values = items.flat_map(|item| item.as_map().into_iter().flat_map(|map| map.values()).chain([item]));
    values
        .filter_map(|value| parse::parse(value.as_str()?))
        .map(|slot| (slot.function.clone(), arguments(&slot)))
}

fn arguments(slot: &parse::Slot) -> Args {
    Args {
        positional: slot.positional.iter().cloned().map(Value::from).collect(),
        keywords: slot.keywords.iter().cloned().collect(),
    }
}

pub fn is_marked(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(parse::MARK))
}

fn expand_text(cx: &Cx, value: &mut Value) -> Result<()> {
    if !is_marked(value) {
        return Ok(());
    }
    let Some(slot) = parse::parse(&value.text()).filter(|slot| cx.has(&slot.function)) else {
        tracing::warn!("this slot is malformed or names no function, and stays as text: {value}");
        return Ok(());
    };
    *value = cx
        .call(&slot.function, arguments(&slot))
        .with_context(|| format!("the slot that calls {} failed", slot.function))?;
    if let Some(path) = slot.path {
        *value = value.traverse(&path, ".").into();
    }
    match (value, slot.suffix) {
        (Value::Str(text), Some(suffix)) => text.push_str(&suffix),
        (other, Some(_)) => {
            tracing::warn!("the suffix of a slot is dropped, as {} gave {}", slot.function, other.kind())
        }
        (_, None) => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::parse::parse;

    const FULL: &str = r#"__slot__:salt:a.b(x y, "p, \"q)", k=[1, (2)], e='').c.0 ~ " é~""#;

    #[test]
    fn every_part_is_read() {
        let slot = parse(FULL).unwrap();
        assert_eq!(slot.positional, ["xy", "p, \"q)"]);
        assert_eq!(slot.keywords, [("k".into(), "[1,(2)]".into()), ("e".into(), String::new())]);
        assert_eq!(
            (&*slot.function, slot.path.as_deref(), slot.suffix.as_deref()),
            ("a.b", Some("c.0"), Some(" é~"))
        );
    }

    #[test]
    fn damaged_text_is_a_slot_only_while_it_has_a_call() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut letters: Vec<char> = FULL.chars().collect();
            for _ in 0..random.usize(1..6) {
                let (from, to) = (random.usize(..letters.len()), random.usize(..letters.len()));
                if random.bool() { letters[to] = letters[from] } else { _ = letters.remove(to) }
            }
            let text: String = letters.into_iter().collect();
            assert!(
                parse(&text).is_none() || (text.starts_with("__slot__:salt:") && text.contains(')')),
                "{text}"
            );
        }
    }
}
