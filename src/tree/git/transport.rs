//! How `git` is run, and how it reaches a remote. No credential is on a command line or in a file.

use std::path::Path;

use lang::bail;
use lang::error::{Context, Result};
use lang::value::Value;

use crate::config::{Remote, Transport};
use crate::function::Cx;
use crate::tools::command::Command;
use crate::tools::download::split_credentials;

/// These would turn git to the repository of a hook that started this run.
const OF_ANOTHER_REPOSITORY: &str = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY \
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE GIT_QUARANTINE_PATH GIT_SHALLOW_FILE GIT_GRAFT_FILE";

/// Git leaves nothing running, and keeps what it fetches as a pack, which it syncs to the disk.
const SETTINGS: &str = "gc.autoDetach=false maintenance.autoDetach=false core.fsmonitor=false \
    core.sparseCheckout=false fetch.unpackLimit=1 fetch.recurseSubmodules=false submodule.recurse=false";

const HELPER: &str = r#"credential.helper=!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$SALTERN_GIT_USER" "$SALTERN_GIT_PASSWORD"; }; f"#;

/// Git, before its subcommand.
pub fn git(cx: &Cx, repository: &Path) -> Command {
    let settings = SETTINGS.split_whitespace().flat_map(|setting| ["-c", setting]);
    let mut git = Command::new("git").arg("--git-dir").arg(repository).args(settings);
    let mut environment = (*cx.runtime.environment()).clone();
    environment.retain(|name, _| OF_ANOTHER_REPOSITORY.split_whitespace().all(|it| name != it));
    git.environment = Some(environment);
    // `keep_mode` copies the mode of a checked-out file.
    git.umask = Some(0o022);
    git
}

pub struct Source<'a> {
    /// Fit to be shown.
    pub url: String,
    login: Option<(String, String)>,
    transport: &'a Transport,
}

impl<'a> Source<'a> {
    pub fn new(Remote { url, transport, .. }: &'a Remote) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (bare, in_url) = if scheme.is_empty() { (url.clone(), None) } else { split_credentials(url) };
        if has_stray_password(rest) {
            bail!(
                "the URL of a git remote has a password with a '/' or a '?', which must be percent-encoded"
            );
        }
        if !matches!(&*scheme.to_lowercase(), "http" | "https") {
            // The user of an ssh URL is no secret, and ssh takes no password.
            let with_user = |(user, _)| bare.replacen("://", &format!("://{user}@"), 1);
            return Ok(Self { url: in_url.map_or_else(|| bare.clone(), with_user), login: None, transport });
        }
        let given = transport.user.clone().map(|user| (user, transport.password.clone().unwrap_or_default()));
        if given.is_some() && scheme.eq_ignore_ascii_case("http") && !transport.insecure_auth {
            bail!("{bare} would get its password in the clear; use https, or set insecure_auth");
        }
        let login = match (in_url, &transport.password) {
            (Some((user, none)), Some(password)) if none.is_empty() => Some((user, password.clone())),
            (in_url, _) => in_url.or(given),
        };
        Ok(Self { url: bare, login, transport })
    }

    /// A user without a password is a token.
    pub fn secrets(&self) -> Value {
        let of_proxy = self.transport.proxy.as_deref().and_then(|proxy| split_credentials(proxy).1);
        let logins = self.login.clone().into_iter().chain(of_proxy);
        logins.map(|(user, password)| if password.is_empty() { user } else { password }).collect()
    }

    pub fn fetch(&self, cx: &Cx, repository: &Path) -> Result<()> {
        let Transport { refspecs, depth, ssl_verify, proxy, privkey, .. } = self.transport;
        // Nobody is there to answer a prompt, of git's or of ssh's.
        let mut git = git(cx, repository)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("SSH_ASKPASS", "false");
        if let Some((user, password)) = &self.login {
            // The empty helper drops those of the user's config, which might store the password.
            git = git.args(["-c", "credential.helper=", "-c", HELPER]);
            git = git.env("SALTERN_GIT_USER", user).env("SALTERN_GIT_PASSWORD", password);
        }
        if !ssl_verify {
            git = git.env("GIT_SSL_NO_VERIFY", "1");
        }
        if let Some(proxy) = proxy {
            git = git.env("http_proxy", proxy).env("https_proxy", proxy);
        }
        if let Some(key) = privkey {
            let key = shlex::try_quote(key).context("privkey")?;
            git = git.env("GIT_SSH_COMMAND", format!("ssh -o BatchMode=yes -o IdentitiesOnly=yes -i {key}"));
        }
        git.timeout = cx.opts().git_fetch_timeout;
        let depth = depth.filter(|&depth| depth > 0).map(|depth| format!("--depth={depth}"));
        git.args(["fetch", "--quiet", "--prune"])
            .args(depth)
            .args(["--", &self.url])
            .args(refspecs)
            .read(cx)
            .map(drop)
    }
}

/// Whether what follows a URL's scheme is like `user:pass/word@host`, which git would quote as a bad port.
fn has_stray_password(rest: &str) -> bool {
    let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let port = host.rsplit_once(':').filter(|_| !host.contains(['@', '['])).map(|(_, port)| port);
    path.contains('@') && port.is_some_and(|port| port.parse::<u16>().is_err())
}
