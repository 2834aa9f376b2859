//! The header of a safetensors file, and small files to try loaders on.
#![allow(dead_code)]

use cudamem::{Error, ErrorKind, Result};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;

/// A file whose header is sound, and whose length is what that says.
pub struct TensorFile {
    pub file: File,
    /// Where the first tensor's bytes are in the file.
    pub data_start: u64,
    pub data_bytes: usize,
    /// In the order of their bytes.
    pub tensors: Vec<(String, TensorInfo)>,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).map_err(|error| error.context(path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        if !path.metadata().map_err(io)?.is_file() {
            return Err(invalid("this is not a regular file"));
        }
        let mut file = File::open(path).map_err(io)?;
        let len = file.metadata().map_err(io)?.len();
        let check_has = |needed: u64| match needed <= len {
            true => Ok(()),
            false => Err(invalid(format!(
                "the file is cut short: it has {len} bytes, and needs {needed}"
            ))),
        };
        let mut size = [0; 8];
        check_has(8)?;
        file.read_exact(&mut size).map_err(io)?;
        if &size == b"version " {
            return Err(invalid(
                "this is a Git LFS pointer; fetch the file with `git lfs pull`",
            ));
        }
        let size = u64::from_le_bytes(size);
        if size > LARGEST_HEADER {
            return Err(invalid(format!(
                "this is no safetensors file, or it is damaged: its header would have {size} bytes"
            )));
        }
        check_has(8 + size)?;
        let mut text = vec![0; size as usize];
        file.read_exact(&mut text).map_err(io)?;
        let header: Metadata = serde_json::from_slice(&text)
            .map_err(|error| invalid(format!("the header is damaged: {error}")))?;
        let (data_start, data_bytes) = (8 + size, header.data_len());
        let end = data_start.saturating_add(data_bytes as u64);
        check_has(end)?;
        if end < len {
            return Err(invalid(format!(
                "the file is damaged: it has {len} bytes, but its last tensor ends at {end}"
            )));
        }
        let mut tensors = Vec::from_iter(
            header
                .tensors()
                .into_iter()
                .map(|(name, it)| (name, it.clone())),
        );
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        Ok(Self {
            file,
            data_start,
            data_bytes,
            tensors,
        })
    }
}

/// A file that is removed on drop.
pub struct Sample(pub PathBuf);

impl Sample {
    /// Writes tensors with these names, types and shapes in `folder`. `fill` gets the number and the bytes of each.
    pub fn write(
        folder: &Path,
        tensors: impl IntoIterator<Item = (String, Dtype, Vec<usize>)>,
        fill: impl Fn(usize, &mut [u8]),
    ) -> Result<Self> {
        let mut end = 0;
        let infos = Vec::from_iter(tensors.into_iter().map(|(name, dtype, shape)| {
            let start = end;
            end += shape.iter().product::<usize>() * dtype.bitsize() / 8;
            (
                name,
                TensorInfo {
                    dtype,
                    shape,
                    data_offsets: (start, end),
                },
            )
        }));
        let header = Metadata::new(None, infos.clone()).map_err(invalid)?;
        let mut text = serde_json::to_vec(&header).map_err(invalid)?;
        text.resize(text.len().next_multiple_of(8), b' ');

        let path = folder.join(format!("cudamem-{}.safetensors", std::process::id()));
        let (mut file, sample) = (File::create_new(&path).map_err(io)?, Self(path));
        file.write_all(&[&(text.len() as u64).to_le_bytes(), &text[..]].concat())
            .map_err(io)?;
        let mut bytes = Vec::new();
        for (number, (_, info)) in infos.iter().enumerate() {
            bytes.resize(info.data_offsets.1 - info.data_offsets.0, 0);
            fill(number, &mut bytes);
            file.write_all(&bytes).map_err(io)?;
        }
        Ok(sample)
    }

    /// `count` tensors of `[rows, 4096]` small, positive bf16 numbers, of which each tensor has others.
    pub fn of_layers(folder: &Path, count: usize, rows: usize) -> Result<Self> {
        let layer = |number| {
            (
                format!("layers.{number}.weight"),
                Dtype::BF16,
                vec![rows, 4096],
            )
        };
        Self::write(folder, (0..count).map(layer), |number, bytes| {
            let pattern = Vec::from_iter((0..8198).map(|at| ((at + number) % 61) as u8));
            for chunk in bytes.chunks_mut(pattern.len()) {
                chunk.copy_from_slice(&pattern[..chunk.len()]);
            }
        })
    }
}

impl Drop for Sample {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub fn io(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, error)
}

pub fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
