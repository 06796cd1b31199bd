//! The execution functions, most of which are one git subcommand each.

use super::repository::{Repository, expand_home, redact, with_login};
use crate::function::prelude::*;
use crate::tools::command::{self, operand};

pub fn register(module: &mut Module) {
    module.function("version", version, "Returns git's version.");
    module.function("init", init, "Makes a repository.");
    module.function("clone", clone, "Clones a repository.");
    module.function("fetch", fetch, "Fetches, and returns the branches and tags that are new or updated.");
    module.function("pull", |cx, it: Plain| it.run(cx, "pull", []), "Runs `git pull`.");
    module.function("reset", |cx, it: Plain| it.run(cx, "reset", []), "Runs `git reset`.");
    module.function("push", |cx, it: Push| it.run(cx, "push", [&it.remote, &it.r#ref]), "Runs `git push`.");
    module.function("merge", |cx, it: AtRevision| it.run(cx, "merge", [&it.rev]), "Runs `git merge`.");
    module.function(
        "rev_parse",
        |cx, it: AtRevision| it.run(cx, "rev-parse", [&it.rev]),
        "Runs `git rev-parse`.",
    );
    module.function(
        "branch",
        |cx, it: Named| it.run(cx, "branch", [&it.name]).map(|_| true),
        "Runs `git branch`.",
    );
    module.function("diff", |cx, it: Diff| it.run(cx, "diff", [&it.item1, &it.item2]), "Runs `git diff`.");
    module.function("checkout", checkout, "Runs `git checkout`.");
    module.function("submodule", submodule, "Runs a subcommand of `git submodule`.");
    module.function("add", add, "Stages a file.");
    module.function("commit", commit, "Commits what is staged, or one file.");
    module.function("revision", revision, "Returns the id of the object that a revision names.");
    module.function("describe", describe, "Runs `git describe --always`.");
    module.function(
        "current_branch",
        |cx, it: Plain| it.read(cx, &["rev-parse", "--abbrev-ref"], &["HEAD"]),
        "Returns the branch, or `HEAD`.",
    );
    module.function("list_tags", |cx, it: Plain| it.git(cx)?.names("tags"), "Returns the tags.");
    module.function("list_branches", list_branches, "Returns the local branches, or the remote ones.");
    module.function("status", status, "Returns the changed files, by the kind of change.");
    module.function("remotes", remotes, "Returns the fetch and push URL of each remote.");
    module.function("remote_set", remote_set, "Adds a remote, or changes its URL.");
    module.function("remote_refs", remote_refs, "Returns the refs at a URL.");
    module.function("ls_remote", ls_remote, "Returns the refs of a remote.");
}

/// Declares arguments that begin with `cwd` and end with those that every subcommand takes.
macro_rules! subcommands {
    ($(struct $name:ident { $($own:tt)* })*) => {$(
        arguments! {
            struct $name {
                cwd: String,
                $($own)*
                /// Options of the subcommand: a list, or a text that is split as a shell would split it.
                opts: Option<Value>,
                /// Options of git itself.
                git_opts: Option<Value>,
                user: Option<String>,
                /// SSH keys, as paths or `salt://` URLs.
                identity: Option<Vec<String>>,
            }
        }

        impl Subcommand for $name {
            fn git<'a>(&self, cx: &'a Cx) -> Result<Repository<'a>> {
                let mut git = Repository::new(cx, expand_home(&self.cwd), self.user.clone());
                (git.options, git.identities) = (words(&self.git_opts)?, self.identity.clone().unwrap_or_default());
                Ok(git)
            }

            fn options(&self) -> Result<Vec<String>> {
                words(&self.opts)
            }
        }
    )*};
}

trait Subcommand {
    fn git<'a>(&self, cx: &'a Cx) -> Result<Repository<'a>>;
    fn options(&self) -> Result<Vec<String>>;

    fn output(&self, cx: &Cx, first: &[&str], last: &[&str]) -> Result<command::Output> {
        let options = self.options()?;
        let options: Vec<&str> = options.iter().map(String::as_str).collect();
        self.git(cx)?.connect(&[first, &options, last].concat())
    }

    fn read(&self, cx: &Cx, first: &[&str], last: &[&str]) -> Result<String> {
        Ok(self.output(cx, first, last)?.stdout.trim_end().into())
    }

    fn run<const N: usize>(
        &self,
        cx: &Cx,
        subcommand: &str,
        operands: [&Option<String>; N],
    ) -> Result<String> {
        let operands =
            operands.into_iter().flatten().map(|name| operand(name)).collect::<Result<Vec<_>>>()?;
        self.read(cx, &[subcommand], &operands)
    }
}

subcommands! {
    struct Plain {}
    struct Named { name: Option<String>, }
    struct AtRevision { rev: Option<String>, }
    struct Revision { rev: String = "HEAD", short: bool = false, }
    struct Checkout { rev: Option<String>, force: bool = false, }
    struct Diff { item1: Option<String>, item2: Option<String>, }
    struct Push { remote: Option<String>, r#ref: Option<String>, }
    struct Fetch { remote: Option<String>, force: bool = false, refspecs: Option<Vec<String>>, }
    struct Submodule { command: String, }
    struct Add { filename: String, }
    struct Commit { message: String, filename: Option<String>, }
    struct Branches { remote: bool = false, }
    struct Remotes { redact_auth: bool = true, }
    struct Init { bare: bool = false, template: Option<String>, separate_git_dir: Option<String>, shared: Option<Value>, }
    struct Cloning { url: String, name: Option<String>, https_user: Option<String>, https_pass: Option<String>, }
    struct RemoteSet { url: String, remote: String = "origin", https_user: Option<String>, https_pass: Option<String>, }

}

arguments! {
    struct Version {
        /// Return a list of numbers.
        versioninfo: bool = false,
    }

    struct LsRemote {
        cwd: String = "/",
        remote: String = "origin",
        r#ref: Option<String>,
        opts: Option<Value>,
        user: Option<String>,
        identity: Option<Vec<String>>,
        https_user: Option<String>,
        https_pass: Option<String>,
    }

    struct RemoteRefs {
        url: String,
        heads: bool = false,
        tags: bool = false,
        user: Option<String>,
        identity: Option<Vec<String>>,
        https_user: Option<String>,
        https_pass: Option<String>,
        /// A pattern that the refs must match.
        filter: Option<String>,
    }
}

fn words(options: &Option<Value>) -> Result<Vec<String>> {
    match options {
        None => Ok(Vec::new()),
        Some(Value::List(items)) => Ok(items.iter().map(Value::to_string).collect()),
        Some(line) => command::split(&line.text()),
    }
}

fn version(cx: &Cx, Version { versioninfo }: Version) -> Result<Value> {
    let said = Repository::new(cx, "/", None).run(&["--version"])?;
    let version =
        said.split_whitespace().nth(2).with_context(|| format!("git's version is not in {said:?}"))?;
    Ok(if versioninfo {
        version.split('.').map_while(|part| part.parse::<u32>().ok()).collect()
    } else {
        version.into()
    })
}

fn init(cx: &Cx, args: Init) -> Result<String> {
    let git = args.git(cx)?;
    let mut words = vec!["init".to_owned()];
    words.extend(args.bare.then(|| "--bare".into()));
    words.extend(args.template.iter().map(|folder| format!("--template={folder}")));
    words.extend(args.separate_git_dir.iter().map(|folder| format!("--separate-git-dir={folder}")));
    words.extend(args.shared.iter().map(|shared| match shared {
        // YAML has taken the leading zero off a mode.
        Value::Int(mode) => format!("--shared=0{mode}"),
        other => format!("--shared={}", other.text().to_lowercase()),
    }));
    words.extend(args.options()?.into_iter().chain(["--".into(), git.folder.to_string_lossy().into()]));
    git.outside().run(&words)
}

fn clone(cx: &Cx, args: Cloning) -> Result<bool> {
    let mut git = args.git(cx)?;
    git.folder.extend(&args.name);
    let url = with_login(&args.url, args.https_user.as_deref(), args.https_pass.as_deref())?;
    git.clone_from(&url, &args.options()?).map(|()| true)
}

fn fetch(cx: &Cx, args: Fetch) -> Result<Map> {
    let refspecs = args.refspecs.iter().flatten().flat_map(|listed| listed.split(','));
    let operands: Vec<&str> = ["--"].into_iter().chain(args.remote.as_deref()).chain(refspecs).collect();
    let said =
        args.output(cx, if args.force { &["fetch", "--force"] } else { &["fetch"] }, &operands)?.stderr;
    let mut news = Map::new();
    for (what, _) in said.lines().filter_map(|line| line.split_once(" -> ")) {
        let Some((event, name)) = what.trim().rsplit_once(' ') else { continue };
        let kinds =
            [("[new tag]", "new tags"), ("[new branch]", "new branches"), ("[tag update]", "updated tags")];
        if let Some((_, key)) = kinds.iter().find(|(mark, _)| event.contains(mark)) {
            let names = news.entry(*key);
            *names = names.as_items().iter().cloned().chain([name.into()]).collect();
        } else if let Some((old, new)) = event.trim_matches([' ', '+']).split_once("..") {
            news.child("updated branches")
                .insert(name, map! { "old" => old, "new" => new.trim_start_matches('.') });
        }
    }
    Ok(news)
}

fn checkout(cx: &Cx, args: Checkout) -> Result<String> {
    let first: &[&str] = if args.force { &["checkout", "--force"] } else { &["checkout"] };
    let output = args.output(cx, first, args.rev.as_deref().map(operand).transpose()?.as_slice())?;
    Ok((output.stderr + &output.stdout).trim_end().into())
}

fn submodule(cx: &Cx, args: Submodule) -> Result<String> {
    args.read(cx, &["submodule", operand(&args.command)?], &[])
}

fn add(cx: &Cx, args: Add) -> Result<String> {
    args.read(cx, &["add", "--verbose"], &["--", &args.filename])
}

fn commit(cx: &Cx, args: Commit) -> Result<String> {
    let file: Vec<&str> = args.filename.iter().flat_map(|name| ["--", name]).collect();
    args.read(cx, &["commit", "-m", &args.message], &file)
}

fn revision(cx: &Cx, args: Revision) -> Result<String> {
    args.read(cx, if args.short { &["rev-parse", "--short"] } else { &["rev-parse"] }, &[operand(&args.rev)?])
}

fn describe(cx: &Cx, args: AtRevision) -> Result<String> {
    args.read(cx, &["describe", "--always"], &[operand(args.rev.as_deref().unwrap_or("HEAD"))?])
}

fn list_branches(cx: &Cx, args: Branches) -> Result<Vec<String>> {
    args.git(cx)?.names(if args.remote { "remotes" } else { "heads" })
}

fn status(cx: &Cx, args: Plain) -> Result<Map> {
    let mut files = Map::new();
    let listed = args.read(cx, &["status", "--porcelain", "-z", "--no-renames"], &[])?;
    for (code, name) in listed.split('\0').filter_map(|entry| entry.split_at_checked(3)) {
        let names = files.entry(match code.trim() {
            "M" => "modified",
            "A" => "new",
            "D" => "deleted",
            "??" => "untracked",
            other => other,
        });
        *names = names.as_items().iter().cloned().chain([name.into()]).collect();
    }
    Ok(files)
}

fn remotes(cx: &Cx, args: Remotes) -> Result<Map> {
    let mut remotes = Map::new();
    for line in args.read(cx, &["remote", "--verbose"], &[])?.lines() {
        let Some((name, (url, action))) =
            line.split_once('\t').and_then(|(name, rest)| Some((name, rest.rsplit_once(" (")?)))
        else {
            continue;
        };
        let action = action.split(')').next().unwrap_or_default();
        remotes.child(name).insert(action, if args.redact_auth { redact(url) } else { url.into() });
    }
    Ok(remotes)
}

fn remote_set(cx: &Cx, args: RemoteSet) -> Result<Map> {
    let url = with_login(&args.url, args.https_user.as_deref(), args.https_pass.as_deref())?;
    args.git(cx)?.set_remote(&args.remote, &url)?;
    Ok(map! { "fetch" => redact(&url), "push" => redact(&url) })
}

fn remote_refs(cx: &Cx, args: RemoteRefs) -> Result<Map> {
    let mut git = Repository::new(cx, "/", args.user);
    git.identities = args.identity.unwrap_or_default();
    let options = [args.heads.then(|| "--heads".into()), args.tags.then(|| "--tags".into())];
    let url = with_login(&args.url, args.https_user.as_deref(), args.https_pass.as_deref())?;
    git.remote_refs(&options.into_iter().flatten().collect::<Vec<_>>(), &url, args.filter.as_deref())
}

fn ls_remote(cx: &Cx, args: LsRemote) -> Result<Map> {
    let remote = with_login(&args.remote, args.https_user.as_deref(), args.https_pass.as_deref())?;
    let mut git = Repository::new(cx, expand_home(&args.cwd), args.user);
    git.identities = args.identity.unwrap_or_default();
    git.remote_refs(&words(&args.opts)?, &remote, args.r#ref.as_deref())
}
