//! What a stream can be asked and told.

use crate::driver::output;
use crate::sys::{self, CUstreamAttrID, CUstreamAttrValue};
use crate::{Error, Result, Stream};

/// How a thread waits in [`Stream::synchronize`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "CUsynchronizationPolicy")]
#[non_exhaustive]
#[repr(u32)]
pub enum WaitPolicy {
    /// As the [context's flags](crate::ContextFlags) say.
    #[default]
    Auto = sys::CU_SYNC_POLICY_AUTO,
    /// It spins, which ends the wait soonest.
    Spin = sys::CU_SYNC_POLICY_SPIN,
    /// It lets other threads run.
    Yield = sys::CU_SYNC_POLICY_YIELD,
    /// It sleeps.
    BlockingSync = sys::CU_SYNC_POLICY_BLOCKING_SYNC,
}

impl Stream {
    /// Whether the stream takes turns with the legacy stream, as a
    /// [blocking stream](crate::Context::blocking_stream) and the default ones do.
    #[doc(alias = "cuStreamGetFlags", alias = "cudaStreamGetFlags")]
    pub fn is_blocking(&self) -> Result<bool> {
        self.call(|driver, stream| {
            // SAFETY: the stream is alive, and the call writes one set of flags.
            output(|flags| unsafe { driver.stream_get_flags(stream, flags) })
        })
        .map(|flags| flags & sys::CU_STREAM_NON_BLOCKING == 0)
    }

    /// How a thread waits for this stream.
    #[doc(alias = "cuStreamGetAttribute", alias = "cudaStreamGetAttribute")]
    pub fn wait_policy(&self) -> Result<WaitPolicy> {
        use WaitPolicy::*;
        let value = self.attribute(sys::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY)?;
        // SAFETY: the value starts zeroed, and any bytes are a valid integer.
        let raw = unsafe { value.syncPolicy };
        let known = [Spin, Yield, BlockingSync]
            .into_iter()
            .find(|&it| it as u32 == raw);
        Ok(known.unwrap_or_default())
    }

    /// Sets the [`wait_policy`](Self::wait_policy).
    #[doc(alias = "cuStreamSetAttribute", alias = "cudaStreamSetAttribute")]
    pub fn set_wait_policy(&self, policy: WaitPolicy) -> Result<()> {
        let mut value = CUstreamAttrValue::default();
        value.syncPolicy = policy as u32;
        self.set_attribute(sys::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value)
    }

    /// Takes over the wait policy and the [access window](Self::set_access_window) of `other`, a stream of
    /// the same context. One of another context gives [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    #[doc(alias = "cuStreamCopyAttributes", alias = "cudaStreamCopyAttributes")]
    pub fn copy_attributes_from(&self, other: &Stream) -> Result<()> {
        if other.context() != self.context() {
            return Err(Error::invalid(
                "the streams belong to different contexts; set each attribute by itself",
            ));
        }
        other.state.raw.check_thread()?;
        // SAFETY: both streams are alive, and a default stream's handle finds its context current.
        (self.state.raw).call_in_context(self.context.native(), &mut |driver, stream| unsafe {
            driver.stream_copy_attributes(stream, other.as_raw())
        })
    }

    pub(crate) fn attribute(&self, which: CUstreamAttrID) -> Result<CUstreamAttrValue> {
        self.call(|driver, stream| {
            // SAFETY: the stream is alive, and the call writes one value.
            output(|value| unsafe { driver.stream_get_attribute(stream, which, value) })
        })
    }

    pub(crate) fn set_attribute(
        &self,
        which: CUstreamAttrID,
        value: &CUstreamAttrValue,
    ) -> Result<()> {
        // SAFETY: the stream is alive, and no attribute makes the driver touch memory.
        self.call(|driver, stream| unsafe { driver.stream_set_attribute(stream, which, value) })
    }
}
