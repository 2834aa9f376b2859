//! A number that streams of several processes raise and wait for: a shared event, or a semaphore.
//!
//! Work runs only when something waits for it, and a waiter in another process cannot run ours. So it
//! asks through the shared page, and a thread here runs the work that leads up to our signals.

use crate::sim::{machine::Machine, prelude::*};
use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

const PAGE: usize = 4096;
/// The words of the shared page.
const VALUE: usize = 0;
const ISSUED: usize = 1;
const REQUESTS: usize = 2;

pub(crate) struct Counter {
    pub file: PublicFile,
    page: Pages,
    /// The signals that this simulator has queued, with all the work that they wait for.
    signals: Mutex<Clock>,
    /// This machine's signals and waits.
    pub uses: Mutex<Clock>,
}

impl Counter {
    /// The file of a new counter at 0.
    pub fn create_file(label: &str) -> Outcome<PublicFile> {
        PublicFile::create(label, PAGE)
    }

    pub fn open(file: PublicFile, label: &str, machine: &Machine) -> Outcome<Arc<Self>> {
        require(file.bytes == PAGE && file.label == label)?;
        let counter = Arc::new(Self {
            page: file.map()?,
            file,
            signals: Mutex::default(),
            uses: Mutex::default(),
        });
        let (weak, machine) = (Arc::downgrade(&counter), machine.this.clone());
        let answered = counter.word(REQUESTS).load(SeqCst);
        let server = std::thread::Builder::new().spawn(move || serve(&weak, &machine, answered));
        server.map(|_| counter).or(Err(CUDA_ERROR_OPERATING_SYSTEM))
    }

    fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the word lies in the page, which `self` keeps, and is only used atomically.
        unsafe { AtomicU64::from_ptr(handle::<u64>(self.page.address()).add(index)) }
    }

    /// The number of a new recording of an event.
    pub fn issue(&self) -> u64 {
        self.word(ISSUED).fetch_add(1, SeqCst) + 1
    }

    /// The number of an event's last recording, in any process.
    pub fn issued(&self) -> u64 {
        self.word(ISSUED).load(SeqCst)
    }

    pub fn has_reached(&self, value: u64) -> bool {
        self.word(VALUE).load(SeqCst) >= value
    }

    /// Asks every process to run its signals.
    pub fn request(&self) {
        self.word(REQUESTS).fetch_add(1, SeqCst);
    }
}

fn serve(counter: &Weak<Counter>, machine: &Weak<Machine>, mut answered: u64) -> Option<()> {
    loop {
        std::thread::sleep(Duration::from_millis(1));
        let signals = {
            let counter = counter.upgrade()?;
            let requests = counter.word(REQUESTS).load(SeqCst);
            if std::mem::replace(&mut answered, requests) == requests {
                continue;
            }
            lock(&counter.signals).clone()
        };
        machine.upgrade()?.enter().advance(&signals);
    }
}

pub(crate) struct Raise(pub Arc<Counter>, pub u64);

impl Operation for Raise {
    fn name(&self) -> &'static str {
        "a signal"
    }

    fn queued(&self, _: &mut State, point: &Point) {
        lock(&self.0.signals).join(&point.clock);
        lock(&self.0.uses).add(point.stamp);
    }

    fn run(&self, _: &mut Call<'_>, _: &Point) -> Progress {
        self.0.word(VALUE).fetch_max(self.1, SeqCst);
        Progress::Done
    }
}

pub(crate) struct Await {
    pub counter: Arc<Counter>,
    pub value: u64,
    /// Whether the wait takes the signal away, as that for a binary semaphore does.
    pub resets: bool,
}

impl Operation for Await {
    fn name(&self) -> &'static str {
        "a wait for a signal"
    }

    fn queued(&self, _: &mut State, point: &Point) {
        lock(&self.counter.uses).add(point.stamp);
    }

    fn run(&self, _: &mut Call<'_>, _: &Point) -> Progress {
        let take = |now| (now >= self.value).then_some(if self.resets { 0 } else { now });
        if self
            .counter
            .word(VALUE)
            .fetch_update(SeqCst, SeqCst, take)
            .is_ok()
        {
            return Progress::Done;
        }
        self.counter.request();
        Progress::Blocked
    }
}

impl Call<'_> {
    /// Blocks the host until the counter has reached `value`.
    pub fn wait_for_counter(&mut self, counter: &Counter, value: u64) -> Outcome {
        let start = Instant::now();
        while !counter.has_reached(value) {
            if start.elapsed() > self.profile.patience {
                self.report(
                    FaultKind::Deadlock,
                    "the host waits in vain for another process".into(),
                );
                return Err(CUDA_ERROR_LAUNCH_TIMEOUT);
            }
            counter.request();
            self.pause();
        }
        Ok(())
    }
}
