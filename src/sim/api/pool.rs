//! The calls on memory pools.

use super::{Place, Pool};
use crate::sim::prelude::*;

/// What tells default pools apart: a place, and whether the memory is managed.
type Key = (Place, bool);

impl State {
    fn pool_key(&self, location: CUmemLocation, kind: CUmemAllocationType) -> Outcome<Key> {
        self.require_feature(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        require(location.type_ != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT)?;
        let place = self.place(location)?;
        match (kind, place) {
            (CU_MEM_ALLOCATION_TYPE_PINNED, Place::Device(_) | Place::HostNuma) => {}
            (CU_MEM_ALLOCATION_TYPE_PINNED, Place::Host) => self.require_version(13_000)?,
            (CU_MEM_ALLOCATION_TYPE_MANAGED, _) => {
                self.require_version(13_000)?;
                self.require_feature(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?;
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        }
        Ok((place, kind == CU_MEM_ALLOCATION_TYPE_MANAGED))
    }

    pub fn device_pool_key(&self, device: CUdevice) -> Outcome<Key> {
        self.pool_key(
            CUmemLocation::new(CU_MEM_LOCATION_TYPE_DEVICE, device),
            CU_MEM_ALLOCATION_TYPE_PINNED,
        )
    }

    fn default_pool(&mut self, key: Key) -> Id {
        let fresh = self.new_id();
        let id = *self.pools.defaults.entry(key).or_insert(fresh);
        self.pools
            .all
            .entry(id)
            .or_insert_with(|| Pool::new(key.0, key.1))
            .is_default = true;
        id
    }

    pub fn current_pool(&mut self, key: Key) -> Id {
        self.pools
            .current
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.default_pool(key))
    }

    fn set_current_pool(&mut self, key: Key, id: Id) -> Outcome {
        let pool = self.pools.get(id)?;
        require((pool.place, pool.managed) == key && !pool.imported)?;
        self.pools.current.insert(key, id);
        Ok(())
    }

    fn require_pool_attribute(&self, attribute: CUmemPool_attribute) -> Outcome {
        self.require_version(match attribute {
            ..=CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => 11_020,
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT..=CU_MEMPOOL_ATTR_USED_MEM_HIGH => 11_030,
            CU_MEMPOOL_ATTR_ALLOCATION_TYPE..=CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => 13_020,
            _ => 13_040,
        })
    }
}

impl Call<'_> {
    pub fn mem_pool_create(
        &mut self,
        out: Pointer<CUmemoryPool>,
        properties: Pointer<CUmemPoolProps>,
    ) -> Outcome {
        let properties = properties.read()?;
        let (location, domain) = self.split_domain(properties.location)?;
        let (place, managed) = self.pool_key(location, properties.allocType)?;
        require(!managed || domain.is_none())?;
        if properties.gpuDirectRDMACapable != 0 {
            self.require_version(13_040)?;
        }
        if properties.maxSize != 0 {
            self.require_version(12_020)?;
        }
        if properties.usage != 0 {
            require(u32::from(properties.usage) == CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS)?;
            require(!managed)?;
            self.require_version(12_080)?;
            self.require_feature(CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK)?;
        }
        if properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE {
            let known = self
                .profile
                .attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, 0);
            require(properties.handleTypes & !(known.unwrap_or(0) as c_uint) == 0)?;
            require(!managed && place != Place::Host)?;
        }
        let mut pool = Pool::new(place, managed);
        pool.handle_types = properties.handleTypes;
        pool.usage = properties.usage;
        pool.domain = domain;
        pool.max_size = properties.maxSize;
        let id = self.new_id();
        out.write(handle(id))?;
        self.pools.all.insert(id, pool);
        Ok(())
    }

    pub fn mem_pool_destroy(&mut self, id: Id) -> Outcome {
        let pool = self.pools.get(id)?;
        require(!pool.is_default)?;
        if pool.reimports > 0 {
            pool.reimports -= 1;
            return Ok(());
        }
        pool.destroyed = true;
        let state = &mut **self;
        if (state.pools.all.get_mut(&id)).is_some_and(|pool| pool.is_busy(&state.streams)) {
            let detail = "a pool was destroyed before the host saw all its blocks freed";
            self.report(FaultKind::UseAfterFree, detail.into());
        }
        self.pools.current.retain(|_, current| *current != id);
        self.trim_pools(|_| None);
        Ok(())
    }

    pub fn mem_pool_trim_to(&mut self, id: Id, keep: usize) -> Outcome {
        let state = &mut **self;
        state
            .pools
            .get(id)?
            .trim(keep, &state.streams, &mut state.memory);
        Ok(())
    }

    pub fn mem_pool_set_attribute(
        &mut self,
        id: Id,
        attribute: CUmemPool_attribute,
        value: Pointer<c_void>,
    ) -> Outcome {
        self.require_pool_attribute(attribute)?;
        let pool = self.pools.get(id)?;
        match attribute {
            CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES
                ..=CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {
                pool.reuse_forbidden[attribute as usize - 1] = value.cast::<c_int>().read()? == 0;
            }
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.threshold = value.cast().read()?,
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH | CU_MEMPOOL_ATTR_USED_MEM_HIGH => {
                require(value.cast::<u64>().read()? == 0)?;
                let used = attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
                let gauge = if used {
                    &mut pool.used
                } else {
                    &mut pool.reserved
                };
                gauge.high = gauge.current;
            }
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        }
        Ok(())
    }

    pub fn mem_pool_get_attribute(
        &mut self,
        id: Id,
        attribute: CUmemPool_attribute,
        out: Pointer<c_void>,
    ) -> Outcome {
        self.require_pool_attribute(attribute)?;
        let pool = self.pools.get(id)?;
        let size = |value: usize| out.cast().write(value as u64);
        let number = |value: c_int| out.cast().write(value);
        match attribute {
            CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES
                ..=CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => {
                number((!pool.reuse_forbidden[attribute as usize - 1]).into())
            }
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => out.cast().write(pool.threshold),
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => size(pool.reserved.current),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => size(pool.reserved.high),
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT => size(pool.used.current),
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => size(pool.used.high),
            CU_MEMPOOL_ATTR_ALLOCATION_TYPE if pool.managed => {
                number(CU_MEM_ALLOCATION_TYPE_MANAGED as _)
            }
            CU_MEMPOOL_ATTR_ALLOCATION_TYPE => number(CU_MEM_ALLOCATION_TYPE_PINNED as _),
            CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES if pool.imported => number(0),
            CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES => number(pool.handle_types as _),
            CU_MEMPOOL_ATTR_LOCATION_ID => number(pool.place.location_id()),
            CU_MEMPOOL_ATTR_LOCATION_TYPE => number(pool.place.location_type() as _),
            CU_MEMPOOL_ATTR_MAX_POOL_SIZE => {
                size(if pool.max_size == 0 { 0 } else { pool.limit() })
            }
            CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => number((pool.usage != 0).into()),
            CU_MEMPOOL_ATTR_LOCALITY_DOMAIN_ID => number(pool.domain.map_or(-1, c_int::from)),
            _ => Err(CUDA_ERROR_INVALID_VALUE),
        }
    }

    pub fn mem_pool_set_access(
        &mut self,
        id: Id,
        descriptions: Pointer<CUmemAccessDesc>,
        count: usize,
    ) -> Outcome {
        let pool = self.pools.get(id)?;
        let (home, mut granted) = (pool.home(), pool.granted.clone());
        for description in descriptions.read_many(count)? {
            let Place::Device(device) = self.place(description.location)? else {
                return Err(CUDA_ERROR_INVALID_VALUE);
            };
            match description.flags {
                READ_WRITE => granted.insert(device),
                READ => return Err(CUDA_ERROR_NOT_SUPPORTED),
                NO_ACCESS if home == Home::Device(device) => return Err(CUDA_ERROR_INVALID_DEVICE),
                NO_ACCESS => granted.remove(&device),
                _ => return Err(CUDA_ERROR_INVALID_VALUE),
            };
        }
        self.pools.get(id)?.granted = granted;
        Ok(())
    }

    pub fn mem_pool_get_access(
        &mut self,
        out: Pointer<CUmemAccess_flags>,
        id: Id,
        location: Pointer<CUmemLocation>,
    ) -> Outcome {
        let pinned = matches!(self.pools.get(id)?.kind(), Kind::Pinned { .. });
        out.write(match self.place(location.read()?)? {
            Place::Nowhere => return Err(CUDA_ERROR_INVALID_VALUE),
            Place::Device(device) => self.pools.rights(id, device),
            _ if pinned => READ_WRITE,
            _ => NO_ACCESS,
        })
    }

    pub fn mem_get_default_mem_pool(
        &mut self,
        out: Pointer<CUmemoryPool>,
        location: Pointer<CUmemLocation>,
        kind: CUmemAllocationType,
    ) -> Outcome {
        let key = self.pool_key(location.read()?, kind)?;
        out.write(handle(self.default_pool(key)))
    }

    pub fn mem_get_mem_pool(
        &mut self,
        out: Pointer<CUmemoryPool>,
        location: Pointer<CUmemLocation>,
        kind: CUmemAllocationType,
    ) -> Outcome {
        let key = self.pool_key(location.read()?, kind)?;
        out.write(handle(self.current_pool(key)))
    }

    pub fn mem_set_mem_pool(
        &mut self,
        location: Pointer<CUmemLocation>,
        kind: CUmemAllocationType,
        pool: Id,
    ) -> Outcome {
        let key = self.pool_key(location.read()?, kind)?;
        self.set_current_pool(key, pool)
    }

    pub fn device_get_default_mem_pool(
        &mut self,
        out: Pointer<CUmemoryPool>,
        device: CUdevice,
    ) -> Outcome {
        let key = self.device_pool_key(device)?;
        out.write(handle(self.default_pool(key)))
    }

    pub fn device_get_mem_pool(&mut self, out: Pointer<CUmemoryPool>, device: CUdevice) -> Outcome {
        let key = self.device_pool_key(device)?;
        out.write(handle(self.current_pool(key)))
    }

    pub fn device_set_mem_pool(&mut self, device: CUdevice, pool: Id) -> Outcome {
        let key = self.device_pool_key(device)?;
        self.set_current_pool(key, pool)
    }
}
