//! Launching an executable: on the caller's promise, with borrowed memory, or into a capture.

use super::Executable;
use crate::memory::copy::{Destination, Source};
use crate::sync::lock;
use crate::track::{Region, StandingUses, User};
use crate::{Capabilities, Enqueue, Error, ErrorKind, Result, Stream};
use bytemuck::Pod;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

/// A borrow of memory that a graph uses, for [`Executable::replay`].
///
/// For an owner such as a mapping or a registration, pass its `view()` or `view_mut()`.
pub struct Loan<'a> {
    region: Option<Region<'a>>,
    is_mutable: bool,
}

impl<'a> Loan<'a> {
    /// Lends a buffer, view or array that the graph only reads.
    pub fn read<T: Pod>(memory: impl Into<Source<'a, T>>) -> Self {
        Self {
            region: memory.into().into_region(),
            is_mutable: false,
        }
    }

    /// Lends a buffer, view or array that the graph may write.
    pub fn write<T: Pod>(memory: impl Into<Destination<'a, T>>) -> Self {
        Self {
            region: memory.into().into_region(),
            is_mutable: true,
        }
    }
}

impl Executable {
    /// Queues the work on `stream`, ordered with all other use of its memory, and returns at once.
    ///
    /// Launches of one executable run one after another, whatever their streams. After the first, a
    /// launch costs the same for any number of buffers, plus a little for each that other work has
    /// used in conflict with the graph since the last.
    ///
    /// In a capture, the graph becomes part of that one, which needs [`Capabilities::CAPTURE_ACCESS`]. It
    /// must be as it was instantiated, and have no allocation nodes, no conditions and not the capture's pool.
    ///
    /// # Errors
    ///
    /// - [`InvalidArgument`](ErrorKind::InvalidArgument) if the stream is of another context, or is in a
    ///   capture with the graph's own pool.
    /// - [`InUse`](ErrorKind::InUse) while a buffer that the last launch [allocated](Self::take) is alive.
    /// - [`Capture`](ErrorKind::Capture) if the graph cannot be part of the stream's capture for another
    ///   reason.
    /// - Those of all work that is queued on a [`Stream`].
    ///
    /// # Safety
    ///
    /// A graph holds its memory without borrowing it, so the compiler cannot see this use. If it has a
    /// [pool](super::GraphPool), it counts as writing all the buffers that were allocated from that.
    ///
    /// - No host slice may be alive of memory that the graph writes, and no mutable one of memory
    ///   that it reads. Without concurrent managed access, none at all of its managed memory.
    /// - Memory that a host node gets as a slice may not have become flags or been exported since.
    /// - No other thread may use the memory during this call, unless both only read it.
    /// - What was promised for each kernel and each untracked view must hold for this launch too.
    #[doc(alias = "cuGraphLaunch", alias = "cudaGraphLaunch")]
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        self.check_context(stream)?;
        // SAFETY: the caller's promise.
        let launch = || unsafe { self.launch_ordered(stream) };
        match self.outputs.is_empty() {
            true => launch(),
            false => self.launch_with_outputs(stream, launch),
        }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    unsafe fn launch_ordered(&self, stream: &Stream) -> Result<()> {
        let launch = || {
            let _relaxed = self.context().driver().relaxed_if_shared()?;
            let _turn = lock(&self.turn);
            // SAFETY: the memory is ordered and kept alive by its claims; the caller vouches for the rest.
            stream.call_in_turn(|driver, stream| unsafe {
                driver.graph_launch(self.as_raw(), stream)
            })
        };
        stream.submit_as(User::Graph, |q| match q.is_captured() {
            true => self.launch_into_capture(q),
            // SAFETY: the caller has no slice on loan.
            false => unsafe { self.standing_uses().launch(q, launch) },
        })
    }

    /// As [`launch`](Self::launch), for a graph without kernels. It is safe, because the caller lends all
    /// the memory that the graph uses, and each live buffer of its pool. What has been dropped needs no loan,
    /// unless it is of the pool, and another graph or a part of it is still alive.
    ///
    /// A missing loan gives [`InvalidArgument`](ErrorKind::InvalidArgument), which names the bytes. Kernels,
    /// work from [`Stream::enqueue`] and untracked views give [`Unsupported`](ErrorKind::Unsupported). The
    /// check takes time in proportion to the graph's buffers.
    ///
    /// ```
    /// use cudamem::memory::{device, graph::Loan, pinned};
    ///
    /// let stream = cudamem::Driver::from_env()?.device(0)?.stream()?;
    /// let (mut host, mut data) = (pinned::alloc::<u8>(&stream, 4)?, device::alloc(&stream, 4)?);
    /// let upload = stream.capture(|stream| stream.copy(&mut data, &host))?.instantiate()?;
    /// host.write()?.fill(7);
    /// upload.replay(&stream, [Loan::read(&host), Loan::write(&mut data)])?;
    /// assert_eq!(stream.to_vec(&data)?, [7; 4]);
    /// # Ok::<(), cudamem::Error>(())
    /// ```
    pub fn replay<'a>(
        &self,
        stream: &Stream,
        loans: impl IntoIterator<Item = Loan<'a>>,
    ) -> Result<()> {
        self.context().driver().check_usable()?;
        let loans = loans
            .into_iter()
            .filter_map(|loan| Some((loan.region?, loan.is_mutable)));
        let (loans, uses) = (Vec::from_iter(loans), self.standing_uses());
        if uses.facts.is_opaque {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "the graph has a kernel or other work that was unsafe to queue; use `launch`",
            ));
        }
        let _turn = uses.check_loans(&loans)?;
        // SAFETY: whatever a slice or another thread could reach is borrowed, and there is no kernel.
        unsafe { self.launch(stream) }
    }

    /// Sends the graph to the device in the order of `stream`, which its first launch would do otherwise.
    /// It runs none of the work, does not wait, and needs [`Capabilities::GRAPH_UPLOAD`]. A stream of another
    /// context gives [`InvalidArgument`](ErrorKind::InvalidArgument), and one in a capture gives
    /// [`Capture`](ErrorKind::Capture).
    #[doc(alias = "cuGraphUpload", alias = "cudaGraphUpload")]
    pub fn upload(&self, stream: &Stream) -> Result<()> {
        self.check_context(stream)?;
        self.context().require(Capabilities::GRAPH_UPLOAD)?;
        stream.check_usable()?;
        self.standing_uses();
        self.context().call(|_| {
            let _turn = lock(&self.turn);
            // SAFETY: both handles are alive, and the call touches none of the graph's memory.
            stream.call_in_turn(|driver, stream| unsafe {
                driver.graph_upload(self.as_raw(), stream)
            })
        })
    }

    #[cold]
    fn launch_into_capture<'a>(&'a self, queue: &mut Enqueue<'a>) -> Result<()> {
        let refusal = |why| {
            Error::new(
                ErrorKind::Capture,
                format_args!("the graph cannot be part of a capture, as {why}"),
            )
        };
        if self.plan.allocates() {
            return Err(refusal(
                "it has allocation nodes; allocate from a graph pool instead",
            ));
        }
        if !self.plan.conditions.is_empty() {
            return Err(refusal("it has conditions; launch it by itself"));
        }
        let changed = || refusal("it is not as it was instantiated; instantiate its graph again");
        let template = self.template.as_deref().ok_or_else(changed)?;
        queue.capture_child(
            self.standing_uses(),
            |driver, graph, (after, count), node| {
                let _turn = lock(&template.turn);
                if self.edits != Some(template.edits.load(Relaxed)) {
                    return Err(changed());
                }
                // SAFETY: the handles are alive, no other thread uses either graph, and the call writes a node.
                unsafe {
                    driver.graph_add_child_graph_node(
                        node,
                        graph,
                        after,
                        count,
                        template.handle.get(),
                    )
                }
            },
        )
    }

    fn standing_uses(&self) -> &StandingUses {
        (self.uses).get_or_init(|| StandingUses::new(self.plan.uses(), self.context()).into())
    }

    #[inline]
    fn check_context(&self, stream: &Stream) -> Result<()> {
        if stream.context() != self.context() {
            return Err(Error::invalid(
                "the graph belongs to another context than the stream; make it there too",
            ));
        }
        Ok(())
    }
}

impl fmt::Debug for Loan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan")
            .field("address", &self.region.map(|region| region.address()))
            .field("is_mutable", &self.is_mutable)
            .finish()
    }
}
