//! What happens when a stream's own free memory does not meet a request.

use super::Arenas;
use super::arena::{Arena, Request};
use super::fit::MOST_NODES;
use super::shelf::Shelf;
use crate::allocator::lock;
use crate::allocator::sub::central::{Grown, Growth};
use crate::allocator::sub::may_outgrow;
use crate::allocator::sub::position::{LARGEST, MIB, UNIT, Zone};
use crate::allocator::sub::readiness::Readiness;
use crate::allocator::sub::statistics::{explain, is_shortage};
use crate::memory::{Block, Kind};
use crate::{Error, ErrorKind, Pending, Result, Stream};
use std::alloc::Layout;
use std::time::{Duration, Instant};

/// The most that an arena takes beyond a request, to have some for the next ones.
const LARGEST_HELPING: u64 = 32 * MIB;
/// Spare memory of this size is worth a look even for a larger request: it may join, or be outgrown.
const WORTH_A_LOOK: u64 = 16 * MIB;
/// How long an idle stream takes to pass an event that has just been recorded.
const EVENT_LATENCY: Duration = Duration::from_micros(20);
/// How often a request that is short of memory starts over: because other threads have freed some,
/// and because they have grown or trimmed. They might go on doing either for ever.
const MOST_ROUNDS: [usize; 2] = [3, 100];

/// The ways to more memory, cheapest first. The search is repeated after each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Remedy {
    /// Finds out whether the work on the memory that the search met is over.
    Ask,
    /// Takes idle memory from a few other arenas.
    Visit,
    /// Lets the arena's own scattered memory join its neighbours.
    GatherOwn,
    /// Waits on the GPU for busy memory, if there is much of it.
    Throttle,
    Grow,
    /// From here on memory is short, and streams keep no working set.
    GatherAll,
    /// The slack may allow more, now that the use is known.
    GrowAgain,
    Wait,
    Move,
    OtherZone,
    /// Gives back what cannot move, which blocks.
    Trim,
    GrowAfterTrim,
}

const USUAL: &[Remedy] = {
    use Remedy::*;
    &[Ask, Visit, GatherOwn, Throttle, Grow]
};
const IN_A_SHORTAGE: &[Remedy] = {
    use Remedy::*;
    &[
        GatherAll,
        GrowAgain,
        Wait,
        Move,
        OtherZone,
        Trim,
        GrowAfterTrim,
    ]
};

/// What a remedy has done.
enum Effect {
    Nothing,
    /// Search, and then go on to the next.
    Done,
    /// Search, and if another thread was quicker, try the same again.
    Repeatable,
}

struct Miss<'a, K: Kind> {
    arenas: &'a Arenas<K>,
    request: Request,
    readiness: Readiness<'a>,
    /// The stream's arena, as of the last search.
    index: usize,
    /// Whether the other zone's memory will do.
    takes_any_zone: bool,
    /// Where a remedy has made room.
    place: Option<u64>,
    /// The [changes](super::State::changes) that the last search had seen.
    changes: u64,
    is_filling: bool,
    /// Why growth failed.
    refusal: Option<Error>,
    has_trimmed: bool,
}

impl<K: Kind> Arenas<K> {
    /// `layout` is not empty.
    pub(crate) fn allocate_slowly(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        self.central.check_awake()?;
        let request = Request::new(layout);
        let mut miss = Miss {
            arenas: self,
            request,
            readiness: Readiness::new(stream, self.for_host),
            index: 0,
            takes_any_zone: request.zone() == Zone::Small && self.central.options.asks_for_bulk(),
            place: None,
            changes: 0,
            is_filling: false,
            refusal: None,
            has_trimmed: false,
        };
        let block = match request.size {
            ..=LARGEST => miss.resolve(),
            _ => Err(Error::new(ErrorKind::OutOfMemory, "no block is that large")),
        };
        block.map_err(|error| self.explain(error, layout))
    }

    pub(super) fn explain(&self, error: Error, layout: Layout) -> Error {
        if is_shortage(&error) {
            self.gather();
        }
        let largest_free = self.central.lock().largest_free() as usize;
        explain(error, layout.size(), self.statistics(), largest_free)
    }

    pub(crate) fn preallocate(&self, bytes: usize, stream: &Stream) -> Result<()> {
        let growth = Growth {
            zone: Zone::Large,
            size: (bytes as u64).min(LARGEST).next_multiple_of(UNIT),
            is_filling: false,
            moves: false,
            keeps_slack: false,
            changes: 0,
        };
        let grown = (self.central).grow(growth, &mut Readiness::new(stream, false));
        (grown.map(drop))
            .map_err(|error| error.context(format_args!("preallocating {bytes} bytes")))
    }
}

/// Counts a request as short of memory.
struct Shortage<'a, K: Kind>(&'a Arenas<K>);

impl<K: Kind> Drop for Shortage<'_, K> {
    fn drop(&mut self) {
        self.0.central.lock().shortages -= 1;
    }
}

impl<K: Kind> Miss<'_, K> {
    fn resolve(&mut self) -> Result<Block> {
        let central = &self.arenas.central;
        if let Some(block) = self.search(true)? {
            return Ok(block);
        }
        if let Some(block) = self.try_each(USUAL)? {
            return Ok(block);
        }
        central.lock().shortages += 1;
        let _shortage = Shortage(self.arenas);
        for round in 1.. {
            let changes = self.changes;
            if let Some(block) = self.try_each(IN_A_SHORTAGE)? {
                return Ok(block);
            }
            let has_spare = || !lock(&self.arenas.roster).offering().is_empty();
            let may_fit = self.request.size <= central.ledger.limit() as u64;
            if !(may_fit
                && (round < MOST_ROUNDS[0] && has_spare()
                    || round < MOST_ROUNDS[1] && central.wait_for_change(changes)))
            {
                break;
            }
        }
        let no_room = || {
            Error::new(
                ErrorKind::OutOfMemory,
                "no stretch of its memory is that large",
            )
        };
        Err(self.refusal.take().unwrap_or_else(no_room))
    }

    fn try_each(&mut self, remedies: &[Remedy]) -> Result<Option<Block>> {
        for &remedy in remedies {
            loop {
                let effect = self.apply(remedy)?;
                if !matches!(effect, Effect::Nothing)
                    && let Some(block) = self.search(false)?
                {
                    return Ok(Some(block));
                }
                if !matches!(effect, Effect::Repeatable) {
                    break;
                }
            }
        }
        Ok(None)
    }

    /// The zones whose memory will do, the request's own first.
    fn zones(&self) -> impl Iterator<Item = Zone> + use<K> {
        let own = self.request.zone();
        [own]
            .into_iter()
            .chain(self.takes_any_zone.then_some(own.other()))
    }

    /// Looks for memory that needs no wait: in the arena, and then in the central index.
    fn search(&mut self, is_first: bool) -> Result<Option<Block>> {
        let (arenas, size, zone) = (self.arenas, self.request.size, self.request.zone());
        let (index, mut arena) =
            arenas.lock_own(self.readiness.stream().id(), self.readiness.now());
        let (usage, shelf) = (&arenas.slot(index).usage, &mut arena.shelves[zone]);
        self.index = index;
        if shelf.fit.is_full() {
            let message = format!("one stream can have only about {MOST_NODES} blocks");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        if is_first && shelf.detours != 0 {
            self.take_detour(&mut arena);
        }
        let shelf = &mut arena.shelves[zone];
        shelf.collect(size, &mut self.readiness);
        if shelf.fit.find(size).is_none() {
            if is_first {
                shelf.note_miss();
                self.is_filling = !std::mem::take(&mut shelf.has_freed);
                // Its own memory comes first, if that turns out to be ready.
                if shelf.waiting_bytes >= size {
                    return Ok(None);
                }
            }
            let mut central = arenas.central.lock();
            self.changes = central.changes();
            central.note_used(usage.peak() as u64);
            if let Some(last) = shelf.fit.last()
                && central.can_extend(shelf.fit.range(last).end)
            {
                shelf.hand_over(last, &mut central);
            }
            let helping = if central.shortages == 0 && shelf.detours == 0 {
                LARGEST_HELPING.min(shelf.owned / 2)
            } else {
                0
            };
            let most = size + helping / UNIT * UNIT;
            let (zones, readiness) = (self.zones(), &mut self.readiness);
            let found = (self.place.take())
                .and_then(|start| central.find_at(start, size, most, readiness))
                .or_else(|| ({ zones }).find_map(|zone| central.find(zone, size, most, readiness)));
            let Some(range) = found else {
                return Ok(None);
            };
            arena.adopt(zone, central.lend(range, &arenas.central.ledger), readiness);
            let block = self.take(&mut arena);
            // Whoever looks at the index next must be able to find the rest of the helping.
            arenas.post(index, zone, &mut arena.shelves[zone]);
            return Ok(block);
        }
        Ok(self.take(&mut arena))
    }

    /// Makes the request choose among all free memory. After the last detour, an arena that has
    /// nearly all that is in use gets all that is free, and so can go on choosing as well by itself.
    fn take_detour(&mut self, arena: &mut Arena) {
        let (arenas, zone) = (self.arenas, self.request.zone());
        let mut central = arenas.central.lock();
        let owned: u64 = arena.shelves.0.iter().map(|shelf| shelf.owned).sum();
        let shelf = &mut arena.shelves[zone];
        shelf.detours -= 1;
        if shelf.detours != 0 {
            let detours = shelf.detours;
            shelf.hand_over_all(&mut central);
            shelf.detours = detours;
        } else if central.shortages == 0 && owned >= central.lent() / 8 * 7 {
            for range in central.all_usable(zone, &mut self.readiness) {
                arena.adopt(
                    zone,
                    central.lend(range, &arenas.central.ledger),
                    &self.readiness,
                );
            }
        }
        arenas.post(self.index, zone, &mut arena.shelves[zone]);
    }

    fn take(&self, arena: &mut Arena) -> Option<Block> {
        let node = arena.shelves[self.request.zone()]
            .fit
            .find(self.request.size)?;
        let block = arena.hand_out(self.index, node, self.request)?;
        (self.arenas.slot(self.index).usage).add(self.request.size as usize);
        Some(block)
    }

    fn apply(&mut self, remedy: Remedy) -> Result<Effect> {
        let (arenas, size) = (self.arenas, self.request.size);
        let central = &arenas.central;
        match remedy {
            Remedy::Ask => drop(self.readiness.ask()),
            Remedy::Visit => self.visit_others(),
            Remedy::GatherOwn => self.zones().for_each(|zone| self.gather_own(zone)),
            Remedy::Throttle => {
                return Ok(self.wait(|busy| !may_outgrow(busy, size, arenas.for_host)));
            }
            Remedy::Grow => return self.grow(false, true),
            Remedy::GatherAll => {
                // Memory that another library's graphs have let go of comes back only through this call.
                self.readiness
                    .stream()
                    .context()
                    .driver()
                    .release_deferred();
                arenas.gather();
                central.lock().note_demand(size);
            }
            Remedy::GrowAgain => return self.grow(false, true),
            Remedy::Wait => return Ok(self.wait(|_| true)),
            Remedy::Move if central.has_pages() => return self.grow(true, false),
            Remedy::OtherZone => {
                self.takes_any_zone = true;
                return Ok(self.wait(|_| true));
            }
            Remedy::Trim
                if size <= central.ledger.limit() as u64
                    && central.trim_may_help(self.refusal.as_ref()) =>
            {
                central.trim()?;
                self.has_trimmed = true;
            }
            Remedy::GrowAfterTrim if self.has_trimmed => return self.grow(false, false),
            Remedy::Move | Remedy::Trim | Remedy::GrowAfterTrim => return Ok(Effect::Nothing),
        }
        Ok(Effect::Done)
    }

    fn gather_own(&self, zone: Zone) {
        let (size, has_slabs) = (self.request.size, !self.arenas.central.has_pages());
        self.arenas.visit(self.index, zone, |shelf, central| {
            // A slab that the request has outgrown can go back only from the central index.
            let is_outgrown = has_slabs && shelf.spare > WORTH_A_LOOK;
            if zone != self.request.zone() {
                (shelf.fit.largest().into_iter()).for_each(|node| shelf.hand_over(node, central));
            } else if is_outgrown
                || shelf.spare - shelf.waiting_bytes >= size && shelf.fit.is_scattered()
            {
                shelf.hand_over_edges(central);
            }
            if is_outgrown && shelf.largest_waiting() < size {
                shelf.hand_over_waiting(central);
            }
        });
    }

    fn visit_others(&mut self) {
        let (arenas, size) = (self.arenas, self.request.size);
        for zone in self.zones() {
            let least = WORTH_A_LOOK.min(size / 2);
            let others = lock(&arenas.roster).worth_visiting(zone, size, least, self.index);
            for index in others {
                let visit = |readiness: &mut Readiness<'_>| {
                    let mut has_enough = false;
                    arenas.visit(index, zone, |shelf, state| {
                        shelf.share(zone, size, state, readiness);
                        has_enough = state.find(zone, size, size, readiness).is_some();
                    });
                    has_enough
                };
                if visit(&mut self.readiness) || self.ask_patiently() && visit(&mut self.readiness)
                {
                    return;
                }
            }
        }
    }

    /// The first question about a stream records an event, which is not complete at once even if the
    /// stream has long been idle. For much memory that is worth a second question.
    fn ask_patiently(&mut self) -> bool {
        let mut again = self.readiness.clone();
        if !again.has_questions() || self.readiness.ask() {
            return again.has_questions();
        }
        if self.request.size < WORTH_A_LOOK {
            return false;
        }
        let start = Instant::now();
        while start.elapsed() < EVENT_LATENCY {
            std::hint::spin_loop();
        }
        again.ask()
    }

    /// Makes the stream wait for busy memory, if `is_due` says so of the bytes that are busy.
    fn wait(&mut self, is_due: impl Fn(u64) -> bool) -> Effect {
        let (arenas, size) = (self.arenas, self.request.size);
        let own = |shelf: &Shelf| {
            (shelf.waiting_bytes != 0 && is_due(shelf.waiting_bytes)).then(|| shelf.older_half())
        };
        let own = own(&arenas.slot(self.index).arena.lock().shelves[self.request.zone()]);
        let found = own.map(|pending| (None, pending)).or_else(|| {
            let central = arenas.central.lock();
            let mut zones = self
                .zones()
                .filter(|&zone| is_due(central.busy_bytes(zone)));
            let (start, pending) = zones.find_map(|zone| central.find_busy(zone, size))?;
            Some((Some(start), pending))
        });
        match found {
            // The memory's last stream may be in a capture, which must not be waited for.
            Some((place, pending)) if self.follow(place, &pending).is_ok() => Effect::Repeatable,
            _ => Effect::Nothing,
        }
    }

    fn follow(&mut self, place: Option<u64>, pending: &Pending) -> Result<()> {
        self.place = place;
        self.readiness.follow(pending)
    }

    fn grow(&mut self, moves: bool, keeps_slack: bool) -> Result<Effect> {
        let central = &self.arenas.central;
        let growth = Growth {
            // What the user asked to grow by is for requests of any size.
            zone: Zone::large_if(
                self.request.zone() == Zone::Large || central.options.growth.is_some(),
            ),
            size: self.request.size,
            is_filling: self.is_filling,
            moves,
            keeps_slack,
            changes: self.changes,
        };
        match central.grow(growth, &mut self.readiness) {
            Ok(Grown::At(start, pending)) => self.follow(Some(start), &pending)?,
            Ok(Grown::Overtaken) => {}
            Err(error) if is_shortage(&error) => {
                self.refusal = Some(error);
                return Ok(Effect::Nothing);
            }
            Err(error) => return Err(error),
        }
        Ok(Effect::Repeatable)
    }
}

#[cfg(all(test, feature = "sim"))]
mod tests {
    use super::*;
    use crate::Driver;
    use crate::allocator::{SubAllocator, SubAllocatorOptions};
    use crate::sim::{Profile, Simulator};

    #[test]
    fn a_stream_with_too_many_blocks_is_refused_until_some_are_freed() -> Result<()> {
        let gpu = Driver::simulated(&Simulator::new(Profile::default()))?.device(0)?;
        let allocator = SubAllocator::new(&gpu, &SubAllocatorOptions::new())?;
        let stream = gpu.stream()?;
        let one = || allocator.alloc::<u8>(&stream, 1);
        let mut blocks = Vec::new();
        let refusal = (0..2 * MOST_NODES).find_map(|_| one().map(|it| blocks.push(it)).err());
        assert!((MOST_NODES - 8..MOST_NODES).contains(&blocks.len()));
        assert_eq!(refusal.unwrap().kind(), ErrorKind::OutOfMemory);
        blocks.truncate(MOST_NODES / 2);
        one().map(drop)
    }
}
