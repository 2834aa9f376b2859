//! The names and kinds of nodes.

use crate::sys::{self, CUgraphNode, Handle};

/// Names a node of one [`Graph`](super::Graph), and of the executables made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub(super) graph: u64,
    /// Among the steps of the graph's plan, or [`CAPTURED`].
    pub(super) position: usize,
    pub(super) raw: Handle<CUgraphNode>,
}

/// The position of each node that the graph began with.
pub(super) const CAPTURED: usize = usize::MAX;

impl Node {
    /// The driver's handle, valid while the graph has the node.
    pub fn as_raw(&self) -> CUgraphNode {
        self.raw.get()
    }
}

/// What sort of work a node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUgraphNodeType")]
#[non_exhaustive]
pub enum NodeKind {
    /// Nothing.
    Empty,
    /// Runs a kernel.
    Kernel,
    /// Copies.
    Copy,
    /// Fills.
    Fill,
    /// Writes and waits for flags.
    ValueBatch,
    /// Allocates.
    Allocation,
    /// Frees.
    Free,
    /// Runs a function on the host.
    Host,
    /// Runs another graph.
    Child,
    /// Records an event.
    RecordEvent,
    /// Waits for an event.
    WaitEvent,
    /// Runs other graphs under a condition.
    Conditional,
    /// What only a capture or other code can add.
    Other,
}

impl NodeKind {
    pub(super) fn from_raw(raw: sys::CUgraphNodeType) -> Self {
        match raw {
            sys::CU_GRAPH_NODE_TYPE_EMPTY => Self::Empty,
            sys::CU_GRAPH_NODE_TYPE_KERNEL => Self::Kernel,
            sys::CU_GRAPH_NODE_TYPE_MEMCPY => Self::Copy,
            sys::CU_GRAPH_NODE_TYPE_MEMSET => Self::Fill,
            sys::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => Self::ValueBatch,
            sys::CU_GRAPH_NODE_TYPE_MEM_ALLOC => Self::Allocation,
            sys::CU_GRAPH_NODE_TYPE_MEM_FREE => Self::Free,
            sys::CU_GRAPH_NODE_TYPE_HOST => Self::Host,
            sys::CU_GRAPH_NODE_TYPE_GRAPH => Self::Child,
            sys::CU_GRAPH_NODE_TYPE_EVENT_RECORD => Self::RecordEvent,
            sys::CU_GRAPH_NODE_TYPE_WAIT_EVENT => Self::WaitEvent,
            sys::CU_GRAPH_NODE_TYPE_CONDITIONAL => Self::Conditional,
            _ => Self::Other,
        }
    }
}
