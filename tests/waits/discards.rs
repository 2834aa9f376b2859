//! Discarded bytes stay unreadable until they are sure to have a value.

use crate::on_full;
use crate::support::{MIB, fails};
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::{Block, Foreign, Managed};
use cudamem::{Error, ErrorKind};

#[test]
fn memory_that_will_be_used_again_is_zeroed_after_its_discard_has_run() {
    for gives_up in [false, true] {
        on_full(|gpu, _| {
            let stream = gpu.stream();
            let owner = managed::from_slice(&gpu.device, &vec![1_u8; MIB], Attachment::Global)?;
            let block = Block::new(owner.as_raw(), MIB).with_host_ptr(owner.view().as_host_ptr());
            // SAFETY: the owner has no work, and is not used until the loan has ended.
            let mut loan =
                unsafe { Foreign::<u8, Managed>::from_raw(owner.context(), block, MIB) }?;
            managed::discard_and_prefetch(&mut loan, &gpu.device, &stream)?;
            match gives_up {
                true => drop(loan.into_pending()?),
                false => drop(loan),
            }
            stream.synchronize()?;
            assert!(owner.read()? == vec![0; MIB]);
            Ok(())
        });
    }
}

#[test]
fn a_captured_write_that_failed_does_not_count_as_giving_a_value() {
    on_full(|gpu, _| {
        let stream = gpu.stream();
        let mut data = managed::alloc::<u8>(&gpu.device, MIB, Attachment::Global)?;
        let graph = stream.capture(|s| {
            let failure = Err::<(), _>(Error::new(ErrorKind::Other, "the library failed"));
            fails(
                ErrorKind::Other,
                s.enqueue(|q| q.write(&mut data).and(failure)),
            );
            Ok(())
        })?;
        let executable = graph.instantiate()?;
        managed::discard_and_prefetch(&mut data, &gpu.device, &stream)?;
        // SAFETY: the host holds no slice of the graph's memory.
        fails(ErrorKind::Discarded, unsafe { executable.launch(&stream) });
        Ok(())
    });
}
