//! Who may touch a piece of memory.

/// Who may touch some memory: [`OnDevice`], [`Pinned`] or [`Managed`]. It is the `K` of buffers and views, and
/// says nothing about how the memory is freed. Other crates cannot implement it.
pub trait Kind: sealed::Kind + Send + Sync + 'static {}

/// A kind of memory that the host can borrow as a slice, with [`read`](super::Buffer::read) and
/// [`write`](super::Buffer::write).
pub trait HostKind: Kind {}

/// Memory that only the GPU can touch.
#[derive(Clone, Copy, Debug)]
pub enum OnDevice {}

/// Page-locked host memory, which the GPU reaches over its link.
#[derive(Clone, Copy, Debug)]
pub enum Pinned {}

/// Memory that the driver moves to whichever processor touches it.
#[derive(Clone, Copy, Debug)]
pub enum Managed {}

impl Kind for OnDevice {}
impl Kind for Pinned {}
impl Kind for Managed {}
impl HostKind for Pinned {}
impl HostKind for Managed {}

pub(crate) use sealed::Class;

mod sealed {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Class {
        Device,
        Pinned,
        Managed,
    }

    pub trait Kind {
        const CLASS: Class;
    }

    impl Kind for super::OnDevice {
        const CLASS: Class = Class::Device;
    }

    impl Kind for super::Pinned {
        const CLASS: Class = Class::Pinned;
    }

    impl Kind for super::Managed {
        const CLASS: Class = Class::Managed;
    }
}
