//! Ways to get at bytes without the record that orders their use.

use crate::support::*;
use cudamem::memory::managed::{self, Attachment};
use cudamem::memory::virtual_memory::{Mapping, PhysicalMemory, PhysicalOptions, Reservation};
use cudamem::memory::{Pinned, pinned};
use cudamem::{Capabilities, ErrorKind};

#[test]
fn a_global_has_one_owner_at_a_time() {
    on_gpu(|gpu| {
        let ([first, second], module) = (gpu.streams(), &gpu.kernels.module);
        let mut counters = module.global::<u32>("counters")?;
        fails(ErrorKind::InUse, module.clone().global::<u8>("counters"));
        first.fill(&mut counters, 7)?;
        drop(counters);
        assert_eq!(second.to_vec(&module.global::<u32>("counters")?)?, [7; 4]);
        Ok(())
    });
}

#[test]
fn memory_that_is_mapped_again_after_into_raw_has_no_work_left() {
    on_gpu_with(Capabilities::VIRTUAL_MEMORY, |gpu| {
        let [first, second] = gpu.streams();
        let memory = PhysicalMemory::new(&gpu.device, 1, &PhysicalOptions::new())?;
        let size = memory.size_bytes();
        let addresses = Reservation::new(&gpu.device, 2 * size)?;
        let mut old: Mapping = addresses.map(0, &memory)?;
        first.fill(&mut old, 1)?;
        let block = old.into_raw()?;
        assert!(block.pending().has_passed());
        let new: Mapping = addresses.map(size, &memory)?;
        assert_eq!(second.get(&new, size - 1)?, 1);
        // SAFETY: the mapping was given up above, and is only unmapped.
        let old: Mapping = unsafe { Mapping::from_raw(&addresses, 0, &memory, block.pending()) }?;
        Ok(old.unmap()?)
    });
}

#[test]
fn asking_for_a_pointer_and_queueing_nothing_leaves_no_discarded_bytes() {
    on_gpu_with(Capabilities::MANAGED_BATCHES, |gpu| {
        let stream = gpu.stream();
        let mut values = managed::from_slice(&gpu.device, &vec![7_u8; MIB], Attachment::Global)?;
        managed::discard_and_prefetch(values.slice_mut(100..), &gpu.device, &stream)?;
        stream.enqueue(|q| q.write(values.slice_mut(..MIB / 2)).map(drop))?;
        let (kept, zeroed) = values.slice(..MIB / 2).read()?.split_at(100);
        assert!(kept == [7; 100] && zeroed.iter().all(|&byte| byte == 0));
        fails(ErrorKind::Discarded, values.slice(MIB / 2..).read());
        Ok(())
    });
}

#[test]
fn swapping_the_queues_of_two_streams_stamps_each_use_on_its_own() {
    on_gpu(|gpu| {
        let [outer, inner] = gpu.streams();
        let mut first = pinned::from_slice(&gpu.device, &[1_u8])?;
        let mut second = pinned::from_slice(&gpu.device, &[2_u8])?;
        outer.enqueue(|a| {
            a.write::<_, Pinned>(&mut first)?;
            inner.enqueue(|b| {
                b.write(&mut second)?;
                std::mem::swap(a, b);
                Ok(())
            })
        })?;
        assert_eq!(first.pending()?.fences(), [outer.fence()]);
        assert_eq!(second.pending()?.fences(), [inner.fence()]);
        Ok(())
    });
}
