//! `salt.state` and `salt.function`, which run something on the machines of a target.

use std::time::Duration;

use super::reach::{Reach, Return, Returns};
use super::runner::{Text, arguments_in};
use crate::function::prelude::*;
use crate::job::remote::Target;

const NEED_A_MASTER: &[&str] = &["ret", "ret_config", "ret_kwargs"];

pub fn register(module: &mut Module) {
    module
        .state("state", state, "Runs states on the machines of a target.")
        .previews(|_, state: State| state.call().map(drop))
        .lenient()
        .unsupported(NEED_A_MASTER);
    module
        .state("function", function, "Calls a function on the machines of a target.")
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
        /// With False, a target that means no machine is no failure.
        expect_minions: bool = true,
        /// Minions whose failure does not count.
        fail_minions: Option<Vec<String>>,
        allow_fail: u32 = 0,
        queue: bool = false,
        concurrent: bool = false,
        /// Reach the hosts of the roster.
        ssh: bool = false,
        roster: Option<String>,
        /// How many hosts have the job at once: a number, or a share such as 25%.
        batch: Option<Value>,
        /// Only so many of the hosts, chosen at random.
        subset: Option<u32>,
        /// How long a host may take to answer.
        timeout: Option<Duration>,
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
        /// Reach the hosts of the roster.
        ssh: bool = false,
        roster: Option<String>,
        /// How many hosts have the job at once: a number, or a share such as 25%.
        batch: Option<Value>,
        /// Only so many of the hosts, chosen at random.
        subset: Option<u32>,
        /// How long a host may take to answer.
        timeout: Option<Duration>,
    }
}

/// `failhard` is every state's argument, and here it also stops a batch.
macro_rules! reach {
    ($cx:ident, $args:ident) => {
        Reach {
            target: Target::new(&$args.tgt_type, &$args.tgt),
            ssh: $args.ssh,
            roster: $args.roster,
            batch: $args.batch,
            subset: $args.subset,
            failhard: $cx.frame.low.as_ref().is_some_and(|low| low.flag("failhard")),
            timeout: $args.timeout,
        }
    };
}

fn unmatched(target: &Value, returns: &Returns, is_failure: bool) -> StateResult {
    let why = if returns.is_local {
        ": without 'ssh: True' or a fleet, saltern reaches only this machine"
    } else {
        ""
    };
    StateResult::new(Some(!is_failure), format!("No minions matched the target '{target}'{why}"))
}

fn is_listed(minions: &Option<Vec<String>>, id: &str) -> bool {
    minions.iter().flatten().flat_map(|listed| listed.split(',')).any(|listed| listed.trim() == id)
}

fn ids<'a>(hosts: impl IntoIterator<Item = &'a &'a Return>) -> String {
    hosts.into_iter().map(|host| host.id.as_str()).collect::<Vec<_>>().join(", ")
}

fn by_id(hosts: &[&Return]) -> Map {
    hosts.iter().map(|host| (&host.id, &host.value)).collect()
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
    let test = state.test.unwrap_or(cx.test());
    args.keywords = map! {
        "test" => test, "pillar" => state.pillar, "pillarenv" => state.pillarenv, "saltenv" => state.saltenv,
        "exclude" => state.exclude, "queue" => state.queue, "concurrent" => state.concurrent,
    };
    args.keywords.retain(|_, value| !value.is_null());
    let returns = reach!(cx, state).call(cx, function, args)?;
    if returns.hosts.is_empty() {
        return Ok(unmatched(&state.tgt, &returns, state.expect_minions));
    }

    let has_changed = |host: &Return| {
        let mut reports = host.value.as_map().into_iter().flat_map(Map::values);
        reports.any(|report| report.get("changes").is_some_and(Value::is_truthy))
    };
    let (notable, quiet): (Vec<_>, Vec<_>) =
        returns.hosts.iter().partition(|host| host.has_failed || has_changed(host));
    let failed: Vec<_> =
        notable.iter().filter(|host| host.has_failed && !is_listed(&state.fail_minions, &host.id)).collect();
    let mut result = if failed.len() > state.allow_fail as usize {
        StateResult::failed(format!("Run failed on minions: {}", ids(failed)))
    } else {
        let mut comment = "States ran successfully.".to_owned();
        for (words, hosts) in [("Updating", &notable), ("No changes made to", &quiet)] {
            comment.extend((!hosts.is_empty()).then(|| format!(" {words} {}.", ids(hosts))));
        }
        StateResult::new((notable.is_empty() || !(test || cx.test())).then_some(true), comment)
    };
    if !notable.is_empty() {
        result.changes = map! { "out" => "highstate", "ret" => by_id(&notable) };
    }
    Ok(StateResult { extra: map! { "__jid__" => &returns.jid }, ..result })
}

fn function(cx: &Cx, function: Function) -> Result<StateResult> {
    let Function { ref name, ref tgt, ref fail_minions, ref fail_function, .. } = function;
    if cx.test() {
        return Ok(StateResult::pending(format!("Function {name} would be executed on target {tgt}")));
    }
    let items = match function.arg.unwrap_or_default() {
        Value::Str(words) => words.split_whitespace().map(Value::from).collect(),
        items => items.as_items().to_vec(),
    };
    let mut args = arguments_in(items, Text::AsWritten);
    args.keywords.extend(function.kwarg.unwrap_or_default());
    let returns = reach!(cx, function).call(cx, name, args)?;
    if returns.hosts.is_empty() {
        return Ok(unmatched(tgt, &returns, function.expect_minions));
    }

    let (all, mut failed) = (Vec::from_iter(&returns.hosts), Vec::new());
    for host in &returns.hosts {
        let judge = |judge: &String| cx.call(judge, args![&host.value]).map(|verdict| verdict.is_truthy());
        let is_good = host.value != Value::Bool(false) && fail_function.as_ref().map_or(Ok(true), judge)?;
        if host.has_failed || !(is_good || is_listed(fail_minions, &host.id)) {
            failed.push(host);
        }
    }
    let result = if failed.is_empty() {
        StateResult::ok(format!("Function ran successfully. Function {name} ran on {}.", ids(&all)))
    } else {
        StateResult::failed(format!("Running function {name} failed on minions: {}", ids(&failed)))
    };
    Ok(StateResult {
        changes: map! { "ret" => by_id(&all) },
        extra: map! { "__jid__" => &returns.jid },
        ..result
    })
}
