//! Answers what Python asks during a call, from the context of that call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};
use lang::{bail, map, yaml};

use super::built_in;
use super::resolve::{Resolver, Search, Target};
use crate::config::Role;
use crate::function::{Args, Call, Cx, Effect, FromValue, Kind, Returned, StateResult};
use crate::os::lock;
use crate::tree::extensions::{self, Form};

/// The last of each large mapping that went to Python, numbered, so that the same is not sent twice.
#[derive(Default)]
pub struct Versions(Mutex<HashMap<String, (i64, Map)>>);

impl Versions {
    /// Null if Python holds `current` already, and otherwise its number and itself.
    fn update(&self, name: String, held: Option<i64>, current: Map) -> Value {
        let mut versions = lock(&self.0);
        let (version, sent) = versions.entry(name).or_default();
        // Two handles on one map compare equal at once.
        *version += i64::from(*sent != current);
        *sent = current;
        if held == Some(*version) {
            Value::Null
        } else {
            vec![Value::from(*version), sent.clone().into()].into()
        }
    }
}

struct Details(Map);

impl Details {
    fn take<T: FromValue>(&mut self, key: &str) -> Result<T> {
        T::from_value(self.0.remove(key).unwrap_or_default())
            .map_err(|it| Error::usage(format!("{key}: {it}")))
    }

    fn form(&mut self) -> Result<Form> {
        let name: String = self.take("form")?;
        Form::named(&name).with_context(|| format!("there are no {name} to look in"))
    }
}

impl Resolver {
    pub fn answer(self: &Arc<Self>, cx: &Cx, question: &str, details: Map) -> Result<Value> {
        let mut details = Details(details);
        Ok(match question {
            "call" => call(cx, details)?,
            "find" => {
                let (form, function) = (details.form()?, details.take::<String>("function")?);
                let search = if details.take("importing")? { Search::Narrow } else { Search::Thorough };
                match self.find(cx, form, &function, search) {
                    Some(Target::BuiltIn(_)) => Map::new().into(),
                    Some(Target::Python { address, .. }) => address.into(),
                    None => map! { "missing" => self.explain(cx, form, &function).to_string() }.into(),
                }
            }
            "names" => {
                let form = details.form()?;
                let mut names = self.custom_names(cx, form)?;
                names.extend(form.kind().into_iter().flat_map(|it| self.built_ins(cx, it)).map(|it| it.0));
                names.sort();
                names.dedup();
                names.into()
            }
            "custom_names" => self.custom_names(cx, details.form()?)?.into(),
            "utils_folders" => extensions::folders(cx, Form::Utils).into(),
            "data" => {
                let name: String = details.take("name")?;
                let current = match &*name {
                    "opts" => cx.opts().raw().clone(),
                    "grains" => cx.grains()?.all(),
                    "pillar" => cx.pillar()?,
                    "low" => cx.whole_low()?,
                    "running" => cx.runtime.running()?,
                    _ => bail!("there is no data named {name}"),
                };
                self.versions.update(name, details.take::<Value>("held")?.as_i64(), current)
            }
            "grain" => {
                let key: String = details.take("key")?;
                Map::from_iter(cx.grains()?.get(&key).map(|value| (key, value))).into()
            }
            "set_variables" => {
                for (name, value) in details.take::<Map>("variables")? {
                    let value = value.as_str().map(Into::into);
                    cx.runtime.apply(Effect::Variable { name: name.to_string(), value });
                }
                Value::Null
            }
            "set_retcode" => {
                cx.runtime.set_retcode(details.take("retcode")?);
                Value::Null
            }
            "matches" => {
                crate::tree::target::matches(cx, &details.take::<String>("kind")?, &details.take("target")?)?
                    .into()
            }
            "publish" => publish(cx, details)?.into(),
            "call_as_minion" => run_job(&as_minion(cx)?, details)?.value?,
            "argument" => {
                let (positional, keywords) = yaml::split_arguments([details.take::<String>("text")?]);
                vec![Value::from(positional), keywords.into()].into()
            }
            "load_yaml" => yaml::load(&details.take::<String>("text")?, "YAML text")?,
            "dump_yaml" => dump_yaml(details)?.into(),
            _ => bail!("the Python host asked an unknown question, {question}"),
        })
    }
}

/// Calls a built-in function. Python calls its own functions directly.
fn call(cx: &Cx, mut details: Details) -> Result<Value> {
    let kind = details.form()?.kind().context("only modules, states and runners are built in")?;
    let function: String = details.take("function")?;
    let (test, positional, mut keywords) =
        (details.take("test")?, details.take("args")?, details.take("kwargs")?);
    let cx = cx.with(|frame| frame.test = test);
    let (Kind::State, Some(state)) = (kind, built_in::find(kind, &function)) else {
        return cx.runtime.call(&cx, kind, &function, Args { positional, keywords });
    };
    let mut parameters = state.signature.parameters.iter().filter(|parameter| parameter.stars() == 0);
    for value in positional {
        let name = parameters.next().map(|parameter| parameter.name());
        if name.is_none_or(|name| keywords.insert(name, value).is_some()) {
            return Err(Error::usage(format!("{function} got too many positional arguments")));
        }
    }
    let mut report = map! { "name" => keywords.get("name") };
    report.extend(match cx.call_state(&function, keywords) {
        Ok(result) => result.into_map(),
        // Salt's states return their failures, and a caller expects to read them there.
        Err(error) => StateResult::failed(error.to_string()).into_map(),
    });
    Ok(report.into())
}

/// This machine under its minion config, which differs from a runner's in id, grains and roots.
fn as_minion(cx: &Cx) -> Result<Cx> {
    let minion = cx.runtime.derive(cx, cx.opts().for_role(Role::Minion)?.into(), Map::new())?;
    Ok(minion.with(|frame| frame.test = cx.test()))
}

/// Runs a function in a worker of its own, so that its exit status and its effects are not the caller's.
fn run_job(minion: &Cx, mut details: Details) -> Result<Returned> {
    let function: String = details.take("function")?;
    let mut args = Args { positional: details.take("args")?, keywords: details.take("kwargs")? };
    // A job masks pillar values for the screen, and this one's go to code.
    let masks = built_in::find(Kind::Execution, &function).is_some_and(|it| it.signature.takes("unmask"));
    if masks && !args.keywords.contains("unmask") {
        args.keywords.insert("unmask", true);
    }
    let call = Call { kind: Kind::Execution, function, args };
    minion.runtime.run_children(minion, vec![call])?.pop().context("the job gave no result")
}

/// What a `LocalClient` gets back: this machine's reply by its id, if the target means it.
fn publish(cx: &Cx, mut details: Details) -> Result<Map> {
    let minion = as_minion(cx)?;
    if !crate::tree::target::matches(&minion, &details.take::<String>("kind")?, &details.take("target")?)? {
        return Ok(Map::new());
    }
    let Returned { jid, value, retcode } = run_job(&minion, details)?;
    let retcode = if value.is_err() { retcode.max(1) } else { retcode };
    let value = value.unwrap_or_else(|error| format!("ERROR: {error}").into());
    Ok(map! { minion.opts().id.as_str() => map! { "ret" => value, "retcode" => retcode, "jid" => jid } })
}

fn dump_yaml(mut details: Details) -> Result<String> {
    let usual = yaml::Style::default();
    let mut number = |key, usual| details.take::<i32>(key).unwrap_or(usual);
    let (indent, width) = (number("indent", usual.indent), number("width", usual.width));
    let flow = match details.take::<Value>("flow")? {
        Value::Null => yaml::Flow::Innermost,
        flag if flag.is_truthy() => yaml::Flow::Always,
        _ => yaml::Flow::Never,
    };
    let (sort_keys, unicode) = (details.take("sort_keys")?, details.take("unicode")?);
    yaml::dump(&details.take("data")?, yaml::Style { flow, sort_keys, indent, width, unicode })
}
