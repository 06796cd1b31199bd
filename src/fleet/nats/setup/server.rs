//! The config of the servers that a fleet has to itself, with their certificate.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use lang::bail;
use lang::error::{Context, Result};
use nkeys::KeyPair;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyUsagePurpose,
};

use super::jwt::Issuer;
use crate::fleet::nats::papers::{self, Servers};

/// The certificate has this name too, so that the servers' addresses may change.
const TLS_NAME: &str = "broker.saltern.invalid";

const ROUTE_PORT: u16 = 6222;

#[derive(Clone, PartialEq)]
pub struct Endpoint {
    host: String,
    port: u16,
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |host: &str| {
            !host.is_empty() && host.chars().all(|it| it.is_ascii_alphanumeric() || ".-".contains(it))
        };
        let read = |(host, port): (&str, &str)| {
            let address = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let host = address.filter(|it| it.parse::<IpAddr>().is_ok()).or(is_name(host).then_some(host))?;
            Some(Self { host: host.to_owned(), port: port.parse().ok().filter(|port| *port != 0)? })
        };
        text.rsplit_once(':').and_then(read).ok_or("expected HOST:PORT, such as nats.example.com:4222")
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

impl Endpoint {
    /// One that listens on every address is reached by this machine's name.
    fn reachable(&self) -> Self {
        let is_everywhere = self.host.parse().is_ok_and(|address: IpAddr| address.is_unspecified());
        let host = if is_everywhere { crate::os::net::default_id() } else { self.host.clone() };
        Self { host, port: self.port }
    }
}

pub struct Site {
    /// One for each server.
    pub listen: Vec<Endpoint>,
    /// Where hosts reach the servers, if not there.
    pub advertise: Vec<Endpoint>,
    /// Where each listens to the others, if not at the usual port.
    pub routes: Vec<Endpoint>,
    pub store: PathBuf,
}

impl Site {
    fn public(&self) -> Vec<Endpoint> {
        if self.advertise.is_empty() {
            self.listen.iter().map(Endpoint::reachable).collect()
        } else {
            self.advertise.clone()
        }
    }

    pub(super) fn servers(&self) -> Servers {
        let urls = self.public().iter().map(|endpoint| format!("tls://{endpoint}")).collect();
        Servers { urls, tls_name: Some(TLS_NAME.into()) }
    }

    fn routes(&self) -> Result<Vec<Endpoint>> {
        let usual = |it: &Endpoint| Endpoint { port: ROUTE_PORT, ..it.clone() };
        let routes = match (self.listen.len(), self.routes.len()) {
            (1, 0) => Vec::new(),
            (2, _) => bail!("two servers stop as soon as either does; give --listen once, or three times"),
            (_, 0) => self.listen.iter().map(usual).collect(),
            (3.., count) if count == self.listen.len() => self.routes.clone(),
            _ => bail!("a cluster has three servers or more, and --route goes with each --listen"),
        };
        let all = [&self.listen[..], &routes].concat();
        match all.iter().enumerate().find(|(place, it)| all[..*place].contains(it)) {
            Some((_, twice)) => bail!("two would listen at {twice}; give each its own --listen and --route"),
            None => Ok(routes),
        }
    }

    /// Returns the path of each server's config.
    pub(super) fn write(&self, config: &Path, operator: &Issuer, account: &KeyPair) -> Result<Vec<PathBuf>> {
        let (routes, folder, system) = (self.routes()?, papers::folder(config), KeyPair::new_account());
        let mut names: Vec<_> = self.public().iter().chain(&routes).map(|it| it.reachable().host).collect();
        names.extend([TLS_NAME.to_owned()]);
        names.sort();
        names.dedup();
        let [ca, certificate, key] = certify(names).context("cannot make the servers' certificate")?;
        let credentials = Issuer { key: &system, time: operator.time }.trusted_user("saltern")?;
        let files = [
            (papers::CA, ca),
            ("server.pem", certificate),
            ("server.key", key),
            ("system.creds", credentials),
        ];
        files.iter().try_for_each(|(name, text)| papers::write(&folder.join(name), text.as_bytes()))?;

        let [ca, certificate, key] =
            [papers::CA, "server.pem", "server.key"].map(|it| quoted(&folder.join(it)));
        let identity = format!("cert_file: {certificate}, key_file: {key}");
        let (operator_token, system_key, account_key) =
            (operator.operator(&system)?, system.public_key(), account.public_key());
        let (system_token, account_token) =
            (operator.system_account(&system)?, operator.fleet_account(account, &[])?);
        let urls: Vec<_> = routes.iter().map(|route| format!("\"nats://{}\"", route.reachable())).collect();
        let write = |(place, listen): (usize, &Endpoint)| {
            let name =
                if routes.is_empty() { "nats-server".into() } else { format!("nats-server-{}", place + 1) };
            let [store, accounts] =
                [self.store.join(&name), self.store.join(&name).join("accounts")].map(|it| quoted(&it));
            let cluster = routes.get(place).map(|route| {
                format!(
                    "cluster {{\n  name: saltern\n  listen: \"{route}\"\n  routes: [{}]\n  no_advertise: true\n  \
                     # Only a server with the same certificate may join.\n  \
                     tls {{ {identity}, ca_file: {ca}, verify: true, timeout: 20 }}\n}}\n",
                    urls.join(", ")
                )
            });
            let text = format!(
                "# For 'nats-server -c'. Written by 'saltern fleet init'; saltern does not read it.\n\
                 server_name: {name}\nlisten: \"{listen}\"\njetstream {{ store_dir: {store} }}\n\n\
                 # The timeouts let a crowd of hosts through that all connect at once.\n\
                 tls {{ {identity}, timeout: 20 }}\nauthorization {{ timeout: 20 }}\n{}\n\
                 operator: {operator_token}\nsystem_account: {system_key}\n\
                 # It keeps the revocations.\nresolver {{ type: full, dir: {accounts}, interval: \"30s\" }}\n\
                 resolver_preload {{\n  {system_key}: {system_token}\n  {account_key}: {account_token}\n}}\n",
                cluster.unwrap_or_default()
            );
            let path = config.join(name).with_extension("conf");
            papers::write(&path, text.as_bytes()).map(|()| path)
        };
        self.listen.iter().enumerate().map(write).collect()
    }
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

/// A new authority's certificate, and one that it has signed, with its key. The authority's own key is not kept, so
/// there will never be another.
fn certify(names: Vec<String>) -> Result<[String; 3], rcgen::Error> {
    let mut authority = CertificateParams::new([])?;
    authority.distinguished_name.push(DnType::CommonName, "saltern fleet");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate()?)?;
    let (mut server, key) = (CertificateParams::new(names)?, rcgen::KeyPair::generate()?);
    server.distinguished_name.push(DnType::CommonName, "saltern broker");
    server.use_authority_key_identifier_extension = true;
    server.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    Ok([authority.pem(), server.signed_by(&key, &authority)?.pem(), key.serialize_pem()])
}
