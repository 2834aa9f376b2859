//! What the tests of transfers share.

use crate::support::Gpu;
use cudamem::memory::{Buffer, device};
use cudamem::transfer::{Transfer, TransferOptions};
use cudamem::{Result, Stream};
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

pub const KIB: usize = 1 << 10;
/// The size of a slot of [`small`], whose rings have eight.
pub const SLOT: usize = 4 * KIB;
/// What memory holds before a test copies into it; [`noise`] never has it.
pub const BLANK: u8 = 0xff;

/// A transfer that stages everything, in the smallest slots.
pub fn small(gpu: &Gpu) -> Result<Transfer> {
    staging(gpu, 3, 64 * KIB)
}

pub fn staging(gpu: &Gpu, threads: usize, bytes: usize) -> Result<Transfer> {
    let options = TransferOptions::new().threads(threads).staging_bytes(bytes);
    Transfer::with_options(&gpu.device, &options.direct_below(0))
}

/// The first scatter waits for the whole device, so a test makes it before it holds a stream up.
pub fn load_kernel(gpu: &Gpu, transfer: &Transfer) -> Result<()> {
    let (stream, pieces) = (gpu.stream(), [(0, &[1_u8][..]), (2, &[1][..])]);
    transfer.scatter(&stream, &mut blank(&stream, 4)?, pieces)?;
    stream.synchronize()
}

/// Bytes without a period, so that a misplaced chunk shows.
pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut words = vec![0_u64; len.div_ceil(8)];
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    for word in &mut words {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        *word = state & 0xfefe_fefe_fefe_fefe;
    }
    cudamem::bytemuck::cast_slice(&words)[..len].to_vec()
}

pub fn blank(stream: &Stream, len: usize) -> Result<Buffer<u8>> {
    let mut buffer = device::alloc(stream, len)?;
    stream.fill(&mut buffer, BLANK)?;
    Ok(buffer)
}

/// A buffer that the driver's own path has filled.
pub fn holding(stream: &Stream, bytes: &[u8]) -> Result<Buffer<u8>> {
    let mut buffer = device::alloc(stream, bytes.len())?;
    stream.upload(&mut buffer, bytes)?;
    Ok(buffer)
}

/// As `assert_eq`, without printing megabytes.
#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8]) {
    assert_eq!(actual.len(), expected.len());
    if actual != expected {
        let at = actual.iter().zip(expected).position(|(a, b)| a != b);
        panic!("the bytes differ from {at:?} on, of {}", actual.len());
    }
}

/// Runs `test` on random values, and shrinks one that fails.
pub fn for_all<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value) -> Result<()>) {
    let mut config = Config::with_cases(cases);
    config.failure_persistence = None;
    let outcome = TestRunner::new(config).run(&values, |value| Ok(test(value)?));
    outcome.unwrap();
}

/// Up to `units` times `unit`, and often within a byte or two of a multiple of it.
pub fn sizes_around(unit: usize, units: usize) -> impl Strategy<Value = usize> {
    let near = (0..=units, 0..5_usize).prop_map(move |(n, off)| (n * unit + off).saturating_sub(2));
    prop_oneof![0..=units * unit, near]
}

/// A file with these contents, which is gone once it is closed.
pub fn file_with(bytes: &[u8]) -> File {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let path = std::env::temp_dir().join(format!("cudamem-test-{}-{number}", std::process::id()));
    let mut file = File::create_new(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    file.write_all(bytes).unwrap();
    file
}
