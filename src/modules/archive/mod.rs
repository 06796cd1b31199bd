//! `archive`: tar and zip files. Only the functions in `programs` need another program.

mod compression;
mod extracted;
mod listing;
mod names;
mod options;
mod pack;
mod programs;
mod reader;
mod records;
mod sparse;
mod unpack;

use listing::{Listing, listed_name};
use names::Names;
use options::Options;
use reader::{Archive, Format};

use crate::function::prelude::*;
use crate::tools::files::{self, Access, Existing, FilePath};
use crate::tree::fileserver::{Checksum, Fetch, Location};

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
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
    module.function("is_encrypted", is_encrypted, "Whether a zip file needs a password.");
    module.function("unzip", unzip, "Unpacks a zip file, and lists its members.").unsupported(&["runas"]);
    module.function("zip", pack::zip, "Writes a zip file, and lists its members.").unsupported(&["runas"]);
    programs::register(module);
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

    struct IsEncrypted {
        name: String,
        /// Remove a download afterwards.
        clean: bool = false,
        saltenv: Option<String>,
        source_hash: Option<String>,
        use_etag: bool = false,
    }

    struct Unzip {
        zip_file: String,
        dest: String,
        /// The names of members, as a list or joined by commas.
        excludes: Option<Names>,
        /// Of unzip's, only -o and -q, which ask for what is done anyway.
        options: String = "",
        /// Render the paths with this engine first.
        template: Option<String>,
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
        self.cut(plan.iter().map(|it| listed_name(&it.member)))
    }

    fn cut(self, lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
        let note = (lines.len() > self.0).then(|| format!("List trimmed after {} files.", self.0));
        lines.take(self.0).chain(note).collect()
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

fn is_encrypted(cx: &Cx, args: IsEncrypted) -> Result<bool> {
    let location = Location::parse(&args.name, args.saltenv.as_deref().unwrap_or(cx.saltenv()))?;
    let checksum =
        args.source_hash.map(|it| Checksum::resolve(cx, &it, &[location.file_name()], true)).transpose()?;
    let fetched = Fetch { checksum, use_etag: args.use_etag, keep: !args.clean, ..Fetch::default() }
        .get(cx, &location)?;
    reader::is_encrypted_zip(&fetched.path).context(&location)
}

fn unzip(cx: &Cx, args: Unzip) -> Result<Vec<String>> {
    let render = names::renderer(cx, args.template.as_deref());
    let path = |written: &str| FilePath::from_value(render(written)?.into());
    let (zip_file, dest) = (path(&args.zip_file)?, path(&args.dest)?);
    let archive = Archive { path: &zip_file, format: Format::Zip, password: args.password.as_deref() };
    let mut options = Options::parse(&args.options, Format::Zip)?;
    options.left_out = args.excludes.unwrap_or_default().0.into_iter().map(Into::into).collect();
    options.ignore_modes = !args.extract_perms;
    let plan = unpack::plan(&archive, &options).context(&zip_file)?;
    files::create_dirs(cx, dest.parent().unwrap_or(&dest), Access::default())?;
    let unpacker = unpack::Unpacker::new(cx, &options, &dest, Existing::Merge, Access::default())?;
    unpacker.stage(&archive).context(&zip_file)?.commit()?;
    Ok(args.trim_output.zip_names(&plan))
}
