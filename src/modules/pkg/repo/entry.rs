//! One source of apt's, as a line of sources.list writes it.

use std::fmt;

use indexmap::IndexMap;

#[derive(Clone, Default)]
pub struct Entry {
    pub disabled: bool,
    /// `deb` or `deb-src`.
    pub kind: String,
    /// What stands in square brackets.
    pub options: IndexMap<String, String>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl Entry {
    /// Nothing for a line that is no source, whether in force or commented out.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (disabled, line) = line.strip_prefix('#').map_or((false, line), |rest| (true, rest));
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let (kind, rest) = line.trim().split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let option = |word: &str| word.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
        let mut words = rest.split_whitespace().map(str::to_owned);
        let entry = Self {
            disabled,
            kind: kind.to_owned(),
            options: options.split_whitespace().map(option).collect::<Option<_>>()?,
            uri: words.next()?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.to_owned(),
        };
        (matches!(kind, "deb" | "deb-src") && entry.uri.contains(':')).then_some(entry)
    }

    pub fn architectures(&self) -> Vec<&str> {
        self.options.get("arch").map(|list| list.split(',').collect()).unwrap_or_default()
    }

    pub fn keyring(&self) -> Option<&str> {
        self.options.get("signed-by").map(String::as_str)
    }

    /// Whether this is the repository that `wanted` describes, though its settings may differ.
    pub fn is(&self, wanted: &Self) -> bool {
        // Launchpad has moved its archives, and both addresses are in use.
        let address = |uri: &str| {
            uri.trim_end_matches('/').replace("https://ppa.launchpadcontent.net", "http://ppa.launchpad.net")
        };
        (&self.kind, address(&self.uri), &self.suite) == (&wanted.kind, address(&wanted.uri), &wanted.suite)
            && (wanted.components.is_empty()
                || wanted.components.iter().any(|it| self.components.contains(it)))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.disabled { "# " } else { "" }, self.kind)?;
        if !self.options.is_empty() {
            let options: Vec<_> = self.options.iter().map(|(key, value)| format!("{key}={value}")).collect();
            write!(out, " [{}]", options.join(" "))?;
        }
        [&self.uri, &self.suite]
            .into_iter()
            .chain(&self.components)
            .try_for_each(|word| write!(out, " {word}"))?;
        if self.comment.is_empty() { Ok(()) } else { write!(out, " #{}", self.comment) }
    }
}
