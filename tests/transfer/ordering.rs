//! Order with other work, and several callers at once.

use crate::rig::*;
use crate::support::*;
use cudamem::memory::device;
use cudamem::transfer::Transfer;
use cudamem::{ErrorKind, Result, Stream};
use std::sync::Barrier;

/// Takes fresh bytes through every entry point.
fn use_every_call(
    transfer: &Transfer,
    stream: &Stream,
    buffer: &mut cudamem::memory::Buffer<u8>,
    seed: u64,
) -> Result<()> {
    let len = buffer.len();
    let source = noise(len, seed);
    transfer.upload(stream, &mut *buffer, &source)?;
    assert_same(&transfer.to_vec(stream, &*buffer)?, &source);

    let (source, mut target) = (noise(len, seed + 1000), vec![0; len]);
    transfer.upload_from(stream, &mut *buffer, &source[..], drop)?;
    transfer.download_to(stream, &mut target[..], &*buffer, drop)?;
    assert_same(&target, &source);

    let source = noise(len, seed + 2000);
    transfer.upload_file(stream, &mut *buffer, &file_with(&source), 0, drop)?;
    transfer.gather(
        stream,
        (0..).step_by(777).zip(target.chunks_mut(777)),
        &*buffer,
    )?;
    assert_same(&target, &source);

    let source = noise(len, seed + 3000);
    transfer.scatter(
        stream,
        &mut *buffer,
        (0..).step_by(777).zip(source.chunks(777)),
    )?;
    transfer.download(stream, &mut target, &*buffer)?;
    assert_same(&target, &source);
    Ok(())
}

#[test]
fn the_source_is_free_on_return_and_other_streams_wait() {
    on_gpu(|gpu| {
        let ([first, second], transfer) = (gpu.streams(), small(gpu)?);
        let (mut source, mut buffer) = (noise(6 * SLOT, 1), blank(&first, 6 * SLOT)?);
        load_kernel(gpu, &transfer)?;
        let gate = Gate::on(gpu, &first)?;
        let (front, back) = source.split_at(3 * SLOT);
        transfer.upload(&first, buffer.slice_mut(..3 * SLOT), front)?;
        let pieces = (3 * SLOT..).step_by(1000).zip(back.chunks(1000));
        transfer.scatter(&first, &mut buffer, pieces)?;
        source.fill(0);
        let arrived = gate.opening_during(|| transfer.to_vec(&second, &buffer))?;
        assert_same(&arrived, &noise(6 * SLOT, 1));
        Ok(())
    });
}

#[test]
fn an_upload_waits_for_earlier_readers_and_a_gather_for_earlier_writers() {
    on_gpu(|gpu| {
        let ([slow, fast], transfer) = (gpu.streams(), small(gpu)?);
        let (old, new) = (ramp(5 * SLOT), vec![-1.0; 5 * SLOT]);
        let mut input = device::alloc(&slow, old.len())?;
        let mut output = device::alloc(&slow, old.len())?;
        slow.upload(&mut input, &old)?;
        gpu.kernels.scale(&slow, &mut output, &input, 0.0)?;
        let gate = Gate::on(gpu, &slow)?;
        gpu.kernels.scale(&slow, &mut output, &input, 2.0)?;
        gate.opening_during(|| transfer.upload(&fast, &mut input, &new))?;
        let (mut first, mut last) = ([0.0], [0.0]);
        let pieces = [(0, &mut first[..]), (old.len() - 1, &mut last)];
        transfer.gather(&fast, pieces, &output)?;
        assert_eq!((first, last), ([2.0], [2.0 * old.len() as f32]));
        assert_eq!(fast.to_vec(&input)?, new);
        Ok(())
    });
}

#[test]
fn stalled_streams_do_not_hold_up_another() {
    on_gpu(|gpu| {
        let (streams, transfer) = (gpu.streams::<3>(), small(gpu)?);
        let (source, free) = (noise(2 * SLOT, 2), &streams[2]);
        let mut stalled = [blank(free, 2 * SLOT)?, blank(free, 2 * SLOT)?];
        let mut buffer = blank(free, 10 * SLOT + 1)?;
        let gate = Gate::new(gpu)?;
        for (stream, buffer) in streams.iter().zip(&mut stalled) {
            gate.hold(stream)?;
            transfer.upload(stream, buffer, &source)?;
        }
        use_every_call(&transfer, free, &mut buffer, 3)?;
        assert!(!streams[0].is_done()? && !streams[1].is_done()?);
        gate.open();
        for buffer in &stalled {
            assert_same(&free.to_vec(buffer)?, &source);
        }
        Ok(())
    });
}

#[test]
fn many_threads_use_one_transfer_at_once() {
    on_gpu(|gpu| {
        let (transfer, start) = (&small(gpu)?, &Barrier::new(4));
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    let stream = gpu.stream();
                    let mut buffer = blank(&stream, 30 * SLOT + thread).unwrap();
                    start.wait();
                    for round in 0..4 {
                        let seed = 10 * thread as u64 + round;
                        use_every_call(transfer, &stream, &mut buffer, seed).unwrap();
                    }
                });
            }
        });
        Ok(())
    });
}

#[test]
fn callbacks_may_use_the_same_transfer() {
    fn nest(transfer: &Transfer, stream: &Stream, depth: u64) -> Result<()> {
        let (source, mut buffer) = (noise(2 * SLOT, depth), blank(stream, 2 * SLOT)?);
        if depth == 0 {
            return use_every_call(transfer, stream, &mut buffer, 7);
        }
        let again = |_| nest(transfer, stream, depth - 1).unwrap();
        transfer.upload_file(stream, &mut buffer, &file_with(&source), 0, again)?;
        assert_same(&stream.to_vec(&buffer)?, &source);
        Ok(())
    }
    on_gpu(|gpu| nest(&small(gpu)?, &gpu.stream(), 3));
}

#[test]
fn the_default_streams_work() {
    on_gpu(|gpu| {
        let (context, transfer) = (gpu.device.primary_context()?, small(gpu)?);
        let mut buffer = blank(&gpu.stream(), 10 * SLOT + 1)?;
        use_every_call(&transfer, &*context.legacy_stream()?, &mut buffer, 4)?;
        let own = context.per_thread_stream()?;
        use_every_call(&transfer, &own, &mut buffer, 5)?;

        let stream: &Stream = &own;
        let elsewhere = std::thread::scope(|scope| {
            scope
                .spawn(|| transfer.to_vec(stream, &buffer))
                .join()
                .unwrap()
        });
        fails(ErrorKind::WrongThread, elsewhere);
        Ok(())
    });
}

#[test]
fn a_capturing_stream_is_refused_and_other_streams_go_on() {
    on_gpu(|gpu| {
        let ([stream, other], transfer) = (gpu.streams(), small(gpu)?);
        let (mut buffer, mut beside) = (blank(&stream, 3 * SLOT)?, blank(&other, 3 * SLOT)?);
        let (mut host, usual) = (
            noise(3 * SLOT, 6),
            cudamem::transfer::Transfer::new(&stream)?,
        );
        let graph = stream.capture(|captured| {
            for outcome in [
                transfer.upload(captured, &mut buffer, &host),
                usual.upload(captured, buffer.slice_mut(..4), &[1; 4]),
                transfer.scatter(captured, &mut buffer, [(0, &[1][..])]),
                transfer.download(captured, &mut host, &buffer),
                transfer.upload_from(captured, &mut buffer, &host[..], drop),
                transfer.upload_file(captured, &mut buffer, &file_with(&host), 0, drop),
                transfer.download_to(captured, std::io::sink(), &buffer, drop),
                transfer.scatter(captured, &mut buffer, [(0, &[1][..]), (2, &[1])]),
                transfer.gather(captured, (0..2).zip(host.chunks_mut(9)), &buffer),
            ] {
                fails(ErrorKind::Capture, outcome);
            }
            use_every_call(&transfer, &other, &mut beside, 8)?;
            captured.fill(&mut buffer, 1)
        });
        graph.map(drop)
    });
}
