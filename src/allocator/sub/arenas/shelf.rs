//! The memory of one zone that one stream allocates from.

use super::fit::{Fit, NodeId};
use super::roster::{Offer, Roster, class_of};
use crate::allocator::sub::central::State;
use crate::allocator::sub::position::{MIB, Zone, len};
use crate::allocator::sub::readiness::{Readiness, unfinished};
use crate::{Fence, Pending};
use std::collections::VecDeque;
use std::ops::Range;

/// What a stream keeps from the start, in each zone. Taking it would cost more than it is worth.
const LEAST_WORKING_SET: [u64; 2] = [MIB / 4, 0];
/// A working set grows to this, or to a quarter of what is in use. Beyond that, idle memory is shared.
const LARGEST_WORKING_SET: u64 = 64 * MIB;

/// A freed node that stays out of the fit, because the owner would have to wait for it.
struct Waiting {
    node: NodeId,
    pending: Pending,
}

/// A fence of the stream that owns the shelf, whose own work needs no wait. None if the host uses the memory
/// too, since the host would wait even for that work.
pub(super) type Own = Option<Fence>;

/// Work that the owner queues now runs after all earlier use of the nodes that are free in `fit`.
#[derive(Default)]
#[repr(C)]
pub(super) struct Shelf {
    /// The bytes that are free or waiting.
    pub(super) spare: u64,
    /// With more spare bytes than this, the offer is out of date.
    pub(super) offered_up_to: u64,
    pub(super) has_freed: bool,
    /// How many more requests go through the central index. While that has many of the shelf's holes, the
    /// fit would choose among too few, and waste memory.
    pub(super) detours: usize,
    pub(super) fit: Fit,
    pub(super) owned: u64,
    /// Oldest first.
    waiting: VecDeque<Waiting>,
    pub(super) waiting_bytes: u64,
    offer: Option<Offer>,
    /// The spare bytes that other streams leave alone, unless memory is short.
    working_set: u64,
    /// What other streams have taken since the owner last missed.
    taken: u64,
}

impl Shelf {
    #[inline]
    pub(super) fn size(&self, node: NodeId) -> u64 {
        len(&self.fit.range(node))
    }

    /// Starts to own `range`, as spare memory whose work the owner follows.
    pub(super) fn adopt(
        &mut self,
        range: Range<u64>,
        pending: &Pending,
        readiness: &Readiness<'_>,
    ) {
        self.owned += len(&range);
        self.spare += len(&range);
        let node = self.fit.claim(range);
        self.admit(node, pending, readiness);
    }

    /// Frees a taken node, which the work of at most one stream may still be using.
    #[inline(always)]
    pub(super) fn release_after(&mut self, node: NodeId, fence: Option<Fence>, own: Own) {
        match fence {
            Some(fence) if !own.is_some_and(|own| own.same_stream(fence)) => {
                self.release(node, &fence.into(), own)
            }
            _ => self.fit.free(node, fence),
        }
    }

    /// Frees a taken node.
    #[inline(never)]
    pub(super) fn release(&mut self, node: NodeId, pending: &Pending, own: Own) {
        let pending = unfinished(pending);
        match *pending.fences() {
            [] => self.fit.free(node, None),
            [fence] if own.is_some_and(|own| own.same_stream(fence)) => {
                self.fit.free(node, Some(fence))
            }
            _ => {
                self.waiting_bytes += self.size(node);
                self.waiting.push_back(Waiting { node, pending });
            }
        }
    }

    /// Frees a node whose work the owner follows.
    fn admit(&mut self, node: NodeId, pending: &Pending, readiness: &Readiness<'_>) {
        let fence = match *unfinished(pending).fences() {
            [] => None,
            [fence] if fence.same_stream(readiness.now()) => Some(fence),
            _ => Some(readiness.stream().fence()),
        };
        self.fit.free(node, fence);
    }

    /// Frees the waiting nodes that have become ready, at least until `size` can be had.
    pub(super) fn collect(&mut self, size: u64, readiness: &mut Readiness<'_>) {
        let mut skipped = Vec::new();
        while let Some(entry) = self.waiting.pop_front() {
            if readiness.allows(&entry.pending) {
                self.waiting_bytes -= self.size(entry.node);
                self.admit(entry.node, &entry.pending, readiness);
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

    pub(super) fn largest_waiting(&self) -> u64 {
        (self.waiting.iter().map(|entry| self.size(entry.node)).max()).unwrap_or(0)
    }

    /// Prepares for a new owner, which does not follow the old one's work.
    pub(super) fn change_owner(&mut self) {
        let is_busy = |&node: &NodeId| self.fit.fence(node).is_some_and(|it| !it.has_passed());
        for node in Vec::from_iter(self.fit.free_nodes().filter(is_busy)) {
            let pending = self.fit.fence(node).into_iter().collect();
            self.fit.take(node, self.size(node));
            self.release(node, &pending, None);
        }
        (self.working_set, self.taken) = (0, 0);
    }

    /// Notes that the owner lacks memory. What others took from it was then part of its working set.
    pub(super) fn note_miss(&mut self) {
        let largest = LARGEST_WORKING_SET.max((self.owned - self.spare) / 4);
        self.working_set = largest.min(self.working_set + std::mem::take(&mut self.taken));
    }

    fn kept(&self, zone: Zone) -> u64 {
        self.working_set + LEAST_WORKING_SET[zone as usize]
    }

    /// Brings the offer up to date, and puts it behind the others of its class.
    pub(super) fn post(&mut self, place: (usize, Zone), roster: &mut Roster) {
        let kept = self.kept(place.1);
        let class = (self.spare != 0).then(|| class_of(self.spare.saturating_sub(kept)));
        self.offer = roster.post(place, self.offer, class);
        self.offered_up_to = class.map_or(0, |class| kept + (1 << class) - 1);
    }

    /// Hands a free node to the central index.
    pub(super) fn hand_over(&mut self, node: NodeId, central: &mut State) {
        let pending = self.fit.fence(node).into_iter().collect();
        self.hand_over_after(node, &pending, central);
    }

    fn hand_over_after(&mut self, node: NodeId, pending: &Pending, central: &mut State) {
        let range = self.fit.range(node);
        self.owned -= len(&range);
        self.spare -= len(&range);
        self.fit.disown(node);
        central.take_back(range, pending);
    }

    /// Hands over all spare memory, with its work.
    pub(super) fn hand_over_all(&mut self, central: &mut State) {
        let nodes = Vec::from_iter(self.fit.free_nodes());
        // Handing the nodes over and getting them back takes time for each. Sending twice as many requests
        // through the central index first spreads that cost, so it stays constant per request.
        self.detours = self.detours.max(2 * (nodes.len() + 1));
        for node in nodes {
            self.hand_over(node, central);
        }
        self.hand_over_waiting(central);
        if self.owned == 0 {
            self.fit.shrink();
        }
    }

    pub(super) fn hand_over_waiting(&mut self, central: &mut State) {
        for Waiting { node, pending } in std::mem::take(&mut self.waiting) {
            self.hand_over_after(node, &pending, central);
        }
        self.waiting_bytes = 0;
    }

    /// Hands over the free nodes that border memory of others, with which they may join.
    pub(super) fn hand_over_edges(&mut self, central: &mut State) {
        for node in self.fit.edges() {
            self.hand_over(node, central);
        }
    }

    /// Hands over memory whose work is complete, for another stream that needs `size`: a node that fits,
    /// or if most of the shelf is idle, all but its working set.
    pub(super) fn share(
        &mut self,
        zone: Zone,
        size: u64,
        central: &mut State,
        visitor: &mut Readiness<'_>,
    ) {
        let (kept, before) = (self.kept(zone), self.spare);
        let mut has_passed = |fences: &[Fence]| {
            let busy = fences.iter().filter(|fence| !fence.has_passed());
            busy.map(|&fence| visitor.note(fence)).count() == 0
        };
        while self.spare > kept
            && (self.waiting.front()).is_some_and(|first| has_passed(first.pending.fences()))
        {
            if let Some(Waiting { node, .. }) = self.waiting.pop_front() {
                self.waiting_bytes -= self.size(node);
                self.hand_over_after(node, &Pending::new(), central);
            }
        }
        let is_idle = self.spare >= self.owned / 2;
        let next = |fit: &Fit| {
            if is_idle {
                fit.largest()
            } else {
                fit.find(size)
            }
        };
        while let Some(node) = next(&self.fit).filter(|_| self.spare > kept)
            && has_passed(self.fit.fence(node).as_slice())
        {
            self.hand_over(node, central);
            if !is_idle {
                break;
            }
        }
        self.taken += before - self.spare;
    }
}
