//! Libraries. Each gets a module in a context when it is first used there.

use super::link::Logs;
use super::module::{Code, compile, describe, text_of, text_of_file};
use crate::sim::prelude::*;

pub(crate) struct Library {
    code: Code,
    pub managed: BTreeMap<String, Arc<Allocation>>,
    /// Each name, with a zero after it, by its kernel's handle.
    kernels: BTreeMap<Id, String>,
    /// The attributes that the user has set, by kernel name and device.
    pub attributes: BTreeMap<(String, usize), BTreeMap<CUfunction_attribute, c_int>>,
}

impl State {
    fn library(&mut self, id: Id) -> Outcome<&mut Library> {
        self.libraries.get_mut(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    /// Its library, and its name with a zero after it.
    fn library_kernel(&self, kernel: Id) -> Outcome<(Id, &str)> {
        let mut all = self.libraries.iter();
        (all.find_map(|(&id, library)| Some((id, library.kernels.get(&kernel)?.as_str()))))
            .ok_or(CUDA_ERROR_INVALID_HANDLE)
    }

    fn named_kernel(&self, kernel: Id) -> Outcome<(Id, String)> {
        let (library, name) = self.library_kernel(kernel)?;
        Ok((library, name.trim_end_matches('\0').to_owned()))
    }
}

#[allow(clippy::too_many_arguments)]
impl Call<'_> {
    fn new_library(
        &mut self,
        out: Pointer<CUlibrary>,
        text: Option<String>,
        logs: Logs,
    ) -> Outcome {
        let (code, id) = (compile(text, &logs)?, self.new_id());
        out.write(handle(id))?;
        let library = Library {
            code,
            managed: BTreeMap::new(),
            kernels: BTreeMap::new(),
            attributes: BTreeMap::new(),
        };
        self.libraries.insert(id, library);
        Ok(())
    }

    /// The library's module in the current context.
    fn module_of(&mut self, library: Id) -> Outcome<Id> {
        let (context, code) = (self.current_context()?, self.library(library)?.code.clone());
        let is_it =
            |module: &super::Module| (module.library, module.context) == (Some(library), context);
        if let Some((&id, _)) = self.modules.iter().find(|(_, module)| is_it(module)) {
            return Ok(id);
        }
        for variable in code
            .iter()
            .flat_map(|code| &code.variables)
            .filter(|it| it.is_managed)
        {
            if !self.library(library)?.managed.contains_key(&variable.name) {
                let allocation =
                    self.define(variable, Kind::Managed(Attachment::Global), context)?;
                self.library(library)?
                    .managed
                    .insert(variable.name.clone(), allocation);
            }
        }
        self.load(code, Some(library))
    }

    pub fn library_load_data(
        &mut self,
        out: Pointer<CUlibrary>,
        image: Pointer<c_void>,
        options: Pointer<CUjit_option>,
        values: Pointer<*mut c_void>,
        count: c_uint,
        _own_options: u64,
        _own_values: u64,
        _own_count: c_uint,
    ) -> Outcome {
        self.new_library(
            out,
            text_of(image.cast())?,
            Logs::among(count, options, values)?,
        )
    }

    pub fn library_load_from_file(
        &mut self,
        out: Pointer<CUlibrary>,
        path: Pointer<c_char>,
        options: Pointer<CUjit_option>,
        values: Pointer<*mut c_void>,
        count: c_uint,
        _own_options: u64,
        _own_values: u64,
        _own_count: c_uint,
    ) -> Outcome {
        self.new_library(
            out,
            text_of_file(path)?,
            Logs::among(count, options, values)?,
        )
    }

    pub fn library_unload(&mut self, id: Id) -> Outcome {
        self.library(id)?;
        let modules = self
            .modules
            .iter()
            .filter(|(_, module)| module.library == Some(id));
        for (module, context) in Vec::from_iter(modules.map(|(&id, module)| (id, module.context))) {
            self.wait_for_context(context)?;
            self.remove_module(module);
        }
        let library = self
            .libraries
            .remove(&id)
            .ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        (library.managed.values()).for_each(|variable| self.release(variable));
        Ok(())
    }

    pub fn library_get_module(&mut self, out: Pointer<CUmodule>, library: Id) -> Outcome {
        out.write(handle(self.module_of(library)?))
    }

    pub fn library_get_kernel(
        &mut self,
        out: Pointer<CUkernel>,
        library: Id,
        name: Pointer<c_char>,
    ) -> Outcome {
        let (name, code, fresh) = (
            name.read_text()?,
            self.library(library)?.code.clone(),
            self.new_id(),
        );
        self.parameters(&code, &name).ok_or(CUDA_ERROR_NOT_FOUND)?;
        let (kernels, name) = (&mut self.library(library)?.kernels, name + "\0");
        let id = kernels
            .iter()
            .find(|(_, other)| **other == name)
            .map_or(fresh, |(&id, _)| id);
        kernels.entry(id).or_insert(name);
        out.write(handle(id))
    }

    pub fn library_get_global(
        &mut self,
        address: Pointer<CUdeviceptr>,
        bytes: Pointer<usize>,
        library: Id,
        name: Pointer<c_char>,
    ) -> Outcome {
        let module = self.module_of(library)?;
        self.module_get_global(address, bytes, module, name)
    }

    pub fn library_get_managed(
        &mut self,
        address: Pointer<CUdeviceptr>,
        bytes: Pointer<usize>,
        library: Id,
        name: Pointer<c_char>,
    ) -> Outcome {
        let variable = self.library(library)?.managed.get(&name.read_text()?);
        describe(variable.ok_or(CUDA_ERROR_NOT_FOUND)?, address, bytes)
    }

    /// The address is made up, and nothing can be called through it.
    pub fn library_get_unified_function(
        &mut self,
        out: Pointer<*mut c_void>,
        library: Id,
        name: Pointer<c_char>,
    ) -> Outcome {
        let (name, code) = (name.read_text()?, &self.library(library)?.code);
        let mut functions = code.iter().flat_map(|code| &code.functions);
        require(functions.clone().any(|(_, &is_unified)| is_unified))?;
        let place = functions.position(|(other, &is_unified)| *other == name && is_unified);
        out.write(handle(
            library << 20 | (place.ok_or(CUDA_ERROR_NOT_FOUND)? as u64) << 4,
        ))
    }

    pub fn kernel_get_function(&mut self, out: Pointer<CUfunction>, kernel: Id) -> Outcome {
        let (library, name) = self.named_kernel(kernel)?;
        let module = self.module_of(library)?;
        out.write(handle(self.function(module, &name)?))
    }

    pub fn kernel_get_name(&mut self, out: Pointer<*const c_char>, kernel: Id) -> Outcome {
        out.write(self.library_kernel(kernel)?.1.as_ptr().cast())
    }

    pub fn kernel_get_attribute(
        &mut self,
        out: Pointer<c_int>,
        attribute: CUfunction_attribute,
        kernel: Id,
        device: CUdevice,
    ) -> Outcome {
        let ((library, name), device) = (self.named_kernel(kernel)?, self.device(device)?);
        let library = &self.libraries[&library];
        let first = self.first_kernel_attribute(&library.code, &name, attribute)?;
        let set = library
            .attributes
            .get(&(name, device))
            .and_then(|set| set.get(&attribute));
        out.write(set.copied().unwrap_or(first))
    }

    pub fn kernel_set_attribute(
        &mut self,
        attribute: CUfunction_attribute,
        value: c_int,
        kernel: Id,
        device: CUdevice,
    ) -> Outcome {
        let ((library, name), device) = (self.named_kernel(kernel)?, self.device(device)?);
        self.check_kernel_attribute(attribute, value)?;
        let set = self
            .library(library)?
            .attributes
            .entry((name, device))
            .or_default();
        set.insert(attribute, value);
        Ok(())
    }
}
