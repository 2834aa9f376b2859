//! Flags that streams write and wait for, without a kernel.
//!
//! Choose a [`Flag`] to hold a stream up until the host, a running kernel or other hardware says so, or to
//! report a stream's progress in memory. To order one stream after another, use an [`Event`](crate::Event),
//! which cannot deadlock.
//!
//! ```
//! # use cudamem::{Capabilities, Driver, memory::stream_ops::{Condition, Flag}};
//! # let stream = Driver::from_env()?.device(0)?.stream()?;
//! # if stream.device().require(Capabilities::STREAM_MEMORY_OPS).is_err() { return Ok(()) }
//! let flag = Flag::pinned(&stream, 0_u32)?;
//! stream.wait_value(&flag, Condition::Equal(1))?;
//! stream.write_value(&flag, 2)?;
//! flag.set(1)?;
//! stream.synchronize()?;
//! assert_eq!(flag.get()?, 2);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! A flag cannot make other memory unsafe to use, but it can deadlock, since neither the driver nor
//! this crate sees the order that it makes. While a stream waits for a flag:
//!
//! - queue no work ahead of the flag's write that conflicts with work behind the wait;
//! - make no call that waits for the whole device, such as freeing plain or pinned memory or a flag;
//! - queue the write first where you can, as two streams may share one hardware queue.
//!
//! # Waiting
//!
//! The host waits only to make flags, for the earlier work on their memory, and to free them; see [`Flag`].
//!
//! # Errors
//!
//! Besides those of all [queued work](crate::Stream), an operation gives
//! [`Unsupported`](crate::ErrorKind::Unsupported) if the device lacks what it needs, and
//! [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a flag in the memory of a driver's pool.

mod batch;
mod flag;
mod value;

pub use batch::{BarrierScope, Batch};
pub use flag::Flag;
pub use value::{Condition, Reduction, Value};

use crate::memory::Kind;
use crate::track::Access;
use crate::{Driver, Result, Stream, Version};

/// Whether the driver has the `_v2` calls. The older ones work only if a kernel module option is set.
fn has_second_abi(driver: &Driver) -> bool {
    driver.version() >= Version::new(11, 7)
}

impl Stream {
    /// Queues a write of `value` to `flag`. Whoever sees it also sees the results of earlier work.
    ///
    /// It needs [`STREAM_MEMORY_OPS`](crate::Capabilities::STREAM_MEMORY_OPS), or for a `u64`
    /// [`STREAM_MEMORY_OPS_64`](crate::Capabilities::STREAM_MEMORY_OPS_64). See [`stream_ops`](self#waiting)
    /// for waiting and errors.
    #[doc(alias = "cuStreamWriteValue32", alias = "cuStreamWriteValue64")]
    pub fn write_value<V: Value, K: Kind>(&self, flag: &Flag<V, K>, value: V) -> Result<()> {
        self.context().require(V::NEEDS)?;
        self.submit(|q| {
            let address = q.access(flag.region(), Access::Keep)?;
            // SAFETY: the flag is aligned, used only atomically, and kept alive by its stamp.
            q.call(|driver, stream| unsafe { value.write(driver, stream, address) })
        })
    }

    /// Makes later work on this stream wait until `flag` meets `condition`. The host does not wait.
    ///
    /// It needs what [`write_value`](Self::write_value) needs. See [`stream_ops`](crate::memory::stream_ops)
    /// for errors, and for how to avoid a deadlock.
    #[doc(alias = "cuStreamWaitValue32", alias = "cuStreamWaitValue64")]
    pub fn wait_value<V: Value, K: Kind>(
        &self,
        flag: &Flag<V, K>,
        condition: Condition<V>,
    ) -> Result<()> {
        self.context().require(condition.needs())?;
        let (value, test) = condition.to_raw();
        self.record_before_wait()?;
        self.submit(|q| {
            let address = q.access(flag.region(), Access::Keep)?;
            // SAFETY: the flag is aligned, and kept alive by its stamp.
            q.call(|driver, stream| unsafe { value.wait(driver, stream, address, test) })
        })
    }

    /// Records an event ahead of a wait for a flag. The flag's writer may first have to wait for this
    /// stream's earlier work, and an event recorded only then would be stuck behind the wait.
    fn record_before_wait(&self) -> Result<()> {
        if let Some(recording) = self.recording()? {
            recording.note(|facts| facts.waits_for_flags = true);
            Ok(())
        } else {
            self.record().map(drop)
        }
    }
}
