//! Showing and checking the loading of a file.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};

/// Redraws a bar on a terminal, and elsewhere prints only the full one.
pub fn progress_bar(label: &str, total: usize) -> impl FnMut(usize) {
    let mut drawn = None;
    move |bytes| {
        let percent = (bytes as u64 * 100 / total.max(1) as u64) as usize;
        if drawn.replace(percent) != Some(percent) && (percent == 100 || io::stderr().is_terminal())
        {
            let end = if percent == 100 { '\n' } else { '\r' };
            eprint!(
                "{label:8} [{:50}] {percent:3}%{end}",
                "#".repeat(percent / 2)
            );
        }
    }
}

/// A writer that takes only the bytes that come next in a file.
pub struct SameAs<'a>(&'a File, Vec<u8>);

impl<'a> SameAs<'a> {
    pub fn new(file: &'a File) -> Self {
        Self(file, Vec::new())
    }
}

impl Write for SameAs<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Self(file, expected) = self;
        expected.resize(bytes.len(), 0);
        file.read_exact(expected)?;
        if bytes != expected {
            return Err(io::Error::other(
                "the device's bytes differ from the file's",
            ));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
