//! Loads a safetensors file as candle tensors through cudamem, and compares them and the time with
//! those of candle's own loader.
//!
//! Pass the file's path. Without one it makes a small temporary file, and removes it afterwards.

#[path = "../../support/safetensors_file.rs"]
mod file;

use candle_core::cuda::cudarc::driver::DeviceRepr;
use candle_core::cuda::{CudaDType, CudaDevice, CudaStorage};
use candle_core::{Device, Storage, Tensor, op::BackpropOp};
use cudamem::Stream;
use cudamem::bytemuck::Pod;
use cudamem::interop::cudarc::{self as bridge, SharedStream};
use cudamem::memory::{Buffer, device};
use cudamem::transfer::Transfer;
use file::{Sample, TensorFile};
use safetensors::{Dtype, tensor::TensorInfo};
use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;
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
    /// Two uploads run at once, so that the link is busy while either allocates or starts.
    uploaders: [Stream; 2],
}

/// Turns bytes into a tensor of some shape.
type Wrap = fn(&Loader, Buffer<u8>, &[usize]) -> Result<Tensor>;

impl Loader {
    fn new(device: &CudaDevice) -> Result<Self> {
        let gpu = bridge::device(device.cuda_stream().context())?;
        Ok(Self {
            device: device.clone(),
            stream: SharedStream::new(&gpu, device.cuda_stream())?,
            transfer: Transfer::new(&gpu)?,
            uploaders: [gpu.stream()?, gpu.stream()?],
        })
    }

    fn load(&self, path: &Path) -> Result<Tensors> {
        let from = TensorFile::open(path)?;
        let jobs = (from.tensors.iter())
            .map(|(name, info)| Ok((name, info, Self::wrap_for(name, info.dtype)?)));
        let jobs = Mutex::new(jobs.collect::<Result<Vec<_>>>()?.into_iter());
        let work = |stream| -> cudamem::Result<Vec<_>> {
            std::iter::from_fn(|| jobs.lock().ok()?.next())
                .map(|job| Ok((job, upload(&self.transfer, stream, &from, job.1)?)))
                .collect()
        };
        let (mine, others) = std::thread::scope(|scope| {
            let other = scope.spawn(|| work(&self.uploaders[1]));
            (work(&self.uploaders[0]), other.join())
        });
        let others = others.map_err(|_| "an uploading thread panicked")?;
        (mine?.into_iter().chain(others?))
            .map(|((name, info, wrap), bytes)| Ok((name.clone(), wrap(self, bytes, &info.shape)?)))
            .collect()
    }

    fn wrap_for(name: &str, dtype: Dtype) -> Result<Wrap> {
        Ok(match dtype {
            Dtype::BF16 => Self::wrap::<half::bf16>,
            Dtype::F16 => Self::wrap::<half::f16>,
            Dtype::F32 => Self::wrap::<f32>,
            Dtype::F64 => Self::wrap::<f64>,
            Dtype::U8 => Self::wrap::<u8>,
            Dtype::U32 => Self::wrap::<u32>,
            Dtype::I16 => Self::wrap::<i16>,
            Dtype::I32 => Self::wrap::<i32>,
            Dtype::I64 => Self::wrap::<i64>,
            _ => Err(format!(
                "{name:?} is of type {dtype}, which this example does not load"
            ))?,
        })
    }

    /// candle's stream then waits for the upload.
    fn wrap<T: CudaDType + DeviceRepr + Pod>(
        &self,
        bytes: Buffer<u8>,
        shape: &[usize],
    ) -> Result<Tensor> {
        let buffer = bytes.cast::<T>().map_err(cudamem::Error::from)?;
        let slice = self.stream.to_slice(buffer).map_err(cudamem::Error::from)?;
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(slice, self.device.clone()));
        Ok(Tensor::from_storage(
            storage,
            shape,
            BackpropOp::none(),
            false,
        ))
    }
}

fn upload(
    transfer: &Transfer,
    stream: &Stream,
    from: &TensorFile,
    info: &TensorInfo,
) -> cudamem::Result<Buffer<u8>> {
    let (start, end) = info.data_offsets;
    // cudarc's own allocation would grow the driver's pool, which takes as long as the upload.
    let mut bytes = device::alloc(stream, end - start)?;
    let offset = from.data_start + start as u64;
    transfer.upload_file(stream, &mut bytes, &from.file, offset, drop)?;
    Ok(bytes)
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
