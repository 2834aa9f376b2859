//! Turns the C arguments of a driver call into what its implementation asks for.

use super::prelude::*;
use std::ffi::CStr;

/// A type in which an implementation may take the C argument `Raw`: the type itself, a [`Pointer`],
/// or a `u64` for a handle or an address.
pub(crate) trait Argument<Raw> {
    /// # Safety
    ///
    /// `raw` must be an argument of a call that keeps the C function's contract, and the result must
    /// go only to that function's implementation.
    unsafe fn from_raw(raw: Raw) -> Self;
}

impl<T> Argument<T> for T {
    unsafe fn from_raw(raw: T) -> Self {
        raw
    }
}

impl<T> Argument<*mut T> for u64 {
    unsafe fn from_raw(raw: *mut T) -> Self {
        raw.expose_provenance() as u64
    }
}

impl<T> Argument<*const T> for u64 {
    unsafe fn from_raw(raw: *const T) -> Self {
        raw.expose_provenance() as u64
    }
}

impl<T> Argument<*mut T> for Pointer<T> {
    unsafe fn from_raw(raw: *mut T) -> Self {
        Self(raw)
    }
}

impl<T> Argument<*const T> for Pointer<T> {
    unsafe fn from_raw(raw: *const T) -> Self {
        Self(raw.cast_mut())
    }
}

/// The C form of a handle or an address.
pub(crate) fn handle<T>(value: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(value as usize)
}

/// A caller's pointer, which is null or good for whatever the C function does with it.
///
/// An implementation must do no more than that with it. Null gives `INVALID_VALUE`.
pub(crate) struct Pointer<T>(*mut T);

impl<T> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

impl<T> Pointer<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a number that is passed as a pointer.
    pub fn address(self) -> usize {
        self.0.addr()
    }

    /// For an output, before the call has any effect.
    pub fn check(self) -> Outcome {
        require(!self.is_null())
    }

    pub fn cast<U>(self) -> Pointer<U> {
        Pointer(self.0.cast())
    }

    /// An element of an array.
    pub fn at(self, index: usize) -> Self {
        if self.is_null() {
            self
        } else {
            Self(self.0.wrapping_add(index))
        }
    }

    pub fn write(self, value: T) -> Outcome {
        self.check()?;
        // SAFETY: the C contract makes an output writable.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

impl<T: Copy> Pointer<T> {
    /// For a result that the caller may leave out.
    pub fn write_if_wanted(self, value: T) -> Outcome {
        if self.is_null() {
            Ok(())
        } else {
            self.write(value)
        }
    }

    pub fn read(self) -> Outcome<T> {
        self.check()?;
        // SAFETY: the C contract makes an input readable.
        Ok(unsafe { self.0.read_unaligned() })
    }

    pub fn read_many(self, count: usize) -> Outcome<Vec<T>> {
        (0..count).map(|index| self.at(index).read()).collect()
    }
}

impl<T> Pointer<*mut T> {
    /// The pointer that this one points to.
    pub fn follow(self) -> Outcome<Pointer<T>> {
        self.read().map(Pointer)
    }
}

impl Pointer<c_char> {
    pub fn read_text(self) -> Outcome<String> {
        self.check()?;
        // SAFETY: the C contract ends a string with a zero.
        Ok(unsafe { CStr::from_ptr(self.0) }
            .to_string_lossy()
            .into_owned())
    }

    /// Writes as much of `text` as fits, then a zero, and returns the length written.
    pub fn write_text(self, text: &str, capacity: usize) -> Outcome<usize> {
        require(capacity > 0)?;
        let length = text.len().min(capacity - 1);
        for (index, byte) in text.bytes().take(length).chain([0]).enumerate() {
            self.at(index).write(byte as c_char)?;
        }
        Ok(length)
    }
}
