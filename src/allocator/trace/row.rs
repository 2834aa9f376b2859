//! What one row says: an event, a heading, or nothing.
//!
//! A row is one line, unless a quoted cell in it holds line breaks.

use super::cells::{Cells, DELIMITERS, without_quotes};
use super::number::{excerpt, number};
use super::{SIGNATURE, VERSION};

/// An id and a size.
pub(super) type Numbers = (u64, u64);

/// Where a heading has put the two numbers.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    /// A position in [`DELIMITERS`].
    delimiter: usize,
    count: usize,
    id: usize,
    bytes: usize,
    /// True under a heading such as `id,bytes,`, whose other columns have no names. A row there may
    /// also be just the two numbers.
    are_optional: bool,
}

pub(super) struct Rows {
    /// None while each row is just an id and a size.
    pub columns: Option<Columns>,
    /// One for each of [`DELIMITERS`].
    cells: [Cells; 3],
}

impl Rows {
    pub fn new() -> Self {
        Self {
            columns: None,
            cells: DELIMITERS.map(Cells::new),
        }
    }

    /// Whether the first line of a row ends inside a quoted cell. Without a heading, any delimiter counts.
    pub fn left_open(&mut self, line: &str) -> bool {
        if !line.contains('"') || without_comment(line).trim().is_empty() {
            return false;
        }
        match self.columns {
            Some(columns) => !self.cells[columns.delimiter].read(line),
            None => self.cells.iter_mut().any(|cells| !cells.read(line)),
        }
    }

    /// As [`left_open`](Self::left_open), for a line that starts inside a quoted cell.
    pub fn still_open(&mut self, line: &str) -> bool {
        !line.contains('"') || self.left_open(&format!("\"{line}"))
    }

    /// The numbers of an event. A heading gives none, and changes how later rows are read.
    pub fn read(&mut self, row: &str, is_first: bool) -> Result<Option<Numbers>, String> {
        if self.columns.is_none()
            && let Some((id, bytes)) = row.split_once(' ')
            && let (Ok(id), Ok(bytes)) = (id.parse(), bytes.parse())
        {
            // Nearly every line of a long trace is as `Trace::write` writes it.
            return Ok(Some((id, bytes)));
        }
        check_version(row)?;
        let text = without_comment(row);
        let mut fields = text
            .split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\u{feff}'))
            .filter(|field| !field.is_empty());
        let fields = [fields.next(), fields.next(), fields.next()];
        let is_plain_heading =
            matches!(fields, [Some(id), Some(bytes), None] if names_id(id) && names_bytes(bytes));
        // A data frame writes its index first, under an empty name.
        if is_plain_heading && !text.starts_with(DELIMITERS) && !text.starts_with("\"\"") {
            let unnamed = self.heading(text).filter(|columns| columns.count > 2);
            self.columns = unnamed.map(|columns| Columns {
                are_optional: true,
                ..columns
            });
            return Ok(None);
        }
        // Of `id` and `id` with a no-break space or a stray byte-order mark, the plain one counts.
        let plain = || (!text.is_ascii()).then(|| text.replace(|c: char| !c.is_ascii(), "?"));
        if let Some(columns) = self.heading(text).or_else(|| self.heading(&plain()?)) {
            self.columns = Some(columns);
            return Ok(None);
        }
        let numbers = match (fields, self.columns) {
            ([None, ..], _) => return Ok(None),
            ([Some("sep="), None, _], _) if is_first => return Ok(None),
            _ if is_plain_heading => return Ok(None),
            ([Some(id), Some(bytes), None], columns)
                if columns.is_none_or(|it| it.are_optional) =>
            {
                numbers(id, bytes)
            }
            (_, Some(columns)) => self.pick(columns, row),
            _ => self.with_decimal_commas(text).unwrap_or_else(|| {
                Err(format!(
                    "expected two whole numbers, `id bytes`, but found {}",
                    excerpt(text)
                ))
            }),
        };
        let starts_with_word =
            fields[0].is_some_and(|field| field.starts_with(char::is_alphabetic));
        numbers.map(Some).map_err(|problem| match starts_with_word {
            true => problem + "; if this is a title or a total, start it with `#`",
            false => problem,
        })
    }

    /// None unless `text` names each of the two columns exactly once.
    fn heading(&mut self, text: &str) -> Option<Columns> {
        let has_id = |pair: &[u8]| pair.eq_ignore_ascii_case(b"id");
        if !text.as_bytes().windows(2).any(has_id) {
            return None;
        }
        (self.cells.iter_mut().enumerate()).find_map(|(delimiter, cells)| {
            cells.read(&without_quotes(text, DELIMITERS[delimiter]));
            let only = |names: fn(&str) -> bool| {
                let mut found = (0..cells.len()).filter(|&index| names(cells.get(index)));
                found.next().filter(|_| found.next().is_none())
            };
            Some(Columns {
                id: only(names_id)?,
                bytes: only(names_bytes)?,
                count: cells.len(),
                delimiter,
                are_optional: false,
            })
        })
    }

    /// The numbers in a row of a table.
    fn pick(&mut self, columns: Columns, row: &str) -> Result<Numbers, String> {
        let (delimiter, text) = (DELIMITERS[columns.delimiter], without_comment(row));
        let cells = &mut self.cells[columns.delimiter];
        let mut read = |text: &str| {
            cells.read(text);
            (cells.len() == columns.count)
                .then(|| numbers(cells.get(columns.id), cells.get(columns.bytes)))
        };
        let as_csv = read(text);
        if let Some(Ok(numbers)) = as_csv {
            return Ok(numbers);
        }
        // The row may quote part of a cell, or its `#` may be text in a cell before the last.
        let readings = [as_csv, read(&without_quotes(text, delimiter)), read(row)];
        let best = readings.into_iter().flatten().min_by_key(Result::is_err);
        best.unwrap_or_else(|| {
            let (found, count) = (cells.len(), columns.count);
            Err(format!(
                "it has {found} cells and the heading has {count}; quote any cell that holds {delimiter:?}"
            ))
        })
    }

    /// Reads the like of `7;1,048576E+06`, whose comma separates nothing.
    fn with_decimal_commas(&mut self, text: &str) -> Option<Result<Numbers, String>> {
        let is_whole = |cell: &str| cell.contains(['e', 'E']) || cell.parse::<u64>().is_ok();
        let starts_well = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit());
        let is_number = |cell| starts_well(cell) && is_whole(cell);
        self.cells.iter_mut().rev().find_map(|cells| {
            cells.read(text);
            let (id, bytes) = (cells.len() == 2).then(|| (cells.get(0), cells.get(1)))?;
            (is_number(id) && is_number(bytes)).then(|| numbers(id, bytes))
        })
    }
}

fn numbers(id: &str, bytes: &str) -> Result<Numbers, String> {
    Ok((number("id", id)?, number("size", bytes)?))
}

fn names_id(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("id")
}

fn names_bytes(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("bytes") || cell.eq_ignore_ascii_case("size")
}

/// A spreadsheet's failed cell also starts with `#`, and must not pass for a comment.
pub(super) fn without_comment(line: &str) -> &str {
    const FAILED_CELLS: [&str; 7] = ["N/A", "VALUE!", "REF!", "DIV/0!", "NUM!", "NAME?", "NULL!"];
    match line.split_once('#') {
        Some((text, rest)) if !FAILED_CELLS.iter().any(|cell| rest.starts_with(cell)) => text,
        _ => line,
    }
}

fn check_version(line: &str) -> Result<(), String> {
    let version = line.strip_prefix(SIGNATURE);
    match version.and_then(|version| version.trim().parse::<u64>().ok()) {
        Some(version) if version > VERSION => Err(format!(
            "this trace has format {version}, and this release reads up to {VERSION}; update cudamem"
        )),
        _ => Ok(()),
    }
}
