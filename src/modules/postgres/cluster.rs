//! Debian's clusters, and `postgres_cluster`. The functions are those of Salt 3007.

use std::path::Path;

use super::server::{LOCK, program};
use super::sql::{column, given};
use super::state::{FACTS, Object, manage};
use crate::function::prelude::*;
use crate::tools::command::{Command, operand};
use crate::tools::system::demand;

pub(super) fn register(module: &mut Module) {
    module.function(
        "cluster_list",
        list,
        "Returns the clusters as VERSION/NAME, or with `verbose` their settings.",
    );
    module.function(
        "cluster_exists",
        |cx, it: Cluster| Ok(clusters(cx)?.contains(&id(&it.version, &it.name))),
        "Whether a cluster exists.",
    );
    module.function("cluster_create", create, "Creates a cluster, and does not start it.");
    module.function("cluster_remove", remove, "Removes a cluster, with all of its data.");
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module.state("present", present, "Makes sure that a cluster exists. It does not start it.");
    module.state(
        "absent",
        absent,
        "Makes sure that a cluster does not exist. It stops it, and removes its data.",
    );
}

arguments! {
    struct List {
        verbose: bool = false,
    }

    struct Cluster {
        version: String,
        name: String = "main",
    }

    struct Create {
        version: String,
        name: String = "main",
        port: Option<u16>,
        locale: Option<String>,
        encoding: Option<String>,
        datadir: Option<String>,
        allow_group_access: bool = false,
        data_checksums: bool = false,
        /// In megabytes.
        wal_segsize: Option<u32>,
    }

    struct Remove {
        version: String,
        name: String = "main",
        stop: bool = false,
    }
}

fn id(version: &str, name: &str) -> String {
    format!("{version}/{name}")
}

fn clusters(cx: &Cx) -> Result<Map> {
    let describe = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let [version, name, port, status, user, datadir @ .., log] = &words[..] else { return None };
        let settings = map! {
            "port" => port.parse::<u16>().ok(), "status" => *status, "user" => *user,
            "datadir" => datadir.join(" "), "log" => *log,
        };
        Some((id(version, name), settings))
    };
    Ok(program(cx, "pg_lsclusters", None)?
        .arg("--no-header")
        .read(cx)?
        .lines()
        .filter_map(describe)
        .collect())
}

fn list(cx: &Cx, List { verbose }: List) -> Result<Value> {
    let clusters = clusters(cx)?;
    Ok(if verbose { clusters.into() } else { clusters.keys().collect() })
}

/// Runs a command while no other state changes a server, and answers as `cmd.run_all` does.
fn change(cx: &Cx, command: &Command) -> Result<Map> {
    let _turn = cx.lock(LOCK)?;
    let output = command.run(cx)?;
    if !output.succeeded() {
        bail!("{}", output.stderr.trim());
    }
    Ok(map! {
        "pid" => output.pid, "retcode" => 0, "stdout" => output.stdout.trim_end(), "stderr" => output.stderr.trim_end(),
    })
}

fn create(cx: &Cx, args: Create) -> Result<Map> {
    let command = program(cx, "pg_createcluster", None)?
        // The default locale must not be that of whoever runs saltern.
        .env("LC_ALL", "C")
        .args(args.port.map(|port| format!("--port={port}")))
        .args(given(&args.locale).map(|locale| format!("--locale={locale}")))
        .args(given(&args.encoding).map(|encoding| format!("--encoding={encoding}")))
        .args(given(&args.datadir).map(|folder| format!("--datadir={folder}")))
        .args([operand(&args.version)?, operand(&args.name)?, "--"])
        .args(args.allow_group_access.then_some("--allow-group-access"))
        .args(args.data_checksums.then_some("--data-checksums"))
        .args(args.wal_segsize.map(|size| format!("--wal-segsize={size}")));
    change(cx, &command)
}

fn remove(cx: &Cx, Remove { version, name, stop }: Remove) -> Result<Map> {
    let command = program(cx, "pg_dropcluster", None)?.args(stop.then_some("--stop"));
    let mut report = change(cx, &command.args([operand(&version)?, operand(&name)?]))?;
    report.insert("changes", format!("Successfully removed cluster {}", id(&version, &name)));
    Ok(report)
}

fn present(cx: &Cx, args: Create) -> Result<StateResult> {
    let Create {
        version,
        name,
        port,
        locale,
        encoding,
        datadir,
        allow_group_access,
        data_checksums,
        wal_segsize,
    } = args;
    let cluster = Object { kind: "Cluster", name: &id(&version, &name) };
    let look = || cx.call("postgres.cluster_list", args![true]);
    manage(cx, &cluster.to_string(), look, |all| {
        let Some(found) = all.get(cluster.name).and_then(Value::as_map) else {
            let settings = args![
                version,
                name,
                port,
                locale,
                encoding,
                datadir,
                allow_group_access,
                data_checksums,
                wal_segsize
            ];
            return cluster.create(cx, || demand(cx, "postgres.cluster_create", settings));
        };
        let (its_port, its_folder) =
            (found.get("port").cloned().unwrap_or_default(), column(found, "datadir"));
        if port.is_some_and(|port| its_port != Value::from(port))
            || given(&datadir).is_some_and(|folder| Path::new(folder) != Path::new(its_folder))
        {
            bail!(
                "{cluster} has the port {its_port} and its data in {its_folder}, and this state changes neither"
            );
        }
        Ok(cluster.unchanged())
    })
}

fn absent(cx: &Cx, Cluster { version, name }: Cluster) -> Result<StateResult> {
    Object { kind: &format!("Version {version}'s cluster"), name: &name }.absent(
        cx,
        || cx.call("postgres.cluster_exists", args![&version, &name]),
        || demand(cx, "postgres.cluster_remove", args![&version, &name, true]),
    )
}
