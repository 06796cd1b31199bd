//! Tablespaces, and `postgres_tablespace`.

use std::path::Path;

use super::server::Server;
use super::state::{FACTS, Object, manage, validate_name};
use super::{Absent, Connection, Named, sql};
use crate::function::prelude::*;

pub(super) fn register(module: &mut Module) {
    module.function(
        "tablespace_list",
        |cx, it: Connection| list(cx, &it.server()),
        "Returns every tablespace's settings.",
    );
    module.function(
        "tablespace_exists",
        |cx, it: Named| Ok(list(cx, &it.server())?.contains(&it.name)),
        "Whether a tablespace exists.",
    );
    module.function("tablespace_create", create, "Creates a tablespace.");
    module.function("tablespace_alter", alter, "Changes a tablespace's owner, options or name.");
    module.function(
        "tablespace_remove",
        |cx, it: Named| it.server().execute(cx, &format!("DROP TABLESPACE {}", sql::name(&it.name)?)),
        "Drops an empty tablespace.",
    );
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", present, "Makes sure that a tablespace exists, with this owner and these options.")
        .validates(validate_name);
    module.state("absent", absent, "Makes sure that a tablespace does not exist. It must be empty.");
}

connecting! {
    struct Create {
        name: String,
        location: String,
        options: Option<Map>,
        owner: Option<String>,
        ..login_and_database,
        runas: Option<String>,
    }

    struct Alter {
        name: String,
        ..login_and_database,
        new_name: Option<String>,
        new_owner: Option<String>,
        set_option: Option<Map>,
        reset_option: Option<String>,
        runas: Option<String>,
    }

    struct Present {
        name: String,
        /// An empty folder that the server's account owns.
        directory: String,
        /// Such as `seq_page_cost`. Others stay as they are.
        options: Option<Map>,
        owner: Option<String>,
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }
}

fn list(cx: &Cx, server: &Server) -> Result<Map> {
    let query = r#"SELECT spcname, pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL", spcoptions AS "Opts",
        pg_tablespace_location(oid) AS "Location" FROM pg_tablespace"#;
    Ok(sql::keyed(server.rows(cx, query)?, "spcname"))
}

/// ` KEYWORD (option = 'value', ...)`, or nothing.
fn options_clause(keyword: &str, options: &Option<Map>) -> Result<String> {
    let pair = |(key, value): (&Value, &Value)| {
        Ok(format!("{} = {}", sql::name(&key.text())?, sql::text(&value.text())))
    };
    let pairs = options.iter().flatten().map(pair).collect::<Result<Vec<_>>>()?;
    Ok(if pairs.is_empty() { String::new() } else { format!(" {keyword} ({})", pairs.join(", ")) })
}

fn create(cx: &Cx, args: Create) -> Result<bool> {
    let (name, owner) = (sql::name(&args.name)?, sql::name_clause("OWNER", &args.owner)?);
    let (location, options) = (sql::text(&args.location), options_clause("WITH", &args.options)?);
    args.server().execute(cx, &format!("CREATE TABLESPACE {name}{owner} LOCATION {location}{options}"))
}

fn alter(cx: &Cx, args: Alter) -> Result<bool> {
    let name = sql::name(&args.name)?;
    let reset = sql::given(&args.reset_option).map(sql::name).transpose()?;
    let clauses = [
        sql::name_clause("OWNER TO", &args.new_owner)?,
        options_clause("SET", &args.set_option)?,
        reset.map(|option| format!(" RESET ({option})")).unwrap_or_default(),
        sql::name_clause("RENAME TO", &args.new_name)?,
    ];
    let given = clauses.iter().filter(|clause| !clause.is_empty());
    let statements: Vec<_> = given.map(|clause| format!("ALTER TABLESPACE {name}{clause}")).collect();
    Ok(statements.is_empty() || args.server().transaction(cx, &statements)?)
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    let tablespace = Object { kind: "Tablespace", name };
    let look = || server.call(cx, "postgres.tablespace_list", args![]);
    manage(cx, &tablespace.to_string(), look, |all| {
        let Some(found) = all.get(name).and_then(Value::as_map) else {
            let settings = args![name, &args.directory, args.options.clone(), args.owner.clone()];
            return tablespace.create(cx, || server.demand(cx, "postgres.tablespace_create", settings));
        };
        let location = sql::column(found, "Location");
        if Path::new(location) != Path::new(&args.directory) {
            bail!("{tablespace} is in {location}, and can't be moved to {}", args.directory);
        }
        let owner = sql::given(&args.owner).filter(|owner| *owner != sql::column(found, "Owner"));
        let set: Vec<_> = sql::column(found, "Opts").split(['{', ',', '}']).collect();
        let mut options = args.options.clone().unwrap_or_default();
        options.retain(|key, value| !set.contains(&format!("{key}={value}").as_str()));

        let mut unmet = Map::from_iter(owner.map(|owner| ("owner", owner)));
        unmet.extend((!options.is_empty()).then(|| ("options", options.clone())));
        if unmet.is_empty() {
            return Ok(tablespace.unchanged());
        }
        let settings = args![name; "new_owner" => owner, "set_option" => options];
        tablespace.change(cx, "changed", unmet, || server.demand(cx, "postgres.tablespace_alter", settings))
    })
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    Object { kind: "Tablespace", name }.absent(
        cx,
        || server.call(cx, "postgres.tablespace_exists", args![name]),
        || server.demand(cx, "postgres.tablespace_remove", args![name]),
    )
}
