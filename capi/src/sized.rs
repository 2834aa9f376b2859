//! The structs that begin with their own size, so that later versions can add fields.

use crate::status::invalid;
use cudamem::Result;
use cudamem::allocator::{SubAllocatorOptions, SubAllocatorStatistics};

/// A flag that promises that each stream given to the allocator lives as long as the allocator.
/// Memory then moves between streams by their own events, not by one of the whole device.
pub const CUDAMEM_LASTING_STREAMS: u64 = 1;

/// A flag that takes memory which GPUDirect RDMA can use.
pub const CUDAMEM_RDMA: u64 = 256;

/// The first fields of [`FullOptions`], which is what C sees. A pointer to either can be passed.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// `sizeof(cudamem_options)`.
    pub struct_size: usize,
    /// The most bytes to hold; zero for no limit.
    pub size_limit: usize,
    /// The fewest bytes to grow by.
    pub growth: usize,
    /// The bytes to take at once.
    pub preallocate: usize,
    /// `CUDAMEM_LASTING_STREAMS`, or zero.
    pub flags: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            struct_size: size_of::<Self>(),
            size_limit: 0,
            growth: 0,
            preallocate: 0,
            flags: 0,
        }
    }
}

/// The settings of an allocator. Zero is the default of each field but the first.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FullOptions {
    /// `sizeof(cudamem_options)`.
    pub struct_size: usize,
    /// The most bytes to hold; zero for no limit.
    pub size_limit: usize,
    /// The fewest bytes to grow by.
    pub growth: usize,
    /// The bytes to take at once.
    pub preallocate: usize,
    /// `CUDAMEM_LASTING_STREAMS` and `CUDAMEM_RDMA`, or zero.
    pub flags: u64,
    /// The most to hold over the peak in use, such as 0.05 for 5%; zero for no such bound.
    pub slack: f64,
}

impl Default for FullOptions {
    fn default() -> Self {
        Self {
            struct_size: size_of::<Self>(),
            size_limit: 0,
            growth: 0,
            preallocate: 0,
            flags: 0,
            slack: 0.0,
        }
    }
}

impl FullOptions {
    /// An older program's struct lacks the newer fields. A newer one's is accepted if it leaves the
    /// fields zero that this version does not know.
    ///
    /// # Safety
    ///
    /// `from` must be null, or point to as many bytes as its first field says.
    pub(crate) unsafe fn read(from: *const Options) -> Result<Option<Self>> {
        if from.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise. The rest is read once the size is known to suffice.
        let (first, later) = unsafe {
            let later = extra_bytes(from, "cudamem_options")?;
            (
                from.read(),
                std::slice::from_raw_parts(from.add(1).cast::<u8>(), later),
            )
        };
        let (slack, unknown) = later.split_first_chunk().unwrap_or((&[0; 8], later));
        if first.flags & !(CUDAMEM_LASTING_STREAMS | CUDAMEM_RDMA) != 0
            || unknown.iter().any(|&byte| byte != 0)
        {
            return Err(invalid(
                "the options have a flag or field that this version does not know; zero it, or update the library",
            ));
        }
        let slack = f64::from_ne_bytes(*slack);
        if slack.is_subnormal() {
            return Err(invalid(
                "the slack holds the bits of an integer; set it to a fraction such as 0.05",
            ));
        }
        Ok(Some(Self {
            struct_size: size_of::<Self>(),
            size_limit: first.size_limit,
            growth: first.growth,
            preallocate: first.preallocate,
            flags: first.flags,
            slack,
        }))
    }

    pub(crate) fn for_pool(&self) -> SubAllocatorOptions {
        let rdma = self.flags & CUDAMEM_RDMA != 0;
        let mut options = SubAllocatorOptions::new()
            .preallocate(self.preallocate)
            .rdma(rdma);
        if self.size_limit != 0 {
            options = options.size_limit(self.size_limit);
        }
        if self.growth != 0 {
            options = options.growth(self.growth);
        }
        if self.slack != 0.0 {
            options = options.slack(self.slack);
        }
        options
    }
}

/// An allocator's memory at one moment, in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Set it to `sizeof(cudamem_statistics)`. It becomes the number of bytes that were filled in.
    pub struct_size: usize,
    /// What is allocated, with each size rounded up to 256 bytes.
    pub used: usize,
    /// What has been taken from the driver, in use or not.
    pub held: usize,
    /// The most that has been used; with several streams, an upper bound.
    pub peak_used: usize,
    /// The most that has been held.
    pub peak_held: usize,
}

impl Statistics {
    /// # Safety
    ///
    /// `to` must be null, or point to as many bytes as its first field says.
    pub(crate) unsafe fn write(to: *mut Self, now: SubAllocatorStatistics) -> Result<()> {
        if to.is_null() {
            return Err(invalid("the place for the statistics is null"));
        }
        let statistics = Self {
            struct_size: size_of::<Self>(),
            used: now.used(),
            held: now.held(),
            peak_used: now.peak_used(),
            peak_held: now.peak_held(),
        };
        // SAFETY: the caller's promise. It is written once the size is known to suffice.
        unsafe { extra_bytes(to, "cudamem_statistics").map(|_| to.write(statistics)) }
    }
}

/// How much larger the caller's struct is than ours.
///
/// # Safety
///
/// `sized` must point to a struct that begins with its size.
unsafe fn extra_bytes<T>(sized: *const T, name: &str) -> Result<usize> {
    // More than this is a field that was never set.
    const LARGEST: usize = 4096;
    // SAFETY: the caller's promise.
    let size = unsafe { sized.cast::<usize>().read() };
    let extra = size.checked_sub(size_of::<T>()).filter(|_| size <= LARGEST);
    extra.ok_or_else(|| {
        invalid(format_args!(
            "struct_size is {size}; set it to sizeof({name})"
        ))
    })
}
