//! Multicast objects. A kernel's write to one goes to all the memory that is bound there.

use super::{Physical, Place, virtual_memory::GRANULARITY};
use crate::sim::prelude::*;

const RECOMMENDED_GRANULARITY: usize = 512 << 20;

/// What a multicast object has beyond physical memory, whose handles it shares.
pub(crate) struct Team {
    size: usize,
    devices: BTreeSet<usize>,
    /// The memory that is bound, by device and by offset in the object.
    pub(super) bindings: BTreeMap<(usize, usize), Bound>,
}

pub(super) struct Bound {
    pub(super) region: Region,
    /// The physical memory behind `region`, which the binding keeps alive. Empty for pool memory.
    pub(super) physicals: Vec<Arc<Physical>>,
}

fn team(object: &Physical) -> Outcome<std::sync::MutexGuard<'_, Team>> {
    object
        .team
        .as_ref()
        .map(lock)
        .ok_or(CUDA_ERROR_INVALID_VALUE)
}

impl State {
    /// Where a kernel's write to `region` lands, as parts with their offsets in what is written.
    pub fn write_targets(&self, region: Region) -> Vec<(usize, Region)> {
        let mapping = self
            .virtual_memory
            .mappings
            .get(&region.allocation().address);
        let Some(team) = mapping.and_then(|(object, _)| team(object).ok()) else {
            return vec![(0, region)];
        };
        let written = region.spans[0].extent();
        let part = |(&(_, offset), bound): (&(usize, usize), &Bound)| {
            let start = written.start.max(offset);
            let end = written.end.min(offset + bound.region.bytes());
            let target = || bound.region.slice(start - offset..end - offset);
            (start < end).then(|| (start - written.start, target()))
        };
        team.bindings.iter().filter_map(part).collect()
    }

    /// The driver would wait for a team's missing devices, which nothing here could add meanwhile.
    pub(super) fn check_team(&mut self, object: &Physical) -> Outcome {
        if team(object).is_ok_and(|team| team.devices.len() < team.size) {
            let detail = "a multicast object is bound or mapped before its team is complete";
            self.report(FaultKind::Deadlock, detail.to_owned());
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        Ok(())
    }

    fn check_multicast(&self, properties: &CUmulticastObjectProp) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED)?;
        require(properties.flags == 0 && properties.numDevices > 0)?;
        self.check_handle_types(properties.handleTypes as c_uint)
    }

    fn bind(
        &mut self,
        handle: Id,
        device: Option<CUdevice>,
        offset: usize,
        bound: Bound,
    ) -> Outcome {
        let object = self.physical(handle)?;
        self.check_team(&object)?;
        let (first, bytes) = (&bound.region.spans[0], bound.region.bytes());
        // Only the calls that name a device take host memory.
        require(device.is_some() || !first.allocation.is_host())?;
        let device = device.map_or(Ok(first.allocation.device), |device| self.device(device))?;
        let is_local = |span: &Span| span.allocation.is_host() || span.allocation.device == device;
        let fits = |memory: &Arc<Physical>| {
            memory.team.is_none() && (object.handle_types == 0 || memory.handle_types != 0)
        };
        require(bound.region.spans.iter().all(is_local) && bound.physicals.iter().all(fits))?;
        require((offset | bytes).is_multiple_of(GRANULARITY))?;
        require(offset.saturating_add(bytes) <= object.bytes())?;
        let mut team = team(&object)?;
        let before = team.bindings.range((device, 0)..(device, offset + bytes));
        let overlaps =
            (before.last()).is_some_and(|(key, old)| key.1 + old.region.bytes() > offset);
        require(team.devices.contains(&device) && !overlaps)?;
        team.bindings.insert((device, offset), bound);
        Ok(())
    }

    pub(super) fn part_of_memory(
        &mut self,
        handle: Id,
        start: usize,
        bytes: usize,
        flags: u64,
    ) -> Outcome<Bound> {
        let memory = self.physical(handle)?;
        require(flags == 0 && bytes > 0 && start.is_multiple_of(GRANULARITY))?;
        require(start.saturating_add(bytes) <= memory.bytes())?;
        let (kind, device) = memory.kind_and_device();
        let mut part = Allocation::new(self.new_id(), kind, (memory.backing.clone(), start), bytes);
        part.device = device;
        Ok(Bound {
            region: Region::whole(Arc::new(part)),
            physicals: vec![memory],
        })
    }

    pub(super) fn part_at(&mut self, address: u64, bytes: usize, flags: u64) -> Outcome<Bound> {
        require(flags == 0 && bytes > 0 && address.is_multiple_of(GRANULARITY as u64))?;
        let region = self.region(address, bytes, "a multicast binding")?;
        require(region.allocation().reservation.is_some() || region.allocation().pool.is_some())?;
        let mapped = |span: &Span| self.virtual_memory.mappings.get(&span.allocation.address);
        let mappings = region.spans.iter().filter_map(mapped);
        Ok(Bound {
            physicals: mappings.map(|(memory, _)| memory.clone()).collect(),
            region,
        })
    }
}

#[allow(clippy::too_many_arguments)]
impl Call<'_> {
    pub fn multicast_get_granularity(
        &mut self,
        out: Pointer<usize>,
        properties: Pointer<CUmulticastObjectProp>,
        option: CUmulticastGranularity_flags,
    ) -> Outcome {
        self.check_multicast(&properties.read()?)?;
        out.write(match option {
            CU_MULTICAST_GRANULARITY_MINIMUM => GRANULARITY,
            CU_MULTICAST_GRANULARITY_RECOMMENDED => RECOMMENDED_GRANULARITY,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        })
    }

    pub fn multicast_create(
        &mut self,
        out: Pointer<CUmemGenericAllocationHandle>,
        properties: Pointer<CUmulticastObjectProp>,
    ) -> Outcome {
        let properties = properties.read()?;
        self.check_multicast(&properties)?;
        out.check()?;
        require(properties.size > 0 && properties.size.is_multiple_of(GRANULARITY))?;
        let object = Physical {
            place: Place::Device(0),
            domain: None,
            remote: false,
            handle_types: properties.handleTypes as c_uint,
            flags: Default::default(),
            backing: Backing::new(properties.size, false)?,
            file: (properties.handleTypes != 0)
                .then(|| SharedFile::create("multicast", 0))
                .transpose()?,
            charged: false,
            team: Some(Mutex::new(Team {
                size: properties.numDevices as usize,
                devices: BTreeSet::new(),
                bindings: BTreeMap::new(),
            })),
        };
        let id = self.new_id();
        out.write(self.retain_handle(id, Arc::new(object)))
    }

    pub fn multicast_add_device(&mut self, handle: Id, device: CUdevice) -> Outcome {
        let (object, device) = (self.physical(handle)?, self.device(device)?);
        let mut team = team(&object)?;
        require(team.devices.len() < team.size && team.devices.insert(device))
    }

    pub fn multicast_bind_mem(
        &mut self,
        handle: Id,
        offset: usize,
        memory: Id,
        start: usize,
        bytes: usize,
        flags: u64,
    ) -> Outcome {
        let bound = self.part_of_memory(memory, start, bytes, flags)?;
        self.bind(handle, None, offset, bound)
    }

    pub fn multicast_bind_mem_v2(
        &mut self,
        handle: Id,
        device: CUdevice,
        offset: usize,
        memory: Id,
        start: usize,
        bytes: usize,
        flags: u64,
    ) -> Outcome {
        let bound = self.part_of_memory(memory, start, bytes, flags)?;
        self.bind(handle, Some(device), offset, bound)
    }

    pub fn multicast_bind_addr(
        &mut self,
        handle: Id,
        offset: usize,
        address: CUdeviceptr,
        bytes: usize,
        flags: u64,
    ) -> Outcome {
        let bound = self.part_at(address, bytes, flags)?;
        self.bind(handle, None, offset, bound)
    }

    pub fn multicast_bind_addr_v2(
        &mut self,
        handle: Id,
        device: CUdevice,
        offset: usize,
        address: CUdeviceptr,
        bytes: usize,
        flags: u64,
    ) -> Outcome {
        let bound = self.part_at(address, bytes, flags)?;
        self.bind(handle, Some(device), offset, bound)
    }

    pub fn multicast_unbind(
        &mut self,
        handle: Id,
        device: CUdevice,
        offset: usize,
        bytes: usize,
    ) -> Outcome {
        let (object, key) = (self.physical(handle)?, (self.device(device)?, offset));
        let bindings = &mut team(&object)?.bindings;
        require((bindings.get(&key)).is_some_and(|bound| bound.region.bytes() == bytes))?;
        for memory in bindings
            .remove(&key)
            .into_iter()
            .flat_map(|bound| bound.physicals)
        {
            self.let_go(memory);
        }
        Ok(())
    }
}
