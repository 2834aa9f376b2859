//! Writing and waiting for values on a stream.

use crate::sim::prelude::*;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

const MOST_IN_BATCH: usize = 255;

/// One write, wait or reduction. A batch is several of these, in order.
pub(crate) struct ValueOperation {
    word: Span,
    value: u64,
    /// The comparison that a wait makes. `None` for a write or reduction.
    condition: Option<c_uint>,
    reduction: Option<CUstreamAtomicReductionOpType>,
}

impl ValueOperation {
    /// Reads the word, after replacing it if there is a `new` value.
    fn touch(&self, new: Option<u64>) -> u64 {
        let at = if new.is_some() {
            self.word.writable()
        } else {
            self.word.readable()
        };
        if self.word.bytes == 4 {
            // SAFETY: the word is in bounds and aligned, and the host uses it only atomically.
            let word = unsafe { AtomicU32::from_ptr(at.cast()) };
            new.inspect(|&new| word.store(new as u32, SeqCst));
            return word.load(SeqCst).into();
        }
        // SAFETY: as above.
        let word = unsafe { AtomicU64::from_ptr(at.cast()) };
        new.inspect(|&new| word.store(new, SeqCst));
        word.load(SeqCst)
    }

    fn reduce(&self, kind: CUstreamAtomicReductionOpType) {
        let at = self.word.writable();
        macro_rules! reduce {
            ($atomic:ident, $value:expr) => {{
                // SAFETY: as in `touch`.
                let word = unsafe { $atomic::from_ptr(at.cast()) };
                match kind {
                    CU_STREAM_ATOMIC_REDUCTION_OP_ADD => word.fetch_add($value, SeqCst),
                    CU_STREAM_ATOMIC_REDUCTION_OP_AND => word.fetch_and($value, SeqCst),
                    _ => word.fetch_or($value, SeqCst),
                };
            }};
        }
        match self.word.bytes {
            4 => reduce!(AtomicU32, self.value as u32),
            _ => reduce!(AtomicU64, self.value),
        }
    }

    fn holds(&self, condition: c_uint) -> bool {
        let (found, unused_bits) = (self.touch(None), 64 - 8 * self.word.bytes);
        match condition {
            CU_STREAM_WAIT_VALUE_GEQ => (found.wrapping_sub(self.value) << unused_bits) as i64 >= 0,
            CU_STREAM_WAIT_VALUE_EQ => found == self.value,
            CU_STREAM_WAIT_VALUE_AND => found & self.value != 0,
            _ => !(found | self.value) << unused_bits != 0,
        }
    }
}

impl Operation for ValueOperation {
    fn name(&self) -> &'static str {
        match self.condition {
            Some(_) => "a wait for a value",
            None if self.reduction.is_some() => "a reduction of a value",
            None => "a write of a value",
        }
    }

    /// Writes, waits and reductions are atomic and cannot race with each other, so all count as reads.
    fn accesses(&self) -> Vec<Access> {
        vec![Access {
            span: self.word.clone(),
            writes: false,
        }]
    }

    fn remapped(&self, state: &State) -> Option<Arc<dyn Operation>> {
        let word = Region {
            spans: [self.word.clone()].into(),
        };
        Some(Arc::new(Self {
            word: word.remapped(state).spans.remove(0),
            ..*self
        }))
    }

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        match self.condition {
            Some(condition) if !self.holds(condition) => return Progress::Blocked,
            Some(_) => {}
            None => match self.reduction {
                Some(kind) => self.reduce(kind),
                None => _ = self.touch(Some(self.value)),
            },
        }
        Progress::Done
    }
}

impl State {
    fn needs(&self, attribute: CUdevice_attribute) -> Outcome {
        (self.profile.hardware(attribute) != 0)
            .then_some(())
            .ok_or(CUDA_ERROR_NOT_SUPPORTED)
    }

    fn prepare_value(
        &mut self,
        (address, bytes, value, flags): (u64, usize, u64, c_uint),
        waits: bool,
        context: Id,
    ) -> Outcome<ValueOperation> {
        let condition = flags & !CU_STREAM_WAIT_VALUE_FLUSH;
        require(if waits {
            condition <= CU_STREAM_WAIT_VALUE_NOR
        } else {
            flags <= 1
        })?;
        if condition != flags {
            self.needs(CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES)?;
        }
        require(address.is_multiple_of(bytes as u64))?;
        let mut region = self.region(address, bytes, "a stream memory operation")?;
        require(self.can_reach(&region, context, !waits))?;
        require(region.spans[0].allocation.pool.is_none())?;
        Ok(ValueOperation {
            word: region.spans.remove(0),
            value,
            condition: waits.then_some(condition),
            reduction: None,
        })
    }

    fn prepare_reduction(
        &mut self,
        reduction: CUstreamBatchMemOpParams_union_CUstreamMemOpAtomicReductionParams_st,
        context: Id,
    ) -> Outcome<ValueOperation> {
        self.require_version(13_010)?;
        self.needs(CU_DEVICE_ATTRIBUTE_ATOMIC_REDUCTION_SUPPORTED)?;
        let known = [
            CU_STREAM_ATOMIC_REDUCTION_OP_ADD,
            CU_STREAM_ATOMIC_REDUCTION_OP_AND,
            CU_STREAM_ATOMIC_REDUCTION_OP_OR,
        ];
        require(reduction.flags == 0 && known.contains(&reduction.reductionOp))?;
        let bytes = match reduction.dataType {
            CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_32 => 4,
            CU_STREAM_ATOMIC_REDUCTION_UNSIGNED_64 => 8,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        let word = (reduction.address, bytes, reduction.value, 0);
        Ok(ValueOperation {
            reduction: Some(reduction.reductionOp),
            ..self.prepare_value(word, false, context)?
        })
    }

    /// Checks a batch for a stream of `context`. The results are to run in order.
    pub fn prepare_value_operations(
        &mut self,
        batch: &[CUstreamBatchMemOpParams],
        context: Id,
    ) -> Outcome<Vec<ValueOperation>> {
        require((1..=MOST_IN_BATCH).contains(&batch.len()))?;
        let mut operations = Vec::new();
        for parameters in batch {
            // SAFETY: every member begins with the operation.
            let (bytes, waits) = match unsafe { parameters.operation } {
                CU_STREAM_MEM_OP_WAIT_VALUE_32 => (4, true),
                CU_STREAM_MEM_OP_WAIT_VALUE_64 => (8, true),
                CU_STREAM_MEM_OP_WRITE_VALUE_32 => (4, false),
                CU_STREAM_MEM_OP_WRITE_VALUE_64 => (8, false),
                CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES => {
                    self.needs(CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES)?;
                    continue;
                }
                CU_STREAM_MEM_OP_BARRIER => {
                    self.require_version(11_070)?;
                    // SAFETY: this is the member that goes with the operation.
                    let scope = unsafe { parameters.memoryBarrier.flags };
                    require(scope <= CU_STREAM_MEMORY_BARRIER_TYPE_GPU)?;
                    continue;
                }
                CU_STREAM_MEM_OP_ATOMIC_REDUCTION => {
                    // SAFETY: this is the member that goes with the operation.
                    let reduction = unsafe { parameters.atomicReduction };
                    operations.push(self.prepare_reduction(reduction, context)?);
                    continue;
                }
                _ => return Err(CUDA_ERROR_INVALID_VALUE),
            };
            // SAFETY: waits and writes have one layout, and the operation gives the value's width.
            let word = unsafe {
                let wait = parameters.waitValue;
                let value = wait.__bindgen_anon_1;
                let value = if bytes == 4 {
                    value.value.into()
                } else {
                    value.value64
                };
                (wait.address, bytes, value, wait.flags)
            };
            operations.push(self.prepare_value(word, waits, context)?);
        }
        Ok(operations)
    }
}

/// Declares the first and the `_v2` form of one call. The first works only where the system has
/// switched it on.
macro_rules! value_call {
    ($first:ident $second:ident, $type:ty, $waits:literal) => {
        pub fn $first(&mut self, stream: Id, address: u64, value: $type, flags: c_uint) -> Outcome {
            self.needs(CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1)?;
            self.$second(stream, address, value, flags)
        }

        pub fn $second(
            &mut self,
            stream: Id,
            address: u64,
            value: $type,
            flags: c_uint,
        ) -> Outcome {
            let stream = self.stream_for_launch(stream)?;
            let word = (address, size_of::<$type>(), value.into(), flags);
            let context = self.context_of(stream)?;
            let operation = self.prepare_value(word, $waits, context)?;
            self.submit(stream, Arc::new(operation)).map(drop)
        }
    };
}

impl Call<'_> {
    value_call!(stream_wait_value32 stream_wait_value32_v2, u32, true);
    value_call!(stream_wait_value64 stream_wait_value64_v2, u64, true);
    value_call!(stream_write_value32 stream_write_value32_v2, u32, false);
    value_call!(stream_write_value64 stream_write_value64_v2, u64, false);

    pub fn stream_batch_mem_op(
        &mut self,
        stream: Id,
        count: c_uint,
        batch: Pointer<CUstreamBatchMemOpParams>,
        flags: c_uint,
    ) -> Outcome {
        self.needs(CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1)?;
        self.stream_batch_mem_op_v2(stream, count, batch, flags)
    }

    pub fn stream_batch_mem_op_v2(
        &mut self,
        stream: Id,
        count: c_uint,
        batch: Pointer<CUstreamBatchMemOpParams>,
        flags: c_uint,
    ) -> Outcome {
        let stream = self.stream_for_launch(stream)?;
        require(flags == 0)?;
        let context = self.context_of(stream)?;
        for operation in
            self.prepare_value_operations(&batch.read_many(count as usize)?, context)?
        {
            self.submit(stream, Arc::new(operation))?;
        }
        Ok(())
    }
}
