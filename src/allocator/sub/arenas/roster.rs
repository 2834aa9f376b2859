//! Which stream has which arena, and which arenas have memory to spare. It lets a miss find either
//! without a look at every arena.

use crate::allocator::sub::position::{Zone, Zoned};
use crate::{Fence, StreamId};
use std::collections::{BTreeMap, VecDeque};

/// With more live streams than this, some take turns in an arena.
pub(super) const MOST_ARENAS: usize = 1024;
/// How many owners each new stream checks for one that has ended. With more than one, arenas are found faster
/// than streams can end.
const CHECKED_FOR_EACH: usize = 4;

/// Says that an arena has spare memory in a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Offer {
    /// The number of bits in what it has beyond its working set. That may be out of date by being too
    /// large. With 0, the memory is for shortages only.
    pub(super) class: u32,
    /// Rises with each offer, so that those of one class take turns.
    ticket: u64,
}

pub(super) fn class_of(bytes: u64) -> u32 {
    u64::BITS - bytes.leading_zeros()
}

#[derive(Default)]
pub(super) struct Roster {
    arenas: BTreeMap<StreamId, usize>,
    /// Each stream that has an arena, with a fence of it. The one to check next comes first.
    owners: VecDeque<(StreamId, Fence)>,
    offers: Zoned<BTreeMap<Offer, usize>>,
    tickets: u64,
}

impl Roster {
    /// The arena of `stream`, of which `now` is a fence. A new stream inherits that of an ended one.
    pub(super) fn arena_of(&mut self, stream: StreamId, now: Fence) -> usize {
        if let Some(&arena) = self.arenas.get(&stream) {
            return arena;
        }
        let inherited = self.take_owner().and_then(|old| self.arenas.remove(&old));
        let arena = inherited.unwrap_or(self.arenas.len());
        self.arenas.insert(stream, arena);
        self.owners.push_back((stream, now));
        arena
    }

    fn take_owner(&mut self) -> Option<StreamId> {
        let has_ended =
            |owner: Option<&(StreamId, Fence)>| owner.is_some_and(|it| it.1.stream_has_ended());
        // The newest is the likeliest to have ended, and its arena to be in the cache.
        if has_ended(self.owners.back()) {
            return self.owners.pop_back().map(|(stream, _)| stream);
        }
        for _ in 0..CHECKED_FOR_EACH.min(self.owners.len()) {
            if has_ended(self.owners.front()) || self.owners.len() == MOST_ARENAS {
                return self.owners.pop_front().map(|(stream, _)| stream);
            }
            self.owners.rotate_left(1);
        }
        None
    }

    /// Replaces the `old` offer of an arena with one of `class`, or with none.
    pub(super) fn post(
        &mut self,
        (arena, zone): (usize, Zone),
        old: Option<Offer>,
        class: Option<u32>,
    ) -> Option<Offer> {
        if let Some(old) = old {
            self.offers[zone].remove(&old);
        }
        self.tickets += 1;
        let offer = Offer {
            class: class?,
            ticket: self.tickets,
        };
        self.offers[zone].insert(offer, arena);
        Some(offer)
    }

    /// A few arenas other than `own` that are worth a visit for `size`: those that offer just enough,
    /// and those that offer the most, if that is at least `least`.
    pub(super) fn worth_visiting(
        &self,
        zone: Zone,
        size: u64,
        least: u64,
        own: usize,
    ) -> Vec<usize> {
        let from = |bytes| {
            let class = class_of(bytes).max(1);
            let offers = self.offers[zone].range(Offer { class, ticket: 0 }..);
            offers
                .map(|(_, &arena)| arena)
                .filter(|&arena| arena != own)
        };
        let mut arenas = Vec::from_iter(from(size).take(3));
        for largest in from(least).rev().take(2) {
            arenas.extend((!arenas.contains(&largest)).then_some(largest));
        }
        arenas
    }

    /// Every arena and zone that may have spare memory.
    pub(super) fn offering(&self) -> Vec<(usize, Zone)> {
        let of_zone = |zone| self.offers[zone].values().map(move |&arena| (arena, zone));
        Zone::BOTH.into_iter().flat_map(of_zone).collect()
    }
}
