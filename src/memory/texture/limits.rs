//! How large a texture can be.

use crate::driver::output;
use crate::memory::array::{Element, raw_format};
use crate::sys::{self, Function};
use crate::{Attribute, Device, Result};

/// The most elements of type `T` in a texture over linear memory.
///
/// CUDA 11.0 has only one limit for all types, which this then gives.
#[doc(alias = "cuDeviceGetTexture1DLinearMaxWidth")]
pub fn max_linear_width<T: Element>(device: &Device) -> Result<usize> {
    let (driver, (format, channels)) = (device.driver(), raw_format::<T>()?);
    if !driver.has(Function::device_get_texture_1d_linear_max_width) {
        let any_type = Attribute::from_raw(sys::CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
        return device.attribute(any_type).map(|width| width as usize);
    }
    // SAFETY: the call writes one size.
    output(|width| unsafe {
        driver.device_get_texture_1d_linear_max_width(width, format, channels, device.as_raw())
    })
}
