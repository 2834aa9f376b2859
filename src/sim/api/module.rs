//! Modules.

use super::Kernel;
use super::link::{LINKED, Logs};
use crate::sim::prelude::*;
use crate::sim::ptx::{self, Declarations};
use std::collections::btree_map::Entry;

/// How a cubin and a fat binary start.
const BINARY_SIGNATURES: [&[u8]; 2] = [b"\x7fELF", &[0x50, 0xED, 0x55, 0xBA]];

/// What a module's PTX declares. None for a cubin or fat binary, which is not read.
pub(super) type Code = Option<Arc<Declarations>>;

pub(crate) struct Module {
    pub context: Id,
    pub library: Option<Id>,
    pub(super) code: Code,
    variables: BTreeMap<String, Arc<Allocation>>,
    functions: BTreeMap<String, Id>,
}

impl Module {
    pub fn is_ptx(&self) -> bool {
        self.code.is_some()
    }
}

/// The PTX of an image, which a cubin of the simulator's linker holds too. None for another binary.
pub(super) fn text_of(image: Pointer<u8>) -> Outcome<Option<String>> {
    // It stops at the first byte that differs, as a text may be shorter than a signature.
    let starts_with = |signature: &[u8]| {
        (signature.iter().enumerate()).all(|(index, &byte)| image.at(index).read() == Ok(byte))
    };
    match () {
        () if starts_with(LINKED) => image.at(LINKED.len()).cast().read_text().map(Some),
        () if BINARY_SIGNATURES.into_iter().any(starts_with) => Ok(None),
        () => image.cast().read_text().map(Some),
    }
}

pub(super) fn text_of_file(path: Pointer<c_char>) -> Outcome<Option<String>> {
    let mut bytes = std::fs::read(path.read_text()?).map_err(|_| CUDA_ERROR_FILE_NOT_FOUND)?;
    bytes.push(0);
    // SAFETY: the bytes end with a zero, and are only read.
    text_of(unsafe { crate::sim::argument::Argument::from_raw(bytes.as_ptr()) })
}

pub(super) fn compile(text: Option<String>, logs: &Logs) -> Outcome<Code> {
    let whole = |code: Declarations| match code.unresolved() {
        Some(name) => Err(format!("unresolved extern function `{name}`")),
        None => Ok(Arc::new(code)),
    };
    let code = text.map(|text| ptx::parse(&text).and_then(whole));
    code.transpose()
        .map_err(|message| logs.fail(&message, CUDA_ERROR_INVALID_PTX))
}

impl State {
    pub fn module(&self, id: Id) -> Outcome<&Module> {
        let module = self.modules.get(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        self.context(module.context).map(|_| module)
    }

    pub fn variable(&self, module: Id, name: &str) -> Outcome<Arc<Allocation>> {
        let module = self.module(module)?;
        let managed = || self.libraries.get(&module.library?)?.managed.get(name);
        (module.variables.get(name).or_else(managed).cloned()).ok_or(CUDA_ERROR_NOT_FOUND)
    }

    pub(super) fn define(
        &mut self,
        variable: &ptx::Variable,
        kind: Kind,
        context: Id,
    ) -> Outcome<Arc<Allocation>> {
        let allocation = self.allocate(kind, variable.bytes.max(1), context)?;
        allocation.backing.fill(allocation.extent(), [0; 4]);
        let start = Region::whole(allocation.clone()).slice(0..variable.initial.len());
        // SAFETY: the slice is no longer than the initial bytes.
        unsafe { start.write_from(variable.initial.as_ptr()) };
        Ok(allocation)
    }

    /// A kernel of a binary takes its parameters from loaded PTX that has a kernel of that name.
    pub(super) fn parameters(&self, code: &Code, name: &str) -> Option<Vec<usize>> {
        let declared = |code: &Code| code.as_ref()?.entries.get(name).cloned();
        if code.is_some() {
            return declared(code);
        }
        let elsewhere = || {
            self.modules
                .values()
                .find_map(|module| declared(&module.code))
        };
        (self.kernels.contains_key(name)).then(|| elsewhere().unwrap_or_default())
    }

    pub(super) fn function(&mut self, module: Id, name: &str) -> Outcome<Id> {
        let parameters = self.parameters(&self.module(module)?.code, name);
        let (parameters, fresh) = (parameters.ok_or(CUDA_ERROR_NOT_FOUND)?, self.new_id());
        let own = self
            .modules
            .get_mut(&module)
            .ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        let id = *own.functions.entry(name.to_owned()).or_insert(fresh);
        self.functions.entry(id).or_insert_with(|| Kernel {
            module,
            name: name.to_owned(),
            terminated_name: format!("{name}\0"),
            parameters,
            attributes: BTreeMap::new(),
        });
        Ok(id)
    }

    fn kernel_names(&self, module: Id) -> Outcome<Vec<String>> {
        let code = self.module(module)?.code.iter();
        Ok(code.flat_map(|code| code.entries.keys().cloned()).collect())
    }

    pub(super) fn remove_module(&mut self, id: Id) {
        if let Some(module) = self.modules.remove(&id) {
            (module.variables.values()).for_each(|variable| self.release(variable));
            (module.functions.values()).for_each(|function| _ = self.functions.remove(function));
        }
    }
}

/// Writes a variable's address and size. Either output may be null, but not both.
pub(super) fn describe(
    variable: &Allocation,
    address: Pointer<CUdeviceptr>,
    bytes: Pointer<usize>,
) -> Outcome {
    (address.write(variable.address)).or(bytes.write(variable.bytes))
}

impl Call<'_> {
    /// Loads into the current context. A library has its managed variables itself.
    pub(super) fn load(&mut self, code: Code, library: Option<Id>) -> Outcome<Id> {
        let (context, mut variables) = (self.current_context()?, BTreeMap::new());
        self.wait_for_context(context)?;
        let all = code.iter().flat_map(|code| &code.variables);
        let defined =
            (all.filter(|it| !it.is_managed || library.is_none())).try_for_each(|variable| {
                if let Entry::Vacant(entry) = variables.entry(variable.name.clone()) {
                    entry.insert(self.define(variable, Kind::Variable, context)?);
                }
                Ok(())
            });
        let (id, functions) = (self.new_id(), BTreeMap::new());
        self.modules.insert(
            id,
            Module {
                context,
                library,
                code,
                variables,
                functions,
            },
        );
        defined.map(|()| id).inspect_err(|_| self.remove_module(id))
    }

    pub fn module_load_data_ex(
        &mut self,
        out: Pointer<CUmodule>,
        image: Pointer<c_void>,
        option_count: c_uint,
        options: Pointer<CUjit_option>,
        values: Pointer<*mut c_void>,
    ) -> Outcome {
        self.current_context().and(out.check())?;
        let code = compile(
            text_of(image.cast())?,
            &Logs::among(option_count, options, values)?,
        )?;
        out.write(handle(self.load(code, None)?))
    }

    pub fn module_load(&mut self, out: Pointer<CUmodule>, path: Pointer<c_char>) -> Outcome {
        self.current_context().and(out.check())?;
        let code = compile(text_of_file(path)?, &Logs::default())?;
        out.write(handle(self.load(code, None)?))
    }

    pub fn module_unload(&mut self, id: Id) -> Outcome {
        let module = self.module(id)?;
        if module.library.is_some() {
            return Err(CUDA_ERROR_NOT_PERMITTED);
        }
        self.wait_for_context(module.context)?;
        self.remove_module(id);
        Ok(())
    }

    pub fn module_get_function(
        &mut self,
        out: Pointer<CUfunction>,
        module: Id,
        name: Pointer<c_char>,
    ) -> Outcome {
        out.write(handle(self.function(module, &name.read_text()?)?))
    }

    pub fn module_get_function_count(&mut self, out: Pointer<c_uint>, module: Id) -> Outcome {
        out.write(self.kernel_names(module)?.len() as c_uint)
    }

    pub fn module_enumerate_functions(
        &mut self,
        out: Pointer<CUfunction>,
        room: c_uint,
        module: Id,
    ) -> Outcome {
        let mut names = self
            .kernel_names(module)?
            .into_iter()
            .take(room as usize)
            .enumerate();
        names.try_for_each(|(index, name)| {
            out.at(index).write(handle(self.function(module, &name)?))
        })
    }

    pub fn module_get_global(
        &mut self,
        address: Pointer<CUdeviceptr>,
        bytes: Pointer<usize>,
        module: Id,
        name: Pointer<c_char>,
    ) -> Outcome {
        describe(&*self.variable(module, &name.read_text()?)?, address, bytes)
    }

    pub fn module_get_loading_mode(&mut self, out: Pointer<CUmoduleLoadingMode>) -> Outcome {
        out.write(match self.profile.version {
            ..12_020 => CU_MODULE_EAGER_LOADING,
            _ => CU_MODULE_LAZY_LOADING,
        })
    }
}
