//! Learns which stores stage long uploads faster on this machine.
//!
//! Staging in the shared cache is a quarter faster than bypassing it on some hosts, and reaches half
//! that speed on others with the same instructions. So each size of upload tries both, and is timed.

use super::bulk::Stores;
use std::time::Duration;

/// A shorter upload hardly waits for the link, so its time says little about that.
const LEAST_BYTES: usize = 32 << 20;
/// The best of this many times counts, since an upload may also wait for earlier work.
const SAMPLES: usize = 2;
/// One upload in this many tries the slower stores again.
const RETRY_EVERY: usize = 32;
/// Cached stores win unless they take this many times as long. An upload is timed only until its last chunks
/// are queued, and those take longer to arrive if they bypassed the cache.
const HANDICAP: f64 = 1.15;

pub(super) struct Tuner {
    /// By power of two, from [`LEAST_BYTES`] on; the last is for all larger sizes too.
    sizes: [Trials; 5],
    has_choice: bool,
}

#[derive(Default)]
struct Trials {
    count: usize,
    /// The latest seconds per byte.
    bypassing: [f64; SAMPLES],
    cached: [f64; SAMPLES],
}

impl Tuner {
    pub(super) fn new(has_choice: bool) -> Self {
        Self {
            sizes: Default::default(),
            has_choice,
        }
    }

    fn trials(&mut self, bytes: usize) -> Option<&mut Trials> {
        let size = (bytes / LEAST_BYTES).checked_ilog2()? as usize;
        let trials = &mut self.sizes[size.min(self.sizes.len() - 1)];
        self.has_choice.then_some(trials)
    }

    pub(super) fn choose(&mut self, bytes: usize) -> Stores {
        let Some(trials) = self.trials(bytes) else {
            return Stores::Bypassing;
        };
        let best = |times: [f64; SAMPLES]| times.into_iter().fold(f64::INFINITY, f64::min);
        let caches = if trials.count < 2 * SAMPLES {
            trials.count % 2 == 1
        } else {
            let is_faster = best(trials.cached) < HANDICAP * best(trials.bypassing);
            is_faster != trials.count.is_multiple_of(RETRY_EVERY)
        };
        if caches {
            Stores::Cached
        } else {
            Stores::Bypassing
        }
    }

    /// Notes an upload that succeeded.
    pub(super) fn learn(&mut self, bytes: usize, stores: Stores, time: Duration) {
        let Some(trials) = self.trials(bytes) else {
            return;
        };
        let times = match stores {
            Stores::Bypassing => &mut trials.bypassing,
            Stores::Cached => &mut trials.cached,
        };
        times.rotate_right(1);
        times[0] = time.as_secs_f64() / bytes as f64;
        trials.count = trials.count.wrapping_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100 uploads are cached, if those take `cached` ms and the others 30.
    fn cached_share(tuner: &mut Tuner, bytes: usize, cached: u64) -> usize {
        let mut upload = || {
            let stores = tuner.choose(bytes);
            let time = if stores == Stores::Cached { cached } else { 30 };
            tuner.learn(bytes, stores, Duration::from_millis(time));
            stores
        };
        (0..100).filter(|_| upload() == Stores::Cached).count()
    }

    #[test]
    fn each_size_settles_on_the_faster_stores_and_follows_a_change() {
        let tuner = &mut Tuner::new(true);
        assert_eq!(cached_share(tuner, 1 << 30, 20), 95);
        assert_eq!(cached_share(tuner, 64 << 20, 45), 5);
        assert!(cached_share(tuner, 1 << 30, 45) <= 5);
        assert!(cached_share(tuner, 64 << 20, 20) >= 65);
    }

    #[test]
    fn one_held_up_upload_does_not_change_the_choice() {
        let tuner = &mut Tuner::new(true);
        cached_share(tuner, usize::MAX, 20);
        tuner.learn(usize::MAX, Stores::Cached, Duration::from_secs(1));
        assert_eq!(tuner.choose(usize::MAX), Stores::Cached);
    }

    #[test]
    fn short_uploads_and_other_processors_bypass_the_cache() {
        assert_eq!(cached_share(&mut Tuner::new(true), LEAST_BYTES - 1, 1), 0);
        assert_eq!(cached_share(&mut Tuner::new(false), 1 << 30, 1), 0);
    }
}
