//! Values in version 2 of Python's `marshal` format, which Python reads and writes in C without an import.
//! Only plain data is read; the format's code objects are refused like any other unknown tag.

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{MAX_DEPTH, Map, Value};

/// A long integer is a signed count of digits, and then the digits, the lowest first.
const DIGIT_BITS: u32 = 15;

pub fn encode(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    write(value, false, &mut out);
    out
}

fn write(value: &Value, is_key: bool, out: &mut Vec<u8>) {
    let mut begin = |tag: u8, number: i32| {
        out.push(tag);
        out.extend(number.to_le_bytes());
    };
    match value {
        Value::Null => out.push(b'N'),
        Value::Bool(flag) => out.push(if *flag { b'T' } else { b'F' }),
        Value::Int(number) if i32::try_from(*number).is_ok() => begin(b'i', *number as i32),
        Value::Int(number) => {
            let size = number.unsigned_abs();
            let digits = (u128::BITS - size.leading_zeros()).div_ceil(DIGIT_BITS);
            begin(b'l', digits as i32 * number.signum() as i32);
            out.extend(
                (0..digits).flat_map(|it| ((size >> (it * DIGIT_BITS)) as u16 & 0x7fff).to_le_bytes()),
            );
        }
        Value::Float(number) => {
            out.push(b'g');
            out.extend(number.to_le_bytes());
        }
        Value::Str(text) => {
            begin(b'u', text.len() as i32);
            out.extend(text.as_bytes());
        }
        Value::Bytes(bytes) => {
            begin(b's', bytes.len() as i32);
            out.extend(bytes);
        }
        // Python can hash a tuple, but neither a list nor a dict.
        Value::List(items) => {
            begin(if is_key { b'(' } else { b'[' }, items.len() as i32);
            items.iter().for_each(|item| write(item, is_key, out));
        }
        Value::Map(_) if is_key => write(&value.to_string().into(), true, out),
        Value::Map(map) => {
            out.push(b'{');
            for (key, item) in map {
                write(key, true, out);
                write(item, false, out);
            }
            out.push(b'0');
        }
    }
}

pub fn decode(bytes: &[u8]) -> Result<Value> {
    Reader(bytes).value(0)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).context("the message ends early")
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.first_chunk().copied().context("the message ends early")
    }

    fn count(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    fn counted(&mut self) -> Result<&'a [u8]> {
        let count = self.count()?;
        self.take(count)
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            bail!("the message is nested too deeply");
        }
        Ok(match self.array()? {
            [b'N'] => Value::Null,
            [b'T'] => true.into(),
            [b'F'] => false.into(),
            [b'i'] => i32::from_le_bytes(self.array()?).into(),
            [b'l'] => self.long()?.into(),
            [b'g'] => f64::from_le_bytes(self.array()?).into(),
            [b'u'] => String::from_utf8_lossy(self.counted()?).into(),
            [b's'] => Value::Bytes(self.counted()?.into()),
            [b'[' | b'('] => (0..self.count()?).map(|_| self.value(depth + 1)).collect::<Result<_>>()?,
            [b'{'] => {
                let mut map = Map::new();
                while self.0.first() != Some(&b'0') {
                    map.insert(self.value(depth + 1)?, self.value(depth + 1)?);
                }
                self.take(1).map(|_| map)?.into()
            }
            [tag] => bail!("the message has the unknown tag {tag}"),
        })
    }

    fn long(&mut self) -> Result<i128> {
        let count = i32::from_le_bytes(self.array()?);
        let digits = self.take((count.unsigned_abs() as usize).saturating_mul(2))?.as_chunks().0;
        let number = digits.iter().rev().try_fold(0_i128, |number, digit| {
            let digit = i128::from(u16::from_le_bytes(*digit)) * i128::from(count.signum());
            number.checked_mul(1 << DIGIT_BITS)?.checked_add(digit)
        });
        number.context("an integer is too large")
    }
}

#[cfg(test)]
mod tests {
    use lang::map;

    use super::*;

    fn sample() -> Value {
        let numbers = vec![0, -1, 1 << 31, -(1 << 45), i128::MAX, i128::MIN];
        map! { "numbers" => numbers, vec![1, 2] => 0.5, () => true, "é" => Value::Bytes(vec![0, b'0', 255]) }
            .into()
    }

    #[test]
    fn values_survive_the_trip() {
        assert_eq!(decode(&encode(&sample())).unwrap(), sample());
    }

    #[test]
    fn damaged_messages_are_errors() {
        let whole = encode(&sample());
        assert!((0..whole.len()).all(|length| decode(&whole[..length]).is_err()));
        assert!(decode(&b"[\x01\0\0\0".repeat(100_000)).is_err());
        assert!(decode(b"[\xff\xff\xff\x7f").is_err());
    }
}
