//! Defines and calls macros.

use std::sync::Arc;

use super::scope::Frame;
use super::{Engine, Native};
use crate::bail;
use crate::error::Result;
use crate::jinja::builtins::Args;
use crate::jinja::limits::Level;
use crate::jinja::object::{Dict, Obj};
use crate::jinja::syntax::ast::Macro;

/// A macro with the variables around its definition.
pub struct Closure {
    pub definition: Arc<Macro>,
    frame: Frame,
}

impl Closure {
    pub(super) fn object(definition: &Arc<Macro>, frame: &Frame) -> Obj {
        Native::Macro(Self { definition: definition.clone(), frame: frame.clone() }).into()
    }

    pub fn attribute(&self, name: &str) -> Option<Obj> {
        let definition = &self.definition;
        Some(match name {
            "name" => Obj::Str(definition.name.clone()),
            "arguments" => Obj::tuple(
                definition.parameters.iter().map(|(name, _)| Obj::Str(name.clone())).collect::<Vec<_>>(),
            ),
            "catch_varargs" => definition.varargs.into(),
            "catch_kwargs" => definition.kwargs.into(),
            "caller" => definition.caller.into(),
            _ => return None,
        })
    }
}

impl Engine<'_> {
    pub(super) fn define(&self, definition: &Arc<Macro>, frame: &Frame) {
        frame.scope.set(definition.name.clone(), Closure::object(definition, frame));
        self.cyclic.borrow_mut().push(frame.scope.clone());
    }

    pub(super) fn call_macro(&self, closure: &Closure, args: Args) -> Result<Obj> {
        let _level = Level::enter()?;
        let frame = closure.frame.inner();
        self.bind(&closure.definition, args, &frame)?;
        let text = self.capture(&closure.definition.body, &frame)?.into();
        Ok(if closure.definition.escaped { Obj::Markup(text) } else { Obj::Str(text) })
    }

    fn bind(&self, definition: &Macro, mut args: Args, frame: &Frame) -> Result<()> {
        let Macro { name, parameters, .. } = definition;
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        let mut omitted = Vec::new();
        for (parameter, default) in parameters {
            match positional.next().or_else(|| args.take(parameter)) {
                Some(value) => frame.scope.set(parameter.clone(), value),
                None => omitted.push((parameter, default)),
            }
        }
        if definition.caller {
            let absent = || self.missing(format!("the macro '{name}' was not called from a call block"));
            frame.scope.set("caller".into(), args.take("caller").unwrap_or_else(absent));
        }
        if definition.varargs {
            frame.scope.set("varargs".into(), Obj::tuple(positional.collect::<Vec<_>>()));
        } else if positional.len() > 0 {
            bail!("the macro '{name}' takes no more than {} argument(s)", parameters.len());
        }
        if definition.kwargs {
            frame.scope.set("kwargs".into(), Dict::from_iter(args.keywords).into());
        } else if let Some((keyword, _)) = args.keywords.first() {
            bail!("the macro '{name}' has no parameter '{keyword}', or was given it twice");
        }
        // Defaults come last, because they may name any other parameter.
        for (parameter, default) in omitted {
            let value = match default {
                Some(default) => self.eval(default, frame)?,
                None => self.missing(format!("the macro '{name}' was not given '{parameter}'")),
            };
            frame.scope.set(parameter.clone(), value);
        }
        Ok(())
    }
}
