//! High data, checked and taken apart.

use lang::value::{Map, Value};

use super::problems::{Origin, Problems};

/// One module's part of an id.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub origin: Origin,
    pub module: String,
    pub function: String,
    pub arguments: Map,
}

impl Declaration {
    pub fn name(&self) -> &str {
        self.arguments.get_str("name").unwrap_or(&self.origin.id)
    }
}

pub fn is_requisite(argument: &str) -> bool {
    let base = ["_in", "_any", "_all"].iter().find_map(|suffix| argument.strip_suffix(suffix));
    matches!(
        base.unwrap_or(argument),
        "require" | "watch" | "onfail" | "onchanges" | "prereq" | "listen" | "use"
    )
}

/// It frees the high data as it goes, so that the declarations can take its place in memory.
pub fn read(high: Map, problems: &mut Problems) -> Vec<Declaration> {
    let mut declarations: Vec<Declaration> = Vec::with_capacity(high.len());
    for (id, body) in high.into_iter().filter(|(id, _)| !is_mark(id)) {
        let Some(body) = body.as_map() else {
            problems.note(&Origin::default(), "", format!("ID '{id}' is not a mapping of states"));
            continue;
        };
        for mut declaration in read_body(&id, body, problems) {
            // The states of a file can share one copy.
            if let Some(last) =
                declarations.last().filter(|last| last.origin.marks.iter().eq(&declaration.origin.marks))
            {
                declaration.origin.marks = last.origin.marks.clone();
            }
            if id.as_str().is_none() {
                problems.note(
                    &declaration.origin,
                    "",
                    format!("ID '{id}' is {}, not a string: put it in quotes", id.kind()),
                );
            } else if declaration.function.is_empty() {
                problems.note(
                    &declaration.origin,
                    &declaration.module,
                    format!("No function declared in state '{}' of ID '{id}'", declaration.module),
                );
            }
            declarations.push(declaration);
        }
    }
    declarations
}

fn is_mark(key: &Value) -> bool {
    key.as_str().is_some_and(|key| key.starts_with("__"))
}

/// The function may be missing, as it may in an extension.
pub fn read_body(id: &Value, body: &Map, problems: &mut Problems) -> Vec<Declaration> {
    let origin =
        Origin { id: id.text().into(), marks: body.iter().filter(|(key, _)| is_mark(key)).collect() };
    let read = |(module, list): (&Value, &Value)| {
        let mut declaration = Declaration {
            origin: origin.clone(),
            module: module.text().into(),
            function: String::new(),
            // With room for what a low chunk has besides.
            arguments: Map::with_capacity(list.as_items().len() + 3 + origin.marks.len()),
        };
        if let Err((near, problem)) = fill(&mut declaration, list) {
            problems.note(&origin, &near, format!("ID '{id}': {problem}"));
            // A stand-in keeps what refers to it from being reported too.
            (declaration.function, declaration.arguments) = ("nop".into(), Map::new());
            declaration.module = declaration.module.split('.').next().unwrap_or_default().to_owned();
            declaration.arguments.insert("__broken__", true);
        }
        declaration
    };
    body.iter().filter(|(key, _)| !is_mark(key)).map(read).collect()
}

/// A failure has the text to point at, and the problem.
fn fill(declaration: &mut Declaration, list: &Value) -> Result<(), (String, String)> {
    let module = &declaration.module;
    let items = match list {
        Value::List(_) if module.contains('.') => {
            Err("it contains multiple state declarations of the same type; give each an ID of its own"
                .to_owned())
        }
        Value::List(items) => Ok(items),
        Value::Null => Err(format!("'{module}' has a trailing colon and no arguments: remove the colon")),
        other => Err(format!("'{module}' is not formed as a list, but as {}", other.kind())),
    };
    for item in items.map_err(|problem| (module.clone(), problem))? {
        match item {
            Value::Str(function) if function.trim().contains(' ') => {
                return Err((
                    function.to_string(),
                    format!("the function '{function}' has whitespace; is the ':' of an argument missing?"),
                ));
            }
            Value::Str(function) if !declaration.function.is_empty() => {
                let first = &declaration.function;
                return Err((
                    first.clone(),
                    format!(
                        "Too many functions declared: '{first}' and '{function}'; is the ':' of an argument missing?"
                    ),
                ));
            }
            Value::Str(function) => declaration.function = function.as_str().into(),
            Value::Map(arguments) => {
                for (key, value) in arguments {
                    check_argument(&key.text(), value).map_err(|problem| (key.to_string(), problem))?;
                    declaration.arguments.insert(key, value);
                }
            }
            // Salt passes over anything else, and templates leave such items behind.
            _ => {}
        }
    }
    Ok(())
}

fn check_argument(key: &str, value: &Value) -> Result<(), String> {
    if key == "names" && value.as_list().is_none() {
        return Err(format!("'names' needs to be formed as a list, not as {}", value.kind()));
    }
    if !is_requisite(key) || key.ends_with("_in") {
        return Ok(());
    }
    // Salt is strict about the shape of its four oldest requisites alone.
    let strict = matches!(key, "require" | "watch" | "prereq" | "onchanges");
    if value.as_list().is_none() && (strict || value.is_truthy()) {
        return Err(format!("'{key}' needs to be formed as a list, not as {}", value.kind()));
    }
    for target in value.as_list().unwrap_or_default() {
        match target.as_map().and_then(|target| target.keys().next()) {
            Some(module) if strict && module.text().contains('.') => {
                return Err(format!("the {key} target '{module}' names a function; name its module alone"));
            }
            Some(_) if strict && target.as_map().is_some_and(|target| target.len() > 1) => {
                return Err(format!(
                    "the {key} target {target} has several keys; give each a dash of its own"
                ));
            }
            Some(module) if matches!(target.get(&module.text()), Some(Value::List(_) | Value::Map(_))) => {
                return Err(format!("Illegal requisite {target} in '{key}': a target is one ID or name"));
            }
            None if target.as_str().is_none() => {
                return Err(format!("the {key} target {target} is neither an ID nor 'module: ID'"));
            }
            _ => {}
        }
    }
    Ok(())
}
