//! Lists the Python host's modules for `include_str!`, so that the program carries them.
//!
//! Only a build script can make Cargo notice a new file, and a pattern keeps `__pycache__` out.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=python");
    if env::var("TARGET")?.contains("linux-gnu") {
        // With the unwinder linked in, the program needs no libgcc_s.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    let mut entries = String::new();
    for file in glob::glob("python/*/**/*.py")? {
        let name = file?.strip_prefix("python")?.to_string_lossy().replace('\\', "/");
        entries += &format!(
            "({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/python/\", {name:?}))),\n"
        );
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("python.rs"), format!("&[{entries}]"))?)
}
