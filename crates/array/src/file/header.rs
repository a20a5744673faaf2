//! The header of a `.npy` file: a mark, a version, a length, and a Python dictionary of three keys.
//!
//! A general reader of Python literals would recurse on whatever a damaged file holds, and is not needed:
//! the dictionary of an array of numbers is flat.

use std::io::Read;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::file_error;
use crate::error::refuse;
use crate::{DType, Result};

const MARK: &[u8] = b"\x93NUMPY";

/// NumPy's own limit on the length of the dictionary.
const LONGEST: usize = 10_000;

/// The cells start at a multiple of this.
const ALIGNMENT: usize = 64;

/// A key, and a value that is a string, a tuple, a word, or the start of a list.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|\([^()]*\)|\w+|\[)"#).expect("the pattern is valid")
});

pub(super) struct Header {
    pub dtype: DType,
    /// Whether the bytes of each number are in the opposite order to this machine's.
    pub is_swapped: bool,
    pub is_column_major: bool,
    pub shape: Vec<usize>,
}

impl Header {
    pub fn read(input: &mut impl Read) -> Result<Self> {
        let mut take = |count: usize| {
            let mut bytes = Vec::new();
            if input.take(count as u64).read_to_end(&mut bytes).map_err(file_error)? < count {
                refuse!(File, "it ends within the header of an array");
            }
            Ok(bytes)
        };
        let width = match take(MARK.len() + 2)?.strip_prefix(MARK) {
            Some([1, 0]) => 2,
            Some([2 | 3, 0]) => 4,
            Some([major, minor]) => refuse!(File, "its format has version {major}.{minor}; 1.0 to 3.0 are known"),
            _ => refuse!(File, "it does not start as a .npy file does"),
        };
        let length = take(width)?.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte));
        if length > LONGEST {
            refuse!(File, "its header claims a length of {length} bytes, and the most is {LONGEST}");
        }
        Self::parse(&String::from_utf8_lossy(&take(length)?))
    }

    fn parse(text: &str) -> Result<Self> {
        let entries: Vec<[&str; 2]> = ENTRY.captures_iter(text).map(|entry| entry.extract().1).collect();
        let value = |key: &str| {
            let entry = entries.iter().find(|&&[name, _]| name == key);
            entry.map(|&[_, value]| value).ok_or_else(|| file_error(format_args!("its header has no valid `{key}`")))
        };
        let (dtype, is_swapped) = parse_type(value("descr")?)?;
        let is_column_major = match value("fortran_order")? {
            "True" => true,
            "False" => false,
            other => refuse!(File, "its header gives {other:?} for `fortran_order`"),
        };
        let shape = value("shape")?;
        let Some(shape) = parse_shape(shape) else { refuse!(File, "its header gives {shape:?} for `shape`") };
        Ok(Self { dtype, is_swapped, is_column_major, shape })
    }
}

/// The header of row-major cells in this machine's byte order.
pub(super) fn describe(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let Some(code) = type_code(dtype) else { refuse!(Type, "NumPy has no type for {dtype}: cast the array to f32") };
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let extents: String = shape.iter().map(|extent| format!("{extent},")).collect();
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({extents}), }}");
    let start = MARK.len() + 4;
    let length = (start + text.len() + 1).next_multiple_of(ALIGNMENT) - start;
    let padded = format!("{text:0$}\n", length - 1);
    Ok([MARK, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat())
}

/// NumPy's name for a type, such as `f8`.
fn type_code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::BF16 => return None,
        DType::Bool => 'b',
        _ if dtype.is_complex() => 'c',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.bytes()))
}

/// The type, and whether its bytes are swapped.
fn parse_type(value: &str) -> Result<(DType, bool)> {
    if value == "[" {
        refuse!(Type, "its cells are records: save each field as an array of its own");
    }
    let name = value.trim_matches(['\'', '"']);
    let code = name.strip_prefix(['<', '>', '|', '=']).unwrap_or(name);
    match DType::ALL.into_iter().find(|&dtype| type_code(dtype).as_deref() == Some(code)) {
        Some(dtype) => Ok((dtype, name.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' }))),
        None => refuse!(Type, "its cells have the type {name:?}, which is no boolean or number that an array holds"),
    }
}

fn parse_shape(value: &str) -> Option<Vec<usize>> {
    let extents = value.strip_prefix('(')?.strip_suffix(')')?.trim().split_terminator(',');
    // Python 2 ends a long integer with an L.
    extents.map(|extent| extent.trim().trim_end_matches('L').parse().ok()).collect()
}
