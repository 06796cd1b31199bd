//! The parts of Salt's library that conformance cases can't reach.

use serde_json::json;

use super::with_module;

#[test]
fn http_query_talks_to_a_server() {
    let tree = with_module(
        r#"
import http.server, json, threading
import salt.utils.http
class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.send_response(404 if "absent" in self.path else 200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps([self.path, body, self.headers["Authorization"]]).encode())
def ask():
    server = http.server.HTTPServer(("127.0.0.1", 0), Echo)
    threading.Thread(target=server.serve_forever).start()
    def post(path, **options):
        url = f"http://127.0.0.1:{server.server_port}/{path}"
        return salt.utils.http.query(url, "POST", data={"b": 2}, opts={"no_proxy": ["127.0.0.1"]}, **options)
    found = post("x", params={"a": 1}, username="u", password="p", decode=True, status=True)
    return [found["status"], found["dict"], post("absent")["error"]]
"#,
    );
    let expected = json!([200, ["/x?a=1", "b=2", "Basic dTpw"], "HTTP 404: Not Found"]);
    assert_eq!(tree.call(&["own.ask"]).exits(0).value(), expected);
}

#[test]
fn every_provided_module_imports_and_another_points_to_the_fallback() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/python/");
    let files = glob::glob(&format!("{}salt/**/[a-z]*.py", glob::Pattern::escape(source))).unwrap().flatten();
    let import = |file: std::path::PathBuf| {
        format!(
            "import {}\n",
            file.strip_prefix(source).unwrap().with_extension("").to_str().unwrap().replace('/', ".")
        )
    };
    let tree = with_module(
        &(files.map(import).collect::<String>() + "def version():\n    return salt.version.__version__"),
    );
    assert_eq!(
        tree.call(&["own.version"]).exits(0).value(),
        tree.call(&["grains.get", "saltversion"]).value()
    );
    tree.file("salt/_modules/own.py", "import salt.utils.vault")
        .call(&["own.a"])
        .exits(255)
        .says("salt_fallback");
}

#[test]
fn the_serializers_write_and_read_toml_and_ini() {
    let tree = with_module(
        r#"
import io
from salt.serializers import DeserializationError, SerializationError, configparser
def look():
    found = []
    for name in ("toml", "configparser"):
        write, read = __serializers__[name + ".serialize"], __serializers__[name + ".deserialize"]
        text = write({"s": {"k": 1}})
        found += [text, read(text.encode()), read(io.StringIO(text))]
        try:
            read("[")
        except DeserializationError:
            found.append("refused")
    stream = io.StringIO()
    configparser.serialize({"s": {"k": 1}}, fp=stream, delimiters=[":"])
    try:
        configparser.serialize([1])
    except SerializationError:
        return found + [stream.getvalue()]
"#,
    );
    let (toml, ini) = (json!({"s": {"k": 1}}), json!({"s": {"k": "1"}}));
    let expected = json!([
        "[s]\nk = 1\n",
        toml,
        toml,
        "refused",
        "[s]\nk = 1\n\n",
        ini,
        ini,
        "refused",
        "[s]\nk : 1\n\n"
    ]);
    assert_eq!(tree.call(&["own.look"]).exits(0).value(), expected);
}
