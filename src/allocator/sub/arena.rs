//! The memory that one stream allocates from.

use super::fit::{Fit, NodeId};
use super::readiness::Readiness;
use crate::memory::Block;
use crate::{Fence, Pending, Stream, StreamId};
use std::collections::VecDeque;
use std::ops::Range;

/// A position is the number of a slab, followed by an offset of this many bits.
/// Slabs are smaller than that, so positions of two slabs never touch.
pub(super) const OFFSET_BITS: u32 = 44;

/// A freed node that stays out of the fit, because the owner would have to wait for it.
pub(super) struct Waiting {
    pub(super) node: NodeId,
    pub(super) pending: Pending,
}

/// Work that the owner queues now runs after all earlier use of the nodes that are free in `fit`.
pub(super) struct Arena {
    pub(super) fit: Fit,
    /// The owner, and any fence of it.
    owner: Option<(StreamId, Fence)>,
    /// Whether the host uses the memory too, so that even the owner's own work is worth avoiding.
    for_host: bool,
    /// Oldest first.
    pub(super) waiting: VecDeque<Waiting>,
    /// The memory behind each slab number that this arena has seen.
    slabs: Vec<Block>,
}

impl Arena {
    pub(super) fn new(for_host: bool) -> Self {
        Self {
            fit: Fit::new(),
            owner: None,
            for_host,
            waiting: VecDeque::new(),
            slabs: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn is_owned_by(&self, stream: StreamId) -> bool {
        self.owner.is_some_and(|(owner, _)| owner == stream)
    }

    /// Makes `stream`, of which `now` is a fence, the owner.
    pub(super) fn set_owner(&mut self, stream: StreamId, now: Fence) {
        let old = self.owner.replace((stream, now));
        if old.is_some_and(|(_, fence)| !fence.same_stream(now)) {
            let busy = |node| Some((node, self.fit.fence(node).filter(|f| !f.has_passed())?));
            let nodes: Vec<_> = self.fit.free_nodes().filter_map(busy).collect();
            for (node, fence) in nodes {
                self.fit.take(node, self.size(node));
                self.release(node, &fence.into());
            }
        }
    }

    #[inline]
    pub(super) fn size(&self, node: NodeId) -> u64 {
        let range = self.fit.range(node);
        range.end - range.start
    }

    /// The whole slab that `position` lies in, and the offset there.
    #[inline]
    pub(super) fn locate(&self, position: u64) -> (&Block, usize) {
        let slab = &self.slabs[(position >> OFFSET_BITS) as usize];
        (slab, (position % (1 << OFFSET_BITS)) as usize)
    }

    /// Starts to own `range`, which lies in `slab`, as free memory.
    pub(super) fn adopt(&mut self, slab: &Block, range: Range<u64>, pending: &Pending) {
        if range.is_empty() {
            return;
        }
        let number = (range.start >> OFFSET_BITS) as usize;
        if self.slabs.len() <= number {
            self.slabs.resize(number + 1, Block::new(0, 0));
        }
        self.slabs[number] = slab.clone();
        let node = self.fit.claim(range);
        self.release(node, pending);
    }

    /// Frees a taken node.
    pub(super) fn release(&mut self, node: NodeId, pending: &Pending) {
        match *pending.fences() {
            [] => self.release_after(node, None),
            [fence] => self.release_after(node, Some(fence)),
            _ => self.release_unusual(node, pending),
        }
    }

    /// As [`release`](Self::release), for the work of at most one stream.
    #[inline(always)]
    pub(super) fn release_after(&mut self, node: NodeId, fence: Option<Fence>) {
        match fence {
            Some(fence) if self.for_host || !self.is_own(fence) => {
                self.release_unusual(node, &fence.into());
            }
            _ => self.fit.free(node, fence),
        }
    }

    #[inline]
    fn is_own(&self, fence: Fence) -> bool {
        self.owner.is_some_and(|(_, own)| own.same_stream(fence))
    }

    #[inline(never)]
    fn release_unusual(&mut self, node: NodeId, pending: &Pending) {
        let pending = unfinished(pending);
        match *pending.fences() {
            [] => self.fit.free(node, None),
            [fence] if !self.for_host && self.is_own(fence) => self.fit.free(node, Some(fence)),
            _ => self.waiting.push_back(Waiting { node, pending }),
        }
    }

    /// Frees the waiting nodes that have become ready, at least until `size` can be had.
    pub(super) fn collect(&mut self, size: u64, readiness: &mut Readiness<'_>) {
        let mut skipped = Vec::new();
        while let Some(entry) = self.waiting.pop_front() {
            if readiness.allows(&entry.pending) {
                self.admit(&entry, readiness.stream());
                continue;
            }
            skipped.push(entry);
            if self.fit.find_quickly(size).is_some() {
                break;
            }
        }
        for entry in skipped.into_iter().rev() {
            self.waiting.push_front(entry);
        }
    }

    /// The work of the older half of the waiting nodes, for the owner to wait for on the GPU.
    /// Fewer would bring the next request back here; more would cost the streams their overlap.
    pub(super) fn older_half(&self) -> Pending {
        let older = self.waiting.iter().take(self.waiting.len().div_ceil(2));
        (older.flat_map(|entry| entry.pending.fences().iter().copied())).collect()
    }

    /// Frees the oldest waiting nodes, as far as the owner follows their work.
    pub(super) fn admit_oldest(&mut self, owner: &Stream) {
        while let Some(entry) = self.waiting.pop_front() {
            if !entry.pending.ready_on(owner) {
                return self.waiting.push_front(entry);
            }
            self.admit(&entry, owner);
        }
    }

    pub(super) fn waiting_bytes(&self) -> u64 {
        self.waiting.iter().map(|entry| self.size(entry.node)).sum()
    }

    /// Frees a node whose work the owner follows.
    fn admit(&mut self, entry: &Waiting, owner: &Stream) {
        let fence = match *unfinished(&entry.pending).fences() {
            [] => None,
            [fence] if self.is_own(fence) => Some(fence),
            _ => Some(owner.fence()),
        };
        self.fit.free(entry.node, fence);
    }
}

fn unfinished(pending: &Pending) -> Pending {
    let fences = pending.fences().iter().copied();
    fences.filter(|fence| !fence.has_passed()).collect()
}
