//! Plain memory and events that are shared with other processes.

use crate::sim::prelude::*;

const MEMORY: u64 = u64::from_le_bytes(*b"sim:mem\0");
const EVENT: u64 = u64::from_le_bytes(*b"sim:evnt");
const EVENT_LABEL: &str = "event";

/// An allocation that shows memory from elsewhere, and so goes back to no heap or pool.
pub(crate) struct Import {
    /// The identity of the file, and the offset in it.
    origin: (u64, usize),
    /// How often `cuIpcOpenMemHandle` gave it; 0 if another call did.
    opens: usize,
}

/// What a handle says about an allocation.
pub(crate) struct Exported {
    ticket: Ticket,
    offset: usize,
    bytes: usize,
    device: usize,
    /// The identity of its pool's file, or 0.
    pub pool: u64,
}

impl Exported {
    pub fn encode(allocation: &Allocation, pool: u64) -> Outcome<[u64; 8]> {
        let [process, fd, identity] = allocation.backing.share()?;
        let [offset, bytes, device] =
            [allocation.offset, allocation.bytes, allocation.device].map(|size| size as u64);
        Ok([MEMORY, process, fd, identity, offset, bytes, device, pool])
    }

    pub fn decode(words: [u64; 8]) -> Outcome<Self> {
        let [mark, process, fd, identity, offset, bytes, device, pool] = words;
        require(mark == MEMORY)?;
        let [offset, bytes, device] = [offset, bytes, device].map(|size| size as usize);
        Ok(Self {
            ticket: [process, fd, identity],
            offset,
            bytes,
            device,
            pool,
        })
    }
}

impl State {
    /// Shows part of a file at new addresses, as an allocation, which `place` may adjust.
    pub fn import(
        &mut self,
        file: &PublicFile,
        part: Range<usize>,
        place: impl FnOnce(&mut Allocation),
    ) -> Outcome<Arc<Allocation>> {
        require(!part.is_empty() && part.end <= file.bytes)?;
        let (id, origin) = (self.new_id(), (file.identity, part.start));
        let mut allocation =
            Allocation::new(id, Kind::Device, (file.backing()?, part.start), part.len());
        place(&mut allocation);
        self.imports.insert(id, Import { origin, opens: 0 });
        Ok(self.memory.insert(allocation))
    }

    /// The allocation that already shows `exported` in this context or pool, or else a new one.
    pub fn import_once(
        &mut self,
        exported: &Exported,
        context: Option<Id>,
        pool: Option<Id>,
    ) -> Outcome<Arc<Allocation>> {
        let origin = (exported.ticket[2], exported.offset);
        let known = self.memory.live().find(|allocation| {
            (allocation.context, allocation.pool) == (context, pool)
                && self
                    .imports
                    .get(&allocation.id)
                    .is_some_and(|import| import.origin == origin)
        });
        if let Some(known) = known {
            return Ok(known.clone());
        }
        let kind = pool.map_or(Ok(Kind::Device), |pool| {
            self.pools.get(pool).map(|pool| pool.kind())
        })?;
        let file = PublicFile::open(exported.ticket)?;
        let part = exported.offset..exported.offset.saturating_add(exported.bytes);
        self.import(&file, part, |allocation| {
            (allocation.kind, allocation.device) = (kind, exported.device);
            (allocation.context, allocation.pool) = (context, pool);
        })
    }

    /// Whether only `cuIpcCloseMemHandle` can end the allocation.
    pub fn is_opened(&self, allocation: &Allocation) -> bool {
        self.imports
            .get(&allocation.id)
            .is_some_and(|import| import.opens > 0)
    }
}

/// A process cannot open its own handles.
fn require_foreign([process, ..]: Ticket) -> Outcome {
    (process != std::process::id().into())
        .then_some(())
        .ok_or(CUDA_ERROR_INVALID_CONTEXT)
}

impl Call<'_> {
    pub fn ipc_get_mem_handle(
        &mut self,
        out: Pointer<CUipcMemHandle>,
        address: CUdeviceptr,
    ) -> Outcome {
        self.current_context()?;
        let allocation = self.memory.find(address).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        require(allocation.kind == Kind::Device && allocation.context.is_some())?;
        require(!self.imports.contains_key(&allocation.id))?;
        out.cast().write(Exported::encode(allocation, 0)?)
    }

    /// The first form of the call opens an allocation only once.
    pub fn ipc_open_mem_handle(
        &mut self,
        out: Pointer<CUdeviceptr>,
        raw: CUipcMemHandle,
        flags: c_uint,
    ) -> Outcome {
        self.ipc_open_mem_handle_v2(out, raw, flags)?;
        let allocation = self.find_to_free(out.read()?)?;
        match self.imports.get_mut(&allocation.id) {
            Some(import) if import.opens > 1 => {
                import.opens -= 1;
                Err(CUDA_ERROR_ALREADY_MAPPED)
            }
            _ => Ok(()),
        }
    }

    pub fn ipc_open_mem_handle_v2(
        &mut self,
        out: Pointer<CUdeviceptr>,
        raw: CUipcMemHandle,
        flags: c_uint,
    ) -> Outcome {
        let context = self.current_context()?;
        out.check()?;
        let exported = Exported::decode(bytemuck::cast(raw.reserved))?;
        require(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && exported.pool == 0)?;
        require_foreign(exported.ticket)?;
        let allocation = self.import_once(&exported, Some(context), None)?;
        allocation.status().rights = Some([(self.context(context)?.device, READ_WRITE)].into());
        self.imports
            .entry(allocation.id)
            .and_modify(|import| import.opens += 1);
        out.write(allocation.address)
    }

    pub fn ipc_close_mem_handle(&mut self, address: CUdeviceptr) -> Outcome {
        self.current_context()?;
        let allocation = self.find_to_free(address)?;
        match self
            .imports
            .get_mut(&allocation.id)
            .map(|import| &mut import.opens)
        {
            None | Some(0) => return Err(CUDA_ERROR_INVALID_VALUE),
            Some(1) => self.release(&allocation),
            Some(opens) => *opens -= 1,
        }
        Ok(())
    }

    /// The counter through which other processes see an event with `flags`. None unless it is an
    /// interprocess event.
    pub fn event_counter(&self, flags: c_uint) -> Outcome<Option<Arc<Counter>>> {
        (flags & CU_EVENT_INTERPROCESS != 0 && cfg!(target_os = "linux"))
            .then(|| {
                Counter::open(
                    Counter::create_file(EVENT_LABEL)?,
                    EVENT_LABEL,
                    self.machine,
                )
            })
            .transpose()
    }

    pub fn ipc_get_event_handle(&mut self, out: Pointer<CUipcEventHandle>, event: Id) -> Outcome {
        let counter = self
            .event(event)?
            .shared
            .as_ref()
            .ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        let [process, fd, identity] = counter.file.ticket();
        out.cast().write([EVENT, process, fd, identity, 0, 0, 0, 0])
    }

    pub fn ipc_open_event_handle(
        &mut self,
        out: Pointer<CUevent>,
        raw: CUipcEventHandle,
    ) -> Outcome {
        self.current_context()?;
        let [mark, process, fd, identity, ..]: [u64; 8] = bytemuck::cast(raw.reserved);
        require(mark == EVENT)?;
        require_foreign([process, fd, identity])?;
        let counter = Counter::open(
            PublicFile::open([process, fd, identity])?,
            EVENT_LABEL,
            self.machine,
        )?;
        self.event_create(out, CU_EVENT_DISABLE_TIMING)?;
        self.event(out.read()?.addr() as Id)?.shared = Some(counter);
        Ok(())
    }

    /// The counter of a shared event and its last recording, if that is not complete.
    pub fn unfinished_recording(&mut self, event: Id) -> Outcome<Option<(Arc<Counter>, u64)>> {
        let shared = self.event(event)?.shared.clone();
        let last = shared.map(|counter| (counter.clone(), counter.issued()));
        Ok(last.filter(|(counter, value)| !counter.has_reached(*value)))
    }
}
