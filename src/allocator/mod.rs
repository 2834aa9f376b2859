//! Allocators, and the tools to build, watch and test them. It needs the default feature `allocator`.
//!
//! Choose one of these for buffers that come and go. For a few that live long, the plain calls of
//! [`memory`](crate::memory) are enough.
//!
//! | To | Use |
//! |---|---|
//! | allocate device memory on any driver, with no tuning | [`PoolAllocator`] |
//! | allocate often, from many threads, or pinned or managed memory | [`SubAllocator`] |
//! | pass device and pinned allocators around with a stream | [`MemoryService`] |
//! | grow a vector that the host and kernels share | [`ManagedVec`] |
//! | count, limit, align, prefetch or record another allocator | [`adaptor`] |
//! | test an allocator of your own | [`conformance`], [`Trace`] |
//!
//! All of it is built on the crate's public API.
//!
//! ```
//! let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let allocator = cudamem::allocator::PoolAllocator::new(&stream)?;
//! for step in 0..3 {
//!     // Each step can reuse the memory that the one before has dropped.
//!     let mut scratch = allocator.alloc::<u32>(&stream, 2)?;
//!     stream.fill(&mut scratch, step)?;
//!     assert_eq!(stream.to_vec(&scratch)?, [step; 2]);
//! }
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Errors
//!
//! Allocating gives [`OutOfMemory`](crate::ErrorKind::OutOfMemory) when the device, the host or a size limit
//! has no room, and [`Overflow`](crate::ErrorKind::Overflow) if the size in bytes does not fit in an `isize`.
//! It takes a stream, so it can also give the errors of [queued work](crate::Stream#errors). Each type says
//! what it adds, and when it waits.

pub mod adaptor;
pub mod conformance;
mod managed_vec;
mod pool;
mod service;
mod sub;
mod trace;

pub use managed_vec::{AttachTo, ManagedVec};
pub use pool::{PoolAllocator, PoolSource};
pub use service::{DeviceContext, FullContext, HostContext, MemoryService, ServiceOptions};
pub use sub::{SubAllocator, SubAllocatorOptions, SubAllocatorStatistics};
pub use trace::{Trace, TraceEvent};

use crate::memory::Kind;
use std::any::TypeId;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What these locks guard is changed in single steps, so a panic leaves it true.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes to the log on a path that must not unwind, whatever the logger does.
macro_rules! log_quietly {
    ($($line:tt)*) => {{
        let write = std::panic::AssertUnwindSafe(|| log::log!($($line)*));
        std::mem::forget(std::panic::catch_unwind(write));
    }};
}

use log_quietly;

fn same_kind<A: Kind, B: Kind>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}
