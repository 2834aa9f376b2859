//! Pinning memory that the program already has.

use super::mapped_address;
use crate::driver::retry;
use crate::error::attempt;
use crate::memory::block::layout_of;
use crate::memory::foreign::end_borrow;
use crate::memory::{Block, Pinned, Span, ViewMut, lends_host_slices, lends_views};
use crate::track::{Backing, MemoryFlags, RecordRef};
use crate::{
    AsContext, Capabilities, Context, Driver, Error, ErrorKind, Pending, Rejected, Result, sys,
};
use bytemuck::Pod;
use std::any::Any;

bitflags::bitflags! {
    /// How host memory is registered.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegisterFlags: u32 {
        /// Every context treats the memory as pinned.
        const PORTABLE = sys::CU_MEMHOSTREGISTER_PORTABLE;
        /// Kernels can reach the memory. This crate always sets it.
        const MAPPED = sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        /// The range is another device's memory, which lends no slices. Only for
        /// [`Registration::register_raw`].
        const IO_MEMORY = sys::CU_MEMHOSTREGISTER_IOMEMORY;
        /// The GPU may only read the memory, so its pages may be read-only.
        /// It needs [`Capabilities::READ_ONLY_HOST_REGISTER`].
        const READ_ONLY = sys::CU_MEMHOSTREGISTER_READ_ONLY;
    }
}

/// Host memory that is pinned while this lives; see [`register`]. Dropping it **waits for the whole device**.
///
/// ```
/// use cudamem::memory::pinned::{self, RegisterFlags};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let mut values = pinned::register(&stream, vec![0_u32; 1000], RegisterFlags::empty())?;
/// stream.fill(&mut values, 7)?;
/// assert_eq!(values.into_vec()?, [7; 1000]); // waits for the fill
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// Registering gives:
///
/// - [`Unsupported`](ErrorKind::Unsupported) without [`Capabilities::HOST_REGISTER`] and
///   [`Capabilities::MAPPED_HOST_MEMORY`], or what a flag needs;
/// - [`AlreadyRegistered`](ErrorKind::AlreadyRegistered) if the range overlaps a registered one;
/// - [`InvalidArgument`](ErrorKind::InvalidArgument) if the driver cannot pin such memory, or for
///   [`IO_MEMORY`](RegisterFlags::IO_MEMORY) anywhere but in [`register_raw`](Self::register_raw);
/// - [`OutOfMemory`](ErrorKind::OutOfMemory) or [`Io`](ErrorKind::Io) if the system will not lock that much.
///
/// Ending a registration, or giving it up, gives [`InUse`](ErrorKind::InUse) while a graph holds the memory.
#[must_use = "the memory is pinned only while this lives"]
pub struct Registration<T: Pod> {
    span: Span<T, Pinned>,
}

lends_views!([T: Pod] Registration<T>, T, Pinned, span);
lends_host_slices!([T: Pod] Registration<T>, T);

/// Pins the elements of a `Vec` or `Box<[T]>` where they are, without copying them.
/// [`Registration::into_vec`] gives them back.
///
/// After an [error](Registration#errors), the [`Rejected`] has them.
#[doc(alias = "cuMemHostRegister", alias = "cudaHostRegister")]
pub fn register<T: Pod + Send + Sync>(
    context: &impl AsContext,
    values: impl Into<Vec<T>>,
    flags: RegisterFlags,
) -> Result<Registration<T>, Rejected<Vec<T>>> {
    let mut values = values.into();
    let (start, len) = (values.as_mut_ptr(), values.len());
    // SAFETY: the registration is given the vector below, and does not touch it until it ends.
    let registered = refuse_io(flags).and_then(|()| unsafe {
        Registration::start(context, start, len, flags, MemoryFlags::empty())
    });
    match registered {
        Ok(registration) => Ok(registration.keeping(values)),
        Err(error) => Err(Rejected::new(values, error)),
    }
}

/// Pins `values` while `work` runs, and then waits for the GPU to finish with them.
///
/// If that wait fails and the context is not known to be lost, the process aborts.
///
/// It gives the error of `work`, or one of [registering](Registration#errors). A graph cannot keep the view.
pub fn register_scoped<T: Pod, R>(
    context: &impl AsContext,
    values: &mut [T],
    flags: RegisterFlags,
    work: impl FnOnce(ViewMut<'_, T, Pinned>) -> Result<R>,
) -> Result<R> {
    refuse_io(flags)?;
    // Declared first, so that it is dropped after the registration.
    let _scope;
    // SAFETY: the registration never leaves this function, and waits for the GPU as it ends.
    let mut registration = unsafe {
        Registration::start(
            context,
            values.as_mut_ptr(),
            values.len(),
            flags,
            MemoryFlags::SCOPED,
        )
    }?;
    _scope =
        (registration.size_bytes() != 0).then(|| Scope(registration.context().driver().clone()));
    let result = work(registration.view_mut())?;
    registration.unregister()?;
    Ok(result)
}

/// Aborts if a scoped registration ends while the process is exiting. The registration can no longer wait then,
/// so the caller would get its slice back while the GPU may still be using it.
struct Scope(Driver);

impl Drop for Scope {
    fn drop(&mut self) {
        if let Err(error) = self.0.check_usable()
            && error.kind() == ErrorKind::Exiting
        {
            crate::stream::abort(&error);
        }
    }
}

fn refuse_io(flags: RegisterFlags) -> Result<()> {
    if flags.contains(RegisterFlags::IO_MEMORY) {
        return Err(Error::invalid(
            "ordinary memory is not I/O memory; use `Registration::register_raw` for that",
        ));
    }
    Ok(())
}

impl<T: Pod> Registration<T> {
    /// Pins `len` elements at `start`, such as a mapped file, and keeps `owner` until they are unpinned.
    ///
    /// # Safety
    ///
    /// The elements must be initialised, and stay valid while `owner` lives. Nothing else may
    /// write them, or read them while the registration writes. If their pages are read-only,
    /// `flags` must say so, and the registration's `write` methods must not be called.
    pub unsafe fn register_raw(
        context: &impl AsContext,
        start: *mut T,
        len: usize,
        flags: RegisterFlags,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(
            unsafe { Self::start(context, start, len, flags, MemoryFlags::empty()) }?
                .keeping(owner),
        )
    }

    /// Takes over a registration that the driver already has, to end it on drop.
    ///
    /// It gives [`OutOfBounds`](ErrorKind::OutOfBounds) if the block is too small, and
    /// [`Misaligned`](ErrorKind::Misaligned) if its addresses do not suit `T`.
    ///
    /// # Safety
    ///
    /// `block` must be exactly a range registered in `context`, with both its addresses and its
    /// pending work. It must stay valid until it is unregistered, as for [`register_raw`](Self::register_raw).
    pub unsafe fn from_raw(context: &Context, block: Block, len: usize) -> Result<Self> {
        block.check_holds(layout_of::<T>(len)?)?;
        // SAFETY: the caller's promise, and the check above.
        Ok(unsafe { Self::adopt(context, block, len) })
    }

    /// Leaves the memory registered, and leaks whatever owns it. The caller unregisters it after
    /// the block's pending work.
    pub fn into_raw(self) -> Result<Block, Rejected<Self>> {
        attempt(self, |registration| {
            let memory = &mut registration.span.memory;
            let extent = *memory.extent();
            // SAFETY: the registration is dropped on success.
            let pending = unsafe { memory.disown() }?;
            std::mem::forget(memory.backing_mut::<Registered>()?.owner.take());
            Ok(Block {
                extent,
                tag: 0,
                pending,
            })
        })
    }

    /// Waits for the GPU, unpins the memory and drops its owner, as dropping would, but reports errors.
    #[doc(alias = "cuMemHostUnregister", alias = "cudaHostUnregister")]
    pub fn unregister(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the registration is dropped on success.
        attempt(self, |registration| unsafe {
            registration.span.memory.release(None)
        })
    }

    /// Waits for the GPU, unpins the memory and gives back what [`register`] took.
    ///
    /// A registration that was made in another way gives [`InvalidArgument`](ErrorKind::InvalidArgument).
    pub fn into_vec(self) -> Result<Vec<T>, Rejected<Self>> {
        attempt(self, |registration| {
            let memory = &mut registration.span.memory;
            let not_a_vector =
                || Error::invalid("this registration was not made by `register`; use `unregister`");
            if !memory
                .backing_mut::<Registered>()?
                .owner
                .as_ref()
                .is_some_and(|owner| owner.is::<Vec<T>>())
            {
                return Err(not_a_vector());
            }
            // SAFETY: the registration is dropped on success.
            unsafe { memory.release(None) }?;
            let owner = memory.backing_mut::<Registered>()?.owner.take();
            Ok(*owner
                .and_then(|owner| owner.downcast().ok())
                .ok_or_else(not_a_vector)?)
        })
    }

    /// # Safety
    ///
    /// The elements must be initialised, and be the registration's alone until it has ended.
    unsafe fn start(
        context: &impl AsContext,
        start: *mut T,
        len: usize,
        flags: RegisterFlags,
        memory_flags: MemoryFlags,
    ) -> Result<Self> {
        let layout = layout_of::<T>(len)?;
        let context = context.as_context()?;
        context.require(Capabilities::HOST_REGISTER | Capabilities::MAPPED_HOST_MEMORY)?;
        let mut block = Block::new(0, layout.size()).with_host_ptr(start.cast());
        block.check_holds(layout)?;
        block.extent.flags = memory_flags;
        block.extent.flags.set(
            MemoryFlags::NO_SLICES,
            flags.contains(RegisterFlags::IO_MEMORY),
        );
        if flags.contains(RegisterFlags::READ_ONLY) {
            context.require(Capabilities::READ_ONLY_HOST_REGISTER)?;
            block.extent.flags |= MemoryFlags::READ_ONLY;
        }
        if layout.size() != 0 {
            let (host, flags) = (start.cast(), (flags | RegisterFlags::MAPPED).bits());
            let registered = context.call(|driver| {
                // SAFETY: the caller keeps the range valid.
                unsafe { driver.mem_host_register(host, layout.size(), flags) }?;
                // SAFETY: nothing has used the registration.
                mapped_address(driver, host)
                    .inspect_err(|_| drop(retry(|| unsafe { driver.mem_host_unregister(host) })))
            });
            block.extent.address = registered.map_err(|error| match error.kind() {
                ErrorKind::InvalidArgument => error
                    .context("the range must be ordinary, writable memory that is not pinned yet"),
                _ => error,
            })?;
        }
        // SAFETY: the block is now registered, and the caller's promise keeps it valid.
        Ok(unsafe { Self::adopt(context, block, len) })
    }

    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw), and `block` must hold `len` elements.
    unsafe fn adopt(context: &Context, block: Block, len: usize) -> Self {
        let backing = Registered {
            context: context.clone(),
            host: (block.size() != 0).then_some(block.extent.host),
            scoped: block.extent.flags.contains(MemoryFlags::SCOPED),
            owner: None,
        };
        // SAFETY: the caller's promise.
        let span = unsafe {
            Span::new(
                RecordRef::new(block.extent, block.pending(), backing),
                0,
                len,
            )
        };
        Self { span }
    }

    fn keeping(mut self, owner: impl Send + Sync + 'static) -> Self {
        match self.span.memory.backing_mut::<Registered>() {
            Ok(backing) => backing.owner = Some(Box::new(owner)),
            // This fails only in a forked child or at exit, where just an empty range can have been registered.
            Err(_) => std::mem::forget(owner),
        }
        self
    }
}

struct Registered {
    context: Context,
    /// None for an empty range, which the driver never saw.
    host: Option<usize>,
    scoped: bool,
    owner: Option<Box<dyn Any + Send + Sync>>,
}

impl Backing for Registered {
    fn context(&self) -> &Context {
        &self.context
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        let Some(host) = self.host else {
            return Ok(());
        };
        let waited = match self.scoped {
            true => end_borrow(&self.context, &pending),
            false => pending.wait(),
        };
        // Unregister even after `ContextLost`. The lost context may be another one that used the memory, and
        // ours must not keep pages pinned that their owner is about to free.
        if waited
            .as_ref()
            .is_err_and(|error| error.kind() != ErrorKind::ContextLost)
        {
            return waited;
        }
        let host = std::ptr::with_exposed_provenance_mut(host);
        // SAFETY: we registered this address, and the GPU is done with it.
        (self.context).call(|driver| unsafe { driver.mem_host_unregister(host) })?;
        // If the wait failed, its error is returned and the caller may retry, which must not unregister twice.
        self.host = None;
        waited
    }
}
