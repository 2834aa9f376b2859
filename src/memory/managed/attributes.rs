//! Reads back the advice and the last prefetch of a managed range.
//!
//! Each answer holds for every page that the view touches. An empty view has no advice.

use crate::memory::{Location, Managed, View};
use crate::sys::{self, CUmem_range_attribute, CUmemLocation};
use crate::{Capabilities, Result};
use bytemuck::Pod;

/// All that the driver records about a managed range; see [`attributes`].
///
/// Each answer holds for every page that the view touches. An empty view has no advice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeAttributes {
    read_mostly: bool,
    preferred_location: Option<Location>,
    last_prefetch_location: Option<Location>,
    accessed_by: Vec<Location>,
}

impl RangeAttributes {
    /// See [`is_read_mostly`].
    pub fn is_read_mostly(&self) -> bool {
        self.read_mostly
    }

    /// See [`preferred_location`].
    pub fn preferred_location(&self) -> Option<Location> {
        self.preferred_location
    }

    /// See [`last_prefetch_location`].
    pub fn last_prefetch_location(&self) -> Option<Location> {
        self.last_prefetch_location
    }

    /// See [`accessed_by`].
    pub fn accessed_by(&self) -> &[Location] {
        &self.accessed_by
    }
}

/// Whether every page of `view` is advised to be read mostly.
#[doc(alias = "cuMemRangeGetAttribute", alias = "cudaMemRangeGetAttribute")]
pub fn is_read_mostly<'a, T: Pod>(view: impl Into<View<'a, T, Managed>>) -> Result<bool> {
    Ok(query(view.into().into_bytes(), &[Question::ReadMostly])?.read_mostly)
}

/// The preferred location of the pages of `view`, if they all have the same.
///
/// On some machines, such as virtual ones, the driver accepts a NUMA node as advice and drops it.
pub fn preferred_location<'a, T: Pod>(
    view: impl Into<View<'a, T, Managed>>,
) -> Result<Option<Location>> {
    Ok(query(view.into().into_bytes(), &[Question::Preferred])?.preferred_location)
}

/// Where the pages of `view` were last asked to go, if all to one place. They may not be there yet.
pub fn last_prefetch_location<'a, T: Pod>(
    view: impl Into<View<'a, T, Managed>>,
) -> Result<Option<Location>> {
    Ok(query(view.into().into_bytes(), &[Question::LastPrefetch])?.last_prefetch_location)
}

/// The processors that are advised to access every page of `view`.
pub fn accessed_by<'a, T: Pod>(view: impl Into<View<'a, T, Managed>>) -> Result<Vec<Location>> {
    Ok(query(view.into().into_bytes(), &[Question::AccessedBy])?.accessed_by)
}

/// All the attributes of `view`, in one query.
#[doc(alias = "cuMemRangeGetAttributes", alias = "cudaMemRangeGetAttributes")]
pub fn attributes<'a, T: Pod>(view: impl Into<View<'a, T, Managed>>) -> Result<RangeAttributes> {
    use Question::*;
    query(
        view.into().into_bytes(),
        &[ReadMostly, Preferred, LastPrefetch, AccessedBy],
    )
}

#[derive(Clone, Copy)]
enum Question {
    ReadMostly,
    Preferred,
    LastPrefetch,
    AccessedBy,
}

impl Question {
    /// Since CUDA 12.2 a location is a type and a number; before, it is a processor.
    fn attributes(self, typed: bool) -> &'static [CUmem_range_attribute] {
        use sys::*;
        match (self, typed) {
            (Self::ReadMostly, _) => &[CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY],
            (Self::AccessedBy, _) => &[CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY],
            (Self::Preferred, false) => &[CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION],
            (Self::LastPrefetch, false) => &[CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION],
            (Self::Preferred, true) => &[
                CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE,
                CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID,
            ],
            (Self::LastPrefetch, true) => &[
                CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE,
                CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID,
            ],
        }
    }
}

fn query(view: View<'_, u8, Managed>, questions: &[Question]) -> Result<RangeAttributes> {
    let mut answers = RangeAttributes::default();
    if view.is_empty() {
        return Ok(answers);
    }
    let typed = view
        .context()
        .capabilities()
        .contains(Capabilities::MANAGED_NUMA);
    let asked = questions
        .iter()
        .flat_map(|question| question.attributes(typed))
        .copied()
        .collect();
    let mut values = ask(view, asked)?.into_iter();
    for question in questions {
        let words: Vec<i32> = values
            .by_ref()
            .take(question.attributes(typed).len())
            .flatten()
            .collect();
        let location = || match words[..] {
            [kind, id] => Location::from_raw(CUmemLocation::new(kind as u32, id)),
            _ => words.first().copied().and_then(processor),
        };
        match question {
            Question::ReadMostly => answers.read_mostly = words != [0],
            Question::Preferred => answers.preferred_location = location(),
            Question::LastPrefetch => answers.last_prefetch_location = location(),
            Question::AccessedBy => {
                answers.accessed_by = words.into_iter().filter_map(processor).collect()
            }
        }
    }
    Ok(answers)
}

/// The words of each attribute: one, or one per processor for the list of accessors.
fn ask(
    view: View<'_, u8, Managed>,
    mut attributes: Vec<CUmem_range_attribute>,
) -> Result<Vec<Vec<i32>>> {
    view.context().call(|driver| {
        let mut values = Vec::new();
        for &attribute in &attributes {
            let listed = attribute == sys::CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
            values.push(vec![
                sys::CU_DEVICE_INVALID;
                if listed {
                    driver.device_count()? + 1
                } else {
                    1
                }
            ]);
        }
        let mut sizes: Vec<usize> = values.iter().map(|words| size_of_val(&words[..])).collect();
        let mut places: Vec<*mut sys::c_void> = values
            .iter_mut()
            .map(|words| words.as_mut_ptr().cast())
            .collect();
        let (address, bytes, count) = (view.as_raw(), view.len(), attributes.len());
        // SAFETY: the view keeps the range alive, and each attribute has a place of the stated size.
        unsafe {
            match attributes[..] {
                [only] => driver.mem_range_get_attribute(places[0], sizes[0], only, address, bytes),
                _ => driver.mem_range_get_attributes(
                    places.as_mut_ptr(),
                    sizes.as_mut_ptr(),
                    attributes.as_mut_ptr(),
                    count,
                    address,
                    bytes,
                ),
            }
        }?;
        Ok(values)
    })
}

fn processor(raw: sys::CUdevice) -> Option<Location> {
    match raw {
        sys::CU_DEVICE_CPU => Some(Location::Host),
        _ => usize::try_from(raw).ok().map(Location::Device),
    }
}
