//! Readers, writers, callbacks and driver calls that fail midway.

use crate::rig::*;
use crate::support::*;
use cudamem::memory::Buffer;
use cudamem::sim::Profile;
use cudamem::transfer::{Transfer, TransferError};
use cudamem::{Error, ErrorKind, Result, Stream};
use std::error::Error as _;
use std::io::{self, Read};

const LEN: usize = 11 * SLOT + 5;
const UNKNOWN: i32 = 999;
const ILLEGAL_ADDRESS: i32 = 700;

/// A reader that answers with its closure.
struct Answering<F>(F);

impl<F: FnMut() -> io::Result<usize>> Read for Answering<F> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0()
    }
}

fn assert_usable(transfer: &Transfer, stream: &Stream) -> Result<()> {
    let (source, mut buffer) = (noise(LEN, 99), blank(stream, LEN)?);
    transfer.upload(stream, &mut buffer, &source)?;
    assert_same(&transfer.to_vec(stream, &buffer)?, &source);
    Ok(())
}

/// The first `moved` bytes have arrived, and each later one is old or new.
#[track_caller]
fn assert_moved(actual: &[u8], source: &[u8], moved: usize) {
    assert_same(&actual[..moved], &source[..moved]);
    assert!(
        actual
            .iter()
            .zip(source)
            .all(|(&byte, &new)| byte == new || byte == BLANK)
    );
}

#[test]
fn all_that_a_failing_reader_gave_is_uploaded() {
    on_gpu(|gpu| {
        let (stream, transfer, source) = (gpu.stream(), small(gpu)?, noise(9 * SLOT + 77, 1));
        type Ending = fn() -> io::Result<usize>;
        let endings: [(Ending, _, _); 4] = [
            (|| Ok(0), ErrorKind::Io, "ended before"),
            (
                || Err(io::Error::other("disk on fire")),
                ErrorKind::Io,
                "disk on fire",
            ),
            (|| Ok(usize::MAX / 2), ErrorKind::Io, "claims more"),
            (
                || panic!("lost my place"),
                ErrorKind::Other,
                "panicked: lost my place",
            ),
        ];
        for (ending, kind, says) in endings {
            let mut buffer = blank(&stream, LEN)?;
            let reader = source.chain(Answering(ending));
            let error = transfer
                .upload_from(&stream, &mut buffer, reader, drop)
                .unwrap_err();
            assert_eq!((error.kind(), error.moved()), (kind, source.len()));
            assert_eq!(error.source().is_some(), kind == ErrorKind::Io);
            let message = Error::from(error).to_string();
            assert!(
                message.contains(says) && message.contains("after 36941 bytes"),
                "{message}"
            );
            assert_moved(&stream.to_vec(&buffer)?, &source, source.len());
            assert_usable(&transfer, &stream)?;
        }
        Ok(())
    });
}

#[test]
fn a_full_writer_is_told_how_much_it_took() {
    on_gpu(|gpu| {
        let (stream, transfer, source) = (gpu.stream(), small(gpu)?, noise(LEN, 2));
        let (buffer, mut room) = (holding(&stream, &source)?, vec![0; 2 * SLOT + 3]);
        let error = transfer
            .download_to(&stream, &mut room[..], &buffer, drop)
            .unwrap_err();
        assert_eq!((error.kind(), error.moved()), (ErrorKind::Io, room.len()));
        assert_same(&room, &source[..room.len()]);
        assert_usable(&transfer, &stream)
    });
}

#[test]
fn a_panicking_callback_becomes_an_error() {
    on_gpu(|gpu| {
        let (stream, transfer, source) = (gpu.stream(), small(gpu)?, noise(LEN, 3));
        let (file, full) = (file_with(&source), holding(&stream, &source)?);
        let (mut read, mut loaded) = (blank(&stream, LEN)?, blank(&stream, LEN)?);
        let mut written = Vec::new();
        let progress = |moved| assert!(moved < 3 * SLOT, "enough");
        for outcome in [
            transfer.upload_from(&stream, &mut read, &source[..], progress),
            transfer.upload_file(&stream, &mut loaded, &file, 0, progress),
            transfer.download_to(&stream, &mut written, &full, progress),
        ] {
            let error = outcome.unwrap_err();
            assert_eq!(error.moved(), 3 * SLOT);
            assert!(
                error.to_string().contains("callback panicked: enough"),
                "{error}"
            );
        }
        assert_moved(&stream.to_vec(&read)?, &source, 3 * SLOT);
        assert_moved(&stream.to_vec(&loaded)?, &source, 3 * SLOT);
        assert_same(&written, &source[..3 * SLOT]);
        assert_usable(&transfer, &stream)
    });
}

#[test]
fn a_file_that_shrinks_stops_the_upload() {
    on_gpu(|gpu| {
        let (stream, transfer, source) = (gpu.stream(), small(gpu)?, noise(30 * SLOT, 4));
        let (file, mut buffer) = (file_with(&source), blank(&stream, source.len())?);
        let shrink = |_| file.set_len(20 * SLOT as u64 + 1).unwrap();
        let error = transfer
            .upload_file(&stream, &mut buffer, &file, 0, shrink)
            .unwrap_err();
        assert_eq!((error.kind(), error.moved()), (ErrorKind::Io, 20 * SLOT));
        assert_moved(&stream.to_vec(&buffer)?, &source, 20 * SLOT);
        assert_usable(&transfer, &stream)
    });
}

type Copy = fn(&Transfer, &Stream, &mut Buffer<u8>, &mut [u8]) -> Result<(), TransferError>;

const UPLOADS: [Copy; 4] = [
    |transfer, stream, buffer, host| transfer.upload(stream, buffer, host),
    |transfer, stream, buffer, host| transfer.upload_from(stream, buffer, &*host, drop),
    |transfer, stream, buffer, host| {
        transfer.upload_file(stream, buffer, &file_with(host), 0, drop)
    },
    |transfer, stream, buffer, host| {
        transfer.scatter(stream, buffer, (0..).step_by(999).zip(host.chunks(999)))
    },
];

const DOWNLOADS: [Copy; 3] = [
    |transfer, stream, buffer, host| transfer.download(stream, host, &*buffer),
    |transfer, stream, buffer, host| transfer.download_to(stream, host, &*buffer, drop),
    |transfer, stream, buffer, host| {
        transfer.gather(
            stream,
            (0..).step_by(999).zip(host.chunks_mut(999)),
            &*buffer,
        )
    },
];

/// Fails each driver call of `copy` in turn, and returns how far the failed copies got.
fn fail_each_call(copy: Copy, uploads: bool, status: i32) -> Vec<usize> {
    let (source, empty) = (noise(LEN, 5), vec![BLANK; LEN]);
    let mut counts = Vec::new();
    for call in 0.. {
        let mut reached = false;
        let simulator = simulated_unchecked(Profile::default(), |gpu, simulator| {
            let (stream, transfer) = (gpu.stream(), small(gpu)?);
            let (on_device, host) = if uploads {
                (&empty, &source)
            } else {
                (&source, &empty)
            };
            let (mut buffer, mut host) = (holding(&stream, on_device)?, host.clone());
            simulator.clear_calls();
            simulator.fail_nth_call(call, status);
            let outcome = copy(&transfer, &stream, &mut buffer, &mut host);
            reached = simulator.calls().len() as u64 > call;
            simulator.fail_nth_call(u64::MAX / 2, status);
            let moved = outcome.as_ref().map_or_else(TransferError::moved, |()| LEN);
            counts.extend(outcome.is_err().then_some(moved));
            if !uploads {
                assert_moved(&host, &source, moved);
            }
            // Whatever still ran would now upload zeros, or overwrite them.
            host.fill(0);
            if reached && status == UNKNOWN {
                assert_moved(&stream.to_vec(&buffer)?, &source, moved);
                assert_usable(&transfer, &stream)?;
            } else if reached {
                fails(
                    ErrorKind::ContextLost,
                    copy(&transfer, &stream, &mut buffer, &mut host),
                );
            }
            drop(transfer);
            assert!(host.iter().all(|&byte| byte == 0));
            Ok(())
        });
        assert!(simulator.faults().is_empty(), "{:?}", simulator.faults());
        if !reached {
            break;
        }
    }
    counts
}

fn check_failures(status: i32) {
    let uploads = UPLOADS.map(|copy| (copy, true));
    for (copy, uploads) in uploads
        .into_iter()
        .chain(DOWNLOADS.map(|copy| (copy, false)))
    {
        let counts = fail_each_call(copy, uploads, status);
        assert!(
            counts.contains(&0) && counts.iter().any(|&moved| moved > LEN / 4),
            "{counts:?}"
        );
    }
}

#[test]
fn any_driver_call_may_fail() {
    check_failures(UNKNOWN);
}

#[test]
fn the_context_may_be_lost_at_any_call() {
    check_failures(ILLEGAL_ADDRESS);
}

#[test]
fn a_failed_construction_leaves_nothing_behind() {
    simulated(Profile::default(), |gpu, simulator| {
        simulator.fail_call("cuMemAllocHost", UNKNOWN);
        assert_eq!(small(gpu).unwrap_err().call(), Some("cuMemAllocHost"));
        Ok(())
    });
}

#[test]
fn a_kernel_that_failed_to_load_is_loaded_by_the_next_call() {
    for call in ["cuModuleLoadDataEx", "cuModuleGetFunction"] {
        simulated(Profile::default(), |gpu, simulator| {
            let transfer = small(gpu)?;
            simulator.fail_call(call, UNKNOWN);
            assert_eq!(load_kernel(gpu, &transfer).unwrap_err().call(), Some(call));
            load_kernel(gpu, &transfer)
        });
    }
}
