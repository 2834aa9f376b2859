//! Managed memory, with and without concurrent access.

use crate::support::*;
use cudamem::memory::managed::{self, Advice, Attachment};
use cudamem::memory::pool::{Pool, PoolOptions};
use cudamem::memory::{Location, device};
use cudamem::sim::Profile;
use cudamem::{Capabilities, ErrorKind, Result};

const HERE: Location = Location::Device(0);

fn attachments_can_be_changed(gpu: &Gpu) -> Result<()> {
    let [first, second] = gpu.streams();
    for start in [Attachment::Global, Attachment::Host] {
        let mut values = managed::alloc::<u32>(&gpu.device, 16, start)?;
        assert_eq!(managed::attachment(&values), start);
        for (step, next) in [Attachment::Stream, Attachment::Host, Attachment::Global]
            .into_iter()
            .enumerate()
        {
            managed::attach(&mut values, next, &first)?;
            first.fill(values.slice_mut(..8), step as u32)?;
            second.fill(values.slice_mut(8..), step as u32)?;
            assert_eq!(
                (values.read()?, managed::attachment(&values)),
                (&[step as u32; 16][..], next)
            );
        }
        let legacy = first.context().legacy_stream()?;
        fails(
            ErrorKind::InvalidArgument,
            managed::attach(&mut values, Attachment::Stream, &legacy),
        );
    }
    fails(
        ErrorKind::InvalidArgument,
        managed::alloc::<u32>(&gpu.device, 16, Attachment::Stream),
    );
    Ok(())
}

#[test]
fn the_attachment_is_chosen_at_allocation_and_can_be_changed() {
    on_gpu(attachments_can_be_changed);
    simulated(Profile::jetson(), |gpu, _| attachments_can_be_changed(gpu));
}

#[test]
fn pool_memory_cannot_be_attached() {
    on_gpu_with(Capabilities::MANAGED_POOLS, |gpu| {
        let stream = gpu.stream();
        let mut values =
            Pool::managed(&gpu.device, Some(HERE), &PoolOptions::new())?.alloc::<u8>(&stream, 8)?;
        fails(
            ErrorKind::Unsupported,
            managed::attach(&mut values, Attachment::Host, &stream),
        );
        Ok(())
    });
}

fn advice_and_prefetches_are_read_back(gpu: &Gpu) -> Result<()> {
    let stream = gpu.stream();
    let values = managed::from_slice(&gpu.device, &ramp(MIB / 4), Attachment::Global)?;
    assert_eq!(managed::attributes(&values)?, Default::default());
    for place in [HERE, Location::Host] {
        for advice in [
            Advice::SetReadMostly,
            Advice::SetPreferredLocation(place),
            Advice::SetAccessedBy(place),
        ] {
            managed::advise(&values, advice)?;
        }
        managed::prefetch(&values, place, &stream)?;
        stream.synchronize()?;
        let all = managed::attributes(&values)?;
        assert!(all.is_read_mostly() && managed::is_read_mostly(&values)?);
        assert_eq!(
            [
                all.preferred_location(),
                managed::preferred_location(&values)?
            ],
            [Some(place); 2]
        );
        assert_eq!(
            [
                all.last_prefetch_location(),
                managed::last_prefetch_location(&values)?
            ],
            [Some(place); 2]
        );
        assert_eq!(
            [all.accessed_by(), &managed::accessed_by(&values)?],
            [[place]; 2]
        );
        for advice in [
            Advice::UnsetReadMostly,
            Advice::UnsetPreferredLocation,
            Advice::UnsetAccessedBy(place),
        ] {
            managed::advise(&values, advice)?;
        }
        let all = managed::attributes(&values)?;
        assert!(
            !all.is_read_mostly()
                && all.preferred_location().is_none()
                && all.accessed_by().is_empty()
        );
    }
    assert!(values.read()? == ramp(MIB / 4));
    Ok(())
}

#[test]
fn advice_and_prefetches_work_through_both_forms_of_the_calls() {
    on_gpu_with(
        Capabilities::CONCURRENT_MANAGED_ACCESS,
        advice_and_prefetches_are_read_back,
    );
    simulated(Profile::default().driver_version(11, 8), |gpu, _| {
        advice_and_prefetches_are_read_back(gpu)
    });
}

#[test]
fn pages_can_be_sent_to_a_numa_node() {
    on_gpu_with(Capabilities::MANAGED_NUMA, |gpu| {
        let values = managed::alloc::<u8>(&gpu.device, MIB, Attachment::Global)?;
        managed::advise(&values, Advice::SetPreferredLocation(Location::HostNuma(0)))?;
        let preferred = managed::preferred_location(&values)?;
        let dropped = preferred.is_none() && gpu.driver.simulator().is_none();
        assert!(preferred == Some(Location::HostNuma(0)) || dropped);
        managed::prefetch(&values, Location::HostNuma(0), &gpu.stream())?;
        assert_eq!(
            managed::last_prefetch_location(&values)?,
            Some(Location::HostNuma(0))
        );
        managed::prefetch(&values, Location::CurrentHostNuma, &gpu.stream())?;
        assert!(managed::last_prefetch_location(&values)?.is_some());
        fails(
            ErrorKind::InvalidArgument,
            managed::advise(&values, Advice::SetAccessedBy(Location::HostNuma(0))),
        );
        fails(
            ErrorKind::InvalidArgument,
            managed::prefetch(&values, Location::Device(usize::MAX), &gpu.stream()),
        );
        Ok(())
    });
}

#[test]
fn a_discarded_range_is_unreadable_until_written_and_its_neighbours_are_kept() {
    on_gpu_with(Capabilities::MANAGED_BATCHES, |gpu| {
        let stream = gpu.stream();
        let mut values = managed::from_slice(&gpu.device, &vec![7_u8; MIB], Attachment::Global)?;
        let (start, middle, end) = (100, MIB / 2, MIB - 100);
        managed::discard_and_prefetch(values.slice_mut(start..middle), Location::Host, &stream)?;
        managed::discard_and_prefetch_batch([(values.slice_mut(middle..end), HERE)], &stream)?;
        fails(ErrorKind::Discarded, values.slice(..=start).read());
        fails(ErrorKind::Discarded, stream.get(&values, end - 1));
        stream.fill(values.slice_mut(start..middle), 1)?;
        fails(ErrorKind::Discarded, values.read());
        let expected = [
            vec![7; start],
            vec![1; middle - start],
            vec![0; end - middle],
            vec![7; 100],
        ]
        .concat();
        assert!(*values.write()? == expected && values.read()? == expected);
        fails(
            ErrorKind::InvalidArgument,
            managed::discard_and_prefetch(&mut values, HERE, &*stream.context().legacy_stream()?),
        );
        Ok(())
    });
}

#[test]
fn without_concurrent_access_a_slice_is_safe_while_any_kernel_runs() {
    simulated(Profile::jetson(), |gpu, simulator| {
        let [stream, busy] = gpu.streams();
        let input = managed::from_slice(&gpu.device, &ramp(8), Attachment::Global)?;
        let mut output = managed::alloc::<f32>(&gpu.device, 8, Attachment::Global)?;
        gpu.kernels.scale(&stream, &mut output, &input, 1.0)?;
        let _gate = Gate::on(gpu, &busy)?;
        assert!(!simulator.host_can_access(input.view().as_host_ptr().cast()));
        for values in [input.read()?, output.write()?] {
            assert!(simulator.host_can_access(values.as_ptr().cast()));
            assert_eq!(values, ramp(8));
        }
        Ok(())
    });
}

#[test]
fn without_concurrent_access_a_kernel_is_refused_while_a_slice_may_be_alive() {
    simulated(Profile::jetson(), |gpu, simulator| {
        let stream = gpu.stream();
        let mut input = managed::alloc::<f32>(&gpu.device, 8, Attachment::Global)?;
        let mut output = device::alloc::<f32>(&gpu.device, 8)?;
        input.write()?.copy_from_slice(&ramp(8));
        gpu.kernels.scale(&stream, &mut output, &input, 1.0)?;

        let slice = input.read()?;
        fails(
            ErrorKind::InUse,
            gpu.kernels.scale(&stream, &mut output, &input, 1.0),
        );
        stream.copy(&mut output, &input)?;
        assert!(simulator.host_can_access(slice.as_ptr().cast()));

        let (left, right) = input.view_mut().split_at(4);
        let slice = left.write()?;
        fails(ErrorKind::InUse, stream.fill(right, 0.0));
        slice[0] = 9.0;
        gpu.kernels.scale(&stream, &mut output, &mut input, 1.0)?;
        assert_eq!(stream.get(&output, 0)?, 9.0);
        Ok(())
    });
}

#[test]
fn without_concurrent_access_prefetching_is_unsupported() {
    simulated(Profile::jetson(), |gpu, _| {
        let stream = gpu.stream();
        let mut values = managed::alloc::<u8>(&gpu.device, 8, Attachment::Global)?;
        let error = fails(
            ErrorKind::Unsupported,
            managed::prefetch(&values, &gpu.device, &stream),
        );
        assert!(
            error.to_string().contains("CONCURRENT_MANAGED_ACCESS"),
            "{error}"
        );
        fails(
            ErrorKind::Unsupported,
            managed::advise(&values, Advice::SetPreferredLocation(HERE)),
        );
        fails(
            ErrorKind::Unsupported,
            managed::discard_and_prefetch(&mut values, HERE, &stream),
        );
        Ok(())
    });
}

#[test]
fn on_jetson_a_scoped_read_blocks_kernels_only_while_it_lasts() {
    simulated(Profile::jetson(), |gpu, _| {
        let stream = gpu.stream();
        let input = managed::from_slice(&stream, &[1.0_f32, 2.0], Attachment::Global)?;
        let mut output = managed::alloc::<f32>(&stream, 2, Attachment::Global)?;
        let refused = input.with_read(|_| gpu.kernels.scale(&stream, &mut output, &input, 2.0))?;
        assert!(refused.is_err());
        for factor in [2.0, 3.0] {
            assert_eq!(input.with_read(|slice| slice[1])?, 2.0);
            gpu.kernels.scale(&stream, &mut output, &input, factor)?;
            assert_eq!(output.with_read(|slice| slice[1])?, 2.0 * factor);
        }
        // A slice without a scope may still be alive when a scoped one ends.
        let slice = input.read()?;
        input.with_read(|_| ())?;
        assert!(
            gpu.kernels
                .scale(&stream, &mut output, &input, 2.0)
                .is_err()
        );
        assert_eq!(slice, [1.0, 2.0]);
        Ok(())
    });
}
