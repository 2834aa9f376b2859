//! Allocators that wrap another, of any kind, and add one thing. They stack, and need the feature
//! `allocator`.
//!
//! | To | Use |
//! |---|---|
//! | read how much is allocated, now and at the peak | [`Counting`] |
//! | give one part of a program a budget | [`Limited`] |
//! | find the line that allocated what is never freed | [`LeakTracker`] |
//! | empty a cache of your own when memory runs out | [`OnOutOfMemory`] |
//! | align and pad every block | [`Aligned`] |
//! | move new managed memory to its device | [`Prefetching`] |
//! | write a trace, to replay later | [`Recorder`] |
//!
//! Each is a handle whose clones share their state: give a clone to
//! [`Buffer::new_in`](crate::memory::Buffer::new_in), and keep one to ask. Blocks pass through unchanged, and
//! a call that the inner allocator refuses is not counted as made.
//!
//! ```
//! use cudamem::allocator::PoolAllocator;
//! use cudamem::allocator::adaptor::{Counting, Limited};
//! use cudamem::memory::Buffer;
//! # let device = cudamem::Driver::from_env()?.device(0)?;
//! # let stream = device.stream()?;
//! let allocator = Counting::new(Limited::new(PoolAllocator::new(&device)?, 1 << 30));
//! let buffer = Buffer::<f32>::new_in(allocator.clone(), &stream, 256)?;
//! assert_eq!(allocator.statistics().used(), 1024);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Errors
//!
//! An adaptor passes on the errors of its inner allocator, and names any that it adds.
//!
//! # Waiting
//!
//! No adaptor waits for the GPU. Allocating, freeing and dropping one wait only where the inner allocator
//! does.

/// Gives an adaptor around an `Arc` of a struct with the field `inner` what all of them have.
macro_rules! handle {
    ($adaptor:ident) => {
        impl<A> $adaptor<A> {
            /// The allocator that this wraps.
            #[inline]
            pub fn inner(&self) -> &A {
                &self.0.inner
            }
        }

        impl<A> Clone for $adaptor<A> {
            #[inline]
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }

        impl<A: std::fmt::Debug> std::fmt::Debug for $adaptor<A> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($adaptor))
                    .field("inner", self.inner())
                    .finish_non_exhaustive()
            }
        }
    };
}

/// The methods of `Allocator`. Both ways of allocating go through the adaptor's `obtain`. Both ways of
/// freeing go through `$around`, which gets the adaptor, the block and the call that frees it.
macro_rules! forwards {
    () => {
        forwards!(super::just_free);
    };
    ($around:path) => {
        #[inline]
        fn context(&self) -> &crate::Context {
            self.inner().context()
        }

        #[inline]
        fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
            self.obtain(layout, Order::Stream(stream))
        }

        fn allocate_in_capture(
            &self,
            layout: Layout,
            capture: &crate::memory::graph::Capturing<'_>,
        ) -> Result<Block> {
            self.obtain(layout, Order::Capture(capture))
        }

        fn try_share(&self) -> Option<std::sync::Arc<dyn Allocator<K>>> {
            Some(std::sync::Arc::new(self.clone()))
        }

        #[inline]
        unsafe fn deallocate(&self, block: Block, pending: crate::Pending) -> Result<()> {
            // SAFETY: the block came from the inner allocator; the rest is the caller's promise.
            let free = |block| unsafe { self.inner().deallocate(block, pending) };
            $around(self, block, free)
        }

        #[inline]
        unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
            // SAFETY: as in `deallocate`.
            let free = |block| unsafe { self.inner().deallocate_on(block, stream) };
            $around(self, block, free)
        }
    };
}

mod aligned;
mod counting;
mod leak_tracker;
mod limited;
mod on_out_of_memory;
mod prefetching;
mod recorder;

pub use aligned::Aligned;
pub use counting::{Counting, Counts};
pub use leak_tracker::{LeakTracker, LiveBlock};
pub use limited::Limited;
pub use on_out_of_memory::{OnOutOfMemory, Shortage};
pub use prefetching::Prefetching;
pub use recorder::Recorder;

use crate::memory::{Allocator, Block, Kind, graph::Capturing};
use crate::{Result, Stream};
use std::alloc::Layout;

/// What a block is for.
#[derive(Clone, Copy)]
enum Order<'a> {
    Stream(&'a Stream),
    Capture(&'a Capturing<'a>),
}

impl Order<'_> {
    #[inline]
    #[track_caller]
    fn allocate<K: Kind>(self, inner: &impl Allocator<K>, layout: Layout) -> Result<Block> {
        match self {
            Self::Stream(stream) => inner.allocate(layout, stream),
            Self::Capture(capture) => inner.allocate_in_capture(layout, capture),
        }
    }
}

#[inline]
fn just_free<A>(_: &A, block: Block, free: impl FnOnce(Block) -> Result<()>) -> Result<()> {
    free(block)
}

/// Returns a block that will not be handed out after all. If that fails, it leaks.
///
/// # Safety
///
/// `block` must come from `allocator`, and its pending work cover all its uses.
unsafe fn give_back<K: Kind>(allocator: &impl Allocator<K>, mut block: Block) {
    let pending = block.take_pending();
    // SAFETY: the caller's promise.
    if let Err(error) = unsafe { allocator.deallocate(block, pending) } {
        super::log_quietly!(
            log::Level::Error,
            "leaking a block that could not be given back: {error}"
        );
    }
}
