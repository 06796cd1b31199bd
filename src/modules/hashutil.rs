//! `hashutil`: digests, base64 and signatures.

use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lang::digest;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.pure = &["digest", "base64_b64decode", "base64_b64encode", "base64_decodestring"];
    module.function(
        "digest",
        |_, it: Digest| digest::hex(&it.checksum, &it.instr.0),
        "Returns the digest of a string, in hex.",
    );
    module.function(
        "digest_file",
        |_, it: DigestFile| digest::hex_of_file(&it.checksum, &it.infile),
        "Returns the digest of a file, in hex.",
    );
    module.function(
        "md5_digest",
        |_, Input { instr }| digest::hex("md5", &instr.0),
        "Returns the MD5 digest of a string.",
    );
    module.function(
        "sha256_digest",
        |_, Input { instr }| digest::hex("sha256", &instr.0),
        "Returns the SHA-256 digest of a string.",
    );
    module.function(
        "sha512_digest",
        |_, Input { instr }| digest::hex("sha512", &instr.0),
        "Returns the SHA-512 digest of a string.",
    );
    module.function(
        "base64_b64encode",
        |_, Input { instr }| Ok(STANDARD.encode(instr.0)),
        "Encodes a string as one line of base64.",
    );
    module.function(
        "base64_encodestring",
        |_, Input { instr }| Ok(encode_lines(&instr.0)),
        "Encodes a string as lines of base64.",
    );
    module.function("base64_encodefile", encode_file, "Encodes a file as lines of base64.");
    for name in ["base64_b64decode", "base64_decodestring"] {
        module.function(name, decode_text, "Decodes base64, to text if it is UTF-8.");
    }
    module.function("base64_decodefile", decode_file, "Decodes base64 into a file.");
    module.function("hmac_compute", hmac_compute, "Returns the HMAC-SHA256 of a string, in hex.");
    module.function("hmac_signature", hmac_signature, "Checks an HMAC-SHA256 that is given in base64.");
    module.function("github_signature", github_signature, "Checks an HMAC that is given as `sha256=HEX`.");
}

/// Text, or bytes that need not be text.
pub struct Bytes(pub Vec<u8>);

impl FromValue for Bytes {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Bytes(bytes) => Ok(Self(bytes)),
            other => String::from_value(other).map(|text| Self(text.into())),
        }
    }
}

arguments! {
    struct Input {
        instr: Bytes,
    }

    struct Digest {
        instr: Bytes,
        checksum: String = "md5",
    }

    struct DigestFile {
        infile: PathBuf,
        checksum: String = "md5",
    }

    struct EncodeFile {
        fname: PathBuf,
    }

    struct DecodeFile {
        instr: Bytes,
        outfile: PathBuf,
    }

    struct Message {
        string: Bytes,
        shared_secret: Bytes,
    }

    struct Signed {
        string: Bytes,
        shared_secret: Bytes,
        challenge_hmac: String,
    }
}

/// Lines of 76 letters, as in MIME.
fn encode_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect()
}

fn encode_file(_: &Cx, EncodeFile { fname }: EncodeFile) -> Result<String> {
    let cannot_read = || format!("cannot read {}", fname.display());
    let details = fs::metadata(&fname).with_context(cannot_read)?;
    if !details.is_file() || details.len() > lang::text::MAX_SOURCE {
        bail!("{}: it is not a regular file of at most {} MiB", cannot_read(), lang::text::MAX_SOURCE >> 20);
    }
    Ok(encode_lines(&fs::read(&fname).with_context(cannot_read)?))
}

/// As in Python, line breaks and other foreign letters are skipped.
fn decode(Bytes(mut text): Bytes) -> Result<Vec<u8>> {
    text.retain(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    STANDARD.decode(text).context("the text is not base64")
}

fn decode_text(_: &Cx, Input { instr }: Input) -> Result<Value> {
    Ok(String::from_utf8(decode(instr)?).map_or_else(|error| Value::Bytes(error.into_bytes()), Value::from))
}

fn decode_file(cx: &Cx, DecodeFile { instr, outfile }: DecodeFile) -> Result<bool> {
    crate::tools::files::replace(cx, &outfile, &decode(instr)?).map(|()| true)
}

fn hmac_compute(_: &Cx, args: Message) -> Result<String> {
    Ok(digest::to_hex(&digest::hmac("sha256", &args.shared_secret.0, &args.string.0)?))
}

fn hmac_signature(_: &Cx, args: Signed) -> Result<bool> {
    same(
        &STANDARD.encode(digest::hmac("sha256", &args.shared_secret.0, &args.string.0)?),
        &args.challenge_hmac,
    )
}

fn github_signature(_: &Cx, args: Signed) -> Result<bool> {
    let (algorithm, claimed) =
        args.challenge_hmac.split_once('=').context("expected a signature such as sha256=HEX")?;
    same(&digest::to_hex(&digest::hmac(algorithm, &args.shared_secret.0, &args.string.0)?), claimed)
}

/// Compares digests of the two, so that the time taken does not tell how much of a signature was right.
fn same(ours: &str, claimed: &str) -> Result<bool> {
    Ok(digest::of("sha256", ours.as_bytes())? == digest::of("sha256", claimed.as_bytes())?)
}
