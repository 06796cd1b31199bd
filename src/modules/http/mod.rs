//! `http`: requests to web servers.

mod states;

use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use lang::error::ErrorKind;
use lang::text::MAX_SOURCE;
use lang::{json, yaml};
use percent_encoding::utf8_percent_encode;

use crate::function::prelude::*;
use crate::tools::download::{RESERVED, Request, Response};
use crate::tools::files;
use crate::tools::patience::Patience;

const UNSUPPORTED: &[&str] = &[
    "auth",
    "cert",
    "cookies",
    "cookie_jar",
    "data_render",
    "decode_out",
    "formdata",
    "handle",
    "header_file",
    "header_render",
    "headers_out",
    "opts",
    "persist_session",
    "stream",
    "test",
];

pub fn register(module: &mut Module) {
    module
        .function("query", query, "Makes a request, and returns its `body`, or its `error` and `status`.")
        .lenient()
        .unsupported(UNSUPPORTED);
    module
        .function("wait_for_successful_query", wait, "Repeats a request until it has no `error`.")
        .unsupported(UNSUPPORTED);
    states::register(module);
}

arguments! {
    struct Query {
        url: String,
        method: String = "GET",
        /// Added to the URL as a query string.
        params: Option<Map>,
        /// The body: a text, or a mapping to send as a form.
        data: Option<Value>,
        data_file: Option<PathBuf>,
        header_dict: Option<Map>,
        /// Lines of `Name: value`.
        header_list: Option<Vec<String>>,
        username: Option<String>,
        password: String = "",
        /// Return the body as data too, under `dict`.
        decode: bool = false,
        /// json, yaml, plain, or auto to go by the content type.
        decode_type: String = "auto",
        /// Return the status too.
        status: bool = false,
        /// Return the headers too.
        headers: bool = false,
        /// Return the body under `text` too.
        text: bool = false,
        /// A file to write the body to.
        text_out: Option<PathBuf>,
        ca_bundle: Option<PathBuf>,
        verify_ssl: Option<bool>,
        agent: Option<String>,
        /// If false, a status of 400 or more is a response like any other.
        raise_error: bool = true,
        /// If false, the body is bytes.
        decode_body: bool = true,
        /// In seconds, for the whole request.
        timeout: Option<Duration>,
    }

    struct Wait {
        url: String,
        /// Seconds after which the last response is returned, whatever it is.
        wait_for: Duration = 300,
        /// Seconds between requests.
        request_interval: Duration = 0.1,
        /// The arguments of http.query.
        kwargs: Keywords,
    }
}

fn form(fields: &Map) -> String {
    let escape = |it: &Value| utf8_percent_encode(&it.text(), RESERVED).to_string().replace("%20", "+");
    fields
        .iter()
        .map(|(name, value)| format!("{}={}", escape(name), escape(value)))
        .collect::<Vec<_>>()
        .join("&")
}

fn query(cx: &Cx, args: Query) -> Result<Map> {
    match args.request(cx)?.send(cx) {
        Ok(response) => args.read(cx, response),
        Err(error) if args.status => Ok(map! { "status" => 0, "error" => error.message }),
        Err(error) => Ok(map! { "error" => error.message }),
    }
}

fn wait(
    cx: &Cx,
    Wait { url, wait_for, request_interval, kwargs: Keywords(keywords) }: Wait,
) -> Result<Value> {
    let args = Args { positional: vec![url.into()], keywords };
    let attempt = || cx.call("http.query", args.clone());
    repeat(cx, &Patience::new(request_interval, wait_for), attempt, |it| it.get("error").is_none())
}

/// The first good outcome, or else the last. Wrong arguments end it at once, as no wait would mend them.
fn repeat<T>(
    cx: &Cx,
    patience: &Patience,
    attempt: impl Fn() -> Result<T>,
    is_good: impl Fn(&T) -> bool,
) -> Result<T> {
    loop {
        let outcome = attempt();
        let is_final = outcome.as_ref().map_or_else(|error| error.kind != ErrorKind::Failed, &is_good);
        if is_final || !patience.next_try(cx)? {
            return outcome;
        }
    }
}

impl Query {
    fn request(&self, cx: &Cx) -> Result<Request> {
        let mut url = self.url.clone();
        if let Some(params) = self.params.as_ref().filter(|it| !it.is_empty()) {
            url.extend([if url.contains('?') { "&" } else { "?" }, &form(params)]);
        }
        let mut request = Request::new(&self.method, &url);
        request.credentials =
            self.username.clone().map(|user| (user, self.password.clone())).or(request.credentials);
        request.verify_ssl = self.verify_ssl.unwrap_or(cx.opts().verify_ssl);
        request.ca_bundle = self.ca_bundle.clone();
        request.timeout = self.timeout;
        request.body = match (&self.data_file, &self.data) {
            (Some(path), _) => Some(files::read(path)?),
            (_, Some(Value::Map(fields))) => Some(form(fields).into()),
            (_, Some(Value::Bytes(bytes))) => Some(bytes.clone()),
            (_, data) => data.as_ref().map(|it| it.to_string().into()),
        };
        let headers = &mut request.headers;
        headers.extend(
            self.header_dict.iter().flatten().map(|(name, value)| (name.to_string(), value.to_string())),
        );
        for line in self.header_list.iter().flatten() {
            let (name, value) =
                line.split_once(':').with_context(|| format!("the header '{line}' has no colon"))?;
            headers.push((name.trim().to_owned(), value.trim().to_owned()));
        }
        headers.extend(self.agent.clone().map(|agent| ("User-Agent".to_owned(), agent)));
        if self.method.eq_ignore_ascii_case("POST")
            && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"))
        {
            headers.push(("Content-Type".to_owned(), "application/x-www-form-urlencoded".to_owned()));
        }
        Ok(request)
    }

    fn read(&self, cx: &Cx, mut response: Response) -> Result<Map> {
        let bytes = response
            .body_mut()
            .with_config()
            .limit(MAX_SOURCE)
            .read_to_vec()
            .context("cannot read the response")?;
        let bytes = unpacked(&response, bytes).context("cannot undo the response's Content-Encoding")?;
        let body = match String::from_utf8(bytes.clone()) {
            Ok(text) if self.decode_body => text.into(),
            _ => Value::Bytes(bytes.clone()),
        };
        let status = response.status();
        if self.raise_error && !status.is_success() {
            let error =
                format!("HTTP {}: {}", status.as_u16(), status.canonical_reason().unwrap_or("Unknown"));
            return Ok(map! { "status" => status.as_u16(), "error" => error, "body" => body });
        }
        if let Some(path) = &self.text_out {
            files::replace(cx, path, &bytes)?;
        }
        let headers: Map = response
            .headers()
            .iter()
            .map(|(name, it)| (capitalized(name.as_str()), String::from_utf8_lossy(it.as_bytes())))
            .collect();
        let content_type = headers.get_str("Content-Type").unwrap_or("json");
        let format = match &*self.decode_type {
            _ if !self.decode => None,
            "auto" => {
                ["xml", "json", "yaml"].into_iter().find(|it| content_type.contains(it)).or(Some("plain"))
            }
            named => Some(named),
        };
        let mut result = map! { "body" => &body };
        result.extend(self.status.then_some(("status", status.as_u16())));
        result.extend(self.headers.then(|| ("headers", headers.clone())));
        match format {
            Some("json") => {
                drop(result.insert("dict", json::load(&String::from_utf8_lossy(&bytes), "the response")?))
            }
            Some("yaml") => {
                drop(result.insert("dict", yaml::load(&String::from_utf8_lossy(&bytes), "the response")?))
            }
            Some("plain") | None => {}
            Some(other) => bail!("saltern can't decode '{other}'; decode_type may be json, yaml or plain"),
        }
        result.extend((self.text || format == Some("plain")).then_some(("text", body)));
        Ok(result)
    }
}

/// Some servers compress a body although they were not asked to.
fn unpacked(response: &Response, body: Vec<u8>) -> io::Result<Vec<u8>> {
    let coding = response.headers().get("content-encoding").map(|it| it.as_bytes().to_ascii_lowercase());
    let decoder: Box<dyn Read> = match (coding.as_deref(), &body[..]) {
        (Some(b"gzip" | b"x-gzip"), [_, ..]) => Box::new(MultiGzDecoder::new(&body[..])),
        // It should have zlib's header (RFC 9110, 8.4.1.2), and often has none.
        (Some(b"deflate"), [first, ..]) if first & 0xf == 8 => Box::new(ZlibDecoder::new(&body[..])),
        (Some(b"deflate"), [_, ..]) => Box::new(DeflateDecoder::new(&body[..])),
        _ => Box::new(&body[..]),
    };
    let mut plain = Vec::new();
    match decoder.take(MAX_SOURCE + 1).read_to_end(&mut plain)? as u64 {
        ..=MAX_SOURCE => Ok(plain),
        _ => Err(io::Error::other("it is too large")),
    }
}

/// `content-type` as `Content-Type`, which is how templates look it up.
fn capitalized(name: &str) -> String {
    name.split_inclusive('-').flat_map(|word| [word[..1].to_uppercase(), word[1..].to_owned()]).collect()
}
