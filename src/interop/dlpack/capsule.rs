//! Ownership of a producer's structure, in either of its two forms.

use super::DataType;
use super::sys::{self, DLDevice, DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use crate::{Error, ErrorKind, Result};
use std::ffi::{CStr, c_void};
use std::{mem::ManuallyDrop, ptr::NonNull};

/// Which structure a [`Capsule`] points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Abi {
    /// [`DLManagedTensorVersioned`], for a consumer that passes a `max_version` of 1.0 or later.
    Versioned,
    /// [`DLManagedTensor`], for the others.
    Legacy,
}

impl Abi {
    /// The name of a Python capsule that owns such a structure.
    pub fn capsule_name(self) -> &'static CStr {
        match self {
            Self::Versioned => c"dltensor_versioned",
            Self::Legacy => c"dltensor",
        }
    }

    /// The name that a consumer gives the Python capsule when it takes the structure over.
    pub fn used_capsule_name(self) -> &'static CStr {
        match self {
            Self::Versioned => c"used_dltensor_versioned",
            Self::Legacy => c"used_dltensor",
        }
    }
}

/// A tensor between its producer and its consumer. Dropping it calls the producer's deleter.
///
/// For an export of this crate, that waits as its [`Consumer`](super::Consumer) says. Reading a structure
/// whose major version is not 1 gives [`Unsupported`](ErrorKind::Unsupported).
///
/// ```
/// use cudamem::interop::dlpack::{Abi, Capsule, Consumer, Element, Tensor};
///
/// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
/// let tensor = Tensor::new(cudamem::memory::device::zeros::<f32>(&stream, 4)?, &[4])?;
/// let raw = tensor.export(Consumer::on(&stream))?.into_raw(); // for `PyCapsule_New`
/// // SAFETY: this is a versioned structure, and nothing else owns it.
/// let capsule = unsafe { Capsule::from_raw(raw, Abi::Versioned) }?;
/// assert_eq!(capsule.data_type()?, f32::DATA_TYPE);
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Debug)]
pub struct Capsule {
    raw: NonNull<c_void>,
    abi: Abi,
}

// SAFETY: the structure never changes, and `from_raw` asks for a deleter that any thread may call.
unsafe impl Send for Capsule {}
// SAFETY: as for `Send`.
unsafe impl Sync for Capsule {}

impl Capsule {
    /// Takes over a producer's structure. Null gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// `raw` must point to the structure that `abi` names. It, and the `ndim` numbers behind a
    /// shape or strides that are not null, must stay valid and unchanged until its deleter is
    /// called. Nothing else may call that, and it must work on any thread.
    pub unsafe fn from_raw(raw: *mut c_void, abi: Abi) -> Result<Self> {
        let raw = NonNull::new(raw).ok_or_else(|| {
            Error::invalid("the DLPack pointer is null; check the producer's error and the name of its capsule")
        })?;
        Ok(Self { raw, abi })
    }

    /// Gives up ownership, for the consumer to call the deleter.
    pub fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).as_raw()
    }

    /// The structure, valid while the capsule lives.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw.as_ptr()
    }

    /// Which structure it is.
    pub fn abi(&self) -> Abi {
        self.abi
    }

    /// The type of the elements, to choose the type to import them as.
    pub fn data_type(&self) -> Result<DataType> {
        self.contents().map(|(tensor, _)| tensor.dtype)
    }

    /// Where the producer says that the elements are.
    pub fn device(&self) -> Result<DLDevice> {
        self.contents().map(|(tensor, _)| tensor.device)
    }

    /// The description, and whether it forbids writing.
    pub(super) fn contents(&self) -> Result<(DLTensor, bool)> {
        if self.abi == Abi::Legacy {
            // SAFETY: the promise made to `from_raw`.
            let legacy = unsafe { self.raw.cast::<DLManagedTensor>().as_ref() };
            return Ok((legacy.dl_tensor, false));
        }
        let raw = self.as_raw().cast::<DLManagedTensorVersioned>();
        // SAFETY: every version begins with this field.
        let version = unsafe { (*raw).version };
        if version.major != sys::VERSION.major {
            let message = format!(
                "the tensor has DLPack version {}.{}; ask the producer for `max_version` (1, 0)",
                version.major, version.minor
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: this version has the layout that we know.
        let whole = unsafe { &*raw };
        Ok((whole.dl_tensor, whole.flags & sys::FLAG_READ_ONLY != 0))
    }
}

impl Drop for Capsule {
    fn drop(&mut self) {
        let legacy = self.as_raw().cast::<DLManagedTensor>();
        let versioned = self.as_raw().cast::<DLManagedTensorVersioned>();
        // SAFETY: the capsule owns the structure, whose deleter has one place in every version.
        unsafe {
            match self.abi {
                Abi::Legacy => (*legacy).deleter.map(|delete| delete(legacy)),
                Abi::Versioned => (*versioned).deleter.map(|delete| delete(versioned)),
            }
        };
    }
}
