//! Memory that ends on several threads: the parts of one allocation, and the buffers of one stream.

use super::{bytes, check, streams, together};

#[test]
fn the_last_of_two_parts_frees_once_and_after_both() {
    check(|context, _| {
        let [left, right] = streams(context);
        let mut head = bytes(&left)?;
        let (mut tail, left, right) = (head.split_off(1)?, &left, &right);
        together(
            move || left.fill(&mut head, 1),
            move || right.fill(&mut tail, 2),
        )
    });
}

/// Each takes the stream's turn, and hands a context on through it.
#[test]
fn two_threads_allocate_and_free_on_one_stream() {
    check(|context, _| {
        let stream = context.stream()?;
        let cycle = || stream.fill(&mut bytes(&stream)?, 1);
        together(cycle, cycle)
    });
}
