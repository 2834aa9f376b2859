//! Loaded GPU code.

use crate::context::Owned;
use crate::device::until_nul;
use crate::driver::output;
use crate::error::attempt;
use crate::sync::Mutex;
use crate::sys::{self, CUmodule, c_void};
use crate::track::{Backing, Extent, MemoryFlags, RecordRef, Region};
use crate::{AsContext, Context, Driver, Error, ErrorKind, Pending, Rejected, Result};
use std::{collections::BTreeMap, ffi::CString, fmt, sync::Arc};

/// Kernels and globals, loaded into one context. Clones, kernels and globals keep it loaded.
///
/// Loading and unloading both **wait for the whole device**.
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
        // The driver would take other bytes for a binary, and trust the sizes in its header.
        let ptx = ptx.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let is_text = ptx.trim_start().starts_with(['.', '/', '#']);
        let text = CString::new(ptx).ok().filter(|_| is_text).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidModule,
                "this is not PTX text; compile with `nvcc --ptx`, or use `from_cubin`",
            )
        })?;
        // SAFETY: the image is text with a terminator.
        unsafe { Self::load(context.as_context()?, text.as_ptr().cast()) }
    }

    /// Loads a cubin or a fat binary.
    ///
    /// # Safety
    ///
    /// `image` must be complete, as the compiler wrote it: the driver trusts the sizes within it.
    pub unsafe fn from_cubin(context: &impl AsContext, image: &[u8]) -> Result<Self> {
        const ELF: &[u8] = b"\x7fELF";
        const FAT_BINARY: &[u8] = &[0x50, 0xed, 0x55, 0xba];
        if !image.starts_with(ELF) && !image.starts_with(FAT_BINARY) {
            let message =
                "this is no cubin or fat binary; compile with `nvcc --cubin`, or use `from_ptx`";
            return Err(Error::new(ErrorKind::InvalidModule, message));
        }
        // `include_bytes!` gives no alignment, and the headers hold 64-bit fields.
        let mut aligned = vec![0_u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut::<u64, u8>(&mut aligned)[..image.len()].copy_from_slice(image);
        // SAFETY: the caller vouches for the image.
        unsafe { Self::load(context.as_context()?, aligned.as_ptr().cast()) }
    }

    /// # Safety
    ///
    /// `image` must be terminated PTX text or a complete binary.
    unsafe fn load(context: &Context, image: *const c_void) -> Result<Self> {
        let mut log = vec![0_u8; 8192];
        let mut options = [
            sys::CU_JIT_ERROR_LOG_BUFFER,
            sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [
            log.as_mut_ptr().cast(),
            std::ptr::without_provenance_mut(log.len()),
        ];
        let loaded = context.call(|driver| {
            // SAFETY: the caller's promise, and both options have their value.
            output(|raw| unsafe {
                driver.module_load_data_ex(raw, image, 2, options.as_mut_ptr(), values.as_mut_ptr())
            })
        });
        let raw = loaded.map_err(|error| match until_nul(&log).trim() {
            "" => error,
            log => error.context(log),
        })?;
        // SAFETY: the module is new.
        Ok(unsafe { Self::from_raw(context, raw) })
    }

    /// Takes over a module, to unload it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live module of `context`, which nothing else unloads or is still running.
    pub unsafe fn from_raw(context: &Context, raw: CUmodule) -> Self {
        let extent = Extent {
            size: usize::MAX,
            flags: MemoryFlags::READS_CONFLICT,
            ..Extent::default()
        };
        // SAFETY: the caller hands the module over; only its globals' ranges are ever used.
        let memory = unsafe {
            RecordRef::new(
                extent,
                &Pending::new(),
                Loaded(
                    Owned::new(context, raw, Some(Driver::module_unload)),
                    Mutex::default(),
                ),
            )
        };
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

    /// Gives up ownership: the caller unloads the module, and keeps its context alive until then.
    /// It fails while a clone, kernel or global shares it.
    pub fn into_raw(self) -> Result<CUmodule, Rejected<Self>> {
        attempt(self, |module| {
            Ok(module.memory.backing_mut::<Loaded>()?.0.disown())
        })
    }

    /// Unloads the module as dropping the last handle would, but reports errors.
    /// It fails while a clone, kernel or global shares it.
    #[doc(alias = "cuModuleUnload")]
    pub fn unload(self) -> Result<(), Rejected<Self>> {
        // SAFETY: the module is dropped on success.
        attempt(self, |module| unsafe { module.memory.release(None) })
    }

    /// What a launch of one of the module's kernels uses.
    pub(crate) fn region(&self) -> Region<'_> {
        Region::new(&self.memory, 0, usize::MAX)
    }

    /// Looks a kernel or a global up.
    pub(super) fn find<R>(
        &self,
        what: &str,
        name: &str,
        get: impl FnOnce(&Driver, *const sys::c_char) -> Result<R>,
    ) -> Result<R> {
        let text =
            CString::new(name).map_err(|_| Error::invalid("a name cannot hold a zero byte"))?;
        (self.context().call(|driver| get(driver, text.as_ptr()))).map_err(|error| {
            error.context(format_args!(
                "looking for the {what} `{name}` (C++ names need extern \"C\")"
            ))
        })
    }
}

/// The module, and a token for each global by its address, which a live `Global` shares.
pub(super) struct Loaded(Owned<CUmodule>, pub(super) Mutex<BTreeMap<u64, Arc<()>>>);

impl Backing for Loaded {
    fn context(&self) -> &Context {
        self.0.context()
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait()?;
        self.0.destroy()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.as_raw()).finish()
    }
}
