//! Runs SQL through psql. The SQL goes by stdin and the password by the environment, so `ps` shows neither.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sql::{self, given};
use crate::function::Environment;
use crate::function::prelude::*;
use crate::tools::command::{self, Command, Output};
use crate::tools::system;

/// The lock on changes. Of two that touch one row of a catalogue at once, the server fails one.
pub const LOCK: &str = "postgres";
const USUAL_DATABASE: &str = "postgres";
/// psql's exit status.
const CANNOT_CONNECT: i32 = 2;

/// How to connect. What is left out comes from the settings `postgres.*`, and else from psql.
#[derive(Clone)]
pub struct Server {
    pub runas: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub host: Option<String>,
    pub port: Option<String>,
    pub database: Option<String>,
}

impl Server {
    pub fn with_database(&self, database: &str) -> Self {
        Self { database: Some(database.into()), ..self.clone() }
    }

    /// Calls a `postgres` function by name, on this server.
    pub fn call(&self, cx: &Cx, function: &str, args: Args) -> Result<Value> {
        cx.call(function, self.added_to(args))
    }

    /// The same, for a function that makes a change and returns true.
    pub fn demand(&self, cx: &Cx, function: &str, args: Args) -> Result<()> {
        system::demand(cx, function, self.added_to(args))
    }

    fn added_to(&self, mut args: Args) -> Args {
        let Self { runas, user, password, host, port, database } = self.clone();
        args.keywords.extend([
            ("runas", runas),
            ("user", user),
            ("password", password),
            ("host", host),
            ("port", port),
            ("maintenance_db", database),
        ]);
        args
    }

    /// Makes a change. It stops at the first statement that fails.
    pub fn execute(&self, cx: &Cx, statements: &str) -> Result<bool> {
        let _turn = cx.lock(LOCK)?;
        self.run(cx, statements).map(|_| true)
    }

    /// Makes all of these changes, or none.
    pub fn transaction(&self, cx: &Cx, statements: &[String]) -> Result<bool> {
        self.execute(cx, &format!("BEGIN;\n{};\nCOMMIT", statements.join(";\n")))
    }

    pub fn rows(&self, cx: &Cx, query: &str) -> Result<Vec<Map>> {
        Ok(sql::rows(&self.run(cx, &own_query(query))?))
    }

    /// As [`Self::rows`], for what a database holds: one that does not exist holds nothing.
    pub fn contents(&self, cx: &Cx, query: &str) -> Result<Vec<Map>> {
        let output = self.psql(cx, &own_query(query))?;
        if output.retcode == CANNOT_CONNECT && self.lacks_database(cx) {
            return Ok(Vec::new());
        }
        Ok(sql::rows(&printed(cx, output)?))
    }

    /// Asks another database, since the server words its refusals in its own language.
    fn lacks_database(&self, cx: &Cx) -> bool {
        given(&self.database).is_some_and(|name| {
            let query = format!("SELECT datname FROM pg_database WHERE datname = {}", sql::text(name));
            self.with_database(USUAL_DATABASE).rows(cx, &query).is_ok_and(|found| found.is_empty())
        })
    }

    pub fn scalar(&self, cx: &Cx, expression: &str) -> Result<String> {
        let rows = self.rows(cx, &format!("SELECT {expression} AS value"))?;
        Ok(rows.first().map(|row| sql::column(row, "value")).unwrap_or_default().into())
    }

    /// Returns what a script prints.
    pub fn run(&self, cx: &Cx, script: &str) -> Result<String> {
        printed(cx, self.psql(cx, script)?)
    }

    fn psql(&self, cx: &Cx, script: &str) -> Result<Output> {
        // psql would drop the rest of the line, and with it a closing quote.
        if script.contains('\0') {
            return Err(Error::usage("PostgreSQL takes no NUL character in a name or a text"));
        }
        let or_setting =
            |argument, key| given(argument).map_or_else(|| setting(cx, key), |it| Ok(Some(it.into())));
        let host = or_setting(&self.host, "host")?;
        let is_local = host.as_ref().is_none_or(|host| host.starts_with('/'));
        let runas = match given(&self.runas) {
            None if is_local => Some(system_account(cx)?),
            named => named,
        };
        let database = or_setting(&self.database, "maintenance_db")?.unwrap_or(USUAL_DATABASE.into());
        // As `--dbname`, a name with an `=` would be taken for a connection string.
        let mut psql = program(cx, "psql", runas)?
            .args(["--quiet", "--no-psqlrc", "--no-password", "--set=ON_ERROR_STOP=1"])
            // Other levels quote the statement, which may hold a password's hash.
            .arg("--set=VERBOSITY=terse")
            .env("PGDATABASE", database)
            .env("PGCLIENTENCODING", "UTF8")
            .stdin(format!("SET DateStyle = ISO;\n{script}\n"));
        for (variable, value) in [
            ("PGHOST", host),
            ("PGPORT", or_setting(&self.port, "port")?),
            ("PGUSER", or_setting(&self.user, "user")?),
            ("PGPASSWORD", or_setting(&self.password, "pass")?),
        ] {
            psql = value.into_iter().fold(psql, |psql, value| psql.env(variable, value));
        }
        psql.run(cx)
    }
}

/// With its usual path, a database's owner could have a superuser run functions that are named like the built-in.
fn own_query(query: &str) -> String {
    format!("SET search_path = pg_catalog, pg_temp;\n{}", sql::copy(query))
}

fn printed(cx: &Cx, output: Output) -> Result<String> {
    if output.timed_out {
        bail!("psql did not end within 'postgres.timeout'");
    }
    if !output.succeeded() {
        bail!("psql exited with status {}: {}", output.retcode, output.stderr.trim());
    }
    if cx.opts().max_command_output.is_some_and(|limit| output.stdout.len() as u64 > limit.bytes()) {
        bail!("the result of the query is larger than 'max_command_output'");
    }
    Ok(output.stdout)
}

fn setting(cx: &Cx, key: &str) -> Result<Option<String>> {
    let value = cx.call("config.option", args![format!("postgres.{key}")])?;
    Ok(value.is_truthy().then(|| value.to_string()))
}

/// The account that the system's packages run the server as.
pub fn system_account(cx: &Cx) -> Result<&'static str> {
    Ok(if system::family(cx)? == "OpenBSD" { "_postgresql" } else { "postgres" })
}

/// One of PostgreSQL's programs. It gets no `PG*` variable of the caller's, which could lead to another server.
pub fn program(cx: &Cx, name: &str, runas: Option<&str>) -> Result<Command> {
    let in_folder = setting(cx, "bins_dir")?.map(|folder| Path::new(&folder).join(name));
    let Some(path) = in_folder.filter(|path| path.is_file()).or_else(|| command::which(cx, name)) else {
        return Err(Error::unavailable(format!("{name} is neither on the PATH nor in 'postgres.bins_dir'")));
    };
    let mut environment = Environment::clone(&cx.runtime.environment());
    environment.retain(|variable, _| !variable.as_encoded_bytes().starts_with(b"PG"));
    let timeout = setting(cx, "timeout")?.map(|seconds| Duration::from_value(seconds.into()));
    let mut command = Command::new(path);
    command.environment = Some(environment);
    command.timeout =
        timeout.transpose().context("the setting 'postgres.timeout'")?.filter(|it| !it.is_zero());
    command.user = runas.map(Into::into);
    // That user may be unable to enter the current folder.
    command.cwd = runas.map(|_| PathBuf::from("/"));
    Ok(command)
}
