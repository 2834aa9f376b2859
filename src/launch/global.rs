//! A module's variables.

use super::Module;
use super::module::{Loaded, find};
use crate::memory::{OnDevice, Span, View, lends_views};
use crate::sync::lock;
use crate::track::Region;
use crate::{Error, ErrorKind, Result};
use bytemuck::Pod;
use std::sync::Arc;

/// A `__device__`, `__constant__` or `__managed__` variable of a [`Module`] or a
/// [`Library`](super::Library), as elements of type `T`.
///
/// Any kernel of the module may use it without saying so. Work on it therefore waits for all earlier launches
/// from the module, and later launches wait for that work. Copies and fills take it as they take a buffer.
/// Dropping it does not wait, unless that unloads the module.
///
/// ```
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .global .align 4 .u32 table[2];";
/// let mut table = cudamem::launch::Module::from_ptx(&stream, ptx)?.global::<u32>("table")?;
/// stream.upload(&mut table, &[3, 4])?;
/// assert_eq!(stream.to_vec(&table)?, [3, 4]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Global<T: Pod> {
    span: Span<T, OnDevice>,
    _claim: Arc<()>,
}

lends_views!([T: Pod] Global<T>, T, OnDevice, span);

impl Module {
    /// The variable called `name`, or [`NotFound`](ErrorKind::NotFound).
    ///
    /// A size that is no multiple of `T`'s gives [`LengthMismatch`](ErrorKind::LengthMismatch), and an
    /// address that does not suit `T` gives [`Misaligned`](ErrorKind::Misaligned). A variable has one owner
    /// at a time: while another lives, this gives [`InUse`](ErrorKind::InUse).
    #[doc(alias = "cuModuleGetGlobal", alias = "cudaGetSymbolAddress")]
    pub fn global<T: Pod>(&self, name: &str) -> Result<Global<T>> {
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, and the call writes one address and one size.
        find(self.context(), "global", name, |driver, name| unsafe {
            driver.module_get_global(&mut address, &mut bytes, self.as_raw(), name)
        })?;
        // SAFETY: the driver says that these bytes belong to the module.
        unsafe { self.own_global(name, address, bytes) }
    }

    /// # Safety
    ///
    /// The bytes must be those of one variable, which lives as long as the module.
    pub(super) unsafe fn own_global<T: Pod>(
        &self,
        name: &str,
        address: u64,
        bytes: usize,
    ) -> Result<Global<T>> {
        // SAFETY: the caller's promise.
        let variable =
            unsafe { View::<u8>::new(Region::new(&self.memory, address as usize, bytes), bytes) };
        let len = variable.cast::<T>()?.len();
        // SAFETY: the cast checked size and alignment, and the host cannot borrow device memory.
        let span = unsafe { Span::new(self.memory.clone(), address as usize, len) };
        let _claim = self.claim(address).ok_or_else(|| {
            let message = format!("the global `{name}` already has an owner; use or drop that one");
            Error::new(ErrorKind::InUse, message)
        })?;
        Ok(Global { span, _claim })
    }

    /// Two owners could each lend the same bytes for writing.
    fn claim(&self, address: u64) -> Option<Arc<()>> {
        let mut claims = lock(&self.memory.backing::<Loaded>()?.claims);
        let claim = claims.entry(address).or_default();
        Arc::get_mut(claim).is_some().then(|| claim.clone())
    }
}
