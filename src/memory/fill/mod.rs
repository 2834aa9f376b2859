//! Setting every element of some memory to one value.
//!
//! Prefer [`Stream::fill`](crate::Stream::fill) and [`Stream::fill_2d`](crate::Stream::fill_2d), which do not
//! wait. The functions here are the driver's synchronous forms: they run on the legacy stream, and may wait
//! for it. For differing values, use [`copy`](super::copy).
//!
//! ```
//! # let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
//! let mut values = cudamem::memory::device::zeros::<f64>(&stream, 4)?;
//! stream.fill(values.slice_mut(1..3), 0.5)?;
//! assert_eq!(stream.to_vec(&values)?, [0.0, 0.5, 0.5, 0.0]);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! # Errors
//!
//! A fill has only the errors of all [queued work](crate::Stream). Any value and any length will do.

mod linear;
mod pitched;
mod target;
mod word;

pub use linear::fill;
pub use pitched::fill_2d;
pub(crate) use word::Word;
