//! Generates the IR of a recorded function's kernel, straight from the graph and for known shapes.
//!
//! `stages` chooses the loops, and `rows` nests those that can share their outer axes. Reductions have the trees that
//! they have in any plan, and so the same bits. The function takes each input as an array of one axis, and gives the
//! results likewise.

mod affine;
mod point;
mod rows;
mod stages;

use std::ops::Range;

use raido_ir::{Operand, Program, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Shaped, flatten, interleave};
use super::field::Field;
use super::reducer::Folder;
use super::{Code, Output, Signature, scan, stack};
use crate::error::refuse;
use crate::function::{Id, Places, id};
use crate::graph::{Kind, Node, Term};
use crate::layout::Layout;
use crate::reduce::Tree;
use crate::{DType, Result};
use point::{Arrays, Point};
use rows::{Group, Survey};
use stages::Loop;

pub(crate) struct Fused {
    pub program: Program,
    pub signature: Signature,
    /// The slot of each parameter, and the type that it is read as.
    pub inputs: Vec<(usize, DType)>,
    /// How many cells its loops visit.
    pub work: usize,
}

/// The kernel that computes `results` from the terms that have a place.
pub(crate) fn lower_fused(results: &[Term], places: &Places, is_for_device: bool) -> Result<Fused> {
    let results = results.iter().map(Node::stage).collect::<Result<Vec<_>>>()?;
    let stages = stages::choose(&results, places)?;
    let surveys = rows::survey(&stages, places);
    let (loops, surveys) = rows::small_ones_first(stages.loops, surveys);

    let (mut code, mut arrays) = (Code::default(), Arrays::default());
    let mut inputs = Vec::new();
    let mut params = Vec::new();
    let mut by_slot = FxHashMap::default();
    for term in stages.inputs {
        let place = &places[&id(term)];
        // A host's booleans may hold any byte.
        let dtype = if term.dtype == DType::Bool { DType::U8 } else { term.dtype };
        let cells = *by_slot.entry(place.slot).or_insert_with(|| {
            inputs.push((place.slot, dtype));
            params.push(code.fresh(Type::array(dtype.part(), 1)));
            params[params.len() - 1]
        });
        arrays.insert(id(term), (Output { dtype, cells, mask: None }, place.layout.clone()));
    }

    // A GPU has no cache for rows to stay in, and its back end fuses as it sees fit.
    let groups = rows::group(&loops, &surveys, !is_for_device);
    let mut wanted: FxHashSet<Id> = stages.results.iter().map(|term| id(term)).collect();
    for group in &groups {
        let own: FxHashSet<Id> = group.members.iter().flat_map(|&at| &loops[at].terms).map(|term| id(term)).collect();
        let reads = group.members.iter().flat_map(|&at| &surveys[at].reads).map(|read| read.0);
        wanted.extend(reads.filter(|array| !own.contains(array)));
    }
    let mut emitter = Emitter { loops: &loops, surveys: &surveys, wanted, arrays, is_for_device };
    groups.iter().for_each(|group| emitter.group(&mut code, group));

    let outputs: Vec<Output> = stages.results.iter().map(|term| emitter.arrays[&id(term)].0).collect();
    if outputs.iter().any(|output| output.mask.is_some()) {
        refuse!(Type, "a recorded function has no masked results: give the values and the mask apart");
    }
    let results = outputs.iter().map(|output| (output.dtype, false)).collect();
    let program = super::program("function", code, params, outputs.iter().map(|output| output.cells).collect());
    let work = loops.iter().fold(0, |work: usize, each| work.saturating_add(each.space().0.size()));
    Ok(Fused { program, signature: Signature { results, ..Signature::default() }, inputs, work })
}

/// Some of a shape's axes, without those of extent one, and merged where they can be walked as one.
struct Walk {
    extents: Vec<Operand>,
    /// The last of the axes that make up each.
    axes: Vec<usize>,
}

impl Walk {
    /// Axes are merged only if each of `roles` has both or neither.
    fn new(shape: &[usize], axes: Range<usize>, follows: u16, roles: [u16; 2]) -> Self {
        let role = |axis: usize| roles.map(|set| set >> axis & 1);
        let mut merged = Vec::<(usize, usize)>::new();
        for axis in axes.filter(|&axis| shape[axis] != 1) {
            match merged.last_mut() {
                Some(last) if follows >> axis & 1 == 1 && role(last.1) == role(axis) => {
                    *last = (last.0 * shape[axis], axis);
                }
                _ => merged.push((shape[axis], axis)),
            }
        }
        let (extents, axes) = merged.into_iter().map(|(extent, axis)| (Operand::index(extent as i64), axis)).unzip();
        Self { extents, axes }
    }

    /// The index of a shape of that rank, from those of the axes before these and of these.
    fn index(&self, rank: usize, outer: &[Operand], own: &[Operand]) -> Vec<Operand> {
        let mut index = outer.to_vec();
        index.resize(rank, Operand::index(0));
        self.axes.iter().zip(own).for_each(|(&axis, &value)| index[axis] = value);
        index
    }

    /// A set of the shape's axes, as one of these.
    fn set(&self, axes: u16) -> u16 {
        self.axes.iter().enumerate().fold(0, |set, (at, axis)| set | (axes >> axis & 1) << at)
    }
}

struct Emitter<'a> {
    loops: &'a [Loop<'a>],
    surveys: &'a [Survey],
    /// The terms that are read outside their own group.
    wanted: FxHashSet<Id>,
    arrays: Arrays,
    is_for_device: bool,
}

impl Emitter<'_> {
    fn group(&mut self, code: &mut Code, Group { members, depth }: &Group) {
        if *depth == 0 {
            self.rows_of(code, members[0], &[]);
            return;
        }
        let follows = members.iter().fold(u16::MAX, |set, &member| set & self.surveys[member].follows);
        let walk = Walk::new(&self.loops[members[0]].space().0.shape, 0..*depth, follows, [0; 2]);
        let made = stack(code, &walk.extents, |code, index| {
            let outer = walk.index(*depth, &[], index);
            members.iter().flat_map(|&member| self.rows_of(code, member, &outer)).collect()
        });
        let mut made = made.into_iter().map(|array| flatten(code, array));
        let terms = members.iter().flat_map(|&member| &self.loops[member].terms);
        for term in terms.filter(|term| self.wanted.contains(&id(term))) {
            let (row, _) = self.arrays[&id(term)];
            let [cells, mask] = [Some(row.cells), row.mask].map(|array| array.and_then(|_| made.next()));
            let whole = Output { cells: cells.expect("a wanted row is stacked"), mask, ..row };
            self.arrays.insert(id(term), (whole, Layout::row_major(&term.shape)));
        }
    }

    /// Emits a loop within those over its `outer` axes, and gives the rows that those have to stack.
    fn rows_of(&mut self, code: &mut Code, number: usize, outer: &[Operand]) -> Vec<Shaped> {
        let ((outputs, extents), mut rows) = (self.emit(code, number, outer), Vec::new());
        for (term, output) in self.loops[number].terms.iter().zip(outputs) {
            if !outer.is_empty() && self.wanted.contains(&id(term)) {
                let size: usize = term.shape[outer.len()..].iter().product();
                for (array, parts) in [(output.cells, term.dtype.parts())].into_iter().chain(output.mask.zip(Some(1))) {
                    rows.push(match size * parts {
                        1 => {
                            let array = flatten(code, array);
                            (code.index(array, &[Operand::index(0)]).into(), Vec::new())
                        }
                        _ if parts == 1 && code.vars[array].rank == extents.len() => (array.into(), extents.clone()),
                        length => (flatten(code, array).into(), vec![Operand::index(length as i64)]),
                    });
                }
            }
            let cells = flatten(code, output.cells);
            let mask = output.mask.map(|mask| flatten(code, mask));
            let mut layout = Layout::row_major(&term.shape);
            layout.strides[..outer.len()].fill(0);
            self.arrays.insert(id(term), (Output { cells, mask, ..output }, layout));
        }
        rows
    }

    /// Whether a loop could walk an axis as one with the next that is longer than one.
    fn follows(&self, number: usize, axis: usize) -> bool {
        let shape = &self.loops[number].space().0.shape;
        let next = (axis + 1..shape.len()).find(|&later| shape[later] != 1);
        next.is_some_and(|next| self.surveys[number].follows >> next & 1 == 1)
    }

    /// The array of each of a loop's terms, and the extents of the loops that store them.
    fn emit(&self, code: &mut Code, number: usize, outer: &[Operand]) -> (Vec<Output>, Vec<Operand>) {
        let (each, (space, folded)) = (&self.loops[number], self.loops[number].space());
        let (tree, run) = match each.terms[0].kind {
            Kind::Reduce(..) if !self.is_for_device => Tree::choose(&space.shape, folded),
            _ => (Tree::Serial, folded),
        };
        let walk = Walk::new(&space.shape, outer.len()..space.rank(), self.surveys[number].follows, [folded, run]);
        let point = |index: &[Operand]| Point::new(&self.arrays, &space.shape, &walk.index(space.rank(), outer, index));
        let cell = |code: &mut Code, index: &[Operand]| point(index).own_cell(code, space, false);
        let field = Field::new(&walk.extents, self.is_for_device, &cell);
        let term = each.terms[0];
        let [folded, run] = [folded, run].map(|axes| walk.set(axes));
        match &term.kind {
            Kind::Reduce(_, folding) => {
                let is_dense = matches!(walk.axes[..], [.., before, _] if self.follows(number, before));
                let tree = if tree == Tree::Blocks && is_dense { Tree::DenseBlocks } else { tree };
                let folder = Folder::new(code, folding.reducer, field, term.dtype);
                let limits = [folding.min_count, folding.ddof].map(Operand::index);
                let kept = (0..walk.axes.len()).filter(|at| folded >> at & 1 == 0).map(|at| walk.extents[at]);
                (vec![field.reduce(code, folder, tree, [folded, run], limits)], kept.collect())
            }
            Kind::Scan(_, folding) => {
                let axis = folded.trailing_zeros() as usize;
                (vec![scan::scan(code, folding.reducer, field, axis, term.dtype)], walk.extents.clone())
            }
            _ => (store(code, &each.terms, &walk.extents, point), walk.extents.clone()),
        }
    }
}

/// Stores several terms in one nest, in which they share their work.
fn store<'a>(
    code: &mut Code,
    terms: &[&Term],
    extents: &[Operand],
    point: impl Fn(&[Operand]) -> Point<'a>,
) -> Vec<Output> {
    let mut have_masks = Vec::new();
    let arrays = stack(code, extents, |code, index| {
        let (mut point, mut rows) = (point(index), Vec::new());
        for term in terms {
            let cell = point.own_cell(code, term, true);
            rows.push(interleave(code, cell));
            rows.extend(cell.masked.map(|masked| (masked, Vec::new())));
            have_masks.push(cell.masked.is_some());
        }
        rows
    });
    let mut arrays = arrays.into_iter();
    let mut next = || arrays.next().expect("there is an array for each row");
    let output =
        |(term, has_mask): (&&Term, bool)| Output { dtype: term.dtype, cells: next(), mask: has_mask.then(&mut next) };
    terms.iter().zip(have_masks).map(output).collect()
}
