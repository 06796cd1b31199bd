//! The arguments that pass from a state, through an execution function, to the package manager.

use crate::function::prelude::*;

/// As `arguments!`, with the package manager's options after the struct's own fields.
macro_rules! with_options {
    ($($visible:vis struct $name:ident { $($own:tt)* })*) => {$(
        with_options! {
            @struct $visible $name { $($own)* }
            /// Take packages from this release (apt) or this repository alone (dnf).
            fromrepo: Option<String>,
            /// dnf: also use these repositories.
            enablerepo: Option<Vec<String>>,
            /// dnf: leave out these repositories.
            disablerepo: Option<Vec<String>>,
            /// dnf: ignore the excludes of `all`, `main` or a repository.
            disableexcludes: Option<String>,
            /// dnf: settings, each `key=value`.
            setopt: Option<Vec<String>>,
            /// Accept packages without a good signature.
            skip_verify: Option<bool>,
            /// apt: whether to add recommended packages.
            install_recommends: Option<bool>,
            /// apt: upgrade, but install nothing new.
            only_upgrade: Option<bool>,
            /// apt: allow downgrades, and changes to held and essential packages.
            force_yes: Option<bool>,
            /// apt: take the package's config files over changed ones.
            force_conf_new: Option<bool>,
            /// apt: let an upgrade lower a version.
            allow_downgrades: Option<bool>,
            /// apt: skip a refresh if the index is younger than this many seconds.
            cache_valid_time: Option<u64>,
            /// Homebrew: add these taps first.
            taps: Option<Vec<String>>,
            /// Homebrew: further flags for `brew`, such as `--cask`.
            options: Option<Vec<String>>,
            /// Homebrew: list the upgrades of casks too.
            include_casks: Option<bool>,
            /// Variables for the package manager and install scripts.
            env: Option<Vec<Map>>,
        }
    )*};
    (
        @struct $visible:vis $name:ident { $($own:tt)* }
        $($(#[doc = $doc:literal])* $option:ident: Option<$type:ty>,)*
    ) => {
        arguments! {
            $visible struct $name {
                $($own)*
                $($(#[doc = $doc])* $option: Option<$type>,)*
            }
        }

        impl $crate::modules::pkg::options::HasOptions for $name {
            fn options(&self) -> $crate::modules::pkg::options::Options {
                $crate::modules::pkg::options::Options { $($option: self.$option.clone(),)* }
            }

            fn keywords(&self, mut own: Map) -> Map {
                $(own.extend(self.$option.clone().map(|given| (stringify!($option), given)));)*
                own
            }
        }
    };
}

with_options! {
    pub struct Options {}
}

pub trait HasOptions {
    fn options(&self) -> Options;

    /// The keywords of a call that passes the options on.
    fn keywords(&self, own: Map) -> Map;
}
