//! Physical memory, and passing it between processes.

use super::{Place, virtual_memory::GRANULARITY};
use crate::sim::prelude::*;

const FD: c_uint = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
const FABRIC: c_uint = CU_MEM_HANDLE_TYPE_FABRIC;

/// What `cuMemCreate` makes. Give each reference back through [`State::let_go`].
pub(crate) struct Physical {
    pub place: Place,
    pub domain: Option<u8>,
    /// Whether it was imported from a device that this machine lacks. Device 0 stands in for that.
    pub(super) remote: bool,
    pub handle_types: c_uint,
    pub flags: CUmemAllocationProp_st__bindgen_ty_1,
    pub backing: Arc<Backing>,
    /// The file that holds the bytes of host memory and of shareable memory.
    pub file: Option<SharedFile>,
    /// Whether it counts against this machine's memory. False if another simulator made it.
    pub(super) charged: bool,
    /// Present if this is a multicast object.
    pub(super) team: Option<Mutex<super::multicast::Team>>,
}

impl Physical {
    pub fn bytes(&self) -> usize {
        self.backing.bytes()
    }

    /// The kind and the device of an allocation that maps this memory.
    pub fn kind_and_device(&self) -> (Kind, usize) {
        match self.home() {
            Home::Device(device) => (Kind::Device, device),
            Home::Host => (Kind::Pinned { flags: 0 }, 0),
        }
    }

    pub fn home(&self) -> Home {
        home_of(self.place)
    }
}

fn home_of(place: Place) -> Home {
    match place {
        Place::Device(device) => Home::Device(device),
        _ => Home::Host,
    }
}

fn backing_of(file: &SharedFile, bytes: usize) -> Outcome<Arc<Backing>> {
    let pages = Pages::new(bytes)?;
    // SAFETY: the pages are new.
    unsafe { file.show_at(pages.address(), bytes) }?;
    // SAFETY: the pages are that long, and are mapped until dropped.
    Ok(unsafe { Backing::foreign(pages.address(), bytes, pages) })
}

fn to_label(properties: &CUmemAllocationProp) -> String {
    let (location, flags) = (properties.location, properties.allocFlags);
    format!(
        "{},{},{},{},{},{}",
        location.type_,
        location.id().max(0),
        properties.requestedHandleTypes,
        flags.compressionType,
        flags.gpuDirectRDMACapable,
        flags.usage
    )
}

pub(super) fn from_label(label: &str) -> Option<CUmemAllocationProp> {
    let numbers: Option<Vec<u32>> = label.split(',').map(|part| part.parse().ok()).collect();
    let [kind, id, handle_types, compression, rdma, usage] = numbers?.try_into().ok()?;
    let mut properties = CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: handle_types,
        location: CUmemLocation::new(kind, id as c_int),
        ..Default::default()
    };
    let flags = &mut properties.allocFlags;
    (flags.compressionType, flags.gpuDirectRDMACapable) = (compression as u8, rdma as u8);
    flags.usage = usage as u16;
    Some(properties)
}

impl State {
    /// The memory of a live handle.
    pub fn physical(&self, handle: Id) -> Outcome<Arc<Physical>> {
        let found = self.virtual_memory.handles.get(&handle);
        Ok(found.ok_or(CUDA_ERROR_INVALID_VALUE)?.0.clone())
    }

    /// Frees the memory if this was the last reference.
    pub fn let_go(&mut self, physical: Arc<Physical>) {
        if let Some(physical) = Arc::into_inner(physical) {
            if physical.charged {
                self.memory.refund(physical.home(), physical.bytes());
            }
            physical.backing.discard();
            let bindings =
                (physical.team.as_ref()).map(|team| std::mem::take(&mut lock(team).bindings));
            for (_, bound) in bindings.into_iter().flatten() {
                for memory in bound.physicals {
                    self.let_go(memory);
                }
            }
        }
    }

    pub(super) fn retain_handle(&mut self, id: Id, physical: Arc<Physical>) -> Id {
        let handles = &mut self.virtual_memory.handles;
        handles.entry(id).or_insert((physical, 0)).1 += 1;
        id
    }

    pub(super) fn check_handle_types(&self, types: c_uint) -> Outcome {
        require(types & !(FD | FABRIC) == 0)?;
        if types & FD != 0 {
            self.require_feature(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)?;
        }
        if types & FABRIC != 0 {
            self.require_feature(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED)?;
        }
        Ok(())
    }

    fn check_properties(&self, properties: &CUmemAllocationProp) -> Outcome<(Place, Option<u8>)> {
        require(properties.type_ == CU_MEM_ALLOCATION_TYPE_PINNED)?;
        require(properties.location.type_ != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT)?;
        let (location, domain) = self.split_domain(properties.location)?;
        let (place, flags) = (self.place(location)?, properties.allocFlags);
        if u32::from(flags.usage) & CU_MEM_CREATE_USAGE_GPU_DIRECT_RDMA_OVER_PCIE != 0 {
            self.require_version(13_040)?;
            require(flags.gpuDirectRDMACapable != 0)?;
        } else {
            // The usual path of RDMA does not reach a locality domain here.
            require(domain.is_none() || flags.gpuDirectRDMACapable == 0)?;
        }
        self.require_feature(match place {
            Place::Nowhere => return Err(CUDA_ERROR_INVALID_VALUE),
            Place::Device(_) => CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
            Place::Host => CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
            // The feature is older than its attribute.
            Place::HostNuma if self.profile.version < 12_090 => {
                CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            }
            Place::HostNuma => CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
        })?;
        require(place != Place::Host || properties.requestedHandleTypes == 0)?;
        self.check_handle_types(properties.requestedHandleTypes)?;
        Ok((place, domain))
    }
}

/// Writes the descriptor or fabric handle of `file`.
pub(super) fn export(out: Pointer<c_void>, file: &SharedFile, kind: c_uint) -> Outcome {
    out.check()?;
    match kind {
        FD => out.cast().write(file.duplicate()?),
        FABRIC => {
            let mut words = [0_u64; 8];
            words[0] = std::process::id().into();
            (words[1], words[2]) = (file.number() as u64, file.size_and_identity()?.1);
            out.cast().write(words)
        }
        _ => Err(CUDA_ERROR_INVALID_VALUE),
    }
}

fn open(shareable: Pointer<c_void>, kind: c_uint) -> Outcome<(SharedFile, String)> {
    match kind {
        FD => SharedFile::open(std::process::id(), shareable.address() as c_int),
        FABRIC => {
            let words: [u64; 8] = shareable.cast().read()?;
            let (file, label) = SharedFile::open(words[0] as u32, words[1] as c_int)?;
            require(file.size_and_identity()?.1 == words[2])?;
            Ok((file, label))
        }
        _ => Err(CUDA_ERROR_INVALID_VALUE),
    }
}

impl Call<'_> {
    pub fn mem_get_allocation_granularity(
        &mut self,
        out: Pointer<usize>,
        properties: Pointer<CUmemAllocationProp>,
        option: CUmemAllocationGranularity_flags,
    ) -> Outcome {
        self.check_properties(&properties.read()?)?;
        require(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED)?;
        out.write(GRANULARITY)
    }

    pub fn mem_create(
        &mut self,
        out: Pointer<CUmemGenericAllocationHandle>,
        bytes: usize,
        properties: Pointer<CUmemAllocationProp>,
        flags: u64,
    ) -> Outcome {
        let properties = properties.read()?;
        let (place, domain) = self.check_properties(&properties)?;
        let (home, handle_types) = (home_of(place), properties.requestedHandleTypes);
        out.check()?;
        require(flags == 0 && bytes > 0 && bytes.is_multiple_of(GRANULARITY))?;
        self.make_room(home, bytes)?;
        let file = (home == Home::Host || handle_types != 0)
            .then(|| SharedFile::create(&to_label(&properties), bytes))
            .transpose()?;
        let backing = match &file {
            Some(file) => backing_of(file, bytes)?,
            None => Backing::new(bytes, false)?,
        };
        backing.poison(0..bytes);
        self.memory.charge(home, bytes);
        let physical = Physical {
            place,
            domain,
            remote: false,
            handle_types,
            flags: properties.allocFlags,
            backing,
            file,
            charged: true,
            team: None,
        };
        let id = self.new_id();
        out.write(self.retain_handle(id, Arc::new(physical)))
    }

    pub fn mem_release(&mut self, handle: CUmemGenericAllocationHandle) -> Outcome {
        let physical = self.physical(handle)?;
        let handles = &mut self.virtual_memory.handles;
        match handles.get_mut(&handle) {
            Some((_, references)) if *references > 1 => *references -= 1,
            _ => drop(handles.remove(&handle)),
        }
        self.let_go(physical);
        Ok(())
    }

    pub fn mem_get_allocation_properties_from_handle(
        &mut self,
        out: Pointer<CUmemAllocationProp>,
        handle: CUmemGenericAllocationHandle,
    ) -> Outcome {
        let physical = self.physical(handle)?;
        require(physical.team.is_none())?;
        let place = match physical.place {
            Place::Host => Place::HostNuma,
            place => place,
        };
        let mut flags = physical.flags;
        flags.usage = 0;
        out.write(CUmemAllocationProp {
            type_: CU_MEM_ALLOCATION_TYPE_PINNED,
            requestedHandleTypes: physical.handle_types,
            location: match physical.domain {
                _ if physical.remote => {
                    CUmemLocation::new(CU_MEM_LOCATION_TYPE_INVISIBLE, CU_DEVICE_INVALID)
                }
                Some(domain) => CUmemLocation::in_domain([place.ordinal() as u8, domain]),
                None => CUmemLocation::new(place.location_type(), place.location_id().max(0)),
            },
            allocFlags: flags,
            ..Default::default()
        })
    }

    pub fn mem_export_to_shareable_handle(
        &mut self,
        out: Pointer<c_void>,
        handle: CUmemGenericAllocationHandle,
        kind: CUmemAllocationHandleType,
        flags: u64,
    ) -> Outcome {
        let physical = self.physical(handle)?;
        require(flags == 0 && physical.handle_types & kind != 0)?;
        let file = physical.file.as_ref().ok_or(CUDA_ERROR_INVALID_VALUE)?;
        export(out, file, kind)
    }

    pub fn mem_import_from_shareable_handle(
        &mut self,
        out: Pointer<CUmemGenericAllocationHandle>,
        shareable: Pointer<c_void>,
        kind: CUmemAllocationHandleType,
    ) -> Outcome {
        out.check()?;
        self.check_handle_types(kind)?;
        let (file, label) = open(shareable, kind)?;
        let identity = file.size_and_identity();
        // Memory that this machine knows keeps its one history, so races between aliases are seen.
        let known = self.virtual_memory.physicals().find(|physical| {
            (physical.file.as_ref()).is_some_and(|file| file.size_and_identity() == identity)
        });
        let physical = match (known, from_label(&label)) {
            (Some(physical), _) => physical.clone(),
            // A multicast team cannot span simulators.
            (None, None) => return Err(CUDA_ERROR_NOT_SUPPORTED),
            (None, Some(properties)) => {
                let checked = self.check_properties(&properties);
                let remote = kind == FABRIC && checked == Err(CUDA_ERROR_INVALID_DEVICE);
                let (place, domain) = if remote {
                    (Place::Device(0), None)
                } else {
                    checked?
                };
                Arc::new(Physical {
                    place,
                    domain,
                    remote,
                    handle_types: properties.requestedHandleTypes,
                    flags: properties.allocFlags,
                    backing: backing_of(&file, identity?.0)?,
                    file: Some(file),
                    charged: false,
                    team: None,
                })
            }
        };
        let id = self.new_id();
        out.write(self.retain_handle(id, physical))
    }
}
