//! The tokens by which a NATS server in operator mode knows its accounts and their users.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lang::error::{Context, Result};
use nkeys::KeyPair;
use serde_json::{Map, Value as Json, json};

use crate::fleet::nats::subject::Address;

/// A revocation holds for every token of its user that was issued before this: the year 2200.
const FOR_GOOD: u64 = 7_258_118_400;

/// A job has one for each question that it waits for.
const MOST_SUBSCRIPTIONS: i32 = 512;

/// Signs tokens.
pub struct Issuer<'a> {
    pub key: &'a KeyPair,
    /// In seconds since 1970. Of two tokens for one account, a server keeps the later.
    pub time: u64,
}

impl Issuer<'_> {
    fn sign(&self, kind: &str, name: &str, subject: &KeyPair, mut terms: Json) -> Result<String> {
        (terms["type"], terms["version"]) = (kind.into(), 2.into());
        let (iss, sub) = (self.key.public_key(), subject.public_key());
        let mut claims = json!({"iat": self.time, "iss": iss, "name": name, "sub": sub, "nats": terms});
        claims["jti"] = lang::digest::hex("sha256", claims.to_string().as_bytes())?.into();
        let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.key.sign(signed.as_bytes()).context("cannot sign a token")?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    pub fn operator(&self, system: &KeyPair) -> Result<String> {
        self.sign("operator", "saltern", self.key, json!({"system_account": system.public_key()}))
    }

    pub fn system_account(&self, account: &KeyPair) -> Result<String> {
        self.sign("account", "SYS", account, json!({"limits": limits()}))
    }

    /// `revoked` has the public keys of users.
    pub fn fleet_account(&self, account: &KeyPair, revoked: &[String]) -> Result<String> {
        let mut limits = limits();
        for unlimited in ["mem_storage", "disk_storage", "streams", "consumer"] {
            limits[unlimited] = (-1).into();
        }
        let revocations: Map<_, _> = revoked.iter().map(|user| (user.clone(), FOR_GOOD.into())).collect();
        self.sign("account", "saltern", account, json!({"limits": limits, "revocations": revocations}))
    }

    /// The text of a `.creds` file, for a user who may do all that the account may.
    pub fn trusted_user(&self, name: &str) -> Result<String> {
        self.user(name, &KeyPair::new_user(), json!({"subs": -1}))
    }

    pub fn host(&self, user: &KeyPair, address: &Address) -> Result<String> {
        let terms = json!({
            "pub": {"allow": [address.up(">")]},
            "sub": {"allow": [address.down(">")]},
            "subs": MOST_SUBSCRIPTIONS,
            "allowed_connection_types": ["STANDARD"],
        });
        self.user(&address.id(), user, terms)
    }

    fn user(&self, name: &str, user: &KeyPair, mut terms: Json) -> Result<String> {
        (terms["data"], terms["payload"]) = ((-1).into(), (-1).into());
        let block =
            |title: &str, text: String| format!("-----BEGIN {title}-----\n{text}\n------END {title}------\n");
        let token = block("NATS USER JWT", self.sign("user", name, user, terms)?);
        Ok([token, block("USER NKEY SEED", seed(user)?)].join("\n"))
    }
}

fn limits() -> Json {
    json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "leaf": -1, "imports": -1, "exports": -1, "wildcards": true})
}

pub fn seed(key: &KeyPair) -> Result<String> {
    key.seed().context("cannot write a key")
}
