//! Runs git in one folder, as one user.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use percent_encoding::utf8_percent_encode;

use crate::function::prelude::*;
use crate::tools::command::{self, Command, Output, operand};
use crate::tools::download::RESERVED;
use crate::tools::files::{self, FileLock};

/// The key's path stays in a variable, since git has a shell read this. The options are those Salt uses.
const SSH: &str = "ssh -oStrictHostKeyChecking=no -oPasswordAuthentication=no \
                   -oKbdInteractiveAuthentication=no -i \"$GIT_IDENTITY\"";

#[derive(Clone)]
pub struct Repository<'a> {
    cx: &'a Cx,
    pub folder: PathBuf,
    user: Option<String>,
    /// SSH keys, which are tried in turn.
    pub identities: Vec<String>,
    /// What goes before the subcommand.
    pub options: Vec<String>,
}

impl<'a> Repository<'a> {
    pub fn new(cx: &'a Cx, folder: impl Into<PathBuf>, user: Option<String>) -> Self {
        let user = command::acting_user(cx, user);
        Self { cx, folder: folder.into(), user, identities: Vec::new(), options: Vec::new() }
    }

    /// For what is done before the folder exists.
    pub fn outside(&self) -> Self {
        Self { folder: "/".into(), ..self.clone() }
    }

    fn command<T: AsRef<str>>(&self, words: &[T]) -> Command {
        let mut command = Command::new("git").args(&self.options).args(words.iter().map(AsRef::as_ref));
        (command.cwd, command.user) = (Some(self.folder.clone()), self.user.clone());
        command.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0")
    }

    pub fn output<T: AsRef<str>>(&self, words: &[T]) -> Result<Output> {
        self.command(words).run(self.cx)
    }

    /// Returns stdout. Failure is an error.
    pub fn run<T: AsRef<str>>(&self, words: &[T]) -> Result<String> {
        Ok(checked(words, self.output(words)?)?.stdout.trim_end().into())
    }

    /// For a question that git answers with status 1 when the answer is no.
    pub fn ask<T: AsRef<str>>(&self, words: &[T]) -> Result<Option<String>> {
        match self.output(words)? {
            Output { retcode: 1, .. } => Ok(None),
            output => Ok(Some(checked(words, output)?.stdout.trim_end().into())),
        }
    }

    /// As `run`, for a subcommand that may reach another machine.
    pub fn connect<T: AsRef<str>>(&self, words: &[T]) -> Result<Output> {
        if self.identities.is_empty() {
            return checked(words, self.output(words)?);
        }
        let mut failures = Vec::new();
        for identity in &self.identities {
            match self.connect_with(identity, words) {
                Ok(output) => return Ok(output),
                Err(error) => failures.push(format!("with the identity {identity}: {error}")),
            }
        }
        Err(Error::new(failures.join("\n")))
    }

    fn connect_with<T: AsRef<str>>(&self, identity: &str, words: &[T]) -> Result<Output> {
        let fetch = || command::private_copy(self.cx, identity, self.cx.saltenv(), self.user.as_deref());
        let copy = identity.starts_with("salt://").then(fetch).transpose()?;
        let key = copy.as_ref().map_or_else(|| expand_home(identity), |copy| copy.to_path_buf());
        if !key.is_absolute() || !key.is_file() {
            bail!("it is not the absolute path of a file");
        }
        checked(words, self.command(words).env("GIT_SSH_COMMAND", SSH).env("GIT_IDENTITY", key).run(self.cx)?)
    }

    pub fn lines(&self, words: &[&str]) -> Result<Vec<String>> {
        Ok(self.run(words)?.lines().map(str::to_owned).collect())
    }

    /// The commit that a revision names here, if it names one.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--quiet", &format!("{}^{{commit}}", operand(revision)?)])
    }

    /// The branch that is checked out, unless HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    /// The names under `refs/heads`, `refs/tags` or `refs/remotes`.
    pub fn names(&self, kind: &str) -> Result<Vec<String>> {
        self.lines(&["for-each-ref", "--format=%(refname:strip=2)", &format!("refs/{kind}/")])
    }

    /// Each ref of a remote with its object.
    pub fn remote_refs(&self, options: &[String], remote: &str, pattern: Option<&str>) -> Result<Map> {
        let mut words = vec!["ls-remote"];
        words.extend(options.iter().map(String::as_str).chain(["--", remote]).chain(pattern));
        let listed = self.connect(&words)?.stdout;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(object, name)| (name, object))
            .collect())
    }

    /// Deletes the branches below `place` that the remote has replaced, as `feat` by `feat/x` or the reverse.
    /// git can't hold both, and `--prune` would take every other branch and tag that the remote lacks too.
    pub fn make_way(&self, place: &str, remote_refs: &Map) -> Result<()> {
        let theirs: BTreeSet<&str> =
            remote_refs.keys().filter_map(|name| name.as_str()?.strip_prefix("refs/heads/")).collect();
        for full in self.lines(&["for-each-ref", "--format=%(refname)", &format!("{place}/")])? {
            let name = &full[place.len() + 1..];
            let folder = format!("{name}/");
            if theirs.range(&*folder..).next().is_some_and(|it| it.starts_with(&folder))
                || name.match_indices('/').any(|(at, _)| theirs.contains(&name[..at]))
            {
                self.run(&["update-ref", "--no-deref", "-d", &full])?;
            }
        }
        Ok(())
    }

    pub fn clone_from(&self, url: &str, options: &[String]) -> Result<()> {
        let folder = self.folder.to_string_lossy();
        let mut words = vec!["clone"];
        words.extend(options.iter().map(String::as_str).chain(["--", url, &folder]));
        self.outside().connect(&words).map(drop)
    }

    pub fn remote_url(&self, remote: &str) -> Result<Option<String>> {
        self.ask(&["config", "--get", &format!("remote.{remote}.url")])
    }

    /// Locks the repository's settings, or the user's. git fails, and does not wait, while another writes them.
    pub fn lock_settings(&self, global: bool) -> Result<Vec<FileLock<'a>>> {
        if !global {
            let file = self.folder.join(self.run(&["rev-parse", "--git-path", "config"])?);
            return files::lock_all(self.cx, vec![file]);
        }
        let environment = self.cx.runtime.environment();
        let variable = |name: &str| environment.get(OsStr::new(name)).map(PathBuf::from);
        let own_home = || variable("HOME").unwrap_or_else(|| expand_home("~"));
        let user = self.user.as_deref().and_then(crate::os::accounts::user_by_name);
        let home = user.map_or_else(own_home, |user| user.home);
        let configs = variable("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        let usual = vec![home.join(".gitconfig"), configs.join("git/config")];
        files::lock_all(self.cx, variable("GIT_CONFIG_GLOBAL").map_or(usual, |file| vec![file]))
    }

    pub fn set_remote(&self, remote: &str, url: &str) -> Result<()> {
        let _settings = self.lock_settings(false)?;
        let action = if self.remote_url(remote)?.is_some() { "set-url" } else { "add" };
        self.run(&["remote", action, "--", remote, url]).map(drop)
    }

    /// Whether the folder is the top of a work tree, or else is a bare repository.
    pub fn exists(&self, bare: bool) -> bool {
        self.folder.join(if bare { "HEAD" } else { ".git" }).exists()
    }

    pub fn is_empty(&self) -> bool {
        self.folder.read_dir().map_or(true, |mut entries| entries.next().is_none())
    }

    /// Removes all that the folder holds. The folder stays, with its owner and mode.
    pub fn clear(&self) -> Result<()> {
        let entries =
            self.folder.read_dir().with_context(|| format!("cannot list {}", self.folder.display()))?;
        entries.flatten().try_for_each(|entry| files::discard(&entry.path()).map(drop))
    }
}

fn checked<T: AsRef<str>>(words: &[T], output: Output) -> Result<Output> {
    if !output.succeeded() {
        let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
        bail!("git {} failed: {}", words.first().map_or("", AsRef::as_ref), redact(said.trim_end()));
    }
    Ok(output)
}

pub fn expand_home(path: &str) -> PathBuf {
    let home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    home.unwrap_or_else(|| path.into())
}

pub fn absolute(target: &str) -> Result<PathBuf> {
    Some(PathBuf::from(target))
        .filter(|path| path.is_absolute())
        .with_context(|| format!("'{target}' is not an absolute path"))
}

/// The URL with a user and password in it, which is how git stores them.
pub fn with_login(url: &str, user: Option<&str>, password: Option<&str>) -> Result<String> {
    let Some(user) = user else { return Ok(url.into()) };
    let rest = url.strip_prefix("https://").context("'https_user' needs an https:// URL")?;
    let escape = |text| utf8_percent_encode(text, RESERVED);
    let password = password.map(|password| format!(":{}", escape(password))).unwrap_or_default();
    Ok(format!("https://{}{password}@{rest}", escape(user)))
}

/// Hides the user and password of each http(s) URL in a text.
pub fn redact(text: &str) -> String {
    let hide = |word: &str| {
        let (start, end) = (word.find("://")? + 3, word.rfind('@')?);
        let is_http = word[..start].ends_with("http://") || word[..start].ends_with("https://");
        (is_http && start < end).then(|| format!("{}<redacted>{}", &word[..start], &word[end..]))
    };
    text.split_inclusive(char::is_whitespace).map(|word| hide(word).unwrap_or_else(|| word.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_hidden_wherever_its_url_is_quoted() {
        let url = with_login("https://example.org/a.git", Some("ann"), Some("p@ss")).unwrap();
        assert_eq!(
            redact(&format!("no '{url}' or ssh://git@example.org")),
            "no 'https://<redacted>@example.org/a.git' or ssh://git@example.org"
        );
    }
}
