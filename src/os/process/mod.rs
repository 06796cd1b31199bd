//! This process, and the signals that it gets.

mod environment;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub use environment::{has_changed_zone, replace_environment, set_variable};
pub use os::{Signals, descends_from, set_umask, shield, stop_self, thread_time, umask};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Interrupt,
    Terminate,
    Hangup,
    /// Ctrl-Z.
    Suspend,
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interrupt => "SIGINT",
            Self::Terminate => "SIGTERM",
            Self::Hangup => "SIGHUP",
            Self::Suspend => "SIGTSTP",
        }
    }

    /// As a shell reports a command that the signal ended.
    pub fn exit_status(self) -> i32 {
        match self {
            Self::Hangup => 129,
            Self::Interrupt => 130,
            Self::Terminate | Self::Suspend => 143,
        }
    }
}

/// The name of the user that this process runs as.
pub fn user() -> String {
    static NAME: std::sync::LazyLock<String> = std::sync::LazyLock::new(look_up_user);
    NAME.clone()
}

/// Who is behind a command of this process's user, given its `SUDO_USER`. That is only what the caller says.
pub fn person(sudo_user: Option<String>) -> String {
    sudo_user.filter(|name| !name.is_empty()).unwrap_or_else(user)
}

fn look_up_user() -> String {
    let uid = crate::os::accounts::current_uid();
    let from_environment = || std::env::var("USERNAME").unwrap_or_else(|_| uid.to_string());
    crate::os::accounts::user_by_id(uid).map_or_else(from_environment, |user| user.name)
}
