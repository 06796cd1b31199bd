//! Puts back the lines of a user or a group. What others have since done to other fields and members stays.

use serde::{Deserialize, Serialize};

use super::{LEFT_ALONE, Step};
use crate::function::prelude::*;
use crate::tools::files::{self, verbatim};
use crate::tools::system::{self, has_tool, tool};
use crate::tools::undo::accounts::{self, GROUP, GSHADOW, PASSWD, by_name, is_list, name_of};

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    pub lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub file: String,
    pub place: usize,
    pub old: Option<String>,
    pub new: Option<String>,
    /// Otherwise the run was killed, and `new` is not known.
    pub is_settled: bool,
}

impl Line {
    pub fn adds_user(&self) -> bool {
        self.file == PASSWD && self.old.is_none()
    }

    /// What is to take the place of `now`. An error, if that has changed again where the run changed it.
    fn undone(&self, now: Option<&str>) -> Result<Option<String>, ()> {
        if !self.is_settled || now == self.new.as_deref() || now == self.old.as_deref() {
            return Ok(self.old.clone());
        }
        let [Some(old), Some(new), Some(now)] = [self.old.as_deref(), self.new.as_deref(), now].map(fields)
        else {
            return Err(());
        };
        if old.len() != new.len() || old.len() != now.len() {
            return Err(());
        }
        let field = |at: usize| match (old[at], new[at], now[at]) {
            (old, new, now) if old == new || now == old => Ok(now.to_owned()),
            (old, new, now) if now == new => Ok(old.to_owned()),
            (old, new, now) if is_list(&self.file, at) => Ok(undone_list(old, new, now)),
            _ => Err(()),
        };
        Ok(Some((0..old.len()).map(field).collect::<Result<Vec<_>, ()>>()?.join(":")))
    }
}

fn fields(line: Option<&str>) -> Option<Vec<&str>> {
    line.map(|line| line.split(':').collect())
}

fn undone_list(old: &str, new: &str, now: &str) -> String {
    let [old, new, now] = [old, new, now].map(|it| Vec::from_iter(it.split(',').filter(|it| !it.is_empty())));
    let staying = now.iter().filter(|it| old.contains(it) || !new.contains(it));
    let returning = old.iter().filter(|it| !new.contains(it) && !now.contains(it));
    staying.chain(returning).copied().collect::<Vec<_>>().join(",")
}

fn with_line(text: &str, name: &str, line: Option<&str>, place: usize) -> String {
    let is_it = |line: &&str| line.contains(':') && name_of(line) == name;
    let mut lines: Vec<&str> = text.split_terminator('\n').collect();
    let place = lines.iter().position(is_it).unwrap_or(place);
    lines.retain(|line| !is_it(line));
    let place = place.min(lines.len());
    lines.splice(place..place, line);
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}

fn without_member(file: &str, text: &str, user: &str) -> String {
    let field = |(at, it): (usize, &str)| match is_list(file, at) {
        true => undone_list("", user, it),
        false => it.to_owned(),
    };
    let line = |line: &str| line.split(':').enumerate().map(field).collect::<Vec<_>>().join(":") + "\n";
    text.split_terminator('\n').map(line).collect()
}

/// A line without its password.
fn shown(line: Option<&str>) -> String {
    let field = |(at, it)| {
        if at == 1 && str::len(it) > 2 && !it.bytes().all(|it| it.is_ascii_digit()) {
            "XXX-REDACTED-XXX"
        } else {
            it
        }
    };
    fields(line).unwrap_or_default().into_iter().enumerate().map(field).collect::<Vec<_>>().join(":")
}

/// Why a line can't go or come back, in view of the other accounts.
fn clash(file: &str, name: &str, now: Option<&str>, wanted: Option<&str>) -> Option<String> {
    let id = |line: Option<&str>, at: usize| Some(fields(line)?.get(at)?.to_string());
    let other_with = |file, at, wanted: String| {
        let text = accounts::read(file);
        let mut others = text.lines().filter(|line| name_of(line) != name);
        others.find(|line| id(Some(line), at).as_ref() == Some(&wanted)).map(|line| name_of(line).to_owned())
    };
    match (file, now, wanted) {
        (GROUP, Some(_), None) => {
            other_with(PASSWD, 3, id(now, 2)?).map(|user| format!("is the group of {user}"))
        }
        (PASSWD | GROUP, None, Some(_)) => {
            other_with(file, 2, id(wanted, 2)?).map(|other| format!("had an id that {other} has now"))
        }
        _ => None,
    }
}

pub fn put_back(cx: &Cx, step: Step) -> Result<StateResult> {
    let Account { name, lines } = step.change()?;
    let _accounts = cx.lock(system::ACCOUNTS)?;
    let of_the_system =
        (!cx.test()).then(files::undo::lock_accounts).transpose().context("cannot lock the accounts")?;
    let (mut texts, mut changes) = (indexmap::IndexMap::new(), Map::new());
    for line in lines.iter().filter(|line| accounts::FILES.contains(&&*line.file)) {
        let text = accounts::read(&line.file);
        let now = by_name(&text).swap_remove(&*name).map(|(_, line)| line);
        let wanted = match line.undone(now.as_deref()) {
            Ok(wanted) => wanted,
            Err(()) if step.force => line.old.clone(),
            Err(()) => {
                let file = &line.file;
                return Ok(StateResult::failed(format!(
                    "{name} has changed again in {file} since the run, {LEFT_ALONE}"
                )));
            }
        };
        // In a dry run, the steps before this one have not made way.
        let may_clash = !step.force && !cx.test();
        if let Some(reason) =
            clash(&line.file, &name, now.as_deref(), wanted.as_deref()).filter(|_| may_clash)
        {
            return Ok(StateResult::failed(format!("{name} {reason}, {LEFT_ALONE}")));
        }
        if wanted != now {
            let [old, new] = [&now, &wanted].map(|line| shown(line.as_deref()));
            changes.insert(&line.file, map! { "old" => old, "new" => new });
            texts.insert(&*line.file, with_line(&text, &name, wanted.as_deref(), line.place));
        }
    }
    if changes.is_empty() {
        return Ok(StateResult::ok(format!("{name} is as it was before the run")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} would be put back")).with_changes(changes));
    }
    // Which groups a killed `useradd` has put the user in is not recorded.
    for file in
        [GROUP, GSHADOW].into_iter().filter(|_| lines.iter().any(|it| it.adds_user() && !it.is_settled))
    {
        let text = texts.swap_remove(file).unwrap_or_else(|| accounts::read(file));
        texts.extend((!text.is_empty()).then(|| (file, without_member(file, &text, &name))));
    }
    let write = |(file, text): (&&str, &String)| {
        files::replace(&cx.unrecorded(), file.as_ref(), &verbatim::bytes(text))
    };
    accounts::recording(cx, Some(&name), || texts.iter().try_for_each(write))?;
    drop(of_the_system);
    forget_cached(cx);
    Ok(StateResult::ok(format!("{name} was put back")).with_changes(changes))
}

/// As the shadow suite does. Neither daemon need be running.
fn forget_cached(cx: &Cx) {
    let calls: [(&str, &[&str]); 3] =
        [("nscd", &["-i", "passwd"]), ("nscd", &["-i", "group"]), ("sss_cache", &["-UG"])];
    for (program, words) in calls.into_iter().filter(|(program, _)| has_tool(cx, program)) {
        _ = tool(program).args(words).run(cx);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(file: &str, old: &str, new: &str) -> Line {
        let [old, new] = [old, new].map(|it| (!it.is_empty()).then(|| it.to_owned()));
        Line { file: file.into(), place: 0, old, new, is_settled: true }
    }

    #[test]
    fn later_changes_to_other_fields_and_members_stay() {
        let shell = line(PASSWD, "a:x:1:1::/h:/bin/sh", "a:x:1:1::/h:/bin/zsh");
        assert_eq!(shell.undone(Some("a:x:1:1:Ann:/h:/bin/zsh")), Ok(Some("a:x:1:1:Ann:/h:/bin/sh".into())));
        assert_eq!(shell.undone(Some("a:x:1:1::/h:/bin/fish")), Err(()));
        assert_eq!(shell.undone(None), Err(()));
        let members = line(GROUP, "g:x:1:a,b", "g:x:1:a,c");
        assert_eq!(members.undone(Some("g:x:1:a,c,d")), Ok(Some("g:x:1:a,d,b".into())));
        assert_eq!(line(GROUP, "", "g:x:1:").undone(Some("g:x:1:d")), Err(()));
    }
}
