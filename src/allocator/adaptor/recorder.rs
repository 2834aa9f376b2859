//! Writing a trace.

use super::super::lock;
use super::super::trace::{io_error, write_event, write_heading};
use super::Order;
use crate::memory::{Allocator, Block, Kind};
use crate::{Error, Result, Stream};
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex};
use std::{alloc::Layout, collections::HashMap, fs::File, path::Path};

/// Writes each allocation, with the size that was asked for, and each free, as a
/// [`Trace`](super::super::Trace). Streams and alignments are not recorded.
///
/// A failed write ends the recording but fails no allocation. Call [`flush`](Self::flush) at the end
/// to learn of one: dropping the last clone flushes too, but cannot report.
///
/// Allocating and freeing fail and wait as in the inner allocator.
///
/// ```
/// # use cudamem::{allocator::{PoolAllocator, adaptor::*}, memory::Buffer};
/// # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let path = std::env::temp_dir().join(format!("cudamem-{}.trace", std::process::id()));
/// let allocator = Recorder::create(PoolAllocator::new(&stream)?, &path)?;
/// drop(Buffer::<u8>::new_in(allocator.clone(), &stream, 1000)?);
/// allocator.flush()?;
/// assert_eq!(cudamem::allocator::Trace::open(&path)?.peak_bytes(), 1000);
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Recorder<A>(Arc<State<A>>);

struct State<A> {
    inner: A,
    log: Mutex<Log>,
}

type Writer = BufWriter<Box<dyn Write + Send>>;

struct Log {
    writer: Result<Writer>,
    /// The id of the live block at each address.
    ids: HashMap<u64, u64>,
    next_id: u64,
}

handle!(Recorder);

impl Log {
    fn write(&mut self, write: impl FnOnce(&mut Writer) -> io::Result<()>) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = write(writer)
        {
            let failed = std::mem::replace(&mut self.writer, Err(io_error("writing", error)));
            // Dropping it whole would try the write again.
            drop(failed.map(BufWriter::into_parts));
        }
    }
}

impl<A> Recorder<A> {
    /// Records to `writer`, through a buffer. Threads take turns at the writer, so it must not itself
    /// use this allocator.
    pub fn new(inner: A, writer: impl Write + Send + 'static) -> Self {
        let mut log = Log {
            writer: Ok(BufWriter::new(Box::new(writer))),
            ids: HashMap::new(),
            next_id: 0,
        };
        log.write(write_heading);
        let log = Mutex::new(log);
        Self(Arc::new(State { inner, log }))
    }

    /// Records to the file at `path`, replacing what is there. One that cannot be created gives
    /// [`Io`](crate::ErrorKind::Io).
    pub fn create(inner: A, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::create(path)
            .map_err(|error| io_error("creating", error).context(path.display()))?;
        Ok(Self::new(inner, file))
    }

    /// Writes out the events so far. It gives [`Io`](crate::ErrorKind::Io) if this or any earlier write
    /// failed.
    pub fn flush(&self) -> Result<()> {
        let mut log = lock(&self.0.log);
        log.write(Write::flush);
        log.writer.as_ref().map(drop).map_err(Error::clone)
    }

    fn free(&self, block: Block, free: impl FnOnce(Block) -> Result<()>) -> Result<()> {
        // Removed first, since another thread may get the address as soon as it is free.
        let address = (block.size() != 0).then(|| block.address());
        let entry = address.and_then(|address| lock(&self.0.log).ids.remove_entry(&address));
        let freed = free(block);
        let mut log = lock(&self.0.log);
        match (&freed, entry) {
            (Ok(()), Some((_, id))) => log.write(|writer| write_event(writer, id, 0)),
            _ => log.ids.extend(entry),
        }
        freed
    }
}

impl<A> Recorder<A> {
    #[track_caller]
    fn obtain<K: Kind>(&self, layout: Layout, on: Order<'_>) -> Result<Block>
    where
        A: Allocator<K>,
    {
        let block = on.allocate(self.inner(), layout)?;
        if layout.size() != 0 {
            let mut log = lock(&self.0.log);
            let id = log.next_id;
            log.next_id += 1;
            log.ids.insert(block.address(), id);
            log.write(|writer| write_event(writer, id, layout.size()));
        }
        Ok(block)
    }
}

// SAFETY: the blocks are the inner allocator's, unchanged.
unsafe impl<K: Kind, A: Allocator<K>> Allocator<K> for Recorder<A> {
    forwards!(Self::free);
}
