//! Kernels.

use crate::sim::{Launch, declared::Declared, prelude::*};

pub(crate) struct Kernel {
    pub module: Id,
    pub name: String,
    /// The size of each.
    pub parameters: Vec<usize>,
    pub shared_memory_limit: c_int,
}

pub(crate) struct KernelLaunch {
    pub module: Id,
    pub name: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub arguments: Vec<Vec<u8>>,
    /// What it may touch, if that is checked.
    pub declared: Option<Declared>,
}

impl Operation for KernelLaunch {
    fn name(&self) -> &'static str {
        "a kernel"
    }

    fn run(&self, call: &mut Call<'_>, point: &Point) -> Progress {
        let Some(body) = call.kernels.get(&self.name).cloned() else {
            return Progress::Done;
        };
        let mut launch = Launch::new(call.machine, self, point);
        let borrowed = &mut launch;
        let Err(panic) = call.call_back(move || body(borrowed)) else {
            return launch.progress();
        };
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message
            .or(panic.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        launch.fail(
            call,
            FaultKind::KernelFailed,
            CUDA_ERROR_LAUNCH_FAILED,
            &format!("panicked: {message}"),
        );
        Progress::Done
    }
}

impl State {
    /// A kernel whose context is usable.
    fn kernel(&self, id: Id) -> Outcome<&Kernel> {
        let kernel = self.functions.get(&id).ok_or(CUDA_ERROR_INVALID_HANDLE)?;
        self.module(kernel.module).map(|_| kernel)
    }

    /// Checks a launch and copies its arguments.
    pub fn prepare_launch(
        &mut self,
        function: Id,
        grid: [u32; 3],
        block: [u32; 3],
        shared_memory: c_uint,
        arguments: Pointer<*mut c_void>,
    ) -> Outcome<KernelLaunch> {
        let kernel = self.kernel(function)?;
        let limit = |attribute| self.profile.hardware(attribute) as u32;
        for (axis, (blocks, threads)) in (0..).zip(grid.into_iter().zip(block)) {
            require((1..=limit(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis)).contains(&blocks))?;
            require((1..=limit(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis)).contains(&threads))?;
        }
        require(block.iter().product::<u32>() <= limit(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK))?;
        require(shared_memory <= kernel.shared_memory_limit as c_uint)?;
        let sizes = kernel.parameters.iter().enumerate();
        let arguments =
            sizes.map(|(index, &size)| arguments.at(index).follow()?.cast().read_many(size));
        let launch = KernelLaunch {
            module: kernel.module,
            name: kernel.name.clone(),
            grid,
            block,
            arguments: arguments.collect::<Outcome<_>>()?,
            declared: (self.checks_kernel_arguments.then(Declared::current)).flatten(),
        };
        if !self.kernels.contains_key(&launch.name) {
            let detail = format!(
                "`{}` has no body; give it one with `Simulator::register_kernel`",
                launch.name
            );
            self.report(FaultKind::UnknownKernel, detail);
            return Err(CUDA_ERROR_NOT_FOUND);
        }
        Ok(launch)
    }
}

impl Call<'_> {
    #[allow(clippy::too_many_arguments)]
    pub fn launch_kernel(
        &mut self,
        function: Id,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_memory: c_uint,
        stream: Id,
        arguments: Pointer<*mut c_void>,
        packed_arguments: u64,
    ) -> Outcome {
        let stream = self.stream_for_launch(stream)?;
        if self.module(self.kernel(function)?.module)?.context != self.context_of(stream)? {
            return Err(CUDA_ERROR_INVALID_HANDLE);
        }
        if packed_arguments != 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = self.prepare_launch(function, grid, block, shared_memory, arguments)?;
        self.submit(stream, Arc::new(launch)).map(drop)
    }

    pub fn func_set_attribute(
        &mut self,
        function: Id,
        attribute: CUfunction_attribute,
        value: c_int,
    ) -> Outcome {
        self.kernel(function)?;
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let most = self
                    .profile
                    .hardware(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
                require((0..=most).contains(&value))?;
                self.functions
                    .entry(function)
                    .and_modify(|kernel| kernel.shared_memory_limit = value);
                Ok(())
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => {
                require((-1..=100).contains(&value))
            }
            _ => Err(CUDA_ERROR_INVALID_VALUE),
        }
    }

    /// A closure has no registers to run out of, so only the device's limit on threads counts.
    pub fn occupancy_max_potential_block_size(
        &mut self,
        grid: Pointer<c_int>,
        block: Pointer<c_int>,
        function: Id,
        _shared_memory_for: CUoccupancyB2DSize,
        _shared_memory: usize,
        limit: c_int,
    ) -> Outcome {
        self.current_context()?;
        self.kernel(function)?;
        require(limit >= 0)?;
        let hardware = |attribute| self.profile.hardware(attribute);
        let most = hardware(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        let threads = if limit == 0 { most } else { limit.min(most) };
        let resident = (hardware(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads)
            .min(hardware(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
        grid.write(resident * hardware(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))?;
        block.write(threads)
    }
}
