//! Splits the rows of a table into cells.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use std::borrow::Cow;

pub(super) const DELIMITERS: [char; 3] = [',', ';', '\t'];

/// Stands for a quote that the CSV reader is not to act on. Unicode sets it aside for such use.
const QUOTE: char = '\u{ffff}';

/// The cells of one row at a time, for one delimiter.
pub(super) struct Cells {
    reader: Reader,
    /// The cells one after another, without their quotes.
    text: Vec<u8>,
    /// Where each cell ends in `text`.
    ends: Vec<usize>,
}

impl Cells {
    pub fn new(delimiter: char) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(delimiter as u8).build(),
            text: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// Reads `row`, and says whether it is complete: false if it ends inside a quoted cell.
    pub fn read(&mut self, row: &str) -> bool {
        self.reader.reset();
        self.text.resize(row.len() + 2, 0);
        self.ends.resize(row.len() + 2, 0);
        let (mut bytes, mut count, mut is_complete) = (0, 0, false);
        // A line ending finishes the row unless a quote is open. Empty input finishes it in any case.
        for input in [row, "\n", ""] {
            let room = (&mut self.text[bytes..], &mut self.ends[count..]);
            let (result, _, written, ended) =
                self.reader.read_record(input.as_bytes(), room.0, room.1);
            (bytes, count) = (bytes + written, count + ended);
            if result != ReadRecordResult::InputEmpty {
                is_complete = !input.is_empty() || count == 0;
                break;
            }
        }
        self.ends.truncate(count);
        is_complete
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The cell at `index`, which is below [`len`](Self::len), without the spaces and quotes around it.
    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let cell = str::from_utf8(&self.text[start..self.ends[index]]);
        cell.unwrap_or_default().trim().trim_matches(QUOTE)
    }
}

/// Rewrites a row that quotes only part of a cell, such as `5, "a, b", 64`, for which CSV has no
/// rule. Each quote becomes [`QUOTE`], and delimiters and line breaks in quotes become underscores.
pub(super) fn without_quotes(row: &str, delimiter: char) -> Cow<'_, str> {
    if !row.contains('"') {
        return row.into();
    }
    let parts = row.split('"').zip([false, true].into_iter().cycle());
    let parts = parts.map(|(part, is_quoted)| match is_quoted {
        true => part.replace([delimiter, '\n'], "_"),
        false => part.to_owned(),
    });
    Vec::from_iter(parts).join(&QUOTE.to_string()).into()
}

/// For a line that starts inside a quoted cell: false if a quote ends that cell and more text
/// follows it. The quote that opened the cell was then a stray one.
pub(super) fn continues_cell(line: &str) -> bool {
    let line = line.replace("\"\"", "");
    let after = line.split_once('"').map_or("", |(_, after)| after);
    let after = after.trim_start_matches(' ');
    after.is_empty() || after.starts_with(DELIMITERS) || after.starts_with('#')
}
