//! How a built-in module declares its functions, and how one of them is invoked.

use std::borrow::Cow;

use lang::error::{Error, Result};
use lang::value::{Map, Value};

use super::checks::{self, Bind, Check};
use super::{
    Args, Arguments, Binder, Cx, Kind, ParameterInfo, Parameters, Review, StateFacts, StateResult, StateRun,
};

/// A function's body with its own types hidden. A closure would bring two more copies of each into the program.
trait Run<T>: Send + Sync {
    fn run(&self, cx: &Cx, binder: &mut Binder) -> Result<T>;
}

impl<A: Arguments, R: Into<T>, T> Run<T> for fn(&Cx, A) -> Result<R> {
    fn run(&self, cx: &Cx, binder: &mut Binder) -> Result<T> {
        self(cx, bind(binder)?).map(Into::into)
    }
}

enum Body {
    Value(Box<dyn Run<Value>>),
    State(Box<dyn Run<StateResult>>, Bind),
}

/// What a function accepts.
pub struct Signature {
    pub parameters: Parameters,
    /// Arguments that Salt acts on and saltern refuses.
    pub unsupported: &'static [&'static str],
    lenient: bool,
}

/// Where a function works. Elsewhere it is missing, and so the fallback may serve it.
#[derive(Clone, Copy, PartialEq)]
pub enum Systems {
    All,
    Windows,
    Unix,
    Linux,
}

impl Systems {
    pub fn include_this_one(self) -> bool {
        match self {
            Self::All => true,
            Self::Windows => cfg!(windows),
            Self::Unix => cfg!(unix),
            Self::Linux => cfg!(target_os = "linux"),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::All => "all systems",
            Self::Windows => "Windows",
            Self::Unix => "Linux and macOS",
            Self::Linux => "Linux",
        }
    }
}

pub struct Function {
    pub kind: Kind,
    pub name: &'static str,
    pub doc: &'static str,
    pub signature: Signature,
    /// Those of a state that differs from the others of its module.
    pub facts: Option<Box<StateFacts>>,
    pub state_run: Option<&'static StateRun>,
    pub secrecy: Secrecy,
    /// That of a state that differs from the others of its module.
    pub undo: Option<Undo>,
    pub systems: Systems,
    body: Body,
    checks: Vec<Check>,
}

/// What of a call is masked beyond the usual.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    Usual,
    Arguments,
    Result,
}

/// What an undo can do about the changes of a module's states.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Undo {
    /// It puts back any files that they wrote, and lists each state as one that it can't undo.
    #[default]
    Partial,
    /// They record all that they change, or tell what they don't.
    Whole,
    /// Whatever they report, they leave the machine as it is.
    Needless,
}

/// The functions of one Salt module, of all kinds.
#[derive(Default)]
pub struct Module {
    pub functions: Vec<Function>,
    /// These hold for each of its states that has none of its own.
    pub state_facts: StateFacts,
    /// A custom file with the module's name hides all of it, as it hides Salt's file of that name. For these
    /// kinds Salt's file is named otherwise (`cmdmod.py`, `aptpkg.py`), so the custom one only adds and overrides.
    pub survives_namesake: &'static [Kind],
    /// Execution functions that change nothing, and read only their arguments, the tree, the config, the grains
    /// and the pillar. `check` takes any other to depend on the machine.
    pub pure: &'static [&'static str],
    /// Salt's files for this module that it stands in for, by which `providers` may name it.
    pub providers: &'static [&'static str],
    /// A module whose functions come before its own on Windows, where Salt gives them other arguments.
    pub on_windows: Option<&'static str>,
    pub undo: Undo,
}

impl Module {
    pub fn find(&self, kind: Kind, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.kind == kind && function.name == name)
    }

    pub fn function<A: Arguments + 'static, R: Into<Value> + 'static>(
        &mut self,
        name: &'static str,
        body: fn(&Cx, A) -> Result<R>,
        doc: &'static str,
    ) -> &mut Function {
        self.add(Kind::Execution, name, doc, A::PARAMETERS, Body::Value(Box::new(body)))
    }

    pub fn runner<A: Arguments + 'static, R: Into<Value> + 'static>(
        &mut self,
        name: &'static str,
        body: fn(&Cx, A) -> Result<R>,
        doc: &'static str,
    ) -> &mut Function {
        let function = self.function(name, body, doc);
        function.kind = Kind::Runner;
        function
    }

    /// An error from `body` fails the state and becomes its comment. A state named `mod_watch` is called when
    /// a watched state changed, with the watcher's arguments and `sfun`, the watcher's own function.
    pub fn state<A: Arguments + 'static>(
        &mut self,
        name: &'static str,
        body: fn(&Cx, A) -> Result<StateResult>,
        doc: &'static str,
    ) -> &mut Function {
        let body = Body::State(Box::new(body), |binder| A::bind(binder).map(drop));
        self.add(Kind::State, name, doc, A::PARAMETERS, body)
    }

    /// The functions that `register` adds work only on these systems.
    pub fn only_on(&mut self, systems: Systems, register: fn(&mut Self)) {
        let first = self.functions.len();
        register(self);
        self.functions[first..].iter_mut().for_each(|function| function.systems = systems);
    }

    fn add(
        &mut self,
        kind: Kind,
        name: &'static str,
        doc: &'static str,
        parameters: Parameters,
        body: Body,
    ) -> &mut Function {
        let signature = Signature { parameters, unsupported: &[], lenient: false };
        self.functions.push_mut(Function {
            kind,
            name,
            doc,
            signature,
            facts: None,
            state_run: None,
            secrecy: Secrecy::Usual,
            undo: None,
            systems: Systems::All,
            body,
            checks: Vec::new(),
        })
    }
}

fn bind<A: Arguments>(binder: &mut Binder) -> Result<A> {
    let arguments = A::bind(binder)?;
    binder.finish().map(|()| arguments)
}

/// Binds keywords that a function collected to a second struct. Unknown ones give a warning.
pub fn bind_keywords<A: Arguments>(
    function: &str,
    keywords: Map,
    unsupported: &'static [&'static str],
) -> Result<A> {
    let signature = Signature { parameters: A::PARAMETERS, unsupported, lenient: true };
    signature.check(function, &keywords)?.iter().for_each(|warning| tracing::warn!("{warning}"));
    bind(&mut Binder::new(A::PARAMETERS, Args { positional: Vec::new(), keywords }))
}

impl Function {
    /// An unknown keyword is a warning, not an error: for functions that take `**kwargs` in Salt.
    pub fn lenient(&mut self) -> &mut Self {
        self.signature.lenient = true;
        self
    }

    /// Names the arguments that Salt acts on and saltern does not. Giving one a true value is an error.
    pub fn unsupported(&mut self, names: &'static [&'static str]) -> &mut Self {
        self.signature.unsupported = names;
        self
    }

    /// Gives a state these facts in place of its module's.
    pub fn facts(&mut self, facts: StateFacts) -> &mut Self {
        self.facts = Some(Box::new(facts));
        self
    }

    /// Gives a state a test of its arguments, which `check` makes, and a run makes before the body. It must not
    /// look at the machine. `A` is the state's own struct, or one with some of its fields.
    pub fn validates<A: Arguments + 'static>(&mut self, test: fn(&Cx, A) -> Result<()>) -> &mut Self {
        self.checks.push(Check::new(test, true));
        self
    }

    /// As [`Self::validates`], but only for `check`: it calls those parts of the body that need no machine, such
    /// as the one that renders a template.
    pub fn previews<A: Arguments + 'static>(&mut self, preview: fn(&Cx, A) -> Result<()>) -> &mut Self {
        self.checks.push(Check::new(preview, false));
        self
    }

    /// Marks a function that ends by handing a plan to the supervisor.
    pub fn runs_states(&mut self, run: &'static StateRun) -> &mut Self {
        self.state_run = Some(run);
        self
    }

    /// Says of one state what [`Module::undo`] says of all.
    pub fn undo(&mut self, undo: Undo) -> &mut Self {
        self.undo = Some(undo);
        self
    }

    /// Keeps its arguments out of journals and events.
    pub fn takes_secrets(&mut self) -> &mut Self {
        self.secrecy = Secrecy::Arguments;
        self
    }

    /// Has secrets masked in its result even for the user who called it, as in that of a state run.
    pub fn masks_result(&mut self) -> &mut Self {
        self.secrecy = Secrecy::Result;
        self
    }

    /// The text of `sys.doc`: the signature, the doc string, and what the arguments mean.
    pub fn describe(&self, name: &str) -> String {
        let parameters = self.signature.parameters;
        let listed: Vec<String> = parameters.iter().map(|parameter| parameter.to_string()).collect();
        let mut text = format!("{name}({})\n\n{}\n", listed.join(", "), self.doc);
        for parameter in parameters.iter().filter(|parameter| !parameter.doc().is_empty()) {
            text += &format!("\n{}:{}", parameter.name(), parameter.doc());
        }
        if !self.signature.unsupported.is_empty() {
            text += &format!("\nNot supported: {}", self.signature.unsupported.join(", "));
        }
        if self.systems != Systems::All {
            text += &format!("\nOnly on {}", self.systems.name());
        }
        text.trim_end().to_owned()
    }

    pub fn call(&self, cx: &Cx, args: Args) -> Result<Value> {
        match &self.body {
            Body::Value(body) => body.run(cx, &mut Binder::new(self.signature.parameters, args)),
            Body::State(body, _) => self.run_state(cx, &**body, args).map(|result| result.into_map().into()),
        }
    }

    pub fn call_state(&self, cx: &Cx, keywords: Map) -> Result<StateResult> {
        let Body::State(body, _) = &self.body else {
            return Err(Error::unavailable(format!("'{}' is not a state", self.name)));
        };
        self.run_state(cx, &**body, Args { positional: Vec::new(), keywords })
    }

    fn run_state(&self, cx: &Cx, body: &dyn Run<StateResult>, args: Args) -> Result<StateResult> {
        let parameters = self.signature.parameters;
        let mut named = Cow::Borrowed(&args.keywords);
        for (parameter, value) in parameters.iter().zip(&args.positional) {
            named.to_mut().insert(parameter.name(), value);
        }
        self.checks.iter().try_for_each(|check| check.before_run(cx, &named))?;
        body.run(cx, &mut Binder::new(parameters, args))
    }

    /// Notes all that a state would refuse, without running it.
    pub fn review(&self, cx: &Cx, review: &Review, function: &str, keywords: Map) {
        for (key, value) in &keywords {
            let outcome = self.signature.check(function, &lang::map! { key => value });
            review.note(outcome.map(|warnings| review.notes().warnings.extend(warnings)));
        }
        if let Body::State(_, bind) = self.body {
            checks::review(cx, review, (self.signature.parameters, bind), &self.checks, keywords);
        }
    }
}

impl Signature {
    pub fn takes(&self, name: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.is_named(name))
    }

    /// In the form of Salt's `sys.argspec`, where what is empty or false is null.
    pub fn argspec(&self) -> Map {
        let named = || self.parameters.iter().filter(|parameter| parameter.stars() == 0);
        let defaults = named().skip_while(|it| it.is_required()).map(ParameterInfo::default_value);
        let has_stars = |stars| self.parameters.iter().any(|parameter| parameter.stars() == stars);
        let parts: [(_, Value); _] = [
            ("args", named().map(ParameterInfo::name).collect()),
            ("defaults", defaults.collect()),
            ("varargs", has_stars(1).into()),
            ("kwargs", (self.lenient || has_stars(2)).into()),
        ];
        parts.into_iter().map(|(key, value)| (key, Some(value).filter(Value::is_truthy))).collect()
    }

    /// Refuses arguments by their number and their names, whatever their values turn out to be.
    pub fn expect_to_fit(&self, function: &str, Args { positional, keywords }: &Args) -> Result<()> {
        self.check(function, keywords)?;
        let named = || self.parameters.iter().filter(|parameter| parameter.stars() == 0);
        let spare = positional.len().saturating_sub(named().count());
        if spare > 0 && !self.parameters.iter().any(|parameter| parameter.stars() == 1) {
            return Err(Error::usage(format!("{function} is given {spare} positional argument(s) too many")));
        }
        match named().skip(positional.len()).find(|it| it.is_required() && !keywords.contains(it.name())) {
            Some(missing) => Err(Error::usage(format!("{function} needs the argument '{}'", missing.name()))),
            None => Ok(()),
        }
    }

    /// Refuses keywords that can't be honoured, and returns a warning for each that has no effect.
    pub fn check(&self, function: &str, keywords: &Map) -> Result<Vec<String>> {
        let collects = self.parameters.iter().any(|parameter| parameter.stars() == 2);
        let mut warnings = Vec::new();
        for (key, value) in keywords {
            let key = key.text();
            if self.unsupported.contains(&&*key) {
                if value.is_truthy() {
                    return Err(Error::usage(format!("saltern does not support '{key}' in {function}")));
                }
            } else if !(collects || key.starts_with("__") || self.takes(&key)) {
                let hint = lang::suggest::hint(&key, self.parameters.iter().map(ParameterInfo::name));
                let message = format!("{function} has no argument '{key}'{hint}");
                if !self.lenient {
                    return Err(Error::usage(message));
                }
                warnings.push(message);
            }
        }
        Ok(warnings)
    }
}
