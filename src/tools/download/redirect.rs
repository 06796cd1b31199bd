//! The request that a redirect asks for (RFC 9110, 15.4).

use lang::bail;
use lang::error::{Context, Result};
use percent_encoding::percent_encode;
use ureq::http::Uri;

use super::{NOT_IN_URLS, Request, Response, port_of, split_credentials};

/// Headers that are meant for one server only.
const PRIVATE: [&str; 3] = ["authorization", "cookie", "host"];

impl Request {
    /// Nothing, if the response is final.
    pub(super) fn redirected(&self, response: &Response) -> Result<Option<Self>> {
        let status = response.status().as_u16();
        let location = response.headers().get("location");
        let (301..=303 | 307 | 308, Some(location)) = (status, location) else { return Ok(None) };
        let from = self.uri()?;
        let location = percent_encode(location.as_bytes(), NOT_IN_URLS).to_string();
        let (url, credentials) = split_credentials(&resolve(&from, &location));
        let mut next = Self { url, ..self.clone() };
        let to = next.uri().context("bad redirect")?;
        if !matches!(to.scheme_str(), Some("http" | "https")) {
            bail!("the redirect to {} is neither http nor https", next.url);
        }
        if !is_same_server(&from, &to) {
            next.credentials = None;
            next.headers.retain(|(name, _)| !PRIVATE.contains(&&*name.to_ascii_lowercase()));
        }
        next.credentials = credentials.or(next.credentials);
        if (status == 303 && self.method != "HEAD") || (status < 303 && self.method == "POST") {
            (next.method, next.body) = ("GET".into(), None);
            next.headers.retain(|(name, _)| !name.to_ascii_lowercase().starts_with("content-"));
        }
        Ok(Some(next))
    }
}

/// The usual step up from http to https counts as staying.
fn is_same_server(from: &Uri, to: &Uri) -> bool {
    let [old, new] = [from, to].map(|uri| (uri.scheme_str().unwrap_or_default(), port_of(uri)));
    from.host().zip(to.host()).is_some_and(|(from, to)| from.eq_ignore_ascii_case(to))
        && (old == new || [old, new] == [("http", 80), ("https", 443)])
}

/// RFC 3986, 5.2.
fn resolve(base: &Uri, reference: &str) -> String {
    let reference = reference.split('#').next().unwrap_or_default();
    let (path, query) = reference.split_at(reference.find('?').unwrap_or(reference.len()));
    let scheme = base.scheme_str().unwrap_or("http");
    let origin = format!("{scheme}://{}", base.authority().map_or("", |it| it.as_str()));
    match path {
        _ if path.split('/').next().is_some_and(|first| first.contains(':')) => reference.to_owned(),
        _ if path.starts_with("//") => format!("{scheme}:{reference}"),
        _ if path.starts_with('/') => format!("{origin}{}{query}", without_dots(path)),
        "" if query.is_empty() => base.to_string(),
        "" => format!("{origin}{}{query}", base.path()),
        _ => {
            let folder = base.path().rsplit_once('/').unwrap_or_default().0;
            format!("{origin}{}{query}", without_dots(&format!("{folder}/{path}")))
        }
    }
}

fn without_dots(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/').skip(1) {
        match part {
            "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.extend((path.ends_with("/.") || path.ends_with("/..")).then_some(""));
    format!("/{}", parts.join("/"))
}
