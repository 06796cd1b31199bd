//! Values to and from MessagePack, without its extension types.

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{MAX_DEPTH, Map, Value};

pub fn encode(value: &Value) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    write(&mut out, value).map(|()| out)
}

/// Each type is written in its widest form only, which any reader takes.
fn write(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    let mut marked = |marker: u8, bytes: &[u8]| {
        out.push(marker);
        out.extend_from_slice(bytes);
    };
    let count = |length: usize| u32::try_from(length).map(u32::to_be_bytes).context("a value is too long");
    match value {
        Value::Null => marked(0xc0, &[]),
        Value::Bool(flag) => marked(0xc2 + u8::from(*flag), &[]),
        Value::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
            (Ok(signed), _) => marked(0xd3, &signed.to_be_bytes()),
            (_, Ok(unsigned)) => marked(0xcf, &unsigned.to_be_bytes()),
            _ => bail!("{number} is too large to be stored: it has more than 64 bits"),
        },
        Value::Float(number) => marked(0xcb, &number.to_be_bytes()),
        Value::Str(text) => marked(0xdb, &[&count(text.len())?[..], text.as_bytes()].concat()),
        Value::Bytes(bytes) => marked(0xc6, &[&count(bytes.len())?[..], &bytes[..]].concat()),
        Value::List(items) => {
            marked(0xdd, &count(items.len())?);
            items.iter().try_for_each(|item| write(out, item))?;
        }
        Value::Map(map) => {
            marked(0xdf, &count(map.len())?);
            map.iter().flat_map(|(key, item)| [key, item]).try_for_each(|it| write(out, it))?;
        }
    }
    Ok(())
}

pub fn decode(bytes: &[u8]) -> Result<Value> {
    let mut reader = Reader(bytes);
    let value = reader.value(0)?;
    if !reader.0.is_empty() {
        bail!("it goes on after its end");
    }
    Ok(value)
}

/// What is left to read.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let parts = usize::try_from(length).ok().and_then(|length| self.0.split_at_checked(length));
        let (taken, rest) = parts.context("it is cut short")?;
        self.0 = rest;
        Ok(taken)
    }

    /// A number of 1, 2, 4 or 8 bytes, for a `size` from 0 to 3.
    fn number(&mut self, size: u8) -> Result<u64> {
        Ok(self.take(1 << size)?.iter().fold(0, |number, &byte| (number << 8) | u64::from(byte)))
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            bail!("it nests too deeply");
        }
        let marker = self.take(1)?[0];
        // The value of a number, or the length of anything else.
        let number = match marker {
            0x80..=0x9f => u64::from(marker & 0x0f),
            0xa0..=0xbf => u64::from(marker & 0x1f),
            0xc4..=0xc6 => self.number(marker - 0xc4)?,
            0xca..=0xd3 => self.number(marker & 3)?,
            0xd9..=0xdb => self.number(marker - 0xd9)?,
            0xdc..=0xdf => self.number(1 + (marker & 1))?,
            _ => 0,
        };
        let mut inner = || self.value(depth + 1);
        Ok(match marker {
            0x00..=0x7f | 0xe0..=0xff => Value::Int(marker.cast_signed().into()),
            0xc0 => Value::Null,
            0xc2 | 0xc3 => Value::Bool(marker == 0xc3),
            0xca => Value::Float(f32::from_bits(number as u32).into()),
            0xcb => Value::Float(f64::from_bits(number)),
            0xcc..=0xcf => Value::Int(number.into()),
            0xd0..=0xd3 => {
                let unused = 64 - (8_u32 << (marker & 3));
                Value::Int(((number << unused).cast_signed() >> unused).into())
            }
            0x90..=0x9f | 0xdc | 0xdd => Value::List((0..number).map(|_| inner()).collect::<Result<_>>()?),
            0x80..=0x8f | 0xde | 0xdf => {
                Value::Map((0..number).map(|_| Ok((inner()?, inner()?))).collect::<Result<Map>>()?)
            }
            0xa0..=0xbf | 0xd9..=0xdb => {
                str::from_utf8(self.take(number)?).context("it has text that is not UTF-8")?.into()
            }
            0xc4..=0xc6 => Value::Bytes(self.take(number)?.to_vec()),
            _ => bail!("it has a value of the type {marker:#04x}, which is not plain data"),
        })
    }
}
