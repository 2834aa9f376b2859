//! The crew under `loom`, with a window of two parts. `.ci/loom` runs it.

use super::{Crew, Lead};
use crate::{Error, ErrorKind, Result};
use loom::cell::UnsafeCell;

pub(super) mod waiting {
    pub(crate) use loom::thread::yield_now as nap;
    pub(crate) use loom::{sync, thread};

    pub(crate) fn spin_until(is_ready: impl Fn() -> bool) -> bool {
        nap();
        is_ready()
    }
}

/// Borrowed memory, of which `loom` reports any two accesses that are not ordered.
struct Parts<const N: usize>([UnsafeCell<u8>; N]);

// SAFETY: `loom` runs one thread at a time, and checks each access.
unsafe impl<const N: usize> Sync for Parts<N> {}

impl<const N: usize> Parts<N> {
    fn new() -> Self {
        Self(std::array::from_fn(|_| UnsafeCell::new(0)))
    }

    fn visit(&self, part: usize) -> Result<()> {
        // SAFETY: as above.
        self.0[part].with_mut(|visits| unsafe { *visits += 1 });
        Ok(())
    }

    /// How often each part was visited. It counts as a write, as the owner may now free the memory.
    fn visits(&self) -> [u8; N] {
        // SAFETY: as above.
        (self.0.each_ref()).map(|cell| cell.with_mut(|visits| unsafe { *visits }))
    }
}

fn check(helpers: usize, leads: usize, program: fn(Vec<Lead>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let (_crew, leads) = Crew::start(helpers, leads).unwrap();
        program(leads);
    });
}

fn run_all<const N: usize>(lead: &mut Lead) {
    let parts = Parts::<N>::new();
    let work = |part| parts.visit(part);
    let ran = lead.run(&work, |job| job.release(N).and_then(|()| job.finish(N)));
    assert_eq!((ran.ok(), parts.visits()), (Some(()), [1; N]));
}

#[test]
fn each_part_of_a_job_longer_than_the_window_runs_once() {
    check(1, 1, |mut leads| run_all::<3>(&mut leads[0]));
}

#[test]
fn a_helper_never_runs_the_task_of_an_earlier_job() {
    check(1, 1, |mut leads| {
        run_all::<1>(&mut leads[0]);
        run_all::<2>(&mut leads[0]);
    });
}

#[test]
fn no_part_runs_once_a_job_has_been_given_up() {
    check(1, 1, |mut leads| {
        let parts = Parts::<2>::new();
        let released = leads[0].run(&|part| parts.visit(part), |job| job.release(2));
        assert!(released.is_ok() && parts.visits().iter().all(|&visits| visits <= 1));
        run_all::<1>(&mut leads[0]);
    });
}

#[test]
fn the_earliest_failure_is_reported_whichever_thread_meets_it() {
    check(1, 1, |mut leads| {
        let fail = |part: usize| {
            Err(Error::new(
                [ErrorKind::Io, ErrorKind::Other][part],
                "failed",
            ))
        };
        let ran = leads[0].run(&fail, |job| job.release(2).and_then(|()| job.finish(2)));
        assert_eq!(ran.map_err(|error| error.kind()), Err(ErrorKind::Io));
    });
}

#[test]
fn two_leads_share_a_helper() {
    check(1, 2, |mut leads| {
        let mut second = leads.remove(1);
        let other = loom::thread::spawn(move || run_all::<1>(&mut second));
        run_all::<1>(&mut leads[0]);
        other.join().unwrap();
    });
}
