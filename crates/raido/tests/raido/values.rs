//! The text and binary formats.

use std::io::{Read, Seek, Write};

use raido::Value;
use raido::ir::{ScalarType, Type};
use raido::value::{Reader, Tolerance, parse_shaped_type};

/// Reads one value of a type such as `[][]f32`, and gives its text or the error.
fn read_as(ty: &str, input: impl AsRef<[u8]>) -> String {
    let (elem, shape) = parse_shaped_type(&ty.replace("[]", "[0]")).unwrap();
    let values = Reader::new(input.as_ref(), "in").read_exactly([("x".to_owned(), Type::array(elem, shape.len()))]);
    values.map_or_else(|error| error.to_string().replace("\n  in x", ""), |values| values[0].to_string())
}

fn read_all(input: impl AsRef<[u8]>) -> Vec<Value> {
    Reader::new(input.as_ref(), "in").read_all().unwrap()
}

fn binary(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    read_all(text).iter().for_each(|value| value.write_binary(&mut bytes).unwrap());
    bytes
}

fn header(rank_and_type: &[u8], extents: &[u64]) -> Vec<u8> {
    b"b\x02"
        .iter()
        .chain(rank_and_type)
        .copied()
        .chain(extents.iter().flat_map(|extent| extent.to_le_bytes()))
        .collect()
}

#[test]
fn every_form_of_literal_has_its_value() {
    for (ty, text, value) in [
        ("i64", "-9223372036854775808", "-9223372036854775808i64"),
        ("u64", "18446744073709551615", "18446744073709551615u64"),
        ("i32", "1_000_000i32", "1000000i32"),
        ("i32", "0x1f32", "7986i32"),
        ("i8", "0xffi8", "-1i8"),
        ("u8", "0b101", "5u8"),
        ("u32", "-1u32", "4294967295u32"),
        ("f32", "3", "3.0f32"),
        ("f32", "+.5E+1", "5.0f32"),
        ("f32", "-0f32", "-0.0f32"),
        ("f32", "1.00000005960464477539062501", "1.0000001f32"),
        ("f64", "0x1.8p-1", "0.75f64"),
        ("f64", "0x1p-1074f64", "5e-324f64"),
        ("f64", "-f64.inf", "-f64.inf"),
        ("f64", "nan", "f64.nan"),
        ("f16", "0.1", "0.099975586f16"),
        ("bool", "false--no", "false"),
        ("[]u8", "\"é!\"", "[195u8, 169u8, 33u8]"),
        ("[]f32", "[]", "empty([0]f32)"),
        ("[][]i8", "[[], []]", "empty([2][0]i8)"),
        ("[][]bool", "empty ( [0] [3] bool )", "empty([0][3]bool)"),
        ("[][]i16", "\u{feff}-- rows\r\n[ [1,2,] , -- first\r\n\t[3i16,4]] \r\n", "[[1i16, 2i16], [3i16, 4i16]]"),
    ] {
        assert_eq!(read_as(ty, text), value);
    }
}

#[test]
fn without_an_expected_type_the_first_cell_decides() {
    let types: Vec<_> = read_all("1 1.0 1e3 [[1u8], [2]] [0.5f32, 1] true").iter().map(Value::describe).collect();
    assert_eq!(types, ["i32", "f64", "f64", "[2][1]u8", "[2]f32", "bool"]);
}

#[test]
fn bad_text_is_refused_at_its_place() {
    for (ty, text, message) in [
        ("i32", "", "in:1:1: expected i32, but found the end of the input"),
        ("i32", "1 2", "in:1:3: expected the end of the input after one value, but found `2`"),
        ("i32", "1.5", "in:1:1: expected i32, but found `1.5`"),
        ("i32", "1i64", "in:1:1: expected i32, but `1i64` has type i64"),
        ("i32", "3000000000", "in:1:1: `3000000000` is out of range for i32"),
        ("u8", "-1", "in:1:1: `-1` is out of range for u8"),
        ("u8", "256u8", "in:1:1: `256u8` is out of range for u8"),
        ("f32", "1e39", "in:1:1: `1e39` is out of range for f32"),
        ("f64", "1,5", "in:1:2: expected the end of the input after one value, but found `,`"),
        ("f64", "\u{2212}1", "in:1:1: expected f64, but found `\u{2212}` (U+2212)"),
        ("i32", "[1]", "in:1:1: expected i32, but found `[`"),
        ("bool", "banana", "in:1:1: expected bool, but found `banana`"),
        ("[]i32", "7", "in:1:1: expected []i32, but found `7`"),
        ("[]i32", "[1,\n 2 3]", "in:2:4: expected `,` or `]`, but found `3`"),
        ("[]i32", "[1,,2]", "in:1:4: expected i32, but found `,`"),
        ("[]i32", "[1, 2", "in:1:6: expected `,` or `]`, but found the end of the input"),
        ("[]i32", "[[1]]", "in:1:2: expected i32, but found `[`"),
        ("[]i32", "empty([0]f32)", "in:1:1: expected []i32, but found [0]f32"),
        ("[][]i32", "[1]", "in:1:2: expected the `[` of a row, but found `1`"),
        ("[][]i32", "[[1], [2, 3]]", "in:1:12: this row has length 2, but the first has length 1"),
        ("[][]i32", "[]", "in:1:3: this empty array needs its type and extents, as in `empty([0][3]f32)`"),
    ] {
        assert_eq!(read_as(ty, text), message);
    }
    assert!(read_as("i32", b"\xff\xfe1\0").contains("the byte 0xff; values are UTF-8 text or binary"));
    assert!(read_as("i32", "1".repeat(100_000)).contains("a number is longer than"));
    let deep = Reader::new("[".repeat(100_000).as_bytes(), "in").read(None).unwrap_err();
    assert_eq!(deep.to_string(), "in:1:17: an array can have at most 16 axes");
}

#[test]
fn binary_has_the_specified_bytes_and_mixes_with_text() {
    let expected = [header(b"\x02 i16", &[1, 2]), vec![1, 0, 0xfe, 0xff]].concat();
    assert_eq!(binary("[[1i16, -2]]"), expected);
    let mixed = [b"1 ", &expected[..], b"\n[true]", &binary("2f32 3u8"), b"4"].concat();
    assert_eq!(read_all(mixed), read_all("1 [[1i16, -2]] [true] 2f32 3u8 4"));
}

#[test]
fn a_lying_header_is_refused() {
    for (bytes, message) in [
        (
            [header(b"\x01bool", &[3]), vec![1, 0]].concat(),
            "byte 0: the header claims a [3]bool of 3 bytes, but only 2",
        ),
        ([header(b"\x01bool", &[2]), vec![1, 2]].concat(), "byte 16: a bool is 0 or 1, but this one is 2"),
        (header(b"\x01bool", &[1 << 60]), "Out of memory"),
        (header(b"\x01bool", &[u64::MAX]), "an extent of -1"),
        (header(b"\x01bool", &[]), "the input ends within the header"),
        (header(b"\x01 i32", &[0]), "expected []bool, but found a binary [0]i32"),
        (header(b"\x01 i33", &[0]), "unknown type ` i33`"),
        (header(b"\xffbool", &[]), "255 axes"),
        (b"b\x01\x00bool".to_vec(), "version 1"),
    ] {
        let error = read_as("[]bool", bytes);
        assert!(error.contains(message), "{error}");
    }
    assert!(read_as("[][]f64", header(b"\x02 f64", &[1 << 40, 1 << 40])).contains("whose size overflows"));

    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&header(b"\x01  u8", &[1 << 60])).and_then(|()| file.rewind()).unwrap();
    assert!(Reader::from_file(file, "in").read(None).unwrap_err().message.ends_with("but only 0 follow"));
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> std::io::Result<usize> {
        let most = self.1.usize(1..9).min(into.len());
        self.0.read(&mut into[..most])
    }
}

/// Values of every type in both formats, floats of any bits included, and their stream.
fn sample(random: &mut fastrand::Rng, longest: usize) -> (Vec<Value>, Vec<u8>) {
    let (mut values, mut stream) = (Vec::new(), Vec::new());
    for elem in ScalarType::ALL {
        let shape: Vec<_> = (0..random.usize(0..4)).map(|_| random.usize(0..=longest)).collect();
        let mut tensor = Value::random(elem, shape, random.u64(..)).unwrap().to_tensor().unwrap();
        if elem.is_float() {
            random.fill(tensor.bytes_mut());
        }
        let value = Value::from_tensor(&tensor).unwrap();
        if random.bool() { value.write_binary(&mut stream) } else { value.write_text(&mut stream) }.unwrap();
        stream.push(b'\n');
        values.push(value);
    }
    (values, stream)
}

#[test]
fn what_is_written_reads_back_with_the_same_bits() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..100 {
        let (values, stream) = sample(&mut random, if round < 3 { 40 } else { 4 });
        let trickled = Reader::new(Trickle(&stream, random.fork()), "in").read_all().unwrap();
        for read in [read_all(&stream), trickled] {
            assert_eq!(read.len(), values.len());
            read.iter().zip(&values).for_each(|(a, b)| assert_eq!(a.difference(b, Tolerance::SameBits), None));
        }
    }
}

#[test]
fn damaged_streams_give_values_or_an_error_with_a_place() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let (_, mut stream) = sample(&mut random, 2);
        let at = random.usize(..stream.len());
        match random.u8(..3) {
            0 => stream.truncate(at),
            1 => stream[at] = random.u8(..),
            _ => stream.insert(at, *random.choice(b"[],-_.xpe0\"(").unwrap()),
        }
        if let Err(error) = Reader::new(&stream[..], "in").read_all() {
            assert!(error.place.starts_with("in:") || error.place.starts_with("in, byte "));
        }
    }
}

#[test]
fn floats_are_compared_within_the_tolerance() {
    let difference = |text: &str, tolerance| {
        let values = read_all(text);
        values[0].difference(&values[1], tolerance).unwrap_or_default()
    };
    assert_eq!(difference("[1001.0, 1.5, f64.nan, f64.inf] [1000.0, 0, f64.nan, f64.inf]", Tolerance::Futhark), "");
    assert_eq!(difference("0.003 0.0", Tolerance::Futhark), "expected 0.0f64, got 0.003f64");
    assert_eq!(difference("f32.nan 0f32", Tolerance::Futhark), "expected 0.0f32, got f32.nan");
    assert_eq!(difference("0.0 -0.0", Tolerance::SameBits), "expected -0.0f64, got 0.0f64");
    assert_eq!(difference("[1] [[1]]", Tolerance::Futhark), "expected [1][1]i32, got [1]i32");
    assert_eq!(
        difference("[[1000, 2], [3, 4]] [[1000, 2], [4, 5]]", Tolerance::Futhark),
        "at [1, 0] expected 4i32, got 3i32 (2 of 4 cells differ)"
    );
}
