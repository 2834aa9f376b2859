//! Whether a context may use a piece of memory at all. A kernel that may not would lose the context.

use super::{Access, MemoryFlags, Record};
use crate::driver::output;
use crate::{Capabilities, Context, Error, ErrorKind, Result, Stream, Version, sys};

impl Record {
    /// Whether `context` is sure to reach the memory for as long as it lives.
    #[inline]
    pub(super) fn is_at_home_in(&self, context: &Context) -> bool {
        self.home == context.identity()
    }

    /// Checks that `stream` may use the memory at `address` in this way, and returns what the use counts as.
    #[inline]
    pub(crate) fn admit(&self, stream: &Stream, address: u64, access: Access) -> Result<Access> {
        const USUAL: MemoryFlags = MemoryFlags::READ_ONLY
            .union(MemoryFlags::READS_CONFLICT)
            .union(MemoryFlags::IN_GRAPH)
            .complement();
        if self.is_at_home_in(stream.context()) && USUAL.contains(self.extent.flags) {
            return Ok(access);
        }
        stream.check_same_driver(self.context(), "memory")?;
        self.admit_in(stream.context(), address, access)
    }

    /// As [`admit`](Self::admit), for a context of the memory's driver.
    pub(crate) fn admit_in(
        &self,
        context: &Context,
        address: u64,
        access: Access,
    ) -> Result<Access> {
        if self.extent.flags.contains(MemoryFlags::IN_GRAPH) {
            return Err(Error::new(
                ErrorKind::Unreachable,
                "this memory exists only inside its graph; add a node that copies it to a buffer",
            ));
        }
        if access.writes() && self.extent.flags.contains(MemoryFlags::READ_ONLY) {
            return Err(read_only());
        }
        if !self.is_at_home_in(context) {
            let same = self.home != 0 && context == self.context();
            if !same {
                self.through_peer_access(context, || {
                    self.check_reach(context, address, access.writes())
                })?;
            }
        }
        let conflicts =
            self.extent.flags.contains(MemoryFlags::READS_CONFLICT) && access != Access::Keep;
        Ok(if conflicts { Access::Update } else { access })
    }

    fn check_reach(&self, context: &Context, address: u64, writes: bool) -> Result<()> {
        let unreachable = |why: &str| {
            let (user, owner) = (
                context.device().ordinal(),
                self.context().device().ordinal(),
            );
            let message = format!(
                "device {user} cannot reach this memory, allocated through device {owner}; {why}"
            );
            Err(Error::new(ErrorKind::Unreachable, message))
        };
        let concurrent = |context: &Context| {
            context
                .capabilities()
                .contains(Capabilities::CONCURRENT_MANAGED_ACCESS)
        };
        if self.managed.is_some() && concurrent(self.context()) && !concurrent(context) {
            return unreachable(
                "it lacks concurrent managed access, so allocate the memory through it",
            );
        }
        let _current = context.enter()?;
        let driver = context.driver();
        let seen = output(|seen: *mut u64| {
            // SAFETY: this attribute is one device address.
            unsafe {
                driver.pointer_get_attribute(
                    seen.cast(),
                    sys::CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                    address,
                )
            }
        });
        match seen {
            Ok(seen) if seen == address => {}
            Err(error) if error.kind() != ErrorKind::InvalidArgument => return Err(error),
            _ => {
                return unreachable(
                    "grant access to its pool or mapping, enable peer access, or use a stream of its own device",
                );
            }
        }
        if writes && driver.version() >= Version::new(11, 1) {
            let flags = output(|flags: *mut u32| {
                // SAFETY: this attribute is one 32-bit set of flags.
                unsafe {
                    driver.pointer_get_attribute(
                        flags.cast(),
                        sys::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
                        address,
                    )
                }
            })?;
            if flags != sys::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE {
                return Err(read_only());
            }
        } else if writes
            && context
                .capabilities()
                .contains(Capabilities::VIRTUAL_MEMORY)
        {
            // On these drivers only a mapping can be read-only; they may refuse other memory.
            let location = sys::CUmemLocation::new(
                sys::CU_MEM_LOCATION_TYPE_DEVICE,
                context.device().ordinal() as i32,
            );
            // SAFETY: the call writes one set of flags.
            match output(|flags| unsafe { driver.mem_get_access(flags, &location, address) }) {
                Ok(flags) if flags == sys::CU_MEM_ACCESS_FLAGS_PROT_READ.into() => {
                    return Err(read_only());
                }
                Err(error) if error.kind() != ErrorKind::InvalidArgument => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

fn read_only() -> Error {
    Error::new(
        ErrorKind::Unreachable,
        "the device may only read this memory; register or map it for writing too",
    )
}
