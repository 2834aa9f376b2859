//! Scatter and gather.

use crate::rig::*;
use crate::support::*;
use cudamem::ErrorKind;
use cudamem::memory::device;
use cudamem::sim::Profile;
use cudamem::transfer::Transfer;
use proptest::prelude::*;
use std::ops::Range;

/// Ranges that do not overlap, in any order.
fn places(most: usize) -> impl Strategy<Value = Vec<Range<usize>>> {
    let len = prop_oneof![4 => 0..40_usize, 2 => 0..1200_usize, 1 => sizes_around(2 * KIB, 6)];
    let gap = prop_oneof![Just(0), 0..40_usize];
    let lay_out = |gaps_and_lens: Vec<(usize, usize)>| {
        let mut end = 0;
        let place = |(gap, len)| {
            end += gap + len;
            end - len..end
        };
        gaps_and_lens.into_iter().map(place).collect::<Vec<_>>()
    };
    prop::collection::vec((gap, len), 0..most)
        .prop_map(lay_out)
        .prop_shuffle()
}

fn check_every_byte(gpu: &Gpu, transfer: &Transfer, cases: u32, most_pieces: usize) {
    let stream = gpu.stream();
    for_all(
        cases,
        (places(most_pieces), 0..20_usize),
        |(places, shift)| {
            let len = places.iter().map(|place| place.end).max().unwrap_or(0);
            let (source, mut buffer) = (noise(len, len as u64), blank(&stream, len + 40)?);
            let pieces = places
                .iter()
                .map(|place| (place.start, &source[place.clone()]));
            transfer.scatter(&stream, buffer.slice_mut(shift..), pieces.clone())?;
            let mut expected = vec![BLANK; len + 40];
            for (at, piece) in pieces {
                expected[shift + at..][..piece.len()].copy_from_slice(piece);
            }
            assert_same(&stream.to_vec(&buffer)?, &expected);

            // Each piece reaches into its neighbours' bytes, and has a guard at both ends.
            let guarded = |place: &Range<usize>| vec![BLANK; place.len() + 5];
            let mut targets: Vec<_> = places.iter().map(guarded).collect();
            let pieces = (places.iter().zip(&mut targets))
                .map(|(place, target)| (place.start, &mut target[1..place.len() + 4]));
            transfer.gather(&stream, pieces, buffer.slice(shift..))?;
            for (place, target) in places.iter().zip(&targets) {
                let wanted = &expected[shift + place.start..shift + place.end + 3];
                assert_same(target, &[&[BLANK], wanted, &[BLANK]].concat());
            }
            Ok(())
        },
    );
}

#[test]
fn every_byte_is_right_at_any_length_and_alignment() {
    on_gpu(|gpu| {
        check_every_byte(gpu, &small(gpu)?, 64, 60);
        check_every_byte(gpu, &staging(gpu, 1, MIB)?, 16, 300);
        check_every_byte(gpu, &Transfer::new(&gpu.device)?, 6, 3000);
        Ok(())
    });
}

#[test]
fn indices_count_elements() {
    on_gpu(|gpu| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let mut buffer = device::alloc::<f64>(&stream, 5)?;
        stream.fill(&mut buffer, 0.0)?;
        transfer.scatter(&stream, &mut buffer, [(3, &[1.0, 2.0][..]), (1, &[3.0])])?;
        assert_eq!(stream.to_vec(&buffer)?, [0.0, 3.0, 0.0, 1.0, 2.0]);
        let (mut first, mut second) = ([0.0], [0.0; 2]);
        transfer.gather(&stream, [(4, &mut first[..]), (0, &mut second)], &buffer)?;
        assert_eq!((first, second), ([2.0], [0.0, 3.0]));
        Ok(())
    });
}

#[test]
fn a_piece_that_overlaps_or_does_not_fit_stops_all() {
    on_gpu(|gpu| {
        let (stream, transfer) = (gpu.stream(), small(gpu)?);
        let mut buffer = blank(&stream, 100)?;
        let mut scatter = |indices: [usize; 3]| {
            transfer.scatter(
                &stream,
                &mut buffer,
                indices.map(|index| (index, &[1_u8; 10][..])),
            )
        };
        let error = fails(ErrorKind::InvalidArgument, scatter([59, 0, 50]));
        assert!(error.to_string().contains("50 and 59 overlap"), "{error}");
        fails(ErrorKind::InvalidArgument, scatter([0, 20, 20]));
        fails(ErrorKind::OutOfBounds, scatter([0, 20, 91]));
        fails(ErrorKind::OutOfBounds, scatter([0, 20, usize::MAX]));
        assert_eq!(stream.to_vec(&buffer)?, [BLANK; 100]);

        let (mut inside, mut outside) = ([0; 4], [0; 4]);
        let pieces = [(0, &mut inside[..]), (97, &mut outside)];
        fails(
            ErrorKind::OutOfBounds,
            transfer.gather(&stream, pieces, &buffer),
        );
        assert_eq!(inside, [0; 4]);
        Ok(())
    });
}

#[test]
fn a_thousand_pieces_take_a_few_launches_once_the_kernel_is_loaded() {
    simulated(Profile::default(), |gpu, simulator| {
        let (stream, transfer) = (gpu.stream(), Transfer::new(&gpu.device)?);
        let (source, mut buffer) = (noise(4000 * KIB, 1), blank(&stream, 8000 * KIB)?);
        load_kernel(gpu, &transfer)?;
        let pieces = (0..).step_by(8 * KIB).zip(source.chunks(4 * KIB));
        let calls = calls_of(simulator, || {
            Ok(transfer.scatter(&stream, &mut buffer, pieces)?)
        });
        assert!((1..=16).contains(&simulator.call_count("cuLaunchKernel")));
        let is_slow = |call: &&str| call.starts_with("cuModule") || call.starts_with("cuMem");
        assert!(!calls.iter().any(is_slow), "{calls:?}");
        Ok(())
    });
}
