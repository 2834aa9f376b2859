//! Copies between any kinds of memory, and to and from plain slices.
//!
//! The asynchronous forms are methods of [`Stream`](crate::Stream), such as [`copy`](crate::Stream::copy),
//! [`upload`](crate::Stream::upload) and [`download`](crate::Stream::download). The functions here are the
//! driver's synchronous forms, which run on the legacy stream. Both take the destination first, and are
//! ordered with all other use of their memory.
//!
//! | To copy | Use |
//! |---|---|
//! | rectangles and boxes, in linear memory or arrays | [`copy_2d`](crate::Stream::copy_2d), [`copy_3d`](crate::Stream::copy_3d) |
//! | between devices without peer access | [`copy_peer`](crate::Stream::copy_peer), [`copy_3d_peer`](crate::Stream::copy_3d_peer) |
//! | pages of a cache | [`copy_blocks`](crate::Stream::copy_blocks), [`copy_within`](crate::Stream::copy_within) |
//! | many pieces at once | [`copy_batch`](crate::Stream::copy_batch) |
//! | with hints | [`copy_with`](crate::Stream::copy_with) |
//! | compressed data | [`decompress`](crate::Stream::decompress) |
//!
//! ```
//! use cudamem::memory::device;
//! # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let (mut first, mut second) = (device::alloc(&stream, 3)?, device::alloc(&stream, 3)?);
//! stream.upload(&mut first, &[1, 2, 3])?;
//! stream.copy(&mut second, &first)?;
//! assert_eq!(stream.to_vec(&second)?, [1, 2, 3]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Waiting
//!
//! Prefer the methods of `Stream`. They return once the copy is queued, except that:
//!
//! - a copy to a plain slice, and any shaped or batched copy with one, **waits** for the stream;
//! - an [upload](crate::Stream::upload) may wait;
//! - a copy with both sides in host memory may wait, unless it is a [`copy`](crate::Stream::copy) between
//!   pinned views that could lend slices.
//!
//! The functions here **wait** for the legacy stream and the copy. They may return earlier if the copy is
//! within device memory, or an upload that the driver has staged; later use of the memory waits for it.
//!
//! # Errors
//!
//! Besides those of all [queued work](crate::Stream):
//!
//! - [`LengthMismatch`](crate::ErrorKind::LengthMismatch): the two sides differ in length or shape.
//! - [`OutOfBounds`](crate::ErrorKind::OutOfBounds): an index, range or window lies outside its side.
//! - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): a 2D copy has several layers, or an array layer
//!   other than the first; a 1D call gets an array with rows or layers; a hint names no valid location; the
//!   driver refuses a pitch; or a function here gets two plain slices, which name no device.
//! - [`Unreachable`](crate::ErrorKind::Unreachable): the copy touches an unmapped tile of a sparse array.
//! - [`Capture`](crate::ErrorKind::Capture): a side is a plain slice, and the stream is being captured. Only
//!   [`upload`](crate::Stream::upload) and [`set`](crate::Stream::set) can be captured with one.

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
