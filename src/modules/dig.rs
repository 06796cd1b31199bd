//! `dig`: DNS records, through the program of that name.

use std::net::IpAddr;

use crate::function::prelude::*;
use crate::tools::command::{Command, operand};

pub fn register(module: &mut Module) {
    module.function("A", |cx, it: Query| it.addresses(cx, "A"), "Lists the IPv4 addresses of a name.");
    module.function("AAAA", |cx, it: Query| it.addresses(cx, "AAAA"), "Lists the IPv6 addresses of a name.");
    module.function(
        "CNAME",
        |cx, it: Query| Ok(it.ask(cx, "CNAME")?.join("\n")),
        "Returns the name that an alias stands for.",
    );
    module.function("PTR", |cx, it: Query| it.ask(cx, "PTR"), "Lists the names of an address.");
    module.function("TXT", |cx, it: Query| it.ask(cx, "TXT"), "Lists the text records of a name.");
}

arguments! {
    pub struct Query {
        host: String,
        /// The server to ask, in place of the system's.
        nameserver: Option<String>,
    }
}

impl Query {
    /// As in Salt, a query that fails has no records.
    fn ask(&self, cx: &Cx, record: &str) -> Result<Vec<String>> {
        let host = operand(&self.host)?;
        let question = if record == "PTR" { vec!["-x", host] } else { vec!["-q", host, "-t", record] };
        let server = self.nameserver.iter().map(|server| format!("@{server}"));
        let output = Command::new("dig").arg("+short").args(question).args(server).run(cx)?;
        if !output.succeeded() {
            tracing::warn!("dig found no {record} record of {host}: {}{}", output.stdout, output.stderr);
            return Ok(Vec::new());
        }
        Ok(output.stdout.lines().map(str::to_owned).collect())
    }

    /// Without the aliases that lead to them.
    pub fn addresses(&self, cx: &Cx, record: &str) -> Result<Vec<String>> {
        Ok(self.ask(cx, record)?.into_iter().filter(|line| line.parse::<IpAddr>().is_ok()).collect())
    }
}
