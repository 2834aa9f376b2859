//! Uploads of a vector that the caller gives up.

use crate::rig::*;
use crate::support::*;
use cudamem::ErrorKind;
use cudamem::sim::Profile;

#[test]
fn a_vector_of_any_size_arrives_whole() {
    on_gpu(|gpu| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        for len in [0, 1, 64 * KIB + 1, 4 * MIB, 9 * MIB + 3] {
            let (bytes, mut to) = (noise(len, 1), blank(&stream, len)?);
            transfer.upload_vec(&stream, &mut to, bytes.clone())?;
            assert_same(&gpu.stream().to_vec(&to)?, &bytes);
        }
        Ok(())
    });
}

#[test]
fn uploads_return_while_their_stream_is_held_up_and_hold_up_no_other() {
    on_gpu(|gpu| {
        let ([held, free], transfer, len) = (gpu.streams(), small(gpu)?, 5 * MIB);
        let (mut first, mut second) = (blank(&held, 3 * len)?, blank(&free, len)?);
        let gate = Gate::on(gpu, &held)?;
        for (to, seed) in first.view_mut().chunks(len)?.zip(0..) {
            transfer.upload_vec(&held, to, noise(len, seed))?;
        }
        transfer.upload_vec(&free, &mut second, noise(len, 9))?;
        assert_same(&free.to_vec(&second)?, &noise(len, 9));
        assert!(!held.is_done()?);
        gate.open();
        let all = [0, 1, 2].map(|seed| noise(len, seed)).concat();
        assert_same(&free.to_vec(&first)?, &all);
        Ok(())
    });
}

#[test]
fn an_error_gives_the_vector_back() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let (mut to, bytes) = (blank(&stream, 9 * MIB)?, noise(9 * MIB, 2));
        let refused = transfer
            .upload_vec(&stream, &mut to, vec![1, 2])
            .unwrap_err();
        assert_eq!(refused.error().kind(), ErrorKind::LengthMismatch);
        assert_eq!(refused.into_inner(), [1, 2]);
        simulator.fail_call("cuLaunchHostFunc", OUT_OF_MEMORY);
        let failed = transfer
            .upload_vec(&stream, &mut to, bytes.clone())
            .unwrap_err();
        transfer.upload_vec(&stream, &mut to, failed.into_inner())?;
        assert_same(&stream.to_vec(&to)?, &bytes);
        Ok(())
    });
}

#[test]
fn repeated_uploads_reuse_their_pinned_memory() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let mut to = blank(&stream, KIB)?;
        transfer.upload_vec(&stream, &mut to, noise(KIB, 0))?;
        let held = simulator.allocated_bytes();
        (1..50).try_for_each(|seed| transfer.upload_vec(&stream, &mut to, noise(KIB, seed)))?;
        assert_eq!(simulator.allocated_bytes(), held);
        assert_same(&stream.to_vec(&to)?, &noise(KIB, 49));
        Ok(())
    });
}
