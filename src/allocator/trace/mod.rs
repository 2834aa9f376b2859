//! A sequence of allocations and frees, as text.

mod cells;
mod limits;
mod lines;
mod number;
mod parse;
mod row;

use crate::{Error, ErrorKind, Result};
use limits::Limits;
use std::io::{self, BufWriter, Read, Write};
use std::{fmt, fs::File, path::Path, str::FromStr};

/// What the first line of a written trace starts with, before the version.
const SIGNATURE: &str = "# cudamem trace ";
const VERSION: u64 = 1;

/// One step of a [`Trace`].
///
/// Allocations are numbered from 0 in their order, whatever ids the file gave them, so `index` is
/// below [`Trace::allocations`] and can index a table of live blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceEvent {
    index: u32,
    bytes: usize,
    is_free: bool,
}

impl TraceEvent {
    /// The number of the allocation that is made or freed.
    #[inline]
    pub fn index(&self) -> usize {
        self.index as usize
    }

    /// The size of that allocation, which is never 0.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether the allocation is freed rather than made.
    #[inline]
    pub fn is_free(&self) -> bool {
        self.is_free
    }
}

/// A sequence of allocations and frees, to replay through an allocator.
///
/// The text has one event a line, `id bytes`. Zero bytes frees that id, which may then be used
/// again; allocations may stay live at the end. A written trace starts with `# cudamem trace 1`, and
/// opens in every later release.
///
/// ```
/// let trace: cudamem::allocator::Trace = "7 1024\n8 512\n7 0\n".parse()?;
/// assert_eq!((trace.allocations(), trace.peak_bytes()), (2, 1536));
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # What is read
///
/// - Spaces, tabs, commas or semicolons separate the two numbers, and `#` starts a comment. Blank
///   lines, quotes and any line ending are fine. The text is UTF-8, or UTF-16 with a byte-order mark.
/// - A table whose heading names `id`, and `bytes` or `size`, may have those columns in any order,
///   among others. A quoted cell may hold delimiters and line breaks. But if every line of such a row
///   also makes sense alone, each is read alone.
/// - A number is written as `4096`, `0x1000`, `4096.0` or `4.096E+03`. With an exponent, it must show
///   every digit down to the units, and have at most 15 of them. `1.05E+06` is refused, as it is how
///   a spreadsheet rounds 1048576 and many other numbers. Thousands separators are refused too, as
///   `4,000` and `4.000` mean different numbers in different countries.
///
/// ```
/// use cudamem::allocator::Trace;
///
/// let table = "id,note,bytes\n7,\"weights,\nfirst layer\",1.048576E+06\n";
/// assert_eq!(table.parse::<Trace>()?.peak_bytes(), 1 << 20);
///
/// let error = "7,1.05E+06".parse::<Trace>().unwrap_err();
/// assert!(error.to_string().starts_with("line 1: the size is \"1.05E+06\""));
/// # Ok::<(), cudamem::Error>(())
/// ```
///
/// # Limits
///
/// A trace is held in memory, at 16 bytes an event. An input beyond one of these limits is refused, so
/// reading an endless one ends too.
///
/// | What | At most |
/// |---|---|
/// | Events | 200 million |
/// | Allocations that are live at one time | 20 million |
/// | The whole input | 16 GiB |
/// | Comments and blank lines between two events | 64 MiB |
/// | A line, apart from its comment | 32 KiB |
/// | A row with line breaks in its cells | 1 MiB |
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    events: Vec<TraceEvent>,
    allocations: usize,
    peak_bytes: usize,
}

impl Trace {
    /// Parses a trace. [`str::parse`] does the same for text.
    ///
    /// # Errors
    ///
    /// - [`InvalidArgument`](ErrorKind::InvalidArgument) names the first line that is malformed, frees
    ///   an id that is not live, allocates one that is, or passes a [limit](Self#limits).
    /// - [`Io`](ErrorKind::Io) if `reader` fails.
    pub fn read(reader: impl Read) -> Result<Self> {
        parse::parse(reader, Limits::default())
    }

    /// Parses the file at `path`. An error names the file too.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read), and [`Io`](ErrorKind::Io) if the file cannot be opened. A file that
    /// is too large gives [`InvalidArgument`](ErrorKind::InvalidArgument) before any of it is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let limits = Limits::default();
        File::open(path)
            .map_err(|error| io_error("opening", error))
            .and_then(|file| match file.metadata() {
                Ok(about) if about.len() > limits.input => Err(Error::new(
                    ErrorKind::InvalidArgument,
                    limits.input_is_too_large(),
                )),
                _ => parse::parse(file, limits),
            })
            .map_err(|error| error.context(path.display()))
    }

    /// Writes the trace, with each allocation's number as its id.
    ///
    /// # Errors
    ///
    /// [`Io`](ErrorKind::Io) if `writer` fails.
    pub fn write(&self, writer: impl Write) -> Result<()> {
        let write = |mut writer: BufWriter<_>| {
            write_heading(&mut writer)?;
            for event in &self.events {
                let bytes = if event.is_free { 0 } else { event.bytes };
                write_event(&mut writer, event.index.into(), bytes)?;
            }
            writer.flush()
        };
        write(BufWriter::new(writer)).map_err(|error| io_error("writing", error))
    }

    /// The events, in order.
    pub fn events(&self) -> &[TraceEvent] {
        &self.events
    }

    /// How many allocations are made.
    pub fn allocations(&self) -> usize {
        self.allocations
    }

    /// The most bytes that are live at one time: the least that any allocator can hold.
    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes
    }
}

impl FromStr for Trace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::read(text.as_bytes())
    }
}

pub(super) fn write_heading(writer: &mut impl Write) -> io::Result<()> {
    writeln!(writer, "{SIGNATURE}{VERSION}")
}

pub(super) fn write_event(writer: &mut impl Write, id: u64, bytes: usize) -> io::Result<()> {
    writeln!(writer, "{id} {bytes}")
}

pub(super) fn io_error(doing: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format_args!("{doing} the trace: {error}")).with_source(error)
}

fn bad_line(line: u64, problem: impl fmt::Display) -> Error {
    Error::new(
        ErrorKind::InvalidArgument,
        format_args!("line {line}: {problem}"),
    )
}
