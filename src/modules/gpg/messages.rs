//! The functions that sign, encrypt and decrypt.

use std::path::{Path, PathBuf};

use super::keyring::{Input, Keyring, PRIVATE, input};
use super::keys::keyring;
use crate::function::prelude::*;
use crate::tools::files;
use crate::tools::system::texts;

pub fn register(module: &mut Module) {
    module.function("sign", sign, "Returns a text or a file's contents with a signature around it.");
    module.function("encrypt", encrypt, "Encrypts a text or a file.");
    module.function("decrypt", decrypt, "Decrypts a text or a file.");
}

arguments! {
    struct Sign {
        user: Option<String>,
        keyid: Option<String>,
        text: Option<Value>,
        filename: Option<PathBuf>,
        output: Option<PathBuf>,
        /// Take the passphrase from the pillar's `gpg_passphrase`.
        use_passphrase: bool = false,
        gnupghome: Option<PathBuf>,
        keyring: Option<PathBuf>,
    }

    struct Encrypt {
        user: Option<String>,
        recipients: Value,
        text: Option<Value>,
        filename: Option<PathBuf>,
        output: Option<PathBuf>,
        /// True to sign with the default key, or the name of a key.
        sign: Option<Value>,
        use_passphrase: bool = false,
        always_trust: bool = false,
        gnupghome: Option<PathBuf>,
        /// Return the data alone, or False.
        bare: bool = false,
        keyring: Option<PathBuf>,
    }

    struct Decrypt {
        user: Option<String>,
        text: Option<Value>,
        filename: Option<PathBuf>,
        output: Option<PathBuf>,
        use_passphrase: bool = false,
        gnupghome: Option<PathBuf>,
        bare: bool = false,
        keyring: Option<PathBuf>,
    }
}

fn sign(cx: &Cx, args: Sign) -> Result<Value> {
    let ring = keyring!(cx, args)?.unlocked_if(args.use_passphrase)?;
    let mut words = vec!["--armor", "--clearsign"];
    words.extend(args.keyid.iter().flat_map(|key| ["--local-user", key]));
    let (signed, outcome) = ring.run(&words, input(args.text.as_ref(), args.filename.as_deref())?)?;
    outcome.checked()?;
    args.output.map_or(Ok(()), |path| files::replace(cx, &path, &signed))?;
    Ok(Value::Bytes(signed))
}

/// Where the result goes, and what is said of it.
struct Delivery<'a> {
    output: Option<&'a Path>,
    mode: Option<u32>,
    bare: bool,
    adjective: &'static str,
}

impl Delivery<'_> {
    fn of(&self, ring: &Keyring, words: &[&str], data: Input) -> Result<Value> {
        let (data, outcome) = match self.output {
            Some(path) => (Vec::new(), ring.run_into(words, data, path, self.mode)?),
            None => ring.run(words, data)?,
        };
        let comment = match (self.output, outcome.succeeded) {
            (_, false) if self.bare => return Ok(false.into()),
            (_, false) => outcome.complaint().into(),
            (_, true) if self.bare => return Ok(Value::Bytes(data)),
            (Some(path), true) => {
                format!("{} data has been written to {}", self.adjective, path.display()).into()
            }
            (None, true) => Value::Bytes(data),
        };
        Ok(map! { "res" => outcome.succeeded, "comment" => comment }.into())
    }
}

fn encrypt(cx: &Cx, args: Encrypt) -> Result<Value> {
    let signer = args.sign.as_ref().filter(|signer| signer.is_truthy());
    let ring = keyring!(cx, args)?.unlocked_if(signer.is_some() && args.use_passphrase)?;
    let (recipients, key) =
        (texts(&args.recipients), signer.filter(|it| it.as_bool().is_none()).map(Value::text));
    // Or gpg would look for an address that it does not know on the network.
    let mut words = vec!["--armor", "--encrypt", "--auto-key-locate=clear,local"];
    words.extend(recipients.iter().flat_map(|name| ["--recipient", name]));
    words
        .extend(signer.map(|_| "--sign").into_iter().chain(key.iter().flat_map(|key| ["--local-user", key])));
    words.extend(args.always_trust.then_some("--trust-model=always"));
    let delivery =
        Delivery { output: args.output.as_deref(), mode: None, bare: args.bare, adjective: "Encrypted" };
    delivery.of(&ring, &words, input(args.text.as_ref(), args.filename.as_deref())?)
}

fn decrypt(cx: &Cx, args: Decrypt) -> Result<Value> {
    let ring = keyring!(cx, args)?.unlocked_if(args.use_passphrase)?;
    let (output, bare) = (args.output.as_deref(), args.bare);
    // A signer whose key we lack is no reason to fail.
    let words = ["--skip-verify", "--decrypt"];
    let delivery = Delivery { output, mode: Some(PRIVATE), bare, adjective: "Decrypted" };
    delivery.of(&ring, &words, input(args.text.as_ref(), args.filename.as_deref())?)
}
