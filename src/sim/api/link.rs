//! The linker, whose cubin is its inputs' PTX behind a header, and the compiler's logs.

use super::module::{text_of, text_of_file};
use crate::sim::{argument::Argument, prelude::*, ptx};

/// The start of an ELF file whose machine is a GPU.
pub(super) const LINKED: &[u8; 20] = b"\x7fELFsimulated PTX:\xbe\0";

/// The address and the capacity of the caller's log of errors, and of its other one.
#[derive(Default)]
pub(super) struct Logs([Option<(u64, usize)>; 2]);

impl Logs {
    pub fn among(
        count: c_uint,
        options: Pointer<CUjit_option>,
        values: Pointer<*mut c_void>,
    ) -> Outcome<Self> {
        let values = values
            .read_many(count as usize)?
            .into_iter()
            .map(|it| it.expose_provenance());
        let all: BTreeMap<_, _> = options
            .read_many(count as usize)?
            .into_iter()
            .zip(values)
            .collect();
        require(all.keys().all(|&option| option < CU_JIT_NUM_OPTIONS))?;
        let log = |[buffer, size]: [_; 2]| {
            Some((
                *all.get(&buffer)? as u64,
                *all.get(&size)? as c_uint as usize,
            ))
        };
        Ok(Self([
            log([CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]),
            log([CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES])
                .filter(|_| all.get(&CU_JIT_LOG_VERBOSE) == Some(&1)),
        ]))
    }

    fn write(&self, which: usize, text: &str) {
        if let Some((address, capacity)) = self.0[which] {
            // SAFETY: the C contract keeps a log writable for as long as its compiler or linker lives.
            let log: Pointer<c_char> = unsafe { Argument::from_raw(handle::<c_char>(address)) };
            // A log without room does not change the outcome.
            let _ = log.write_text(text, capacity);
        }
    }

    pub fn fail(&self, message: &str, status: CUresult) -> CUresult {
        self.write(0, &format!("error: {message}"));
        status
    }
}

pub(crate) struct Link {
    logs: Logs,
    text: String,
    cubin: Vec<u8>,
}

#[allow(clippy::too_many_arguments)]
impl Call<'_> {
    fn link(&mut self, id: Id) -> Outcome<&mut Link> {
        self.links.get_mut(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    fn add_to_link(
        &mut self,
        id: Id,
        kind: CUjitInputType,
        text: Option<String>,
        name: &str,
    ) -> Outcome {
        let link = self.link(id)?;
        let text = text.filter(|_| kind <= CU_JIT_INPUT_PTX);
        let text = text.ok_or_else(|| {
            link.logs
                .fail("the simulator links only PTX", CUDA_ERROR_INVALID_IMAGE)
        })?;
        ptx::parse(&text).map_err(|message| {
            link.logs
                .fail(&format!("{name}: {message}"), CUDA_ERROR_INVALID_PTX)
        })?;
        link.text.extend([&text, "\n"]);
        Ok(())
    }

    pub fn link_create(
        &mut self,
        count: c_uint,
        options: Pointer<CUjit_option>,
        values: Pointer<*mut c_void>,
        out: Pointer<CUlinkState>,
    ) -> Outcome {
        self.current_context()?;
        let (logs, id) = (Logs::among(count, options, values)?, self.new_id());
        out.write(handle(id))?;
        self.links.insert(
            id,
            Link {
                logs,
                text: String::new(),
                cubin: Vec::new(),
            },
        );
        Ok(())
    }

    pub fn link_add_data(
        &mut self,
        id: Id,
        kind: CUjitInputType,
        data: Pointer<c_void>,
        _size: usize,
        name: Pointer<c_char>,
        _count: c_uint,
        _options: u64,
        _values: u64,
    ) -> Outcome {
        self.add_to_link(
            id,
            kind,
            text_of(data.cast())?,
            &name.read_text().unwrap_or_default(),
        )
    }

    pub fn link_add_file(
        &mut self,
        id: Id,
        kind: CUjitInputType,
        path: Pointer<c_char>,
        _count: c_uint,
        _options: u64,
        _values: u64,
    ) -> Outcome {
        self.add_to_link(id, kind, text_of_file(path)?, &path.read_text()?)
    }

    pub fn link_complete(
        &mut self,
        id: Id,
        start: Pointer<*mut c_void>,
        size: Pointer<usize>,
    ) -> Outcome {
        let link = self.link(id)?;
        let code = ptx::parse(&link.text)
            .map_err(|message| link.logs.fail(&message, CUDA_ERROR_UNKNOWN))?;
        if let Some(name) = code.unresolved() {
            return Err(link.logs.fail(
                &format!("undefined reference to `{name}`"),
                CUDA_ERROR_UNKNOWN,
            ));
        }
        let lines = code
            .entries
            .keys()
            .map(|name| format!("info: linked the kernel `{name}`\n"));
        link.logs.write(1, &String::from_iter(lines));
        link.cubin = [LINKED, link.text.as_bytes(), &[0]].concat();
        start
            .write(link.cubin.as_mut_ptr().cast())
            .and(size.write(link.cubin.len()))
    }

    pub fn link_destroy(&mut self, id: Id) -> Outcome {
        self.links
            .remove(&id)
            .map(drop)
            .ok_or(CUDA_ERROR_INVALID_HANDLE)
    }
}
