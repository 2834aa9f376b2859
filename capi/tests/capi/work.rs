//! Work on a block by its bare pointer.

use cudamem::memory::{Block, Foreign};
use cudamem::{Result, Stream};
use std::ffi::c_void;

/// One page, so that a limit of this size leaves room for one block.
pub const SIZE: usize = 2 << 20;

pub fn borrow(stream: &Stream, block: *mut c_void) -> Result<Foreign<u8>> {
    // SAFETY: each test uses a block only between its allocation and its free, on a stream of its.
    unsafe { Foreign::from_raw(stream.context(), Block::new(block.addr() as u64, 64), 64) }
}

/// Queues a fill and forgets it, as C code does.
pub fn fill(stream: &Stream, block: *mut c_void, value: u8) -> Result<()> {
    let mut bytes = borrow(stream, block)?;
    stream.fill(&mut bytes, value)?;
    Ok(bytes.into_pending().map(drop)?)
}
