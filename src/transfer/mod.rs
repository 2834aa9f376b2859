//! Copies of ordinary host memory at close to the speed of the link, and large pinned buffers.
//!
//! The driver passes a `Vec` or a mapped file through pinned memory on one thread. A [`Transfer`] does so on
//! several, while earlier chunks are already on the link. Choose it for copies of several MiB, for files, and
//! for many small pieces. For small slices [`Stream::upload`](crate::Stream::upload) is as fast, and memory
//! that is pinned already needs only [`Stream::copy`](crate::Stream::copy). The module needs the default
//! feature `transfer`.
//!
//! ```
//! use cudamem::{Driver, memory::device, transfer::Transfer};
//!
//! let gpu = Driver::from_env()?.device(0)?;
//! let (stream, transfer) = (gpu.stream()?, Transfer::new(&gpu)?);
//! let samples = vec![0.5_f32; 1 << 22];
//! let mut buffer = device::alloc::<f32>(&gpu, samples.len())?;
//! transfer.upload(&stream, &mut buffer, &samples)?;
//! assert_eq!(transfer.to_vec(&stream, &buffer)?, samples);
//! # Ok::<(), cudamem::Error>(())
//! ```

mod bulk;
mod crew;
mod error;
mod file;
mod io;
mod options;
mod owned;
mod pieces;
mod pinned;
mod reader;
mod ring;
mod route;
mod slices;
mod tuner;

pub use error::TransferError;
pub use options::TransferOptions;
pub use pinned::{HugePageAllocator, alloc_pinned};

use crate::{AsContext, Context, Result};
use std::fmt;

/// Moves ordinary host memory to and from the GPU, through pinned staging memory and threads of its own. Make
/// one for each context and keep it.
///
/// Each call is ordered with its stream like any other copy, and is done with the caller's memory when it
/// returns, also after an error. Any number of threads may call at once, and none waits for another's stream:
/// two get staging memory, and the rest use the driver's path meanwhile.
///
/// ```
/// use cudamem::{Driver, memory::device, transfer::Transfer};
///
/// let stream = Driver::from_env()?.device(0)?.stream()?;
/// let transfer = Transfer::new(&stream)?;
/// let (mut buffer, mut written) = (device::alloc::<u8>(&stream, 5)?, Vec::new());
/// transfer.upload_from(&stream, &mut buffer, &b"hello"[..], |bytes| println!("{bytes} queued"))?;
/// transfer.download_to(&stream, &mut written, &buffer, |_| ())?;
/// assert_eq!(written, b"hello");
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// A [`TransferError`] also says how far the copy got. Beside the errors of [queued
/// work](crate::Stream#errors):
///
/// | Kind | When |
/// |---|---|
/// | [`LengthMismatch`](crate::ErrorKind::LengthMismatch) | The slice and the view differ in length |
/// | [`OutOfBounds`](crate::ErrorKind::OutOfBounds) | A piece does not fit in the view, or the file is too short |
/// | [`InvalidArgument`](crate::ErrorKind::InvalidArgument) | The stream is of another context, scattered pieces overlap, or an option is out of range |
/// | [`Io`](crate::ErrorKind::Io) | A file, reader or writer fails, a reader ends early, or a thread cannot start |
/// | [`OutOfMemory`](crate::ErrorKind::OutOfMemory) | The host cannot pin the staging memory, or has no room for a new vector |
/// | [`Capture`](crate::ErrorKind::Capture) | The stream is in a capture. Use [`Stream::upload`](crate::Stream::upload) there |
/// | [`Other`](crate::ErrorKind::Other) | A reader, writer or progress callback panics |
///
/// # Waiting
///
/// Downloads and [`gather`](Self::gather) wait for the stream. Uploads and [`scatter`](Self::scatter) return
/// once all is queued, and may wait for earlier work on the stream until then;
/// [`upload_vec`](Self::upload_vec) never does.
///
/// Dropping one **waits for the whole device**, and joins its threads. The first scatter or gather waits for
/// the device too, as it loads a kernel.
pub struct Transfer {
    // The threads go first, so that they do not outlive a release that is put off.
    crew: crew::Crew,
    router: route::Router,
    kernel: pieces::PieceKernel,
    slots: owned::Slots,
}

impl Transfer {
    /// Makes one with the default [`TransferOptions`].
    pub fn new(context: &impl AsContext) -> Result<Self> {
        Self::with_options(context, &TransferOptions::new())
    }

    /// Starts the threads, and pins the staging memory.
    pub fn with_options(context: &impl AsContext, options: &TransferOptions) -> Result<Self> {
        let context = context.as_context()?;
        context.driver().check_usable()?;
        let settings = options.resolve(context)?;
        let (crew, leads) = crew::Crew::start(settings.threads - 1, options::RINGS)?;
        Ok(Self {
            crew,
            router: route::Router::new(context, settings, leads)?,
            kernel: pieces::PieceKernel::new(context),
            slots: owned::Slots::default(),
        })
    }

    /// The context whose streams it works with.
    pub fn context(&self) -> &Context {
        self.router.context()
    }

    /// How many threads copy during a call, the calling one included.
    pub fn threads(&self) -> usize {
        self.crew.helpers() + 1
    }

    /// The bytes of pinned memory that it keeps for staging.
    pub fn staging_bytes(&self) -> usize {
        self.router.settings().staging_bytes()
    }
}

impl fmt::Debug for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transfer")
            .field("threads", &self.threads())
            .field("staging_bytes", &self.staging_bytes())
            .finish_non_exhaustive()
    }
}

static_assertions::assert_impl_all!(Transfer: Send, Sync);
static_assertions::assert_impl_all!(TransferError: Send, Sync);
static_assertions::assert_impl_all!(HugePageAllocator: Send, Sync);
