//! HTTPS, against Python's server with certificates from OpenSSL.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::fixture::{Tree, skip};

const SERVER: &str = "
import http.server as web, ssl, sys
server = web.HTTPServer(('127.0.0.1', 0), web.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1], 'key')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
";

struct Server {
    process: Child,
    /// Of `work/file`.
    url: String,
}

impl Server {
    fn start(tree: &Tree, certificate: &str) -> Self {
        let mut python = Command::new("python3");
        python.args(["-c", SERVER, certificate]).current_dir(tree.path("work"));
        let mut process = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url: format!("https://127.0.0.1:{port}/file") }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn openssl(tree: &Tree, words: &str) {
    let ran = Command::new("openssl").args(words.split(' ')).current_dir(tree.path("work")).output();
    let Ok(output) = ran else { skip("there is no openssl") };
    assert!(output.status.success(), "{output:?}");
}

/// Each certificate is self-signed unless its options say otherwise.
fn with_certificates(certificates: &[(&str, &str)]) -> Tree {
    let tree = Tree::new();
    tree.file("work/file", "abc");
    openssl(&tree, "ecparam -genkey -name prime256v1 -out key");
    for (name, options) in certificates {
        openssl(&tree, &format!("req -x509 -key key -out {name} {options}"));
    }
    tree
}

#[test]
fn a_bundle_vouches_for_its_own_certificates_and_what_they_signed() {
    let here = "-addext subjectAltName=IP:127.0.0.1";
    let tree = with_certificates(&[
        ("named", &format!("-subj /CN=a {here}")),
        ("common", "-subj /CN=127.0.0.1"),
        ("stranger", "-subj /CN=127.0.0.10"),
        ("renamed", "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:other.invalid"),
        ("issued", &format!("-subj /CN=b {here} -CA named -CAkey key -addext basicConstraints=CA:false")),
    ]);
    // `req` makes no certificate that has expired, but `ca` takes any dates.
    let settings = "[ca]\ndefault_ca=it\n[it]\ndatabase=index\nserial=serial\npolicy=any\ncopy_extensions=copy\n[any]\nCN=supplied\n";
    tree.file("work/settings", settings).file("work/index", "").file("work/serial", "01");
    openssl(
        &tree,
        &format!("req -new -key key -out request -subj /CN=c {here} -addext basicConstraints=CA:true"),
    );
    openssl(
        &tree,
        "ca -batch -config settings -selfsign -keyfile key -md sha256 -in request -outdir . -out expired \
         -notext -startdate 20200101000000Z -enddate 20200102000000Z",
    );
    for (served, bundle, is_trusted) in [
        ("named", "named", true),
        ("common", "common", true),
        ("issued", "named", true),
        ("named", "common", false),
        ("stranger", "stranger", false),
        ("renamed", "renamed", false),
        ("expired", "expired", false),
    ] {
        let server = Server::start(&tree, served);
        let run = tree.call(&["http.query", &server.url, &format!("ca_bundle=@ROOT@/work/{bundle}")]);
        assert_eq!(run.value()["body"] == "abc", is_trusted, "{served} by {bundle}: {run:?}");
        assert_eq!(run.stdout.contains("CERTIFICATE_VERIFY_FAILED"), !is_trusted, "{served}: {run:?}");
    }
}

#[test]
fn verify_ssl_holds_for_a_list_of_sources() {
    let tree = with_certificates(&[("own", "-subj /CN=127.0.0.1")]);
    let server = Server::start(&tree, "own");
    let apply = |verify: bool| {
        let state = format!("source: ['{}'], skip_verify: true, verify_ssl: {verify}", server.url);
        tree.file("salt/main.sls", &format!("'@ROOT@/copy':\n  file.managed: [{state}]")).apply(&[])
    };
    apply(true).exits(1).says("CERTIFICATE_VERIFY_FAILED");
    apply(false).exits(0);
    assert_eq!(tree.read("copy"), "abc");
}
