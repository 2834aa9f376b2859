//! The one declaration of each driver function.

/// Expands `$callback!` with a row per driver function: the CUDA version of its ABI, its name in
/// the manual, the symbol that the driver exports for that ABI, and its signature.
///
/// An exported symbol keeps its signature for good, which a bare name given to `cuGetProcAddress`
/// does not. Where drivers from 11.0 on need two ABIs of a call, the later row ends in `_v2`.
macro_rules! for_each_function {
    ($callback:ident) => {
        $callback! {
            // what memory needs around it
            2000 "cuInit" "cuInit" fn init(flags: c_uint);
            2020 "cuDriverGetVersion" "cuDriverGetVersion" fn driver_get_version(driver_version: *mut c_int);
            6000 "cuGetErrorName" "cuGetErrorName" fn get_error_name(error: CUresult, p_str: *mut *const c_char);
            2000 "cuDeviceGet" "cuDeviceGet" fn device_get(device: *mut CUdevice, ordinal: c_int);
            2000 "cuDeviceGetCount" "cuDeviceGetCount" fn device_get_count(count: *mut c_int);
            2000 "cuDeviceGetName" "cuDeviceGetName" fn device_get_name(name: *mut c_char, len: c_int, dev: CUdevice);
            2000 "cuDeviceGetAttribute" "cuDeviceGetAttribute" fn device_get_attribute(pi: *mut c_int, attrib: CUdevice_attribute, dev: CUdevice);
            7000 "cuDevicePrimaryCtxRetain" "cuDevicePrimaryCtxRetain" fn device_primary_ctx_retain(pctx: *mut CUcontext, dev: CUdevice);
            11000 "cuDevicePrimaryCtxRelease" "cuDevicePrimaryCtxRelease_v2" fn device_primary_ctx_release(dev: CUdevice);
            3020 "cuCtxCreate" "cuCtxCreate_v2" fn ctx_create(pctx: *mut CUcontext, flags: c_uint, dev: CUdevice);
            4000 "cuCtxDestroy" "cuCtxDestroy_v2" fn ctx_destroy(ctx: CUcontext);
            4000 "cuCtxPushCurrent" "cuCtxPushCurrent_v2" fn ctx_push_current(ctx: CUcontext);
            4000 "cuCtxPopCurrent" "cuCtxPopCurrent_v2" fn ctx_pop_current(pctx: *mut CUcontext);
            4000 "cuCtxGetCurrent" "cuCtxGetCurrent" fn ctx_get_current(pctx: *mut CUcontext);
            2000 "cuCtxGetDevice" "cuCtxGetDevice" fn ctx_get_device(device: *mut CUdevice);
            2000 "cuCtxSynchronize" "cuCtxSynchronize" fn ctx_synchronize();
            12050 "cuCtxRecordEvent" "cuCtxRecordEvent" fn ctx_record_event(h_ctx: CUcontext, h_event: CUevent);
            5050 "cuCtxGetStreamPriorityRange" "cuCtxGetStreamPriorityRange" fn ctx_get_stream_priority_range(least_priority: *mut c_int, greatest_priority: *mut c_int);
            5050 "cuStreamCreateWithPriority" "cuStreamCreateWithPriority" fn stream_create_with_priority(ph_stream: *mut CUstream, flags: c_uint, priority: c_int);
            4000 "cuStreamDestroy" "cuStreamDestroy_v2" fn stream_destroy(h_stream: CUstream);
            5050 "cuStreamGetPriority" "cuStreamGetPriority" fn stream_get_priority(h_stream: CUstream, priority: *mut c_int);
            12000 "cuStreamGetId" "cuStreamGetId" fn stream_get_id(h_stream: CUstream, stream_id: *mut u64);
            9020 "cuStreamGetCtx" "cuStreamGetCtx" fn stream_get_ctx(h_stream: CUstream, pctx: *mut CUcontext);
            12050 "cuStreamGetCtx" "cuStreamGetCtx_v2" fn stream_get_ctx_v2(h_stream: CUstream, p_ctx: *mut CUcontext, p_green_ctx: *mut CUgreenCtx);
            2000 "cuStreamQuery" "cuStreamQuery" fn stream_query(h_stream: CUstream);
            2000 "cuStreamSynchronize" "cuStreamSynchronize" fn stream_synchronize(h_stream: CUstream);
            3020 "cuStreamWaitEvent" "cuStreamWaitEvent" fn stream_wait_event(h_stream: CUstream, h_event: CUevent, flags: c_uint);
            10010 "cuStreamBeginCapture" "cuStreamBeginCapture_v2" fn stream_begin_capture(h_stream: CUstream, mode: CUstreamCaptureMode);
            10000 "cuStreamEndCapture" "cuStreamEndCapture" fn stream_end_capture(h_stream: CUstream, ph_graph: *mut CUgraph);
            10000 "cuStreamIsCapturing" "cuStreamIsCapturing" fn stream_is_capturing(h_stream: CUstream, capture_status: *mut CUstreamCaptureStatus);
            11030 "cuStreamGetCaptureInfo" "cuStreamGetCaptureInfo_v2" fn stream_get_capture_info(h_stream: CUstream, capture_status_out: *mut CUstreamCaptureStatus, id_out: *mut cuuint64_t, graph_out: *mut CUgraph, dependencies_out: *mut *const CUgraphNode, num_dependencies_out: *mut usize);
            11030 "cuStreamUpdateCaptureDependencies" "cuStreamUpdateCaptureDependencies" fn stream_update_capture_dependencies(h_stream: CUstream, dependencies: *mut CUgraphNode, num_dependencies: usize, flags: c_uint);
            11030 "cuUserObjectCreate" "cuUserObjectCreate" fn user_object_create(object_out: *mut CUuserObject, ptr: *mut c_void, destroy: CUhostFn, initial_refcount: c_uint, flags: c_uint);
            11030 "cuUserObjectRelease" "cuUserObjectRelease" fn user_object_release(object: CUuserObject, count: c_uint);
            11030 "cuGraphRetainUserObject" "cuGraphRetainUserObject" fn graph_retain_user_object(graph: CUgraph, object: CUuserObject, count: c_uint, flags: c_uint);
            10010 "cuThreadExchangeStreamCaptureMode" "cuThreadExchangeStreamCaptureMode" fn thread_exchange_stream_capture_mode(mode: *mut CUstreamCaptureMode);
            2000 "cuEventCreate" "cuEventCreate" fn event_create(ph_event: *mut CUevent, flags: c_uint);
            4000 "cuEventDestroy" "cuEventDestroy_v2" fn event_destroy(h_event: CUevent);
            2000 "cuEventRecord" "cuEventRecord" fn event_record(h_event: CUevent, h_stream: CUstream);
            2000 "cuEventQuery" "cuEventQuery" fn event_query(h_event: CUevent);
            2000 "cuEventSynchronize" "cuEventSynchronize" fn event_synchronize(h_event: CUevent);
            2000 "cuEventElapsedTime" "cuEventElapsedTime" fn event_elapsed_time(p_milliseconds: *mut f32, h_start: CUevent, h_end: CUevent);
            10000 "cuLaunchHostFunc" "cuLaunchHostFunc" fn launch_host_func(h_stream: CUstream, function: CUhostFn, user_data: *mut c_void);
            4000 "cuLaunchKernel" "cuLaunchKernel" fn launch_kernel(function: CUfunction, grid_dim_x: c_uint, grid_dim_y: c_uint, grid_dim_z: c_uint, block_dim_x: c_uint, block_dim_y: c_uint, block_dim_z: c_uint, shared_mem_bytes: c_uint, h_stream: CUstream, kernel_params: *mut *mut c_void, extra: *mut *mut c_void);
            2010 "cuModuleLoadDataEx" "cuModuleLoadDataEx" fn module_load_data_ex(module: *mut CUmodule, image: *const c_void, num_options: c_uint, options: *mut CUjit_option, option_values: *mut *mut c_void);
            2000 "cuModuleUnload" "cuModuleUnload" fn module_unload(hmod: CUmodule);
            2000 "cuModuleGetFunction" "cuModuleGetFunction" fn module_get_function(hfunc: *mut CUfunction, hmod: CUmodule, name: *const c_char);
            3020 "cuModuleGetGlobal" "cuModuleGetGlobal_v2" fn module_get_global(dptr: *mut CUdeviceptr, bytes: *mut usize, hmod: CUmodule, name: *const c_char);
            9000 "cuFuncSetAttribute" "cuFuncSetAttribute" fn func_set_attribute(hfunc: CUfunction, attrib: CUfunction_attribute, value: c_int);
            6050 "cuOccupancyMaxPotentialBlockSize" "cuOccupancyMaxPotentialBlockSize" fn occupancy_max_potential_block_size(min_grid_size: *mut c_int, block_size: *mut c_int, func: CUfunction, block_size_to_dynamic_smem_size: CUoccupancyB2DSize, dynamic_smem_size: usize, block_size_limit: c_int);
            10000 "cuGraphCreate" "cuGraphCreate" fn graph_create(ph_graph: *mut CUgraph, flags: c_uint);
            10000 "cuGraphDestroy" "cuGraphDestroy" fn graph_destroy(h_graph: CUgraph);
            10000 "cuGraphAddKernelNode" "cuGraphAddKernelNode" fn graph_add_kernel_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, node_params: *const CUDA_KERNEL_NODE_PARAMS_v1);
            10000 "cuGraphKernelNodeGetParams" "cuGraphKernelNodeGetParams" fn graph_kernel_node_get_params(h_node: CUgraphNode, node_params: *mut CUDA_KERNEL_NODE_PARAMS_v1);
            10000 "cuGraphKernelNodeSetParams" "cuGraphKernelNodeSetParams" fn graph_kernel_node_set_params(h_node: CUgraphNode, node_params: *const CUDA_KERNEL_NODE_PARAMS_v1);
            10000 "cuGraphGetNodes" "cuGraphGetNodes" fn graph_get_nodes(h_graph: CUgraph, nodes: *mut CUgraphNode, num_nodes: *mut usize);
            10000 "cuGraphAddEmptyNode" "cuGraphAddEmptyNode" fn graph_add_empty_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize);
            10000 "cuGraphAddChildGraphNode" "cuGraphAddChildGraphNode" fn graph_add_child_graph_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, child_graph: CUgraph);
            11000 "cuGraphInstantiate" "cuGraphInstantiate_v2" fn graph_instantiate(ph_graph_exec: *mut CUgraphExec, h_graph: CUgraph, ph_error_node: *mut CUgraphNode, log_buffer: *mut c_char, buffer_size: usize);
            11040 "cuGraphInstantiateWithFlags" "cuGraphInstantiateWithFlags" fn graph_instantiate_with_flags(ph_graph_exec: *mut CUgraphExec, h_graph: CUgraph, flags: u64);
            10020 "cuGraphExecUpdate" "cuGraphExecUpdate" fn graph_exec_update(h_graph_exec: CUgraphExec, h_graph: CUgraph, h_error_node_out: *mut CUgraphNode, update_result_out: *mut CUgraphExecUpdateResult);
            11010 "cuGraphUpload" "cuGraphUpload" fn graph_upload(h_graph_exec: CUgraphExec, h_stream: CUstream);
            10000 "cuGraphLaunch" "cuGraphLaunch" fn graph_launch(h_graph: CUgraphExec, h_stream: CUstream);
            10000 "cuGraphExecDestroy" "cuGraphExecDestroy" fn graph_exec_destroy(h_graph_exec: CUgraphExec);
            10010 "cuGraphExecKernelNodeSetParams" "cuGraphExecKernelNodeSetParams" fn graph_exec_kernel_node_set_params(h_graph_exec: CUgraphExec, h_node: CUgraphNode, node_params: *const CUDA_KERNEL_NODE_PARAMS_v1);

            // device
            12040 "cuDeviceRegisterAsyncNotification" "cuDeviceRegisterAsyncNotification" fn device_register_async_notification(device: CUdevice, callback_func: CUasyncCallback, user_data: *mut c_void, callback: *mut CUasyncCallbackHandle);
            12040 "cuDeviceUnregisterAsyncNotification" "cuDeviceUnregisterAsyncNotification" fn device_unregister_async_notification(device: CUdevice, callback: CUasyncCallbackHandle);
            4010 "cuDeviceGetByPCIBusId" "cuDeviceGetByPCIBusId" fn device_get_by_pci_bus_id(dev: *mut CUdevice, pci_bus_id: *const c_char);
            4010 "cuDeviceGetPCIBusId" "cuDeviceGetPCIBusId" fn device_get_pci_bus_id(pci_bus_id: *mut c_char, len: c_int, dev: CUdevice);
            3020 "cuDeviceTotalMem" "cuDeviceTotalMem_v2" fn device_total_mem(bytes: *mut usize, dev: CUdevice);
            11000 "cuCtxResetPersistingL2Cache" "cuCtxResetPersistingL2Cache" fn ctx_reset_persisting_l2_cache();

            // memory::array
            3020 "cuArrayCreate" "cuArrayCreate_v2" fn array_create(p_handle: *mut CUarray, p_allocate_array: *const CUDA_ARRAY_DESCRIPTOR);
            3020 "cuArrayGetDescriptor" "cuArrayGetDescriptor_v2" fn array_get_descriptor(p_array_descriptor: *mut CUDA_ARRAY_DESCRIPTOR, h_array: CUarray);
            11010 "cuArrayGetSparseProperties" "cuArrayGetSparseProperties" fn array_get_sparse_properties(sparse_properties: *mut CUDA_ARRAY_SPARSE_PROPERTIES, array: CUarray);
            11010 "cuMipmappedArrayGetSparseProperties" "cuMipmappedArrayGetSparseProperties" fn mipmapped_array_get_sparse_properties(sparse_properties: *mut CUDA_ARRAY_SPARSE_PROPERTIES, mipmap: CUmipmappedArray);
            11060 "cuArrayGetMemoryRequirements" "cuArrayGetMemoryRequirements" fn array_get_memory_requirements(memory_requirements: *mut CUDA_ARRAY_MEMORY_REQUIREMENTS, array: CUarray, device: CUdevice);
            11060 "cuMipmappedArrayGetMemoryRequirements" "cuMipmappedArrayGetMemoryRequirements" fn mipmapped_array_get_memory_requirements(memory_requirements: *mut CUDA_ARRAY_MEMORY_REQUIREMENTS, mipmap: CUmipmappedArray, device: CUdevice);
            11020 "cuArrayGetPlane" "cuArrayGetPlane" fn array_get_plane(p_plane_array: *mut CUarray, h_array: CUarray, plane_idx: c_uint);
            2000 "cuArrayDestroy" "cuArrayDestroy" fn array_destroy(h_array: CUarray);
            3020 "cuArray3DCreate" "cuArray3DCreate_v2" fn array_3d_create(p_handle: *mut CUarray, p_allocate_array: *const CUDA_ARRAY3D_DESCRIPTOR);
            3020 "cuArray3DGetDescriptor" "cuArray3DGetDescriptor_v2" fn array_3d_get_descriptor(p_array_descriptor: *mut CUDA_ARRAY3D_DESCRIPTOR, h_array: CUarray);
            5000 "cuMipmappedArrayCreate" "cuMipmappedArrayCreate" fn mipmapped_array_create(p_handle: *mut CUmipmappedArray, p_mipmapped_array_desc: *const CUDA_ARRAY3D_DESCRIPTOR, num_mipmap_levels: c_uint);
            5000 "cuMipmappedArrayGetLevel" "cuMipmappedArrayGetLevel" fn mipmapped_array_get_level(p_level_array: *mut CUarray, h_mipmapped_array: CUmipmappedArray, level: c_uint);
            5000 "cuMipmappedArrayDestroy" "cuMipmappedArrayDestroy" fn mipmapped_array_destroy(h_mipmapped_array: CUmipmappedArray);
            11010 "cuMemMapArrayAsync" "cuMemMapArrayAsync" fn mem_map_array_async(map_info_list: *mut CUarrayMapInfo, count: c_uint, h_stream: CUstream);

            // memory::async_ops
            11020 "cuMemFreeAsync" "cuMemFreeAsync" fn mem_free_async(dptr: CUdeviceptr, h_stream: CUstream);
            11020 "cuMemAllocAsync" "cuMemAllocAsync" fn mem_alloc_async(dptr: *mut CUdeviceptr, bytesize: usize, h_stream: CUstream);

            // memory::copy
            4000 "cuMemcpy" "cuMemcpy" fn memcpy(dst: CUdeviceptr, src: CUdeviceptr, byte_count: usize);
            4000 "cuMemcpyPeer" "cuMemcpyPeer" fn memcpy_peer(dst_device: CUdeviceptr, dst_context: CUcontext, src_device: CUdeviceptr, src_context: CUcontext, byte_count: usize);
            3020 "cuMemcpyHtoD" "cuMemcpyHtoD_v2" fn memcpy_htod(dst_device: CUdeviceptr, src_host: *const c_void, byte_count: usize);
            3020 "cuMemcpyDtoH" "cuMemcpyDtoH_v2" fn memcpy_dtoh(dst_host: *mut c_void, src_device: CUdeviceptr, byte_count: usize);
            3020 "cuMemcpyDtoD" "cuMemcpyDtoD_v2" fn memcpy_dtod(dst_device: CUdeviceptr, src_device: CUdeviceptr, byte_count: usize);
            3020 "cuMemcpyDtoA" "cuMemcpyDtoA_v2" fn memcpy_dtoa(dst_array: CUarray, dst_offset: usize, src_device: CUdeviceptr, byte_count: usize);
            3020 "cuMemcpyAtoD" "cuMemcpyAtoD_v2" fn memcpy_atod(dst_device: CUdeviceptr, src_array: CUarray, src_offset: usize, byte_count: usize);
            3020 "cuMemcpyHtoA" "cuMemcpyHtoA_v2" fn memcpy_htoa(dst_array: CUarray, dst_offset: usize, src_host: *const c_void, byte_count: usize);
            3020 "cuMemcpyAtoH" "cuMemcpyAtoH_v2" fn memcpy_atoh(dst_host: *mut c_void, src_array: CUarray, src_offset: usize, byte_count: usize);
            3020 "cuMemcpyAtoA" "cuMemcpyAtoA_v2" fn memcpy_atoa(dst_array: CUarray, dst_offset: usize, src_array: CUarray, src_offset: usize, byte_count: usize);
            3020 "cuMemcpy2D" "cuMemcpy2D_v2" fn memcpy_2d(p_copy: *const CUDA_MEMCPY2D);
            3020 "cuMemcpy2DUnaligned" "cuMemcpy2DUnaligned_v2" fn memcpy_2d_unaligned(p_copy: *const CUDA_MEMCPY2D);
            3020 "cuMemcpy3D" "cuMemcpy3D_v2" fn memcpy_3d(p_copy: *const CUDA_MEMCPY3D);
            4000 "cuMemcpy3DPeer" "cuMemcpy3DPeer" fn memcpy_3d_peer(p_copy: *const CUDA_MEMCPY3D_PEER);
            4000 "cuMemcpyAsync" "cuMemcpyAsync" fn memcpy_async(dst: CUdeviceptr, src: CUdeviceptr, byte_count: usize, h_stream: CUstream);
            4000 "cuMemcpyPeerAsync" "cuMemcpyPeerAsync" fn memcpy_peer_async(dst_device: CUdeviceptr, dst_context: CUcontext, src_device: CUdeviceptr, src_context: CUcontext, byte_count: usize, h_stream: CUstream);
            3020 "cuMemcpyHtoDAsync" "cuMemcpyHtoDAsync_v2" fn memcpy_htod_async(dst_device: CUdeviceptr, src_host: *const c_void, byte_count: usize, h_stream: CUstream);
            3020 "cuMemcpyDtoHAsync" "cuMemcpyDtoHAsync_v2" fn memcpy_dtoh_async(dst_host: *mut c_void, src_device: CUdeviceptr, byte_count: usize, h_stream: CUstream);
            3020 "cuMemcpyDtoDAsync" "cuMemcpyDtoDAsync_v2" fn memcpy_dtod_async(dst_device: CUdeviceptr, src_device: CUdeviceptr, byte_count: usize, h_stream: CUstream);
            3020 "cuMemcpyHtoAAsync" "cuMemcpyHtoAAsync_v2" fn memcpy_htoa_async(dst_array: CUarray, dst_offset: usize, src_host: *const c_void, byte_count: usize, h_stream: CUstream);
            3020 "cuMemcpyAtoHAsync" "cuMemcpyAtoHAsync_v2" fn memcpy_atoh_async(dst_host: *mut c_void, src_array: CUarray, src_offset: usize, byte_count: usize, h_stream: CUstream);
            3020 "cuMemcpy2DAsync" "cuMemcpy2DAsync_v2" fn memcpy_2d_async(p_copy: *const CUDA_MEMCPY2D, h_stream: CUstream);
            3020 "cuMemcpy3DAsync" "cuMemcpy3DAsync_v2" fn memcpy_3d_async(p_copy: *const CUDA_MEMCPY3D, h_stream: CUstream);
            4000 "cuMemcpy3DPeerAsync" "cuMemcpy3DPeerAsync" fn memcpy_3d_peer_async(p_copy: *const CUDA_MEMCPY3D_PEER, h_stream: CUstream);
            12080 "cuMemcpyBatchAsync" "cuMemcpyBatchAsync" fn memcpy_batch_async(dsts: *mut CUdeviceptr, srcs: *mut CUdeviceptr, sizes: *mut usize, count: usize, attrs: *mut CUmemcpyAttributes, attr_idxs: *mut usize, num_attrs: usize, fail_idx: *mut usize, h_stream: CUstream);
            13000 "cuMemcpyBatchAsync" "cuMemcpyBatchAsync_v2" fn memcpy_batch_async_v2(dsts: *mut CUdeviceptr, srcs: *mut CUdeviceptr, sizes: *mut usize, count: usize, attrs: *mut CUmemcpyAttributes, attr_idxs: *mut usize, num_attrs: usize, h_stream: CUstream);
            12080 "cuMemcpy3DBatchAsync" "cuMemcpy3DBatchAsync" fn memcpy_3d_batch_async(num_params: usize, op_list: *mut CUDA_MEMCPY3D_BATCH_OP, fail_idx: *mut usize, flags: u64, h_stream: CUstream);
            13000 "cuMemcpy3DBatchAsync" "cuMemcpy3DBatchAsync_v2" fn memcpy_3d_batch_async_v2(num_params: usize, op_list: *mut CUDA_MEMCPY3D_BATCH_OP, flags: u64, h_stream: CUstream);
            13020 "cuMemcpyWithAttributesAsync" "cuMemcpyWithAttributesAsync" fn memcpy_with_attributes_async(dst: CUdeviceptr, src: CUdeviceptr, size: usize, attr: *mut CUmemcpyAttributes, h_stream: CUstream);
            13020 "cuMemcpy3DWithAttributesAsync" "cuMemcpy3DWithAttributesAsync" fn memcpy_3d_with_attributes_async(op: *mut CUDA_MEMCPY3D_BATCH_OP, flags: u64, h_stream: CUstream);
            12060 "cuMemBatchDecompressAsync" "cuMemBatchDecompressAsync" fn mem_batch_decompress_async(params_array: *mut CUmemDecompressParams, count: usize, flags: c_uint, error_index: *mut usize, stream: CUstream);

            // memory::device
            3020 "cuMemGetInfo" "cuMemGetInfo_v2" fn mem_get_info(free: *mut usize, total: *mut usize);
            3020 "cuMemAlloc" "cuMemAlloc_v2" fn mem_alloc(dptr: *mut CUdeviceptr, bytesize: usize);
            3020 "cuMemAllocPitch" "cuMemAllocPitch_v2" fn mem_alloc_pitch(dptr: *mut CUdeviceptr, p_pitch: *mut usize, width_in_bytes: usize, height: usize, element_size_bytes: c_uint);
            3020 "cuMemFree" "cuMemFree_v2" fn mem_free(dptr: CUdeviceptr);

            // memory::external
            10000 "cuImportExternalMemory" "cuImportExternalMemory" fn import_external_memory(ext_mem_out: *mut CUexternalMemory, mem_handle_desc: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
            10000 "cuExternalMemoryGetMappedBuffer" "cuExternalMemoryGetMappedBuffer" fn external_memory_get_mapped_buffer(dev_ptr: *mut CUdeviceptr, ext_mem: CUexternalMemory, buffer_desc: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC);
            10000 "cuExternalMemoryGetMappedMipmappedArray" "cuExternalMemoryGetMappedMipmappedArray" fn external_memory_get_mapped_mipmapped_array(mipmap: *mut CUmipmappedArray, ext_mem: CUexternalMemory, mipmap_desc: *const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC);
            10000 "cuDestroyExternalMemory" "cuDestroyExternalMemory" fn destroy_external_memory(ext_mem: CUexternalMemory);
            10000 "cuImportExternalSemaphore" "cuImportExternalSemaphore" fn import_external_semaphore(ext_sem_out: *mut CUexternalSemaphore, sem_handle_desc: *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
            10000 "cuSignalExternalSemaphoresAsync" "cuSignalExternalSemaphoresAsync" fn signal_external_semaphores_async(ext_sem_array: *const CUexternalSemaphore, params_array: *const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS, num_ext_sems: c_uint, stream: CUstream);
            10000 "cuWaitExternalSemaphoresAsync" "cuWaitExternalSemaphoresAsync" fn wait_external_semaphores_async(ext_sem_array: *const CUexternalSemaphore, params_array: *const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, num_ext_sems: c_uint, stream: CUstream);
            10000 "cuDestroyExternalSemaphore" "cuDestroyExternalSemaphore" fn destroy_external_semaphore(ext_sem: CUexternalSemaphore);

            // memory::fill
            3020 "cuMemsetD8" "cuMemsetD8_v2" fn memset_d8(dst_device: CUdeviceptr, uc: u8, n: usize);
            3020 "cuMemsetD16" "cuMemsetD16_v2" fn memset_d16(dst_device: CUdeviceptr, us: u16, n: usize);
            3020 "cuMemsetD32" "cuMemsetD32_v2" fn memset_d32(dst_device: CUdeviceptr, ui: c_uint, n: usize);
            3020 "cuMemsetD2D8" "cuMemsetD2D8_v2" fn memset_d2d8(dst_device: CUdeviceptr, dst_pitch: usize, uc: u8, width: usize, height: usize);
            3020 "cuMemsetD2D16" "cuMemsetD2D16_v2" fn memset_d2d16(dst_device: CUdeviceptr, dst_pitch: usize, us: u16, width: usize, height: usize);
            3020 "cuMemsetD2D32" "cuMemsetD2D32_v2" fn memset_d2d32(dst_device: CUdeviceptr, dst_pitch: usize, ui: c_uint, width: usize, height: usize);
            3020 "cuMemsetD8Async" "cuMemsetD8Async" fn memset_d8_async(dst_device: CUdeviceptr, uc: u8, n: usize, h_stream: CUstream);
            3020 "cuMemsetD16Async" "cuMemsetD16Async" fn memset_d16_async(dst_device: CUdeviceptr, us: u16, n: usize, h_stream: CUstream);
            3020 "cuMemsetD32Async" "cuMemsetD32Async" fn memset_d32_async(dst_device: CUdeviceptr, ui: c_uint, n: usize, h_stream: CUstream);
            3020 "cuMemsetD2D8Async" "cuMemsetD2D8Async" fn memset_d2d8_async(dst_device: CUdeviceptr, dst_pitch: usize, uc: u8, width: usize, height: usize, h_stream: CUstream);
            3020 "cuMemsetD2D16Async" "cuMemsetD2D16Async" fn memset_d2d16_async(dst_device: CUdeviceptr, dst_pitch: usize, us: u16, width: usize, height: usize, h_stream: CUstream);
            3020 "cuMemsetD2D32Async" "cuMemsetD2D32Async" fn memset_d2d32_async(dst_device: CUdeviceptr, dst_pitch: usize, ui: c_uint, width: usize, height: usize, h_stream: CUstream);

            // memory::graph
            10000 "cuGraphAddMemcpyNode" "cuGraphAddMemcpyNode" fn graph_add_memcpy_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, copy_params: *const CUDA_MEMCPY3D, ctx: CUcontext);
            10000 "cuGraphMemcpyNodeGetParams" "cuGraphMemcpyNodeGetParams" fn graph_memcpy_node_get_params(h_node: CUgraphNode, node_params: *mut CUDA_MEMCPY3D);
            10000 "cuGraphMemcpyNodeSetParams" "cuGraphMemcpyNodeSetParams" fn graph_memcpy_node_set_params(h_node: CUgraphNode, node_params: *const CUDA_MEMCPY3D);
            10000 "cuGraphAddMemsetNode" "cuGraphAddMemsetNode" fn graph_add_memset_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, memset_params: *const CUDA_MEMSET_NODE_PARAMS, ctx: CUcontext);
            10000 "cuGraphMemsetNodeGetParams" "cuGraphMemsetNodeGetParams" fn graph_memset_node_get_params(h_node: CUgraphNode, node_params: *mut CUDA_MEMSET_NODE_PARAMS);
            10000 "cuGraphMemsetNodeSetParams" "cuGraphMemsetNodeSetParams" fn graph_memset_node_set_params(h_node: CUgraphNode, node_params: *const CUDA_MEMSET_NODE_PARAMS);
            11070 "cuGraphAddBatchMemOpNode" "cuGraphAddBatchMemOpNode" fn graph_add_batch_mem_op_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, node_params: *const CUDA_BATCH_MEM_OP_NODE_PARAMS);
            11070 "cuGraphBatchMemOpNodeGetParams" "cuGraphBatchMemOpNodeGetParams" fn graph_batch_mem_op_node_get_params(h_node: CUgraphNode, node_params_out: *mut CUDA_BATCH_MEM_OP_NODE_PARAMS);
            11070 "cuGraphBatchMemOpNodeSetParams" "cuGraphBatchMemOpNodeSetParams" fn graph_batch_mem_op_node_set_params(h_node: CUgraphNode, node_params: *const CUDA_BATCH_MEM_OP_NODE_PARAMS);
            11070 "cuGraphExecBatchMemOpNodeSetParams" "cuGraphExecBatchMemOpNodeSetParams" fn graph_exec_batch_mem_op_node_set_params(graph_exec: CUgraphExec, node: CUgraphNode, node_params: *const CUDA_BATCH_MEM_OP_NODE_PARAMS);
            11040 "cuGraphAddMemAllocNode" "cuGraphAddMemAllocNode" fn graph_add_mem_alloc_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, node_params: *mut CUDA_MEM_ALLOC_NODE_PARAMS);
            11040 "cuGraphMemAllocNodeGetParams" "cuGraphMemAllocNodeGetParams" fn graph_mem_alloc_node_get_params(h_node: CUgraphNode, params_out: *mut CUDA_MEM_ALLOC_NODE_PARAMS);
            11040 "cuGraphAddMemFreeNode" "cuGraphAddMemFreeNode" fn graph_add_mem_free_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, dptr: CUdeviceptr);
            11040 "cuGraphMemFreeNodeGetParams" "cuGraphMemFreeNodeGetParams" fn graph_mem_free_node_get_params(h_node: CUgraphNode, dptr_out: *mut CUdeviceptr);
            11040 "cuDeviceGraphMemTrim" "cuDeviceGraphMemTrim" fn device_graph_mem_trim(device: CUdevice);
            11040 "cuDeviceGetGraphMemAttribute" "cuDeviceGetGraphMemAttribute" fn device_get_graph_mem_attribute(device: CUdevice, attr: CUgraphMem_attribute, value: *mut c_void);
            11040 "cuDeviceSetGraphMemAttribute" "cuDeviceSetGraphMemAttribute" fn device_set_graph_mem_attribute(device: CUdevice, attr: CUgraphMem_attribute, value: *mut c_void);
            10020 "cuGraphExecMemcpyNodeSetParams" "cuGraphExecMemcpyNodeSetParams" fn graph_exec_memcpy_node_set_params(h_graph_exec: CUgraphExec, h_node: CUgraphNode, copy_params: *const CUDA_MEMCPY3D, ctx: CUcontext);
            10020 "cuGraphExecMemsetNodeSetParams" "cuGraphExecMemsetNodeSetParams" fn graph_exec_memset_node_set_params(h_graph_exec: CUgraphExec, h_node: CUgraphNode, memset_params: *const CUDA_MEMSET_NODE_PARAMS, ctx: CUcontext);

            // memory::ipc
            4010 "cuIpcGetEventHandle" "cuIpcGetEventHandle" fn ipc_get_event_handle(p_handle: *mut CUipcEventHandle, event: CUevent);
            4010 "cuIpcOpenEventHandle" "cuIpcOpenEventHandle" fn ipc_open_event_handle(ph_event: *mut CUevent, handle: CUipcEventHandle);
            4010 "cuIpcGetMemHandle" "cuIpcGetMemHandle" fn ipc_get_mem_handle(p_handle: *mut CUipcMemHandle, dptr: CUdeviceptr);
            4010 "cuIpcOpenMemHandle" "cuIpcOpenMemHandle" fn ipc_open_mem_handle(pdptr: *mut CUdeviceptr, handle: CUipcMemHandle, flags: c_uint);
            11010 "cuIpcOpenMemHandle" "cuIpcOpenMemHandle_v2" fn ipc_open_mem_handle_v2(pdptr: *mut CUdeviceptr, handle: CUipcMemHandle, flags: c_uint);
            4010 "cuIpcCloseMemHandle" "cuIpcCloseMemHandle" fn ipc_close_mem_handle(dptr: CUdeviceptr);

            // memory::managed
            6000 "cuMemAllocManaged" "cuMemAllocManaged" fn mem_alloc_managed(dptr: *mut CUdeviceptr, bytesize: usize, flags: c_uint);
            8000 "cuMemPrefetchAsync" "cuMemPrefetchAsync" fn mem_prefetch_async(dev_ptr: CUdeviceptr, count: usize, dst_device: CUdevice, h_stream: CUstream);
            12020 "cuMemPrefetchAsync" "cuMemPrefetchAsync_v2" fn mem_prefetch_async_v2(dev_ptr: CUdeviceptr, count: usize, location: CUmemLocation, flags: c_uint, h_stream: CUstream);
            8000 "cuMemAdvise" "cuMemAdvise" fn mem_advise(dev_ptr: CUdeviceptr, count: usize, advice: CUmem_advise, device: CUdevice);
            12020 "cuMemAdvise" "cuMemAdvise_v2" fn mem_advise_v2(dev_ptr: CUdeviceptr, count: usize, advice: CUmem_advise, location: CUmemLocation);
            13000 "cuMemPrefetchBatchAsync" "cuMemPrefetchBatchAsync" fn mem_prefetch_batch_async(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetch_locs: *mut CUmemLocation, prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, h_stream: CUstream);
            13000 "cuMemDiscardBatchAsync" "cuMemDiscardBatchAsync" fn mem_discard_batch_async(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, flags: u64, h_stream: CUstream);
            13000 "cuMemDiscardAndPrefetchBatchAsync" "cuMemDiscardAndPrefetchBatchAsync" fn mem_discard_and_prefetch_batch_async(dptrs: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetch_locs: *mut CUmemLocation, prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, h_stream: CUstream);
            8000 "cuMemRangeGetAttribute" "cuMemRangeGetAttribute" fn mem_range_get_attribute(data: *mut c_void, data_size: usize, attribute: CUmem_range_attribute, dev_ptr: CUdeviceptr, count: usize);
            8000 "cuMemRangeGetAttributes" "cuMemRangeGetAttributes" fn mem_range_get_attributes(data: *mut *mut c_void, data_sizes: *mut usize, attributes: *mut CUmem_range_attribute, num_attributes: usize, dev_ptr: CUdeviceptr, count: usize);
            6000 "cuStreamAttachMemAsync" "cuStreamAttachMemAsync" fn stream_attach_mem_async(h_stream: CUstream, dptr: CUdeviceptr, length: usize, flags: c_uint);

            // memory::multicast
            12010 "cuMulticastCreate" "cuMulticastCreate" fn multicast_create(mc_handle: *mut CUmemGenericAllocationHandle, prop: *const CUmulticastObjectProp);
            12010 "cuMulticastAddDevice" "cuMulticastAddDevice" fn multicast_add_device(mc_handle: CUmemGenericAllocationHandle, dev: CUdevice);
            12010 "cuMulticastBindMem" "cuMulticastBindMem" fn multicast_bind_mem(mc_handle: CUmemGenericAllocationHandle, mc_offset: usize, mem_handle: CUmemGenericAllocationHandle, mem_offset: usize, size: usize, flags: u64);
            13010 "cuMulticastBindMem" "cuMulticastBindMem_v2" fn multicast_bind_mem_v2(mc_handle: CUmemGenericAllocationHandle, dev: CUdevice, mc_offset: usize, mem_handle: CUmemGenericAllocationHandle, mem_offset: usize, size: usize, flags: u64);
            12010 "cuMulticastBindAddr" "cuMulticastBindAddr" fn multicast_bind_addr(mc_handle: CUmemGenericAllocationHandle, mc_offset: usize, memptr: CUdeviceptr, size: usize, flags: u64);
            13010 "cuMulticastBindAddr" "cuMulticastBindAddr_v2" fn multicast_bind_addr_v2(mc_handle: CUmemGenericAllocationHandle, dev: CUdevice, mc_offset: usize, memptr: CUdeviceptr, size: usize, flags: u64);
            12010 "cuMulticastUnbind" "cuMulticastUnbind" fn multicast_unbind(mc_handle: CUmemGenericAllocationHandle, dev: CUdevice, mc_offset: usize, size: usize);
            12010 "cuMulticastGetGranularity" "cuMulticastGetGranularity" fn multicast_get_granularity(granularity: *mut usize, prop: *const CUmulticastObjectProp, option: CUmulticastGranularity_flags);

            // memory::peer
            4000 "cuDeviceCanAccessPeer" "cuDeviceCanAccessPeer" fn device_can_access_peer(can_access_peer: *mut c_int, dev: CUdevice, peer_dev: CUdevice);
            4000 "cuCtxEnablePeerAccess" "cuCtxEnablePeerAccess" fn ctx_enable_peer_access(peer_context: CUcontext, flags: c_uint);
            4000 "cuCtxDisablePeerAccess" "cuCtxDisablePeerAccess" fn ctx_disable_peer_access(peer_context: CUcontext);
            8000 "cuDeviceGetP2PAttribute" "cuDeviceGetP2PAttribute" fn device_get_p2p_attribute(value: *mut c_int, attrib: CUdevice_P2PAttribute, src_device: CUdevice, dst_device: CUdevice);
            13000 "cuDeviceGetP2PAtomicCapabilities" "cuDeviceGetP2PAtomicCapabilities" fn device_get_p2p_atomic_capabilities(capabilities: *mut c_uint, operations: *const CUatomicOperation, count: c_uint, src_device: CUdevice, dst_device: CUdevice);

            // memory::pinned
            3020 "cuMemAllocHost" "cuMemAllocHost_v2" fn mem_alloc_host(pp: *mut *mut c_void, bytesize: usize);
            2000 "cuMemFreeHost" "cuMemFreeHost" fn mem_free_host(p: *mut c_void);
            2020 "cuMemHostAlloc" "cuMemHostAlloc" fn mem_host_alloc(pp: *mut *mut c_void, bytesize: usize, flags: c_uint);
            3020 "cuMemHostGetDevicePointer" "cuMemHostGetDevicePointer_v2" fn mem_host_get_device_pointer(pdptr: *mut CUdeviceptr, p: *mut c_void, flags: c_uint);
            2030 "cuMemHostGetFlags" "cuMemHostGetFlags" fn mem_host_get_flags(p_flags: *mut c_uint, p: *mut c_void);
            6050 "cuMemHostRegister" "cuMemHostRegister_v2" fn mem_host_register(p: *mut c_void, bytesize: usize, flags: c_uint);
            4000 "cuMemHostUnregister" "cuMemHostUnregister" fn mem_host_unregister(p: *mut c_void);

            // memory::pointer
            3020 "cuMemGetAddressRange" "cuMemGetAddressRange_v2" fn mem_get_address_range(pbase: *mut CUdeviceptr, psize: *mut usize, dptr: CUdeviceptr);
            11070 "cuMemGetHandleForAddressRange" "cuMemGetHandleForAddressRange" fn mem_get_handle_for_address_range(handle: *mut c_void, dptr: CUdeviceptr, size: usize, handle_type: CUmemRangeHandleType, flags: u64);
            4000 "cuPointerGetAttribute" "cuPointerGetAttribute" fn pointer_get_attribute(data: *mut c_void, attribute: CUpointer_attribute, ptr: CUdeviceptr);
            13040 "cuMemGetLocationInfo" "cuMemGetLocationInfo" fn mem_get_location_info(ptr: CUdeviceptr, size: usize, summary_granularity: usize, sampling_granularity: usize, location_out: *mut CUmemLocation);
            6000 "cuPointerSetAttribute" "cuPointerSetAttribute" fn pointer_set_attribute(value: *const c_void, attribute: CUpointer_attribute, ptr: CUdeviceptr);
            7000 "cuPointerGetAttributes" "cuPointerGetAttributes" fn pointer_get_attributes(num_attributes: c_uint, attributes: *mut CUpointer_attribute, data: *mut *mut c_void, ptr: CUdeviceptr);

            // memory::pool
            11020 "cuMemPoolTrimTo" "cuMemPoolTrimTo" fn mem_pool_trim_to(pool: CUmemoryPool, min_bytes_to_keep: usize);
            11020 "cuMemPoolSetAttribute" "cuMemPoolSetAttribute" fn mem_pool_set_attribute(pool: CUmemoryPool, attr: CUmemPool_attribute, value: *mut c_void);
            11020 "cuMemPoolGetAttribute" "cuMemPoolGetAttribute" fn mem_pool_get_attribute(pool: CUmemoryPool, attr: CUmemPool_attribute, value: *mut c_void);
            11020 "cuMemPoolSetAccess" "cuMemPoolSetAccess" fn mem_pool_set_access(pool: CUmemoryPool, map: *const CUmemAccessDesc, count: usize);
            11020 "cuMemPoolGetAccess" "cuMemPoolGetAccess" fn mem_pool_get_access(flags: *mut CUmemAccess_flags, mem_pool: CUmemoryPool, location: *mut CUmemLocation);
            11020 "cuMemPoolCreate" "cuMemPoolCreate" fn mem_pool_create(pool: *mut CUmemoryPool, pool_props: *const CUmemPoolProps);
            11020 "cuMemPoolDestroy" "cuMemPoolDestroy" fn mem_pool_destroy(pool: CUmemoryPool);
            13000 "cuMemGetDefaultMemPool" "cuMemGetDefaultMemPool" fn mem_get_default_mem_pool(pool_out: *mut CUmemoryPool, location: *mut CUmemLocation, kind: CUmemAllocationType);
            13000 "cuMemGetMemPool" "cuMemGetMemPool" fn mem_get_mem_pool(pool_out: *mut CUmemoryPool, location: *mut CUmemLocation, kind: CUmemAllocationType);
            13000 "cuMemSetMemPool" "cuMemSetMemPool" fn mem_set_mem_pool(location: *mut CUmemLocation, kind: CUmemAllocationType, pool: CUmemoryPool);
            11020 "cuMemAllocFromPoolAsync" "cuMemAllocFromPoolAsync" fn mem_alloc_from_pool_async(dptr: *mut CUdeviceptr, bytesize: usize, pool: CUmemoryPool, h_stream: CUstream);
            11020 "cuMemPoolExportToShareableHandle" "cuMemPoolExportToShareableHandle" fn mem_pool_export_to_shareable_handle(handle_out: *mut c_void, pool: CUmemoryPool, handle_type: CUmemAllocationHandleType, flags: u64);
            11020 "cuMemPoolImportFromShareableHandle" "cuMemPoolImportFromShareableHandle" fn mem_pool_import_from_shareable_handle(pool_out: *mut CUmemoryPool, handle: *mut c_void, handle_type: CUmemAllocationHandleType, flags: u64);
            11020 "cuMemPoolExportPointer" "cuMemPoolExportPointer" fn mem_pool_export_pointer(share_data_out: *mut CUmemPoolPtrExportData, ptr: CUdeviceptr);
            11020 "cuMemPoolImportPointer" "cuMemPoolImportPointer" fn mem_pool_import_pointer(ptr_out: *mut CUdeviceptr, pool: CUmemoryPool, share_data: *mut CUmemPoolPtrExportData);
            11020 "cuDeviceSetMemPool" "cuDeviceSetMemPool" fn device_set_mem_pool(dev: CUdevice, pool: CUmemoryPool);
            11020 "cuDeviceGetMemPool" "cuDeviceGetMemPool" fn device_get_mem_pool(pool: *mut CUmemoryPool, dev: CUdevice);
            11020 "cuDeviceGetDefaultMemPool" "cuDeviceGetDefaultMemPool" fn device_get_default_mem_pool(pool_out: *mut CUmemoryPool, dev: CUdevice);

            // memory::stream_ops
            8000 "cuStreamWaitValue32" "cuStreamWaitValue32" fn stream_wait_value32(stream: CUstream, addr: CUdeviceptr, value: u32, flags: c_uint);
            11070 "cuStreamWaitValue32" "cuStreamWaitValue32_v2" fn stream_wait_value32_v2(stream: CUstream, addr: CUdeviceptr, value: u32, flags: c_uint);
            9000 "cuStreamWaitValue64" "cuStreamWaitValue64" fn stream_wait_value64(stream: CUstream, addr: CUdeviceptr, value: u64, flags: c_uint);
            11070 "cuStreamWaitValue64" "cuStreamWaitValue64_v2" fn stream_wait_value64_v2(stream: CUstream, addr: CUdeviceptr, value: u64, flags: c_uint);
            8000 "cuStreamWriteValue32" "cuStreamWriteValue32" fn stream_write_value32(stream: CUstream, addr: CUdeviceptr, value: u32, flags: c_uint);
            11070 "cuStreamWriteValue32" "cuStreamWriteValue32_v2" fn stream_write_value32_v2(stream: CUstream, addr: CUdeviceptr, value: u32, flags: c_uint);
            9000 "cuStreamWriteValue64" "cuStreamWriteValue64" fn stream_write_value64(stream: CUstream, addr: CUdeviceptr, value: u64, flags: c_uint);
            11070 "cuStreamWriteValue64" "cuStreamWriteValue64_v2" fn stream_write_value64_v2(stream: CUstream, addr: CUdeviceptr, value: u64, flags: c_uint);
            8000 "cuStreamBatchMemOp" "cuStreamBatchMemOp" fn stream_batch_mem_op(stream: CUstream, count: c_uint, param_array: *mut CUstreamBatchMemOpParams, flags: c_uint);
            11070 "cuStreamBatchMemOp" "cuStreamBatchMemOp_v2" fn stream_batch_mem_op_v2(stream: CUstream, count: c_uint, param_array: *mut CUstreamBatchMemOpParams, flags: c_uint);

            // memory::tensor_map
            12000 "cuTensorMapEncodeTiled" "cuTensorMapEncodeTiled" fn tensor_map_encode_tiled(tensor_map: *mut CUtensorMap, tensor_data_type: CUtensorMapDataType, tensor_rank: u32, global_address: *mut c_void, global_dim: *const u64, global_strides: *const u64, box_dim: *const u32, element_strides: *const u32, interleave: CUtensorMapInterleave, swizzle: CUtensorMapSwizzle, l2_promotion: CUtensorMapL2promotion, oob_fill: CUtensorMapFloatOOBfill);
            12000 "cuTensorMapEncodeIm2col" "cuTensorMapEncodeIm2col" fn tensor_map_encode_im2col(tensor_map: *mut CUtensorMap, tensor_data_type: CUtensorMapDataType, tensor_rank: u32, global_address: *mut c_void, global_dim: *const u64, global_strides: *const u64, pixel_box_lower_corner: *const c_int, pixel_box_upper_corner: *const c_int, channels_per_pixel: u32, pixels_per_column: u32, element_strides: *const u32, interleave: CUtensorMapInterleave, swizzle: CUtensorMapSwizzle, l2_promotion: CUtensorMapL2promotion, oob_fill: CUtensorMapFloatOOBfill);
            12080 "cuTensorMapEncodeIm2colWide" "cuTensorMapEncodeIm2colWide" fn tensor_map_encode_im2col_wide(tensor_map: *mut CUtensorMap, tensor_data_type: CUtensorMapDataType, tensor_rank: u32, global_address: *mut c_void, global_dim: *const u64, global_strides: *const u64, pixel_box_lower_corner_width: c_int, pixel_box_upper_corner_width: c_int, channels_per_pixel: u32, pixels_per_column: u32, element_strides: *const u32, interleave: CUtensorMapInterleave, mode: CUtensorMapIm2ColWideMode, swizzle: CUtensorMapSwizzle, l2_promotion: CUtensorMapL2promotion, oob_fill: CUtensorMapFloatOOBfill);
            12000 "cuTensorMapReplaceAddress" "cuTensorMapReplaceAddress" fn tensor_map_replace_address(tensor_map: *mut CUtensorMap, global_address: *mut c_void);
            13050 "cuTensorMapSetAllocationClass" "cuTensorMapSetAllocationClass" fn tensor_map_set_allocation_class(tensor_map: *mut CUtensorMap, alloc_class: CUtensorMapAllocClass, out_alloc_class: *mut CUtensorMapAllocClass);

            // memory::texture
            5000 "cuTexObjectCreate" "cuTexObjectCreate" fn tex_object_create(p_tex_object: *mut CUtexObject, p_res_desc: *const CUDA_RESOURCE_DESC, p_tex_desc: *const CUDA_TEXTURE_DESC, p_res_view_desc: *const CUDA_RESOURCE_VIEW_DESC);
            5000 "cuTexObjectDestroy" "cuTexObjectDestroy" fn tex_object_destroy(tex_object: CUtexObject);
            5000 "cuTexObjectGetResourceDesc" "cuTexObjectGetResourceDesc" fn tex_object_get_resource_desc(p_res_desc: *mut CUDA_RESOURCE_DESC, tex_object: CUtexObject);
            5000 "cuTexObjectGetTextureDesc" "cuTexObjectGetTextureDesc" fn tex_object_get_texture_desc(p_tex_desc: *mut CUDA_TEXTURE_DESC, tex_object: CUtexObject);
            5000 "cuTexObjectGetResourceViewDesc" "cuTexObjectGetResourceViewDesc" fn tex_object_get_resource_view_desc(p_res_view_desc: *mut CUDA_RESOURCE_VIEW_DESC, tex_object: CUtexObject);
            5000 "cuSurfObjectCreate" "cuSurfObjectCreate" fn surf_object_create(p_surf_object: *mut CUsurfObject, p_res_desc: *const CUDA_RESOURCE_DESC);
            5000 "cuSurfObjectDestroy" "cuSurfObjectDestroy" fn surf_object_destroy(surf_object: CUsurfObject);
            5000 "cuSurfObjectGetResourceDesc" "cuSurfObjectGetResourceDesc" fn surf_object_get_resource_desc(p_res_desc: *mut CUDA_RESOURCE_DESC, surf_object: CUsurfObject);

            // memory::virtual_memory
            10020 "cuMemAddressReserve" "cuMemAddressReserve" fn mem_address_reserve(ptr: *mut CUdeviceptr, size: usize, alignment: usize, addr: CUdeviceptr, flags: u64);
            10020 "cuMemAddressFree" "cuMemAddressFree" fn mem_address_free(ptr: CUdeviceptr, size: usize);
            10020 "cuMemCreate" "cuMemCreate" fn mem_create(handle: *mut CUmemGenericAllocationHandle, size: usize, prop: *const CUmemAllocationProp, flags: u64);
            10020 "cuMemRelease" "cuMemRelease" fn mem_release(handle: CUmemGenericAllocationHandle);
            10020 "cuMemMap" "cuMemMap" fn mem_map(ptr: CUdeviceptr, size: usize, offset: usize, handle: CUmemGenericAllocationHandle, flags: u64);
            10020 "cuMemUnmap" "cuMemUnmap" fn mem_unmap(ptr: CUdeviceptr, size: usize);
            10020 "cuMemSetAccess" "cuMemSetAccess" fn mem_set_access(ptr: CUdeviceptr, size: usize, desc: *const CUmemAccessDesc, count: usize);
            10020 "cuMemGetAccess" "cuMemGetAccess" fn mem_get_access(flags: *mut u64, location: *const CUmemLocation, ptr: CUdeviceptr);
            10020 "cuMemExportToShareableHandle" "cuMemExportToShareableHandle" fn mem_export_to_shareable_handle(shareable_handle: *mut c_void, handle: CUmemGenericAllocationHandle, handle_type: CUmemAllocationHandleType, flags: u64);
            10020 "cuMemImportFromShareableHandle" "cuMemImportFromShareableHandle" fn mem_import_from_shareable_handle(handle: *mut CUmemGenericAllocationHandle, os_handle: *mut c_void, sh_handle_type: CUmemAllocationHandleType);
            10020 "cuMemGetAllocationGranularity" "cuMemGetAllocationGranularity" fn mem_get_allocation_granularity(granularity: *mut usize, prop: *const CUmemAllocationProp, option: CUmemAllocationGranularity_flags);
            10020 "cuMemGetAllocationPropertiesFromHandle" "cuMemGetAllocationPropertiesFromHandle" fn mem_get_allocation_properties_from_handle(prop: *mut CUmemAllocationProp, handle: CUmemGenericAllocationHandle);
            11000 "cuMemRetainAllocationHandle" "cuMemRetainAllocationHandle" fn mem_retain_allocation_handle(handle: *mut CUmemGenericAllocationHandle, addr: *mut c_void);

            // contexts and streams
            3020 "cuCtxGetApiVersion" "cuCtxGetApiVersion" fn ctx_get_api_version(ctx: CUcontext, version: *mut c_uint);
            3020 "cuCtxGetCacheConfig" "cuCtxGetCacheConfig" fn ctx_get_cache_config(pconfig: *mut CUfunc_cache);
            7000 "cuCtxGetFlags" "cuCtxGetFlags" fn ctx_get_flags(flags: *mut c_uint);
            3010 "cuCtxGetLimit" "cuCtxGetLimit" fn ctx_get_limit(pvalue: *mut usize, limit: CUlimit);
            3020 "cuCtxSetCacheConfig" "cuCtxSetCacheConfig" fn ctx_set_cache_config(config: CUfunc_cache);
            3010 "cuCtxSetLimit" "cuCtxSetLimit" fn ctx_set_limit(limit: CUlimit, value: usize);
            7000 "cuDevicePrimaryCtxGetState" "cuDevicePrimaryCtxGetState" fn device_primary_ctx_get_state(dev: CUdevice, flags: *mut c_uint, active: *mut c_int);
            11000 "cuDevicePrimaryCtxReset" "cuDevicePrimaryCtxReset_v2" fn device_primary_ctx_reset(dev: CUdevice);
            11000 "cuDevicePrimaryCtxSetFlags" "cuDevicePrimaryCtxSetFlags_v2" fn device_primary_ctx_set_flags(dev: CUdevice, flags: c_uint);
            4000 "cuProfilerStart" "cuProfilerStart" fn profiler_start();
            4000 "cuProfilerStop" "cuProfilerStop" fn profiler_stop();
            11000 "cuStreamCopyAttributes" "cuStreamCopyAttributes" fn stream_copy_attributes(dst_stream: CUstream, src_stream: CUstream);
            11000 "cuStreamGetAttribute" "cuStreamGetAttribute" fn stream_get_attribute(h_stream: CUstream, attr: CUstreamAttrID, value: *mut CUstreamAttrValue);
            5050 "cuStreamGetFlags" "cuStreamGetFlags" fn stream_get_flags(h_stream: CUstream, flags: *mut c_uint);
            11000 "cuStreamSetAttribute" "cuStreamSetAttribute" fn stream_set_attribute(h_stream: CUstream, attr: CUstreamAttrID, param: *const CUstreamAttrValue);

            // device queries
            9020 "cuDeviceGetUuid" "cuDeviceGetUuid" fn device_get_uuid(uuid: *mut CUuuid, dev: CUdevice);
            11040 "cuDeviceGetUuid" "cuDeviceGetUuid_v2" fn device_get_uuid_v2(uuid: *mut CUuuid, dev: CUdevice);
            13000 "cuDeviceGetHostAtomicCapabilities" "cuDeviceGetHostAtomicCapabilities" fn device_get_host_atomic_capabilities(capabilities: *mut c_uint, operations: *const CUatomicOperation, count: c_uint, dev: CUdevice);
            10000 "cuDeviceGetLuid" "cuDeviceGetLuid" fn device_get_luid(luid: *mut c_char, device_node_mask: *mut c_uint, dev: CUdevice);
            11010 "cuDeviceGetTexture1DLinearMaxWidth" "cuDeviceGetTexture1DLinearMaxWidth" fn device_get_texture_1d_linear_max_width(max_width_in_elements: *mut usize, format: CUarray_format, num_channels: c_uint, dev: CUdevice);
            11030 "cuFlushGPUDirectRDMAWrites" "cuFlushGPUDirectRDMAWrites" fn flush_gpu_direct_rdma_writes(target: CUflushGPUDirectRDMAWritesTarget, scope: CUflushGPUDirectRDMAWritesScope);

            // memory::graph, by hand
            10000 "cuGraphAddDependencies" "cuGraphAddDependencies" fn graph_add_dependencies(h_graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, num_dependencies: usize);
            11010 "cuGraphAddEventRecordNode" "cuGraphAddEventRecordNode" fn graph_add_event_record_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, event: CUevent);
            11010 "cuGraphAddEventWaitNode" "cuGraphAddEventWaitNode" fn graph_add_event_wait_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, event: CUevent);
            10000 "cuGraphAddHostNode" "cuGraphAddHostNode" fn graph_add_host_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, node_params: *const CUDA_HOST_NODE_PARAMS);
            12020 "cuGraphAddNode" "cuGraphAddNode" fn graph_add_node(ph_graph_node: *mut CUgraphNode, h_graph: CUgraph, dependencies: *const CUgraphNode, num_dependencies: usize, node_params: *mut CUgraphNodeParams);
            10000 "cuGraphChildGraphNodeGetGraph" "cuGraphChildGraphNodeGetGraph" fn graph_child_graph_node_get_graph(h_node: CUgraphNode, ph_graph: *mut CUgraph);
            10000 "cuGraphClone" "cuGraphClone" fn graph_clone(ph_graph_clone: *mut CUgraph, original_graph: CUgraph);
            12030 "cuGraphConditionalHandleCreate" "cuGraphConditionalHandleCreate" fn graph_conditional_handle_create(p_handle_out: *mut CUgraphConditionalHandle, h_graph: CUgraph, ctx: CUcontext, default_launch_value: c_uint, flags: c_uint);
            11030 "cuGraphDebugDotPrint" "cuGraphDebugDotPrint" fn graph_debug_dot_print(h_graph: CUgraph, path: *const c_char, flags: c_uint);
            10000 "cuGraphDestroyNode" "cuGraphDestroyNode" fn graph_destroy_node(h_node: CUgraphNode);
            11010 "cuGraphEventRecordNodeGetEvent" "cuGraphEventRecordNodeGetEvent" fn graph_event_record_node_get_event(h_node: CUgraphNode, event_out: *mut CUevent);
            11010 "cuGraphEventRecordNodeSetEvent" "cuGraphEventRecordNodeSetEvent" fn graph_event_record_node_set_event(h_node: CUgraphNode, event: CUevent);
            11010 "cuGraphEventWaitNodeGetEvent" "cuGraphEventWaitNodeGetEvent" fn graph_event_wait_node_get_event(h_node: CUgraphNode, event_out: *mut CUevent);
            11010 "cuGraphEventWaitNodeSetEvent" "cuGraphEventWaitNodeSetEvent" fn graph_event_wait_node_set_event(h_node: CUgraphNode, event: CUevent);
            11010 "cuGraphExecChildGraphNodeSetParams" "cuGraphExecChildGraphNodeSetParams" fn graph_exec_child_graph_node_set_params(h_graph_exec: CUgraphExec, h_node: CUgraphNode, child_graph: CUgraph);
            11010 "cuGraphExecEventRecordNodeSetEvent" "cuGraphExecEventRecordNodeSetEvent" fn graph_exec_event_record_node_set_event(h_graph_exec: CUgraphExec, h_node: CUgraphNode, event: CUevent);
            11010 "cuGraphExecEventWaitNodeSetEvent" "cuGraphExecEventWaitNodeSetEvent" fn graph_exec_event_wait_node_set_event(h_graph_exec: CUgraphExec, h_node: CUgraphNode, event: CUevent);
            12000 "cuGraphExecGetFlags" "cuGraphExecGetFlags" fn graph_exec_get_flags(h_graph_exec: CUgraphExec, flags: *mut u64);
            13010 "cuGraphExecGetId" "cuGraphExecGetId" fn graph_exec_get_id(h_graph_exec: CUgraphExec, graph_id: *mut c_uint);
            10020 "cuGraphExecHostNodeSetParams" "cuGraphExecHostNodeSetParams" fn graph_exec_host_node_set_params(h_graph_exec: CUgraphExec, h_node: CUgraphNode, node_params: *const CUDA_HOST_NODE_PARAMS);
            10000 "cuGraphGetEdges" "cuGraphGetEdges" fn graph_get_edges(h_graph: CUgraph, from: *mut CUgraphNode, to: *mut CUgraphNode, num_edges: *mut usize);
            12030 "cuGraphGetEdges" "cuGraphGetEdges_v2" fn graph_get_edges_v2(h_graph: CUgraph, from: *mut CUgraphNode, to: *mut CUgraphNode, edge_data: *mut CUgraphEdgeData, num_edges: *mut usize);
            13010 "cuGraphGetId" "cuGraphGetId" fn graph_get_id(h_graph: CUgraph, graph_id: *mut c_uint);
            10000 "cuGraphGetRootNodes" "cuGraphGetRootNodes" fn graph_get_root_nodes(h_graph: CUgraph, root_nodes: *mut CUgraphNode, num_root_nodes: *mut usize);
            10000 "cuGraphHostNodeGetParams" "cuGraphHostNodeGetParams" fn graph_host_node_get_params(h_node: CUgraphNode, node_params: *mut CUDA_HOST_NODE_PARAMS);
            10000 "cuGraphHostNodeSetParams" "cuGraphHostNodeSetParams" fn graph_host_node_set_params(h_node: CUgraphNode, node_params: *const CUDA_HOST_NODE_PARAMS);
            10000 "cuGraphNodeFindInClone" "cuGraphNodeFindInClone" fn graph_node_find_in_clone(ph_node: *mut CUgraphNode, h_original_node: CUgraphNode, h_cloned_graph: CUgraph);
            13010 "cuGraphNodeGetContainingGraph" "cuGraphNodeGetContainingGraph" fn graph_node_get_containing_graph(h_node: CUgraphNode, ph_graph: *mut CUgraph);
            10000 "cuGraphNodeGetDependencies" "cuGraphNodeGetDependencies" fn graph_node_get_dependencies(h_node: CUgraphNode, dependencies: *mut CUgraphNode, num_dependencies: *mut usize);
            12030 "cuGraphNodeGetDependencies" "cuGraphNodeGetDependencies_v2" fn graph_node_get_dependencies_v2(h_node: CUgraphNode, dependencies: *mut CUgraphNode, edge_data: *mut CUgraphEdgeData, num_dependencies: *mut usize);
            10000 "cuGraphNodeGetDependentNodes" "cuGraphNodeGetDependentNodes" fn graph_node_get_dependent_nodes(h_node: CUgraphNode, dependent_nodes: *mut CUgraphNode, num_dependent_nodes: *mut usize);
            12030 "cuGraphNodeGetDependentNodes" "cuGraphNodeGetDependentNodes_v2" fn graph_node_get_dependent_nodes_v2(h_node: CUgraphNode, dependent_nodes: *mut CUgraphNode, edge_data: *mut CUgraphEdgeData, num_dependent_nodes: *mut usize);
            11060 "cuGraphNodeGetEnabled" "cuGraphNodeGetEnabled" fn graph_node_get_enabled(h_graph_exec: CUgraphExec, h_node: CUgraphNode, is_enabled: *mut c_uint);
            13010 "cuGraphNodeGetLocalId" "cuGraphNodeGetLocalId" fn graph_node_get_local_id(h_node: CUgraphNode, node_id: *mut c_uint);
            10000 "cuGraphNodeGetType" "cuGraphNodeGetType" fn graph_node_get_type(h_node: CUgraphNode, kind: *mut CUgraphNodeType);
            11060 "cuGraphNodeSetEnabled" "cuGraphNodeSetEnabled" fn graph_node_set_enabled(h_graph_exec: CUgraphExec, h_node: CUgraphNode, is_enabled: c_uint);
            12020 "cuGraphNodeSetParams" "cuGraphNodeSetParams" fn graph_node_set_params(h_node: CUgraphNode, node_params: *mut CUgraphNodeParams);
            10000 "cuGraphRemoveDependencies" "cuGraphRemoveDependencies" fn graph_remove_dependencies(h_graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, num_dependencies: usize);
            11000 "cuGraphKernelNodeSetAttribute" "cuGraphKernelNodeSetAttribute" fn graph_kernel_node_set_attribute(h_node: CUgraphNode, attr: CUkernelNodeAttrID, value: *const CUkernelNodeAttrValue);

            // launch
            2020 "cuFuncGetAttribute" "cuFuncGetAttribute" fn func_get_attribute(pi: *mut c_int, attrib: CUfunction_attribute, hfunc: CUfunction);
            11000 "cuFuncGetModule" "cuFuncGetModule" fn func_get_module(hmod: *mut CUmodule, hfunc: CUfunction);
            12030 "cuFuncGetName" "cuFuncGetName" fn func_get_name(name: *mut *const c_char, hfunc: CUfunction);
            3000 "cuFuncSetCacheConfig" "cuFuncSetCacheConfig" fn func_set_cache_config(hfunc: CUfunction, config: CUfunc_cache);
            9000 "cuLaunchCooperativeKernel" "cuLaunchCooperativeKernel" fn launch_cooperative_kernel(f: CUfunction, grid_dim_x: c_uint, grid_dim_y: c_uint, grid_dim_z: c_uint, block_dim_x: c_uint, block_dim_y: c_uint, block_dim_z: c_uint, shared_mem_bytes: c_uint, h_stream: CUstream, kernel_params: *mut *mut c_void);
            11060 "cuLaunchKernelEx" "cuLaunchKernelEx" fn launch_kernel_ex(config: *const CUlaunchConfig, f: CUfunction, kernel_params: *mut *mut c_void, extra: *mut *mut c_void);
            10020 "cuOccupancyAvailableDynamicSMemPerBlock" "cuOccupancyAvailableDynamicSMemPerBlock" fn occupancy_available_dynamic_smem_per_block(dynamic_smem_size: *mut usize, func: CUfunction, num_blocks: c_int, block_size: c_int);
            7000 "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" fn occupancy_max_active_blocks_per_multiprocessor_with_flags(num_blocks: *mut c_int, func: CUfunction, block_size: c_int, dynamic_smem_size: usize, flags: c_uint);
            7000 "cuOccupancyMaxPotentialBlockSizeWithFlags" "cuOccupancyMaxPotentialBlockSizeWithFlags" fn occupancy_max_potential_block_size_with_flags(min_grid_size: *mut c_int, block_size: *mut c_int, func: CUfunction, block_size_to_dynamic_smem_size: CUoccupancyB2DSize, dynamic_smem_size: usize, block_size_limit: c_int, flags: c_uint);
            12000 "cuKernelGetAttribute" "cuKernelGetAttribute" fn kernel_get_attribute(pi: *mut c_int, attrib: CUfunction_attribute, kernel: CUkernel, dev: CUdevice);
            12000 "cuKernelGetFunction" "cuKernelGetFunction" fn kernel_get_function(p_func: *mut CUfunction, kernel: CUkernel);
            12030 "cuKernelGetName" "cuKernelGetName" fn kernel_get_name(name: *mut *const c_char, hfunc: CUkernel);
            12000 "cuKernelSetAttribute" "cuKernelSetAttribute" fn kernel_set_attribute(attrib: CUfunction_attribute, val: c_int, kernel: CUkernel, dev: CUdevice);
            12000 "cuLibraryGetGlobal" "cuLibraryGetGlobal" fn library_get_global(dptr: *mut CUdeviceptr, bytes: *mut usize, library: CUlibrary, name: *const c_char);
            12000 "cuLibraryGetKernel" "cuLibraryGetKernel" fn library_get_kernel(p_kernel: *mut CUkernel, library: CUlibrary, name: *const c_char);
            12000 "cuLibraryGetManaged" "cuLibraryGetManaged" fn library_get_managed(dptr: *mut CUdeviceptr, bytes: *mut usize, library: CUlibrary, name: *const c_char);
            12000 "cuLibraryGetModule" "cuLibraryGetModule" fn library_get_module(p_mod: *mut CUmodule, library: CUlibrary);
            12000 "cuLibraryGetUnifiedFunction" "cuLibraryGetUnifiedFunction" fn library_get_unified_function(fptr: *mut *mut c_void, library: CUlibrary, symbol: *const c_char);
            12000 "cuLibraryLoadData" "cuLibraryLoadData" fn library_load_data(library: *mut CUlibrary, code: *const c_void, jit_options: *mut CUjit_option, jit_options_values: *mut *mut c_void, num_jit_options: c_uint, library_options: *mut CUlibraryOption, library_option_values: *mut *mut c_void, num_library_options: c_uint);
            12000 "cuLibraryLoadFromFile" "cuLibraryLoadFromFile" fn library_load_from_file(library: *mut CUlibrary, file_name: *const c_char, jit_options: *mut CUjit_option, jit_options_values: *mut *mut c_void, num_jit_options: c_uint, library_options: *mut CUlibraryOption, library_option_values: *mut *mut c_void, num_library_options: c_uint);
            12000 "cuLibraryUnload" "cuLibraryUnload" fn library_unload(library: CUlibrary);
            6050 "cuLinkAddData" "cuLinkAddData_v2" fn link_add_data(state: CUlinkState, kind: CUjitInputType, data: *mut c_void, size: usize, name: *const c_char, num_options: c_uint, options: *mut CUjit_option, option_values: *mut *mut c_void);
            6050 "cuLinkAddFile" "cuLinkAddFile_v2" fn link_add_file(state: CUlinkState, kind: CUjitInputType, path: *const c_char, num_options: c_uint, options: *mut CUjit_option, option_values: *mut *mut c_void);
            5050 "cuLinkComplete" "cuLinkComplete" fn link_complete(state: CUlinkState, cubin_out: *mut *mut c_void, size_out: *mut usize);
            6050 "cuLinkCreate" "cuLinkCreate_v2" fn link_create(num_options: c_uint, options: *mut CUjit_option, option_values: *mut *mut c_void, state_out: *mut CUlinkState);
            5050 "cuLinkDestroy" "cuLinkDestroy" fn link_destroy(state: CUlinkState);
            12040 "cuModuleEnumerateFunctions" "cuModuleEnumerateFunctions" fn module_enumerate_functions(functions: *mut CUfunction, num_functions: c_uint, module: CUmodule);
            12040 "cuModuleGetFunctionCount" "cuModuleGetFunctionCount" fn module_get_function_count(count: *mut c_uint, hmod: CUmodule);
            11070 "cuModuleGetLoadingMode" "cuModuleGetLoadingMode" fn module_get_loading_mode(mode: *mut CUmoduleLoadingMode);
            2000 "cuModuleLoad" "cuModuleLoad" fn module_load(module: *mut CUmodule, fname: *const c_char);

            // memory::fabric
            13040 "cuDeviceGetCliqueCount" "cuDeviceGetCliqueCount" fn device_get_clique_count(count: *mut usize, dev: CUdevice);
            13040 "cuDeviceGetCliqueInfo" "cuDeviceGetCliqueInfo" fn device_get_clique_info(clique_info: *mut CUcliqueInfo, count: *mut usize, dev: CUdevice);
            13040 "cuDeviceGetFabricClusterUuid" "cuDeviceGetFabricClusterUuid" fn device_get_fabric_cluster_uuid(uuid: *mut CUuuid, dev: CUdevice);
            13050 "cuFabricCpyBatchAsync" "cuFabricCpyBatchAsync" fn fabric_cpy_batch_async(num_ops: usize, op_list: *mut CUDA_FABRIC_COPY_BATCH_OP, flags: u64, h_stream: CUstream);
            13030 "cuLogicalEndpointAddDevice" "cuLogicalEndpointAddDevice" fn logical_endpoint_add_device(le_id: CUlogicalEndpointId, dev: CUdevice);
            13030 "cuLogicalEndpointBindAddr" "cuLogicalEndpointBindAddr" fn logical_endpoint_bind_addr(le_id: CUlogicalEndpointId, dev: CUdevice, offset: u64, ptr: *mut c_void, size: u64, flags: u64);
            13030 "cuLogicalEndpointBindMem" "cuLogicalEndpointBindMem" fn logical_endpoint_bind_mem(le_id: CUlogicalEndpointId, dev: CUdevice, offset: u64, mem_handle: CUmemGenericAllocationHandle, mem_offset: u64, size: u64, flags: u64);
            13030 "cuLogicalEndpointCreate" "cuLogicalEndpointCreate" fn logical_endpoint_create(le_id: CUlogicalEndpointId, prop: *const CUlogicalEndpointProp);
            13030 "cuLogicalEndpointDestroy" "cuLogicalEndpointDestroy" fn logical_endpoint_destroy(le_id: CUlogicalEndpointId);
            13030 "cuLogicalEndpointExport" "cuLogicalEndpointExport" fn logical_endpoint_export(handle: *mut c_void, le_id: CUlogicalEndpointId, handle_type: CUlogicalEndpointIpcHandleType);
            13030 "cuLogicalEndpointGetLimits" "cuLogicalEndpointGetLimits" fn logical_endpoint_get_limits(bind_alignment: *mut u64, max_size: *mut u64, prop: *const CUlogicalEndpointProp);
            13030 "cuLogicalEndpointIdRelease" "cuLogicalEndpointIdRelease" fn logical_endpoint_id_release(le_id: CUlogicalEndpointId, count: u32);
            13030 "cuLogicalEndpointIdReserve" "cuLogicalEndpointIdReserve" fn logical_endpoint_id_reserve(le_id: *mut CUlogicalEndpointId, count: u32);
            13030 "cuLogicalEndpointImport" "cuLogicalEndpointImport" fn logical_endpoint_import(le_id: CUlogicalEndpointId, handle: *const c_void, handle_type: CUlogicalEndpointIpcHandleType);
            13030 "cuLogicalEndpointQuery" "cuLogicalEndpointQuery" fn logical_endpoint_query(le_id: CUlogicalEndpointId, count: u32, query_status: *mut c_int);
            13030 "cuLogicalEndpointUnbind" "cuLogicalEndpointUnbind" fn logical_endpoint_unbind(le_id: CUlogicalEndpointId, dev: CUdevice, offset: u64, size: u64);
        }
    };
}

pub(crate) use for_each_function;
