//! The optional features, and what each needs of the driver and the device.

use super::Rule;
use crate::Version;
use crate::sys::{self, Function};

macro_rules! capabilities {
    ($(
        $(#[doc = $doc:literal])*
        $flag:ident = $bit:literal, $feature:literal:
        $(($major:literal, $minor:literal) [$($function:ident),*] [$($attribute:ident $(& $mask:literal)?),*])else+;
    )*) => {
        bitflags::bitflags! {
            /// The optional features of a device and its driver.
            ///
            /// A call that needs a feature which is not in
            /// [`Device::capabilities`](crate::Device::capabilities) gives
            /// [`Unsupported`](crate::ErrorKind::Unsupported), with a message that says what is missing. Ask
            /// beforehand to choose another way, or [`require`](crate::Device::require) a set to fail early.
            ///
            /// ```
            /// use cudamem::memory::{async_ops, device};
            /// use cudamem::{Capabilities, Driver};
            ///
            /// let gpu = Driver::from_env()?.device(0)?;
            /// let buffer = match gpu.capabilities().contains(Capabilities::MEMORY_POOLS) {
            ///     true => async_ops::alloc::<f32>(&gpu.stream()?, 256)?,
            ///     false => device::alloc::<f32>(&gpu, 256)?,
            /// };
            /// assert_eq!(buffer.len(), 256);
            /// # Ok::<(), cudamem::Error>(())
            /// ```
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct Capabilities: u128 {
                $($(#[doc = $doc])* const $flag = 1 << $bit;)*
            }
        }

        /// A feature with several rules, oldest first, follows the last that the driver is new enough for.
        pub(super) const FEATURES: &[(Capabilities, &str, &[Rule])] = &[$(
            (Capabilities::$flag, $feature, &[$(Rule {
                since: Version::new($major, $minor),
                functions: &[$(Function::$function),*],
                attributes: &[$((sys::$attribute, stringify!($attribute), -1 $(& $mask)?)),*],
            }),+]),
        )*];
    };
}

capabilities! {
    /// Stream-ordered allocation and memory pools.
    MEMORY_POOLS = 0, "stream-ordered allocation":
        (11, 2) [mem_alloc_async, mem_free_async] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED];
    /// A pool's used and reserved bytes.
    POOL_STATISTICS = 1, "reading pool statistics":
        (11, 3) [mem_pool_get_attribute] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED];
    /// Pools with a maximum size.
    POOL_SIZE_LIMIT = 2, "a pool size limit":
        (12, 2) [mem_pool_create] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED];
    /// Asking a pool how it was created.
    POOL_PROPERTIES = 43, "reading a pool's properties":
        (13, 2) [mem_pool_get_attribute] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED];
    /// Pools that are marked for network cards to reach.
    POOL_RDMA = 44, "a pool for GPUDirect RDMA":
        (13, 4) [mem_pool_create] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED];
    /// Pools and physical allocations that are confined to one part of a device.
    LOCALITY_DOMAINS = 45, "a locality domain":
        (13, 4) [] [CU_DEVICE_ATTRIBUTE_LOCALITY_DOMAIN_COUNT];
    /// Default and current pools of host and managed memory.
    POOLS_BY_LOCATION = 3, "finding a pool by location":
        (13, 0) [mem_get_default_mem_pool, mem_get_mem_pool, mem_set_mem_pool] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED];
    /// Pools of pinned host memory.
    HOST_POOLS = 4, "a host memory pool":
        (13, 0) [mem_pool_create] [CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED];
    /// Pools of pinned memory on one NUMA node. Before CUDA 12.9 the driver has no attribute for
    /// them, so a platform may still refuse.
    HOST_NUMA_POOLS = 5, "a NUMA memory pool":
        (12, 2) [mem_pool_create] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED]
        else (12, 9) [mem_pool_create] [CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED];
    /// Pools of managed memory. Every visible device must have concurrent managed access.
    MANAGED_POOLS = 6, "a managed memory pool":
        (13, 0) [mem_pool_create] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS];
    /// Sharing a pool through a file descriptor.
    POOL_SHARING_FD = 7, "sharing a pool by file descriptor":
        (11, 3) [mem_pool_export_to_shareable_handle] [CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES & 1];
    /// Sharing a pool through a fabric handle.
    POOL_SHARING_FABRIC = 8, "sharing a pool by fabric handle":
        (12, 3) [mem_pool_export_to_shareable_handle] [CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES & 8];
    /// One address space for the host and all devices.
    UNIFIED_ADDRESSING = 9, "unified addressing":
        (11, 0) [] [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING];
    /// Kernels can reach pinned host memory.
    MAPPED_HOST_MEMORY = 10, "mapped host memory":
        (11, 0) [mem_host_get_device_pointer] [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY];
    /// Pinning memory that the program already has.
    HOST_REGISTER = 11, "host memory registration":
        (11, 0) [mem_host_register] [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED];
    /// Registering memory for the device to read only.
    READ_ONLY_HOST_REGISTER = 12, "read-only registration":
        (11, 1) [mem_host_register] [CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED];
    /// Registered memory has the same address on the device.
    REGISTERED_HOST_ADDRESS = 13, "using a registered host address on the device":
        (11, 0) [] [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM];
    /// Kernels can reach ordinary host memory.
    PAGEABLE_MEMORY_ACCESS = 14, "access to pageable memory":
        (11, 0) [] [CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS];
    /// Managed memory.
    MANAGED_MEMORY = 15, "managed memory":
        (11, 0) [mem_alloc_managed] [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY];
    /// Host and device can use managed memory at once; prefetching and placement advice.
    CONCURRENT_MANAGED_ACCESS = 16, "prefetching or placing managed memory":
        (11, 0) [] [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS];
    /// Prefetching and advice for a NUMA node.
    MANAGED_NUMA = 17, "placing managed memory on a NUMA node":
        (12, 2) [mem_prefetch_async_v2, mem_advise_v2] [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS];
    /// Discarding managed memory, and batched prefetching.
    /// Every visible device must have concurrent managed access.
    MANAGED_BATCHES = 18, "a batch of prefetches or discards":
        (13, 0) [mem_prefetch_batch_async, mem_discard_batch_async, mem_discard_and_prefetch_batch_async] [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS];
    /// Reserving addresses and mapping physical memory into them.
    VIRTUAL_MEMORY = 19, "virtual memory management":
        (11, 0) [mem_create, mem_map] [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED];
    /// Physical allocations in host memory.
    HOST_VIRTUAL_MEMORY = 20, "a physical allocation on the host":
        (13, 0) [mem_create] [CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED];
    /// Physical allocations on one NUMA node. Before CUDA 12.9 the driver has no attribute for
    /// them, so a platform may still refuse.
    HOST_NUMA_VIRTUAL_MEMORY = 21, "a physical allocation on a NUMA node":
        (12, 2) [mem_create] [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED]
        else (12, 9) [mem_create] [CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED];
    /// Sharing a physical allocation through a file descriptor.
    FD_HANDLES = 22, "sharing memory by file descriptor":
        (11, 0) [mem_export_to_shareable_handle] [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED];
    /// Sharing a physical allocation through a fabric handle. The system must also grant an IMEX channel.
    FABRIC_HANDLES = 23, "sharing memory by fabric handle":
        (12, 3) [mem_export_to_shareable_handle] [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED];
    /// Physical allocations that the hardware compresses.
    COMPRESSIBLE_MEMORY = 24, "compressible memory":
        (11, 0) [mem_create] [CU_DEVICE_ATTRIBUTE_GENERIC_COMPRESSION_SUPPORTED];
    /// Physical allocations that network cards can reach.
    GPU_DIRECT_RDMA = 25, "GPUDirect RDMA":
        (11, 0) [mem_create] [CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED];
    /// Exporting memory as a dma-buf.
    DMA_BUF = 26, "dma-buf export":
        (11, 7) [mem_get_handle_for_address_range] [CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED];
    /// Exporting pinned host memory as a dma-buf.
    HOST_DMA_BUF = 48, "dma-buf export of host memory":
        (12, 2) [mem_get_handle_for_address_range] [CU_DEVICE_ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED]
        else (13, 0) [mem_get_handle_for_address_range] [CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED];
    /// Multicast objects.
    MULTICAST = 27, "multicast":
        (12, 1) [multicast_create] [CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED];
    /// Asking which atomic operations work between two devices.
    PEER_ATOMIC_QUERIES = 75, "asking about a link's atomic operations":
        (13, 0) [device_get_p2p_atomic_capabilities] [];
    /// Sharing plain allocations and events with other processes. The driver has one attribute for
    /// both, so a Jetson may have this and still refuse memory. Before CUDA 12.0, Windows refuses
    /// both unless the device is in TCC mode.
    IPC = 28, "sharing between processes":
        (11, 0) [ipc_get_mem_handle, ipc_open_mem_handle] [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING]
        else (12, 0) [ipc_get_mem_handle, ipc_open_mem_handle] [CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED];
    /// Importing timeline semaphores.
    TIMELINE_SEMAPHORES = 29, "a timeline semaphore":
        (11, 2) [import_external_semaphore] [CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED];
    /// Arrays that are mapped tile by tile.
    SPARSE_ARRAYS = 30, "a sparse array":
        (11, 1) [mem_map_array_async] [CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED];
    /// Arrays that get their memory after creation.
    DEFERRED_ARRAYS = 31, "a deferred-mapping array":
        (11, 6) [array_get_memory_requirements] [CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED];
    /// Arrays of several planes.
    PLANAR_ARRAYS = 32, "a planar array":
        (11, 2) [array_get_plane] [];
    /// Tensor maps.
    TENSOR_MAPS = 33, "a tensor map":
        (12, 0) [tensor_map_encode_tiled] [CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED];
    /// Wide im2col maps, packed tensors and swizzles with atoms.
    // The mask stands for "at least 10". Tensor maps need 9 or more, and of those only 9 shares no bit with
    // it.
    WIDE_TENSOR_MAPS = 90, "a wide or packed tensor map, from compute capability 10,":
        (12, 8) [tensor_map_encode_im2col_wide] [CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR & 0xF6];
    /// Choosing the allocation class of a tensor map.
    TENSOR_MAP_CLASSES = 91, "a tensor map's allocation class":
        (13, 5) [tensor_map_set_allocation_class] [CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED];
    /// Filtering across the faces of a cubemap.
    SEAMLESS_CUBEMAPS = 92, "a seamless cubemap":
        (11, 6) [] [];
    /// Many copies in one driver call.
    BATCHED_COPIES = 34, "a batched copy":
        (12, 8) [memcpy_batch_async] [];
    /// Single copies with hints, in one driver call.
    ATTRIBUTED_COPIES = 35, "a copy with attributes":
        (13, 2) [memcpy_with_attributes_async] [];
    /// Hardware decompression.
    DECOMPRESSION = 36, "hardware decompression":
        (12, 8) [mem_batch_decompress_async] [CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK];
    /// Streams can write and wait for 32-bit values.
    STREAM_MEMORY_OPS = 37, "a stream memory operation":
        (11, 0) [stream_wait_value32] [CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_MEM_OPS_V1]
        else (11, 7) [stream_wait_value32_v2] [];
    /// Streams can write and wait for 64-bit values.
    STREAM_MEMORY_OPS_64 = 38, "a 64-bit stream memory operation":
        (11, 0) [stream_wait_value64] [CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V1]
        else (11, 7) [stream_wait_value64_v2] [CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS];
    /// Streams can wait for bits of a value to be zero.
    STREAM_WAIT_FOR_CLEAR_BITS = 60, "waiting for clear bits":
        (11, 0) [stream_wait_value32] [CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR_V1]
        else (11, 7) [stream_wait_value32_v2] [CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR];
    /// Streams can wait until writes by other hardware are visible.
    FLUSH_REMOTE_WRITES = 61, "flushing remote writes":
        (11, 0) [] [CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES];
    /// Batches of stream operations can hold memory barriers.
    STREAM_BARRIERS = 62, "a memory barrier on a stream":
        (11, 7) [stream_batch_mem_op_v2] [];
    /// Batches of stream operations can add to a value, and set or clear its bits.
    STREAM_REDUCTIONS = 63, "an atomic reduction on a stream":
        (13, 1) [stream_batch_mem_op_v2] [CU_DEVICE_ATTRIBUTE_ATOMIC_REDUCTION_SUPPORTED];
    /// Allocation and free nodes in graphs.
    GRAPH_MEMORY = 39, "graph-owned memory":
        (11, 4) [graph_add_mem_alloc_node] [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED];
    /// Sending a graph to the device ahead of its first launch.
    GRAPH_UPLOAD = 46, "uploading a graph":
        (11, 1) [graph_upload] [];
    /// Work in another library's capture, and launching a graph in a capture.
    CAPTURE_ACCESS = 47, "reaching the graph of a capture":
        (11, 3) [stream_get_capture_info, stream_update_capture_dependencies, user_object_create] [];
    /// Graph nodes that write and wait for values.
    GRAPH_STREAM_OPS = 64, "a graph node of stream memory operations":
        (11, 7) [graph_add_batch_mem_op_node] [];
    /// Part of the L2 cache can be set aside for persisting accesses.
    PERSISTING_L2_CACHE = 40, "the persisting L2 cache":
        (11, 0) [ctx_reset_persisting_l2_cache] [CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE];
    /// Callbacks when the process exceeds its memory budget.
    BUDGET_NOTIFICATIONS = 41, "a memory budget notification":
        (12, 4) [device_register_async_notification] [];
    /// Asking where the pages of a range reside.
    /// Every visible device must have concurrent managed access.
    LOCATION_INFO = 42, "reading page locations":
        (13, 4) [mem_get_location_info] [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS];
    /// Launches whose blocks are all resident at once.
    COOPERATIVE_LAUNCH = 49, "a cooperative launch":
        (11, 0) [launch_cooperative_kernel] [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH];
    /// Launches whose blocks form clusters.
    CLUSTER_LAUNCH = 50, "a launch in clusters":
        (11, 8) [launch_kernel_ex] [CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH];
    /// Launches that may begin before the previous kernel ends.
    // They have no attribute, and came with the same hardware as clusters.
    DEPENDENT_LAUNCH = 51, "a dependent launch":
        (11, 8) [launch_kernel_ex] [CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH];
    /// An access window for a single launch. On a stream or a graph node, one needs only
    /// [`PERSISTING_L2_CACHE`](Self::PERSISTING_L2_CACHE).
    LAUNCH_ACCESS_WINDOW = 52, "an access window on one launch":
        (11, 8) [launch_kernel_ex] [CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE];
    /// Asking a kernel for its name.
    KERNEL_NAMES = 53, "reading a kernel's name":
        (12, 3) [func_get_name, kernel_get_name] [];
    /// Listing the kernels of a module.
    KERNEL_LISTS = 54, "listing a module's kernels":
        (12, 4) [module_get_function_count, module_enumerate_functions] [];
    /// Code that is loaded once, for all contexts.
    LIBRARIES = 55, "a library":
        (12, 0) [library_load_data] [];
    /// Functions that have one address on the host and all devices.
    UNIFIED_FUNCTIONS = 56, "a unified function":
        (12, 0) [library_get_unified_function] [CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS];
    /// Asking whether kernels are loaded on first use.
    LOADING_MODE = 57, "reading the loading mode":
        (11, 7) [module_get_loading_mode] [];
    /// Asking which atomic operations work between a device and the host.
    HOST_ATOMIC_QUERIES = 58, "asking about atomic operations on host memory":
        (13, 0) [device_get_host_atomic_capabilities] [];
    /// The host can wait until a network card's writes are visible.
    RDMA_FLUSH = 59, "flushing RDMA writes":
        (11, 3) [flush_gpu_direct_rdma_writes] [CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS & 1];
    /// Graph nodes that record an event, or wait for one.
    GRAPH_EVENTS = 65, "an event node":
        (11, 1) [graph_add_event_record_node, graph_add_event_wait_node] [];
    /// Graph nodes that run a body if, or while, a condition holds.
    GRAPH_CONDITIONS = 66, "a conditional node":
        (12, 3) [graph_conditional_handle_create, graph_add_node] [];
    /// Conditional nodes with several bodies.
    GRAPH_BRANCHES = 67, "an else or a switch in a graph":
        (12, 8) [graph_conditional_handle_create, graph_add_node] [];
    /// Switching the nodes of an executable off and on.
    GRAPH_NODE_ENABLING = 68, "enabling or disabling a node":
        (11, 6) [graph_node_set_enabled, graph_node_get_enabled] [];
    /// Pictures of graphs.
    GRAPH_PICTURES = 69, "a picture of a graph":
        (11, 3) [graph_debug_dot_print] [];
    /// The numbers by which pictures and profilers name graphs and nodes.
    GRAPH_IDS = 70, "reading the number of a graph or node":
        (13, 1) [graph_get_id, graph_exec_get_id, graph_node_get_local_id, graph_node_get_containing_graph] [];
    /// Reading an executable's flags, and executables that a kernel can launch.
    GRAPH_FLAGS = 71, "reading a graph's flags, or launching it from the device,":
        (12, 0) [graph_exec_get_flags] [];
    /// Giving a child node of a graph another graph.
    GRAPH_CHILD_REPLACEMENT = 72, "replacing a child graph":
        (12, 2) [graph_node_set_params] [];
    /// Giving a child node of an executable other parameters.
    GRAPH_CHILD_UPDATE = 73, "updating an executable's child graph":
        (11, 1) [graph_exec_child_graph_node_set_params] [];
    /// Executables whose kernels keep the priority of the stream that they were captured on.
    GRAPH_NODE_PRIORITIES = 74, "a graph with its nodes' priorities":
        (11, 7) [graph_instantiate_with_flags] [];
    /// Asking for a device's place in the fabric.
    FABRIC_CLIQUES = 76, "reading a device's place in the fabric":
        (13, 4) [device_get_clique_count, device_get_clique_info, device_get_fabric_cluster_uuid] [];
    /// Logical endpoints with the memory of one device.
    ENDPOINTS = 77, "a logical endpoint":
        (13, 3) [logical_endpoint_create] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED];
    /// Logical endpoints with the memory of a team of devices.
    MULTICAST_ENDPOINTS = 78, "a multicast endpoint":
        (13, 3) [logical_endpoint_add_device] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_MULTICAST_SUPPORTED];
    /// Logical endpoints for a kernel's counted operations.
    COUNTED_ENDPOINTS = 79, "an endpoint for counted operations":
        (13, 3) [logical_endpoint_create] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_COUNTED_OPS_SUPPORTED];
    /// A device can reach its own memory through an endpoint.
    ENDPOINT_OWNER_ACCESS = 80, "using an endpoint on the device that owns it":
        (13, 3) [logical_endpoint_create] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_ACCESS_ON_OWNER_DEVICE_SUPPORTED];
    /// Sharing a logical endpoint through a fabric handle.
    ENDPOINT_SHARING = 81, "sharing an endpoint":
        (13, 3) [logical_endpoint_export, logical_endpoint_import] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED]
        else (13, 4) [logical_endpoint_export, logical_endpoint_import] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_SUPPORTED_HANDLE_TYPES & 1];
    /// Copies to and from logical endpoints.
    FABRIC_COPIES = 82, "a fabric copy":
        (13, 5) [fabric_cpy_batch_async] [CU_DEVICE_ATTRIBUTE_LOGICAL_ENDPOINT_UNICAST_SUPPORTED];
}
