//! The decompression engine.

use crate::sim::prelude::*;
use miniz_oxide::inflate::decompress_slice_iter_to_slice;

/// Decodes its input into its output, and returns the length. None if the input is malformed or
/// does not fit.
type Decoder = fn(&[u8], &mut [u8]) -> Option<usize>;

fn deflate(input: &[u8], output: &mut [u8]) -> Option<usize> {
    let (has_zlib_header, ignores_checksum) = (false, true);
    let input = std::iter::once(input);
    decompress_slice_iter_to_slice(output, input, has_zlib_header, ignores_checksum).ok()
}

fn lz4(input: &[u8], output: &mut [u8]) -> Option<usize> {
    lz4_flex::block::decompress_into(input, output).ok()
}

fn snappy(input: &[u8], output: &mut [u8]) -> Option<usize> {
    snap::raw::Decoder::new().decompress(input, output).ok()
}

struct Decompress {
    decode: Decoder,
    source: Region,
    destination: Region,
    written: Region,
}

impl Operation for Decompress {
    fn name(&self) -> &'static str {
        "a decompression"
    }

    fn accesses(&self) -> Vec<Access> {
        [
            self.source.accesses(false),
            self.destination.accesses(true),
            self.written.accesses(true),
        ]
        .concat()
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        let mut input = vec![0; self.source.bytes()];
        // SAFETY: the vector is as long as the region.
        unsafe { self.source.read_into(input.as_mut_ptr()) };
        let mut output = vec![0; self.destination.bytes()];
        let Some(length) = (self.decode)(&input, &mut output) else {
            let at = self.source.spans[0].address();
            let detail =
                format!("the compressed data at {at:#x} is malformed or overruns its destination");
            call.report(FaultKind::IllegalAccess, detail);
            call.lose_context(point.context, CUDA_ERROR_ILLEGAL_ADDRESS);
            return Progress::Done;
        };
        output.truncate(length);
        // SAFETY: each source is as long as its region.
        unsafe {
            self.destination
                .slice(0..output.len())
                .write_from(output.as_ptr());
            self.written
                .write_from((output.len() as u32).to_ne_bytes().as_ptr());
        }
        Progress::Done
    }
}

impl State {
    fn prepare_decompress(
        &mut self,
        job: &CUmemDecompressParams,
        context: Id,
    ) -> Outcome<Decompress> {
        let most =
            self.profile
                .hardware(CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH) as usize;
        require(job.padding == [0; 20] && job.srcNumBytes.max(job.dstNumBytes) <= most)?;
        let decode = match job.algo {
            CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE => deflate,
            CU_MEM_DECOMPRESS_ALGORITHM_SNAPPY => snappy,
            CU_MEM_DECOMPRESS_ALGORITHM_LZ4 => lz4,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        require(job.dstActBytes.is_aligned())?;
        // Without the optional length, the output may run to the end of the allocation.
        let room = match (job.dstNumBytes, self.memory.find(job.dst.addr() as u64)) {
            (0, Some(allocation)) => most.min(allocation.end() as usize - job.dst.addr()),
            (bytes, _) => bytes,
        };
        let mut region = |address: usize, bytes, writes| {
            let region = self.region(address as u64, bytes, "a decompression")?;
            let capable = self.pointer_attribute(
                CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE,
                address as u64,
            )?;
            require(capable != 0 && self.can_reach(&region, context, writes)).map(|()| region)
        };
        Ok(Decompress {
            decode,
            source: region(job.src.addr(), job.srcNumBytes, false)?,
            destination: region(job.dst.addr(), room, true)?,
            written: region(job.dstActBytes.addr(), 4, true)?,
        })
    }
}

impl Call<'_> {
    pub fn mem_batch_decompress_async(
        &mut self,
        jobs: Pointer<CUmemDecompressParams>,
        count: usize,
        flags: c_uint,
        failed: Pointer<usize>,
        stream: Id,
    ) -> Outcome {
        let stream = self.stream(stream)?;
        let context = self.context_of(stream)?;
        // The caller need not ask for the index of the job that failed, so a null pointer is no error.
        let blame = |index| _ = failed.write(index);
        blame(usize::MAX);
        self.require_feature(CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK)?;
        require(flags == 0)?;
        let mut operations = Vec::new();
        for (index, job) in jobs.read_many(count)?.iter().enumerate() {
            operations.push(
                self.prepare_decompress(job, context)
                    .inspect_err(|_| blame(index))?,
            );
        }
        operations
            .into_iter()
            .try_for_each(|operation| self.submit(stream, Arc::new(operation)).map(drop))
    }
}
