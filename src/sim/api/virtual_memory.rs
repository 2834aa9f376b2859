//! Reserved addresses, and what is mapped in them.

use super::{Physical, Place};
use crate::sim::{Leak, prelude::*};

pub(super) const GRANULARITY: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct VirtualMemory {
    /// Each reservation's size, by its address. The pages keep the process from using those addresses
    /// for anything else.
    reservations: BTreeMap<u64, (usize, Pages)>,
    /// The physical memory behind each handle, and how many references the handle has.
    pub(super) handles: BTreeMap<Id, (Arc<Physical>, usize)>,
    /// The physical memory that is mapped at each address, with the handle that it was mapped through.
    pub(super) mappings: BTreeMap<u64, (Arc<Physical>, Id)>,
}

impl VirtualMemory {
    pub(super) fn physicals(&self) -> impl Iterator<Item = &Arc<Physical>> {
        let held = self.handles.values().map(|entry| &entry.0);
        held.chain(self.mappings.values().map(|entry| &entry.0))
    }

    pub(super) fn reservation_size(&self, start: u64) -> Option<usize> {
        self.reservations.get(&start).map(|(bytes, _)| *bytes)
    }

    pub fn leaks(&self) -> impl Iterator<Item = Leak> {
        let reservations = (self.reservations.iter())
            .map(|(&address, (bytes, _))| Leak::new("reservation", address, *bytes));
        let handles = (self.handles.iter())
            .map(|(&id, (physical, _))| Leak::new("physical memory", id, physical.bytes()));
        reservations.chain(handles)
    }
}

impl State {
    /// The mappings that make up exactly this range.
    fn whole_mappings(&self, address: u64, bytes: usize) -> Outcome<Vec<Arc<Allocation>>> {
        let region = Region::resolve(address, bytes, |address| self.memory.find(address));
        let spans = region.ok_or(CUDA_ERROR_INVALID_VALUE)?.spans;
        let is_whole = |span: &Span| {
            span.allocation.reservation.is_some() && span.bytes == span.allocation.bytes
        };
        require(spans.iter().all(is_whole))?;
        Ok(spans.into_iter().map(|span| span.allocation).collect())
    }

    pub(super) fn mapping_at(&self, address: u64) -> Outcome<&Arc<Allocation>> {
        (self.memory.find(address))
            .filter(|allocation| allocation.reservation.is_some())
            .ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    /// The reservation in which this range is free.
    fn room_for(&self, address: u64, bytes: usize) -> Outcome<u64> {
        let before = self
            .virtual_memory
            .reservations
            .range(..=address)
            .next_back();
        let (&start, (size, _)) = before.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let end = address.saturating_add(bytes as u64);
        require(bytes > 0 && (address as usize | bytes).is_multiple_of(GRANULARITY))?;
        require(end <= start + *size as u64 && self.memory.overlapping(address..end).is_none())?;
        Ok(start)
    }
}

impl Call<'_> {
    pub fn mem_address_reserve(
        &mut self,
        out: Pointer<CUdeviceptr>,
        bytes: usize,
        alignment: usize,
        preferred: CUdeviceptr,
        flags: u64,
    ) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)?;
        require(flags == 0 && (alignment == 0 || alignment.is_power_of_two()))?;
        require(bytes > 0 && (bytes | preferred as usize).is_multiple_of(GRANULARITY))?;
        let reservations = self.virtual_memory.reservations.values();
        let reserved: usize = reservations.map(|(bytes, _)| bytes).sum();
        if bytes > self.profile.address_space - reserved {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        let alignment = alignment.max(GRANULARITY);
        let pages = Pages::new(bytes.saturating_add(alignment))?;
        let address = pages.address().next_multiple_of(alignment as u64);
        out.write(address)?;
        (self.virtual_memory.reservations).insert(address, (bytes, pages));
        Ok(())
    }

    pub fn mem_address_free(&mut self, address: CUdeviceptr, bytes: usize) -> Outcome {
        let found = self.virtual_memory.reservations.get(&address);
        require(found.is_some_and(|(size, _)| *size == bytes))?;
        require(self.room_for(address, bytes).is_ok())?;
        self.memory.forget_reservation(address);
        self.virtual_memory.reservations.remove(&address);
        Ok(())
    }

    pub fn mem_map(
        &mut self,
        address: CUdeviceptr,
        bytes: usize,
        offset: usize,
        handle: CUmemGenericAllocationHandle,
        flags: u64,
    ) -> Outcome {
        let physical = self.physical(handle)?;
        let is_tile_pool = u32::from(physical.flags.usage) & CU_MEM_CREATE_USAGE_TILE_POOL != 0;
        require(flags == 0 && !is_tile_pool)?;
        let reservation = self.room_for(address, bytes)?;
        if offset != 0 || bytes != physical.bytes() {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        self.check_team(&physical)?;
        if let (Home::Host, Some(file)) = (physical.home(), &physical.file) {
            // SAFETY: the range is a free part of a reservation's pages.
            unsafe { file.show_at(address, bytes) }?;
        }
        let (kind, device) = physical.kind_and_device();
        let mut mapping =
            Allocation::new(self.new_id(), kind, (physical.backing.clone(), 0), bytes);
        (mapping.address, mapping.device_address) = (address, address);
        (mapping.device, mapping.reservation) = (device, Some(reservation));
        mapping.status().rights = Some(BTreeMap::new());
        self.memory.insert(mapping);
        (self.virtual_memory.mappings).insert(address, (physical, handle));
        Ok(())
    }

    /// It does not wait, so work that may still be running is reported.
    pub fn mem_unmap(&mut self, address: CUdeviceptr, bytes: usize) -> Outcome {
        for mapping in self.whole_mappings(address, bytes)? {
            let entry = self.virtual_memory.mappings.remove(&mapping.address);
            let (physical, _) = entry.ok_or(CUDA_ERROR_INVALID_VALUE)?;
            let mut others = self.virtual_memory.mappings.values();
            // The history does not say through which address a use came.
            let kept = (others.any(|(other, _)| Arc::ptr_eq(other, &physical)))
                .then(|| std::mem::take(&mut *lock(&physical.backing.history)));
            self.unmap(&mapping);
            if let Some(history) = kept {
                *lock(&physical.backing.history) = history;
            }
            self.let_go(physical);
            if mapping.is_host() {
                // SAFETY: the range is part of a reservation's pages, and no longer mapped.
                unsafe { SharedFile::hide(mapping.address, mapping.bytes) }?;
            }
        }
        Ok(())
    }

    pub fn mem_set_access(
        &mut self,
        address: CUdeviceptr,
        bytes: usize,
        list: Pointer<CUmemAccessDesc>,
        count: usize,
    ) -> Outcome {
        let mappings = self.whole_mappings(address, bytes)?;
        let mut changes = Vec::new();
        for entry in list.read_many(count)? {
            require(matches!(entry.flags, NO_ACCESS | READ | READ_WRITE))?;
            changes.push((self.place(entry.location)?, entry.flags));
        }
        require(count > 0 && changes.iter().all(|change| change.0 != Place::Nowhere))?;
        let for_host = changes
            .iter()
            .any(|change| !matches!(change.0, Place::Device(_)));
        if for_host && !mappings.iter().all(|mapping| mapping.is_host()) {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        for mapping in mappings {
            let status = &mut *mapping.status();
            for &(place, flags) in &changes {
                match place {
                    Place::Device(device) => {
                        status.rights.get_or_insert_default().insert(device, flags);
                    }
                    _ => status.host_rights = flags,
                }
            }
        }
        Ok(())
    }

    pub fn mem_get_access(
        &mut self,
        out: Pointer<u64>,
        location: Pointer<CUmemLocation>,
        address: CUdeviceptr,
    ) -> Outcome {
        if (self.memory.find(address)).is_some_and(|other| other.reservation.is_none()) {
            return out.write(READ_WRITE.into());
        }
        let status = self.mapping_at(address)?.status();
        let rights = match self.place(location.read()?)? {
            Place::Nowhere => return Err(CUDA_ERROR_INVALID_VALUE),
            Place::Device(device) => (status.rights.as_ref())
                .and_then(|rights| rights.get(&device).copied())
                .unwrap_or(NO_ACCESS),
            Place::Host | Place::HostNuma => status.host_rights,
        };
        out.write(rights.into())
    }

    pub fn mem_retain_allocation_handle(
        &mut self,
        out: Pointer<CUmemGenericAllocationHandle>,
        address: u64,
    ) -> Outcome {
        out.check()?;
        let start = self.mapping_at(address)?.address;
        let entry = self.virtual_memory.mappings.get(&start).cloned();
        let (physical, id) = entry.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        out.write(self.retain_handle(id, physical))
    }
}
