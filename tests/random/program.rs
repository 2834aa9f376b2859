//! What a program is, and how one is drawn. Any list of steps is valid, so a failing one shrinks.

use proptest::prelude::*;
use proptest::sample::select;
use std::{fmt, ops::Range};

/// An enum with `ALL` its variants, and a strategy that draws each as often as its weight says.
macro_rules! weighted {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident: $weight:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn any() -> impl Strategy<Value = Self> {
                select([$(&[Self::$variant; $weight][..]),*].concat())
            }
        }
    };
}

weighted! {
    /// Where memory comes from. Those that make slow driver calls for each buffer are rare.
    Source {
        Sub: 24,
        SubOfSlabs: 24,
        /// A sub-allocator with so little room that it must reuse busy blocks, and trim.
        TightSub: 24,
        /// One with no slack and blocks of a few pages, so that its pieces move.
        MovingSub: 16,
        Async: 24,
        Pool: 24,
        Everyday: 8,
        Service: 8,
        Plain: 6,
        Mapping: 2,
        Growable: 2,
        PinnedSub: 24,
        PinnedTightSub: 24,
        PinnedPool: 12,
        PinnedService: 8,
        PinnedPlain: 4,
        HugePages: 1,
        Registered: 3,
        PinnedGrowable: 1,
        ManagedSub: 8,
        ManagedTightSub: 8,
        ManagedPool: 3,
        ManagedPlain: 4,
        ManagedOnHost: 2,
        Vector: 3,
        VectorInSub: 8,
    }
}

weighted! {
    Action {
        Fill: 16,
        Copy: 28,
        Kernel: 24,
        Fill2d: 3,
        Copy2d: 4,
        CopyBatch: 3,
        CopyPeer: 2,
        /// A shaped copy between two windows, which may be empty or differ in size.
        CopyWindows: 6,
        CopyBlocks: 4,
        CopyWithin: 3,
        KernelOnBlocks: 4,
        /// Many small fills on two streams, so that the buffer's log becomes an index.
        Stripes: 3,
        /// A closure that asks for a write, which may fail, and goes on.
        IgnoreError: 4,
        Upload: 6,
        Download: 8,
        BlockingFill: 2,
        BlockingCopy: 3,
        BlockingUpload: 2,
        BlockingDownload: 2,
        HostRead: 10,
        HostWrite: 14,
        ScopedRead: 3,
        TryRead: 3,
        TryWrite: 3,
        TransferUpload: 4,
        UploadVec: 2,
        TransferDownload: 2,
        UploadFromReader: 2,
        DownloadToWriter: 1,
        Scatter: 2,
        Gather: 1,
        /// A copy into a slice that is registered only meanwhile.
        CopyToScoped: 1,
        /// Two streams write such a slice, and a GPU may be lost before the end.
        ShareScoped: 2,
        /// Two streams write flags, which are dropped and their memory used again, perhaps after a loss.
        ShareFlags: 2,
        ToArray: 3,
        FromArray: 6,
        Prefetch: 3,
        Discard: 4,
        Attach: 4,
        Resize: 10,
        Allocate: 24,
        /// Cuts a buffer in two, and puts the tail in the other slot.
        Split: 6,
        Duplicate: 2,
        /// Turns a buffer into flags, which two streams write.
        MakeFlags: 3,
        DropFlags: 3,
        Drop: 6,
        DropInHostFunction: 1,
        Free: 3,
        FreeOnStream: 5,
        Forget: 2,
        Trim: 2,
        /// Suspends an allocator for the next steps, or a growable buffer for a moment.
        Sleep: 2,
        DropStream: 6,
        ForgetStream: 1,
        TakeFence: 3,
        RecordFence: 2,
        StreamWaitsForFence: 3,
        HostWaitsForFence: 2,
        QueryFence: 2,
        QueryStream: 2,
        SynchronizeStream: 2,
        SynchronizeContext: 1,
        TogglePeerAccess: 3,
        /// Loses the second GPU, with its queued work.
        LoseDevice: 3,
        /// Captures what it can of the next steps, and runs the others meanwhile.
        Capture: 5,
        /// A copy by way of two new buffers and a fork, which a capture takes from its pool.
        CopyThroughTemporaries: 8,
        /// Captures such copies and a new buffer in the shared pool, and keeps that buffer.
        CaptureInPool: 5,
        Launch: 12,
        DropGraph: 1,
        /// Deals the next steps out to two threads, which run at once.
        Threads: 2,
    }
}

/// How many buffers a program has at once.
pub const SLOTS: usize = 6;
/// The first three streams are created ones.
pub const LEGACY: usize = 3;
pub const PER_THREAD: usize = 4;
/// The last is larger than a transfer's ring.
pub const LENS: [usize; 16] = [
    64, 64, 64, 64, 1, 0, 63, 65, 128, 128, 200, 256, 256, 500, 1100, 8500,
];

/// An action with all that any action may need. A slot or stream that is empty gets filled first.
#[derive(Clone, Copy)]
pub struct Step {
    pub action: Action,
    pub stream: usize,
    /// The buffer that is written, or the only one.
    pub slot: usize,
    /// The buffer that is read.
    pub other: usize,
    /// In eighths of each buffer; see [`Step::part`].
    pub starts: [usize; 2],
    pub eighths: usize,
    /// The data, and the choice among an action's variants.
    pub value: u32,
    /// For a new buffer: indices into the program's sources, and into [`LENS`].
    pub source: usize,
    pub len: usize,
    /// Whether the stream is held up first.
    pub delayed: bool,
}

impl Step {
    /// On all of slot 0, and stream 0.
    pub fn new(action: Action) -> Self {
        Self {
            action,
            stream: 0,
            slot: 0,
            other: 1,
            starts: [0; 2],
            eighths: 8,
            value: 1,
            source: 0,
            len: 0,
            delayed: false,
        }
    }

    fn any() -> impl Strategy<Value = Self> {
        // Fewer slots and streams than there are make conflicts likelier.
        let slot = || select(&[0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5][..]);
        let stream = select(&[0, 0, 0, 1, 1, 1, 2, 2, LEGACY, PER_THREAD][..]);
        let eighths = select(&[8, 8, 8, 4, 4, 2, 1, 3, 7][..]);
        let place = (stream, slot(), slot(), [0..8_usize, 0..8], eighths);
        let rest = (0..1_u32 << 16, 0..3_usize, 0..LENS.len(), 0..5);
        (Action::any(), place, rest).prop_map(
            |(action, (stream, slot, other, starts, eighths), (value, source, len, delay))| Self {
                action,
                stream,
                slot,
                other,
                starts,
                eighths,
                value,
                source,
                len,
                delayed: delay == 4,
            },
        )
    }

    /// The elements that the step takes from `len`, for its first side or its second.
    pub fn part(&self, side: usize, len: usize) -> Range<usize> {
        let start = self.starts[side] % (9 - self.eighths);
        start * len / 8..(start + self.eighths) * len / 8
    }

    pub fn choice(&self, among: usize) -> usize {
        self.value as usize % among
    }

    /// Data in which each element differs.
    pub fn data(&self, len: usize) -> Vec<u32> {
        (self.value << 16..).take(len).collect()
    }
}

#[derive(Clone)]
pub struct Program {
    /// Only a few, so that blocks are reused. The flag puts all the adaptors around an allocator.
    pub sources: [(Source, bool); 3],
    pub steps: Vec<Step>,
    /// Whether the buffers are checked at the end, or dropped with their work still queued.
    pub reads_back: bool,
    /// Whether each line that is logged panics.
    pub has_broken_logger: bool,
}

impl Program {
    pub fn any() -> impl Strategy<Value = Self> {
        let source = || (Source::any(), prop::bool::weighted(0.2));
        let sources = (source(), source(), source()).prop_map(<[_; 3]>::from);
        let steps = prop::collection::vec(Step::any(), 1..56);
        let flags = (prop::bool::weighted(0.8), prop::bool::weighted(0.2));
        (sources, steps, flags).prop_map(|(sources, steps, (reads_back, has_broken_logger))| Self {
            sources,
            steps,
            reads_back,
            has_broken_logger,
        })
    }

    pub fn has(&self, action: Action) -> bool {
        self.steps.iter().any(|step| step.action == action)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            action,
            stream,
            slot,
            other,
            value,
            source,
            ..
        } = self;
        let (to, from, len) = (self.part(0, 8), self.part(1, 8), LENS[self.len]);
        let delay = if self.delayed { " late" } else { "" };
        write!(
            f,
            "{action:?}({value}) {slot}[{to:?}] {other}[{from:?}] on {stream}{delay}"
        )?;
        write!(f, ", new {len} of {source}")
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, reads back: {}", self.sources, self.reads_back)?;
        write!(f, ", broken logger: {}", self.has_broken_logger)?;
        (self.steps.iter()).try_for_each(|step| write!(f, "\n  {step:?}"))
    }
}
