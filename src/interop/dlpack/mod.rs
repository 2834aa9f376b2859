//! Exports and imports DLPack tensors with no copy, for PyTorch, CuPy, JAX and others.
//!
//! A [`Tensor`] is memory with a shape. A [`Capsule`] is a tensor in transit: what Python's capsule
//! object points to. The consumer names its stream, and the producer makes that stream wait.
//!
//! It needs the feature `dlpack`. Choose it for a library in the same process; for another process, see
//! [`ipc`](crate::memory::ipc).
//!
//! ```
//! use cudamem::interop::dlpack::{Consumer, Tensor};
//! use cudamem::{Driver, memory::async_ops};
//!
//! let device = Driver::from_env()?.device(0)?;
//! let (producer, consumer) = (device.stream()?, device.stream()?);
//!
//! let buffer = async_ops::from_slice(&producer, &[1_i32, 2, 3, 4, 5, 6])?;
//! let capsule = Tensor::new(buffer, &[2, 3])?.export(Consumer::on(&consumer))?;
//!
//! // SAFETY: the producer was given this stream, and has let go of the memory.
//! let tensor = unsafe { Tensor::<i32>::import(capsule, &consumer) }?;
//! assert_eq!(tensor.shape(), [2, 3]);
//! assert_eq!(consumer.to_vec(tensor.slice(3..))?, [4, 5, 6]);
//! # Ok::<(), cudamem::Error>(())
//! ```

mod capsule;
mod element;
mod export;
mod handshake;
mod import;
mod layout;
pub mod sys;
mod tensor;

pub use capsule::{Abi, Capsule};
pub use element::{DataType, Element};
pub use export::Consumer;
pub use handshake::{stream_argument, stream_from_argument};
pub use tensor::Tensor;

static_assertions::assert_impl_all!(Tensor<f32>: Send, Sync);
