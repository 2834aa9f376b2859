//! Loads a safetensors file into one owned, typed buffer for each tensor, and verifies them.
//!
//! Pass the file's path. Without one it makes a small temporary file, and removes it afterwards.

mod support;
#[path = "support/weights.rs"]
mod weights;

use cudamem::memory::device::DeviceAllocator;
use cudamem::transfer::Transfer;
use cudamem::{Driver, Result};
use safetensors::Dtype;
use std::io::{Seek, SeekFrom};
use std::path::Path;
use std::time::Instant;
use support::file_checks::{SameAs, progress_bar};
use weights::file::{Sample, TensorFile, invalid, io};

/// A model may have thousands of tensors.
const MOST_LISTED: usize = 12;

fn main() -> Result<()> {
    match &Vec::from_iter(std::env::args_os().skip(1))[..] {
        [] => load(&sample()?.0),
        [path] => load(path.as_ref()),
        _ => Err(invalid("pass the path of one safetensors file, or nothing")),
    }
}

/// The mask leaves the later tensors at odd offsets in the file.
fn sample() -> Result<Sample> {
    let tensors = [
        ("embedding", Dtype::BF16, vec![1024, 1024]),
        ("mask", Dtype::BOOL, vec![7]),
        ("norm", Dtype::F32, vec![1024]),
        ("step", Dtype::I64, vec![]),
        ("unused", Dtype::F32, vec![0, 4]),
    ];
    let tensors = tensors.map(|(name, dtype, shape)| (name.to_owned(), dtype, shape));
    Sample::write(&std::env::temp_dir(), tensors, |number, bytes| {
        bytes.fill(number as u8)
    })
}

fn load(path: &Path) -> Result<()> {
    let driver = Driver::from_env()?;
    let gpu = driver.device(0)?;
    let (stream, transfer) = (gpu.stream()?, Transfer::new(&gpu)?);

    let start = Instant::now();
    let mut from = TensorFile::open(path)?;
    let progress = progress_bar("loading", from.data_bytes);
    let tensors = weights::load(
        &from,
        (&transfer, &stream),
        DeviceAllocator::new(&gpu)?,
        progress,
    )?;
    stream.synchronize()?;
    let rate = from.data_bytes as f64 / start.elapsed().as_secs_f64() / 1e9;

    from.file
        .seek(SeekFrom::Start(from.data_start))
        .map_err(io)?;
    for (name, _) in &from.tensors {
        let bytes = tensors[name].elements.bytes()?;
        transfer.download_to(&stream, SameAs::new(&from.file), bytes, drop)?;
    }
    for (name, tensor) in tensors.iter().take(MOST_LISTED) {
        println!("{name:?}: {} {:?}", tensor.dtype, tensor.shape);
    }
    println!(
        "the device holds all {} tensors, of {} bytes",
        tensors.len(),
        from.data_bytes
    );
    if !driver.is_simulated() {
        println!("loaded at {rate:.1} GB/s, allocation included");
    }
    Ok(())
}
