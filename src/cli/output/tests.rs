//! The outputters against texts recorded from Salt, and where they differ from it on purpose.

use lang::value::{Map, Value};
use lang::{json, map, yaml};

use super::{FORMATS, format};
use crate::config::Opts;

fn plain(outputter: &str, result: impl Into<Value>, values: Map) -> String {
    format(outputter, &map! { "local" => result }.into(), &Opts::new(values).unwrap(), false).unwrap()
}

#[test]
fn every_layout_is_salts_to_the_byte() {
    let cases = yaml::load(include_str!("../../../tests/output/cases.yaml"), "cases.yaml").unwrap();
    let recorded = json::load(include_str!("../../../tests/output/recorded.json"), "recorded.json").unwrap();
    let mut texts = recorded.as_items().iter();
    let mut faults = Vec::new();
    for (name, case) in cases.as_map().unwrap() {
        for options in case.get("options").unwrap().as_items() {
            for colour in [false, true] {
                let opts = Opts::new(options.as_map().unwrap().clone()).unwrap();
                let ours =
                    format(opts.raw().get_str("out").unwrap(), case.get("data").unwrap(), &opts, colour)
                        .unwrap();
                let salts = texts.next().unwrap().text();
                let differing = ours.split('\n').zip(salts.split('\n')).find(|(a, b)| a != b);
                if ours != salts {
                    faults
                        .push(format!("{name} {options} colour={colour}: ours and Salt's are {differing:?}"));
                }
            }
        }
    }
    assert!(faults.is_empty() && texts.next().is_none(), "{}", faults.join("\n"));
}

#[test]
fn no_outputter_lets_text_act_on_a_terminal() {
    let text = "a\x1b]0;title\x07\x08\r\u{9b}2J\x7fz";
    let report = map! {
        "result" => false, "comment" => text, "warnings" => vec![text], "data" => text, "start_time" => text,
        "changes" => map! { text => vec![Value::from(text), Value::Bytes(text.into())] },
    };
    let states = map! { [text; 4].join("_|-") => report };
    let settings = [
        map! {},
        map! { "state_output" => "terse" },
        map! { "state_output" => "terse", "state_tabular" => true },
        map! { "state_output" => "terse", "state_tabular" => "{1}{2}{3}{6}{6[comment]}" },
    ];
    for result in [Value::from(states), vec![text].into(), text.into()] {
        let data = Value::from(map! { text => result });
        for (outputter, values) in FORMATS.iter().flat_map(|name| settings.iter().map(move |it| (name, it))) {
            let out = format(outputter, &data, &Opts::new(values.clone()).unwrap(), false).unwrap();
            assert!(!out.contains(|it: char| it.is_control() && it != '\n'), "{outputter}: {out:?}");
        }
        assert_eq!(
            json::load(&format("json", &data, &Opts::default(), true).unwrap(), "out").map(drop),
            Ok(())
        );
    }
}

#[test]
fn highstate_shows_what_is_not_a_run_as_nested() {
    for result in
        [map! { "os" => "Debian" }.into(), map! { "a" => map! { "result" => true } }.into(), Value::Null]
    {
        assert_eq!(plain("highstate", &result, map! {}), plain("nested", &result, map! {}));
    }
}

#[test]
fn outputters_that_salt_has_dropped_still_work() {
    assert_eq!(plain("quiet", true, map! {}), "");
    assert_eq!(plain("newline_values_only", vec!["a", "b"], map! {}), "a\nb\n");
    assert_eq!(plain("newline_values_only", 7, map! {}), "7\n");
}

#[test]
fn bad_settings_are_named() {
    let fault =
        |name, values| format(name, &Value::Null, &Opts::new(values).unwrap(), false).unwrap_err().message;
    assert!(fault("xml", map! {}).starts_with("no outputter 'xml'"));
    assert!(fault("highstate", map! { "state_tabular" => "{9}" }).starts_with("state_tabular: {9} is not"));
}

#[test]
fn a_hundred_thousand_states_are_laid_out_in_order() {
    let state = |number: usize| {
        let report =
            map! { "result" => true, "__run_num__" => number, "changes" => map! { "new" => number } };
        (format!("test_|-s{number}_|-s{number}_|-nop"), report)
    };
    let text = plain("highstate", (0..100_000).rev().map(state).collect::<Map>(), map! {});
    assert!(text.starts_with("local:\n----------\n          ID: s0\n"));
    assert!(text.contains("Succeeded: 100000 (changed=100000)\n"));
}
