//! One use of memory: which bytes, and in what way.

use super::RecordRef;
use crate::driver::Declaration;
use std::ops::Range;

/// What queued work does with some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Gives every byte a value.
    Write,
    /// Writes some bytes, and may rely on the others.
    Update,
    /// A read by the driver's copy, which can also reach managed memory attached to the host.
    CopyFrom,
    /// A write of every byte by the driver's copy.
    CopyTo,
    /// A write of only some bytes by the driver's copy.
    CopyUpdate,
    /// Needs the memory to exist, and ordering like a read, but not its contents.
    Keep,
}

impl Access {
    #[inline]
    pub(crate) fn writes(self) -> bool {
        matches!(
            self,
            Self::Write | Self::Update | Self::CopyTo | Self::CopyUpdate
        )
    }

    #[inline]
    pub(crate) fn is_copy(self) -> bool {
        matches!(self, Self::CopyFrom | Self::CopyTo | Self::CopyUpdate)
    }

    /// What this counts as if the work may not have been queued in full.
    pub(crate) fn in_part(self) -> Self {
        match self {
            Self::Write => Self::Update,
            Self::CopyTo => Self::CopyUpdate,
            other => other,
        }
    }

    pub(crate) fn needs_contents(self) -> bool {
        matches!(
            self,
            Self::Read | Self::Update | Self::CopyFrom | Self::CopyUpdate
        )
    }
}

/// Some bytes of one piece of memory: a view without its types.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) memory: &'a RecordRef,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
    /// False if the user orders this memory by hand.
    pub(crate) tracked: bool,
}

impl<'a> Region<'a> {
    #[inline]
    pub(crate) fn new(memory: &'a RecordRef, offset: usize, bytes: usize) -> Self {
        Self {
            memory,
            offset,
            bytes,
            tracked: true,
        }
    }

    /// The caller has checked the bounds.
    #[inline]
    pub(crate) fn part(self, offset: usize, bytes: usize) -> Self {
        debug_assert!(offset + bytes <= self.bytes);
        Self {
            offset: self.offset + offset,
            bytes,
            ..self
        }
    }

    #[inline]
    pub(crate) fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes
    }

    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.memory
            .extent()
            .address
            .wrapping_add(self.offset as u64)
    }

    /// Tells the simulator that a call may touch these bytes.
    #[cold]
    pub(crate) fn declare(self, declaration: &Declaration, access: Access) {
        // Arrays and other objects have a made-up extent at address 0, as has a module's code.
        if self.memory.extent().address == 0 && (self.offset < 4096 || access == Access::Keep) {
            if access != Access::Keep {
                declaration.add_array(access.writes());
            }
            return;
        }
        declaration.add_addresses(self.address(), self.bytes, access.writes());
        if self.memory.is_on_host() {
            declaration.add_addresses(self.host().addr() as u64, self.bytes, access.writes());
        }
    }

    /// Null if the host cannot reach the memory.
    #[inline]
    pub(crate) fn host(&self) -> *mut u8 {
        match self.memory.extent().host {
            0 => std::ptr::null_mut(),
            host => std::ptr::with_exposed_provenance_mut(host + self.offset),
        }
    }
}
