//! The `state` runners: the same runs under the master's config, with results by minion.

use super::run::{Run, Selection};
use super::{Data, FROM_FILES, INLINE, Single, Sls, show, single_as};
use crate::function::prelude::*;
use crate::job::plan::Shape;

pub fn register(module: &mut Module) {
    module
        .function("orchestrate", orchestrate, "As the runner of this name, under the minion's config.")
        .runs_states(&FROM_FILES);
    for name in ["orchestrate", "orch", "sls"] {
        module
            .runner(name, orchestrate, "Applies SLS files that call runners and run states.")
            .runs_states(&FROM_FILES);
    }
    for name in ["orchestrate_single", "single"] {
        module
            .runner(
                name,
                |cx, args: Single| single_as(cx, args, Shape::ByMinion),
                "Applies one state function.",
            )
            .runs_states(&INLINE);
    }
    for name in ["orchestrate_high", "high"] {
        module.runner(name, orchestrate_high, "Applies high data.").runs_states(&INLINE);
    }
    for name in ["orchestrate_show_sls", "orch_show_sls"] {
        module.runner(name, orchestrate_show_sls, "Returns the high data of orchestration SLS files.");
    }
}

arguments! {
    struct Orchestrate {
        mods: Value,
        saltenv: String = "base",
        test: Option<bool>,
        exclude: Option<Value>,
        pillar: Option<Map>,
        pillarenv: Option<String>,
        /// Wait for another state run to end.
        queue: Option<bool>,
        /// Run beside another state run.
        concurrent: Option<bool>,
    }
}

fn orchestrate(
    cx: &Cx,
    Orchestrate { mods, saltenv, test, exclude, pillar, pillarenv, queue, concurrent }: Orchestrate,
) -> Result<Value> {
    let options = map! {
        "saltenv" => saltenv, "exclude" => exclude, "pillar" => pillar, "pillarenv" => pillarenv,
        "queue" => queue, "concurrent" => concurrent,
    };
    Run::new(cx, options, test)?.apply(Selection::Sls(mods), Shape::Orchestration)
}

fn orchestrate_high(cx: &Cx, Data { data, test, options }: Data) -> Result<Value> {
    Run::new(cx, options.0, test)?.apply(Selection::Data(data), Shape::ByMinion)
}

fn orchestrate_show_sls(cx: &Cx, args: Sls) -> Result<Map> {
    Ok(map! { cx.opts().id.as_str() => show::show_sls(cx, args)? })
}
