//! Lists of blocks: as views, in copies, and as kernel arguments.

use crate::support::*;
use cudamem::launch::{Arg, Shape};
use cudamem::memory::{device, pinned};
use cudamem::sim::{FaultKind, Profile};
use cudamem::{Error, ErrorKind};

#[track_caller]
fn assert_names(error: Error, names: &[&str]) {
    let message = error.to_string();
    assert!(names.iter().all(|name| message.contains(name)), "{message}");
}

#[test]
fn the_blocks_of_one_buffer_go_to_different_threads() {
    on_gpu(|gpu| {
        let stream = gpu.stream();
        let mut cache = device::zeros::<u8>(&stream, 8)?;
        let blocks = cache.view_mut().blocks([6..8, 0..1, 3..3, 1..3])?;
        std::thread::scope(|scope| {
            for (block, value) in blocks.into_iter().zip(1..) {
                scope.spawn(move || gpu.stream().fill(block, value).unwrap());
            }
        });
        assert_eq!(stream.to_vec(&cache)?, [2, 4, 4, 0, 0, 0, 1, 1]);
        Ok(())
    });
}

#[test]
fn blocks_are_copied_between_buffers_and_within_one_on_old_drivers_too() {
    let check = |gpu: &Gpu| {
        let [first, second] = gpu.streams();
        let mut cache = device::from_slice(&first, &[0_u16, 1, 2, 3, 4, 5, 6, 7])?;
        let mut swap = pinned::alloc::<u16>(&first, 4)?;
        first.copy_blocks(
            &mut swap,
            &cache,
            [(2..4, 0..2), (1..1, 8..8), (0..2, 6..8)],
        )?;
        second.copy_within(&mut cache, [(0..2, 3..5), (6..8, 3..5), (5..6, 4..5)])?;
        second.copy_within(&mut cache, [])?;
        assert_eq!(swap.read()?, [6, 7, 0, 1]);
        assert_eq!(first.to_vec(&cache)?, [3, 4, 2, 3, 4, 4, 3, 4]);
        Ok(())
    };
    on_gpu(check);
    simulated(Profile::default().driver_version(11, 0), |gpu, _| {
        check(gpu)
    });
}

#[test]
fn a_long_list_is_copied_whole() {
    on_gpu(|gpu| {
        let (stream, count) = (gpu.stream(), if is_slow(gpu) { 2_000 } else { 20_000 });
        let values = ramp(2 * count);
        let from = device::from_slice(&stream, &values)?;
        let mut to = device::zeros::<f32>(&stream, count)?;
        let reversed = (0..count).map(|at| (count - 1 - at..count - at, 2 * at..2 * at + 1));
        stream.copy_blocks(&mut to, &from, reversed)?;
        assert!(
            stream
                .to_vec(&to)?
                .iter()
                .rev()
                .eq(values.iter().step_by(2))
        );
        Ok(())
    });
}

#[test]
fn bad_blocks_are_named_and_nothing_is_queued() {
    use ErrorKind::{InvalidArgument, LengthMismatch, OutOfBounds};
    simulated(Profile::default(), |gpu, simulator| {
        let stream = gpu.stream();
        let (mut to, from) = (
            device::alloc::<u8>(&stream, 16)?,
            device::alloc(&stream, 8)?,
        );
        simulator.clear_calls();
        let views = to.view_mut().blocks([8..12, 0..4, 11..13]);
        assert_names(
            fails(InvalidArgument, views),
            &["block 0 (8..12)", "block 2 (11..13)"],
        );
        let views = to.view_mut().blocks([0..4, 12..17]);
        assert_names(fails(OutOfBounds, views), &["block 1", "17"]);
        let copied = stream.copy_blocks(&mut to, &from, [(0..4, 0..4), (3..7, 4..8)]);
        assert_names(fails(InvalidArgument, copied), &["0..4", "3..7"]);
        let copied = stream.copy_blocks(&mut to, &from, [(0..4, 0..4), (4..8, 6..10)]);
        assert_names(fails(OutOfBounds, copied), &["source of block 1"]);
        let copied = stream.copy_blocks(&mut to, &from, [(0..4, 0..4), (4..8, 0..3)]);
        assert_names(fails(LengthMismatch, copied), &["block 1"]);
        let copied = stream.copy_within(&mut to, [(0..2, 8..10), (4..6, 1..3)]);
        let both = ["destination of block 0", "source of block 1"];
        assert_names(fails(InvalidArgument, copied), &both);
        let argument = Arg::write_blocks(&mut to, [0..9, 8..9]);
        assert_names(fails(InvalidArgument, argument), &["0..9", "8..9"]);
        let argument = Arg::read_and_write_blocks(&mut to, [0..2, 1..5], [9..10, 4..6]);
        assert_names(fails(InvalidArgument, argument), &["read block 1", "4..6"]);
        fails(
            OutOfBounds,
            Arg::read_blocks(&from, [0..1, usize::MAX - 1..usize::MAX]),
        );
        assert_eq!(simulator.calls(), [""; 0]);
        Ok(())
    });
}

#[test]
fn a_kernel_is_ordered_only_with_work_on_its_blocks() {
    on_gpu(|gpu| {
        let [held, free] = gpu.streams();
        let mut cache = device::from_slice(&free, &[1.0_f32; 12])?;
        let input = device::from_slice(&free, &ramp(4))?;
        free.synchronize()?;
        let gate = Gate::on(gpu, &held)?;
        held.fill(cache.slice_mut(4..8), 5.0)?;
        let args = [
            Arg::write_blocks(&mut cache, [0..4, 8..12])?,
            Arg::read_blocks(&input, [0..2, 1..4])?,
            Arg::bytes(&2.0_f32.to_ne_bytes()),
            Arg::value(4_u64),
        ];
        // SAFETY: these are the kernel's parameters, and it uses the first four elements of each view.
        unsafe { free.launch(&gpu.kernels.scale, Shape::linear(4), &args) }?;
        drop(args);
        assert_eq!(free.to_vec(cache.slice(..4))?, [2.0, 4.0, 6.0, 8.0]);
        assert!(!held.is_done()?);
        let rest = gate.opening_during(|| free.to_vec(cache.slice(3..9)))?;
        assert_eq!(rest, [8.0, 5.0, 5.0, 5.0, 5.0, 1.0]);
        Ok(())
    });
}

#[test]
fn the_simulator_can_report_a_kernel_that_leaves_its_blocks() {
    let simulator = simulated_unchecked(Profile::default(), |gpu, simulator| {
        simulator.check_kernel_arguments();
        let stream = gpu.stream();
        let (mut cache, input) = (
            device::zeros::<f32>(&stream, 8)?,
            device::zeros::<f32>(&stream, 8)?,
        );
        let args = [
            Arg::write_blocks(&mut cache, [0..3, 4..8])?,
            Arg::read(&input),
            Arg::value(1.0_f32),
            Arg::value(8_u64),
        ];
        // SAFETY: both buffers have eight elements, and no other stream uses the one that is left out.
        unsafe { stream.launch(&gpu.kernels.scale, Shape::linear(8), &args) }?;
        stream.synchronize()
    });
    let faults = simulator.faults();
    assert_eq!(
        Vec::from_iter(faults.iter().map(|fault| fault.kind())),
        [FaultKind::Undeclared]
    );
    assert!(
        faults[0].to_string().contains("writes 4 bytes"),
        "{faults:?}"
    );
}
