// As much of the CUDA runtime as PyTorch's and CuPy's memory code calls, over the simulator. Preloaded, it lets
// the real libraries run without a GPU. Copies, streams, events and captures work; kernels do nothing.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" void* cudamem_internal_simulated_function(const char* symbol, void** simulator);

namespace {

thread_local int current_device = 0;

/// The two sets of error codes agree on all that matters here.
template <class... Arguments>
cudaError_t driver(const char* symbol, Arguments... arguments) {
  void* simulator;
  void* function = cudamem_internal_simulated_function(symbol, &simulator);
  if (!function) {
    std::fprintf(stderr, "there is no simulated %s; set CUDAMEM_DRIVER=sim\n", symbol);
    std::abort();
  }
  return reinterpret_cast<cudaError_t (*)(void*, Arguments...)>(function)(simulator, arguments...);
}

CUcontext context_of(int device) {
  CUcontext context = nullptr;
  driver("cuDevicePrimaryCtxRetain", &context, device);
  return context;
}

/// Calls the driver in the current device's context.
template <class... Arguments>
cudaError_t call(const char* symbol, Arguments... arguments) {
  CUcontext context = context_of(current_device);
  driver("cuCtxPushCurrent_v2", context);
  cudaError_t status = driver(symbol, arguments...);
  driver("cuCtxPopCurrent_v2", &context);
  return status;
}

template <class Value>
cudaError_t give(Value* place, Value value) {
  *place = value;
  return cudaSuccess;
}

}  // namespace

extern "C" {

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  return static_cast<CUresult>(driver("cuDevicePrimaryCtxGetState", device, flags, is_active));
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return driver("cuDriverGetVersion", version); }
cudaError_t cudaGetDeviceCount(int* count) { return driver("cuDeviceGetCount", count); }
cudaError_t cudaGetDevice(int* device) { return give(device, current_device); }
cudaError_t cudaSetDevice(int device) { return context_of(device) ? give(&current_device, device) : cudaErrorInvalidDevice; }
cudaError_t cudaDeviceSynchronize() { return call("cuCtxSynchronize"); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return driver("cuDeviceGetAttribute", value, attribute, device);
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  std::strcpy(properties->name, "simulated");
  properties->major = 9;
  properties->warpSize = 32;
  properties->multiProcessorCount = 132;
  properties->maxThreadsPerBlock = properties->maxThreadsPerMultiProcessor = 1024;
  for (int& size : properties->maxGridSize) size = 65535;
  return driver("cuDeviceTotalMem_v2", &properties->totalGlobalMem, device);
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return std::getenv("WITHOUT_PEERS") ? give(can, 0) : driver("cuDeviceCanAccessPeer", can, device, peer);
}
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) { return call("cuCtxEnablePeerAccess", context_of(peer), flags); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return call("cuMemGetInfo_v2", free, total); }
cudaError_t cudaMalloc(void** pointer, size_t size) { return call("cuMemAlloc_v2", pointer, size); }
cudaError_t cudaFree(void* pointer) { return pointer ? call("cuMemFree_v2", pointer) : cudaSuccess; }
cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) { return call("cuMemHostAlloc", pointer, size, flags); }
cudaError_t cudaFreeHost(void* pointer) { return call("cuMemFreeHost", pointer); }
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind) { return call("cuMemcpy", to, from, size); }
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind, cudaStream_t stream) {
  return call("cuMemcpyAsync", to, from, size, stream);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size, cudaStream_t stream) {
  return call("cuMemcpyPeerAsync", to, context_of(to_device), from, context_of(from_device), size, stream);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return call("cuMemsetD8Async", to, static_cast<unsigned char>(value), size, stream);
}
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) { return call("cuIpcGetMemHandle", handle, pointer); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return call("cuCtxGetStreamPriorityRange", least, greatest); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call("cuStreamCreateWithPriority", stream, flags, priority);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) { return cudaStreamCreateWithPriority(stream, flags, 0); }
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return call("cuStreamDestroy_v2", stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return call("cuStreamQuery", stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return call("cuStreamSynchronize", stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call("cuStreamWaitEvent", stream, event, flags);
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) { return call("cuEventCreate", event, flags); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return call("cuEventDestroy_v2", event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return call("cuEventRecord", event, stream); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) { return cudaEventRecord(event, stream); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return call("cuEventQuery", event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return call("cuEventSynchronize", event); }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) { return driver("cuThreadExchangeStreamCaptureMode", mode); }
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) { return call("cuStreamBeginCapture_v2", stream, mode); }
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) { return call("cuStreamEndCapture", stream, graph); }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) { return call("cuStreamIsCapturing", stream, status); }
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** last, const cudaGraphEdgeData**, size_t* count) {
  return call("cuStreamGetCaptureInfo_v2", stream, status, id, graph, last, count);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) { return call("cuGraphGetNodes", graph, nodes, count); }
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return call("cuGraphInstantiateWithFlags", executable, graph, flags);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) { return call("cuGraphLaunch", executable, stream); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return call("cuGraphDestroy", graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return call("cuGraphExecDestroy", executable); }

// What `<<<...>>>` becomes.
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t) { return 0; }
cudaError_t __cudaPopCallConfiguration(dim3*, dim3*, size_t*, void*) { return cudaSuccess; }
cudaError_t __cudaGetKernel(void**, const void*) { return cudaSuccess; }
cudaError_t __cudaLaunchKernel(void*, dim3, dim3, void**, size_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) { return cudaSuccess; }
}
