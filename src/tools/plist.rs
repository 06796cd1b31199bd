//! Property lists, in which macOS keeps its settings.

use lang::bail;
use lang::error::{Context, Result};
use lang::value::Value;
pub use plist::{Date, Value as Property};

/// Reads the XML, binary or old text form.
pub fn parse(bytes: &[u8]) -> Result<Property> {
    Property::from_reader(std::io::Cursor::new(bytes)).context("not a property list")
}

pub fn to_xml(property: &Property) -> Result<String> {
    let mut xml = Vec::new();
    property.to_writer_xml(&mut xml).context("cannot write a property list")?;
    Ok(String::from_utf8_lossy(&xml).into_owned())
}

/// A date becomes its text, such as `2024-05-01T12:00:00Z`.
pub fn to_value(property: &Property) -> Value {
    match property {
        Property::Array(items) => items.iter().map(to_value).collect(),
        Property::Dictionary(entries) => {
            Value::Map(entries.iter().map(|(key, entry)| (key, to_value(entry))).collect())
        }
        Property::Boolean(flag) => (*flag).into(),
        Property::Data(bytes) => Value::Bytes(bytes.clone()),
        Property::Date(date) => date.to_xml_format().into(),
        Property::Integer(number) => {
            number.as_signed().map_or_else(|| number.as_unsigned().into(), Value::from)
        }
        Property::Real(number) => Value::Float(*number),
        Property::String(text) => text.into(),
        Property::Uid(uid) => uid.get().into(),
        _ => Value::Null,
    }
}

pub fn from_value(value: &Value) -> Result<Property> {
    Ok(match value {
        Value::Null => bail!("a property list can't hold a null"),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
            (Ok(signed), _) => signed.into(),
            (_, Ok(unsigned)) => unsigned.into(),
            _ => bail!("{number} is too large for a property list"),
        },
        Value::Float(number) => (*number).into(),
        Value::Str(text) => text.as_str().into(),
        Value::Bytes(bytes) => Property::Data(bytes.clone()),
        Value::List(items) => Property::Array(items.iter().map(from_value).collect::<Result<_>>()?),
        Value::Map(entries) => {
            let entries = entries.iter().map(|(key, entry)| Ok((key.to_string(), from_value(entry)?)));
            Property::Dictionary(entries.collect::<Result<_>>()?)
        }
    })
}
