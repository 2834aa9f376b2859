//! Many threads on one stream, and many streams on one buffer.

use crate::bare::Bare;
use crate::measure::{compare, time, time_on_threads};
use crate::{Bench, Result, streams};
use cudamem::memory::{Buffer, async_ops, device};
use cudamem::{Context, Stream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const BURST: Duration = Duration::from_millis(100);

pub fn one_stream(bench: &mut Bench, bare: &Bare) -> Result {
    let stream = bench.device.stream()?;
    let measure = |threads| {
        let ours = |_| Ok(async_ops::alloc::<u8>(&stream, 4096).map(drop)?);
        let raw = |_| {
            let mut address = 0;
            // SAFETY: the stream is alive, and the allocation is freed once, in its order.
            unsafe {
                bare.alloc_async(&mut address, 4096, stream.as_raw())?;
                bare.free_async(address, stream.as_raw())
            }
        };
        compare(
            5,
            || time_on_threads(stream.context(), threads, BURST, ours),
            || time_on_threads(stream.context(), threads, BURST, raw),
        )
    };
    let mut cases = Vec::new();
    for threads in [2, 8, 64] {
        cases.push((format!("{threads} threads"), measure(threads)?));
    }
    let busy = on_a_busy_host(|| measure(16))?;
    cases.push(("16 threads on a busy host".into(), busy));
    (bench.report).worst("shared_stream_vs_raw", 1.5, &cases, "ns");
    (bench.report).aside("one stream, 640 threads", measure(640)?, "ns");
    Ok(())
}

/// Runs `work` beside one spinning thread for each core.
fn on_a_busy_host<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let (cores, is_over) = (
        std::thread::available_parallelism()?,
        AtomicBool::new(false),
    );
    std::thread::scope(|scope| {
        for _ in 0..cores.get() {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::black_box(());
                }
            });
        }
        let result = work();
        is_over.store(true, Relaxed);
        result
    })
}

/// Streams that each copy from one constant buffer to one of their own.
struct Readers {
    constant: Buffer<u8>,
    readers: Vec<(Stream, Mutex<Buffer<u8>>)>,
}

impl Readers {
    fn new(context: &Context, count: usize) -> Result<Self> {
        let mut readers = Vec::new();
        for stream in streams(&context.device(), count)? {
            let target = async_ops::alloc(&stream, 256)?;
            readers.push((stream, Mutex::new(target)));
        }
        let constant = device::zeros(context, 1 << 20)?;
        Ok(Self { constant, readers })
    }

    fn read(&self, reader: usize, is_tracked: bool) -> Result {
        let ((stream, target), from) = (&self.readers[reader], self.constant.slice(..256));
        let from = if is_tracked {
            from
        } else {
            // SAFETY: the buffer is never written, and each measurement ends with a synchronization.
            unsafe { from.untracked() }
        };
        stream.copy(&mut *target.lock().map_err(|_| "a thread panicked")?, from)?;
        Ok(stream.record().map(drop)?)
    }

    fn drained(&self, nanoseconds: Result<f64>) -> Result<f64> {
        self.constant.context().synchronize()?;
        nanoseconds
    }

    fn in_turn(&self) -> Result<(f64, f64)> {
        let side = |is_tracked| {
            let mut turns = (0..self.readers.len()).cycle();
            let read = || self.read(turns.next().unwrap_or(0), is_tracked);
            self.drained(time(4 * self.readers.len(), read))
        };
        compare(21, || side(true), || side(false))
    }

    fn on_threads(&self) -> Result<(f64, f64)> {
        let (context, threads) = (self.constant.context(), self.readers.len());
        let side = |is_tracked| {
            let read = |thread| self.read(thread, is_tracked);
            self.drained(time_on_threads(context, threads, BURST, read))
        };
        compare(7, || side(true), || side(false))
    }
}

pub fn one_constant(bench: &mut Bench) -> Result {
    let context = bench.device.primary_context()?;
    let cases = [
        (
            "256 streams in turn".into(),
            Readers::new(context, 256)?.in_turn()?,
        ),
        (
            "64 threads".into(),
            Readers::new(context, 64)?.on_threads()?,
        ),
    ];
    (bench.report).worst("shared_read_vs_untracked", 1.3, &cases, "ns");
    let tenfold = Readers::new(context, 2560)?.in_turn()?;
    (bench.report).aside("one constant, 2,560 streams in turn", tenfold, "ns");
    Ok(())
}
