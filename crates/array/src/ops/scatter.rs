//! Reducing cells into bins: the one kernel under counts, histograms, groups and scatters.
//!
//! A lane is cut into chunks whose number depends on the shapes alone. Each chunk folds its cells, in
//! order, into bins of its own, and the chunks are then folded in order. So a float result has the same
//! bits in either tier and on any number of threads.

use raido_ir::Prim::{Min, Quot, Select};
use raido_ir::{Op, Operand, Order, Prim, ScalarType, Sink, Var};

use super::lanes;
use super::order::{Side, count_before};
use crate::elementwise::convert;
use crate::error::refuse;
use crate::layout::{Shape, broadcast, checked_size};
use crate::lower::{Folder, stack};
use crate::reduce::{Reducer, folding, types};
use crate::{Array, Cell, Code, DType, Emit, Expr, Frame, Kernel, Listing, Operands, Output, Over, Reduction, Result};

/// A chunk has at least this many cells, and this many for each bin that it has to clear and merge.
const CHUNK: usize = 1 << 15;
const CELLS_PER_BIN: usize = 8;
const MAX_CHUNKS: usize = 256;

/// With this many cells for each value, sorting the positions costs less than visiting every cell.
const SPARSE: usize = 16;

/// One axis of the bins.
pub(super) struct Coordinate {
    /// Each cell's index along it: integers, or with `edges` the numbers to look up among them.
    /// A cell is left out where this is masked. Only that of a single axis may be out of bounds, with the same effect.
    pub cells: Expr,
    pub edges: Option<Expr>,
    pub extent: usize,
}

impl Coordinate {
    pub fn labels(cells: Expr, extent: usize) -> Self {
        Self { cells, edges: None, extent }
    }
}

/// Reduces each lane of `values` into bins, under the policies of `over`. The coordinates have the
/// shape of `values`, and their extents replace its last axis.
pub(super) fn scatter(values: &Expr, coordinates: &[Coordinate], reduction: Reduction, over: &Over) -> Result<Array> {
    let (folded, result) = types(reduction, values.dtype()?, over)?;
    let values = values.cast(folded);
    let folding = folding(reduction, values.term()?, 0, over);
    let (leading, length) = lanes::split(values.shape()?);
    let extents: Vec<usize> = coordinates.iter().map(|coordinate| coordinate.extent).collect();
    let shape = [leading, &extents].concat();
    let bins = checked_size(&shape).and_then(|_| checked_size(&extents))?;
    let chunks = (length / bins.saturating_mul(CELLS_PER_BIN).max(CHUNK)).clamp(1, MAX_CHUNKS);

    let words =
        [folding.min_count, folding.ddof, chunks as i64].into_iter().chain(extents.iter().map(|&extent| extent as i64));
    let mut operands = vec![values.clone()];
    let mut searched = 0;
    for (axis, coordinate) in coordinates.iter().enumerate() {
        super::require_same_shape("cells and their labels", &values, &coordinate.cells)?;
        operands.extend([&coordinate.cells].into_iter().chain(&coordinate.edges).cloned());
        searched |= u64::from(coordinate.edges.is_some()) << axis;
    }
    let setting =
        Setting { reducer: folding.reducer, result, coordinates: coordinates.len(), searched, is_whole: chunks == 1 };
    SCATTER.run(setting.pack(), &operands, &words.collect::<Vec<_>>())?[0].reshape(shape)
}

/// What shapes the kernel's code.
struct Setting {
    reducer: Reducer,
    result: DType,
    coordinates: usize,
    /// A bit for each coordinate that has edges.
    searched: u64,
    /// Whether there is one chunk, whose bins then need no merging.
    is_whole: bool,
}

impl Setting {
    fn pack(&self) -> u64 {
        let [first, second, third] = self.reducer.to_bytes();
        let bytes = [first, second, third, self.result as u8, self.coordinates as u8, self.is_whole.into(), 0, 0];
        u64::from_le_bytes(bytes) | self.searched << 48
    }

    fn unpack(word: u64) -> Self {
        let [first, second, third, ..] = word.to_le_bytes();
        let [_, _, _, result, coordinates, is_whole, ..] = word.to_le_bytes().map(usize::from);
        let reducer = Reducer::from_bytes([first, second, third]);
        Self { reducer, result: DType::ALL[result], coordinates, searched: word >> 48, is_whole: is_whole != 0 }
    }
}

static SCATTER: Kernel = Kernel { name: "scatter", build };

fn build(frame: &mut Frame<'_>) -> Vec<Output> {
    let (setting, operands) = (Setting::unpack(frame.setting()), frame.operands());
    let limits = [frame.word(0), frame.word(1)];
    let chunks = if setting.is_whole { Operand::index(1) } else { frame.word(2) };
    let extents: Vec<Operand> = (0..setting.coordinates).map(|axis| frame.word(3 + axis)).collect();
    let mut leading = operands.shape(0);
    let length = leading.pop().expect("the values have lanes");
    let space = operands.lowering.space(operands.spaces[0]);
    let folder = Folder::new(frame, setting.reducer, space, setting.result).for_bins();
    let bins = frame.product(&extents);
    let scatter = Scatter { operands, folder, extents, bins, length, searched: setting.searched };
    if operands.lowering.is_for_device {
        return vec![scatter.at_once(frame, &leading, limits)];
    }

    let partial = stack(frame, &[&leading[..], &[chunks]].concat(), |code, index| {
        let states = scatter.chunk(code, &index[..leading.len()], index[leading.len()], chunks);
        states.into_iter().map(|states| (states.into(), vec![bins])).collect()
    });
    vec![frame.store(&[&leading[..], &[bins]].concat(), |code, index| {
        let (lane, bin) = index.split_at(leading.len());
        let of_chunk = |code: &mut Code, chunk| {
            partial.iter().map(|&states| code.index(states, &[lane, &[chunk], bin].concat()).into()).collect()
        };
        let state = code.fold(chunks, of_chunk, |code| folder.monoid(code, Order::Serial));
        folder.finish(code, &state, length, limits)
    })]
}

struct Scatter<'a> {
    operands: Operands<'a>,
    folder: Folder,
    extents: Vec<Operand>,
    bins: Operand,
    length: Operand,
    searched: u64,
}

impl Scatter<'_> {
    /// An array of the bins for each part of the reduction's state, after one chunk of a lane.
    fn chunk(&self, code: &mut Code, lane: &[Operand], chunk: Operand, chunks: Operand) -> Vec<Var> {
        let size = code.prim(Quot, &[self.length, chunks]);
        let size = code.plus(size, Operand::index(1));
        let start = code.times(chunk, size);
        let remaining = code.minus(self.length, start);
        let count = code.prim(Min, &[size, remaining]);

        self.accumulate(code, [self.bins, count], Order::Serial, |code, offset| {
            let index = [lane, &[code.plus(start, offset)]].concat();
            (self.bin(code, &index), index)
        })
    }

    /// Every lane in one loop and in any order, which a GPU does with atomic operations.
    fn at_once(&self, code: &mut Code, leading: &[Operand], limits: [Operand; 2]) -> Output {
        let (shape, bins) = ([leading, &[self.length]].concat(), [leading, &[self.bins]].concat());
        let sizes = [code.product(&bins), code.product(&shape)];
        let states = self.accumulate(code, sizes, Order::Commutative, |code, position| {
            let index = code.unravel(position, &shape);
            let bin = self.bin(code, &index);
            if leading.is_empty() {
                return (bin, index);
            }
            // A bin that is out of bounds must not reach into another lane's.
            let [unsigned, bound] = [bin, self.bins].map(|number| code.convert(number, ScalarType::U64));
            let (is_inside, lane) = (code.prim(Prim::Lt, &[unsigned, bound]), &index[..leading.len()]);
            let place = code.ravel(&[lane, &[bin]].concat(), &bins);
            (code.prim(Prim::Select, &[is_inside, place, Operand::index(-1)]), index)
        });
        code.store(&bins, |code, index| {
            let place = code.ravel(index, &bins);
            let state: Vec<_> = states.iter().map(|&states| code.index(states, &[place]).into()).collect();
            self.folder.finish(code, &state, self.length, limits)
        })
    }

    /// So many states after so many cells. `route` gives each cell's place among the states, and its index.
    fn accumulate(
        &self,
        code: &mut Code,
        [states, cells]: [Operand; 2],
        order: Order,
        route: impl FnOnce(&mut Code, Operand) -> (Operand, Vec<Operand>),
    ) -> Vec<Var> {
        let targets =
            stack(code, &[states], |_, _| self.folder.neutral().into_iter().map(|part| (part, Vec::new())).collect());
        let handle = code.fresh(code.type_of(targets[0]));
        let combine = Some(self.folder.monoid(code, order));
        code.each(cells, vec![Sink::Accumulate { handle, targets, combine }], |code, number| {
            let (place, index) = route(code, number);
            let cell = self.operands.cell(code, 0, &index);
            let values = self.folder.lift(code, cell, index[index.len() - 1]);
            code.push(Op::Emit { handle, indices: vec![place], values }, &[]);
            Vec::new()
        })
    }

    /// A cell's row-major bin, which is out of bounds if it has none.
    fn bin(&self, code: &mut Code, index: &[Operand]) -> Operand {
        let (mut bin, mut skipped, mut operand) = (Operand::index(0), None, 1);
        for (axis, &extent) in self.extents.iter().enumerate() {
            let cell = self.operands.cell(code, operand, index);
            let is_searched = self.searched >> axis & 1 == 1;
            let place =
                if is_searched { self.search(code, operand + 1, cell) } else { code.convert(cell.re, ScalarType::I64) };
            operand += 1 + usize::from(is_searched);
            let start = code.times(bin, extent);
            bin = code.plus(start, place);
            skipped = code.either(skipped, cell.masked);
        }
        skipped.map_or(bin, |skipped| code.prim(Select, &[skipped, Operand::index(-1), bin]))
    }

    fn search(&self, code: &mut Code, edges: usize, value: Cell) -> Operand {
        let edge = |code: &mut Code, place| self.operands.cell(code, edges, &[place]);
        count_before(code, self.operands.shape(edges)[0], value, Side::Right, edge)
    }
}

impl Array {
    /// Combines `values` into the cells at the row-major `positions`, by their sum, product, minimum or
    /// maximum. Every value counts, however often its position repeats.
    ///
    /// Positions and values broadcast together, and a negative position counts from the end. Pairs with
    /// a masked side are left out, and masked cells stay so. After an error nothing has changed.
    pub fn scatter_reduce(
        &self,
        positions: impl Into<Expr>,
        values: impl Into<Expr>,
        reduction: Reduction,
    ) -> Result<()> {
        let combine: fn(&Expr, Array) -> Expr = match reduction {
            Reduction::Sum => |old, new| old + new,
            Reduction::Product => |old, new| old * new,
            Reduction::Min => |old, new| old.minimum(new),
            Reduction::Max => |old, new| old.maximum(new),
            _ => refuse!(Value, "{reduction:?} cannot be combined with the cells that are there"),
        };
        let (positions, values) = (Expr::positions([self.len()]).take(positions, 0), values.into());
        if values.dtype()?.is_complex() && !self.dtype().is_complex() {
            refuse!(Type, "cannot scatter {} into {}: take its real part first", values.dtype()?, self.dtype());
        }
        let values = Expr(convert(values.0?, self.dtype()));
        let mut shape = Shape::from(positions.shape()?);
        broadcast(&mut shape, values.shape()?)?;
        let [mut positions, values] = [positions, values].map(|operand| operand.broadcast_to(&shape).flatten());

        // A few values go through bins of their own, so that their cost does not grow with the array.
        let mut target = self.clone();
        if checked_size(&shape)? < self.len() / SPARSE {
            let touched = positions.unique_all(Listing::Sorted)?;
            (target, positions) = (self.flatten()?.take(touched.values, 0)?, touched.inverse.lazy());
        }
        let over = Over::all().min_count(1);
        let over = if self.dtype() == DType::Bool { over } else { over.accumulate_in(self.dtype()) };
        let reduced = scatter(&values, &[Coordinate::labels(positions, target.len())], reduction, &over)?;
        let reduced = reduced.reshape(target.shape())?;
        let new = combine(&target.lazy(), reduced.values()?).cast(self.dtype());
        target.assign(reduced.is_masked().choose(&target, new))
    }
}
