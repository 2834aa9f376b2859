//! The memory layer of an inference engine: weights from a file, a paged KV cache, and a decode step that
//! allocates as it goes. It serves the same requests twice, eagerly and from graphs that share a pool,
//! with a swap to the host and a sleep on the way.
//!
//! Pass a safetensors file with 32 tensors `layers.N.weight` of 64 `F32` each, or nothing.

#[path = "support/model.rs"]
mod model;
#[path = "support/weights.rs"]
mod weights;

use cudamem::allocator::{SubAllocator, SubAllocatorOptions};
use cudamem::launch::{Arg, Shape};
use cudamem::memory::graph::{Executable, GraphPool};
use cudamem::memory::virtual_memory::Contents;
use cudamem::memory::{Buffer, Pinned, View, pinned};
use cudamem::transfer::Transfer;
use cudamem::{Capabilities, Driver, Result, Stream};
use model::{Kernels, WIDTH};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};
use weights::Elements;
use weights::file::{Sample, TensorFile, invalid};

const LAYERS: usize = 32;
const BATCH_SIZES: [usize; 7] = [1, 2, 3, 4, 6, 8, 12];
const LARGEST_BATCH: usize = 12;
/// A page has one token's row for each layer.
const PAGE: usize = LAYERS * WIDTH;
const PAGES: usize = 64;
/// How many requests arrive before each step.
const ARRIVALS: [usize; 9] = [1, 1, 1, 2, 4, 3, 0, 0, 0];

fn elements(page: usize) -> Range<usize> {
    page * PAGE..(page + 1) * PAGE
}

/// What a decode step uses. All of it keeps its address, so graphs can use it too.
struct Model {
    kernels: Kernels,
    memory: SubAllocator,
    layers: Vec<Buffer<f32>>,
    /// Page 0 stays zero, and each row of a batch has one after that for when it is only padding.
    cache: Buffer<f32>,
    /// For each row, the start of its last page and of its new one.
    pages: Buffer<[u32; 2]>,
    /// A row for each request: the step's input, and then its output.
    tokens: Buffer<f32>,
}

impl Model {
    fn load(stream: &Stream, path: &Path) -> Result<Self> {
        let memory = SubAllocator::new(stream, &SubAllocatorOptions::new())?;
        let (file, transfer) = (TensorFile::open(path)?, Transfer::new(stream)?);
        let mut tensors = weights::load(&file, (&transfer, stream), memory.clone(), drop)?;
        let layers = (0..LAYERS).map(|layer| {
            let name = format!("layers.{layer}.weight");
            match tensors.remove(&name).map(|tensor| tensor.elements) {
                Some(Elements::F32(weights)) if weights.len() == WIDTH => Ok(weights),
                _ => Err(invalid(format!(
                    "the file has no tensor {name} of {WIDTH} F32"
                ))),
            }
        });
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            kernels: Kernels::load(stream)?,
            cache: memory.zeros(stream, PAGES * PAGE)?,
            pages: memory.zeros(stream, LARGEST_BATCH)?,
            tokens: memory.zeros(stream, LARGEST_BATCH * WIDTH)?,
            memory,
        })
    }

    /// The same code runs eagerly and in a capture.
    fn decode(&mut self, stream: &Stream, batch: usize) -> Result<()> {
        let mut hidden = self.memory.alloc::<f32>(stream, batch * WIDTH)?;
        stream.copy(&mut hidden, self.tokens.slice(..batch * WIDTH))?;
        for layer in 0..LAYERS {
            let attended = self.attend(stream, layer, hidden.view())?;
            let wide = self.project(stream, layer, attended.view(), [4 * WIDTH, WIDTH])?;
            hidden = self.project(stream, layer, wide.view(), [WIDTH, 4 * WIDTH])?;
        }
        stream.copy(self.tokens.slice_mut(..batch * WIDTH), &hidden)
    }

    fn attend(
        &mut self,
        stream: &Stream,
        layer: usize,
        from: View<'_, f32>,
    ) -> Result<Buffer<f32>> {
        let mut to = self.memory.alloc(stream, from.len())?;
        let [start, len] = [layer * WIDTH, from.len()].map(|it| Arg::value(it as u32));
        let (cache, pages) = (Arg::write(&mut self.cache), Arg::read(&self.pages));
        let args = [
            Arg::write(&mut to),
            Arg::read(from),
            cache,
            pages,
            start,
            len,
        ];
        // SAFETY: these are the kernel's parameters, and `pages` only ever has pages of the cache.
        unsafe { stream.launch(&self.kernels.attend, Shape::linear(from.len()), &args) }?;
        drop(args);
        Ok(to)
    }

    /// `widths` are those of the result's rows and of `from`'s.
    fn project(
        &self,
        stream: &Stream,
        layer: usize,
        from: View<'_, f32>,
        widths: [usize; 2],
    ) -> Result<Buffer<f32>> {
        let len = from.len() / widths[1] * widths[0];
        let mut to = self.memory.alloc(stream, len)?;
        let mut args = vec![
            Arg::write(&mut to),
            Arg::read(from),
            Arg::read(&self.layers[layer]),
        ];
        args.extend([widths[0], widths[1], len].map(|it| Arg::value(it as u32)));
        // SAFETY: these are the kernel's parameters, and it stays within the rows that they describe.
        unsafe { stream.launch(&self.kernels.project, Shape::linear(len), &args) }?;
        drop(args);
        Ok(to)
    }
}

struct Request {
    /// Its pages in the cache, in the order of its tokens.
    table: Vec<usize>,
    token: Vec<f32>,
    /// How many tokens it wants.
    length: usize,
}

struct Engine {
    stream: Stream,
    model: Model,
    /// One for each batch size, or none.
    graphs: Vec<Executable>,
    free_pages: Vec<usize>,
    running: Vec<Request>,
}

impl Engine {
    fn capture(&mut self) -> Result<()> {
        let pool = GraphPool::new(&self.stream)?;
        for batch in BATCH_SIZES {
            let (graph, ()) =
                pool.capture(&self.stream, |stream| self.model.decode(stream, batch))?;
            self.graphs.push(graph.instantiate()?);
        }
        Ok(())
    }

    /// Gives each running request its next token.
    fn step(&mut self) -> Result<()> {
        let size = BATCH_SIZES.partition_point(|&size| size < self.running.len());
        let mut pages = Vec::from_iter((1..=BATCH_SIZES[size]).map(|padding| [0, padding]));
        for (request, row) in self.running.iter_mut().zip(&mut pages) {
            let new = self
                .free_pages
                .pop()
                .ok_or_else(|| invalid("the cache is full"))?;
            *row = [request.table.last().map_or(0, |&last| last), new];
            request.table.push(new);
        }
        let starts = Vec::from_iter(pages.iter().map(|row| row.map(|page| (page * PAGE) as u32)));
        let tokens = Vec::from_iter(self.running.iter().flat_map(|it| it.token.iter().copied()));
        let (stream, model) = (&self.stream, &mut self.model);
        stream.upload(model.pages.slice_mut(..starts.len()), &starts)?;
        stream.upload(model.tokens.slice_mut(..tokens.len()), &tokens)?;
        match self.graphs.get(size) {
            // SAFETY: the graph's memory is all on the device, and only this thread has it.
            Some(graph) => unsafe { graph.launch(stream) }?,
            None => model.decode(stream, BATCH_SIZES[size])?,
        }
        let next = stream.to_vec(model.tokens.slice(..tokens.len()))?;
        for (request, token) in self.running.iter_mut().zip(next.chunks(WIDTH)) {
            request.token = token.to_vec();
        }
        Ok(())
    }

    /// Its pages are free at once: whoever gets one next is ordered after the copy that reads it.
    fn swap_out(&mut self, mut request: Request) -> Result<(Request, Buffer<f32, Pinned>)> {
        let mut host = pinned::alloc(&self.stream, request.table.len() * PAGE)?;
        let moves = (0..)
            .map(elements)
            .zip(request.table.iter().copied().map(elements));
        self.stream
            .copy_blocks(&mut host, &self.model.cache, moves)?;
        self.free_pages.append(&mut request.table);
        Ok((request, host))
    }

    fn swap_in(&mut self, (mut request, host): (Request, Buffer<f32, Pinned>)) -> Result<()> {
        request.table = self.free_pages.drain(..host.len() / PAGE).collect();
        let moves = (request.table.iter().copied().map(elements)).zip((0..).map(elements));
        self.stream
            .copy_blocks(&mut self.model.cache, &host, moves)?;
        self.running.push(request);
        Ok(())
    }

    fn sleep_and_wake(&self) -> Result<()> {
        if (self.stream.context().capabilities()).contains(Capabilities::VIRTUAL_MEMORY) {
            self.model.memory.suspend(Contents::Saved)?;
            assert_eq!(self.model.memory.statistics().held(), 0);
            self.model.memory.resume()?;
        }
        Ok(())
    }
}

/// Serves all the requests, and returns the last token of each.
fn serve(path: &Path, uses_graphs: bool) -> Result<Vec<Vec<f32>>> {
    let stream = Driver::from_env()?.device(0)?.stream()?;
    let mut engine = Engine {
        model: Model::load(&stream, path)?,
        stream,
        graphs: Vec::new(),
        free_pages: (1 + LARGEST_BATCH..PAGES).collect(),
        running: Vec::new(),
    };
    let lasting = engine.model.memory.statistics().used();
    if uses_graphs {
        engine.capture()?;
    }
    let (mut answers, mut swapped, mut arrived, mut busy) = (Vec::new(), None, 0, Duration::ZERO);
    for (step, arrivals) in ARRIVALS.into_iter().enumerate() {
        engine
            .running
            .extend((arrived..arrived + arrivals).map(|number| Request {
                table: Vec::new(),
                token: vec![1.0 + number as f32; WIDTH],
                length: 4 - number % 2,
            }));
        arrived += arrivals;
        match step {
            3 => {
                let oldest = engine.running.remove(0);
                swapped = Some(engine.swap_out(oldest)?);
            }
            4 => engine.sleep_and_wake()?,
            6 => swapped.take().map_or(Ok(()), |it| engine.swap_in(it))?,
            _ => {}
        }
        let start = Instant::now();
        engine.step()?;
        busy += start.elapsed();
        for done in engine
            .running
            .extract_if(.., |it| it.table.len() == it.length)
        {
            engine.free_pages.extend(done.table);
            answers.push(done.token);
        }
    }
    assert_eq!(answers.len(), arrived);

    // A graph pool has whole pages, of 2 MiB on most devices, and this model needs less than one.
    let (name, memory) = (
        if uses_graphs { "graphs" } else { "eager" },
        engine.model.memory.statistics(),
    );
    let (temporaries, held) = (
        (memory.peak_used() - lasting) >> 10,
        memory.peak_held() >> 10,
    );
    print!("{name:>6}: {temporaries} KiB for temporaries, {held} KiB held");
    match engine.stream.context().driver().is_simulated() {
        true => println!(),
        false => println!(", {:.0?} a step", busy / ARRIVALS.len() as u32),
    }
    Ok(answers)
}

fn sample() -> Result<Sample> {
    let layer = |layer| {
        (
            format!("layers.{layer}.weight"),
            safetensors::Dtype::F32,
            vec![WIDTH],
        )
    };
    Sample::write(
        &std::env::temp_dir(),
        (0..LAYERS).map(layer),
        |layer, bytes| {
            for (column, bytes) in bytes.chunks_mut(4).enumerate() {
                bytes.copy_from_slice(&(1.3 + (layer + column) as f32 / 1000.0).to_le_bytes());
            }
        },
    )
}

fn compare(path: &Path) -> Result<()> {
    let (eager, replayed) = (serve(path, false)?, serve(path, true)?);
    let bits =
        |answers: &[Vec<f32>]| Vec::from_iter(answers.concat().into_iter().map(f32::to_bits));
    assert_eq!(bits(&eager), bits(&replayed));
    println!(
        "all {} requests got the same answers from both",
        eager.len()
    );
    Ok(())
}

fn main() -> Result<()> {
    match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => compare(&sample()?.0),
        [path] => compare(path.as_ref()),
        _ => Err(invalid("pass the path of one safetensors file, or nothing")),
    }
}
