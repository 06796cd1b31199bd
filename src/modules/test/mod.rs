//! `test`: functions, states and runners that change nothing, for trying out trees.

mod runners;
mod states;
pub mod versions;

use std::time::Duration;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.undo = Undo::Needless;
    module.state_facts = StateFacts { changes: &[], subjects: &[], ..StateFacts::USUAL };
    module.function("ping", |_, NoArgs| Ok(true), "Returns true.");
    module.function("true", |_, NoArgs| Ok(true), "Returns true.");
    module.function("false", |_, NoArgs| Ok(false), "Returns false.");
    module.function("echo", |_, Echo { text }| Ok(text), "Returns its argument.");
    module.function("outputter", |_, Data { data }| Ok(data), "Returns its argument.");
    module.function("arg", arg, "Returns the arguments that it was given.");
    module.function("arg_clean", arg_clean, "As test.arg, without keywords that begin with `__`.");
    module.function("arg_type", arg_type, "Returns the Python type of each argument.");
    module.function("arg_repr", arg_repr, "Returns its arguments as Python would print them.");
    module.function("kwarg", |_, Named { kwargs }| Ok(kwargs.0), "Returns its keyword arguments.");
    module.function("sleep", |cx, Sleep { length }| sleep(cx, length), "Waits for a number of seconds.");
    module.function("rand_sleep", rand_sleep, "Waits for a random number of seconds.");
    module.function("random_hash", random_hash, "Returns the digest of a random number.");
    module.function("rand_str", random_hash, "Returns the digest of a random number.");
    module.function(
        "version",
        |cx, NoArgs| Ok(cx.grains()?.core().get("saltversion").cloned()),
        "Returns the Salt version followed.",
    );
    module.function("get_opts", get_opts, "Returns the options in force.");
    module.function(
        "conf_test",
        |cx, NoArgs| cx.call("config.option", args!["test.foo"]),
        "Returns `test.foo`.",
    );
    module.function("cross_test", cross_test, "Calls another execution function.");
    module.function("try", attempt, "Calls another execution function, and returns null if it fails.");
    module.function("retcode", retcode, "Sets the job's return code.");
    module.function("exception", exception, "Fails with a message.");
    module.function("raise_exception", raise_exception, "Fails with the named error.");
    module.function("assertion", assertion, "Fails unless its argument is true.");
    module.function(
        "deprecation_warning",
        deprecation_warning,
        "Warns twice, unless PYTHONWARNINGS is `ignore`.",
    );
    states::register(module);
    runners::register(module);
    versions::register(module);
}

arguments! {
    struct Anything {
        args: Rest,
        kwargs: Keywords,
    }

    struct Named {
        kwargs: Keywords,
    }

    struct Echo {
        text: Value,
    }

    struct Data {
        data: Value,
    }

    struct Sleep {
        length: Duration,
    }

    struct RandomSleep {
        max: u32 = 60,
    }

    struct RandomHash {
        size: u64 = 9_999_999_999_u64,
        hash_type: Option<String>,
    }

    struct Cross {
        func: String,
        args: Option<Vec<Value>>,
    }

    struct Attempt {
        module: String,
        /// Return the error's message in place of null.
        return_try_exception: bool = false,
        kwargs: Keywords,
    }

    struct Retcode {
        code: i32 = 42,
    }

    struct Exception {
        message: String = "Test Exception",
    }

    struct Raise {
        name: String,
        args: Rest,
    }

    struct Assertion {
        assertion: bool,
    }
}

fn arg(_: &Cx, Anything { args, kwargs }: Anything) -> Result<Map> {
    Ok(map! { "args" => args.0, "kwargs" => kwargs.0 })
}

fn arg_clean(cx: &Cx, mut given: Anything) -> Result<Map> {
    given.kwargs.0.retain(|key, _| !key.text().starts_with("__"));
    arg(cx, given)
}

fn arg_type(_: &Cx, Anything { args, kwargs }: Anything) -> Result<Map> {
    let class = |value: &Value| {
        let name = match value {
            Value::Null => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Float(_) => "float",
            Value::Str(_) => "str",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "list",
            Value::Map(_) => "dict",
        };
        format!("<class '{name}'>")
    };
    let kwargs: Map = kwargs.0.iter().map(|(key, value)| (key, class(value))).collect();
    Ok(map! { "args" => args.0.iter().map(class).collect::<Value>(), "kwargs" => kwargs })
}

fn arg_repr(_: &Cx, Anything { args, kwargs }: Anything) -> Result<Map> {
    let items: Vec<String> = args.0.iter().map(|item| item.repr().to_string()).collect();
    let tuple = format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" });
    Ok(map! { "args" => tuple, "kwargs" => Value::Map(kwargs.0).to_string() })
}

fn sleep(cx: &Cx, span: Duration) -> Result<bool> {
    if !cx.runtime.control().sleep(span) {
        bail!("the job was stopped in its sleep");
    }
    Ok(true)
}

/// A number from zero to `most`.
fn random(most: u64) -> Result<u64> {
    let number = getrandom::u64().map_err(|cause| Error::new(format!("no random numbers: {cause}")))?;
    Ok(number % most.saturating_add(1))
}

fn rand_sleep(cx: &Cx, RandomSleep { max }: RandomSleep) -> Result<bool> {
    sleep(cx, Duration::from_secs(random(max.into())?))
}

fn random_hash(cx: &Cx, RandomHash { size, hash_type }: RandomHash) -> Result<String> {
    let algorithm = hash_type.as_deref().unwrap_or(&cx.opts().hash_type);
    lang::digest::hex(algorithm, random(size)?.to_string().as_bytes())
}

fn get_opts(cx: &Cx, _: NoArgs) -> Result<Map> {
    Ok(cx.opts().raw().clone())
}

fn cross_test(cx: &Cx, Cross { func, args }: Cross) -> Result<Value> {
    cx.call(&func, Args { positional: args.unwrap_or_default(), keywords: Map::new() })
}

fn attempt(cx: &Cx, args: Attempt) -> Result<Value> {
    let outcome = cx.call(&args.module, Args { positional: Vec::new(), keywords: args.kwargs.0 });
    Ok(outcome.unwrap_or_else(|error| args.return_try_exception.then(|| error.to_string()).into()))
}

fn retcode(cx: &Cx, Retcode { code }: Retcode) -> Result<bool> {
    cx.runtime.set_retcode(code);
    Ok(true)
}

fn deprecation_warning(cx: &Cx, _: NoArgs) -> Result<bool> {
    let environment = cx.runtime.environment();
    if crate::tools::command::variable(&environment, "PYTHONWARNINGS").is_none_or(|filter| filter != "ignore")
    {
        for due in ["version", "date"] {
            tracing::warn!("DeprecationWarning: this is a test of a deprecation by {due}");
        }
    }
    Ok(true)
}

fn exception(_: &Cx, Exception { message }: Exception) -> Result<()> {
    Err(Error::new(message))
}

fn raise_exception(_: &Cx, Raise { name, args }: Raise) -> Result<()> {
    bail!("{name}: {}", args.0.iter().map(Value::text).collect::<Vec<_>>().join(", "))
}

fn assertion(_: &Cx, Assertion { assertion }: Assertion) -> Result<()> {
    assertion.then_some(()).context("the assertion is false")
}
