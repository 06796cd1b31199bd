//! Cuts a template into text and the tokens of its tags, and applies whitespace control.

use std::borrow::Cow;
use std::fmt;

use super::{Dialect, Fault, Parsed, literal};

#[derive(Clone, PartialEq)]
pub enum Token<'s> {
    Text(&'s str),
    OutputStart,
    TagStart,
    /// The end of either.
    Close,
    Name(&'s str),
    Symbol(&'static str),
    Str(String),
    Int(i128),
    Float(f64),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(word) | Self::Symbol(word) => write!(out, "'{word}'"),
            Self::Text(_) | Self::OutputStart | Self::TagStart => out.write_str("text"),
            Self::Close => out.write_str("the end of the tag"),
            Self::Str(_) => out.write_str("a string"),
            Self::Int(_) | Self::Float(_) => out.write_str("a number"),
            Self::End => out.write_str("the end of the template"),
        }
    }
}

/// Longer symbols come before those they start with.
const SYMBOLS: [&str; 25] = [
    "(", ")", "[", "]", ".", ",", "|", ":", "~", "{", "}", "==", "!=", "<=", ">=", "//", "**", "=", "<", ">",
    "+", "-", "*", "/", "%",
];

#[derive(Clone, Copy, PartialEq)]
enum Tag {
    Block,
    Variable,
    Comment,
    LineStatement,
    LineComment,
}

/// The text as the lexer takes it: with `\n` for every line break, and without its header and last break.
pub fn normalise<'s>(text: &'s str, dialect: &Dialect, header: Option<usize>) -> Cow<'s, str> {
    let kept = |text: &str| text.len() - usize::from(text.ends_with('\n') && !dialect.keep_trailing_newline);
    if header.is_none() && !text.contains('\r') {
        return text[..kept(text)].into();
    }
    let lines = text.split_inclusive('\n').zip(1..).filter(|(_, number)| Some(*number) != header);
    let mut text = lines.map(|(line, _)| line).collect::<String>().replace("\r\n", "\n").replace('\r', "\n");
    text.truncate(kept(&text));
    text.into()
}

/// Each token with its line. The last is [`Token::End`].
pub fn tokenize<'s>(source: &'s str, dialect: &Dialect) -> Parsed<Vec<(Token<'s>, usize)>> {
    let mut lexer = Lexer { source, dialect, at: 0, line: 1, tokens: Vec::new() };
    while let Some((start, tag, mark)) = lexer.next_tag() {
        lexer.open(start, tag, mark);
        match tag {
            Tag::Comment => lexer.comment()?,
            Tag::LineComment => lexer.advance(lexer.rest().find('\n').unwrap_or(lexer.rest().len())),
            Tag::Block if lexer.raw()? => {}
            _ => lexer.inside(tag)?,
        }
    }
    lexer.text(lexer.rest());
    lexer.advance(lexer.rest().len());
    lexer.push(Token::End);
    Ok(lexer.tokens)
}

struct Lexer<'s, 'd> {
    source: &'s str,
    dialect: &'d Dialect,
    at: usize,
    line: usize,
    tokens: Vec<(Token<'s>, usize)>,
}

impl<'s> Lexer<'s, '_> {
    fn rest(&self) -> &'s str {
        &self.source[self.at..]
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.rest()[..bytes].bytes().filter(|&byte| byte == b'\n').count();
        self.at += bytes;
    }

    fn skip_space(&mut self) {
        self.advance(self.rest().len() - self.rest().trim_start().len());
    }

    fn push(&mut self, token: Token<'s>) {
        self.tokens.push((token, self.line));
    }

    fn text(&mut self, text: &'s str) {
        if !text.is_empty() {
            self.push(Token::Text(text));
        }
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { line: self.line, message: message.into() }
    }

    /// Where the next tag starts, its kind, and the length of its opening mark.
    fn next_tag(&self) -> Option<(usize, Tag, usize)> {
        let Dialect { block, variable, comment, line_statement, line_comment, .. } = self.dialect;
        let marks = [
            (Tag::Block, &*block[0]),
            (Tag::Variable, &variable[0]),
            (Tag::Comment, &comment[0]),
            (Tag::LineStatement, line_statement),
            (Tag::LineComment, line_comment),
        ];
        let firsts = marks.map(|(_, mark)| mark.bytes().next().unwrap_or(block[0].as_bytes()[0]));
        let candidates = self.rest().bytes().zip(self.at..).filter(|(byte, _)| firsts.contains(byte));
        candidates.into_iter().find_map(|(_, start)| {
            let opens = |(tag, mark): &&(Tag, &str)| {
                !mark.is_empty()
                    && self.source[start..].starts_with(mark)
                    && (*tag != Tag::LineStatement || self.starts_line(start))
            };
            let (tag, mark) = marks.iter().filter(opens).max_by_key(|(_, mark)| mark.len())?;
            Some((start, *tag, mark.len()))
        })
    }

    /// Whether only indentation stands before this place on its line.
    fn starts_line(&self, place: usize) -> bool {
        let before = trim_blanks(&self.source[..place]);
        before.is_empty() || before.ends_with('\n')
    }

    /// Takes the text up to a tag, and the tag's opening mark.
    fn open(&mut self, start: usize, tag: Tag, mark: usize) {
        let text = &self.source[self.at..start];
        let sign = self.source[start + mark..].chars().next().filter(|sign| matches!(sign, '-' | '+'));
        self.text(match (tag, sign) {
            (_, Some('-')) => text.trim_end(),
            (Tag::LineStatement | Tag::LineComment, _) => trim_blanks(text),
            (Tag::Block | Tag::Comment, None) if self.dialect.lstrip_blocks && self.starts_line(start) => {
                trim_blanks(text)
            }
            _ => text,
        });
        self.advance(text.len() + mark + usize::from(sign.is_some()));
    }

    /// Takes a closing mark with the whitespace that it swallows, if one is next.
    fn close(&mut self, mark: &str, is_block: bool) -> bool {
        let signed = |sign| self.rest().strip_prefix(sign).and_then(|rest: &'s str| rest.strip_prefix(mark));
        let after = if let Some(after) = signed('-') {
            after.trim_start()
        } else if let Some(after) = signed('+').filter(|_| is_block) {
            after
        } else if let Some(after) = self.rest().strip_prefix(mark) {
            after.strip_prefix('\n').filter(|_| is_block && self.dialect.trim_blocks).unwrap_or(after)
        } else {
            return false;
        };
        self.advance(self.rest().len() - after.len());
        true
    }

    /// Takes the end of a line statement with the blank lines under it, if that is next.
    fn close_line(&mut self) -> bool {
        let space = &self.rest()[..self.rest().len() - self.rest().trim_start().len()];
        let length = if space.len() == self.rest().len() {
            Some(space.len())
        } else {
            space.rfind('\n').map(|at| at + 1)
        };
        length.map(|length| self.advance(length)).is_some()
    }

    fn comment(&mut self) -> Parsed<()> {
        let mark = &self.dialect.comment[1];
        let end = self.rest().find(&**mark).ok_or_else(|| self.fault("this comment is never closed"))?;
        self.advance(end - usize::from(self.rest()[..end].ends_with(['-', '+'])));
        self.close(mark, true);
        Ok(())
    }

    /// Takes a whole `raw` block, if the tag just opened is one.
    fn raw(&mut self) -> Parsed<bool> {
        let [opener, closer] = &self.dialect.block;
        let only_word = |text: &'s str, word| {
            let after = text.trim_start().strip_prefix(word)?.trim_start();
            after.strip_prefix(['-', '+']).unwrap_or(after).starts_with(&**closer).then_some(after)
        };
        let Some(after) = only_word(self.rest(), "raw") else { return Ok(false) };
        let unclosed = self.fault("this 'raw' has no 'endraw'");
        self.advance(self.rest().len() - after.len());
        self.close(closer, false);
        let rest = self.rest();
        let end = rest.match_indices(&**opener).find_map(|(start, _)| {
            let inside = &rest[start + opener.len()..];
            Some((start, only_word(inside.strip_prefix(['-', '+']).unwrap_or(inside), "endraw")?))
        });
        let (start, after) = end.ok_or(unclosed)?;
        self.open(self.at + start, Tag::Block, opener.len());
        self.advance(self.rest().len() - after.len());
        Ok(self.close(closer, true))
    }

    fn inside(&mut self, tag: Tag) -> Parsed<()> {
        self.push(if tag == Tag::Variable { Token::OutputStart } else { Token::TagStart });
        let opened = self.line;
        let mut brackets = Vec::new();
        loop {
            if tag != Tag::LineStatement {
                self.skip_space();
            }
            let line = self.line;
            let closed = brackets.is_empty()
                && match tag {
                    Tag::Variable => self.close(&self.dialect.variable[1], false),
                    Tag::Block => self.close(&self.dialect.block[1], true),
                    _ => self.close_line(),
                };
            if closed {
                self.tokens.push((Token::Close, line));
                return Ok(());
            }
            self.skip_space();
            if self.rest().is_empty() {
                return Err(Fault { line: opened, message: "this tag is never closed".into() });
            }
            let (token, length) = self.token().map_err(|message| self.fault(message))?;
            match token {
                Token::Symbol("(") => brackets.push(")"),
                Token::Symbol("[") => brackets.push("]"),
                Token::Symbol("{") => brackets.push("}"),
                Token::Symbol(found @ (")" | "]" | "}")) => match brackets.pop() {
                    Some(due) if due == found => {}
                    Some(due) => return Err(self.fault(format!("expected '{due}', found '{found}'"))),
                    None => return Err(self.fault(format!("unexpected '{found}'"))),
                },
                _ => {}
            }
            self.push(token);
            self.advance(length);
        }
    }

    fn token(&self) -> Result<(Token<'s>, usize), String> {
        let rest = self.rest();
        match rest.chars().next().unwrap_or_default() {
            '\'' | '"' => literal::string(rest, &self.dialect.newline),
            '0'..='9' => literal::number(rest, self.source[..self.at].ends_with('.')),
            first if first == '_' || first.is_alphabetic() => {
                let length = rest.find(|it: char| it != '_' && !it.is_alphanumeric()).unwrap_or(rest.len());
                Ok((Token::Name(&rest[..length]), length))
            }
            first => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
                None => Err(format!("unexpected character {first:?} in a tag")),
            },
        }
    }
}

fn trim_blanks(text: &str) -> &str {
    text.trim_end_matches(|letter: char| letter != '\n' && letter.is_whitespace())
}
