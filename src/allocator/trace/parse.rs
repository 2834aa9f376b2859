//! Turns lines into events, and checks that they make sense together.

use super::cells::continues_cell;
use super::limits::Limits;
use super::lines::Lines;
use super::row::Rows;
use super::{Trace, TraceEvent, bad_line};
use crate::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::collections::hash_map::{Entry, HashMap};
use std::io::Read;

pub(super) fn parse(reader: impl Read, limits: Limits) -> Result<Trace> {
    let mut input = reader.take(limits.input + 1);
    let text = (DecodeReaderBytesBuilder::new())
        .strip_bom(true)
        .utf8_passthru(true)
        .build(&mut input);
    let mut parser = Parser {
        lines: Lines::new(text, limits),
        rows: Rows::new(),
        limits,
        trace: Trace::default(),
        live: HashMap::new(),
        live_bytes: 0,
    };
    let (outcome, line) = (parser.take_all(), parser.lines.number);
    let trace = parser.trace;
    match input.limit() {
        // The input was cut off, so whatever was made of its last line means nothing.
        0 => Err(bad_line(line, limits.input_is_too_large())),
        _ => outcome.map(|()| trace),
    }
}

struct Parser<R> {
    lines: Lines<R>,
    rows: Rows,
    limits: Limits,
    trace: Trace,
    /// For each live id, the position of its allocation among the events, and its line.
    live: HashMap<u64, (usize, u64)>,
    live_bytes: usize,
}

impl<R: Read> Parser<R> {
    fn take_all(&mut self) -> Result<()> {
        let mut row = String::new();
        while self.lines.append_next(&mut row)? {
            match self.rows.left_open(&row) {
                true => self.take_with_line_breaks(&mut row)?,
                false => self.take(&row, self.lines.number)?,
            }
            row.clear();
        }
        Ok(())
    }

    /// Takes a line that ends inside a quoted cell, and those that follow it up to the end of the row.
    fn take_with_line_breaks(&mut self, row: &mut String) -> Result<()> {
        let first = self.lines.number;
        let is_closed = self.append_rest(row)?;
        // If each line makes sense alone, the quote was a stray one, such as a ditto mark.
        let (columns, lines) = (self.rows.columns, row.split('\n').zip(first..));
        let are_rows = (lines.clone()).all(|(text, line)| self.rows.read(text, line == 1).is_ok());
        self.rows.columns = columns;
        match (are_rows, is_closed) {
            (true, _) => { lines }.try_for_each(|(text, line)| self.take(text, line)),
            (false, true) => self.take(row, first),
            (false, false) => Err(bad_line(
                first,
                format_args!(
                    "a quoted cell starts here and has not ended by line {}; close its quote, double \
                     each quote inside it, and keep the row within {} bytes",
                    self.lines.number, self.limits.row
                ),
            )),
        }
    }

    /// Adds lines to `row` while it ends inside a quoted cell. False if that cell has no proper end.
    fn append_rest(&mut self, row: &mut String) -> Result<bool> {
        while row.len() <= self.limits.row {
            row.push('\n');
            let start = row.len();
            if !self.lines.append_next(row)? || !continues_cell(&row[start..]) {
                break;
            }
            if !self.rows.still_open(&row[start..]) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes the row that starts on `line`.
    fn take(&mut self, row: &str, line: u64) -> Result<()> {
        let taken = self.rows.read(row, line == 1).and_then(|numbers| {
            let Some((id, bytes)) = numbers else {
                return Ok(());
            };
            if self.trace.events.len() == self.limits.events {
                let most = self.limits.events;
                return Err(format!(
                    "the trace has more than {most} events, which is the limit; record a shorter run"
                ));
            }
            self.lines.gap = 0;
            match bytes {
                0 => self.free(id),
                _ => self.allocate(id, bytes, line),
            }
        });
        taken.map_err(|problem| bad_line(line, problem))
    }

    fn allocate(&mut self, id: u64, bytes: u64, line: u64) -> Result<(), String> {
        let total = (self.live_bytes as u64).saturating_add(bytes);
        if isize::try_from(total).is_err() {
            return Err(format!(
                "with {bytes} more, the live bytes exceed any address space"
            ));
        }
        if self.live.len() == self.limits.live {
            let most = self.limits.live;
            return Err(format!(
                "more than {most} allocations are live, which is the limit; record their frees too"
            ));
        }
        let event = TraceEvent {
            index: self.trace.allocations as u32,
            bytes: bytes as usize,
            is_free: false,
        };
        match self.live.entry(id) {
            Entry::Vacant(entry) => entry.insert((self.trace.events.len(), line)),
            Entry::Occupied(entry) => {
                let line = entry.get().1;
                return Err(format!(
                    "id {id} is still live from line {line}; free it first, with `{id} 0`"
                ));
            }
        };
        self.live_bytes += event.bytes;
        self.trace.allocations += 1;
        self.trace.peak_bytes = self.trace.peak_bytes.max(self.live_bytes);
        self.trace.events.push(event);
        Ok(())
    }

    fn free(&mut self, id: u64) -> Result<(), String> {
        let (position, _) = self.live.remove(&id).ok_or_else(|| {
            format!("zero bytes frees id {id}, which is not live; allocate it first")
        })?;
        let mut event = self.trace.events[position];
        event.is_free = true;
        self.live_bytes -= event.bytes;
        self.trace.events.push(event);
        Ok(())
    }
}
