//! Array handles for work of other libraries.

use super::{ArrayView, ArrayViewMut, Element};
use crate::sys::CUarray;
use crate::track::Access;
use crate::{Enqueue, Result};

impl<'a> Enqueue<'a> {
    /// As [`read`](Self::read), for an array.
    pub fn read_array<T: Element>(
        &mut self,
        array: impl Into<ArrayView<'a, T>>,
    ) -> Result<CUarray> {
        let array = array.into();
        self.access(array.raw.region, Access::Read)
            .map(|_| array.as_raw())
    }

    /// As [`write`](Self::write), for an array.
    pub fn write_array<T: Element>(
        &mut self,
        array: impl Into<ArrayViewMut<'a, T>>,
    ) -> Result<CUarray> {
        let array = array.into();
        self.access(array.raw.region, Access::Update)
            .map(|_| array.as_raw())
    }
}
