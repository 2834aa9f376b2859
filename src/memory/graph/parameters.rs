//! Reading back what a node does.

use super::{Graph, Node, NodeKind};
use crate::driver::output;
use crate::launch::Shape;
use crate::sys::{self, CUdeviceptr, CUgraphNode};
use crate::{Driver, Result};

/// What a node does, as the driver has it. Addresses are bare numbers, and sizes count bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameters {
    /// Nothing.
    Empty,
    /// Runs a kernel.
    #[non_exhaustive]
    Kernel {
        /// Its grid, block, shared memory and options.
        shape: Shape,
    },
    /// Copies a box.
    #[non_exhaustive]
    Copy {
        /// The host or device address of the destination; none for an array.
        to: Option<u64>,
        /// Likewise, of the source.
        from: Option<u64>,
        /// The bytes in a row, the rows in a layer, and the layers.
        size: [usize; 3],
    },
    /// Fills a rectangle.
    #[non_exhaustive]
    Fill {
        /// The address of its first byte.
        to: CUdeviceptr,
        /// The word that it repeats.
        word: u32,
        /// The bytes in that word.
        word_size: usize,
        /// The bytes in a row, and the rows.
        size: [usize; 2],
    },
    /// Writes and waits for flags.
    #[non_exhaustive]
    ValueBatch {
        /// The address and the value of each write, wait and reduction, in order.
        values: Vec<(CUdeviceptr, u64)>,
    },
    /// Allocates memory.
    #[non_exhaustive]
    Allocation {
        /// Where, in every launch.
        address: CUdeviceptr,
        /// How much.
        size: usize,
    },
    /// Frees memory.
    #[non_exhaustive]
    Free {
        /// The address of its allocation.
        address: CUdeviceptr,
    },
    /// Runs a function on the host.
    #[non_exhaustive]
    Host {
        /// The address of its closure, which clones of the graph share.
        closure: u64,
    },
    /// Runs another graph.
    #[non_exhaustive]
    Child {
        /// How many nodes that has.
        nodes: usize,
    },
    /// Records an event.
    #[non_exhaustive]
    RecordEvent {
        /// Its handle.
        event: u64,
    },
    /// Waits for an event.
    #[non_exhaustive]
    WaitEvent {
        /// Its handle.
        event: u64,
    },
    /// Runs other graphs under a condition, of which the driver tells nothing.
    Conditional,
}

impl Graph {
    /// Asks the driver what `node` does, which must have been added by hand.
    #[doc(
        alias = "cuGraphKernelNodeGetParams",
        alias = "cuGraphMemcpyNodeGetParams",
        alias = "cuGraphMemsetNodeGetParams",
        alias = "cuGraphBatchMemOpNodeGetParams",
        alias = "cuGraphMemAllocNodeGetParams",
        alias = "cuGraphMemFreeNodeGetParams",
        alias = "cuGraphHostNodeGetParams",
        alias = "cuGraphChildGraphNodeGetGraph",
        alias = "cuGraphEventRecordNodeGetEvent",
        alias = "cuGraphEventWaitNodeGetEvent"
    )]
    pub fn parameters(&self, node: Node) -> Result<Parameters> {
        let step = self.plan.step(node)?;
        // SAFETY: the node is this graph's, and of that kind.
        let mut parameters =
            (self.template).call(|driver, _| unsafe { read(driver, node.as_raw(), step.kind) })?;
        if let Parameters::Kernel { shape } = &mut parameters {
            shape.options = step.content.options;
        }
        Ok(parameters)
    }
}

/// # Safety
///
/// `node` must be a live node of `kind`, whose graph no other thread uses.
unsafe fn read(driver: &Driver, node: CUgraphNode, kind: NodeKind) -> Result<Parameters> {
    macro_rules! get {
        ($function:ident) => {
            // SAFETY: the caller's promise, and the call writes one structure.
            output(|out| unsafe { driver.$function(node, out) })?
        };
    }
    Ok(match kind {
        NodeKind::Empty | NodeKind::Other => Parameters::Empty,
        NodeKind::Kernel => {
            let launch = get!(graph_kernel_node_get_params);
            let grid = [launch.gridDimX, launch.gridDimY, launch.gridDimZ];
            let block = [launch.blockDimX, launch.blockDimY, launch.blockDimZ];
            Parameters::Kernel {
                shape: Shape::new(grid, block).with_shared_memory(launch.sharedMemBytes),
            }
        }
        NodeKind::Copy => {
            let copy = get!(graph_memcpy_node_get_params);
            let address = |kind, host: usize, device| match kind {
                sys::CU_MEMORYTYPE_ARRAY => None,
                sys::CU_MEMORYTYPE_HOST => Some(host as u64),
                _ => Some(device),
            };
            Parameters::Copy {
                to: address(copy.dstMemoryType, copy.dstHost.addr(), copy.dstDevice),
                from: address(copy.srcMemoryType, copy.srcHost.addr(), copy.srcDevice),
                size: [copy.WidthInBytes, copy.Height, copy.Depth],
            }
        }
        NodeKind::Fill => {
            let fill = get!(graph_memset_node_get_params);
            let word_size = fill.elementSize as usize;
            Parameters::Fill {
                to: fill.dst,
                word: fill.value,
                word_size,
                size: [fill.width * word_size, fill.height],
            }
        }
        NodeKind::ValueBatch => {
            let batch = get!(graph_batch_mem_op_node_get_params);
            let operations = (0..batch.count as usize)
                // SAFETY: the node owns `count` operations, which last until it is changed.
                .map(|index| unsafe { batch.paramArray.add(index).read() });
            Parameters::ValueBatch {
                values: operations.filter_map(value_of).collect(),
            }
        }
        NodeKind::Allocation => {
            let allocation = get!(graph_mem_alloc_node_get_params);
            Parameters::Allocation {
                address: allocation.dptr,
                size: allocation.bytesize,
            }
        }
        NodeKind::Free => Parameters::Free {
            address: get!(graph_mem_free_node_get_params),
        },
        NodeKind::Host => Parameters::Host {
            closure: get!(graph_host_node_get_params).userData.addr() as u64,
        },
        NodeKind::Child => {
            let child = get!(graph_child_graph_node_get_graph);
            // SAFETY: the node owns that graph, and without a list the call writes one count.
            let nodes = output(|count| unsafe {
                driver.graph_get_nodes(child, std::ptr::null_mut(), count)
            })?;
            Parameters::Child { nodes }
        }
        NodeKind::RecordEvent => Parameters::RecordEvent {
            event: get!(graph_event_record_node_get_event).addr() as u64,
        },
        NodeKind::WaitEvent => Parameters::WaitEvent {
            event: get!(graph_event_wait_node_get_event).addr() as u64,
        },
        NodeKind::Conditional => Parameters::Conditional,
    })
}

fn value_of(parameters: sys::CUstreamBatchMemOpParams) -> Option<(CUdeviceptr, u64)> {
    // SAFETY: every member begins with the operation, and waits and writes have one layout.
    unsafe {
        let value = match parameters.operation {
            sys::CU_STREAM_MEM_OP_WAIT_VALUE_32 | sys::CU_STREAM_MEM_OP_WRITE_VALUE_32 => {
                parameters.waitValue.__bindgen_anon_1.value.into()
            }
            sys::CU_STREAM_MEM_OP_WAIT_VALUE_64 | sys::CU_STREAM_MEM_OP_WRITE_VALUE_64 => {
                parameters.waitValue.__bindgen_anon_1.value64
            }
            sys::CU_STREAM_MEM_OP_ATOMIC_REDUCTION => {
                let reduction = parameters.atomicReduction;
                return Some((reduction.address, reduction.value));
            }
            _ => return None,
        };
        Some((parameters.waitValue.address, value))
    }
}
