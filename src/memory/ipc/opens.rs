//! Opening and closing another process's allocation any number of times.
//!
//! The driver counts the opens from CUDA 11.1 on. For 11.0, which has only the call that does not,
//! they are counted here.

use crate::driver::output;
use crate::sys::{self, CUdeviceptr, CUipcMemHandle, Function};
use crate::{Context, Result};
use std::sync::{Mutex, MutexGuard, PoisonError};

struct Open {
    /// The identity of the driver, and the context's handle.
    context: (usize, usize),
    /// None if other code opened it.
    handle: Option<[u8; 64]>,
    base: CUdeviceptr,
    count: usize,
}

/// Locks the list of opens. It is held across the driver's close, which may wait for the device. The locks
/// of `sync::rank` may not be, so this is a plain one.
fn counted() -> MutexGuard<'static, Vec<Open>> {
    static OPENS: Mutex<Vec<Open>> = Mutex::new(Vec::new());
    OPENS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key_of(context: &Context) -> (usize, usize) {
    (context.driver().identity(), context.as_raw().addr())
}

/// # Safety
///
/// `raw` must be the handle of a live allocation.
pub(super) unsafe fn open(context: &Context, raw: CUipcMemHandle) -> Result<CUdeviceptr> {
    let flags = sys::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    context.call(|driver| {
        if driver.has(Function::ipc_open_mem_handle_v2) {
            // SAFETY: the caller's promise, and the call writes one address.
            return output(|base| unsafe { driver.ipc_open_mem_handle_v2(base, raw, flags) });
        }
        let (mut opens, context, handle) = (
            counted(),
            key_of(context),
            Some(bytemuck::cast(raw.reserved)),
        );
        let base = match opens
            .iter()
            .find(|it| (it.context, it.handle) == (context, handle))
        {
            Some(open) => open.base,
            // SAFETY: as above.
            None => output(|base| unsafe { driver.ipc_open_mem_handle(base, raw, flags) })?,
        };
        count(&mut opens, context, handle, base);
        Ok(base)
    })
}

fn count(
    opens: &mut Vec<Open>,
    context: (usize, usize),
    handle: Option<[u8; 64]>,
    base: CUdeviceptr,
) {
    match opens
        .iter_mut()
        .find(|it| (it.context, it.base) == (context, base))
    {
        Some(open) => open.count += 1,
        None => opens.push(Open {
            context,
            handle,
            base,
            count: 1,
        }),
    }
}

/// Counts an open that other code made.
pub(super) fn adopt(context: &Context, base: CUdeviceptr) {
    if !context.driver().has(Function::ipc_open_mem_handle_v2) {
        count(&mut counted(), key_of(context), None, base);
    }
}

/// Leaves one open for other code to close, which on CUDA 11.0 must be the only one.
pub(super) fn disown(context: &Context, base: CUdeviceptr) -> Result<()> {
    let (mut opens, context) = (counted(), key_of(context));
    let is_this = |it: &Open| (it.context, it.base) == (context, base);
    if opens.iter().any(|it| is_this(it) && it.count > 1) {
        return Err(crate::Error::new(
            crate::ErrorKind::InUse,
            "the allocation has another import, which CUDA 11.0 would close with this one; drop that first",
        ));
    }
    opens.retain(|it| !is_this(it));
    Ok(())
}

/// # Safety
///
/// The open must be the caller's, with no work left on it.
pub(super) unsafe fn close(context: &Context, base: CUdeviceptr) -> Result<()> {
    context.call(|driver| {
        // SAFETY: the caller's promise.
        let close = || unsafe { driver.ipc_close_mem_handle(base) };
        if driver.has(Function::ipc_open_mem_handle_v2) {
            return close();
        }
        let (mut opens, context) = (counted(), key_of(context));
        let is_this = |it: &Open| (it.context, it.base) == (context, base);
        match opens.iter_mut().find(|it| is_this(it) && it.count > 1) {
            Some(open) => open.count -= 1,
            None => close().map(|()| opens.retain(|it| !is_this(it)))?,
        }
        Ok(())
    })
}
