//! `archive`: tar and zip files, read without any other program.

mod compression;
mod extracted;
mod listing;
mod options;
mod reader;
mod records;
mod sparse;
mod unpack;

use listing::{Listing, listed_name};
use options::Options;
use reader::{Archive, Format};

use crate::function::prelude::*;
use crate::tools::files::{self, Access, Existing, FilePath};
use crate::tree::fileserver::{Checksum, Fetch, Location};

pub fn register(module: &mut Module) {
    module
        .state(
            "extracted",
            extracted::extracted,
            "Unpacks a tar or zip file into a folder, unless all its members are there.",
        )
        .previews(super::file::checks::absolute_name)
        .previews(extracted::preview)
        .lenient()
        .unsupported(&["list_options"]);
    module.function("list", list, "Lists the members of a tar or zip file.").unsupported(&["options"]);
    module
        .function("unzip", unzip, "Unpacks a zip file, and lists its members.")
        .unsupported(&["excludes", "options", "template", "runas"]);
}

arguments! {
    struct List {
        name: String,
        archive_format: Option<String>,
        strip_components: usize = 0,
        /// Remove a download afterwards.
        clean: bool = false,
        /// Sort the members by type.
        verbose: bool = false,
        saltenv: Option<String>,
        source_hash: Option<String>,
        use_etag: bool = false,
    }

    struct Unzip {
        zip_file: FilePath,
        dest: FilePath,
        trim_output: Trim = false,
        password: Option<String>,
        extract_perms: bool = true,
    }
}

/// How many names to report.
#[derive(Clone, Copy)]
struct Trim(usize);

impl FromValue for Trim {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Bool(true) => 100,
            nothing if !nothing.is_truthy() => usize::MAX,
            count => usize::from_value(count)?,
        }))
    }
}

impl Trim {
    fn zip_names(self, plan: &[unpack::Placed]) -> Vec<String> {
        let note = (plan.len() > self.0).then(|| format!("List trimmed after {} files.", self.0));
        plan.iter().take(self.0).map(|it| listed_name(&it.member)).chain(note).collect()
    }
}

fn list(cx: &Cx, args: List) -> Result<Value> {
    let location = Location::parse(&args.name, args.saltenv.as_deref().unwrap_or(cx.saltenv()))?;
    let format = Format::of(args.archive_format.as_deref(), location.file_name())?;
    let checksum =
        args.source_hash.map(|it| Checksum::resolve(cx, &it, &[location.file_name()], true)).transpose()?;
    let fetched = Fetch { checksum, use_etag: args.use_etag, keep: !args.clean, ..Fetch::default() }
        .get(cx, &location)?;
    let members = Archive { path: &fetched.path, format, password: None }.members().context(&location)?;
    let listing = Listing::new(members.iter(), format, args.strip_components.min(usize::MAX - 1));
    Ok(if args.verbose { listing.to_map().into() } else { listing.all().into_iter().collect() })
}

fn unzip(cx: &Cx, args: Unzip) -> Result<Vec<String>> {
    let archive = Archive { path: &args.zip_file, format: Format::Zip, password: args.password.as_deref() };
    let mut options = Options::default();
    options.ignore_modes = !args.extract_perms;
    let plan = unpack::plan(&archive, &options).context(&args.zip_file)?;
    files::create_dirs(cx, args.dest.parent().unwrap_or(&args.dest), Access::default())?;
    let unpacker = unpack::Unpacker::new(cx, &options, &args.dest, Existing::Merge, Access::default())?;
    unpacker.stage(&archive).context(&args.zip_file)?.commit()?;
    Ok(args.trim_output.zip_names(&plan))
}
