//! Ranges of addresses with nothing behind them.

use super::PhysicalOptions;
use super::options::{check_size, round_up};
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sys::CUdeviceptr;
use crate::{AsContext, Capabilities, Context, Driver, Error, ErrorKind, Rejected, Result};
use std::{fmt, sync::Arc};

/// Where to put a [`Reservation`].
///
/// ```
/// use cudamem::memory::virtual_memory::{Reservation, ReservationOptions};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let options = ReservationOptions::new().alignment(64 << 20);
/// assert_eq!(Reservation::with_options(&device, 1 << 30, &options)?.as_raw() % (64 << 20), 0);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ReservationOptions {
    alignment: Option<usize>,
    preferred_address: CUdeviceptr,
}

impl ReservationOptions {
    /// Anywhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the address a multiple of this power of two, as well as of the granularity.
    pub fn alignment(mut self, bytes: usize) -> Self {
        self.alignment = Some(bytes);
        self
    }

    /// Asks for this address, a multiple of the alignment. If it is taken, the driver picks another.
    pub fn preferred_address(mut self, address: CUdeviceptr) -> Self {
        self.preferred_address = address;
        self
    }
}

/// Owns a range of addresses, in which [`PhysicalMemory`](super::PhysicalMemory) can be mapped.
///
/// It costs no memory. The range is freed once this and all its mappings are dropped.
///
/// Neither its methods nor its drop wait. The module lists their common [errors](super#errors).
///
/// ```
/// use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
///
/// let device = cudamem::Driver::from_env()?.device(0)?;
/// let memory = PhysicalMemory::new(&device, 1, &PhysicalOptions::new())?;
/// let unit = memory.size_bytes();
/// let addresses = Reservation::new(&device, 8 * unit)?;
/// let third: Mapping = addresses.map(2 * unit, &memory)?;
/// assert_eq!(third.as_raw(), addresses.as_raw() + 2 * unit as u64);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Reservation(Arc<Owned<(CUdeviceptr, usize)>>);

impl Reservation {
    /// Reserves `bytes`, rounded up to the device's granularity. If there is no such range, the
    /// error is [`OutOfAddressSpace`](ErrorKind::OutOfAddressSpace), and a smaller one may work.
    #[doc(alias = "cuMemAddressReserve")]
    pub fn new(context: &impl AsContext, bytes: usize) -> Result<Self> {
        Self::with_options(context, bytes, &ReservationOptions::new())
    }

    /// As [`new`](Self::new), with an alignment or a preferred address.
    ///
    /// It gives [`Misaligned`](ErrorKind::Misaligned) if the alignment is no power of two, or the address no
    /// multiple of it and of the granularity.
    pub fn with_options(
        context: &impl AsContext,
        bytes: usize,
        options: &ReservationOptions,
    ) -> Result<Self> {
        let context = context.as_context()?;
        context.require(Capabilities::VIRTUAL_MEMORY)?;
        check_size(bytes)?;
        let alignment = options.alignment.unwrap_or(1);
        if !alignment.is_power_of_two() {
            let message = format!("the alignment must be a power of two, not {alignment}");
            return Err(Error::new(ErrorKind::Misaligned, message));
        }
        if bytes == 0 {
            // SAFETY: an empty range is never freed.
            return Ok(unsafe { Self::from_raw(context, 0, 0) });
        }
        let granularity = PhysicalOptions::new()
            .describe(context, (&context.device()).into())?
            .minimum_granularity(context)?;
        let (size, alignment) = (round_up(bytes, granularity)?, alignment.max(granularity));
        let preferred = options.preferred_address;
        crate::memory::view::check_alignment(preferred, 0, alignment)?;
        let reserved = context.call(|driver| {
            // SAFETY: the call writes one address.
            output(|out| unsafe { driver.mem_address_reserve(out, size, alignment, preferred, 0) })
        });
        match reserved {
            // SAFETY: the range is new.
            Ok(address) => Ok(unsafe { Self::from_raw(context, address, size) }),
            // Every other argument was checked above, so `InvalidArgument` too can only mean that the size is
            // more than the driver has addresses for.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::OutOfMemory | ErrorKind::InvalidArgument
                ) =>
            {
                Err(error.with_kind(ErrorKind::OutOfAddressSpace).with_message(format_args!(
                    "there is no free range of {size} bytes of addresses; reserve less, or raise `ulimit -v`"
                )))
            }
            Err(error) => Err(error),
        }
    }

    /// Takes over a range from `cuMemAddressReserve`.
    ///
    /// # Safety
    ///
    /// `address` and `bytes` must be those of one live reservation, which nothing else frees.
    pub unsafe fn from_raw(context: &Context, address: CUdeviceptr, bytes: usize) -> Self {
        unsafe fn free(driver: &Driver, (address, bytes): (CUdeviceptr, usize)) -> Result<()> {
            // SAFETY: `Owned` passes its own range, which no mapping holds any more.
            unsafe { driver.mem_address_free(address, bytes) }
        }
        // SAFETY: the caller's promise.
        let owned = unsafe { Owned::new(context, (address, bytes), (bytes > 0).then_some(free)) };
        Self(Arc::new(owned))
    }

    /// The first address.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.0.get().0
    }

    /// The size in bytes.
    pub fn size_bytes(&self) -> usize {
        self.0.get().1
    }

    /// The context that the range was reserved through.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// Gives up ownership, and returns the address and size. It gives [`InUse`](ErrorKind::InUse) while
    /// anything is mapped.
    pub fn into_raw(self) -> Result<(CUdeviceptr, usize), Rejected<Self>> {
        attempt(self, |reservation| Ok(reservation.sole()?.disown()))
    }

    /// Frees the range now, and reports errors. It gives [`InUse`](ErrorKind::InUse) while anything is mapped.
    #[doc(alias = "cuMemAddressFree")]
    pub fn free(self) -> Result<(), Rejected<Self>> {
        attempt(self, |reservation| reservation.sole()?.destroy())
    }

    fn sole(&mut self) -> Result<&mut Owned<(CUdeviceptr, usize)>> {
        Arc::get_mut(&mut self.0).ok_or_else(|| {
            Error::new(
                ErrorKind::InUse,
                "memory is still mapped in this reservation; drop its mappings first",
            )
        })
    }

    /// Another owner of the range.
    pub(super) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    /// The address of `bytes` at `offset`, if they lie in the range.
    pub(super) fn locate(&self, offset: usize, bytes: usize) -> Result<CUdeviceptr> {
        let size = self.size_bytes();
        if offset.checked_add(bytes).is_some_and(|end| end <= size) {
            return Ok(self.as_raw() + offset as u64);
        }
        Err(Error::new(
            ErrorKind::OutOfBounds,
            format_args!(
                "{bytes} bytes at offset {offset} do not fit in a reservation of {size}; reserve more"
            ),
        ))
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation")
            .field("address", &format_args!("{:#x}", self.as_raw()))
            .field("size_bytes", &self.size_bytes())
            .finish()
    }
}
