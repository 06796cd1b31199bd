//! Salt's names for the levels of a log.

use lang::error::Result;
use tracing::level_filters::LevelFilter;

pub fn log_level(name: &str) -> Result<LevelFilter> {
    Ok(match name {
        "quiet" => LevelFilter::OFF,
        "critical" | "error" => LevelFilter::ERROR,
        "warning" | "warn" => LevelFilter::WARN,
        "info" | "profile" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        "trace" | "garbage" | "all" => LevelFilter::TRACE,
        _ => lang::bail!(
            "'{name}' is no log level; use quiet, critical, error, warning, info, profile, debug, trace, garbage or all"
        ),
    })
}
