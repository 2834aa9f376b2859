//! From a safetensors file to one owned, typed buffer for each tensor.
#![allow(dead_code)]

#[path = "safetensors_file.rs"]
pub mod file;

use cudamem::memory::{Allocator, Buffer, View};
use cudamem::transfer::Transfer;
use cudamem::{Result, Stream};
use file::TensorFile;
use safetensors::Dtype;
use std::collections::BTreeMap;

/// Each tensor starts where an allocation of its own would.
const ALIGNMENT: usize = 256;

pub struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub elements: Elements,
}

macro_rules! elements {
    ($($variant:ident($element:ty): $dtype:pat,)*) => {
        /// A type that Rust lacks comes as its bits, or as bytes.
        pub enum Elements {
            $($variant(Buffer<$element>),)*
        }

        impl Elements {
            fn new(dtype: Dtype, bytes: Buffer<u8>) -> Result<Self> {
                Ok(match dtype {
                    $($dtype => Self::$variant(bytes.cast()?),)*
                })
            }

            pub fn bytes(&self) -> Result<View<'_, u8>> {
                match self {
                    $(Self::$variant(buffer) => buffer.view().cast(),)*
                }
            }
        }
    };
}

elements! {
    F64(f64): Dtype::F64,
    F32(f32): Dtype::F32,
    I64(i64): Dtype::I64,
    I32(i32): Dtype::I32,
    I16(i16): Dtype::I16,
    I8(i8): Dtype::I8,
    U64(u64): Dtype::U64,
    U32(u32): Dtype::U32,
    U16(u16): Dtype::U16 | Dtype::F16 | Dtype::BF16,
    U8(u8): _,
}

/// Makes one allocation, fills it, and cuts it up. `progress` gets the bytes that are queued so far.
pub fn load(
    from: &TensorFile,
    (transfer, stream): (&Transfer, &Stream),
    allocator: impl Allocator,
    mut progress: impl FnMut(usize),
) -> Result<BTreeMap<String, Tensor>> {
    let mut size = 0_usize;
    let places = Vec::from_iter(from.tensors.iter().map(|(_, info)| {
        let (start, (first, end)) = (size.next_multiple_of(ALIGNMENT), info.data_offsets);
        size = start + (end - first);
        (first, start..size)
    }));
    let mut all = Buffer::<u8>::new_in(allocator, stream, size)?;
    // Tensors without padding between them go as one, which in most files is all of them.
    for run in places.chunk_by(|(_, before), (_, after)| before.end == after.start) {
        let (first, to) = (run[0].0, run[0].1.start..run[run.len() - 1].1.end);
        let offset = from.data_start + first as u64;
        transfer.upload_file(stream, all.slice_mut(to), &from.file, offset, |bytes| {
            progress(first + bytes)
        })?;
    }
    let mut parts = all.into_parts()?;
    let tensors = (from.tensors.iter().zip(places)).map(|((name, info), (_, place))| {
        let elements = Elements::new(info.dtype, parts.take(place.start, place.len())?)?;
        let (dtype, shape) = (info.dtype, info.shape.clone());
        Ok((
            name.clone(),
            Tensor {
                dtype,
                shape,
                elements,
            },
        ))
    });
    tensors.collect()
}
