use crate::support::fails;
use cudamem::ErrorKind;
use cudamem::allocator::Trace;
use std::io::{Read, repeat};

pub const VERSION_1: &str = include_str!("fixtures/version_1.trace");

fn steps(trace: &Trace) -> Vec<(usize, usize, bool)> {
    let events = trace.events().iter();
    events
        .map(|event| (event.index(), event.bytes(), event.is_free()))
        .collect()
}

#[test]
fn the_first_format_opens_and_is_written_back_unchanged() {
    let trace: Trace = VERSION_1.parse().unwrap();
    assert_eq!((trace.allocations(), trace.peak_bytes()), (3, 8100));
    assert_eq!(
        steps(&trace)[1..4],
        [(1, 100, false), (0, 4096, true), (2, 8000, false)]
    );
    let mut written = Vec::new();
    trace.write(&mut written).unwrap();
    assert_eq!(String::from_utf8(written).unwrap(), VERSION_1);
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    let expected = [(0, 64, false), (0, 64, true), (1, 8, false)];
    for text in [
        "5 64\n5 0\n5 8",
        "\u{feff}5\t64\r\n\r\n5\t0\r\n5\t8\r\n",
        "sep=,\n5.0,64.0\n5.0,0.0\n5,8\n",
        "5 64\r5 0\r5 8\r",
        "ID,Bytes\n\"5\",\"64\",\n,,\n5, 0\n5;8\n",
        "Bytes;ID\n64;5\n0;5\n;\n8;5\n",
        ",id,bytes\n0,5,64\n1,5,0\n2,5,8\n",
        "id,note,size\n5,\"a, b\",64\n5,,0\n5,first bias,\"8\"\n",
        "# title\n  0xff   64 # why\n255 0\n18446744073709551615 8\n",
    ] {
        assert_eq!(steps(&text.parse().unwrap()), expected, "{text:?}");
    }
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let units = "\u{feff}# größe\r\n5 64\r\n5 0\r\n5 8".encode_utf16();
        let bytes: Vec<u8> = units.flat_map(encode).collect();
        assert_eq!(steps(&Trace::read(&bytes[..]).unwrap()), expected);
    }
}

#[test]
fn a_bad_line_is_named_by_its_number() {
    for (line, cause) in [
        ("2", "two whole numbers"),
        ("2 1,024", "two whole numbers"),
        ("2 -4", "the size is \"-4\""),
        ("2 1.5e3", "the size is"),
        ("2 1.000", "the size is"),
        ("#N/A,8", "the id is \"#N/A\""),
        ("bytes id", "the id is"),
        ("18446744073709551616 1", "below 2^64"),
        ("2 18446744073709551615", "address space"),
        ("1 8", "still live from line 1"),
        ("2 0", "not live"),
        ("# cudamem trace 2", "update cudamem"),
    ] {
        let parsed = format!("1 8\r\n\r\n{line}\r\n").parse::<Trace>();
        let message = fails(ErrorKind::InvalidArgument, parsed).to_string();
        assert!(message.starts_with("line 3: "), "{message}");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_data_frames_table_opens() {
    let trace: Trace = include_str!("fixtures/table.csv").parse().unwrap();
    assert_eq!(
        steps(&trace),
        [(0, 4096, false), (1, 100, false), (0, 4096, true)]
    );
}

#[test]
fn a_table_is_refused_where_its_cells_are_in_doubt() {
    for (text, cause) in [
        ("id,bytes,note\n1,4,096,x", "line 2: it has 4 cells"),
        (
            "id,bytes,note\n1,\"4,096\",",
            "line 2: the size is \"4,096\"",
        ),
        ("note,id,bytes\n1,2,", "line 2: the size is \"\""),
        ("id,bytes,size\n1,2,3", "line 1: expected two"),
    ] {
        let message = fails(ErrorKind::InvalidArgument, text.parse::<Trace>()).to_string();
        assert!(message.starts_with(cause), "{message}");
    }
}

#[test]
fn an_endless_line_is_refused_and_a_long_comment_skipped() {
    let error = fails(ErrorKind::InvalidArgument, Trace::read(repeat(b'1')));
    assert!(error.to_string().starts_with("line 1: it is longer"));
    let text = b"#".chain(repeat(0xff).take(100_000)).chain(&b"\n1 8"[..]);
    assert_eq!(Trace::read(text).unwrap().peak_bytes(), 8);
}

#[test]
fn a_missing_file_is_named() {
    let error = fails(ErrorKind::Io, Trace::open("no-such.trace"));
    assert!(error.to_string().starts_with("no-such.trace: "));
}

#[test]
fn the_shipped_traces_open() {
    for text in [
        include_str!("../../traces/gpt2_train.trace"),
        include_str!("../../traces/resnet50_train.trace"),
        include_str!("../../traces/llama_generate.trace"),
        include_str!("../../traces/lora_checkpointed.trace"),
        include_str!("../../traces/serving.trace"),
    ] {
        let trace: Trace = text.parse().unwrap();
        assert_eq!(trace.events().len(), text.lines().count());
    }
}
