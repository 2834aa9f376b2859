//! What kernels can be asked and told. A closure has no registers to run out of, so only threads and
//! shared memory limit occupancy.

use super::module::Code;
use crate::sim::prelude::*;

impl State {
    /// The value that an attribute has until it is set.
    pub(super) fn first_kernel_attribute(
        &self,
        code: &Code,
        name: &str,
        attribute: CUfunction_attribute,
    ) -> Outcome<c_int> {
        let hardware = |attribute| self.profile.hardware(attribute);
        let bound = code.as_ref().and_then(|code| code.launch_bounds.get(name));
        Ok(match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => {
                (hardware(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK) as u32)
                    .min(bound.copied().unwrap_or(u32::MAX)) as c_int
            }
            CU_FUNC_ATTRIBUTE_NUM_REGS => 16,
            CU_FUNC_ATTRIBUTE_PTX_VERSION | CU_FUNC_ATTRIBUTE_BINARY_VERSION => {
                10 * hardware(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
                    + hardware(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
            }
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                hardware(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => -1,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES..=CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
            | CU_FUNC_ATTRIBUTE_CACHE_MODE_CA => 0,
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET
                ..=CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => {
                self.require_version(11_080).map(|()| 0)?
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        })
    }

    pub(super) fn kernel_attribute(
        &self,
        function: Id,
        attribute: CUfunction_attribute,
    ) -> Outcome<c_int> {
        let kernel = self.kernel(function)?;
        let module = self.module(kernel.module)?;
        let device = self.context(module.context)?.device;
        let of_library = || {
            let library = self.libraries.get(&module.library?)?;
            library
                .attributes
                .get(&(kernel.name.clone(), device))?
                .get(&attribute)
        };
        let first = self.first_kernel_attribute(&module.code, &kernel.name, attribute)?;
        Ok((kernel.attributes.get(&attribute).or_else(of_library))
            .copied()
            .unwrap_or(first))
    }

    pub(super) fn check_kernel_attribute(
        &self,
        attribute: CUfunction_attribute,
        value: c_int,
    ) -> Outcome {
        let most_shared = self
            .profile
            .hardware(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        self.first_kernel_attribute(&None, "", attribute)?;
        require(match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => (0..=most_shared).contains(&value),
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => (-1..=100).contains(&value),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH..=CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => {
                value >= 0
            }
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => (0..=1).contains(&value),
            _ => false,
        })
    }

    pub(super) fn resident_blocks(
        &self,
        function: Id,
        threads: c_int,
        shared_memory: usize,
    ) -> Outcome<c_int> {
        require(threads > 0)?;
        let hardware = |attribute| self.profile.hardware(attribute);
        if threads > self.kernel_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?
            || shared_memory
                > self
                    .kernel_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?
                    as usize
        {
            return Ok(0);
        }
        let shared =
            shared_memory as c_int + hardware(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
        Ok(
            (hardware(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)
                / (threads as u32).next_multiple_of(32) as c_int)
                .min(hardware(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / shared)
                .min(hardware(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)),
        )
    }
}

#[allow(clippy::too_many_arguments)]
impl Call<'_> {
    pub fn func_get_attribute(
        &mut self,
        out: Pointer<c_int>,
        attribute: CUfunction_attribute,
        function: Id,
    ) -> Outcome {
        out.write(self.kernel_attribute(function, attribute)?)
    }

    pub fn func_set_attribute(
        &mut self,
        function: Id,
        attribute: CUfunction_attribute,
        value: c_int,
    ) -> Outcome {
        self.kernel(function)?;
        self.check_kernel_attribute(attribute, value)?;
        (self.functions.entry(function))
            .and_modify(|kernel| _ = kernel.attributes.insert(attribute, value));
        Ok(())
    }

    pub fn func_set_cache_config(&mut self, function: Id, preference: CUfunc_cache) -> Outcome {
        self.kernel(function)?;
        require(preference <= CU_FUNC_CACHE_PREFER_EQUAL)
    }

    pub fn func_get_module(&mut self, out: Pointer<CUmodule>, function: Id) -> Outcome {
        out.write(handle(self.kernel(function)?.module))
    }

    pub fn func_get_name(&mut self, out: Pointer<*const c_char>, function: Id) -> Outcome {
        out.write(self.kernel(function)?.terminated_name.as_ptr().cast())
    }

    pub fn occupancy_max_potential_block_size(
        &mut self,
        grid: Pointer<c_int>,
        block: Pointer<c_int>,
        function: Id,
        shared_memory_for: CUoccupancyB2DSize,
        shared_memory: usize,
        limit: c_int,
    ) -> Outcome {
        self.occupancy_max_potential_block_size_with_flags(
            grid,
            block,
            function,
            shared_memory_for,
            shared_memory,
            limit,
            0,
        )
    }

    pub fn occupancy_max_potential_block_size_with_flags(
        &mut self,
        grid: Pointer<c_int>,
        block: Pointer<c_int>,
        function: Id,
        _shared_memory_for: CUoccupancyB2DSize,
        shared_memory: usize,
        limit: c_int,
        flags: c_uint,
    ) -> Outcome {
        self.current_context()?;
        require(limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)?;
        let most = self.kernel_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let threads = if limit == 0 { most } else { limit.min(most) };
        let resident = self.resident_blocks(function, threads, shared_memory)?;
        grid.write(
            resident
                * self
                    .profile
                    .hardware(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        )?;
        block.write(threads)
    }

    pub fn occupancy_max_active_blocks_per_multiprocessor_with_flags(
        &mut self,
        out: Pointer<c_int>,
        function: Id,
        threads: c_int,
        shared_memory: usize,
        flags: c_uint,
    ) -> Outcome {
        self.current_context()?;
        require(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE)?;
        out.write(self.resident_blocks(function, threads, shared_memory)?)
    }

    pub fn occupancy_available_dynamic_smem_per_block(
        &mut self,
        out: Pointer<usize>,
        function: Id,
        blocks: c_int,
        threads: c_int,
    ) -> Outcome {
        self.current_context()?;
        require((1..=self.resident_blocks(function, threads, 0)?).contains(&blocks))?;
        let share = self
            .profile
            .hardware(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)
            / blocks
            - self
                .profile
                .hardware(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
        out.write(
            share.min(
                self.kernel_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
            ) as usize,
        )
    }
}
