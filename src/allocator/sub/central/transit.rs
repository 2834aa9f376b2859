//! Who is getting or giving back memory right now, so that others can wait for it.
//!
//! One thread at a time has the *turn* to add to the supply. Any number may give memory back. An
//! upstream may call the allocator again from either, so a thread never waits for itself.

use super::{Central, State};
use crate::memory::Kind;
use std::sync::{MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

#[derive(Default)]
pub(super) struct Transit {
    /// The thread that has the turn, once for each time that it took it.
    turn: Vec<ThreadId>,
    leaving: Vec<ThreadId>,
    /// The thread that is suspending or resuming.
    switching: Vec<ThreadId>,
    /// Whether the holder of the turn needs the supply to itself.
    is_exclusive: bool,
    /// Counts the times that memory has come or gone.
    pub(super) changes: u64,
}

impl Transit {
    fn is_others_turn(&self) -> bool {
        (self.turn.first()).is_some_and(|&holder| holder != thread::current().id())
    }

    fn includes_this_thread(&self) -> bool {
        let this = thread::current().id();
        self.turn.contains(&this) || self.leaving.contains(&this)
    }
}

/// Ends a turn or a departure, also if an upstream panics. It takes the lock, so drop it under none.
pub(super) struct InTransit<'a, K: Kind> {
    central: &'a Central<K>,
    list: fn(&mut Transit) -> &mut Vec<ThreadId>,
}

impl<K: Kind> Central<K> {
    fn lock_once(&self, is_ready: impl Fn(&Transit) -> bool) -> MutexGuard<'_, State> {
        let waited = (self.arrived).wait_while(self.lock(), |state| !is_ready(&state.transit));
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    fn enter(
        &self,
        state: &mut State,
        list: fn(&mut Transit) -> &mut Vec<ThreadId>,
    ) -> InTransit<'_, K> {
        list(&mut state.transit).push(thread::current().id());
        InTransit {
            central: self,
            list,
        }
    }

    pub(super) fn take_turn(&self) -> InTransit<'_, K> {
        let mut state = self.lock_once(|transit| !transit.is_others_turn());
        self.enter(&mut state, |transit| &mut transit.turn)
    }

    /// Takes the turn at a moment when nothing else is in transit, and keeps it so.
    pub(super) fn take_exclusive_turn(&self) -> InTransit<'_, K> {
        let mut state = self.lock_once(|transit| {
            transit.includes_this_thread() || transit.turn.is_empty() && transit.leaving.is_empty()
        });
        state.transit.is_exclusive = true;
        self.enter(&mut state, |transit| &mut transit.turn)
    }

    /// Comes before the turn of a suspension, which must first wait for threads that may want a turn.
    pub(super) fn begin_switch(&self) -> InTransit<'_, K> {
        let mut state = self.lock_once(|transit| transit.switching.is_empty());
        self.enter(&mut state, |transit| &mut transit.switching)
    }

    /// Comes before memory is taken out of the index to be given back.
    pub(super) fn begin_departure(&self) -> InTransit<'_, K> {
        let mut state =
            self.lock_once(|transit| !(transit.is_exclusive && transit.is_others_turn()));
        self.enter(&mut state, |transit| &mut transit.leaving)
    }

    /// Waits for what other threads have in transit, or for the first of it to arrive. True if any
    /// memory has come or gone since there had been `changes`.
    pub(crate) fn wait_for_change(&self, changes: u64) -> bool {
        let state = self.lock_once(|transit| {
            let is_idle = transit.turn.is_empty() && transit.leaving.is_empty();
            transit.changes != changes || is_idle || transit.includes_this_thread()
        });
        state.transit.changes != changes
    }
}

impl State {
    /// A number that changes whenever memory comes or goes.
    pub(crate) fn changes(&self) -> u64 {
        self.transit.changes
    }
}

impl<K: Kind> Drop for InTransit<'_, K> {
    fn drop(&mut self) {
        let transit = &mut self.central.lock().transit;
        let (list, this) = ((self.list)(transit), thread::current().id());
        if let Some(place) = list.iter().position(|&thread| thread == this) {
            list.remove(place);
        }
        transit.is_exclusive &= !transit.turn.is_empty();
        self.central.arrived.notify_all();
    }
}
