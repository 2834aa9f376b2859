//! Kernels, and launching them.

use super::{Arg, Module, Shape};
use crate::driver::output;
use crate::sys::{self, CUfunction, Handle, c_void};
use crate::track::{Access, User};
use crate::{Error, Result, Stream};
use smallvec::SmallVec;

/// A function of a [`Module`], which it keeps loaded.
#[derive(Clone, Debug)]
pub struct Kernel {
    module: Module,
    raw: Handle<CUfunction>,
}

impl Module {
    /// The kernel called `name`.
    #[doc(alias = "cuModuleGetFunction")]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let raw = self.find("kernel", name, |driver, name| {
            // SAFETY: the module is loaded, and the call writes one handle.
            output(|raw| unsafe { driver.module_get_function(raw, self.as_raw(), name) })
        })?;
        Ok(Kernel {
            module: self.clone(),
            raw: Handle(raw),
        })
    }
}

impl Kernel {
    /// The module that the kernel is in.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The driver's handle, valid while the module is loaded.
    pub fn as_raw(&self) -> CUfunction {
        self.raw.get()
    }

    /// Allows launches with up to `bytes` of dynamic shared memory, beyond the default of 48 KiB.
    #[doc(alias = "cuFuncSetAttribute")]
    pub fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        let (attribute, bytes) = (
            sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            bytes.min(i32::MAX as u32),
        );
        // SAFETY: `self` keeps the kernel loaded.
        (self.module.context()).call(|driver| unsafe {
            driver.func_set_attribute(self.as_raw(), attribute, bytes as i32)
        })
    }

    /// The smallest launch that fills the device, as a count of blocks and of threads in each,
    /// when each block takes `shared_memory` bytes of dynamic shared memory.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    pub fn full_occupancy(&self, shared_memory: u32) -> Result<(u32, u32)> {
        let (mut blocks, mut threads) = (0, 0);
        // SAFETY: `self` keeps the kernel loaded, and the call writes two integers.
        self.module.context().call(|driver| unsafe {
            driver.occupancy_max_potential_block_size(
                &mut blocks,
                &mut threads,
                self.as_raw(),
                None,
                shared_memory as usize,
                0,
            )
        })?;
        Ok((blocks as u32, threads as u32))
    }
}

impl Stream {
    /// Queues a kernel, ordered with all other use of the memory in `args`, and returns at once.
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
    #[doc(alias = "cuLaunchKernel", alias = "cudaLaunchKernel")]
    pub unsafe fn launch(&self, kernel: &Kernel, shape: Shape, args: &[Arg<'_>]) -> Result<()> {
        if kernel.module.context() != self.context() {
            return Err(Error::invalid(
                "the kernel is loaded in another context than the stream's; load it there too",
            ));
        }
        let (grid @ [grid_x, grid_y, grid_z], [x, y, z], shared) = shape.to_raw()?;
        if grid.contains(&0) {
            return Ok(());
        }
        let mut parameters: SmallVec<[*mut c_void; 16]> = args
            .iter()
            .map(|arg| arg.words.as_ptr().cast_mut().cast())
            .collect();
        self.submit_declaring(User::Opaque, |q| {
            q.access(kernel.module.region(), Access::Keep)?;
            for (region, access) in args.iter().flat_map(Arg::uses) {
                q.access(region, access)?;
            }
            // SAFETY: the caller vouches for the kernel; the driver copies the parameters at once.
            q.call(|driver, stream| unsafe {
                let parameters = parameters.as_mut_ptr();
                driver.launch_kernel(
                    kernel.as_raw(),
                    grid_x,
                    grid_y,
                    grid_z,
                    x,
                    y,
                    z,
                    shared,
                    stream,
                    parameters,
                    std::ptr::null_mut(),
                )
            })
        })
    }
}
