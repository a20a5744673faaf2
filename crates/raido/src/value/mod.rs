//! The arguments and results of entry points, and Futhark's text and binary formats for them.

mod binary;
mod compare;
mod image;
mod input;
mod literal;
mod plain;
mod print;
mod random;
mod read;
mod rows;

use raido_ir::{Scalar, ScalarType, Tensor, Type};
use raido_runtime::{Array, Failure};

pub use compare::Tolerance;
pub use input::ReadError;
pub(crate) use print::scalar_text;
pub use read::Reader;

use crate::Error;

/// A scalar or a row-major array. Clones share their cells, and equality compares bits.
#[derive(Clone)]
pub struct Value {
    pub(crate) elem: ScalarType,
    pub(crate) array: Array,
}

impl Value {
    pub fn from_tensor(tensor: &Tensor) -> Result<Self, Error> {
        Self::from_bytes(tensor.elem(), tensor.shape().to_vec(), tensor.bytes())
    }

    /// An array of one axis, of type `[]u8`.
    pub fn from_u8s(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_bytes(ScalarType::U8, vec![bytes.len()], bytes)
    }

    pub fn from_scalar(cell: Scalar) -> Result<Self, Error> {
        Self::from_tensor(&cell.into())
    }

    fn from_bytes(elem: ScalarType, shape: Vec<usize>, bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self { elem, array: Array::from_bytes(elem.bytes(), shape, bytes)? })
    }

    /// `write` is handed the cells, and sets every one.
    fn fill(elem: ScalarType, shape: Vec<usize>, write: impl FnOnce(&mut [u8])) -> Result<Self, Error> {
        let array = Array::build(elem.bytes(), shape, |cells| {
            write(cells);
            Ok::<_, Failure>(())
        })?;
        Ok(Self { elem, array })
    }

    pub fn to_tensor(&self) -> Result<Tensor, Error> {
        tensor(self.elem, self.shape(), self.bytes())
    }

    /// An equal value with cells of its own, which a call can consume without copying them.
    pub fn duplicate(&self) -> Result<Self, Error> {
        Ok(Self { elem: self.elem, array: self.array.duplicate()? })
    }

    pub fn ty(&self) -> Type {
        Type::array(self.elem, self.shape().len())
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    /// The cells, little-endian.
    pub fn bytes(&self) -> &[u8] {
        self.array.bytes()
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        self.bytes().chunks_exact(self.elem.bytes()).map(|cell| {
            let bits = match *cell {
                [a] => a.into(),
                [a, b] => u16::from_le_bytes([a, b]).into(),
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                _ => u64::from_le_bytes(cell.try_into().expect("the widest cell has eight bytes")),
            };
            Scalar::from_bits(self.elem, bits)
        })
    }

    /// The type with its extents, such as `[2][3]f32`.
    pub fn describe(&self) -> String {
        describe(self.elem, self.shape())
    }
}

/// A copy of row-major cells, for the evaluator.
pub(crate) fn tensor(elem: ScalarType, shape: &[usize], bytes: &[u8]) -> Result<Tensor, Error> {
    let mut tensor = Tensor::zeroed(elem, shape.to_vec())
        .ok_or_else(|| Error::Usage(format!("out of memory for a value of type {}", describe(elem, shape))))?;
    tensor.bytes_mut().copy_from_slice(bytes);
    Ok(tensor)
}

fn describe(elem: ScalarType, shape: &[usize]) -> String {
    shape.iter().map(|extent| format!("[{extent}]")).collect::<String>() + elem.name()
}

/// A type in Futhark's notation, such as `[][]f32`.
pub fn type_name(ty: Type) -> String {
    "[]".repeat(ty.rank) + ty.elem.name()
}

/// Reads a type with its extents, such as `[2][3]f32`.
pub fn parse_shaped_type(text: &str) -> Option<(ScalarType, Vec<usize>)> {
    let mut shape = Vec::new();
    let mut rest = text.trim();
    while let Some(inside) = rest.strip_prefix('[') {
        let (extent, after) = inside.split_once(']')?;
        shape.push(usize::try_from(extent.trim().replace('_', "").parse::<i64>().ok()?).ok()?);
        rest = after.trim_start();
    }
    ScalarType::from_name(rest).filter(|_| shape.len() <= raido_ir::MAX_RANK).map(|elem| (elem, shape))
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        (self.elem, self.shape(), self.bytes()) == (other.elem, other.shape(), other.bytes())
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
