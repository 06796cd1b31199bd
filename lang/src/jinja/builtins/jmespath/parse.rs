//! Parses a JMESPath query, by the binding power of its operators.

use super::Query;
use crate::bail;
use crate::error::{Context, Result};
use crate::jinja::syntax::ast::Comparison;
use crate::value::Value;

/// Each step may make the tree one deeper, so this bounds the stack of the search too.
const MAX_STEPS: usize = 150;

const FLATTEN: u8 = 9;
/// An operator weaker than this ends a projection.
const PROJECTION: u8 = 10;
const STAR: u8 = 20;
const FILTER: u8 = 21;
const DOT: u8 = 40;
const NOT: u8 = 45;

const OPERATORS: [(&str, u8); 13] = [
    ("||", 2),
    ("|", 1),
    ("&&", 3),
    ("==", 5),
    ("!=", 5),
    ("<=", 5),
    (">=", 5),
    ("<", 5),
    (">", 5),
    ("[]", FLATTEN),
    ("[?", FILTER),
    (".", DOT),
    ("[", 55),
];

pub fn query(text: &str) -> Result<Query> {
    let mut parser = Parser { rest: text.trim_start(), steps: 0 };
    let query = parser
        .expression(0)
        .and_then(|query| if parser.rest.is_empty() { Ok(query) } else { parser.stuck() });
    query.with_context(|| format!("bad query '{text}'"))
}

fn then(first: Query, second: Query) -> Query {
    Query::Then([first, second].into())
}

struct Parser<'t> {
    rest: &'t str,
    steps: usize,
}

impl<'t> Parser<'t> {
    fn stuck<T>(&self) -> Result<T> {
        if self.rest.is_empty() { bail!("it ends too early") } else { bail!("unexpected '{}'", self.rest) }
    }

    fn take(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn take_while(&mut self, wanted: fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(|letter| !wanted(letter)).unwrap_or(self.rest.len()))
    }

    fn skip(&mut self, mark: &str) -> bool {
        self.rest.starts_with(mark) && !self.take(mark.len()).is_empty()
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if self.skip(mark) { Ok(()) } else { self.stuck() }
    }

    fn operator(&self) -> Option<(&'static str, u8)> {
        OPERATORS.into_iter().find(|(mark, _)| self.rest.starts_with(mark))
    }

    fn step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS { bail!("it has more than the limit of {MAX_STEPS} steps") } else { Ok(()) }
    }

    fn expression(&mut self, power: u8) -> Result<Query> {
        self.step()?;
        let mut left = self.operand()?;
        while let Some((mark, own_power)) = self.operator().filter(|(_, own_power)| *own_power > power) {
            self.step()?;
            left = match mark {
                "[]" | "[?" | "[" => then(left, self.bracket()?),
                _ => self.binary(left, mark, own_power)?,
            };
        }
        Ok(left)
    }

    fn binary(&mut self, left: Query, mark: &str, power: u8) -> Result<Query> {
        self.skip(mark);
        let pair = [left, self.expression(power)?].into();
        Ok(match mark {
            "." | "|" => Query::Then(pair),
            "||" => Query::Or(pair),
            "&&" => Query::And(pair),
            "==" => Query::Compare(Comparison::Equal, pair),
            "!=" => Query::Compare(Comparison::NotEqual, pair),
            "<=" => Query::Compare(Comparison::LessOrEqual, pair),
            ">=" => Query::Compare(Comparison::GreaterOrEqual, pair),
            "<" => Query::Compare(Comparison::Less, pair),
            _ => Query::Compare(Comparison::Greater, pair),
        })
    }

    fn operand(&mut self) -> Result<Query> {
        let Some(first) = self.rest.chars().next() else { return self.stuck() };
        if "@*!&({".contains(first) {
            self.take(1);
        }
        Ok(match first {
            '@' => Query::Current,
            '*' => self.projection(Query::Values, STAR)?,
            '!' => Query::Not(self.expression(NOT)?.into()),
            '&' => Query::Reference(self.expression(0)?.into()),
            '(' => (self.expression(0)?, self.expect(")")?).0,
            '{' => Query::Dict(
                self.list("}", |it| Ok((it.name()?, it.expect(":").and_then(|()| it.expression(0))?)))?,
            ),
            '[' => self.bracket()?,
            '\'' => Query::Literal(self.quoted('\'')?.replace("\\'", "'").into()),
            '`' => {
                let json = self.quoted('`')?.replace("\\`", "`");
                Query::Literal(crate::json::load(&json, "").unwrap_or_else(|_| json.trim_start().into()))
            }
            _ => match self.name()? {
                name if self.skip("(") => Query::Call(name, self.list(")", |it| it.expression(0))?),
                name => Query::Field(name),
            },
        })
    }

    /// The text between a pair of quotes, with its escapes still in it.
    fn quoted(&mut self, quote: char) -> Result<&'t str> {
        let mut escaped = false;
        let closes = |letter| {
            let closes = letter == quote && !escaped;
            escaped = letter == '\\' && !escaped;
            closes
        };
        let length = self.rest[1..].find(closes).context("a quote is never closed")?;
        Ok(&self.take(length + 2)[1..=length])
    }

    fn name(&mut self) -> Result<String> {
        if self.rest.starts_with('"') {
            let name = crate::json::load(&format!("\"{}\"", self.quoted('"')?), "");
            return name.ok().as_ref().map(Value::to_string).context("a quoted name has a bad escape");
        }
        match self.take_while(|letter| letter == '_' || letter.is_ascii_alphanumeric()) {
            "" => self.stuck(),
            name => Ok(name.into()),
        }
    }

    fn list<T>(&mut self, closer: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.skip(closer) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bracket(&mut self) -> Result<Query> {
        if self.skip("[]") {
            return self.projection(Query::Flatten, FLATTEN);
        }
        if self.skip("[*]") {
            return self.projection(Query::Current, STAR);
        }
        if self.skip("[?") {
            let condition = (self.expression(0)?, self.expect("]")?).0;
            return self.projection(Query::Filter(condition.into()), FILTER);
        }
        self.skip("[");
        let numeric = |letter: char| letter == '-' || letter.is_ascii_digit();
        if !self.rest.starts_with(|letter| letter == ':' || numeric(letter)) {
            return self.list("]", |parser| parser.expression(0)).map(Query::List);
        }
        let start = self.take_while(numeric).parse().ok();
        if let Some(place) = start.filter(|_| self.skip("]")) {
            return Ok(Query::Index(place));
        }
        let mut bound = || self.skip(":").then(|| self.take_while(numeric).parse().ok()).flatten();
        let slice = Query::Slice([start, bound(), bound()]);
        self.expect("]").and_then(|()| self.projection(slice, STAR))
    }

    /// Applies what follows to each item that `items` gives.
    fn projection(&mut self, items: Query, power: u8) -> Result<Query> {
        let each = if self.operator().is_some_and(|(_, next_power)| next_power >= PROJECTION) {
            self.skip(".");
            self.expression(power)?
        } else {
            Query::Current
        };
        Ok(then(items, Query::Each(each.into())))
    }
}
