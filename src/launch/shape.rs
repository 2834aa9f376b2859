//! How many threads a launch runs, and how they are scheduled.

use super::AccessWindow;
use crate::sys::{self, CUlaunchAttribute, CUlaunchAttributeValue};
use crate::{Capabilities, Error, Result};

/// The grid of blocks, the block of threads, and the dynamic shared memory of a launch.
///
/// It is checked at the launch, or by [`Kernel::check`](super::Kernel::check).
///
/// ```
/// let shape = cudamem::launch::Shape::linear(1000).with_shared_memory(4096);
/// assert_eq!((shape.grid(), shape.block()), ([4, 1, 1], [256, 1, 1]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Shape {
    grid: [usize; 3],
    block: [u32; 3],
    shared_memory: u32,
    pub(crate) options: Options,
}

/// What a shape has beyond its sizes. The driver calls these attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    pub(crate) cluster: Option<[u32; 3]>,
    pub(crate) is_cooperative: bool,
    pub(crate) is_dependent: bool,
    pub(crate) window: Option<AccessWindow>,
}

impl Shape {
    /// `grid` blocks of `block` threads. A grid without blocks launches nothing.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid: grid.map(|blocks| blocks as usize),
            block,
            shared_memory: 0,
            options: Options::default(),
        }
    }

    /// At least `threads` threads along x, in blocks of 256. The kernel must ignore the surplus.
    pub fn linear(threads: usize) -> Self {
        Self::linear_in_blocks(threads, 256)
    }

    /// As [`linear`](Self::linear), in blocks of `block` threads.
    pub fn linear_in_blocks(threads: usize, block: u32) -> Self {
        Self {
            grid: [threads.div_ceil(block.max(1) as usize), 1, 1],
            block: [block, 1, 1],
            shared_memory: 0,
            options: Options::default(),
        }
    }

    /// Gives each block `bytes` of dynamic shared memory.
    pub fn with_shared_memory(mut self, bytes: u32) -> Self {
        self.shared_memory = bytes;
        self
    }

    /// Groups the blocks into clusters of this many along x, y and z, which must divide the grid. The
    /// blocks of a cluster run at once, and can reach each other's shared memory.
    ///
    /// It needs [`Capabilities::CLUSTER_LAUNCH`].
    pub fn in_clusters(mut self, blocks: [u32; 3]) -> Self {
        self.options.cluster = Some(blocks);
        self
    }

    /// Runs all the blocks at once, so that they can wait for each other. The device must have
    /// [room](super::Kernel::resident_blocks) for all.
    ///
    /// It needs [`Capabilities::COOPERATIVE_LAUNCH`].
    pub fn cooperative(mut self) -> Self {
        self.options.is_cooperative = true;
        self
    }

    /// Lets the kernel begin before the stream's previous one ends. It must then wait for that itself; see
    /// [`Stream::launch`](crate::Stream::launch). A node that is added by hand begins afterwards all the same.
    ///
    /// It needs [`Capabilities::DEPENDENT_LAUNCH`].
    #[doc(alias = "CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION")]
    pub fn dependent(mut self) -> Self {
        self.options.is_dependent = true;
        self
    }

    /// Gives this launch or graph node a window of its own, in place of the stream's.
    ///
    /// A launch needs [`Capabilities::LAUNCH_ACCESS_WINDOW`].
    pub fn with_access_window(mut self, window: AccessWindow) -> Self {
        self.options.window = Some(window);
        self
    }

    /// The blocks of a cluster along x, y and z, if the shape has clusters.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        self.options.cluster
    }

    /// Whether the shape is [`cooperative`](Self::cooperative).
    pub fn is_cooperative(&self) -> bool {
        self.options.is_cooperative
    }

    /// Whether the shape is [`dependent`](Self::dependent).
    pub fn is_dependent(&self) -> bool {
        self.options.is_dependent
    }

    /// Its own access window.
    pub fn access_window(&self) -> Option<AccessWindow> {
        self.options.window
    }

    /// The blocks along x, y and z. [`linear`](Self::linear) can ask for more than a launch accepts.
    pub fn grid(&self) -> [usize; 3] {
        self.grid
    }

    /// The threads of a block along x, y and z.
    pub fn block(&self) -> [u32; 3] {
        self.block
    }

    /// The bytes of dynamic shared memory in each block.
    pub fn shared_memory(&self) -> u32 {
        self.shared_memory
    }

    /// The grid, the block and the shared bytes, as the driver takes them.
    pub(crate) fn to_raw(self) -> Result<([u32; 3], [u32; 3], u32)> {
        if self.block.contains(&0) {
            return Err(Error::invalid(
                "a block needs at least one thread in each dimension",
            ));
        }
        if self.grid.iter().any(|&blocks| blocks > i32::MAX as usize) {
            let message = format!(
                "a grid of {:?} blocks is too large; give each thread more work",
                self.grid
            );
            return Err(Error::invalid(message));
        }
        self.options
            .cluster
            .map_or(Ok(()), |cluster| self.check_divides(cluster))?;
        Ok((
            self.grid.map(|blocks| blocks as u32),
            self.block,
            self.shared_memory,
        ))
    }

    pub(super) fn check_divides(&self, cluster: [u32; 3]) -> Result<()> {
        let divides = |(&all, part): (&usize, u32)| part > 0 && all.is_multiple_of(part as usize);
        if self.grid.iter().zip(cluster).all(divides) {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "a cluster of {cluster:?} blocks does not divide the grid of {:?}; round the grid up",
            self.grid
        )))
    }
}

impl Options {
    /// What the device must have for these, on a stream or in a graph.
    pub(crate) fn needs(&self) -> Capabilities {
        let mut needs = Capabilities::empty();
        needs.set(Capabilities::CLUSTER_LAUNCH, self.cluster.is_some());
        needs.set(Capabilities::COOPERATIVE_LAUNCH, self.is_cooperative);
        needs.set(Capabilities::DEPENDENT_LAUNCH, self.is_dependent);
        needs.set(Capabilities::PERSISTING_L2_CACHE, self.window.is_some());
        needs
    }

    pub(crate) fn to_raw(self) -> smallvec::SmallVec<[CUlaunchAttribute; 4]> {
        let mut list = smallvec::SmallVec::new();
        let mut add = |id, set: &dyn Fn(&mut CUlaunchAttributeValue)| {
            let mut attribute = CUlaunchAttribute {
                id,
                ..Default::default()
            };
            set(&mut attribute.value);
            list.push(attribute);
        };
        if let Some([x, y, z]) = self.cluster {
            let blocks = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
            add(sys::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &|it| {
                it.clusterDim = blocks
            });
        }
        if self.is_cooperative {
            add(sys::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &|it| {
                it.cooperative = 1
            });
        }
        if self.is_dependent {
            add(
                sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                &|it| {
                    it.programmaticStreamSerializationAllowed = 1;
                },
            );
        }
        if let Some(window) = self.window {
            add(sys::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &|it| {
                *it = AccessWindow::to_raw(Some(window))
            });
        }
        list
    }
}
