//! What a function that runs states declares of itself.

/// Such a function takes the run lock, is journalled, and is always a job of its own.
#[derive(Clone, Copy, Debug)]
pub struct StateRun {
    /// Its positional arguments are the states themselves, and so may hold secrets.
    pub is_inline: bool,
    /// The keywords that only pick the states or the mode, and so hold none.
    pub selectors: &'static [&'static str],
    /// It is in test mode whatever its arguments say.
    pub is_dry: bool,
    /// How its result is shown, unless the user chooses.
    pub outputter: &'static str,
}
