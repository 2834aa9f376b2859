//! Copies between any kinds of memory, and to and from plain slices.
//!
//! The asynchronous forms are methods of [`Stream`](crate::Stream), such as
//! [`copy`](crate::Stream::copy), [`upload`](crate::Stream::upload) and
//! [`download`](crate::Stream::download). The functions here are the driver's synchronous forms,
//! which run on the legacy stream. Both are ordered with all other use of their memory.
//!
//! | To copy | Use |
//! |---|---|
//! | rectangles and boxes, in linear memory or arrays | [`copy_2d`](crate::Stream::copy_2d), [`copy_3d`](crate::Stream::copy_3d) |
//! | between devices without peer access | [`copy_peer`](crate::Stream::copy_peer), [`copy_3d_peer`](crate::Stream::copy_3d_peer) |
//! | pages of a cache | [`copy_blocks`](crate::Stream::copy_blocks), [`copy_within`](crate::Stream::copy_within) |
//! | many pieces at once | [`copy_batch`](crate::Stream::copy_batch) |
//! | with hints | [`copy_with`](crate::Stream::copy_with) |
//! | compressed data | [`decompress`](crate::Stream::decompress) |

mod array_1d;
mod attributes;
mod batch;
mod batch_calls;
mod blocks;
mod decompress;
mod description;
mod linear;
mod operand;
mod peer;
mod route;
mod shaped;
mod slices;

pub use array_1d::{
    between_arrays_1d, download_array_1d, from_array_1d, to_array_1d, upload_array_1d,
};
pub use attributes::Attributes;
pub use batch::Batch;
pub use decompress::{Compression, Decompression};
pub(crate) use description::Description;
pub use linear::copy;
pub use operand::{Destination, Source};
pub use peer::{copy_3d_peer, copy_peer};
pub use shaped::{copy_2d, copy_2d_unaligned, copy_3d};
pub use slices::{download, to_vec, upload};
