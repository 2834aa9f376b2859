//! Copies that the hardware decompresses on the way.

use crate::driver::output;
use crate::memory::view::check_lengths;
use crate::memory::{Kind, View, ViewMut};
use crate::track::{Access, Region};
use crate::{Capabilities, Context, Enqueue, Error, ErrorKind, Result, Stream, sys};
use std::{fmt, ptr::with_exposed_provenance_mut};

/// A format of compressed data. Each is the bare format, with no frame, header or checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "CUmemDecompressAlgorithm")]
pub enum Compression {
    /// Deflate, as in RFC 1951.
    Deflate,
    /// One Snappy block.
    Snappy,
    /// One LZ4 block.
    Lz4,
}

impl Compression {
    fn to_raw(self) -> sys::CUmemDecompressAlgorithm {
        match self {
            Self::Deflate => sys::CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE,
            Self::Snappy => sys::CU_MEM_DECOMPRESS_ALGORITHM_SNAPPY,
            Self::Lz4 => sys::CU_MEM_DECOMPRESS_ALGORITHM_LZ4,
        }
    }
}

/// One piece of work for [`Stream::decompress`].
///
/// ```
/// use cudamem::memory::{copy::{Compression, Decompression}, device};
/// # use cudamem::{Driver, sim::{Profile, Simulator}};
/// # let driver = Driver::simulated(&Simulator::new(Profile::full()))?;
/// # let stream = driver.device(0)?.stream()?;
/// let block = device::from_slice(&stream, b"\x10\x0cecho\x2e\x04\x00")?;
/// let (mut text, mut written) = (device::alloc(&stream, 16)?, device::alloc(&stream, 1)?);
/// let job = Decompression::new(Compression::Snappy, &mut text, &block, &mut written)?;
/// // SAFETY: the block is well-formed, and expands to 16 bytes.
/// unsafe { stream.decompress([job]) }?;
/// assert_eq!(stream.to_vec(&text)?, b"echoechoechoecho");
/// # Ok::<(), cudamem::Error>(())
/// ```
#[doc(alias = "CUmemDecompressParams")]
pub struct Decompression<'a> {
    format: Compression,
    to: Region<'a>,
    from: Region<'a>,
    written: Region<'a>,
}

impl<'a> Decompression<'a> {
    /// Decompresses `from` into the start of `to`, and stores the number of bytes that this gives in the one
    /// element of `written`. Any other length of that gives [`LengthMismatch`](ErrorKind::LengthMismatch).
    pub fn new<D: Kind, S: Kind, W: Kind>(
        format: Compression,
        to: impl Into<ViewMut<'a, u8, D>>,
        from: impl Into<View<'a, u8, S>>,
        written: impl Into<ViewMut<'a, u32, W>>,
    ) -> Result<Self> {
        let written = written.into();
        check_lengths(written.len(), 1)?;
        Ok(Self {
            format,
            to: to.into().region,
            from: from.into().region,
            written: written.region,
        })
    }

    fn check(&self, formats: u32, most: usize) -> Result<()> {
        if formats & self.format.to_raw() == 0 {
            let message = format!(
                "this device cannot decompress {:?}; use another format",
                self.format
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        if self.to.bytes.max(self.from.bytes) > most {
            return Err(Error::invalid(format_args!(
                "this device decompresses at most {most} bytes at once; use smaller blocks and views"
            )));
        }
        Ok(())
    }

    /// Orders the memory. Work on no bytes is done here, as the driver has no address for them.
    fn prepare(&self, q: &mut Enqueue<'a>) -> Result<Option<sys::CUmemDecompressParams>> {
        let written = q.access(self.written, Access::Write)?;
        if self.to.bytes == 0 || self.from.bytes == 0 {
            // SAFETY: the element is aligned, ordered and kept alive by its stamp.
            q.call(|driver, stream| unsafe { driver.memset_d32_async(written, 0, 1, stream) })?;
            return Ok(None);
        }
        Ok(Some(sys::CUmemDecompressParams {
            srcNumBytes: self.from.bytes,
            dstNumBytes: self.to.bytes,
            dstActBytes: with_exposed_provenance_mut(written as usize),
            src: with_exposed_provenance_mut(q.access(self.from, Access::Read)? as usize),
            dst: with_exposed_provenance_mut(q.access(self.to, Access::Update)? as usize),
            algo: self.format.to_raw(),
            padding: [0; 20],
        }))
    }
}

impl fmt::Debug for Decompression<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Decompression({} bytes of {:?})",
            self.from.bytes, self.format
        )
    }
}

impl Stream {
    /// Queues decompressions on the device's engine, and returns at once. It needs
    /// [`Capabilities::DECOMPRESSION`], and cannot be part of a capture.
    ///
    /// The engine reaches memory from [`device::alloc`](crate::memory::device::alloc), and from pools and
    /// physical allocations that were created for decompression. Other memory, or a view longer than the
    /// engine takes, gives [`InvalidArgument`](ErrorKind::InvalidArgument). A device without the engine or
    /// the format gives [`Unsupported`](ErrorKind::Unsupported).
    ///
    /// # Safety
    ///
    /// When the work runs, each source must hold well-formed data of its format that expands to no
    /// more than its destination. The driver takes the destination's length only as a hint.
    #[doc(alias = "cuMemBatchDecompressAsync")]
    pub unsafe fn decompress<'a>(
        &self,
        jobs: impl IntoIterator<Item = Decompression<'a>>,
    ) -> Result<()> {
        let context = self.context();
        context.require(Capabilities::DECOMPRESSION)?;
        // This refuses a capture: graphs have no node for decompression.
        self.check_usable()?;
        let jobs: Vec<_> = jobs.into_iter().collect();
        if jobs.is_empty() {
            return Ok(());
        }
        let formats = limit(
            context,
            sys::CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK,
        )?;
        let most = limit(
            context,
            sys::CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH,
        )?;
        jobs.iter()
            .try_for_each(|job| job.check(formats, most as usize))?;
        self.submit_declaring(crate::track::User::Opaque, |q| {
            let mut list = Vec::with_capacity(jobs.len());
            for job in &jobs {
                list.extend(job.prepare(q)?);
            }
            if list.is_empty() {
                return Ok(());
            }
            let mut failed = usize::MAX;
            // SAFETY: the memory is ordered and kept alive by its stamps, and the caller vouches for the data.
            q.call_once_in_turn(|driver, stream| unsafe {
                driver.mem_batch_decompress_async(list.as_mut_ptr(), list.len(), 0, &mut failed, stream)
            })
            .map_err(|error| match list.get(failed) {
                Some(job) => error.context(format_args!(
                    "decompressing from {:p}, for which all three views must be in memory that the engine reaches",
                    job.src
                )),
                None => error,
            })
        })
    }
}

fn limit(context: &Context, attribute: sys::CUdevice_attribute) -> Result<u32> {
    let (driver, device) = (context.driver(), context.device().as_raw());
    // SAFETY: the call writes one integer.
    output(|value| unsafe { driver.device_get_attribute(value, attribute, device) })
        .map(i32::cast_unsigned)
}
