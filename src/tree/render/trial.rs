//! Renders a state's template for `check`, and tells a fault of the tree from one that a run may not meet.

use std::cell::RefCell;
use std::rc::Rc;

use lang::error::{Error, ErrorKind, Result};
use lang::value::{Map, Value};

use super::{Source, jinja, limited};
use crate::function::review::{Cause, TemplateFault};
use crate::function::{Args, Cx, Review, holds_slot, is_slot};

/// How many undefined names and missing functions are looked for in one template.
const MOST_FAULTS: usize = 10;

/// Stands between a template and the functions that it calls.
#[derive(Default)]
pub struct Watch {
    /// Some values are made up or left out, and must reach nothing that acts on the machine.
    is_guarded: bool,
    /// Missing functions that have been reported, and now return an empty text.
    stand_ins: Vec<String>,
    /// The last function that looked at the machine and failed or found nothing.
    miss: RefCell<Option<String>>,
}

impl Watch {
    pub fn stands_in(&self, function: &str) -> bool {
        self.stand_ins.iter().any(|it| it == function)
    }

    pub fn call(&self, cx: &Cx, function: &str, args: Args) -> Result<Value> {
        if self.stands_in(function) {
            return Ok("".into());
        }
        if cx.runtime.is_pure(cx, function) {
            return cx.call(function, args);
        }
        if self.is_guarded {
            return Err(Review::unknowable());
        }
        cx.runtime.take_retcode();
        let outcome = cx.call(function, args);
        let has_missed = match &outcome {
            Ok(value) => !value.is_truthy() || cx.runtime.take_retcode() != 0,
            Err(error) => error.kind != ErrorKind::Usage && !is_mistake(error),
        };
        if has_missed {
            self.miss.replace(Some(function.to_owned()));
        }
        outcome
    }
}

/// Whether a function failed for a mistake in its Python, or in a template that it renders.
fn is_mistake(error: &Error) -> bool {
    ["TypeError", "NameError", "AttributeError", "' is undefined"].iter().any(|it| error.message.contains(it))
}

/// What a template asked for and did not get.
enum Lack {
    Name(String),
    Function(String),
}

impl Lack {
    fn of(error: &Error) -> Option<Self> {
        let quoted = |before, after| {
            let (name, _) = error.message.strip_prefix(before)?.split_once(after)?;
            (!name.contains('\'')).then(|| name.to_owned())
        };
        let function = || quoted("the function '", "' is not available").map(Self::Function);
        quoted("'", "' is undefined").map(Self::Name).or_else(function)
    }
}

/// Never fails, so that a state's further templates are tried too. What slots would give is left undefined.
pub fn text(cx: &Cx, review: &Review, engine: &str, source: &Source, given: &Map) -> String {
    let cx = &cx.with(|frame| frame.review = None);
    let mut variables = given.clone();
    variables.retain(|_, value| !holds_slot(value));
    let sought = review.notes().sought.clone();
    let outcome = match sought {
        Some(mut sought) if sought.path == source.path => {
            variables.extend(&sought.variables);
            sought.rendered = Some(super::text(cx, engine, source, &variables));
            review.notes().sought = Some(sought);
            Err(Vec::new())
        }
        Some(_) => Err(Vec::new()),
        None => {
            let in_state = cx.frame.low.iter().flat_map(Map::values).any(holds_slot);
            let trial = Trial { cx, source, given, has_slots: in_state || variables.len() < given.len() };
            if engine == "jinja" { trial.jinja(variables) } else { trial.other(engine, &variables) }
        }
    };
    outcome.unwrap_or_else(|faults| {
        let fault = |(error, cause)| TemplateFault { error, template: source.path.clone(), cause };
        review.notes().faults.extend(faults.into_iter().map(fault));
        "\n".to_owned()
    })
}

struct Trial<'a> {
    cx: &'a Cx,
    source: &'a Source,
    given: &'a Map,
    has_slots: bool,
}

type Faults = Vec<(Error, Cause)>;

impl Trial<'_> {
    fn jinja(&self, mut variables: Map) -> Result<String, Faults> {
        let Self { cx, source, .. } = *self;
        jinja::parse(cx, source, &variables).map_err(|error| vec![(error, Cause::Text)])?;
        let (mut faults, mut stand_ins) = (Faults::new(), Vec::new());
        while faults.len() < MOST_FAULTS {
            let is_guarded = self.has_slots || !faults.is_empty();
            let watch = Rc::new(Watch { is_guarded, stand_ins: stand_ins.clone(), ..Watch::default() });
            let render = || jinja::render_watched(cx, source, &variables, Some(watch.clone()));
            let error = match limited(cx, source, render) {
                Ok(text) if faults.is_empty() => return Ok(text),
                Ok(_) => break,
                Err(error) => error,
            };
            let miss = watch.miss.take();
            match Lack::of(&error) {
                Some(Lack::Function(function)) => {
                    stand_ins.push(function);
                    faults.push((error, Cause::Text));
                }
                Some(Lack::Name(name)) if self.may_come_from_slot(&name) => break,
                Some(Lack::Name(name)) if variables.contains(&name) && !faults.is_empty() => break,
                Some(Lack::Name(name)) if miss.is_none() || !self.assigns(&name) => {
                    variables.insert(name, "");
                    faults.push((error, Cause::Text));
                }
                // It may only follow from what was made up.
                _ if is_guarded => break,
                _ => {
                    let miss = miss.filter(|_| self.may_follow_from_call(&error));
                    return Err(vec![(error, miss.map_or(Cause::Data, Cause::Machine))]);
                }
            }
        }
        Err(faults)
    }

    /// Python can't be watched, so its own words must tell whether the machine lacked something.
    fn other(&self, engine: &str, variables: &Map) -> Result<String, Faults> {
        const OF_MACHINE: [&str; 4] =
            ["No such file", "name not found", "No module named", "command not found"];
        super::expect_engine(engine).map_err(|error| vec![(error, Cause::Text)])?;
        if self.has_slots {
            return Err(Vec::new());
        }
        super::text(self.cx, engine, self.source, variables).map_err(|error| {
            let is_of_machine = OF_MACHINE.iter().any(|words| error.message.contains(words));
            vec![(error, if is_of_machine { Cause::Machine("run".into()) } else { Cause::Data })]
        })
    }

    fn may_come_from_slot(&self, name: &str) -> bool {
        let is_whole_slot =
            |key| self.cx.frame.low.as_ref().and_then(|low| low.get(key)).is_some_and(is_slot);
        self.given.get(name).is_some_and(holds_slot) || is_whole_slot("context") || is_whole_slot("defaults")
    }

    /// Whether a tag of the template gives this name a value.
    fn assigns(&self, name: &str) -> bool {
        let text = &self.source.text;
        ["set ", "for ", "with ", "macro ", " as ", "import "].iter().any(|keyword| {
            text.split(keyword).skip(1).any(|rest| {
                let targets = rest.split(['=', '%', '\n']).next().unwrap_or_default();
                words(targets.split(" in ").next().unwrap_or_default()).any(|word| word == name)
            })
        })
    }

    /// A line that neither calls a function nor uses a variable of the template's own can't depend on a call.
    fn may_follow_from_call(&self, error: &Error) -> bool {
        let is_here = |file: &str| *file == self.source.path.display().to_string();
        let line = error.location.as_ref().filter(|it| is_here(&it.file)).map(|it| it.line);
        let Some(text) = line.and_then(|line| self.source.text.lines().nth(line.checked_sub(1)?)) else {
            return true;
        };
        words(text).any(|word| word == "salt" || word == "raise" || self.assigns(word))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
