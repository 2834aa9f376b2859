//! One context, with what programs use there: kernels, allocators and a transfer, made on first use.

use crate::model::mix;
use crate::owner::{AnyKind, Owned};
use crate::program::{LENS, Source};
use crate::support::MIB;
use crate::support::is_sanitized;
use cudamem::allocator::adaptor::*;
use cudamem::allocator::*;
use cudamem::launch::{Arg, Kernel, Module, Shape};
use cudamem::memory::managed::{Attachment, ManagedAllocator};
use cudamem::memory::pinned::{self, PinnedAllocator, RegisterFlags};
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::virtual_memory::*;
use cudamem::memory::{Allocator, Buffer, Kind, Location, Managed, OnDevice, Pinned};
use cudamem::memory::{View, ViewMut, async_ops::AsyncAllocator, device::DeviceAllocator};
use cudamem::transfer::{HugePageAllocator, Transfer, TransferOptions};
use cudamem::{Capabilities, Context, ErrorKind, Result, Stream};
use std::any::Any;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::{Arc, Mutex, OnceLock};

const KIB: usize = 1 << 10;
const LONGEST: usize = LENS[LENS.len() - 1];

type Shared<K> = Arc<dyn Allocator<K>>;
type Adapted<K> = Counting<LeakTracker<Recorder<OnOutOfMemory<Limited<Aligned<Shared<K>>>>>>>;

/// An allocator that a site keeps.
trait Kept: Any + Send + Sync {
    fn trim(&self) -> Result<()> {
        Ok(())
    }

    /// The bytes in use, and those taken from the driver.
    fn bytes(&self) -> Result<[usize; 2]>;
}

impl<K: Kind> Kept for SubAllocator<K> {
    fn trim(&self) -> Result<()> {
        self.trim()
    }

    fn bytes(&self) -> Result<[usize; 2]> {
        Ok([self.statistics().used(), self.statistics().held()])
    }
}

impl<K: Kind> Kept for Pool<K> {
    fn trim(&self) -> Result<()> {
        let is_managed = (self as &dyn Any).is::<Pool<Managed>>();
        match self.trim_to(0) {
            // A managed pool refuses. If it did not, the GPU would soon give wrong data.
            Err(error) if is_managed && error.kind() == ErrorKind::Unsupported => Ok(()),
            trimmed => trimmed,
        }
    }

    fn bytes(&self) -> Result<[usize; 2]> {
        (self.statistics()).map(|now| [now.used(), now.reserved()])
    }
}

impl Kept for PoolAllocator {
    fn bytes(&self) -> Result<[usize; 2]> {
        self.pool().map_or(Ok([0; 2]), Kept::bytes)
    }
}

impl Kept for Arc<MemoryService> {
    fn trim(&self) -> Result<()> {
        MemoryService::trim(self)
    }

    fn bytes(&self) -> Result<[usize; 2]> {
        let (device, host) = (
            self.device_allocator().bytes()?,
            self.host_allocator().bytes()?,
        );
        Ok([device[0] + host[0], device[1] + host[1]])
    }
}

/// The driver's own allocators keep no count.
impl<K: Kind> Kept for Counting<Shared<K>> {
    fn bytes(&self) -> Result<[usize; 2]> {
        Ok([self.statistics().used(); 2])
    }
}

impl<K: Kind> Kept for Adapted<K> {
    fn bytes(&self) -> Result<[usize; 2]> {
        let (tracker, limited) = (self.inner(), self.inner().inner().inner().inner());
        let used = self.statistics().used() + tracker.live_blocks().len() + limited.used();
        Ok([used, 0])
    }
}

pub struct Site {
    pub context: Context,
    /// For the sub-allocators of device pages, of which each graph pool takes a whole one.
    pub paged: SubAllocatorOptions,
    kernels: OnceLock<[Kernel; 2]>,
    transfer: OnceLock<Transfer>,
    /// By source, and whether it is the one with adaptors.
    allocators: Mutex<BTreeMap<(Source, bool), Arc<dyn Kept>>>,
}

/// Leaves `cell` empty after an error.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

impl Site {
    pub fn new(context: Context) -> Self {
        if let Some(simulator) = context.driver().simulator() {
            simulator.register_kernel("delay", |_| {});
            simulator.register_kernel("mix", |launch| {
                let len = launch.threads().min(launch.arg::<u64>(2) as usize);
                let [old, new] = [0, 1].map(|side| launch.read::<u32>(launch.arg(side), len));
                let mixed = old.into_iter().zip(new).map(|(old, new)| mix(old, new));
                launch.write(launch.arg(0), &mixed.collect::<Vec<_>>());
            });
        }
        Self {
            context,
            paged: roomy(),
            kernels: OnceLock::new(),
            transfer: OnceLock::new(),
            allocators: Mutex::default(),
        }
    }

    /// Loading waits for the device, which in the middle of a program would hide a missing wait.
    pub fn kernels(&self) -> Result<&[Kernel; 2]> {
        once(&self.kernels, || {
            let module = Module::from_ptx(&self.context, include_str!("kernels.ptx"))?;
            Ok([module.kernel("mix")?, module.kernel("delay")?])
        })
    }

    pub fn mix<D: Kind, S: Kind>(
        &self,
        stream: &Stream,
        to: ViewMut<'_, u32, D>,
        from: View<'_, u32, S>,
    ) -> Result<()> {
        let len = to.len().min(from.len());
        let args = [Arg::write(to), Arg::read(from), Arg::value(len as u64)];
        // SAFETY: these are the kernel's parameters, and it stays below `len` in both views.
        unsafe { stream.launch(&self.kernels()?[0], Shape::linear(len), &args) }
    }

    /// As [`mix`](Self::mix), with arguments that list only the blocks which the kernel uses.
    pub fn mix_first_half<D: Kind, S: Kind>(
        &self,
        stream: &Stream,
        to: ViewMut<'_, u32, D>,
        from: View<'_, u32, S>,
    ) -> Result<()> {
        let len = to.len().min(from.len()) / 2;
        let blocks = || [len / 3..len, 0..len / 3];
        let args = [
            Arg::write_blocks(to, blocks())?,
            Arg::read_blocks(from, blocks())?,
            Arg::value(len as u64),
        ];
        // SAFETY: these are the kernel's parameters, and it stays below `len` in both views.
        unsafe { stream.launch(&self.kernels()?[0], Shape::linear(len), &args) }
    }

    pub fn delay(&self, stream: &Stream, microseconds: u64) -> Result<()> {
        let (shape, time) = (Shape::new([1; 3], [1; 3]), Arg::value(microseconds * 1000));
        // SAFETY: this is the kernel's parameter, and it touches no memory.
        unsafe { stream.launch(&self.kernels()?[1], shape, &[time]) }
    }

    /// It stages everything, in the smallest slots.
    pub fn transfer(&self) -> Result<&Transfer> {
        let threads = 2 - usize::from(self.context.driver().is_simulated());
        let options = TransferOptions::new().threads(threads).direct_below(0);
        once(&self.transfer, || {
            Transfer::with_options(&self.context, &options.staging_bytes(64 * KIB))
        })
    }

    /// At least `len` elements.
    pub fn allocate(&self, source: (Source, bool), stream: &Stream, len: usize) -> Result<Owned> {
        use Source::*;
        let context = &self.context;
        let physical = PhysicalOptions::new();
        Ok(match source.0 {
            Sub | SubOfSlabs | TightSub | Async | Pool | Everyday | Plain => {
                self.buffer(self.on_device(source.0)?, source, stream, len)?
            }
            MovingSub => self.buffer(
                self.on_device(MovingSub)?,
                (MovingSub, false),
                stream,
                (1 + len % 9) * 3 * MIB / 16,
            )?,
            PinnedSub | PinnedTightSub | PinnedPool | PinnedPlain => {
                self.buffer(self.pinned(source.0)?, source, stream, len)?
            }
            HugePages => self.buffer(self.pinned(source.0)?, source, stream, MIB / 2)?,
            ManagedSub | ManagedTightSub | ManagedPool | ManagedPlain | ManagedOnHost => {
                self.buffer(self.managed(source.0)?, source, stream, len)?
            }
            Service => Box::new(self.service()?.bind(stream).device_buffer::<u32>(len)?),
            PinnedService => Box::new(self.service()?.bind(stream).host_buffer::<u32>(len)?),
            Registered => Box::new(pinned::register(
                context,
                vec![0_u32; len],
                RegisterFlags::PORTABLE,
            )?),
            Mapping => {
                let memory = PhysicalMemory::new(context, 2 * MIB, &physical)?;
                Box::new(Reservation::new(context, memory.size_bytes())?.map::<u32, _>(0, &memory)?)
            }
            Growable => {
                let mut buffer = GrowableBuffer::<u32>::new(context, LONGEST, &physical)?;
                buffer.grow_to(len)?;
                Box::new(buffer)
            }
            PinnedGrowable => {
                let mut buffer = GrowableBuffer::<u32, _>::host(context, HOST, LONGEST, &physical)?;
                buffer.grow_to(len)?;
                Box::new(buffer)
            }
            Vector => Box::new(ManagedVec::from_slice(
                context,
                &vec![0_u32; len],
                AttachTo::Global,
            )?),
            VectorInSub => {
                let mut vector =
                    ManagedVec::<u32>::with_capacity_in(self.managed(ManagedSub)?, len)?;
                vector.set_len(len)?;
                Box::new(vector)
            }
        })
    }

    fn buffer<K: AnyKind>(
        &self,
        allocator: Shared<K>,
        source: (Source, bool),
        stream: &Stream,
        len: usize,
    ) -> Result<Owned> {
        if !source.1 {
            return Ok(Box::new(Buffer::<u32, K>::new_in(allocator, stream, len)?));
        }
        let adapted: Adapted<K> = self.kept(source, || {
            let prefetches = Capabilities::CONCURRENT_MANAGED_ACCESS;
            let inner: Shared<K> = match self.context.capabilities().contains(prefetches) {
                true => Arc::new(Prefetching::new(allocator, &self.context.device())?),
                false => allocator,
            };
            let limited = Limited::new(Aligned::new(inner, 512)?, 36 * KIB);
            let patient = OnOutOfMemory::new(limited, |shortage| shortage.retries() == 0);
            let recorder = Recorder::new(patient, std::io::sink());
            Ok(Counting::new(LeakTracker::new(recorder)))
        })?;
        Ok(Box::new(Buffer::<u32, K>::aligned_in(
            adapted, stream, len, 1024,
        )?))
    }

    fn on_device(&self, source: Source) -> Result<Shared<OnDevice>> {
        let context = &self.context;
        match source {
            Source::Sub => self.shared(source, || SubAllocator::new(context, &self.paged)),
            Source::MovingSub => self.shared(source, || {
                SubAllocator::new(context, &SubAllocatorOptions::new().slack(0.0))
            }),
            Source::SubOfSlabs => self.shared(source, || {
                SubAllocator::with_upstream(DeviceAllocator::new(context)?, &roomy())
            }),
            Source::TightSub => self.shared(source, || {
                SubAllocator::with_upstream(PoolAllocator::new(context)?, &tight())
            }),
            Source::Pool => self.shared(source, || Pool::new(context, &keeping())),
            Source::Everyday => self.shared(source, || PoolAllocator::new(context)),
            Source::Async => self.counted(source, AsyncAllocator::new(context)?),
            _ => self.counted(source, DeviceAllocator::new(context)?),
        }
    }

    fn pinned(&self, source: Source) -> Result<Shared<Pinned>> {
        let context = &self.context;
        match source {
            Source::PinnedSub => self.shared(source, || SubAllocator::pinned(context, &roomy())),
            Source::PinnedTightSub => {
                self.shared(source, || SubAllocator::pinned(context, &tight()))
            }
            Source::PinnedPool => self.shared(source, || {
                let pool = Pool::host(context, HOST, &keeping())?;
                pool.grant_access(&context.device()).map(|()| pool)
            }),
            Source::HugePages => self.counted(source, HugePageAllocator::new(context)?),
            _ => self.counted(source, PinnedAllocator::new(context)?),
        }
    }

    fn managed(&self, source: Source) -> Result<Shared<Managed>> {
        let context = &self.context;
        let plain = |attachment| self.counted(source, ManagedAllocator::new(context, attachment)?);
        match source {
            Source::ManagedSub => self.shared(source, || SubAllocator::managed(context, &roomy())),
            Source::ManagedTightSub => {
                self.shared(source, || SubAllocator::managed(context, &tight()))
            }
            Source::ManagedPool => {
                self.shared(source, || Pool::managed(context, None, &PoolOptions::new()))
            }
            Source::ManagedOnHost if !is_sanitized(context.driver()) => plain(Attachment::Host),
            _ => plain(Attachment::Global),
        }
    }

    fn service(&self) -> Result<Arc<MemoryService>> {
        self.kept((Source::Service, false), || {
            let options = ServiceOptions::new().device(self.paged.clone());
            let options = options.host(roomy().preallocate(8 * KIB));
            MemoryService::new(&self.context, &options).map(Arc::new)
        })
    }

    fn counted<K: Kind>(&self, source: Source, inner: impl Allocator<K>) -> Result<Shared<K>> {
        self.shared(source, || Ok(Counting::new(Arc::new(inner) as Shared<K>)))
    }

    fn shared<K: Kind, A: Allocator<K> + Kept + Clone>(
        &self,
        source: Source,
        make: impl FnOnce() -> Result<A>,
    ) -> Result<Shared<K>> {
        Ok(Arc::new(self.kept((source, false), make)?))
    }

    fn kept<A: Kept + Clone>(
        &self,
        key: (Source, bool),
        make: impl FnOnce() -> Result<A>,
    ) -> Result<A> {
        let mut allocators = self.allocators.lock().unwrap();
        let kept: &dyn Any = match allocators.entry(key) {
            Entry::Occupied(entry) => &**entry.into_mut(),
            Entry::Vacant(entry) => &**entry.insert(Arc::new(make()?)),
        };
        Ok(kept.downcast_ref::<A>().unwrap().clone())
    }

    /// The source's allocator, if it has been made and can be suspended.
    pub fn sleeper(&self, source: Source) -> Option<SubAllocator> {
        let allocators = self.allocators.lock().unwrap();
        let kept: &dyn Any = &**allocators.get(&(source, false))?;
        let is_mapped = matches!(source, Source::Sub | Source::MovingSub);
        kept.downcast_ref().filter(|_| is_mapped).cloned()
    }

    pub fn trim(&self, source: Source) -> Result<()> {
        let source = match source {
            Source::PinnedService => Source::Service,
            Source::VectorInSub => Source::ManagedSub,
            source => source,
        };
        let kept = self
            .allocators
            .lock()
            .unwrap()
            .get(&(source, false))
            .cloned();
        kept.map_or(Ok(()), |kept| kept.trim())
    }

    /// For each allocator, the bytes in use and those taken from the driver.
    pub fn bytes(&self) -> Result<Vec<(Source, [usize; 2])>> {
        let allocators = self.allocators.lock().unwrap();
        (allocators.iter())
            .map(|(key, kept)| Ok((key.0, kept.bytes()?)))
            .collect()
    }
}

const HOST: Location = Location::HostNuma(0);

fn roomy() -> SubAllocatorOptions {
    SubAllocatorOptions::new()
        .growth(4 * KIB)
        .size_limit(16 * MIB)
}

fn tight() -> SubAllocatorOptions {
    SubAllocatorOptions::new()
        .growth(2 * KIB)
        .size_limit(4 * KIB)
}

fn keeping() -> PoolOptions {
    PoolOptions::new().release_threshold(usize::MAX)
}
