//! One owner for an application's allocators, and the contexts that bind it to a stream.

use super::{SubAllocator, SubAllocatorOptions};
use crate::memory::{Allocator, Buffer, Kind, Pinned};
use crate::{AsContext, Context, Result, Stream};
use bytemuck::Pod;
use std::{any::Any, fmt};

/// How to create a [`MemoryService`]: the limit, growth and preallocation of each allocator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ServiceOptions {
    device: SubAllocatorOptions,
    host: SubAllocatorOptions,
}

impl ServiceOptions {
    /// The sub-allocator's defaults for both.
    pub fn new() -> Self {
        Self::default()
    }

    /// The options for device memory.
    pub fn device(mut self, options: SubAllocatorOptions) -> Self {
        self.device = options;
        self
    }

    /// The options for pinned host memory.
    pub fn host(mut self, options: SubAllocatorOptions) -> Self {
        self.host = options;
        self
    }
}

/// Owns an application's device and pinned allocators for one GPU. Share it by reference.
///
/// [`bind`](Self::bind) pairs it with a stream, to pass around in place of that stream. Buffers keep
/// their allocator alive, so they may outlive both the context and the service.
///
/// Its calls, those of its contexts and dropping it [fail](SubAllocator#errors) and
/// [wait](SubAllocator#waiting) as its allocators do. A context here is a stream with allocators, and no CUDA
/// [`Context`].
///
/// ```
/// use cudamem::allocator::{MemoryService, ServiceOptions};
/// # let device = cudamem::Driver::from_env()?.device(0)?;
/// # let stream = device.stream()?;
/// let service = MemoryService::new(&device, &ServiceOptions::new())?;
/// let context = service.bind(&stream);
/// let mut host = context.host_buffer::<f32>(256)?;
/// host.write()?.fill(1.0);
/// let mut data = context.device_buffer::<f32>(256)?;
/// context.stream().copy(&mut data, &host)?;
/// assert_eq!(stream.to_vec(&data)?, [1.0; 256]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
pub struct MemoryService<D = SubAllocator, H = SubAllocator<Pinned>> {
    device: D,
    host: H,
}

impl MemoryService {
    /// A service with two sub-allocators, for the context's device.
    pub fn new(context: &impl AsContext, options: &ServiceOptions) -> Result<Self> {
        Ok(Self::from_allocators(
            SubAllocator::new(context, &options.device)?,
            SubAllocator::pinned(context, &options.host)?,
        ))
    }

    /// Trims both allocators, as [`SubAllocator::trim`] does. The second is trimmed even if the first fails.
    pub fn trim(&self) -> Result<()> {
        self.device.trim().and(self.host.trim()).map(drop)
    }
}

impl<D: Allocator + Clone, H: Allocator<Pinned> + Clone> MemoryService<D, H> {
    /// A service with other allocators, such as ones with adaptors. Each buffer gets a clone; to choose
    /// at run time, pass an `Arc<dyn Allocator>`.
    pub fn from_allocators(device: D, host: H) -> Self {
        Self { device, host }
    }

    /// The allocator of device memory.
    pub fn device_allocator(&self) -> &D {
        &self.device
    }

    /// The allocator of pinned memory.
    pub fn host_allocator(&self) -> &H {
        &self.host
    }

    /// A context that allocates in the order of `stream`. It makes no driver call.
    #[inline]
    pub fn bind<'a>(&'a self, stream: &'a Stream) -> FullContext<'a, D, H> {
        FullContext {
            service: self,
            stream,
        }
    }
}

/// A stream with the right to allocate device memory; from [`FullContext::device`].
///
/// Allocating fails and waits as the [service's](MemoryService) allocator does.
pub struct DeviceContext<'a, D = SubAllocator> {
    allocator: &'a D,
    stream: &'a Stream,
}

/// A stream with the right to allocate pinned memory; from [`FullContext::host`].
///
/// Allocating fails and waits as the [service's](MemoryService) allocator does.
pub struct HostContext<'a, H = SubAllocator<Pinned>> {
    allocator: &'a H,
    stream: &'a Stream,
}

/// A stream with the right to allocate device and pinned memory; from [`MemoryService::bind`].
///
/// Allocating fails and waits as the [service's](MemoryService) allocator does.
pub struct FullContext<'a, D = SubAllocator, H = SubAllocator<Pinned>> {
    service: &'a MemoryService<D, H>,
    stream: &'a Stream,
}

macro_rules! contexts {
    ($($context:ident<$($allocator:ident),*>),*) => {$(
        impl<'a, $($allocator),*> $context<'a, $($allocator),*> {
            /// The stream that the context is bound to.
            #[inline]
            pub fn stream(self) -> &'a Stream {
                self.stream
            }

            /// The same allocators, bound to another stream.
            #[inline]
            #[must_use]
            pub fn with_stream(self, stream: &'a Stream) -> Self {
                Self { stream, ..self }
            }
        }

        impl<$($allocator),*> Clone for $context<'_, $($allocator),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($allocator),*> Copy for $context<'_, $($allocator),*> {}

        impl<$($allocator),*> AsContext for $context<'_, $($allocator),*> {
            fn as_context(&self) -> Result<&Context> {
                Ok(self.stream.context())
            }
        }

        impl<$($allocator),*> fmt::Debug for $context<'_, $($allocator),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($context))
                    .field("stream", self.stream)
                    .finish_non_exhaustive()
            }
        }
    )*};
}

contexts!(DeviceContext<D>, HostContext<H>, FullContext<D, H>);

impl<D: Allocator + Clone> DeviceContext<'_, D> {
    /// Allocates `len` elements of device memory, with unspecified contents.
    #[inline]
    #[track_caller]
    pub fn device_buffer<T: Pod>(self, len: usize) -> Result<Buffer<T>> {
        allocate(self.allocator, self.stream, len)
    }
}

impl<H: Allocator<Pinned> + Clone> HostContext<'_, H> {
    /// Allocates `len` elements of pinned memory, with unspecified contents.
    #[inline]
    #[track_caller]
    pub fn host_buffer<T: Pod>(self, len: usize) -> Result<Buffer<T, Pinned>> {
        allocate(self.allocator, self.stream, len)
    }
}

impl<'a, D: Allocator + Clone, H: Allocator<Pinned> + Clone> FullContext<'a, D, H> {
    /// The part that allocates device memory; `into()` gives it too.
    #[inline]
    pub fn device(self) -> DeviceContext<'a, D> {
        self.into()
    }

    /// The part that allocates pinned memory; `into()` gives it too.
    #[inline]
    pub fn host(self) -> HostContext<'a, H> {
        self.into()
    }

    /// See [`DeviceContext::device_buffer`].
    #[inline]
    #[track_caller]
    pub fn device_buffer<T: Pod>(self, len: usize) -> Result<Buffer<T>> {
        self.device().device_buffer(len)
    }

    /// See [`HostContext::host_buffer`].
    #[inline]
    #[track_caller]
    pub fn host_buffer<T: Pod>(self, len: usize) -> Result<Buffer<T, Pinned>> {
        self.host().host_buffer(len)
    }
}

impl<'a, D, H> From<FullContext<'a, D, H>> for DeviceContext<'a, D> {
    #[inline]
    fn from(FullContext { service, stream }: FullContext<'a, D, H>) -> Self {
        let allocator = &service.device;
        Self { allocator, stream }
    }
}

impl<'a, D, H> From<FullContext<'a, D, H>> for HostContext<'a, H> {
    #[inline]
    fn from(FullContext { service, stream }: FullContext<'a, D, H>) -> Self {
        let allocator = &service.host;
        Self { allocator, stream }
    }
}

#[inline]
#[track_caller]
fn allocate<T: Pod, K: Kind>(
    allocator: &(impl Allocator<K> + Clone),
    stream: &Stream,
    len: usize,
) -> Result<Buffer<T, K>> {
    // `SubAllocator::alloc` spreads its buffers over several reference counts. With a clone for each buffer,
    // all threads would contend for one.
    match (allocator as &dyn Any).downcast_ref::<SubAllocator<K>>() {
        Some(allocator) => allocator.alloc(stream, len),
        None => Buffer::new_in(allocator.clone(), stream, len),
    }
}
