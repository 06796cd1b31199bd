//! Colour. Text passes through here on its way out, so these are the only escape codes in it.

use lang::text::printable;

#[derive(Clone, Copy)]
pub enum Colour {
    Red,
    LightRed,
    Green,
    LightYellow,
    Cyan,
    DarkGray,
    LightGray,
    White,
}

#[derive(Clone, Copy)]
pub struct Painter {
    pub enabled: bool,
}

impl Painter {
    pub fn start(self, colour: Colour) -> &'static str {
        match colour {
            _ if !self.enabled => "",
            Colour::Red => "\x1b[0;31m",
            Colour::LightRed => "\x1b[0;1;31m",
            Colour::Green => "\x1b[0;32m",
            Colour::LightYellow => "\x1b[0;1;33m",
            Colour::Cyan => "\x1b[0;36m",
            Colour::DarkGray => "\x1b[0;1;30m",
            Colour::LightGray => "\x1b[0;37m",
            Colour::White => "\x1b[0;1;37m",
        }
    }

    pub fn end(self) -> &'static str {
        if self.enabled { "\x1b[0;0m" } else { "" }
    }

    /// The text in a colour, with its own control characters spelt out.
    pub fn paint(self, colour: Colour, text: &str) -> String {
        [self.start(colour), &printable(text), self.end()].concat()
    }
}
