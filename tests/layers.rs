//! Imports point down the layers of `docs/architecture.md`, and never up.

use std::fs;
use std::path::Path;

/// From the top.
const LAYERS: &[&str] = &[
    "cli",
    "daemon",
    "fleet",
    "watch",
    "supervise",
    "execute",
    "modules",
    "tree",
    "tools",
    "function",
    "job",
    "grains",
    "config",
    "os",
];

/// The first name of each path from the crate's root in a file that is `depth` modules below that root.
fn roots_named(source: &str, depth: usize) -> Vec<String> {
    let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut names = Vec::new();
    for start in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in code.split(&start).skip(1) {
            let rest = rest.trim_start_matches("super::");
            // Of a group, every name counts, which errs on the strict side.
            let path =
                rest.split(|letter| if rest.starts_with('{') { letter == ';' } else { !is_name(letter) });
            names.extend(path.take(1).flat_map(|path| path.split(|it| !is_name(it))).map(str::to_owned));
        }
    }
    names.retain(|name| LAYERS.contains(&&**name));
    names
}

#[test]
fn no_import_points_up() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in glob::glob(&format!("{}/**/*.rs", glob::Pattern::escape(src.to_str().unwrap()))).unwrap() {
        let file = file.unwrap();
        let below = file.strip_prefix(&src).unwrap();
        let layer = below.iter().next().unwrap().to_str().unwrap();
        if layer == "main.rs" {
            continue;
        }
        let place =
            LAYERS.iter().position(|it| *it == layer).unwrap_or_else(|| panic!("{layer} is in no layer"));
        let depth = below.iter().count() - usize::from(below.ends_with("mod.rs"));
        for name in roots_named(&fs::read_to_string(&file).unwrap(), depth) {
            if LAYERS[..place].contains(&&*name) {
                faults.push(format!("{} uses {name}", below.display()));
            }
        }
    }
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn every_way_to_name_a_layer_is_seen() {
    let source = "use crate::cli::a;\nuse crate::{\n os::b,\n job};\n// crate::tree\nsuper::super::daemon::c(super::tools)";
    assert_eq!(roots_named(source, 2), ["cli", "os", "job", "daemon"]);
}

#[test]
fn the_languages_know_no_supervisor() {
    assert!(!include_str!("../lang/Cargo.toml").contains("path ="));
}
