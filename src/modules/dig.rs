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
    module.function("MX", mail_servers, "Lists the preference and name of each mail server of a domain.");
    module.function("NS", name_servers, "Lists the name servers of a domain.");
    module.function("PTR", |cx, it: Query| it.ask(cx, "PTR"), "Lists the names of an address.");
    module.function("TXT", |cx, it: Query| it.ask(cx, "TXT"), "Lists the text records of a name.");
}

arguments! {
    pub struct Query {
        host: String,
        /// The server to ask, in place of the system's.
        nameserver: Option<String>,
    }

    struct MailServers {
        domain: String,
        /// Return addresses in place of names.
        resolve: bool = false,
        nameserver: Option<String>,
    }

    struct NameServers {
        domain: String,
        /// Return addresses in place of names.
        resolve: bool = true,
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

fn mail_servers(cx: &Cx, MailServers { domain, resolve, nameserver }: MailServers) -> Result<Vec<Value>> {
    let query = |host: &str| Query { host: host.to_owned(), nameserver: nameserver.clone() };
    let server = |(preference, name): (&str, &str)| {
        let server =
            if resolve { query(name).addresses(cx, "A")?.into_iter().next() } else { Some(name.into()) };
        Ok(vec![Value::from(preference), server.into()].into())
    };
    query(&domain).ask(cx, "MX")?.iter().filter_map(|record| record.split_once(' ')).map(server).collect()
}

fn name_servers(cx: &Cx, NameServers { domain, resolve, nameserver }: NameServers) -> Result<Vec<String>> {
    let query = |host: &str| Query { host: host.to_owned(), nameserver: nameserver.clone() };
    let names = query(&domain).ask(cx, "NS")?;
    if !resolve {
        return Ok(names);
    }
    Ok(names.iter().map(|name| query(name).addresses(cx, "A")).collect::<Result<Vec<_>>>()?.concat())
}
