//! The arguments of a launch.

use crate::Result;
use crate::memory::tensor_map::TensorMap;
use crate::memory::texture::{Parts, Surface, Texture};
use crate::memory::{Kind, View, ViewMut, check_apart, resolve_blocks};
use crate::track::{Access, RecordRef, Region};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::{fmt, ops::Range};

/// One parameter of a kernel: a pointer to memory that the launch is ordered with, or a plain value.
///
/// Pass one for each parameter, in order. A pointer is 8 bytes, and a value must have exactly its parameter's
/// size, so write its type out. Making one neither waits nor orders anything; the launch does the ordering.
///
/// ```
/// use cudamem::launch::{Arg, Module, Shape};
/// # let driver = cudamem::Driver::from_env()?;
/// # if let Some(simulator) = driver.simulator() {
/// #     simulator.register_kernel("scale", |launch| {
/// #         launch.write(launch.arg(0), &[launch.read::<f32>(launch.arg(1), 1)[0] * launch.arg::<f32>(2)]);
/// #     });
/// # }
/// # let stream = driver.device(0)?.stream()?;
/// # let ptx = ".version 7.0\n.target sm_52\n.address_size 64
/// # .visible .entry scale(.param .u64 to, .param .u64 from, .param .f32 factor) {
/// #     .reg .u64 %to, %from;
/// #     .reg .f32 %value, %factor;
/// #     ld.param.u64 %to, [to];
/// #     ld.param.u64 %from, [from];
/// #     ld.param.f32 %factor, [factor];
/// #     ld.global.f32 %value, [%from];
/// #     mul.f32 %value, %value, %factor;
/// #     st.global.f32 [%to], %value;
/// #     ret;
/// # }";
/// use cudamem::memory::device;
///
/// // void scale(float *to, const float *from, float factor) { *to = *from * factor; }
/// let kernel = Module::from_ptx(&stream, ptx)?.kernel("scale")?;
/// let (from, mut to) = (device::from_slice(&stream, &[2.0_f32])?, device::alloc::<f32>(&stream, 1)?);
/// let shape = Shape::new([1; 3], [1; 3]);
/// // SAFETY: these are the kernel's parameters, and it touches one element of each buffer.
/// unsafe { stream.launch(&kernel, shape, &[Arg::write(&mut to), Arg::read(&from), Arg::value(1.5_f32)]) }?;
/// assert_eq!(stream.to_vec(&to)?, [3.0]);
/// # Ok::<(), cudamem::Error>(())
/// ```
pub struct Arg<'a> {
    /// The parameter's bytes, in words so that they are aligned.
    pub(crate) words: SmallVec<[u64; 2]>,
    #[cfg(feature = "sim")]
    pub(super) size: usize,
    memory: Option<(Region<'a>, Access)>,
    /// The memory instead, if it is a list of blocks.
    blocks: Vec<(Region<'a>, Access)>,
    /// The record of an object that the value names, which must outlive the launch.
    object: Option<&'a RecordRef>,
}

impl<'a> Arg<'a> {
    /// A pointer to elements that the kernel only reads.
    #[inline]
    pub fn read<T: Pod, K: Kind>(view: impl Into<View<'a, T, K>>) -> Self {
        let region = view.into().region;
        Self::value(region.address()).using(region, Access::Read)
    }

    /// A pointer to elements that the kernel may read and write.
    #[inline]
    pub fn write<T: Pod, K: Kind>(view: impl Into<ViewMut<'a, T, K>>) -> Self {
        let region = view.into().region;
        Self::value(region.address()).using(region, Access::Write)
    }

    /// A pointer to the start of `view`, of which the kernel reads only the elements in `blocks`.
    ///
    /// A block that is out of bounds gives [`OutOfBounds`](crate::ErrorKind::OutOfBounds), and the message
    /// names it.
    pub fn read_blocks<T: Pod, K: Kind>(
        view: impl Into<View<'a, T, K>>,
        blocks: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Self> {
        let view = view.into();
        let blocks = resolve_blocks("block", blocks, view.len())?;
        Ok(Self::value(view.as_raw()).using_blocks(view, blocks, Access::Read))
    }

    /// A pointer to the start of `view`, of which the kernel reads and writes only the elements in
    /// `blocks`. Work on the other elements is not ordered with it.
    ///
    /// Blocks that overlap give [`InvalidArgument`](crate::ErrorKind::InvalidArgument), and one that is out
    /// of bounds gives [`OutOfBounds`](crate::ErrorKind::OutOfBounds). The message names them.
    ///
    /// ```
    /// # use cudamem::{Driver, launch::Arg, memory::device};
    /// # let device = Driver::from_env()?.device(0)?;
    /// let mut cache = device::alloc::<f32>(&device, 64 * 256)?;
    /// let pages = [7, 40, 3].map(|page| page * 256..(page + 1) * 256);
    /// let argument = Arg::write_blocks(&mut cache, pages)?;
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn write_blocks<T: Pod, K: Kind>(
        view: impl Into<ViewMut<'a, T, K>>,
        blocks: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Self> {
        Self::read_and_write_blocks(view, [], blocks)
    }

    /// As [`write_blocks`](Self::write_blocks), for a kernel that also only reads some other blocks,
    /// such as a prefix that it shares with other streams.
    pub fn read_and_write_blocks<T: Pod, K: Kind>(
        view: impl Into<ViewMut<'a, T, K>>,
        read: impl IntoIterator<Item = Range<usize>>,
        written: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Self> {
        let view = View::from(view.into());
        let read = resolve_blocks("read block", read, view.len())?;
        let written = resolve_blocks("block", written, view.len())?;
        check_apart(("block", &written), ("read block", &read))?;
        let reading = Self::value(view.as_raw()).using_blocks(view, read, Access::Read);
        Ok(reading.using_blocks(view, written, Access::Write))
    }

    /// A value, which must have the size and layout of the kernel's parameter.
    #[inline]
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// As [`value`](Self::value), for one whose size is known only at run time. The bytes are copied.
    #[inline]
    pub fn bytes(bytes: &[u8]) -> Self {
        let mut words = SmallVec::from_elem(0, bytes.len().div_ceil(8).max(1));
        bytemuck::cast_slice_mut::<u64, u8>(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self {
            words,
            #[cfg(feature = "sim")]
            size: bytes.len(),
            memory: None,
            blocks: Vec::new(),
            object: None,
        }
    }

    /// A `cudaTextureObject_t`. The launch counts as reading all the texture's memory.
    pub fn texture(texture: &'a Texture) -> Self {
        Self::object(texture.parts(), Access::Read)
    }

    /// A `cudaSurfaceObject_t` that the kernel only reads.
    pub fn read_surface(surface: &'a Surface) -> Self {
        Self::object(surface.parts(), Access::Read)
    }

    /// A `cudaSurfaceObject_t` that the kernel may read and write.
    pub fn write_surface(surface: &'a mut Surface) -> Self {
        Self::object(surface.parts(), Access::Update)
    }

    /// A `const __grid_constant__ CUtensorMap`, by value. The launch counts as reading or writing
    /// the map's whole view, as its [`Tensor`](crate::memory::tensor_map::Tensor) said.
    pub fn tensor_map(map: &'a TensorMap) -> Self {
        let (region, access) = map.usage();
        // The driver copies these bytes to the offset, and so the alignment, that the kernel declares.
        Self::value(*map.as_raw()).using(region, access)
    }

    fn object((raw, region, record): Parts<'a>, access: Access) -> Self {
        Self {
            object: Some(record),
            ..Self::value(raw).using(region, access)
        }
    }

    /// Orders the launch with memory that the value refers to.
    #[inline]
    pub(crate) fn using(mut self, region: Region<'a>, access: Access) -> Self {
        self.memory = Some((region, access));
        self
    }

    fn using_blocks<T: Pod, K: Kind>(
        mut self,
        view: View<'a, T, K>,
        blocks: Vec<Range<usize>>,
        access: Access,
    ) -> Self {
        let regions = blocks.into_iter().map(|block| view.part(block).region);
        self.blocks.extend(regions.map(|region| (region, access)));
        self
    }

    /// Everything that a launch with this argument must be ordered with and keep alive.
    #[inline]
    pub(crate) fn uses(&self) -> impl Iterator<Item = (Region<'a>, Access)> {
        let object = self
            .object
            .map(|object| (Region::new(object, 0, 1), Access::Keep));
        (self.memory.into_iter().chain(object)).chain(self.blocks.iter().copied())
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arg")
            .field("words", &format_args!("{:x?}", self.words))
            .field("access", &self.memory.map(|(_, access)| access))
            .field("blocks", &self.blocks.len())
            .finish()
    }
}
