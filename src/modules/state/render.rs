//! `state.render`: what an SLS file or a state's template becomes.

use super::review;
use super::run::{Run, Selection};
use crate::function::prelude::*;
use crate::function::review::Sought;
use crate::modules::file::template::{self, Rendered};
use crate::tree::compile::Rewrite;
use crate::tree::fileserver::{Location, Roots};
use crate::tree::render::{self, Source};

pub fn register(module: &mut Module) {
    module.function(
        "render",
        render,
        "Returns the text that an SLS file or a template becomes, and any error. Salt has no such function.",
    ).masks_result();
}

arguments! {
    struct Render {
        /// The SLS to render. With `source`, the SLS files in which to look for its state.
        mods: Option<Value>,
        /// The salt:// URL of a template.
        source: Option<String>,
        /// The ID of the state whose context the template gets. The default is the first that renders it.
        id: Option<String>,
        /// Variables that go over all others.
        context: Option<Map>,
        /// The engine for a template that no state renders.
        template: String = "jinja",
        /// Those of `state.apply`.
        options: Keywords,
    }
}

#[derive(Default)]
struct Shown {
    text: Option<String>,
    error: Option<Error>,
    /// The state that gave the context.
    state: Option<Map>,
}

impl From<Result<String>> for Shown {
    fn from(rendered: Result<String>) -> Self {
        match rendered {
            Ok(text) => Self { text: Some(text), ..Self::default() },
            Err(error) => Self { error: Some(error), ..Self::default() },
        }
    }
}

fn render(cx: &Cx, mut args: Render) -> Result<Map> {
    let run = Run::new(cx, std::mem::take(&mut args.options.0), None)?;
    if let Some(errors) = run.pillar_errors()? {
        bail!("{}", errors.as_items().iter().map(Value::text).collect::<Vec<_>>().join("\n"));
    }
    let Shown { text, error, state } = match (&args.source, &args.mods) {
        (Some(source), _) => args.file(&run, source)?,
        (None, Some(sls)) if sls.as_list().is_none() && !sls.text().contains(',') => {
            args.sls(&run.cx, run.cx.saltenv(), &sls.text())?
        }
        _ => return Err(Error::usage("name one SLS, or a salt:// file")),
    };
    cx.runtime.set_retcode(error.is_some().into());
    Ok(map! { "text" => text, "error" => error.map(super::check::describe), "state" => state })
}

impl Render {
    fn sls(&self, cx: &Cx, saltenv: &str, sls: &str) -> Result<Shown> {
        let roots = Roots::files(cx, saltenv);
        let Some((name, path)) = roots.find_sls(sls) else {
            let hint = lang::suggest::hint(sls, roots.list_sls());
            bail!("No matching sls found for '{sls}' in env '{saltenv}'{hint}");
        };
        let source = Source::read(roots, Some(name), &path)?;
        let mut variables = render::location_variables(&source, sls);
        variables.insert("saltenv", saltenv);
        variables.extend(self.context.iter().flatten());
        let cx = &cx.with(|frame| frame.saltenv = Some(saltenv.to_owned()));
        let (text, data) = render::text_and_data(cx, &source, &variables);
        let text = match (text, &data) {
            (None, Ok(data)) => Some(lang::yaml::dump(data, lang::yaml::Style::default())?),
            (text, _) => text,
        };
        Ok(Shown { text, error: data.err(), state: None })
    }

    fn file(&self, run: &Run, source: &str) -> Result<Shown> {
        let cx = &run.cx;
        let location = Location::parse(source, cx.saltenv())?;
        let Location::Served { name, saltenv } = &location else {
            return Err(Error::usage(format!("'{location}' is not a salt:// URL")));
        };
        let path = location.find(cx).ok_or_else(|| location.not_found())?;
        let variables = self.context.clone().unwrap_or_default();
        let sought = Sought { path: path.clone(), variables: variables.clone(), rendered: None };
        let mut shown = self.by_state(run, &Selection::of(self.mods.clone()), &sought)?;
        if shown.is_none() && self.mods.is_none() {
            let others = likely_users(&Roots::files(cx, cx.saltenv()), name);
            shown = self.by_state(run, &Selection::Sls(others.into()), &sought)?;
        }
        match (shown, &self.id, name.strip_suffix(".sls")) {
            (Some(shown), ..) => Ok(shown),
            (None, Some(id), _) => bail!("no state with the ID '{id}' renders {location}"),
            (None, None, Some(stem)) => {
                self.sls(cx, saltenv, &stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
            }
            (None, None, None) => {
                let cx = &cx.with(|frame| frame.saltenv = Some(saltenv.clone()));
                Ok(match template::render_file(cx, &self.template, &location, &path, variables) {
                    Ok(Rendered::Text(text)) => Ok(text).into(),
                    Ok(Rendered::Binary) => bail!("{location} is a binary file, not a template"),
                    Err(error) => Err(error).into(),
                })
            }
        }
    }

    fn by_state(&self, run: &Run, selection: &Selection, sought: &Sought) -> Result<Option<Shown>> {
        let graph = run.high(selection)?.compile(&run.cx, Rewrite::All);
        // The other states are looked at too, for the accumulators that they fill.
        let idle = Sought { path: Default::default(), ..sought.clone() };
        let shown = review::chunks(&graph).find_map(|chunk| {
            let is_meant = self.id.as_ref().is_none_or(|id| *id == chunk.origin.id);
            let notes = review::notes(&run.cx, chunk, Some(if is_meant { sought } else { &idle }.clone()));
            let state = map! { "id" => &chunk.origin.id, "sls" => chunk.origin.sls() };
            Some(Shown { state: Some(state), ..notes.sought?.rendered?.into() })
        });
        if let Some(error) = graph.problems.errors.first().filter(|_| shown.is_none()) {
            tracing::warn!("the template's state may be in a file that does not compile: {error}");
        }
        Ok(shown)
    }
}

/// The SLS files that have a template's file name in their text, and those of the folders above it, since a
/// formula may take the name from its map.
fn likely_users(roots: &Roots, name: &str) -> Vec<String> {
    let (dotted, file_name) = (name.replace('/', "."), name.rsplit('/').next().unwrap_or(name));
    let is_above = |sls: &str| dotted.strip_prefix(sls).is_some_and(|rest| rest.starts_with('.'));
    let mentions = |sls: &String| {
        let text = roots.find_sls(sls).and_then(|(_, path)| lang::text::read(&path).ok());
        text.is_some_and(|text| text.contains(file_name))
    };
    roots.list_sls().into_iter().filter(|sls| is_above(sls) || mentions(sls)).collect()
}
