//! Uploads and downloads of slices.

use crate::rig::*;
use crate::support::*;
use cudamem::memory::{device, managed, pinned};
use cudamem::sim::Profile;
use cudamem::transfer::{Transfer, TransferOptions};
use cudamem::{Capabilities, ErrorKind, Result};

/// Each direction is checked against the driver's own path, with the bytes around the copy.
fn check_every_byte(gpu: &Gpu, transfer: &Transfer, cases: u32, unit: usize, units: usize) {
    let stream = gpu.stream();
    let pool = noise(unit * units + 400, 1);
    let values = (sizes_around(unit, units), 0..130_usize, 0..130_usize);
    for_all(cases, values, |(len, on_host, on_device)| -> Result<()> {
        let (source, place) = (&pool[on_host..][..len], on_device..on_device + len);
        let mut buffer = blank(&stream, len + 200)?;
        transfer.upload(&stream, buffer.slice_mut(place.clone()), source)?;
        let mut expected = vec![BLANK; len + 200];
        expected[place.clone()].copy_from_slice(source);
        assert_same(&stream.to_vec(&buffer)?, &expected);

        let mut target = vec![BLANK; len + 200];
        transfer.download(
            &stream,
            &mut target[on_host..][..len],
            buffer.slice(place.clone()),
        )?;
        let mut expected = vec![BLANK; len + 200];
        expected[on_host..][..len].copy_from_slice(source);
        assert_same(&target, &expected);
        assert_same(&transfer.to_vec(&stream, buffer.slice(place))?, source);
        Ok(())
    });
}

#[test]
fn every_byte_is_right_at_any_size_and_offset() {
    on_gpu(|gpu| {
        for (threads, slot) in [(1, SLOT), (2, 3 * SLOT), (5, SLOT), (4, 25 * SLOT)] {
            check_every_byte(gpu, &staging(gpu, threads, 16 * slot)?, 48, slot, 20);
        }
        Ok(())
    });
}

#[test]
fn every_byte_is_right_with_the_default_options() {
    on_gpu(|gpu| {
        let transfer = Transfer::new(&gpu.device)?;
        check_every_byte(gpu, &transfer, 24, 256 * KIB, 24);
        let cases = if gpu.driver.is_simulated() { 2 } else { 8 };
        check_every_byte(gpu, &transfer, cases, 4 * MIB, 20);
        Ok(())
    });
}

/// Where the processor has a choice, the second upload of a size is staged with other stores.
#[test]
fn long_uploads_are_right_each_time() {
    const LEN: usize = 32 * MIB + 77;
    on_gpu(|gpu| {
        let (stream, transfer) = (gpu.stream(), Transfer::new(&gpu.device)?);
        let source = Vec::from_iter(1..=251_u8).repeat(LEN / 250);
        let mut buffer = device::alloc::<u8>(&stream, LEN)?;
        for start in [1, 2] {
            let source = &source[start..][..LEN];
            transfer.upload(&stream, &mut buffer, source)?;
            assert!(stream.to_vec(&buffer)? == source);
        }
        Ok(())
    });
}

#[test]
fn more_than_four_gib_move_in_one_call() {
    on_gpu(|gpu| {
        if gpu.driver.is_simulated() {
            skip("on the simulator this would take 8 GiB of host memory; it runs on a GPU");
            return Ok(());
        }
        let (stream, transfer) = (gpu.stream(), Transfer::new(&gpu.device)?);
        // The period does not divide 4 GiB, so an offset that wraps gives wrong bytes.
        let period = noise(MIB + 7, 2);
        let source = period.repeat(4200);
        let mut buffer = blank(&stream, source.len())?;
        transfer.upload(&stream, &mut buffer, &source)?;
        let last = source.len() - period.len();
        assert_same(&stream.to_vec(buffer.slice(last..))?, &period);
        assert_same(&transfer.to_vec(&stream, &buffer)?, &source);

        transfer.scatter(&stream, &mut buffer, [(last, &[1, 2][..]), (5, &[3])])?;
        assert_eq!(
            stream.to_vec(buffer.slice(last..last + 3))?,
            [1, 2, period[2]]
        );
        let (mut far, mut near) = ([0; 2], [0]);
        transfer.gather(&stream, [(last, &mut far[..]), (5, &mut near)], &buffer)?;
        assert_eq!((far, near), ([1, 2], [3]));
        Ok(())
    });
}

#[test]
fn elements_may_straddle_chunks() {
    on_gpu(|gpu| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let values: Vec<[u32; 3]> = (0..5000).map(|i| [i, !i, 7 * i]).collect();
        let mut buffer = device::alloc(&stream, values.len())?;
        transfer.upload(&stream, &mut buffer, &values)?;
        assert_eq!(stream.to_vec(&buffer)?, values);
        assert_eq!(transfer.to_vec(&stream, &buffer)?, values);
        Ok(())
    });
}

#[test]
fn pinned_and_managed_views_work_too() {
    on_gpu_with(Capabilities::MANAGED_MEMORY, |gpu| {
        let (stream, transfer, source) = (gpu.stream(), small(gpu)?, noise(11 * SLOT + 1, 3));
        let mut on_host = pinned::alloc(&stream, source.len())?;
        transfer.upload(&stream, &mut on_host, &source)?;
        assert_same(on_host.read()?, &source);
        assert_same(&transfer.to_vec(&stream, &on_host)?, &source);
        let mut roaming = managed::alloc(&stream, source.len(), managed::Attachment::Global)?;
        transfer.upload(&stream, &mut roaming, &source)?;
        assert_same(roaming.read()?, &source);
        assert_same(&transfer.to_vec(&stream, &roaming)?, &source);
        Ok(())
    });
}

#[test]
fn a_slice_of_pinned_memory_is_free_on_return_too() {
    on_gpu(|gpu| {
        let (stream, transfer, source) = (gpu.stream(), small(gpu)?, noise(3 * SLOT, 6));
        let mut host = pinned::from_slice(&stream, &source)?;
        let mut buffer = blank(&stream, source.len())?;
        let gate = Gate::on(gpu, &stream)?;
        gate.opening_during(|| -> Result<()> {
            transfer.upload(&stream, &mut buffer, host.read()?)?;
            host.write().map(|bytes| bytes.fill(0))
        })?;
        transfer.download(&stream, host.write()?, &buffer)?;
        assert_same(host.read()?, &source);
        Ok(())
    });
}

#[test]
fn empty_copies_make_no_driver_call() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let mut empty = device::alloc::<f32>(&stream, 0)?;
        let mut sizeless = device::alloc::<()>(&stream, 9)?;
        let calls = calls_of(simulator, || {
            transfer.upload(&stream, &mut empty, &[])?;
            transfer.download(&stream, &mut [], &empty)?;
            transfer.upload(&stream, &mut sizeless, &[(); 9])?;
            assert_eq!(transfer.to_vec(&stream, &sizeless)?.len(), 9);
            transfer.upload_from(&stream, &mut empty, std::io::empty(), drop)?;
            transfer.upload_file(&stream, &mut empty, &file_with(&[]), 0, drop)?;
            transfer.download_to(&stream, std::io::sink(), &empty, drop)?;
            transfer.scatter(&stream, &mut empty, [(0, &[][..]), (0, &[])])?;
            transfer.scatter(&stream, &mut sizeless, [(0, &[(); 2][..]), (4, &[()])])?;
            Ok(transfer.gather(&stream, [], &empty)?)
        });
        assert_eq!(calls, [""; 0]);
        Ok(())
    });
}

#[test]
fn the_driver_keeps_the_copies_at_which_it_is_faster() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        let with_threads =
            |count| Transfer::with_options(&stream, &TransferOptions::new().threads(count));
        let (alone, many) = (with_threads(1)?, with_threads(8)?);
        let (source, mut buffer) = (noise(16 * MIB, 4), blank(&stream, 16 * MIB)?);
        let mut copies = |transfer: &Transfer, source: &[u8]| {
            let place = buffer.slice_mut(..source.len());
            calls_of(simulator, || Ok(transfer.upload(&stream, place, source)?));
            simulator.call_count("cuMemcpyHtoDAsync")
        };
        assert!(copies(&many, &source) > 1);
        assert_eq!(copies(&alone, &source), 1);
        let already_pinned = pinned::from_slice(&stream, &source)?;
        assert_eq!(copies(&many, already_pinned.read()?), 1);

        let ours = calls_of(simulator, || {
            Ok(many.upload(&stream, buffer.slice_mut(..KIB), &source[..KIB])?)
        });
        let plain = calls_of(simulator, || {
            stream.upload(buffer.slice_mut(..KIB), &source[..KIB])
        });
        assert_eq!(ours, plain);
        Ok(())
    });
}

#[test]
fn staging_is_bounded_whatever_the_size_of_the_copy() {
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        assert_eq!(Transfer::new(&stream)?.staging_bytes(), 64 * MIB);
        let (source, mut buffer) = (noise(MIB, 5), blank(&stream, MIB)?);
        let before = simulator.allocated_bytes();
        let transfer = staging(gpu, 2, 200_000)?;
        assert_eq!(
            (transfer.threads(), transfer.staging_bytes()),
            (2, 192 * KIB)
        );
        transfer.upload(&stream, &mut buffer, &source)?;
        assert_eq!(simulator.allocated_bytes() - before, 192 * KIB);
        Ok(())
    });
}

#[test]
fn bad_options_and_arguments_are_refused() {
    on_gpu(|gpu| {
        for (threads, bytes) in [
            (0, MIB),
            (usize::MAX, MIB),
            (2, 64 * KIB - 1),
            (2, usize::MAX),
        ] {
            fails(ErrorKind::InvalidArgument, staging(gpu, threads, bytes));
        }
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let mut buffer = blank(&stream, 10)?;
        fails(
            ErrorKind::LengthMismatch,
            transfer.upload(&stream, &mut buffer, &[0; 9]),
        );
        fails(
            ErrorKind::LengthMismatch,
            transfer.download(&stream, &mut [0; 11], &buffer),
        );
        let elsewhere = gpu.device.create_context()?.stream()?;
        fails(
            ErrorKind::InvalidArgument,
            transfer.upload(&elsewhere, &mut buffer, &[0; 10]),
        );
        assert_eq!(stream.to_vec(&buffer)?, [BLANK; 10]);
        Ok(())
    });
}
