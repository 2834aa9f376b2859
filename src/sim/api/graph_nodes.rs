//! Adding the nodes of graphs, reading their parameters, and changing them.

use super::KernelLaunch;
use super::graph::{Node, Parameters};
use crate::sim::prelude::*;

/// A caller's structure, kept only to be given back.
#[derive(Clone)]
pub(crate) struct Kept<T>(pub T);

// SAFETY: the simulator never follows the pointers in a kept structure.
unsafe impl<T> Send for Kept<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Kept<T> {}

/// A node's parameters, and what it queues at each launch.
pub(super) type Content = (Parameters, Vec<Arc<dyn Operation>>);

/// The graph, and its nodes that a new one follows.
pub(super) type Position = (Id, Pointer<CUgraphNode>, usize);

impl Node {
    /// Whether an executable lets this node take `new` parameters.
    fn can_become(&self, new: &Parameters) -> bool {
        let line = |copy: &CUDA_MEMCPY3D| (copy.Height, copy.Depth) == (1, 1);
        let kinds = |copy: &CUDA_MEMCPY3D| (copy.srcMemoryType, copy.dstMemoryType);
        let shape = |fill: &CUDA_MEMSET_NODE_PARAMS| (fill.width, fill.pitch, fill.elementSize);
        // SAFETY: every member begins with the operation.
        let kind = |parameters: &CUstreamBatchMemOpParams| unsafe { parameters.operation };
        match (&self.parameters, new) {
            (Parameters::Copy(old), Parameters::Copy(new)) => {
                kinds(&old.0) == kinds(&new.0) && line(&old.0) && line(&new.0)
            }
            (Parameters::Fill(old), Parameters::Fill(new)) => {
                old.height == new.height && (old.height == 1 || shape(old) == shape(new))
            }
            (Parameters::Batch(old), Parameters::Batch(new)) => {
                old.0.1.iter().map(kind).eq(new.0.1.iter().map(kind))
            }
            (old, new) => std::mem::discriminant(old) == std::mem::discriminant(new),
        }
    }

    fn can_be_updated_from(&self, other: &Node) -> bool {
        let size = |copy: &CUDA_MEMCPY3D| (copy.WidthInBytes, copy.Height, copy.Depth);
        let names =
            |node: &Node| -> Vec<_> { node.operations.iter().map(|work| work.name()).collect() };
        let fits = match (&self.parameters, &other.parameters) {
            (Parameters::Copy(old), Parameters::Copy(new)) if size(&old.0) == size(&new.0) => {
                (old.0.srcMemoryType, old.0.dstMemoryType)
                    == (new.0.srcMemoryType, new.0.dstMemoryType)
            }
            (_, new) => self.can_become(new),
        };
        let inner_fit = self.inner.len() == other.inner.len()
            && (self.inner.iter().zip(&other.inner)).all(|(old, new)| can_update(old, new));
        fits && inner_fit && self.dependencies == other.dependencies && names(self) == names(other)
    }

    pub(super) fn launch(&self) -> Option<&KernelLaunch> {
        (&**self.operations.first()? as &dyn std::any::Any).downcast_ref()
    }

    /// Gives the node new parameters. A kernel node keeps its cluster size, which is not among them.
    fn replace(&mut self, content: Content) {
        let cluster = self.launch().map(|launch| launch.cluster);
        (self.parameters, self.operations) = content;
        if let Some((cluster, mut launch)) = cluster.zip(self.launch().cloned()) {
            launch.cluster = cluster;
            self.operations = vec![Arc::new(launch)];
        }
    }
}

pub(super) fn can_update(old: &[Node], new: &[Node]) -> bool {
    old.len() == new.len()
        && old
            .iter()
            .zip(new)
            .all(|(old, new)| old.can_be_updated_from(new))
}

pub(super) fn find(nodes: &mut [Node], id: Id) -> Option<&mut Node> {
    let position = nodes.binary_search_by_key(&id, |node| node.id).ok()?;
    Some(&mut nodes[position])
}

impl State {
    pub(super) fn node(&mut self, id: Id) -> Outcome<&mut Node> {
        let found = self
            .graphs
            .all
            .values_mut()
            .find_map(|nodes| find(nodes, id));
        found.ok_or(CUDA_ERROR_INVALID_VALUE)
    }

    pub(super) fn add_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        (graph, after, count): Position,
        (parameters, operations): Content,
    ) -> Outcome {
        self.check_node_declared(&operations);
        let id = self.new_id();
        let (nodes, mut dependencies) = (self.graphs.get(graph)?, Vec::new());
        for earlier in after.read_many(count)? {
            let position = nodes.binary_search_by_key(&(earlier.addr() as Id), |node| node.id);
            let position = position.map_err(|_| CUDA_ERROR_INVALID_VALUE)?;
            require(!dependencies.contains(&position))?;
            dependencies.push(position);
        }
        out.write(handle(id))?;
        nodes.push(Node::new(id, dependencies, (parameters, operations)));
        Ok(())
    }

    fn check_node_declared(&mut self, operations: &[Arc<dyn Operation>]) {
        for operation in operations {
            self.check_declared(&operation.accesses(), operation.name());
        }
    }

    pub(super) fn set_node(&mut self, node: Id, content: Content) -> Outcome {
        self.check_node_declared(&content.1);
        let node = self.node(node)?;
        require(std::mem::discriminant(&node.parameters) == std::mem::discriminant(&content.0))?;
        node.replace(content);
        Ok(())
    }

    pub(super) fn update_node(&mut self, executable: Id, node: Id, content: Content) -> Outcome {
        self.check_node_declared(&content.1);
        self.node(node)?;
        let node = find(&mut self.graphs.executable(executable)?.nodes, node);
        let node = node.filter(|node| node.can_become(&content.0));
        let node = node.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        node.replace(content);
        Ok(())
    }

    fn kernel_content(
        &mut self,
        parameters: Pointer<CUDA_KERNEL_NODE_PARAMS_v1>,
    ) -> Outcome<Content> {
        let mut kept = parameters.read()?;
        // SAFETY: the C contract of the structure's argument list is that of a launch's.
        let arguments = unsafe { crate::sim::argument::Argument::from_raw(kept.kernelParams) };
        let launch = self.prepare_launch(
            kept.func.addr() as Id,
            [kept.gridDimX, kept.gridDimY, kept.gridDimZ],
            [kept.blockDimX, kept.blockDimY, kept.blockDimZ],
            kept.sharedMemBytes,
            arguments,
        )?;
        kept.kernelParams = std::ptr::null_mut();
        Ok((Parameters::Kernel(Kept(kept)), vec![Arc::new(launch)]))
    }

    fn copy_content(&mut self, parameters: Pointer<CUDA_MEMCPY3D>) -> Outcome<Content> {
        let kept = parameters.read()?;
        let copy = self.prepare_copy(&kept)?.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let sides = [
            (kept.srcMemoryType, &copy.source),
            (kept.dstMemoryType, &copy.destination),
        ];
        for (kind, side) in sides {
            let unplaced = kind == CU_MEMORYTYPE_UNIFIED && side.region.allocation().is_managed();
            require(!unplaced || self.profile.concurrent_managed_access())?;
        }
        Ok((Parameters::Copy(Arc::new(Kept(kept))), vec![Arc::new(copy)]))
    }

    fn fill_content(&mut self, parameters: Pointer<CUDA_MEMSET_NODE_PARAMS>) -> Outcome<Content> {
        let kept = parameters.read()?;
        require(matches!(kept.elementSize, 1 | 2 | 4))?;
        let rows = Rows {
            width: kept.width,
            pitch: kept.pitch,
            count: kept.height,
        };
        let value = &kept.value.to_le_bytes()[..kept.elementSize as usize];
        let fill = self.prepare_fill(kept.dst, rows, value, self.current_context()?)?;
        let fill = fill.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok((Parameters::Fill(kept), vec![Arc::new(fill)]))
    }

    fn host_content(&mut self, parameters: Pointer<CUDA_HOST_NODE_PARAMS>) -> Outcome<Content> {
        let kept = parameters.read()?;
        let call = super::stream::HostFunction {
            function: kept.fn_.ok_or(CUDA_ERROR_INVALID_VALUE)?,
            data: kept.userData.expose_provenance() as u64,
        };
        Ok((Parameters::Host(Kept(kept)), vec![Arc::new(call)]))
    }

    fn batch_content(
        &mut self,
        parameters: Pointer<CUDA_BATCH_MEM_OP_NODE_PARAMS>,
    ) -> Outcome<Content> {
        let kept = parameters.read()?;
        require(kept.flags == 0)?;
        // SAFETY: the C contract makes the structure's list readable.
        let list: Pointer<_> = unsafe { crate::sim::argument::Argument::from_raw(kept.paramArray) };
        let list = list.read_many(kept.count as usize)?;
        let operations = self.prepare_value_operations(&list, kept.ctx.addr() as Id)?;
        let operations = operations
            .into_iter()
            .map(|operation| Arc::new(operation) as _);
        Ok((
            Parameters::Batch(Arc::new(Kept((kept, list)))),
            operations.collect(),
        ))
    }
}

/// Declares the four calls of one kind of node.
macro_rules! node_calls {
    ($type:ty, $content:ident: $add:ident $get:ident $set:ident $update:ident $(+ $context:ident)?, $kept:pat => $read:expr) => {
        pub fn $add(
            &mut self,
            out: Pointer<CUgraphNode>,
            graph: Id,
            after: Pointer<CUgraphNode>,
            count: usize,
            parameters: Pointer<$type>,
            $($context: Id,)?
        ) -> Outcome {
            $(self.context($context)?;)?
            let content = self.$content(parameters)?;
            self.add_node(out, (graph, after, count), content)
        }

        pub fn $get(&mut self, node: Id, out: Pointer<$type>) -> Outcome {
            match &self.node(node)?.parameters {
                $kept => out.write($read),
                _ => Err(CUDA_ERROR_INVALID_VALUE),
            }
        }

        pub fn $set(&mut self, node: Id, parameters: Pointer<$type>) -> Outcome {
            let content = self.$content(parameters)?;
            self.set_node(node, content)
        }

        pub fn $update(&mut self, executable: Id, node: Id, parameters: Pointer<$type> $(, $context: Id)?) -> Outcome {
            $(self.context($context)?;)?
            let content = self.$content(parameters)?;
            self.update_node(executable, node, content)
        }
    };
}

impl Call<'_> {
    node_calls!(CUDA_KERNEL_NODE_PARAMS_v1, kernel_content:
        graph_add_kernel_node graph_kernel_node_get_params
        graph_kernel_node_set_params graph_exec_kernel_node_set_params,
        Parameters::Kernel(kept) => kept.0);
    node_calls!(CUDA_MEMCPY3D, copy_content:
        graph_add_memcpy_node graph_memcpy_node_get_params
        graph_memcpy_node_set_params graph_exec_memcpy_node_set_params + context,
        Parameters::Copy(kept) => kept.0);
    node_calls!(CUDA_MEMSET_NODE_PARAMS, fill_content:
        graph_add_memset_node graph_memset_node_get_params
        graph_memset_node_set_params graph_exec_memset_node_set_params + context,
        Parameters::Fill(kept) => *kept);
    node_calls!(CUDA_BATCH_MEM_OP_NODE_PARAMS, batch_content:
        graph_add_batch_mem_op_node graph_batch_mem_op_node_get_params
        graph_batch_mem_op_node_set_params graph_exec_batch_mem_op_node_set_params,
        Parameters::Batch(kept) => CUDA_BATCH_MEM_OP_NODE_PARAMS { paramArray: kept.0.1.as_ptr().cast_mut(), ..kept.0.0 });
    node_calls!(CUDA_HOST_NODE_PARAMS, host_content:
        graph_add_host_node graph_host_node_get_params
        graph_host_node_set_params graph_exec_host_node_set_params,
        Parameters::Host(kept) => kept.0);

    pub fn graph_kernel_node_set_attribute(
        &mut self,
        node: Id,
        which: CUkernelNodeAttrID,
        value: Pointer<CUkernelNodeAttrValue>,
    ) -> Outcome {
        let mut launch = self
            .node(node)?
            .launch()
            .ok_or(CUDA_ERROR_INVALID_VALUE)?
            .clone();
        self.apply_launch_attribute(&mut launch, which, value.read()?)?;
        self.node(node)?.operations = vec![Arc::new(launch)];
        Ok(())
    }

    pub fn graph_add_empty_node(
        &mut self,
        out: Pointer<CUgraphNode>,
        graph: Id,
        after: Pointer<CUgraphNode>,
        count: usize,
    ) -> Outcome {
        self.add_node(out, (graph, after, count), (Parameters::Empty, Vec::new()))
    }

    /// Nodes are paired in the order in which they were added.
    pub fn graph_exec_update(
        &mut self,
        executable: Id,
        graph: Id,
        culprit: Pointer<CUgraphNode>,
        result: Pointer<CUgraphExecUpdateResult>,
    ) -> Outcome {
        let new = self.snapshot(graph)?;
        let old = &mut self.graphs.executable(executable)?.nodes;
        let misfit = (old.iter().zip(&new)).find(|(old, new)| !old.can_be_updated_from(new));
        culprit.write(handle(misfit.map_or(0, |(_, new)| new.id)))?;
        let reason = match misfit {
            _ if old.len() != new.len() => CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
            Some(_) => CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED,
            None => CU_GRAPH_EXEC_UPDATE_SUCCESS,
        };
        result.write(reason)?;
        if reason != CU_GRAPH_EXEC_UPDATE_SUCCESS {
            return Err(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
        }
        for (old, new) in old.iter_mut().zip(new) {
            *old = Node {
                id: old.id,
                is_enabled: old.is_enabled,
                ..new
            };
        }
        Ok(())
    }
}
