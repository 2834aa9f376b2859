//! Loaded GPU code.

use super::CompileOptions;
use super::image::{self, Contents};
use super::library::Code;
use crate::context::Owned;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::Mutex;
use crate::sys::{self, CUmodule, c_void};
use crate::track::{Backing, Extent, MemoryFlags, RecordRef, Region};
use crate::{AsContext, Context, Driver, Error, ErrorKind, Pending, Rejected, Result};
use std::{collections::BTreeMap, ffi::CString, fmt, path::Path, sync::Arc};

/// Kernels and globals, loaded into one context. Clones, kernels and globals keep it loaded.
///
/// Loading and unloading both **wait for the whole device**, and dropping the last handle unloads it. Loading
/// and looking up give the [errors of `launch`](crate::launch#errors), which also shows a launch. For code
/// that several contexts use, choose a [`Library`](super::Library).
///
/// ```
/// use cudamem::{Driver, ErrorKind, launch::Module};
///
/// let gpu = Driver::from_env()?.device(0)?;
/// let ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry idle() { ret; }";
/// let module = Module::from_ptx(&gpu, ptx)?;
/// assert!(module.kernel("idle").is_ok());
/// assert_eq!(module.kernel("busy").unwrap_err().kind(), ErrorKind::NotFound);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    /// Stands for the code and all the globals, with addresses as offsets. Each launch counts as
    /// reading all of it, so unloading and any use of a global wait for the module's kernels.
    pub(super) memory: RecordRef,
    raw: sys::Handle<CUmodule>,
}

impl Module {
    /// Compiles PTX text for the context's device, and loads it. An error holds the compiler's log.
    #[doc(alias = "cuModuleLoadData", alias = "cuModuleLoadDataEx")]
    pub fn from_ptx(context: &impl AsContext, ptx: &str) -> Result<Self> {
        Self::from_ptx_with(context, ptx, &CompileOptions::new())
    }

    /// As [`from_ptx`](Self::from_ptx), with options for the compiler.
    pub fn from_ptx_with(
        context: &impl AsContext,
        ptx: &str,
        options: &CompileOptions,
    ) -> Result<Self> {
        let text = image::terminated(ptx)?;
        // SAFETY: the image is text with a terminator.
        unsafe { Self::load(context.as_context()?, text.as_ptr().cast(), options) }
    }

    /// As [`from_ptx_with`](Self::from_ptx_with), for a file of up to 256 MiB. One that cannot be read
    /// gives [`Io`](ErrorKind::Io).
    pub fn from_ptx_file(
        context: &impl AsContext,
        path: impl AsRef<Path>,
        options: &CompileOptions,
    ) -> Result<Self> {
        let path = path.as_ref();
        let loaded = match image::read(path)? {
            Contents::Ptx(ptx) => Self::from_ptx_with(context, &ptx, options),
            Contents::Binary(_) => Err(Error::new(
                ErrorKind::InvalidModule,
                "this is a binary, not PTX; use `from_file`",
            )),
        };
        image::in_file(path, loaded)
    }

    /// Loads a file with a cubin, a fat binary or PTX, whichever it holds.
    ///
    /// # Safety
    ///
    /// A binary must be complete, as for [`from_cubin`](Self::from_cubin), and not change during the call.
    #[doc(alias = "cuModuleLoad")]
    pub unsafe fn from_file(context: &impl AsContext, path: impl AsRef<Path>) -> Result<Self> {
        let (context, path) = (context.as_context()?, path.as_ref());
        let load = |start: Vec<u8>| {
            let name = image::check_loadable(&start).and_then(|()| image::c_path(path))?;
            // SAFETY: the caller vouches for the file, and the call writes one handle.
            let raw = context
                .call(|driver| output(|raw| unsafe { driver.module_load(raw, name.as_ptr()) }))?;
            // SAFETY: the module is new.
            Ok(unsafe { Self::from_raw(context, raw) })
        };
        let loaded = match image::read(path)? {
            Contents::Ptx(ptx) => Self::from_ptx(context, &ptx),
            Contents::Binary(start) => load(start),
        };
        image::in_file(path, loaded)
    }

    /// Loads a cubin or a fat binary.
    ///
    /// # Safety
    ///
    /// `image` must be complete, as the compiler wrote it: the driver trusts the sizes within it.
    pub unsafe fn from_cubin(context: &impl AsContext, image: &[u8]) -> Result<Self> {
        image::check_loadable(image)?;
        let image = image::aligned(image);
        // SAFETY: the caller vouches for the image.
        unsafe {
            Self::load(
                context.as_context()?,
                image.as_ptr().cast(),
                &CompileOptions::new(),
            )
        }
    }

    /// # Safety
    ///
    /// `image` must be terminated PTX text or a complete binary.
    unsafe fn load(
        context: &Context,
        image: *const c_void,
        options: &CompileOptions,
    ) -> Result<Self> {
        let mut options = options.to_raw()?.with_logs();
        let (count, names, values) = options.lists();
        let loaded = context.call(|driver| {
            // SAFETY: the caller's promise, and each option has its value.
            output(|raw| unsafe { driver.module_load_data_ex(raw, image, count, names, values) })
        });
        let raw = loaded.map_err(|error| options.explain(error))?;
        // SAFETY: the module is new.
        Ok(unsafe { Self::from_raw(context, raw) })
    }

    /// Takes over a module, to unload it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live module of `context`, which nothing else unloads or is still running.
    pub unsafe fn from_raw(context: &Context, raw: CUmodule) -> Self {
        // SAFETY: the caller hands the module over.
        unsafe { Self::new(context, raw, None) }
    }

    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw), or `raw` must be what `library` has in `context`.
    pub(super) unsafe fn new(context: &Context, raw: CUmodule, library: Option<Arc<Code>>) -> Self {
        let extent = Extent {
            size: usize::MAX,
            flags: MemoryFlags::READS_CONFLICT,
            ..Extent::default()
        };
        let unload = library.is_none().then_some(Driver::module_unload as _);
        let loaded = Loaded {
            // SAFETY: the caller's promise.
            handle: unsafe { Owned::new(context, raw, unload) },
            claims: (library.as_ref()).map_or_else(Claims::default, |it| it.claims.clone()),
            library,
        };
        // SAFETY: only the ranges of the module's globals are ever used.
        let memory = unsafe { RecordRef::new(extent, &Pending::new(), loaded) };
        Self {
            memory,
            raw: sys::Handle(raw),
        }
    }

    /// The context that the module is loaded in.
    pub fn context(&self) -> &Context {
        self.memory.context()
    }

    /// The driver's handle, valid while the module lives.
    pub fn as_raw(&self) -> CUmodule {
        self.raw.get()
    }

    /// Gives up ownership: the caller unloads the module, and keeps its context alive until then. It gives
    /// [`InUse`](ErrorKind::InUse) while a clone, kernel or global shares it. The module of a
    /// [`Library`](super::Library) cannot be given up, and gives that or
    /// [`Unsupported`](ErrorKind::Unsupported).
    pub fn into_raw(self) -> Result<CUmodule, Rejected<Self>> {
        attempt(self, |module| {
            let loaded = module.memory.backing_mut::<Loaded>()?;
            if loaded.library.is_some() {
                let message = "the module belongs to a library, so it cannot be unloaded by itself; use `as_raw`";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            Ok(loaded.handle.disown())
        })
    }

    /// Unloads the module as dropping the last handle would, but reports errors. It gives
    /// [`InUse`](ErrorKind::InUse) while a clone, kernel or global shares it.
    #[doc(alias = "cuModuleUnload")]
    pub fn unload(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the module is dropped on success.
        attempt(self, |module| unsafe { module.memory.release(None) })
    }

    /// What a launch of one of the module's kernels uses.
    pub(crate) fn region(&self) -> Region<'_> {
        Region::new(&self.memory, 0, usize::MAX)
    }
}

/// Whether the driver loads each kernel on its first use, as `CUDA_MODULE_LOADING` chooses, and not
/// with its module. It needs [`Capabilities::LOADING_MODE`](crate::Capabilities::LOADING_MODE).
#[doc(alias = "cuModuleGetLoadingMode")]
pub fn is_loading_lazy(driver: &Driver) -> Result<bool> {
    // SAFETY: the call writes one integer.
    output(|mode| unsafe { driver.module_get_loading_mode(mode) })
        .map(|mode| mode == sys::CU_MODULE_LAZY_LOADING)
}

/// Looks a kernel or a global up.
pub(super) fn find<R>(
    context: &Context,
    what: &str,
    name: &str,
    get: impl FnOnce(&Driver, *const sys::c_char) -> Result<R>,
) -> Result<R> {
    let text = CString::new(name).map_err(|_| Error::invalid("a name cannot hold a zero byte"))?;
    (context.call(|driver| get(driver, text.as_ptr()))).map_err(|error| {
        error.context(format_args!(
            "looking for the {what} `{name}` (C++ names need extern \"C\")"
        ))
    })
}

/// A token for each global by its address, which a live `Global` shares.
pub(super) type Claims = Arc<Mutex<BTreeMap<u64, Arc<()>>>>;

pub(super) struct Loaded {
    handle: Owned<CUmodule>,
    /// A library's modules share theirs, as they share its managed variables.
    pub(super) claims: Claims,
    library: Option<Arc<Code>>,
}

impl Backing for Loaded {
    fn context(&self) -> &Context {
        self.handle.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        self.handle.destroy()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.as_raw()).finish()
    }
}
