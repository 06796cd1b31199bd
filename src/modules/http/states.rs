//! The `http` states, which judge a response by its text and its status.

use std::time::Duration;

use lang::pattern::Regex;

use super::UNSUPPORTED;
use crate::function::prelude::*;
use crate::tools::patience::Patience;

pub fn register(module: &mut Module) {
    // What a server answers may depend on any state before.
    module.state_facts = StateFacts::BARRIER;
    module
        .state("query", query, "Makes a request, and fails unless the response is as wanted.")
        .validates(validate)
        .unsupported(UNSUPPORTED);
    module
        .state("wait_for_successful_query", wait, "Repeats a request until the response is as wanted.")
        .validates(validate)
        .unsupported(UNSUPPORTED);
}

arguments! {
    struct Check {
        /// The URL.
        name: String,
        /// What the body must have.
        r#match: Option<String>,
        /// string or pcre.
        match_type: String = "string",
        status: Option<Value>,
        /// string, list or pcre.
        status_type: String = "string",
        /// Seconds for which to try: in http.query, until there is no error; otherwise 300 unless given.
        wait_for: Option<Duration>,
        /// Seconds between requests.
        request_interval: Duration = 0.1,
        /// A URL to ask in test mode, which otherwise makes no request.
        test_url: Option<String>,
        /// The arguments of the function http.query.
        kwargs: Keywords,
    }
}

/// What one part of a response must be.
struct Demand {
    /// Of what `http.query` returns.
    key: &'static str,
    described: String,
    test: Test,
}

enum Test {
    Has(String),
    OneOf(Vec<String>),
    Matches(Box<Regex>),
}

impl Demand {
    fn is_met(&self, response: &Value) -> Result<bool> {
        let found = response.get(self.key).map(Value::text).unwrap_or_default();
        Ok(match &self.test {
            Test::Has(text) => found.contains(text.as_str()),
            Test::OneOf(allowed) => allowed.iter().any(|it| *it == found),
            Test::Matches(regex) => regex.search(&found)?.is_some(),
        })
    }
}

impl Check {
    fn demands(&self) -> Result<Vec<Demand>> {
        let mut demands = Vec::new();
        if let Some(text) = &self.r#match {
            let (what, test) = match &*self.match_type {
                "string" => ("text", Test::Has(text.clone())),
                "pcre" => ("pattern", Test::Matches(Regex::new(text)?.into())),
                other => bail!("'match_type' must be string or pcre, not '{other}'"),
            };
            demands.push(Demand { key: "text", described: format!("Match {what} \"{text}\""), test });
        }
        if let Some(status) = &self.status {
            let test = match &*self.status_type {
                "string" => Test::OneOf(vec![status.to_string()]),
                "list" => Test::OneOf(status.as_items().iter().map(Value::to_string).collect()),
                "pcre" => Test::Matches(Regex::new(&status.text())?.into()),
                other => bail!("'status_type' must be string, list or pcre, not '{other}'"),
            };
            demands.push(Demand { key: "status", described: format!("Status {status}"), test });
        }
        if demands.is_empty() {
            bail!("give 'match', 'status' or both");
        }
        Ok(demands)
    }

    fn ask(&self, cx: &Cx, url: &str, wait_for: Option<Duration>) -> Result<Value> {
        let mut args = Args { positional: vec![url.into()], keywords: self.kwargs.0.clone() };
        args.keywords.extend([("text", true), ("status", true)]);
        let Some(limit) = wait_for.filter(|limit| !limit.is_zero()) else {
            return cx.call("http.query", args);
        };
        args.keywords.insert("wait_for", limit.as_secs_f64());
        args.keywords.insert("request_interval", self.request_interval.as_secs_f64());
        cx.call("http.wait_for_successful_query", args)
    }

    fn predict(&self, cx: &Cx, demands: &[Demand]) -> Result<StateResult> {
        let result = match &self.test_url {
            Some(url) => judge(demands, self.ask(cx, url, None)?)?,
            None => StateResult {
                extra: map! { "data" => Map::new() },
                ..StateResult::ok(format!("{} would be queried", self.name))
            },
        };
        Ok(StateResult { result: None, ..result })
    }
}

fn validate(_: &Cx, check: Check) -> Result<()> {
    check.demands().map(drop)
}

fn judge(demands: &[Demand], response: Value) -> Result<StateResult> {
    let (mut all_met, mut sentences) = (true, Vec::new());
    for demand in demands {
        let is_met = demand.is_met(&response)?;
        sentences.push(format!("{} was {}found.", demand.described, if is_met { "" } else { "not " }));
        all_met &= is_met;
    }
    let mut result = StateResult::new(Some(all_met), sentences.join(" "));
    if let Some(error) = response.get("error").filter(|_| !all_met) {
        result.note(&error.text());
    }
    result.extra.insert("data", response);
    Ok(result)
}

fn query(cx: &Cx, check: Check) -> Result<StateResult> {
    let demands = check.demands()?;
    if cx.test() {
        return check.predict(cx, &demands);
    }
    judge(&demands, check.ask(cx, &check.name, check.wait_for)?)
}

fn wait(cx: &Cx, check: Check) -> Result<StateResult> {
    let demands = check.demands()?;
    if cx.test() {
        return check.predict(cx, &demands);
    }
    let patience = Patience::new(check.request_interval, check.wait_for.unwrap_or(Duration::from_secs(300)));
    let attempt = || judge(&demands, check.ask(cx, &check.name, None)?);
    super::repeat(cx, &patience, attempt, |result| !result.has_failed())
}
