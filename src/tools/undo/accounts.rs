//! Records changes to users and groups as changes to the lines of their files, whichever program makes them.

use indexmap::IndexMap;
use lang::error::Result;

use super::Recorder;
use crate::function::Cx;
use crate::job::undo::Change;
use crate::tools::files::{self, verbatim};

pub const PASSWD: &str = "/etc/passwd";
pub const GROUP: &str = "/etc/group";
pub const GSHADOW: &str = "/etc/gshadow";
pub const FILES: [&str; 6] = [PASSWD, "/etc/shadow", GROUP, GSHADOW, "/etc/subuid", "/etc/subgid"];

/// A file that is missing or can't be read has no lines.
pub fn read(file: &str) -> String {
    files::read(file.as_ref()).map(|bytes| verbatim::text(&bytes).into_owned()).unwrap_or_default()
}

pub fn name_of(line: &str) -> &str {
    line.split(':').next().unwrap_or_default()
}

/// The place and the text of each name's line. The several lines of one user in `/etc/subuid` count as one.
pub fn by_name(text: &str) -> IndexMap<&str, (usize, String)> {
    let mut lines = IndexMap::<&str, (usize, String)>::new();
    for (place, line) in text.split_terminator('\n').enumerate().filter(|(_, line)| line.contains(':')) {
        let join = |(_, earlier): &mut (usize, String)| earlier.extend(["\n", line]);
        lines.entry(name_of(line)).and_modify(join).or_insert_with(|| (place, line.to_owned()));
    }
    lines
}

/// Whether a field is a list of users.
pub fn is_list(file: &str, field: usize) -> bool {
    matches!((file, field), (GROUP, 3) | (GSHADOW, 2 | 3))
}

fn lists(file: &str, line: &str, user: &str) -> bool {
    line.split(':')
        .enumerate()
        .any(|(field, text)| is_list(file, field) && text.split(',').any(|it| it == user))
}

/// Runs a change under the lock of the accounts. The lines about `subject` are recorded first, in case of a kill.
pub fn recording<T>(cx: &Cx, subject: Option<&str>, change: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(recorder) = Recorder::of(cx).filter(|_| cfg!(target_os = "linux")) else { return change() };
    let note = |file: &str, name: &str, old: Option<&(usize, String)>, after, is_settled| {
        let (place, before) = old.cloned().unzip();
        let (file, name, place) = (file.to_owned(), name.to_owned(), place.unwrap_or_default());
        recorder.note(&Change::Account { file, name, place, before, after, is_settled });
    };
    let texts = FILES.map(read);
    let olds = texts.each_ref().map(|text| by_name(text));
    let is_foreseen = |file: &str, name: &str, old: Option<&(usize, String)>| {
        subject.is_some_and(|subject| name == subject || old.is_some_and(|old| lists(file, &old.1, subject)))
    };
    for (file, old) in FILES.into_iter().zip(&olds) {
        let names = old.keys().copied().chain(subject.filter(|it| !old.contains_key(it)));
        for name in names.filter(|name| is_foreseen(file, name, old.get(name))) {
            note(file, name, old.get(name), None, false);
        }
    }
    subject.inspect(|_| recorder.sync());
    let outcome = change();
    for (file, old) in FILES.into_iter().zip(&olds) {
        let text = read(file);
        let new = by_name(&text);
        let names: indexmap::IndexSet<&str> = old.keys().chain(new.keys()).copied().chain(subject).collect();
        for name in names {
            let after = new.get(name).map(|(_, line)| line);
            if after != old.get(name).map(|(_, line)| line) || is_foreseen(file, name, old.get(name)) {
                note(file, name, old.get(name), after.cloned(), true);
            }
        }
    }
    outcome
}
