//! Downloads and queries, against a server on the loopback address.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::names_in;
use crate::fixture::Tree;

/// Of `abc`, which is what `/file` holds.
const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";

struct Server {
    port: u16,
    /// Each request, with its body.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let requests = requests.clone();
                std::thread::spawn(move || answer(stream, &requests));
            }
        });
        server
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// A tree in which `@URL@` stands for this server.
    fn tree(&self, sls: &str) -> Tree {
        Tree::with_main(&sls.replace("@URL@", &self.url()).replace("@MD5@", MD5))
    }

    fn managed(&self, arguments: &str) -> Tree {
        self.tree(&format!("it:\n  file.managed: [name: '@ROOT@/work/file', {arguments}]\n"))
    }

    fn last(&self) -> String {
        self.requests.lock().unwrap().last().unwrap().to_lowercase()
    }

    fn count(&self, text: &str) -> usize {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.to_lowercase().contains(&text.to_lowercase()))
            .count()
    }
}

fn answer(stream: TcpStream, requests: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let (mut reader, mut request) = (BufReader::new(&stream), String::new());
    while reader.read_line(&mut request)? > 2 {}
    let head = request.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    let target = request.split(' ').nth(1).unwrap_or_default().to_owned();
    requests.lock().unwrap().push(request);
    // `/go?307=URL` redirects with that status. A `+` stands for letters that no URL may have.
    if let Some((status, to)) = target.split_once("/go?").and_then(|(_, query)| query.split_once('=')) {
        let to = to.replace('+', " é");
        return write!(&stream, "HTTP/1.1 {status} Go\r\nLocation: {to}\r\nContent-Length: 0\r\n\r\n");
    }
    let sums = format!("{}  other\n{MD5}  file\n", "0".repeat(32));
    let (status, extra, body) =
        match head.split(' ').nth(1).and_then(|it| it.rsplit('/').next()).unwrap_or_default() {
            "file" if head.contains("if-none-match: \"one\"") => ("304 Not Modified", "", ""),
            "file" => ("200 OK", "ETag: \"one\"\r\n", "abc"),
            "headless" if head.starts_with("head") => ("403 Forbidden", "", ""),
            "headless" => ("200 OK", "", "abc"),
            coding @ ("gzip" | "deflate") => {
                let (plain, level, mut packed) = (&b"[1]"[..], flate2::Compression::fast(), Vec::new());
                match coding {
                    "gzip" => flate2::read::GzEncoder::new(plain, level).read_to_end(&mut packed)?,
                    _ => flate2::read::ZlibEncoder::new(plain, level).read_to_end(&mut packed)?,
                };
                let length = packed.len();
                write!(
                    &stream,
                    "HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nContent-Length: {length}\r\n\r\n"
                )?;
                return (&stream).write_all(&packed);
            }
            "moved" => ("302 Found", "Location: /file\r\n", ""),
            "circle" => ("302 Found", "Location: /circle\r\n", ""),
            "sums" => ("200 OK", "", &*sums),
            "api?q=a+b" => ("200 OK", "Content-Type: application/json\r\n", r#"{"pans": [1]}"#),
            "cut" => return (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc"),
            "silent" => return reader.read_to_end(&mut Vec::new()).map(drop),
            _ => ("404 Not Found", "", "lost"),
        };
    let sent = if head.starts_with("head") { "" } else { body };
    write!(
        &stream,
        "HTTP/1.1 {status}\r\nConnection: close\r\n{extra}Content-Length: {}\r\n\r\n{sent}",
        body.len()
    )
}

#[test]
fn every_form_of_source_hash_works_and_parallel_states_share_one_download() {
    let server = Server::start();
    let tree = server.tree(
        "{% for hash in ['@MD5@', 'md5=@MD5@', '@URL@/sums', 'salt://sums', '@ROOT@/salt/sums'] %}
'@ROOT@/work/{{ loop.index }}':
  file.managed: [source: '@URL@/file', source_hash: '{{ hash }}', parallel: true]
{% endfor %}",
    );
    tree.file("salt/sums", MD5);
    for _ in 0..2 {
        tree.apply(&[]).exits(0);
        assert_eq!(["1", "2", "3", "4", "5"].map(|name| tree.read(&format!("work/{name}"))), ["abc"; 5]);
        assert_eq!(server.count("GET /file"), 1);
    }
}

#[test]
fn a_list_of_sources_passes_over_what_is_missing_and_follows_redirects() {
    let tree = Server::start().managed("source: ['@URL@/lost', '@URL@/moved': '@MD5@'], keep_source: false");
    tree.apply(&[]).exits(0);
    assert_eq!(tree.read("work/file"), "abc");
}

#[test]
fn a_download_that_goes_wrong_leaves_the_file_alone() {
    let server = Server::start();
    for (arguments, complaint) in [
        ("source: '@URL@/sums', source_hash: '@MD5@'", "does not match"),
        ("source: '@URL@/file'", "source_hash"),
        ("source: '@URL@/lost', skip_verify: true", "404"),
        ("source: '@URL@/cut', skip_verify: true", "the transfer failed"),
        ("source: '@URL@/circle', skip_verify: true", "redirects"),
    ] {
        let tree = server.managed(arguments);
        let run = tree.file("work/file", "old").apply(&[]).says(complaint);
        assert_eq!(run.state("it")["result"], false);
        assert_eq!((&*tree.read("work/file"), names_in(&tree, "work").len()), ("old", 1));
    }
}

#[test]
fn a_silent_server_is_given_up_on() {
    let tree = Server::start().managed("source: '@URL@/silent', skip_verify: true");
    let run = tree.config("http_request_timeout: 0.2").apply(&[]).says("timeout");
    assert_eq!(run.state("it")["result"], false);
}

#[test]
fn an_etag_saves_the_second_download() {
    let server = Server::start();
    let tree = server.managed("source: '@URL@/file', use_etag: true");
    tree.apply(&[]).exits(0);
    assert_eq!(tree.apply(&[]).exits(0).state("it")["changes"], json!({}));
    assert_eq!((server.count("GET /file"), server.count("if-none-match")), (2, 1));
}

#[test]
fn a_password_in_a_url_is_sent_and_not_shown() {
    let server = Server::start();
    let url = server.url().replace("//", "//raker:s%40lt@");
    let run = server.managed(&format!("source: '{url}/lost', skip_verify: true")).apply(&[]).says("404");
    assert!(!run.stdout.contains("raker") && !run.stderr.contains("raker"), "{run:?}");
    assert_eq!(server.count("authorization: Basic cmFrZXI6c0BsdA=="), 1);
}

#[test]
fn a_proxy_gets_the_whole_url_unless_the_host_is_exempt() {
    let (origin, proxy) = (Server::start(), Server::start());
    let tree = origin.managed("source: '@URL@/moved', source_hash: '@MD5@', keep_source: false");
    tree.config(&format!(
        "proxy_host: 127.0.0.1\nproxy_port: {}\nproxy_username: a\nproxy_password: b",
        proxy.port
    ));
    tree.apply(&[]).exits(0);
    assert_eq!(
        (proxy.count(&format!("GET {}/", origin.url())), proxy.count("proxy-authorization: Basic YTpi")),
        (2, 2)
    );
    assert_eq!(origin.count("GET"), 0);

    tree.file("work/file", "changed").config("no_proxy: [127.0.0.1]").apply(&[]).exits(0);
    assert_eq!((proxy.count("GET"), origin.count("GET"), &*tree.read("work/file")), (2, 2, "abc"));
}

#[test]
fn a_query_sends_a_form_and_decodes_the_answer() {
    let (server, tree) = (Server::start(), Tree::new());
    let query = |path: &str, more: &[&str]| {
        tree.call(&[&["http.query", &format!("{}/{path}", server.url())], more].concat()).value()
    };
    let answer =
        query("api", &["method=POST", "params={q: a b}", "data={k: v&w}", "decode=true", "status=true"]);
    assert_eq!(answer, json!({"body": r#"{"pans": [1]}"#, "status": 200, "dict": {"pans": [1]}}));
    assert_eq!(server.count("\r\n\r\nk=v%26w"), 1);
    assert_eq!(query("lost", &[]), json!({"status": 404, "error": "HTTP 404: Not Found", "body": "lost"}));
}

#[test]
fn a_download_is_cached_once_and_dropped_on_request() {
    let server = Server::start();
    let tree = server.tree("it:\n  file.cached: [name: '@URL@/file', source_hash: '@MD5@']");
    let first = json!({"hash": {"old": null, "new": MD5}});
    assert_eq!(tree.apply(&[]).state("it")["changes"], first);
    assert_eq!((&tree.apply(&[]).state("it")["changes"], server.count("GET /file")), (&json!({}), 1));
    tree.call(&["state.single", "file.not_cached", &format!("{}/file", server.url())]).says("was deleted");
    assert_eq!((&tree.apply(&[]).state("it")["changes"], server.count("GET /file")), (&first, 2));
}

#[test]
fn a_download_that_is_no_archive_is_fetched_anew_by_the_next_run() {
    let server = Server::start();
    for (done, format) in ["tar", "zip"].into_iter().enumerate() {
        let tree = server.tree(&format!(
            "it:
  archive.extracted: [name: '@ROOT@/work/target', source: '@URL@/file', archive_format: {format}, skip_verify: true]"
        ));
        for run in 1..=2 {
            assert_eq!(tree.apply(&[]).state("it")["result"], false);
            assert_eq!(server.count("GET /file"), 2 * done + run);
        }
    }
}

#[test]
fn a_redirect_carries_a_login_only_to_the_same_server() {
    let (server, other, tree) = (Server::start(), Server::start(), Tree::new());
    for (end, is_sent) in [(&server, true), (&other, false)] {
        let url = format!("{}/go?302={}/file", server.url(), end.url());
        for login in ["username=ann", "header_dict={Authorization: secret, Cookie: secret}"] {
            assert_eq!(tree.call(&["http.query", &url, login]).value()["body"], "abc");
            let request = end.last();
            assert_eq!(request.contains("authorization") || request.contains("cookie"), is_sent, "{request}");
        }
    }
}

#[test]
fn a_redirect_keeps_the_method_as_its_status_says_and_may_lead_to_any_text() {
    let (server, tree) = (Server::start(), Tree::new());
    let own = server.url().replace("http:", "");
    for (redirect, method, line) in [
        ("307=/file", "POST", "post /file "),
        ("308=file", "PUT", "put /a/b/file "),
        ("302=../c/./file", "POST", "get /a/c/file "),
        ("303=/x+/file", "PUT", "get /x%20%c3%a9/file "),
        (&format!("301={own}/file"), "PUT", "put /file "),
    ] {
        let url = format!("{}/a/b/go?{redirect}", server.url());
        assert_eq!(tree.call(&["http.query", &url, method, "data=load"]).value()["body"], "abc");
        let request = server.last();
        assert!(
            request.starts_with(line) && request.ends_with("load") != line.starts_with("get"),
            "{request}"
        );
    }
    tree.call(&["http.query", &format!("{}/go?302=file:///file", server.url())]).says("redirect");
    tree.call(&["http.query", &format!("{}/file", server.url()), "POST"]);
    assert!(server.last().contains("content-length: 0"), "{}", server.last());
}

/// `127.1` is the loopback address to the resolver, and not to the rule that spares it a proxy.
#[cfg(target_os = "linux")]
#[test]
fn the_environment_chooses_a_proxy_for_each_hop() {
    let (origin, proxy, tree) = (Server::start(), Server::start(), Tree::new());
    let host = format!("127.1:{}", origin.port);
    let is_proxied = |url: &str, variables: &[(&str, &str)]| {
        let (before, mut command) =
            (proxy.count(""), tree.command(&["call", "http.query", url, "timeout=20"]));
        for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command.envs(variables.iter().copied()).output().unwrap();
        proxy.count("") > before
    };
    let (file, through) = (format!("http://{host}/file"), proxy.url());
    assert!(is_proxied(&format!("http://{host}/go?302=https://{host}/file"), &[("https_proxy", &through)]));
    assert!(proxy.last().starts_with(&format!("connect {host} ")), "{}", proxy.last());
    assert!(is_proxied(&file, &[("all_proxy", &through)]));
    assert!(is_proxied(&file, &[("http_proxy", &through), ("no_proxy", "127.1:1")]));
    for exempt in [&host, "a, 127.1", "*"] {
        assert!(!is_proxied(&file, &[("http_proxy", &through), ("no_proxy", exempt)]), "{exempt}");
    }
    assert_eq!(origin.count("GET /file"), 3);
}

#[test]
fn a_listed_source_need_not_answer_head() {
    let tree = Server::start().managed("source: ['@URL@/headless', '@URL@/sums'], skip_verify: true");
    tree.apply(&[]).exits(0);
    assert_eq!(tree.read("work/file"), "abc");
}

#[test]
fn a_query_undoes_a_compression_that_it_did_not_ask_for() {
    let (server, tree) = (Server::start(), Tree::new());
    for coding in ["gzip", "deflate"] {
        let run = tree.call(&["http.query", &format!("{}/{coding}", server.url()), "decode=true"]);
        assert_eq!(run.value()["dict"], json!([1]));
    }
}
