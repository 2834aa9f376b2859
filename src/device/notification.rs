//! Callbacks for what the driver has to say about a device.

use crate::context::Owned;
use crate::driver::output;
use crate::driver::process::{contain_panic, run_callback};
use crate::error::attempt;
use crate::sync::{Mutex, MutexGuard, lock, static_mutex};
use crate::sys::{self, CUasyncCallbackHandle, CUdevice, c_void};
use crate::{Capabilities, Context, Device, Driver, Rejected, Result};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What the driver tells a [`Subscription`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "CUasyncNotificationInfo")]
pub enum Notification {
    /// The process holds more device memory than the system wants it to; free or trim some.
    #[non_exhaustive]
    OverBudget {
        /// By how much.
        bytes: u64,
    },
    /// A kind that is newer than this crate, by the driver's number for it.
    Unknown(u32),
}

type Callbacks = BTreeMap<usize, Arc<dyn Fn(Notification) + Send + Sync>>;

/// The driver does not promise that unregistering waits for a running callback, so it gets a key
/// into this table rather than a pointer.
fn callbacks() -> MutexGuard<'static, Callbacks> {
    static_mutex!(CALLBACKS: Mutex<Callbacks> = BTreeMap::new());
    lock(&CALLBACKS)
}

fn forget(key: usize) {
    let callback = callbacks().remove(&key);
    // Only now is the table free, and the closure may own another subscription.
    contain_panic("dropping a subscriber", || drop(callback));
}

unsafe extern "C" fn deliver(
    info: *mut sys::CUasyncNotificationInfo,
    key: *mut c_void,
    _: CUasyncCallbackHandle,
) {
    // SAFETY: the driver passes a description that lasts for the call.
    let info = unsafe { &*info };
    let notification = match info.type_ {
        sys::CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET => Notification::OverBudget {
            // SAFETY: this is the member that goes with the type.
            bytes: unsafe { info.info.overBudget.bytesOverBudget },
        },
        other => Notification::Unknown(other),
    };
    let callback = callbacks().get(&key.addr()).cloned();
    if let Some(callback) = callback {
        run_callback(move || callback(notification));
    }
}

#[derive(Clone, Copy)]
struct Registration {
    device: CUdevice,
    raw: CUasyncCallbackHandle,
    /// 0 if the callback is not one of ours.
    key: usize,
}

/// # Safety
///
/// The registration must be live, and not be used again after success.
unsafe fn unregister(driver: &Driver, registration: Registration) -> Result<()> {
    let Registration { device, raw, key } = registration;
    // SAFETY: the caller's promise.
    unsafe { driver.device_unregister_async_notification(device, raw) }?;
    forget(key);
    Ok(())
}

/// Keeps a callback of [`Device::subscribe`] registered until it is dropped. Dropping it does not wait for
/// the GPU.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription(Owned<Registration>);

impl Device {
    /// Calls `callback` on a thread of the driver for each notification about this device.
    ///
    /// The rules of a [host function](crate::Stream::host_function) apply: be quick, and hand any
    /// GPU work to another thread. Only systems that give processes a memory budget, as Windows
    /// does, send any. It needs [`Capabilities::BUDGET_NOTIFICATIONS`].
    #[doc(
        alias = "cuDeviceRegisterAsyncNotification",
        alias = "cudaDeviceRegisterAsyncNotification"
    )]
    pub fn subscribe(
        &self,
        callback: impl Fn(Notification) + Send + Sync + 'static,
    ) -> Result<Subscription> {
        static NEXT_KEY: AtomicUsize = AtomicUsize::new(1);
        self.require(Capabilities::BUDGET_NOTIFICATIONS)?;
        self.driver().check_usable()?;
        let (context, key) = (self.primary_context()?, NEXT_KEY.fetch_add(1, Relaxed));
        callbacks().insert(key, Arc::new(callback));
        let data = std::ptr::without_provenance_mut(key);
        let raw = context.call(|driver| {
            // SAFETY: `deliver` takes any key, and the call writes one handle.
            output(|raw| unsafe {
                driver.device_register_async_notification(self.as_raw(), Some(deliver), data, raw)
            })
        });
        let raw = raw.inspect_err(|_| forget(key))?;
        // SAFETY: the registration is new.
        Ok(unsafe { Subscription::own(context, raw, key) })
    }
}

impl Subscription {
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    unsafe fn own(context: &Context, raw: CUasyncCallbackHandle, key: usize) -> Self {
        let device = context.raw_device();
        let registration = Registration { device, raw, key };
        // SAFETY: the caller hands the registration over.
        Self(unsafe { Owned::new(context, registration, Some(unregister)) })
    }

    /// The driver's handle, valid while the subscription lives.
    pub fn as_raw(&self) -> CUasyncCallbackHandle {
        self.0.get().raw
    }

    /// Gives up ownership: the caller unregisters the handle. The closure is never dropped.
    pub fn into_raw(mut self) -> CUasyncCallbackHandle {
        self.0.disown().raw
    }

    /// Takes over a registration, to end it on drop.
    ///
    /// # Safety
    ///
    /// `raw` must be a live registration for the context's device, which nothing else ends.
    pub unsafe fn from_raw(context: &Context, raw: CUasyncCallbackHandle) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::own(context, raw, 0) }
    }

    /// Ends the subscription as dropping it would, but reports errors. A call of the closure that
    /// has begun runs to its end.
    #[doc(alias = "cuDeviceUnregisterAsyncNotification")]
    pub fn cancel(self) -> Result<(), Rejected<Self>> {
        attempt(self, |subscription| subscription.0.destroy())
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.as_raw()).finish()
    }
}
