//! The copies that each thread of the crew makes between the caller's memory and a slot.
//!
//! Plain `memcpy` leaves a part in its core's own cache, from which the GPU reads at half speed, and
//! a part is too small for it to choose stores that bypass the cache.

/// Where a copy leaves its bytes. Processors other than x86-64 use `memcpy` for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stores {
    /// In memory. With several pages read at once, a core moves 1.7 times as much as with `memcpy`.
    Bypassing,
    /// In the shared cache, so that the link need not compete with the crew for memory.
    Cached,
}

/// Whether the processor can move bytes to its shared cache, as [`Stores::Cached`] is meant to.
pub(super) fn can_cache() -> bool {
    #[cfg(target_arch = "x86_64")]
    return x86::can_demote();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy(stores: Stores, to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise, and the check for AVX2.
    unsafe {
        match stores {
            #[cfg(target_arch = "x86_64")]
            Stores::Bypassing => x86::past_the_cache(to, from, bytes),
            #[cfg(target_arch = "x86_64")]
            Stores::Cached if is_x86_feature_detected!("avx2") => {
                x86::to_the_shared_cache(to, from, bytes)
            }
            _ => to.copy_from_nonoverlapping(from, bytes),
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::{
        __cpuid_count, _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
        _mm256_loadu_si256, _mm256_storeu_si256,
    };
    use std::ops::Range;

    const LINE: usize = 64;
    const PAGE: usize = 4096;

    /// Whether the processor has AVX2 and `cldemote`.
    pub(super) fn can_demote() -> bool {
        // SAFETY: a processor with AVX2 has this leaf. Newer compilers need no `unsafe` for it.
        #[allow(unused_unsafe)]
        let features = || unsafe { __cpuid_count(7, 0) };
        is_x86_feature_detected!("avx2") && features().ecx & (1 << 25) != 0
    }

    /// Copies the two ends, and returns the rest: whole groups that start on a line of `to`.
    ///
    /// # Safety
    ///
    /// As for [`super::copy`].
    unsafe fn copy_ends(to: *mut u8, from: *const u8, bytes: usize, group: usize) -> Range<usize> {
        let head = (to.addr().wrapping_neg() % LINE).min(bytes);
        let tail = bytes - (bytes - head) % group;
        // SAFETY: both ends lie within the caller's bytes.
        unsafe {
            to.copy_from_nonoverlapping(from, head);
            (to.add(tail)).copy_from_nonoverlapping(from.add(tail), bytes - tail);
        }
        head..tail
    }

    /// Visits the offset of each line of the group at `start`. The hardware reads ahead only within a page,
    /// so this takes a line of each page in turn.
    #[inline(always)]
    fn lines<const GROUP: usize>(start: usize, mut visit: impl FnMut(usize)) {
        for line in 0..PAGE / LINE {
            for page in 0..GROUP / PAGE {
                visit(start + page * PAGE + line * LINE);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`super::copy`].
    pub(super) unsafe fn past_the_cache(to: *mut u8, from: *const u8, bytes: usize) {
        const GROUP: usize = 4 * PAGE;
        // SAFETY: the ends and the groups divide the caller's bytes. Groups start on a line of `to`,
        // as the stores need, and the fence orders those before whatever publishes them.
        // Every x86-64 processor has SSE2, and a prefetch may name any address.
        unsafe {
            for group in copy_ends(to, from, bytes, GROUP).step_by(GROUP) {
                lines::<GROUP>(group, |at| {
                    _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(at + GROUP).cast());
                    for at in [at, at + 16, at + 32, at + 48] {
                        _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                    }
                });
            }
            _mm_sfence();
        }
    }

    /// # Safety
    ///
    /// As for [`super::copy`], and the processor must have AVX2.
    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn to_the_shared_cache(to: *mut u8, from: *const u8, bytes: usize) {
        const GROUP: usize = 2 * PAGE;
        // SAFETY: this is a hint that never faults, and does nothing on older processors.
        let demote = |at| unsafe {
            asm!("cldemote [{}]", in(reg) to.wrapping_add(at), options(nostack, preserves_flags));
        };
        // SAFETY: the ends and the groups divide the caller's bytes.
        unsafe {
            let groups = copy_ends(to, from, bytes, GROUP);
            for group in groups.clone().step_by(GROUP) {
                let (is_first, is_last) = (group == groups.start, group + GROUP == groups.end);
                lines::<GROUP>(group, |at| {
                    if !is_last {
                        _mm_prefetch::<_MM_HINT_T1>(from.add(at + GROUP).cast());
                        asm!("prefetchw [{}]", in(reg) to.add(at + GROUP), options(nostack, preserves_flags));
                    }
                    for at in [at, at + 32] {
                        let half = _mm256_loadu_si256(from.add(at).cast());
                        _mm256_storeu_si256(to.add(at).cast(), half);
                    }
                    // A line that is still being written would hold this up.
                    if !is_first {
                        demote(at - GROUP);
                    }
                });
                if is_last {
                    lines::<GROUP>(group, demote);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Stores, copy};

    #[test]
    fn exactly_the_bytes_arrive_at_any_alignment() {
        let from: Vec<u8> = (0..40_000_u32)
            .map(|index| (index % 251 + 1) as u8)
            .collect();
        for stores in [Stores::Bypassing, Stores::Cached] {
            for bytes in [0, 1, 63, 8191, 8192, 8256, 16_383, 16_384, 16_448, 33_000] {
                for start in [0, 1, 16, 47, 63] {
                    let mut to = vec![0_u8; start + bytes + 64];
                    // SAFETY: both vectors have that many bytes from there.
                    unsafe { copy(stores, to[start..].as_mut_ptr(), from[3..].as_ptr(), bytes) };
                    assert!(to == [&vec![0; start], &from[3..3 + bytes], &[0; 64]].concat());
                }
            }
        }
    }
}
