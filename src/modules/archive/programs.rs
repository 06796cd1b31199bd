//! The functions that run `tar`, `gzip`, `zip` and `unzip`, and return the lines that these print.

use std::path::Path;

use super::Trim;
use super::names::{self, Names};
use crate::function::prelude::*;
use crate::tools::files;

pub fn register(module: &mut Module) {
    module.function("tar", tar, "Runs tar.");
    module.function("gzip", gzip, "Runs gzip, which replaces a file with a compressed one.");
    module.function("gunzip", gunzip, "Runs gunzip, which replaces a compressed file with a plain one.");
    module.function("cmd_zip", cmd_zip, "Runs zip.");
    module.function("cmd_unzip", cmd_unzip, "Runs unzip, and fails if it does.");
}

arguments! {
    struct Tar {
        /// Ending in the one that names the file, as `czf` does.
        options: String,
        tarfile: String,
        /// Paths or globs, as a list or joined by commas.
        sources: Option<Names>,
        /// The folder for tar's `-C`.
        dest: Option<String>,
        cwd: Option<String>,
        /// Render the paths with this engine first.
        template: Option<String>,
        runas: Option<String>,
    }

    struct Gzip {
        sourcefile: String,
        template: Option<String>,
        runas: Option<String>,
        options: String = "",
    }

    struct Gunzip {
        gzipfile: String,
        template: Option<String>,
        runas: Option<String>,
        options: String = "",
    }

    struct Zip {
        zip_file: String,
        /// Paths or globs, as a list or joined by commas.
        sources: Names,
        template: Option<String>,
        cwd: Option<String>,
        runas: Option<String>,
    }

    struct Unzip {
        zip_file: String,
        dest: String,
        /// Patterns of members, as a list or joined by commas.
        excludes: Option<Names>,
        options: String = "",
        template: Option<String>,
        runas: Option<String>,
        trim_output: Trim = false,
        password: Option<String>,
    }
}

/// A path in a form that can't be taken for an option.
fn operand(path: String) -> String {
    if path.starts_with('-') && path != "-" { format!("./{path}") } else { path }
}

fn command(program: &str, options: &str) -> Result<Vec<String>> {
    let options = shlex::split(options).context("'options' has an unclosed quote")?;
    Ok([vec![program.to_owned()], options].concat())
}

/// As in Salt, a failure shows only in the lines and the exit status.
fn lines_of(cx: &Cx, words: Vec<String>, cwd: Option<String>, runas: Option<String>) -> Result<Value> {
    let printed =
        cx.call("cmd.run", args![words; "cwd" => cwd, "runas" => runas, "python_shell" => false])?;
    Ok(files::split_lines(&printed.text()).into_iter().collect())
}

fn tar(cx: &Cx, Tar { options, tarfile, sources, dest, cwd, template, runas }: Tar) -> Result<Value> {
    if options.trim().is_empty() {
        return Err(Error::usage("the options of tar can't be empty"));
    }
    let render = names::renderer(cx, template.as_deref());
    let (dest, cwd) = (dest.as_deref().map(&render).transpose()?, cwd.as_deref().map(&render).transpose()?);
    let mut words = command("tar", &options)?;
    words.push(operand(render(&tarfile)?));
    words.extend(dest.iter().flat_map(|dest| ["-C".to_owned(), dest.clone()]));
    let folder = Path::new(cwd.as_deref().unwrap_or_default()).join(dest.unwrap_or_default());
    words.extend(sources.unwrap_or_default().expand(&folder, &render)?.into_iter().map(operand));
    lines_of(cx, words, cwd, runas)
}

fn gzip(cx: &Cx, args: Gzip) -> Result<Value> {
    on_one_file(cx, "gzip", args)
}

fn gunzip(cx: &Cx, Gunzip { gzipfile, template, runas, options }: Gunzip) -> Result<Value> {
    on_one_file(cx, "gunzip", Gzip { sourcefile: gzipfile, template, runas, options })
}

fn on_one_file(cx: &Cx, program: &str, Gzip { sourcefile, template, runas, options }: Gzip) -> Result<Value> {
    let mut words = command(program, &options)?;
    words.push(operand(names::renderer(cx, template.as_deref())(&sourcefile)?));
    lines_of(cx, words, None, runas)
}

fn cmd_zip(cx: &Cx, Zip { zip_file, sources, template, cwd, runas }: Zip) -> Result<Value> {
    let render = names::renderer(cx, template.as_deref());
    let cwd = cwd.as_deref().map(&render).transpose()?;
    let mut words = command("zip", "-r")?;
    words.push(operand(render(&zip_file)?));
    let sources = sources.expand(Path::new(cwd.as_deref().unwrap_or_default()), &render)?;
    words.extend(sources.into_iter().map(operand));
    lines_of(cx, words, cwd, runas)
}

fn cmd_unzip(cx: &Cx, args: Unzip) -> Result<Vec<String>> {
    let render = names::renderer(cx, args.template.as_deref());
    let mut words = command("unzip", &args.options)?;
    words.extend([operand(render(&args.zip_file)?), "-d".to_owned(), render(&args.dest)?]);
    if let Some(Names(excludes)) = args.excludes.filter(|it| !it.0.is_empty()) {
        words.push("-x".to_owned());
        words.extend(excludes);
    }
    // unzip reads options from this variable too, which unlike its command line is hidden from other users.
    let quoted = args.password.map(|it| it.replace('\\', r"\\").replace('"', "\\\""));
    let env = quoted.map(|password| map! { "UNZIP" => format!("-P \"{password}\"") });
    let ran = cx.call(
        "cmd.run_all",
        args![words; "env" => env, "runas" => args.runas, "python_shell" => false, "redirect_stderr" => true],
    )?;
    let printed = ran.get("stdout").map(Value::text).unwrap_or_default();
    if ran.get("retcode").is_none_or(Value::is_truthy) {
        bail!("unzip failed: {printed}");
    }
    Ok(args.trim_output.cut(files::split_lines(&printed).into_iter().map(str::to_owned)))
}
