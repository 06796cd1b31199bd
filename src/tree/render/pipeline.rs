//! Runs a file through a chain of renderers, such as `jinja|yaml|gpg`.

use std::borrow::Cow;

use lang::error::{Error, Result};
use lang::value::{Map, Value};
use lang::{bail, json, meter, yaml};

use super::{Source, gpg, jinja, limited, shebang};
use crate::function::Cx;

#[derive(Clone, Copy)]
enum Renderer {
    Jinja,
    Yaml,
    Json,
    Gpg,
    Python,
}

/// Renders a file through its shebang's pipeline, or else `default_pipeline`. A pipeline that ends in a
/// template engine gives a string.
pub fn data_through(cx: &Cx, source: &Source, default_pipeline: &str, variables: &Map) -> Result<Value> {
    run_pipeline(cx, source, default_pipeline, variables, |_, _| ())
}

/// The text that a file's YAML or JSON is read from, if it comes to that, and what the whole pipeline gives.
pub fn text_and_data(cx: &Cx, source: &Source, variables: &Map) -> (Option<String>, Result<Value>) {
    let mut text = None;
    let data = run_pipeline(cx, source, &cx.opts().renderer, variables, |renderer, input| {
        if matches!(renderer, Renderer::Yaml | Renderer::Json) {
            text = Some(input.map_or_else(|| source.text.clone(), Value::to_string));
        }
    });
    (text.or_else(|| Some(data.as_ref().ok()?.as_str()?.to_owned())), data)
}

/// `peek` sees each renderer before it runs, with what the one before it gave.
fn run_pipeline(
    cx: &Cx,
    source: &Source,
    default_pipeline: &str,
    variables: &Map,
    mut peek: impl FnMut(Renderer, Option<&Value>),
) -> Result<Value> {
    if source.text.trim().is_empty() {
        return Ok(Map::new().into());
    }
    let file = source.path.display();
    let renderers = match shebang(&source.text) {
        Some(pipeline) => parse(pipeline).map_err(|error| error.at(&file, 1, &source.text))?,
        None => parse(default_pipeline).map_err(|error| error.context(&file))?,
    };
    tracing::debug!("rendering {file} with {}", shebang(&source.text).unwrap_or(default_pipeline));
    let run = |input: Option<Value>, renderer: Renderer| {
        peek(renderer, input.as_ref());
        renderer.run(cx, source, input, variables).map(Some)
    };
    let rendered = limited(cx, source, || renderers.into_iter().try_fold(None, run))?;
    Ok(rendered.unwrap_or_default())
}

fn parse(pipeline: &str) -> Result<Vec<Renderer>> {
    let pipeline = match pipeline {
        "yaml_jinja" => "jinja|yaml",
        "json_jinja" => "jinja|json",
        other => other,
    };
    let parse_one = |name: &str| {
        Ok(match name {
            "jinja" => Renderer::Jinja,
            "yaml" => Renderer::Yaml,
            "json" => Renderer::Json,
            "gpg" => Renderer::Gpg,
            "py" => Renderer::Python,
            _ => {
                bail!("saltern does not support the renderer '{name}'; it has jinja, yaml, json, gpg and py")
            }
        })
    };
    pipeline.split('|').map(str::trim).map(parse_one).collect()
}

impl Renderer {
    /// `input` is what the renderer before this one gave, if there is one.
    fn run(self, cx: &Cx, source: &Source, input: Option<Value>, variables: &Map) -> Result<Value> {
        let file = source.path.display();
        let text = match (self, input) {
            (Self::Gpg, input) => {
                let mut data = input.unwrap_or_else(|| source.text.as_str().into());
                gpg::decrypt_within(cx, &mut data).map_err(|error| error.context(&file))?;
                return Ok(data);
            }
            (Self::Python, _) => {
                return meter::outside(|| {
                    cx.runtime.render_python(cx, &source.path, &source.text, variables)
                });
            }
            (_, None) => Cow::Borrowed(&source.text),
            (_, Some(Value::Str(text))) => Cow::Owned(text.into()),
            (_, Some(other)) => bail!("{file}: a renderer that reads text was given {}", other.kind()),
        };
        // Line numbers count in the text that is parsed, which may no longer be the file's.
        let label = if *text == source.text { file.to_string() } else { format!("{file} (as rendered)") };
        match (self, text) {
            (Self::Yaml, text) => {
                yaml::load(&text, &label).map(|data| if data.is_truthy() { data } else { Map::new().into() })
            }
            (Self::Json, text) => load_json(&text, &label),
            (_, Cow::Borrowed(_)) => jinja::render(cx, source, variables).map(Value::from),
            (_, Cow::Owned(text)) => {
                let (name, roots) = (source.name.clone(), source.roots.clone());
                jinja::render(cx, &Source { name, path: label.into(), text, roots }, variables)
                    .map(Value::from)
            }
        }
    }
}

fn load_json(text: &str, label: &str) -> Result<Value, Error> {
    // The shebang's line break stays, so that line numbers hold.
    let body = if text.starts_with("#!") { &text[text.find('\n').unwrap_or(text.len())..] } else { text };
    if body.trim().is_empty() { Ok(Map::new().into()) } else { json::load(body, label) }
}
