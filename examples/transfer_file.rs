//! Loads a file into device memory with a progress bar, and verifies it.
//!
//! Pass the file's path. Without one it makes a temporary file of 64 MiB, and removes it afterwards.

mod support;

use cudamem::Driver;
use cudamem::memory::device;
use cudamem::transfer::Transfer;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use support::file_checks::{SameAs, progress_bar};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let outcome = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => load_a_sample(),
        [path] => {
            load(path.as_ref()).map_err(|error| format!("{}: {error}", path.display()).into())
        }
        _ => Err("pass the path of one file, or nothing".into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn load_a_sample() -> Outcome {
    let path = std::env::temp_dir().join(format!("cudamem-sample-{}", std::process::id()));
    let mut file = File::create_new(&path)?;
    // The odd length makes each repetition start at another place in a chunk.
    let pattern: Vec<u8> = (0..(1 << 20) + 1).map(|i| (i % 251) as u8).collect();
    let written = (0..64).try_for_each(|_| file.write_all(&pattern));
    let outcome = written.map_err(Into::into).and_then(|()| load(&path));
    std::fs::remove_file(&path)?;
    outcome
}

fn load(path: &Path) -> Outcome {
    if !path.metadata()?.is_file() {
        return Err("this is not a regular file".into());
    }
    let mut file = File::open(path)?;
    let len = usize::try_from(file.metadata()?.len())?;
    let driver = Driver::from_env()?;
    let gpu = driver.device(0)?;
    let (stream, transfer) = (gpu.stream()?, Transfer::new(&gpu)?);
    let mut buffer = device::alloc::<u8>(&gpu, len)?;

    let start = Instant::now();
    transfer.upload_file(&stream, &mut buffer, &file, 0, progress_bar("loading", len))?;
    stream.synchronize()?;
    let rate = len as f64 / start.elapsed().as_secs_f64() / 1e9;

    file.rewind()?;
    let checker = SameAs::new(&file);
    transfer.download_to(&stream, checker, &buffer, progress_bar("checking", len))?;
    println!("the device holds all {len} bytes of the file");
    if !driver.is_simulated() {
        println!("loaded at {rate:.1} GB/s");
    }
    Ok(())
}
