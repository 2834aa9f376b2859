//! Logical endpoints and fabric copies, which only the simulator has.

use crate::support::{Gpu, fails, fails_saying, simulated};
use crate::{CHUNK, chunk};
use cudamem::ErrorKind::{
    InUse, InvalidArgument, LengthMismatch, Misaligned, OutOfBounds, Unsupported,
};
use cudamem::memory::fabric::{Endpoint, EndpointHandle, EndpointIds, EndpointOptions, FabricCopy};
use cudamem::memory::virtual_memory::{FabricHandle, Mapping, Reservation};
use cudamem::memory::{device, managed, pinned};
use cudamem::{Device, Result, Stream, sim::Profile};
use std::time::Duration;

/// The test gets the second device, and two ids.
fn on_fabric(test: impl FnOnce(&Gpu, &Device, &EndpointIds) -> Result<()>) {
    simulated(Profile::full(), |gpu, _| {
        test(
            gpu,
            &gpu.driver.device(1)?,
            &EndpointIds::reserve(&gpu.device, 2)?,
        )
    });
}

fn ready(endpoint: Endpoint) -> Result<Endpoint> {
    assert!(endpoint.wait_until_ready(Duration::from_secs(10))?);
    Ok(endpoint)
}

fn copy<'a>(stream: &Stream, copies: impl IntoIterator<Item = FabricCopy<'a>>) -> Result<()> {
    // SAFETY: each test binds the bytes first, and reads their memory only after the copies.
    unsafe { stream.copy_fabric(copies) }
}

#[test]
fn copies_span_bindings_and_are_ordered_by_their_views() {
    on_fabric(|gpu, owner, ids| {
        let endpoint = ready(Endpoint::new(
            ids,
            0,
            2 * CHUNK,
            &EndpointOptions::unicast(owner),
        )?)?;
        let _bindings = [
            endpoint.bind(owner, 0, &chunk(owner)?, ..)?,
            endpoint.bind(owner, CHUNK, &chunk(owner)?, ..)?,
        ];
        let [writer, copier] = gpu.streams();
        let (mut sent, mut twin) = (
            device::alloc::<u32>(&writer, 4)?,
            device::alloc::<u32>(&writer, 4)?,
        );
        let mut received = pinned::alloc::<u32>(&writer, 3)?;
        writer.upload(&mut sent, &[1, 2, 3, 4])?;
        copy(
            &copier,
            [
                FabricCopy::put(&endpoint, CHUNK - 8, &sent)?,
                FabricCopy::between(&mut twin, &sent)?,
            ],
        )?;
        writer.fill(&mut sent, 0)?;
        copy(
            &copier,
            [FabricCopy::get(&mut received, &endpoint, CHUNK - 4)?],
        )?;
        assert_eq!(
            (received.read()?, &*writer.to_vec(&twin)?),
            (&[2, 3, 4][..], &[1, 2, 3, 4][..])
        );
        Ok(())
    });
}

#[test]
fn a_put_reaches_the_whole_team_before_a_binding_ends() {
    on_fabric(|gpu, second, ids| {
        let (team, endpoint) = (
            [&gpu.device, second],
            Endpoint::new(ids, 0, CHUNK, &EndpointOptions::multicast(2))?,
        );
        endpoint.add_device(team[0])?;
        assert!(!endpoint.wait_until_ready(Duration::from_millis(1))?);
        fails_saying(
            InvalidArgument,
            "not ready",
            endpoint.bind(team[0], 0, &chunk(team[0])?, ..),
        );
        endpoint.add_device(team[1])?;
        let (endpoint, mut sent) = (
            ready(endpoint)?,
            device::from_slice(&gpu.device, &[42_u32])?,
        );
        let mappings: [Mapping<u32>; 2] = team.map(|it| {
            Reservation::new(it, CHUNK)
                .unwrap()
                .map(0, &chunk(it).unwrap())
                .unwrap()
        });
        let bindings = [0, 1].map(|at| endpoint.bind_view(team[at], 0, &mappings[at]).unwrap());
        fails_saying(
            InvalidArgument,
            "cannot be read",
            FabricCopy::get(&mut sent, &endpoint, 0),
        );
        copy(&gpu.stream(), [FabricCopy::put(&endpoint, 4, &sent)?])?;
        drop((endpoint, bindings));
        for (device, mapping) in team.iter().zip(&mappings) {
            assert_eq!(device.stream()?.get(mapping, 1)?, 42);
        }
        Ok(())
    });
}

#[test]
fn ids_and_endpoints_outlive_what_depends_on_them() {
    on_fabric(|gpu, owner, _| {
        let (ids, options) = (
            EndpointIds::reserve(&gpu.device, 1)?,
            EndpointOptions::unicast(owner),
        );
        let endpoint = ready(Endpoint::new(&ids, 0, CHUNK, &options)?)?;
        fails(InUse, Endpoint::new(&ids, 0, CHUNK, &options));
        endpoint.destroy()?;
        let endpoint = ready(Endpoint::new(&ids, 0, CHUNK, &options)?)?;
        let binding = endpoint.bind(owner, 0, &chunk(owner)?, ..)?;
        fails(InUse, ids.release());
        fails(InUse, endpoint.destroy());
        Ok(binding.unbind()?)
    });
}

#[test]
fn an_import_reaches_the_same_memory_and_binds_none() {
    on_fabric(|gpu, owner, ids| {
        let options = EndpointOptions::unicast(owner).counted_operations(true);
        fails_saying(
            InvalidArgument,
            "share_by_fabric",
            Endpoint::new(ids, 0, CHUNK, &options)?.export(),
        );
        let endpoint = ready(Endpoint::new(
            ids,
            0,
            CHUNK,
            &options.share_by_fabric(true),
        )?)?;
        let (_binding, bytes) = (
            endpoint.bind(owner, 0, &chunk(owner)?, ..)?,
            endpoint.export()?.to_bytes(),
        );
        fails_saying(
            InvalidArgument,
            "another type",
            FabricHandle::from_bytes(&bytes),
        );
        // SAFETY: the handle is as it was exported, and its endpoint is alive.
        let imported =
            ready(unsafe { Endpoint::import(ids, 1, &EndpointHandle::from_bytes(&bytes)?) }?)?;
        fails_saying(
            InvalidArgument,
            "its owner",
            imported.bind(owner, 0, &chunk(owner)?, ..),
        );
        let (stream, sent, mut received) = (
            gpu.stream(),
            device::from_slice(&gpu.device, &[7_u8])?,
            device::alloc::<u8>(&gpu.device, 1)?,
        );
        copy(&stream, [FabricCopy::put(&imported, 9, &sent)?])?;
        copy(&stream, [FabricCopy::get(&mut received, &endpoint, 9)?])?;
        assert_eq!(stream.to_vec(&received)?, [7]);
        Ok(())
    });
}

#[test]
fn sharing_works_before_the_driver_lists_its_handle_types() {
    simulated(Profile::full().driver_version(13, 3), |gpu, _| {
        let ids = EndpointIds::reserve(&gpu.device, 2)?;
        let options = EndpointOptions::unicast(&gpu.device).share_by_fabric(true);
        let endpoint = ready(Endpoint::new(&ids, 0, CHUNK, &options)?)?;
        // SAFETY: the handle is as it was exported, and its endpoint is alive.
        let imported = unsafe { Endpoint::import(&ids, 1, &endpoint.export()?) }?;
        assert_eq!(imported.size_bytes(), CHUNK);
        Ok(())
    });
}

#[test]
fn bad_input_is_refused() {
    on_fabric(|gpu, owner, ids| {
        let (options, memory) = (EndpointOptions::unicast(owner), chunk(owner)?);
        fails(InvalidArgument, EndpointIds::reserve(owner, 0));
        fails(OutOfBounds, Endpoint::new(ids, 2, CHUNK, &options));
        fails(InvalidArgument, Endpoint::new(ids, 0, 0, &options));
        fails(InvalidArgument, Endpoint::new(ids, 0, 1 << 50, &options));
        fails(
            InvalidArgument,
            Endpoint::new(ids, 0, CHUNK, &EndpointOptions::multicast(0)),
        );
        let endpoint = ready(Endpoint::new(ids, 0, 2 * CHUNK, &options)?)?;
        fails(InvalidArgument, endpoint.add_device(owner));
        fails(InvalidArgument, endpoint.bind(&gpu.device, 0, &memory, ..));
        fails(Misaligned, endpoint.bind(owner, 4096, &memory, ..));
        fails(OutOfBounds, endpoint.bind(owner, usize::MAX, &memory, ..));
        fails(
            InvalidArgument,
            endpoint.bind_view(
                owner,
                0,
                &managed::alloc::<u8>(owner, 1, Default::default())?,
            ),
        );
        let _binding = endpoint.bind(owner, 0, &memory, ..)?;
        fails_saying(
            InvalidArgument,
            "nothing bound",
            endpoint.bind(owner, 0, &memory, ..),
        );

        let (mut values, of_owner) = (
            device::zeros::<u8>(&gpu.device, 4)?,
            device::zeros::<u8>(owner, 1)?,
        );
        fails(
            OutOfBounds,
            FabricCopy::put(&endpoint, 2 * CHUNK - 3, &values),
        );
        fails(LengthMismatch, FabricCopy::between(&mut values, &of_owner));
        let legacy = gpu.device.primary_context()?.legacy_stream()?;
        fails_saying(
            InvalidArgument,
            "legacy",
            copy(&legacy, [FabricCopy::put(&endpoint, 0, &values)?]),
        );
        fails_saying(
            Unsupported,
            "owns it",
            copy(
                &owner.stream()?,
                [FabricCopy::put(&endpoint, 0, &of_owner)?],
            ),
        );
        copy(
            &gpu.stream(),
            [FabricCopy::put(&endpoint, CHUNK, values.slice(..0))?],
        )
    });
}
