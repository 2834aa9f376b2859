//! Copies between contexts, which need no access to each other's memory.

use super::shaped::{Form, copy_shaped};
use super::{Destination, Source};
use crate::memory::view::check_lengths;
use crate::memory::{View, ViewMut};
use crate::track::{Access, Region};
use crate::{Result, Stream};
use bytemuck::Pod;

impl Stream {
    /// Queues a copy between views of equal length on any devices, and returns at once.
    ///
    /// Unlike [`copy`](Self::copy) it needs no peer access; without that, the driver takes the
    /// bytes through the host, which is slower. See [`copy`](super#errors) for errors.
    #[doc(alias = "cuMemcpyPeerAsync", alias = "cudaMemcpyPeerAsync")]
    pub fn copy_peer<'d, 's, T: Pod>(
        &self,
        to: impl Into<ViewMut<'d, T>>,
        from: impl Into<View<'s, T>>,
    ) -> Result<()> {
        copy_linear(to.into(), from.into(), Some(self))
    }

    /// As [`copy_3d`](Self::copy_3d), between any devices and without peer access.
    #[doc(alias = "cuMemcpy3DPeerAsync", alias = "cudaMemcpy3DPeerAsync")]
    pub fn copy_3d_peer<'d, 's, T: Pod>(
        &self,
        to: impl Into<Destination<'d, T>>,
        from: impl Into<Source<'s, T>>,
    ) -> Result<()> {
        copy_shaped(to.into(), from.into(), Form::Peer, Some(self))
    }
}

/// As [`Stream::copy_peer`], on the legacy stream of the destination's context.
///
/// The driver may return before the copy is done; later use waits for it.
#[doc(alias = "cuMemcpyPeer", alias = "cudaMemcpyPeer")]
pub fn copy_peer<'d, 's, T: Pod>(
    to: impl Into<ViewMut<'d, T>>,
    from: impl Into<View<'s, T>>,
) -> Result<()> {
    copy_linear(to.into(), from.into(), None)
}

/// As [`Stream::copy_3d_peer`], on the legacy stream, where it [may wait](super#waiting).
#[doc(alias = "cuMemcpy3DPeer", alias = "cudaMemcpy3DPeer")]
pub fn copy_3d_peer<'d, 's, T: Pod>(
    to: impl Into<Destination<'d, T>>,
    from: impl Into<Source<'s, T>>,
) -> Result<()> {
    copy_shaped(to.into(), from.into(), Form::Peer, None)
}

fn copy_linear<T: Pod>(
    to: ViewMut<'_, T>,
    from: View<'_, T>,
    stream: Option<&Stream>,
) -> Result<()> {
    check_lengths(to.len(), from.len())?;
    match stream {
        _ if to.size_bytes() == 0 => Ok(()),
        Some(stream) => submit(stream, to.region, from.region, true),
        None => submit(
            &*to.context().legacy_stream()?,
            to.region,
            from.region,
            false,
        ),
    }
}

fn submit(stream: &Stream, to: Region<'_>, from: Region<'_>, queued: bool) -> Result<()> {
    let [to_context, from_context] = [to, from].map(|side| side.memory.context().as_raw());
    stream.submit(|q| {
        let captured = q.is_captured();
        let source = q.access_as_peer(from, Access::CopyFrom)?;
        let target = q.access_as_peer(to, Access::CopyTo)?;
        // SAFETY: both ranges have that size, and are ordered and kept alive by their stamps.
        q.call(|driver, stream| unsafe {
            match queued {
                // The peer calls cannot be captured; unified addresses name the devices as well.
                true if captured => driver.memcpy_async(target, source, to.bytes, stream),
                true => driver.memcpy_peer_async(
                    target,
                    to_context,
                    source,
                    from_context,
                    to.bytes,
                    stream,
                ),
                false => driver.memcpy_peer(target, to_context, source, from_context, to.bytes),
            }
        })
    })
}
