//! Memory that graphs allocate and free.

use super::graph::{Node, Parameters};
use super::graph_nodes::Content;
use super::pool_state::Gauge;
use crate::sim::prelude::*;

/// Graphs get physical memory in steps of this size.
const STEP: usize = 32 << 20;

/// Its address is fixed when its node is made; it has memory between that node and its free.
pub(crate) struct GraphAllocation(pub Arc<Allocation>);

#[derive(Default)]
pub(crate) struct GraphMemory {
    allocations: BTreeMap<u64, Arc<GraphAllocation>>,
    /// The physical memory that graphs have reserved on each device.
    reserved: BTreeMap<usize, Gauge>,
}

impl GraphAllocation {
    /// Whether it was allocated, and no free has been queued since.
    fn is_outstanding(&self) -> bool {
        let status = self.0.status();
        status.born.is_some() && !status.freed
    }
}

struct Allocate(Arc<Allocation>);

impl Operation for Allocate {
    fn name(&self) -> &'static str {
        "an allocation node"
    }

    fn queued(&self, _state: &mut State, point: &Point) {
        let mut status = self.0.status();
        (status.born, status.freed) = (Some(point.stamp), false);
    }

    fn run(&self, call: &mut Call<'_>, _point: &Point) -> Progress {
        self.0.backing.poison(self.0.extent());
        call.memory.appear(&self.0);
        Progress::Done
    }
}

struct Free(Arc<Allocation>);

impl Operation for Free {
    fn name(&self) -> &'static str {
        "a free node"
    }

    fn queued(&self, state: &mut State, point: &Point) {
        state.track_free(&self.0, point, Phase::Queued);
        self.0.status().freed = true;
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        call.finish_free(&self.0, point);
        Progress::Done
    }
}

impl State {
    fn new_graph_allocation(
        &mut self,
        device: usize,
        bytes: usize,
    ) -> Outcome<Arc<GraphAllocation>> {
        require(bytes > 0)?;
        if bytes > self.profile.memory {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        let backing = Backing::new(padded(bytes), false)?;
        let mut allocation = Allocation::new(self.new_id(), Kind::Device, (backing, 0), bytes);
        allocation.device = device;
        let owned = Arc::new(GraphAllocation(Arc::new(allocation)));
        self.memory.announce(&owned.0);
        let allocations = &mut self.graphs.memory.allocations;
        allocations.insert(owned.0.address, owned.clone());
        Ok(owned)
    }

    fn graph_allocation(&self, address: u64) -> Outcome<Arc<GraphAllocation>> {
        let found = self.graphs.memory.allocations.get(&address);
        found.cloned().ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    /// A stream-ordered allocation on a stream in capture.
    pub fn capture_allocation(&mut self, stream: Id, bytes: usize) -> Outcome<u64> {
        let owned = self.new_graph_allocation(self.device_of(stream)?, bytes)?;
        let (address, operation) = (owned.0.address, Arc::new(Allocate(owned.0.clone())));
        self.capture_node(stream, Parameters::Allocate(owned), operation)?;
        Ok(address)
    }

    /// A stream-ordered free on a stream in capture.
    pub fn capture_free(&mut self, stream: Id, address: u64) -> Outcome {
        let owned = self.graph_allocation(address)?;
        let operation = Arc::new(Free(owned.0.clone()));
        self.capture_node(stream, Parameters::Free(owned), operation)
    }

    /// Takes back the addresses that no node has any more. What was never freed stays, as a leak.
    pub fn forget_unused_graph_memory(&mut self) {
        self.graphs.memory.allocations.retain(|_, owned| {
            let keep = Arc::strong_count(owned) > 1 || owned.is_outstanding();
            if !keep {
                self.memory.withdraw(&owned.0);
            }
            keep
        });
    }

    /// Finds the physical memory for a launch.
    pub fn reserve_graph_memory(&mut self, nodes: &[Node]) -> Outcome {
        let mut needs = BTreeMap::<usize, Gauge>::new();
        for node in nodes {
            match &node.parameters {
                Parameters::Allocate(owned) => {
                    require(!owned.is_outstanding())?;
                    let need = needs.entry(owned.0.device).or_default();
                    need.set(need.current + padded(owned.0.bytes));
                }
                Parameters::Free(owned) => {
                    let need = needs.entry(owned.0.device).or_default();
                    need.set(need.current.saturating_sub(padded(owned.0.bytes)));
                }
                _ => {}
            }
        }
        for (device, need) in needs {
            let held = self.graphs.memory.reserved.entry(device).or_default();
            let (held, home) = (held.current, Home::Device(device));
            let growth = need.high.next_multiple_of(STEP).saturating_sub(held);
            self.make_room(home, growth)?;
            self.memory.charge(home, growth);
            let reserved = self.graphs.memory.reserved.entry(device).or_default();
            reserved.set(held + growth);
        }
        Ok(())
    }
}

impl Call<'_> {
    /// A free on a stream, if `address` is of an allocation that has outlived its launch.
    pub(super) fn free_graph_allocation(&mut self, address: u64, stream: Id) -> Option<Outcome> {
        let owned = self.graph_allocation(address).ok()?;
        if !owned.is_outstanding() {
            self.report(
                FaultKind::DoubleFree,
                format!("the graph memory at {address:#x} is not allocated"),
            );
            return Some(Err(CUDA_ERROR_INVALID_VALUE));
        }
        let freed = self.submit(stream, Arc::new(Free(owned.0.clone())));
        drop(owned);
        self.forget_unused_graph_memory();
        Some(freed.map(drop))
    }

    pub(super) fn free_outstanding(&mut self, nodes: &[Node], stream: Id) -> Outcome {
        nodes.iter().try_for_each(|node| match &node.parameters {
            Parameters::Allocate(owned) if owned.is_outstanding() => self
                .submit(stream, Arc::new(Free(owned.0.clone())))
                .map(drop),
            _ => Ok(()),
        })
    }

    pub fn graph_add_mem_alloc_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        graph: Id,
        after: Pointer<CUgraphNode>,
        count: usize,
        parameters: Pointer<CUDA_MEM_ALLOC_NODE_PARAMS>,
    ) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        let mut request = parameters.read()?;
        require(request.poolProps.allocType == CU_MEM_ALLOCATION_TYPE_PINNED)?;
        require(request.poolProps.location.type_ == CU_MEM_LOCATION_TYPE_DEVICE)?;
        if request.accessDescCount > 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let device = self.device(request.poolProps.location.id())?;
        let owned = self.new_graph_allocation(device, request.bytesize)?;
        request.dptr = owned.0.address;
        let operation = Arc::new(Allocate(owned.0.clone()));
        let content: Content = (Parameters::Allocate(owned), vec![operation]);
        self.add_node(out, (graph, after, count), content)?;
        parameters.write(request)
    }

    pub fn graph_mem_alloc_node_get_params(
        &mut self,
        node: Id,
        out: Pointer<CUDA_MEM_ALLOC_NODE_PARAMS>,
    ) -> Outcome {
        let Parameters::Allocate(owned) = &self.node(node)?.parameters else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        out.write(CUDA_MEM_ALLOC_NODE_PARAMS {
            poolProps: CUmemPoolProps {
                allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
                location: CUmemLocation::new(CU_MEM_LOCATION_TYPE_DEVICE, owned.0.device as c_int),
                ..Default::default()
            },
            bytesize: owned.0.bytes,
            dptr: owned.0.address,
            ..Default::default()
        })
    }

    pub fn graph_add_mem_free_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        graph: Id,
        after: Pointer<CUgraphNode>,
        count: usize,
        address: CUdeviceptr,
    ) -> Outcome {
        let owned = self.graph_allocation(address)?;
        let frees = |node: &Node| matches!(&node.parameters, Parameters::Free(other) if Arc::ptr_eq(other, &owned));
        require(!self.graphs.get(graph)?.iter().any(frees))?;
        let operation = Arc::new(Free(owned.0.clone()));
        let content: Content = (Parameters::Free(owned), vec![operation]);
        self.add_node(out, (graph, after, count), content)
    }

    pub fn graph_mem_free_node_get_params(
        &mut self,
        node: Id,
        out: Pointer<CUdeviceptr>,
    ) -> Outcome {
        match &self.node(node)?.parameters {
            Parameters::Free(owned) => out.write(owned.0.address),
            _ => Err(CUDA_ERROR_INVALID_VALUE),
        }
    }

    /// It releases nothing while any of the device's graph memory may be in use.
    pub fn device_graph_mem_trim(&mut self, device: CUdevice) -> Outcome {
        let device = self.device(device)?;
        let in_use = self.graphs.memory.allocations.values().any(|owned| {
            let born = owned.0.status().born;
            let running = born.is_some_and(|born| !self.streams.seen(born));
            owned.0.device == device && (running || owned.is_outstanding())
        });
        if !in_use {
            let reserved = self.graphs.memory.reserved.entry(device).or_default();
            let bytes = std::mem::take(&mut reserved.current);
            self.memory.refund(Home::Device(device), bytes);
        }
        Ok(())
    }

    /// All reserved memory counts as used, as it stays mapped for the graph that had it last.
    pub fn device_get_graph_mem_attribute(
        &mut self,
        device: CUdevice,
        attribute: CUgraphMem_attribute,
        out: Pointer<c_void>,
    ) -> Outcome {
        let device = self.device(device)?;
        let reserved = *self.graphs.memory.reserved.entry(device).or_default();
        out.cast().write(match attribute {
            CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT | CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => {
                reserved.current
            }
            CU_GRAPH_MEM_ATTR_USED_MEM_HIGH | CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => reserved.high,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        } as u64)
    }

    pub fn device_set_graph_mem_attribute(
        &mut self,
        device: CUdevice,
        attribute: CUgraphMem_attribute,
        value: Pointer<c_void>,
    ) -> Outcome {
        let device = self.device(device)?;
        let peaks = [
            CU_GRAPH_MEM_ATTR_USED_MEM_HIGH,
            CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH,
        ];
        require(peaks.contains(&attribute) && value.cast::<u64>().read()? == 0)?;
        let reserved = self.graphs.memory.reserved.entry(device).or_default();
        reserved.high = reserved.current;
        Ok(())
    }
}
