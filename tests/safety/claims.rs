//! A step that fails must not leave its claim behind.

use crate::support::*;
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::{Buffer, Location, Managed};
use cudamem::sim::Profile;
use cudamem::{ErrorKind, Result, Stream};

const LEN: usize = 1 << 16;

fn discarded(stream: &Stream) -> Result<Buffer<u8, Managed>> {
    let mut pages = managed::alloc(stream, LEN, Attachment::Global)?;
    managed::discard_and_prefetch(&mut pages, Location::Host, stream)?;
    Ok(pages)
}

#[test]
fn a_write_whose_error_the_closure_ignores_gives_no_value() {
    for call in ["cuEventCreate", "cuEventRecord", "cuStreamWaitEvent"] {
        simulated(Profile::full(), |gpu, simulator| {
            let [first, second] = gpu.streams();
            let mut pages = discarded(&first)?;
            simulator.fail_call(call, OUT_OF_MEMORY);
            assert!(second.enqueue(|q| Ok(q.write(&mut pages).is_err()))?);
            fails(ErrorKind::Discarded, pages.read());
            Ok(())
        });
    }
}

#[test]
fn a_failed_write_takes_back_only_its_own_claim() {
    simulated(Profile::full(), |gpu, simulator| {
        let [first, second] = gpu.streams();
        let (mut failed, mut written) = (discarded(&first)?, discarded(&second)?);
        simulator.fail_call("cuStreamWaitEvent", OUT_OF_MEMORY);
        second.enqueue(|q| {
            q.write(&mut written)?;
            assert!(q.write(&mut failed).is_err());
            Ok(())
        })?;
        fails(ErrorKind::Discarded, failed.read());
        written.read().map(drop)
    });
}

#[test]
fn a_discard_batch_that_the_driver_fails_counts_as_done() {
    simulated(Profile::full(), |gpu, simulator| {
        let stream = gpu.stream();
        let mut pages = managed::from_slice(&stream, &[1_u8; 2 * LEN], Attachment::Global)?;
        let call = "cuMemDiscardAndPrefetchBatchAsync";
        simulator.fail_call(call, INVALID_VALUE);
        let halves = pages.view_mut().chunks(LEN)?;
        let batch = halves.map(|half| (half, Location::Host));
        assert!(managed::discard_and_prefetch_batch(batch, &stream).is_err());
        fails(ErrorKind::Discarded, pages.slice(..LEN).read());
        fails(ErrorKind::Discarded, pages.slice(LEN..).read());
        Ok(())
    });
}

#[test]
fn a_discard_batch_that_is_refused_before_the_driver_loses_nothing() {
    simulated(Profile::full(), |gpu, _| {
        let stream = gpu.stream();
        let mut pages = managed::from_slice(&stream, &[1_u8; 2 * LEN], Attachment::Global)?;
        let (front, back) = pages.view_mut().split_at(LEN);
        let batch = [(front, Location::Host), (back, Location::Device(99))];
        assert!(managed::discard_and_prefetch_batch(batch, &stream).is_err());
        assert!(pages.read()? == [1; 2 * LEN]);
        Ok(())
    });
}
