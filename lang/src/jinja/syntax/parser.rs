//! The parser's state, and the small steps that statements and expressions share.

use std::collections::HashMap;

use super::ast::{Block, Body, Name};
use super::lexer::Token;
use super::{Dialect, Fault, Parsed};
use crate::jinja::limits::MAX_NESTING;

pub struct Parser<'s> {
    /// In reverse, so that the next one is the last.
    tokens: Vec<(Token<'s>, usize)>,
    depth: usize,
    pub dialect: &'s Dialect,
    pub blocks: HashMap<Name, Block>,
    pub mentions: Mentions,
    pub in_loop: bool,
    pub autoescape: bool,
}

/// How often the variables that exist only on demand have been named so far.
#[derive(Clone, Copy, Default)]
pub struct Mentions {
    pub r#loop: usize,
    pub varargs: usize,
    pub kwargs: usize,
    pub caller: usize,
}

pub fn parse<'s>(
    mut tokens: Vec<(Token<'s>, usize)>,
    dialect: &'s Dialect,
) -> Parsed<(Body, HashMap<Name, Block>)> {
    tokens.reverse();
    let (blocks, mentions) = Default::default();
    let mut parser =
        Parser { tokens, depth: 0, dialect, blocks, mentions, in_loop: false, autoescape: false };
    let body = parser.statements(&[])?;
    Ok((body, parser.blocks))
}

impl<'s> Parser<'s> {
    pub fn peek(&self) -> &Token<'s> {
        self.tokens.last().map_or(&Token::End, |(token, _)| token)
    }

    pub fn line(&self) -> usize {
        self.tokens.last().map_or(1, |(_, line)| *line)
    }

    pub fn take(&mut self) -> Token<'s> {
        self.tokens.pop_if(|(token, _)| *token != Token::End).map_or(Token::End, |(token, _)| token)
    }

    /// Whether the token `ahead` of the next is this name or symbol.
    pub fn sees_at(&self, ahead: usize, word: &str) -> bool {
        matches!(self.tokens.iter().rev().nth(ahead), Some((Token::Name(it) | Token::Symbol(it), _)) if *it == word)
    }

    pub fn sees(&self, word: &str) -> bool {
        self.sees_at(0, word)
    }

    pub fn at_close(&self) -> bool {
        *self.peek() == Token::Close
    }

    pub fn skip(&mut self, word: &str) -> bool {
        self.sees(word) && self.tokens.pop().is_some()
    }

    /// Skips two words, if both are next.
    pub fn skip_pair(&mut self, first: &str, second: &str) -> bool {
        self.sees_at(1, second) && self.skip(first) && self.skip(second)
    }

    pub fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.skip(word) { Ok(()) } else { Err(self.expected(&format!("'{word}'"))) }
    }

    pub fn close(&mut self) -> Parsed<()> {
        if !self.at_close() {
            return Err(self.expected("the end of the tag"));
        }
        self.take();
        Ok(())
    }

    pub fn word(&mut self) -> Parsed<&'s str> {
        let Token::Name(word) = *self.peek() else { return Err(self.expected("a name")) };
        self.take();
        Ok(word)
    }

    pub fn name(&mut self) -> Parsed<Name> {
        self.word().map(Name::from)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { line: self.line(), message: message.into() }
    }

    pub fn expected(&self, what: &str) -> Fault {
        self.fault(format!("expected {what}, found {}", self.peek()))
    }

    /// Every recursion goes through here, which bounds the stack of the parser and of the evaluator.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.fault(format!("tags and brackets nest deeper than the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items with commas between them, up to and including `closer`.
    pub fn separated<T>(
        &mut self,
        closer: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.skip(closer) {
            items.push(item(self)?);
            if !self.sees(closer) && !self.skip(",") {
                return Err(self.expected(&format!("',' or '{closer}'")));
            }
        }
        Ok(items)
    }
}
