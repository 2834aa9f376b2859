//! Blocks made of pages of our own, registered with the driver.

use super::pages::{Pages, STEP};
use crate::memory::Block;
use crate::memory::pinned::{RegisterFlags, Registration};
use crate::{Attribute, Capabilities, Context, Device, Error, ErrorKind, Result};
use std::alloc::Layout;

/// The plain allocator's tags are paddings, which are never this large.
pub(super) const TAG: u64 = u64::MAX;

/// None where the plain call should be made instead, which also says best why it cannot be done.
pub(super) fn allocate(context: &Context, layout: Layout) -> Result<Option<Block>> {
    context.driver().check_usable()?;
    if layout.size() < STEP {
        return Ok(None);
    }
    let (size, room) = (
        layout.size().next_multiple_of(STEP),
        super::room::in_the_container(),
    );
    if let Some(room) = room.filter(|&room| size as u64 > room) {
        return Err(Error::new(
            ErrorKind::OutOfMemory,
            format_args!(
                "{size} bytes cannot be pinned, as the container's memory limit leaves {room}; pin less, or raise the limit"
            ),
        ));
    }
    if !context.capabilities().contains(Capabilities::HOST_REGISTER) {
        return Ok(None);
    }
    let Some(mut pages) = Pages::map(layout) else {
        return Ok(None);
    };
    if let Some(node) = nearest_node(&context.device()) {
        pages.prefer_node(node);
    }
    pages.touch();
    let (start, len) = (pages.start(), pages.len());
    // SAFETY: the pages are zeroed and ours alone, and stay mapped while they are registered.
    let registration =
        unsafe { Registration::register_raw(context, start, len, RegisterFlags::PORTABLE, ()) };
    let registration = match registration {
        Ok(registration) => registration,
        Err(error) if error.kind() == ErrorKind::ContextLost => return Err(error),
        Err(_) => return Ok(None),
    };
    // From here on the driver has the pages, so a failure leaks them.
    pages.leak();
    let block = registration.into_raw()?.with_tag(TAG);
    if block.address().is_multiple_of(layout.align() as u64) {
        return Ok(Some(block));
    }
    // SAFETY: the block was made above, and nothing has used it.
    unsafe { deallocate(context, block) }.map(|()| None)
}

/// After an error the block is still the caller's.
///
/// # Safety
///
/// `block` must come from [`allocate`] for `context`, with pending work that covers all its use.
pub(super) unsafe fn deallocate(context: &Context, block: Block) -> Result<()> {
    context.driver().check_usable()?;
    let (start, len) = (block.host_ptr(), block.size());
    // SAFETY: the block is exactly what `allocate` registered, and is unmapped only below.
    let registration = unsafe { Registration::<u8>::from_raw(context, block, len) }?;
    if let Err(rejected) = registration.unregister() {
        let (registration, error) = rejected.into_parts();
        if let Err(rejected) = registration.into_raw() {
            std::mem::forget(rejected.into_inner());
        }
        return Err(error);
    }
    // SAFETY: these are the pages that `allocate` leaked, and the driver has let go of them.
    drop(unsafe { Pages::from_raw(start, len) });
    Ok(())
}

fn nearest_node(device: &Device) -> Option<usize> {
    let node = device.attribute(Attribute::HOST_NUMA_ID).ok().or_else(|| {
        // Drivers before 12.2 do not know, but the kernel does.
        let [domain, bus, slot] = [
            Attribute::PCI_DOMAIN_ID,
            Attribute::PCI_BUS_ID,
            Attribute::PCI_DEVICE_ID,
        ]
        .map(|attribute| device.attribute(attribute).ok());
        let (domain, bus, slot) = (domain?, bus?, slot?);
        let path = format!("/sys/bus/pci/devices/{domain:04x}:{bus:02x}:{slot:02x}.0/numa_node");
        std::fs::read_to_string(path).ok()?.trim().parse().ok()
    })?;
    usize::try_from(node).ok()
}
