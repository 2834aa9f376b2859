//! Pins which public types may cross threads, and the sizes that callers rely on.

use crate::launch::{Global, Kernel, Module};
use crate::memory::{Block, Buffer, Managed, Pinned, View, ViewMut, pinned, pool::Pool};
use crate::*;
use static_assertions::{assert_eq_size, assert_impl_all, assert_not_impl_any};

macro_rules! send_and_sync {
    ($($type:ty),* $(,)?) => { $(assert_impl_all!($type: Send, Sync);)* };
}

send_and_sync!(
    Driver,
    Device,
    Context,
    Error,
    Stream,
    BorrowedStream,
    LentStream,
    Event,
    Fence,
    FenceFuture,
    Pending,
    PendingFuture
);
send_and_sync!(Buffer<f32>, Buffer<f32, Pinned>, Buffer<f32, Managed>, pinned::Registration<f32>);
send_and_sync!(
    View<'static, f32>,
    ViewMut<'static, f32>,
    Block,
    Pool,
    Module,
    Kernel,
    Global<f32>
);

send_and_sync!(
    memory::array::Array<f32>,
    memory::array::MipmappedArray<f32>,
    memory::array::PlanarArray,
    memory::array::Deferred<memory::array::Array<f32>>,
    memory::texture::Texture,
    memory::texture::Surface,
    memory::tensor_map::TensorMap,
    memory::array::ArrayView<'static, f32>,
    memory::array::ArrayViewMut<'static, f32>
);
send_and_sync!(
    memory::virtual_memory::Reservation,
    memory::virtual_memory::PhysicalMemory,
    memory::virtual_memory::GrowableBuffer<f32>,
    memory::multicast::Multicast,
    memory::multicast::Binding,
    memory::peer::PeerAccess,
    memory::virtual_memory::Mapping
);
send_and_sync!(
    memory::VolumeViewMut<'static, f32>,
    memory::copy::Batch<'static>,
    memory::copy::Destination<'static, f32>,
    memory::stream_ops::Flag<u32, Pinned>,
    memory::stream_ops::Batch<'static>
);
#[cfg(feature = "allocator")]
send_and_sync!(
    allocator::PoolAllocator,
    allocator::MemoryService,
    allocator::ManagedVec<f32>
);

send_and_sync!(
    memory::graph::Capture,
    memory::graph::Graph,
    memory::graph::GraphPool,
    memory::graph::Serving,
    memory::graph::Executable,
    memory::graph::GraphBuffer<f32>,
    memory::graph::Node
);
send_and_sync!(
    Subscription,
    memory::pointer::Pointer,
    memory::pointer::Info,
    memory::ipc::Imported<f32>,
    memory::pool::ImportedPool,
    memory::external::ExternalMemory,
    memory::external::MappedBuffer<f32>,
    memory::external::Semaphore
);

send_and_sync!(
    launch::Library,
    launch::LibraryKernel,
    launch::Cubin,
    launch::Shape,
    launch::CompileOptions,
    memory::graph::Condition,
    memory::graph::Parameters,
    memory::fabric::Endpoint,
    memory::fabric::EndpointIds,
    memory::fabric::EndpointBinding,
    memory::fabric::FabricCopy<'static>
);

assert_not_impl_any!(PerThreadStream: Send, Sync);
assert_not_impl_any!(ViewMut<'static, f32>: Clone);
assert_impl_all!(Fence: Copy);
assert_eq_size!(Error, usize, Result<()>);
