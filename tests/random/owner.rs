//! Owners and views of every kind of memory, behind types that a step can choose among.

use crate::model::Cell;
use crate::support::MIB;
use cudamem::allocator::{AttachTo, ManagedVec};
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::pinned::Registration;
use cudamem::memory::stream_ops::Flag;
use cudamem::memory::virtual_memory::{Contents, GrowableBuffer, Mapping};
use cudamem::memory::{Buffer, Kind, Managed, OnDevice, Pinned, View, ViewMut, async_ops};
use cudamem::{Rejected, Result, Stream};
use std::sync::Arc;

pub enum Reading<'a> {
    Device(View<'a, u32>),
    Pinned(View<'a, u32, Pinned>),
    Managed(View<'a, u32, Managed>),
}

pub enum Writing<'a> {
    Device(ViewMut<'a, u32>),
    Pinned(ViewMut<'a, u32, Pinned>),
    Managed(ViewMut<'a, u32, Managed>),
}

/// Evaluates `$body` with `$view` as what a [`Reading`] or [`Writing`] holds.
macro_rules! typed {
    ($enum:ident($view:pat) = $value:expr => $body:expr) => {
        match $value {
            $enum::Device($view) => $body,
            $enum::Pinned($view) => $body,
            $enum::Managed($view) => $body,
        }
    };
}
pub(crate) use typed;

pub trait AnyKind: Kind + Sized {
    fn reading(view: View<'_, u32, Self>) -> Reading<'_>;
    fn writing(view: ViewMut<'_, u32, Self>) -> Writing<'_>;

    fn attach(_: &mut Buffer<u32, Self>, _: Attachment, _: &Stream) -> Option<Result<()>> {
        None
    }
}

macro_rules! kinds {
    ($($kind:ty: $variant:ident { $($more:item)? })*) => {$(
        impl AnyKind for $kind {
            fn reading(view: View<'_, u32, Self>) -> Reading<'_> {
                Reading::$variant(view)
            }

            fn writing(view: ViewMut<'_, u32, Self>) -> Writing<'_> {
                Writing::$variant(view)
            }

            $($more)?
        }
    )*};
}

kinds! {
    OnDevice: Device {}
    Pinned: Pinned {}
    Managed: Managed {
        fn attach(buffer: &mut Buffer<u32, Self>, to: Attachment, on: &Stream) -> Option<Result<()>> {
            Some(managed::attach(buffer, to, on))
        }
    }
}

impl Reading<'_> {
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        typed!(Self(view) = self => AnyKind::reading(view.slice(range)))
    }
}

impl<'a> Writing<'a> {
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        typed!(Self(view) = self => AnyKind::writing(view.slice(range)))
    }

    pub fn split_at(self, middle: usize) -> [Self; 2] {
        typed!(Self(view) = self => <[_; 2]>::from(view.split_at(middle)).map(AnyKind::writing))
    }

    pub fn into_reading(self) -> Reading<'a> {
        typed!(Self(view) = self => AnyKind::reading(view.into()))
    }
}

pub type Owned = Box<dyn Owner>;

/// Whatever lends views. A method gives `None` where this owner has no such call.
pub trait Lender: Send + Sync {
    fn reading(&self) -> Reading<'_>;
    fn writing(&mut self) -> Option<Writing<'_>>;
}

pub trait Owner: Lender {
    /// Frees with the call that reports errors.
    fn free(self: Box<Self>, _on: Option<&Stream>) -> Result<(), Rejected<Owned>> {
        Ok(())
    }

    fn attach(&mut self, _to: Attachment, _on: &Arc<Stream>) -> Option<Result<()>> {
        None
    }

    /// Suspends and resumes the owner, with its contents.
    fn sleep(&mut self) -> Option<Result<()>> {
        None
    }

    /// The elements from `index` on, which this owner gives up.
    fn split_off(&mut self, _index: usize) -> Option<Result<Owned>> {
        None
    }

    fn duplicate(&self, _on: &Stream) -> Option<Result<Owned>> {
        None
    }

    /// Makes flags of the elements, and has each of `writers` write one. Other owners just end.
    fn into_flags(self: Box<Self>, _writers: [&Stream; 2]) -> Result<Option<Box<dyn Send>>> {
        Ok(None)
    }

    /// Also says what the new elements hold.
    fn resize(&mut self, _len: usize, _value: u32) -> Option<Result<Cell>> {
        None
    }
}

macro_rules! lenders {
    ($([$($kind:ident)?] $owner:ty),*) => {$(
        impl<$($kind: AnyKind)?> Lender for $owner {
            fn reading(&self) -> Reading<'_> {
                AnyKind::reading(self.view())
            }

            fn writing(&mut self) -> Option<Writing<'_>> {
                Some(AnyKind::writing(self.view_mut()))
            }
        }
    )*};
}

lenders!(
    [K] Buffer<u32, K>, [K] GrowableBuffer<u32, K>, [] Mapping<u32>, [] Registration<u32>,
    [] ManagedVec<u32>
);

impl Lender for Reading<'_> {
    fn reading(&self) -> Reading<'_> {
        typed!(Self(view) = self => AnyKind::reading(*view))
    }

    fn writing(&mut self) -> Option<Writing<'_>> {
        None
    }
}

impl Lender for Writing<'_> {
    fn reading(&self) -> Reading<'_> {
        typed!(Self(view) = self => AnyKind::reading(view.as_view()))
    }

    fn writing(&mut self) -> Option<Writing<'_>> {
        Some(typed!(Self(view) = self => AnyKind::writing(view.reborrow())))
    }
}

fn boxed<T: Owner + 'static>(rejected: Rejected<T>) -> Rejected<Owned> {
    let (owner, error) = rejected.into_parts();
    Rejected::new(Box::new(owner), error)
}

impl<K: AnyKind> Owner for Buffer<u32, K> {
    fn free(self: Box<Self>, on: Option<&Stream>) -> Result<(), Rejected<Owned>> {
        match on {
            Some(stream) => async_ops::free(*self, stream).map_err(boxed),
            None => Buffer::free(*self).map_err(boxed),
        }
    }

    fn attach(&mut self, to: Attachment, on: &Arc<Stream>) -> Option<Result<()>> {
        K::attach(self, to, on)
    }

    fn split_off(&mut self, index: usize) -> Option<Result<Owned>> {
        Some(Buffer::split_off(self, index).map(|tail| Box::new(tail) as Owned))
    }

    fn duplicate(&self, on: &Stream) -> Option<Result<Owned>> {
        (self.size_bytes() < MIB).then(|| self.try_clone(on).map(|copy| Box::new(copy) as Owned))
    }

    fn into_flags(self: Box<Self>, writers: [&Stream; 2]) -> Result<Option<Box<dyn Send>>> {
        // Work on a flag waits for no other, so it would race with a graph that has the buffer.
        if self.is_held()
            || matches!(self.reading(), Reading::Managed(_))
            || !(1..=256).contains(&self.len())
        {
            return Ok(None);
        }
        let flags = Flag::from_buffer(*self)?;
        (writers.iter().zip(&flags)).try_for_each(|(on, flag)| on.write_value(flag, 0xf1a6))?;
        Ok(Some(Box::new(flags)))
    }
}

impl<K: AnyKind> Owner for GrowableBuffer<u32, K> {
    fn sleep(&mut self) -> Option<Result<()>> {
        let buffer = (self as &mut dyn std::any::Any).downcast_mut::<GrowableBuffer<u32>>()?;
        let suspended = buffer.suspend(Contents::Saved);
        Some(suspended.and(buffer.resume()))
    }

    fn resize(&mut self, len: usize, _: u32) -> Option<Result<Cell>> {
        let resized = match len < self.len() {
            true => self.truncate(len),
            false => self.grow_to(len),
        };
        let zeroed = matches!(self.reading(), Reading::Pinned(_));
        Some(resized.map(|()| zeroed.then_some(0)))
    }
}

impl Owner for Mapping<u32> {
    fn free(self: Box<Self>, _: Option<&Stream>) -> Result<(), Rejected<Owned>> {
        self.unmap().map_err(boxed)
    }
}

impl Owner for Registration<u32> {
    fn free(self: Box<Self>, _: Option<&Stream>) -> Result<(), Rejected<Owned>> {
        self.into_vec().map(drop).map_err(boxed)
    }
}

impl Owner for ManagedVec<u32> {
    fn attach(&mut self, to: Attachment, on: &Arc<Stream>) -> Option<Result<()>> {
        // An empty vector might allocate, and so move.
        (self.capacity() != 0).then(|| {
            self.attach(match to {
                Attachment::Global => AttachTo::Global,
                Attachment::Host => AttachTo::Host,
                _ => AttachTo::Stream(on.clone()),
            })
        })
    }

    fn resize(&mut self, len: usize, value: u32) -> Option<Result<Cell>> {
        let resized = match len == self.len() {
            true => self.shrink_to_fit(),
            false => self.resize(len, value),
        };
        Some(resized.map(|()| Some(value)))
    }
}
