//! Stream capture, and the calls that break one.

use super::Threads;
use super::graph::{Graphs, Node, Parameters};
use crate::sim::prelude::*;

/// The calls that a capture outside the relaxed mode forbids, whatever their arguments.
const UNSAFE_CALLS: &[&str] = &[
    "cuArray3DCreate",
    "cuArrayCreate",
    "cuArrayDestroy",
    "cuEventQuery",
    "cuEventSynchronize",
    "cuMemAlloc",
    "cuMemAllocHost",
    "cuMemAllocManaged",
    "cuMemAllocPitch",
    "cuMemFree",
    "cuMemFreeHost",
    "cuMemHostAlloc",
    "cuMemHostRegister",
    "cuMemHostUnregister",
    "cuMipmappedArrayCreate",
    "cuMipmappedArrayDestroy",
    "cuStreamQuery",
    "cuStreamSynchronize",
];

/// A capture in progress. Its id is that of the graph that it builds.
pub(crate) struct Capture {
    mode: CUstreamCaptureMode,
    thread: u64,
    context: Id,
    broken: bool,
    origin: Id,
    /// For each stream in it, the nodes that its next one follows.
    streams: BTreeMap<Id, Vec<Id>>,
}

/// What an event stands for that was recorded in a capture.
#[derive(Clone)]
pub(crate) struct CapturedEvent {
    capture: Id,
    nodes: Vec<Id>,
}

impl Capture {
    fn has(&self, stream: Id) -> bool {
        self.streams.contains_key(&stream)
    }
}

impl State {
    fn capture_of(&self, stream: Id) -> Option<(Id, &Capture)> {
        let mut captures = self.graphs.captures.iter();
        captures.find_map(|(&id, capture)| capture.has(stream).then_some((id, capture)))
    }

    pub fn is_capturing(&self, stream: Id) -> bool {
        self.capture_of(stream).is_some()
    }

    /// The id of a stream's capture, and the nodes that its next one follows.
    fn capture_position(&mut self, stream: Id) -> Outcome<(Id, &mut Vec<Id>)> {
        let mut intact = (self.graphs.captures.iter_mut()).filter(|(_, capture)| !capture.broken);
        (intact.find_map(|(&id, capture)| Some((id, capture.streams.get_mut(&stream)?))))
            .ok_or(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    }

    /// Breaks the captures that `affects` picks, and gives `status` if there are any.
    fn break_captures(&mut self, status: CUresult, affects: impl Fn(&Capture) -> bool) -> Outcome {
        let mut outcome = Ok(());
        for capture in self.graphs.captures.values_mut().filter(|it| affects(it)) {
            capture.broken = true;
            outcome = Err(status);
        }
        outcome
    }

    /// Ends the capture that `stream` began, and drops its graph, when that stream is destroyed.
    pub fn leave_capture(&mut self, stream: Id) {
        let Graphs { captures, all, .. } = &mut self.graphs;
        captures.retain(|id, capture| capture.origin != stream || all.remove(id).is_none());
    }

    pub fn check_call_against_captures(&mut self, name: &str) -> Outcome {
        if self.graphs.captures.is_empty() || !UNSAFE_CALLS.contains(&name) {
            return Ok(());
        }
        self.check_unsafe_call()
    }

    /// Refuses a call that this thread's capture mode forbids, and breaks the captures concerned.
    pub fn check_unsafe_call(&mut self) -> Outcome {
        let own = self.threads.current().map(|thread| thread.capture_mode);
        let own = own.unwrap_or(CU_STREAM_CAPTURE_MODE_GLOBAL);
        self.break_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, |capture| {
            let modes = [own, capture.mode];
            modes == [CU_STREAM_CAPTURE_MODE_GLOBAL; 2]
                || !modes.contains(&CU_STREAM_CAPTURE_MODE_RELAXED)
                    && capture.thread == Threads::current_id()
        })
    }

    /// Refuses a call that is never allowed on a stream in capture, and breaks that capture.
    pub fn forbid_capture_of(&mut self, stream: Id) -> Outcome {
        self.break_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, |it| it.has(stream))
    }

    /// Refuses a call that is never allowed while a stream of the context is in capture, and breaks
    /// those captures.
    pub fn forbid_captures_in(&mut self, context: Id) -> Outcome {
        self.break_captures(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, |capture| {
            capture.context == context
        })
    }

    /// The streams in capture that work on `stream` would synchronize with implicitly, as the legacy
    /// stream and blocking streams do.
    fn implicit_captures(&self, stream: Id) -> Outcome<Vec<Id>> {
        let context = self.context(self.context_of(stream)?)?;
        let captured = (self.graphs.captures.values()).flat_map(|it| it.streams.keys().copied());
        Ok(captured
            .filter(|id| stream == context.legacy_stream && context.blocking_streams.contains(id))
            .collect())
    }

    /// Takes an operation away from a stream in capture. False if it is to be queued as usual.
    pub fn divert(&mut self, stream: Id, operation: &Arc<dyn Operation>) -> Outcome<bool> {
        if self.graphs.captures.is_empty() {
            return Ok(false);
        }
        let implicit = self.implicit_captures(stream)?;
        self.break_captures(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, |capture| {
            implicit.iter().any(|&stream| capture.has(stream))
        })?;
        if !self.is_capturing(stream) {
            return Ok(false);
        }
        if operation.waits_for().is_some() {
            self.break_captures(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, |it| it.has(stream))?;
        }
        // The driver captures pageable copies; the simulator does not.
        let staged = |access: &Access| access.span.allocation.kind == Kind::Staging;
        if operation.role() != Role::Work || operation.accesses().iter().any(staged) {
            self.forbid_capture_of(stream)?;
        }
        self.capture_node(stream, Parameters::Captured, operation.clone())?;
        Ok(true)
    }

    pub fn capture_node(
        &mut self,
        stream: Id,
        parameters: Parameters,
        operation: Arc<dyn Operation>,
    ) -> Outcome {
        let id = self.new_id();
        let (graph, last) = self.capture_position(stream)?;
        let after = std::mem::replace(last, vec![id]);
        let nodes = self.graphs.get(graph)?;
        nodes.push(Node::new(
            id,
            positions_of(nodes, &after),
            (parameters, vec![operation]),
        ));
        Ok(())
    }

    /// What an event that is recorded on `stream` stands for, if that is in capture.
    pub fn capture_event(&mut self, stream: Id) -> Outcome<Option<CapturedEvent>> {
        if !self.is_capturing(stream) {
            return Ok(None);
        }
        let (capture, nodes) = self.capture_position(stream)?;
        let nodes = nodes.clone();
        Ok(Some(CapturedEvent { capture, nodes }))
    }

    /// A wait for a captured event, which brings `stream` into that capture.
    pub fn follow_captured(&mut self, stream: Id, event: &CapturedEvent) -> Outcome {
        if self
            .capture_of(stream)
            .is_some_and(|(id, _)| id != event.capture)
        {
            self.break_captures(CUDA_ERROR_STREAM_CAPTURE_MERGE, |it| it.has(stream))?;
        }
        let capture = self.graphs.captures.get_mut(&event.capture);
        let capture = capture.ok_or(CUDA_ERROR_INVALID_VALUE)?;
        if capture.broken {
            return Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        }
        add_all(capture.streams.entry(stream).or_default(), &event.nodes);
        Ok(())
    }

    /// Refuses to query or wait for an event that was recorded in a capture.
    pub fn forbid_captured(&mut self, event: &CapturedEvent) -> Outcome {
        (self.graphs.captures.entry(event.capture)).and_modify(|capture| capture.broken = true);
        Err(CUDA_ERROR_CAPTURED_EVENT)
    }
}

fn positions_of(nodes: &[Node], ids: &[Id]) -> Vec<usize> {
    let position = |id| nodes.binary_search_by_key(id, |node| node.id).ok();
    ids.iter().filter_map(position).collect()
}

fn add_all(nodes: &mut Vec<Id>, more: &[Id]) {
    nodes.extend(more);
    nodes.sort_unstable();
    nodes.dedup();
}

/// Whether the origin follows the last nodes of all the capture's streams.
fn is_joined(capture: &Capture, nodes: &[Node]) -> bool {
    let mut reached = vec![false; nodes.len()];
    let mut next = positions_of(nodes, &capture.streams[&capture.origin]);
    while let Some(position) = next.pop() {
        if !std::mem::replace(&mut reached[position], true) {
            next.extend(&nodes[position].dependencies);
        }
    }
    let mut last = (capture.streams.values()).flat_map(|ids| positions_of(nodes, ids));
    last.all(|position| reached[position])
}

impl Call<'_> {
    pub fn stream_begin_capture(&mut self, stream: Id, mode: CUstreamCaptureMode) -> Outcome {
        if super::stream::is_legacy(stream) {
            return Err(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
        let stream = self.stream(stream)?;
        require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED)?;
        if self.is_capturing(stream) {
            return Err(CUDA_ERROR_ILLEGAL_STATE);
        }
        let capture = Capture {
            mode,
            thread: Threads::current_id(),
            context: self.context_of(stream)?,
            broken: false,
            origin: stream,
            streams: BTreeMap::from([(stream, Vec::new())]),
        };
        let graph = self.new_graph(Vec::new());
        self.graphs.captures.insert(graph, capture);
        Ok(())
    }

    pub fn stream_end_capture(&mut self, stream: Id, out: Pointer<CUgraph>) -> Outcome {
        let stream = self.stream(stream)?;
        out.write(handle(0))?;
        let (graph, capture) = self.capture_of(stream).ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        if capture.origin != stream {
            return self.break_captures(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, |it| it.has(stream));
        }
        let is_relaxed = capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED;
        let outcome = if !is_relaxed && capture.thread != Threads::current_id() {
            Err(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
        } else if capture.broken {
            Err(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        } else if !is_joined(capture, &self.graphs.all[&graph]) {
            Err(CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
        } else {
            out.write(handle(graph))
        };
        self.graphs.captures.remove(&graph);
        outcome.or_else(|status| self.graph_destroy(graph).and(Err(status)))
    }

    pub fn stream_is_capturing(
        &mut self,
        stream: Id,
        out: Pointer<CUstreamCaptureStatus>,
    ) -> Outcome {
        let stream = self.stream(stream)?;
        if !self.implicit_captures(stream)?.is_empty() {
            return Err(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        }
        out.write(match self.capture_of(stream) {
            None => CU_STREAM_CAPTURE_STATUS_NONE,
            Some((_, capture)) if capture.broken => CU_STREAM_CAPTURE_STATUS_INVALIDATED,
            Some(_) => CU_STREAM_CAPTURE_STATUS_ACTIVE,
        })
    }

    /// Unlike the driver, it needs all its outputs.
    pub fn stream_get_capture_info(
        &mut self,
        stream: Id,
        status: Pointer<CUstreamCaptureStatus>,
        id: Pointer<u64>,
        graph: Pointer<CUgraph>,
        nodes: Pointer<*const CUgraphNode>,
        count: Pointer<usize>,
    ) -> Outcome {
        self.stream_is_capturing(stream, status)?;
        let stream = self.stream(stream)?;
        let Ok((capture, last)) = self.capture_position(stream) else {
            return Ok(());
        };
        // A node's handle is its id.
        nodes.write_if_wanted(last.as_ptr().cast())?;
        count.write_if_wanted(last.len())?;
        id.write_if_wanted(capture)?;
        graph.write_if_wanted(handle(capture))
    }

    pub fn stream_update_capture_dependencies(
        &mut self,
        stream: Id,
        nodes: Pointer<CUgraphNode>,
        count: usize,
        flags: c_uint,
    ) -> Outcome {
        let (stream, nodes) = (self.stream(stream)?, nodes.cast::<Id>().read_many(count)?);
        let (graph, _) = self.capture_of(stream).ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES)?;
        require(positions_of(self.graphs.get(graph)?, &nodes).len() == count)?;
        let (_, last) = self.capture_position(stream)?;
        if flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES {
            last.clear();
        }
        add_all(last, &nodes);
        Ok(())
    }
}
