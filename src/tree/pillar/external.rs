//! The sources listed under `ext_pillar`.

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};

use super::{Build, file_tree, stack};
use crate::args;
use crate::function::Cx;
use crate::tree::extensions::{self, Form};
use crate::tree::render::decrypt_within;

impl Build {
    /// Each source sees the pillar so far, and is merged over it.
    pub(super) fn add_external(&mut self, pillar: &mut Map) {
        let cx = self.cx.clone();
        let opts = cx.opts();
        for item in &opts.ext_pillar {
            let Value::Map(sources) = item else {
                return self.fail(&Error::new(format!(
                    "each item of ext_pillar must be a mapping, not {}",
                    item.kind()
                )));
            };
            for (name, config) in sources.iter().filter(|(name, _)| !opts.exclude_ext_pillar.contains(name)) {
                let cx = cx.with(|frame| frame.pillar = Some(pillar.clone()));
                let data = self
                    .fetch(&cx, &name.text(), config, pillar)
                    .with_context(|| format!("ext_pillar '{name}'"));
                drop(cx);
                if let Some(data) = self.attempt(data) {
                    self.merge(pillar, data);
                }
            }
        }
    }

    fn fetch(&mut self, cx: &Cx, name: &str, config: &Value, pillar: &Map) -> Result<Map> {
        const FILE: &str = "the command's output";
        let data = match name {
            _ if extensions::has(cx, Form::Pillar, name) => {
                return cx.runtime.ext_pillar(cx, name, config, pillar);
            }
            "cmd_json" => lang::json::load(&output(cx, config, false)?, FILE)?,
            "cmd_yaml" => lang::yaml::load(&output(cx, config, true)?, FILE)?,
            "file_tree" => return file_tree::compile(cx, config),
            "git" => return self.git(config),
            "gpg" => {
                let mut data = pillar.clone().into();
                decrypt_within(cx, &mut data).map(|()| data)?
            }
            "stack" => return stack::compile(cx, config, pillar),
            _ => return cx.runtime.ext_pillar(cx, name, config, pillar),
        };
        match data {
            Value::Map(data) => Ok(data),
            Value::Null => Ok(Map::new()),
            other => bail!("{FILE} must be a mapping, not {}", other.kind()),
        }
    }
}

/// A command that fails without output is an error: states must not run as if it had no data for them.
fn output(cx: &Cx, config: &Value, shell: bool) -> Result<String> {
    let command = config.get("command").or_else(|| config.as_items().first()).and_then(Value::as_str);
    let id = shlex::try_quote(&cx.opts().id).context("the minion id")?;
    let command = command.context("expected a command line")?.replace("%s", &id);
    let ran = cx.call("cmd.run_all", args![command; "python_shell" => shell, "ignore_retcode" => true])?;
    let field = |name| ran.get(name).unwrap_or(&Value::Null);
    if field("retcode").is_truthy() && !field("stdout").is_truthy() {
        bail!("the command exited with status {}: {}", field("retcode"), field("stderr"));
    }
    Ok(field("stdout").to_string())
}
