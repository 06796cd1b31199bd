//! The syntax tree. Runs of operators and filters are flat lists, so only real nesting makes it deep.

use std::sync::Arc;

use crate::jinja::builtins::Builtin;

pub type Name = Arc<str>;
pub type Body = Vec<Located<Statement>>;
pub type Expr = Located<Expression>;

pub struct Located<T> {
    pub line: usize,
    pub node: T,
}

pub enum Statement {
    Text(String),
    Output(Expr),
    Do(Expr),
    /// The branches with their conditions, and the `else`.
    If(Vec<(Expr, Body)>, Body),
    For(Arc<For>),
    Break,
    Continue,
    Set(Target, Expr),
    With(Vec<(Target, Expr)>, Body),
    Macro(Arc<Macro>),
    Include {
        file: Expr,
        with_context: bool,
        ignore_missing: bool,
    },
    Import {
        file: Expr,
        with_context: bool,
        binding: Binding,
    },
    Extends(Expr),
    Block(Name),
    Profile(Expr, Body),
}

/// What an import makes of the file.
pub enum Binding {
    Module(Name),
    /// Each name, and what to call it.
    Members(Vec<(Name, Name)>),
    /// The file's text, through a `load_*` filter.
    Data(Name, Named),
}

pub struct For {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    pub uses_loop: bool,
    pub body: Body,
    pub otherwise: Body,
}

pub struct Macro {
    pub name: Name,
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub body: Body,
    /// Whether the body mentions `varargs`, `kwargs` and `caller`; only then does the macro take them.
    pub varargs: bool,
    pub kwargs: bool,
    pub caller: bool,
    /// Its output is HTML that has been escaped already.
    pub escaped: bool,
}

pub struct Block {
    pub body: Body,
    pub scoped: bool,
    pub required: bool,
}

pub enum Target {
    Name(Name),
    Attribute(Name, Name),
    Tuple(Vec<Target>),
}

pub enum Expression {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Name),
    Variable(Name),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    Negative(Box<Expr>),
    Positive(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Concat(Vec<Expr>),
    Arithmetic(Box<Expr>, Vec<(Operator, Expr)>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Chain(Box<Expr>, Vec<Located<Step>>),
    /// The text of a `set`, `filter` or `load_*` block.
    Captured(Body),
    /// The body of a `call` block.
    Caller(Arc<Macro>),
}

pub enum Step {
    Attribute(Name),
    Item(Expr),
    Slice(Box<[Option<Expr>; 3]>),
    Call(Vec<Argument>),
    Filter(Named, Vec<Argument>),
    Test { test: Named, arguments: Vec<Argument>, negated: bool },
}

/// A filter or test. One that does not exist is an error only when it is reached.
pub struct Named {
    pub name: Name,
    pub builtin: Option<Builtin>,
}

pub enum Argument {
    Positional(Expr),
    Keyword(Name, Expr),
    Star(Expr),
    DoubleStar(Expr),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%", "**"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}
