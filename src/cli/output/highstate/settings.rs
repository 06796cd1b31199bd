//! The `state_*` options, and how much of each state they let through.

use lang::error::{Context, Result};
use lang::value::Value;

use super::terse::Shape;
use crate::config::Opts;

pub struct Settings {
    mode: Mode,
    /// Leave out the states that had nothing to do.
    hide_clean: bool,
    /// Show a state's id in place of its name.
    pub by_id: bool,
    pub profile: bool,
    pub percentages: bool,
    pub compress_ids: bool,
    pub shape: Shape,
}

enum Mode {
    Full,
    Terse,
    Mixed,
    Changes,
    /// Each list holds results, as `True`, `False` or `None`.
    Filter {
        terse: Vec<String>,
        exclude: Vec<String>,
    },
}

pub enum Detail {
    Hidden,
    Line,
    Block,
}

impl Settings {
    pub fn read(opts: &Opts) -> Result<Self> {
        let results = |items: &[Value]| {
            items.iter().flat_map(|item| item.text().split(',').map(Into::into).collect::<Vec<_>>()).collect()
        };
        let output = opts.state_output.to_lowercase();
        let mode = match output.split('_').next() {
            Some("terse") => Mode::Terse,
            Some("mixed") => Mode::Mixed,
            Some("changes") => Mode::Changes,
            Some("filter") => Mode::Filter {
                terse: results(&opts.state_output_terse),
                exclude: results(&opts.state_output_exclude),
            },
            _ => Mode::Full,
        };
        Ok(Self {
            mode,
            hide_clean: opts.state_output_diff || !opts.state_verbose,
            by_id: output.ends_with("_id"),
            profile: opts.state_output_profile,
            percentages: opts.state_output_pct,
            compress_ids: opts.state_compress_ids,
            shape: Shape::read(Some(&opts.state_tabular).filter(|it| !it.is_null()))
                .context("state_tabular")?,
        })
    }

    pub fn detail(&self, result: Option<bool>, changed: bool) -> Detail {
        let clean = result == Some(true) && !changed;
        let listed = |results: &[String]| results.contains(&Value::from(result).to_string());
        match &self.mode {
            _ if clean && self.hide_clean => Detail::Hidden,
            Mode::Terse => Detail::Line,
            Mode::Mixed if result != Some(false) => Detail::Line,
            Mode::Changes if clean => Detail::Line,
            Mode::Filter { terse, .. } if listed(terse) => Detail::Line,
            Mode::Filter { exclude, .. } if listed(exclude) => Detail::Hidden,
            _ => Detail::Block,
        }
    }
}
