//! What is said to a host's shell. All that comes from a roster is quoted here.
//!
//! Only [`remote_command`] is read by the login shell, which may be csh or fish. The rest goes to the stdin of
//! `/bin/sh`, each part as one compound command, so that the shell has read it all before it asks for more.

use super::roster::Host;
use super::station::ROLE;

pub fn remote_command(mark: &str, has_tty: bool) -> String {
    if !has_tty {
        return "exec /bin/sh".into();
    }
    // Between pipes, neither sh nor sudo takes the terminal for a user's. The mark is split so that no trace has it.
    let (head, tail) = mark.split_at(mark.len() / 2);
    let say = format!(r#"printf "\n%s%s %s\n" {head} {tail}"#);
    format!("exec /bin/sh -c 'stty raw -echo -iexten; {say} shell; cat | (/bin/sh; {say} ended) 2>&1 | cat'")
}

/// sudo reads stdin only after its prompt, so a password that is not asked for is never sent.
pub fn sudo(mark: &str, host: &Host, user: &str) -> String {
    let (path, user) = (set_path(host), quoted(user));
    let shell = format!(r#"/bin/sh -c 'printf "\n{mark} shell\n"; exec /bin/sh'"#);
    format!("{{ {path}exec sudo -S -p '\n{mark} password\n' -u {user} -- {shell} 2>&1; }}\n")
}

/// `station` names the socket of this run's process on the host.
pub fn start(mark: &str, host: &Host, hash: &str, station: &str) -> String {
    let umask = host.umask.map(|mask| format!("umask {mask:03o}\n")).unwrap_or_default();
    let folders = match &host.thin_dir {
        Some(folder) => path(folder),
        None => {
            let name = ".saltern-\"${LOGNAME:-$USER}\"";
            format!("/var/tmp/{name} ${{HOME:+\"$HOME\"/{name}}} /tmp/{name} /run/{name}")
        }
    };
    let (path, body) = (set_path(host), bare(include_str!("start.sh")));
    format!(
        "{{\n{path}{umask}mark={mark} hash={hash} role={ROLE} station={station}\nset -- {folders}\n{body}}}\n"
    )
}

/// Goes on from [`start`].
pub fn deploy(hash: &str) -> String {
    format!("{{\nhash={hash}\n{}}}\n", bare(include_str!("deploy.sh")))
}

/// Some shells read a pipe byte by byte.
fn bare(script: &str) -> String {
    let lines = script.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Absolute, with a leading `~` as the user's home.
fn path(text: &str) -> String {
    let text = Some(text.trim_end_matches('/')).filter(|text| !text.is_empty()).unwrap_or("/");
    match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("\"$HOME\"{}", quoted(rest)),
        None if text.starts_with('/') => quoted(text),
        None => format!("\"$PWD\"/{}", quoted(text)),
    }
}

/// Salt's manual has `$PATH` in the value. Nothing but that and `$HOME` is expanded.
fn set_path(host: &Host) -> String {
    let Some(value) = &host.path else { return String::new() };
    let mut value = quoted(value);
    for name in ["PATH", "HOME"] {
        let plain = format!("${name}");
        value = value.replace(&format!("${{{name}}}"), &plain).replace(&plain, &format!("'\"{plain}\"'"));
    }
    format!("export PATH={value}\n")
}
