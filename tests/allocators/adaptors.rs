use crate::support::{Gpu, INVALID_VALUE, MIB, calls_of, fails, on_gpu, on_gpu_with, simulated};
use cudamem::allocator::adaptor::*;
use cudamem::allocator::{ManagedVec, PoolAllocator, Trace};
use cudamem::memory::device::DeviceAllocator;
use cudamem::memory::managed::{self, Attachment, ManagedAllocator};
use cudamem::memory::{Allocator, Block, Buffer, Kind, Location, async_ops};
use cudamem::sim::Profile;
use cudamem::{Capabilities, Context, ErrorKind, Pending, Result, Stream};
use std::alloc::Layout;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

const UNKNOWN: i32 = 999;

#[track_caller]
fn bytes<K: Kind>(
    allocator: &(impl Allocator<K> + Clone),
    stream: &Stream,
    len: usize,
) -> Result<Buffer<u8, K>> {
    Buffer::new_in(allocator.clone(), stream, len)
}

fn pool(gpu: &Gpu) -> PoolAllocator {
    PoolAllocator::new(&gpu.device).unwrap()
}

#[derive(Clone, Default)]
struct Text(Arc<Mutex<Vec<u8>>>);

impl Text {
    fn get(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn statistics_follow_allocations_frees_and_failures() {
    on_gpu(|gpu| {
        let (counted, stream) = (Counting::new(Limited::new(pool(gpu), 1000)), gpu.stream());
        let _kept = bytes(&counted, &stream, 100)?;
        drop((bytes(&counted, &stream, 700)?, bytes(&counted, &stream, 0)?));
        fails(ErrorKind::OutOfMemory, bytes(&counted, &stream, 901));
        let counts = counted.statistics();
        assert_eq!(
            (counts.used(), counts.peak_used(), counts.total_bytes()),
            (100, 800, 800)
        );
        assert_eq!(
            (counts.blocks(), counts.peak_blocks(), counts.total_blocks()),
            (1, 2, 2)
        );
        assert_eq!(counts.failures(), 1);
        counted.reset_peaks();
        assert_eq!(counted.statistics().peak_used(), 100);
        Ok(())
    });
}

#[test]
fn a_limit_is_exact_and_counts_the_inner_allocators_rounding() {
    on_gpu(|gpu| {
        let (limited, stream) = (
            Limited::new(Aligned::new(pool(gpu), 512)?, 1100),
            gpu.stream(),
        );
        let _kept = bytes(&limited, &stream, 1024)?;
        let message = fails(ErrorKind::OutOfMemory, bytes(&limited, &stream, 77)).to_string();
        assert!(
            message.contains("77 bytes with 1024 used would pass the limit of 1100"),
            "{message}"
        );
        fails(ErrorKind::OutOfMemory, bytes(&limited, &stream, 76));
        assert_eq!(limited.used(), 1024);
        bytes(&Limited::new(pool(gpu), 76), &stream, 76).map(drop)
    });
}

#[test]
fn a_leak_is_traced_to_its_line_through_other_adaptors() {
    on_gpu_with(Capabilities::MANAGED_MEMORY, |gpu| {
        let tracker = LeakTracker::new(ManagedAllocator::new(&gpu.device, Attachment::Global)?);
        let outer =
            OnOutOfMemory::new(Counting::new(Limited::new(tracker.clone(), MIB)), |_| false);
        let (buffer, line) = (bytes(&outer, &gpu.stream(), 300)?, line!());
        let message = fails(ErrorKind::InUse, tracker.check()).to_string();
        assert!(
            message.contains(&format!("300 bytes in 1 block from {}:{line}:", file!())),
            "{message}"
        );
        drop(buffer);
        tracker.check()?;

        let mut vector = ManagedVec::new_in(outer)?;
        let ((), line) = (vector.push(1_u8)?, line!());
        let site = tracker.live_blocks()[0].call_site();
        assert_eq!((site.file(), site.line()), (file!(), line));
        Ok(())
    });
}

#[test]
fn the_callback_may_free_and_allocate_through_the_same_allocator() {
    on_gpu(|gpu| {
        let (limited, stream) = (
            LeakTracker::new(Counting::new(Limited::new(pool(gpu), 1000))),
            gpu.stream(),
        );
        let cache = Mutex::new(vec![
            bytes(&limited, &stream, 400)?,
            bytes(&limited, &stream, 400)?,
        ]);
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let allocator = OnOutOfMemory::new(limited.clone(), move |shortage| {
            log.lock()
                .unwrap()
                .push((shortage.layout().size(), shortage.retries()));
            bytes(&limited, shortage.stream(), 1).unwrap();
            cache.lock().unwrap().pop().is_some()
        });
        let _kept = bytes(&allocator, &stream, 900)?;
        fails(ErrorKind::OutOfMemory, bytes(&allocator, &stream, 200));
        assert_eq!(*seen.lock().unwrap(), [(900, 0), (900, 1), (200, 0)]);
        Ok(())
    });
}

#[test]
fn alignment_is_raised_and_a_bad_one_refused() {
    on_gpu(|gpu| {
        let (aligned, stream) = (Aligned::new(pool(gpu), 8192)?, gpu.stream());
        let buffers = [bytes(&aligned, &stream, 1)?, bytes(&aligned, &stream, 1)?];
        assert!(buffers.iter().all(|buffer| buffer.as_raw() % 8192 == 0));
        fails(
            ErrorKind::Overflow,
            bytes(&aligned, &stream, isize::MAX as usize),
        );
        for alignment in [0, 3, usize::MAX] {
            fails(ErrorKind::Misaligned, Aligned::new(pool(gpu), alignment));
        }
        Ok(())
    });
}

#[test]
fn a_new_managed_block_is_prefetched_and_can_still_be_attached() {
    on_gpu_with(Capabilities::CONCURRENT_MANAGED_ACCESS, |gpu| {
        let (inner, stream) = (
            ManagedAllocator::new(&gpu.device, Attachment::Global)?,
            gpu.stream(),
        );
        let allocator = Aligned::new(Prefetching::new(inner, &gpu.device)?, 4096)?;
        let mut buffer = bytes(&allocator, &stream, 65_536)?;
        stream.synchronize()?;
        assert_eq!(
            managed::last_prefetch_location(&buffer)?,
            Some(Location::Device(0))
        );
        managed::attach(&mut buffer, Attachment::Stream, &stream)
    });
}

#[test]
fn a_prefetch_that_cannot_be_made_is_an_error_and_loses_nothing() {
    simulated(Profile::jetson(), |gpu, _| {
        let inner = ManagedAllocator::new(&gpu.device, Attachment::Global)?;
        fails(ErrorKind::Unsupported, Prefetching::new(inner, &gpu.device));
        Ok(())
    });
    simulated(Profile::default(), |gpu, _| {
        let counted = Counting::new(ManagedAllocator::new(&gpu.device, Attachment::Global)?);
        let allocator = Prefetching::new(counted.clone(), Location::Device(9))?;
        assert!(bytes(&allocator, &gpu.stream(), 64).is_err());
        assert_eq!(counted.statistics().blocks(), 0);
        Ok(())
    });
}

#[test]
fn the_recorder_writes_the_first_format() {
    on_gpu(|gpu| {
        let (text, stream) = (Text::default(), gpu.stream());
        let recorder = Recorder::new(Aligned::new(pool(gpu), 512)?, text.clone());
        let (first, second) = (
            bytes(&recorder, &stream, 4096)?,
            bytes(&recorder, &stream, 100)?,
        );
        drop((first, bytes(&recorder, &stream, 0)?));
        async_ops::free(bytes(&recorder, &stream, 8000)?, &stream)?;
        drop((second, recorder));
        assert_eq!(text.get(), crate::trace::VERSION_1);
        Ok(())
    });
}

#[test]
fn a_failed_write_is_reported_and_fails_no_allocation() {
    on_gpu(|gpu| {
        let recorder = Recorder::new(pool(gpu), io::Cursor::new([0; 4]));
        for _ in 0..2 {
            bytes(&recorder, &gpu.stream(), 64)?;
            fails(ErrorKind::Io, recorder.flush());
        }
        fails(
            ErrorKind::Io,
            Recorder::create(pool(gpu), "no-such-folder/out.trace"),
        );
        Ok(())
    });
}

#[test]
fn calls_that_the_inner_allocator_refuses_are_not_counted() {
    simulated(Profile::default(), |gpu, simulator| {
        let (text, stream) = (Text::default(), gpu.stream());
        let limited = Limited::new(DeviceAllocator::new(&gpu.device)?, MIB);
        let counted = Counting::new(OnOutOfMemory::new(limited.clone(), |_| unreachable!()));
        let tracker = LeakTracker::new(counted.clone());
        let recorder = Recorder::new(tracker.clone(), text.clone());
        let figures = || {
            recorder.flush().unwrap();
            let events = text.get().parse::<Trace>().unwrap().events().len();
            (
                limited.used(),
                counted.statistics().used(),
                tracker.live_blocks().len(),
                events,
            )
        };
        simulator.fail_call("cuMemAlloc", INVALID_VALUE);
        fails(ErrorKind::InvalidArgument, bytes(&recorder, &stream, 64));
        assert_eq!(figures(), (0, 0, 0, 0));

        let buffer = bytes(&recorder, &stream, 64)?;
        simulator.fail_call("cuMemFree", INVALID_VALUE);
        let buffer = buffer.free().unwrap_err().into_inner();
        // An invalid value would be tried again with the context current.
        simulator.fail_call("cuMemFreeAsync", UNKNOWN);
        let buffer = async_ops::free(buffer, &stream).unwrap_err().into_inner();
        assert_eq!(figures(), (64, 64, 1, 1));
        buffer.free()?;
        assert_eq!(figures(), (0, 0, 0, 2));
        Ok(())
    });
}

/// Tags its blocks, and insists on getting the tag back.
struct Tagging(DeviceAllocator);

// SAFETY: the blocks are the inner allocator's, whose tag is 0 for an alignment up to 256.
unsafe impl Allocator for Tagging {
    fn context(&self) -> &Context {
        self.0.context()
    }

    fn allocate(&self, layout: Layout, stream: &Stream) -> Result<Block> {
        Ok(self.0.allocate(layout, stream)?.with_tag(77))
    }

    unsafe fn deallocate(&self, _: Block, _: Pending) -> Result<()> {
        panic!("the stream was lost on the way");
    }

    unsafe fn deallocate_on(&self, block: Block, stream: &Stream) -> Result<()> {
        assert_eq!(block.tag(), 77);
        // SAFETY: the caller's promise.
        unsafe { self.0.deallocate_on(block.with_tag(0), stream) }
    }
}

#[test]
fn every_adaptor_passes_on_the_tag_and_the_freeing_stream() {
    simulated(Profile::default(), |gpu, simulator| {
        let inner = Prefetching::new(Tagging(DeviceAllocator::new(&gpu.device)?), &gpu.device)?;
        let inner = OnOutOfMemory::new(Limited::new(Aligned::new(inner, 256)?, MIB), |_| false);
        let stack = Recorder::new(LeakTracker::new(Counting::new(inner)), io::sink());
        let stream = gpu.stream();
        let buffer = bytes(&stack, &stream, 64)?;
        let calls = calls_of(simulator, || Ok(async_ops::free(buffer, &stream)?));
        assert!(calls.contains(&"cuMemFreeAsync"), "{calls:?}");
        stream.synchronize()
    });
}

#[test]
fn the_callback_is_not_called_during_a_capture() {
    on_gpu(|gpu| {
        let allocator = OnOutOfMemory::new(Limited::new(pool(gpu), 0), |_| unreachable!());
        let graph = gpu.stream().capture(|stream| {
            fails(
                ErrorKind::Capture,
                allocator.allocate(Layout::new::<u64>(), stream),
            );
            Ok(())
        });
        graph.map(drop)
    });
}
