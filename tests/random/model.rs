//! What memory would hold if each call ran at once: plain vectors, and no streams.

use cudamem::Error;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// Why a step ended early.
#[derive(Debug)]
pub enum Stop {
    /// The program goes on if it could expect this error.
    Refused(Error),
    Wrong(String),
}

pub type Outcome<T = ()> = Result<T, Stop>;

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

/// None where the contents are unspecified.
pub type Cell = Option<u32>;

/// Some elements of one piece of memory. Clones share it, as a graph shares a buffer's memory.
#[derive(Clone)]
pub struct Place {
    cells: Arc<Mutex<Vec<Cell>>>,
    /// The elements that were discarded, and that no call has tried to write since.
    discarded: Arc<Mutex<BTreeSet<usize>>>,
    range: Range<usize>,
}

impl Place {
    pub fn new(cells: Vec<Cell>) -> Self {
        Self {
            range: 0..cells.len(),
            cells: Arc::new(Mutex::new(cells)),
            discarded: Arc::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        Self {
            range: self.range.start + range.start..self.range.start + range.end,
            ..self.clone()
        }
    }

    /// Changes the length of a whole buffer. A graph may still use the elements past a new end.
    pub fn resize(&mut self, len: usize, new: Cell) {
        let mut cells = self.cells.lock().unwrap();
        let longest = cells.len().max(len);
        cells.resize(longest, None);
        cells[self.range.end.min(len)..len].fill(new);
        self.range.end = len;
        self.forget_discards();
    }

    pub fn get(&self) -> Vec<Cell> {
        self.cells.lock().unwrap()[self.range.clone()].to_vec()
    }

    /// The crate may have zeroed these elements.
    pub fn forget_discards(&self) {
        (self.discarded.lock().unwrap()).retain(|index| !self.range.contains(index));
    }

    fn change(&self, change: impl FnOnce(&mut [Cell])) {
        self.forget_discards();
        change(&mut self.cells.lock().unwrap()[self.range.clone()]);
    }

    pub fn check(&self, actual: &[u32]) -> Outcome {
        let expected = self.get();
        assert_eq!(actual.len(), expected.len());
        if let Some(index) = self
            .discarded
            .lock()
            .unwrap()
            .range(self.range.clone())
            .next()
        {
            return Err(Stop::Wrong(format!("discarded element {index} was read")));
        }
        let differs = |&index: &usize| expected[index].is_some_and(|cell| cell != actual[index]);
        match (0..actual.len()).find(differs) {
            None => Ok(()),
            Some(index) => Err(Stop::Wrong(format!(
                "element {} is {:#x}, not {:#x}; {} of {} differ",
                self.range.start + index,
                actual[index],
                expected[index].unwrap(),
                (0..actual.len()).filter(differs).count(),
                actual.len()
            ))),
        }
    }
}

/// What a call writes.
#[derive(Clone)]
pub enum Change {
    Fill(Cell),
    Discard,
    Set(Vec<u32>),
    Copy(Place),
    /// As the kernel `mix` does.
    Mix(Place),
}

#[derive(Clone)]
pub struct Effect(pub Place, pub Change);

impl Effect {
    /// What is left if the call failed.
    pub fn spoiled(self) -> Self {
        Self(self.0, Change::Fill(None))
    }

    pub fn apply(&self) {
        let Self(to, change) = self;
        match change {
            Change::Fill(cell) => to.change(|cells| cells.fill(*cell)),
            Change::Discard => {
                to.change(|cells| cells.fill(None));
                to.discarded.lock().unwrap().extend(to.range.clone());
            }
            Change::Set(values) => to.change(|cells| {
                (cells.iter_mut().zip(values)).for_each(|(cell, &value)| *cell = Some(value));
            }),
            Change::Copy(from) => {
                let from = from.get();
                to.change(|cells| cells.copy_from_slice(&from));
            }
            Change::Mix(from) => {
                let from = from.get();
                to.change(|cells| {
                    for (cell, new) in cells.iter_mut().zip(from) {
                        *cell = cell.zip(new).map(|(old, new)| mix(old, new));
                    }
                });
            }
        }
    }
}

pub fn mix(old: u32, new: u32) -> u32 {
    old.wrapping_mul(31).wrapping_add(new)
}
