//! Runs statements.

use std::time::Instant;

use super::scope::Frame;
use super::{Engine, Native};
use crate::bail;
use crate::error::Result;
use crate::jinja::limits;
use crate::jinja::object::Obj;
use crate::jinja::syntax::ast::{Body, Expr, Statement, Target};

/// How a body ended.
#[derive(PartialEq)]
pub enum Flow {
    Done,
    Break,
    Continue,
}

impl Engine<'_> {
    pub(super) fn execute(&self, body: &Body, frame: &Frame, out: &mut String) -> Result<Flow> {
        for statement in body {
            match self.statement(&statement.node, frame, out) {
                Ok(Flow::Done) => {}
                Ok(jump) => return Ok(jump),
                Err(error) => return Err(frame.template.locate(error, statement.line)),
            }
        }
        Ok(Flow::Done)
    }

    /// The text that a body makes.
    pub(super) fn capture(&self, body: &Body, frame: &Frame) -> Result<String> {
        let mut out = String::new();
        self.execute(body, frame, &mut out).map(|_| out)
    }

    fn statement(&self, statement: &Statement, frame: &Frame, out: &mut String) -> Result<Flow> {
        let done = match statement {
            Statement::If(branches, otherwise) => {
                return self.execute(self.branch(branches, frame)?.unwrap_or(otherwise), frame, out);
            }
            Statement::For(tag) => return self.run_loop(tag, self.eval(&tag.items, frame)?, 0, frame, out),
            Statement::With(assignments, body) => {
                return self.execute(body, &self.with(assignments, frame)?, out);
            }
            Statement::Profile(label, body) => return self.profile(label, body, frame, out),
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::Text(text) => limits::text(out.len() + text.len()).map(|()| out.push_str(text)),
            Statement::Output(value) => self.eval(value, frame).and_then(|value| value.print(out)),
            Statement::Do(value) => self.eval(value, frame).map(drop),
            Statement::Set(target, value) => {
                self.eval(value, frame).and_then(|value| assign(target, value, frame))
            }
            Statement::Macro(definition) => {
                self.define(definition, frame);
                Ok(())
            }
            Statement::Include { file, with_context, ignore_missing } => {
                self.include(file, *with_context, *ignore_missing, frame, out)
            }
            Statement::Import { file, with_context, binding } => {
                self.import(file, *with_context, binding, frame)
            }
            Statement::Extends(file) => self.extend(file, frame, out.len()),
            Statement::Block(name) => self.place_block(name, frame, out),
        };
        done.map(|()| Flow::Done)
    }

    fn branch<'b>(&self, branches: &'b [(Expr, Body)], frame: &Frame) -> Result<Option<&'b Body>> {
        for (condition, body) in branches {
            if self.holds(condition, frame)? {
                return Ok(Some(body));
            }
        }
        Ok(None)
    }

    fn with(&self, assignments: &[(Target, Expr)], frame: &Frame) -> Result<Frame> {
        let inner = frame.inner();
        for (target, value) in assignments {
            assign(target, self.eval(value, frame)?, &inner)?;
        }
        Ok(inner)
    }

    fn profile(&self, label: &Expr, body: &Body, frame: &Frame, out: &mut String) -> Result<Flow> {
        let (label, began) = (self.eval(label, frame)?.text()?.into_owned(), Instant::now());
        let flow = self.execute(body, frame, out)?;
        tracing::debug!("the profile block '{label}' took {:?}", began.elapsed());
        Ok(flow)
    }
}

pub fn assign(target: &Target, value: Obj, frame: &Frame) -> Result<()> {
    match target {
        Target::Name(name) => frame.scope.set(name.clone(), value),
        Target::Attribute(owner, name) => match &frame.scope.get(owner) {
            Some(Obj::Native(native)) if let Native::Namespace(fields) = &**native => {
                fields.insert(name.clone(), value)?;
            }
            _ => bail!("'{owner}.{name}' can't be set, because '{owner}' is no namespace()"),
        },
        Target::Tuple(targets) => {
            let items = value.items()?;
            if items.len() != targets.len() {
                bail!("expected {} values to unpack, found {}", targets.len(), items.len());
            }
            targets.iter().zip(items).try_for_each(|(target, item)| assign(target, item, frame))?;
        }
    }
    Ok(())
}
