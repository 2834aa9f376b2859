//! Splits text into lines in bounded memory, whatever its line endings.

use super::limits::Limits;
use super::row::without_comment;
use super::{bad_line, io_error};
use crate::Result;
use std::io::{BufRead, BufReader, ErrorKind::Interrupted, Read};

/// Format 1 lets a line of any length go on after a `#` in this many bytes, even that of `#N/A`.
const KEPT_OF_A_LONG_LINE: usize = 1024;

pub(super) struct Lines<R> {
    text: BufReader<R>,
    limits: Limits,
    line: Vec<u8>,
    /// Whether the last line ended with `\r`, so that a `\n` after it ends no line.
    after_return: bool,
    /// That of the last line, from 1.
    pub number: u64,
    /// The bytes read since the last event. The caller sets it to 0 at each event.
    pub gap: usize,
}

impl<R: Read> Lines<R> {
    pub fn new(text: R, limits: Limits) -> Self {
        Self {
            text: BufReader::new(text),
            limits,
            line: Vec::new(),
            after_return: false,
            number: 0,
            gap: 0,
        }
    }

    /// Adds the next line to `text`, without its ending; false at the end of the input. A line that
    /// is too long comes without its comment.
    pub fn append_next(&mut self, text: &mut String) -> Result<bool> {
        self.line.clear();
        let has_ending = self.read_to_ending(true)?;
        if !has_ending && self.line.is_empty() {
            return Ok(false);
        }
        let line = String::from_utf8_lossy(&self.line);
        let start = &self.line[..self.line.len().min(KEPT_OF_A_LONG_LINE)];
        if self.line.len() <= self.limits.line {
            text.push_str(&line);
        } else if without_comment(&line).len() < line.len() || start.contains(&b'#') {
            match without_comment(&line) {
                short if short.len() < line.len() => text.push_str(short),
                _ => text.push_str(&String::from_utf8_lossy(start)),
            }
            if !has_ending {
                self.read_to_ending(false)?;
            }
        } else {
            let most = self.limits.line;
            let problem = format!("it is longer than {most} bytes; write one `id bytes` a line");
            return Err(bad_line(self.number + 1, problem));
        }
        self.number += 1;
        Ok(true)
    }

    /// Says whether it reached a line ending. If it `keeps` the bytes, it stops one past the limit.
    fn read_to_ending(&mut self, keeps: bool) -> Result<bool> {
        while !keeps || self.line.len() <= self.limits.line {
            let mut bytes = match self.text.fill_buf() {
                Ok([]) => break,
                Ok(bytes) => bytes,
                Err(error) if error.kind() == Interrupted => continue,
                Err(error) => return Err(io_error("reading", error)),
            };
            if std::mem::take(&mut self.after_return) && bytes[0] == b'\n' {
                self.text.consume(1);
                continue;
            }
            if keeps {
                bytes = &bytes[..bytes.len().min(self.limits.line + 1 - self.line.len())];
            }
            let ending = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            if keeps {
                (self.line).extend_from_slice(&bytes[..ending.unwrap_or(bytes.len())]);
            }
            self.after_return = ending.is_some_and(|at| bytes[at] == b'\r');
            let used = ending.map_or(bytes.len(), |at| at + 1);
            self.text.consume(used);
            self.gap += used;
            if self.gap > self.limits.gap {
                let most = self.limits.gap;
                let problem = format!(
                    "over {most} bytes have gone by without an event; remove comments and blank lines"
                );
                return Err(bad_line(self.number + 1, problem));
            }
            if ending.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
