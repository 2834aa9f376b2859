//! All work that touches memory is queued here, in three steps: the stream waits for conflicting work, the
//! work is queued, and the memory is stamped with its fence. `track/mod.rs` explains the model.

use super::capture::CapturedWork;
use crate::driver::Declaration;
use crate::sys::CUstream;
use crate::track::{Access, Gate, MemoryFlags, Passes, Region, User};
use crate::{Driver, Error, ErrorKind, Fence, Result, Stream};
use smallvec::SmallVec;
use std::{cell::Cell, fmt};

/// Hands out device pointers for work that is being queued; see [`Stream::enqueue`].
///
/// Use it to pass buffers to cuBLAS or any other library that takes pointers and a stream. Its calls do not
/// block the host, and give the errors of [queued work](Stream#errors).
///
/// ```
/// use cudamem::{Driver, memory::device};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let (first, second) = (gpu.stream()?, gpu.stream()?);
/// let mut input = device::alloc::<f32>(&gpu, 256)?;
/// first.fill(&mut input, 1.0)?;
/// second.enqueue(|q| {
///     let pointer = q.read(&input)?; // `second` now waits for the fill
///     // Here a library gets `pointer` and `q.stream().as_raw()`.
///     assert_eq!(pointer as u64, input.as_raw());
///     Ok(())
/// })?;
/// assert!(input.pending()?.ready_on(&second));
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Enqueue<'a> {
    stream: &'a Stream,
    uses: SmallVec<[(Region<'a>, Access); 4]>,
    /// Whether to mark the work with an event at once, since someone else will probably wait for it.
    eager: bool,
    /// What the memory is stamped with; set once all the work is queued.
    fence: Option<Fence>,
    succeeded: bool,
    user: User,
    /// Present while the simulator checks the calls against the uses.
    declaration: Option<Declaration>,
    passes: Passes,
    /// Present if the work goes into a graph.
    pub(super) capture: Option<Box<CapturedWork>>,
}

thread_local! {
    /// How many closures of [`Stream::enqueue`] this thread is in.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn is_in_enqueue() -> bool {
    DEPTH.get() != 0
}

struct InEnqueue;

impl Drop for InEnqueue {
    #[inline]
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

impl Stream {
    /// Queues work of your own, or of another library, in order with all other use of its memory.
    ///
    /// `work` gets a device pointer for each view from [`Enqueue::read`] and [`Enqueue::write`],
    /// which make the stream wait for conflicting work, and then queues its work on
    /// [`Enqueue::stream`]. Afterwards, also on an error or a panic, the memory is marked as in use
    /// by everything queued so far. The stream's context is current meanwhile.
    ///
    /// It returns what `work` returns, or an error of [queued work](Self#errors). The host does not wait.
    ///
    /// ```
    /// # use cudamem::{Driver, memory::async_ops};
    /// # let stream = Driver::from_env()?.device(0)?.stream()?;
    /// # fn library_call(_: *const f32, _: *mut f32, _: cudamem::sys::CUstream) {}
    /// let x = async_ops::alloc::<f32>(&stream, 256)?;
    /// let mut y = async_ops::alloc::<f32>(&stream, 256)?;
    /// stream.enqueue(|q| {
    ///     library_call(q.read(&x)?, q.write(&mut y)?, q.stream().as_raw());
    ///     Ok(())
    /// })?;
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn enqueue<'a, R>(&'a self, work: impl FnOnce(&mut Enqueue<'a>) -> Result<R>) -> Result<R> {
        let _current = self.context.enter()?;
        DEPTH.set(DEPTH.get() + 1);
        let _inside = InEnqueue;
        // The closure may make calls of this crate on other memory, so it declares nothing.
        self.submit_as(User::Opaque, work)
    }

    /// As [`enqueue`](Self::enqueue), for this crate's own calls, without making the context current.
    #[inline(always)]
    pub(crate) fn submit<'a, R>(
        &'a self,
        work: impl FnOnce(&mut Enqueue<'a>) -> Result<R>,
    ) -> Result<R> {
        self.submit_declaring(User::Outside, work)
    }

    /// As [`submit`](Self::submit), for work that may be [opaque](User::Opaque).
    #[inline(always)]
    pub(crate) fn submit_declaring<'a, R>(
        &'a self,
        user: User,
        work: impl FnOnce(&mut Enqueue<'a>) -> Result<R>,
    ) -> Result<R> {
        self.submit_as(
            user,
            #[inline(always)]
            |queue| {
                queue.declaration = self.context.driver().begin_declaration();
                work(queue)
            },
        )
    }

    /// A fast form of [`submit`](Self::submit), for one driver call that writes plain device memory which
    /// only this stream has used. `call` gets the address. None if the general form is needed.
    #[inline(always)]
    pub(crate) fn submit_lone_write(
        &self,
        region: Region<'_>,
        call: impl Fn(&Driver, CUstream, u64) -> Result<()>,
    ) -> Option<Result<()>> {
        let (raw, native) = (&self.state.raw, self.context.native());
        if !(raw.is_plain(&native.driver) && region.tracked && region.memory.needs_no_order(self)) {
            return None;
        }
        let gate = region.memory.extent().gate;
        let enter = || gate.map_or(Ok(()), |gate| gate.enter(self.lazy_fence()));
        if let Err(error) = native.driver.check_usable().and_then(|()| enter()) {
            return Some(Err(error));
        }
        let (declaration, address) = (native.driver.begin_declaration(), region.address());
        if let Some(declaration) = &declaration {
            region.declare(declaration, Access::Write);
        }
        let queued = raw.call_directly(native, move |driver, raw| call(driver, raw, address));
        let fence = self.lazy_fence();
        gate.inspect(|gate| gate.leave(fence, false));
        (region.memory).stamp(region.range(), true, fence, User::Outside);
        Some(queued)
    }

    #[inline(always)]
    pub(crate) fn submit_as<'a, R>(
        &'a self,
        user: User,
        work: impl FnOnce(&mut Enqueue<'a>) -> Result<R>,
    ) -> Result<R> {
        let capture = (self.recording()?).map(|recording| recording.begin_work(self));
        let mut queue = Enqueue {
            stream: self,
            uses: SmallVec::new(),
            eager: false,
            fence: None,
            succeeded: false,
            user,
            declaration: None,
            passes: Passes::default(),
            capture,
        };
        let result = work(&mut queue);
        queue.succeeded = result.is_ok();
        result
    }
}

impl<'a> Enqueue<'a> {
    /// The stream on which the work must be queued.
    pub fn stream(&self) -> &'a Stream {
        self.stream
    }

    /// Whether the work goes into a graph, and does not run now.
    #[inline]
    pub(crate) fn is_captured(&self) -> bool {
        self.capture.is_some()
    }

    /// Orders the stream after whatever conflicts with this use, and returns the device address.
    #[inline(always)]
    pub(crate) fn access(&mut self, region: Region<'a>, access: Access) -> Result<u64> {
        if region.bytes != 0 {
            let access = region.memory.admit(self.stream, region.address(), access)?;
            self.order(region, access)?;
        }
        Ok(region.address())
    }

    /// As [`access`](Self::access), for a peer copy: only the memory's own context must reach it.
    pub(crate) fn access_as_peer(&mut self, region: Region<'a>, access: Access) -> Result<u64> {
        if region.bytes != 0 {
            let own = region.memory.context();
            self.stream.check_same_driver(own, "memory")?;
            let access = region.memory.admit_in(own, region.address(), access)?;
            if let Some(capture) = &mut self.capture {
                capture.peer_copied.push(region.memory.identity());
            }
            self.order(region, access)?;
        }
        Ok(region.address())
    }

    /// Says that the work touches a plain slice, which the caller keeps until the driver is done.
    #[inline]
    pub(crate) fn access_slice(&mut self, start: usize, bytes: usize, writes: bool) {
        if let Some(declaration) = &self.declaration {
            declaration.add_addresses(start as u64, bytes, writes);
        }
    }

    #[inline(always)]
    fn order(&mut self, region: Region<'a>, access: Access) -> Result<()> {
        if let Some(declaration) = &self.declaration {
            region.declare(declaration, access);
        }
        if let Some((gate, is_foreign)) = region.memory.gate_for(self.stream.context()) {
            self.pass(gate, is_foreign)?;
        }
        const UNUSUAL: MemoryFlags = MemoryFlags::MANAGED
            .union(MemoryFlags::SCOPED)
            .union(MemoryFlags::BORN_IN_CAPTURE);
        let is_unusual = region.memory.extent().flags.intersects(UNUSUAL);
        if (!region.tracked || is_unusual || self.is_captured())
            && !self.begin_unusual(region, access)?
        {
            return Ok(());
        }
        // From here on the use must be stamped, which also ends what `enter` began.
        self.uses.push((region, access));
        match (region.memory).order(self.stream, region.range(), access, self.user) {
            Ok(eager) => self.eager |= eager || access.is_copy() && region.memory.is_on_host(),
            Err(error) => return Err(self.fail_last_use(error)),
        }
        Ok(())
    }

    /// Keeps the memory behind `gate` from being suspended until the work is queued.
    pub(crate) fn pass(&mut self, gate: &'static Gate, is_foreign: bool) -> Result<()> {
        self.passes.enter(gate, is_foreign, self.stream)
    }

    /// False if the use needs no ordering now.
    #[inline(never)]
    fn begin_unusual(&mut self, region: Region<'a>, access: Access) -> Result<bool> {
        if !region.tracked {
            if let Some(capture) = &mut self.capture {
                capture.has_untracked_views = true;
            }
            return Ok(false);
        }
        if let Some(birth) = region.memory.birth()
            && !(self.capture.as_ref()).is_some_and(|capture| birth.is_in(&capture.recording))
        {
            self.order(birth.token()?, Access::Keep)?;
        }
        if let Some(capture) = &self.capture {
            region.check_keepable()?;
            capture.order(region, access)?;
            self.uses.push((region, access));
            return Ok(false);
        }
        region.memory.enter(self.stream, region.range(), access)?;
        // The end of a borrow must wait for this work, and by then other code may be capturing the stream,
        // which could then take no event. So the event is recorded now.
        self.eager |= region.memory.extent().flags.contains(MemoryFlags::SCOPED)
            && self.stream.context.driver().has_foreign_captures();
        Ok(true)
    }

    /// Takes back the claim that the last use gives every byte a value. A user's closure may ignore
    /// `error` and succeed.
    #[cold]
    pub(crate) fn fail_last_use(&mut self, error: Error) -> Error {
        if let Some((_, access)) = self.uses.last_mut() {
            *access = access.in_part();
        }
        error
    }

    /// The fence that covers the work, all of which has been queued.
    #[inline(always)]
    pub(crate) fn seal(&mut self) -> Fence {
        *self.fence.get_or_insert_with(|| match self.eager {
            true => self.stream.eager_fence(),
            false => self.stream.fence(),
        })
    }

    /// Has the work marked with an event at once, as a copy of host memory is.
    pub(crate) fn mark_at_once(&mut self) {
        self.eager = true;
    }

    /// See [`Stream::call`].
    #[inline]
    pub(crate) fn call<R>(&self, call: impl FnMut(&Driver, CUstream) -> Result<R>) -> Result<R> {
        self.stream.call(call)
    }

    /// As [`call`](Self::call), for a list of operations. Some need a current context, and one that
    /// fails may have been queued in part, so it is never made twice.
    pub(crate) fn call_once<R>(
        &self,
        mut call: impl FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<R> {
        let stream = self.stream;
        (stream.state.raw).call_in_context(stream.context().native(), &mut call)
    }

    /// Waits for the stream, so that the driver no longer has a plain slice that was given to it.
    /// It aborts the process rather than return while that is in doubt.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let first = match self.stream.drain() {
            Ok(fence) => {
                self.fence = Some(fence);
                return Ok(());
            }
            Err(error) => error,
        };
        let over = |result: Result<()>| {
            result
                .err()
                .is_none_or(|error| error.kind() == ErrorKind::ContextLost)
        };
        if over(Err(first.clone()))
            || over(self.stream.drain().map(drop))
            || over(super::ContextStreams::of(self.stream.context()).synchronize())
        {
            return Err(first);
        }
        abort(&first)
    }
}

/// The GPU may still use memory whose borrow is about to end.
pub(crate) fn abort(error: &Error) -> ! {
    use std::io::Write;
    if error.kind() == ErrorKind::Exiting {
        // Another thread is ending the process, which should keep its exit code. The limit is for
        // an exit hook that waits for this thread.
        std::thread::sleep(std::time::Duration::from_secs(30));
    }
    let _ = writeln!(
        std::io::stderr(),
        "cudamem: aborting, as the GPU may still use borrowed memory: {error}"
    );
    std::process::abort()
}

impl Drop for Enqueue<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.stream.context.driver().process().is_gone() {
            return;
        }
        if !self.passes.is_empty() {
            self.passes.leave(self.stream, self.is_captured());
        }
        if let Some(capture) = self.capture.take() {
            return capture.finish(&self.uses, self.user, self.succeeded);
        }
        if self.uses.is_empty() {
            return;
        }
        let fence = self.seal();
        for &(region, access) in &self.uses {
            (region.memory).stamp(region.range(), access.writes(), fence, self.user);
            if region.memory.is_managed() {
                let rewritten = self.succeeded && access.writes() && !access.needs_contents();
                region.memory.leave(region.range(), rewritten);
            }
        }
    }
}

impl fmt::Debug for Enqueue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Enqueue")
            .field("stream", self.stream)
            .finish_non_exhaustive()
    }
}
