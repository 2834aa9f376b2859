//! Uploads from a file, which all the threads read at once.

use super::error::{counting, io_error};
use super::io::{read_directly, read_fully, report};
use super::reader::ReaderAt;
use super::ring::Linear;
use super::slices::upload_through;
use super::{Transfer, TransferError};
use crate::bytemuck::Pod;
use crate::memory::{Kind, ViewMut};
use crate::{Error, ErrorKind, Result, Stream};
use std::fs::File;

impl Transfer {
    /// Fills `to` with the bytes of `file` from `offset` on, read by all the threads at once.
    ///
    /// `progress` gets the number of bytes queued so far, on the calling thread; its panic becomes
    /// an error. A file that is too short is refused before anything moves. The file's cursor is
    /// not used, and moves only on Windows. It may have been opened with `O_DIRECT`, whatever the
    /// offset and length. For a pipe, use [`upload_from`](Self::upload_from).
    pub fn upload_file<'a, T: Pod, K: Kind>(
        &self,
        stream: &Stream,
        to: impl Into<ViewMut<'a, T, K>>,
        file: &File,
        offset: u64,
        mut progress: impl FnMut(usize),
    ) -> Result<(), TransferError> {
        let mut to = to.into().into_bytes();
        let reader = ReaderAt::new(file, offset);
        let reader_at = |start| reader.skipping(start);
        counting(|moved| {
            self.router.check_context(stream)?;
            check_holds(file, offset, to.len())?;
            let ring = (self.router).ring_or_else(stream, moved, to.len(), |range, moved| {
                let mut reader = reader_at(range.start);
                read_directly(stream, to.reborrow().slice(range), &mut reader, moved)?;
                report(&mut progress, *moved)
            })?;
            let Some(mut ring) = ring else {
                return Ok(());
            };
            let fill = |start, staged: &mut [u8]| read_fully(&mut reader_at(start), staged).1;
            let plan = Linear::new(*moved..to.len(), ring.slot_bytes());
            upload_through(&mut ring, &plan, stream, to, moved, fill, |moved| {
                report(&mut progress, moved)?;
                // A child that the callback forked must stop here: it has no slots to read into.
                stream.context().driver().check_usable()
            })
        })
    }
}

fn check_holds(file: &File, offset: u64, bytes: usize) -> Result<()> {
    let metadata = (file.metadata()).map_err(|error| io_error("inspecting the file", error))?;
    // A block device reports no length.
    let len = if metadata.is_file() {
        metadata.len()
    } else {
        i64::MAX as u64
    };
    if offset
        .checked_add(bytes as u64)
        .is_some_and(|end| end <= len)
    {
        return Ok(());
    }
    let message = format!(
        "{bytes} bytes from offset {offset} do not fit in a file of {len}; pass a shorter view"
    );
    Err(Error::new(ErrorKind::OutOfBounds, message))
}
