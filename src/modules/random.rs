//! `random`: passwords, and choices that a seed makes the same on every run.

use lang::digest;
use lang::random::Random;

use super::hashutil::Bytes;
use crate::function::prelude::*;

const LOWERCASE: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPERCASE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const WHITESPACE: &str = " \t\n\r\x0b\x0c";

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.function("get_str", get_str, "Returns a random string that is fit for a password.");
    module.function("rand_int", rand_int, "Returns a number from `start` to `end`, both included.");
    module.function("seed", seed, "Returns a number below `range` that is always the same for this machine.");
    module.function("sample", sample, "Chooses some items of a list.");
    module.function("shuffle", shuffle, "Returns the items of a list in a random order.");
    module.function(
        "hash",
        |_, it: Hash| digest::hex(&it.algorithm, &it.value.0),
        "Returns the digest of a string, in hex.",
    );
    module.function(
        "shadow_hash",
        shadow_hash,
        "As `shadow.gen_password`, for a random password by default.",
    );
    module.function("str_encode", str_encode, "Encodes a string as base64.");
}

arguments! {
    struct ShadowHash {
        crypt_salt: Option<String>,
        password: Option<String>,
        algorithm: String = "sha512",
    }

    struct GetStr {
        length: u16 = 20,
        /// The letters to choose from, in place of the classes.
        chars: String = "",
        lowercase: bool = true,
        uppercase: bool = true,
        digits: bool = true,
        punctuation: bool = true,
        whitespace: bool = false,
        /// All five classes.
        printable: bool = false,
    }

    struct RandInt {
        start: i64 = 1,
        end: i64 = 10,
        seed: Option<Value>,
    }

    struct Seed {
        range: u64 = 10,
        /// The seed; the id unless given.
        hash: Option<Value>,
    }

    struct Sample {
        value: Vec<Value>,
        size: usize,
        seed: Option<Bytes>,
    }

    struct Shuffle {
        value: Vec<Value>,
        seed: Option<Bytes>,
    }

    struct Hash {
        value: Bytes,
        algorithm: String = "sha512",
    }

    struct Encode {
        value: Value,
        encoder: String = "base64",
    }
}

fn get_str(_: &Cx, args: GetStr) -> Result<String> {
    let wanted = [args.lowercase, args.uppercase, args.digits, args.punctuation, args.whitespace];
    let classes = [LOWERCASE, UPPERCASE, DIGITS, PUNCTUATION, WHITESPACE].into_iter().zip(wanted);
    let letters: Vec<char> = if args.chars.is_empty() || args.printable {
        classes.filter(|(_, wanted)| *wanted || args.printable).flat_map(|(class, _)| class.chars()).collect()
    } else {
        args.chars.chars().collect()
    };
    (0..args.length).map(|_| Ok(letters[Random::System.below(letters.len() as u64)? as usize])).collect()
}

fn rand_int(_: &Cx, RandInt { start, end, seed }: RandInt) -> Result<i128> {
    let choices = u64::try_from(i128::from(end) - i128::from(start) + 1).unwrap_or(0);
    Ok(i128::from(start) + i128::from(Random::new(&seed.unwrap_or_default())?.below(choices)?))
}

fn seed(cx: &Cx, Seed { range, hash }: Seed) -> Result<u64> {
    Random::new(&hash.map_or_else(|| cx.grain("id"), Ok)?)?.below(range)
}

fn sample(_: &Cx, Sample { value, size, seed }: Sample) -> Result<Vec<Value>> {
    Random::from_digest_of(seed.as_ref().map(|seed| &*seed.0))?.sample(&value, size)
}

fn shuffle(cx: &Cx, Shuffle { value, seed }: Shuffle) -> Result<Vec<Value>> {
    sample(cx, Sample { size: value.len(), value, seed })
}

fn str_encode(cx: &Cx, Encode { value, encoder }: Encode) -> Result<Value> {
    if encoder != "base64" {
        return Err(Error::usage(format!("there is no encoder '{encoder}'; the only one is base64")));
    }
    cx.call("hashutil.base64_b64encode", args![value])
}

fn shadow_hash(cx: &Cx, ShadowHash { crypt_salt, password, algorithm }: ShadowHash) -> Result<Value> {
    let password = password.map_or_else(|| cx.call("random.get_str", args![]), |given| Ok(given.into()))?;
    cx.call("shadow.gen_password", args![password, crypt_salt, algorithm])
}
