//! The tests that every allocator of this crate passes, to run on your own. It needs the feature `allocator`.
//!
//! Use it when you implement [`Allocator`]. It checks that the allocator is correct; to measure its speed and
//! waste, replay a [`Trace`](super::Trace).
//!
//! ```
//! use cudamem::allocator::{PoolAllocator, adaptor::Limited, conformance::Suite};
//! # let device = cudamem::Driver::from_env()?.device(0)?;
//! let allocator = Limited::new(PoolAllocator::new(&device)?, 4 << 20);
//! let report = Suite::new(allocator).size_limit(4 << 20).run()?;
//! assert_eq!(report.skipped().count(), 0);
//! # Ok::<(), cudamem::Error>(())
//! ```
//!
//! Run it on the simulator first, where a missing wait shows every time, and call `assert_clean`
//! there once the allocator is dropped. On a GPU it is safe beside other work: it launches no kernel,
//! has under 2 MiB allocated at a time, and goes further only to reach a limit that you declare.

mod capacity;
mod graphs;
mod independence;
mod layout;
mod streams;
mod subject;
mod threads;

use crate::memory::{Allocator, Kind, OnDevice};
use crate::{Error, ErrorKind, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{any::Any, fmt, sync::Arc};
use subject::Subject;

/// Something that a correct allocator does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Property {
    /// A block is as large and as aligned as its layout. An alignment above 256 may be refused.
    Alignment,
    /// Live blocks share no byte, and each keeps what is written to it.
    NoOverlap,
    /// Memory that one stream is still writing when it is freed does not reach another too early.
    TwoStreams,
    /// Threads allocate at the same time, and free each other's blocks.
    Threads,
    /// At the limit there is an `OutOfMemory` error that harms nothing, and freeing makes room again.
    OutOfMemory,
    /// What is freed is not lost.
    NoLeak,
    /// Streams that share no buffer do not wait for each other. An allocator may do without this, so it is
    /// checked only [on request](Suite::also).
    IndependentStreams,
    /// It [allocates in captures](Allocator::allocate_in_capture). Replays do what eager work does, and
    /// nothing outside a pool gets its memory too early. This too is checked only on request.
    GraphPools,
}

impl Property {
    /// Every property that an allocator must have, in the order in which they are checked.
    pub const ALL: &[Self] = &[
        Self::Alignment,
        Self::NoOverlap,
        Self::TwoStreams,
        Self::Threads,
        Self::OutOfMemory,
        Self::NoLeak,
    ];
}

/// How a check ended, if it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The allocator has the property.
    Passed,
    /// The property could not be checked, for this reason.
    Skipped(&'static str),
}

/// The outcomes of a run in which nothing failed. It prints as a line for each property.
#[derive(Clone, Debug)]
pub struct Report(Vec<(Property, Outcome)>);

impl Report {
    /// The properties that could not be checked.
    pub fn skipped(&self) -> impl Iterator<Item = Property> {
        let skipped = self
            .0
            .iter()
            .filter(|(_, outcome)| *outcome != Outcome::Passed);
        skipped.map(|&(property, _)| property)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(property, outcome)| match outcome {
                Outcome::Passed => writeln!(f, "{property:?}: passed"),
                Outcome::Skipped(reason) => writeln!(f, "{property:?}: skipped, as {reason}"),
            })
    }
}

type Gauge = dyn Fn() -> Result<usize>;

/// Checks one allocator, which nothing else should use meanwhile.
///
/// ```
/// use cudamem::allocator::conformance::{Outcome, Property, Suite};
/// use cudamem::memory::device::DeviceAllocator;
///
/// let gpu = cudamem::Driver::from_env()?.device(0)?;
/// let suite = Suite::new(DeviceAllocator::new(&gpu)?);
/// assert_eq!(suite.check(Property::NoOverlap)?, Outcome::Passed);
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Errors
///
/// A property that does not hold gives [`Other`](ErrorKind::Other), as does a panic. A call that fails
/// unexpectedly keeps its own kind.
///
/// # Waiting
///
/// [`run`](Self::run) and [`check`](Self::check) wait for the work that they queue.
#[must_use]
pub struct Suite<K: Kind = OnDevice> {
    subject: Subject<K>,
    size_limit: Option<usize>,
    gauge: Option<Box<Gauge>>,
    properties: Vec<Property>,
}

impl<K: Kind> Suite<K> {
    /// A suite for `allocator`.
    pub fn new(allocator: impl Allocator<K>) -> Self {
        Self {
            subject: Subject::new(Arc::new(allocator)),
            size_limit: None,
            gauge: None,
            properties: Property::ALL.to_vec(),
        }
    }

    /// Declares that the allocator refuses to have more than `bytes` allocated, which should be at
    /// least 4 MiB. The suite then fills it, for [`Property::OutOfMemory`] and [`Property::NoLeak`].
    ///
    /// On a GPU, managed memory is filled only if the limit is at most 16 MiB.
    pub fn size_limit(mut self, bytes: usize) -> Self {
        self.size_limit = Some(bytes);
        self
    }

    /// Gives [`Property::NoLeak`] a way to read how many bytes the allocator has out, or holds from
    /// its upstream. The figure must stop growing when the same work is repeated.
    pub fn gauge(mut self, bytes: impl Fn() -> Result<usize> + 'static) -> Self {
        self.gauge = Some(Box::new(bytes));
        self
    }

    /// Has [`run`](Self::run) check an optional property too.
    pub fn also(mut self, property: Property) -> Self {
        (self.properties).extend((!self.properties.contains(&property)).then_some(property));
        self
    }

    /// Checks every property, and stops at the first that fails.
    pub fn run(&self) -> Result<Report> {
        let outcomes = self
            .properties
            .iter()
            .map(|&property| Ok((property, self.check(property)?)));
        outcomes.collect::<Result<_>>().map(Report)
    }

    /// Checks one property. An error starts with its name, and says what went wrong; a panic in the
    /// allocator becomes an error too.
    pub fn check(&self, property: Property) -> Result<Outcome> {
        let subject = &self.subject;
        let passed = |()| Outcome::Passed;
        let check = || match property {
            Property::Alignment => layout::alignment(subject).map(passed),
            Property::NoOverlap => layout::no_overlap(subject).map(passed),
            Property::TwoStreams => streams::two_streams(subject).map(passed),
            Property::Threads => threads::threads(subject).map(passed),
            Property::OutOfMemory => capacity::out_of_memory(subject, self.size_limit),
            Property::IndependentStreams => independence::independent_streams(subject),
            Property::GraphPools => graphs::graph_pools(subject).map(passed),
            Property::NoLeak => capacity::no_leak(subject, self.size_limit, self.gauge.as_deref()),
        };
        catch_unwind(AssertUnwindSafe(check))
            .unwrap_or_else(|panic| Err(panicked(&*panic)))
            .map_err(|error| error.context(format_args!("{property:?}")))
    }
}

impl<K: Kind> fmt::Debug for Suite<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite")
            .field("size_limit", &self.size_limit)
            .finish_non_exhaustive()
    }
}

fn violation(what: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Other, what)
}

fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    violation(format_args!(
        "the allocator panicked: {}",
        text.unwrap_or("no message")
    ))
}
