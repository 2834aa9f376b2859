//! The driver calls that queue a batch of copies.
//!
//! Each `unsafe fn` here asks that the stream be free to use every side until its copy is done,
//! and that no copy depend on another.

use super::description::RawSide;
use super::operand::Storage;
use super::{Attributes, Description};
use crate::sys::{self, CUDA_MEMCPY3D_BATCH_OP, CUmemLocation, CUmemcpy3DOperand};
use crate::{Driver, Enqueue, Result, Version};

/// A copy that is not empty.
pub(super) struct Entry<'a> {
    pub(super) copy: Description<'a>,
    chosen: Attributes,
    attributes: sys::CUmemcpyAttributes,
}

impl<'a> Entry<'a> {
    pub(super) fn new(copy: Description<'a>, chosen: Attributes) -> Result<Option<Self>> {
        let attributes = chosen.to_raw()?;
        Ok((!copy.is_empty()).then_some(Self {
            copy,
            chosen,
            attributes,
        }))
    }

    /// The unit, in bytes, of a batched copy's widths and pitches: elements if a side is an array.
    fn unit(&self) -> usize {
        let has_array = self.copy.to.is_array() || self.copy.from.is_array();
        if has_array { self.copy.element_size } else { 1 }
    }

    pub(super) fn fits_batch(&self) -> bool {
        let (to, from) = self.copy.raw_sides();
        to.pitch.is_multiple_of(self.unit()) && from.pitch.is_multiple_of(self.unit())
    }

    /// The destination, source and bytes, if both sides are consecutive.
    fn linear(&self) -> Option<(u64, u64, usize)> {
        let (copy, row) = (&self.copy, self.copy.row_bytes());
        let ((to, from), [_, height, depth]) = (copy.raw_sides(), copy.size());
        (copy.to.is_packed(row) && copy.from.is_packed(row))
            .then(|| (to.address(), from.address(), row * height * depth))
    }

    fn operation(&self) -> CUDA_MEMCPY3D_BATCH_OP {
        let ((to, from), [_, height, depth]) = (self.copy.raw_sides(), self.copy.size());
        CUDA_MEMCPY3D_BATCH_OP {
            src: self.operand(self.copy.from.storage, from, self.attributes.srcLocHint),
            dst: self.operand(self.copy.to.storage, to, self.attributes.dstLocHint),
            extent: sys::CUextent3D {
                width: self.copy.row_bytes() / self.unit(),
                height,
                depth,
            },
            srcAccessOrder: self.attributes.srcAccessOrder,
            flags: self.attributes.flags,
        }
    }

    fn operand(
        &self,
        storage: Storage<'_>,
        side: RawSide,
        hint: CUmemLocation,
    ) -> CUmemcpy3DOperand {
        let mut operand = CUmemcpy3DOperand::default();
        if let Storage::Array(array, [x, y, z]) = storage {
            operand.type_ = sys::CU_MEMCPY_OPERAND_TYPE_ARRAY;
            operand.op.array.array = array.handle.get();
            operand.op.array.offset = sys::CUoffset3D { x, y, z };
        } else {
            operand.type_ = sys::CU_MEMCPY_OPERAND_TYPE_POINTER;
            operand.op.ptr.ptr = side.address();
            operand.op.ptr.rowLength = side.pitch / self.unit();
            operand.op.ptr.layerHeight = side.layer_rows;
            operand.op.ptr.locHint = hint;
        }
        operand
    }
}

/// Whether the driver has the `_v2` batch calls, which drop the parameter for a failed copy's index.
fn has_second_abi(driver: &Driver) -> bool {
    driver.version() >= Version::new(13, 0)
}

/// # Safety
///
/// See the module's documentation.
pub(super) unsafe fn one(q: &Enqueue<'_>, entry: &Entry<'_>) -> Result<()> {
    let mut attributes = entry.attributes;
    // SAFETY: the caller's promise.
    q.call_once(|driver, stream| unsafe {
        match entry.linear() {
            Some((to, from, bytes)) => {
                driver.memcpy_with_attributes_async(to, from, bytes, &mut attributes, stream)
            }
            None => driver.memcpy_3d_with_attributes_async(&mut entry.operation(), 0, stream),
        }
    })
}

/// # Safety
///
/// See the module's documentation.
pub(super) unsafe fn each(q: &Enqueue<'_>, entries: &[Entry<'_>]) -> Result<()> {
    entries.iter().try_for_each(|entry| {
        // SAFETY: the caller's promise.
        entry.copy.route(true).call(q, |driver, stream| unsafe {
            match entry.linear() {
                Some((to, from, bytes)) => driver.memcpy_async(to, from, bytes, stream),
                None => driver.memcpy_3d_async(&entry.copy.raw_3d(), stream),
            }
        })
    })
}

/// # Safety
///
/// See the module's documentation.
pub(super) unsafe fn all(q: &Enqueue<'_>, entries: &[Entry<'_>]) -> Result<()> {
    let (count, mut failed) = (entries.len(), 0);
    let linear: Option<(Vec<_>, Vec<_>, Vec<_>)> = entries.iter().map(Entry::linear).collect();
    let Some((mut to, mut from, mut sizes)) = linear else {
        let mut list: Vec<_> = entries.iter().map(Entry::operation).collect();
        // SAFETY: the caller's promise, and the list has `count` copies.
        return q.call_once(|driver, stream| unsafe {
            match has_second_abi(driver) {
                true => driver.memcpy_3d_batch_async_v2(count, list.as_mut_ptr(), 0, stream),
                false => {
                    driver.memcpy_3d_batch_async(count, list.as_mut_ptr(), &mut failed, 0, stream)
                }
            }
        });
    };
    // Each set of attributes holds from its first copy until the next set's.
    let (mut firsts, mut sets): (Vec<_>, Vec<_>) = (0..count)
        .filter(|&index| index == 0 || entries[index].chosen != entries[index - 1].chosen)
        .map(|index| (index, entries[index].attributes))
        .unzip();
    let (to, from, sizes) = (to.as_mut_ptr(), from.as_mut_ptr(), sizes.as_mut_ptr());
    let (runs, firsts, sets) = (sets.len(), firsts.as_mut_ptr(), sets.as_mut_ptr());
    // SAFETY: the caller's promise; three lists have `count` entries and two have `runs`.
    q.call_once(|driver, stream| unsafe {
        match has_second_abi(driver) {
            true => {
                driver.memcpy_batch_async_v2(to, from, sizes, count, sets, firsts, runs, stream)
            }
            false => driver.memcpy_batch_async(
                to,
                from,
                sizes,
                count,
                sets,
                firsts,
                runs,
                &mut failed,
                stream,
            ),
        }
    })
}
