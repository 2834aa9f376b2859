//! Nodes that run Rust code.

use super::Work;
use super::work::Raw;
use crate::driver::process::run_callback;
use crate::memory::{Pinned, View, ViewMut};
use crate::sys::{self, c_void};
use crate::track::{Access, GraphHold, Held, Region};
use crate::{Error, ErrorKind, Result};
use bytemuck::Pod;
use std::ptr::{NonNull, slice_from_raw_parts_mut};
use std::sync::{Arc, Mutex, PoisonError};

/// A host node's closure. Clones of the graph share it and may run at once, hence the lock. That is outside the
/// crate's lock order (`sync::rank`), because user code runs while it is held.
pub(super) struct HostCall(Mutex<Box<dyn FnMut() + Send>>);

impl HostCall {
    /// The driver may use the result for as long as `self` lives.
    pub(super) fn to_raw(&self) -> sys::CUDA_HOST_NODE_PARAMS {
        unsafe extern "C" fn run(call: *mut c_void) {
            // SAFETY: each graph with the node keeps the call until its launches are complete.
            let HostCall(function) = unsafe { &*call.cast::<HostCall>() };
            run_callback(|| function.lock().unwrap_or_else(PoisonError::into_inner)());
        }
        sys::CUDA_HOST_NODE_PARAMS {
            fn_: Some(run),
            userData: std::ptr::from_ref(self).cast_mut().cast(),
        }
    }
}

impl<'a> Work<'a> {
    /// Runs `function` at each launch, under the rules of [`Stream::host_function`](crate::Stream::host_function).
    ///
    /// The last graph or executable with the node drops it, and first **waits** for its launches.
    #[doc(alias = "cuGraphAddHostNode")]
    pub fn host(function: impl FnMut() + Send + 'static) -> Self {
        Self::without_memory(Raw::Host(Arc::new(HostCall(Mutex::new(Box::new(
            function,
        ))))))
    }

    /// As [`host`](Self::host), for a function that reads pinned memory. The node is ordered as a copy
    /// from `view` would be.
    ///
    /// Memory that lends the host no slices gives [`Unreachable`](ErrorKind::Unreachable), a view that is
    /// untracked or of borrowed memory gives [`InvalidArgument`](ErrorKind::InvalidArgument), and a host
    /// address that does not suit `T` gives [`Misaligned`](ErrorKind::Misaligned).
    ///
    /// ```
    /// use cudamem::memory::{graph::{Graph, Loan, Work}, pinned};
    ///
    /// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
    /// let (mut values, mut graph) = (pinned::alloc::<u32>(&stream, 4)?, Graph::new(&stream)?);
    /// let (sender, sums) = std::sync::mpsc::channel();
    /// graph.add(&[], Work::fill(&mut values, 5)?)?;
    /// graph.add(&[], Work::host_read(&values, move |values| _ = sender.send(values.iter().sum::<u32>()))?)?;
    /// graph.instantiate()?.replay(&stream, [Loan::write(&mut values)])?;
    /// stream.synchronize()?;
    /// assert_eq!(sums.try_recv(), Ok(20));
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn host_read<T: Pod>(
        view: impl Into<View<'a, T, Pinned>>,
        mut function: impl FnMut(&[T]) + Send + 'static,
    ) -> Result<Self> {
        let view = view.into();
        Self::host_with((view.region, view.len()), Access::Read, move |elements| {
            // SAFETY: the elements are initialised, and every write of them is ordered with the node.
            function(unsafe { &*elements })
        })
    }

    /// As [`host`](Self::host), for a function that may change pinned memory. The node is ordered as a
    /// kernel that writes `view` would be. It fails as [`host_read`](Self::host_read) does.
    pub fn host_write<T: Pod>(
        view: impl Into<ViewMut<'a, T, Pinned>>,
        mut function: impl FnMut(&mut [T]) + Send + 'static,
    ) -> Result<Self> {
        let view = view.into();
        Self::host_with((view.region, view.len()), Access::Update, move |elements| {
            // SAFETY: the elements are initialised, and every other use of them is ordered with the node.
            function(unsafe { &mut *elements })
        })
    }

    /// `function` gets the elements, which are alive and aligned.
    fn host_with<T: Pod>(
        (region, len): (Region<'a>, usize),
        access: Access,
        mut function: impl FnMut(*mut [T]) + Send + 'static,
    ) -> Result<Self> {
        if region.bytes == 0 {
            return Ok(Self::host(move || {
                function(slice_from_raw_parts_mut(NonNull::dangling().as_ptr(), len))
            }));
        }
        region.memory.check_borrowable()?;
        if !region.tracked {
            return Err(Error::invalid(
                "a host node gets a slice only of a view that is tracked",
            ));
        }
        if !region.host().cast::<T>().is_aligned() {
            return Err(Error::new(
                ErrorKind::Misaligned,
                "the view's host address does not suit its elements",
            ));
        }
        let held = Held::by(region, GraphHold::new)?;
        let mut work = Self::host(move || {
            function(slice_from_raw_parts_mut(held.region().host().cast(), len))
        });
        work.uses.push((region, access));
        Ok(work)
    }
}
