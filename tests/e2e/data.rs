//! Grains, pillar, top files, and the functions that templates call.

use std::fs;

use serde_json::json;

use crate::fixture::Tree;

/// A tree whose pillar top selects `app.sls`.
fn with_pillar(app: &str) -> Tree {
    let tree = Tree::new();
    tree.file("pillar/top.sls", "base: {'*': [app]}\n").file("pillar/app.sls", app);
    tree
}

#[test]
fn core_grains_describe_this_machine() {
    let keys = ["kernel", "os_family", "num_cpus", "mem_total", "ipv4", "saltversion", "localhost"];
    let grains = Tree::new().call(&[&["grains.item"], &keys[..]].concat()).exits(0).value();
    let kernel = [("linux", "Linux"), ("macos", "Darwin"), ("windows", "Windows")];
    assert!(
        kernel.iter().any(|&(os, kernel)| os == std::env::consts::OS && grains["kernel"] == kernel),
        "{grains}"
    );
    assert!(grains["num_cpus"].as_u64() >= Some(1) && grains["mem_total"].as_u64() >= Some(16), "{grains}");
    assert!(grains["os_family"] != "" && grains["localhost"] != "", "{grains}");
    assert!(grains["ipv4"].as_array().unwrap().contains(&json!("127.0.0.1")), "{grains}");
    assert_eq!(grains["saltversion"], "3008.4");
}

#[test]
fn parallel_states_lose_none_of_each_others_grains() {
    let tree = Tree::with_main(
        "{% for n in range(8) %}\n\
         own{{ n }}: {grains.present: [value: {{ n }}, parallel: True]}\n\
         shared{{ n }}: {grains.list_present: [name: 'app:ports', value: {{ n }}, parallel: True]}\n\
         {% endfor %}",
    );
    tree.file("etc/grains", "kept: true\n").apply(&[]).exits(0);
    let grains = tree.call(&["grains.item", "kept", "own0", "own7", "app:ports"]).value();
    let mut ports: Vec<u64> = serde_json::from_value(grains["app:ports"].clone()).unwrap();
    ports.sort();
    assert_eq!(ports, [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!([&grains["kept"], &grains["own0"], &grains["own7"]], [&json!(true), &json!(0), &json!(7)]);
}

#[test]
fn a_broken_grains_file_is_named_and_never_overwritten() {
    let tree = Tree::new();
    tree.file("etc/grains", "role: web\nrack: [1\n");
    tree.call(&["grains.get", "role"]).exits(0).says("grains, line");
    tree.call(&["grains.setval", "tier", "gold"]).exits(1).says("grains, line");
    assert_eq!(tree.read("etc/grains"), "role: web\nrack: [1\n");
}

#[test]
fn one_run_names_every_fault_of_the_pillar() {
    let tree = with_pillar("include: [typo, shard]\n");
    tree.file("pillar/typo.sls", "fine: 1\nport: {{ absent }}\n").file("pillar/shared.sls", "");
    tree.file("salt/main.sls", "never: test.nop\n");
    let run = tree.apply(&[]).says("typo.sls, line 2").says("did you mean 'shared'?");
    assert_ne!(run.status, Some(0));
}

#[test]
fn a_faulty_top_file_is_refused_with_its_line() {
    let tree = Tree::with_main("never: test.nop\n");
    for (top, message) in [
        ("base:\n  db*: [main]\n  '*': main\n", "top.sls, line 3: expected a list of SLS names"),
        (
            "base:\n  'os:*': [match: grian, main]\n",
            "top.sls, line 2: saltern has no matcher 'grian'; did you mean 'grain'?",
        ),
        ("base: [main]\n", "top.sls, line 1: expected a mapping of targets"),
    ] {
        tree.file("salt/top.sls", top).call(&["state.apply"]).exits(1).says(message);
    }
}

#[test]
fn endless_targets_and_includes_are_errors() {
    let tree = with_pillar("include: [f0]\n");
    for n in 0..120 {
        tree.file(&format!("pillar/f{n}.sls"), &format!("include: [f{}]\n", n + 1));
    }
    tree.call(&["pillar.items"]).says("nested more than");

    let tree = Tree::new();
    let groups: String = (0..40).map(|n| format!("  g{n}: N@g{0} or N@g{0}\n", n + 1)).collect();
    tree.config(&format!("nodegroups:\n{groups}  g40: 'node*'\n"));
    for target in ["N@g0".to_owned(), "( ".repeat(5000)] {
        assert_eq!(tree.call(&["match.compound", &target]).says("matches nothing").value(), false);
    }
}

#[cfg(unix)]
#[test]
fn a_failing_external_pillar_stops_the_run() {
    let tree = Tree::with_main("never: test.nop\n");
    tree.config("ext_pillar: [cmd_yaml: 'echo vault is sealed >&2; exit 3']\n");
    assert_ne!(tree.apply(&[]).says("status 3: vault is sealed").status, Some(0));
}

#[test]
fn the_mine_is_empty_and_says_so_once() {
    let tree = Tree::with_main(
        "{% for n in range(3) %}\n\
         s{{ n }}: {test.configurable_test_state: [comment: \"{{ salt['mine.get']('*', 'ip') }} {{ salt['publish.publish']('*', 'ip') }}\"]}\n\
         {% endfor %}",
    );
    let run = tree.apply(&[]).exits(0);
    assert_eq!(run.state("s2")["comment"], "{} {}");
    assert_eq!(run.stderr.matches("this job has no master").count(), 2, "{}", run.stderr);
}

#[test]
fn a_network_is_listed_unless_it_is_vast() {
    let tree = Tree::new();
    let listed = tree.call(&["netaddress.list_cidr_ips", "10.0.0.6/30"]).value();
    assert_eq!(listed, json!(["10.0.0.4", "10.0.0.5", "10.0.0.6", "10.0.0.7"]));
    tree.call(&["netaddress.list_cidr_ips", "fd00::/64"]).exits(1).says("more than");
}

#[test]
fn a_zone_serial_counts_on_from_the_stored_one() {
    let tree = Tree::new();
    tree.file("etc/grains", "dnsserial_example.com: '2999010107'\n");
    assert_eq!(tree.call(&["dnsutil.serial", "example.com", "update=True"]).value(), "2999010108");
    assert_eq!(tree.call(&["dnsutil.serial", "example.com"]).value(), "2999010108");
    assert_eq!(tree.call(&["dnsutil.serial", "example.org"]).value().as_str().map(str::len), Some(10));
}

#[cfg(unix)]
#[test]
fn dig_gets_the_name_as_an_argument_and_its_aliases_are_dropped() {
    use std::os::unix::fs::PermissionsExt;

    let tree = Tree::new();
    tree.file(
        "bin/dig",
        "#!/bin/sh\necho \"$@\" > @ROOT@/work/asked\necho alias.example.com.\necho 192.0.2.7\n",
    );
    fs::set_permissions(tree.path("bin/dig"), fs::Permissions::from_mode(0o755)).unwrap();
    let dig = |host| -> crate::fixture::Run {
        let mut command = tree.command(&["call", "--out", "json", "dig.A", host, "nameserver=127.0.0.1"]);
        command.env("PATH", tree.path("bin")).output().unwrap().into()
    };
    assert_eq!(dig("www.example.com").value(), json!(["192.0.2.7"]));
    assert_eq!(tree.read("work/asked"), "+short -q www.example.com -t A @127.0.0.1\n");
    dig("host=-f/etc/passwd").exits(1).says("not a valid name");
}

#[test]
fn files_mean_the_same_however_an_editor_saved_them() {
    const FILES: [(&str, &str); 8] = [
        (
            "etc/minion.d/site.conf",
            "file_roots:\n  base:\n    - @ROOT@/états à part\npillar_roots:\n  base:\n    - @ROOT@/données à part\nsite: Besançon\n",
        ),
        ("etc/grains", "roles:\n  - café\n"),
        ("données à part/top.sls", "base:\n  'G@roles:café':\n    - menu\n"),
        ("données à part/menu.sls", "#!jinja|yaml\nmenu: |\n  crème\n  {{ opts.site }}\nprice: 3\n"),
        ("états à part/top.sls", "base:\n  'I@price:3':\n    - main\n"),
        ("états à part/defaults.yaml", "cups: 2\n"),
        ("états à part/map.jinja", "{% import_yaml 'defaults.yaml' as defaults %}\n"),
        (
            "états à part/main.sls",
            "{% from 'map.jinja' import defaults %}\nthé:\n  test.configurable_test_state:\n    - comment: >-\n        {{ pillar.menu | replace('\\n', '/') }}\n        {{ defaults.cups }}\n",
        ),
    ];
    for form in 0..8 {
        let tree = Tree::new();
        fs::write(
            tree.path("etc/minion"),
            format!("root_dir: {}\nfile_client: local\nid: node1\n", json!(tree.root())),
        )
        .unwrap();
        for (name, text) in FILES {
            let text = if form & 1 == 0 { text } else { text.trim_end() };
            let text = text.replace('\n', if form & 2 == 0 { "\n" } else { "\r\n" });
            tree.file(name, &format!("{}{text}", if form & 4 == 0 { "" } else { "\u{feff}" }));
        }
        assert_eq!(
            tree.call(&["state.apply"]).exits(0).state("thé")["comment"],
            "crème/Besançon/ 2",
            "form {form}"
        );
    }
}
