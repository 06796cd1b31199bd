//! The `test` states.

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.state("nop", nop, "Does nothing. It takes any argument, so others can `use` them.");
    module.state("succeed_without_changes", |cx, args| fixed(cx, args, true, false), "Succeeds.").lenient();
    module
        .state("succeed_with_changes", |cx, args| fixed(cx, args, true, true), "Succeeds with a change.")
        .lenient();
    module
        .state("fail_without_changes", |cx, args| fixed(cx, args, false, false), "Fails.")
        .previews(foresee_failure)
        .lenient();
    module
        .state("fail_with_changes", |cx, args| fixed(cx, args, false, true), "Fails with a change.")
        .previews(foresee_failure)
        .lenient();
    module
        .state("configurable_test_state", configurable, "Reports what its arguments say.")
        .previews(|cx, args| configurable(cx, args).map(drop));
    module
        .state("show_notification", show_notification, "Shows a text as its comment.")
        .previews(|cx, args| show_notification(cx, args).map(drop))
        .lenient();
    module
        .state("check_pillar", check_pillar, "Fails unless pillar keys exist and have the given types.")
        .previews(|cx, args| match check_pillar(cx, args)? {
            state if state.has_failed() => Err(Error::new(state.comment)),
            _ => Ok(()),
        });
    module.state("mod_watch", mod_watch, "Lists the watched states that changed.").lenient();
}

arguments! {
    struct Nop {
        name: Value,
        kwargs: Keywords,
    }

    struct Fixed {
        name: Value,
        /// Takes the place of the usual comment.
        comment: Option<Value>,
    }

    struct Configurable {
        name: Value,
        /// True, False or Random.
        changes: Value = true,
        /// True, False or Random.
        result: Value = true,
        comment: Value = "",
        warnings: Option<Vec<String>>,
        /// Let a false result stand in test mode.
        allow_test_mode_failure: bool = false,
    }

    struct Notification {
        name: Value,
        text: Value,
    }

    struct CheckPillar {
        name: Value,
        present: Option<Vec<String>>,
        boolean: Option<Vec<String>>,
        integer: Option<Vec<String>>,
        string: Option<Vec<String>>,
        listing: Option<Vec<String>>,
        dictionary: Option<Vec<String>>,
        /// List the keys that pass as well.
        verbose: bool = false,
    }

    struct Watch {
        name: Value,
        result: bool = true,
        comment: Value = "Watch statement fired.",
        changes: Option<Value>,
    }
}

fn report(name: Value, result: Option<bool>, comment: &Value) -> StateResult {
    let lines: Vec<_> = comment.as_items().iter().map(Value::text).collect();
    StateResult { extra: map! { "name" => name }, ..StateResult::new(result, lines.join("\n")) }
}

fn pretence(changed: bool) -> Map {
    let change = map! { "old" => "Unchanged", "new" => "Something pretended to change" };
    changed.then_some(("testing", change)).into_iter().collect()
}

fn nop(_: &Cx, Nop { name, kwargs: _shared }: Nop) -> Result<StateResult> {
    Ok(report(name, Some(true), &"Success!".into()))
}

fn fixed(cx: &Cx, args: Fixed, succeeds: bool, changes: bool) -> Result<StateResult> {
    let comment = args.comment.unwrap_or_else(|| if succeeds { "Success!" } else { "Failure!" }.into());
    let result = (!(cx.test() && changes)).then_some(succeeds);
    Ok(report(args.name, result, &comment).with_changes(pretence(changes)))
}

/// A tree refuses a machine with such a state, so it may be meant, and is no error.
fn foresee_failure(cx: &Cx, _: NoArgs) -> Result<()> {
    let is_guard = |key: &Value| {
        ["onlyif", "unless", "creates", "onfail", "onchanges", "prereq"]
            .iter()
            .any(|it| key.text().starts_with(it))
    };
    if let Some(review) = &cx.frame.review
        && !cx.frame.low.iter().flat_map(Map::keys).any(is_guard)
    {
        review.notes().warnings.push("it fails in every run".into());
    }
    Ok(())
}

fn configurable(cx: &Cx, args: Configurable) -> Result<StateResult> {
    let decide = |argument: &str, value: &Value| match value {
        Value::Bool(flag) => Ok(*flag),
        other if other.text().eq_ignore_ascii_case("random") => Ok(super::random(1)? == 1),
        other => {
            Err(Error::usage(format!("'{argument}' must be True, False or Random, not {}", other.repr())))
        }
    };
    let (changes, succeeds) = (decide("changes", &args.changes)?, decide("result", &args.result)?);
    let result = match cx.test() {
        false => Some(succeeds),
        true if args.allow_test_mode_failure && args.result == Value::Bool(false) => Some(false),
        true => (args.changes == Value::Bool(false)).then_some(true),
    };
    let comment = if cx.test() && !args.comment.is_truthy() { "This is a test".into() } else { args.comment };
    let warnings = args.warnings.unwrap_or_default();
    Ok(StateResult { warnings, changes: pretence(changes), ..report(args.name, result, &comment) })
}

fn show_notification(_: &Cx, Notification { name, text }: Notification) -> Result<StateResult> {
    if !text.is_truthy() {
        return Err(Error::usage("the argument 'text' is empty"));
    }
    Ok(report(name, Some(true), &text))
}

fn check_pillar(cx: &Cx, args: CheckPillar) -> Result<StateResult> {
    let groups = [
        (args.present, None),
        (args.boolean, Some(Value::Bool(true))),
        (args.integer, Some(Value::Int(0))),
        (args.string, Some("".into())),
        (args.listing, Some(Value::List(Vec::new()))),
        (args.dictionary, Some(Map::new().into())),
    ];
    let checks: Vec<_> = (groups.iter())
        .flat_map(|(keys, sample)| keys.iter().flatten().map(|key| (key, sample.as_ref().map(Value::kind))))
        .collect();
    if checks.is_empty() {
        return Err(Error::usage("no pillar key is given to check"));
    }
    let mut state = report(args.name, Some(true), &Value::Null);
    for (key, wanted) in checks {
        let found = cx.pillar_at(key, ":")?.filter(|value| !value.is_null()).map(|value| value.kind());
        let (passes, finding) = match (found, wanted) {
            (None, _) => (false, "missing".to_owned()),
            (Some(found), Some(wanted)) if found != wanted => (false, format!("not {wanted} but {found}")),
            (Some(found), _) => (true, found.to_owned()),
        };
        if !passes {
            state.result = Some(false);
        }
        if !passes || args.verbose {
            state.note(&format!("Pillar key \"{key}\" is {finding}."));
        }
    }
    Ok(state)
}

fn mod_watch(cx: &Cx, args: Watch) -> Result<StateResult> {
    let changes = match args.changes {
        Some(Value::Map(changes)) => changes,
        Some(Value::Bool(false)) => Map::new(),
        _ => map! { "Requisites with changes" => changed_requisites(&cx.whole_low()?) },
    };
    Ok(report(args.name, Some(args.result), &args.comment).with_changes(changes))
}

/// "module: id" of each watched state that reported changes. The engine lists no others.
fn changed_requisites(low: &Map) -> Vec<String> {
    let watched = low.traverse("__reqs__:watch", ":");
    let label = |chunk: &Value| {
        let id = chunk.get("__id__")?.text();
        let secret_name = chunk.get("name").filter(|_| chunk.get("no_log").is_some_and(Value::is_truthy));
        let id = secret_name.map_or(&*id, |name| crate::job::secret::public_id(&id, name));
        Some(format!("{}: {id}", chunk.get("state")?))
    };
    watched.map(Value::as_items).unwrap_or_default().iter().filter_map(label).collect()
}
