//! The registry's values as Salt writes and shows them.

use crate::function::prelude::*;
use crate::os::registry::Data;

/// Each type's name, at its number.
const TYPES: [&str; 12] = [
    "REG_NONE",
    "REG_SZ",
    "REG_EXPAND_SZ",
    "REG_BINARY",
    "REG_DWORD",
    "REG_DWORD_BIG_ENDIAN",
    "REG_LINK",
    "REG_MULTI_SZ",
    "REG_RESOURCE_LIST",
    "REG_FULL_RESOURCE_DESCRIPTOR",
    "REG_RESOURCE_REQUIREMENTS_LIST",
    "REG_QWORD",
];

pub const TEXT: u32 = 1;
/// Text in which `%NAME%` stands for a variable.
pub const EXPANDING_TEXT: u32 = 2;
const BINARY: u32 = 3;
const DWORD: u32 = 4;
const TEXTS: u32 = 7;
const QWORD: u32 = 11;

pub fn type_name(kind: u32) -> Value {
    TYPES.get(kind as usize).map_or(kind.into(), |&name| name.into())
}

pub fn type_number(name: &str) -> Result<u32> {
    let writable = [TEXT, EXPANDING_TEXT, BINARY, DWORD, TEXTS, QWORD];
    writable.into_iter().find(|&kind| TYPES[kind as usize] == name).ok_or_else(|| {
        let names = writable.map(|kind| TYPES[kind as usize]).join(", ");
        Error::usage(format!("'vtype' is {name}, which is not one of {names}"))
    })
}

pub fn encode(kind: u32, value: &Value) -> Result<Data> {
    let bytes = match (kind, value) {
        (DWORD, _) => number(value, 4),
        (QWORD, _) => number(value, 8),
        (BINARY, Value::Bytes(bytes)) => Ok(bytes.clone()),
        (BINARY, _) => text(value).map(String::into_bytes),
        (TEXTS, _) => texts(value),
        _ => terminated(value),
    };
    Ok(Data { kind, bytes: bytes.with_context(|| format!("a value of the type {}", type_name(kind)))? })
}

fn text(value: &Value) -> Result<String> {
    Ok(Option::from_value(value.clone())?.unwrap_or_default())
}

fn terminated(value: &Value) -> Result<Vec<u8>> {
    let text = text(value)?;
    if text.contains('\0') {
        bail!("the text has a NUL character");
    }
    Ok(text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect())
}

fn texts(value: &Value) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for item in Vec::<Value>::from_value(value.clone())? {
        bytes.extend(terminated(&item)?);
    }
    bytes.extend([0, 0]);
    Ok(bytes)
}

/// One below zero is stored as its two's complement.
fn number(value: &Value, size: usize) -> Result<Vec<u8>> {
    let number = match value {
        Value::Bool(flag) => i128::from(*flag),
        _ => u64::from_value(value.clone())
            .map(i128::from)
            .or_else(|_| i64::from_value(value.clone()).map(i128::from))?,
    };
    if !(-(1 << (8 * size - 1))..1 << (8 * size)).contains(&number) {
        bail!("{number} is out of range");
    }
    Ok(number.to_le_bytes()[..size].to_vec())
}

/// Any program may store any bytes under any type. Those that do not fit theirs stay bytes.
pub fn decode(Data { kind, bytes }: &Data) -> Value {
    let text = || {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
        String::from_utf16_lossy(&units)
    };
    match (*kind, &bytes[..]) {
        (TEXT | EXPANDING_TEXT, _) => text().split('\0').next().into(),
        (TEXTS, _) => text().strip_suffix('\0').unwrap_or(&text()).split_terminator('\0').collect(),
        (DWORD, &[a, b, c, d]) => u32::from_le_bytes([a, b, c, d]).into(),
        (QWORD, &[a, b, c, d, e, f, g, h]) => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
        _ => Value::Bytes(bytes.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_is_stored_as_windows_has_it_and_read_back() {
        let cases: [(_, Value, &[u8]); _] = [
            (TEXT, "aé".into(), b"a\0\xe9\0\0\0"),
            (TEXTS, vec!["a", "", "b"].into(), b"a\0\0\0\0\0b\0\0\0\0\0"),
            (TEXTS, Value::List(Vec::new()), b"\0\0"),
            (DWORD, u32::MAX.into(), &[255; 4]),
            (QWORD, 258.into(), &[2, 1, 0, 0, 0, 0, 0, 0]),
            (BINARY, Value::Bytes(vec![0, 200]), &[0, 200]),
        ];
        for (kind, value, bytes) in cases {
            let data = encode(kind, &value).unwrap();
            assert_eq!((&data.bytes[..], decode(&data)), (bytes, value));
        }
    }

    #[test]
    fn a_value_is_made_to_fit_its_type_or_refused() {
        let stored = |kind, value: Value| encode(kind, &value).map(|data| decode(&data)).ok();
        assert_eq!(stored(DWORD, "7".into()), Some(7.into()));
        assert_eq!(stored(DWORD, (-1).into()), Some(u32::MAX.into()));
        assert_eq!(stored(TEXT, 7.into()), Some("7".into()));
        assert_eq!(stored(TEXTS, "one".into()), Some(vec!["one"].into()));
        for (kind, value) in [(DWORD, (1_i64 << 32).into()), (DWORD, "x".into()), (TEXT, "a\0".into())] {
            assert_eq!(stored(kind, value), None);
        }
    }

    #[test]
    fn ill_formed_data_is_still_read() {
        assert_eq!(decode(&Data { kind: TEXT, bytes: b"a\0b".into() }), Value::from("a"));
        assert_eq!(decode(&Data { kind: DWORD, bytes: vec![1] }), Value::Bytes(vec![1]));
    }
}
