//! Cells and arrays as IR values, and the small pieces of IR that every operation is made of.

use raido_ir::Prim::{self, Add, And, Convert, Mul, Ne, Not, Or, Select, Sub};
use raido_ir::{
    Builder, Check, CheckKind, MAX_RANK, Monoid, Op, Operand, Order, OriginId, Par, Piece, Scalar, ScalarType, Sink,
    Type, Var,
};

use crate::DType;

#[doc(hidden)]
pub type Code = Builder;

/// The one origin of every plan: expressions have no source text.
#[doc(hidden)]
pub const ORIGIN: OriginId = OriginId(0);

/// One cell of an expression.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub dtype: DType,
    /// The value, or its real part.
    pub re: Operand,
    pub im: Option<Operand>,
    /// `None` where no cell of the expression can be masked.
    pub masked: Option<Operand>,
}

impl Cell {
    /// A cell that is not masked, from as many parts as its type has.
    pub fn new(dtype: DType, parts: &[Operand]) -> Self {
        Self { dtype, re: parts[0], im: dtype.is_complex().then(|| parts[1]), masked: None }
    }

    pub fn parts(self) -> Vec<Operand> {
        [self.re].into_iter().chain(self.im).collect()
    }
}

/// An array that a kernel makes. Complex cells have a last axis of two, which their mask lacks.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub dtype: DType,
    pub cells: Var,
    pub mask: Option<Var>,
}

/// What building array operations adds to the IR's builder.
#[doc(hidden)]
pub trait Emit {
    fn check(&mut self, condition: Operand, kind: CheckKind, message: Vec<Piece>);

    /// Index arithmetic, which leaves out what would add zero or multiply by one.
    fn plus(&mut self, a: Operand, b: Operand) -> Operand;
    fn minus(&mut self, a: Operand, b: Operand) -> Operand;
    fn times(&mut self, a: Operand, b: Operand) -> Operand;
    fn product(&mut self, factors: &[Operand]) -> Operand;

    /// The index of a row-major position.
    fn unravel(&mut self, position: Operand, extents: &[Operand]) -> Vec<Operand>;

    /// The row-major position of an index.
    fn ravel(&mut self, index: &[Operand], extents: &[Operand]) -> Operand;

    fn convert(&mut self, value: Operand, to: ScalarType) -> Operand;
    fn cast(&mut self, cell: Cell, to: DType) -> Cell;
    fn is_nan(&mut self, cell: Cell) -> Operand;

    /// The union of two masks.
    fn either(&mut self, a: Option<Operand>, b: Option<Operand>) -> Option<Operand>;

    /// Where a cell has a value and `condition`, if any, holds.
    fn present(&mut self, masked: Option<Operand>, condition: Option<Operand>) -> Option<Operand>;

    /// One of two cells of a type, mask and all.
    fn choose(&mut self, condition: Operand, if_true: Cell, if_false: Cell) -> Cell;

    /// A parallel loop.
    fn each(
        &mut self,
        extent: Operand,
        sinks: Vec<Sink>,
        body: impl FnOnce(&mut Self, Operand) -> Vec<Operand>,
    ) -> Vec<Var>;

    /// A loop that reduces the results of its body.
    fn fold(
        &mut self,
        extent: Operand,
        body: impl FnOnce(&mut Self, Operand) -> Vec<Operand>,
        monoid: impl FnOnce(&mut Self) -> Monoid,
    ) -> Vec<Operand>;

    /// The array of the cells that `cell` gives for each index. With no axes, it has one of extent one.
    fn store(&mut self, extents: &[Operand], cell: impl FnOnce(&mut Self, &[Operand]) -> Cell) -> Output;
}

impl Emit for Builder {
    fn check(&mut self, condition: Operand, kind: CheckKind, message: Vec<Piece>) {
        self.push(Op::Check(Check { condition, kind, message, origin: ORIGIN }), &[]);
    }

    fn plus(&mut self, a: Operand, b: Operand) -> Operand {
        match (a.as_int(), b.as_int()) {
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ => self.prim(Add, &[a, b]),
        }
    }

    fn minus(&mut self, a: Operand, b: Operand) -> Operand {
        if b.as_int() == Some(0) { a } else { self.prim(Sub, &[a, b]) }
    }

    fn times(&mut self, a: Operand, b: Operand) -> Operand {
        match (a.as_int(), b.as_int()) {
            (Some(1), _) | (_, Some(0)) => b,
            (_, Some(1)) | (Some(0), _) => a,
            _ => self.prim(Mul, &[a, b]),
        }
    }

    fn product(&mut self, factors: &[Operand]) -> Operand {
        factors.iter().fold(Operand::index(1), |product, &factor| self.times(product, factor))
    }

    fn unravel(&mut self, mut position: Operand, extents: &[Operand]) -> Vec<Operand> {
        let mut index = vec![position; extents.len()];
        for axis in (1..extents.len()).rev() {
            index[axis] = self.prim(Prim::Rem, &[position, extents[axis]]);
            position = self.prim(Prim::Quot, &[position, extents[axis]]);
            index[0] = position;
        }
        index
    }

    fn ravel(&mut self, index: &[Operand], extents: &[Operand]) -> Operand {
        index.iter().zip(extents).fold(Operand::index(0), |position, (&at, &extent)| {
            let start = self.times(position, extent);
            self.plus(start, at)
        })
    }

    fn convert(&mut self, value: Operand, to: ScalarType) -> Operand {
        if self.type_of(value).elem == to { value } else { self.prim(Convert(to), &[value]) }
    }

    fn cast(&mut self, cell: Cell, to: DType) -> Cell {
        let mut re = self.convert(cell.re, to.part());
        let im = match cell.im {
            Some(im) if to == DType::Bool => {
                let im = self.convert(im, ScalarType::Bool);
                re = self.prim(Or, &[re, im]);
                None
            }
            Some(im) => to.is_complex().then(|| self.convert(im, to.part())),
            None => to.is_complex().then(|| Operand::Const(Scalar::zero(to.part()))),
        };
        Cell { dtype: to, re, im, masked: cell.masked }
    }

    fn is_nan(&mut self, cell: Cell) -> Operand {
        let [re, im] = [Some(cell.re), cell.im].map(|part| part.map(|part| self.prim(Ne, &[part, part])));
        self.either(re, im).unwrap_or(false.into())
    }

    fn either(&mut self, a: Option<Operand>, b: Option<Operand>) -> Option<Operand> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.prim(Or, &[a, b])),
            _ => a.or(b),
        }
    }

    fn present(&mut self, masked: Option<Operand>, condition: Option<Operand>) -> Option<Operand> {
        match (masked.map(|masked| self.prim(Not, &[masked])), condition) {
            (Some(present), Some(condition)) => Some(self.prim(And, &[present, condition])),
            (present, condition) => present.or(condition),
        }
    }

    fn choose(&mut self, condition: Operand, if_true: Cell, if_false: Cell) -> Cell {
        let mut select = |a: Operand, b: Operand| self.prim(Select, &[condition, a, b]);
        let (re, im) = (select(if_true.re, if_false.re), if_true.im.zip(if_false.im).map(|(a, b)| select(a, b)));
        let [a, b] = [if_true.masked, if_false.masked];
        let masked = a.or(b).map(|_| select(a.unwrap_or(false.into()), b.unwrap_or(false.into())));
        Cell { dtype: if_true.dtype, re, im, masked }
    }

    fn each(
        &mut self,
        extent: Operand,
        sinks: Vec<Sink>,
        body: impl FnOnce(&mut Self, Operand) -> Vec<Operand>,
    ) -> Vec<Var> {
        let index = self.fresh(Type::INDEX);
        let body = self.block(|code| body(code, index.into()));
        self.par(Par { index, extent, body, sinks, origins: vec![ORIGIN] })
    }

    fn fold(
        &mut self,
        extent: Operand,
        body: impl FnOnce(&mut Self, Operand) -> Vec<Operand>,
        monoid: impl FnOnce(&mut Self) -> Monoid,
    ) -> Vec<Operand> {
        let sinks = vec![Sink::Reduce(monoid(self))];
        self.each(extent, sinks, body).into_iter().map(Operand::Var).collect()
    }

    fn store(&mut self, extents: &[Operand], cell: impl FnOnce(&mut Self, &[Operand]) -> Cell) -> Output {
        let mut dtype = DType::Bool;
        let arrays = stack(self, extents, |code, index| {
            let cell = cell(code, index);
            dtype = cell.dtype;
            [interleave(code, cell)].into_iter().chain(cell.masked.map(|masked| (masked, Vec::new()))).collect()
        });
        Output { dtype, cells: arrays[0], mask: arrays.get(1).copied() }
    }
}

/// A value with its extents.
pub(super) type Shaped = (Operand, Vec<Operand>);

/// A cell as it is stored: a scalar, or a row of two.
pub(super) fn interleave(code: &mut Code, cell: Cell) -> Shaped {
    let Some(im) = cell.im else { return (cell.re, Vec::new()) };
    let pair = code.tabulate(&[Operand::index(2)], &[ORIGIN], |code, part| {
        let is_real = code.prim(Prim::Eq, &[part[0], Operand::index(0)]);
        code.prim(Select, &[is_real, cell.re, im])
    });
    (pair, vec![Operand::index(2)])
}

/// A nest of loops that stacks the scalars or rows which `rows` gives for each index.
pub(crate) fn stack(
    code: &mut Code,
    extents: &[Operand],
    rows: impl FnOnce(&mut Code, &[Operand]) -> Vec<Shaped>,
) -> Vec<Var> {
    let loops = if extents.is_empty() { &[Operand::index(1)] } else { extents };
    let indices: Vec<Var> = loops.iter().map(|_| code.fresh(Type::INDEX)).collect();
    loops.iter().for_each(|_| code.open());
    let index: Vec<Operand> = indices[..extents.len()].iter().map(|&index| index.into()).collect();
    let (mut rows, mut arrays) = (rows(code, &index), Vec::new());
    for (&index, &extent) in indices.iter().zip(loops).rev() {
        // The parts of complex cells can make one axis more than the IR allows.
        let is_full = |shape: &[Operand]| shape.len() == MAX_RANK;
        let stored = |(row, shape): &Shaped| match row.as_var() {
            Some(array) if is_full(shape) => flatten(code, array).into(),
            _ => *row,
        };
        let results = rows.iter().map(stored).collect();
        let body = code.close(results);
        rows.iter_mut().filter(|(_, shape)| is_full(shape)).for_each(|(_, shape)| *shape = vec![code.product(shape)]);
        let sinks = rows.iter().map(|(_, shape)| Sink::Store { row_shape: shape.clone() }).collect();
        arrays = code.par(Par { index, extent, body, sinks, origins: vec![ORIGIN] });
        for ((row, shape), &array) in rows.iter_mut().zip(&arrays) {
            *row = array.into();
            shape.insert(0, extent);
        }
    }
    arrays
}

/// Parallel loops that give nothing, but for the `sinks` of the outermost.
pub(super) fn nest(
    code: &mut Code,
    extents: &[Operand],
    mut index: Vec<Operand>,
    sinks: Vec<Sink>,
    body: &dyn Fn(&mut Code, &[Operand]),
) -> Vec<Var> {
    let Some(&extent) = extents.get(index.len()) else {
        body(code, &index);
        return Vec::new();
    };
    code.each(extent, sinks, |code, next| {
        index.push(next);
        nest(code, extents, index, Vec::new(), body);
        Vec::new()
    })
}

/// The monoid on tuples like `neutral`, which `combine` joins.
pub(crate) fn monoid(
    code: &mut Code,
    neutral: Vec<Operand>,
    order: Order,
    combine: impl FnOnce(&mut Code, &[Operand], &[Operand]) -> Vec<Operand>,
) -> Monoid {
    let types: Vec<Type> = neutral.iter().chain(&neutral).map(|&value| code.type_of(value)).collect();
    let op = code.lambda(&types, |code, params| {
        let params: Vec<Operand> = params.iter().map(|&param| param.into()).collect();
        let (left, right) = params.split_at(neutral.len());
        combine(code, left, right)
    });
    Monoid { op, neutral, order }
}

/// The commutative monoid that applies `prim` to each component.
pub(super) fn componentwise(code: &mut Code, prim: Prim, neutral: Vec<Operand>) -> Monoid {
    monoid(code, neutral, Order::Commutative, |code, left, right| {
        left.iter().zip(right).map(|(&a, &b)| code.prim(prim, &[a, b])).collect()
    })
}

/// The combination of `values` with those of the open loop's earlier iterations.
pub(crate) fn running(code: &mut Code, monoid: Monoid, values: Vec<Operand>) -> Vec<Operand> {
    let types: Vec<Type> = values.iter().map(|&value| code.type_of(value)).collect();
    code.push(Op::Scan { monoid, values }, &types).into_iter().map(Operand::Var).collect()
}

pub(super) fn count_blocks(code: &mut Code, length: Operand, size: Operand) -> Operand {
    let most_left_over = code.minus(size, Operand::index(1));
    let padded = code.plus(length, most_left_over);
    code.prim(Prim::Quot, &[padded, size])
}

/// The start and the length of one of the blocks of `length` cells.
pub(super) fn block(code: &mut Code, number: Operand, length: Operand, size: Operand) -> (Operand, Operand) {
    let start = code.times(number, size);
    let left = code.minus(length, start);
    (start, code.prim(Prim::Min, &[left, size]))
}

/// The same cells along one axis.
pub(super) fn flatten(code: &mut Code, mut array: Var) -> Var {
    while code.vars[array].rank > 1 {
        array = code.push_one(Op::Flatten(array), code.vars[array].peeled(1));
    }
    array
}

/// The cell at a position of flat arrays.
pub(super) fn load(code: &mut Code, source: Output, position: Operand) -> Cell {
    let parts: Vec<Operand> = part_positions(code, source.dtype, position)
        .into_iter()
        .map(|at| code.index(source.cells, &[at]).into())
        .collect();
    Cell { masked: source.mask.map(|mask| code.index(mask, &[position]).into()), ..Cell::new(source.dtype, &parts) }
}

/// Where the parts of the cell at a position lie among the scalars.
pub(super) fn part_positions(code: &mut Code, dtype: DType, position: Operand) -> Vec<Operand> {
    let first = code.times(position, Operand::index(dtype.parts() as i64));
    (0..dtype.parts() as i64).map(|part| code.plus(first, Operand::index(part))).collect()
}
