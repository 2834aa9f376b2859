//! What the Python package needs beyond `cudamem.h`, for its PyTorch backend and its CuPy allocator.
//! They ship with this library, so none of this is a stable interface.
//!
//! PyTorch has *private pools*, for its graphs and for `MemPool`. One takes *segments* from the
//! sub-allocator, or from an *upstream* that the user gave it, and keeps them until it has ended, since
//! a graph goes on using the blocks that were freed in its capture.

mod api;
mod pools;
mod segments;

pub use api::*;
pub(crate) use pools::Pools;
