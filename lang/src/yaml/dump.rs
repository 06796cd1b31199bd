//! From a value to YAML, laid out as PyYAML does.

use base64::Engine;
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::typing;
use crate::error::{Context, Result};
use crate::value::{Value, float_repr};

/// PyYAML's `default_flow_style`.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Never,
    Always,
    /// Only for collections that hold no collection.
    Innermost,
}

#[derive(Clone, Copy)]
pub struct Style {
    pub flow: Flow,
    pub sort_keys: bool,
    pub indent: i32,
    pub width: i32,
    /// Leave letters outside ASCII unescaped.
    pub unicode: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { flow: Flow::Never, sort_keys: true, indent: 2, width: 80, unicode: true }
    }
}

/// One document, with its final line break and no end marker.
pub fn dump(value: &Value, style: Style) -> Result<String> {
    let mut events = vec![Event::stream_start(Encoding::Utf8), Event::document_start(None, &[], true)];
    describe(value, style, &mut events);
    events.extend([Event::document_end(true), Event::stream_end()]);

    let mut bytes = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut bytes);
    emitter.set_indent(style.indent);
    emitter.set_width(style.width);
    emitter.set_unicode(style.unicode);
    events.into_iter().try_for_each(|event| emitter.emit(event)).context("cannot write YAML")?;
    drop(emitter);
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.strip_suffix("\n...\n").map_or_else(|| text.to_string(), |body| format!("{body}\n")))
}

fn describe(value: &Value, style: Style, events: &mut Vec<Event>) {
    let plain = |text: &str| Event::scalar(None, None, text, true, false, ScalarStyle::Plain);
    let nests = |item: &Value| matches!(item, Value::List(_) | Value::Map(_) | Value::Bytes(_));
    let flows = |nested: bool| style.flow == Flow::Always || (style.flow == Flow::Innermost && !nested);
    match value {
        Value::Null => events.push(plain("null")),
        Value::Bool(flag) => events.push(plain(&flag.to_string())),
        Value::Int(number) => events.push(plain(&number.to_string())),
        Value::Float(number) => events.push(plain(&float(*number))),
        Value::Str(text) => {
            events.push(Event::scalar(None, None, text, stays_text(text), true, ScalarStyle::Any))
        }
        Value::Bytes(bytes) => {
            let encode = |line| base64::engine::general_purpose::STANDARD.encode(line) + "\n";
            let lines: String = bytes.chunks(57).map(encode).collect();
            let tag = Some("tag:yaml.org,2002:binary");
            events.push(Event::scalar(None, tag, &lines, false, false, ScalarStyle::Literal));
        }
        Value::List(items) => {
            let layout =
                if flows(items.iter().any(nests)) { SequenceStyle::Flow } else { SequenceStyle::Block };
            events.push(Event::sequence_start(None, None, true, layout));
            items.iter().for_each(|item| describe(item, style, events));
            events.push(Event::sequence_end());
        }
        Value::Map(map) => {
            let layout =
                if flows(map.values().any(nests)) { MappingStyle::Flow } else { MappingStyle::Block };
            events.push(Event::mapping_start(None, None, true, layout));
            for (key, item) in if style.sort_keys { map.sorted() } else { map.iter().collect() } {
                describe(key, style, events);
                describe(item, style, events);
            }
            events.push(Event::mapping_end());
        }
    }
}

/// Whether any YAML 1.1 reader takes the text, unquoted, for a string.
fn stays_text(text: &str) -> bool {
    let shape: String = text.chars().take(11).map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    let timed =
        matches!(&*shape, "0000-00-00T" | "0000-00-00t" | "0000-00-00 ") && text.matches(':').count() >= 2;
    typing::typed(text).is_none() && !timed && !matches!(&*shape, "0000-00-00" | "<<" | "=")
}

fn float(number: f64) -> String {
    let text = float_repr(number).replace("nan", ".nan").replace("inf", ".inf");
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}
