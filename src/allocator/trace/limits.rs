//! How much of a trace is read before it is refused. The documentation of `Trace` states each figure.

/// A value rather than constants, so that tests can reach each limit quickly.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// Less than 2^32, as an event's number is kept in a `u32`.
    pub events: usize,
    /// Allocations that are live at one time.
    pub live: usize,
    /// Bytes of the whole input.
    pub input: u64,
    /// Bytes of comments, headings and blank lines between one event and the next.
    pub gap: usize,
    /// Bytes of one line, apart from its comment.
    pub line: usize,
    /// Bytes of a row whose quoted cells hold line breaks.
    pub row: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            events: 200_000_000,
            live: 20_000_000,
            input: 16 << 30,
            gap: 64 << 20,
            line: 32 << 10,
            row: 1 << 20,
        }
    }
}

impl Limits {
    pub fn input_is_too_large(&self) -> String {
        format!(
            "the trace is larger than the limit of {} bytes; record a shorter run",
            self.input
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse::parse;
    use super::Limits;
    use std::io::{self, Read};

    /// Reads from an iterator, which need not end.
    struct Bytes<I>(I);

    impl<I: Iterator<Item = u8>> Read for Bytes<I> {
        fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
            let filled = room.iter_mut().zip(&mut self.0);
            Ok(filled.map(|(place, byte)| *place = byte).count())
        }
    }

    const SMALL: Limits = Limits {
        events: 100,
        live: 10,
        input: 20_000,
        gap: 300,
        line: 100,
        row: 200,
    };

    #[test]
    fn each_limit_ends_an_endless_input() {
        let refuses = |start: &str, line: fn(usize) -> String, message: &str| {
            let input = Bytes(
                start
                    .bytes()
                    .chain((0..).flat_map(|n| line(n).into_bytes())),
            );
            let error = parse(input, SMALL).unwrap_err().to_string();
            assert!(error.starts_with(message), "{error}");
        };
        let (table, events) = ("id,bytes,note\n", "line 101: the trace has more than 100");
        refuses("", |_| "1 8\n1 0\n".into(), events);
        refuses(
            "1 8\n",
            |n| format!("{} 8\n", n + 2),
            "line 11: more than 10",
        );
        refuses("1 8\n", |_| "\n".into(), "line 302: over 300 bytes");
        refuses(table, |_| ",,\n".into(), "line 97: over 300 bytes");
        refuses("1 8 #", |_| "x".into(), "line 1: over 300 bytes");
        refuses("1 8 ", |_| " ".into(), "line 1: it is longer than 100");
        refuses(
            "id,bytes,note\n1,8,\"",
            |_| "x\n".into(),
            "line 2: a quoted cell",
        );
        refuses(
            "1 8\n",
            |n| format!("1 {} #{:244}\n", n % 2 * 8, ""),
            "line 81: the trace is larger",
        );
    }

    #[test]
    fn a_trace_at_the_limits_is_read() {
        let text = "1 8\n1 0\n".repeat(50);
        let limits = Limits {
            input: text.len() as u64,
            live: 1,
            ..SMALL
        };
        assert_eq!(parse(text.as_bytes(), limits).unwrap().events().len(), 100);
    }
}
