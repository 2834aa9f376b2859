//! The owner of a word that is used atomically.

use super::Value;
use crate::error::attempt;
use crate::memory::kind::Class;
use crate::memory::{Buffer, Kind, OnDevice, Pinned, View, device, pinned};
use crate::track::{Backing, MemoryFlags, RecordRef, Region};
use crate::{AsContext, Context, Error, ErrorKind, Pending, Rejected, Result};
use std::{fmt, marker::PhantomData};

/// A `u32` or `u64` that streams write and wait for. Like an atomic, it is used through `&`, and
/// its uses are not ordered with each other.
///
/// Dropping it never waits for the streams that use it: its memory stays until a synchronization finds them
/// done. Nor does it release them, so a stream that still waits for the flag, with no write queued elsewhere,
/// waits for ever. Freeing the memory may wait for the whole device, as it does for the buffer that the flag
/// was made of.
///
/// ```
/// use cudamem::memory::stream_ops::Flag;
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::STREAM_MEMORY_OPS).is_err() { return Ok(()) }
/// # let stream = gpu.stream()?;
/// let progress = Flag::on_device(&gpu, 0_u32)?;
/// stream.write_value(&progress, 3)?;
/// assert_eq!(stream.get(progress.view(), 0)?, 3);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Flag<V: Value, K: Kind = OnDevice> {
    /// Every use is recorded as a read, so uses delay the free but never wait for each other.
    memory: RecordRef,
    index: usize,
    value: PhantomData<fn() -> (V, K)>,
}

impl<V: Value> Flag<V> {
    /// Allocates a flag in device memory, and waits until it holds `value`. It can give
    /// [`OutOfMemory`](ErrorKind::OutOfMemory).
    pub fn on_device(context: &impl AsContext, value: V) -> Result<Self> {
        Ok(Self::from_buffer(device::from_slice(context, &[value])?)?.remove(0))
    }
}

impl<V: Value> Flag<V, Pinned> {
    /// Allocates a flag in pinned memory, which the host can [`set`](Self::set) and [`get`](Self::get). It
    /// can give [`OutOfMemory`](ErrorKind::OutOfMemory).
    pub fn pinned(context: &impl AsContext, value: V) -> Result<Self> {
        Ok(Self::from_buffer(pinned::from_slice(context, &[value])?)?.remove(0))
    }

    /// The value now, whatever is queued.
    ///
    /// The simulator runs work only when asked about it, so a loop that polls this should also
    /// call [`Stream::is_done`](crate::Stream::is_done), which reports a lost context too.
    pub fn get(&self) -> Result<V> {
        // SAFETY: `self` keeps the flag alive, and `from_buffer` checked that the host can reach it.
        self.host().map(|at| unsafe { V::load(at) })
    }

    /// Stores `value` now, whatever is queued.
    pub fn set(&self, value: V) -> Result<()> {
        // SAFETY: as in `get`, and `from_buffer` checked that it is writable.
        self.host().map(|at| unsafe { value.store(at) })
    }

    /// The host address. It fails in a forked child, which does not inherit pinned memory.
    fn host(&self) -> Result<*mut u8> {
        self.memory.context().driver().process().check()?;
        Ok(self.region().host())
    }
}

impl<V: Value, K: Kind> Flag<V, K> {
    /// Waits for the work on the buffer, and makes a flag of each element. They share its memory, which is
    /// much cheaper than an allocation each.
    ///
    /// Managed or read-only memory, or pinned memory without a host address, gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument); so does later work on flags in the memory of a
    /// driver's pool. A buffer that was allocated in a capture gives [`Unsupported`](ErrorKind::Unsupported).
    pub fn from_buffer(buffer: Buffer<V, K>) -> Result<Vec<Self>, Rejected<Buffer<V, K>>> {
        let mut extent = *buffer.span.memory.extent();
        let unfit = match K::CLASS {
            Class::Device => false,
            Class::Pinned => extent.host == 0 && !buffer.is_empty(),
            Class::Managed => true,
        };
        let ready = if unfit || extent.flags.contains(MemoryFlags::READ_ONLY) {
            Err(Error::invalid(
                "a flag must be in writable device memory, or in pinned memory that the host can reach",
            ))
        } else {
            let memory = &buffer.span.memory;
            (memory.check_not_born_in_capture("flags")).and_then(|()| memory.pending()?.wait())
        };
        if let Err(error) = ready {
            return Err(Rejected::new(buffer, error));
        }
        extent.flags = (extent.flags | MemoryFlags::NO_SLICES) - MemoryFlags::READS_CONFLICT;
        let (len, context) = (buffer.len(), buffer.context().clone());
        // SAFETY: the buffer keeps the extent valid, and its work is complete.
        let memory = unsafe {
            RecordRef::new(
                extent,
                &Pending::new(),
                Words {
                    buffer: Some(buffer),
                    context,
                },
            )
        };
        let flag = |index| Self {
            memory: memory.clone(),
            index,
            value: PhantomData,
        };
        Ok((0..len).map(flag).collect())
    }

    /// Gives back the whole buffer, to free it explicitly or take its raw block.
    ///
    /// It gives [`InUse`](ErrorKind::InUse) while another flag or a graph shares the buffer, or
    /// queued work uses it.
    pub fn into_buffer(self) -> Result<Buffer<V, K>, Rejected<Self>> {
        attempt(self, |flag| {
            let in_use = |message: &str| Error::new(ErrorKind::InUse, message);
            flag.memory.backing_mut::<Words<V, K>>()?;
            if !flag.memory.pending()?.is_done()? {
                return Err(in_use(
                    "a stream still uses this flag; synchronize it first",
                ));
            }
            let words = flag.memory.backing_mut::<Words<V, K>>()?;
            words
                .buffer
                .take()
                .ok_or_else(|| in_use("the flag has no buffer"))
        })
    }

    /// The flag as one element, to copy from or to pass to a kernel. It lends no slices, and work
    /// on it waits for no other. A kernel that is given it may also write it, atomically.
    pub fn view(&self) -> View<'_, V, K> {
        // SAFETY: the region is one aligned element, and the view borrows `self`.
        unsafe { View::new(self.region(), 1) }
    }

    /// The device address, without any ordering.
    pub fn as_raw(&self) -> crate::sys::CUdeviceptr {
        self.region().address()
    }

    pub(super) fn region(&self) -> Region<'_> {
        Region::new(&self.memory, self.index * size_of::<V>(), size_of::<V>())
    }
}

impl<V: Value, K: Kind> fmt::Debug for Flag<V, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Flag({:#x})", self.as_raw())
    }
}

struct Words<V: Value, K: Kind> {
    buffer: Option<Buffer<V, K>>,
    context: Context,
}

impl<V: Value, K: Kind> Backing for Words<V, K> {
    fn context(&self) -> &Context {
        &self.context
    }

    /// A stream may wait for the flag for ever, so the free is put off rather than wait for that stream.
    fn can_release_now(&self, pending: &Pending) -> Result<bool> {
        Ok(self.buffer.is_none() || pending.is_done()?)
    }

    unsafe fn release(&mut self, _: Pending) -> Result<()> {
        self.buffer = None;
        Ok(())
    }
}
