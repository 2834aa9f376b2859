//! Which allocation each address belongs to, and how much memory is left.

use crate::sim::prelude::*;

/// How many freed allocations are remembered, and how many bytes of addresses they may hold on to.
const FREED_KEPT: usize = 256;
const FREED_BYTES_KEPT: u64 = if cfg!(unix) { 1 << 36 } else { 1 << 28 };

/// Where memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Home {
    Device(usize),
    Host,
}

impl Home {
    pub fn of(kind: Kind, device: usize) -> Self {
        match kind {
            Kind::Device | Kind::Variable => Self::Device(device),
            _ => Self::Host,
        }
    }
}

type Allocations = BTreeMap<u64, Arc<Allocation>>;

/// The host and the device disagree about what exists while an allocation or free is queued, so each
/// has its own map.
#[derive(Default)]
pub(crate) struct AddressSpace {
    /// What driver calls see.
    live: Allocations,
    /// What running kernels see.
    present: Allocations,
    /// Recently freed allocations, by which a use after free is recognised. They keep their pages
    /// mapped, so the process cannot reuse their addresses for other things.
    freed: VecDeque<Arc<Allocation>>,
    freed_bytes: u64,
    heaps: BTreeMap<Home, Heap>,
    used: BTreeMap<Home, usize>,
}

fn find(map: &Allocations, address: u64) -> Option<&Arc<Allocation>> {
    let (_, allocation) = map.range(..=address).next_back()?;
    allocation.contains(address).then_some(allocation)
}

impl AddressSpace {
    pub fn live(&self) -> impl Iterator<Item = &Arc<Allocation>> {
        self.live.values()
    }

    pub fn find(&self, address: u64) -> Option<&Arc<Allocation>> {
        find(&self.live, address)
    }

    pub fn find_present(&self, address: u64) -> Option<&Arc<Allocation>> {
        find(&self.present, address)
    }

    /// The last live allocation that overlaps the range.
    pub fn overlapping(&self, range: Range<u64>) -> Option<&Arc<Allocation>> {
        let (_, allocation) = self.live.range(..range.end).next_back()?;
        (allocation.end() > range.start).then_some(allocation)
    }

    pub fn was_freed(&self, address: u64) -> bool {
        self.freed
            .iter()
            .any(|allocation| allocation.contains(address))
    }

    pub fn allocated_bytes(&self) -> usize {
        let owned = |kind| matches!(kind, Kind::Device | Kind::Pinned { .. } | Kind::Managed(_));
        self.live()
            .filter(|allocation| owned(allocation.kind))
            .map(|allocation| allocation.bytes)
            .sum()
    }

    /// Makes an allocation known to driver calls.
    pub fn announce(&mut self, allocation: &Arc<Allocation>) {
        self.live.insert(allocation.address, allocation.clone());
    }

    /// Makes an allocation known to kernels.
    pub fn appear(&mut self, allocation: &Arc<Allocation>) {
        self.present.insert(allocation.address, allocation.clone());
    }

    /// Makes an allocation known to everyone at once.
    pub fn insert(&mut self, allocation: Allocation) -> Arc<Allocation> {
        let allocation = Arc::new(allocation);
        self.announce(&allocation);
        self.appear(&allocation);
        allocation
    }

    pub fn withdraw(&mut self, allocation: &Arc<Allocation>) {
        allocation.status().freed = true;
        self.live.remove(&allocation.address);
        // Registered memory goes on as ordinary memory.
        if !matches!(allocation.kind, Kind::Registered { .. }) {
            self.freed.push_back(allocation.clone());
            self.freed_bytes += allocation.backing.bytes() as u64;
        }
        while self.freed.len() > FREED_KEPT
            || self.freed.len() > 1 && self.freed_bytes > FREED_BYTES_KEPT
        {
            self.freed_bytes -= self
                .freed
                .pop_front()
                .map_or(0, |old| old.backing.bytes() as u64);
        }
    }

    /// Forgets what was mapped in a reservation, whose addresses the process may now reuse.
    pub fn forget_reservation(&mut self, start: u64) {
        self.freed.retain(|old| old.reservation != Some(start));
        self.freed_bytes = self
            .freed
            .iter()
            .map(|old| old.backing.bytes() as u64)
            .sum();
    }

    pub fn charge(&mut self, home: Home, bytes: usize) {
        *self.used.entry(home).or_default() += bytes;
    }

    pub fn refund(&mut self, home: Home, bytes: usize) {
        *self.used.entry(home).or_default() -= bytes;
    }
}

impl State {
    pub fn available(&self, home: Home) -> usize {
        let capacity = match home {
            Home::Device(_) => self.profile.memory,
            Home::Host => self.profile.host_memory,
        };
        capacity.saturating_sub(self.memory.used.get(&home).copied().unwrap_or(0))
    }

    /// Checks that `bytes` are available, if need be by taking back what pools do not use.
    pub fn make_room(&mut self, home: Home, bytes: usize) -> Outcome {
        if self.available(home) < bytes {
            self.trim_pools(|pool| (pool.home() == home).then_some(0));
        }
        (self.available(home) >= bytes)
            .then_some(())
            .ok_or(CUDA_ERROR_OUT_OF_MEMORY)
    }

    /// Allocates poisoned memory that is usable at once.
    pub fn allocate(&mut self, kind: Kind, bytes: usize, context: Id) -> Outcome<Arc<Allocation>> {
        let device = self.context(context)?.device;
        let (id, home, size) = (self.new_id(), Home::of(kind, device), padded(bytes));
        self.make_room(home, size)?;
        let heap = self.memory.heaps.entry(home).or_default();
        let address = heap.take(size, home == Home::Host)?;
        let mut allocation = Allocation::new(id, kind, heap.locate(address)?, bytes);
        (allocation.device, allocation.context) = (device, Some(context));
        allocation.backing.poison(allocation.extent());
        self.memory.charge(home, size);
        Ok(self.memory.insert(allocation))
    }

    /// The part of a free that happens when it is queued.
    pub fn begin_free(&mut self, allocation: &Arc<Allocation>, point: &Point) {
        self.track_free(allocation, point, Phase::Queued);
        self.memory.withdraw(allocation);
    }

    /// The part of a free that happens when it runs. The bytes are the caller's to recycle.
    pub fn finish_free(&mut self, allocation: &Allocation, point: &Point) {
        self.track_free(allocation, point, Phase::Ran);
        if self
            .memory
            .present
            .get(&allocation.address)
            .is_some_and(|other| other.id == allocation.id)
        {
            self.memory.present.remove(&allocation.address);
        }
    }

    /// Takes an allocation's addresses away now, and reports uses that the host has not seen finish.
    pub fn unmap(&mut self, allocation: &Arc<Allocation>) {
        let point = self.host_point();
        self.begin_free(allocation, &point);
        self.finish_free(allocation, &point);
    }

    /// Takes back the bytes of a freed allocation that came from `allocate`.
    pub fn recycle(&mut self, allocation: &Allocation) {
        if self.imports.remove(&allocation.id).is_some() {
            return;
        }
        let (home, size) = (allocation.home(), padded(allocation.bytes));
        if home == Home::Host {
            allocation.backing.poison(allocation.extent());
        }
        let heap = self.memory.heaps.entry(home).or_default();
        heap.give(allocation.address, size);
        heap.shrink();
        self.memory.refund(home, size);
    }

    /// Frees an allocation of a context now.
    pub fn release(&mut self, allocation: &Arc<Allocation>) {
        self.unmap(allocation);
        if !matches!(allocation.kind, Kind::Registered { .. }) {
            self.recycle(allocation);
        }
    }

    /// The allocation that starts at `address`, for a call that frees it.
    pub fn find_to_free(&mut self, address: u64) -> Outcome<Arc<Allocation>> {
        let found = self.memory.find(address).cloned();
        if found.is_none() && self.memory.was_freed(address) {
            self.report(
                FaultKind::DoubleFree,
                format!("the memory at {address:#x} is already free"),
            );
        }
        found
            .filter(|allocation| allocation.address == address)
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    /// The status for a call that was given an address of no allocation.
    pub fn missing_memory(&mut self, address: u64, user: &str) -> CUresult {
        if self.memory.was_freed(address) {
            self.report(
                FaultKind::UseAfterFree,
                format!("{user} uses freed memory at {address:#x}"),
            );
        }
        CUDA_ERROR_INVALID_VALUE
    }
}
