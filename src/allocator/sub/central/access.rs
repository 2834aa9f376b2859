//! Letting other GPUs reach the memory.

use super::Central;
use crate::memory::Kind;
use crate::memory::peer::{self, PeerAccess};
use crate::memory::virtual_memory::AccessRights;
use crate::{Device, Error, ErrorKind, Result};

impl<K: Kind> Central<K> {
    pub(crate) fn grant_access(&self, device: &Device) -> Result<()> {
        let own = self.source.slabs.upstream.context().device();
        if !self.source.slabs.is_plain {
            let message = "this allocator's memory comes from an upstream; grant access there";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if *device == own {
            return Ok(());
        }
        if !peer::can_access(device, &own)? {
            let (device, own) = (device.ordinal(), own.ordinal());
            let message =
                format!("device {device} is no peer of device {own}; copy between them instead");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let _turn = self.take_exclusive_turn();
        if self.lock().peers.contains(device) {
            return Ok(());
        }
        self.lock().peers.push(device.clone());
        let needs_peer_access = !self.has_pages() || self.lock().supply.has_slabs();
        let granted = match needs_peer_access {
            true => self.open_slabs_to_peers(),
            false => Ok(()),
        };
        let granted = granted.and_then(|()| self.open_pages_to(device));
        if granted.is_err() {
            let mut state = self.lock();
            state.peers.pop();
            let count = state.peers.len().min(state.peer_accesses.len());
            let ended = state.peer_accesses.split_off(count);
            drop(state);
            drop(ended);
        }
        granted
    }

    /// The caller has the turn.
    pub(super) fn open_slabs_to_peers(&self) -> Result<()> {
        loop {
            let state = self.lock();
            let Some(peer) = state.peers.get(state.peer_accesses.len()).cloned() else {
                return Ok(());
            };
            drop(state);
            let access = PeerAccess::enable(&peer, self.source.slabs.upstream.context())?;
            self.lock().peer_accesses.push(access);
        }
    }

    /// Mapped memory ignores peer access, so each piece is opened to `peer`. A use is checked only at its
    /// first byte, so pieces are opened from the last to the first: a block whose start is open is then open
    /// throughout. After an error they are closed in the other order.
    fn open_pages_to(&self, peer: &Device) -> Result<()> {
        self.with_pieces(|pieces| {
            let mut mappings = Vec::from_iter(
                pieces
                    .iter_mut()
                    .filter_map(|(_, it)| Some(&mut it.as_mut()?.mapping)),
            );
            for at in (0..mappings.len()).rev() {
                if let Err(error) = mappings[at].set_access(peer, AccessRights::ReadWrite) {
                    for opened in &mut mappings[at + 1..] {
                        let _ = opened.set_access(peer, AccessRights::None);
                    }
                    return Err(error);
                }
            }
            Ok(())
        })
    }
}
