//! Events that two processes share.

use super::format::{Record, Subject, converts_to_bytes};
use crate::driver::output;
use crate::sys::CUipcEventHandle;
use crate::{AsContext, Capabilities, ErrorKind, Event, Result};

/// Names an event to another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUipcEventHandle")]
pub struct EventHandle(Record);

converts_to_bytes!(EventHandle: Event);

/// Makes a handle for an event that was created with [`INTERPROCESS`](crate::EventFlags::INTERPROCESS). It
/// needs [`Capabilities::IPC`]. See the module's [errors](super#errors).
#[doc(alias = "cuIpcGetEventHandle", alias = "cudaIpcGetEventHandle")]
pub fn export_event(event: &Event) -> Result<EventHandle> {
    event.context().require(Capabilities::IPC)?;
    let raw = event.context().call(|driver| {
        // SAFETY: the event is alive, and the call writes one handle.
        output(|raw| unsafe { driver.ipc_get_event_handle(raw, event.as_raw()) })
    });
    let raw = raw.map_err(|error| match error.kind() {
        ErrorKind::InvalidArgument => {
            error.context("only an event created with `EventFlags::INTERPROCESS` can be exported")
        }
        _ => error,
    })?;
    Ok(EventHandle(Record::new(
        Subject::Event,
        bytemuck::cast(raw.reserved),
    )))
}

/// Opens another process's event. Either process can record it and wait for it.
///
/// A wait covers the last recording made before the call, so tell the other side once you have recorded. It
/// needs [`Capabilities::IPC`]. See the module's [errors](super#errors).
///
/// # Safety
///
/// `handle` must come from [`export_event`], and the exporter must keep its event until this one is
/// dropped and the work that waits for it is complete.
#[doc(alias = "cuIpcOpenEventHandle", alias = "cudaIpcOpenEventHandle")]
pub unsafe fn import_event(context: &impl AsContext, handle: &EventHandle) -> Result<Event> {
    let context = context.as_context()?;
    context.require(Capabilities::IPC)?;
    let reserved = bytemuck::cast(handle.0.opaque);
    let raw = context.call(|driver| {
        // SAFETY: the caller's promise, and the call writes one handle.
        output(|raw| unsafe { driver.ipc_open_event_handle(raw, CUipcEventHandle { reserved }) })
    });
    // SAFETY: the event is new.
    Ok(unsafe { Event::from_raw(context, raw.map_err(super::explain_import)?) })
}
