//! Parses expressions, from the loosest operator to the tightest.

use super::Parsed;
use super::ast::{Argument, Comparison, Expr, Expression, Located, Named, Operator, Step};
use super::lexer::Token;
use super::parser::Parser;
use crate::jinja::builtins;

pub type Rule<'s> = fn(&mut Parser<'s>) -> Parsed<Expr>;

pub fn chain(subject: Expr, steps: Vec<Located<Step>>) -> Expr {
    if steps.is_empty() {
        return subject;
    }
    Expr { line: subject.line, node: Expression::Chain(subject.into(), steps) }
}

pub fn filter_named(name: &str) -> Named {
    Named { name: name.into(), builtin: builtins::filter(name) }
}

impl<'s> Parser<'s> {
    /// An expression, or several with commas and no brackets.
    pub fn tuple(&mut self, item: Rule<'s>) -> Parsed<Expr> {
        let first = item(self)?;
        if !self.sees(",") {
            return Ok(first);
        }
        let line = first.line;
        let mut items = vec![first];
        while self.skip(",") && !self.at_close() && !self.sees(")") {
            items.push(item(self)?);
        }
        Ok(Expr { line, node: Expression::Tuple(items) })
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| parser.or().and_then(|then| parser.conditional(then)))
    }

    fn conditional(&mut self, then: Expr) -> Parsed<Expr> {
        if !self.skip("if") {
            return Ok(then);
        }
        let condition = self.or()?.into();
        let otherwise = if self.skip("else") { Some(self.expression()?.into()) } else { None };
        let line = then.line;
        let node = Expression::Conditional { condition, then: then.into(), otherwise };
        self.nested(|parser| parser.conditional(Expr { line, node }))
    }

    fn joined(&mut self, word: &str, operand: Rule<'s>, make: fn(Vec<Expr>) -> Expression) -> Parsed<Expr> {
        let first = operand(self)?;
        if !self.sees(word) {
            return Ok(first);
        }
        let line = first.line;
        let mut operands = vec![first];
        while self.skip(word) {
            operands.push(operand(self)?);
        }
        Ok(Expr { line, node: make(operands) })
    }

    /// An expression that leaves a following `if` to its caller.
    pub fn or(&mut self) -> Parsed<Expr> {
        self.joined("or", |parser| parser.joined("and", Self::not, Expression::And), Expression::Or)
    }

    fn not(&mut self) -> Parsed<Expr> {
        let line = self.line();
        if self.skip("not") {
            return Ok(Expr { line, node: Expression::Not(self.nested(Self::not)?.into()) });
        }
        let first = self.sum()?;
        let mut rest = Vec::new();
        while let Some(comparison) = self.comparison() {
            rest.push((comparison, self.sum()?));
        }
        Ok(if rest.is_empty() { first } else { Expr { line, node: Expression::Compare(first.into(), rest) } })
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let comparison = match self.peek() {
            Token::Symbol("==") => Comparison::Equal,
            Token::Symbol("!=") => Comparison::NotEqual,
            Token::Symbol("<") => Comparison::Less,
            Token::Symbol("<=") => Comparison::LessOrEqual,
            Token::Symbol(">") => Comparison::Greater,
            Token::Symbol(">=") => Comparison::GreaterOrEqual,
            Token::Name("in") => Comparison::In,
            _ => return self.skip_pair("not", "in").then_some(Comparison::NotIn),
        };
        self.take();
        Some(comparison)
    }

    fn arithmetic(&mut self, operators: &[Operator], operand: Rule<'s>) -> Parsed<Expr> {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(&operator) = operators.iter().find(|operator| self.skip(operator.symbol())) {
            rest.push((operator, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(Expr { line: first.line, node: Expression::Arithmetic(first.into(), rest) })
    }

    fn sum(&mut self) -> Parsed<Expr> {
        let concat = |parser: &mut Self| parser.joined("~", Self::product, Expression::Concat);
        self.arithmetic(&[Operator::Add, Operator::Subtract], concat)
    }

    fn product(&mut self) -> Parsed<Expr> {
        let operators = [Operator::Multiply, Operator::Divide, Operator::FloorDivide, Operator::Modulo];
        self.arithmetic(&operators, |parser| parser.arithmetic(&[Operator::Power], Self::filtered))
    }

    fn filtered(&mut self) -> Parsed<Expr> {
        let subject = self.unary()?;
        let mut steps = Vec::new();
        loop {
            let line = self.line();
            let node = if self.skip("|") {
                self.filter()?
            } else if self.skip("is") {
                self.test()?
            } else if self.skip("(") {
                Step::Call(self.arguments()?)
            } else {
                return Ok(chain(subject, steps));
            };
            steps.push(Located { line, node });
        }
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let line = self.line();
        let make = match self.peek() {
            Token::Symbol("-") => Expression::Negative,
            Token::Symbol("+") => Expression::Positive,
            _ => return self.postfix(),
        };
        self.take();
        Ok(Expr { line, node: make(self.nested(Self::unary)?.into()) })
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let subject = self.primary()?;
        let mut steps = Vec::new();
        loop {
            let line = self.line();
            let node = if self.skip(".") {
                match self.peek() {
                    Token::Int(_) => Step::Item(self.primary()?),
                    _ => Step::Attribute(self.name()?),
                }
            } else if self.skip("[") {
                self.subscript()?
            } else if self.skip("(") {
                Step::Call(self.arguments()?)
            } else {
                return Ok(chain(subject, steps));
            };
            steps.push(Located { line, node });
        }
    }

    fn subscript(&mut self) -> Parsed<Step> {
        let bound = |parser: &mut Self| {
            if parser.sees(":") || parser.sees("]") {
                Ok(None)
            } else {
                parser.tuple(Self::expression).map(Some)
            }
        };
        let start = bound(self)?;
        let step = if self.skip(":") {
            let stop = bound(self)?;
            Step::Slice([start, stop, if self.skip(":") { bound(self)? } else { None }].into())
        } else {
            Step::Item(start.ok_or_else(|| self.expected("an expression"))?)
        };
        self.expect("]").map(|()| step)
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let line = self.line();
        let node = match self.take() {
            Token::Name("true" | "True") => Expression::Bool(true),
            Token::Name("false" | "False") => Expression::Bool(false),
            Token::Name("none" | "None") => Expression::None,
            Token::Name(name) => self.variable(name),
            Token::Int(number) => Expression::Int(number),
            Token::Float(number) => Expression::Float(number),
            Token::Str(mut text) => {
                while let Token::Str(more) = self.peek() {
                    text.push_str(more);
                    self.take();
                }
                Expression::Str(text.into())
            }
            Token::Symbol("(") if self.skip(")") => Expression::Tuple(Vec::new()),
            Token::Symbol("(") => {
                let inner = self.tuple(Self::expression)?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol("[") => Expression::List(self.separated("]", Self::expression)?),
            Token::Symbol("{") => Expression::Dict(self.separated("}", Self::entry)?),
            other => {
                return Err(super::Fault { line, message: format!("expected an expression, found {other}") });
            }
        };
        Ok(Expr { line, node })
    }

    fn variable(&mut self, name: &str) -> Expression {
        match name {
            "loop" => self.mentions.r#loop += 1,
            "varargs" => self.mentions.varargs += 1,
            "kwargs" => self.mentions.kwargs += 1,
            "caller" => self.mentions.caller += 1,
            _ => {}
        }
        Expression::Variable(name.into())
    }

    fn entry(&mut self) -> Parsed<(Expr, Expr)> {
        let key = self.expression()?;
        self.expect(":")?;
        Ok((key, self.expression()?))
    }

    /// What follows the opening bracket of a call.
    fn arguments(&mut self) -> Parsed<Vec<Argument>> {
        let mut only_named = false;
        self.separated(")", |parser| {
            let argument = if parser.skip("**") {
                Argument::DoubleStar(parser.expression()?)
            } else if parser.skip("*") {
                Argument::Star(parser.expression()?)
            } else if parser.sees_at(1, "=") {
                let name = parser.name()?;
                parser.take();
                Argument::Keyword(name, parser.expression()?)
            } else if only_named {
                return Err(parser.fault("a positional argument can't follow a keyword or * argument"));
            } else {
                return parser.expression().map(Argument::Positional);
            };
            only_named = true;
            Ok(argument)
        })
    }

    fn dotted_name(&mut self) -> Parsed<String> {
        let mut name = self.word()?.to_owned();
        while self.skip(".") {
            name.extend([".", self.word()?]);
        }
        Ok(name)
    }

    pub fn filter(&mut self) -> Parsed<Step> {
        let filter = filter_named(&self.dotted_name()?);
        Ok(Step::Filter(filter, if self.skip("(") { self.arguments()? } else { Vec::new() }))
    }

    fn test(&mut self) -> Parsed<Step> {
        let negated = self.skip("not");
        let name = self.dotted_name()?;
        let arguments = match self.peek() {
            Token::Symbol("(") => {
                self.take();
                self.arguments()?
            }
            Token::Name("else" | "or" | "and") => Vec::new(),
            Token::Name("is") => return Err(self.fault("one test can't directly follow another")),
            Token::Name(_) | Token::Str(_) | Token::Int(_) | Token::Float(_) | Token::Symbol("[" | "{") => {
                vec![Argument::Positional(self.postfix()?)]
            }
            _ => Vec::new(),
        };
        Ok(Step::Test {
            test: Named { builtin: builtins::test(&name), name: name.into() },
            arguments,
            negated,
        })
    }
}
