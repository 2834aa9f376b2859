//! Keeps apart the calls that the driver does not guard against each other on one stream.
//!
//! The driver can forget a wait that is added to a stream while another thread launches a graph there or, on
//! the legacy stream, queues work that is done on the host. So these calls take turns:
//!
//! - those that add a wait, among them allocation, which may reuse a busy block;
//! - graph launches, host functions, prefetches, and the legacy stream's copies within the host;
//! - the rarer calls that may be made in the same way: discards, attachments, semaphores,
//!   decompression and the mapping of arrays.
//!
//! Other copies, fills, kernels, flags, frees and event records have not been seen to disturb a wait.
//! Frees and records take a turn all the same, since that is what keeps a stream from ending.

use super::{Enqueue, Stream};
use crate::sys::CUstream;
use crate::{Context, Driver, Result};

impl Stream {
    /// [`call`](Self::call), in turn. It must not wait for the device.
    #[inline]
    pub(crate) fn call_in_turn<R>(
        &self,
        call: impl FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<R> {
        let _turn = self.turn()?;
        self.call(call)
    }

    /// Checks the stream, makes an allocation in turn, and gives a handle to the context with what
    /// that returns.
    #[inline(always)]
    pub(crate) fn allocate_in_turn<R>(
        &self,
        call: impl FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<(R, Context)> {
        let (raw, native) = (&self.state.raw, self.context.native());
        if !raw.is_plain(&native.driver) {
            return Ok((self.allocate_with_care(call)?, self.context.clone()));
        }
        let mut turn = self.state.timeline.turn()?;
        let allocated = raw.call_directly(native, call)?;
        Ok((allocated, turn.share_context(&self.context)))
    }

    #[inline(never)]
    fn allocate_with_care<R>(&self, call: impl FnMut(&Driver, CUstream) -> Result<R>) -> Result<R> {
        self.check_usable()?;
        let _relaxed = self.context.driver().relaxed_if_shared()?;
        self.call_in_turn(call)
    }

    #[inline(always)]
    fn turn(&self) -> Result<impl Sized> {
        let timeline = self.state.timeline;
        Ok(match timeline.legacy_turn()? {
            Some(legacy_turn) => (Some(legacy_turn), None),
            None => (None, Some(timeline.turn()?)),
        })
    }
}

impl Enqueue<'_> {
    /// [`call_once`](Self::call_once), in turn. It must not wait for the device.
    pub(crate) fn call_once_in_turn<R>(
        &self,
        call: impl FnMut(&Driver, CUstream) -> Result<R>,
    ) -> Result<R> {
        let _turn = self.stream().turn()?;
        self.call_once(call)
    }
}

#[cfg(all(test, feature = "sim", not(loom)))]
mod tests {
    use crate::memory::managed::{self, Attachment};
    use crate::memory::{Location, async_ops, copy, pinned, pool};
    use crate::sim::{Profile, Simulator};
    use crate::{Driver, Event, Result, Stream};
    use std::time::Duration;

    /// Checks that `work` makes the driver call `name`, and not during another thread's turn.
    fn takes_turn(stream: &Stream, name: &str, work: impl FnOnce() -> Result<()> + Send) {
        let simulator = stream.context().driver().simulator().unwrap();
        simulator.clear_calls();
        std::thread::scope(|scope| {
            let turn = stream.turn().unwrap();
            let worker = scope.spawn(work);
            std::thread::sleep(Duration::from_millis(30));
            assert!(!simulator.calls().contains(&name), "{name}");
            drop(turn);
            worker.join().unwrap().unwrap();
        });
        assert!(simulator.calls().contains(&name), "{name}");
    }

    #[test]
    fn calls_that_add_a_wait_or_can_lose_one_take_turns() -> Result<()> {
        let device = Driver::simulated(&Simulator::new(Profile::full()))?.device(0)?;
        let (stream, other) = (&device.stream()?, device.stream()?);
        let (event, pool) = (Event::new(stream)?, pool::default(stream)?);
        let graph = stream.capture(|_| Ok(()))?.instantiate()?;
        let mut pages = managed::alloc::<u8>(stream, 1 << 17, Attachment::Global)?;
        takes_turn(stream, "cuStreamWaitEvent", || stream.wait(other.fence()));
        takes_turn(stream, "cuStreamWaitEvent", || stream.wait_event(&event));
        takes_turn(stream, "cuMemAllocAsync", || {
            async_ops::alloc::<u8>(stream, 1).map(drop)
        });
        takes_turn(stream, "cuMemAllocFromPoolAsync", || {
            pool.alloc::<u8>(stream, 1).map(drop)
        });
        // SAFETY: the graph uses no memory.
        takes_turn(stream, "cuGraphLaunch", || unsafe { graph.launch(stream) });
        takes_turn(stream, "cuLaunchHostFunc", || stream.host_function(|| ()));
        takes_turn(stream, "cuMemPrefetchAsync", || {
            managed::prefetch(&pages, Location::Host, stream)
        });
        takes_turn(stream, "cuStreamAttachMemAsync", || {
            managed::attach(&mut pages, Attachment::Host, stream)
        });
        takes_turn(stream, "cuMemDiscardAndPrefetchBatchAsync", || {
            managed::discard_and_prefetch(&mut pages, Location::Host, stream)
        });
        Ok(())
    }

    #[test]
    fn the_legacy_streams_copies_within_the_host_take_turns() -> Result<()> {
        let device = Driver::simulated(&Simulator::new(Profile::full()))?.device(0)?;
        let stream = &*device.primary_context()?.legacy_stream()?;
        let mut host = pinned::alloc::<u8>(stream, 4)?;
        let mut pages = managed::alloc::<u8>(stream, 4, Attachment::Global)?;
        takes_turn(stream, "cuMemcpy", || copy::copy(&mut host, &pages));
        takes_turn(stream, "cuMemcpy", || copy::download(&mut [0; 4], &host));
        takes_turn(stream, "cuMemcpyAsync", || {
            stream.upload(&mut host, &[0; 4])
        });
        takes_turn(stream, "cuMemcpyAsync", || stream.copy(&mut pages, &host));
        takes_turn(stream, "cuMemcpy2DAsync", || {
            stream.copy_2d(&mut [0; 2], host.view().pitched(1, 2, 2)?)
        });
        Ok(())
    }
}
