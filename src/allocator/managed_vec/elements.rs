//! The operations of `Vec` on elements.

use super::ManagedVec;
use crate::{Error, ErrorKind, Result};
use bytemuck::Pod;
use std::ops::{Bound, RangeBounds};

impl<T: Pod> ManagedVec<T> {
    /// Adds an element at the end.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) -> Result<()> {
        self.reserve(1)?;
        let len = self.len;
        self.slots()?[len] = value;
        self.len += 1;
        Ok(())
    }

    /// Removes the last element and returns it, if there is one.
    #[inline]
    pub fn pop(&mut self) -> Result<Option<T>> {
        let last = self.write()?.last().copied();
        self.len -= usize::from(last.is_some());
        Ok(last)
    }

    /// The element at `index`, or [`OutOfBounds`](ErrorKind::OutOfBounds). For many, use
    /// [`read`](Self::read).
    pub fn get(&self, index: usize) -> Result<T> {
        self.check_index(index, false)?;
        self.view().slice(index..=index).with_read(|one| one[0])
    }

    /// Replaces the element at `index`, or gives [`OutOfBounds`](ErrorKind::OutOfBounds).
    #[inline]
    pub fn set(&mut self, index: usize, value: T) -> Result<()> {
        self.check_index(index, false)?;
        self.write()?[index] = value;
        Ok(())
    }

    /// Puts an element at `index`, which may be the length, and moves the later ones up.
    #[track_caller]
    pub fn insert(&mut self, index: usize, value: T) -> Result<()> {
        self.check_index(index, true)?;
        self.reserve(1)?;
        let len = self.len;
        let slots = self.slots()?;
        slots.copy_within(index..len, index + 1);
        slots[index] = value;
        self.len += 1;
        Ok(())
    }

    /// Takes out the element at `index`, and moves the later ones down.
    pub fn remove(&mut self, index: usize) -> Result<T> {
        self.check_index(index, false)?;
        let elements = self.write()?;
        let removed = elements[index];
        elements.copy_within(index + 1.., index);
        self.len -= 1;
        Ok(removed)
    }

    /// Takes out the element at `index`, and puts the last one in its place.
    pub fn swap_remove(&mut self, index: usize) -> Result<T> {
        self.check_index(index, false)?;
        let elements = self.write()?;
        let last = elements[elements.len() - 1];
        let removed = std::mem::replace(&mut elements[index], last);
        self.len -= 1;
        Ok(removed)
    }

    /// Takes out the elements in `range`, and moves the later ones down.
    pub fn drain(&mut self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        let count = self.view_mut().try_slice(bounds)?.len();
        let start = self.len
            - self
                .view_mut()
                .try_slice((bounds.0, Bound::Unbounded))?
                .len();
        let elements = self.write()?;
        let removed = elements[start..start + count].to_vec();
        elements.copy_within(start + count.., start);
        self.len -= count;
        Ok(removed)
    }

    /// Keeps the elements for which `keep` is true, in their order.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) -> Result<()> {
        let elements = self.write()?;
        let mut kept = 0;
        for index in 0..elements.len() {
            if keep(&elements[index]) {
                elements.swap(kept, index);
                kept += 1;
            }
        }
        self.len = kept;
        Ok(())
    }

    /// Removes each element that equals the one before it.
    pub fn dedup(&mut self) -> Result<()>
    where
        T: PartialEq,
    {
        let mut previous = None;
        self.retain(|&value| previous.replace(value) != Some(value))
    }

    /// Keeps at most the first `len` elements. It does not wait.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Removes all the elements, and keeps the capacity. It does not wait.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Sets the length, and gives new elements the value `value`.
    #[track_caller]
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        let old = self.len;
        if len > old {
            self.reserve(len - old)?;
            self.slots()?[old..len].fill(value);
        }
        self.len = len;
        Ok(())
    }

    /// Adds a copy of `values` at the end.
    #[track_caller]
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.reserve(values.len())?;
        let len = self.len;
        self.slots()?[len..][..values.len()].copy_from_slice(values);
        self.len += values.len();
        Ok(())
    }

    /// Adds the items of `values` at the end; after an error, none of them.
    #[track_caller]
    pub fn extend(&mut self, values: impl IntoIterator<Item = T>) -> Result<()> {
        let (values, len) = (values.into_iter(), self.len);
        self.reserve(values.size_hint().0)?;
        for value in values {
            self.push(value).inspect_err(|_| self.len = len)?;
        }
        Ok(())
    }

    /// Moves all the elements of `other` to the end.
    #[track_caller]
    pub fn append(&mut self, other: &mut Self) -> Result<()> {
        self.extend_from_slice(other.write()?)?;
        other.clear();
        Ok(())
    }

    /// Moves the elements from `index` on to a new vector, with the same allocator and attachment.
    #[track_caller]
    pub fn split_off(&mut self, index: usize) -> Result<Self> {
        self.check_index(index, true)?;
        let mut tail = Self::from_source(self.source.clone(), self.len - index)?;
        tail.extend_from_slice(&self.write()?[index..])?;
        self.len = index;
        Ok(tail)
    }

    /// A copy of the vector, with the same allocator and attachment.
    #[track_caller]
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::from_source(self.source.clone(), self.len)?;
        self.with_read(|elements| copy.extend_from_slice(elements))??;
        Ok(copy)
    }

    /// The elements, as [`read`](Self::read) lends them.
    pub fn iter(&self) -> Result<std::slice::Iter<'_, T>> {
        self.read().map(<[T]>::iter)
    }

    /// The elements, as [`write`](Self::write) lends them.
    pub fn iter_mut(&mut self) -> Result<std::slice::IterMut<'_, T>> {
        self.write().map(<[T]>::iter_mut)
    }

    /// A copy of the elements in ordinary memory.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.with_read(<[T]>::to_vec)
    }

    #[inline]
    fn check_index(&self, index: usize, may_be_end: bool) -> Result<()> {
        if index < self.len || (may_be_end && index == self.len) {
            return Ok(());
        }
        let message = format!("index {index} is outside a vector of {} elements", self.len);
        Err(Error::new(ErrorKind::OutOfBounds, message))
    }
}
