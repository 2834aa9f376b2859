//! Logical endpoints and copies through them. All the devices are in one clique of each kind that they have, and a
//! handle opens only in the simulator that made it.

use super::multicast::Bound;
use super::virtual_memory::GRANULARITY;
use crate::sim::{Leak, prelude::*};

const MOST_BYTES: usize = 1 << 40;
const FIRST_ID: u32 = 16;

#[derive(Default)]
pub(crate) struct Fabric {
    reserved: BTreeSet<u32>,
    endpoints: BTreeMap<u32, Opened>,
    objects: BTreeMap<Id, Object>,
}

/// What an id stands for.
struct Opened {
    object: Id,
    is_imported: bool,
    /// How often it has been queried since its team was complete. The first query answers "not ready".
    queries: u32,
}

struct Object {
    is_multicast: bool,
    is_shared: bool,
    bytes: usize,
    team_size: usize,
    team: BTreeSet<usize>,
    /// The memory that is bound, by device and offset, each with the id that it was bound through.
    bindings: BTreeMap<(usize, usize), (u32, Bound)>,
}

impl Fabric {
    pub fn leaks(&self) -> impl Iterator<Item = Leak> {
        let ids = self
            .reserved
            .iter()
            .map(|&id| Leak::new("endpoint id", id.into(), 0));
        ids.chain(
            self.endpoints
                .keys()
                .map(|&id| Leak::new("endpoint", id.into(), 0)),
        )
    }

    fn get(&mut self, id: u32) -> Outcome<(&mut Opened, &mut Object)> {
        let opened = self
            .endpoints
            .get_mut(&id)
            .ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let object = self
            .objects
            .get_mut(&opened.object)
            .ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok((opened, object))
    }

    fn ready(&mut self, id: u32) -> Outcome<(&mut Opened, &mut Object)> {
        self.get(id)
            .and_then(|found| require(found.0.queries > 1).map(|()| found))
    }

    fn open(&mut self, id: u32, object: Id, is_imported: bool) -> Outcome {
        require(self.reserved.contains(&id) && !self.endpoints.contains_key(&id))?;
        self.endpoints.insert(
            id,
            Opened {
                object,
                is_imported,
                queries: 0,
            },
        );
        Ok(())
    }
}

/// Only the views are checked for races: ordering the bound memory is the caller's promise.
struct FabricCopy {
    views: Vec<Access>,
    /// Each destination with its source.
    parts: Vec<(Region, Region)>,
}

impl Operation for FabricCopy {
    fn name(&self) -> &'static str {
        "a fabric copy"
    }

    fn accesses(&self) -> Vec<Access> {
        self.views.clone()
    }

    fn run(&self, _call: &mut Call<'_>, _point: &Point) -> Progress {
        self.parts.iter().for_each(|(to, from)| to.copy_from(from));
        Progress::Done
    }
}

impl State {
    fn describe_endpoint(&self, properties: &CUlogicalEndpointProp) -> Outcome<Object> {
        let is_multicast = properties.type_ == CU_LOGICAL_ENDPOINT_TYPE_MULTICAST;
        self.require_feature(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED)?;
        require(is_multicast || properties.type_ == CU_LOGICAL_ENDPOINT_TYPE_UNICAST)?;
        require(properties.flags <= CU_LOGICAL_ENDPOINT_FLAG_COUNTED_OPS)?;
        require(properties.ipcHandleTypes <= CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC)?;
        if is_multicast {
            self.require_feature(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_MULTICAST_SUPPORTED)?;
        }
        if properties.flags != 0 {
            self.require_feature(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_COUNTED_OPS_SUPPORTED)?;
        }
        if properties.ipcHandleTypes != 0 && self.profile.version >= 13_040 {
            self.require_feature(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_SUPPORTED_HANDLE_TYPES)?;
        }
        // SAFETY: the type names the member.
        let (team_size, team) = unsafe {
            match is_multicast {
                true => (
                    properties.__bindgen_anon_1.multicast.numDevices as usize,
                    BTreeSet::new(),
                ),
                false => (
                    1,
                    BTreeSet::from([self.device(properties.__bindgen_anon_1.unicast.device)?]),
                ),
            }
        };
        require(team_size > 0)?;
        let (is_shared, bytes) = (properties.ipcHandleTypes != 0, properties.size as usize);
        Ok(Object {
            is_multicast,
            is_shared,
            bytes,
            team_size,
            team,
            bindings: BTreeMap::new(),
        })
    }

    fn bind_to_endpoint(
        &mut self,
        id: u32,
        device: CUdevice,
        offset: u64,
        bound: Bound,
    ) -> Outcome {
        let (device, offset, bytes) = (self.device(device)?, offset as usize, bound.region.bytes());
        let (opened, object) = self.fabric.ready(id)?;
        let is_local = |span: &Span| span.allocation.is_host() || span.allocation.device == device;
        let must_share = object.is_multicast && object.is_shared;
        require(object.team.contains(&device) && (object.is_multicast || !opened.is_imported))?;
        require(bound.region.spans.iter().all(is_local))?;
        require((bound.physicals.iter()).all(|memory| !must_share || memory.handle_types != 0))?;
        require(
            (offset | bytes).is_multiple_of(GRANULARITY)
                && offset.saturating_add(bytes) <= object.bytes,
        )?;
        let before = object
            .bindings
            .range((device, 0)..(device, offset + bytes))
            .last();
        require(before.is_none_or(|(key, (_, old))| key.1 + old.region.bytes() <= offset))?;
        object.bindings.insert((device, offset), (id, bound));
        Ok(())
    }

    fn unbind_from_endpoint(
        &mut self,
        id: u32,
        is_chosen: impl Fn((usize, usize), u32) -> bool,
    ) -> Outcome {
        let bindings = &mut self.fabric.get(id)?.1.bindings;
        let keys = Vec::from_iter(
            bindings
                .iter()
                .filter(|(key, (by, _))| is_chosen(**key, *by))
                .map(|(&key, _)| key),
        );
        let unbound = Vec::from_iter(keys.iter().filter_map(|key| bindings.remove(key)));
        (unbound.into_iter().flat_map(|(_, bound)| bound.physicals))
            .for_each(|memory| self.let_go(memory));
        Ok(())
    }

    /// The pieces of one side of a copy, each with its offset in the copy.
    fn fabric_side(
        &mut self,
        operand: CUfabricCpyOperand,
        (bytes, writes): (usize, bool),
        device: usize,
        views: &mut Vec<Access>,
    ) -> Outcome<Vec<(usize, Region)>> {
        if operand.type_ == CU_FABRIC_COPY_OPERAND_TYPE_POINTER {
            // SAFETY: the type names the member.
            let region = self.region(unsafe { operand.op.ptr.ptr }, bytes, "a fabric copy")?;
            views.extend(region.accesses(writes));
            return Ok(vec![(0, region)]);
        }
        require(operand.type_ == CU_FABRIC_COPY_OPERAND_TYPE_LOGICAL_ENDPOINT)?;
        // SAFETY: as above.
        let (id, start) = unsafe { (operand.op.le.id, operand.op.le.offset as usize) };
        let reaches_itself = self.profile.supports(
            CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_ACCESS_ON_OWNER_DEVICE_SUPPORTED,
        );
        let (object, end) = (self.fabric.ready(id)?.1, start.saturating_add(bytes));
        require(end <= object.bytes)?;
        require(if object.is_multicast {
            writes
        } else {
            reaches_itself || !object.team.contains(&device)
        })?;
        let piece = |(&(_, offset), (_, bound)): (&(usize, usize), &(u32, Bound))| {
            let (from, to) = (start.max(offset), end.min(offset + bound.region.bytes()));
            (from < to).then(|| (from - start, bound.region.slice(from - offset..to - offset)))
        };
        let pieces = Vec::from_iter(object.bindings.iter().filter_map(piece));
        if pieces
            .iter()
            .map(|(_, region)| region.bytes())
            .sum::<usize>()
            != bytes * object.team_size
        {
            self.report(
                FaultKind::IllegalAccess,
                format!("a fabric copy meets unbound bytes of endpoint {id}"),
            );
            return Err(CUDA_ERROR_INVALID_VALUE);
        }
        Ok(pieces)
    }
}

#[allow(clippy::too_many_arguments)]
impl Call<'_> {
    pub fn device_get_fabric_cluster_uuid(
        &mut self,
        out: Pointer<CUuuid>,
        device: CUdevice,
    ) -> Outcome {
        self.device(device)?;
        out.write(CUuuid {
            bytes: bytemuck::cast(*b"Simulated fabric"),
        })
    }

    pub fn device_get_clique_count(&mut self, out: Pointer<usize>, device: CUdevice) -> Outcome {
        self.device(device)?;
        let has_fabric = self
            .profile
            .supports(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED);
        out.write(if has_fabric { 4 } else { 1 })
    }

    pub fn device_get_clique_info(
        &mut self,
        out: Pointer<CUcliqueInfo>,
        count: Pointer<usize>,
        device: CUdevice,
    ) -> Outcome {
        let room = count.read()?;
        self.device_get_clique_count(count, device)?;
        count.write(room.min(count.read()?))?;
        (0..count.read()?).try_for_each(|kind| {
            out.at(kind).write(CUcliqueInfo {
                type_: kind as CUcliqueType,
                id: 1,
            })
        })
    }

    pub fn logical_endpoint_id_reserve(&mut self, out: Pointer<u32>, count: u32) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED)?;
        require(count > 0)?;
        let first = self
            .fabric
            .reserved
            .last()
            .map_or(FIRST_ID, |last| last + 1);
        let end = first
            .checked_add(count)
            .filter(|&end| end <= 1 << 16)
            .ok_or(CUDA_ERROR_OUT_OF_MEMORY)?;
        out.write(first)
            .map(|()| self.fabric.reserved.extend(first..end))
    }

    pub fn logical_endpoint_id_release(&mut self, first: u32, count: u32) -> Outcome {
        let (
            ids,
            Fabric {
                reserved,
                endpoints,
                ..
            },
        ) = (first..first.saturating_add(count), &mut self.fabric);
        require((ids.clone()).all(|id| reserved.contains(&id) && !endpoints.contains_key(&id)))?;
        reserved.retain(|id| !ids.contains(id));
        Ok(())
    }

    pub fn logical_endpoint_get_limits(
        &mut self,
        alignment: Pointer<u64>,
        most: Pointer<u64>,
        properties: Pointer<CUlogicalEndpointProp>,
    ) -> Outcome {
        self.describe_endpoint(&properties.read()?)?;
        alignment
            .write(GRANULARITY as u64)
            .and(most.write(MOST_BYTES as u64))
    }

    pub fn logical_endpoint_create(
        &mut self,
        id: u32,
        properties: Pointer<CUlogicalEndpointProp>,
    ) -> Outcome {
        let (object, key) = (self.describe_endpoint(&properties.read()?)?, self.new_id());
        require(
            (1..=MOST_BYTES).contains(&object.bytes) && object.bytes.is_multiple_of(GRANULARITY),
        )?;
        self.fabric.open(id, key, false)?;
        self.fabric.objects.insert(key, object);
        Ok(())
    }

    pub fn logical_endpoint_destroy(&mut self, id: u32) -> Outcome {
        self.unbind_from_endpoint(id, |_, by| by == id)?;
        let Fabric {
            endpoints, objects, ..
        } = &mut self.fabric;
        endpoints.remove(&id);
        objects.retain(|&key, _| endpoints.values().any(|opened| opened.object == key));
        Ok(())
    }

    pub fn logical_endpoint_add_device(&mut self, id: u32, device: CUdevice) -> Outcome {
        let (device, object) = (self.device(device)?, self.fabric.get(id)?.1);
        require(
            object.is_multicast
                && object.team.len() < object.team_size
                && object.team.insert(device),
        )
    }

    pub fn logical_endpoint_query(
        &mut self,
        first: u32,
        count: u32,
        out: Pointer<c_int>,
    ) -> Outcome {
        let mut are_ready = true;
        for id in first..first.saturating_add(count) {
            let (opened, object) = self.fabric.get(id)?;
            opened.queries = opened
                .queries
                .saturating_add((object.team.len() == object.team_size).into());
            are_ready &= opened.queries > 1;
        }
        out.write(are_ready.into())
    }

    pub fn logical_endpoint_bind_mem(
        &mut self,
        id: u32,
        device: CUdevice,
        offset: u64,
        memory: Id,
        start: u64,
        bytes: u64,
        flags: u64,
    ) -> Outcome {
        let bound = self.part_of_memory(memory, start as usize, bytes as usize, flags)?;
        self.bind_to_endpoint(id, device, offset, bound)
    }

    pub fn logical_endpoint_bind_addr(
        &mut self,
        id: u32,
        device: CUdevice,
        offset: u64,
        address: u64,
        bytes: u64,
        flags: u64,
    ) -> Outcome {
        let bound = self.part_at(address, bytes as usize, flags)?;
        self.bind_to_endpoint(id, device, offset, bound)
    }

    /// Unlike the driver, it ends one binding at a time.
    pub fn logical_endpoint_unbind(
        &mut self,
        id: u32,
        device: CUdevice,
        offset: u64,
        bytes: u64,
    ) -> Outcome {
        let key = (self.device(device)?, offset as usize);
        let bound = self.fabric.get(id)?.1.bindings.get(&key);
        require(bound.is_some_and(|(_, bound)| bound.region.bytes() as u64 == bytes))?;
        self.unbind_from_endpoint(id, |other, _| other == key)
    }

    pub fn logical_endpoint_export(
        &mut self,
        out: Pointer<c_void>,
        id: u32,
        kind: CUlogicalEndpointIpcHandleType,
    ) -> Outcome {
        let machine = std::ptr::from_ref(self.machine).addr() as u64;
        let (opened, object) = self.fabric.get(id)?;
        require(kind == CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC && object.is_shared)?;
        out.cast().write([
            std::process::id().into(),
            machine,
            opened.object,
            0,
            0,
            0,
            0,
            0,
        ])
    }

    pub fn logical_endpoint_import(
        &mut self,
        id: u32,
        raw: Pointer<c_void>,
        kind: CUlogicalEndpointIpcHandleType,
    ) -> Outcome {
        let [process, machine, object, ..] = raw.cast::<[u64; 8]>().read()?;
        if (process, machine)
            != (
                std::process::id().into(),
                std::ptr::from_ref(self.machine).addr() as u64,
            )
        {
            return Err(CUDA_ERROR_NOT_PERMITTED);
        }
        require(
            kind == CU_LOGICAL_ENDPOINT_IPC_HANDLE_TYPE_FABRIC
                && self.fabric.objects.contains_key(&object),
        )?;
        self.fabric.open(id, object, true)
    }

    pub fn fabric_cpy_batch_async(
        &mut self,
        count: usize,
        operations: Pointer<CUDA_FABRIC_COPY_BATCH_OP>,
        flags: u64,
        stream: Id,
    ) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED)?;
        require(flags == 0 && !super::stream::is_legacy(stream))?;
        let stream = self.stream(stream)?;
        let (device, mut copy) = (
            self.device_of(stream)?,
            FabricCopy {
                views: Vec::new(),
                parts: Vec::new(),
            },
        );
        for operation in operations
            .read_many(count)?
            .into_iter()
            .filter(|it| it.size > 0)
        {
            let earlier = copy.views.len();
            let sources = self.fabric_side(
                operation.src,
                (operation.size, false),
                device,
                &mut copy.views,
            )?;
            let targets = self.fabric_side(
                operation.dst,
                (operation.size, true),
                device,
                &mut copy.views,
            )?;
            let is_local = |view: &Access| {
                view.span.allocation.is_host() || view.span.allocation.device == device
            };
            require(operation.flags == 0 && copy.views[earlier..].iter().any(is_local))?;
            // One side is a view, which has a single piece.
            for (from_offset, from) in &sources {
                copy.parts.extend(targets.iter().map(|(to_offset, to)| {
                    let bytes = from.bytes().min(to.bytes());
                    (
                        to.slice(*from_offset..from_offset + bytes),
                        from.slice(*to_offset..to_offset + bytes),
                    )
                }));
            }
        }
        self.submit(stream, Arc::new(copy)).map(drop)
    }
}
