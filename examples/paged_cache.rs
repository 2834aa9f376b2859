//! The memory of an inference server: four sequences, each with a stream and with pages scattered over
//! one buffer. A sequence is swapped out to the host and back in. A stream waits for another
//! only where a page changes hands.

mod support;

use cudamem::memory::{Buffer, Pinned, device, pinned};
use cudamem::{Device, Driver, Result, Stream};
use std::ops::Range;
use support::{executor::block_on, kernels::Kernels};

const PAGE: usize = 256;
const SEQUENCES: usize = 4;
const PAGES_EACH: usize = 6;

fn elements(page: usize) -> Range<usize> {
    page * PAGE..(page + 1) * PAGE
}

struct Cache {
    pages: Buffer<f32>,
    free: Vec<usize>,
}

struct Sequence {
    stream: Stream,
    /// Its pages in the cache, in the order of its tokens.
    table: Vec<usize>,
    /// Its part of one pinned allocation.
    swap: Buffer<f32, Pinned>,
}

impl Cache {
    fn new(gpu: &Device, count: usize) -> Result<Self> {
        Ok(Self {
            pages: device::zeros(gpu, count * PAGE)?,
            free: (0..count).collect(),
        })
    }

    /// Gives a sequence `count` more pages, and returns their elements.
    fn grow(&mut self, sequence: &mut Sequence, count: usize) -> Vec<Range<usize>> {
        let taken = self.free.split_off(self.free.len() - count);
        sequence.table.extend(&taken);
        taken.into_iter().map(elements).collect()
    }

    /// The pages are free at once: whoever gets one next is ordered after the copy that reads it.
    fn swap_out(&mut self, sequence: &mut Sequence) -> Result<()> {
        let moves = (0..).zip(&sequence.table);
        let moves = moves.map(|(slot, &page)| (elements(slot), elements(page)));
        (sequence.stream).copy_blocks(&mut sequence.swap, &self.pages, moves)?;
        self.free.append(&mut sequence.table);
        Ok(())
    }

    fn swap_in(&mut self, sequence: &mut Sequence, count: usize) -> Result<()> {
        let moves = self
            .grow(sequence, count)
            .into_iter()
            .zip((0..).map(elements));
        (sequence.stream).copy_blocks(&mut self.pages, &sequence.swap, moves)
    }
}

/// What fills a page of a sequence.
fn value(sequence: usize, step: usize) -> f32 {
    (100 * sequence + step) as f32
}

fn main() -> Result<()> {
    let gpu = Driver::from_env()?.device(0)?;
    let kernels = Kernels::load(&gpu)?;
    let weights = device::from_slice(&gpu, &[1.0; PAGE])?;
    let mut cache = Cache::new(&gpu, SEQUENCES * PAGES_EACH)?;
    let mut sequences = Vec::new();
    let swap = pinned::alloc::<f32>(&gpu, cache.pages.len())?;
    for swap in swap.into_chunks(PAGES_EACH * PAGE)? {
        let (stream, table) = (gpu.stream()?, Vec::new());
        sequences.push(Sequence {
            stream,
            table,
            swap,
        });
    }

    // Each step gives every sequence a page, so that their pages end up interleaved.
    for step in 0..PAGES_EACH {
        let new = sequences.iter_mut().flat_map(|it| cache.grow(it, 1));
        let new = Vec::from_iter(new);
        let pages = cache.pages.view_mut().blocks(new)?;
        for (number, (sequence, page)) in sequences.iter().zip(pages).enumerate() {
            kernels.scale(&sequence.stream, page, &weights, value(number, step))?;
        }
    }

    // Two sequences leave, and come back in each other's pages.
    let before = sequences[0].table.clone();
    for sequence in &mut sequences[..2] {
        cache.swap_out(sequence)?;
    }
    for sequence in &mut sequences[..2] {
        cache.swap_in(sequence, PAGES_EACH)?;
    }
    assert_eq!(sequences[1].table, before);

    for (number, sequence) in sequences.iter_mut().enumerate() {
        let table = sequence.table.clone();
        cache.swap_out(sequence)?;
        let tokens = block_on(sequence.swap.read_async())?;
        for (step, page) in tokens.chunks(PAGE).enumerate() {
            assert_eq!(page, [value(number, step); PAGE]);
        }
        println!("sequence {number} was whole in pages {table:?}");
    }
    Ok(())
}
