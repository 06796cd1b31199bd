//! The functions for roles. A user and a group differ only in whether a new one may log in.

use super::password::Method;
use super::server::{LOCK, Server};
use super::{Named, sql};
use crate::function::prelude::*;
use crate::tools::system::comma_list;

pub fn register(module: &mut Module) {
    module.function("user_list", list, "Returns the attributes of every role.");
    module.function("role_get", get, "Returns the attributes of a role, or nothing.");
    module.function(
        "user_exists",
        |cx, it: Named| Ok(find(cx, &it.server(), &it.name, false)?.is_some()),
        "Whether a role exists.",
    );
    module.function(
        "user_create",
        |cx, it: User| it.role().create(cx, true),
        "Creates a role that may log in. Returns false if it exists.",
    );
    module.function(
        "group_create",
        |cx, it: Group| it.role().create(cx, false),
        "Creates a role that may not log in. Returns false if it exists.",
    );
    const UPDATES: &str = "Changes a role. Returns false if there is none.";
    module.function("user_update", |cx, it: User| it.role().update(cx), UPDATES);
    module.function("group_update", |cx, it: Group| it.role().update(cx), UPDATES);
    const REMOVES: &str = "Drops a role. Returns false if there is none.";
    module.function("user_remove", |cx, it: UserName| remove(cx, &it.server(), &it.username), REMOVES);
    module.function("group_remove", |cx, it: GroupName| remove(cx, &it.server(), &it.groupname), REMOVES);
}

connecting! {
    struct List {
        ..login_and_database,
        runas: Option<String>,
        return_password: bool = false,
    }

    struct Get {
        name: String,
        ..login_and_database,
        runas: Option<String>,
        return_password: bool = false,
    }

    struct UserName {
        username: String,
        ..login_and_database,
        runas: Option<String>,
    }

    struct GroupName {
        groupname: String,
        ..login_and_database,
        runas: Option<String>,
    }

    struct User {
        username: String,
        ..login_and_database,
        createdb: Option<bool>,
        createroles: Option<bool>,
        inherit: Option<bool>,
        login: Option<bool>,
        connlimit: Option<i32>,
        encrypted: Method = "md5",
        superuser: Option<bool>,
        replication: Option<bool>,
        /// The role's password or its hash. `False` removes it.
        rolepassword: Option<Value>,
        valid_until: Option<String>,
        groups: Option<Value>,
        runas: Option<String>,
    }

    struct Group {
        groupname: String,
        ..login_and_database,
        createdb: Option<bool>,
        createroles: Option<bool>,
        encrypted: Method = "md5",
        login: Option<bool>,
        inherit: Option<bool>,
        superuser: Option<bool>,
        replication: Option<bool>,
        rolepassword: Option<Value>,
        groups: Option<Value>,
        runas: Option<String>,
    }
}

/// Something that a role may or may not do.
pub struct Flag {
    pub argument: &'static str,
    keyword: &'static str,
    column: &'static str,
    /// Its key in what `role_get` returns.
    pub attribute: &'static str,
}

pub const FLAGS: [Flag; 6] = [
    Flag { argument: "superuser", keyword: "SUPERUSER", column: "rolsuper", attribute: "superuser" },
    Flag { argument: "inherit", keyword: "INHERIT", column: "rolinherit", attribute: "inherits privileges" },
    Flag {
        argument: "createroles",
        keyword: "CREATEROLE",
        column: "rolcreaterole",
        attribute: "can create roles",
    },
    Flag {
        argument: "createdb",
        keyword: "CREATEDB",
        column: "rolcreatedb",
        attribute: "can create databases",
    },
    Flag { argument: "login", keyword: "LOGIN", column: "rolcanlogin", attribute: "can login" },
    Flag {
        argument: "replication",
        keyword: "REPLICATION",
        column: "rolreplication",
        attribute: "replication",
    },
];

/// What is asked of a role.
struct Role {
    server: Server,
    name: String,
    /// In the order of [`FLAGS`].
    flags: [Option<bool>; 6],
    method: Method,
    password: Option<Value>,
    groups: Option<Value>,
    connections: Option<i32>,
    valid_until: Option<String>,
}

impl User {
    fn role(self) -> Role {
        Role {
            server: self.server(),
            name: self.username,
            flags: [
                self.superuser,
                self.inherit,
                self.createroles,
                self.createdb,
                self.login,
                self.replication,
            ],
            method: self.encrypted,
            password: self.rolepassword,
            groups: self.groups,
            connections: self.connlimit,
            valid_until: self.valid_until,
        }
    }
}

impl Group {
    fn role(self) -> Role {
        Role {
            server: self.server(),
            name: self.groupname,
            flags: [
                self.superuser,
                self.inherit,
                self.createroles,
                self.createdb,
                self.login,
                self.replication,
            ],
            method: self.encrypted,
            password: self.rolepassword,
            groups: self.groups,
            connections: None,
            valid_until: None,
        }
    }
}

impl Role {
    fn create(&self, cx: &Cx, logs_in: bool) -> Result<bool> {
        let _turn = cx.lock(LOCK)?;
        if find(cx, &self.server, &self.name, false)?.is_some() {
            return Ok(false);
        }
        self.write(cx, "CREATE", &Map::new(), logs_in)
    }

    fn update(&self, cx: &Cx) -> Result<bool> {
        let _turn = cx.lock(LOCK)?;
        find(cx, &self.server, &self.name, false)?
            .map_or(Ok(false), |now| self.write(cx, "ALTER", &now, false))
    }

    /// Leaves out what is so `now`, since even naming some flags takes a superuser.
    fn write(&self, cx: &Cx, verb: &str, now: &Map, logs_in: bool) -> Result<bool> {
        let name = sql::name(&self.name)?;
        let mut statement = format!("{verb} ROLE {name}");
        for (flag, wanted) in FLAGS.iter().zip(self.flags) {
            let wanted = wanted.or((logs_in && flag.argument == "login").then_some(true));
            if let Some(wanted) =
                wanted.filter(|&wanted| wanted != now.flag(flag.attribute) || now.is_empty())
            {
                statement += &format!(" {}{}", if wanted { "" } else { "NO" }, flag.keyword);
            }
        }
        statement.extend(self.connections.map(|limit| format!(" CONNECTION LIMIT {limit}")));
        statement += &sql::text_clause("VALID UNTIL", &self.valid_until);
        statement += &self.password_clause()?;
        let mut statements = vec![statement];
        for group in missing_groups(self.groups.as_ref(), now) {
            statements.push(format!("GRANT {} TO {name}", sql::name(&group)?));
        }
        self.server.transaction(cx, &statements)
    }

    fn password_clause(&self) -> Result<String> {
        if matches!(self.password, Some(Value::Bool(false))) {
            return Ok(" PASSWORD NULL".into());
        }
        let password = self.password.clone().map(String::from_value).transpose().context("'rolepassword'")?;
        let hash = sql::given(&password).map(|password| self.method.hash(&self.name, password));
        Ok(sql::text_clause("PASSWORD", &hash.transpose()?))
    }
}

/// Those of a list, or of a string with commas, that a role is not a member of.
pub fn missing_groups(wanted: Option<&Value>, role: &Map) -> Vec<String> {
    let current = role.get("groups").map(Value::as_items).unwrap_or_default();
    let mut groups = match wanted {
        Some(Value::List(names)) => names.iter().map(Value::to_string).collect(),
        other => other.map(comma_list).unwrap_or_default(),
    };
    groups.retain(|group| !current.iter().any(|it| it == group.as_str()));
    groups
}

fn remove(cx: &Cx, server: &Server, name: &str) -> Result<bool> {
    let _turn = cx.lock(LOCK)?;
    Ok(find(cx, server, name, false)?.is_some()
        && server.execute(cx, &format!("DROP ROLE {}", sql::name(name)?))?)
}

fn list(cx: &Cx, args: List) -> Result<Map> {
    roles(cx, &args.server(), "true", args.return_password)
}

fn get(cx: &Cx, args: Get) -> Result<Option<Map>> {
    find(cx, &args.server(), &args.name, args.return_password)
}

fn find(cx: &Cx, server: &Server, name: &str, with_password: bool) -> Result<Option<Map>> {
    let found = roles(cx, server, &format!("rolname = {}", sql::text(name)), with_password)?;
    Ok(found.get_map(name).cloned())
}

/// Only a superuser may read the passwords' hashes.
fn roles(cx: &Cx, server: &Server, condition: &str, with_password: bool) -> Result<Map> {
    let flags = FLAGS.map(|flag| flag.column).join(", ");
    let password =
        if with_password { "(SELECT rolpassword FROM pg_authid WHERE oid = r.oid)" } else { "NULL" };
    let query = format!(
        "SELECT rolname, {flags}, rolconfig, {} AS expiry, {password} AS password,
            array_to_json(ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid)) AS groups
        FROM pg_roles r WHERE {condition}",
        expiry("rolvaliduntil")
    );
    let describe = |row: &Map| {
        let mut role: Map =
            FLAGS.iter().map(|it| (it.attribute, sql::column(row, it.column) == "t")).collect();
        // Salt has these two keys, and never a value for them.
        role.extend([("can update system catalogs", ()), ("connections", ())]);
        role.insert("expiry time", Some(sql::column(row, "expiry")).filter(|time| !time.is_empty()));
        role.insert("defaults variables", sql::column(row, "rolconfig"));
        role.extend(with_password.then(|| ("password", sql::column(row, "password"))));
        role.insert("groups", sql::list(row, "groups")?);
        Ok((sql::column(row, "rolname").to_owned(), role))
    };
    server.rows(cx, &query)?.iter().map(describe).collect()
}

/// The SQL for a point in time as `role_get` gives it: to the second in the server's zone, and null for never.
pub fn expiry(time: &str) -> String {
    format!("nullif({time}::timestamptz, 'infinity')::timestamp(0)")
}
