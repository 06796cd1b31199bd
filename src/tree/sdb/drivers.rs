//! The drivers that Salt itself has.

use std::path::Path;
use std::sync::Mutex;

use foldhash::HashMap;
use lang::bail;
use lang::error::Result;
use lang::value::{Map, Strategy, Value};

use crate::function::{Cx, Effect};
use crate::os::lock;
use crate::tools::command;
use crate::tree::render::decrypt_within;

pub const BUILT_IN: [&str; 2] = ["env", "yaml"];

pub fn variable(cx: &Cx, name: &str) -> Value {
    command::variable(&cx.runtime.environment(), name).map(|value| value.to_string_lossy()).into()
}

/// A variable that is set already keeps its value. Returns the value that it has then.
pub fn set_variable(cx: &Cx, name: &str, value: Value) -> Result<Value> {
    let present = variable(cx, name);
    if !present.is_null() {
        return cx.keep_secret(&present).map(|()| present);
    }
    let Some(text) = value.as_str() else { bail!("a variable holds a string, not {}", value.kind()) };
    if name.contains(['=', '\0']) || text.contains('\0') {
        bail!("cannot set {name:?}: a variable has no NUL, and its name no '='");
    }
    cx.runtime.apply(Effect::Variable { name: name.to_owned(), value: Some(text.to_owned()) });
    Ok(value)
}

pub fn from_yaml(cx: &Cx, key: &str, profile: &Map) -> Result<Value> {
    let merge = profile.get_map("merge").cloned().unwrap_or_default();
    let strategy = Strategy::named(merge.get_str("strategy").unwrap_or("smart"))?;
    // Salt's manual has the first spelling, and its code the second.
    let merge_lists = merge.flag("merge_list") || merge.flag("merge_lists");
    let mut data = Map::new();
    for file in profile.get("files").into_iter().flat_map(Value::as_items) {
        data.merge_by(strategy, load(cx, &file.text())?, merge_lists);
    }
    let mut found = data.traverse(key, ":").cloned().unwrap_or_default();
    if profile.flag("gpg") {
        decrypt_within(cx, &mut found)?;
    }
    Ok(found)
}

/// The text and the data of each file, so that it is parsed again only if a state has changed it.
#[derive(Default)]
struct Parsed(Mutex<HashMap<String, (String, Map)>>);

fn load(cx: &Cx, file: &str) -> Result<Map> {
    if !Path::new(file).try_exists().unwrap_or(true) {
        tracing::error!("the sdb file {file} does not exist");
        return Ok(Map::new());
    }
    let (text, parsed) = (lang::text::read(file.as_ref())?, cx.memo::<Parsed>());
    if let Some((_, data)) = lock(&parsed.0).get(file).filter(|(known, _)| *known == text) {
        return Ok(data.clone());
    }
    // The line that an error would quote may hold a secret, which is not yet known as one.
    let loaded = lang::yaml::load(&text, file).map_err(|mut error| {
        error.location.iter_mut().for_each(|location| location.text = None);
        error
    });
    let data = match loaded? {
        Value::Map(data) => data,
        Value::Null => Map::new(),
        other => bail!("{file} must hold a mapping, not {}", other.kind()),
    };
    lock(&parsed.0).insert(file.to_owned(), (text, data.clone()));
    Ok(data)
}
