//! The driver and its devices.

use crate::sim::prelude::*;

impl Call<'_> {
    pub fn init(&mut self, flags: c_uint) -> Outcome {
        require(flags == 0)?;
        self.initialized = self.profile.devices > 0;
        self.initialized.then_some(()).ok_or(CUDA_ERROR_NO_DEVICE)
    }

    pub fn driver_get_version(&mut self, out: Pointer<c_int>) -> Outcome {
        out.write(self.profile.version)
    }

    pub fn device_get(&mut self, out: Pointer<CUdevice>, ordinal: c_int) -> Outcome {
        self.device(ordinal)?;
        out.write(ordinal)
    }

    pub fn device_get_count(&mut self, out: Pointer<c_int>) -> Outcome {
        out.write(self.profile.devices.try_into().unwrap_or(c_int::MAX))
    }

    pub fn device_get_name(
        &mut self,
        out: Pointer<c_char>,
        capacity: c_int,
        device: CUdevice,
    ) -> Outcome {
        self.device(device)?;
        out.write_text("Simulated GPU", capacity.max(0) as usize)
            .map(drop)
    }

    pub fn device_get_attribute(
        &mut self,
        out: Pointer<c_int>,
        attribute: CUdevice_attribute,
        device: CUdevice,
    ) -> Outcome {
        let value = self.profile.attribute(attribute, self.device(device)?);
        out.write(value.ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    pub fn device_get_pci_bus_id(
        &mut self,
        out: Pointer<c_char>,
        capacity: c_int,
        device: CUdevice,
    ) -> Outcome {
        let id = format!("0000:{:02X}:00.0", self.device(device)? + 1);
        out.write_text(&id, capacity.max(0) as usize).map(drop)
    }

    pub fn device_get_by_pci_bus_id(
        &mut self,
        out: Pointer<CUdevice>,
        id: Pointer<c_char>,
    ) -> Outcome {
        let id = id.read_text()?;
        let numbers: Result<Vec<_>, _> = id
            .split([':', '.'])
            .map(|part| u32::from_str_radix(part, 16))
            .collect();
        let (domain, bus, slot) = match (numbers.as_deref(), id.contains('.')) {
            (Ok(&[domain, bus, slot, _]), true) | (Ok(&[domain, bus, slot]), false) => {
                (domain, bus, slot)
            }
            (Ok(&[bus, slot, _]), true) => (0, bus, slot),
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        if (domain, slot) != (0, 0) {
            return Err(CUDA_ERROR_INVALID_DEVICE);
        }
        out.write(self.device(bus.wrapping_sub(1) as CUdevice)? as CUdevice)
    }

    pub fn ctx_reset_persisting_l2_cache(&mut self) -> Outcome {
        self.current_context()?;
        self.require_feature(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE)
    }

    pub fn device_total_mem(&mut self, out: Pointer<usize>, device: CUdevice) -> Outcome {
        self.device(device)?;
        out.write(self.profile.memory)
    }

    pub fn device_get_uuid(&mut self, out: Pointer<CUuuid>, device: CUdevice) -> Outcome {
        let mut bytes = *b"Simulated GPU\0\0\0";
        bytes[14..].copy_from_slice(&(self.device(device)? as u16).to_be_bytes());
        out.write(CUuuid {
            bytes: bytemuck::cast(bytes),
        })
    }

    pub fn device_get_uuid_v2(&mut self, out: Pointer<CUuuid>, device: CUdevice) -> Outcome {
        self.device_get_uuid(out, device)
    }

    /// A LUID exists only on Windows. The simulator answers as the Linux driver does.
    pub fn device_get_luid(&mut self, _luid: u64, _node_mask: u64, device: CUdevice) -> Outcome {
        self.device(device).and(Err(CUDA_ERROR_NOT_SUPPORTED))
    }

    pub fn device_get_texture_1d_linear_max_width(
        &mut self,
        out: Pointer<usize>,
        format: CUarray_format,
        channels: c_uint,
        device: CUdevice,
    ) -> Outcome {
        self.device(device)?;
        super::array_shape::element_size(format, channels)?;
        out.write(
            self.profile
                .hardware(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH) as usize,
        )
    }

    /// As over PCIe, where no atomic operation of a device is one for the host.
    pub fn device_get_host_atomic_capabilities(
        &mut self,
        out: Pointer<c_uint>,
        operations: Pointer<CUatomicOperation>,
        count: c_uint,
        device: CUdevice,
    ) -> Outcome {
        self.device(device)?;
        let operations = operations.read_many(count as usize)?;
        require(count > 0 && operations.iter().all(|&one| one < CU_ATOMIC_OPERATION_MAX))?;
        (0..operations.len()).try_for_each(|index| out.at(index).write(0))
    }

    pub fn flush_gpu_direct_rdma_writes(
        &mut self,
        target: CUflushGPUDirectRDMAWritesTarget,
        scope: CUflushGPUDirectRDMAWritesScope,
    ) -> Outcome {
        self.current_context()?;
        self.require_feature(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS)?;
        let scopes = [
            CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER,
            CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES,
        ];
        require(
            target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX && scopes.contains(&scope),
        )
    }
}
