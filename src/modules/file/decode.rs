//! `file.decode`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lang::digest;

use crate::function::prelude::*;
use crate::tools::files::{self, Access, Draft, FilePath};

pub fn register(module: &mut Module) {
    module
        .state("decode", decode, "Gives a file contents that are given in base64.")
        .previews(|cx, args: Decode| digest::hex(&args.checksum, &args.bytes(cx)?).map(drop));
}

arguments! {
    struct Decode {
        name: FilePath,
        encoded_data: String = "",
        contents_pillar: String = "",
        /// Only base64.
        encoding_type: String = "base64",
        /// The type of the digests in `changes`.
        checksum: String = "md5",
    }
}

fn decode(cx: &Cx, args: Decode) -> Result<StateResult> {
    let bytes = args.bytes(cx)?;
    let path = args.name.absolute()?;
    let file = files::lock(cx, path)?;
    let old = path.is_file().then(|| digest::hex_of_file(&args.checksum, path)).transpose()?;
    let new = digest::hex(&args.checksum, &bytes)?;
    let result = match &old {
        Some(old) if *old == new => return Ok(StateResult::ok("File is in the correct state.")),
        None if cx.test() => return Ok(StateResult::pending("File is set to be updated.")),
        Some(_) if cx.test() => StateResult::pending("File is set to be updated."),
        _ => {
            Draft::new(&file, Access::default())?.commit_bytes(&bytes)?;
            StateResult::ok("File was updated.")
        }
    };
    Ok(result.with_changes(map! { "old" => old, "new" => new }))
}

impl Decode {
    fn bytes(&self, cx: &Cx) -> Result<Vec<u8>> {
        if self.encoding_type != "base64" {
            return Err(Error::usage(format!(
                "the encoding_type must be base64, not '{}'",
                self.encoding_type
            )));
        }
        let mut encoded = match (self.encoded_data.clone(), &*self.contents_pillar) {
            (data, key) if data.is_empty() == key.is_empty() => {
                bail!("give either 'encoded_data' or 'contents_pillar'")
            }
            (data, "") => data,
            (_, key) => Option::<String>::from_value(cx.call("pillar.get", args![key, ()])?)?
                .with_context(|| format!("Pillar {key} does not exist"))?,
        };
        encoded.retain(|letter| !letter.is_whitespace());
        // The decoder's own message would quote the data.
        BASE64_STANDARD.decode(encoded).ok().context("the data is not base64")
    }
}
