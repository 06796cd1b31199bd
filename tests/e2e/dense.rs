//! Many states that each need many others, which are stored as groups.

use serde_json::{Value, json};

use crate::fixture::{Run, Tree};

/// More than are ever copied pair by pair.
const MANY: usize = 20;

/// `body` for each `i` of many.
fn each(body: &str) -> String {
    format!("{{% for i in range({MANY}) %}}\n{body}\n{{% endfor %}}\n")
}

/// A tree whose `a.sls` has many states, of which `a3` and `a11` have the function `odd`.
fn tree(odd: &str, main: &str) -> Tree {
    let tree = Tree::with_main(&format!("include: [a]\n{main}"));
    tree.file(
        "salt/a.sls",
        &each(&format!("a{{{{ i }}}}: test.{{{{ '{odd}' if i in (3, 11) else 'nop' }}}}")),
    );
    tree
}

fn reports(run: &Run) -> Vec<Value> {
    let essence =
        |it: &Value| json!([it["__id__"], it["__run_num__"], it["result"], it["changes"], it["comment"]]);
    run.value().as_object().unwrap().values().map(essence).collect()
}

#[test]
fn a_group_means_what_a_list_of_its_states_does() {
    let listed: Vec<String> = (0..MANY).map(|i| format!("a{i}")).collect();
    let kinds =
        ["require", "require_any", "watch", "watch_any", "onchanges", "onfail", "onfail_all", "listen"];
    let reversed =
        ["prereq", "require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "listen_in"];
    for odd in ["succeed_with_changes", "fail_with_changes"] {
        // Each kind has states of its own to need, so that one run tries them all.
        let [grouped, plain] = ["{test: 'KIND-a*'}".to_owned(), format!("KIND-{}", listed.join(", KIND-"))]
            .map(|targets| {
                let sls = |kind: &&str| {
                    let needy =
                        format!("KIND-b{{{{ i }}}}: {{test.succeed_with_changes: [KIND: [{targets}]]}}");
                    let needed =
                        format!("KIND-a{{{{ i }}}}: test.{{{{ '{odd}' if i in (3, 11) else 'nop' }}}}");
                    (each(&needy).replace(&MANY.to_string(), "2") + &each(&needed)).replace("KIND", kind)
                };
                reports(
                    &Tree::with_main(&kinds.iter().chain(&reversed).map(sls).collect::<String>()).apply(&[]),
                )
            });
        assert_eq!(grouped.len(), plain.len());
        grouped.iter().zip(&plain).for_each(|(grouped, plain)| assert_eq!(grouped, plain));
    }
}

#[test]
fn a_journal_lists_a_group_once_and_a_retry_follows_it() {
    let tree =
        tree("succeed_with_changes", &each("b{{ i }}: {test.fail_without_changes: [onchanges: [sls: a]]}"));
    tree.apply(&[]).exits(1);
    let mut journals = tree.path("var/cache/salt/minion/saltern/jobs").read_dir().unwrap().flatten();
    let path = journals.find(|entry| entry.file_name() != "pruned").unwrap().path();
    let text = std::fs::read_to_string(&path).unwrap();
    let plan: Value = serde_json::from_str(text.lines().nth(2).unwrap()).unwrap();
    assert_eq!(plan["groups"], json!([Vec::from_iter(0..MANY)]));
    let last = &plan["states"][2 * MANY - 1];
    assert_eq!((&last["requisites"], &last["group_requisites"]), (&json!([]), &json!([["onchanges", 0]])));
    let jid = path.file_stem().unwrap().to_str().unwrap();
    let retried = reports(&tree.saltern(&["jobs", "retry", jid, "--out", "json"]).exits(1));
    assert_eq!((retried.len(), &retried[0][4]), (MANY, &json!("Failure!")));
}

#[test]
fn what_is_shown_is_spelt_out() {
    let tree = tree("nop", &each("b{{ i }}: {test.nop: [require_in: [sls: a]]}"));
    let ids: Vec<Value> = (0..MANY).map(|i| json!({"test": format!("b{i}")})).collect();
    let lows = tree.file("salt/top.sls", "base: {'*': [main]}").call(&["state.show_lowstate"]).value();
    assert_eq!(lows[2 * MANY - 1]["require"], json!(ids));
    let checked = tree.saltern(&["check", "main", "--out", "json"]).exits(0).json();
    let pairs: Vec<Value> = (0..MANY).map(|state| json!({"kind": "require", "state": state})).collect();
    assert_eq!(checked["states"][MANY]["requisites"], json!(pairs));
    assert_eq!(reports(&tree.call(&["state.sls_id", "a5", "main"]).exits(0)).len(), MANY + 1);
}

#[test]
fn clean_keeps_the_files_of_a_shared_list() {
    let tree = Tree::with_main(&format!(
        "folders:\n  file.directory:\n    - clean: True\n    - names:\n{}{}",
        each("      - @ROOT@/work/{{ i }}"),
        each(
            "@ROOT@/work/{{ i }}/kept: {file.managed: [makedirs: True, contents: x, require_in: [file: folders]]}"
        )
    ));
    tree.file("work/7/stray", "").apply(&[]).exits(0);
    assert!(tree.path("work/7/kept").exists() && !tree.path("work/7/stray").exists());
}

#[test]
fn a_cycle_through_a_group_names_its_states() {
    let tree = tree("nop", "b: {test.nop: [require: [sls: a]]}\nextend: {a9: {test: [require: [b]]}}");
    tree.apply(&[]).exits(1).says("main.b -(require)-> a.a9 -(require)-> main.b");
}

#[test]
fn a_mistake_in_a_loop_is_placed_and_hinted_at_every_time() {
    let tree = Tree::with_main(&format!(
        "common: test.nop\n{}",
        each("s{{ i }}:\n  test.nop:\n    - require: [commn]")
    ));
    let report = tree.saltern(&["check", "main"]).exits(1).stdout;
    assert_eq!(
        ["main.sls:5: error", "did you mean 'common'"].map(|text| report.matches(text).count()),
        [MANY; 2]
    );
}
