//! Telling the L2 cache which bytes to keep.

use crate::memory::{Kind, View};
use crate::sys::{self, CUaccessProperty, CUdeviceptr, CUlaunchAttributeValue};
use crate::{Attribute, Capabilities, Device, Error, Result, Stream};
use bytemuck::Pod;

/// How the L2 cache should treat kernels' accesses to one view. Give it to a
/// [stream](Stream::set_access_window), or to the [shape](super::Shape::with_access_window) of a launch
/// or a graph node.
///
/// It is a hint that changes no result, so it neither borrows the memory nor keeps it alive. Accesses
/// persist only in the part of the cache that [`Limit::PERSISTING_L2_CACHE_SIZE`](crate::Limit) sets
/// aside, and until [`Context::reset_persisting_l2_cache`](crate::Context::reset_persisting_l2_cache).
///
/// ```
/// use cudamem::{Driver, Limit, launch::AccessWindow, memory::device};
///
/// let stream = Driver::from_env()?.device(0)?.stream()?;
/// let table = device::zeros::<f32>(&stream, 1 << 20)?;
/// stream.context().set_limit(Limit::PERSISTING_L2_CACHE_SIZE, table.size_bytes())?;
/// stream.set_access_window(Some(AccessWindow::persisting(&table)))?;
/// assert_eq!(stream.access_window()?.map(|window| window.size_bytes()), Some(4 << 20));
/// # Ok::<(), cudamem::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUaccessPolicyWindow")]
#[must_use]
pub struct AccessWindow {
    address: CUdeviceptr,
    bytes: usize,
    /// The bits of a float from 0 to 1.
    hit_ratio: u32,
    hit: CUaccessProperty,
    miss: CUaccessProperty,
}

impl AccessWindow {
    /// The cache keeps these bytes rather than others.
    pub fn persisting<'a, T: Pod, K: Kind>(view: impl Into<View<'a, T, K>>) -> Self {
        Self::new(
            view.into(),
            sys::CU_ACCESS_PROPERTY_PERSISTING,
            sys::CU_ACCESS_PROPERTY_STREAMING,
        )
    }

    /// The cache gives these bytes up first.
    pub fn streaming<'a, T: Pod, K: Kind>(view: impl Into<View<'a, T, K>>) -> Self {
        Self::new(
            view.into(),
            sys::CU_ACCESS_PROPERTY_STREAMING,
            sys::CU_ACCESS_PROPERTY_NORMAL,
        )
    }

    /// Bytes that persisted become ordinary ones when they are next touched.
    pub fn normal<'a, T: Pod, K: Kind>(view: impl Into<View<'a, T, K>>) -> Self {
        Self::new(
            view.into(),
            sys::CU_ACCESS_PROPERTY_NORMAL,
            sys::CU_ACCESS_PROPERTY_NORMAL,
        )
    }

    fn new<T: Pod, K: Kind>(
        view: View<'_, T, K>,
        hit: CUaccessProperty,
        miss: CUaccessProperty,
    ) -> Self {
        Self {
            address: view.as_raw(),
            bytes: view.size_bytes(),
            hit_ratio: 1_f32.to_bits(),
            hit,
            miss,
        }
    }

    /// Applies the window to this fraction of its bytes, which keeps a view that is larger than the cache
    /// from evicting itself. The rest of a persisting window is streamed. A fraction outside 0 to 1 gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    pub fn with_hit_ratio(mut self, fraction: f32) -> Result<Self> {
        if !(0.0..=1.0).contains(&fraction) {
            return Err(Error::invalid(format_args!(
                "a hit ratio lies from 0 to 1, and {fraction} does not"
            )));
        }
        self.hit_ratio = fraction.abs().to_bits();
        Ok(self)
    }

    /// The address of the first byte.
    pub fn address(&self) -> CUdeviceptr {
        self.address
    }

    /// How many bytes it covers.
    pub fn size_bytes(&self) -> usize {
        self.bytes
    }

    /// The fraction of them that it applies to.
    pub fn hit_ratio(&self) -> f32 {
        f32::from_bits(self.hit_ratio)
    }

    pub(super) fn check(&self, device: &Device) -> Result<()> {
        let most = device.attribute(Attribute::MAX_ACCESS_POLICY_WINDOW_SIZE)? as usize;
        if self.bytes <= most {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "an access window of {} bytes exceeds the device's {most}; give it part of the view",
            self.bytes
        )))
    }

    /// The driver takes an empty window for none.
    pub(crate) fn to_raw(window: Option<Self>) -> CUlaunchAttributeValue {
        let mut value = CUlaunchAttributeValue::default();
        if let Some(window) = window.filter(|window| window.bytes > 0) {
            value.accessPolicyWindow = sys::CUaccessPolicyWindow {
                base_ptr: std::ptr::without_provenance_mut(window.address as usize),
                num_bytes: window.bytes,
                hitRatio: window.hit_ratio(),
                hitProp: window.hit,
                missProp: window.miss,
            };
        }
        value
    }
}

impl Stream {
    /// Gives later kernels on this stream a window, or none. A capture has a stream of its own, which starts
    /// without. It needs [`Capabilities::PERSISTING_L2_CACHE`]. A window larger than
    /// [`Attribute::MAX_ACCESS_POLICY_WINDOW_SIZE`] gives
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument).
    pub fn set_access_window(&self, window: Option<AccessWindow>) -> Result<()> {
        self.context().require(Capabilities::PERSISTING_L2_CACHE)?;
        window.map_or(Ok(()), |window| window.check(&self.device()))?;
        self.set_attribute(
            sys::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
            &AccessWindow::to_raw(window),
        )
    }

    /// The window that the stream has. The driver may have widened it to its own alignment.
    pub fn access_window(&self) -> Result<Option<AccessWindow>> {
        self.context().require(Capabilities::PERSISTING_L2_CACHE)?;
        let value = self.attribute(sys::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW)?;
        // SAFETY: the value starts zeroed, and any bytes are valid for these plain fields.
        let raw = unsafe { value.accessPolicyWindow };
        Ok((raw.num_bytes > 0).then_some(AccessWindow {
            address: raw.base_ptr.addr() as u64,
            bytes: raw.num_bytes,
            hit_ratio: raw.hitRatio.to_bits(),
            hit: raw.hitProp,
            miss: raw.missProp,
        }))
    }
}
