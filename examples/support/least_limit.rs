//! Finds the least size limit under which some work runs.

use cudamem::{ErrorKind, Result};

/// `run` gets a limit, and does work whose `peak` is that many bytes. The result is a limit that was
/// seen to work, within a thousandth of one that was seen not to.
pub fn least_limit(peak: usize, run: impl Fn(usize) -> Result<()>) -> Result<usize> {
    let resolution = (peak / 1000).max(1);
    let (mut failing, mut margin) = (peak.saturating_sub(1), 16 * resolution);
    let mut working = loop {
        let limit = peak.saturating_add(margin);
        match run(limit) {
            // Beyond this it is not the limit that refuses.
            Err(error)
                if error.kind() == ErrorKind::OutOfMemory
                    && margin < peak.saturating_add(64 << 20) =>
            {
                (failing, margin) = (limit, margin.saturating_mul(2));
            }
            outcome => break outcome.map(|()| limit)?,
        }
    };
    while working - failing > resolution {
        let limit = failing.midpoint(working);
        match run(limit) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => failing = limit,
            outcome => working = outcome.map(|()| limit)?,
        }
    }
    Ok(working)
}
