//! The scope in which cudarc may use this crate's memory.

use super::other_context::OtherContext;
use super::{Lent, LentMut, SharedStream};
use crate::memory::foreign::end_borrow;
use crate::memory::{Kind, View, ViewMut};
use crate::sync::{Mutex, lock};
use crate::track::Access;
use crate::{Context, Enqueue, Result};
use ::cudarc::driver::{CudaStream, DriverError, SyncOnDrop, sys::CUresult};
use bytemuck::Pod;
use std::sync::OnceLock;

/// Turns views into arguments of cudarc's calls; see [`SharedStream::lend`]. Its calls do not block the host,
/// and give the errors of [queued work](crate::Stream#errors).
#[derive(Debug)]
pub struct Loan<'scope, 'a> {
    queue: &'scope mut Enqueue<'a>,
    scope: &'scope Scope<'a>,
}

#[derive(Debug)]
pub(super) struct Scope<'a> {
    pub(super) stream: &'a SharedStream,
    /// An error that cudarc had put off, and that would have made it skip a wait.
    put_off: OnceLock<DriverError>,
    /// The contexts that may be copying what is lent.
    others: Mutex<Vec<OtherContext>>,
}

impl SharedStream {
    /// Lends memory to cudarc's calls, in order with all its other use. The host does not wait.
    ///
    /// This is [`enqueue`](crate::Stream::enqueue) for cudarc, and does not rely on cudarc's event
    /// tracking. The work must be queued when `work` returns, so end an NCCL group inside it.
    ///
    /// A call that cudarc makes on another stream is ordered too, by waiting on the host before
    /// and after it. After a copy into another context, `lend` waits for that whole context before it
    /// returns. A kernel launch, which is `unsafe`, must be built from this stream.
    ///
    /// What is lent cannot leave the closure:
    ///
    /// ```compile_fail
    /// # use cudamem::{interop::cudarc::SharedStream, memory::Buffer};
    /// # fn escape(stream: &SharedStream, buffer: &Buffer<f32>) {
    /// let lent = stream.lend(|loan| loan.read(buffer));
    /// # }
    /// ```
    pub fn lend<'a, R>(&'a self, work: impl FnOnce(&mut Loan<'_, 'a>) -> Result<R>) -> Result<R> {
        let scope = &Scope {
            stream: self,
            put_off: OnceLock::new(),
            others: Mutex::default(),
        };
        let result = self.enqueue(|queue| work(&mut Loan { queue, scope }))?;
        match scope.put_off.get() {
            Some(&error) => Err(error.into()),
            None => Ok(result),
        }
    }
}

impl<'scope, 'a> Loan<'scope, 'a> {
    /// Makes the stream wait for earlier writes to `view`, and lends it for reading.
    pub fn read<T: Pod, K: Kind>(
        &mut self,
        view: impl Into<View<'a, T, K>>,
    ) -> Result<Lent<'scope, T>> {
        let view = view.into();
        let address = self.queue.access(view.region, Access::Read)?;
        Ok(Lent::new(self.scope, address, view.len()))
    }

    /// Makes the stream wait for all earlier work on `view`, and lends it for reading and writing.
    pub fn write<T: Pod, K: Kind>(
        &mut self,
        view: impl Into<ViewMut<'a, T, K>>,
    ) -> Result<LentMut<'scope, T>> {
        let view = view.into();
        // Safe calls may leave elements as they are, so discarded ones must be refused.
        let address = self.queue.access(view.region, Access::Update)?;
        Ok(LentMut::new(self.scope, address, view.len()))
    }
}

impl Scope<'_> {
    /// Orders a call that cudarc is about to make on `stream`, and ends by dropping the result.
    pub(super) fn order<'s>(&self, stream: &'s CudaStream) -> SyncOnDrop<'s> {
        // On another thread, the per-thread handle is another stream.
        if *stream == **self.stream.cudarc() && self.stream.is_on_its_thread() {
            if self.watch_current_context().is_err() {
                // This makes cudarc's call fail before it queues its copy.
                let refusal = DriverError(CUresult::CUDA_ERROR_OPERATING_SYSTEM);
                stream.context().record_err::<()>(Err(refusal));
            }
            return SyncOnDrop::Sync(None);
        }
        // cudarc is using another stream. Its guard runs no code of ours and may skip its event, and that
        // stream may be gone by the end of the scope. So only a wait on the host is certain to order the
        // call. That wait fails only if nothing runs any more.
        let _ = end_borrow(self.stream.context(), &self.stream.fence().into());
        if let Err(error) = stream.context().check_err() {
            self.put_off.get_or_init(|| error);
        }
        SyncOnDrop::sync_stream(stream)
    }

    /// Has the scope end only after the work of the current context, if that is another one.
    fn watch_current_context(&self) -> Result<()> {
        let ours = self.stream.context();
        let is_new = |&raw: &_| {
            raw != ours.as_raw() && (lock(&self.others).iter()).all(|it| it.handle.get() != raw)
        };
        if let Some(raw) = Context::current_raw(ours.driver())?.filter(is_new) {
            // SAFETY: it is the current context.
            let other = unsafe { OtherContext::hold(ours.driver(), raw) }?;
            lock(&self.others).push(other);
        }
        Ok(())
    }
}
