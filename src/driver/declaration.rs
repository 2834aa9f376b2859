//! Tells the simulator which bytes the calls of one piece of work may touch.
//!
//! A use that is not declared is not ordered either. The simulator then reports it at once, where
//! otherwise a test would have to make it race.

use super::Driver;

/// While this lives, the simulator checks this thread's calls against what was added to it.
#[cfg(feature = "sim")]
pub(crate) use crate::sim::Declaration;

#[cfg(not(feature = "sim"))]
pub(crate) enum Declaration {}

#[cfg(not(feature = "sim"))]
impl Declaration {
    pub(crate) fn add_addresses(&self, _start: u64, _bytes: usize, _writes: bool) {}

    pub(crate) fn add_array(&self, _writes: bool) {}
}

impl Driver {
    /// None unless this is the simulator.
    #[inline(always)]
    pub(crate) fn begin_declaration(&self) -> Option<Declaration> {
        #[cfg(feature = "sim")]
        return self.0.simulator.as_ref().and_then(|_| Declaration::begin());
        #[cfg(not(feature = "sim"))]
        None
    }
}
