//! Contexts: primary, created and borrowed.

mod native;
mod owned;
mod primary;
mod profiler;
mod settings;

pub(crate) use native::{Current, Native};
pub(crate) use owned::Owned;
pub use settings::{CachePreference, ContextFlags, Limit};

use crate::device::Info;
use crate::driver::{output, retry};
use crate::error::attempt;
use crate::sync::{Mutex, lock};
use crate::sys::{CUcontext, Handle};
use crate::{Capabilities, Device, Driver, Error, ErrorKind, Rejected, Result};
use native::Origin;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock, Weak};
use std::{any::Any, fmt};

/// A CUDA context. Clones share it, and so does everything made in it.
///
/// Most programs need only a device's [primary context](Device::primary_context), and pass the [`Device`] in
/// its place. [Create](Device::create_context) another to keep some work and its limits apart from the rest
/// of the process. No call needs a context to be current, and none leaves the thread's current context
/// changed.
///
/// ```
/// use cudamem::{Context, Driver};
///
/// let driver = Driver::from_env()?;
/// let context = driver.device(0)?.create_context()?;
/// let current = context.with_current(|| Context::current_raw(&driver))??;
/// assert_eq!(current, Some(context.as_raw()));
/// assert_eq!(Context::current_raw(&driver)?, None);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Waiting
///
/// [`synchronize`](Self::synchronize) waits, and [`set_limit`](Self::set_limit) may. Dropping the last thing
/// that shares the context waits for the work queued through it, as do [`release`](Self::release) and
/// [`into_raw`](Self::into_raw). No other call here waits for the GPU.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

pub(crate) type WeakContext = Weak<Inner>;

pub(crate) struct Inner {
    /// The stream layer's record of this context. It is declared first so that it is dropped while the
    /// driver's context is still alive.
    streams: OnceLock<Box<dyn Any + Send + Sync>>,
    native: Arc<Native>,
    device: Arc<Info>,
    driver: Driver,
}

/// Something that says which context a call should use: a [`Context`], a [`Device`] (its primary
/// context) or a [`Stream`](crate::Stream).
pub trait AsContext {
    /// The context. For a device, the first call starts it.
    fn as_context(&self) -> Result<&Context>;
}

impl AsContext for Context {
    fn as_context(&self) -> Result<&Context> {
        Ok(self)
    }
}

impl AsContext for Device {
    fn as_context(&self) -> Result<&Context> {
        self.primary_context()
    }
}

impl<T: AsContext + ?Sized> AsContext for &T {
    fn as_context(&self) -> Result<&Context> {
        (**self).as_context()
    }
}

impl<T: AsContext + ?Sized> AsContext for Arc<T> {
    fn as_context(&self) -> Result<&Context> {
        (**self).as_context()
    }
}

impl Device {
    /// The context that the CUDA runtime and most libraries share on this device.
    #[doc(alias = "cuDevicePrimaryCtxRetain")]
    pub fn primary_context(&self) -> Result<&Context> {
        if let Some(context) = self.primary.get() {
            return Ok(context);
        }
        self.driver().check_usable()?;
        let mut shared = lock(&self.info.primary);
        let context = match shared.upgrade() {
            Some(inner) => Context(inner),
            None => {
                // SAFETY: the call writes one handle.
                let raw = output(|raw| unsafe {
                    self.driver().device_primary_ctx_retain(raw, self.as_raw())
                })?;
                Context::new(self, raw, Origin::Primary(self.as_raw()))
            }
        };
        *shared = Arc::downgrade(&context.0);
        Ok(self.primary.get_or_init(|| context))
    }

    /// Creates a context apart from the primary one. Each costs some hundred MiB of device memory.
    #[doc(alias = "cuCtxCreate")]
    pub fn create_context(&self) -> Result<Context> {
        self.create_context_with(ContextFlags::empty())
    }

    /// As [`create_context`](Self::create_context), with other behaviour. [`ContextFlags`] says which are
    /// refused.
    pub fn create_context_with(&self, flags: ContextFlags) -> Result<Context> {
        let (driver, flags) = (self.driver(), flags.checked(self.driver())?);
        // SAFETY: the call writes one handle.
        let raw = output(|raw| unsafe { driver.ctx_create(raw, flags, self.as_raw()) })?;
        let context = Context::new(self, raw, Origin::Created);
        // SAFETY: creating the context pushed it.
        retry(|| output(|popped| unsafe { driver.ctx_pop_current(popped) }))?;
        Ok(context)
    }
}

impl Context {
    fn new(device: &Device, raw: CUcontext, origin: Origin) -> Self {
        Self(Arc::new(Inner {
            streams: OnceLock::new(),
            native: Arc::new(Native {
                driver: device.driver().clone(),
                handle: Handle(raw),
                origin: Mutex::new(origin),
                captures: 0.into(),
                _prevents_reset: (origin != Origin::Created)
                    .then(|| device.info.primary_users.clone()),
            }),
            device: device.info.clone(),
            driver: device.driver().clone(),
        }))
    }

    /// Takes over a context from `cuCtxCreate`, to destroy it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live, created context of `device`, which nothing else destroys.
    pub unsafe fn from_raw(device: &Device, raw: CUcontext) -> Self {
        Self::new(device, raw, Origin::Created)
    }

    /// Uses another library's context without owning it. A null handle gives
    /// [`InvalidArgument`](ErrorKind::InvalidArgument).
    ///
    /// # Safety
    ///
    /// `raw` must be a context of `driver` that outlives the result and all that is made in it.
    #[doc(alias = "cuCtxGetDevice")]
    pub unsafe fn borrow_raw(driver: &Driver, raw: CUcontext) -> Result<Self> {
        if raw.is_null() {
            return Err(Error::invalid(
                "the context handle is null; pass a live context",
            ));
        }
        let native = Native {
            driver: driver.clone(),
            handle: Handle(raw),
            origin: Mutex::new(Origin::Borrowed),
            captures: 0.into(),
            _prevents_reset: None,
        };
        // SAFETY: the call writes one handle.
        let device =
            native.call(|driver| output(|device| unsafe { driver.ctx_get_device(device) }))?;
        driver.expect_foreign_captures();
        Ok(Self::new(
            &driver.device_from_raw(device)?,
            raw,
            Origin::Borrowed,
        ))
    }

    /// The handle of this thread's current context, if it has one.
    #[doc(alias = "cuCtxGetCurrent")]
    pub fn current_raw(driver: &Driver) -> Result<Option<CUcontext>> {
        // SAFETY: the call writes one handle.
        let raw = output(|raw| unsafe { driver.ctx_get_current(raw) })?;
        Ok((!raw.is_null()).then_some(raw))
    }

    /// The driver's handle, valid while the context lives.
    pub fn as_raw(&self) -> CUcontext {
        self.0.native.handle.0
    }

    /// Gives up ownership: the caller now destroys the context, or releases it if it is primary. It gives
    /// [`InUse`](ErrorKind::InUse) while anything else shares the context.
    pub fn into_raw(self) -> Result<CUcontext, Rejected<Self>> {
        attempt(self, |context| {
            context.make_last()?;
            context.0.native.disown();
            Ok(context.as_raw())
        })
    }

    /// Releases the context as dropping the last handle would, but reports errors. It gives
    /// [`InUse`](ErrorKind::InUse) while anything else shares the context, a [`Device`] that has used it
    /// included.
    #[doc(alias = "cuCtxDestroy", alias = "cuDevicePrimaryCtxRelease")]
    pub fn release(self) -> Result<(), Rejected<Self>> {
        attempt(self, |context| {
            context.make_last()?;
            // SAFETY: nothing else has the context, and this handle is dropped on success.
            unsafe { context.0.native.release() }
        })
    }

    /// Proves that this is the only handle, and lets go of the streams' events.
    fn make_last(&mut self) -> Result<()> {
        self.driver().check_usable()?;
        let device = self.0.device.clone();
        let mut primary = lock(&device.primary);
        if Arc::strong_count(&self.0) == 1 && primary.as_ptr() == Arc::as_ptr(&self.0) {
            *primary = Weak::new();
        }
        drop(primary);
        let shared = || {
            Error::new(
                ErrorKind::InUse,
                "the context is still shared; drop its buffers, streams and clones first",
            )
        };
        let inner = Arc::get_mut(&mut self.0).ok_or_else(shared)?;
        inner.streams.take();
        Arc::get_mut(&mut inner.native).map(drop).ok_or_else(shared)
    }

    /// The driver that the context belongs to.
    #[inline]
    pub fn driver(&self) -> &Driver {
        &self.0.driver
    }

    /// The GPU that the context is on.
    pub fn device(&self) -> Device {
        Device::new(self.0.device.clone())
    }

    /// The same as [`Device::capabilities`].
    #[inline]
    pub fn capabilities(&self) -> Capabilities {
        self.0.device.support.present
    }

    /// The same as [`Device::require`].
    #[inline]
    pub fn require(&self, needed: Capabilities) -> Result<()> {
        self.0.device.support.require(needed)
    }

    /// Runs `work` with this context current, for libraries that expect that.
    #[doc(alias = "cuCtxPushCurrent", alias = "cuCtxPopCurrent")]
    pub fn with_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        let _current = self.enter()?;
        Ok(work())
    }

    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        self.0.native.enter()
    }

    /// See [`Native::call`].
    pub(crate) fn call<R>(&self, call: impl FnOnce(&Driver) -> Result<R>) -> Result<R> {
        self.0.native.call(call)
    }

    #[inline]
    pub(crate) fn native(&self) -> &Arc<Native> {
        &self.0.native
    }

    /// Whether every visible device has concurrent managed access.
    pub(crate) fn all_devices_concurrent(&self) -> bool {
        self.0.device.support.nonconcurrent.is_none()
    }

    pub(crate) fn raw_device(&self) -> crate::sys::CUdevice {
        self.0.device.raw
    }

    /// Distinguishes live contexts; never 0.
    #[inline]
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The record that the stream layer keeps here, which is always of one type.
    pub(crate) fn stream_record<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        let record = self.0.streams.get_or_init(|| Box::new(make()));
        record
            .downcast_ref()
            .expect("only the stream layer uses this slot")
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.driver() == other.driver() && self.as_raw() == other.as_raw()
    }
}

impl Eq for Context {}

impl Hash for Context {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.driver(), self.as_raw()).hash(state);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("raw", &self.as_raw())
            .field("device", &self.0.device.raw)
            .finish()
    }
}
