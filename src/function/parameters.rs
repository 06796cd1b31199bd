//! What a function's parameters are, for binding, `sys.doc` and `check`.

use lang::value::Value;

use super::Parameter;

/// Those of one function. There are thousands in all, and every process would have to relocate a pointer to each
/// as it starts. So they share one text, with each one's name, default and doc in a row.
#[derive(Clone, Copy)]
pub struct Parameters {
    text: &'static str,
    spans: &'static [Span],
}

/// Where one parameter is in that text.
#[derive(Clone, Copy)]
pub struct Span {
    start: u16,
    /// That of `r#`, before a name such as `type`.
    mark_length: u16,
    name_length: u16,
    /// The default is as it is written in the source.
    default_length: u16,
    doc_length: u16,
    stars: u8,
    is_required: bool,
}

#[derive(Clone, Copy)]
pub struct ParameterInfo {
    text: &'static str,
    span: &'static Span,
}

impl Parameters {
    pub const fn new(text: &'static str, spans: &'static [Span]) -> Self {
        assert!(text.len() <= u16::MAX as usize);
        Self { text, spans }
    }

    pub fn at(self, place: usize) -> ParameterInfo {
        ParameterInfo { text: self.text, span: &self.spans[place] }
    }

    pub fn iter(self) -> impl Iterator<Item = ParameterInfo> + Clone {
        self.spans.iter().map(move |span| ParameterInfo { text: self.text, span })
    }
}

impl Span {
    pub const fn new<T: Parameter>(field: &str, default: &str, doc: &str) -> Self {
        let mark_length = if let [b'r', b'#', ..] = field.as_bytes() { 2 } else { 0 };
        Self {
            start: 0,
            mark_length,
            name_length: field.len() as u16 - mark_length,
            default_length: default.len() as u16,
            doc_length: doc.len() as u16,
            stars: T::STARS,
            is_required: T::REQUIRED && default.is_empty(),
        }
    }

    /// Has each start where the one before it ends.
    pub const fn in_a_row<const N: usize>(mut spans: [Self; N]) -> [Self; N] {
        let (mut place, mut end) = (0, 0);
        while place < N {
            let span = &mut spans[place];
            span.start = end + span.mark_length;
            end = span.start + span.name_length + span.default_length + span.doc_length;
            place += 1;
        }
        spans
    }
}

impl ParameterInfo {
    fn part(self, offset: u16, length: u16) -> &'static str {
        &self.text[(self.span.start + offset).into()..][..length.into()]
    }

    pub fn name(self) -> &'static str {
        self.part(0, self.span.name_length)
    }

    /// As in Python: one if it collects positional arguments, and two if keywords.
    pub fn stars(self) -> u8 {
        self.span.stars
    }

    /// Whether it is the one that takes this keyword.
    pub fn is_named(self, keyword: &str) -> bool {
        usize::from(self.span.name_length) == keyword.len() && self.stars() == 0 && self.name() == keyword
    }

    pub fn is_required(self) -> bool {
        self.span.is_required
    }

    fn default(self) -> &'static str {
        self.part(self.span.name_length, self.span.default_length)
    }

    /// Reads the default back from its source, which is a literal.
    pub fn default_value(self) -> Value {
        let source = self.default();
        let literal = match source.strip_suffix("_u64") {
            Some(digits) => digits.replace('_', ""),
            None if source.is_empty() => return Value::Null,
            None => source.to_owned(),
        };
        lang::json::load(&literal, "a default").unwrap_or_else(|_| source.into())
    }

    pub fn doc(self) -> &'static str {
        self.part(self.span.name_length + self.span.default_length, self.span.doc_length)
    }
}

/// As Python would declare it.
impl std::fmt::Display for ParameterInfo {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}", "*".repeat(self.stars().into()), self.name())?;
        match self.default() {
            "" if self.is_required() || self.stars() > 0 => Ok(()),
            "" => out.write_str("=None"),
            "true" => out.write_str("=True"),
            "false" => out.write_str("=False"),
            default => write!(out, "={default}"),
        }
    }
}
