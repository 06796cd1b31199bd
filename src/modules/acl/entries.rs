//! The text form of access control lists.

use crate::function::prelude::*;

const PERMISSIONS: [(char, &str, u32); 3] = [('r', "read", 4), ('w', "write", 2), ('x', "execute", 1)];

/// What an entry is for, such as `default:user`.
#[derive(Clone, Copy, PartialEq)]
pub struct Class {
    /// It is what new files in a folder get.
    pub is_default: bool,
    pub tag: &'static str,
}

impl Class {
    fn parse(text: &str) -> Option<Self> {
        let inherited = text.strip_prefix("default:").or_else(|| text.strip_prefix("d:"));
        let given = inherited.unwrap_or(text);
        let tag =
            ["user", "group", "other", "mask"].into_iter().find(|it| *it == given || it[..1] == *given)?;
        Some(Self { is_default: inherited.is_some(), tag })
    }

    /// How `setfacl` names the entry of a user or group.
    pub fn entry_for(self, name: &str) -> Result<String> {
        if name.contains([',', ':', '\n']) {
            bail!("{name:?} is not a valid name for a user or group");
        }
        let name = name.replace('\\', "\\\\").replace(' ', "\\040");
        Ok(format!("{}{}:{name}", if self.is_default { "default:" } else { "" }, self.tag))
    }
}

impl FromValue for Class {
    fn from_value(value: Value) -> Result<Self> {
        Self::parse(&value.text()).with_context(|| format!("'{value}' is not user, group, other or mask"))
    }
}

/// The bits of `rwx`, `r-X` or `5`.
pub fn bits(perms: &str) -> Result<u32> {
    let bit = |letter: char| match letter {
        '-' => Some(0),
        'X' => Some(1),
        '0'..='7' if perms.len() == 1 => letter.to_digit(8),
        _ => PERMISSIONS.iter().find(|it| it.0 == letter).map(|it| it.2),
    };
    let all = perms.chars().try_fold(0, |all, letter| Some(all | bit(letter)?));
    all.with_context(|| format!("'{perms}' is not a set of permissions, such as r-x"))
}

pub fn letters(bits: u32) -> String {
    PERMISSIONS.iter().map(|(letter, _, bit)| if bits & bit == 0 { '-' } else { *letter }).collect()
}

pub struct Entry {
    pub class: Class,
    /// Empty for the file's own user or group.
    pub name: String,
    /// What the mask leaves of its permissions.
    pub bits: u32,
}

/// What `getfacl` shows for one file.
pub struct Listing {
    pub path: String,
    header: Map,
    pub entries: Vec<Entry>,
}

/// Undoes `\\` and `\012`.
fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let code = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(plain.bytes().chain([code.unwrap_or(b'\\')]));
        rest = if code.is_some() { &escaped[3..] } else { escaped.strip_prefix('\\').unwrap_or(escaped) };
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let (entry, effective) = line.split_once("#effective:").unzip();
        let (rest, granted) = entry.unwrap_or(line).trim_end().rsplit_once(':')?;
        let (class, name) = rest.rsplit_once(':')?;
        let bits = bits(effective.unwrap_or(granted)).ok()?;
        Some(Self { class: Class::parse(class)?, name: unescape(name), bits })
    }
}

impl Listing {
    pub fn parse_all(text: &str) -> Vec<Self> {
        let parse = |block: &str| {
            let fields = block.lines().filter_map(|line| line.strip_prefix("# ")?.split_once(": "));
            let header: Map = fields.map(|(key, value)| (key, unescape(value))).collect();
            let entries =
                block.lines().filter(|line| !line.starts_with('#')).filter_map(Entry::parse).collect();
            Some(Self { path: header.get_str("file")?.to_owned(), header, entries })
        };
        text.split("\n\n").filter_map(parse).collect()
    }

    /// The user or group that an entry is for, even if it names none.
    pub fn holder<'a>(&'a self, entry: &'a Entry) -> &'a str {
        match entry.class.tag {
            "user" if entry.name.is_empty() => self.header.get_str("owner").unwrap_or_default(),
            "group" if entry.name.is_empty() => self.header.get_str("group").unwrap_or_default(),
            _ => &entry.name,
        }
    }

    pub fn describe(&self) -> Map {
        let none = || Value::List(Vec::new());
        let mut shown = map! { "comment" => self.header.clone(), "user" => none(), "group" => none() };
        let flags = self.header.get_str("flags").unwrap_or_default().chars().zip(["suid", "sgid", "sticky"]);
        shown.extend(flags.filter(|(letter, _)| *letter != '-').map(|(_, flag)| (flag, true)));
        for entry in &self.entries {
            let granted: Map =
                PERMISSIONS.iter().map(|(_, name, bit)| (*name, entry.bits & bit != 0)).collect();
            let item =
                map! { self.holder(entry) => map! { "permissions" => granted, "octal" => entry.bits } };
            let lists = if entry.class.is_default { shown.child("defaults") } else { &mut shown };
            match lists.entry(entry.class.tag) {
                Value::List(items) => items.push(item.into()),
                first => *first = vec![item].into(),
            }
        }
        shown
    }
}
