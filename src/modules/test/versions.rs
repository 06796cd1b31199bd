//! The report of versions that goes with a bug report, in the layout of Salt's.

use std::fmt::Write;

use crate::function::prelude::*;
use crate::grains::Probe;

pub fn register(module: &mut Module) {
    for name in ["versions_report", "versions"] {
        module.function(
            name,
            |cx, NoArgs| Ok(report(cx.grains()?.core())),
            "Returns the versions of saltern, the Salt that it follows and the system, as text.",
        );
    }
    module.function(
        "versions_information",
        |cx, NoArgs| Ok(information(cx.grains()?.core())),
        "As `test.versions_report`, as a mapping.",
    );
}

/// Asks the interpreter of custom modules, since the grain `pythonversion` may be a guess.
fn python_version(core: &Probe) -> Option<String> {
    let output = std::process::Command::new(core.text("pythonexecutable")).arg("--version").output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().strip_prefix("Python ")?.to_owned())
}

fn information(core: &Probe) -> Map {
    let words = |keys: [&str; 3]| keys.map(|key| core.text(key)).join(" ").trim().to_owned();
    map! {
        "Salt Version" => map! { "Salt" => core.text("saltversion") },
        "Python Version" => map! { "Python" => python_version(core) },
        "Dependency Versions" => map! { "saltern" => env!("CARGO_PKG_VERSION") },
        "Salt Package Information" => map! { "Package Type" => "saltern" },
        "System Versions" => map! {
            "dist" => words(["os", "osrelease", "oscodename"]).to_lowercase(),
            "locale" => "utf-8",
            "machine" => core.text("cpuarch"),
            "release" => core.text("kernelrelease"),
            "system" => core.text("kernel"),
            "version" => words(["osfullname", "osrelease", "oscodename"]),
        },
    }
}

pub fn report(core: &Probe) -> String {
    let mut text = String::new();
    for (heading, versions) in &information(core) {
        let _ = writeln!(text, "{heading}:");
        for (name, version) in versions.as_map().into_iter().flatten() {
            let _ = writeln!(text, "{:>14}: {}", name.text(), version.as_str().unwrap_or("Not Installed"));
        }
        text += " \n";
    }
    text.pop();
    text
}
