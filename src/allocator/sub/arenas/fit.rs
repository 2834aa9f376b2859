//! A segregated fit over positions: finds, splits and joins blocks in constant time.
//!
//! The nodes tile all positions in order. Those that this fit does not own are gaps. The fences of
//! free nodes that have not passed must all be of one stream, so that the later stands for both.

use super::bins::{Bins, LAST_BIN, bin_of};
use crate::Fence;
use std::collections::BTreeMap;
use std::hint::select_unpredictable;
use std::ops::Range;

/// The place of one of a fit's nodes, of which none is ever removed. It goes back only to the fit that
/// gave it: from outside the allocator that is the contract of `deallocate`.
pub(super) type NodeId = u32;

/// Places count in this many bytes, which an instruction can scale as part of an address.
const SCALE: usize = 8;
/// The distance between places.
const STRIDE: NodeId = (size_of::<Node>() / SCALE) as NodeId;

/// With this many nodes, a fit gives no more blocks. That is half of what a `NodeId` can name, which leaves
/// the other half for memory that the fit claims later.
pub(super) const MOST_NODES: usize = if cfg!(test) { 1 << 12 } else { 1 << 28 };

/// How many nodes of a class are compared at most. Any number may be slightly too small.
const LONGEST_SEARCH: usize = 32;
const FEW_NODES: usize = 16;

/// The node before the first and after the last, and the end of each list. It is never free, has
/// no size, and is its own `next`.
const NONE: NodeId = 0;
/// The gap after all that is owned.
const END: NodeId = STRIDE;
/// An empty node, alone in the class of size 0, which nothing points to.
const STAND_IN: NodeId = 2 * STRIDE;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Free,
    Taken,
    Gap,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node {
    start: u64,
    size: u64,
    /// The work that may still be using a free node.
    fence: Option<Fence>,
    /// The neighbours by position.
    before: NodeId,
    after: NodeId,
    /// The neighbours in a class; `next` also links the spare nodes.
    previous: NodeId,
    next: NodeId,
    bin: u16,
    state: State,
}

impl Node {
    /// The node at the end is used last. That keeps it large, and makes the place of each block
    /// independent of how far the heap has grown, so work that repeats needs no more memory.
    #[inline]
    fn class(&self) -> usize {
        match self.after {
            END => LAST_BIN,
            _ => bin_of(self.size),
        }
    }
}

/// A node that may meet a request.
#[derive(Clone, Copy)]
struct Candidate {
    id: NodeId,
    /// What would be left. It wraps for a node that is too small, which so loses to any that fits.
    excess: u64,
}

impl Candidate {
    #[inline(always)]
    fn or_tighter(self, other: Self) -> Self {
        Self {
            id: select_unpredictable(other.excess < self.excess, other.id, self.id),
            excess: self.excess.min(other.excess),
        }
    }

    #[inline(always)]
    fn fits(self) -> bool {
        self.excess.cast_signed() >= 0
    }
}

pub(super) struct Fit {
    nodes: Vec<Node>,
    spare: NodeId,
    bins: Bins,
    /// By start.
    gaps: BTreeMap<u64, NodeId>,
}

impl Default for Fit {
    fn default() -> Self {
        Self::new()
    }
}

impl Fit {
    /// A fit that owns nothing.
    fn new() -> Self {
        let node = |size, neighbour, state| Node {
            start: 0,
            size,
            fence: None,
            before: neighbour,
            after: neighbour,
            previous: NONE,
            next: NONE,
            bin: 0,
            state,
        };
        Self {
            nodes: vec![
                node(0, END, State::Taken),
                node(u64::MAX, NONE, State::Gap),
                Node {
                    start: u64::MAX,
                    ..node(0, NONE, State::Taken)
                },
            ],
            spare: NONE,
            bins: Bins::new(),
            gaps: BTreeMap::from([(0, END)]),
        }
    }

    #[inline]
    fn at(&self, id: NodeId) -> &Node {
        debug_assert!(((id / STRIDE) as usize) < self.nodes.len());
        // SAFETY: see `NodeId`.
        unsafe { &*self.nodes.as_ptr().byte_add(id as usize * SCALE) }
    }

    #[inline]
    fn at_mut(&mut self, id: NodeId) -> &mut Node {
        debug_assert!(((id / STRIDE) as usize) < self.nodes.len());
        // SAFETY: see `NodeId`.
        unsafe { &mut *self.nodes.as_mut_ptr().byte_add(id as usize * SCALE) }
    }

    #[inline]
    pub(super) fn range(&self, id: NodeId) -> Range<u64> {
        let node = self.at(id);
        node.start..node.start + node.size
    }

    #[inline]
    pub(super) fn fence(&self, id: NodeId) -> Option<Fence> {
        self.at(id).fence
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.spare == NONE && self.nodes.len() >= MOST_NODES
    }

    /// A free node of at least `size`, close to the smallest. It compares only the first four of a
    /// class, so it may miss one that barely fits.
    #[inline(always)]
    pub(super) fn find_quickly(&self, size: u64) -> Option<NodeId> {
        let bin = bin_of(size);
        let own = self.bins.head(bin);
        if self.at(own).size == size {
            return Some(own);
        }
        // Whether the classes have a node, and whether it fits, cannot be predicted. So the first
        // of each are compared without a branch.
        let larger = self.bins.head(self.bins.next_occupied(bin).unwrap_or(0));
        let (mut best, mut above) = (self.candidate(own, size), self.candidate(larger, size));
        let (own, larger) = (self.at(own).next, self.at(larger).next);
        if own | larger != NONE {
            best = self.tightest_of_three(best, own, size);
            above = self.tightest_of_three(above, larger, size);
        }
        // Not the tighter of the two: the node at the end is used last, whatever its size.
        let found = select_unpredictable(best.fits(), best.id, above.id);
        best.or_tighter(above).fits().then_some(found)
    }

    /// As [`find_quickly`](Self::find_quickly), but it compares many more of a class.
    pub(super) fn find(&self, size: u64) -> Option<NodeId> {
        self.find_quickly(size).or_else(|| {
            let class = self.class(bin_of(size)).take(LONGEST_SEARCH);
            let fitting = class.filter(|&id| self.at(id).size >= size);
            fitting.min_by_key(|&id| self.at(id).size)
        })
    }

    /// The node at the end of all that is owned, if it is free.
    pub(super) fn last(&self) -> Option<NodeId> {
        self.class(LAST_BIN).next()
    }

    /// A free node that is close to the largest.
    pub(super) fn largest(&self) -> Option<NodeId> {
        let inner = self.bins.last_occupied().map(|bin| self.bins.head(bin));
        (inner.into_iter().chain(self.last())).max_by_key(|&id| self.at(id).size)
    }

    /// The free nodes beside a gap, or at the very start.
    pub(super) fn edges(&self) -> Vec<NodeId> {
        let beside =
            (self.gaps.values()).flat_map(|&gap| [self.at(gap).before, self.at(gap).after]);
        let edges = [self.at(NONE).after].into_iter().chain(beside);
        let mut edges = Vec::from_iter(edges.filter(|&id| self.at(id).state == State::Free));
        edges.dedup();
        edges
    }

    /// Whether what is owned lies in several stretches.
    pub(super) fn is_scattered(&self) -> bool {
        let is_at_zero = !self.gaps.contains_key(&0);
        self.gaps.len() + usize::from(is_at_zero) > 2
    }

    /// Frees the table of nodes, if that has grown. Nothing may be owned.
    pub(super) fn shrink(&mut self) {
        if self.nodes.len() > FEW_NODES {
            *self = Self::new();
        }
    }

    /// The tightest of `best` and three nodes of a class, from `id` on.
    #[inline(always)]
    fn tightest_of_three(&self, mut best: Candidate, mut id: NodeId, size: u64) -> Candidate {
        for _ in 0..3 {
            best = best.or_tighter(self.candidate(id, size));
            id = self.at(id).next;
        }
        best
    }

    #[inline(always)]
    fn candidate(&self, id: NodeId, size: u64) -> Candidate {
        let excess = self.at(id).size.wrapping_sub(size);
        Candidate { id, excess }
    }

    fn class(&self, bin: usize) -> impl Iterator<Item = NodeId> {
        let some = |id| (id != NONE).then_some(id);
        std::iter::successors(some(self.bins.head(bin)), move |&id| some(self.at(id).next))
    }

    /// Takes the first `size` of a free node. Both parts keep its fence.
    #[inline(always)]
    pub(super) fn take(&mut self, id: NodeId, size: u64) -> NodeId {
        let whole = self.at(id).size;
        if whole == size {
            self.unlink(id);
            self.at_mut(id).state = State::Taken;
            return id;
        }
        let taken = self.split_front(id, size, State::Taken);
        self.reclassify(id);
        taken
    }

    /// Frees a taken node, which `fence` may still be using, and joins it to its free neighbours.
    #[inline(always)]
    pub(super) fn free(&mut self, id: NodeId, fence: Option<Fence>) {
        let node = self.at_mut(id);
        (node.state, node.fence) = (State::Free, fence);
        let Node { before, after, .. } = *node;
        let is_free = |id| self.at(id).state == State::Free;
        let (joins_before, joins_after) = (is_free(before), is_free(after));
        // A stream that works through one scratch block at a time always comes here.
        if after == END && !joins_before {
            return self.link(id, LAST_BIN);
        }
        // Which neighbours are free is hard to predict, so all cases but one take the same steps.
        self.at_mut(STAND_IN).fence = fence;
        let before = select_unpredictable(joins_before, before, STAND_IN);
        let neighbour = select_unpredictable(joins_after, after, before);
        if joins_before & joins_after {
            self.join(id, before);
        }
        self.join(id, neighbour);
        self.link(id, self.at(id).class());
    }

    /// Extends `id` over a free neighbour, which becomes a spare. The stand-in changes nothing.
    #[inline(always)]
    fn join(&mut self, id: NodeId, neighbour: NodeId) {
        let gone = *self.at(neighbour);
        let node = self.at_mut(id);
        node.start = node.start.min(gone.start);
        node.size += gone.size;
        let before = select_unpredictable(neighbour == node.before, gone.before, node.before);
        let after = select_unpredictable(neighbour == node.after, gone.after, node.after);
        (node.before, node.after) = (before, after);
        if let Some(other) = gone.fence
            && node.fence.is_none_or(|own| !own.covers(other))
        {
            node.fence = Some(other);
        }
        self.at_mut(before).after = id;
        self.at_mut(after).before = id;
        self.unlink(neighbour);
        let is_real = neighbour != STAND_IN;
        self.at_mut(neighbour).next = select_unpredictable(is_real, self.spare, NONE);
        self.spare = select_unpredictable(is_real, neighbour, self.spare);
    }

    /// Starts to own `range`, which must lie in a gap, as a taken node.
    pub(super) fn claim(&mut self, range: Range<u64>) -> NodeId {
        let (&start, &gap) = (self.gaps.range(..=range.start).next_back())
            .expect("a position has one owner at a time");
        self.gaps.remove(&start);
        let before = self.at(gap).before;
        if start < range.start {
            let front = self.split_front(gap, range.start - start, State::Gap);
            self.gaps.insert(start, front);
        }
        if self.range(gap).end == range.end {
            self.at_mut(gap).state = State::Taken;
            return gap;
        }
        self.gaps.insert(range.end, gap);
        let claimed = self.split_front(gap, range.end - range.start, State::Taken);
        self.reclassify_if_free(before);
        claimed
    }

    /// Stops owning a free or taken node.
    pub(super) fn disown(&mut self, mut id: NodeId) {
        if self.at(id).state == State::Free {
            self.unlink(id);
        }
        let Node { before, after, .. } = *self.at(id);
        if self.at(after).state == State::Gap {
            self.gaps.remove(&self.range(after).start);
            self.absorb_before(after);
            id = after;
        }
        if self.at(before).state == State::Gap {
            self.absorb_before(id);
        }
        self.at_mut(id).state = State::Gap;
        self.gaps.insert(self.at(id).start, id);
        self.reclassify_if_free(self.at(id).before);
    }

    fn reclassify_if_free(&mut self, id: NodeId) {
        if self.at(id).state == State::Free {
            self.reclassify(id);
        }
    }

    pub(super) fn free_nodes(&self) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.bins.next_occupied(0), |&bin| {
            self.bins.next_occupied(bin)
        })
        .flat_map(|bin| self.class(bin))
    }

    /// Cuts a new node from the front of `id`, which keeps the rest.
    #[inline(always)]
    fn split_front(&mut self, id: NodeId, size: u64, state: State) -> NodeId {
        if self.spare == NONE {
            self.add_spare();
        }
        let new = self.spare;
        self.spare = self.at(new).next;
        let rest = self.at_mut(id);
        let Node {
            start,
            fence,
            before,
            ..
        } = *rest;
        (rest.start, rest.size, rest.before) = (start + size, rest.size - size, new);
        let front = self.at_mut(new);
        (front.start, front.size, front.fence) = (start, size, fence);
        (front.before, front.after, front.state) = (before, id, state);
        self.at_mut(before).after = new;
        new
    }

    #[cold]
    fn add_spare(&mut self) {
        self.spare = NodeId::try_from(self.nodes.len() * STRIDE as usize)
            .expect("a full fit gives no blocks");
        self.nodes.push(Node {
            next: NONE,
            ..*self.at(NONE)
        });
    }

    /// Extends `id` over the node before it, which is in no class.
    #[inline(always)]
    fn absorb_before(&mut self, id: NodeId) {
        let gone = self.retire(self.at(id).before);
        let node = self.at_mut(id);
        (node.start, node.size, node.before) = (gone.start, node.size + gone.size, gone.before);
        self.at_mut(gone.before).after = id;
    }

    #[inline]
    fn retire(&mut self, id: NodeId) -> Node {
        let next = std::mem::replace(&mut self.spare, id);
        let node = self.at_mut(id);
        node.next = next;
        *node
    }

    /// Moves a free node whose size has changed to its class.
    #[inline(always)]
    fn reclassify(&mut self, id: NodeId) {
        let node = self.at(id);
        let bin = node.class();
        if bin != usize::from(node.bin) {
            self.unlink(id);
            self.link(id, bin);
        }
    }

    #[inline(always)]
    fn link(&mut self, id: NodeId, bin: usize) {
        let next = self.bins.push(bin, id);
        let node = self.at_mut(id);
        (node.bin, node.previous, node.next) = (bin as u16, NONE, next);
        self.at_mut(next).previous = id;
    }

    #[inline(always)]
    fn unlink(&mut self, id: NodeId) {
        let Node {
            previous,
            next,
            bin,
            ..
        } = *self.at(id);
        self.at_mut(next).previous = previous;
        // A branch on the node's place in its list would often be mispredicted.
        let is_first = previous == NONE;
        self.at_mut(previous).next = select_unpredictable(is_first, NONE, next);
        let first = select_unpredictable(is_first, next, self.bins.head(bin.into()));
        self.bins.set_head(bin.into(), first);
    }
}
