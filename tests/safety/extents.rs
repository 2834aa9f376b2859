//! What is tracked must be what the driver gets, also for a window with nothing in it.

use crate::support::*;
use cudamem::ErrorKind;
use cudamem::memory::copy::{Batch, Destination, Source};
use cudamem::memory::{device, pinned};
use std::ops::Range;

/// Columns, rows and layers of a row of 16 elements, with one axis empty.
const EMPTY: [[Range<usize>; 3]; 5] = [
    [0..0, 0..1, 0..1],
    [0..16, 0..0, 0..1],
    [0..16, 1..1, 0..1],
    [0..16, 0..1, 0..0],
    [0..16, 0..1, 1..1],
];

#[test]
fn an_empty_window_of_a_linear_view_is_never_written() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let image = device::from_slice(&stream, &[7_u32; 16])?;
        let mut host = pinned::alloc::<u32>(&stream, 16)?;
        for [columns, rows, layers] in EMPTY {
            for is_3d in [false, true] {
                let to = Destination::from(&mut host);
                let to = to.window(columns.clone(), rows.clone(), layers.clone())?;
                let from = image.view().pitched(4, 4, 16)?;
                let copied = match is_3d {
                    false => stream.copy_2d(to, from),
                    true => stream.copy_3d(to, from),
                };
                fails(ErrorKind::LengthMismatch, copied);
            }
        }
        stream.synchronize()?;
        assert_eq!(host.read()?, [0; 16]);
        Ok(())
    });
}

#[test]
fn an_empty_window_of_a_slice_or_a_source_is_never_copied() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut image = device::from_slice(&stream, &[7_u32; 16])?;
        let (mut plain, row) = ([1_u32; 16], device::from_slice(&stream, &[2_u32; 16])?);
        for [columns, rows, layers] in EMPTY {
            let to = Destination::from(&mut plain);
            let to = to.window(columns.clone(), rows.clone(), layers.clone())?;
            let copied = stream.copy_2d(to, image.view().pitched(4, 4, 16)?);
            fails(ErrorKind::LengthMismatch, copied);
            let from = Source::from(&row).window(columns, rows, layers)?;
            let copied = stream.copy_2d(image.view_mut().pitched(4, 4, 16)?, from);
            fails(ErrorKind::LengthMismatch, copied);
        }
        assert_eq!((plain, stream.to_vec(&image)?), ([1; 16], vec![7; 16]));
        Ok(())
    });
}

#[test]
fn two_empty_windows_copy_nothing() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let image = device::from_slice(&stream, &[7_u32; 16])?;
        let mut host = pinned::alloc::<u32>(&stream, 16)?;
        for [columns, rows, layers] in EMPTY {
            let from = Source::from(&image);
            let from = from.window(columns.clone(), rows.clone(), layers.clone())?;
            stream.copy_3d(
                Destination::from(&mut host).window(columns, rows, layers)?,
                from,
            )?;
        }
        stream.synchronize()?;
        assert_eq!(host.read()?, [0; 16]);
        Ok(())
    });
}

#[test]
fn a_batch_refuses_an_empty_window_for_a_full_one() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let image = device::from_slice(&stream, &[7_u32; 16])?;
        let mut host = pinned::alloc::<u32>(&stream, 16)?;
        for [columns, rows, layers] in EMPTY {
            let to = Destination::from(&mut host).window(columns, rows, layers)?;
            fails(ErrorKind::LengthMismatch, Batch::new().push(to, &image));
        }
        Ok(())
    });
}
