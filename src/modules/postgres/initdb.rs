//! Data directories, and `postgres_initdb`.

use std::path::Path;

use super::server::{self, LOCK};
use super::sql::given;
use super::state::{FACTS, Object};
use crate::function::prelude::*;
use crate::tools::command::private_file;
use crate::tools::system::demand;

pub(super) fn register(module: &mut Module) {
    module.function(
        "datadir_exists",
        |_, Name { name }| Ok(exists(&name)),
        "Whether a folder is a data directory.",
    );
    module.function("datadir_init", init, "Makes a data directory with initdb. Returns false if it is one.");
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", present, "Makes sure that a folder is a data directory.")
        .validates(|_, it: Init| it.validate());
}

arguments! {
    struct Name {
        name: String,
    }

    struct Init {
        name: String,
        /// How clients prove who they are. The methods that use passwords need `password`.
        auth: String = "password",
        /// The superuser's name, which is `runas` unless given.
        user: Option<String>,
        password: Option<String>,
        encoding: String = "UTF8",
        locale: Option<String>,
        waldir: Option<String>,
        checksums: bool = false,
        runas: Option<String>,
    }
}

impl Init {
    fn validate(&self) -> Result<()> {
        if !Path::new(&self.name).is_absolute() {
            bail!("'{}' is not an absolute path", self.name);
        }
        if self.password.as_ref().is_some_and(|password| password.contains(['\n', '\r'])) {
            bail!("initdb takes no password with a line break");
        }
        Ok(())
    }
}

fn exists(folder: &str) -> bool {
    ["PG_VERSION", "postgresql.conf"].iter().all(|file| Path::new(folder).join(file).is_file())
}

fn init(cx: &Cx, args: Init) -> Result<bool> {
    args.validate()?;
    let _turn = cx.lock(LOCK)?;
    if exists(&args.name) {
        return Ok(false);
    }
    let runas = given(&args.runas).unwrap_or(server::system_account(cx)?);
    let write = |password: &str| private_file(&std::env::temp_dir(), "", password.as_bytes(), Some(runas));
    let password_file = given(&args.password).map(write).transpose()?;
    server::program(cx, "initdb", Some(runas))?
        // Its defaults come from the locale, which must not be that of whoever runs saltern.
        .env("LC_ALL", "C")
        .arg(format!("--pgdata={}", args.name))
        .arg(format!("--username={}", given(&args.user).unwrap_or(runas)))
        .args([format!("--auth={}", args.auth), format!("--encoding={}", args.encoding)])
        .args(given(&args.locale).map(|locale| format!("--locale={locale}")))
        .args(given(&args.waldir).map(|folder| format!("--waldir={folder}")))
        .args(password_file.as_ref().map(|file| format!("--pwfile={}", file.display())))
        .args(args.checksums.then_some("--data-checksums"))
        .read(cx)?;
    Ok(true)
}

fn present(cx: &Cx, args: Init) -> Result<StateResult> {
    let Init { name, auth, user, password, encoding, locale, waldir, checksums, runas } = args;
    let settings = args![&name, auth, user, password, encoding, locale, waldir, checksums, runas];
    Object { kind: "Data directory", name: &name }.present(
        cx,
        || cx.call("postgres.datadir_exists", args![&name]),
        || demand(cx, "postgres.datadir_init", settings),
    )
}
