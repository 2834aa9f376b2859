//! Peer access from one context to another, which lasts while anything relies on it.

use super::{Record, access_log::AccessLog};
use crate::driver::{Release, Released, dispose};
use crate::sync::{Mutex, lock, static_mutex};
use crate::{Context, Driver, Error, ErrorKind, Pending, Result, sys};
use std::sync::{Arc, Weak};

// The driver keeps one switch for each pair of contexts in the process.
static_mutex!(ALL: Mutex<Vec<Weak<PeerAccess>>> = Vec::new());

struct PeerAccess {
    user: Context,
    peer: Context,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    holders: usize,
    /// False if it is off, or another library turned it on.
    enabled_here: bool,
    /// Work on memory that no longer holds the access.
    pending: Pending,
}

/// While this lives, the crate does not end the access of `user` to the memory of `peer`.
pub(crate) struct PeerAccessHold(Option<Hold>);

struct Hold(Arc<PeerAccess>);

impl PeerAccessHold {
    /// It does not enable the access. The caller has checked that the process is usable.
    pub(crate) fn new(user: &Context, peer: &Context) -> Self {
        let mut accesses = lock(&ALL);
        accesses.retain(|access| access.strong_count() > 0);
        // These are dropped after the lock, as one may be the last owner of its contexts.
        let live: Vec<_> = accesses.iter().filter_map(Weak::upgrade).collect();
        let found = (live.iter()).find(|access| access.user == *user && access.peer == *peer);
        let access = found.cloned().unwrap_or_else(|| {
            let access = Arc::new(PeerAccess {
                user: user.clone(),
                peer: peer.clone(),
                state: Mutex::default(),
            });
            accesses.push(Arc::downgrade(&access));
            access
        });
        drop(accesses);
        lock(&access.state).holders += 1;
        Self(Some(Hold(access)))
    }

    fn access(&self) -> &PeerAccess {
        &self.0.as_ref().expect("only `drop` takes the hold").0
    }

    pub(crate) fn user(&self) -> &Context {
        &self.access().user
    }

    pub(crate) fn peer(&self) -> &Context {
        &self.access().peer
    }

    pub(crate) fn enable(&self) -> Result<()> {
        let access = self.access();
        let mut state = lock(&access.state);
        if state.enabled_here {
            return Ok(());
        }
        // SAFETY: the access keeps the peer's context alive.
        let enable =
            |driver: &Driver| unsafe { driver.ctx_enable_peer_access(access.peer.as_raw(), 0) };
        match access.user.call(enable) {
            Err(error) if error.has_status(sys::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            enabled => enabled.map(|()| state.enabled_here = true),
        }
    }

    fn is_enabled_here(&self) -> bool {
        lock(&self.access().state).enabled_here
    }

    /// Keeps the access until `pending` is complete.
    fn outlast(&self, pending: &Pending) {
        lock(&self.access().state).pending.merge(pending);
    }

    /// Ends the access now, unless something else holds it.
    pub(crate) fn disable(&mut self) -> Result<()> {
        self.user().driver().check_usable()?;
        match self.access().disable_if_last(false)? {
            true => Ok(()),
            false => Err(Error::new(
                ErrorKind::InUse,
                "another owner, or memory that was used through it, still holds this peer access; drop that first",
            )),
        }
    }

    /// Leaves the access on for good.
    pub(crate) fn keep_enabled(&self) {
        if self.user().driver().check_usable().is_ok() {
            lock(&self.access().state).enabled_here = false;
        }
    }
}

impl Record {
    /// Runs the `check` that `user` can reach the memory, and keeps the peer access that made it so.
    pub(super) fn through_peer_access(
        &self,
        user: &Context,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let is_held = || {
            lock(&self.peer_accesses)
                .iter()
                .any(|access| access.user() == user)
        };
        if self.is_on_host() || user.raw_device() == self.context().raw_device() || is_held() {
            return check();
        }
        // Taken first, so that the access cannot end between the answer and the work.
        let access = PeerAccessHold::new(user, self.context());
        check()?;
        if access.is_enabled_here() {
            lock(&self.peer_accesses).push(access);
        }
        Ok(())
    }
}

impl<B: ?Sized> Drop for Record<B> {
    #[inline]
    fn drop(&mut self) {
        let accesses = self.peer_accesses.get_mut();
        if accesses.capacity() != 0 {
            let_go(std::mem::take(&mut **accesses), self.log.get_mut());
        }
    }
}

#[cold]
fn let_go(accesses: Vec<PeerAccessHold>, log: &AccessLog) {
    for access in &accesses {
        access.outlast(&log.all());
    }
}

impl PeerAccess {
    /// Whether the caller was the last holder. If it `leaves`, it holds nothing after success.
    fn disable_if_last(&self, leaves: bool) -> Result<bool> {
        loop {
            let mut state = lock(&self.state);
            let is_last = state.holders == 1;
            if is_last && state.enabled_here {
                if !state.pending.has_passed() {
                    let pending = state.pending.clone();
                    drop(state);
                    pending.wait()?;
                    continue;
                }
                let peer = self.peer.as_raw();
                // SAFETY: all work through the access is complete, and the lock keeps new work out.
                let disable = |driver: &Driver| unsafe { driver.ctx_disable_peer_access(peer) };
                self.user.call(disable)?;
                state.enabled_here = false;
            }
            state.holders -= usize::from(leaves);
            return Ok(is_last);
        }
    }
}

impl Release for Hold {
    fn driver(&self) -> &Driver {
        self.0.user.driver()
    }

    fn release(&mut self) -> Result<Released> {
        self.0.disable_if_last(true).map(|_| Released::Yes)
    }
}

impl Drop for PeerAccessHold {
    fn drop(&mut self) {
        if let Some(hold) = self.0.take() {
            dispose(hold);
        }
    }
}
