//! Reads a stream of values, each of them text or binary. This file holds the grammar of the text.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use raido_ir::{MAX_RANK, ScalarType, Type};
use raido_runtime::{Array, Failure};

use super::input::{Input, ReadError};
use super::{Value, binary, literal, parse_shaped_type, plain, type_name};
use crate::Error;

pub struct Reader<'a>(Input<'a>);

impl<'a> Reader<'a> {
    /// `name` stands for the stream in messages.
    pub fn new(source: impl Read + 'a, name: &str) -> Self {
        Self(Input::new(Box::new(source), name, None))
    }

    /// A regular file's length lets a header that claims more be refused before anything is read.
    pub fn from_file(mut file: File, name: &str) -> Self {
        let size = file.metadata().ok().filter(|file| file.is_file() && file.len() > 0).map(|file| file.len());
        let length = size.and_then(|size| size.checked_sub(file.stream_position().ok()?));
        Self(Input::new(Box::new(file), name, length))
    }

    /// A file whose name ends in `.gz` is decompressed as it is read.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::reading(path))?;
        let name = path.to_string_lossy();
        Ok(match path.extension().is_some_and(|extension| extension == "gz") {
            true => Self::new(flate2::read::MultiGzDecoder::new(file), &name),
            false => Self::from_file(file, &name),
        })
    }

    /// For a stream that starts at a line of a longer text.
    pub fn starting_at_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Lets a number overflow the type of its suffix, as Futhark's tests expect: `257u8` is 1 and `1e9f16` infinite.
    pub fn overflowing(mut self) -> Self {
        self.0.overflows = true;
        self
    }

    pub fn is_at_end(&mut self) -> Result<bool, ReadError> {
        Ok(self.0.peek()?.is_none())
    }

    /// Reads one value of each type, and nothing may follow. Each comes with its name for messages.
    pub fn read_exactly(&mut self, wanted: impl IntoIterator<Item = (String, Type)>) -> Result<Vec<Value>, ReadError> {
        let mut values = Vec::new();
        for (name, ty) in wanted {
            let explain = |error: ReadError| ReadError { message: format!("{}\n  in {name}", error.message), ..error };
            values.push(self.read(Some(ty)).map_err(explain)?);
        }
        self.expect_end(values.len()).map(|()| values)
    }

    /// `count` is how many values have been read.
    pub fn expect_end(&mut self, count: usize) -> Result<(), ReadError> {
        match (self.is_at_end()?, count) {
            (true, _) => Ok(()),
            (false, 1) => Err(self.0.unexpected("the end of the input after one value")),
            (false, count) => Err(self.0.unexpected(&format!("the end of the input after {count} values"))),
        }
    }

    /// Reads to the end. The text itself gives the types.
    pub fn read_all(&mut self) -> Result<Vec<Value>, ReadError> {
        let mut values = Vec::new();
        while !self.is_at_end()? {
            values.push(self.read(None)?);
        }
        Ok(values)
    }

    /// Reads one value, and nothing may follow.
    pub fn read_sole(&mut self, expected: Option<Type>) -> Result<Value, ReadError> {
        let value = self.read(expected)?;
        self.expect_end(1).map(|()| value)
    }

    /// Reads one value. Numbers without a suffix take the type that is expected.
    pub fn read(&mut self, expected: Option<Type>) -> Result<Value, ReadError> {
        let input = &mut self.0;
        let next = input.peek()?;
        let start = input.offset();
        let wanted = || expected.map_or_else(|| "a value".to_owned(), type_name);
        let value = match next {
            Some(b'b') if binary::comes_next(input)? => return binary::read(input, expected),
            Some(b'[') if expected.is_none_or(Type::is_array) => return ArrayText::read(input, expected),
            Some(b'"') => string(input)?,
            _ if input.word()? == b"empty" => empty(input)?,
            _ if input.word()?.is_empty() || expected.is_some_and(Type::is_array) => {
                let mut error = input.unexpected(&wanted());
                error.message += advice(next);
                return Err(error);
            }
            _ => Value::from_scalar(scalar(input, expected.map(|ty| ty.elem))?).map_err(|cause| input.error(cause))?,
        };
        match expected.is_none_or(|expected| expected == value.ty()) {
            true => Ok(value),
            false => Err(input.error_at(start, format!("expected {}, but found {}", wanted(), value.describe()))),
        }
    }
}

/// What to write instead of a sign that starts no value.
fn advice(next: Option<u8>) -> &'static str {
    match next {
        Some(b',') => "; values stand apart by white space",
        Some(b'(' | b'{') => "; a tuple or a record is given as its parts, without brackets",
        _ => "",
    }
}

#[inline]
fn scalar(input: &mut Input, expected: Option<ScalarType>) -> Result<raido_ir::Scalar, ReadError> {
    let overflows = input.overflows;
    let word = input.word()?;
    if word.is_empty() {
        return Err(input.unexpected(expected.map_or("a value", ScalarType::name)));
    }
    let length = word.len();
    let value = literal::parse(word, expected, overflows).map_err(|message| input.error(message))?;
    input.advance(length);
    Ok(value)
}

/// The bytes up to `close` on this line, which is taken too.
fn until(input: &mut Input, close: u8) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    loop {
        match *input.look(1)? {
            [] | [b'\n'] => return Err(input.error(format!("expected `{}` before the end of the line", close as char))),
            [byte, ..] => {
                input.advance(1);
                if byte == close {
                    return Ok(bytes);
                }
                bytes.push(byte);
            }
        }
    }
}

/// `"text"`, which stands for its bytes.
fn string(input: &mut Input) -> Result<Value, ReadError> {
    input.advance(1);
    let start = input.offset();
    let bytes = until(input, b'"')?;
    if let Some(at) = bytes.iter().position(|&byte| byte == b'\\') {
        return Err(input.error_at(start + at as u64, "a string cannot hold escapes: write it as an array of u8"));
    }
    Value::from_u8s(&bytes).map_err(|cause| input.error(cause))
}

/// `empty([0][3]f32)`
fn empty(input: &mut Input) -> Result<Value, ReadError> {
    input.advance("empty".len());
    if input.peek()? != Some(b'(') {
        return Err(input.unexpected("`(`"));
    }
    input.advance(1);
    let start = input.offset();
    match parse_shaped_type(&String::from_utf8_lossy(&until(input, b')')?)) {
        Some((elem, shape)) if shape.contains(&0) => {
            Value::from_bytes(elem, shape, &[]).map_err(|cause| input.error(cause))
        }
        _ => Err(input.error_at(start, "expected a type with every extent given and one of them 0, as in `[0][3]f32`")),
    }
}

/// What is known of an array as its text goes by.
struct ArrayText {
    elem: Option<ScalarType>,
    rank: Option<usize>,
    /// The extent of each axis whose first row has ended.
    shape: [Option<usize>; MAX_RANK],
    cells: Vec<u8>,
}

impl ArrayText {
    fn read(input: &mut Input, expected: Option<Type>) -> Result<Value, ReadError> {
        let (elem, rank) = expected.map(|ty| (ty.elem, ty.rank)).unzip();
        let mut text = Self { elem, rank, shape: [None; MAX_RANK], cells: Vec::new() };
        text.rows(input, 0)?;
        let shape: Vec<usize> = text.shape.iter().map_while(|&extent| extent).collect();
        let Some(elem) = text.elem.filter(|_| text.rank == Some(shape.len())) else {
            return Err(input.error("this empty array needs its type and extents, as in `empty([0][3]f32)`"));
        };
        let array = move_cells(text.cells, elem, shape).map_err(|cause| input.error(cause))?;
        Ok(Value { elem, array })
    }

    /// Reads from a `[` to its `]`.
    fn rows(&mut self, input: &mut Input, axis: usize) -> Result<(), ReadError> {
        if axis == MAX_RANK {
            return Err(input.error(format!("an array can have at most {MAX_RANK} axes")));
        }
        input.advance(1);
        let mut count = 0;
        loop {
            if let Some(elem) = self.elem.filter(|_| self.rank == Some(axis + 1)) {
                input.peek()?;
                let (cells, length) = plain::read(input.rest(), elem, &mut self.cells);
                count += cells;
                input.advance(length);
            }
            match input.peek()? {
                Some(b']') => break,
                Some(b'[') if self.rank != Some(axis + 1) => self.rows(input, axis + 1)?,
                _ if *self.rank.get_or_insert(axis + 1) == axis + 1 => self.cell(input)?,
                _ => return Err(input.unexpected("the `[` of a row")),
            }
            count += 1;
            match input.peek()? {
                Some(b',') => input.advance(1),
                Some(b']') => break,
                _ => return Err(input.unexpected("`,` or `]`")),
            }
        }
        match *self.shape[axis].get_or_insert(count) {
            first if first == count => input.advance(1),
            first => return Err(input.error(format!("this row has length {count}, but the first has length {first}"))),
        }
        Ok(())
    }

    #[inline]
    fn cell(&mut self, input: &mut Input) -> Result<(), ReadError> {
        let cell = scalar(input, self.elem)?;
        self.elem = Some(cell.ty());
        self.cells.try_reserve(8).map_err(|_| input.error("out of memory"))?;
        // Storing a whole word and dropping the excess is faster than a copy of varying length.
        self.cells.extend_from_slice(&cell.bits().to_le_bytes());
        self.cells.truncate(self.cells.len() - (8 - cell.ty().bytes()));
        Ok(())
    }
}

/// Moves a piece at a time from the end, and frees each, so that the cells are never held twice.
fn move_cells(mut cells: Vec<u8>, elem: ScalarType, shape: Vec<usize>) -> Result<Array, Failure> {
    const PIECE: usize = 1 << 20;
    Array::build(elem.bytes(), shape, |target| {
        for piece in target.rchunks_mut(PIECE) {
            let rest = cells.len() - piece.len();
            piece.copy_from_slice(&cells[rest..]);
            cells.truncate(rest);
            cells.shrink_to_fit();
        }
        Ok(())
    })
}
