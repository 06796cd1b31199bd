//! HTTP requests with the run's time-outs, proxies and trusted certificates.

mod proxy;
mod redirect;
#[cfg(target_os = "linux")]
mod self_signed;

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use lang::error::{Context, Error, Result};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
#[cfg(target_os = "linux")]
use self_signed::connector;
use ureq::Agent;
use ureq::http::{self, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsConfigBuilder};
use ureq::unversioned::resolver::DefaultResolver;

use crate::function::Cx;

pub type Response = http::Response<ureq::Body>;

/// What people leave in a URL although it may not be there.
const NOT_IN_URLS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// What must be escaped within one part of a URL or a form.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Request {
    method: String,
    /// Without a user and a password.
    url: String,
    pub credentials: Option<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    pub verify_ssl: bool,
    /// A file of certificates to trust in place of the system's.
    pub ca_bundle: Option<PathBuf>,
    /// For the whole exchange, in place of `http_request_timeout`.
    pub timeout: Option<Duration>,
}

impl Request {
    pub fn new(method: &str, url: &str) -> Self {
        let (url, credentials) = split_credentials(url);
        let method = method.to_ascii_uppercase();
        Self {
            method,
            url,
            credentials,
            headers: Vec::new(),
            body: None,
            verify_ssl: true,
            ca_bundle: None,
            timeout: None,
        }
    }

    /// Follows redirects. Any other status is a response; the body is not read yet.
    pub fn send(&self, cx: &Cx) -> Result<Response> {
        let (began, limit) = (Instant::now(), self.timeout.or(cx.opts().http_request_timeout));
        let mut request = Cow::Borrowed(self);
        for _ in 0..=MAX_REDIRECTS {
            let response = request.send_once(cx, limit.map(|it| it.saturating_sub(began.elapsed())))?;
            match request.redirected(&response)? {
                Some(next) => request = Cow::Owned(next),
                None => return Ok(response),
            }
        }
        Err(Error::new("the request failed: too many redirects"))
    }

    fn uri(&self) -> Result<Uri> {
        utf8_percent_encode(&self.url, NOT_IN_URLS).to_string().parse::<Uri>().context("bad URL")
    }

    fn send_once(&self, cx: &Cx, timeout: Option<Duration>) -> Result<Response> {
        let uri = self.uri()?;
        let opts = cx.opts();
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .allow_non_standard_methods(true)
            .user_agent(concat!("saltern/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(opts.http_connect_timeout)
            .timeout_global(timeout)
            .max_redirects(0)
            .proxy(proxy::choose(cx, &uri).context("bad proxy")?)
            .tls_config(self.tls(cx)?)
            .max_idle_connections(0)
            .build();
        let agent = Agent::with_parts(config, proxy::Forwarding(connector()), DefaultResolver::default());
        let mut request = http::Request::builder().method(&*self.method).uri(uri);
        if let Some((user, password)) = &self.credentials {
            request = request.header("Authorization", basic_auth(user, password));
        }
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        // Without a body, ureq would send these in chunks, which many servers refuse.
        let empty = matches!(&*self.method, "POST" | "PUT" | "PATCH").then_some(&[][..]);
        let response = match self.body.as_deref().or(empty) {
            Some(body) => agent.run(request.body(body).context("bad request")?),
            None => agent.run(request.body(()).context("bad request")?),
        };
        response.map_err(|error| {
            // Python's words, which scripts look for.
            let is_untrusted = error.to_string().contains("invalid peer certificate");
            let mark = if is_untrusted { " [SSL: CERTIFICATE_VERIFY_FAILED]" } else { "" };
            Error::new(format!("the request failed: {error}{mark}"))
        })
    }

    fn tls(&self, cx: &Cx) -> Result<TlsConfig> {
        let roots = match self.ca_bundle.clone().or_else(|| cx.opts().ca_bundle.clone()) {
            None => RootCerts::PlatformVerifier,
            Some(path) => {
                let pem = lang::text::read(&path)?;
                let certificate =
                    |item| if let Ok(PemItem::Certificate(it)) = item { Some(it) } else { None };
                RootCerts::new_with_certs(
                    &ureq::tls::parse_pem(pem.as_bytes()).filter_map(certificate).collect::<Vec<_>>(),
                )
            }
        };
        Ok(tls_library().root_certs(roots).disable_verification(!self.verify_ssl).build())
    }
}

#[cfg(target_os = "linux")]
#[allow(deprecated, reason = "the other provider is a large C library")]
fn cryptography() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

#[cfg(target_os = "linux")]
fn tls_library() -> TlsConfigBuilder {
    TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography())
}

#[cfg(not(target_os = "linux"))]
fn tls_library() -> TlsConfigBuilder {
    TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls)
}

#[cfg(not(target_os = "linux"))]
fn connector() -> ureq::unversioned::transport::DefaultConnector {
    Default::default()
}

fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 })
}

pub(super) fn basic_auth(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The URL without `user:password@`, and those two.
pub fn split_credentials(url: &str) -> (String, Option<(String, String)>) {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let Some(at) = rest[..rest.find(['/', '?']).unwrap_or(rest.len())].rfind('@') else {
        return (url.to_owned(), None);
    };
    let (user, password) = rest[..at].split_once(':').unwrap_or((&rest[..at], ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (format!("{scheme}{}", &rest[at + 1..]), Some((decode(user), decode(password))))
}
