//! Finds who holds which privileges on what, and writes the statements that change it.

use super::server::Server;
use super::sql;
use crate::function::prelude::*;
use crate::tools::system::comma_list;

/// A kind of object, and where the catalogue has its privileges.
pub struct ObjectType {
    name: &'static str,
    privileges: &'static [&'static str],
    /// What `acldefault` calls it.
    letter: char,
    /// Selects each object's name, its name for GRANT, its schema, its owner and its privileges.
    query: &'static str,
}

const TYPES: &[ObjectType] = &[
    ObjectType {
        name: "table",
        privileges: &[
            "SELECT",
            "INSERT",
            "UPDATE",
            "DELETE",
            "TRUNCATE",
            "REFERENCES",
            "TRIGGER",
            "MAINTAIN",
        ],
        letter: 'r',
        query: "SELECT relname, oid::regclass::text, relnamespace, relowner, relacl FROM pg_class
            WHERE relkind IN ('r', 'p', 'f', 'v', 'm')",
    },
    ObjectType {
        name: "sequence",
        privileges: &["SELECT", "UPDATE", "USAGE"],
        letter: 's',
        query: "SELECT relname, oid::regclass::text, relnamespace, relowner, relacl FROM pg_class WHERE relkind = 'S'",
    },
    ObjectType {
        name: "function",
        privileges: &["EXECUTE"],
        letter: 'f',
        query: "SELECT proname, oid::regprocedure::text, pronamespace, proowner, proacl FROM pg_proc
            WHERE prokind <> 'p'",
    },
    ObjectType {
        name: "schema",
        privileges: &["USAGE", "CREATE"],
        letter: 'n',
        query: "SELECT nspname, quote_ident(nspname), 0, nspowner, nspacl FROM pg_namespace",
    },
    ObjectType {
        name: "database",
        privileges: &["CREATE", "CONNECT", "TEMPORARY"],
        letter: 'd',
        query: "SELECT datname, quote_ident(datname), 0, datdba, datacl FROM pg_database",
    },
    ObjectType {
        name: "tablespace",
        privileges: &["CREATE"],
        letter: 't',
        query: "SELECT spcname, quote_ident(spcname), 0, spcowner, spcacl FROM pg_tablespace",
    },
    ObjectType {
        name: "language",
        privileges: &["USAGE"],
        letter: 'l',
        query: "SELECT lanname, quote_ident(lanname), 0, lanowner, lanacl FROM pg_language",
    },
];

/// The argument `object_type`.
#[derive(Clone, Copy)]
pub enum Target {
    Object(&'static ObjectType),
    /// The privilege is to be a member.
    Group,
}

impl FromValue for Target {
    fn from_value(value: Value) -> Result<Self> {
        let name = String::from_value(value)?.to_lowercase();
        let object = TYPES.iter().find(|it| it.name == name).map(Self::Object);
        object.or((name == "group").then_some(Self::Group)).ok_or_else(|| {
            let known: Vec<_> = TYPES.iter().map(|it| it.name).collect();
            Error::usage(format!("expected {} or group, found {name}", known.join(", ")))
        })
    }
}

impl Target {
    pub fn name(self) -> &'static str {
        if let Self::Object(kind) = self { kind.name } else { "group" }
    }
}

/// One object, or with the name `ALL` every object of its type in a schema.
pub struct Objects<'a> {
    pub server: Server,
    pub target: Target,
    pub name: &'a str,
    pub schema: &'a str,
}

/// Some privileges of one role.
pub struct Grant<'a> {
    objects: Objects<'a>,
    role: &'a str,
    /// Checked against the object's type. `ALL` stands for those that this server knows.
    privileges: Vec<String>,
}

/// How much of a [`Grant`] its role has on one object.
pub struct Holding {
    /// As GRANT names it.
    pub object: String,
    pub has_any: bool,
    pub has_all: bool,
}

impl ObjectType {
    fn is_in_schema(&self) -> bool {
        matches!(self.name, "table" | "sequence" | "function")
    }
}

impl Objects<'_> {
    pub fn are_all(&self) -> bool {
        matches!(self.target, Target::Object(kind) if kind.is_in_schema())
            && self.name.eq_ignore_ascii_case("all")
    }

    /// What follows FROM in a query of them.
    fn source(&self, kind: &ObjectType) -> String {
        let name = sql::text(self.name);
        let mut condition = match kind.name {
            _ if self.are_all() => "true".into(),
            // With its arguments' types, a name picks one of several functions.
            "function" if self.name.ends_with(')') => {
                let (function, types) = self.name.split_at(self.name.find('(').unwrap_or_default());
                let qualified =
                    format!("format('%I.%I', {}, {})", sql::text(self.schema), sql::text(function));
                format!("object = to_regprocedure({qualified} || {})::text", sql::text(types))
            }
            _ => format!("name = {name}"),
        };
        if kind.is_in_schema() {
            let schema = sql::text(self.schema);
            condition += &format!(" AND namespace = (SELECT oid FROM pg_namespace WHERE nspname = {schema})");
        }
        format!(
            "(SELECT * FROM ({}) o (name, object, namespace, owner, acl) WHERE {condition}) o",
            kind.query
        )
    }

    /// For each role, what it was granted and whether it may pass that on. For a group, the latter only.
    pub fn list(&self, cx: &Cx) -> Result<Map> {
        let passes_on = |row: &Map| sql::column(row, "passes_on") == "t";
        let Target::Object(kind) = self.target else {
            let query = format!(
                "SELECT pg_get_userbyid(member) AS role, bool_or(admin_option) AS passes_on FROM pg_auth_members
                WHERE pg_get_userbyid(roleid) = {} GROUP BY 1 ORDER BY 1",
                sql::text(self.name)
            );
            let members = self.server.rows(cx, &query)?;
            return Ok(members.iter().map(|row| (sql::column(row, "role"), passes_on(row))).collect());
        };
        let query = format!(
            "SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role, privilege_type,
                bool_or(is_grantable) AS passes_on FROM {}, aclexplode(acl) GROUP BY 1, 2 ORDER BY 1, 2",
            self.source(kind)
        );
        let rows = self.server.contents(cx, &query)?;
        let of_role = |rows: &[Map]| {
            let held: Map =
                rows.iter().map(|row| (sql::column(row, "privilege_type"), passes_on(row))).collect();
            (sql::column(&rows[0], "role").to_owned(), held)
        };
        Ok(rows.chunk_by(|one, next| one.get("role") == next.get("role")).map(of_role).collect())
    }
}

impl<'a> Grant<'a> {
    pub fn new(objects: Objects<'a>, role: &'a str, privileges: Option<&Value>) -> Result<Self> {
        let listed = privileges.map(comma_list).unwrap_or_default();
        let privileges: Vec<_> = listed.iter().map(|privilege| privilege.to_uppercase()).collect();
        match objects.target {
            Target::Group if !privileges.is_empty() => Err(Error::usage("a group takes no 'privileges'")),
            Target::Object(kind)
                if privileges.is_empty()
                    || privileges.iter().any(|it| it != "ALL" && !kind.privileges.contains(&it.as_str())) =>
            {
                let (name, known, given) = (kind.name, kind.privileges.join(", "), privileges.join(", "));
                Err(Error::usage(format!(
                    "the 'privileges' on a {name} are ALL or some of {known}, not [{given}]"
                )))
            }
            _ => Ok(Self { objects, role, privileges }),
        }
    }

    fn is_for_everyone(&self) -> bool {
        self.role.eq_ignore_ascii_case("public")
    }

    fn is_of_all(&self) -> bool {
        self.privileges.iter().any(|privilege| privilege == "ALL")
    }

    /// One for each object that exists. With `grantable`, only what the role may pass on counts.
    pub fn holdings(&self, cx: &Cx, grantable: bool) -> Result<Vec<Holding>> {
        let role = match self.is_for_everyone() {
            true => "0".into(),
            false => format!("(SELECT oid FROM pg_roles WHERE rolname = {})", sql::text(self.role)),
        };
        let query = match self.objects.target {
            Target::Group => format!(
                "SELECT quote_ident(rolname) AS object, held AS has_any, held AS has_all FROM pg_roles g,
                LATERAL (SELECT EXISTS (SELECT FROM pg_auth_members
                    WHERE roleid = g.oid AND member = {role} AND (admin_option OR NOT {grantable})) AS held) h
                WHERE rolname = {}",
                sql::text(self.objects.name)
            ),
            // An object without a list has the default one, which gives its owner every privilege there is.
            Target::Object(kind) => {
                let default = format!("acldefault('{}', owner)", kind.letter);
                let wanted = match self.is_of_all() {
                    true => format!("ARRAY(SELECT privilege_type FROM aclexplode({default}))"),
                    false => format!("'{{{}}}'::text[]", self.privileges.join(",")),
                };
                format!(
                    "SELECT object, held && wanted AS has_any, held @> wanted AS has_all FROM {},
                    LATERAL (SELECT {wanted} AS wanted, ARRAY(
                        SELECT privilege_type FROM aclexplode(nullif(coalesce(acl, {default}), '{{}}'))
                        WHERE grantee = {role} AND (is_grantable OR grantee = owner OR NOT {grantable})) AS held) h",
                    self.objects.source(kind)
                )
            }
        };
        let holding = |row: &Map| Holding {
            object: sql::column(row, "object").into(),
            has_any: sql::column(row, "has_any") == "t",
            has_all: sql::column(row, "has_all") == "t",
        };
        Ok(self.objects.server.contents(cx, &query)?.iter().map(holding).collect())
    }

    /// Whether there is nothing to grant. Nobody has a privilege on what does not exist.
    pub fn is_met(&self, cx: &Cx, holdings: &[Holding]) -> Result<bool> {
        if holdings.is_empty() && self.objects.are_all() {
            let query =
                format!("SELECT oid FROM pg_namespace WHERE nspname = {}", sql::text(self.objects.schema));
            return Ok(!self.objects.server.contents(cx, &query)?.is_empty());
        }
        Ok(!holdings.is_empty() && holdings.iter().all(|holding| holding.has_all))
    }

    /// Runs `VERB privileges ON objects PREPOSITION role`, and then `suffix`.
    pub fn change(
        &self,
        cx: &Cx,
        [verb, preposition, suffix]: [&str; 3],
        objects: &[String],
    ) -> Result<bool> {
        let role = if self.is_for_everyone() { "PUBLIC".into() } else { sql::name(self.role)? };
        let what = match self.objects.target {
            Target::Group => String::new(),
            Target::Object(kind) if self.is_of_all() => format!("ALL ON {} ", kind.name),
            Target::Object(kind) => format!("{} ON {} ", self.privileges.join(", "), kind.name),
        };
        let objects = objects.join(", ");
        self.objects.server.execute(cx, &format!("{verb} {what}{objects} {preposition} {role}{suffix}"))
    }
}

impl std::fmt::Display for Grant<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Objects { target, name, schema, .. } = self.objects;
        let privileges = self.privileges.join(", ");
        match target {
            Target::Group => write!(out, "membership of {name}"),
            Target::Object(kind) if kind.is_in_schema() => {
                write!(out, "{privileges} on {} {schema}.{name}", kind.name)
            }
            Target::Object(kind) => write!(out, "{privileges} on {} {name}", kind.name),
        }
    }
}
