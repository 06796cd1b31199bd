//! Parses tags: Jinja's own, those of its `do` and loop control extensions, and Salt's.

use std::mem;
use std::sync::Arc;

use super::ast::{
    Argument, Binding, Block, Body, Expr, Expression, For, Located, Macro, Name, Statement, Step, Target,
};
use super::expression::{chain, filter_named};
use super::lexer::Token;
use super::parser::Parser;
use super::{Fault, Parsed};

/// The tag whose body is being read, and its line.
#[derive(Clone, Copy)]
struct Opening<'s>(&'s str, usize);

fn through(filter: &str, value: Expr) -> Expr {
    let step = Located { line: value.line, node: Step::Filter(filter_named(filter), Vec::new()) };
    chain(value, vec![step])
}

impl<'s> Parser<'s> {
    /// Reads up to the end of the template or a tag in `ends`, whose name is left as the next token.
    pub fn statements(&mut self, ends: &[&str]) -> Parsed<Body> {
        let mut body = Vec::new();
        loop {
            let line = self.line();
            let node = match self.take() {
                Token::Text(text) => Statement::Text(text.replace('\n', &self.dialect.newline)),
                Token::OutputStart => {
                    let value = self.tuple(Self::expression)?;
                    self.close()?;
                    Statement::Output(if self.autoescape { through("escape", value) } else { value })
                }
                Token::TagStart if !ends.iter().any(|end| self.sees(end)) => {
                    let tag = self.word()?;
                    let statement = self.nested(|parser| parser.statement(Opening(tag, line), ends))?;
                    self.close()?;
                    statement
                }
                _ => return Ok(body),
            };
            body.push(Located { line, node });
        }
    }

    /// Reads a tag's body, and the name of the tag that ends it.
    fn body_until(&mut self, Opening(tag, line): Opening, ends: &[&str]) -> Parsed<(Body, &'s str)> {
        self.skip(":");
        self.close()?;
        let body = self.statements(ends)?;
        let unclosed = |_| Fault { line, message: format!("this '{tag}' has no '{}'", ends[0]) };
        Ok((body, self.word().map_err(unclosed)?))
    }

    /// A body that runs apart from any loop around it, so that `break` has no meaning there.
    fn detached_body(&mut self, opening: Opening, end: &str) -> Parsed<Body> {
        let in_loop = mem::replace(&mut self.in_loop, false);
        let (body, _) = self.body_until(opening, &[end])?;
        self.in_loop = in_loop;
        Ok(body)
    }

    fn statement(&mut self, opening: Opening, ends: &[&str]) -> Parsed<Statement> {
        let Opening(tag, line) = opening;
        match tag {
            "if" => self.branches(opening),
            "for" => self.for_loop(opening),
            "set" => self.set(opening),
            "do" => self.tuple(Self::expression).map(Statement::Do),
            "print" => self.expression().map(Statement::Output),
            "with" => self.with(opening),
            "macro" => self.definition(opening),
            "call" => self.call_block(opening),
            "filter" => self.captured(opening, "endfilter", true).map(Statement::Output),
            "block" => self.block(opening),
            "extends" => self.expression().map(Statement::Extends),
            "include" => self.include(),
            "import" | "import_yaml" | "import_json" | "import_text" => self.import(tag),
            "from" => self.import_members(),
            "load_yaml" | "load_json" | "load_text" => self.load(opening),
            "profile" => self.profile(opening),
            "autoescape" => self.autoescape(opening),
            "break" | "continue" if !self.in_loop => Err(self.fault(format!("'{tag}' is outside a loop"))),
            "break" => Ok(Statement::Break),
            "continue" => Ok(Statement::Continue),
            _ => {
                let due =
                    ends.first().map(|end| format!("; the open block needs '{end}'")).unwrap_or_default();
                Err(Fault { line, message: format!("unknown or misplaced tag '{tag}'{due}") })
            }
        }
    }

    fn branches(&mut self, opening: Opening) -> Parsed<Statement> {
        let mut branches = Vec::new();
        loop {
            let condition = self.tuple(Self::or)?;
            let (body, end) = self.body_until(opening, &["endif", "elif", "else"])?;
            branches.push((condition, body));
            match end {
                "elif" => {}
                "else" => return Ok(Statement::If(branches, self.body_until(opening, &["endif"])?.0)),
                _ => return Ok(Statement::If(branches, Vec::new())),
            }
        }
    }

    fn for_loop(&mut self, opening: Opening) -> Parsed<Statement> {
        let target = self.targets()?;
        self.expect("in")?;
        let items = self.tuple(Self::or)?;
        let condition = if self.skip("if") { Some(self.expression()?) } else { None };
        let recursive = self.skip("recursive");
        let (mentioned, in_loop) = (self.mentions.r#loop, mem::replace(&mut self.in_loop, true));
        let (body, end) = self.body_until(opening, &["endfor", "else"])?;
        self.in_loop = in_loop;
        let uses_loop = recursive || self.mentions.r#loop > mentioned;
        let otherwise = if end == "else" { self.body_until(opening, &["endfor"])?.0 } else { Vec::new() };
        Ok(Statement::For(For { target, items, condition, recursive, uses_loop, body, otherwise }.into()))
    }

    fn targets(&mut self) -> Parsed<Target> {
        let first = self.target()?;
        if !self.sees(",") {
            return Ok(first);
        }
        let mut targets = vec![first];
        while self.skip(",") && !self.sees("in") && !self.sees(")") {
            targets.push(self.target()?);
        }
        Ok(Target::Tuple(targets))
    }

    fn target(&mut self) -> Parsed<Target> {
        if self.skip("(") {
            let inner = self.nested(Self::targets)?;
            return self.expect(")").map(|()| inner);
        }
        let name = self.assignable()?;
        Ok(if self.skip(".") { Target::Attribute(name, self.name()?) } else { Target::Name(name) })
    }

    fn assignable(&mut self) -> Parsed<Name> {
        match self.word()? {
            name @ ("true" | "True" | "false" | "False" | "none" | "None") => {
                Err(self.fault(format!("'{name}' is a constant, and can't be assigned to")))
            }
            name => Ok(name.into()),
        }
    }

    fn set(&mut self, opening: Opening) -> Parsed<Statement> {
        let target = self.targets()?;
        if self.skip("=") {
            return Ok(Statement::Set(target, self.tuple(Self::expression)?));
        }
        if !self.at_close() && !self.sees("|") && !self.sees(":") {
            return Err(self.expected("'='"));
        }
        let text = self.captured(opening, "endset", false)?;
        Ok(Statement::Set(target, if self.autoescape { through("safe", text) } else { text }))
    }

    /// Filters and then the body that they apply to. With `bare`, the first filter has no bar before it.
    fn captured(&mut self, opening: Opening, end: &str, mut bare: bool) -> Parsed<Expr> {
        let line = opening.1;
        let mut filters = Vec::new();
        while mem::take(&mut bare) || self.skip("|") {
            filters.push(Located { line, node: self.filter()? });
        }
        Ok(chain(Expr { line, node: Expression::Captured(self.detached_body(opening, end)?) }, filters))
    }

    fn load(&mut self, opening: Opening) -> Parsed<Statement> {
        self.expect("as")?;
        let target = self.targets()?;
        Ok(Statement::Set(target, through(opening.0, self.captured(opening, "endload", false)?)))
    }

    fn profile(&mut self, opening: Opening) -> Parsed<Statement> {
        self.expect("as")?;
        Ok(Statement::Profile(self.expression()?, self.body_until(opening, &["endprofile"])?.0))
    }

    fn with(&mut self, opening: Opening) -> Parsed<Statement> {
        let mut assignments = Vec::new();
        while !self.at_close() {
            if !assignments.is_empty() {
                self.expect(",")?;
            }
            let target = self.targets()?;
            self.expect("=")?;
            assignments.push((target, self.expression()?));
        }
        Ok(Statement::With(assignments, self.body_until(opening, &["endwith"])?.0))
    }

    fn autoescape(&mut self, opening: Opening) -> Parsed<Statement> {
        let Expression::Bool(wanted) = self.expression()?.node else {
            return Err(self.fault("saltern supports only true or false after 'autoescape'"));
        };
        let before = mem::replace(&mut self.autoescape, wanted);
        let (body, _) = self.body_until(opening, &["endautoescape"])?;
        self.autoescape = before;
        Ok(Statement::With(Vec::new(), body))
    }

    fn definition(&mut self, opening: Opening) -> Parsed<Statement> {
        let name = self.assignable()?;
        self.expect("(")?;
        let parameters = self.parameters()?;
        self.macro_body(opening, "endmacro", name, parameters).map(Statement::Macro)
    }

    fn parameters(&mut self) -> Parsed<Vec<(Name, Option<Expr>)>> {
        let mut defaults = false;
        self.separated(")", |parser| {
            let name = parser.assignable()?;
            let default = if parser.skip("=") { Some(parser.expression()?) } else { None };
            if mem::replace(&mut defaults, default.is_some()) && default.is_none() {
                return Err(
                    parser.fault(format!("'{name}' needs a default, as the parameter before it has one"))
                );
            }
            Ok((name, default))
        })
    }

    fn macro_body(
        &mut self,
        opening: Opening,
        end: &str,
        name: Name,
        parameters: Vec<(Name, Option<Expr>)>,
    ) -> Parsed<Arc<Macro>> {
        let before = self.mentions;
        let body = self.detached_body(opening, end)?;
        let implicit = |name: &str| parameters.iter().all(|(parameter, _)| **parameter != *name);
        Ok(Arc::new(Macro {
            varargs: self.mentions.varargs > before.varargs && implicit("varargs"),
            kwargs: self.mentions.kwargs > before.kwargs && implicit("kwargs"),
            caller: self.mentions.caller > before.caller && implicit("caller"),
            escaped: self.autoescape,
            name,
            parameters,
            body,
        }))
    }

    fn call_block(&mut self, opening: Opening) -> Parsed<Statement> {
        let parameters = if self.skip("(") { self.parameters()? } else { Vec::new() };
        let mut call = self.expression()?;
        let last = if let Expression::Chain(_, steps) = &mut call.node { steps.last_mut() } else { None };
        let Some(Located { node: Step::Call(arguments), .. }) = last else {
            return Err(self.fault("'call' needs a call of a macro"));
        };
        let node = Expression::Caller(self.macro_body(opening, "endcall", "caller".into(), parameters)?);
        arguments.push(Argument::Keyword("caller".into(), Expr { line: opening.1, node }));
        Ok(Statement::Output(call))
    }

    fn block(&mut self, opening: Opening) -> Parsed<Statement> {
        let name = self.name()?;
        let (scoped, required) = (self.skip("scoped"), self.skip("required"));
        // A block that overrides this one may use `loop`.
        self.mentions.r#loop += usize::from(scoped);
        let body = self.detached_body(opening, "endblock")?;
        self.skip(&name);
        if self.blocks.insert(name.clone(), Block { body, scoped, required }).is_some() {
            return Err(Fault { line: opening.1, message: format!("the block '{name}' is defined twice") });
        }
        Ok(Statement::Block(name))
    }

    /// `with context` or `without context`, if either is next.
    fn context(&mut self) -> Option<bool> {
        let with = self.skip_pair("with", "context");
        (with || self.skip_pair("without", "context")).then_some(with)
    }

    fn include(&mut self) -> Parsed<Statement> {
        let file = self.expression()?;
        let ignore_missing = self.skip_pair("ignore", "missing");
        Ok(Statement::Include { file, ignore_missing, with_context: self.context().unwrap_or(true) })
    }

    fn import(&mut self, tag: &str) -> Parsed<Statement> {
        let file = self.expression()?;
        self.expect("as")?;
        let name = self.assignable()?;
        let binding = match tag.strip_prefix("import_") {
            Some(format) => Binding::Data(name, filter_named(&format!("load_{format}"))),
            None => Binding::Module(name),
        };
        Ok(Statement::Import { file, binding, with_context: self.context().unwrap_or(false) })
    }

    fn import_members(&mut self) -> Parsed<Statement> {
        let file = self.expression()?;
        self.expect("import")?;
        let mut members = Vec::new();
        let with_context = loop {
            if let Some(with_context) = self.context() {
                break with_context;
            }
            let name = self.assignable()?;
            if name.starts_with('_') {
                return Err(
                    self.fault(format!("'{name}' starts with an underscore, so it can't be imported"))
                );
            }
            members.push((name.clone(), if self.skip("as") { self.assignable()? } else { name }));
            if !self.skip(",") {
                break self.context().unwrap_or(false);
            }
        };
        Ok(Statement::Import { file, with_context, binding: Binding::Members(members) })
    }
}
