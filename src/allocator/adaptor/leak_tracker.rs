//! Which blocks are live, and who allocated them.

use super::super::lock;
use super::Order;
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, ErrorKind, Result, Stream};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{alloc::Layout, fmt, panic::Location};

/// How many call sites an error names.
const SITES_SHOWN: usize = 10;

/// Remembers the call site that allocated each live block.
///
/// The site is the call of [`Buffer::new_in`](crate::memory::Buffer::new_in), or of a function of
/// this module that allocates; mark a helper of your own `#[track_caller]` to see its callers.
/// A leaked buffer keeps its allocator alive, so ask with [`check`](Self::check) where nothing
/// should be live. Blocks that are still live when the last clone is dropped are logged.
///
/// Allocating and freeing fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::{allocator::{PoolAllocator, adaptor::*}, memory::Buffer};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let allocator = LeakTracker::new(PoolAllocator::new(&stream)?);
/// let buffer = Buffer::<u8>::new_in(allocator.clone(), &stream, 256)?;
/// assert_eq!(allocator.live_blocks()[0].call_site().line(), line!() - 1);
/// drop(buffer);
/// allocator.check()?;
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct LeakTracker<A>(Arc<State<A>>);

struct State<A> {
    inner: A,
    live: Mutex<Live>,
}

#[derive(Default)]
struct Live(BTreeMap<u64, LiveBlock>);

handle!(LeakTracker);

/// A block that a [`LeakTracker`] has handed out and not got back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveBlock {
    address: u64,
    size: usize,
    call_site: &'static Location<'static>,
}

impl LiveBlock {
    /// The device address.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The file, line and column that allocated it.
    pub fn call_site(&self) -> &'static Location<'static> {
        self.call_site
    }
}

impl fmt::Display for LiveBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} bytes at {:#x} from {}",
            self.size, self.address, self.call_site
        )
    }
}

impl<A> LeakTracker<A> {
    /// Starts with no live blocks.
    pub fn new(inner: A) -> Self {
        let live = Mutex::default();
        Self(Arc::new(State { inner, live }))
    }

    /// The live blocks, by address.
    pub fn live_blocks(&self) -> Vec<LiveBlock> {
        lock(&self.0.live).0.values().copied().collect()
    }

    /// Gives [`InUse`](ErrorKind::InUse) if any block is live, naming the sites with the most bytes.
    pub fn check(&self) -> Result<()> {
        lock(&self.0.live).check()
    }

    fn free(&self, block: Block, free: impl FnOnce(Block) -> Result<()>) -> Result<()> {
        // Removed first, since another thread may get the address as soon as it is free.
        let address = (block.size() != 0).then(|| block.address());
        let entry = address.and_then(|address| lock(&self.0.live).0.remove_entry(&address));
        free(block).inspect_err(|_| lock(&self.0.live).0.extend(entry))
    }
}

impl Live {
    fn check(&self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut sites = BTreeMap::<_, (usize, usize)>::new();
        for block in self.0.values() {
            let (bytes, blocks) = sites.entry(block.call_site).or_default();
            *bytes += block.size;
            *blocks += 1;
        }
        let mut sites = Vec::from_iter(sites);
        sites.sort_by_key(|&(_, totals)| std::cmp::Reverse(totals));
        let mut message = String::from("memory was not freed:");
        for (site, (bytes, blocks)) in sites.iter().take(SITES_SHOWN) {
            let plural = if *blocks == 1 { "" } else { "s" };
            message += &format!("\n  {bytes} bytes in {blocks} block{plural} from {site}");
        }
        if sites.len() > SITES_SHOWN {
            message += &format!("\n  and from {} more places", sites.len() - SITES_SHOWN);
        }
        Err(Error::new(ErrorKind::InUse, message))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if let Err(error) = self.check() {
            crate::allocator::log_quietly!(log::Level::Warn, "{error}");
        }
    }
}

impl<A> LeakTracker<A> {
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        let block = on.allocate(self.inner(), layout)?;
        if block.size() != 0 {
            let entry = LiveBlock {
                address: block.address(),
                size: block.size(),
                call_site: Location::caller(),
            };
            lock(&self.0.live).0.insert(entry.address, entry);
        }
        Ok(block)
    }
}

// SAFETY: the blocks are the inner allocator's, unchanged.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for LeakTracker<A> {
    forwards!(Self::free);
}
