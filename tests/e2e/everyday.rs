//! The calls of runbooks on this machine as it is, and what is said of a function that is missing.

use std::net::{TcpListener, UdpSocket};

use serde_json::json;

use crate::fixture::Tree;

#[test]
fn connect_tells_whether_a_port_answers() {
    let tree = Tree::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let comment = format!("Successfully connected to 127.0.0.1 (127.0.0.1) on tcp port {port}");
    let found = tree.call(&["network.connect", "127.0.0.1", &port]).exits(0).value();
    assert_eq!(found, json!({"result": true, "comment": comment}));
    tree.call(&["network.connect", "127.0.0.1", &port, "family=ipv6"]).exits(1).says("Unable to resolve");
    tree.call(&["network.connect", "127.0.0.1"]).exits(1).says("port, is missing");

    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port().to_string();
    let by_udp = |timeout| tree.call(&["network.connect", "127.0.0.1", &port, "proto=udp", timeout]);
    by_udp("timeout=0.05").exits(1).says("Unable to connect");
    std::thread::scope(|scope| {
        // The first datagram is the one that went unanswered.
        scope.spawn(|| {
            let [_, (_, sender)] = [(); 2].map(|()| socket.recv_from(&mut [0; 64]).unwrap());
            socket.send_to(b"here", sender).unwrap();
        });
        by_udp("timeout=60").exits(0).says("on udp port");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_socket_is_listed_with_the_program_that_has_it() {
    let tree = Tree::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let sockets = tree.call(&["network.netstat"]).exits(0).value();
    let is_ours = |it: &&serde_json::Value| it["local-address"] == address && it["state"] == "LISTEN";
    let ours = sockets.as_array().unwrap().iter().find(is_ours).unwrap();
    assert!(ours["program"].as_str().unwrap().starts_with(&format!("{}/e2e", std::process::id())), "{ours}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_lines_of_other_programs_are_filtered() {
    let tree = Tree::new();
    if ["ps", "ss", "netstat", "lsof"].iter().any(|tool| tree.call(&["cmd.which", tool]).value().is_null()) {
        crate::fixture::skip("needs procps, iproute2, net-tools and lsof");
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("{} ", listener.local_addr().unwrap());
    for run in
        [tree.call(&["ps.ss", &format!("'{address}'")]), tree.call(&["ps.netstat", &format!("'{address}'")])]
    {
        let found = run.exits(0).value();
        assert!(found[0] == address && found[1].to_string().contains("LISTEN"), "{found}");
    }
    let found = tree.call(&["ps.psaux", &format!(r"^\S+ +{} ", std::process::id())]).exits(0).value();
    assert!(found[1][0].as_str().unwrap().contains("e2e") && found[2] == "1 occurrence(s).", "{found}");
    let found = tree.call(&["ps.lsof", "e2e"]).exits(0).value();
    assert!(found[1].as_str().unwrap().contains(&std::process::id().to_string()), "{found}");
}

#[cfg(unix)]
#[test]
fn the_load_and_the_root_file_system_have_numbers() {
    let tree = Tree::new();
    let load = tree.call(&["status.loadavg"]).exits(0).value();
    assert!(["1-min", "5-min", "15-min"].iter().all(|span| load[span].is_f64()), "{load}");
    assert!(tree.call(&["ps.num_cpus"]).exits(0).value().as_u64() >= Some(1));
    let blocks = tree.call(&["disk.usage"]).exits(0).value()["/"]["1K-blocks"].take();
    let bytes = tree.call(&["ps.disk_usage", "/"]).exits(0).value()["total"].as_u64().unwrap();
    assert_eq!(blocks, bytes.div_ceil(1024).to_string());
    tree.call(&["disk.usage", "z"]).exits(1).says("Invalid flag");
}

#[test]
fn the_versions_name_both_salt_and_saltern() {
    let tree = Tree::new();
    let report = tree.call(&["test.versions_report"]).exits(0).value();
    assert!(report.as_str().unwrap().starts_with("Salt Version:\n          Salt: 3008.4\n \n"), "{report}");
    assert_eq!(tree.call(&["test.versions"]).exits(0).value(), report);
    let versions = tree.call(&["test.versions_information"]).exits(0).value();
    assert_eq!(versions["Dependency Versions"]["saltern"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_runner_has_an_argspec() {
    let found = Tree::new().call(&["sys.runner_argspec", "test.arg"]).exits(0).value();
    assert_eq!(found, json!({"test.arg": {"args": null, "defaults": null, "varargs": true, "kwargs": true}}));
}

#[test]
fn a_running_job_is_found_and_outlives_the_cache() {
    let tree = Tree::with_main(
        "{% set jid = salt.saltutil.running()[0].jid %}\n\
         found: {test.nop: [name: '{{ salt.saltutil.find_job(jid).fun }} {{ salt.saltutil.clear_cache() }}']}",
    );
    tree.file("var/cache/salt/minion/extrn_files/a/b", "").file("var/cache/salt/minion/file_backup/a", "");
    assert_eq!(tree.apply(&[]).exits(0).state("found")["name"], "state.apply True");
    assert!(!tree.path("var/cache/salt/minion/extrn_files").exists());
    assert!(tree.path("var/cache/salt/minion/file_backup/a").exists());
    tree.saltern(&["jobs", "list"]).exits(0).says("state.apply");
    assert_eq!(tree.call(&["saltutil.find_job", "20200101000000000000"]).exits(0).value(), json!({}));
}

#[test]
fn a_missing_function_says_how_to_get_it() {
    const ADVICE: &str = "set 'salt_fallback: True'";
    let tree = Tree::with_main(
        "a: bcache.present\nb: {test.nop: [onlyif: [fun: test.pnig]]}\nc: {module.run: [bcache.status: []]}",
    );
    tree.call(&["bcache.status"]).exits(255).says("'bcache.status' is not available. If Salt").says(ADVICE);
    tree.call(&["test.pnig"]).exits(255).says("is not available; did you mean 'test.ping'? If").says(ADVICE);
    tree.saltern(&["run", "manage.up"]).exits(1).says("'manage.up' is not available").says(ADVICE);
    let run = tree.apply(&[]).exits(1);
    for id in ["a", "b", "c"] {
        assert!(run.state(id)["comment"].as_str().unwrap().contains(ADVICE), "{}", run.state(id));
    }
    let run = tree.saltern(&["check", "main"]).exits(1).says("State 'bcache.present' was not found");
    let run = run.says("the function 'test.pnig' is not available; did you mean 'test.ping'?");
    assert_eq!([run.stdout, run.stderr].concat().matches(ADVICE).count(), 3);
    for call in ["salt['bcache.status']()", "salt.bcache.status()"] {
        tree.file("salt/main.sls", &["{{ ", call, " }}"].concat()).apply(&[]).exits(1).says(ADVICE);
    }
}

#[cfg(not(target_os = "linux"))]
#[test]
fn a_function_of_another_system_is_missing() {
    Tree::new().call(&["status.meminfo"]).exits(255).says("is not available; saltern has it only on Linux");
}

#[test]
fn an_orchestration_from_call_is_shown_as_a_run() {
    let tree = Tree::with_main("a: test.nop");
    tree.saltern(&["call", "state.orchestrate", "main"]).exits(0).says("Summary for node1");
    tree.file("salt/main.sls", "a: test.fail_without_changes").call(&["state.orchestrate", "main"]).exits(1);
}
