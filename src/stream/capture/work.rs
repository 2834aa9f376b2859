//! One piece of work on its way into a graph: what [`Enqueue`] does in place of waiting and stamping.

use super::Recording;
use super::recording::State;
use super::use_log::places_of;
use crate::driver::output;
use crate::sync::MutexGuard;
use crate::sys::{self, CUgraph, CUgraphNode};
use crate::track::{Access, Region, StandingUses, User};
use crate::{Capabilities, Driver, Enqueue, Error, ErrorKind, Result, Stream};
use std::sync::Arc;
use std::thread;

pub(crate) struct CapturedWork {
    pub(crate) recording: Arc<Recording>,
    branch: usize,
    /// The identities of the records that it uses only in a peer copy.
    pub(crate) peer_copied: Vec<usize>,
    pub(crate) has_untracked_views: bool,
}

impl Recording {
    /// [`finish`](CapturedWork::finish) must follow, on this thread.
    #[cold]
    pub(in crate::stream) fn begin_work(self: Arc<Self>, stream: &Stream) -> Box<CapturedWork> {
        let mut state = self.lock();
        state.working.push(thread::current().id());
        let branch = state.branches.of(stream.state);
        drop(state);
        Box::new(CapturedWork {
            recording: self,
            branch,
            peer_copied: Vec::new(),
            has_untracked_views: false,
        })
    }

    /// Locks the state at a moment when no other thread is adding to the graph.
    fn lock_alone(&self) -> MutexGuard<'_, State> {
        let (this, mut state) = (thread::current().id(), self.lock());
        // This thread leaves the list while it waits. Otherwise two threads that both came here would wait
        // for each other.
        let own = state.working.extract_if(.., |it| *it == this).count();
        while !state.working.is_empty() {
            drop(state);
            thread::sleep(std::time::Duration::from_micros(50));
            state = self.lock();
        }
        state.working.resize(own, this);
        state
    }
}

impl CapturedWork {
    /// Adds edges from the other branches' conflicting work.
    pub(in crate::stream) fn order(&self, region: Region<'_>, access: Access) -> Result<()> {
        let (recording, memory) = (&self.recording, region.memory);
        if recording.foreign.is_some() && memory.birth().is_none_or(|it| !it.is_in(recording)) {
            self.prepare_for_unseen_launches(region, access)?;
        }
        let mut state = recording.lock();
        let conflicts = state.uses.conflicts(&places_of(region), access.writes());
        (conflicts.into_iter()).try_for_each(|point| state.branches.follow(self.branch, point))
    }

    /// Another library launches its graph when it likes, and nothing of ours can wait or be waited for.
    fn prepare_for_unseen_launches(&self, region: Region<'_>, access: Access) -> Result<()> {
        let memory = region.memory;
        if memory.moves_between_host_and_gpu() {
            return Err(Error::new(
                ErrorKind::Capture,
                "without concurrent managed access, another library's graph cannot use managed memory",
            ));
        }
        let _capture = super::UnderWay::of(&self.recording.context);
        for fence in memory
            .conflicts_with_host(&region.range(), access.writes())?
            .fences()
        {
            match fence.wait() {
                // Its stream is lent or in the capture, so it is the other library's to order.
                Err(error) if error.kind() == ErrorKind::Capture => {}
                waited => waited?,
            }
        }
        if access.writes() && memory.is_on_host() {
            memory.mark_exported();
        }
        Ok(())
    }

    #[cold]
    pub(in crate::stream) fn finish(
        &self,
        uses: &[(Region<'_>, Access)],
        user: User,
        succeeded: bool,
    ) {
        let recording = &self.recording;
        let mut state = recording.lock();
        let (point, mut outside) = (state.branches.note_work(self.branch), Vec::new());
        for &(region, access) in uses {
            state.uses.add(places_of(region), point, access.writes());
            if region.memory.birth().is_some_and(|it| it.is_in(recording)) {
                continue;
            }
            outside.push((region, if succeeded { access } else { access.in_part() }));
            if access.writes() && succeeded && recording.foreign.is_none() {
                (region.memory).mark_unwritten(recording.number, region.range());
            }
        }
        (state.accesses).push_with_peer_copies(&outside, &self.peer_copied);
        state.accesses.facts.is_opaque |= user == User::Opaque || self.has_untracked_views;
        let this = thread::current().id();
        if let Some(place) = state.working.iter().position(|&it| it == this) {
            state.working.swap_remove(place);
        }
    }
}

impl<'a> Enqueue<'a> {
    /// Makes a graph part of the capture, if there is one. `add_node` makes its node in the graph that it
    /// gets, after the nodes that it gets.
    pub(crate) fn capture_child(
        &mut self,
        child: &'a StandingUses,
        add_node: impl FnOnce(
            &Driver,
            CUgraph,
            (*const CUgraphNode, usize),
            *mut CUgraphNode,
        ) -> Result<()>,
    ) -> Result<()> {
        let (stream, Some(capture)) = (self.stream(), &self.capture) else {
            return Ok(());
        };
        let (recording, context) = (capture.recording.clone(), stream.context());
        context.require(Capabilities::CAPTURE_ACCESS)?;
        let pool = recording.lock().pool.clone();
        if pool.is_some_and(|pool| pool.is_among(&child.facts.kept)) {
            return Err(Error::invalid(
                "the graph would overwrite this capture's buffers, as both allocate from one pool; \
                 capture it with a pool of its own",
            ));
        }
        if recording.foreign.is_some() && !child.facts.kept.is_empty() {
            return Err(Error::new(
                ErrorKind::Capture,
                "a graph with a pool cannot be part of another library's capture; capture its work there",
            ));
        }
        child.access_all_in(self)?;
        let _current = context.enter()?;
        let _relaxed = context.driver().relaxed()?;
        // The driver's list of the stream's last nodes is good only until the next call on the stream.
        let mut state = recording.lock_alone();
        state.accesses.facts.merge(&child.facts);
        let capture = stream.state.raw.capture(context.native())?;
        let capture = capture.ok_or_else(super::failed)?;
        let mut node =
            output(|node| add_node(context.driver(), capture.graph, capture.last_nodes, node))?;
        // SAFETY: the stream is alive, and the node is of its capture's graph.
        stream.call(|driver, stream| unsafe {
            driver.stream_update_capture_dependencies(
                stream,
                &mut node,
                1,
                sys::CU_STREAM_SET_CAPTURE_DEPENDENCIES,
            )
        })
    }
}
