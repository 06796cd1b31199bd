//! `debconf`: answers to the questions that Debian's packages ask.

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::{self, demand, one_line, tool};

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution, Kind::State];
    module.state_facts = StateFacts::altering(&[Resource::PACKAGES, Resource::ACCOUNTS])
        .kept_in(&["/var/cache/debconf/config.dat"]);
    module.function(
        "get_selections",
        |cx, it: All| selections(cx, it.fetchempty),
        "Returns each package's answers.",
    );
    module.function(
        "show",
        |cx, Name { name }| Ok(selections(cx, true)?.remove(&name)),
        "Returns one package's answers.",
    );
    module.function("set", set, "Answers a question.");
    module.function("set_file", set_file, "Gives debconf a file of answers.").lenient();
    module
        .state("set", state_set, "Makes sure that a package's questions have these answers.")
        .previews(|_, args: Set| {
            args.data.iter().try_for_each(|(question, it)| parts(question, it).map(drop))
        })
        .lenient();
    module
        .state("set_file", state_set_file, "Gives debconf a file of answers, on every run.")
        .previews(|cx, args: SetFile| {
            cx.preview_state("file.managed", &args.for_managed(&std::env::temp_dir().join("answers")));
            Ok(())
        })
        .lenient();
}

arguments! {
    struct All {
        /// Include the questions without an answer.
        fetchempty: bool = true,
    }

    struct Name {
        name: String,
    }

    struct Answer {
        package: String,
        question: String,
        r#type: String,
        value: String,
        extra: Rest,
    }

    struct File {
        path: String,
        saltenv: Option<String>,
    }

    struct Set {
        /// The package.
        name: String,
        /// Each question, with a mapping of its `type` and `value`.
        data: Map,
    }

    struct SetFile {
        name: String,
        source: String,
        template: Option<String>,
        context: Option<Map>,
        defaults: Option<Map>,
    }
}

fn selections(cx: &Cx, with_empty: bool) -> Result<Map> {
    if !system::has_tool(cx, "debconf-get-selections") {
        return Err(Error::unavailable("reading debconf's answers needs Debian's package debconf-utils"));
    }
    let _packages = cx.lock(system::PACKAGES)?;
    let mut packages = Map::new();
    for line in tool("debconf-get-selections").read(cx)?.lines().filter(|line| !line.starts_with('#')) {
        if let [package, question, kind, value] = line.splitn(4, '\t').collect::<Vec<_>>()[..]
            && (with_empty || !value.is_empty())
        {
            let answers = packages.entry(package);
            *answers =
                answers.as_items().iter().cloned().chain([vec![question, kind, value].into()]).collect();
        }
    }
    Ok(packages)
}

/// On stdin, so that a password is in no file and on no command line.
fn give(cx: &Cx, answers: impl Into<Vec<u8>>) -> Result<bool> {
    let _packages = cx.lock(system::PACKAGES)?;
    tool("debconf-set-selections").stdin(answers).read(cx).map(|_| true)
}

fn set(cx: &Cx, args: Answer) -> Result<bool> {
    let words = [&args.package, &args.question, &args.r#type];
    if let Some(word) = words.iter().find(|word| operand(word).is_err() || word.contains(char::is_whitespace))
    {
        bail!("{word:?} must be one word");
    }
    let value = [vec![args.value.clone()], system::texts(&args.extra.0.into())].concat().join(" ");
    // The message must not quote what may be a password.
    one_line(&value).ok().with_context(|| format!("the answer to {} must be one line", args.question))?;
    give(cx, format!("{} {} {} {value}\n", words[0], words[1], words[2]))
}

fn set_file(cx: &Cx, File { path, saltenv }: File) -> Result<bool> {
    let copy = system::fetch(&cx.with(|frame| frame.saltenv = saltenv.or(frame.saltenv.take())), &path)?;
    give(cx, std::fs::read(copy).with_context(|| format!("cannot read {path}"))?)
}

fn parts<'a>(question: &Value, answer: &'a Value) -> Result<(&'a Value, &'a Value)> {
    answer
        .get("type")
        .zip(answer.get("value"))
        .with_context(|| format!("{question} needs a type and a value"))
}

fn state_set(cx: &Cx, Set { name, data }: Set) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let (current, mut changes) = (cx.call("debconf.show", args![&name])?, Map::new());
    for (question, answer) in &data {
        let (kind, value) = parts(question, answer)?;
        let value = if kind == "boolean" { system::is_true(value).to_string() } else { value.to_string() };
        if current.as_items().contains(&vec![question, kind, &value.as_str().into()].into()) {
            continue;
        }
        let shown = if kind == "password" { "(password hidden)" } else { &value };
        if cx.test() {
            changes.insert(question, format!("New value: {shown}"));
        } else if let Err(error) = demand(cx, "debconf.set", args![&name, question, kind, &value]) {
            return Ok(StateResult::failed(error.to_string()).with_changes(changes));
        } else {
            changes.insert(question, shown);
        }
    }
    let result = match changes.len() {
        0 => StateResult::ok("All specified answers are already set"),
        count if cx.test() => StateResult::pending(format!("{count} answer(s) would be set")),
        count => StateResult::ok(format!("{count} answer(s) were set")),
    };
    Ok(result.with_changes(changes))
}

impl SetFile {
    fn for_managed(&self, copy: &std::path::Path) -> Map {
        map! {
            "name" => copy,
            "source" => &self.source,
            "skip_verify" => true,
            "template" => self.template.clone(),
            "context" => self.context.clone(),
            "defaults" => self.defaults.clone(),
        }
    }
}

fn state_set_file(cx: &Cx, args: SetFile) -> Result<StateResult> {
    if cx.test() {
        return Ok(StateResult::pending(format!("The answers for {} would be set", args.name)));
    }
    let copy = tempfile::NamedTempFile::new().context("cannot make a temporary file")?.into_temp_path();
    let fetched = cx.call_state("file.managed", args.for_managed(&copy))?;
    if fetched.has_failed() {
        return Ok(StateResult::failed(fetched.comment));
    }
    demand(cx, "debconf.set_file", args![&*copy])?;
    Ok(StateResult::ok(format!("The answers for {} were set", args.name)))
}
