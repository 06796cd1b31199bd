//! The arguments of a call within a template, and their binding to parameters by Python's rules.

use std::sync::Arc;

use super::prelude::*;
use crate::jinja::syntax::ast::Name;

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Obj>,
    pub keywords: Vec<(Name, Obj)>,
}

/// A parameter, and its argument if one was given.
pub struct Arg(&'static str, Option<Obj>);

impl Args {
    pub fn of(positional: impl Into<Vec<Obj>>) -> Self {
        Self { positional: positional.into(), keywords: Vec::new() }
    }

    pub fn add_keyword(&mut self, name: Name, value: Obj) -> Result<()> {
        if self.keywords.iter().any(|(known, _)| *known == name) {
            bail!("the argument '{name}' is given twice");
        }
        self.keywords.push((name, value));
        Ok(())
    }

    pub fn add_keywords(&mut self, dict: &Obj) -> Result<()> {
        let (dict, earlier) = (dict.dict()?, std::mem::take(&mut self.keywords));
        // A dict's keys differ from one another, so only those written out need a check.
        for (name, value) in dict.pairs() {
            self.keywords.push((name.str()?.into(), value));
        }
        let count = earlier.len();
        earlier.into_iter().try_for_each(|(name, value)| self.add_keyword(name, value))?;
        self.keywords.rotate_right(count);
        Ok(())
    }

    /// Removes a keyword argument.
    pub fn take(&mut self, name: &str) -> Option<Obj> {
        let place = self.keywords.iter().position(|(known, _)| **known == *name)?;
        Some(self.keywords.remove(place).1)
    }

    /// Removes the first positional argument.
    pub fn shift(&mut self) -> Option<Obj> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    /// The argument of the parameter with this place and name.
    pub fn find(&self, place: usize, name: &str) -> Option<&Obj> {
        self.positional.get(place).or_else(|| Some(&self.keywords.iter().find(|(it, _)| **it == *name)?.1))
    }

    pub fn find_mut(&mut self, place: usize, name: &str) -> Option<&mut Obj> {
        let by_name = self.keywords.iter_mut().find(|(it, _)| **it == *name).map(|(_, value)| value);
        self.positional.get_mut(place).or(by_name)
    }

    pub fn bind<const N: usize>(mut self, parameters: [&'static str; N]) -> Result<[Arg; N]> {
        let mut positional = std::mem::take(&mut self.positional).into_iter();
        let bound = parameters.map(|name| Arg(name, positional.next().or_else(|| self.take(name))));
        if positional.len() > 0 {
            bail!("expected no more than {N} argument(s), found {}", N + positional.len());
        }
        self.only_positional().map(|_| bound)
    }

    pub fn only_positional(self) -> Result<Vec<Obj>> {
        match self.keywords.first() {
            Some((name, _)) => bail!("the argument '{name}' is unknown, or is given twice"),
            None => Ok(self.positional),
        }
    }

    pub fn none(self) -> Result<()> {
        self.bind([]).map(drop)
    }

    pub fn one(self, parameter: &'static str) -> Result<Obj> {
        self.optional(parameter)?.needed()
    }

    pub fn optional(self, parameter: &'static str) -> Result<Arg> {
        self.bind([parameter]).map(|[argument]| argument)
    }

    /// The only argument, under whatever name.
    pub fn single(mut self) -> Result<Obj> {
        self.positional.extend(self.keywords.drain(..).map(|(_, value)| value));
        let found = self.positional.len();
        self.positional
            .pop()
            .filter(|_| found == 1)
            .with_context(|| format!("expected 1 argument, found {found}"))
    }
}

impl Arg {
    pub fn needed(self) -> Result<Obj> {
        self.1.with_context(|| format!("the argument '{}' is missing", self.0))
    }

    pub fn passed(self) -> Option<Obj> {
        self.1
    }

    pub fn or(self, default: impl Into<Obj>) -> Obj {
        self.1.unwrap_or_else(|| default.into())
    }

    /// The argument, unless it is missing or `None`.
    pub fn given(self) -> Option<Obj> {
        self.1.filter(|value| !value.is_none())
    }

    pub fn flag(self, default: bool) -> Result<bool> {
        self.1.map_or(Ok(default), |value| value.truth())
    }

    pub fn int(self, default: i128) -> Result<i128> {
        self.given().map_or(Ok(default), |value| value.int())
    }

    /// A width or the like. Less than nothing is nothing.
    pub fn size(self, default: usize) -> Result<usize> {
        Ok(self.int(default as i128)?.max(0).try_into().unwrap_or(usize::MAX))
    }

    /// How often to do something at most. A negative number sets no limit.
    pub fn limit(self) -> Result<usize> {
        Ok(self.int(-1)?.try_into().unwrap_or(usize::MAX))
    }

    pub fn str(self, default: &str) -> Result<Arc<str>> {
        self.given().map_or(Ok(default.into()), |value| value.str().map(Arc::from))
    }
}
