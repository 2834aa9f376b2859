//! The crate's memory model: which queued work uses which bytes, and who must wait for it.
//!
//! The GPU uses memory after the Rust call has returned. A borrow cannot protect that use, and a
//! guard could be forgotten, so the knowledge of it is kept with the memory.
//!
//! # Nouns
//!
//! | Noun | Is | In |
//! |---|---|---|
//! | [`Record`] | All that is known of one piece of memory: its [`Extent`], its access log, and its [`Backing`], which frees it | `record.rs` |
//! | [`RecordRef`] | A *holder* of a record: an owner, a graph, a texture. The last one frees the memory | `record_ref.rs` |
//! | [`Region`] | Some bytes of one record: a view without its types | `access.rs` |
//! | [`Access`] | What work does with a region | `access.rs` |
//! | Use | A range, whether it is written, and the [`Fence`](crate::Fence) after which that is over | `access_log.rs` |
//! | Access log | The uses of one record that may still be running: one inline, a few in a list, or many in an index | `access_log.rs`, `indexed_log.rs` |
//! | Conflict | Two uses that share a byte, of which at least one writes | |
//! | Hand-over | A conflict between two streams. One is often followed by more, so the next uses get an event at once | `ordering.rs` |
//! | Reach | Whether a context may use the memory at all, perhaps through peer access | `reach.rs`, `peer_access.rs` |
//! | [`Gate`] | Whether the memory is there at all, or suspended | `gate.rs` |
//! | Host borrow | A slice that the host holds | `host_borrow.rs` |
//! | Attachment | Whether managed memory is open to the host or to the GPU | `managed.rs` |
//! | [`GraphAccesses`] | The net use that a graph's nodes make of each byte | `graph_accesses.rs`, `held.rs` |
//! | [`StandingUses`] | Those accesses, as claims that hold for every launch | `standing.rs` |
//! | Loan | A borrow of a graph's memory, which makes its launch safe | `loans.rs` |
//! | Unwritten | Bytes that only a capture under way has written, which nothing else may read | `unwritten.rs` |
//! | [`Birth`], token | That memory was allocated in a capture, and the record that orders it with its pool's graphs | `birth.rs` |
//! | Part | A record for some bytes of another, which it holds | `part.rs` |
//!
//! # One use
//!
//! All work on the GPU goes through `stream/enqueue.rs`, in these steps:
//!
//! 1. **Admit.** The stream's context must reach the memory, its gate must be open, and managed memory is attached to it.
//! 2. **Order.** The stream waits, on the GPU, for the conflicting uses of other streams.
//! 3. **Queue.** The driver gets addresses that come from the very regions that were ordered. The
//!    simulator is told those regions, and reports a call that touches any other byte.
//! 4. **Stamp.** The use enters the log with the stream's fence, also after an error or a panic.
//!
//! The host waits for the conflicting uses before it gets a slice, and a free follows all of them.
//! Rust's borrows keep conflicting uses from taking these steps at the same time.
//!
//! # Rules
//!
//! - **Ranges are exact.** A log is bounded by retiring the uses that have passed, never by widening
//!   one, so work on disjoint bytes never waits.
//! - **A use replaces an older one** only if it is known to follow it, and only within one context:
//!   the loss of a context says nothing of another's work.
//! - **A step that fails claims nothing.** Its use is stamped, as work may have been queued, but
//!   discarded bytes do not count as written.
//! - **No user code runs** between the queueing of work and its stamp, but for the closure that
//!   queues it. [`rank`](crate::sync::rank) has the rules for locks.

mod access;
mod access_log;
mod birth;
mod gate;
mod graph_accesses;
mod held;
mod host_borrow;
mod indexed_log;
mod loans;
mod managed;
mod ordering;
mod part;
mod peer_access;
mod range_index;
mod ranges;
mod reach;
mod record;
mod record_ref;
mod spare;
mod standing;
#[cfg(all(test, feature = "sim", not(loom)))]
mod tests;
mod unwritten;

pub(crate) use access::{Access, Region};
pub(crate) use birth::Birth;
pub(crate) use gate::{Gate, Passes};
pub(crate) use graph_accesses::{GraphAccesses, GraphFacts};
pub(crate) use held::{GraphHold, Held};
pub(crate) use host_borrow::HostBorrow;
pub use managed::Attachment;
pub(crate) use managed::ScopedBorrow;
pub(crate) use ordering::User;
pub(crate) use part::Cutter;
pub(crate) use peer_access::PeerAccessHold;
pub(crate) use record::{Backing, Extent, MemoryFlags, Record};
pub(crate) use record_ref::RecordRef;
pub(crate) use standing::StandingUses;
