//! Borrowed parts of memory.

mod blocks;
mod bounds;
mod host;
mod linear;
mod owner;
mod pitched;
mod pointers;
mod volume;

pub(crate) use blocks::{check_apart, resolve_blocks};
pub(crate) use bounds::{check_alignment, check_lengths, resolve};
pub use linear::{View, ViewMut};
pub(crate) use owner::{Span, lends_host_slices, lends_views};
pub(crate) use pitched::Rows;
pub use pitched::{PitchedView, PitchedViewMut};
pub(crate) use volume::Volume;
pub use volume::{VolumeView, VolumeViewMut};
