//! Hands tensors to a consumer, and frees them when it is done.

use super::sys::{self, DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use super::{Abi, Capsule, Tensor};
use crate::driver::{Release, Released, dispose};
use crate::error::attempt;
use crate::memory::{Class, Kind};
use crate::stream::Verdict;
use crate::track::{Access, RecordRef, Region};
use crate::{Context, Driver, Error, ErrorKind, Rejected, Result, Stream};
use bytemuck::Pod;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::{ffi::c_void, fmt, ops::Deref};

type KeptStream = Box<dyn Deref<Target = Stream> + Send>;

/// Who gets an export: its stream, and the structure that it understands.
///
/// A consumer calls the deleter while its work may still be queued, and DLPack does not say where.
/// So the deleter **waits for the whole context**, unless the consumer is made by
/// [`only_on`](Self::only_on).
pub struct Consumer<'a> {
    stream: Option<&'a Stream>,
    kept: Option<KeptStream>,
    abi: Abi,
}

impl<'a> Consumer<'a> {
    /// One that starts on `stream`, which is made to wait for all earlier work on the tensor.
    pub fn on(stream: &'a Stream) -> Self {
        Self {
            stream: Some(stream),
            ..Self::unordered()
        }
    }

    /// As [`on`](Self::on), for one whose last use is on that stream too, or is waited for by it.
    ///
    /// The export keeps `stream`, such as an `Arc<Stream>` or a
    /// [`BorrowedStream`](crate::BorrowedStream), and its deleter frees the memory in the order of
    /// that stream, without waiting.
    pub fn only_on(stream: impl Deref<Target = Stream> + Send + 'static) -> Self {
        Self {
            kept: Some(Box::new(stream)),
            ..Self::unordered()
        }
    }

    /// One that waits for earlier work by its own means.
    pub fn unordered() -> Self {
        Self {
            stream: None,
            kept: None,
            abi: Abi::Versioned,
        }
    }

    /// Chooses the structure. The default is the versioned one.
    #[must_use]
    pub fn with_abi(mut self, abi: Abi) -> Self {
        self.abi = abi;
        self
    }

    fn stream(&self) -> Option<&Stream> {
        self.stream.or(self.kept.as_deref().map(Deref::deref))
    }
}

impl fmt::Debug for Consumer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer")
            .field("stream", &self.stream())
            .field("abi", &self.abi)
            .finish_non_exhaustive()
    }
}

impl<T: Pod, K: Kind> Tensor<T, K> {
    /// Hands the tensor over, with no copy. Its memory is freed once the deleter has been called.
    ///
    /// For device memory the host does not wait. For pinned and managed memory it waits for
    /// earlier work, since the consumer may read those on the host.
    pub fn export(self, consumer: Consumer<'_>) -> Result<Capsule, Rejected<Self>> {
        // SAFETY: the tensor is dropped on success, so only the consumer has the memory.
        attempt(self, |tensor| unsafe { tensor.share(consumer) })
    }

    /// As [`export`](Self::export), but the tensor stays usable. The last of them frees the memory.
    ///
    /// # Safety
    ///
    /// Until the deleter is called, the caller must order the consumer's use against conflicting
    /// use through the tensor and its other exports, slices on loan to the host included. To order
    /// the tensor after the consumer, pass it to [`Enqueue::write`](crate::Enqueue::write) on the
    /// consumer's stream.
    pub unsafe fn share(&self, consumer: Consumer<'_>) -> Result<Capsule> {
        self.context().driver().check_usable()?;
        (self.span.memory.extent().gate).map_or(Ok(()), |gate| gate.check_open())?;
        let (access, flags) = match (self.is_read_only(), consumer.abi) {
            (false, _) => (Access::Update, 0),
            (true, Abi::Versioned) => (Access::Read, sys::FLAG_READ_ONLY),
            (true, Abi::Legacy) => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    "the legacy structure cannot say that a tensor is read-only; export the versioned one, or a copy",
                ));
            }
        };
        let mut contexts = vec![self.context().clone()];
        if let Some(stream) = consumer.stream() {
            note_use(stream, self.span.region(), access)?;
            contexts.push(stream.context().clone());
            contexts.dedup();
        }
        if K::CLASS != Class::Device {
            self.pending()?.wait()?;
        }
        let numbers = self.shape().iter().chain(self.strides());
        let holder = Holder {
            numbers: numbers.map(|&number| number as i64).collect(),
            memory: self.span.memory.clone(),
            bytes: self.size_bytes(),
            access,
            stream: consumer.kept,
            contexts,
        };
        // SAFETY: the structure is new, and its deleter frees it and its numbers on any thread.
        unsafe { Capsule::from_raw(self.describe(holder, consumer.abi, flags), consumer.abi) }
    }

    /// Makes the structure, which owns `holder`.
    fn describe(&self, holder: Holder, abi: Abi, flags: u64) -> *mut c_void {
        let holder = Box::into_raw(Box::new(holder));
        // SAFETY: the holder is alive, and nothing else has it yet.
        let numbers = unsafe { (*holder).numbers.as_mut_ptr() };
        let dl_tensor = DLTensor {
            data: match K::CLASS {
                _ if self.is_empty() => null_mut(),
                Class::Device => with_exposed_provenance_mut(self.as_raw() as usize),
                Class::Pinned | Class::Managed => self.span.region().host().cast(),
            },
            device: self.device(),
            ndim: self.shape().len() as i32,
            dtype: self.data_type,
            shape: numbers,
            strides: numbers.wrapping_add(self.shape().len()),
            byte_offset: 0,
        };
        let manager_ctx = holder.cast();
        match abi {
            Abi::Versioned => Box::into_raw(Box::new(DLManagedTensorVersioned {
                version: sys::VERSION,
                manager_ctx,
                deleter: Some(delete_versioned),
                flags,
                dl_tensor,
            }))
            .cast(),
            Abi::Legacy => Box::into_raw(Box::new(DLManagedTensor {
                dl_tensor,
                manager_ctx,
                deleter: Some(delete_legacy),
            }))
            .cast(),
        }
    }
}

/// Makes `stream` wait for conflicting work, and counts all its own work so far as a use.
fn note_use(stream: &Stream, region: Region<'_>, access: Access) -> Result<()> {
    // On a stream in capture, the use would only be recorded for the graph, and nothing would wait now.
    stream.check_usable()?;
    stream.submit(|queue| queue.access(region, access).map(drop))
}

/// What an export keeps alive.
struct Holder {
    /// The shape, and then the strides.
    numbers: Vec<i64>,
    /// A tensor begins where its memory does.
    memory: RecordRef,
    bytes: usize,
    access: Access,
    /// The only stream of the consumer, if it has only one.
    stream: Option<KeptStream>,
    /// Where the consumer may have queued work.
    contexts: Vec<Context>,
}

impl Release for Holder {
    fn driver(&self) -> &Driver {
        self.memory.context().driver()
    }

    fn release(&mut self) -> Result<Released> {
        let region = Region::new(&self.memory, 0, self.bytes);
        match (self.stream.as_ref()).map(|stream| note_use(stream, region, self.access)) {
            Some(Ok(())) => {}
            Some(Err(error)) if error.kind() == ErrorKind::Capture => return Err(error),
            _ if self.bytes == 0 => {}
            _ => _ = Verdict::of(&self.contexts, |it| it.synchronize().map(|()| true))?,
        }
        Ok(Released::Yes)
    }
}

macro_rules! deleters {
    ($($name:ident: $structure:ty),*) => {$(
        unsafe extern "C" fn $name(structure: *mut $structure) {
            if structure.is_null() {
                return;
            }
            // SAFETY: the consumer passes, once, the structure that `describe` made of two boxes.
            let holder = unsafe { *Box::from_raw(Box::from_raw(structure).manager_ctx.cast::<Holder>()) };
            // A user's allocator may panic, and the consumer cannot unwind.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| dispose(holder)));
        }
    )*};
}

deleters!(delete_versioned: DLManagedTensorVersioned, delete_legacy: DLManagedTensor);
