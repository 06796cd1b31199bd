//! The way to daemons that have connected to a NATS server with JetStream, the broker.
//!
//! The broker's permissions say who a host is, and keep each to its own [`subject`]s. All that passes it is sealed
//! with a key of that one host. A job goes straight to a host that is there, and is sent again until the host says
//! that it has it; JetStream keeps what must outlast either end. Only this module has an async runtime.

mod controller;
mod link;
mod member;
mod message;
mod papers;
mod parcel;
mod seal;
mod setup;
mod streams;
mod subject;
#[cfg(test)]
mod tests;
mod transcript;

pub use controller::{Broker, Contact, Server, is_absence};
pub use member::{BRIEFLY, Member, Workshop};
pub use message::{Happening, LONGEST_TTL};
pub use setup::{Cluster, Endpoint, Site, enroll, init, revoke};
