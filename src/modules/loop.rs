//! `loop`: states that call a function until it gives the right answer.

use std::cmp::Ordering;
use std::path::Path;
use std::time::Duration;

use crate::function::prelude::*;
use crate::tools::patience::{self, Patience};
use crate::tree::target::Comparison;

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts {
        calls: |low| Vec::from_iter(low.get("name").map(Value::to_string)),
        ..StateFacts::BARRIER
    };
    module.state("until", until, "Calls a function until a Python expression is true. It needs Python.");
    module.state("until_no_eval", until_no_eval, "Calls a function until it returns what is expected.");
}

arguments! {
    struct Until {
        /// The function.
        name: String,
        m_args: Option<Vec<Value>>,
        m_kwargs: Option<Map>,
        /// A Python expression, in which `m_ret` is what the function returned.
        condition: String,
        /// Seconds between calls.
        period: Duration = 1,
        timeout: Duration = 60,
    }

    struct UntilExpected {
        /// The function.
        name: String,
        expected: Value,
        /// An execution function, `data.subdict_match`, a function of `_utils` or one of Python's `operator`.
        compare_operator: String = "eq",
        timeout: Duration = 60,
        /// Seconds between calls.
        period: Duration = 1,
        /// Seconds before the first call.
        init_wait: Duration = 0,
        args: Option<Vec<Value>>,
        kwargs: Option<Map>,
    }
}

fn require(cx: &Cx, function: &str) -> Result<()> {
    if cx.has(function) { Ok(()) } else { Err(Error::unavailable(format!("'{function}' is not available"))) }
}

fn until(
    cx: &Cx,
    Until { name, m_args, m_kwargs, condition, period, timeout }: Until,
) -> Result<StateResult> {
    require(cx, &name)?;
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would be called until {condition}")));
    }
    let args = Args { positional: m_args.unwrap_or_default(), keywords: m_kwargs.unwrap_or_default() };
    let mut variables =
        map! { "name" => &name, "m_args" => args.positional.clone(), "m_kwargs" => args.keywords.clone() };
    let patience = Patience::new(period, timeout);
    loop {
        variables.insert("m_ret", cx.call(&name, args.clone()).with_context(|| format!("{name} failed"))?);
        if python_holds(cx, &condition, variables.clone()).context("cannot evaluate the condition")? {
            return Ok(StateResult::ok(format!("Condition {condition} was met")));
        }
        if !patience.next_try(cx)? {
            return Ok(StateResult::failed(format!("Timed out while waiting for condition {condition}")));
        }
    }
}

fn until_no_eval(cx: &Cx, wanted: UntilExpected) -> Result<StateResult> {
    let UntilExpected { name, expected, compare_operator, timeout, period, init_wait, args, kwargs } = wanted;
    // An earlier state may be about to bring the function.
    if cx.test() {
        return Ok(StateResult::pending(format!("Would have waited for {name} to give {}", expected.repr())));
    }
    require(cx, &name)?;
    patience::pause(cx, init_wait)?;
    let args = Args { positional: args.unwrap_or_default(), keywords: kwargs.unwrap_or_default() };
    let (patience, mut calls) = (Patience::new(period, timeout), 0);
    loop {
        calls += 1;
        let found = cx.call(&name, args.clone()).with_context(|| format!("{name} failed"))?;
        let compared = compare(cx, &compare_operator, &found, &expected);
        if compared.with_context(|| format!("cannot compare with '{compare_operator}'"))? {
            return Ok(StateResult::ok(format!("{name} gave the expected result in {calls} attempts")));
        }
        if !patience.next_try(cx)? {
            bail!("{name} did not produce the expected result after {calls} attempts");
        }
    }
}

/// The usual comparisons need no Python.
fn compare(cx: &Cx, operator: &str, found: &Value, expected: &Value) -> Result<bool> {
    let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    let order = match (found, expected) {
        (Value::Str(found), Value::Str(expected)) => Some(found.cmp(expected)),
        (Value::Int(found), Value::Int(expected)) => Some(found.cmp(expected)),
        _ => number(found).zip(number(expected)).and_then(|(found, expected)| found.partial_cmp(&expected)),
    };
    let is_equal = order.map_or(found == expected, Ordering::is_eq);
    Ok(match (operator, order, found, expected) {
        ("eq", ..) => is_equal,
        ("ne", ..) => !is_equal,
        ("lt", Some(order), ..) => order.is_lt(),
        ("le", Some(order), ..) => order.is_le(),
        ("gt", Some(order), ..) => order.is_gt(),
        ("ge", Some(order), ..) => order.is_ge(),
        ("contains", _, Value::Str(text), Value::Str(part)) => text.contains(part.as_str()),
        ("contains", _, Value::List(items), _) => items.contains(expected),
        ("contains", _, Value::Map(map), _) => map.lookup(expected).is_some(),
        ("data.subdict_match", ..) => {
            found.as_map().is_some_and(|data| Comparison::Glob.finds(data, &expected.text(), ":"))
        }
        _ if operator.contains('.') && cx.has(operator) => {
            cx.call(operator, args![found, expected])?.is_truthy()
        }
        _ => python_holds(
            cx,
            "(__utils__[name] if '.' in name else getattr(operator, name))(found, expected)",
            map! { "name" => operator, "found" => found, "expected" => expected },
        )?,
    })
}

fn python_holds(cx: &Cx, expression: &str, mut variables: Map) -> Result<bool> {
    const PROGRAM: &str = "import operator, sys, time\ndef run(): return bool(eval(__expression__))";
    variables.insert("__expression__", expression);
    let verdict = cx.runtime.render_python(cx, Path::new("<loop>"), PROGRAM, &variables);
    // The place would be in our own two lines.
    verdict.map(|it| it.is_truthy()).map_err(|error| Error { location: None, ..error })
}
