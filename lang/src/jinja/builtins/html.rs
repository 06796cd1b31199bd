//! Filters for HTML, XML and URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::prelude::*;
use crate::value::Value;

pub const FILTERS: Table = &[
    ("escape", Plain(|value| value.escaped())),
    ("e", Plain(|value| value.escaped())),
    ("forceescape", Plain(|value| Obj::from(&*value.text()?).escaped())),
    ("safe", Text(|text| Obj::Markup(text.into()))),
    ("striptags", Text(strip_tags)),
    ("urlencode", Plain(url_encode)),
    ("urlize", Full(link_urls)),
    ("xmlattr", With(attributes)),
    ("xml", Plain(xml)),
];

fn without_spans(mut text: &str, open: &str, close: &str) -> String {
    let mut out = String::new();
    while let Some((before, (_, after))) =
        text.split_once(open).and_then(|(it, rest)| Some((it, rest.split_once(close)?)))
    {
        out.push_str(before);
        text = after;
    }
    out + text
}

fn entity(name: &str) -> Option<char> {
    const NAMED: [(&str, char); 6] =
        [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\''), ("nbsp", '\u{a0}')];
    let Some(code) = name.strip_prefix('#') else {
        return NAMED.iter().find(|(it, _)| *it == name).map(|it| it.1);
    };
    char::from_u32(
        code.strip_prefix(['x', 'X']).map_or(code.parse(), |hex| u32::from_str_radix(hex, 16)).ok()?,
    )
}

fn strip_tags(html: &str) -> Obj {
    let text = without_spans(&without_spans(html, "<!--", "-->"), "<", ">")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    let mut parts = text.split('&');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (letter, rest) =
            part.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest))).unwrap_or(('&', part));
        out.push(letter);
        out.push_str(rest);
    }
    out.into()
}

fn url_encode(value: Obj) -> Result<Obj> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
    let encode = |part: &Obj| match part {
        Obj::Bytes(bytes) => Ok(percent_encode(bytes, RESERVED).to_string()),
        other => other.text().map(|text| percent_encode(text.as_bytes(), RESERVED).to_string()),
    };
    let pairs = match &value {
        Obj::Dict(dict) => dict.pairs().into_iter().map(Obj::pair).collect(),
        Obj::Seq(_) | Obj::View(..) => value.items()?,
        text => return Obj::checked_text(encode(text)?.replace("%2F", "/")),
    };
    super::strings::join("&", &pairs, |pair, out| {
        let [key, value] = &pair.items()?[..] else { return Err(pair.is_not("a key and a value")) };
        out.push_str(&[encode(key)?, encode(value)?].join("=").replace("%20", "+"));
        limits::text(out.len())
    })
}

fn link_urls(engine: &Engine, text: Obj, args: Args) -> Result<Obj> {
    const LINK: &str = r"(?<!\S)(?:[(<]|&lt;)*(?:(https?://[\w%:\[\]-]\S*?|www\.[\w%-]+\.\S+?|(?:[\w%-]{2,63}\.)+(?:com|net|int|edu|gov|org|info|mil)(?:[:/?#]\S*?)?)|(?:mailto:)?([^\s:(]+@\w[\w.-]*\.\w+))(?=(?:[)>.,]|&gt;)*(?!\S))";
    let [limit, no_follow, target, rel] = args.bind(["trim_url_limit", "nofollow", "target", "rel"])?;
    let (limit, rel, target) = (limit.limit()?, rel.str("")?, target.or(""));
    let mut relations: std::collections::BTreeSet<_> = rel.split_whitespace().chain(["noopener"]).collect();
    relations.extend(no_follow.flag(false)?.then_some("nofollow"));
    let mut extra = format!(" rel=\"{}\"", Obj::from(Vec::from_iter(relations).join(" ")).escaped()?.str()?);
    if target.truth()? {
        extra += &format!(" target=\"{}\"", target.escaped()?.str()?);
    }
    let html = text.escaped()?;
    let (html, mut out, mut copied) = (html.str()?, String::new(), 0);
    for found in engine.cache.regex(LINK, "i")?.all(html)? {
        let target = found.groups[1].or(found.groups[2]).unwrap_or_default();
        out.push_str(html[copied..found.span.end - target.len()].trim_end_matches("mailto:"));
        out.push_str(&if found.groups[1].is_some() {
            let scheme = if target.starts_with("http") { "" } else { "https://" };
            let shown: String = target.chars().take(limit).collect();
            let more = if shown.len() < target.len() { "..." } else { "" };
            format!("<a href=\"{scheme}{target}\"{extra}>{shown}{more}</a>")
        } else {
            format!("<a href=\"mailto:{target}\">{target}</a>")
        });
        copied = found.span.end;
        limits::text(out.len())?;
    }
    Ok((out + &html[copied..]).into())
}

fn attributes(dict: Obj, args: Args) -> Result<Obj> {
    let mut out = String::new();
    for (name, value) in
        dict.dict()?.pairs().into_iter().filter(|(_, it)| !it.is_none() && !it.is_undefined())
    {
        if name.str()?.contains(|it: char| it.is_whitespace() || "/>=".contains(it)) {
            bail!("{} can't be the name of an attribute", name.repr()?);
        }
        out.extend([" ", name.escaped()?.str()?, "=\"", value.escaped()?.str()?, "\""]);
        limits::text(out.len())?;
    }
    Ok(if args.optional("autospace")?.flag(true)? { &out } else { out.trim_start() }.into())
}

/// The dict's last entry is the root element.
fn xml(value: Obj) -> Result<Obj> {
    value.dict()?;
    let data = value.to_value()?;
    let (tag, content) = data.as_map().and_then(|map| map.iter().next_back()).context("the dict is empty")?;
    let mut out = String::from("<?xml version=\"1.0\" ?>\n");
    element(tag, content, 0, &mut out);
    limits::text(out.len()).map(|()| Obj::Markup(out.into()))
}

/// A dict's scalars are attributes and the rest of it children. A list is one element for each item.
fn element(tag: &Value, content: &Value, depth: usize, out: &mut String) {
    let escape = |value: &Value| {
        value.text().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let margin = " ".repeat(depth);
    match content {
        Value::List(items) => items.iter().for_each(|item| element(tag, item, depth, out)),
        Value::Map(map) => {
            let (children, scalars): (Vec<_>, Vec<_>) =
                map.iter().partition(|(_, it)| matches!(it, Value::List(_) | Value::Map(_)));
            let attributes: String =
                scalars.iter().map(|(name, it)| format!(" {name}=\"{}\"", escape(it))).collect();
            out.push_str(&format!(
                "{margin}<{tag}{attributes}{}>\n",
                if children.is_empty() { "/" } else { "" }
            ));
            children.iter().for_each(|(tag, content)| element(tag, content, depth + 1, out));
            out.extend((!children.is_empty()).then(|| format!("{margin}</{tag}>\n")));
        }
        empty if empty.is_null() || empty == "" => out.push_str(&format!("{margin}<{tag}/>\n")),
        scalar => out.push_str(&format!("{margin}<{tag}>{}</{tag}>\n", escape(scalar))),
    }
}
