//! Uploads from a reader and downloads to a writer, which run while other chunks cross the link.

use super::error::{catching, counting, io_error};
use super::ring::{Linear, Plan, SLOTS};
use super::{Transfer, TransferError};
use crate::bytemuck::Pod;
use crate::memory::{Kind, View, ViewMut};
use crate::{Error, Result, Stream};
use std::io::{self, Read, Write};
use std::ops::Range;

impl Transfer {
    /// Reads exactly as many bytes as `to` holds, and queues their upload as they come.
    ///
    /// `progress` gets the number of bytes queued so far. It and the reader run on the calling
    /// thread. If the reader fails or ends early, all that it gave is still uploaded. A panic of
    /// either becomes an error. For a file, [`upload_file`](Self::upload_file) is faster.
    pub fn upload_from<'a, T: Pod, K: Kind>(
        &self,
        stream: &Stream,
        to: impl Into<ViewMut<'a, T, K>>,
        mut reader: impl Read,
        mut progress: impl FnMut(usize),
    ) -> Result<(), TransferError> {
        let mut to = to.into().into_bytes();
        counting(|moved| {
            self.router.check_context(stream)?;
            let ring = (self.router).ring_or_else(stream, moved, to.len(), |range, moved| {
                read_directly(stream, to.reborrow().slice(range), &mut reader, moved)?;
                report(&mut progress, *moved)
            })?;
            let Some(mut ring) = ring else {
                return Ok(());
            };
            let plan = Linear::new(*moved..to.len(), ring.slot_bytes());
            ring.begin(plan.chunks());
            for chunk in 0..plan.chunks() {
                let Range { start, end } = plan.chunk(chunk);
                let mut slot = ring.slot(chunk).slice(..end - start);
                let (count, outcome) = read_fully(&mut reader, slot.reborrow().write()?);
                stream.copy(
                    to.reborrow().slice(start..start + count),
                    slot.slice(..count),
                )?;
                *moved += count;
                outcome?;
                report(&mut progress, *moved)?;
            }
            Ok(())
        })
    }

    /// Writes the bytes of `from` as they arrive, and flushes the writer. It **waits** for the stream.
    ///
    /// `progress` gets the number of bytes written so far. It and the writer run on the calling
    /// thread. A panic of either becomes an error.
    pub fn download_to<'a, T: Pod, K: Kind>(
        &self,
        stream: &Stream,
        mut writer: impl Write,
        from: impl Into<View<'a, T, K>>,
        mut progress: impl FnMut(usize),
    ) -> Result<(), TransferError> {
        let from = from.into().into_bytes();
        counting(|moved| {
            self.router.check_context(stream)?;
            let mut deliver = |bytes: &[u8], moved: &mut usize| {
                write_fully(&mut writer, bytes, moved)?;
                report(&mut progress, *moved)
            };
            let ring = (self.router).ring_or_else(stream, moved, from.len(), |range, moved| {
                deliver(&stream.to_vec(from.slice(range))?, moved)
            })?;
            if let Some(mut ring) = ring {
                let plan = Linear::new(*moved..from.len(), ring.slot_bytes());
                ring.begin(plan.chunks());
                let mut fetched = 0;
                for chunk in 0..plan.chunks() {
                    while fetched < plan.chunks().min(chunk + SLOTS) {
                        let range = plan.chunk(fetched);
                        stream.copy(ring.slot(fetched).slice(..range.len()), from.slice(range))?;
                        fetched += 1;
                    }
                    let slot = ring.slot(chunk).slice(..plan.chunk(chunk).len());
                    deliver(slot.as_view().read()?, moved)?;
                }
            }
            catching("the writer", || writer.flush())?
                .map_err(|error| io_error("flushing the writer", error))
        })
    }
}

pub(super) fn report(progress: &mut impl FnMut(usize), moved: usize) -> Result<()> {
    catching("the progress callback", || progress(moved))
}

/// Fills `to` from the reader through the driver's own path.
pub(super) fn read_directly<K: Kind>(
    stream: &Stream,
    to: ViewMut<'_, u8, K>,
    reader: &mut impl Read,
    moved: &mut usize,
) -> Result<()> {
    let mut bytes = vec![0; to.len()];
    let (count, outcome) = read_fully(reader, &mut bytes);
    stream.upload(to.slice(..count), &bytes[..count])?;
    *moved += count;
    outcome
}

/// As `read_exact`, but it also says how much was read before a failure.
pub(super) fn read_fully(reader: &mut impl Read, room: &mut [u8]) -> (usize, Result<()>) {
    let mut count = 0;
    let outcome = repeat("the reader", room.len(), &mut count, ended_early, |done| {
        reader.read(&mut room[done..]).map_err(explain_refusal)
    });
    (count, outcome)
}

fn write_fully(writer: &mut impl Write, bytes: &[u8], moved: &mut usize) -> Result<()> {
    let mut count = 0;
    let is_full = || io::Error::new(io::ErrorKind::WriteZero, "it takes no more bytes");
    let outcome = repeat("the writer", bytes.len(), &mut count, is_full, |done| {
        writer.write(&bytes[done..])
    });
    *moved += count;
    outcome
}

/// The system's own words do not say which argument it refuses.
fn explain_refusal(error: io::Error) -> io::Error {
    match (error.kind(), error.raw_os_error()) {
        (io::ErrorKind::InvalidInput, Some(_)) => io::Error::new(
            error.kind(),
            format!("{error}; for a file that was opened with O_DIRECT, use `upload_file`"),
        ),
        _ => error,
    }
}

fn ended_early() -> io::Error {
    let message = "it ended before the view was full; pass a shorter view";
    io::Error::new(io::ErrorKind::UnexpectedEof, message)
}

/// Calls `step` with the bytes `done` so far, until they are `total`.
fn repeat(
    who: &str,
    total: usize,
    done: &mut usize,
    stalled: impl Fn() -> io::Error,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> Result<()> {
    let failed = |error| -> Error { io_error(&format!("{who} failed"), error) };
    while *done < total {
        match catching(who, || step(*done))? {
            Ok(0) => return Err(failed(stalled())),
            Ok(count) if count <= total - *done => *done += count,
            Ok(_) => {
                return Err(failed(io::Error::other(
                    "it claims more bytes than it was given",
                )));
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(failed(error)),
        }
    }
    Ok(())
}
