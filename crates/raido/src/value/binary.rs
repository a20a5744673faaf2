//! The binary format: `b`, the version, the rank, four bytes that name the type, the extents and the cells.

use std::io::{self, Write};

use raido_ir::{MAX_RANK, ScalarType, Type};
use raido_runtime::{Array, Failure};

use super::input::{Input, ReadError};
use super::{Value, describe, type_name};

const VERSION: u8 = 2;

/// Tells a binary value from a word that happens to start with `b`.
pub(super) fn comes_next(input: &mut Input) -> Result<bool, ReadError> {
    Ok(matches!(*input.look(2)?, [b'b'] | [b'b', 0..=8]))
}

enum Fault {
    Input(ReadError),
    Memory(Failure),
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Memory(failure)
    }
}

/// Reads the cells straight into the array that generated code will use.
pub(super) fn read(input: &mut Input, expected: Option<Type>) -> Result<Value, ReadError> {
    input.line = None;
    let start = input.offset();
    let (elem, shape) = read_header(input)?;
    let claimed = describe(elem, &shape);
    if let Some(expected) = expected.filter(|&expected| expected != Type::array(elem, shape.len())) {
        return Err(input.error_at(start, format!("expected {}, but found a binary {claimed}", type_name(expected))));
    }
    let Some(size) = Array::size_of(elem.bytes(), &shape) else {
        return Err(input.error_at(start, format!("the header claims a {claimed}, whose size overflows")));
    };
    let truncated = |input: &Input, left: u64| {
        input.error_at(start, format!("the header claims a {claimed} of {size} bytes, but only {left} follow"))
    };
    if let Some(left) = input.length.map(|length| length.saturating_sub(input.offset()))
        && left < size as u64
    {
        return Err(truncated(input, left));
    }
    let mut fill = |cells: &mut [u8]| {
        let first = input.offset();
        let filled = input.take(cells)?;
        if filled < size {
            return Err(truncated(input, filled as u64));
        }
        // The maximum is the quick way to see that all is well.
        if elem == ScalarType::Bool && cells.iter().copied().max() > Some(1) {
            let at = cells.iter().take_while(|&&cell| cell <= 1).count();
            return Err(input.error_at(first + at as u64, format!("a bool is 0 or 1, but this one is {}", cells[at])));
        }
        Ok(())
    };
    match Array::build(elem.bytes(), shape, |cells| fill(cells).map_err(Fault::Input)) {
        Ok(array) => Ok(Value { elem, array }),
        Err(Fault::Input(error)) => Err(error),
        Err(Fault::Memory(failure)) => Err(input.error_at(start, format!("the header claims a {claimed}. {failure}"))),
    }
}

fn read_header(input: &mut Input) -> Result<(ScalarType, Vec<usize>), ReadError> {
    let start = input.offset();
    let [_, version, rank, name @ ..] = header_bytes::<7>(input)?;
    if version != VERSION {
        return Err(input.error_at(start, format!("the binary format has version {version}; only {VERSION} is known")));
    }
    if usize::from(rank) > MAX_RANK {
        return Err(input.error_at(start, format!("the header claims {rank} axes; an array has at most {MAX_RANK}")));
    }
    let Some(elem) = ScalarType::from_name(String::from_utf8_lossy(&name).trim_start()) else {
        return Err(input.error_at(start, format!("the header names the unknown type `{}`", name.escape_ascii())));
    };
    let read_extent = |_| {
        let extent = i64::from_le_bytes(header_bytes(input)?);
        usize::try_from(extent).map_err(|_| input.error_at(start, format!("the header claims an extent of {extent}")))
    };
    Ok((elem, (0..rank).map(read_extent).collect::<Result<_, _>>()?))
}

fn header_bytes<const N: usize>(input: &mut Input) -> Result<[u8; N], ReadError> {
    let Ok(bytes) = input.look(N)?.try_into() else {
        return Err(input.error("the input ends within the header of a binary value"));
    };
    input.advance(N);
    Ok(bytes)
}

impl Value {
    pub fn write_binary(&self, output: &mut impl Write) -> io::Result<()> {
        let mut header = vec![b'b', VERSION, self.shape().len() as u8];
        header.extend(format!("{:>4}", self.elem.name()).bytes());
        header.extend(self.shape().iter().flat_map(|&extent| (extent as u64).to_le_bytes()));
        output.write_all(&header)?;
        output.write_all(self.bytes())
    }
}
