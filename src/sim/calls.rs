//! The log of calls, and the failures that a test has ordered.

use super::prelude::*;

const KEPT: usize = 100_000;

#[derive(Default)]
pub(crate) struct Calls {
    recent: VecDeque<&'static str>,
    /// Each function's name and number of calls, by its row in the function table. `None` until its
    /// first call.
    counts: Vec<Option<(&'static str, u64)>>,
    total: u64,
    /// A function, how many more calls of it lead up to the failure, and the status.
    named_failures: Vec<(String, u64, CUresult)>,
    numbered_failures: BTreeMap<u64, CUresult>,
}

impl Calls {
    /// Logs a call, and returns the status with which it is to fail, if any.
    pub fn begin(&mut self, function: Function, name: &'static str) -> Option<CUresult> {
        if self.recent.len() == KEPT {
            self.recent.pop_front();
        }
        self.recent.push_back(name);
        let row = function as usize;
        if self.counts.len() <= row {
            self.counts.resize(row + 1, None);
        }
        let (_, count) = self.counts[row].get_or_insert_with(|| {
            super::environment::log_call(name);
            (name, 0)
        });
        *count += 1;
        self.total += 1;
        self.numbered_failures
            .remove(&(self.total - 1))
            .or_else(|| {
                let index = self
                    .named_failures
                    .iter()
                    .position(|(other, ..)| other == name)?;
                self.named_failures[index].1 -= 1;
                (self.named_failures[index].1 == 0).then(|| self.named_failures.remove(index).2)
            })
            // A call that did nothing must not claim success: its caller would trust its outputs.
            .filter(|&status| status != CUDA_SUCCESS)
    }

    pub fn recent(&self) -> Vec<&'static str> {
        self.recent.iter().copied().collect()
    }

    pub fn count(&self, name: &str) -> u64 {
        let rows = self.counts.iter().flatten();
        rows.filter(|row| row.0 == name).map(|row| row.1).sum()
    }

    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        let names = self.counts.iter().flatten().map(|row| row.0);
        names.map(|name| (name, self.count(name))).collect()
    }

    pub fn clear(&mut self) {
        self.recent.clear();
        self.counts.iter_mut().flatten().for_each(|row| row.1 = 0);
    }

    /// `nth` is 1 for the next call.
    pub fn fail_named(&mut self, name: &str, nth: u64, status: CUresult) {
        self.named_failures.push((name.to_owned(), nth, status));
    }

    pub fn fail_nth(&mut self, n: u64, status: CUresult) {
        self.numbered_failures
            .insert(self.total.saturating_add(n), status);
    }
}
