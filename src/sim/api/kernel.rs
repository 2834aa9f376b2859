//! Kernels.

use crate::sim::{Launch, declared::Declared, prelude::*, refusal::replace_reason};

pub(crate) struct Kernel {
    pub module: Id,
    pub name: String,
    pub terminated_name: String,
    /// The size of each parameter, in bytes.
    pub parameters: Vec<usize>,
    /// The attributes that the user has set. The others have their defaults.
    pub attributes: BTreeMap<CUfunction_attribute, c_int>,
}

#[derive(Clone)]
pub(crate) struct KernelLaunch {
    function: Id,
    shared_memory: c_uint,
    pub cluster: [u32; 3],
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
    pub(super) fn kernel(&self, id: Id) -> Outcome<&Kernel> {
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
        let own = |attribute| {
            self.kernel_attribute(function, attribute)
                .map(|value| value as u32)
        };
        require(block.iter().product::<u32>() <= own(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?)?;
        require(shared_memory <= own(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?)?;
        let sizes = kernel.parameters.iter().enumerate();
        let arguments =
            sizes.map(|(index, &size)| arguments.at(index).follow()?.cast().read_many(size));
        let launch = KernelLaunch {
            function,
            shared_memory,
            cluster: [1; 3],
            module: kernel.module,
            name: kernel.name.clone(),
            grid,
            block,
            arguments: arguments.collect::<Outcome<_>>()?,
            declared: (self.checks_kernel_arguments.then(Declared::current)).flatten(),
        };
        if !self.kernels.contains_key(&launch.name) {
            let detail = format!(
                "the kernel `{0}` has no registered closure, and the simulator does not run device code; \
                 call `Simulator::register_kernel({0:?}, |launch| ...)` first, on `driver.simulator()`",
                launch.name
            );
            replace_reason(Some(detail.clone()));
            self.report(FaultKind::UnknownKernel, detail);
            return Err(CUDA_ERROR_NOT_FOUND);
        }
        Ok(launch)
    }

    fn stream_for_kernel(&mut self, stream: Id, function: Id) -> Outcome<Id> {
        let stream = self.stream_for_launch(stream)?;
        match self.module(self.kernel(function)?.module)?.context == self.context_of(stream)? {
            true => Ok(stream),
            false => Err(CUDA_ERROR_INVALID_HANDLE),
        }
    }

    fn check_resident(&self, launch: &KernelLaunch) -> Outcome {
        let threads = launch.block.iter().product::<u32>() as c_int;
        let each = self.resident_blocks(launch.function, threads, launch.shared_memory as usize)?;
        let room = each
            * self
                .profile
                .hardware(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        let fits = launch.grid.into_iter().map(u64::from).product::<u64>() <= room as u64;
        fits.then_some(())
            .ok_or(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
    }

    pub(super) fn check_window(&self, window: CUaccessPolicyWindow) -> Outcome {
        require(
            window.num_bytes
                <= self
                    .profile
                    .hardware(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE)
                    as usize,
        )?;
        require(
            (0.0..=1.0).contains(&window.hitRatio)
                && window.missProp != CU_ACCESS_PROPERTY_PERSISTING,
        )
    }

    pub(super) fn apply_launch_attribute(
        &self,
        launch: &mut KernelLaunch,
        id: CUlaunchAttributeID,
        value: CUlaunchAttributeValue,
    ) -> Outcome {
        // SAFETY: each arm reads the member that its id names.
        unsafe {
            match id {
                CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
                    self.check_window(value.accessPolicyWindow)
                }
                CU_LAUNCH_ATTRIBUTE_COOPERATIVE if value.cooperative != 0 => {
                    self.check_resident(launch)
                }
                CU_LAUNCH_ATTRIBUTE_COOPERATIVE
                | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => Ok(()),
                CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    launch.cluster = [value.clusterDim.x, value.clusterDim.y, value.clusterDim.z];
                    self.check_cluster(launch)
                }
                _ => Err(CUDA_ERROR_INVALID_VALUE),
            }
        }
    }

    fn check_cluster(&self, launch: &KernelLaunch) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)?;
        let most = 8
            << self.kernel_attribute(
                launch.function,
                CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
            )?;
        let divides =
            (launch.grid.iter().zip(launch.cluster)).all(|(all, part)| all.is_multiple_of(part));
        let fits = divides && launch.cluster.into_iter().map(u64::from).product::<u64>() <= most;
        fits.then_some(()).ok_or(CUDA_ERROR_INVALID_CLUSTER_SIZE)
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
        let stream = self.stream_for_kernel(stream, function)?;
        if packed_arguments != 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = self.prepare_launch(function, grid, block, shared_memory, arguments)?;
        self.submit(stream, Arc::new(launch)).map(drop)
    }

    #[allow(clippy::too_many_arguments)]
    pub fn launch_cooperative_kernel(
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
    ) -> Outcome {
        let stream = self.stream_for_kernel(stream, function)?;
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let launch = self.prepare_launch(function, grid, block, shared_memory, arguments)?;
        self.check_resident(&launch)?;
        self.submit(stream, Arc::new(launch)).map(drop)
    }

    /// A dependent launch runs after the one before, as any other does.
    pub fn launch_kernel_ex(
        &mut self,
        configuration: Pointer<CUlaunchConfig>,
        function: Id,
        arguments: Pointer<*mut c_void>,
        packed_arguments: u64,
    ) -> Outcome {
        let it = configuration.read()?;
        let stream = self.stream_for_kernel(it.hStream.addr() as Id, function)?;
        if packed_arguments != 0 {
            return Err(CUDA_ERROR_NOT_SUPPORTED);
        }
        let (grid, block) = (
            [it.gridDimX, it.gridDimY, it.gridDimZ],
            [it.blockDimX, it.blockDimY, it.blockDimZ],
        );
        let mut launch =
            self.prepare_launch(function, grid, block, it.sharedMemBytes, arguments)?;
        // SAFETY: the C contract makes the structure's list readable.
        let attributes: Pointer<_> = unsafe { crate::sim::argument::Argument::from_raw(it.attrs) };
        for attribute in attributes.read_many(it.numAttrs as usize)? {
            self.apply_launch_attribute(&mut launch, attribute.id, attribute.value)?;
        }
        self.submit(stream, Arc::new(launch)).map(drop)
    }
}
