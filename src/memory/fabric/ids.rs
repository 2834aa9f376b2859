//! The numbers that endpoints go by.

use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::{Mutex, lock};
use crate::{AsContext, Capabilities, Context, Driver, Error, ErrorKind, Rejected, Result};
use std::{collections::BTreeSet, fmt, ops::Range, sync::Arc};

/// Owns consecutive endpoint ids of this process. They are released once this and its endpoints are dropped.
///
/// See the module's [errors](super#errors).
///
/// ```
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// let ids = cudamem::memory::fabric::EndpointIds::reserve(&driver.device(0)?, 4)?;
/// assert_eq!(ids.range().len(), 4);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct EndpointIds(Arc<Reserved>);

struct Reserved {
    /// The first id, and the count.
    handle: Owned<(u32, u32)>,
    taken: Mutex<BTreeSet<u32>>,
}

/// One of the ids, which no other endpoint has meanwhile.
pub(super) struct TakenId {
    reserved: Arc<Reserved>,
    pub(super) id: u32,
}

impl EndpointIds {
    /// Reserves `count` ids, which cannot be 0.
    #[doc(alias = "cuLogicalEndpointIdReserve")]
    pub fn reserve(context: &impl AsContext, count: u32) -> Result<Self> {
        /// # Safety
        ///
        /// The ids must be reserved, and have no endpoint.
        unsafe fn release(driver: &Driver, (first, count): (u32, u32)) -> Result<()> {
            // SAFETY: the caller's promise.
            unsafe { driver.logical_endpoint_id_release(first, count) }
        }
        let context = context.as_context()?;
        context.require(Capabilities::ENDPOINTS)?;
        if count == 0 {
            return Err(Error::invalid("reserve at least one id"));
        }
        let first = context.call(|driver| {
            // SAFETY: the call writes one id.
            output(|first| unsafe { driver.logical_endpoint_id_reserve(first, count) })
        })?;
        // SAFETY: the ids are new, and each endpoint keeps them until it is destroyed.
        let handle = unsafe { Owned::new(context, (first, count), Some(release)) };
        Ok(Self(Arc::new(Reserved {
            handle,
            taken: Mutex::default(),
        })))
    }

    /// The ids. The endpoint at index `i` has the first plus `i`.
    pub fn range(&self) -> Range<u32> {
        let (first, count) = self.0.handle.get();
        first..first.saturating_add(count)
    }

    /// The context that the ids were reserved through.
    pub fn context(&self) -> &Context {
        self.0.handle.context()
    }

    /// Releases the ids now, and reports errors. It fails while one has an endpoint.
    #[doc(alias = "cuLogicalEndpointIdRelease")]
    pub fn release(self) -> Result<(), Rejected<Self>> {
        attempt(self, |ids| {
            let in_use = || {
                Error::new(
                    ErrorKind::InUse,
                    "one of the ids still has an endpoint; drop that first",
                )
            };
            Arc::get_mut(&mut ids.0)
                .ok_or_else(in_use)?
                .handle
                .destroy()
        })
    }

    pub(super) fn take(&self, index: u32) -> Result<TakenId> {
        self.context().driver().check_usable()?;
        let (first, count) = self.0.handle.get();
        if index >= count {
            return Err(Error::new(
                ErrorKind::OutOfBounds,
                format_args!("index {index} is not among {count} reserved ids"),
            ));
        }
        if !lock(&self.0.taken).insert(first + index) {
            return Err(Error::new(
                ErrorKind::InUse,
                format_args!("index {index} has an endpoint already; drop that, or use another"),
            ));
        }
        Ok(TakenId {
            reserved: self.0.clone(),
            id: first + index,
        })
    }
}

impl Drop for TakenId {
    fn drop(&mut self) {
        if !self.reserved.handle.driver().process().is_gone() {
            lock(&self.reserved.taken).remove(&self.id);
        }
    }
}

impl fmt::Debug for EndpointIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EndpointIds").field(&self.range()).finish()
    }
}
