//! The steps that read and write memory.

use super::{Actor, Done};
use crate::model::{Change, Effect, Place};
use crate::owner::{Reading, Writing, typed};
use crate::program::{Action, LEGACY, Step};
use crate::world::World;
use cudamem::Stream;
use cudamem::bytemuck::{cast_slice, cast_slice_mut};
use cudamem::memory::array::{Array, Descriptor};
use cudamem::memory::copy::{self, Batch};
use cudamem::memory::pinned::{self, RegisterFlags};
use cudamem::memory::{HostKind, Location, View, ViewMut, fill, managed};
use std::ops::Range;

const ARRAY_LEN: usize = 64;
/// The rows of a rectangle have this many elements, and start twice as far apart.
const WIDTH: usize = 4;

/// The first half of each `2 * width` elements, up to `most` of them.
fn rows(len: usize, width: usize, most: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..most.min(len / (2 * width))).map(move |row| 2 * width * row..2 * width * row + width)
}

impl Actor<'_> {
    /// A step from one view to another, which are halves of one buffer if the slots are the same.
    pub(super) fn between(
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
        let copied =
            |part: Range<usize>| Effect(target.part(part.clone()), Change::Copy(source.part(part)));
        let height = rows(len, WIDTH, 16).len();
        match step.action {
            Action::Kernel => effects.push(Effect(target.clone(), Change::Mix(source.clone()))),
            Action::Copy2d => effects.extend(rows(len, WIDTH, height).map(copied)),
            _ => effects.push(copied(0..len)),
        }
        if step.action == Action::CopyPeer {
            let (Writing::Device(to), Reading::Device(from)) = (to, from) else {
                return Ok(false);
            };
            stream.copy_peer(to, from)?;
            return Ok(true);
        }
        typed!(Writing(to) = to => typed!(Reading(from) = from => match step.action {
            Action::Kernel => site.mix(stream, to, from),
            Action::BlockingCopy => copy::copy(to, from),
            Action::Copy2d => stream.copy_2d(
                to.pitched(WIDTH, height, 8 * WIDTH)?,
                from.pitched(WIDTH, height, 8 * WIDTH)?,
            ),
            Action::CopyBatch => {
                let (to, from) = (to.split_at(len / 3), from.split_at(len / 3));
                stream.copy_batch(Batch::new().push(to.0, from.0)?.push(to.1, from.1)?)
            }
            _ => stream.copy(to, from),
        }))?;
        Ok(true)
    }

    pub(super) fn two_sides(
        &mut self,
        step: &Step,
    ) -> Option<(Writing<'_>, Place, Reading<'_>, Place)> {
        let (to, target, from, source) = if step.slot == step.other {
            let slot = self.slots[step.slot].as_mut()?;
            let (model, len) = (slot.model.clone(), slot.model.len());
            let [first, second] = slot.lender().writing()?.split_at(len / 2);
            let mut halves = [(first, 0..len / 2), (second, len / 2..len)];
            halves.rotate_left(step.choice(2));
            let [(to, target), (from, source)] = halves;
            let from = from.into_reading();
            (to, model.part(target), from, model.part(source))
        } else {
            let [to, from] = self.slots.get_disjoint_mut([step.slot, step.other]).ok()?;
            let (to, from) = (to.as_mut()?, from.as_ref()?);
            let target = to.model.clone();
            let to = to.lender().writing()?;
            (to, target, from.reading(), from.model.clone())
        };
        let (written, read) = (step.part(0, target.len()), step.part(1, source.len()));
        let len = written.len().min(read.len());
        let [written, read] = [written, read].map(|part| part.start..part.start + len);
        let (to, from) = (to.slice(written.clone()), from.slice(read.clone()));
        Some((to, target.part(written), from, source.part(read)))
    }

    pub(super) fn write(
        &mut self,
        step: &Step,
        stream: &Stream,
        effects: &mut Vec<Effect>,
    ) -> Done {
        let world = self.run.world;
        let site = world.site_of(stream.context());
        let second = match step.action {
            Action::Stripes => Some(self.stream(step.other % LEGACY)?),
            _ => None,
        };
        let Some(slot) = &mut self.slots[step.slot] else {
            return Ok(false);
        };
        let part = step.part(0, slot.model.len());
        let (model, len) = (slot.model.part(part.clone()), part.len());
        let Some(to) = slot.lender().writing().map(|whole| whole.slice(part)) else {
            return Ok(false);
        };
        let filled = |part| Effect(model.part(part), Change::Fill(Some(step.value)));
        let mut set = |part: Range<usize>| {
            let data = step.data(part.len());
            effects.push(Effect(model.part(part), Change::Set(data.clone())));
            data
        };
        match (step.action, to) {
            (Action::HostWrite | Action::TryWrite, Writing::Pinned(to)) => {
                return write_from_host(world, step, to, &set(0..len));
            }
            (Action::HostWrite | Action::TryWrite, Writing::Managed(to)) => {
                return write_from_host(world, step, to, &set(0..len));
            }
            (Action::Upload | Action::HostWrite, to) => {
                typed!(Writing(to) = to => stream.upload(to, &set(0..len)))?;
            }
            (Action::BlockingUpload, to) => {
                typed!(Writing(to) = to => copy::upload(to, &set(0..len)))?
            }
            (Action::TransferUpload, to) => {
                typed!(Writing(to) = to => site.transfer()?.upload(stream, to, &set(0..len)))?;
            }
            (Action::UploadVec, to) => {
                typed!(Writing(to) = to => site.transfer()?.upload_vec(stream, to, set(0..len)))?;
            }
            (Action::UploadFromReader, to) => {
                let (transfer, data) = (site.transfer()?, set(0..len));
                let reader: &[u8] = cast_slice(&data);
                typed!(Writing(to) = to => transfer.upload_from(stream, to, reader, drop))?;
            }
            (Action::Scatter, Writing::Device(to)) => {
                let pieces = rows(len, 1 + len / 11, usize::MAX).map(|row| (row.start, set(row)));
                let pieces: Vec<_> = pieces.collect();
                let pieces = pieces.iter().map(|(index, piece)| (*index, &piece[..]));
                site.transfer()?.scatter(stream, to, pieces)?;
            }
            (Action::Fill, to) => {
                effects.push(filled(0..len));
                typed!(Writing(to) = to => stream.fill(to, step.value))?;
            }
            (Action::BlockingFill, to) => {
                effects.push(filled(0..len));
                typed!(Writing(to) = to => fill::fill(to, step.value))?;
            }
            (Action::Fill2d, to) => {
                effects.extend(rows(len, WIDTH, 16).map(filled));
                let height = effects.len();
                typed!(Writing(to) = to => {
                    stream.fill_2d(to.pitched(WIDTH, height, 8 * WIDTH)?, step.value)
                })?;
            }
            (Action::Stripes, mut to) => {
                let streams = [stream, second.as_deref().unwrap()];
                for (index, row) in rows(len, 1 + len / 100, 40).enumerate() {
                    effects.push(filled(row.clone()));
                    let stream = streams[index % 2];
                    typed!(Writing(to) = &mut to => stream.fill(to.reborrow().slice(row), step.value))?;
                    if index % 7 == 0 {
                        stream.record()?;
                    }
                }
            }
            (Action::Discard, Writing::Managed(to)) if step.stream != LEGACY => {
                effects.push(Effect(model, Change::Discard));
                match step.choice(3) {
                    // SAFETY: the simulator keeps what is written to discarded pages.
                    0 if site.context.driver().is_simulated() => unsafe {
                        managed::discard(to, stream)
                    },
                    1 => managed::discard_and_prefetch(to, Location::Host, stream),
                    _ => managed::discard_and_prefetch(to, &stream.device(), stream),
                }?;
            }
            (Action::FromArray, Writing::Pinned(to)) => {
                let Some((array, source)) = &self.array else {
                    return Ok(false);
                };
                let part = 0..len.min(ARRAY_LEN);
                let change = Change::Copy(source.part(part.clone()));
                effects.push(Effect(model.part(part.clone()), change));
                stream.copy_from_array_1d(to.slice(part), array, 0)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn read(&mut self, step: &Step, stream: &Stream) -> Done {
        let world = self.run.world;
        let site = world.site_of(stream.context());
        let Some(slot) = &self.slots[step.slot] else {
            return Ok(false);
        };
        let part = step.part(0, slot.model.len());
        let (model, len) = (slot.model.part(part.clone()), part.len());
        let mut data = vec![0_u32; len];
        match (step.action, slot.reading().slice(part)) {
            (Action::HostRead | Action::TryRead | Action::ScopedRead, Reading::Pinned(from)) => {
                return read_from_host(world, step, from, &model);
            }
            (Action::HostRead | Action::TryRead | Action::ScopedRead, Reading::Managed(from)) => {
                return read_from_host(world, step, from, &model);
            }
            (Action::Download | Action::HostRead, from) => {
                typed!(Reading(from) = from => stream.download(&mut data, from))?;
            }
            (Action::BlockingDownload, from) => {
                typed!(Reading(from) = from => copy::download(&mut data, from))?;
            }
            (Action::TransferDownload, from) => {
                typed!(Reading(from) = from => site.transfer()?.download(stream, &mut data, from))?;
            }
            (Action::DownloadToWriter, from) => {
                let (transfer, writer) = (site.transfer()?, cast_slice_mut::<_, u8>(&mut data));
                typed!(Reading(from) = from => transfer.download_to(stream, writer, from, drop))?;
            }
            (Action::Gather, Reading::Device(from)) => {
                let width = 1 + len / 5;
                let pieces = (0..).step_by(width).zip(data.chunks_mut(width));
                site.transfer()?.gather(stream, pieces, from)?;
            }
            (Action::CopyToScoped, from) => {
                pinned::register_scoped(
                    stream,
                    &mut data,
                    RegisterFlags::empty(),
                    |to| typed!(Reading(from) = from => stream.copy(to, from)),
                )?;
            }
            (Action::Prefetch, Reading::Managed(from)) => {
                let to = [Location::Host, (&stream.device()).into()][step.choice(2)];
                managed::prefetch(from, to, stream)?;
                return Ok(true);
            }
            (Action::ToArray, Reading::Pinned(from)) => {
                let (array, target) = match &mut self.array {
                    Some(array) => array,
                    none => none.insert((
                        Array::new(stream, Descriptor::new_1d(ARRAY_LEN))?,
                        Place::new(vec![None; ARRAY_LEN]),
                    )),
                };
                let part = 0..len.min(ARRAY_LEN);
                let change = Change::Copy(model.part(part.clone()));
                let effect = Effect(target.part(part.clone()), change);
                let copied = stream.copy_to_array_1d(array, 0, from.slice(part));
                match copied {
                    Ok(()) => effect.apply(),
                    Err(_) => effect.spoiled().apply(),
                }
                return Ok(copied.map(|()| true)?);
            }
            _ => return Ok(false),
        }
        world.check(&model, &data).map(|()| true)
    }
}

fn read_from_host<K: HostKind>(
    world: &World<'_>,
    step: &Step,
    from: View<'_, u32, K>,
    model: &Place,
) -> Done {
    let check = |slice: &[u32]| {
        world.check_borrowed(slice)?;
        world.check(model, slice).map(|()| true)
    };
    match step.action {
        Action::TryRead => from.try_read()?.map_or(Ok(false), check),
        Action::ScopedRead => from.with_read(check)?,
        _ => check(from.read()?),
    }
}

fn write_from_host<K: HostKind>(
    world: &World<'_>,
    step: &Step,
    to: ViewMut<'_, u32, K>,
    data: &[u32],
) -> Done {
    let slice = match step.action {
        Action::TryWrite => to.try_write()?,
        _ => Some(to.write()?),
    };
    let Some(slice) = slice else {
        return Ok(false);
    };
    world.check_borrowed(slice)?;
    slice.copy_from_slice(data);
    Ok(true)
}
