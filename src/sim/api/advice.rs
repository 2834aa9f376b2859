//! Advice about managed memory, and the range attributes that report it.

use super::Place;
use crate::sim::prelude::*;

const PAGE: usize = 4096;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Advice {
    read_mostly: bool,
    preferred: Place,
    accessed_by: BTreeSet<CUdevice>,
    pub last_prefetch: Place,
}

impl Advice {
    /// The advice that two ranges have in common, which is what a query over both reports.
    fn common(self, other: Self) -> Self {
        let shared = |first, second| {
            if first == second {
                first
            } else {
                Place::Nowhere
            }
        };
        Self {
            read_mostly: self.read_mostly && other.read_mostly,
            preferred: shared(self.preferred, other.preferred),
            accessed_by: &self.accessed_by & &other.accessed_by,
            last_prefetch: shared(self.last_prefetch, other.last_prefetch),
        }
    }
}

impl Span {
    /// Advice applies to whole pages.
    fn pages(&self) -> Range<usize> {
        self.offset / PAGE..(self.offset + self.bytes).div_ceil(PAGE)
    }

    pub fn advise(&self, change: impl Fn(&mut Advice)) {
        self.allocation
            .status()
            .advice
            .update(self.pages(), |_, advice| change(advice));
    }

    pub fn advice(&self) -> Advice {
        let parts = self.allocation.status().advice.parts(self.pages());
        parts
            .into_iter()
            .map(|(_, advice)| advice.unwrap_or_default())
            .reduce(Advice::common)
            .unwrap_or_default()
    }
}

impl Call<'_> {
    /// Some advice ignores its place, which then need not be valid.
    fn advise(
        &mut self,
        address: CUdeviceptr,
        bytes: usize,
        advice: CUmem_advise,
        place: Outcome<Place>,
    ) -> Outcome {
        self.current_context()?;
        let span = self.managed_span(address, bytes, "advice")?;
        match advice {
            CU_MEM_ADVISE_SET_READ_MOSTLY => span.advise(|advice| advice.read_mostly = true),
            CU_MEM_ADVISE_UNSET_READ_MOSTLY => span.advise(|advice| advice.read_mostly = false),
            CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => {
                span.advise(|advice| advice.preferred = Place::Nowhere)
            }
            _ => match (advice, place?) {
                (_, Place::Nowhere) => return Err(CUDA_ERROR_INVALID_VALUE),
                (_, Place::Device(_)) if self.require_migration().is_err() => {
                    return self.require_migration();
                }
                (CU_MEM_ADVISE_SET_PREFERRED_LOCATION, place) => {
                    span.advise(|advice| advice.preferred = place)
                }
                (_, Place::HostNuma) => return Err(CUDA_ERROR_INVALID_VALUE),
                (CU_MEM_ADVISE_SET_ACCESSED_BY, place) => {
                    span.advise(|advice| advice.accessed_by.extend([place.ordinal()]))
                }
                (CU_MEM_ADVISE_UNSET_ACCESSED_BY, place) => span
                    .advise(|advice| advice.accessed_by.retain(|&other| other != place.ordinal())),
                _ => return Err(CUDA_ERROR_INVALID_VALUE),
            },
        }
        Ok(())
    }

    pub fn mem_advise(
        &mut self,
        address: CUdeviceptr,
        bytes: usize,
        advice: CUmem_advise,
        device: CUdevice,
    ) -> Outcome {
        let place = self.place_of_ordinal(device);
        self.advise(address, bytes, advice, place)
    }

    pub fn mem_advise_v2(
        &mut self,
        address: CUdeviceptr,
        bytes: usize,
        advice: CUmem_advise,
        location: CUmemLocation,
    ) -> Outcome {
        let place = self.place(location);
        self.advise(address, bytes, advice, place)
    }

    pub fn mem_range_get_attribute(
        &mut self,
        out: Pointer<c_void>,
        size: usize,
        attribute: CUmem_range_attribute,
        address: CUdeviceptr,
        bytes: usize,
    ) -> Outcome {
        self.current_context()?;
        let advice = self.managed_span(address, bytes, "a range query")?.advice();
        let out = out.cast::<c_int>();
        if attribute > CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION {
            self.require_version(12_020)?;
        }
        if attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY {
            require(size > 0 && size.is_multiple_of(4))?;
            let devices = advice
                .accessed_by
                .into_iter()
                .chain(std::iter::repeat(CU_DEVICE_INVALID));
            return (0..size / 4)
                .zip(devices)
                .try_for_each(|(index, device)| out.at(index).write(device));
        }
        require(size == 4)?;
        out.write(match attribute {
            CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY => advice.read_mostly.into(),
            CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION => advice.preferred.ordinal(),
            CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE => {
                advice.preferred.location_type() as c_int
            }
            CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID => advice.preferred.location_id(),
            CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION => advice.last_prefetch.ordinal(),
            CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE => {
                advice.last_prefetch.location_type() as c_int
            }
            CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID => advice.last_prefetch.location_id(),
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        })
    }

    pub fn mem_range_get_attributes(
        &mut self,
        outs: Pointer<*mut c_void>,
        sizes: Pointer<usize>,
        attributes: Pointer<CUmem_range_attribute>,
        count: usize,
        address: CUdeviceptr,
        bytes: usize,
    ) -> Outcome {
        require(count > 0)?;
        (0..count).try_for_each(|index| {
            let (out, size) = (outs.at(index).follow()?, sizes.at(index).read()?);
            self.mem_range_get_attribute(out, size, attributes.at(index).read()?, address, bytes)
        })
    }
}
