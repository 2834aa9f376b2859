//! Ordering streams with another API's work.

use super::SemaphoreHandle;
use super::handle::Raw;
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sys::{self, CUexternalSemaphore, CUstream, Handle};
use crate::track::{Access, Backing, Extent, RecordRef, Region};
use crate::{AsContext, Capabilities, Context, Driver, Error, Pending, Rejected, Result, Stream};
use smallvec::SmallVec;
use std::fmt;

/// What the value of a signal or a wait means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SemaphoreKind {
    /// The value must be 0. Each signal lets one wait pass, and must be queued before that wait.
    Binary,
    /// A signal raises a counter to the value, and a wait lasts until it is at least that high.
    Timeline,
    /// A signal releases the mutex with the value as its key, and a wait acquires it with that key.
    KeyedMutex,
}

/// Another API's semaphore, which streams of one context signal and wait for.
///
/// Dropping it **blocks** until its queued signals and waits are complete. See the module's
/// [errors](super#errors).
///
/// ```
/// # #[cfg(target_os = "linux")] {
/// use cudamem::memory::external::{Semaphore, SemaphoreHandle};
/// use std::os::fd::AsFd;
/// # let simulator = cudamem::sim::Simulator::new(Default::default());
/// # let stream = cudamem::Driver::simulated(&simulator)?.device(0)?.stream()?;
/// # let (fd, other_api) = (simulator.create_semaphore().unwrap(), stream.device().stream()?);
/// // SAFETY: `fd` is a timeline semaphore that Vulkan exported on this device.
/// let turn = unsafe { Semaphore::import(&stream, SemaphoreHandle::TimelineFd(fd.as_fd())) }?;
/// turn.wait(&stream, 1)?;
/// // Work that is queued here runs once Vulkan has signalled 1. Then 2 hands the turn back.
/// turn.signal(&stream, 2)?;
/// assert!(!stream.is_done()?);
/// # turn.signal(&other_api, 1)?;
/// # }
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Semaphore {
    /// Tracks the queued signals and waits, as uses of one imaginary byte of memory.
    uses: RecordRef,
    raw: Handle<CUexternalSemaphore>,
    kind: SemaphoreKind,
}

impl Semaphore {
    /// Imports a semaphore. One of Vulkan's timelines needs [`Capabilities::TIMELINE_SEMAPHORES`].
    ///
    /// # Safety
    ///
    /// `handle` must be of the stated type, and belong to the context's device. Where it does not
    /// keep the semaphore alive, you do. Your signals and waits must keep the other API's rules:
    /// see [`SemaphoreKind`].
    #[doc(
        alias = "cuImportExternalSemaphore",
        alias = "cudaImportExternalSemaphore"
    )]
    pub unsafe fn import(context: &impl AsContext, handle: SemaphoreHandle<'_>) -> Result<Self> {
        let (context, (type_, kind, object)) = (context.as_context()?, handle.split());
        if let sys::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
        | sys::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32 = type_
        {
            context.require(Capabilities::TIMELINE_SEMAPHORES)?;
        }
        let mut description = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
            type_,
            ..Default::default()
        };
        let raw = object.import(|object| {
            match object {
                Raw::Fd(fd) => description.handle.fd = fd,
                Raw::Pointers(handle, name) => {
                    (
                        description.handle.win32.handle,
                        description.handle.win32.name,
                    ) = (handle, name);
                }
            }
            context.call(|driver| {
                // SAFETY: the caller's promise, and the call writes one handle.
                output(|raw| unsafe { driver.import_external_semaphore(raw, &description) })
            })
        })?;
        // SAFETY: the semaphore is new.
        Ok(unsafe { Self::from_raw(context, raw, kind) })
    }

    /// Queues a signal, which follows everything queued on `stream` so far.
    #[doc(
        alias = "cuSignalExternalSemaphoresAsync",
        alias = "cudaSignalExternalSemaphoresAsync"
    )]
    pub fn signal(&self, stream: &Stream, value: u64) -> Result<()> {
        signal_all(stream, &[(self, value)])
    }

    /// Makes later work on `stream` wait for a signal. The host does not wait.
    ///
    /// Work on the same memory runs in the order in which it was queued, on any stream. So if the
    /// signal depends on work of this process, queue that before the work that follows the wait.
    #[doc(
        alias = "cuWaitExternalSemaphoresAsync",
        alias = "cudaWaitExternalSemaphoresAsync"
    )]
    pub fn wait(&self, stream: &Stream, value: u64) -> Result<()> {
        wait_all(stream, &[(self, value)])
    }

    /// What its values mean.
    pub fn kind(&self) -> SemaphoreKind {
        self.kind
    }

    /// The context that the semaphore was imported into.
    pub fn context(&self) -> &Context {
        self.uses.context()
    }

    /// The driver's handle, valid while the semaphore lives.
    pub fn as_raw(&self) -> CUexternalSemaphore {
        self.raw.get()
    }

    /// Waits for its signals and waits, and gives up ownership: the caller destroys the handle.
    pub fn into_raw(self) -> Result<CUexternalSemaphore, Rejected<Self>> {
        attempt(self, |semaphore| {
            semaphore.uses.pending()?.wait()?;
            Ok(semaphore.uses.backing_mut::<Import>()?.0.disown())
        })
    }

    /// Takes over an imported semaphore, to destroy it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live semaphore of `context` and of that kind, which nothing else destroys or
    /// has work queued on. The rules of [`import`](Self::import) apply.
    pub unsafe fn from_raw(
        context: &Context,
        raw: CUexternalSemaphore,
        kind: SemaphoreKind,
    ) -> Self {
        // SAFETY: the caller hands the semaphore over.
        let import =
            Import(unsafe { Owned::new(context, raw, Some(Driver::destroy_external_semaphore)) });
        let extent = Extent {
            size: 1,
            ..Extent::default()
        };
        // SAFETY: the extent has no address that could be used.
        let uses = unsafe { RecordRef::new(extent, &Pending::new(), import) };
        Self {
            uses,
            raw: Handle(raw),
            kind,
        }
    }

    /// Ends the import as dropping it would, but reports errors. It fails while a graph holds it.
    #[doc(
        alias = "cuDestroyExternalSemaphore",
        alias = "cudaDestroyExternalSemaphore"
    )]
    pub fn destroy(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the semaphore is dropped on success.
        attempt(self, |semaphore| unsafe { semaphore.uses.release(None) })
    }
}

/// [`Semaphore::signal`] for several semaphores and their values, in one driver call.
#[doc(alias = "cuSignalExternalSemaphoresAsync")]
pub fn signal_all(stream: &Stream, signals: &[(&Semaphore, u64)]) -> Result<()> {
    let describe = |kind, value| {
        let mut signal = sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS::default();
        match kind {
            SemaphoreKind::KeyedMutex => signal.params.keyedMutex.key = value,
            _ => signal.params.fence.value = value,
        }
        signal
    };
    queue(
        stream,
        signals,
        describe,
        Driver::signal_external_semaphores_async,
    )
}

/// [`Semaphore::wait`] for several semaphores and their values, in one driver call.
#[doc(alias = "cuWaitExternalSemaphoresAsync")]
pub fn wait_all(stream: &Stream, waits: &[(&Semaphore, u64)]) -> Result<()> {
    const FOREVER: u32 = u32::MAX;
    let describe = |kind, value| {
        let mut wait = sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS::default();
        match kind {
            SemaphoreKind::KeyedMutex => {
                (wait.params.keyedMutex.key, wait.params.keyedMutex.timeoutMs) = (value, FOREVER)
            }
            _ => wait.params.fence.value = value,
        }
        wait
    };
    if !waits.is_empty() && stream.recording()?.is_none() {
        // The signaller may have to wait for this stream's earlier work. Record an event for that now: one
        // recorded later would be stuck behind the wait.
        stream.record()?;
    }
    queue(
        stream,
        waits,
        describe,
        Driver::wait_external_semaphores_async,
    )
}

type Call<P> =
    unsafe fn(&Driver, *const CUexternalSemaphore, *const P, u32, CUstream) -> Result<()>;

fn queue<P>(
    stream: &Stream,
    operations: &[(&Semaphore, u64)],
    describe: impl Fn(SemaphoreKind, u64) -> P,
    call: Call<P>,
) -> Result<()> {
    let count =
        u32::try_from(operations.len()).map_err(|_| Error::overflow("the list of semaphores"))?;
    let (mut handles, mut parameters) = (SmallVec::<[_; 2]>::new(), SmallVec::<[P; 2]>::new());
    for &(semaphore, value) in operations {
        if semaphore.context() != stream.context() {
            return Err(Error::invalid(
                "the semaphore and the stream belong to different contexts; import it through the stream",
            ));
        }
        if semaphore.kind == SemaphoreKind::Binary && value != 0 {
            return Err(Error::invalid("a binary semaphore has no value; pass 0"));
        }
        handles.push(semaphore.as_raw());
        parameters.push(describe(semaphore.kind, value));
    }
    if count == 0 {
        return Ok(());
    }
    stream.submit(|q| {
        for (semaphore, _) in operations {
            // Uses of this sort do not wait for each other, so a signal can pass a wait.
            q.access(Region::new(&semaphore.uses, 0, 1), Access::Keep)?;
        }
        // Record an event now, so that dropping the semaphore waits for this call alone. Later work on the
        // stream may be held up by another semaphore.
        q.mark_at_once();
        // SAFETY: the semaphores live until the work is complete, and each has its parameters.
        q.call_once_in_turn(|driver, stream| unsafe {
            call(driver, handles.as_ptr(), parameters.as_ptr(), count, stream)
        })
    })
}

struct Import(Owned<CUexternalSemaphore>);

impl Backing for Import {
    fn context(&self) -> &Context {
        self.0.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        self.0.destroy()
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("raw", &self.as_raw())
            .field("kind", &self.kind)
            .finish()
    }
}
