//! Salt's filters to and from YAML and JSON.

use super::prelude::*;
use crate::jinja::object::double_quoted;
use crate::value::Value;
use crate::yaml::Flow;
use crate::{json, yaml};

pub const FILTERS: Table = &[
    ("yaml", With(|value, args| to_yaml(&value, args.optional("flow_style")?.or(true)))),
    ("json", With(to_json)),
    ("tojson", With(to_html_safe_json)),
    ("yaml_encode", Plain(yaml_encode)),
    ("yaml_dquote", Text(|text| double_quoted(text, false).into())),
    ("yaml_squote", Text(single_quoted)),
    ("dict_to_sls_yaml_params", With(sls_parameters)),
    (
        "load_yaml",
        Full(|engine, value, args| load(&value, args, |text, label| engine.cache.yaml(text, label))),
    ),
    ("load_json", With(|value, args| load(&value, args, json::load))),
    (
        "load_text",
        Plain(|value| Ok(if let Obj::Native(_) = value { (*value.text()?).into() } else { value })),
    ),
    ("traverse", With(traverse)),
];

fn markup(text: &str) -> Result<Obj> {
    limits::text(text.len()).map(|()| Obj::Markup(text.into()))
}

fn to_yaml(value: &Obj, flow: Obj) -> Result<Obj> {
    let flow = match flow {
        Obj::None => Flow::Innermost,
        flow if flow.truth()? => Flow::Always,
        _ => Flow::Never,
    };
    markup(
        yaml::dump(
            &limits::writable(value.in_yaml_order()?, 2)?,
            yaml::Style { flow, sort_keys: false, ..Default::default() },
        )?
        .trim(),
    )
}

fn sls_parameters(dict: Obj, args: Args) -> Result<Obj> {
    let single = |(key, value)| Ok(Dict::from_iter([(Key::new(key)?, value)]));
    let parameters = dict.dict()?.pairs().into_iter().map(single).collect::<Result<Obj>>()?;
    to_yaml(&parameters, args.optional("flow_style")?.or(false))
}

fn indentation(indent: super::args::Arg) -> Result<Option<usize>> {
    indent.given().map(|indent| Ok(indent.int()?.clamp(0, 256) as usize)).transpose()
}

fn to_json(value: Obj, args: Args) -> Result<Obj> {
    let [sort_keys, indent] = args.bind(["sort_keys", "indent"])?;
    let style = json::Style { indent: indentation(indent)?, sort_keys: sort_keys.flag(true)?, ascii: false };
    markup(&json_text(&value, style)?)
}

fn json_text(value: &Obj, style: json::Style) -> Result<String> {
    Ok(json::dump(&limits::writable(value.to_value()?, style.indent.unwrap_or(0))?, style))
}

fn to_html_safe_json(value: Obj, args: Args) -> Result<Obj> {
    let [indent, sort_keys, ascii, separators] =
        args.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let style = json::Style {
        indent: indentation(indent)?,
        sort_keys: sort_keys.flag(false)?,
        ascii: ascii.flag(true)?,
    };
    let mut text = json_text(&value, style)?;
    if let Some(separators) = separators.given() {
        let [comma, colon] = &separators.items()?[..] else { bail!("'separators' must be two strings") };
        text = with_separators(&text, comma.str()?, colon.str()?)?;
    }
    let hide = |text: String, letter: char| text.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
    Obj::checked_text("<>&'".chars().fold(text, hide))
}

fn with_separators(json: &str, comma: &str, colon: &str) -> Result<String> {
    let (mut out, mut quoted, mut letters) = (String::new(), false, json.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            ',' | ':' if !quoted => {
                out.push_str(if letter == ',' { comma } else { colon });
                letters.next_if_eq(&' ');
                limits::text(out.len())?;
            }
            '\\' => out.extend([letter].into_iter().chain(letters.next())),
            _ => out.push(letter),
        }
        quoted ^= letter == '"';
    }
    Ok(out)
}

fn yaml_encode(value: Obj) -> Result<Obj> {
    match value.defined()? {
        Obj::Str(text) | Obj::Markup(text) => Ok(double_quoted(text, false).into()),
        Obj::None | Obj::Bool(_) | Obj::Int(_) | Obj::Float(_) => {
            Ok(to_yaml(&value, Obj::None)?.str()?.into())
        }
        _ => Err(value.is_not("a scalar")),
    }
}

/// Within single quotes YAML folds one line break into a space, so each run of them gets one more.
fn single_quoted(text: &str) -> Obj {
    let (mut out, mut previous) = (String::from('\''), ' ');
    for letter in text.chars() {
        out.extend((letter == '\'' || (letter == '\n' && previous != '\n')).then_some(letter));
        out.push(letter);
        previous = letter;
    }
    (out + "'").into()
}

fn load(value: &Obj, args: Args, parse: impl Fn(&str, &str) -> Result<Value>) -> Result<Obj> {
    args.none()?;
    let loaded = match value {
        Obj::Native(native) if let Native::Module(module) = &**native => parse(&module.text, &module.name),
        // The text is in no file, so the error is placed at the filter and quotes the text's own line.
        _ => parse(value.str()?, "the text").or_else(|error| bail!("{error}")),
    };
    loaded.map(Obj::from)
}

/// Walks the template's own values, so that what it finds can be changed in place.
fn traverse(data: Obj, args: Args) -> Result<Obj> {
    let [path, default, delimiter] = args.bind(["key", "default", "delimiter"])?;
    let keys = match path.needed()? {
        Obj::Str(path) | Obj::Markup(path) => path.split(&*delimiter.str(":")?).map(Obj::from).collect(),
        single @ Obj::Int(_) => vec![single],
        several => several.items()?,
    };
    let mut found = data;
    for key in keys {
        let Some(next) = step(found.defined()?, &key)? else { return Ok(default.or(())) };
        found = next;
    }
    Ok(found)
}

fn step(data: &Obj, key: &Obj) -> Result<Option<Obj>> {
    let typed = key.as_str().map_or(key.clone(), |key| yaml::scalar(key).into());
    let entry = |dict: &Obj| Ok(dict.index(key)?.or(dict.index(&typed)?));
    let Some(list) = data.as_list() else { return if data.dict().is_ok() { entry(data) } else { Ok(None) } };
    for embedded in list.items.borrow().iter().filter(|item| matches!(item, Obj::Dict(_))) {
        if let found @ Some(_) = entry(embedded)? {
            return Ok(found);
        }
    }
    data.index(&typed)
}
