//! Evaluates expressions, and looks up attributes and items in Jinja's order.

use super::macros::Closure;
use super::scope::Frame;
use super::{Engine, Native};
use crate::error::Result;
use crate::jinja::builtins::{self, Args};
use crate::jinja::object::{Dict, Key, Kind, Obj};
use crate::jinja::syntax::ast::{Argument, Comparison, Expr, Expression, Located, Name, Operator, Step};
use crate::{bail, meter};

impl Engine<'_> {
    pub(super) fn eval(&self, expr: &Expr, frame: &Frame) -> Result<Obj> {
        let value = match &expr.node {
            Expression::None => Ok(Obj::None),
            Expression::Bool(flag) => Ok(Obj::Bool(*flag)),
            Expression::Int(number) => Ok(Obj::Int(*number)),
            Expression::Float(number) => Ok(Obj::Float(*number)),
            Expression::Str(text) => Ok(Obj::Str(text.clone())),
            Expression::Variable(name) => self.variable(name, frame),
            Expression::List(items) => self.sequence(Kind::List, items, frame),
            Expression::Tuple(items) => self.sequence(Kind::Tuple, items, frame),
            Expression::Dict(entries) => self.dict(entries, frame),
            Expression::Not(operand) => self.holds(operand, frame).map(|holds| Obj::Bool(!holds)),
            Expression::Negative(operand) => self.signed(-1, operand, frame),
            Expression::Positive(operand) => self.signed(1, operand, frame),
            Expression::And(operands) => self.first_that_is(false, operands, frame),
            Expression::Or(operands) => self.first_that_is(true, operands, frame),
            Expression::Concat(operands) => self.concat(operands, frame),
            Expression::Arithmetic(first, rest) => self.arithmetic(first, rest, frame),
            Expression::Compare(first, rest) => self.compare(first, rest, frame),
            Expression::Conditional { condition, then, otherwise } => {
                let chosen = if self.holds(condition, frame)? { Some(then) } else { otherwise.as_ref() };
                chosen.map_or(Ok(Obj::Blank), |chosen| self.eval(chosen, frame))
            }
            Expression::Chain(subject, steps) => self.chain(subject, steps, frame),
            Expression::Captured(body) => self.capture(body, &frame.inner()).map(Obj::from),
            Expression::Caller(definition) => Ok(Closure::object(definition, frame)),
        };
        value.map_err(|error| frame.template.locate(error, expr.line))
    }

    pub(super) fn holds(&self, condition: &Expr, frame: &Frame) -> Result<bool> {
        self.eval(condition, frame)?.truth().map_err(|error| frame.template.locate(error, condition.line))
    }

    fn sequence(&self, kind: Kind, items: &[Expr], frame: &Frame) -> Result<Obj> {
        Ok(Obj::seq(kind, items.iter().map(|item| self.eval(item, frame)).collect::<Result<Vec<_>>>()?))
    }

    fn dict(&self, entries: &[(Expr, Expr)], frame: &Frame) -> Result<Obj> {
        let entry =
            |(key, value): &(Expr, Expr)| Ok((Key::new(self.eval(key, frame)?)?, self.eval(value, frame)?));
        entries.iter().map(entry).collect::<Result<Dict>>().map(Obj::from)
    }

    fn signed(&self, sign: i128, operand: &Expr, frame: &Frame) -> Result<Obj> {
        let number = self.eval(operand, frame)?;
        number.float().and_then(|_| number.operate(Operator::Multiply, &Obj::Int(sign)))
    }

    /// The first operand of this truth, or else the last, whose truth is not asked for.
    fn first_that_is(&self, truth: bool, operands: &[Expr], frame: &Frame) -> Result<Obj> {
        let mut value = self.eval(&operands[0], frame)?;
        for operand in &operands[1..] {
            if value.truth()? == truth {
                break;
            }
            value = self.eval(operand, frame)?;
        }
        Ok(value)
    }

    fn concat(&self, operands: &[Expr], frame: &Frame) -> Result<Obj> {
        let mut text = String::new();
        operands.iter().try_for_each(|operand| self.eval(operand, frame)?.write(&mut text))?;
        Ok(text.into())
    }

    fn arithmetic(&self, first: &Expr, rest: &[(Operator, Expr)], frame: &Frame) -> Result<Obj> {
        let first = self.eval(first, frame)?;
        rest.iter()
            .try_fold(first, |left, (operator, right)| left.operate(*operator, &self.eval(right, frame)?))
    }

    fn compare(&self, first: &Expr, rest: &[(Comparison, Expr)], frame: &Frame) -> Result<Obj> {
        let mut left = self.eval(first, frame)?;
        for (comparison, right) in rest {
            let right = self.eval(right, frame)?;
            if !left.compare(*comparison, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn chain(&self, subject: &Expr, steps: &[Located<Step>], frame: &Frame) -> Result<Obj> {
        let mut value = self.eval(subject, frame)?;
        for step in steps {
            value = self
                .step(value, &step.node, frame)
                .map_err(|error| frame.template.locate(error, step.line))?;
        }
        Ok(value)
    }

    fn step(&self, value: Obj, step: &Step, frame: &Frame) -> Result<Obj> {
        match step {
            Step::Attribute(name) => self.attribute(&value, name),
            Step::Item(key) => self.item(&value, &self.eval(key, frame)?),
            Step::Slice(bounds) => self.slice(&value, bounds, frame),
            Step::Call(arguments) => self.call(&value, self.arguments(arguments, frame)?),
            Step::Filter(filter, arguments) => {
                filter.apply("filter", self, value, self.arguments(arguments, frame)?)
            }
            Step::Test { test, arguments, negated } => {
                let passed = test.apply("test", self, value, self.arguments(arguments, frame)?)?.truth()?;
                Ok((passed != *negated).into())
            }
        }
    }

    fn slice(&self, value: &Obj, bounds: &[Option<Expr>; 3], frame: &Frame) -> Result<Obj> {
        let bound =
            |index: usize| bounds[index].as_ref().map_or(Ok(Obj::None), |bound| self.eval(bound, frame));
        meter::check()?;
        value.slice(&[bound(0)?, bound(1)?, bound(2)?])
    }

    fn arguments(&self, arguments: &[Argument], frame: &Frame) -> Result<Args> {
        let mut args = Args::default();
        for argument in arguments {
            match argument {
                Argument::Positional(value) => args.positional.push(self.eval(value, frame)?),
                Argument::Keyword(name, value) => args.add_keyword(name.clone(), self.eval(value, frame)?)?,
                Argument::Star(values) => args.positional.extend(self.eval(values, frame)?.items()?),
                Argument::DoubleStar(values) => args.add_keywords(&self.eval(values, frame)?)?,
            }
        }
        Ok(args)
    }

    /// `value.name`: a method before an entry.
    pub fn attribute(&self, value: &Obj, name: &Name) -> Result<Obj> {
        let found = match (self.own_attribute(value, name)?, value) {
            (None, Obj::Dict(dict)) => dict.get(&name.clone().into()),
            (found, _) => found,
        };
        found.map_or_else(|| self.absent(value, &Obj::Str(name.clone())), Ok)
    }

    /// `value[key]`: an entry before a method.
    pub fn item(&self, value: &Obj, key: &Obj) -> Result<Obj> {
        let found = match (value.defined()?.index(key)?, key) {
            (None, Obj::Str(name) | Obj::Markup(name)) => self.own_attribute(value, name)?,
            (found, _) => found,
        };
        found.map_or_else(|| self.absent(value, key), Ok)
    }

    /// Python's `getattr`.
    pub fn own_attribute(&self, value: &Obj, name: &Name) -> Result<Option<Obj>> {
        Ok(match (value.defined()?, &**name) {
            (Obj::Native(native), _) => return self.native_attribute(native, name),
            (Obj::Seq(group), "grouper") if group.kind == Kind::Group => group.get(0),
            (Obj::Seq(group), "list") if group.kind == Kind::Group => group.get(1),
            _ => builtins::method(value, name)
                .map(|method| Native::Method(value.clone(), name.clone(), method).into()),
        })
    }

    pub(super) fn absent(&self, value: &Obj, key: &Obj) -> Result<Obj> {
        let (kind, key) = (value.kind(), key.repr()?);
        Ok(self.missing(match value {
            Obj::Blank => bail!("an undefined value has no attribute {key}"),
            Obj::Native(native) if let Native::Module(module) = &**native => {
                format!("{} does not export {key}", module.name)
            }
            Obj::Dict(_) => format!("the dict has no key {key}"),
            _ if key.starts_with(['\'', '"']) => format!("{kind} has no attribute {key}"),
            _ => format!("{kind} has no item {key}"),
        }))
    }
}
