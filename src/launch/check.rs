//! Saying why a launch cannot run. The driver says only that an argument is invalid.

use super::{Kernel, KernelAttribute as Its, OccupancyFlags, Shape};
use crate::{Attribute, Capabilities, Error, ErrorKind, Result};

/// The most blocks in a cluster that every device with clusters runs.
const PORTABLE_CLUSTER: u128 = 8;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(Error::invalid(format_args!($($message)*)));
        }
    };
}

fn product(sizes: [u32; 3]) -> u128 {
    sizes.into_iter().map(u128::from).product()
}

impl Kernel {
    /// Gives [`InvalidArgument`](ErrorKind::InvalidArgument) if the device or the kernel cannot run `shape`,
    /// and names the limit that it breaks. A missing capability gives
    /// [`Unsupported`](ErrorKind::Unsupported).
    ///
    /// A launch that fails gives the same message, so this is only for knowing beforehand.
    pub fn check(&self, shape: Shape) -> Result<()> {
        let (device, (grid, block, shared)) = (self.module.context().device(), shape.to_raw()?);
        device.require(shape.options.needs())?;
        let sizes = [
            ("block", block, device.max_block()?),
            ("grid", grid, device.max_grid()?),
        ];
        for (what, asked, most) in sizes {
            let fits = asked.iter().zip(&most).all(|(asked, most)| asked <= most);
            ensure!(fits, "a {what} of {asked:?} exceeds the device's {most:?}");
        }
        let (threads, most) = (product(block), self.number(Its::MAX_THREADS_PER_BLOCK)?);
        ensure!(
            threads <= most.into(),
            "a block of {threads} threads exceeds this kernel's {most}; use smaller blocks"
        );
        let most = self.number(Its::MAX_DYNAMIC_SHARED_MEMORY)?;
        ensure!(
            shared <= most,
            "{shared} bytes of dynamic shared memory exceed this kernel's {most}; `Kernel::allow_shared_memory` \
             raises that, up to the device's {}",
            device.attribute(Attribute::MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
        );
        if device.capabilities().contains(Capabilities::CLUSTER_LAUNCH) {
            self.check_clusters(shape)?;
        }
        if shape.is_cooperative() {
            let each = self.resident_blocks(threads as u32, shared, OccupancyFlags::empty())?;
            let room = each * device.attribute(Attribute::MULTIPROCESSOR_COUNT)? as u32;
            ensure!(
                product(grid) <= room.into(),
                "a cooperative grid of {} blocks cannot be resident at once, as the device has room for {room}; \
                 give each block more work",
                product(grid)
            );
        }
        shape
            .access_window()
            .map_or(Ok(()), |window| window.check(&device))
    }

    #[cfg(feature = "sim")]
    #[inline]
    pub(crate) fn check_simulated_arguments(&self, args: &[super::Arg<'_>]) -> Result<()> {
        let driver = self.module.context().driver();
        let Some(simulator) = driver.simulator() else {
            return Ok(());
        };
        driver.check_usable()?;
        let mismatch = simulator.argument_mismatch(self.as_raw(), args.iter().map(|arg| arg.size));
        mismatch.map_or(Ok(()), |message| Err(Error::invalid(message)))
    }

    fn check_clusters(&self, shape: Shape) -> Result<()> {
        let [x, y, z] = [
            Its::REQUIRED_CLUSTER_X,
            Its::REQUIRED_CLUSTER_Y,
            Its::REQUIRED_CLUSTER_Z,
        ]
        .map(|it| self.number(it));
        let required = Some([x?, y?, z?]).filter(|blocks| !blocks.contains(&0));
        let Some(cluster) = shape.cluster().or(required) else {
            ensure!(
                self.number(Its::NEEDS_CLUSTERS)? == 0,
                "this kernel runs only in clusters; use `Shape::in_clusters`"
            );
            return Ok(());
        };
        let required = required.unwrap_or(cluster);
        ensure!(
            cluster == required,
            "this kernel needs clusters of {required:?} blocks, not of {cluster:?}"
        );
        shape.check_divides(cluster)?;
        ensure!(
            product(cluster) <= PORTABLE_CLUSTER || self.number(Its::ALLOWS_LARGE_CLUSTERS)? != 0,
            "a cluster of {} blocks exceeds {PORTABLE_CLUSTER}; some devices run more after \
             `KernelAttribute::ALLOWS_LARGE_CLUSTERS`",
            product(cluster)
        );
        Ok(())
    }

    fn number(&self, attribute: Its) -> Result<u32> {
        self.attribute(attribute).map(|value| value as u32)
    }

    /// Adds the cause to the driver's refusal of `shape`, if one can be found.
    #[cold]
    pub(crate) fn explain(&self, shape: Shape, refusal: Error) -> Error {
        if refusal.kind() != ErrorKind::InvalidArgument {
            return refusal;
        }
        match self.check(shape) {
            Err(cause) if cause.status().is_none() => refusal.with_message(cause),
            _ => refusal,
        }
    }
}
