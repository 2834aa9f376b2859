//! Launching a kernel on a stream.

use super::{Arg, Kernel, Options, Shape};
use crate::sys::{self, CUstream, c_void};
use crate::track::{Access, User};
use crate::{Capabilities, Driver, Error, Result, Stream};
use smallvec::SmallVec;
use std::ptr::null_mut;

impl Stream {
    /// Queues a kernel, ordered with all other use of the memory in `args`, and returns at once.
    ///
    /// A shape beyond the limits of the device or the kernel gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument), and names the limit. A kernel of another
    /// context gives that kind too. A shape that needs a missing capability gives
    /// [`Unsupported`](crate::ErrorKind::Unsupported). The arguments can give the errors of [queued
    /// work](Self#errors). [`launch`](crate::launch) has an example.
    ///
    /// # Safety
    ///
    /// - `args` must match the kernel's parameters in number, order and size.
    /// - The kernel may read only within [`Arg::read`] and [`Arg::write`] views, and write only
    ///   within the latter, apart from its module's globals and memory that you order by hand. With a
    ///   list of blocks, that holds for each block.
    /// - It must give a value to every discarded element of a view that it writes.
    /// - The call does not borrow the module's globals, or the memory behind a texture, surface or
    ///   tensor map. No other thread may use those during it, unless both only read.
    /// - With a [dependent](Shape::dependent) shape, each thread must execute `griddepcontrol.wait`
    ///   (`cudaGridDependencySynchronize`) before it touches memory, and before it ends.
    #[doc(alias = "cuLaunchKernel", alias = "cudaLaunchKernel")]
    #[doc(alias = "cuLaunchCooperativeKernel", alias = "cuLaunchKernelEx")]
    pub unsafe fn launch(&self, kernel: &Kernel, shape: Shape, args: &[Arg<'_>]) -> Result<()> {
        if kernel.module.context() != self.context() {
            return Err(Error::invalid(
                "the kernel is loaded in another context than the stream's; load it there too",
            ));
        }
        let sizes = shape.to_raw()?;
        if sizes.0.contains(&0) {
            return Ok(());
        }
        #[cfg(feature = "sim")]
        kernel.check_simulated_arguments(args)?;
        if shape.options != Options::default() {
            let mut needs = shape.options.needs();
            needs.set(
                Capabilities::LAUNCH_ACCESS_WINDOW,
                shape.options.window.is_some(),
            );
            self.context().require(needs)?;
        }
        let mut parameters: SmallVec<[*mut c_void; 16]> = args
            .iter()
            .map(|arg| arg.words.as_ptr().cast_mut().cast())
            .collect();
        self.submit_declaring(User::Opaque, |q| {
            if q.is_captured() {
                // The driver's refusal would end the capture.
                kernel.check(shape)?;
            }
            q.access(kernel.module.region(), Access::Keep)?;
            for (region, access) in args.iter().flat_map(Arg::uses) {
                q.access(region, access)?;
            }
            // SAFETY: the caller vouches for the kernel.
            q.call(|driver, stream| unsafe {
                launch(
                    driver,
                    stream,
                    kernel,
                    (sizes, &shape.options),
                    &mut parameters,
                )
            })
            .map_err(|error| kernel.explain(shape, error))
        })
    }
}

type Sizes = ([u32; 3], [u32; 3], u32);

/// Makes the oldest call that takes `options`. The driver copies the parameters at once.
///
/// # Safety
///
/// As for [`Stream::launch`], and the stream must be alive.
#[inline]
unsafe fn launch(
    driver: &Driver,
    stream: CUstream,
    kernel: &Kernel,
    (([grid_x, grid_y, grid_z], [x, y, z], shared), options): (Sizes, &Options),
    parameters: &mut [*mut c_void],
) -> Result<()> {
    let (kernel, parameters) = (kernel.as_raw(), parameters.as_mut_ptr());
    if options.cluster.is_none() && options.window.is_none() && !options.is_dependent {
        // SAFETY: the caller's promise.
        return unsafe {
            match options.is_cooperative {
                false => driver.launch_kernel(
                    kernel,
                    grid_x,
                    grid_y,
                    grid_z,
                    x,
                    y,
                    z,
                    shared,
                    stream,
                    parameters,
                    null_mut(),
                ),
                true => driver.launch_cooperative_kernel(
                    kernel, grid_x, grid_y, grid_z, x, y, z, shared, stream, parameters,
                ),
            }
        };
    }
    let mut attributes = options.to_raw();
    let configuration = sys::CUlaunchConfig {
        gridDimX: grid_x,
        gridDimY: grid_y,
        gridDimZ: grid_z,
        blockDimX: x,
        blockDimY: y,
        blockDimZ: z,
        sharedMemBytes: shared,
        hStream: stream,
        numAttrs: attributes.len() as u32,
        attrs: attributes.as_mut_ptr(),
    };
    // SAFETY: the caller's promise, and the list outlives the call.
    unsafe { driver.launch_kernel_ex(&configuration, kernel, parameters, null_mut()) }
}
