//! `salt.state` and `salt.function`, for the one minion that there is: this machine.

use super::runner::{Text, arguments_in, value_of};
use crate::config::Role;
use crate::function::prelude::*;
use crate::function::{Call, Kind, Returned};

const NEED_A_MASTER: &[&str] = &["ssh", "roster", "ret", "ret_config", "ret_kwargs"];

pub fn register(module: &mut Module) {
    module
        .state("state", state, "Runs states on this machine, if the target means it.")
        .previews(|_, state: State| state.call().map(drop))
        .lenient()
        .unsupported(NEED_A_MASTER);
    module
        .state("function", function, "Calls a function on this machine, if the target means it.")
        .lenient()
        .unsupported(NEED_A_MASTER);
}

arguments! {
    struct State {
        name: String,
        tgt: Value,
        tgt_type: String = "glob",
        highstate: bool = false,
        sls: Option<Value>,
        top: Option<String>,
        saltenv: Option<String>,
        test: Option<bool>,
        pillar: Option<Map>,
        pillarenv: Option<String>,
        exclude: Option<Value>,
        /// With False, a target that does not mean this machine is no failure.
        expect_minions: bool = true,
        /// Minions whose failure does not count.
        fail_minions: Option<Vec<String>>,
        allow_fail: u32 = 0,
        queue: bool = false,
        concurrent: bool = false,
    }

    struct Function {
        name: String,
        tgt: Value,
        tgt_type: String = "glob",
        arg: Option<Value>,
        kwarg: Option<Map>,
        expect_minions: bool = true,
        fail_minions: Option<Vec<String>>,
        /// A function that is given the result, and returns whether it is good.
        fail_function: Option<String>,
    }
}

/// The context of this machine as a minion, if the target means it.
fn minion(cx: &Cx, target: &Value, kind: &str) -> Result<Option<Cx>> {
    let options = cx.opts().for_role(Role::Minion)?.into();
    let mut minion = cx.runtime.derive(cx, options, Map::new())?;
    minion.frame.test = cx.test();
    Ok(crate::tree::target::matches(&minion, kind, target)?.then_some(minion))
}

fn unmatched(target: &Value, is_failure: bool) -> StateResult {
    StateResult::new(
        Some(!is_failure),
        format!(
            "No minions matched the target '{target}': saltern has no master, and reaches only this machine"
        ),
    )
}

fn run(minion: &Cx, function: &str, args: Args) -> Result<Returned> {
    let call = Call { kind: Kind::Execution, function: function.to_owned(), args };
    minion.runtime.run_children(minion, vec![call])?.pop().context("the job gave no result")
}

fn is_listed(minions: Option<Vec<String>>, id: &str) -> bool {
    minions.iter().flatten().flat_map(|listed| listed.split(',')).any(|listed| listed.trim() == id)
}

impl State {
    fn call(&self) -> Result<(&'static str, Args)> {
        Ok(match (self.highstate, &self.top, &self.sls) {
            (true, ..) => ("state.highstate", args![]),
            (_, Some(top), _) => ("state.top", args![top]),
            (_, _, Some(sls)) => ("state.sls", args![sls]),
            _ => bail!("{} has none of 'highstate', 'top' and 'sls', so there is nothing to run", self.name),
        })
    }
}

fn state(cx: &Cx, state: State) -> Result<StateResult> {
    let (function, mut args) = state.call()?;
    let Some(minion) = minion(cx, &state.tgt, &state.tgt_type)? else {
        return Ok(unmatched(&state.tgt, state.expect_minions));
    };
    let test = state.test.unwrap_or(cx.test());
    args.keywords = map! {
        "test" => test, "pillar" => state.pillar, "pillarenv" => state.pillarenv, "saltenv" => state.saltenv,
        "exclude" => state.exclude, "queue" => state.queue, "concurrent" => state.concurrent,
    };
    args.keywords.retain(|_, value| !value.is_null());
    let returned = run(&minion, function, args)?;

    let (id, states, failed) = (minion.opts().id.as_str(), value_of(&returned), returned.retcode != 0);
    let changed = states.as_map().is_some_and(|states| {
        states.values().any(|state| state.get("changes").is_some_and(Value::is_truthy))
    });
    let mut result = if failed && state.allow_fail == 0 && !is_listed(state.fail_minions, id) {
        StateResult::failed(format!("Run failed on minions: {id}"))
    } else if failed || changed {
        StateResult::new(
            (!test && !cx.test()).then_some(true),
            format!("States ran successfully. Updating {id}."),
        )
    } else {
        StateResult::ok(format!("States ran successfully. No changes made to {id}."))
    };
    if failed || changed {
        result.changes = map! { "out" => "highstate", "ret" => map! { id => states } };
    }
    Ok(StateResult { extra: map! { "__jid__" => returned.jid }, ..result })
}

fn function(
    cx: &Cx,
    Function { name, tgt, tgt_type, arg, kwarg, expect_minions, fail_minions, fail_function }: Function,
) -> Result<StateResult> {
    if cx.test() {
        return Ok(StateResult::pending(format!("Function {name} would be executed on target {tgt}")));
    }
    let Some(minion) = minion(cx, &tgt, &tgt_type)? else {
        return Ok(unmatched(&tgt, expect_minions));
    };
    let items = match arg.unwrap_or_default() {
        Value::Str(words) => words.split_whitespace().map(Value::from).collect(),
        items => items.as_items().to_vec(),
    };
    let mut args = arguments_in(items, Text::AsWritten);
    args.keywords.extend(kwarg.unwrap_or_default());
    let returned = run(&minion, &name, args)?;

    let (id, value) = (minion.opts().id.as_str(), value_of(&returned));
    let is_good = value != Value::Bool(false)
        && fail_function.map_or(Ok(true.into()), |judge| cx.call(&judge, args![&value]))?.is_truthy();
    let result = if returned.retcode != 0 || !(is_good || is_listed(fail_minions, id)) {
        StateResult::failed(format!("Running function {name} failed on minions: {id}"))
    } else {
        StateResult::ok(format!("Function ran successfully. Function {name} ran on {id}."))
    };
    Ok(StateResult {
        changes: map! { "ret" => map! { id => value } },
        extra: map! { "__jid__" => returned.jid },
        ..result
    })
}
