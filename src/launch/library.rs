//! Code that is loaded once, for all contexts.

use super::compile::RawOptions;
use super::image::{self, Contents};
use super::kernel::copy_name;
use super::module::{Claims, find};
use super::{CompileOptions, Global, Kernel, KernelAttribute, Module};
use crate::context::Owned;
use crate::driver::output;
use crate::memory::virtual_memory::check_same_driver;
use crate::sync::{Mutex, lock};
use crate::sys::{CUDA_ERROR_INVALID_VALUE, CUjit_option, CUkernel, CUlibrary, Handle, c_void};
use crate::{AsContext, Capabilities, Context, Device, Driver, ErrorKind, Result};
use bytemuck::Pod;
use std::{fmt, path::Path, ptr::null_mut, sync::Arc};

/// Kernels and variables for every context of a driver. It needs [`Capabilities::LIBRARIES`].
///
/// It is loaded at once into the context that it is made with, so that errors show, and into each other
/// on first use. It keeps those contexts alive. Its clones, kernels, modules and variables keep it loaded.
///
/// Each load **waits for that device**, and so does dropping the last handle, which unloads it. Its calls
/// give the [errors of `launch`](crate::launch#errors), and those that find a variable also give those of
/// [`Module::global`].
///
/// ```
/// use cudamem::launch::{CompileOptions, Library};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .global .align 4 .u32 answer = 42;";
/// let library = Library::from_ptx(&stream, ptx, &CompileOptions::new())?;
/// assert_eq!(stream.to_vec(&library.global::<u32>(&stream, "answer")?)?, [42]);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
pub struct Library {
    code: Arc<Code>,
    /// One for each context, as a module's record orders its launches with its variables.
    modules: Arc<Mutex<Vec<Module>>>,
}

pub(super) struct Code {
    handle: Owned<CUlibrary>,
    pub(super) claims: Claims,
    /// The driver may compile later, for another context.
    _options: RawOptions,
}

type Lists = (u32, *mut CUjit_option, *mut *mut c_void);

impl Library {
    /// Loads PTX text. An error holds the compiler's log.
    #[doc(alias = "cuLibraryLoadData")]
    pub fn from_ptx(context: &impl AsContext, ptx: &str, options: &CompileOptions) -> Result<Self> {
        let text = image::terminated(ptx)?;
        // SAFETY: the image is text with a terminator.
        let loaded =
            unsafe { Self::from_image(context.as_context()?, text.as_ptr().cast(), options) };
        loaded.map_err(|error| match error.kind() {
            // A library cannot be given a log, which the driver would write to at any later time.
            ErrorKind::InvalidModule | ErrorKind::NotFound | ErrorKind::Other => {
                Module::from_ptx_with(context, ptx, options)
                    .err()
                    .unwrap_or(error)
            }
            _ => error,
        })
    }

    /// Loads a cubin or a fat binary.
    ///
    /// # Safety
    ///
    /// As for [`Module::from_cubin`].
    pub unsafe fn from_cubin(context: &impl AsContext, image: &[u8]) -> Result<Self> {
        image::check_loadable(image)?;
        let image = image::aligned(image);
        // SAFETY: the caller vouches for the image.
        unsafe {
            Self::from_image(
                context.as_context()?,
                image.as_ptr().cast(),
                &CompileOptions::new(),
            )
        }
    }

    /// Loads a file with a cubin, a fat binary or PTX, whichever it holds.
    ///
    /// # Safety
    ///
    /// As for [`Module::from_file`].
    #[doc(alias = "cuLibraryLoadFromFile")]
    pub unsafe fn from_file(
        context: &impl AsContext,
        path: impl AsRef<Path>,
        options: &CompileOptions,
    ) -> Result<Self> {
        let (context, path) = (context.as_context()?, path.as_ref());
        let load = |start: Vec<u8>| {
            let name = image::check_loadable(&start).and_then(|()| image::c_path(path))?;
            // SAFETY: the caller vouches for the file, and each option has its value.
            unsafe {
                Self::load(context, options, |driver, raw, (count, names, values)| {
                    driver.library_load_from_file(
                        raw,
                        name.as_ptr(),
                        names,
                        values,
                        count,
                        null_mut(),
                        null_mut(),
                        0,
                    )
                })
            }
        };
        let loaded = match image::read(path)? {
            Contents::Ptx(ptx) => Self::from_ptx(context, &ptx, options),
            Contents::Binary(start) => load(start),
        };
        image::in_file(path, loaded)
    }

    /// # Safety
    ///
    /// `image` must be terminated PTX text or a complete binary.
    unsafe fn from_image(
        context: &Context,
        image: *const c_void,
        options: &CompileOptions,
    ) -> Result<Self> {
        // SAFETY: the caller's promise; the driver copies the image, and each option has its value.
        unsafe {
            Self::load(context, options, |driver, raw, (count, names, values)| {
                driver.library_load_data(
                    raw,
                    image,
                    names,
                    values,
                    count,
                    null_mut(),
                    null_mut(),
                    0,
                )
            })
        }
    }

    /// # Safety
    ///
    /// On success, `load` must write the handle of a new library.
    unsafe fn load(
        context: &Context,
        options: &CompileOptions,
        load: impl FnOnce(&Driver, *mut CUlibrary, Lists) -> Result<()>,
    ) -> Result<Self> {
        context.require(Capabilities::LIBRARIES)?;
        let mut options = options.to_raw()?;
        let raw = context.call(|driver| output(|raw| load(driver, raw, options.lists())))?;
        let code = Code {
            // SAFETY: the caller's promise.
            handle: unsafe { Owned::new(context, raw, Some(Driver::library_unload)) },
            claims: Claims::default(),
            _options: options,
        };
        let library = Self {
            code: Arc::new(code),
            modules: Arc::default(),
        };
        library.module(context).map(|_| library)
    }

    /// The code as it is loaded in `context`.
    #[doc(alias = "cuLibraryGetModule")]
    pub fn module(&self, context: &impl AsContext) -> Result<Module> {
        let context = context.as_context()?;
        check_same_driver(self.home().driver(), context.driver(), "context")?;
        let raw = context.call(|driver| {
            // SAFETY: the library is loaded, and the call writes one handle.
            output(|raw| unsafe { driver.library_get_module(raw, self.as_raw()) })
        })?;
        let mut modules = lock(&self.modules);
        if let Some(known) = modules.iter().find(|it| it.context() == context) {
            return Ok(known.clone());
        }
        // SAFETY: this is the library's module in that context, and has no other record.
        let module = unsafe { Module::new(context, raw, Some(self.code.clone())) };
        modules.push(module.clone());
        Ok(module)
    }

    /// The kernel called `name`.
    #[doc(alias = "cuLibraryGetKernel")]
    pub fn kernel(&self, name: &str) -> Result<LibraryKernel> {
        let raw = find(self.home(), "kernel", name, |driver, name| {
            // SAFETY: the library is loaded, and the call writes one handle.
            output(|raw| unsafe { driver.library_get_kernel(raw, self.as_raw(), name) })
        })?;
        Ok(LibraryKernel {
            library: self.clone(),
            raw: Handle(raw),
        })
    }

    /// The copy that `context` has of the variable called `name`, as [`Module::global`] gives it.
    #[doc(alias = "cuLibraryGetGlobal")]
    pub fn global<T: Pod>(&self, context: &impl AsContext, name: &str) -> Result<Global<T>> {
        // SAFETY: this call finds a variable.
        unsafe { self.variable(context, "global", name, Driver::library_get_global) }
    }

    /// The `__managed__` variable called `name`, which all contexts share.
    ///
    /// Work on it is ordered with the library's launches in `context`, and not with those in another.
    /// It lends no slices, as any launch may write it: copy to and from it.
    #[doc(alias = "cuLibraryGetManaged")]
    pub fn managed<T: Pod>(&self, context: &impl AsContext, name: &str) -> Result<Global<T>> {
        // SAFETY: this call finds a variable.
        unsafe {
            self.variable(
                context,
                "managed variable",
                name,
                Driver::library_get_managed,
            )
        }
    }

    /// # Safety
    ///
    /// `get` must write the address and the size of a variable of the library, and nothing else.
    unsafe fn variable<T: Pod>(
        &self,
        context: &impl AsContext,
        what: &str,
        name: &str,
        get: unsafe fn(
            &Driver,
            *mut u64,
            *mut usize,
            CUlibrary,
            *const crate::sys::c_char,
        ) -> Result<()>,
    ) -> Result<Global<T>> {
        let (module, mut address, mut bytes) = (self.module(context)?, 0, 0);
        // SAFETY: the caller's promise, and the module keeps the library loaded.
        unsafe {
            find(module.context(), what, name, |driver, name| {
                get(driver, &mut address, &mut bytes, self.as_raw(), name)
            })?;
            module.own_global(name, address, bytes)
        }
    }

    /// The address that a unified function has on every device, to pass to a kernel. It is valid while
    /// the library is loaded, and needs [`Capabilities::UNIFIED_FUNCTIONS`].
    ///
    /// Such code must be linked beforehand, with an index of its functions (`nvlink --uidx-file`).
    /// The driver does not load it as PTX.
    #[doc(alias = "cuLibraryGetUnifiedFunction")]
    pub fn unified_function(&self, name: &str) -> Result<u64> {
        self.home().require(Capabilities::UNIFIED_FUNCTIONS)?;
        let function = find(self.home(), "unified function", name, |driver, name| {
            // SAFETY: the library is loaded, and the call writes one pointer.
            output(|function| unsafe {
                driver.library_get_unified_function(function, self.as_raw(), name)
            })
            // Driver 580 gives this status for a library that has no unified function.
            .map_err(|error| match error.has_status(CUDA_ERROR_INVALID_VALUE) {
                true => (error.with_kind(ErrorKind::NotFound))
                    .with_message("the library has no such function"),
                false => error,
            })
        })?;
        Ok(function.addr() as u64)
    }

    /// The driver's handle, valid while the library is loaded.
    pub fn as_raw(&self) -> CUlibrary {
        self.code.handle.get()
    }

    /// Unloads the library as dropping the last handle would, after its kernels' work, but reports errors.
    /// It gives [`InUse`](ErrorKind::InUse) while a clone, kernel, module or variable shares it.
    #[doc(alias = "cuLibraryUnload")]
    pub fn unload(self) -> Result<(), crate::Rejected<Self>> {
        let shared = || {
            crate::Error::new(
                ErrorKind::InUse,
                "the library is still shared; drop its kernels, modules and variables first",
            )
        };
        crate::error::attempt(self, |library| {
            let modules = Arc::get_mut(&mut library.modules)
                .ok_or_else(shared)?
                .get_mut();
            if !modules.iter().all(|module| module.memory.is_sole()) {
                return Err(shared());
            }
            modules
                .iter_mut()
                .try_for_each(|module| module.memory.settle())?;
            modules.clear();
            Arc::get_mut(&mut library.code)
                .ok_or_else(shared)?
                .handle
                .destroy()
        })
    }

    fn home(&self) -> &Context {
        self.code.handle.context()
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.as_raw()).finish()
    }
}

/// A kernel of a [`Library`], in no particular context. Its calls give the [errors of
/// `launch`](crate::launch#errors). Only [`in_context`](Self::in_context) may wait, as it may load the
/// library there.
#[derive(Clone, Debug)]
#[doc(alias = "CUkernel")]
pub struct LibraryKernel {
    library: Library,
    raw: Handle<CUkernel>,
}

impl LibraryKernel {
    /// The kernel to launch in `context`.
    #[doc(alias = "cuKernelGetFunction")]
    pub fn in_context(&self, context: &impl AsContext) -> Result<Kernel> {
        let module = self.library.module(context)?;
        let raw = (module.context()).call(|driver| {
            // SAFETY: the library is loaded, and the call writes one handle.
            output(|raw| unsafe { driver.kernel_get_function(raw, self.as_raw()) })
        })?;
        Ok(module.own(raw))
    }

    /// As [`Kernel::name`].
    #[doc(alias = "cuKernelGetName")]
    pub fn name(&self) -> Result<String> {
        let home = self.library.home();
        home.require(Capabilities::KERNEL_NAMES)?;
        // SAFETY: `self` keeps the kernel loaded, and its name with it.
        home.call(|driver| unsafe { copy_name(|name| driver.kernel_get_name(name, self.as_raw())) })
    }

    /// Reads one property, as it is on `device`.
    #[doc(alias = "cuKernelGetAttribute")]
    pub fn attribute(&self, device: &Device, attribute: KernelAttribute) -> Result<i32> {
        self.call(device, |driver| {
            // SAFETY: the library is loaded, and the call writes one integer.
            output(|value| unsafe {
                driver.kernel_get_attribute(value, attribute.0, self.as_raw(), device.as_raw())
            })
        })
    }

    /// Changes one property in all contexts of `device`, but for those where [`Kernel::set_attribute`] has.
    #[doc(alias = "cuKernelSetAttribute")]
    pub fn set_attribute(
        &self,
        device: &Device,
        attribute: KernelAttribute,
        value: i32,
    ) -> Result<()> {
        // SAFETY: the library is loaded.
        self.call(device, |driver| unsafe {
            driver.kernel_set_attribute(attribute.0, value, self.as_raw(), device.as_raw())
        })
        .map_err(|error| attribute.explain(value, error))
    }

    /// The driver's handle, valid while the library is loaded.
    pub fn as_raw(&self) -> CUkernel {
        self.raw.get()
    }

    fn call<R>(&self, device: &Device, call: impl FnOnce(&Driver) -> Result<R>) -> Result<R> {
        check_same_driver(self.library.home().driver(), device.driver(), "device")?;
        self.library.home().call(call)
    }
}
