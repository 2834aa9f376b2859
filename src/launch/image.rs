//! Code as bytes or a file, and telling what kind it is.

use crate::sys::{self, CUjitInputType};
use crate::{Error, ErrorKind, Result};
use std::{ffi::CString, fs::File, io::Read, path::Path};

/// The largest PTX file that is read.
const MOST_PTX_BYTES: u64 = 256 << 20;

/// The kind of a binary, from its first bytes. None for anything else.
pub(super) fn binary_kind(image: &[u8]) -> Option<CUjitInputType> {
    // An ELF header names its machine at byte 18.
    const CUDA_MACHINE: [u8; 2] = [190, 0];
    match image {
        [0x7f, b'E', b'L', b'F', ..] if image.get(18..20) == Some(&CUDA_MACHINE) => {
            Some(sys::CU_JIT_INPUT_CUBIN)
        }
        [0x7f, b'E', b'L', b'F', ..] | [0x64, 0x86, ..] => Some(sys::CU_JIT_INPUT_OBJECT),
        [0x50, 0xed, 0x55, 0xba, ..] => Some(sys::CU_JIT_INPUT_FATBINARY),
        _ => image
            .starts_with(b"!<arch>\n")
            .then_some(sys::CU_JIT_INPUT_LIBRARY),
    }
}

/// Fails unless `image` starts as a cubin or a fat binary does.
pub(super) fn check_loadable(image: &[u8]) -> Result<()> {
    if image.starts_with(b"\x7fELF") || binary_kind(image) == Some(sys::CU_JIT_INPUT_FATBINARY) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::InvalidModule,
        "this is no cubin or fat binary; compile with `nvcc --cubin`, or use `from_ptx`",
    ))
}

/// A copy with a zero after it. `include_bytes!` gives no alignment, and headers hold 64-bit fields.
pub(super) fn aligned(image: &[u8]) -> Vec<u64> {
    let mut aligned = vec![0_u64; image.len() / 8 + 1];
    bytemuck::cast_slice_mut::<u64, u8>(&mut aligned)[..image.len()].copy_from_slice(image);
    aligned
}

/// `ptx` with a terminator. The driver would take other bytes for a binary, and trust its header.
pub(super) fn terminated(ptx: &str) -> Result<CString> {
    let ptx = ptx.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let is_text = ptx.trim_start().starts_with(['.', '/', '#']);
    CString::new(ptx).ok().filter(|_| is_text).ok_or_else(|| {
        Error::new(
            ErrorKind::InvalidModule,
            "this is not PTX text in ASCII or UTF-8; compile with `nvcc --ptx`, or use `from_cubin`",
        )
    })
}

/// What a file of code holds.
pub(super) enum Contents {
    Ptx(String),
    /// Its first bytes; the driver reads the rest.
    Binary(Vec<u8>),
}

pub(super) fn read(path: &Path) -> Result<Contents> {
    let failed = |error| Error::of_file("read", path, error);
    let (mut file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
    file.by_ref()
        .take(20)
        .read_to_end(&mut bytes)
        .map_err(failed)?;
    if binary_kind(&bytes).is_some() {
        return Ok(Contents::Binary(bytes));
    }
    let size = file.metadata().map_err(failed)?.len();
    if size <= MOST_PTX_BYTES {
        file.take(MOST_PTX_BYTES)
            .read_to_end(&mut bytes)
            .map_err(failed)?;
    }
    if size.max(bytes.len() as u64) > MOST_PTX_BYTES {
        return Err(Error::new(
            ErrorKind::InvalidModule,
            format_args!(
                "{} has over {} MiB, too much for PTX; compile it to a cubin",
                path.display(),
                MOST_PTX_BYTES >> 20
            ),
        ));
    }
    Ok(Contents::Ptx(String::from_utf8_lossy(&bytes).into_owned()))
}

/// Adds the file's name to an error.
pub(super) fn in_file<R>(path: &Path, result: Result<R>) -> Result<R> {
    result.map_err(|error| error.context(path.display()))
}

pub(crate) fn c_path(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_encoded_bytes())
        .map_err(|_| Error::invalid("a path cannot hold a zero byte"))
}
