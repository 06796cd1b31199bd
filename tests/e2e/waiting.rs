//! The states that wait: `http`, against a server on the loopback address, and `loop`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::fixture::Tree;

/// The URL of a server that fails its first two requests, and how many it has had.
fn slow_starter() -> (String, Arc<AtomicUsize>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (url, count) = (format!("http://{}/", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let status = if count.fetch_add(1, Ordering::SeqCst) < 2 { "503 Later" } else { "200 OK" };
            let _ = write!(
                &stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 8\r\n\r\nready 42"
            );
        }
    });
    (url, requests)
}

#[test]
fn http_states_judge_the_response_and_test_mode_asks_nothing() {
    let (url, requests) = slow_starter();
    let sls = r"early: {http.query: [name: URL, status: 200]}
waited: {http.wait_for_successful_query: [name: URL, status: 200, match: ready, request_interval: 0.01]}
pattern: {http.query: [name: URL, match: 'y \d+', match_type: pcre, status: '^2', status_type: pcre]}
listed: {http.query: [name: URL, status: [204, 200], status_type: list, wait_for: 60]}
other_text: {http.query: [name: URL, status: 200, match: steady]}
never: {http.wait_for_successful_query: [name: URL, status: 204, wait_for: 0.05]}";
    let tree = Tree::with_main(&sls.replace("URL", &format!("'{url}'")));
    assert_eq!(tree.apply(&["test=True"]).exits(0).state("never")["result"], json!(null));
    assert_eq!(requests.load(Ordering::SeqCst), 0);

    let run = tree.apply(&[]).exits(1).says("Status 200 was not found").says("HTTP 503");
    let results = ["early", "waited", "pattern", "listed", "other_text", "never"].map(|id| run.state(id));
    assert_eq!(results.each_ref().map(|it| it["result"] == true), [false, true, true, true, false, false]);
    assert_eq!(results[1]["data"], json!({"body": "ready 42", "status": 200, "text": "ready 42"}));
}

#[test]
fn the_http_function_waits_until_there_is_no_error() {
    let (url, requests) = slow_starter();
    let run = Tree::new().call(&["http.wait_for_successful_query", &url, "request_interval=0.01"]);
    assert_eq!((run.exits(0).value(), requests.load(Ordering::SeqCst)), (json!({"body": "ready 42"}), 3));
}

#[test]
fn wrong_arguments_are_not_waited_out() {
    let (url, _) = slow_starter();
    for (arguments, complaint) in [
        ("", "give 'match', 'status' or both"),
        ("match: a, match_type: glob", "must be string or pcre"),
        ("status: 200, header_dict: 7", "header_dict"),
    ] {
        let sls = format!("it: {{http.wait_for_successful_query: [name: '{url}', {arguments}]}}");
        Tree::with_main(&sls).apply(&[]).exits(1).says(complaint);
    }
}

#[test]
fn a_deadline_ends_a_loop() {
    let sls = "it: {loop.until_no_eval: [name: test.false, expected: true, period: 600, timeout: 600, state_timeout: 0.2]}";
    assert_eq!(Tree::with_main(sls).apply(&[]).exits(1).state("it")["result"], false);
}
