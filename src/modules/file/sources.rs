//! The functions about digests and sources, of which custom states are built.

use std::path::PathBuf;

use lang::digest;

use super::content::{Content, HIDDEN_DIFF};
use super::query::{inspect, split};
use super::template;
use crate::function::prelude::*;
use crate::tools::files::FilePath;
use crate::tree::fileserver::{self, Checksum, Fetch, Location, Trust, trust_of};

pub fn register(module: &mut Module) {
    module
        .function(
            "get_hash",
            |_, it: Digest| digest::hex_of_file(&it.form, &it.path),
            "Returns the digest of a file.",
        )
        .lenient();
    module.function("get_sum", get_sum, "Returns the digest of a file, or 'File not found'.");
    module.function(
        "check_hash",
        check_hash,
        "Tells whether a file has a digest, given alone or as TYPE=DIGEST.",
    );
    module.function("get_source_sum", get_source_sum, "Returns the digest that a source_hash stands for.");
    module.function(
        "source_list",
        source_list,
        "Returns the first of the sources that exists, and its hash.",
    );
    module.function("get_diff", get_diff, "Returns the diff of two sources.");
    module.function("apply_template_on_contents", apply_template, "Renders a text as a template.");
}

arguments! {
    struct Digest { path: FilePath, form: String = "sha256" }
    struct CheckHash { path: FilePath, file_hash: String }
    struct SourceList { source: Value, source_hash: Option<Value>, saltenv: Option<String> }

    struct SourceSum {
        file_name: String = "",
        source: String = "",
        source_hash: String,
        source_hash_name: String = "",
        saltenv: Option<String>,
        verify_ssl: bool = true,
        /// This and those after it are as for `file.managed`.
        source_hash_sig: Option<Value>,
        signed_by_any: Option<Vec<String>>,
        signed_by_all: Option<Vec<String>>,
        keyring: Option<PathBuf>,
        gnupghome: Option<PathBuf>,
        sig_backend: Option<String>,
    }

    struct Diff {
        file1: String,
        file2: String,
        saltenv: Option<String>,
        show_filenames: bool = true,
        show_changes: bool = true,
    }

    struct ApplyTemplate {
        contents: String,
        template: String,
        context: Option<Value>,
        defaults: Option<Value>,
        saltenv: Option<String>,
    }
}

fn in_environment(cx: &Cx, saltenv: Option<String>) -> Cx {
    cx.with(|frame| frame.saltenv = saltenv.or(frame.saltenv.take()))
}

fn get_sum(_: &Cx, Digest { path, form }: Digest) -> Result<String> {
    if path.is_file() { digest::hex_of_file(&form, &path) } else { Ok("File not found".to_owned()) }
}

fn check_hash(_: &Cx, CheckHash { path, file_hash }: CheckHash) -> Result<bool> {
    let checksum = Checksum::parse(&file_hash.replacen(':', "=", 1))?;
    Ok(digest::hex_of_file(checksum.algorithm, &path)? == checksum.hex)
}

fn get_source_sum(cx: &Cx, args: SourceSum) -> Result<Map> {
    let trust = Trust { skip_tls_check: !args.verify_ssl, ..trust_of!(@digests args) };
    let cx = in_environment(cx, args.saltenv);
    let source = Location::parse(&args.source, cx.saltenv())?;
    let names = [&*args.source_hash_name, split(&args.file_name).1, source.file_name()];
    let Checksum { algorithm, hex } = trust.checksum(&cx, &args.source_hash, &names)?;
    Ok(map! { "hash_type" => algorithm, "hsum" => hex })
}

fn source_list(cx: &Cx, args: SourceList) -> Result<Vec<Value>> {
    let (source, hash) =
        fileserver::choose(cx, &args.source, args.saltenv.as_deref().unwrap_or(cx.saltenv()))?;
    Ok(vec![source.into(), hash.map(Value::from).or(args.source_hash).into()])
}

fn get_diff(cx: &Cx, args: Diff) -> Result<String> {
    let saltenv = args.saltenv.as_deref().unwrap_or(cx.saltenv());
    let local = |source| Ok(Fetch::default().get(cx, &Location::parse(source, saltenv)?)?.path.clone());
    let (old, new): (Result<PathBuf>, _) = (local(&args.file1), local(&args.file2));
    let (old, new) = (old?, new?);
    let names = format!("--- {}\n+++ {}\n", old.display(), new.display());
    let new = Content::File(new);
    if new.is_in(&old, &inspect(&old, true)?).context("cannot compare the files")? {
        return Ok(String::new());
    }
    let diff = if args.show_changes { Content::File(old).diff(&new)? } else { HIDDEN_DIFF.to_owned() };
    Ok(diff
        .strip_prefix("--- \n+++ \n")
        .filter(|_| args.show_filenames)
        .map_or(diff.clone(), |hunks| names + hunks))
}

fn apply_template(cx: &Cx, args: ApplyTemplate) -> Result<String> {
    let variables = template::variables(args.defaults.as_ref(), args.context.as_ref())?;
    template::render_text(&in_environment(cx, args.saltenv), &args.template, args.contents, &variables)
}
