//! Loads a safetensors file as candle tensors through cudamem, and compares them and the time with
//! those of candle's own loader.
//!
//! Pass the file's path. Without one it makes a small temporary file, and removes it afterwards.

#[path = "../../support/safetensors_file.rs"]
mod file;

use candle_core::cuda::cudarc::driver::DeviceRepr;
use candle_core::cuda::{CudaDType, CudaDevice, CudaStorage};
use candle_core::{Device, Storage, Tensor, op::BackpropOp};
use cudamem::bytemuck::Pod;
use cudamem::interop::cudarc::{self as bridge, SharedStream};
use cudamem::memory::device;
use cudamem::transfer::Transfer;
use file::{Sample, TensorFile};
use safetensors::{Dtype, tensor::TensorInfo};
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Tensors = HashMap<String, Tensor>;

/// The times are medians of this many loads.
const ROUNDS: usize = 3;

/// It stays on the thread that made it, as candle's default stream is that thread's own.
struct Loader {
    device: CudaDevice,
    stream: SharedStream,
    transfer: Transfer,
}

impl Loader {
    fn new(device: &CudaDevice) -> Result<Self> {
        let gpu = bridge::device(device.cuda_stream().context())?;
        Ok(Self {
            device: device.clone(),
            stream: SharedStream::new(&gpu, device.cuda_stream())?,
            transfer: Transfer::new(&gpu)?,
        })
    }

    fn load(&self, path: &Path) -> Result<Tensors> {
        let from = TensorFile::open(path)?;
        let tensors = from.tensors.iter().map(|(name, info)| {
            let tensor = match info.dtype {
                Dtype::BF16 => self.tensor::<half::bf16>(&from, info),
                Dtype::F16 => self.tensor::<half::f16>(&from, info),
                Dtype::F32 => self.tensor::<f32>(&from, info),
                Dtype::F64 => self.tensor::<f64>(&from, info),
                Dtype::U8 => self.tensor::<u8>(&from, info),
                Dtype::U32 => self.tensor::<u32>(&from, info),
                Dtype::I16 => self.tensor::<i16>(&from, info),
                Dtype::I32 => self.tensor::<i32>(&from, info),
                Dtype::I64 => self.tensor::<i64>(&from, info),
                other => Err(format!(
                    "{name:?} is of type {other}, which this example does not load"
                )
                .into()),
            };
            Ok((name.clone(), tensor?))
        });
        tensors.collect()
    }

    fn tensor<T: CudaDType + DeviceRepr + Pod>(
        &self,
        from: &TensorFile,
        info: &TensorInfo,
    ) -> Result<Tensor> {
        // cudarc's own allocation would grow the driver's pool, which takes as long as the upload.
        let mut buffer = device::alloc::<T>(&self.stream, info.shape.iter().product())?;
        let offset = from.data_start + info.data_offsets.0 as u64;
        (self.transfer).upload_file(&self.stream, &mut buffer, &from.file, offset, drop)?;
        let slice = self.stream.to_slice(buffer).map_err(cudamem::Error::from)?;
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(slice, self.device.clone()));
        Ok(Tensor::from_storage(
            storage,
            &*info.shape,
            BackpropOp::none(),
            false,
        ))
    }
}

/// The tensors of the last round, and the milliseconds for each.
fn timed(device: &Device, load: impl Fn() -> Result<Tensors>) -> Result<(Tensors, f64)> {
    let (mut tensors, mut times) = (Tensors::new(), Vec::new());
    for _ in 0..ROUNDS {
        tensors.clear();
        device.synchronize()?;
        let start = Instant::now();
        tensors = load()?;
        device.synchronize()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok((tensors, times[ROUNDS / 2]))
}

fn compare(path: &Path) -> Result<()> {
    let device = Device::new_cuda(0)?;
    let loader = Loader::new(device.as_cuda_device()?)?;
    let (ours, our_time) = timed(&device, || loader.load(path))?;
    let (theirs, their_time) = timed(&device, || {
        Ok(candle_core::safetensors::load(path, &device)?)
    })?;
    // Mapping the file spares candle a copy, and is what its model loaders do.
    let (_, mapped_time) = timed(&device, || {
        // SAFETY: nothing changes the file meanwhile.
        let file = unsafe { candle_core::safetensors::MmapedSafetensors::new(path) }?;
        let names = file.tensors().into_iter().map(|(name, _)| name);
        names
            .map(|name| Ok((name.clone(), file.load(&name, &device)?)))
            .collect()
    })?;

    let contents = |tensor: &Tensor| {
        let bytes = safetensors::View::data(&tensor).into_owned();
        (tensor.dtype(), tensor.dims().to_vec(), bytes)
    };
    for (name, tensor) in &theirs {
        if ours.len() != theirs.len() || ours.get(name).map(contents) != Some(contents(tensor)) {
            return Err(format!("{name:?} differs from what candle loads").into());
        }
    }
    println!("all {} tensors equal those of candle's loader", ours.len());
    println!(
        "milliseconds, ours and candle's: {our_time:.1} {:.1}",
        their_time.min(mapped_time)
    );
    Ok(())
}

fn main() -> ExitCode {
    let outcome = match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => (Sample::of_layers(&std::env::temp_dir(), 8, 256).map_err(Into::into))
            .and_then(|sample| compare(&sample.0)),
        [path] => compare(path.as_ref()),
        _ => Err("pass the path of one safetensors file, or nothing".into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
