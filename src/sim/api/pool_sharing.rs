//! Pools that are shared with other processes. An empty file stands for the pool.

use super::{Pool, ipc::Exported};
use crate::sim::prelude::*;

const POOL: u64 = u64::from_le_bytes(*b"sim:pool");

impl Pool {
    fn file(&mut self) -> Outcome<&PublicFile> {
        require(self.handle_types != CU_MEM_HANDLE_TYPE_NONE && !self.imported)?;
        if self.file.is_none() {
            let label = format!(
                "pool,{},{}",
                self.place.location_type(),
                self.place.location_id()
            );
            self.file = Some(PublicFile::create(&label, 0)?);
        }
        self.file.as_ref().ok_or(CUDA_ERROR_UNKNOWN)
    }
}

impl Call<'_> {
    pub fn mem_pool_export_to_shareable_handle(
        &mut self,
        out: Pointer<c_void>,
        pool: Id,
        kind: CUmemAllocationHandleType,
        flags: u64,
    ) -> Outcome {
        out.check()?;
        let pool = self.pools.get(pool)?;
        require(flags == 0 && kind.is_power_of_two() && pool.handle_types & kind != 0)?;
        let file = pool.file()?;
        if kind == CU_MEM_HANDLE_TYPE_FABRIC {
            let [process, fd, identity] = file.ticket();
            return out.cast().write([POOL, process, fd, identity, 0, 0, 0, 0]);
        }
        out.cast().write(file.file.duplicate()?)
    }

    pub fn mem_pool_import_from_shareable_handle(
        &mut self,
        out: Pointer<CUmemoryPool>,
        raw: Pointer<c_void>,
        kind: CUmemAllocationHandleType,
        flags: u64,
    ) -> Outcome {
        self.require_feature(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        require(flags == 0)?;
        let file = match kind {
            CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR => {
                PublicFile::from_fd(raw.address() as c_int)?
            }
            CU_MEM_HANDLE_TYPE_FABRIC => match raw.cast::<[u64; 8]>().read()? {
                [POOL, process, fd, identity, ..] => PublicFile::open([process, fd, identity])?,
                _ => return Err(CUDA_ERROR_INVALID_VALUE),
            },
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
        let known = self.pools.all.iter_mut().find(|(_, pool)| {
            let is_same = |known: &PublicFile| known.identity == file.identity;
            pool.imported && !pool.destroyed && pool.file.as_ref().is_some_and(is_same)
        });
        if let Some((&id, pool)) = known {
            return out.write(handle(id)).map(|()| pool.reimports += 1);
        }
        let location = file.label.strip_prefix("pool,").and_then(|rest| {
            let (kind, id) = rest.split_once(',')?;
            Some(CUmemLocation::new(kind.parse().ok()?, id.parse().ok()?))
        });
        let place = self.place(location.ok_or(CUDA_ERROR_INVALID_VALUE)?)?;
        let (mut pool, id) = (Pool::new(place, false), self.new_id());
        (pool.handle_types, pool.imported, pool.file) = (kind, true, Some(file));
        out.write(handle(id))?;
        self.pools.all.insert(id, pool);
        Ok(())
    }

    pub fn mem_pool_export_pointer(
        &mut self,
        out: Pointer<CUmemPoolPtrExportData>,
        address: CUdeviceptr,
    ) -> Outcome {
        let allocation = self
            .memory
            .find(address)
            .cloned()
            .ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let pool = self
            .pools
            .get(allocation.pool.ok_or(CUDA_ERROR_INVALID_VALUE)?)?;
        require(pool.file.is_some())?;
        out.cast()
            .write(Exported::encode(&allocation, pool.file()?.identity)?)
    }

    /// Importing the same pointer again gives the same address, and needs no second free.
    pub fn mem_pool_import_pointer(
        &mut self,
        out: Pointer<CUdeviceptr>,
        id: Id,
        raw: Pointer<CUmemPoolPtrExportData>,
    ) -> Outcome {
        out.check()?;
        let (exported, pool) = (Exported::decode(raw.cast().read()?)?, self.pools.get(id)?);
        require(
            pool.imported
                && pool
                    .file
                    .as_ref()
                    .is_some_and(|file| file.identity == exported.pool),
        )?;
        out.write(self.import_once(&exported, None, Some(id))?.address)
    }
}
