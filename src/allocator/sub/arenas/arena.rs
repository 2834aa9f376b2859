//! All that one stream allocates from: a shelf for each zone, behind one lock.

use super::fit::NodeId;
use super::shelf::{Own, Shelf};
use crate::allocator::sub::central::Grant;
use crate::allocator::sub::position::{UNIT, Zone, Zoned, offset_of, segment_of};
use crate::allocator::sub::readiness::Readiness;
use crate::memory::Block;
use crate::{Pending, StreamId};
use std::alloc::Layout;

/// A request, with `size` enlarged so that any position can meet `alignment`.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) size: u64,
    pub(super) alignment: usize,
}

impl Request {
    #[inline]
    pub(super) fn new(layout: Layout) -> Self {
        // A layout's size, rounded up to its alignment, fits in an `isize`, so this cannot wrap.
        let padded = layout.size() as u64 + (layout.align() as u64).saturating_sub(UNIT);
        Self {
            size: (padded + (UNIT - 1)) & !(UNIT - 1),
            alignment: layout.align(),
        }
    }

    #[inline]
    pub(super) fn zone(self) -> Zone {
        Zone::of(self.size)
    }

    /// The block at the position `start`, which lies in `segment`.
    #[inline(always)]
    pub(super) fn block_at(self, segment: &Block, start: u64) -> Option<Block> {
        let offset = offset_of(start);
        let padding = match self.alignment as u64 {
            ..=UNIT => 0,
            _ => (segment.address() as usize + offset).wrapping_neg() & (self.alignment - 1),
        };
        segment.part(offset + padding, self.size as usize - padding)
    }
}

/// What a block's tag says: the arena, the zone and the node that it goes back to.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub(super) arena: usize,
    pub(super) zone: Zone,
    pub(super) node: NodeId,
}

impl Home {
    #[inline(always)]
    pub(super) fn from_tag(tag: u64) -> Self {
        Self {
            arena: (tag >> (NodeId::BITS + 1)) as usize,
            zone: Zone::large_if(tag >> NodeId::BITS & 1 == 1),
            node: tag as NodeId,
        }
    }

    #[inline(always)]
    fn to_tag(self) -> u64 {
        ((self.arena as u64) << 1 | self.zone as u64) << NodeId::BITS | u64::from(self.node)
    }
}

#[derive(Default)]
pub(super) struct Arena {
    pub(super) owner: Option<StreamId>,
    pub(super) own: Own,
    /// The memory behind each segment number that this arena has seen.
    segments: Vec<Block>,
    pub(super) shelves: Zoned<Shelf>,
}

impl Arena {
    /// Puts memory whose work the owner follows on a shelf.
    pub(super) fn adopt(&mut self, zone: Zone, grant: Grant, readiness: &Readiness<'_>) {
        let number = segment_of(grant.range.start);
        if self.segments.len() <= number {
            self.segments.resize(number + 1, Block::new(0, 0));
        }
        self.segments[number] = grant.segment;
        self.shelves[zone].adopt(grant.range, &grant.pending, readiness);
    }

    /// Takes `request` from a free `node` of its zone. This is the arena at `index`.
    #[inline(always)]
    pub(super) fn hand_out(
        &mut self,
        index: usize,
        node: NodeId,
        request: Request,
    ) -> Option<Block> {
        let shelf = &mut self.shelves[request.zone()];
        let start = shelf.fit.range(node).start;
        let block = request.block_at(&self.segments[segment_of(start)], start)?;
        let pending = (shelf.fit.fence(node)).map_or_else(Pending::new, Pending::from);
        let home = Home {
            arena: index,
            zone: request.zone(),
            node: shelf.fit.take(node, request.size),
        };
        shelf.spare -= request.size;
        Some(block.with_tag(home.to_tag()).with_pending(pending))
    }
}
