//! The order of all the wrapper's locks, and the rules for holding one.
//!
//! 1. A thread that holds a lock takes only locks that come later in this file.
//! 2. No lock is held across a wait for the device. The driver forces one exception: its blocking copy
//!    within the host needs the legacy stream's turn, so that stream is waited for just before.
//! 3. No lock is held across user code: an allocator, a closure, a waker, a destructor or the logger.
//!
//! Debug builds within this checkout panic when a rule is broken, so every test checks them.

use std::cell::Cell;

/// Loading the driver.
pub(crate) const LOADING: u8 = 0;
/// The list of a driver's devices.
pub(crate) const DEVICES: u8 = 1;
/// A device's primary context.
pub(crate) const PRIMARY_CONTEXT: u8 = 2;
/// The pools that this crate owns.
pub(crate) const POOL_OWNERS: u8 = 3;
/// One executable graph, which the driver does not guard against two threads.
pub(crate) const EXECUTABLE: u8 = 4;
/// The attachment and discarded ranges of one piece of managed memory.
pub(crate) const MANAGED: u8 = 5;
/// All that is known of one capture.
pub(crate) const RECORDING: u8 = 6;
/// The streams of one context.
pub(crate) const CONTEXT_STREAMS: u8 = 7;
/// The access log of one piece of memory.
pub(crate) const ACCESS_LOG: u8 = 8;
/// What one graph's next launch must look at.
pub(crate) const STANDING_USES: u8 = 9;
/// The latest launches of one graph.
pub(crate) const GRAPH_LAUNCHES: u8 = 10;
/// The calls that take turns on a legacy stream.
pub(crate) const LEGACY_TURN: u8 = 11;
/// The handle of one stream, for the length of a driver call.
pub(crate) const STREAM_TURN: u8 = 12;
/// The events and waits of one stream. No driver call is made under it.
pub(crate) const STREAM_BOOKS: u8 = 13;
/// Every lock that is not named above. Its holder takes no other, but for the next.
pub(crate) const LEAF: u8 = 14;
/// What is put off until a thread holds no lock, which any driver call may add to.
pub(crate) const DEFERRED: u8 = 15;

/// `loom` runs all its threads on one, so they would share the list of held locks.
const IS_CHECKED: bool =
    cfg!(debug_assertions) && !cfg!(loom) && option_env!("CUDAMEM_CHECK_LOCKS").is_some();

thread_local! {
    /// A bit for the rank of each lock that this thread holds.
    static HELD: Cell<u32> = const { Cell::new(0) };
}

/// Counts a lock as held by this thread.
pub(super) struct Held(u8);

impl Held {
    #[inline]
    pub(super) fn new(rank: u8) -> Self {
        if IS_CHECKED {
            let held = HELD.get();
            assert!(held >> rank == 0, "lock {rank} is taken under {held:#b}");
            HELD.set(held | 1 << rank);
        }
        Self(rank)
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if IS_CHECKED {
            HELD.set(HELD.get() & !(1 << self.0));
        }
    }
}

/// Comes before a wait for the device, and before user code.
#[inline]
pub(crate) fn expect_no_lock() {
    if IS_CHECKED {
        let held = HELD.get();
        assert!(held == 0, "a wait or user code runs under locks {held:#b}");
    }
}

/// Runs a callback as if on a thread of the driver. The simulator runs it on the thread that waits.
pub(crate) fn as_another_thread(callback: impl FnOnce()) {
    let held = if IS_CHECKED { HELD.take() } else { 0 };
    callback();
    if IS_CHECKED {
        HELD.set(held);
    }
}
