//! One piece of memory: where it is, who may touch it, and who frees it.

use super::access_log::AccessLog;
use super::managed::ManagedState;
use super::peer_access::PeerAccessHold;
use super::{Birth, Gate};
use crate::driver::process::Process;
use crate::sync::{AtomicUsize, Mutex, rank};
use crate::{Context, Pending, Result, Stream};
use std::any::Any;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;

bitflags::bitflags! {
    /// What sets a piece of memory apart from a plain allocation.
    ///
    /// It fills a word, since copying an [`Extent`] with padding stalls the processor.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct MemoryFlags: usize {
        /// Even its own context may lack access, so the driver is asked at each use.
        const CHECK_ACCESS = 1;
        /// The device may only read it.
        const READ_ONLY = 1 << 1;
        /// Kernels write it without saying so, and count as readers; so reads must wait as writes do.
        const READS_CONFLICT = 1 << 2;
        /// It ends with a scope, so nothing may keep it.
        const SCOPED = 1 << 3;
        /// It is managed memory.
        const MANAGED = 1 << 4;
        /// It is a whole allocation of `cuMemAllocManaged`, so it can be attached.
        const ATTACHABLE = 1 << 5;
        /// Something outside this record can write it, so the host gets no slices.
        const NO_SLICES = 1 << 6;
        /// It exists only while its graph runs, so no stream may use it.
        const IN_GRAPH = 1 << 8;
        /// Its backing has a [`Birth`].
        const BORN_IN_CAPTURE = 1 << 9;
    }
}

/// Where a piece of memory is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    pub(crate) address: u64,
    /// The host address, with exposed provenance; 0 if there is none.
    pub(crate) host: usize,
    pub(crate) size: usize,
    pub(crate) flags: MemoryFlags,
    /// Present if the memory can be suspended.
    pub(crate) gate: Option<&'static Gate>,
}

/// Owns the memory, and knows how to free it.
pub(crate) trait Backing: Any + Send + Sync {
    fn context(&self) -> &Context;

    /// False puts a drop off until a later synchronization. A backing that can return false is freed only by
    /// its drop, so [`release`](Self::release) is called only after this has returned true.
    #[inline(always)]
    fn can_release_now(&self, _pending: &Pending) -> Result<bool> {
        Ok(true)
    }

    /// Frees the memory once `pending` is complete. After an error it is still allocated.
    /// [`ContextLost`](crate::ErrorKind::ContextLost) must mean that dropping `self` is harmless.
    ///
    /// # Safety
    ///
    /// `pending` must cover all use of the memory, and after success this is not called again.
    unsafe fn release(&mut self, pending: Pending) -> Result<()>;

    /// Frees the memory in the order of `stream`.
    ///
    /// # Safety
    ///
    /// As for [`release`](Self::release), with the stream's work so far covering all use.
    unsafe fn release_on(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.release(stream.fence().into()) }
    }

    /// Another handle to the memory's allocator, as an `Arc<dyn Allocator<K>>`.
    fn share_allocator(&self) -> Option<Box<dyn Any>> {
        None
    }

    /// The allocator's note on the memory, if it came from one.
    fn tag(&self) -> Option<u64> {
        None
    }

    /// Present if the memory was allocated in a capture.
    fn birth(&self) -> Option<&Birth> {
        None
    }

    /// The addresses at which its mappings start, in order, if it can have several.
    fn seams(&self) -> Vec<u64> {
        Vec::new()
    }

    /// Whether released memory may be lent again without being initialised.
    fn reuses_memory(&self) -> bool {
        false
    }
}

pub(crate) struct Record<B: ?Sized = dyn Backing> {
    pub(super) holders: AtomicUsize,
    pub(super) extent: Extent,
    /// The identity of the context that is known to reach the memory, or 0.
    pub(super) home: usize,
    pub(super) process: Process,
    pub(super) exported: AtomicBool,
    pub(super) released: bool,
    /// While the record is shared, only `change_log` changes it.
    pub(super) log: Mutex<AccessLog, { rank::ACCESS_LOG }>,
    /// A copy of [`AccessLog::free_user`], to read without the lock.
    pub(super) free_user: AtomicUsize,
    pub(super) managed: Option<Box<Mutex<ManagedState, { rank::MANAGED }>>>,
    /// The peer access that work on this memory has relied on. The record's `Drop` empties it.
    pub(super) peer_accesses: Mutex<ManuallyDrop<Vec<PeerAccessHold>>>,
    /// Disposes of this record, knowing the type of its backing.
    pub(super) dispose: unsafe fn(NonNull<()>),
    pub(super) backing: B,
}

impl<B: Backing> Record<B> {
    /// Builds the record in place: moving it there would take longer than making it.
    ///
    /// # Safety
    ///
    /// `place` must be valid for writes.
    #[inline(always)]
    pub(super) unsafe fn write(
        place: NonNull<Self>,
        extent: Extent,
        pending: &Pending,
        backing: B,
        dispose: unsafe fn(NonNull<()>),
    ) {
        // A value that a panic would drop cannot stay in registers.
        let backing = ManuallyDrop::new(backing);
        let context = backing.context();
        let process = context.driver().process();
        let home = if extent.flags.contains(MemoryFlags::CHECK_ACCESS) {
            0
        } else {
            context.identity()
        };
        let managed = ManuallyDrop::new(
            (extent.flags.contains(MemoryFlags::MANAGED))
                .then(|| Box::new(Mutex::new(ManagedState::new(context)))),
        );
        let free_user = pending.unpack(|only| only.map_or(0, |only| only.stream_key()), |_| 0);
        let record = Self {
            holders: AtomicUsize::new(1),
            extent,
            home,
            process,
            exported: AtomicBool::new(false),
            released: false,
            log: Mutex::new(AccessLog::new(extent.size, pending)),
            free_user: AtomicUsize::new(free_user),
            managed: ManuallyDrop::into_inner(managed),
            peer_accesses: Mutex::default(),
            dispose,
            backing: ManuallyDrop::into_inner(backing),
        };
        // SAFETY: the caller's promise.
        unsafe { place.write(record) };
    }
}

impl Record {
    #[inline]
    pub(crate) fn extent(&self) -> &Extent {
        &self.extent
    }

    pub(crate) fn context(&self) -> &Context {
        self.backing.context()
    }

    pub(crate) fn share_allocator(&self) -> Option<Box<dyn Any>> {
        self.backing.share_allocator()
    }

    pub(crate) fn seams(&self) -> Vec<u64> {
        self.backing.seams()
    }

    pub(crate) fn backing<B: Backing>(&self) -> Option<&B> {
        (&self.backing as &dyn Any).downcast_ref()
    }

    pub(super) fn set_access_checked(&mut self, checked: bool) {
        self.extent.flags.set(MemoryFlags::CHECK_ACCESS, checked);
        self.home = if checked {
            0
        } else {
            self.context().identity()
        };
    }

    pub(crate) fn tag(&self) -> Option<u64> {
        self.backing.tag()
    }

    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        self.extent.host != 0
    }
}
