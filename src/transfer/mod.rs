//! Copies of ordinary host memory at close to the speed of the link, and large pinned buffers.
//!
//! The driver passes a `Vec` or a mapped file through pinned memory on one thread. A [`Transfer`]
//! does so on several, while earlier chunks are already on the link.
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

/// Moves ordinary host memory to and from the GPU, through pinned staging memory and threads of
/// its own. Make one for each context and keep it.
///
/// Each call is ordered with its stream like any other copy, and is done with the caller's memory
/// when it returns, also after an error. Any number of threads may call at once, and none waits
/// for another's stream: two get staging memory, and the rest use the driver's path meanwhile.
/// No call can be part of a capture.
///
/// Dropping one **waits for the whole device**, and joins its threads. The first scatter or gather
/// waits for the device too, as it loads a kernel.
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

    /// The bytes of pinned memory in its rings.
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
