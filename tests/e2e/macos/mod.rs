//! The back ends of macOS. Each scenario runs as `real` on a Mac that may be thrown away, and as `stand_ins` in a
//! throwaway root on Linux, where the scripts in `stand-ins` play the tools.

mod accounts;
mod defaults;
mod homebrew;
mod launchd;
mod machine;

macro_rules! scenarios {
    ($runner:ident: $($module:ident::$name:ident)*) => {$(
        #[test]
        fn $name() {
            super::machine::$runner(stringify!($name), super::$module::$name);
        }
    )*};
}

macro_rules! for_both {
    ($runner:ident) => {
        scenarios! { $runner:
            accounts::users_are_added_changed_and_removed
            accounts::groups_are_added_changed_and_removed
            accounts::what_macos_lacks_is_refused
            defaults::preferences_keep_their_types
            defaults::nested_preferences_are_edited_in_place
            homebrew::formulae_and_casks_come_and_go
            homebrew::upgrades_respect_holds
            launchd::a_daemon_is_started_restarted_and_stopped
            launchd::a_disabled_daemon_starts_only_if_enabled
            launchd::a_crashing_daemon_is_unloaded
        }
    };
}

mod real {
    for_both!(real);
}

mod stand_ins {
    for_both!(stand_ins);
    scenarios! { stand_ins:
        homebrew::taps_are_added_for_an_install
        launchd::an_agent_runs_in_its_users_session
        launchd::saltern_does_not_unload_itself
    }
}
