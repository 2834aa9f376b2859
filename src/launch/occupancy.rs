//! How much of a kernel fits on a device at once.

use super::Kernel;
use crate::driver::output;
use crate::{Error, Result, sys};

bitflags::bitflags! {
    /// What an occupancy query assumes.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[doc(alias = "CUoccupancy_flags")]
    pub struct OccupancyFlags: u32 {
        /// The kernel keeps its caching of global loads, even if no block then fits.
        const KEEP_CACHING = sys::CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE;
    }
}

fn positive(what: &str, count: u32) -> Result<i32> {
    let fitting = i32::try_from(count).ok().filter(|&count| count > 0);
    fitting.ok_or_else(|| Error::invalid(format_args!("no launch has {count} {what}")))
}

impl Kernel {
    /// The smallest launch that fills the device, as a count of blocks and of threads in each,
    /// when each block takes `shared_memory` bytes of dynamic shared memory.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    pub fn full_occupancy(&self, shared_memory: u32) -> Result<(u32, u32)> {
        let (mut blocks, mut threads, shared) = (0, 0, shared_memory as usize);
        // SAFETY: the kernel is loaded, and the call writes two integers.
        self.call(|driver, raw| unsafe {
            driver.occupancy_max_potential_block_size(
                &mut blocks,
                &mut threads,
                raw,
                None,
                shared,
                0,
            )
        })?;
        Ok((blocks as u32, threads as u32))
    }

    /// As [`full_occupancy`](Self::full_occupancy), with at most `max_threads` in a block.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSizeWithFlags")]
    pub fn full_occupancy_with(
        &self,
        shared_memory: u32,
        max_threads: u32,
        flags: OccupancyFlags,
    ) -> Result<(u32, u32)> {
        let (mut blocks, mut threads, shared) = (0, 0, shared_memory as usize);
        let most = positive("threads in a block", max_threads.min(i32::MAX as u32))?;
        // SAFETY: the kernel is loaded, and the call writes two integers.
        self.call(|driver, raw| unsafe {
            driver.occupancy_max_potential_block_size_with_flags(
                &mut blocks,
                &mut threads,
                raw,
                None,
                shared,
                most,
                flags.bits(),
            )
        })?;
        Ok((blocks as u32, threads as u32))
    }

    /// How many blocks of `threads`, with `shared_memory` dynamic bytes each, one multiprocessor runs
    /// at once. It is 0 if such a block cannot run.
    #[doc(
        alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor",
        alias = "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
    )]
    pub fn resident_blocks(
        &self,
        threads: u32,
        shared_memory: u32,
        flags: OccupancyFlags,
    ) -> Result<u32> {
        let (threads, shared) = (
            positive("threads in a block", threads)?,
            shared_memory as usize,
        );
        let blocks = self.call(|driver, raw| {
            // SAFETY: the kernel is loaded, and the call writes one integer.
            output(|blocks| unsafe {
                driver.occupancy_max_active_blocks_per_multiprocessor_with_flags(
                    blocks,
                    raw,
                    threads,
                    shared,
                    flags.bits(),
                )
            })
        })?;
        Ok(blocks as u32)
    }

    /// The bytes of dynamic shared memory that each block of `threads` can have, if a multiprocessor is
    /// to run `blocks` of them at once.
    #[doc(alias = "cuOccupancyAvailableDynamicSMemPerBlock")]
    pub fn available_shared_memory(&self, blocks: u32, threads: u32) -> Result<u32> {
        let (blocks, threads) = (
            positive("blocks", blocks)?,
            positive("threads in a block", threads)?,
        );
        let bytes = self.call(|driver, raw| {
            // SAFETY: the kernel is loaded, and the call writes one size.
            output(|bytes| unsafe {
                driver.occupancy_available_dynamic_smem_per_block(bytes, raw, blocks, threads)
            })
        });
        bytes.map(|bytes| bytes as u32).map_err(|error| {
            error.context(format_args!(
                "fitting {blocks} blocks of {threads} threads on a multiprocessor"
            ))
        })
    }
}
