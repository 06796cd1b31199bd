//! Which proxy a request goes through, and how a plain HTTP request is put to one.

use std::ffi::OsStr;
use std::net::IpAddr;

use ipnet::IpNet;
use lang::bail;
use lang::error::{Context, Result};
use ureq::http::Uri;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};
use ureq::{Agent, Proxy, ProxyProtocol};

use super::{basic_auth, port_of, split_credentials};
use crate::function::Cx;

/// The config's `proxy_host`, or else the run's `http_proxy`, `https_proxy` or `all_proxy`, which are not
/// for this machine.
pub fn choose(cx: &Cx, uri: &Uri) -> Result<Option<Proxy>> {
    let (opts, environment) = (cx.opts(), cx.runtime.environment());
    let variable = |name: &str| {
        let spelt = |name: &str| environment.get(OsStr::new(name))?.to_str().filter(|it| !it.is_empty());
        spelt(name).or_else(|| spelt(&name.to_ascii_uppercase()))
    };
    let mut exempt = opts.no_proxy.clone();
    let (builder, credentials) = if let Some((host, port)) = opts.proxy_host.as_ref().zip(opts.proxy_port) {
        let builder = Proxy::builder(ProxyProtocol::Http).host(host).port(port);
        (
            builder,
            opts.proxy_username.clone().map(|user| (user, opts.proxy_password.clone().unwrap_or_default())),
        )
    } else if let Some(url) = variable(&format!("{}_proxy", uri.scheme_str().unwrap_or("http")))
        // A desktop often sets this one to a SOCKS proxy, which is no reason to refuse every download.
        .or_else(|| variable("all_proxy").filter(|url| !url.starts_with("socks")))
        && !is_loopback(uri.host().unwrap_or_default())
        && !variable("no_proxy").unwrap_or_default().split(',').any(|entry| exempts(entry.trim(), uri))
    {
        let (url, credentials) = split_credentials(url);
        let given = Proxy::new(&url).context(&url)?;
        if !matches!(given.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) {
            bail!("saltern does not support SOCKS proxies such as {url}");
        }
        // ureq matches the entries with wildcards.
        exempt.extend(variable("no_proxy").unwrap_or_default().split(',').map(|it| it.trim().to_owned()));
        (Proxy::builder(given.protocol()).host(given.host()).port(given.port()), credentials)
    } else {
        return Ok(None);
    };
    let builder = credentials
        .iter()
        .fold(builder, |builder, (user, password)| builder.username(user).password(password));
    let exempt = exempt.iter().filter(|host| !host.trim_matches('.').is_empty());
    exempt.fold(builder, |builder, host| builder.no_proxy(host)).build().map(Some).context("cannot use it")
}

/// Whether an entry of the `no_proxy` variable covers a URL: an address, a network, or a domain with the hosts
/// in it. An address or a domain may have a port.
fn exempts(entry: &str, uri: &Uri) -> bool {
    let bare = |host: &str| host.trim_matches(['[', ']', '.']).to_ascii_lowercase();
    let host = bare(uri.host().unwrap_or_default());
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return host.parse().is_ok_and(|address: IpAddr| network.contains(&address));
    }
    let domain = bare(entry.strip_suffix(&format!(":{}", port_of(uri))).unwrap_or(entry));
    host == domain || host.ends_with(&format!(".{domain}"))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

/// ureq asks a proxy for a tunnel whatever the scheme, and most proxies refuse one to port 80. This sends
/// a plain request to the proxy itself, with the whole URL. Each connection must carry one request only.
#[derive(Debug)]
pub struct Forwarding<C>(pub C);

impl<C: Connector> Connector for Forwarding<C> {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        chained: Option<()>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(proxy) =
            details.config.proxy().filter(|it| !details.needs_tls() && !it.is_no_proxy(details.uri))
        else {
            return Ok(self.0.connect(details, chained)?.map(Transport::boxed));
        };
        let direct =
            Agent::config_builder().proxy(None).tls_config(details.config.tls_config().clone()).build();
        let to_proxy = ConnectionDetails {
            uri: proxy.uri(),
            addrs: details.resolver.resolve(proxy.uri(), &direct, details.timeout)?,
            config: &direct,
            current_time: details.current_time.clone(),
            run_connector: details.run_connector.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        };
        let authority =
            details.uri.authority().map_or("", |it| it.as_str().rsplit('@').next().unwrap_or_default());
        let credentials = proxy.username().map(|user| basic_auth(user, proxy.password().unwrap_or_default()));
        let header = credentials.map(|it| format!("Proxy-Authorization: {it}\r\n")).unwrap_or_default();
        let additions = Some([format!("http://{authority}"), header]);
        let inner = self.0.connect(&to_proxy, chained)?.map(Transport::boxed);
        Ok(inner.map(|inner| Forwarded { inner, additions }.boxed()))
    }
}

#[derive(Debug)]
struct Forwarded {
    inner: Box<dyn Transport>,
    /// What goes before the request's path, and after its first line, until that is sent.
    additions: Option<[String; 2]>,
}

impl Transport for Forwarded {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let Some([origin, header]) = self.additions.take() else {
            return self.inner.transmit_output(amount, timeout);
        };
        let output = self.inner.buffers().output();
        let (room, head) = (output.len(), &output[..amount]);
        let after = |sign: u8| head.iter().position(|&byte| byte == sign).map_or(amount, |at| at + 1);
        let (path, headers) = (after(b' '), after(b'\n').max(after(b' ')));
        let head =
            [&head[..path], origin.as_bytes(), &head[path..headers], header.as_bytes(), &head[headers..]]
                .concat();
        head.chunks(room).try_for_each(|piece| {
            self.inner.buffers().output()[..piece.len()].copy_from_slice(piece);
            self.inner.transmit_output(piece.len(), timeout)
        })
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.inner.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }
}
