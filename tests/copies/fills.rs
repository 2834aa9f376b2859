//! Fills of rows with gaps between them.

use crate::support::*;
use bytemuck::Pod;
use cudamem::memory::{Buffer, Kind, device, fill, managed, pinned};
use cudamem::{Capabilities, ErrorKind, Result, Stream, sim::Profile};

const BYTES: usize = 2048;

fn check<T: Pod, K: Kind>(stream: &Stream, bytes: &mut Buffer<u8, K>, value: T) -> Result<()> {
    let (size, start) = (size_of::<T>(), align_of::<T>());
    for (width, height, gap) in [(3, 7, 1), (7, 3, 4), (5, 5, 0), (4, 1, 1), (1, 6, 3)] {
        let pitch = width * size + gap * align_of::<T>();
        let mut expected = vec![0xEE; BYTES];
        for (x, y) in (0..width * height).map(|index| (index % width, index / width)) {
            expected[start + y * pitch + x * size..][..size]
                .copy_from_slice(bytemuck::bytes_of(&value));
        }
        for queued in [true, false] {
            stream.fill(&mut *bytes, 0xEE)?;
            let rows = bytes
                .slice_mut(start..start + 96 * size)
                .cast::<T>()?
                .pitched(width, height, pitch)?;
            if queued {
                stream.fill_2d(rows, value)?
            } else {
                fill::fill_2d(rows, value)?
            }
            assert!(
                stream.to_vec(&*bytes)? == expected,
                "{width} by {height} of {size} bytes, pitch {pitch}"
            );
        }
    }
    Ok(())
}

fn check_values<K: Kind>(stream: &Stream, mut bytes: Buffer<u8, K>) -> Result<()> {
    check(stream, &mut bytes, 7_u8)?;
    check(stream, &mut bytes, 0x0102_u16)?;
    check(stream, &mut bytes, 1.5_f32)?;
    check(stream, &mut bytes, 0.1_f64)?;
    check(stream, &mut bytes, [1_u8, 2, 3])?;
    check(stream, &mut bytes, [1_u8, 2, 3, 4])?;
    check(stream, &mut bytes, [1_u16, 2, 3, 4, 5])
}

#[test]
fn any_value_fills_the_rows_and_leaves_the_gaps() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        check_values(&stream, device::alloc(&stream, BYTES)?)?;
        check_values(&stream, pinned::alloc(&stream, BYTES)?)?;
        check_values(
            &stream,
            managed::alloc(&stream, BYTES, managed::Attachment::Global)?,
        )
    });
}

#[test]
fn a_repeated_word_takes_one_call_and_an_empty_fill_none() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        let mut image = device::alloc_pitched::<f64>(&stream, 100, 1024)?;
        let calls = calls_of(simulator, || {
            stream.fill_2d(image.view_mut().window(..0, ..)?, 0.1)?;
            fill::fill_2d(image.view_mut().window(.., 5..5)?, 0.1)
        });
        assert_eq!(calls, [""; 0]);
        stream.fill_2d(&mut image, 0.0)?;
        assert_eq!(simulator.call_count("cuMemsetD2D32Async"), 1);
        stream.fill_2d(&mut image, 0.1)?;
        assert_eq!(simulator.call_count("cuMemcpy2DAsync"), 10);
        Ok(())
    });
}

#[test]
fn rows_with_gaps_do_not_rewrite_discarded_memory() {
    on_gpu_with(Capabilities::MANAGED_BATCHES, |gpu| {
        let stream = gpu.stream();
        let mut data = managed::alloc::<u8>(&stream, 8192, managed::Attachment::Global)?;
        managed::discard_and_prefetch(&mut data, &gpu.device, &stream)?;
        fails(
            ErrorKind::Discarded,
            stream.fill_2d(data.view_mut().pitched(2, 2, 8190)?, 1),
        );
        fails(
            ErrorKind::Discarded,
            stream.copy_2d(data.view_mut().pitched(2, 2, 8190)?, &[1; 4]),
        );
        fails(ErrorKind::Discarded, data.read());
        stream.fill_2d(data.slice_mut(..4096).pitched(2048, 2, 2048)?, 1)?;
        stream.copy_2d(data.slice_mut(4096..).pitched(2048, 2, 2048)?, &[1; 4096])?;
        assert_eq!(data.read()?, [1; 8192]);
        Ok(())
    });
}
