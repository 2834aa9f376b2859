//! The steps on windows and on lists of blocks.

use super::{Actor, Done};
use crate::model::{Change, Effect, Place, Stop};
use crate::owner::{Reading, Writing, typed};
use crate::program::{Action, Step};
use cudamem::memory::copy::{Destination, Source};
use cudamem::{ErrorKind, Stream};
use std::ops::Range;

/// The elements of a row, which start twice as far apart.
const WIDTH: usize = 4;
const MOST_ROWS: usize = 4;

/// A box in one side of a copy. That is one layer of rows, or if it is flat, a single row.
#[derive(Clone)]
struct Window {
    is_flat: bool,
    axes: [Range<usize>; 3],
}

impl Window {
    /// `draw` gives a number below its argument.
    fn any(len: usize, draw: &mut impl FnMut(usize) -> usize) -> Self {
        let is_flat = draw(2) == 0;
        let ends = match is_flat {
            true => [len.min(2 * WIDTH), 1, 1],
            false => [WIDTH, height(len), 1],
        };
        let axes = ends.map(|end| match draw(8) {
            0 => end..end,
            1 => 0..0,
            2 | 3 => end / 2..end,
            _ => 0..end,
        });
        Self { is_flat, axes }
    }

    /// The indices of its elements, in the order in which they are copied.
    fn elements(&self) -> Vec<usize> {
        let [columns, rows, layers] = self.axes.clone();
        let rows = layers.flat_map(|_| rows.clone());
        Vec::from_iter(rows.flat_map(|row| columns.clone().map(move |at| 2 * WIDTH * row + at)))
    }

    fn fits(&self, other: &Self) -> bool {
        match self.is_flat || other.is_flat {
            true => self.elements().len() == other.elements().len(),
            false => self
                .axes
                .iter()
                .zip(&other.axes)
                .all(|(a, b)| a.len() == b.len()),
        }
    }
}

fn height(len: usize) -> usize {
    MOST_ROWS.min(len / (2 * WIDTH))
}

/// Up to twelve ranges of `len` elements, apart from each other and out of order.
fn blocks(step: &Step, len: usize) -> Vec<Range<usize>> {
    let size = 1 + len / 24;
    let mut blocks =
        Vec::from_iter((0..len / (2 * size)).map(|at| 2 * at * size..(2 * at + 1) * size));
    blocks.truncate(1 + step.choice(12));
    blocks.reverse();
    blocks
}

fn copied(target: &Place, source: &Place, (to, from): (Range<usize>, Range<usize>)) -> Effect {
    Effect(target.part(to), Change::Copy(source.part(from)))
}

impl Actor<'_> {
    pub(super) fn between_shapes(
        &mut self,
        step: &Step,
        stream: &Stream,
        effects: &mut Vec<Effect>,
    ) -> Done {
        let site = self.run.world.site_of(stream.context());
        let Some((to, target, from, source)) = self.two_sides(step) else {
            return Ok(false);
        };
        let len = target.len();
        match step.action {
            Action::CopyWindows => {
                return copy_windows(step, stream, (to, &target), (from, &source), effects);
            }
            Action::CopyBlocks => {
                let written = blocks(step, len);
                let pairs =
                    Vec::from_iter(written.iter().cloned().zip(written.iter().rev().cloned()));
                effects.extend(
                    pairs
                        .iter()
                        .map(|pair| copied(&target, &source, pair.clone())),
                );
                typed!(Writing(to) = to => typed!(Reading(from) = from => stream.copy_blocks(to, from, pairs)))?;
            }
            _ => {
                let used = 0..len / 2;
                effects.push(Effect(
                    target.part(used.clone()),
                    Change::Mix(source.part(used)),
                ));
                typed!(Writing(to) = to => typed!(Reading(from) = from => site.mix_first_half(stream, to, from)))?;
            }
        }
        Ok(true)
    }

    /// Copies the elements after one block to each block.
    pub(super) fn within(
        &mut self,
        step: &Step,
        stream: &Stream,
        effects: &mut Vec<Effect>,
    ) -> Done {
        let Some(slot) = &mut self.slots[step.slot] else {
            return Ok(false);
        };
        let (model, written) = (slot.model.clone(), blocks(step, slot.model.len()));
        let (Some(view), Some(first)) = (slot.lender().writing(), written.first()) else {
            return Ok(false);
        };
        let read = first.end..first.end + first.len();
        let pairs = written.iter().map(|to| (to.clone(), read.clone()));
        effects.extend(pairs.clone().map(|pair| copied(&model, &model, pair)));
        typed!(Writing(view) = view => stream.copy_within(view, pairs))?;
        Ok(true)
    }
}

fn copy_windows(
    step: &Step,
    stream: &Stream,
    (to, target): (Writing<'_>, &Place),
    (from, source): (Reading<'_>, &Place),
    effects: &mut Vec<Effect>,
) -> Done {
    let (len, mut bits) = (
        target.len(),
        u64::from(step.value).wrapping_mul(0x9e37_79b9_7f4a_7c15),
    );
    let mut draw = |below: usize| {
        bits = bits.rotate_left(3);
        bits as usize % below
    };
    let written = Window::any(len, &mut draw);
    let read = match draw(2) {
        0 => written.clone(),
        _ => Window::any(len, &mut draw),
    };
    let fits = written.fits(&read);
    if fits {
        let pairs = written.elements().into_iter().zip(read.elements());
        effects
            .extend(pairs.map(|(to, from)| copied(target, source, (to..to + 1, from..from + 1))));
    }
    let to = typed!(Writing(to) = to => match written.is_flat {
        true => Destination::from(to),
        false => to.pitched(WIDTH, height(len), 8 * WIDTH)?.into(),
    });
    let from = typed!(Reading(from) = from => match read.is_flat {
        true => Source::from(from),
        false => from.pitched(WIDTH, height(len), 8 * WIDTH)?.into(),
    });
    let ([a, b, c], [x, y, z]) = (written.axes, read.axes);
    let (to, from) = (to.window(a, b, c)?, from.window(x, y, z)?);
    let copied = match draw(2) {
        0 => stream.copy_2d(to, from),
        _ => stream.copy_3d(to, from),
    };
    match copied {
        // Either answer is sound for two empty windows.
        Err(error) if effects.is_empty() && error.kind() == ErrorKind::LengthMismatch => Ok(false),
        Ok(()) if !fits => Err(Stop::Wrong("windows of different sizes were copied".into())),
        copied => Ok(copied.map(|()| true)?),
    }
}
