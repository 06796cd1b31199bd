//! Who has signed a file, by the `gpg` program, and whether that is enough.

use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::Result;

use super::system;
use crate::function::Cx;

/// `signed_by_any` and `signed_by_all`.
#[derive(Default)]
pub struct Signers {
    pub any: Vec<String>,
    pub all: Vec<String>,
}

impl Signers {
    pub fn is_empty(&self) -> bool {
        self.any.is_empty() && self.all.is_empty()
    }

    /// What is lacking, if anything.
    pub fn shortfall(&self, mut has_signed: impl FnMut(&str) -> Result<bool>) -> Result<Option<String>> {
        let mut one_has = self.any.is_empty();
        for key in &self.any {
            one_has = one_has || has_signed(key)?;
        }
        if !one_has {
            return Ok(Some("no key of signed_by_any has made a valid signature".into()));
        }
        for (place, key) in self.all.iter().enumerate() {
            if !has_signed(key)? {
                return Ok(Some(format!("key {} of signed_by_all has made no valid signature", place + 1)));
            }
        }
        Ok(None)
    }
}

/// Where gpg finds public keys. By default, those of the user.
#[derive(Default)]
pub struct Keyring {
    pub home: Option<PathBuf>,
    pub file: Option<PathBuf>,
}

pub enum Signature<'a> {
    Detached(&'a Path),
    /// The text that it covers is written to this path. The file may have more around that text.
    Inline(&'a Path),
}

impl Keyring {
    /// Without `signers`, any key in the keyring will do.
    pub fn verify(&self, cx: &Cx, file: &Path, signature: Signature, signers: &Signers) -> Result<()> {
        let mut gpg = system::tool("gpg");
        if let Some(home) = &self.home {
            gpg = gpg.arg("--homedir").arg(home);
        }
        if let Some(keyring) = &self.file {
            gpg = gpg.args(["--no-default-keyring", "--keyring"]).arg(keyring);
        }
        // A gpg.conf that fetches the key of any signature would let anyone sign.
        gpg = gpg.args(["--batch", "--no-tty", "--no-auto-key-retrieve", "--status-fd", "1"]);
        gpg = match signature {
            Signature::Detached(signature) => gpg.args(["--verify", "--"]).arg(signature),
            Signature::Inline(text) => gpg.arg("--output").arg(text).args(["--verify", "--"]),
        };
        let output = gpg.arg(file).run(cx)?;
        let good = good_signers(&output.stdout);
        if good.is_empty() {
            bail!("there is no good signature by a known key:\n{}", output.stderr.trim_end());
        }
        let has_signed = |key: &str| Ok(good.contains(&&*key.replace(' ', "").to_ascii_uppercase()));
        match signers.shortfall(has_signed)? {
            Some(lack) => bail!("{lack}; the file is signed by {}", good.join(", ")),
            None => Ok(()),
        }
    }
}

/// The fingerprints of the primary keys. gpg's exit status is no guide, since one unknown key among several
/// fails it, and `VALIDSIG` alone is none, since it is given for an expired or revoked key too.
fn good_signers(status: &str) -> Vec<&str> {
    let (mut signers, mut is_good) = (Vec::new(), false);
    for line in status.lines().filter_map(|line| line.strip_prefix("[GNUPG:] ")) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["GOODSIG", ..] => is_good = true,
            ["VALIDSIG", .., primary] if std::mem::take(&mut is_good) => signers.push(primary),
            ["NEWSIG", ..] => is_good = false,
            // The text has been changed, or there are several and only one is signed.
            ["BADSIG", ..] | ["ERROR", "proc_pkt.plaintext", ..] => return Vec::new(),
            _ => {}
        }
    }
    signers
}
