//! `postgres`, and the `postgres_*` states: a PostgreSQL server's objects, through psql.
//!
//! Each kind of object has a file with its functions and its states. Only `server` knows how SQL gets there.

/// Declares arguments as [`arguments!`] does, and a method `server` that gathers those that say how to connect.
/// A line that begins with `..` stands for several of them, so that they keep the places that Salt gives them:
///
/// - `..login` for a function's `user`, `host`, `port` and `password`
/// - `..login_and_database` for the same, with `maintenance_db` before `password`
/// - `..db_login` for a state's `user`, `db_user`, `db_password`, `db_host` and `db_port`
macro_rules! connecting {
    ($(struct $name:ident {
        $($(#[doc = $doc:literal])* $field:ident: $type:ty $(= $default:expr)?,)*
        ..$group:ident $(($database:ident))?,
        $($after:tt)*
    })*) => {$(
        connecting!(@$group $($database)? $name { $($(#[doc = $doc])* $field: $type $(= $default)?,)* } { $($after)* });
    )*};
    (@login $name:ident { $($before:tt)* } { $($after:tt)* }) => {
        connecting!(@function $name { $($before)* } {} { $($after)* });
    };
    (@login_and_database $name:ident { $($before:tt)* } { $($after:tt)* }) => {
        connecting!(@function $name { $($before)* } { maintenance_db: Option<String>, } { $($after)* });
    };
    (@function $name:ident { $($before:tt)* } { $($database:tt)* } { $($after:tt)* }) => {
        arguments! {
            struct $name {
                $($before)*
                user: Option<String>,
                host: Option<String>,
                port: Option<String>,
                $($database)*
                password: Option<String>,
                $($after)*
            }
        }
        connecting!(@server $name runas user password host port maintenance_db);
    };
    (@db_login $database:ident $name:ident { $($before:tt)* } { $($after:tt)* }) => {
        arguments! {
            struct $name {
                $($before)*
                /// The system account that runs psql.
                user: Option<String>,
                db_user: Option<String>,
                db_password: Option<String>,
                db_host: Option<String>,
                db_port: Option<String>,
                $($after)*
            }
        }
        connecting!(@server $name user db_user db_password db_host db_port $database);
    };
    (@server $name:ident $runas:ident $user:ident $password:ident $host:ident $port:ident $database:ident) => {
        impl $name {
            fn server(&self) -> Server {
                Server {
                    runas: self.$runas.clone(),
                    user: self.$user.clone(),
                    password: self.$password.clone(),
                    host: self.$host.clone(),
                    port: self.$port.clone(),
                    database: self.$database.clone().into(),
                }
            }
        }
    };
}

mod acl;
pub mod cluster;
pub mod database;
pub mod extension;
pub mod initdb;
pub mod language;
mod password;
pub mod privileges;
mod role;
pub mod role_states;
pub mod schema;
mod server;
mod sql;
mod state;
pub mod tablespace;

use server::Server;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("version", version, "Returns the server's version.");
    module.function("psql_query", psql_query, "Runs a query, and returns its rows as mappings of text.");
    cluster::register(module);
    database::register(module);
    extension::register(module);
    initdb::register(module);
    language::register(module);
    privileges::register(module);
    role::register(module);
    schema::register(module);
    tablespace::register(module);
}

connecting! {
    struct Connection {
        ..login_and_database,
        runas: Option<String>,
    }

    struct Named {
        name: String,
        ..login_and_database,
        runas: Option<String>,
    }

    struct Absent {
        name: String,
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }

    struct Query {
        query: String,
        ..login_and_database,
        runas: Option<String>,
        /// Allows changes where transactions are read-only by default. They need a `RETURNING` clause.
        write: bool = false,
    }
}

fn version(cx: &Cx, args: Connection) -> Result<String> {
    args.server().scalar(cx, "current_setting('server_version')")
}

fn psql_query(cx: &Cx, args: Query) -> Result<Vec<Map>> {
    let copy = sql::copy(args.query.trim().trim_end_matches(';'));
    let statements = if args.write { format!("START TRANSACTION READ WRITE; {copy}; COMMIT") } else { copy };
    // As a literal, the user's text is sent as it is: psql finds no variables or commands of its own in it.
    let csv = args.server().run(cx, &format!("SELECT {} \\gexec", sql::text(&statements)))?;
    Ok(sql::rows(&csv))
}
