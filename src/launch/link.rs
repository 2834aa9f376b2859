//! Joining pieces of device code that call each other.

use super::image::{self, Contents};
use super::{CompileOptions, Module};
use crate::driver::{output, retry};
use crate::sys::{self, CUjitInputType, CUlinkState};
use crate::{AsContext, Driver, Error, ErrorKind, Result};
use std::{ffi::CString, fmt, path::Path, ptr::null_mut};

/// One piece of code for [`link`]. A binary must be relocatable, as `nvcc -rdc=true` makes it.
#[derive(Clone, Copy)]
pub struct LinkInput<'a>(Source<'a>);

#[derive(Clone, Copy)]
enum Source<'a> {
    Ptx(&'a str, &'a str),
    Binary(&'a str, &'a [u8]),
    File(&'a Path),
}

impl<'a> LinkInput<'a> {
    /// PTX text, which the log calls `name`.
    pub fn ptx(name: &'a str, text: &'a str) -> Self {
        Self(Source::Ptx(name, text))
    }

    /// A cubin, a fat binary, or a host object or archive with device code.
    ///
    /// # Safety
    ///
    /// `image` must be complete, as the compiler wrote it: the driver trusts the sizes within it.
    pub unsafe fn binary(name: &'a str, image: &'a [u8]) -> Self {
        Self(Source::Binary(name, image))
    }

    /// A file with PTX or any of those binaries.
    ///
    /// # Safety
    ///
    /// A binary must be complete when it is linked, and the file must not change meanwhile.
    pub unsafe fn file(path: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self(Source::File(path.as_ref()))
    }
}

/// Compiles and links `inputs` for the context's device. An error holds the log.
///
/// Code that does not compile or link gives [`InvalidModule`](ErrorKind::InvalidModule), a file that cannot
/// be read gives [`Io`](ErrorKind::Io), and an empty list gives
/// [`InvalidArgument`](ErrorKind::InvalidArgument). It does not wait for the GPU.
///
/// ```
/// use cudamem::launch::{CompileOptions, LinkInput, link};
///
/// let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let head = ".version 7.0\n.target sm_52\n.address_size 64\n";
/// let caller = format!("{head}.extern .func help();\n.visible .entry main() {{ call help; ret; }}");
/// let helper = format!("{head}.visible .func help() {{ ret; }}");
/// let inputs = [LinkInput::ptx("caller", &caller), LinkInput::ptx("helper", &helper)];
/// let module = link(&gpu, &inputs, &CompileOptions::new())?.load(&gpu)?;
/// assert!(module.kernel("main").is_ok());
/// # Ok::<(), cudamem::Error>(())
/// ```
#[doc(
    alias = "cuLinkCreate",
    alias = "cuLinkAddData",
    alias = "cuLinkAddFile"
)]
#[doc(alias = "cuLinkComplete", alias = "cuLinkDestroy")]
pub fn link(
    context: &impl AsContext,
    inputs: &[LinkInput<'_>],
    options: &CompileOptions,
) -> Result<Cubin> {
    if inputs.is_empty() {
        return Err(Error::invalid(
            "there is nothing to link; pass at least one input",
        ));
    }
    let mut options = options.to_raw()?.with_logs();
    let (count, names, values) = options.lists();
    let linked = context.as_context()?.call(|driver| {
        // SAFETY: each option has its value, and they outlive the linker.
        let raw = output(|raw| unsafe { driver.link_create(count, names, values, raw) })?;
        let linker = Linker { driver, raw };
        let linked = inputs
            .iter()
            .try_for_each(|input| linker.add(input.0))
            .and_then(|()| linker.complete());
        // SAFETY: the linker is ours, and its output has been copied.
        let destroyed = retry(|| unsafe { driver.link_destroy(raw) });
        linked.and_then(|image| destroyed.map(|()| image))
    });
    let image = linked.map_err(|error| options.explain(error))?;
    Ok(Cubin {
        image,
        log: options.information(),
    })
}

/// A live link, whose context is current.
struct Linker<'a> {
    driver: &'a Driver,
    raw: CUlinkState,
}

impl Linker<'_> {
    fn add(&self, source: Source<'_>) -> Result<()> {
        let kind_of = |image| {
            image::binary_kind(image).ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidModule,
                    "this is no cubin, fat binary, object or archive",
                )
            })
        };
        match source {
            Source::Ptx(name, text) => image::terminated(text)
                .and_then(|text| {
                    self.add_data(sys::CU_JIT_INPUT_PTX, name, text.as_bytes_with_nul())
                })
                .map_err(|error| error.context(name)),
            Source::Binary(name, image) => (kind_of(image)
                .and_then(|kind| self.add_data(kind, name, image)))
            .map_err(|error| error.context(name)),
            Source::File(path) => match image::read(path)? {
                // The driver's own reader stops at a byte order mark.
                Contents::Ptx(text) if text.starts_with('\u{feff}') => {
                    self.add(Source::Ptx(&path.to_string_lossy(), &text))
                }
                Contents::Ptx(text) => image::in_file(
                    path,
                    image::terminated(&text)
                        .and_then(|_| self.add_file(sys::CU_JIT_INPUT_PTX, path)),
                ),
                Contents::Binary(start) => {
                    let kind = image::binary_kind(&start).unwrap_or(sys::CU_JIT_INPUT_CUBIN);
                    image::in_file(path, self.add_file(kind, path))
                }
            },
        }
    }

    fn add_data(&self, kind: CUjitInputType, name: &str, bytes: &[u8]) -> Result<()> {
        let name =
            CString::new(name).map_err(|_| Error::invalid("a name cannot hold a zero byte"))?;
        let mut copy = image::aligned(bytes);
        // SAFETY: the bytes are terminated text, or a binary that the input's maker vouched for.
        unsafe {
            (self.driver).link_add_data(
                self.raw,
                kind,
                copy.as_mut_ptr().cast(),
                bytes.len(),
                name.as_ptr(),
                0,
                null_mut(),
                null_mut(),
            )
        }
    }

    fn add_file(&self, kind: CUjitInputType, path: &Path) -> Result<()> {
        let path = image::c_path(path)?;
        // SAFETY: the input's maker vouched for the file.
        unsafe {
            (self.driver).link_add_file(self.raw, kind, path.as_ptr(), 0, null_mut(), null_mut())
        }
    }

    fn complete(&self) -> Result<Vec<u8>> {
        let (mut start, mut size) = (null_mut(), 0);
        // SAFETY: the call writes a pointer and a size, whose bytes last as long as the linker.
        unsafe {
            self.driver.link_complete(self.raw, &mut start, &mut size)?;
            Ok(std::slice::from_raw_parts(start.cast::<u8>(), size).to_vec())
        }
    }
}

/// What [`link`] makes: code for one kind of device, to load or to store.
#[derive(Clone)]
pub struct Cubin {
    image: Vec<u8>,
    log: String,
}

impl Cubin {
    /// Loads it into `context`, which **waits for the whole device**. Another kind of device gives
    /// [`InvalidModule`](ErrorKind::InvalidModule).
    pub fn load(&self, context: &impl AsContext) -> Result<Module> {
        // SAFETY: the image is as the linker wrote it.
        unsafe { Module::from_cubin(context, &self.image) }
    }

    /// The image, as a `.cubin` file has it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.image
    }

    /// The first 16 KiB of what the compiler and the linker had to say, if anything.
    pub fn log(&self) -> &str {
        &self.log
    }
}

impl fmt::Debug for Cubin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cubin({} bytes)", self.image.len())
    }
}

impl fmt::Debug for LinkInput<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Source::Ptx(name, _) | Source::Binary(name, _) => write!(f, "LinkInput({name:?})"),
            Source::File(path) => write!(f, "LinkInput({path:?})"),
        }
    }
}
