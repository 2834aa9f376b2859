//! All that is known of one capture.

use super::GraphPool;
use super::node_memory::NodeMemory;
use super::use_log::{UseLog, at_addresses};
use crate::stream::order::{Branches, ContextStreams};
use crate::sync::{Mutex, MutexGuard, lock, rank};
use crate::track::{Access, GraphAccesses, GraphFacts, Region};
use crate::{Context, Error, ErrorKind, Fence, Pending, Result, Stream};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

pub(crate) struct Recording {
    /// No other recording ever has it.
    pub(super) number: u64,
    pub(super) context: Context,
    /// The driver's number for the capture, if another library began it.
    pub(super) foreign: Option<u64>,
    /// The end of a foreign capture is never seen.
    pub(super) is_open: AtomicBool,
    state: Mutex<State, { rank::RECORDING }>,
}

pub(super) struct State {
    /// What a launch does to memory from outside the capture.
    pub(super) accesses: GraphAccesses,
    pub(super) branches: Branches,
    pub(super) uses: UseLog,
    /// Where allocations come from; if there is none by the first, a pool of its own.
    pub(super) pool: Option<GraphPool>,
    /// By address.
    pub(super) node_memory: BTreeMap<u64, NodeMemory>,
    /// Each thread that is queueing work, once for each piece.
    pub(super) working: Vec<ThreadId>,
    /// The driver's streams behind the forks of a capture of ours.
    pub(super) forks: Vec<Stream>,
}

/// The recordings of one context.
#[derive(Default)]
pub(crate) struct Recordings(Mutex<Lists>);

#[derive(Default)]
struct Lists {
    by_number: BTreeMap<u64, Weak<Recording>>,
    by_foreign_id: BTreeMap<u64, Weak<Recording>>,
}

impl Recording {
    pub(super) fn new(context: &Context, foreign: Option<u64>) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            context: context.clone(),
            foreign,
            is_open: true.into(),
            state: Mutex::new(State {
                accesses: GraphAccesses::default(),
                branches: Branches::new(context, foreign),
                uses: UseLog::default(),
                pool: None,
                node_memory: BTreeMap::new(),
                working: Vec::new(),
                forks: Vec::new(),
            }),
        })
    }

    /// Lists the recording, and returns it; or one of the same capture that another thread has listed.
    pub(super) fn listed(self: &Arc<Self>) -> Arc<Self> {
        let mut lists = lock(&ContextStreams::of(&self.context).recordings.0);
        if let Some(id) = self.foreign {
            if let Some(first) = lists.by_foreign_id.get(&id).and_then(Weak::upgrade) {
                return first;
            }
            lists.by_foreign_id.insert(id, Arc::downgrade(self));
        }
        lists.by_number.insert(self.number, Arc::downgrade(self));
        self.clone()
    }

    pub(super) fn with_number(context: &Context, number: u64) -> Option<Arc<Self>> {
        let lists = lock(&ContextStreams::of(context).recordings.0);
        lists.by_number.get(&number)?.upgrade()
    }

    pub(super) fn with_foreign_id(context: &Context, id: u64) -> Option<Arc<Self>> {
        let lists = lock(&ContextStreams::of(context).recordings.0);
        lists.by_foreign_id.get(&id)?.upgrade()
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn is_ours_and_open(&self) -> bool {
        self.foreign.is_none() && self.is_open.load(Ordering::Acquire)
    }

    /// `change` must drop nothing.
    pub(crate) fn note(&self, change: impl FnOnce(&mut GraphFacts)) {
        change(&mut self.lock().accesses.facts);
    }

    /// The capture's pool, which the graph keeps and writes from now on.
    pub(super) fn use_pool(&self) -> GraphPool {
        let mut state = self.lock();
        let pool = (state.pool).get_or_insert_with(|| GraphPool::of(&self.context));
        let (pool, accesses) = (pool.clone(), &mut state.accesses);
        if !pool.is_among(&accesses.facts.kept) {
            accesses.push(&[(Region::new(pool.token(), 0, 1), Access::Write)]);
            accesses.facts.kept.push(pool.to_keep());
        }
        pool
    }

    /// The captured work on some memory that was allocated in this capture.
    pub(crate) fn work_on(&self, addresses: Range<u64>) -> Pending {
        let points = self.lock().uses.conflicts(&at_addresses(addresses), true);
        points.into_iter().map(|point| point.fence).collect()
    }

    /// [`Stream::wait`], for a stream of this capture.
    pub(in crate::stream) fn wait(&self, stream: &Stream, fence: Fence) -> Result<()> {
        let mut state = self.lock();
        let branch = state.branches.of(stream.state);
        if let Some(point) = state.branches.point_of(fence) {
            return state.branches.follow(branch, point);
        }
        drop(state);
        match self.foreign {
            _ if fence.has_passed() => {}
            None => self.use_pool().token().add_pending(&fence.into()),
            Some(_) => {
                return Err(Error::new(
                    ErrorKind::Capture,
                    "other code is capturing the stream, and its graph cannot wait for work outside; \
                     wait for that before the capture",
                ));
            }
        }
        Ok(())
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.context.driver().process().is_gone() {
            return;
        }
        let mut lists = lock(&ContextStreams::of(&self.context).recordings.0);
        if lists.by_number.remove(&self.number).is_some() {
            self.foreign.map(|id| lists.by_foreign_id.remove(&id));
        }
    }
}
