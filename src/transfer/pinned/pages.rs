//! Anonymous huge pages from the Linux kernel.

use super::super::options::default_threads;
use super::page_size;
use std::alloc::Layout;
use std::ffi::{c_int, c_ulong};
use std::sync::{LazyLock, Mutex, PoisonError};

/// Blocks are multiples of this, whatever the size of a huge page: that can be 512 MiB.
pub(super) const STEP: usize = 2 << 20;
/// With less than this to do, a thread costs more to start than it saves.
const BYTES_PER_THREAD: usize = 2 * STEP;

/// The size of the system's transparent huge pages.
fn huge_page() -> usize {
    static SIZE: LazyLock<usize> = LazyLock::new(|| {
        let text = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
        let size = text.ok().and_then(|text| text.trim().parse::<usize>().ok());
        size.filter(|size| size.is_power_of_two()).unwrap_or(STEP)
    });
    *SIZE
}

/// The length and the alignment of the mapping for `layout`. What lies past its last huge page gets
/// small ones.
fn shape(layout: Layout, page: usize, huge_page: usize) -> Option<(usize, usize)> {
    let len = layout.size().checked_next_multiple_of(STEP.max(page))?;
    let largest_page = if len >= huge_page { huge_page } else { page };
    Some((len, layout.align().max(largest_page).max(STEP)))
}

/// Zeroed pages, unmapped on drop.
pub(super) struct Pages {
    start: *mut u8,
    len: usize,
}

impl Pages {
    /// Maps pages for `layout`; none if the system has no room.
    pub(super) fn map(layout: Layout) -> Option<Self> {
        let (len, alignment) = shape(layout, page_size(), huge_page())?;
        // Mapping more than there is may succeed, and touching it would get the process killed.
        if super::room::on_the_host().is_some_and(|room| len as u64 > room) {
            return None;
        }
        let padded = len.checked_add(alignment)?;
        let rights = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: this makes a new mapping, wherever there is room.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), padded, rights, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return None;
        }
        let before = base.addr().next_multiple_of(alignment) - base.addr();
        // SAFETY: the three ranges divide the new mapping, at multiples of the page size.
        let pages = unsafe {
            let start = base.cast::<u8>().add(before);
            drop(Self::from_raw(base.cast(), before));
            drop(Self::from_raw(start.add(len), padded - before - len));
            Self::from_raw(start, len)
        };
        // SAFETY: the range is ours, and neither hint changes its contents.
        unsafe {
            libc::madvise(pages.start.cast(), len, libc::MADV_HUGEPAGE);
            // After a fork, our next write could move us off the pages that the GPU has pinned.
            (libc::madvise(pages.start.cast(), len, libc::MADV_DONTFORK) == 0).then_some(pages)
        }
    }

    /// # Safety
    ///
    /// The range must be whole mapped pages, which nothing else uses or unmaps.
    pub(super) unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    pub(super) fn leak(self) {
        std::mem::forget(self);
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Has untouched pages come from `node` while it has room. A refusal only costs speed.
    pub(super) fn prefer_node(&self, node: usize) {
        const MPOL_PREFERRED: c_int = 1;
        const BITS: usize = c_ulong::BITS as usize;
        // The kernel ignores the mask's last bit.
        let mut mask: Vec<c_ulong> = vec![0; node / BITS + 2];
        mask[node / BITS] = 1 << (node % BITS);
        let (nodes, bits) = (mask.as_ptr(), mask.len() * BITS);
        // SAFETY: the range is ours, and the mask has that many bits.
        unsafe {
            libc::syscall(
                libc::SYS_mbind,
                self.start,
                self.len,
                MPOL_PREFERRED,
                nodes,
                bits,
                0,
            )
        };
    }

    /// Has the kernel supply and zero every page now, on several threads.
    pub(super) fn touch(&mut self) {
        let threads = default_threads().min(self.len / BYTES_PER_THREAD);
        // SAFETY: the pages are mapped, read as zeros, and are borrowed exclusively.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.start, self.len) };
        let untouched = Mutex::new(bytes.chunks_mut(STEP));
        let next = || {
            untouched
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next()
        };
        let touch = || {
            while let Some(page) = next() {
                for byte in page.iter_mut().step_by(page_size()) {
                    // SAFETY: this is a write through a reference.
                    unsafe { std::ptr::write_volatile(byte, 0) };
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..threads {
                // The others do the share of a thread that cannot start.
                let _ = std::thread::Builder::new().spawn_scoped(scope, touch);
            }
            touch();
        });
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.len != 0 {
            // SAFETY: the pages are ours alone.
            unsafe { libc::munmap(self.start.cast(), self.len) };
        }
    }
}

pub(super) fn ask_for_huge_pages(bytes: &mut [u8]) {
    let before = bytes.as_ptr().addr().wrapping_neg() % huge_page();
    let len = bytes.len().saturating_sub(before) / huge_page() * huge_page();
    if len != 0 {
        // SAFETY: the range is whole pages within the slice, and the hint leaves their contents.
        unsafe {
            libc::madvise(
                bytes[before..].as_mut_ptr().cast(),
                len,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_with_large_pages_wastes_no_more_memory() {
        const MIB: usize = 1 << 20;
        let shape = |size, page, huge| shape(Layout::array::<u8>(size).unwrap(), page, huge);
        assert_eq!(shape(3 * MIB, 4096, 2 * MIB), Some((4 * MIB, 2 * MIB)));
        assert_eq!(
            shape(3 * MIB, 64 << 10, 512 * MIB),
            Some((4 * MIB, 2 * MIB))
        );
        assert_eq!(
            shape(513 * MIB, 64 << 10, 512 * MIB),
            Some((514 * MIB, 512 * MIB))
        );
    }
}
