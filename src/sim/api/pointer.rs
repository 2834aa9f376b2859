//! Questions about an address.

use crate::sim::prelude::*;

/// The size of an attribute's value and the first driver that knows it.
fn describe(attribute: CUpointer_attribute) -> Outcome<(usize, i32)> {
    const POINTER: usize = size_of::<usize>();
    Ok(match attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT
        | CU_POINTER_ATTRIBUTE_HOST_POINTER
        | CU_POINTER_ATTRIBUTE_RANGE_SIZE => (POINTER, 0),
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        | CU_POINTER_ATTRIBUTE_BUFFER_ID
        | CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => (8, 0),
        CU_POINTER_ATTRIBUTE_P2P_TOKENS => (size_of::<CUDA_POINTER_ATTRIBUTE_P2P_TOKENS>(), 0),
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE..=CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE => {
            (4, 0)
        }
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => (4, 11_010),
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => (POINTER, 11_030),
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => (POINTER, 11_070),
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => {
            (8, 11_070)
        }
        CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => (4, 12_080),
        CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL => (4, 13_040),
        _ => return Err(CUDA_ERROR_INVALID_VALUE),
    })
}

impl State {
    pub fn pointer_attribute(&self, attribute: CUpointer_attribute, address: u64) -> Outcome<u64> {
        let allocation = self.memory.find(address).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let offset = address - allocation.address;
        let pool = allocation.pool.and_then(|pool| self.pools.all.get(&pool));
        let physical =
            (self.virtual_memory.mappings.get(&allocation.address)).map(|entry| &entry.0);
        let is_plain = allocation.kind == Kind::Device && allocation.context.is_some();
        let rights = || {
            self.current_context()
                .map(|context| self.rights(allocation, context))
        };
        Ok(match attribute {
            CU_POINTER_ATTRIBUTE_CONTEXT => allocation.context.unwrap_or(0),
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE if allocation.is_host() => CU_MEMORYTYPE_HOST.into(),
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE => CU_MEMORYTYPE_DEVICE.into(),
            CU_POINTER_ATTRIBUTE_DEVICE_POINTER if rights()? != NO_ACCESS => {
                allocation.device_address + offset
            }
            CU_POINTER_ATTRIBUTE_HOST_POINTER => {
                allocation.host_address().ok_or(CUDA_ERROR_INVALID_VALUE)? + offset
            }
            CU_POINTER_ATTRIBUTE_P2P_TOKENS if is_plain => allocation.id,
            CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => {
                (allocation.is_managed() || allocation.status().synchronous_operations).into()
            }
            CU_POINTER_ATTRIBUTE_BUFFER_ID => allocation.id,
            CU_POINTER_ATTRIBUTE_IS_MANAGED => allocation.is_managed().into(),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => allocation.device as u64,
            CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE
            | CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE => is_plain.into(),
            // The driver leaves the mapping's address out.
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR if allocation.is_host() && pool.is_some() => {
                allocation.offset as u64
            }
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => {
                allocation.reservation.unwrap_or(allocation.address)
            }
            CU_POINTER_ATTRIBUTE_RANGE_SIZE => (allocation.reservation)
                .and_then(|start| self.virtual_memory.reservation_size(start))
                .unwrap_or(allocation.bytes) as u64,
            CU_POINTER_ATTRIBUTE_MAPPED => 1,
            CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => {
                let of_mapping = physical.map_or(0, |physical| physical.handle_types);
                pool.map_or(of_mapping, |pool| pool.handle_types).into()
            }
            // The driver says so even of a host pool that the device cannot reach.
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS if pool.is_some() && allocation.is_host() => {
                READ_WRITE.into()
            }
            CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => rights()?.into(),
            CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => allocation.pool.unwrap_or(0),
            CU_POINTER_ATTRIBUTE_MAPPING_SIZE => allocation.backing.bytes() as u64,
            CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => allocation.address - allocation.offset as u64,
            CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => allocation.backing.address(),
            CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => {
                let usage =
                    (pool.map(|pool| pool.usage)).or(physical.map(|physical| physical.flags.usage));
                let asked = |usage| u32::from(usage) & CU_MEM_CREATE_USAGE_HW_DECOMPRESS != 0;
                usage.map_or(!allocation.is_managed(), asked).into()
            }
            CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL => {
                let of_mapping = physical.and_then(|physical| physical.domain);
                pool.map_or(of_mapping, |pool| pool.domain)
                    .map_or(u64::MAX, u64::from)
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        })
    }

    fn write_pointer_attribute(
        &self,
        out: Pointer<c_void>,
        attribute: CUpointer_attribute,
        value: u64,
    ) -> Outcome {
        let (size, since) = describe(attribute)?;
        self.require_version(since)?;
        match size {
            4 => out.cast().write(value as u32),
            8 => out.cast().write(value),
            _ => out.cast().write(CUDA_POINTER_ATTRIBUTE_P2P_TOKENS {
                p2pToken: value,
                vaSpaceToken: 0,
            }),
        }
    }
}

impl Call<'_> {
    pub fn pointer_get_attribute(
        &mut self,
        out: Pointer<c_void>,
        attribute: CUpointer_attribute,
        address: CUdeviceptr,
    ) -> Outcome {
        self.write_pointer_attribute(out, attribute, self.pointer_attribute(attribute, address)?)
    }

    /// Unlike the call for one attribute, this gives a default where there is no answer.
    pub fn pointer_get_attributes(
        &mut self,
        count: c_uint,
        attributes: Pointer<CUpointer_attribute>,
        outs: Pointer<*mut c_void>,
        address: CUdeviceptr,
    ) -> Outcome {
        require(count > 0)?;
        for (index, attribute) in attributes
            .read_many(count as usize)?
            .into_iter()
            .enumerate()
        {
            let value = self
                .pointer_attribute(attribute, address)
                .unwrap_or(match attribute {
                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => CU_DEVICE_INVALID as u64,
                    _ => 0,
                });
            self.write_pointer_attribute(outs.at(index).follow()?, attribute, value)?;
        }
        Ok(())
    }

    pub fn mem_get_address_range(
        &mut self,
        base: Pointer<CUdeviceptr>,
        bytes: Pointer<usize>,
        address: CUdeviceptr,
    ) -> Outcome {
        let context = self.current_context()?;
        let found = self
            .memory
            .find(address)
            .filter(|allocation| self.rights(allocation, context) != NO_ACCESS);
        let allocation = found.ok_or(CUDA_ERROR_NOT_FOUND)?;
        let mapped_on_host = allocation.is_host() && allocation.reservation.is_some();
        // The caller may leave out either output.
        let _ = (
            base.write(if mapped_on_host {
                0
            } else {
                allocation.address
            }),
            bytes.write(allocation.bytes),
        );
        Ok(())
    }
}
