//! The `pip` states with the real pip, and wheels that are made here.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use serde_json::json;

use crate::fixture::{Run, Tree, skip};

/// `pan` 1.0 and 2.0, whose extra `full` needs `rake`.
fn with_wheels() -> Tree {
    if !Command::new("python3").args(["-c", "import pip"]).status().is_ok_and(|it| it.success()) {
        skip("there is no pip");
    }
    let tree = Tree::new();
    fs::create_dir(tree.path("wheels")).unwrap();
    let extra = "Provides-Extra: full\nRequires-Dist: rake; extra == 'full'\n";
    for (name, version, more) in [("pan", "1.0", extra), ("pan", "2.0", extra), ("rake", "1.0", "")] {
        let file = File::create(tree.path(&format!("wheels/{name}-{version}-py3-none-any.whl"))).unwrap();
        let (mut wheel, info) = (zip::ZipWriter::new(file), format!("{name}-{version}.dist-info"));
        for (member, text) in [
            (format!("{name}.py"), version),
            (
                format!("{info}/METADATA"),
                &format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}"),
            ),
            (format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            (format!("{info}/RECORD"), ""),
        ] {
            wheel.start_file(member, zip::write::SimpleFileOptions::default()).unwrap();
            wheel.write_all(text.as_bytes()).unwrap();
        }
        wheel.finish().unwrap();
    }
    tree
}

fn install(tree: &Tree, arguments: &str, words: &[&str]) -> Run {
    let offline = "no_index: true, find_links: '@ROOT@/wheels', no_cache_dir: true";
    tree.file("salt/main.sls", &format!("it:\n  pip.installed: [{offline}, {arguments}]\n")).apply(words)
}

#[track_caller]
fn changed(run: Run) -> Vec<String> {
    run.exits(0).state("it")["changes"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn a_target_is_judged_by_what_it_holds() {
    let tree = with_wheels();
    // The interpreter has the package already, which must not count.
    tree.file("elsewhere/pan-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pan\nVersion: 1.0\n");
    let into = |arguments: &str, words: &[&str]| {
        let place = "target: '@ROOT@/work/lib', env_vars: {PYTHONPATH: '@ROOT@/elsewhere'}";
        install(&tree, &format!("{place}, {arguments}"), words)
    };
    assert_eq!(changed(into("name: pan==1.0", &[])), ["pan==1.0"]);
    assert!(changed(into("name: pan==1.0, ignore_installed: true", &[])).is_empty());
    into("name: pan==2.0", &[]).exits(1).says("'upgrade'");
    assert_eq!(changed(into("name: 'pan[full]'", &[])), ["rake==1.0"]);
    assert_eq!(tree.read("work/lib/pan.py"), "1.0");
    assert_eq!(changed(into("name: pan, upgrade: true", &[])), ["pan==2.0"]);
    assert_eq!(tree.read("work/lib/pan.py"), "2.0");
    assert!(!tree.path("work/lib/pan-1.0.dist-info").exists());
    assert_eq!(into("name: pan, upgrade: true", &["test=True"]).state("it")["result"], true);
}

#[test]
fn an_extra_of_an_installed_package_is_installed() {
    let tree = with_wheels();
    let mut venv = Command::new("python3");
    venv.args(["-m", "venv", "--without-pip", "--system-site-packages"]).arg(tree.path("env"));
    assert!(venv.status().unwrap().success());
    let pan = |extra: &str, words: &[&str]| {
        install(&tree, &format!("name: 'pan{extra}', bin_env: '@ROOT@/env'"), words)
    };
    assert_eq!(changed(pan("", &[])), ["pan==2.0"]);
    assert_eq!(pan("[full]", &["test=True"]).state("it")["result"], json!(null));
    assert_eq!(changed(pan("[full]", &[])), ["rake==1.0"]);
    assert!(changed(pan("[full]", &[])).is_empty());
}

#[test]
fn an_option_that_pip_has_dropped_is_refused_by_its_argument() {
    let tree = with_wheels();
    let help = Run::from(Command::new("python3").args(["-m", "pip", "install", "--help"]).output().unwrap());
    if help.stdout.contains("--install-option") {
        skip("this pip is older than 23.1");
    }
    install(&tree, "name: pan, target: '@ROOT@/work/lib', install_options: [--quiet]", &[])
        .exits(1)
        .says("'install_options' needs --install-option");
    assert!(!tree.path("work/lib").exists());
}
