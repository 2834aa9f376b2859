//! Where programs run, and which errors they may meet there.

use crate::actor::Actor;
use crate::model::{Outcome, Place, Stop};
use crate::program::{Action, Program, Source};
use crate::site::Site;
use crate::support::logger;
use cudamem::{Capabilities, Context, Error, ErrorKind, Result};
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// How often each action did its work, and each source gave memory.
pub struct Tally {
    pub actions: [AtomicU64; Action::ALL.len()],
    pub sources: [AtomicU64; Source::ALL.len()],
    pub refusals: AtomicU64,
}

impl Tally {
    pub fn new() -> Self {
        Self {
            actions: std::array::from_fn(|_| 0.into()),
            sources: std::array::from_fn(|_| 0.into()),
            refusals: 0.into(),
        }
    }

    pub fn steps(&self) -> u64 {
        self.actions.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// The names of the actions and sources that never worked.
    pub fn unused(&self) -> Vec<String> {
        let actions = Action::ALL.iter().map(|action| format!("{action:?}"));
        let sources = Source::ALL.iter().map(|source| format!("{source:?}"));
        let counts = self.actions.iter().chain(&self.sources);
        (actions.chain(sources).zip(counts))
            .filter_map(|(name, count)| (count.load(Relaxed) == 0).then_some(name))
            .collect()
    }
}

pub struct World<'a> {
    pub sites: Vec<Site>,
    pub tally: &'a Tally,
    /// Whether any allocation may fail.
    pub is_small: bool,
    /// Whether other programs run at the same time.
    pub is_shared: bool,
    /// How many steps may still fail in any way, as a driver call was made to.
    pub excuses: AtomicUsize,
    /// Whether a step may make a driver call fail. One failure is all that the crate must hide.
    pub may_break_a_call: AtomicBool,
    pub is_lost: AtomicBool,
}

/// One program in one world.
pub struct Run<'a> {
    pub world: &'a World<'a>,
    pub program: &'a Program,
    /// Nothing touches these again, which to the crate is the same as `mem::forget`. Dropping them
    /// after all else then shows that nothing else leaked.
    pub forgotten: Mutex<Forgotten>,
}

pub type Forgotten = Vec<Box<dyn Send>>;

impl<'a> World<'a> {
    pub fn new(contexts: Vec<Context>, tally: &'a Tally) -> Result<Self> {
        let sites: Vec<_> = contexts.into_iter().map(Site::new).collect();
        (sites.iter()).try_for_each(|site| site.kernels().map(drop))?;
        Ok(Self {
            sites,
            tally,
            is_small: false,
            is_shared: false,
            excuses: AtomicUsize::new(0),
            may_break_a_call: false.into(),
            is_lost: false.into(),
        })
    }

    pub fn site_of(&self, context: &Context) -> &Site {
        let mut sites = self.sites.iter();
        sites.find(|site| site.context == *context).unwrap()
    }

    pub fn run(&self, program: &Program) -> Result<Forgotten, String> {
        let run = Run {
            world: self,
            program,
            forgotten: Mutex::default(),
        };
        let _logger = run.set_logger();
        let mut actor = Actor::new(&run);
        let outcome = (actor.perform(&program.steps)).and_then(|()| actor.read_back());
        drop(actor);
        match outcome {
            Ok(()) => Ok(run.forgotten.into_inner().unwrap()),
            Err(Stop::Wrong(what)) => Err(what),
            Err(Stop::Refused(error)) => Err(error.to_string()),
        }
    }

    /// After that, memory may hold anything, but a slice must still not change.
    pub fn has_lost_a_device(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    /// Whether no driver call was made to fail, in a world where one may be.
    pub fn is_intact(&self) -> bool {
        self.may_break_a_call.load(Relaxed) && !self.has_lost_a_device()
    }

    /// Checks a slice that was just borrowed. The simulator cannot see the host's accesses, so it is
    /// asked about each.
    pub fn check_borrowed(&self, slice: &[u32]) -> Outcome {
        let Some(simulator) = self.sites[0].context.driver().simulator() else {
            return Ok(());
        };
        if !slice.is_empty() && !simulator.host_can_access(slice.as_ptr().cast()) {
            return Err(Stop::Wrong("touching the slice would crash".into()));
        }
        self.check_stable(slice)
    }

    /// Once values prove nothing, runs the queued work to see that none of it writes `slice`.
    pub fn check_stable(&self, slice: &[u32]) -> Outcome {
        if self.has_lost_a_device() {
            let before = black_box(slice).to_vec();
            let _ = self.sites[0].context.synchronize();
            if black_box(slice) != before {
                return Err(Stop::Wrong("a borrowed slice changed".into()));
            }
        }
        Ok(())
    }

    /// Compares what was read with the model.
    pub fn check(&self, model: &Place, actual: &[u32]) -> Outcome {
        match self.has_lost_a_device() {
            true => Ok(()),
            false => model.check(actual),
        }
    }

    /// Waits for all work, which also releases what was dropped in host functions, and flags.
    pub fn settle(&self) -> Result<()> {
        (self.sites.iter()).try_for_each(|site| site.context.synchronize())
    }

    /// Checks that the allocators got all their blocks back.
    pub fn check_idle(&self) -> Result<(), String> {
        for site in &self.sites {
            let bytes = site.bytes().map_err(|error| error.to_string())?;
            if let Some((source, [used, _])) = bytes.iter().find(|(_, [used, _])| *used != 0) {
                return Err(format!("{source:?} still counts {used} bytes as used"));
            }
        }
        Ok(())
    }
}

struct MendsLogger;

impl Drop for MendsLogger {
    fn drop(&mut self) {
        logger::set_broken(false);
    }
}

impl Run<'_> {
    /// Gives this thread the program's logger, until the result is dropped.
    pub fn set_logger(&self) -> impl Sized + use<> {
        logger::set_broken(self.program.has_broken_logger);
        MendsLogger
    }

    /// Lets the program go on after an error that it could expect.
    pub fn excuse(&self, action: Action, outcome: Outcome) -> Outcome {
        let World { excuses, tally, .. } = self.world;
        let use_one = || excuses.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        match outcome {
            Ok(()) => Ok(()),
            Err(Stop::Refused(error)) if self.expects(action, &error) || use_one().is_ok() => {
                tally.refusals.fetch_add(1, Relaxed);
                Ok(())
            }
            Err(Stop::Refused(error)) => Err(Stop::Wrong(format!(
                "{action:?} failed with {:?}: {error}",
                error.kind()
            ))),
            Err(Stop::Wrong(what)) => Err(Stop::Wrong(format!("{action:?}: {what}"))),
        }
    }

    fn expects(&self, action: Action, error: &Error) -> bool {
        use {Action::*, Source::*};
        let (world, program) = (self.world, self.program);
        let has = |action| program.has(action) || action == Capture && program.has(CaptureInPool);
        let says = |words| error.to_string().contains(words);
        let allocates = matches!(
            action,
            Allocate | Duplicate | CopyThroughTemporaries | CaptureInPool
        );
        let concurrent = Capabilities::CONCURRENT_MANAGED_ACCESS;
        let is_limited = |&(source, adapted): &(Source, bool)| {
            adapted || matches!(source, TightSub | PinnedTightSub | ManagedTightSub)
        };
        match error.kind() {
            _ if world.has_lost_a_device() => true,
            ErrorKind::OutOfMemory => {
                world.is_small || (allocates && program.sources.iter().any(is_limited))
            }
            // A shortage has taken memory back from the pool.
            ErrorKind::NotPermitted => {
                let is_managed_pool = |&(source, _): &(Source, bool)| source == ManagedPool;
                world.is_small && allocates && program.sources.iter().any(is_managed_pool)
            }
            ErrorKind::Unsupported => {
                allocates && action != Duplicate
                    || action == Launch && says("reaching the graph")
                    || matches!(
                        action,
                        Prefetch | Discard | Attach | Split | MakeFlags | ShareFlags | Sleep
                    )
            }
            ErrorKind::InUse => {
                (matches!(action, Free | FreeOnStream | Resize | Split) && has(Capture))
                    || !world.sites[0].context.capabilities().contains(concurrent)
            }
            // The driver refuses flags in the memory of a pool.
            ErrorKind::InvalidArgument => {
                let is_pooled = |&(source, _): &(Source, bool)| {
                    matches!(source, TightSub | Async | Pool | Everyday | PinnedPool)
                };
                action == MakeFlags && program.sources.iter().any(is_pooled)
                    || action == Launch && says("both allocate from one pool")
            }
            ErrorKind::Suspended => has(Sleep),
            ErrorKind::Discarded => has(Discard) || has(IgnoreError),
            ErrorKind::Unreachable => world.sites.len() > 1,
            ErrorKind::Capture => {
                (matches!(action, SynchronizeContext | Sleep)
                    || says("only captured work has written"))
                    && has(Capture)
                    || action == Launch && says("it has allocation nodes")
                    || allocates && says("without concurrent managed access")
            }
            _ => false,
        }
    }
}
