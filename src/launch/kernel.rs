//! Kernels, and finding them in a module.

use super::Module;
use crate::driver::output;
use crate::sys::{CUfunction, Handle, c_char};
use crate::{Capabilities, Driver, Error, Result};
use std::ffi::CStr;

/// A function of a [`Module`], which it keeps loaded.
///
/// [`Stream::launch`](crate::Stream::launch) runs it. The calls here describe and tune it, and do not wait.
/// An attribute, value or count that is out of range gives
/// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
///
/// ```
/// use cudamem::launch::{KernelAttribute, Module, Shape};
///
/// let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }";
/// let kernel = Module::from_ptx(&gpu, ptx)?.kernel("idle")?;
/// assert_eq!(kernel.attribute(KernelAttribute::MAX_THREADS_PER_BLOCK)?, 1024);
/// let refusal = kernel.check(Shape::new([1; 3], [32, 32, 2])).unwrap_err();
/// assert!(refusal.to_string().contains("2048 threads"));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) module: Module,
    pub(super) raw: Handle<CUfunction>,
}

impl Module {
    /// The kernel called `name`, or [`NotFound`](crate::ErrorKind::NotFound).
    #[doc(alias = "cuModuleGetFunction")]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let raw = super::module::find(self.context(), "kernel", name, |driver, name| {
            // SAFETY: the module is loaded, and the call writes one handle.
            output(|raw| unsafe { driver.module_get_function(raw, self.as_raw(), name) })
        })?;
        Ok(self.own(raw))
    }

    /// How many kernels the module has. It needs [`Capabilities::KERNEL_LISTS`].
    #[doc(alias = "cuModuleGetFunctionCount")]
    pub fn kernel_count(&self) -> Result<usize> {
        self.context().require(Capabilities::KERNEL_LISTS)?;
        let count = self.context().call(|driver| {
            // SAFETY: the module is loaded, and the call writes one integer.
            output(|count| unsafe { driver.module_get_function_count(count, self.as_raw()) })
        })?;
        Ok(count as usize)
    }

    /// All its kernels, in no particular order. It needs [`Capabilities::KERNEL_LISTS`].
    #[doc(alias = "cuModuleEnumerateFunctions")]
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let mut all = vec![std::ptr::null_mut(); self.kernel_count()?];
        if !all.is_empty() {
            // SAFETY: the module is loaded, and the list has room for that many handles.
            self.context().call(|driver| unsafe {
                driver.module_enumerate_functions(all.as_mut_ptr(), all.len() as u32, self.as_raw())
            })?;
        }
        Ok(all.into_iter().map(|raw| self.own(raw)).collect())
    }

    /// The kernel with a handle that other code has looked up. One of another module gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// `raw` must be a kernel of a loaded module.
    #[doc(alias = "cuFuncGetModule")]
    pub unsafe fn kernel_from_raw(&self, raw: CUfunction) -> Result<Kernel> {
        // SAFETY: the caller's promise, and the call writes one handle.
        let home = (self.context())
            .call(|driver| output(|home| unsafe { driver.func_get_module(home, raw) }))?;
        if home != self.as_raw() {
            return Err(Error::invalid(
                "the kernel is in another module; ask that one",
            ));
        }
        Ok(self.own(raw))
    }

    pub(super) fn own(&self, raw: CUfunction) -> Kernel {
        Kernel {
            module: self.clone(),
            raw: Handle(raw),
        }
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

    /// The name as the code has it, which C++ mangles. It needs [`Capabilities::KERNEL_NAMES`].
    #[doc(alias = "cuFuncGetName")]
    pub fn name(&self) -> Result<String> {
        self.module.context().require(Capabilities::KERNEL_NAMES)?;
        // SAFETY: `self` keeps the kernel loaded, and its name with it.
        self.call(|driver, raw| unsafe { copy_name(|name| driver.func_get_name(name, raw)) })
    }

    /// Makes a driver call about the kernel, which is loaded meanwhile.
    pub(super) fn call<R>(&self, call: impl FnOnce(&Driver, CUfunction) -> Result<R>) -> Result<R> {
        (self.module.context()).call(|driver| call(driver, self.as_raw()))
    }
}

/// # Safety
///
/// On success, `get` must point its argument at a C string that lasts until this returns.
pub(super) unsafe fn copy_name(
    get: impl FnOnce(*mut *const c_char) -> Result<()>,
) -> Result<String> {
    let name = output(get)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(name) }
        .to_string_lossy()
        .into_owned())
}
