//! A callback that may make room.

use super::Order;
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, ErrorKind, Result, Stream};
use std::{alloc::Layout, sync::Arc};

/// Calls a function when the inner allocator is out of memory, and tries again while it says so.
///
/// The function runs on the allocating thread with no lock held, so it may drop buffers of this
/// allocator, trim it or allocate. It is not called for other errors, or on a capturing stream.
///
/// Allocating and freeing otherwise fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::{allocator::{PoolAllocator, adaptor::*}, memory::Buffer};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// use std::sync::Mutex;
///
/// let limited = Limited::new(PoolAllocator::new(&stream)?, 4096);
/// let cache = Mutex::new(vec![Buffer::<u8>::new_in(limited.clone(), &stream, 4096)?]);
/// let allocator = OnOutOfMemory::new(limited, move |_| cache.lock().unwrap().pop().is_some());
/// let buffer = Buffer::<u8>::new_in(allocator.clone(), &stream, 1024)?;
/// assert_eq!(allocator.inner().used(), 1024);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct OnOutOfMemory<A>(Arc<State<A>>);

type Callback = dyn Fn(&Shortage<'_>) -> bool + Send + Sync;

struct State<A> {
    inner: A,
    callback: Box<Callback>,
}

handle!(OnOutOfMemory);

/// An allocation that failed, as the callback of [`OnOutOfMemory`] sees it.
#[derive(Debug)]
pub struct Shortage<'a> {
    layout: Layout,
    stream: &'a Stream,
    error: &'a Error,
    retries: usize,
}

impl Shortage<'_> {
    /// What was asked for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The stream that it was for.
    pub fn stream(&self) -> &Stream {
        self.stream
    }

    /// What the caller gets if the callback gives up.
    pub fn error(&self) -> &Error {
        self.error
    }

    /// How often this allocation has been tried again; 0 at the first call.
    pub fn retries(&self) -> usize {
        self.retries
    }
}

impl<A> OnOutOfMemory<A> {
    /// `callback` returns true to try again, and must return false once it can free nothing more.
    pub fn new(inner: A, callback: impl Fn(&Shortage<'_>) -> bool + Send + Sync + 'static) -> Self {
        let callback = Box::new(callback);
        Self(Arc::new(State { inner, callback }))
    }
}

impl<A> OnOutOfMemory<A> {
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        let mut retries = 0;
        loop {
            let error = match on.allocate(self.inner(), layout) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => error,
                result => return result,
            };
            // The callback will probably free or wait, which a capture would not survive.
            let Order::Stream(stream) = on else {
                return Err(error);
            };
            stream.check_usable()?;
            let shortage = Shortage {
                layout,
                stream,
                error: &error,
                retries,
            };
            if !(self.0.callback)(&shortage) {
                return Err(error);
            }
            retries += 1;
        }
    }
}

// SAFETY: the blocks are the inner allocator's, unchanged.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for OnOutOfMemory<A> {
    forwards!();
}
