//! One of every kind of owner. The tests of foreign captures use them too.

use cudamem::launch::Module;
use cudamem::memory::array::{Array, ArrayFlags, Descriptor, MipmappedArray, PlanarArray};
use cudamem::memory::graph::{Graph, Work};
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::stream_ops::Flag;
use cudamem::memory::tensor_map::{DataType, Layout, Tensor, TensorMap};
use cudamem::memory::texture::{Sampling, Surface, Texture};
use cudamem::memory::virtual_memory::{
    GrowableBuffer, Mapping, PhysicalMemory, PhysicalOptions, Reservation,
};
use cudamem::memory::{Block, Foreign, async_ops, device, managed, pinned};
use cudamem::{Capabilities, Event, Result, Stream};

/// Makes an owner, and queues work on it where it can have any.
pub type Make = fn(&Stream) -> Result<Box<dyn Send>>;

const GLOBAL: &str =
    ".version 7.0\n.target sm_70\n.address_size 64\n.visible .global .u32 words[4];";

macro_rules! filled {
    ($stream:ident, $owner:expr) => {{
        let mut owner = $owner;
        $stream.fill(&mut owner, 1_u32)?;
        owner
    }};
}

macro_rules! owners {
    ($stream:ident; $($(#[$only:meta])? $name:literal $([$($needs:ident),*])? $(if $has:expr)? => $make:expr,)*) => {
        /// Those that the stream's device has.
        pub fn owners($stream: &Stream) -> Vec<(&'static str, Make)> {
            let mut owners = Vec::<(_, Make)>::new();
            $($(#[$only])? if $stream.context().capabilities().contains(Capabilities::empty() $($(| Capabilities::$needs)*)?) $(&& $has)? {
                owners.push(($name, |$stream| Ok(Box::new($make))));
            })*
            owners
        }
    };
}

owners! { s;
    "device memory" => filled!(s, device::alloc(s, 64)?),
    "pitched memory" => device::alloc_pitched::<u32>(s, 8, 8)?,
    "pinned memory" => filled!(s, pinned::alloc(s, 64)?),
    "managed memory" [MANAGED_MEMORY] => filled!(s, managed::alloc(s, 64, Default::default())?),
    "a registration" [HOST_REGISTER] => filled!(s, pinned::register(s, vec![0; 4096], Default::default())?),
    "stream-ordered memory" [MEMORY_POOLS] => filled!(s, async_ops::alloc(s, 64)?),
    "a pool with memory" [MEMORY_POOLS] => filled!(s, Pool::new(s, &PoolOptions::new())?.alloc(s, 64)?),
    "borrowed memory" => {
        let lender = device::alloc::<u32>(s, 64)?;
        // SAFETY: the lender is unused, and is dropped after the loan.
        let loan: Foreign<u32> = unsafe { Foreign::from_raw(s.context(), Block::new(lender.as_raw(), 256), 64) }?;
        (filled!(s, loan), lender)
    },
    "a mapping" [VIRTUAL_MEMORY] => {
        let memory = PhysicalMemory::new(s, 2 << 20, &PhysicalOptions::new())?;
        let mapping: Mapping<u32> = Reservation::new(s, 2 << 20)?.map(0, &memory)?;
        filled!(s, mapping)
    },
    "a growable buffer" [VIRTUAL_MEMORY] => {
        let mut buffer = GrowableBuffer::<u32>::new(s, 1 << 20, &PhysicalOptions::new())?;
        buffer.grow_to(64)?;
        filled!(s, buffer)
    },
    #[cfg(feature = "allocator")]
    "a sub-allocator with memory" => {
        filled!(s, cudamem::allocator::SubAllocator::new(s, &Default::default())?.alloc(s, 64)?)
    },
    #[cfg(feature = "allocator")]
    "a pool allocator with memory" => filled!(s, cudamem::allocator::PoolAllocator::new(s)?.alloc(s, 64)?),
    #[cfg(feature = "allocator")]
    "a managed vector" [MANAGED_MEMORY] => {
        use cudamem::allocator::{AttachTo, ManagedVec};
        filled!(s, ManagedVec::from_slice(s, &[0; 4], AttachTo::Global)?)
    },
    #[cfg(feature = "allocator")]
    "a memory service with memory" => {
        let service = cudamem::allocator::MemoryService::new(s, &Default::default())?;
        let context = service.bind(s);
        (filled!(s, context.device_buffer(64)?), filled!(s, context.host_buffer(64)?), service)
    },
    #[cfg(feature = "transfer")]
    "a transfer with an upload under way" => {
        use cudamem::transfer::{Transfer, TransferOptions};
        let transfer = Transfer::with_options(s, &TransferOptions::new().direct_below(0))?;
        let mut buffer = device::alloc::<u8>(s, 1 << 20)?;
        transfer.upload(s, &mut buffer, &vec![1; 1 << 20])?;
        (transfer, buffer)
    },
    #[cfg(feature = "transfer")]
    "pinned huge pages" => filled!(s, cudamem::transfer::alloc_pinned(s, 1 << 20)?),
    #[cfg(target_os = "linux")]
    "external memory" [VIRTUAL_MEMORY, FD_HANDLES] => {
        use cudamem::memory::external::{ExternalMemory, MemoryHandle};
        use std::os::fd::AsFd;
        let fd = PhysicalMemory::new(s, 2 << 20, &PhysicalOptions::new().share_by_fd(true))?.export_fd()?;
        // SAFETY: the descriptor is memory of this size, which nothing else uses.
        let memory = unsafe { ExternalMemory::import(s, MemoryHandle::OpaqueFd(fd.as_fd()), 2 << 20) }?;
        (filled!(s, memory.map(0, 64)?), memory)
    },
    // On a GPU it takes another API to make one.
    #[cfg(target_os = "linux")]
    "a semaphore" if s.context().driver().is_simulated() => {
        use cudamem::memory::external::{Semaphore, SemaphoreHandle};
        use std::os::fd::AsFd;
        let fd = s.context().driver().simulator().unwrap().create_semaphore().unwrap();
        // SAFETY: the descriptor is such a semaphore, and nothing else uses it.
        let semaphore = unsafe { Semaphore::import(s, SemaphoreHandle::OpaqueFd(fd.as_fd())) }?;
        semaphore.signal(s, 0)?;
        semaphore
    },
    "a subscription" [BUDGET_NOTIFICATIONS] => s.device().subscribe(|_| {})?,
    "an array without memory" [DEFERRED_ARRAYS] => Array::<f32>::deferred(s, Descriptor::new_2d(8, 8))?,
    "an array with mapped memory" [DEFERRED_ARRAYS] => {
        let pool = PhysicalMemory::new(s, 2 << 20, &PhysicalOptions::new().tile_pool(true))?;
        Array::<f32>::deferred(s, Descriptor::new_2d(8, 8))?.map(s, &pool, 0)?
    },
    "an array" => Array::<f32>::new(s, Descriptor::new_2d(8, 8))?,
    "a mipmapped array" => MipmappedArray::<f32>::new(s, Descriptor::new_2d(8, 8), 2)?,
    "a planar array" [PLANAR_ARRAYS] => PlanarArray::nv12(s, 64, 64, Default::default())?,
    "a texture" => Texture::new(&Array::<f32>::new(s, Descriptor::new_2d(8, 8))?, Sampling::new())?,
    "a surface" => {
        let descriptor = Descriptor::new_2d(8, 8).with_flags(ArrayFlags::SURFACE);
        Surface::new(&mut Array::<f32>::new(s, descriptor)?)?
    },
    "a tensor map" [TENSOR_MAPS] => {
        let matrix = device::alloc::<f32>(s, 64 * 64)?;
        TensorMap::tiled(Tensor::read(&matrix), &Layout::new(DataType::F32, &[64, 64]), &[32, 8])?
    },
    "a flag" [STREAM_MEMORY_OPS] => {
        let flag = Flag::pinned(s, 0_u32)?;
        s.write_value(&flag, 1)?;
        flag
    },
    "a module" => filled!(s, Module::from_ptx(s, GLOBAL)?.global("words")?),
    "an event" => {
        let event = Event::new(s)?;
        event.record(s)?;
        event
    },
    "a stream" => {
        let other = s.context().stream()?;
        other.wait(s.fence())?;
        other
    },
    "a context" => s.device().create_context()?.stream()?,
    "a graph" => {
        let mut graph = Graph::new(s)?;
        graph.add(&[], Work::fill(&mut device::alloc(s, 64)?, 1_u32)?)?;
        let executable = graph.instantiate()?;
        // SAFETY: the graph has the only handle to its memory.
        unsafe { executable.launch(s) }?;
        (graph, executable)
    },
}

/// Drops `owner` on this thread or on a fresh one.
pub fn drop_on(another_thread: bool, owner: Box<dyn Send>) {
    match another_thread {
        true => std::thread::spawn(move || drop(owner)).join().unwrap(),
        false => drop(owner),
    }
}
