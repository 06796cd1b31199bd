//! The supervisor's limit on descriptors, which is not for its workers.

use std::sync::OnceLock;

use crate::os;

static ORIGINAL: OnceLock<Option<u64>> = OnceLock::new();

/// Raises this process's soft limit on open descriptors towards its hard limit. Call it before starting a pool.
///
/// Workers go back to the original limit, since a program that uses `select` fails under a high one.
/// It does nothing on Windows.
pub fn raise_descriptor_limit() {
    ORIGINAL.get_or_init(|| {
        let (soft, hard) = os::descriptor_limits()?;
        // macOS may report no hard limit, and still refuse more than the second of these.
        let mut higher = [65_536, 10_240].map(|wanted| hard.min(wanted)).into_iter().filter(|&it| it > soft);
        higher.any(os::set_descriptor_limit).then_some(soft)
    });
}

pub fn original() -> Option<u64> {
    *ORIGINAL.get()?
}
