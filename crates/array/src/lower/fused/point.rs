//! Computes the cells of terms at one index of a loop.

use raido_ir::{Operand, Prim};
use rustc_hash::FxHashMap;

use super::super::code::load;
use super::super::{Cell, Code, Emit, Output, operation};
use super::affine::Affine;
use crate::function::{Id, id};
use crate::graph::{Gather, Kind, Term};
use crate::layout::Layout;
use crate::{DType, Value};

/// The flat array that holds a term's cells, and where they lie in it.
pub(super) type Arrays = FxHashMap<Id, (Output, Layout)>;

pub(super) struct Point<'a> {
    arrays: &'a Arrays,
    /// Each symbol's value and extent. The first are the loop's axes.
    symbols: Vec<(Operand, usize)>,
    pub index: Vec<Affine>,
    /// The cells that each open block has computed.
    known: Vec<FxHashMap<(Id, Vec<Affine>), Cell>>,
    /// Every sum whose value has been needed.
    pub sums: Vec<Affine>,
    /// Every read of an array, with its index.
    pub reads: Vec<(Id, Vec<Affine>)>,
}

impl<'a> Point<'a> {
    /// Where axes are merged, the last of them has the whole index and the others zero. All sums come out the same.
    pub fn new(arrays: &'a Arrays, shape: &[usize], index: &[Operand]) -> Self {
        let symbols = index.iter().copied().zip(shape.iter().copied()).collect();
        let own = |(axis, &extent): (usize, &usize)| if extent == 1 { Affine::default() } else { Affine::symbol(axis) };
        let index = shape.iter().enumerate().map(own).collect();
        Self { arrays, symbols, index, known: vec![FxHashMap::default()], sums: Vec::new(), reads: Vec::new() }
    }

    /// The cell of a term that has the loop's shape. One that the loop `stores` is computed, and not read.
    pub fn own_cell(&mut self, code: &mut Code, term: &Term, stores: bool) -> Cell {
        let index = self.index.clone();
        if stores { self.computed(code, term, &index) } else { self.cell(code, term, &index) }
    }

    /// The index may be that of a shape which the term stretches to.
    fn cell(&mut self, code: &mut Code, term: &Term, index: &[Affine]) -> Cell {
        let key = (id(term), own_index(term, index));
        if let Some(&cell) = self.known.iter().rev().find_map(|block| block.get(&key)) {
            return cell;
        }
        let cell = match self.arrays.get(&key.0) {
            Some((array, layout)) => {
                let position = self.value(code, Affine::position(layout, &term.shape, &key.1));
                self.reads.push(key.clone());
                let cell = load(code, *array, position);
                code.cast(cell, term.dtype)
            }
            None => self.computed(code, term, &key.1),
        };
        self.known.last_mut().expect("a block is open").insert(key, cell);
        cell
    }

    fn computed(&mut self, code: &mut Code, term: &Term, index: &[Affine]) -> Cell {
        match &term.kind {
            Kind::Constant { value, .. } => {
                let cell = Cell::new(term.dtype, &value.parts(term.dtype).map(Operand::Const));
                Cell { masked: (*value == Value::Masked).then_some(true.into()), ..cell }
            }
            Kind::Position(layout) => {
                Cell::new(DType::I64, &[self.value(code, Affine::position(layout, &term.shape, index))])
            }
            Kind::Stage(operand) => self.cell(code, operand, index),
            Kind::Map(operation, operands) => {
                let cells: Vec<Cell> = operands.iter().map(|operand| self.cell(code, operand, index)).collect();
                operation::apply(code, *operation, term.dtype, &cells, false)
            }
            Kind::Gather(gather) => self.gathered(code, gather, index),
            _ => unreachable!("every other node has an array"),
        }
    }

    /// A border is a branch, which the code generator takes out of the lanes. The indices then need no clamping.
    fn gathered(&mut self, code: &mut Code, gather: &Gather, index: &[Affine]) -> Cell {
        let Some([inside, fill]) = &gather.border else { return self.looked_up(code, gather, index) };
        let inside = self.cell(code, inside, index).re;
        let mut sides = [true, false].map(|is_inside| {
            self.known.push(FxHashMap::default());
            code.open();
            let cell = if is_inside { self.looked_up(code, gather, index) } else { self.cell(code, fill, index) };
            self.known.pop();
            (code.close(cell.parts()), cell.masked)
        });
        let is_masked = sides.iter().any(|(_, masked)| masked.is_some());
        for (block, masked) in sides.iter_mut().filter(|_| is_masked) {
            block.results.push(masked.unwrap_or(false.into()));
        }
        let [(then, _), (otherwise, _)] = sides;
        let parts: Vec<Operand> = code.branch(inside, then, otherwise).into_iter().map(Operand::Var).collect();
        Cell { masked: parts.get(fill.dtype.parts()).copied(), ..Cell::new(fill.dtype, &parts) }
    }

    fn looked_up(&mut self, code: &mut Code, gather: &Gather, index: &[Affine]) -> Cell {
        let source = &gather.source;
        let mut masked = None;
        let mut target = Vec::new();
        for (axis, term) in gather.unclamped_indices().enumerate() {
            target.push(match &term.kind {
                Kind::Position(layout) => Affine::position(layout, &term.shape, &own_index(term, index)),
                _ => {
                    let cell = self.cell(code, term, index);
                    masked = code.either(masked, cell.masked);
                    self.symbol(cell.re, if gather.is_flat { source.size() } else { source.shape[axis] })
                }
            });
        }
        if gather.is_flat {
            target = self.unravel(code, target.remove(0), &source.shape);
        }
        let cell = self.cell(code, source, &target);
        Cell { masked: code.either(cell.masked, masked), ..cell }
    }

    fn unravel(&mut self, code: &mut Code, mut position: Affine, shape: &[usize]) -> Vec<Affine> {
        let mut index = vec![Affine::default(); shape.len()];
        for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
            let (earlier, extent) = (shape[..axis].iter().product(), shape[axis] as i64);
            [position, index[axis]] = match position.divided(extent, |symbol| self.symbols[symbol].1) {
                _ if earlier == 1 => [Affine::default(), position],
                Some(parts) => parts,
                None => {
                    let operands = [self.value(code, position), Operand::index(extent)];
                    [(Prim::Quot, earlier), (Prim::Rem, shape[axis])]
                        .map(|(prim, extent)| self.symbol(code.prim(prim, &operands), extent))
                }
            };
        }
        index
    }

    fn symbol(&mut self, value: Operand, extent: usize) -> Affine {
        self.symbols.push((value, extent));
        Affine::symbol(self.symbols.len() - 1)
    }

    fn value(&mut self, code: &mut Code, sum: Affine) -> Operand {
        let value = sum.terms.iter().fold(Operand::index(sum.offset), |total, &(symbol, factor)| {
            let distance = code.times(self.symbols[symbol].0, Operand::index(factor));
            code.plus(total, distance)
        });
        self.sums.push(sum);
        value
    }
}

/// A term takes the trailing indices, and ignores those of its axes of extent one.
fn own_index(term: &Term, index: &[Affine]) -> Vec<Affine> {
    let own = |(part, &extent): (&Affine, &usize)| if extent == 1 { Affine::default() } else { part.clone() };
    index[index.len() - term.rank()..].iter().zip(&term.shape).map(own).collect()
}
