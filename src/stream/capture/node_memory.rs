//! The driver's allocation and free nodes, as a capture makes them.

use super::use_log::at_addresses;
use super::{Capturing, Recording};
use crate::driver::output;
use crate::stream::order::Mode;
use crate::{Context, Error, ErrorKind, Result};

/// An allocation node that has no free node yet.
#[derive(Clone, Copy)]
pub(super) struct NodeMemory {
    end: u64,
    branch: usize,
}

impl Capturing<'_> {
    /// Adds a node that allocates `bytes`. Returns the address, and the number of the capture.
    pub(crate) fn allocate_by_node(&self, bytes: usize) -> Result<(u64, u64)> {
        let stream = self.stream;
        if stream.state.raw.mode == Mode::LentInCapture {
            return Err(Error::new(
                ErrorKind::Capture,
                "a free node cannot be added to a lent stream later; use an allocator with graph pools",
            ));
        }
        let mut state = self.recording.lock();
        let branch = state.branches.of(stream.state);
        let address = stream.call(|driver, stream| {
            // SAFETY: the stream is alive, and the call writes one address.
            output(|address| unsafe { driver.mem_alloc_async(address, bytes, stream) })
        })?;
        let (end, point) = (address + bytes as u64, state.branches.note_work(branch));
        state.uses.add(at_addresses(address..end), point, true);
        state
            .node_memory
            .insert(address, NodeMemory { end, branch });
        state.accesses.facts.allocates = true;
        Ok((address, self.recording.number))
    }
}

impl Recording {
    /// Adds a node that frees the allocation with `address` in it, after all its captured uses. It does
    /// nothing once the capture with that `number` is over.
    ///
    /// # Safety
    ///
    /// No later work may use the memory.
    pub(crate) unsafe fn free_by_node(context: &Context, number: u64, address: u64) -> Result<()> {
        context.driver().check_usable()?;
        let Some(recording) = Self::with_number(context, number) else {
            return Ok(());
        };
        let _relaxed = context.driver().relaxed()?;
        let mut state = recording.lock();
        let Some((&start, &memory)) = state.node_memory.range(..=address).next_back() else {
            return Ok(());
        };
        let uses = state.uses.conflicts(&at_addresses(start..memory.end), true);
        let follows_all =
            |&branch: &usize| uses.iter().all(|&it| state.branches.follows(branch, it));
        // We do not see another library's joins, after which its other streams may take no more work.
        let last_users = uses
            .iter()
            .map(|point| point.branch)
            .filter(|_| recording.foreign.is_none());
        let branch = [memory.branch]
            .into_iter()
            .chain(last_users)
            .find(follows_all);
        let branch = branch.unwrap_or(memory.branch);
        state.branches.reach(branch, |branches| {
            (uses.iter()).try_for_each(|&point| branches.follow(branch, point))?;
            // SAFETY: the stream follows all the uses, and the allocation is of this graph.
            branches.call(branch, |driver, stream| unsafe {
                driver.mem_free_async(start, stream)
            })
        })?;
        state.node_memory.remove(&start);
        Ok(())
    }
}
