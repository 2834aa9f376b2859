//! The functions of `internal.h`, on each device's shared allocator. The comments become the header's.

use crate::api::{give, to_pointer};
use crate::lanes::Lane;
use crate::status::{guard, invalid};
use crate::{Allocator, Status, process};
use cudamem::memory::{Allocator as _, device};
use cudamem::sys::CUstream;
use cudamem::{ErrorKind, Result, Stream};
use std::ffi::{c_int, c_void};

/// PyTorch's number for a private pool. Two zeros mean none.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolId {
    /// Set for a graph's own pool.
    pub first: u64,
    /// Set for a pool that the user made.
    pub second: u64,
}

/// A stream as PyTorch knows it. Each call needs it alive until it returns.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HostStream {
    /// The GPU that it belongs to.
    pub device: c_int,
    /// Null is that GPU's legacy stream.
    pub handle: CUstream,
    /// Whether it is never destroyed.
    pub is_lasting: bool,
}

/// The allocator that a user gave a private pool. It must stay valid, on any thread, and never throw.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Upstream {
    /// The first argument of both functions.
    pub context: *mut c_void,
    /// Gives null if it has no memory.
    pub allocate: unsafe extern "C" fn(*mut c_void, usize, CUstream) -> *mut c_void,
    /// No work is using the memory.
    pub free: unsafe extern "C" fn(*mut c_void, *mut c_void),
}

// SAFETY: the type's contract.
unsafe impl Send for Upstream {}

/// A segment of a private pool, or with no pool a stretch of the remaining memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SegmentInfo {
    /// Where it starts.
    pub address: u64,
    /// Its bytes.
    pub size: usize,
    /// Its private pool.
    pub pool: PoolId,
    /// The handle of the one stream that it serves, which is never zero; or zero if it serves all.
    pub stream: usize,
    /// Whether it is kept for small blocks.
    pub is_small: bool,
    /// Whether it came from the pool's own allocator.
    pub is_from_upstream: bool,
}

/// A device's memory, in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Capacity {
    /// What the device has.
    pub total: usize,
    /// What no process has taken.
    pub free: usize,
    /// The most that the allocator may hold.
    pub limit: usize,
    /// About the most that it could still hand out.
    pub room: usize,
}

/// After a fork, a lock may be held by a thread that is gone.
#[inline]
fn shared(device: c_int) -> Result<&'static Allocator> {
    let allocator = process::shared(device, None)?;
    allocator.check_usable().map(|()| allocator)
}

impl HostStream {
    /// The allocator of its device, which then knows whether it lasts.
    ///
    /// # Safety
    ///
    /// The stream must be as it says.
    #[inline]
    unsafe fn allocator(self) -> Result<&'static Allocator> {
        let allocator = shared(self.device)?;
        if self.is_lasting {
            // SAFETY: the caller's promise.
            unsafe { (allocator.lanes).note_lasting(allocator.pool().context(), self.handle) }?;
        }
        Ok(allocator)
    }

    /// # Safety
    ///
    /// The stream must be as it says, and the result must not outlast the call from C.
    unsafe fn enter(self) -> Result<(&'static Lane, &'static Stream)> {
        // SAFETY: the caller's promise.
        unsafe { self.allocator()?.enter(self.handle) }
    }
}

/// Allocates `size` bytes, a multiple of 256, from `pool` or from none, and sets `size` to the block's.
/// When memory is short, a request for none may get a block of a pool that helps out, and `pool` is then
/// set to that.
///
/// # Safety
///
/// The stream must be as it says, and `pointer` null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_internal_allocate(
    stream: HostStream,
    size: &mut usize,
    pool: &mut PoolId,
    pointer: *mut *mut c_void,
) -> Status {
    // SAFETY: the caller's promise.
    let allocate = || unsafe {
        let allocator = stream.allocator()?;
        let block;
        if *pool != PoolId::default() {
            block = (allocator.pools).allocate(allocator, *pool, *size, stream.enter()?)?;
        } else {
            (*pool, block) = match allocator.allocate(*size, stream.handle) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    (allocator.pools.borrow(*size, stream.enter()?)).ok_or(error)?
                }
                address => return address.map(to_pointer),
            };
        }
        *size = (block.end - block.start) as usize;
        Ok(to_pointer(block.start))
    };
    // SAFETY: the caller's promise.
    unsafe { give(pointer, allocate) }
}

/// Frees a block of `pool`, or of none.
///
/// # Safety
///
/// As for `cudamem_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_internal_free(
    device: c_int,
    pool: PoolId,
    pointer: *mut c_void,
) -> Status {
    let address = pointer.addr() as u64;
    // SAFETY: the caller's promise. Shared allocators, and so their lanes, are never destroyed.
    guard(|| unsafe {
        match pool == PoolId::default() {
            true => shared(device)?.free(address),
            false => shared(device)?.pools.free(pool, address),
        }
    })
}

/// As `cudamem_record_use`, for a block of `pool` or of none, and a stream of any GPU.
///
/// # Safety
///
/// The stream must be as it says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_internal_record_use(
    device: c_int,
    pool: PoolId,
    pointer: *mut c_void,
    stream: HostStream,
) -> Status {
    let address = pointer.addr() as u64;
    // SAFETY: the caller's promise. Shared allocators, and so their lanes, are never destroyed.
    guard(|| unsafe {
        let (allocator, user) = (shared(device)?, stream.enter()?);
        match pool == PoolId::default() {
            true => allocator.record_use(address, user),
            false => allocator.pools.record_use(pool, address, user.0),
        }
    })
}

/// Allocates the free `size` bytes at `pointer` of `pool` again, for the stream that had them. It waits
/// for freed blocks of the pool that other streams were using.
///
/// # Safety
///
/// The stream must be as it says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_internal_claim(
    stream: HostStream,
    pool: PoolId,
    pointer: *mut c_void,
    size: usize,
) -> Status {
    guard(|| {
        let (pools, start) = (&shared(stream.device)?.pools, pointer.addr() as u64);
        // SAFETY: the caller's promise.
        let (lane, _) = unsafe { stream.enter() }?;
        pools.drain(pool);
        pools.claim(pool, start..start.saturating_add(size as u64), lane)
    })
}

/// Adds a holder to `pool`. If that makes it, it takes its segments from `upstream`, unless that is null.
///
/// # Safety
///
/// `upstream` must keep the contract of its type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudamem_internal_hold_pool(
    device: c_int,
    pool: PoolId,
    upstream: Option<&Upstream>,
) -> Status {
    guard(|| shared(device).map(|it| it.pools.hold(pool, upstream.copied())))
}

/// Takes a holder from `pool`. After the last, a trim or a shortage takes back its empty segments.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_release_pool(device: c_int, pool: PoolId) -> Status {
    guard(|| shared(device)?.pools.release(pool))
}

/// Counts the holders of `pool`.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_count_holders(
    device: c_int,
    pool: PoolId,
    count: &mut usize,
) -> Status {
    guard(|| shared(device)?.pools.holders(pool).map(|it| *count = it))
}

/// Has each block of `pool` take a whole segment.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_keep_segments_whole(device: c_int, pool: PoolId) -> Status {
    guard(|| shared(device)?.pools.keep_segments_whole(pool))
}

/// Says whether other requests may have free blocks of `pool` when memory is short.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_set_helps_out(
    device: c_int,
    pool: PoolId,
    helps: bool,
) -> Status {
    guard(|| shared(device)?.pools.set_helps_out(pool, helps))
}

/// Adds a holder to `pool`, and notes that a capture may be under way until the route ends.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_begin_route(device: c_int, pool: PoolId) -> Status {
    guard(|| shared(device).map(|it| it.pools.begin_route(pool)))
}

/// Ends a route. Its pool keeps the holder.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_end_route(device: c_int) -> Status {
    guard(|| shared(device).map(|it| it.pools.end_route()))
}

/// Trims each shared allocator that has no route; with `for_pools`, only where pools have ended.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_trim(for_pools: bool) -> Status {
    guard(|| {
        for allocator in process::all_shared().filter(|it| !it.pools.may_be_capturing()) {
            allocator.check_usable()?;
            if allocator.pools.reclaim(&allocator.source)? || !for_pools {
                allocator.pool().trim()?;
            }
        }
        Ok(())
    })
}

/// Limits the allocator to a fraction of the device, within the limit that it was made with.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_set_fraction(device: c_int, fraction: f64) -> Status {
    guard(|| {
        if !(0.0..=1.0).contains(&fraction) {
            return Err(invalid(format_args!(
                "{fraction} is no fraction from 0 to 1"
            )));
        }
        let allocator = shared(device)?;
        let total = device::info(allocator.pool().context())?.total();
        let share = (fraction < 1.0).then_some((total as f64 * fraction) as usize);
        let limit = share.into_iter().chain(allocator.first_limit).min();
        allocator.pool().set_size_limit(limit);
        let is_over = limit.is_some_and(|limit| allocator.pool().statistics().held() > limit);
        match is_over && !allocator.pools.may_be_capturing() {
            true => allocator.trim(),
            false => Ok(()),
        }
    })
}

/// The bytes that the allocator and the upstreams of its pools hold. It creates no allocator.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_held(device: c_int) -> usize {
    let held = |it: &Allocator| it.pool().statistics().held() + it.pools.upstream_bytes();
    process::existing(device).map_or(0, held)
}

/// Fills in `capacity`.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_capacity(device: c_int, capacity: &mut Capacity) -> Status {
    guard(|| {
        let pool = shared(device)?.collect();
        let (info, now) = (device::info(pool.context())?, pool.statistics());
        let limit = pool.size_limit().unwrap_or(usize::MAX).min(info.total());
        *capacity = Capacity {
            total: info.total(),
            free: info.free(),
            limit,
            room: (limit.min(info.free() + now.held())).saturating_sub(now.used()),
        };
        Ok(())
    })
}

/// Calls `visit` with `context` and each segment. It creates no allocator.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_list_segments(
    device: c_int,
    context: *mut c_void,
    visit: extern "C" fn(*mut c_void, &SegmentInfo),
) -> Status {
    guard(|| {
        let Some(allocator) = process::existing(device) else {
            return Ok(());
        };
        let mut rest = rangemap::RangeSet::from_iter(allocator.pool().address_ranges()?);
        for segment in allocator.pools.segments() {
            rest.remove(segment.address..segment.address + segment.size as u64);
            visit(context, &segment);
        }
        for range in rest {
            let segment = SegmentInfo {
                address: range.start,
                size: (range.end - range.start) as usize,
                ..SegmentInfo::default()
            };
            visit(context, &segment);
        }
        Ok(())
    })
}

/// The status that goes with `cudamem_last_error`, for hooks that cannot return one.
#[unsafe(no_mangle)]
pub extern "C" fn cudamem_internal_last_status() -> Status {
    crate::status::last_status()
}
