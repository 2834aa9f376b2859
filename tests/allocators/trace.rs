use crate::support::{fails, fails_saying};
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

#[track_caller]
fn sizes(text: &str) -> Vec<usize> {
    let trace: Trace = text
        .parse()
        .unwrap_or_else(|error| panic!("{text:?}: {error}"));
    trace.events().iter().map(|event| event.bytes()).collect()
}

#[track_caller]
fn refusal(text: &str) -> String {
    fails(ErrorKind::InvalidArgument, text.parse::<Trace>()).to_string()
}

#[test]
fn a_number_with_an_exponent_is_read_if_it_shows_every_digit() {
    for (text, size) in [
        ("1 1.048576E+06", 1_048_576),
        ("1,1.04857600e6", 1_048_576),
        ("1.000000000000000000e+00 5.120000000000000000e+02", 512),
        ("1 1.000000E+06", 1_000_000),
        ("1 9.99999999999999E+14", 999_999_999_999_999),
        ("id;bytes\n1;1,048576E+06", 1_048_576),
        ("1,\"4,096E+03\"", 4096),
        ("id;note;bytes\n1;x;4,096E+03", 4096),
        ("1 4096.00", 4096),
    ] {
        assert_eq!(sizes(text), [size], "{text}");
    }
    assert_eq!(sizes("10 8\n1.00E+01 0.00E+00"), [8, 8]);
}

#[test]
fn a_rounded_number_is_refused_with_the_cure() {
    for row in [
        "2,1.05E+06",
        "2,1.04858E+06",
        "2,1E+06",
        "2;1,05E+06",
        "1.40737E+14,8",
        "1.234567890123450000E+18,8",
        "2,1E+200",
    ] {
        let message = refusal(&format!("1,8\n{row}"));
        assert!(message.starts_with("line 2: "), "{message}");
        assert!(message.contains("digits were lost"), "{message}");
        assert!(message.contains("format `0`"), "{message}");
    }
    for size in ["1.2345E+02", "5E-01", "-1.0E+01", "E5", "1.éE+1", "1E+999"] {
        assert!(refusal(&format!("1 {size}")).contains("write a whole number"));
    }
}

#[test]
fn a_title_a_total_and_thousands_separators_are_refused_with_the_cure() {
    for (text, cure) in [
        ("Memory report,,\nid,note,bytes\n", "start it with `#`"),
        ("id,note,bytes\n1,,8\nTotal,,8\n", "start it with `#`"),
        ("id;note;bytes\n1;;1.048.576\n", "no thousands separators"),
    ] {
        assert!(refusal(text).contains(cure), "{}", refusal(text));
    }
}

#[test]
fn a_cell_may_hold_line_breaks_quotes_and_hashes() {
    for text in [
        "id,bytes,note\n1,64,\"first\nsecond\"\n2,8,\n",
        "note;id;bytes\r\n\"first\r\n\r\nsecond\";1;64\r\n;2;8",
        "id,note,bytes\n1,\"a \"\"b\"\"\n7,x,7\n# c\",64\n2,\"\n\",8\n",
        "id\t\"long\nname\"\tbytes\tmore\n1\t\"a\nb\"\t64\t\"c\nd\"\n2\t\t8\t\n",
        "\"# a title\nof two lines\",\nid,bytes\n1,64\n2,8\n",
        "id,note,bytes\n1,layer #1,64\n2,\"layer #2, bias\",8\n",
        "id,note,bytes\n1,3\" disk,64\n2,,8\n",
        "id,bytes,\n1,64,a note under no name\n2,8,\n",
    ] {
        assert_eq!(sizes(text), [64, 8], "{text:?}");
    }
    let message = refusal("id,note,bytes\n1,\"a\nb\",8\n2,\"c\nd\",x\n");
    assert!(message.starts_with("line 4: the size"), "{message}");
}

#[test]
fn quotes_that_are_not_csv_hide_no_event() {
    for text in [
        "id, note, bytes\n1, \"a, b\", 64\n2, , \"8\"\n",
        "id, bytes, \"a, b\"\n1, 64, x\n2, 8, y\n",
        "id,note,bytes\n1,shape=\"2,4\",64\n\"\"2\"\",,8\n",
        "id,bytes,note\n1,64,\"never closed\n2,8,x\n",
        "id,bytes,note\n1,64,\"\n2,8,\"\n",
        "id,bytes,note\n1,64,x # a,\"b\n2,8,\"y #1\"\n",
        "id,bytes,note\n\"# a, b\",,\n1,64,\n2,8,\n",
        "id,bytes,\" id\"\n1,64,7\n2,8,7\n",
        "bytes,id\n64,1\" # x\n8,2\n",
        "id,bytes,\n1 64\n2;8\n",
        "\"1 64\n+2 8\"\n",
    ] {
        assert_eq!(sizes(text), [64, 8], "{text:?}");
    }
    for rest in ["2,x,\n3,8,\n", "2,x,\n3,8,\"y\"\n"] {
        let message = refusal(&format!("id,bytes,note\n1,64,\"never closed\n{rest}"));
        assert!(message.starts_with("line 2: a quoted cell"), "{message}");
    }
}

#[test]
fn odd_bytes_outside_the_numbers_do_no_harm() {
    let wide = |units: Vec<u16>| Vec::from_iter(units.into_iter().flat_map(u16::to_le_bytes));
    let units = |text: &str| Vec::from_iter(text.encode_utf16());
    let long = format!("\u{feff}id,note,bytes\n1,{},8", "語".repeat(1000));
    for (bytes, peak) in [
        (b"\xff\xfe".to_vec(), 0),
        (b"\xef\xbb\xbf".to_vec(), 0),
        (b"id,note,bytes\n1,gr\xf6\xdfe,8".to_vec(), 8),
        (wide(units(&long)), 8),
        (wide(units("\u{feff}id,bytes,\u{a0}\n1,8,x")), 8),
        (
            wide([units("\u{feff}#"), vec![0xd800], units("\n1 8")].concat()),
            8,
        ),
    ] {
        assert_eq!(Trace::read(&bytes[..]).unwrap().peak_bytes(), peak);
    }
}

#[test]
fn an_endless_comment_or_quoted_cell_is_refused() {
    for (start, byte, words) in [
        ("1 8\n#", b'x', "line 2: over 67108864 bytes"),
        ("id,note,bytes\n1,\"", b'\n', "line 2: a quoted cell"),
        ("id,note,bytes\n1,\"", b'x', "line 2: it is longer"),
    ] {
        let endless = start.as_bytes().chain(repeat(byte));
        fails_saying(ErrorKind::InvalidArgument, words, Trace::read(endless));
    }
}

// Elsewhere, a file of that length may take up the room.
#[cfg(target_os = "linux")]
#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let path = std::env::temp_dir().join(format!("cudamem-{}-huge.trace", std::process::id()));
    let file = std::fs::File::create(&path).unwrap();
    file.set_len((16 << 30) + 1).unwrap();
    let opened = Trace::open(&path);
    std::fs::remove_file(path).unwrap();
    fails_saying(
        ErrorKind::InvalidArgument,
        "huge.trace: the trace is larger",
        opened,
    );
    fails_saying(
        ErrorKind::InvalidArgument,
        "line 1: ",
        Trace::open("/dev/zero"),
    );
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

#[test]
fn odd_tables_of_the_first_release_read_the_same() -> cudamem::Result<()> {
    let expected: Trace = "7 64".parse()?;
    let long = format!("id,bytes,note\n7,64,#N/A{}\n", "x".repeat(40_000));
    assert_eq!(long.parse::<Trace>()?, expected);
    assert_eq!("\n\u{feff}id,id,bytes\n1,7,64".parse::<Trace>()?, expected);
    let wide = "\u{feff}id\u{a0},id,bytes\n1,7,64".encode_utf16();
    let wide = Vec::from_iter(wide.flat_map(u16::to_le_bytes));
    assert_eq!(Trace::read(&wide[..])?, expected);
    Ok(())
}
