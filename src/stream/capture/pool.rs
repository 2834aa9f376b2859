//! What graphs that share their temporaries have in common. The memory itself is the allocators'.

use crate::driver::{Release, Released, dispose};
use crate::sync::{Mutex, lock};
use crate::track::RecordRef;
use crate::{AsContext, Context, Driver, Error, ErrorKind, Pending, Result};
use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

type Listener = Arc<dyn Fn(&PoolEvent) + Send + Sync>;

/// Lets graphs share the memory of their temporaries. Clones are the same pool.
///
/// What a capture allocates comes from its pool, in each allocator that it uses, and goes back there
/// when it is dropped. Nothing else gets that memory while a graph or a clone of the pool lives.
/// Launches of one pool's graphs run one after another, whatever their streams.
///
/// A buffer that outlives its capture is apart from all that later captures allocate. It may share bytes
/// with the temporaries of *earlier* graphs of the pool, so use its contents before you launch one of
/// those. Work on it is ordered with all of them.
///
/// No call here waits for the GPU. A capture on a stream of another context gives
/// [`InvalidArgument`](ErrorKind::InvalidArgument).
///
/// ```
/// use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
/// use cudamem::memory::graph::GraphPool;
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = SubAllocator::new(&stream, &SubAllocatorOptions::new())?;
/// let (pool, mut graphs) = (GraphPool::new(&stream)?, Vec::new());
/// for batch in [4, 2, 1] {
///     let capture = pool.begin_capture(&stream)?;
///     drop(allocator.zeros::<u8>(&capture, batch << 20)?);
///     graphs.push(capture.finish()?);
/// }
/// assert_eq!(allocator.statistics().held(), 4 << 20);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
pub struct GraphPool(Arc<Life>);

struct Life {
    id: u64,
    token: RecordRef,
    is_in_capture: AtomicBool,
    /// Whether another library has a graph of it, which may write its memory at any time.
    is_shared: AtomicBool,
    listeners: Mutex<Vec<Listener>>,
}

/// What an allocator that keeps memory for a [`GraphPool`] must know; see [`GraphPool::listen`].
#[derive(Debug)]
#[non_exhaustive]
pub enum PoolEvent {
    /// Another capture begins. It may use all that was freed so far, whatever its pending work.
    CaptureBegins,
    /// The last graph and the last clone are gone. Once this work is complete too, the memory is free
    /// for any use, apart from the blocks that have not been deallocated yet.
    Ends(Pending),
}

/// The right to capture with a pool.
pub(super) struct PoolTurn(GraphPool);

impl GraphPool {
    /// An empty pool, for captures in this context.
    pub fn new(context: &impl AsContext) -> Result<Self> {
        context.as_context().map(Self::of)
    }

    pub(super) fn of(context: &Context) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(Life {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            token: RecordRef::new_token(context),
            is_in_capture: false.into(),
            is_shared: false.into(),
            listeners: Mutex::default(),
        }))
    }

    /// A number that no other pool ever has, under which an allocator can keep this one's memory.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The context of its captures.
    pub fn context(&self) -> &Context {
        self.0.token.context()
    }

    /// Has `listener` told of each later [`PoolEvent`], on the thread that causes it. It must not hold a
    /// clone of the pool, which would never end then.
    pub fn listen(&self, listener: impl Fn(&PoolEvent) + Send + Sync + 'static) -> Result<()> {
        self.context().driver().check_usable()?;
        lock(&self.0.listeners).push(Arc::new(listener));
        Ok(())
    }

    pub(super) fn take_turn(&self, context: &Context) -> Result<PoolTurn> {
        if context != self.context() {
            return Err(Error::invalid(
                "the graph pool belongs to another context than the stream; make one for each",
            ));
        }
        if self.0.is_in_capture.swap(true, Ordering::Acquire) {
            return Err(Error::new(
                ErrorKind::InUse,
                "the graph pool is in another capture; finish that first, or use a second pool",
            ));
        }
        let (turn, listeners) = (PoolTurn(self.clone()), lock(&self.0.listeners).clone());
        (listeners.iter()).for_each(|listener| listener(&PoolEvent::CaptureBegins));
        Ok(turn)
    }

    pub(super) fn share(&self) {
        self.0.is_shared.store(true, Ordering::Release);
    }

    pub(super) fn is_shared(&self) -> bool {
        self.0.is_shared.load(Ordering::Acquire)
    }

    pub(super) fn token(&self) -> &RecordRef {
        &self.0.token
    }

    pub(super) fn to_keep(&self) -> Arc<dyn Any + Send + Sync> {
        self.0.clone()
    }

    pub(super) fn is_among(&self, kept: &[Arc<dyn Any + Send + Sync>]) -> bool {
        (kept.iter()).any(|other| std::ptr::addr_eq(Arc::as_ptr(other), Arc::as_ptr(&self.0)))
    }
}

impl Drop for PoolTurn {
    fn drop(&mut self) {
        self.0.0.is_in_capture.store(false, Ordering::Release);
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        let listeners = std::mem::take(self.listeners.get_mut());
        dispose(Ending(self.token.clone(), listeners));
    }
}

struct Ending(RecordRef, Vec<Listener>);

impl Release for Ending {
    fn driver(&self) -> &Driver {
        self.0.context().driver()
    }

    fn release(&mut self) -> Result<Released> {
        let event = PoolEvent::Ends(self.0.pending()?);
        self.1.drain(..).for_each(|listener| listener(&event));
        Ok(Released::Yes)
    }
}

impl fmt::Debug for GraphPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GraphPool").field(&self.id()).finish()
    }
}
