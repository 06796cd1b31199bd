//! How a built-in state is judged before it runs, and in place of running.

use lang::error::Result;
use lang::value::{Map, Value};

use super::global::{holds_slot, is_slot};
use super::{Args, Arguments, Binder, Cx, Parameters, Review};

/// Gives nothing for arguments that do not bind, which the state itself reports.
type Test = Box<dyn Fn(&Cx, &Map) -> Option<Result<()>> + Send + Sync>;

/// Binds a state's arguments, only to see whether they do.
pub(super) type Bind = fn(&mut Binder) -> Result<()>;

pub(super) struct Check {
    parameters: Parameters,
    test: Test,
    /// A run makes it too, before the state's body.
    is_for_runs: bool,
}

fn binder(parameters: Parameters, keywords: &Map) -> Binder {
    Binder::new(parameters, Args { positional: Vec::new(), keywords: keywords.clone() })
}

impl Check {
    pub fn new<A: Arguments + 'static>(test: fn(&Cx, A) -> Result<()>, is_for_runs: bool) -> Self {
        let test =
            move |cx: &Cx, given: &Map| Some(test(cx, A::bind(&mut binder(A::PARAMETERS, given)).ok()?));
        Self { parameters: A::PARAMETERS, test: Box::new(test), is_for_runs }
    }

    pub fn before_run(&self, cx: &Cx, keywords: &Map) -> Result<()> {
        self.is_for_runs.then(|| (self.test)(cx, keywords)).flatten().unwrap_or(Ok(()))
    }

    fn reads(&self, argument: &str) -> bool {
        self.parameters.iter().any(|it| it.stars() == 2 || it.is_named(argument))
    }
}

/// Notes each argument that does not bind, and then what the checks make of the others.
pub(super) fn review(
    cx: &Cx,
    review: &Review,
    (parameters, bind): (Parameters, Bind),
    checks: &[Check],
    mut keywords: Map,
) {
    let with_slots = keywords.iter().filter(|(_, value)| holds_slot(value));
    let unknown: Vec<String> = with_slots.map(|(key, _)| key.to_string()).collect();
    let is_required = |key: &Value| parameters.iter().any(|it| it.is_required() && it.is_named(&key.text()));
    keywords.retain(|key, value| !is_slot(value) || is_required(key));
    loop {
        let mut binder = binder(parameters, &keywords);
        let Err(error) = bind(&mut binder) else { break };
        let parameter = binder.latest();
        if !unknown.iter().any(|key| parameter.is_named(key)) {
            review.notes().errors.push(error);
        }
        if keywords.remove(parameter.name()).is_none() || parameter.is_required() {
            break;
        }
    }
    for check in checks {
        // It is made all the same, for the templates that it renders.
        let outcome = (check.test)(cx, &keywords);
        if !unknown.iter().any(|key| check.reads(key)) {
            review.note(outcome.unwrap_or(Ok(())));
        }
    }
}
