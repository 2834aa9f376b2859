//! Reads a file from an offset, without its cursor, also if it was opened with `O_DIRECT`.

use std::fs::File;
use std::io::{self, Read};

/// The most that passes through a buffer of our own at a time.
const LARGEST_DETOUR: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct ReaderAt<'a> {
    file: &'a File,
    offset: u64,
    /// What the offset, address and length of each read must be multiples of, if anything.
    alignment: Option<usize>,
}

impl<'a> ReaderAt<'a> {
    pub(super) fn new(file: &'a File, offset: u64) -> Self {
        let alignment = alignment_of(file);
        Self {
            file,
            offset,
            alignment,
        }
    }

    pub(super) fn skipping(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes as u64,
            ..self
        }
    }

    fn read_at(&self, room: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, room, offset);
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, room, offset);
        count.map_err(|error| match error.kind() {
            io::ErrorKind::NotSeekable => {
                io::Error::new(error.kind(), "the file has no offsets; use `upload_from`")
            }
            _ => error,
        })
    }

    /// Reads straight into `room` where the alignment allows it, and otherwise the blocks around it.
    fn read_aligned(&self, room: &mut [u8], alignment: usize) -> io::Result<usize> {
        let before = (self.offset % alignment as u64) as usize;
        let whole = room.len() / alignment * alignment;
        if before == 0 && whole != 0 && room.as_ptr().addr().is_multiple_of(alignment) {
            // The kernel cannot read into every kind of pinned memory.
            if let Ok(count) = self.read_at(&mut room[..whole], self.offset) {
                return Ok(count);
            }
        }
        let len = (before + room.len().min(LARGEST_DETOUR)).next_multiple_of(alignment);
        let mut storage = vec![0; len + alignment];
        let start = storage.as_ptr().addr().wrapping_neg() % alignment;
        let blocks = &mut storage[start..start + len];
        let read = self
            .read_at(blocks, self.offset - before as u64)
            .map_err(|error| {
                let message = format!("{error}, in a read of a file that was opened with O_DIRECT");
                io::Error::new(error.kind(), message)
            })?;
        blocks.get(before..read).unwrap_or_default().read(room)
    }
}

impl Read for ReaderAt<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let count = match self.alignment {
            Some(alignment) => self.read_aligned(room, alignment),
            None => self.read_at(room, self.offset),
        }?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// No block of a disk is larger than a page.
#[cfg(target_os = "linux")]
fn alignment_of(file: &File) -> Option<usize> {
    // SAFETY: the descriptor is open, and the call only reads its flags.
    let flags = unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), libc::F_GETFL) };
    (flags != -1 && flags & libc::O_DIRECT != 0).then(super::pinned::page_size)
}

#[cfg(not(target_os = "linux"))]
fn alignment_of(_: &File) -> Option<usize> {
    None
}
