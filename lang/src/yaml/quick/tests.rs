//! The quick reader against the full parser.

use fastrand::Rng;

use super::read;
use crate::yaml::load::parse;

/// Whether the quick reader took the text. `Debug` tells 1 from 1.0, and shows the order of keys.
fn is_read_alike(text: &str) -> bool {
    let Some(quick) = read(text) else { return false };
    let full = parse(text, &[]).unwrap_or_else(|(_, error)| panic!("{text:?} is refused: {error}"));
    assert_eq!(format!("{quick:?}"), format!("{full:?}"), "{text:?}");
    true
}

const WORDS: &[&str] = &[
    "a",
    "b",
    "c",
    "file.managed",
    "two words",
    "0644",
    "-1",
    "1.0",
    "yes",
    "~",
    "é",
    "salt://x?y",
    "a#b",
    "a:b",
    "-a",
    "it's",
    "''",
    "'a: b'",
    "\"# c\"",
    "'1'",
    "'\\'",
    "x[0]",
    "=",
    "\u{a0}",
];

/// Whatever has a meaning in YAML.
const MARKS: &[&str] = &[
    " ", "  ", "\n", "\n ", "\n\n", ":", ": ", "-", "- ", "?", "? ", ",", "[", "]", "{", "}", "#", " #",
    "&x ", "*x", "!", "|", "|-", "|+", ">", "'", "\"", "\\", "%", "@", "`", "---", "---\n", "...", "<<",
    "\t", "\r", "\0", "\u{85}", "\u{2028}", "\u{feff}",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn inline(random: &mut Rng) -> String {
    let count = random.usize(..3);
    match random.u8(..8) {
        0 => format!("[{}]", Vec::from_iter((0..count).map(|_| inline(random))).join(", ")),
        1 => format!(
            "{{{}}}",
            Vec::from_iter((0..count).map(|key| format!("{key}: {}", inline(random)))).join(" ,")
        ),
        _ => pick(random, WORDS).to_owned(),
    }
}

/// A collection whose first line goes on from wherever the text has got to.
fn block(random: &mut Rng, column: usize) -> String {
    let is_list = random.bool();
    let entry = |_| {
        let lead = if is_list { "-".to_owned() } else { format!("{}:", pick(random, WORDS)) };
        let deeper = column + random.usize(..4);
        let (end, margin) =
            (pick(random, &["\n", "\n", " \n", " # c\n", "\n\n", "\n# c\n"]), " ".repeat(deeper));
        match random.u8(..10) {
            0 | 1 if column < 8 => format!("{lead}{end}{margin}{}", block(random, deeper)),
            2 if is_list => format!("- {}", block(random, column + 2)),
            3 => format!("{lead} {}\n{margin} a{end}{margin}  b: c{end}", pick(random, &["|", "|-"])),
            4 => format!("{lead}{end}"),
            _ => format!("{lead} {}{end}", inline(random)),
        }
    };
    Vec::from_iter((0..3).map(entry).take(1 + (column + 1) % 3)).join(&" ".repeat(column))
}

fn damaged(random: &mut Rng, mut text: String) -> String {
    for _ in 0..random.usize(..4) {
        let place = text.floor_char_boundary(random.usize(..=text.len()));
        match random.u8(..8) {
            0 => text.truncate(place),
            1 | 2 if place < text.len() => drop(text.remove(place)),
            _ => text.insert_str(place, pick(random, MARKS)),
        }
    }
    text
}

#[test]
fn what_it_reads_of_damaged_documents_is_what_the_full_parser_reads() {
    let mut random = Rng::with_seed(1);
    let is_taken = |_: &u32| {
        let document = block(&mut random, 0);
        is_read_alike(&damaged(&mut random, document))
    };
    assert!((0..COUNT).filter(is_taken).count() > COUNT as usize / 4);
}

#[test]
fn what_it_reads_of_any_few_marks_is_what_the_full_parser_reads() {
    let (mut random, pieces) = (Rng::with_seed(2), [MARKS, &MARKS[..16], &["a"; 20]].concat());
    let is_taken = |_: &u32| {
        is_read_alike(&(0..random.usize(..9)).map(|_| pick(&mut random, &pieces)).collect::<String>())
    };
    assert!((0..COUNT).filter(is_taken).count() > COUNT as usize / 20);
}

const COUNT: u32 = 50_000;

#[test]
fn it_takes_a_usual_state() {
    let state = "---\n# Web\n/etc/a b:\n  file.managed:\n  - mode: '0640' # why\n  - context: {n: [1, x]}\n  \
                 - contents: |\n      one\n\n      # two\n\n  - require:\n      - pkg: nginx\n";
    assert!(is_read_alike(state));
}

#[test]
fn it_keeps_to_the_limits_of_the_full_parser() {
    for size in (990..1030).chain(195..205) {
        is_read_alike(&format!("{}: 1", "k".repeat(size)));
        is_read_alike(&format!("{}x", "- ".repeat(size)));
        is_read_alike(&format!("{}x{}", "[".repeat(size), "]".repeat(size)));
    }
    assert!(is_read_alike(&format!("{}: {}", "k".repeat(900), "v".repeat(2000))));
}
