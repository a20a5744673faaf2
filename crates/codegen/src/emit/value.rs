//! What an IR variable stands for in the generated C.

use std::rc::Rc;

use raido_ir::{Monoid, Scalar, ScalarType};

use crate::c::{Atom, CType};

/// The lanes of a scalar. Outside vectorised loops everything is uniform.
#[derive(Clone, Debug)]
pub enum Lanes {
    Uniform(Atom),
    /// Lane `k` is `base + k * step`, wrapping.
    Linear {
        base: Atom,
        step: Atom,
    },
    /// Registers, in the order of the lanes. Their C type gives the width: a boolean may have masks
    /// of any, an `i64` that is known to fit may have 32-bit lanes, and a small integer may be packed.
    Varying(Vec<Atom>),
}

#[derive(Clone, Debug)]
pub struct Cell {
    pub ty: ScalarType,
    pub lanes: Lanes,
}

impl Cell {
    pub fn uniform(atom: Atom) -> Self {
        let CType::Scalar(ty) = atom.ty() else { unreachable!("{atom:?} is no scalar") };
        Self { ty, lanes: Lanes::Uniform(atom) }
    }

    pub fn constant(value: impl Into<Scalar>) -> Self {
        Self::uniform(Atom::Const(value.into()))
    }

    pub fn varying(ty: ScalarType, registers: Vec<Atom>) -> Self {
        Self { ty, lanes: Lanes::Varying(registers) }
    }

    /// An index that counts up by one from each lane to the next.
    pub fn counting(base: Atom) -> Self {
        Self { ty: ScalarType::I64, lanes: Lanes::Linear { base, step: Atom::index(1) } }
    }

    pub fn as_uniform(&self) -> Option<Atom> {
        if let Lanes::Uniform(atom) = self.lanes { Some(atom) } else { None }
    }

    /// The base and step, where a uniform value has a step of zero.
    pub fn as_linear(&self) -> Option<(Atom, Atom)> {
        match self.lanes {
            Lanes::Uniform(atom) => Some((atom, Atom::Const(Scalar::zero(self.ty)))),
            Lanes::Linear { base, step } => Some((base, step)),
            Lanes::Varying(_) => None,
        }
    }

    pub fn atoms(&self) -> Vec<Atom> {
        match &self.lanes {
            Lanes::Uniform(atom) => vec![*atom],
            Lanes::Linear { base, step } => vec![*base, *step],
            Lanes::Varying(registers) => registers.clone(),
        }
    }
}

/// Cell `i` lies at `cells + Σ i[k] * strides[k]`, and in each lane further on by its `offsets`.
#[derive(Clone, Debug)]
pub struct Array {
    pub elem: ScalarType,
    /// The counted buffer, which is null at run time for cells that are borrowed.
    pub owner: Atom,
    pub cells: Atom,
    pub shape: Vec<Atom>,
    pub strides: Vec<Atom>,
    /// Indices that differ between the lanes, each with its stride.
    pub offsets: Vec<(Cell, Atom)>,
    /// Whether the strides are known to be row-major.
    pub dense: bool,
    /// Whether every lane has its own copy of each cell, side by side. The first offset picks the lane.
    pub private: bool,
    /// A C expression for the cells covered by the array outside the vectorised loop that this is part of.
    pub span: Option<Rc<str>>,
    /// Whether, at run time, stores to it pass the cache by. Only the loop that fills it knows.
    pub streams: Option<Atom>,
}

impl Array {
    pub fn varies(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// The same cells without a claim on them.
    pub fn borrowed(&self) -> Self {
        Self { owner: Atom::Null, ..self.clone() }
    }

    pub fn atoms(&self) -> Vec<Atom> {
        [&[self.owner, self.cells], &self.shape[..], &self.strides, self.streams.as_slice()].concat()
    }
}

/// The arrays that the emits of one handle reach.
#[derive(Clone, Debug)]
pub struct Accumulator {
    pub targets: Vec<Array>,
    pub combine: Option<Rc<Monoid>>,
}

#[derive(Clone, Debug)]
pub enum Value {
    Cell(Cell),
    Array(Array),
    Handle(Accumulator),
}

impl Value {
    pub fn cell(&self) -> &Cell {
        let Self::Cell(cell) = self else { unreachable!("a scalar was expected") };
        cell
    }

    pub fn array(&self) -> &Array {
        let Self::Array(array) = self else { unreachable!("an array was expected") };
        array
    }

    pub fn borrowed(&self) -> Self {
        match self {
            Self::Cell(_) => self.clone(),
            Self::Array(array) => Self::Array(array.borrowed()),
            Self::Handle(Accumulator { targets, combine }) => Self::Handle(Accumulator {
                targets: targets.iter().map(Array::borrowed).collect(),
                combine: combine.clone(),
            }),
        }
    }

    /// Everything that a value outside vectorised loops is made of.
    pub fn atoms(&self) -> Vec<Atom> {
        match self {
            Self::Cell(cell) => cell.atoms(),
            Self::Array(array) => array.atoms(),
            Self::Handle(accumulator) => accumulator.targets.iter().flat_map(Array::atoms).collect(),
        }
    }

    /// The parts that change from one value of a variable to the next: a dense array's strides follow.
    pub fn parts(&self) -> Vec<Atom> {
        match self {
            Self::Array(array) => [&[array.owner, array.cells], &array.shape[..]].concat(),
            _ => self.cell().atoms(),
        }
    }
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        Self::Cell(cell)
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}
