//! `x509`: private keys, signing requests and certificates.
//!
//! The documents are read and written here. All cryptography is the `openssl` program's.

mod create;
mod der;
mod document;
mod extension;
mod key;
mod name;
mod openssl;
mod order;
mod pem;
mod read;
mod states;
mod target;

use crate::function::prelude::*;

const UNSUPPORTED: &[&str] = &[
    "ca_server",
    "managed_private_key",
    "nsCertType",
    "nsComment",
    "pkcs12_encryption_compat",
    "pkcs12_friendlyname",
    "pkcs12_passphrase",
];

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.survives_namesake = &[Kind::Execution, Kind::State];
    module.state_facts = StateFacts {
        reads: &[
            "private_key",
            "public_key",
            "csr",
            "signing_private_key",
            "signing_cert",
            "append_certs",
            "text",
        ],
        ..StateFacts::USUAL
    };
    create::register(module);
    read::register(module);
    states::register(module);
    for function in &mut module.functions {
        function.unsupported(UNSUPPORTED);
    }
}
