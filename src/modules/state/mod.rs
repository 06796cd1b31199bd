//! `state`: applies and shows SLS files. A function here compiles a run; the supervisor carries it out.

mod check;
mod disabling;
mod orchestrate;
mod render;
mod request;
mod review;
mod run;
mod show;

use run::{Run, Selection};

use crate::function::prelude::*;
use crate::job::StateRun;
use crate::job::plan::Shape;

const FROM_FILES: StateRun = StateRun {
    is_inline: false,
    selectors: &["mods", "id_", "test", "saltenv", "pillarenv", "exclude", "queue", "concurrent"],
    is_dry: false,
    outputter: "highstate",
};
const INLINE: StateRun = StateRun { is_inline: true, ..FROM_FILES };

pub fn register(module: &mut Module) {
    module
        .function("apply", apply, "Applies the named SLS files, or else those that the top file gives.")
        .runs_states(&FROM_FILES);
    module
        .function("test", test, "As `state.apply` with `test=True`.")
        .runs_states(&StateRun { is_dry: true, ..FROM_FILES });
    module.function("sls", sls, "Applies the named SLS files.").runs_states(&FROM_FILES);
    module
        .function("highstate", highstate, "Applies the SLS files that the top file gives.")
        .runs_states(&FROM_FILES);
    module
        .function("top", top, "Applies the SLS files that another top file gives.")
        .runs_states(&FROM_FILES);
    module
        .function("sls_id", sls_id, "Applies one ID of the named SLS files, and what it needs.")
        .runs_states(&FROM_FILES);
    module
        .function("single", single, "Applies one state function to the given arguments.")
        .runs_states(&INLINE);
    module.function("high", high, "Applies high data.").runs_states(&INLINE);
    module
        .function("low", low, "Applies one low chunk.")
        .runs_states(&StateRun { outputter: "nested", ..INLINE });
    module
        .function("template", template, "Applies an SLS file that is given by its path.")
        .runs_states(&FROM_FILES);
    module.function("template_str", template_str, "Applies the text of an SLS file.").runs_states(&INLINE);
    module
        .function("undo", super::undo::run, "Puts back what a job changed, newest first.")
        .runs_states(&StateRun { selectors: &["jid", "test", "force", "queue", "concurrent"], ..FROM_FILES });
    disabling::register(module);
    request::register(module);
    show::register(module);
    orchestrate::register(module);
    check::register(module);
    render::register(module);
}

arguments! {
    struct Apply {
        /// SLS names or globs, as a list or joined by commas.
        mods: Option<Value>,
        /// `test`, `pillar`, `saltenv`, `pillarenv`, `exclude`, `queue`, `concurrent`, `mock`, `force`, `whitelist`.
        options: Keywords,
    }

    struct Sls {
        mods: Value,
        test: Option<bool>,
        exclude: Option<Value>,
        options: Keywords,
    }

    struct Highstate {
        test: Option<bool>,
        options: Keywords,
    }

    struct Top {
        topfn: String,
        test: Option<bool>,
        options: Keywords,
    }

    struct SlsId {
        id_: String,
        mods: Value,
        test: Option<bool>,
        options: Keywords,
    }

    struct Single {
        fun: String,
        name: Value,
        test: Option<bool>,
        /// The state's arguments, and `pillar`, `pillarenv`, `queue`, `concurrent` and `mock`.
        arguments: Keywords,
    }

    struct Data {
        data: Map,
        test: Option<bool>,
        options: Keywords,
    }

    struct Template {
        tem: String,
        options: Keywords,
    }
}

fn apply(cx: &Cx, Apply { mods, options }: Apply) -> Result<Value> {
    Run::new(cx, options.0, None)?.apply(Selection::of(mods), Shape::States)
}

fn test(cx: &Cx, Apply { mods, options }: Apply) -> Result<Value> {
    Run::new(cx, options.0, Some(true))?.apply(Selection::of(mods), Shape::States)
}

fn sls(cx: &Cx, Sls { mods, test, exclude, mut options }: Sls) -> Result<Value> {
    options.0.insert("exclude", exclude);
    Run::new(cx, options.0, test)?.apply(Selection::Sls(mods), Shape::States)
}

fn highstate(cx: &Cx, Highstate { test, options }: Highstate) -> Result<Value> {
    Run::new(cx, options.0, test)?.apply(Selection::Top(None), Shape::States)
}

fn top(cx: &Cx, Top { topfn, test, options }: Top) -> Result<Value> {
    Run::new(cx, options.0, test)?.apply(Selection::Top(Some(topfn)), Shape::States)
}

fn sls_id(cx: &Cx, SlsId { id_, mods, test, options }: SlsId) -> Result<Value> {
    Run::new(cx, options.0, test)?.apply(Selection::Id(id_, mods), Shape::States)
}

fn single(cx: &Cx, arguments: Single) -> Result<Value> {
    single_as(cx, arguments, Shape::States)
}

fn single_as(
    cx: &Cx,
    Single { fun, name, test, arguments: Keywords(mut arguments) }: Single,
    shape: Shape,
) -> Result<Value> {
    let mut options: Map = ["pillar", "pillarenv", "queue", "concurrent", "mock"]
        .into_iter()
        .filter_map(|key| Some((key, arguments.remove(key)?)))
        .collect();
    options.insert("saltenv", arguments.get("saltenv"));
    let Some((module, function)) = fun.split_once('.') else {
        return Err(Error::usage(format!("'{fun}' is not a state function, such as file.managed")));
    };
    let id = name.to_string();
    arguments.insert("name", name);
    Run::new(cx, options, test)?.apply(one_state(&id, module, function, arguments), shape)
}

fn one_state(id: &str, module: &str, function: &str, arguments: Map) -> Selection {
    Selection::Data(map! { id => map! { module => vec![Value::from(function), arguments.into()] } })
}

fn high(cx: &Cx, Data { data, test, options }: Data) -> Result<Value> {
    Run::new(cx, options.0, test)?.apply(Selection::Data(data), Shape::States)
}

fn low(cx: &Cx, Data { mut data, test, options }: Data) -> Result<Value> {
    let part = |key| {
        data.get(key)
            .map(Value::to_string)
            .ok_or_else(|| Error::usage(format!("the low chunk has no '{key}'")))
    };
    let (module, function, id) = (part("state")?, part("fun")?, part("__id__").or(part("name"))?);
    data.retain(|key, _| !matches!(&*key.text(), "state" | "fun" | "__id__"));
    Run::new(cx, options.0, test)?.apply(one_state(&id, &module, &function, data), Shape::Single)
}

fn template(cx: &Cx, Template { tem, options }: Template) -> Result<Value> {
    let path = if tem.ends_with(".sls") { tem } else { tem + ".sls" };
    Run::new(cx, options.0, None)?.apply(Selection::File(path.into()), Shape::States)
}

fn template_str(cx: &Cx, Template { tem, options }: Template) -> Result<Value> {
    Run::new(cx, options.0, None)?.apply(Selection::Text(tem), Shape::States)
}
