//! The events that stand behind fences, kept for reuse.

use crate::context::Native;
use crate::driver::{Release, Released, dispose, output};
use crate::sync::{Mutex, lock, rank};
use crate::sys::{self, CUevent, Handle};
use crate::{Driver, Result};
use std::sync::Arc;

pub(super) struct EventPool {
    pub(super) native: Arc<Native>,
    idle: Mutex<Vec<Handle<CUevent>>>,
}

/// An event that returns to its pool on drop.
pub(super) struct PooledEvent {
    handle: Handle<CUevent>,
    pool: Arc<EventPool>,
}

impl EventPool {
    pub(super) fn new(native: Arc<Native>) -> Arc<Self> {
        Arc::new(Self {
            native,
            idle: Mutex::default(),
        })
    }

    pub(super) fn take(self: &Arc<Self>) -> Result<PooledEvent> {
        let idle = lock(&self.idle).pop();
        let handle = match idle {
            Some(handle) => handle,
            None => Handle(self.native.call(|driver| {
                let line = "created an event, as all were in use";
                driver.log_later(log::Level::Trace, module_path!(), line);
                // SAFETY: the call writes one handle.
                output(|event| unsafe { driver.event_create(event, sys::CU_EVENT_DISABLE_TIMING) })
            })?),
        };
        Ok(PooledEvent {
            handle,
            pool: self.clone(),
        })
    }
}

impl PooledEvent {
    pub(super) fn as_raw(&self) -> CUevent {
        self.handle.0
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.pool.native.driver
    }

    pub(super) fn is_done(&self) -> Result<bool> {
        // SAFETY: `self` keeps the event alive.
        (self.pool.native).call_anywhere(|driver| unsafe { driver.event_is_done(self.as_raw()) })
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        rank::expect_no_lock();
        let _relaxed = self.driver().relaxed()?;
        // SAFETY: `self` keeps the event alive.
        (self.pool.native)
            .call_anywhere(|driver| unsafe { driver.event_synchronize(self.as_raw()) })
    }
}

impl Drop for PooledEvent {
    fn drop(&mut self) {
        lock(&self.pool.idle).push(self.handle);
    }
}

impl Drop for EventPool {
    fn drop(&mut self) {
        if !self.native.driver.process().is_gone() {
            let idle = std::mem::take(self.idle.get_mut());
            dispose(Leftovers(self.native.clone(), idle));
        }
    }
}

struct Leftovers(Arc<Native>, Vec<Handle<CUevent>>);

impl Release for Leftovers {
    fn driver(&self) -> &Driver {
        &self.0.driver
    }

    fn release(&mut self) -> Result<Released> {
        while let Some(event) = self.1.last() {
            // SAFETY: the pool is gone, so nothing else has this event.
            (self.0).call_anywhere(|driver| unsafe { driver.event_destroy(event.0) })?;
            self.1.pop();
        }
        Ok(Released::Yes)
    }
}
