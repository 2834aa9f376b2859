//! Keeping a value alive for as long as a graph may use it, in the way in which memory is kept.

use crate::track::{Access, Backing, Extent, GraphHold, Held, RecordRef, Region};
use crate::{Context, ErrorKind, Pending, Result};
use std::{any::Any, sync::Arc};

/// The backing of a record without memory. The last holder waits for the launches that use it.
pub(super) struct Retained {
    context: Context,
    value: Arc<dyn Any + Send + Sync>,
}

impl Retained {
    /// A record that keeps `value`. It has one made-up byte, so that launches can count as using it.
    pub(super) fn record(context: &Context, value: Arc<dyn Any + Send + Sync>) -> RecordRef {
        let (extent, context) = (
            Extent {
                size: 1,
                ..Extent::default()
            },
            context.clone(),
        );
        // SAFETY: no view is ever made of it.
        unsafe { RecordRef::new(extent, &Pending::new(), Self { context, value }) }
    }

    pub(super) fn hold(
        context: &Context,
        value: Arc<dyn Any + Send + Sync>,
    ) -> Result<(Held<GraphHold>, Access)> {
        let record = Self::record(context, value);
        Ok((
            Held::by(Region::new(&record, 0, 1), GraphHold::new)?,
            Access::Keep,
        ))
    }
}

impl Backing for Retained {
    fn context(&self) -> &Context {
        &self.context
    }

    unsafe fn release(&mut self, pending: Pending) -> Result<()> {
        pending.wait().inspect_err(|error| {
            // A host function that began before the loss may still be running.
            if error.kind() == ErrorKind::ContextLost {
                std::mem::forget(self.value.clone());
            }
        })
    }
}
