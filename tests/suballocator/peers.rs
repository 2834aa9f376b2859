//! Memory for other GPUs, and for RDMA.

use crate::support::*;
use crate::{defaults, take};
use cudamem::allocator::SubAllocator;
use cudamem::memory::device::DeviceAllocator;
use cudamem::memory::peer::PeerAccess;
use cudamem::memory::virtual_memory::{Contents, PhysicalMemory};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind};

#[test]
fn a_peer_reaches_present_later_moved_and_resumed_pieces_once_it_is_granted_access() {
    simulated(Profile::full(), |gpu, _| {
        let (own, peer) = (gpu.stream(), gpu.driver.device(1)?.stream()?);
        let allocator = SubAllocator::new(&own, &defaults().size_limit(16 * MIB))?;
        let mut present = allocator.alloc::<u8>(&own, 6 * MIB)?;
        let access = PeerAccess::enable(&peer, &own)?;
        fails(ErrorKind::Unreachable, peer.fill(&mut present, 1));
        drop(access);
        allocator.grant_access(&peer.device())?;
        peer.fill(&mut present, 1)?;
        let mut later = allocator.alloc::<u8>(&own, 6 * MIB)?;
        peer.fill(&mut later, 2)?;
        drop(present);
        let mut moved = allocator.alloc::<u8>(&own, 10 * MIB)?;
        peer.fill(&mut moved, 3)?;
        // The suspension must wait for the peer's fills as well.
        allocator.suspend(Contents::Saved)?;
        allocator.resume()?;
        peer.fill(moved.slice_mut(1..), 4)?;
        assert_eq!(
            (own.get(&later, 0)?, own.to_vec(moved.slice(..2))?),
            (2, vec![3, 4])
        );
        Ok(())
    });
}

#[test]
fn a_peer_reaches_slabs_too() {
    for profile in [
        Profile::full().without_virtual_memory(),
        Profile::full().address_space(0),
    ] {
        simulated(profile, |gpu, _| {
            let (own, peer) = (gpu.stream(), gpu.driver.device(1)?.stream()?);
            let allocator = SubAllocator::new(&own, &defaults())?;
            allocator.grant_access(&peer.device())?;
            let mut buffer = allocator.alloc::<u8>(&own, 8)?;
            peer.fill(&mut buffer, 1)?;
            assert_eq!(own.to_vec(&buffer)?, [1; 8]);
            let wrapping = SubAllocator::with_upstream(DeviceAllocator::new(&own)?, &defaults())?;
            fails(
                ErrorKind::Unsupported,
                wrapping.grant_access(&peer.device()),
            );
            Ok(())
        });
    }
}

#[test]
fn a_grant_that_fails_part_way_opens_nothing_and_can_be_repeated() {
    simulated(Profile::full(), |gpu, simulator| {
        let (own, peer) = (gpu.stream(), gpu.driver.device(1)?.stream()?);
        let allocator = SubAllocator::new(&own, &defaults().size_limit(16 * MIB))?;
        let mut buffer = allocator.alloc::<u8>(&own, 6 * MIB)?;
        simulator.fail_call("cuMemSetAccess", 0);
        simulator.fail_call("cuMemSetAccess", 999);
        fails(ErrorKind::Other, allocator.grant_access(&peer.device()));
        fails(
            ErrorKind::Unreachable,
            peer.fill(buffer.slice_mut(5 * MIB..), 1),
        );
        allocator.grant_access(&peer.device())?;
        peer.fill(&mut buffer, 1)
    });
}

#[test]
fn the_driver_knows_memory_for_rdma_as_such() {
    on_gpu_with(Capabilities::GPU_DIRECT_RDMA, |gpu| {
        let stream = gpu.stream();
        for rdma in [false, true] {
            let allocator = SubAllocator::new(&stream, &defaults().rdma(rdma))?;
            let block = take(&allocator, &stream, 256)?;
            // SAFETY: the block lies in the first piece, of one page, and nothing maps the result.
            let piece: PhysicalMemory =
                unsafe { PhysicalMemory::retain(&stream, block.address(), 2 * MIB) }?;
            assert_eq!(piece.properties()?.is_rdma_capable(), rdma);
            crate::give(&allocator, &stream, block)?;
        }
        Ok(())
    });
}
