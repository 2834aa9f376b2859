//! Many writes and waits in one driver call.

use super::{Condition, Flag, Reduction, Value, has_second_abi};
use crate::memory::Kind;
use crate::sys::{self, CUstreamBatchMemOpParams};
use crate::track::{Access, Region};
use crate::{Capabilities, Driver, Result, Stream};
use std::fmt;

/// To whom a [barrier](Batch::barrier) makes earlier writes visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum BarrierScope {
    /// The host and every device.
    System = sys::CU_STREAM_MEMORY_BARRIER_TYPE_SYS,
    /// The stream's own device.
    Device = sys::CU_STREAM_MEMORY_BARRIER_TYPE_GPU,
}

/// Writes, waits, reductions and barriers that run in order; see [`Stream::value_batch`].
///
/// ```
/// use cudamem::memory::stream_ops::{Batch, Condition, Flag};
/// # let gpu = cudamem::Driver::from_env()?.device(0)?;
/// # if gpu.require(cudamem::Capabilities::STREAM_MEMORY_OPS).is_err() { return Ok(()) }
/// # let stream = gpu.stream()?;
/// let (request, reply) = (Flag::pinned(&gpu, 0_u32)?, Flag::pinned(&gpu, 0_u32)?);
/// stream.value_batch(Batch::new().wait(&request, Condition::Equal(1)).write(&reply, 42))?;
/// request.set(1)?;
/// stream.synchronize()?;
/// assert_eq!(reply.get()?, 42);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
pub struct Batch<'a> {
    pub(crate) operations: Vec<CUstreamBatchMemOpParams>,
    regions: Vec<Region<'a>>,
    pub(crate) needs: Capabilities,
    waits: bool,
}

impl<'a> Batch<'a> {
    /// The most operations that the driver takes at once.
    pub(crate) const MOST_AT_ONCE: usize = 255;

    /// A batch without operations.
    pub fn new() -> Self {
        Self {
            operations: Vec::new(),
            regions: Vec::new(),
            needs: Capabilities::STREAM_MEMORY_OPS,
            waits: false,
        }
    }

    /// Adds what [`Stream::write_value`] does.
    pub fn write<V: Value, K: Kind>(&mut self, flag: &'a Flag<V, K>, value: V) -> &mut Self {
        self.needs |= V::NEEDS;
        let kinds = [
            sys::CU_STREAM_MEM_OP_WRITE_VALUE_32,
            sys::CU_STREAM_MEM_OP_WRITE_VALUE_64,
        ];
        self.push(
            kinds,
            flag.region(),
            (value, sys::CU_STREAM_WRITE_VALUE_DEFAULT),
        )
    }

    /// Adds what [`Stream::wait_value`] does.
    pub fn wait<V: Value, K: Kind>(
        &mut self,
        flag: &'a Flag<V, K>,
        condition: Condition<V>,
    ) -> &mut Self {
        self.needs |= condition.needs();
        self.waits = true;
        let kinds = [
            sys::CU_STREAM_MEM_OP_WAIT_VALUE_32,
            sys::CU_STREAM_MEM_OP_WAIT_VALUE_64,
        ];
        self.push(kinds, flag.region(), condition.to_raw())
    }

    /// Adds a change to `flag` that is atomic among the streams of one device. With the host or
    /// another device it is atomic only if their link has such operations.
    ///
    /// It needs [`Capabilities::STREAM_REDUCTIONS`], and what [`write`](Self::write) needs.
    #[doc(alias = "CU_STREAM_MEM_OP_ATOMIC_REDUCTION")]
    pub fn reduce<V: Value, K: Kind>(
        &mut self,
        flag: &'a Flag<V, K>,
        reduction: Reduction<V>,
    ) -> &mut Self {
        self.needs |= V::NEEDS | Capabilities::STREAM_REDUCTIONS;
        let (value, kind) = reduction.to_raw();
        let mut operation = CUstreamBatchMemOpParams { pad: [0; 6] };
        operation.atomicReduction.operation = sys::CU_STREAM_MEM_OP_ATOMIC_REDUCTION;
        operation.atomicReduction.reductionOp = kind;
        operation.atomicReduction.dataType = match size_of::<V>() {
            4 => sys::CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_32,
            _ => sys::CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_64,
        };
        operation.atomicReduction.address = flag.as_raw();
        operation.atomicReduction.value = value.into();
        self.operations.push(operation);
        self.regions.push(flag.region());
        self
    }

    /// Adds a step that makes the stream's earlier writes visible within `scope` before later ones.
    /// Each [`write`](Self::write) has one in front already. It needs
    /// [`Capabilities::STREAM_BARRIERS`].
    #[doc(alias = "CU_STREAM_MEM_OP_BARRIER")]
    pub fn barrier(&mut self, scope: BarrierScope) -> &mut Self {
        self.needs |= Capabilities::STREAM_BARRIERS;
        let mut barrier = CUstreamBatchMemOpParams { pad: [0; 6] };
        barrier.memoryBarrier.operation = sys::CU_STREAM_MEM_OP_BARRIER;
        barrier.memoryBarrier.flags = scope as u32;
        self.operations.push(barrier);
        self
    }

    /// Adds a step after which the device sees what other hardware, such as a network card, wrote
    /// to it before. It needs [`Capabilities::FLUSH_REMOTE_WRITES`].
    #[doc(alias = "CU_STREAM_WAIT_VALUE_FLUSH")]
    pub fn flush_remote_writes(&mut self) -> &mut Self {
        self.needs |= Capabilities::FLUSH_REMOTE_WRITES;
        let mut flush = CUstreamBatchMemOpParams { pad: [0; 6] };
        flush.operation = sys::CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES;
        self.operations.push(flush);
        self
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.operations.len()
    }

    /// Whether there are no operations.
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// The flags, which must exist while the batch runs.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (Region<'a>, Access)> {
        self.regions.iter().map(|&region| (region, Access::Keep))
    }

    fn push<V: Value>(
        &mut self,
        [narrow, wide]: [u32; 2],
        region: Region<'a>,
        (value, flags): (V, u32),
    ) -> &mut Self {
        let mut operation = CUstreamBatchMemOpParams { pad: [0; 6] };
        // Writes have the layout of waits, and a 32-bit value is the low half of a 64-bit one.
        operation.waitValue.operation = if size_of::<V>() == 4 { narrow } else { wide };
        operation.waitValue.address = region.address();
        operation.waitValue.__bindgen_anon_1.value64 = value.into();
        operation.waitValue.flags = flags;
        self.operations.push(operation);
        self.regions.push(region);
        self
    }
}

impl Default for Batch<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish()
    }
}

impl Stream {
    /// Queues the operations of `batch` in order, with one driver call for every 255. See
    /// [`stream_ops`](super#waiting) for waiting and errors.
    #[doc(alias = "cuStreamBatchMemOp")]
    pub fn value_batch(&self, batch: &Batch<'_>) -> Result<()> {
        self.context().require(batch.needs)?;
        if batch.waits {
            self.record_before_wait()?;
        }
        self.submit(|q| {
            for (region, access) in batch.uses() {
                q.access(region, access)?;
            }
            batch
                .operations
                .chunks(Batch::MOST_AT_ONCE)
                .try_for_each(|part| {
                    // The driver may write to the list.
                    let mut part = part.to_vec();
                    q.call_once(|driver, stream| {
                        let call = match has_second_abi(driver) {
                            true => Driver::stream_batch_mem_op_v2,
                            false => Driver::stream_batch_mem_op,
                        };
                        // SAFETY: the list is that long, and its flags are kept alive by their stamps.
                        unsafe { call(driver, stream, part.len() as u32, part.as_mut_ptr(), 0) }
                    })
                })
        })
    }
}
