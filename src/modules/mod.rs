//! The built-in modules. Each holds the execution functions, states and runners of one Salt module.
// A file is written only under its lock; see `clippy.toml`.
#![cfg_attr(not(test), deny(clippy::disallowed_methods))]

mod alternatives;
mod archive;
mod asymmetric;
pub mod built_in;
mod cmd;
mod config;
mod cp;
mod cron;
mod debconf;
mod defaults;
mod dig;
mod dnsutil;
mod environ;
mod error;
mod file;
mod forwarding;
mod git;
mod grains;
mod group;
mod hashutil;
mod host;
mod hosts;
mod http;
mod ini;
mod jobs;
mod kmod;
mod locale;
mod log;
mod r#match;
mod mine;
mod minion;
mod module;
mod mount;
mod netaddress;
mod network;
mod pillar;
mod pip;
mod pkg;
mod pkgrepo;
mod publish;
mod random;
mod salt;
mod saltutil;
mod service;
mod shadow;
mod slsutil;
mod ssh;
mod ssh_auth;
mod ssh_known_hosts;
mod state;
mod status;
mod sys;
mod sysctl;
mod test;
mod timezone;
mod user;
mod virtualenv;

use crate::function::Module;

/// Fills a module with its functions.
pub type Register = fn(&mut Module);

/// Every module by its name in Salt. One is registered only when a function of it is first asked for.
pub const BUILT_IN: &[(&str, Register)] = &[
    ("alternatives", alternatives::register),
    ("archive", archive::register),
    ("asymmetric", asymmetric::register),
    ("cmd", cmd::register),
    ("config", config::register),
    ("cp", cp::register),
    ("cron", cron::register),
    ("debconf", debconf::register),
    ("defaults", defaults::register),
    ("dig", dig::register),
    ("dnsutil", dnsutil::register),
    ("doc", sys::register_doc),
    ("environ", environ::register),
    ("error", error::register),
    ("file", file::register),
    ("git", git::register),
    ("grains", grains::register),
    ("group", group::register),
    ("hashutil", hashutil::register),
    ("host", host::register),
    ("http", http::register),
    ("hosts", hosts::register),
    ("ini", ini::register),
    ("jobs", jobs::register),
    ("kmod", kmod::register),
    ("locale", locale::register),
    ("log", log::register),
    ("match", r#match::register),
    ("mine", mine::register),
    ("minion", minion::register),
    ("module", module::register),
    ("mount", mount::register),
    ("netaddress", netaddress::register),
    ("network", network::register),
    ("pillar", pillar::register),
    ("pip", pip::register),
    ("pkg", pkg::register),
    ("pkgrepo", pkgrepo::register),
    ("publish", publish::register),
    ("random", random::register),
    ("salt", salt::register),
    ("saltutil", saltutil::register),
    ("service", service::register),
    ("shadow", shadow::register),
    ("slsutil", slsutil::register),
    ("ssh", ssh::register),
    ("ssh_auth", ssh_auth::register),
    ("ssh_known_hosts", ssh_known_hosts::register),
    ("state", state::register),
    ("status", status::register),
    ("sys", sys::register),
    ("sysctl", sysctl::register),
    ("test", test::register),
    ("timezone", timezone::register),
    ("user", user::register),
    ("virtualenv", virtualenv::register),
];
