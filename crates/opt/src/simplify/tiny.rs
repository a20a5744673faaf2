//! Keeps arrays of a few cells in scalars, across updates, branches, loops and operators.
//!
//! Such an array is a stack of scalars wherever it is used, and reads of a stack are forwarded, so
//! the stack itself is mostly dead.

use raido_ir::{Axis, Block, Op, Operand, Prim, Type, Var};
use rustc_hash::FxHashSet;

use super::array::Source;
use super::{Simplifier, array_var};

/// An array of at most this many cells is best held in scalars however it is indexed.
const ALWAYS: usize = 4;
/// One of at most this many is, if its indices are constant.
const AT_MOST: usize = 32;

/// For each value of a tuple, the shape of the array that is held as its cells, if it is.
pub(super) type Packing = Vec<Option<Vec<usize>>>;

/// Whether an array of this shape is held in scalars. `is_static` says that it is built from them.
pub(super) fn is_worth_unpacking(shape: &[usize], is_static: bool) -> bool {
    is_static || shape.iter().product::<usize>() <= ALWAYS
}

/// Whether the result `at` of a block is a stack, or comes from `param` by updates, with every read
/// and write on the way at constant indices.
pub(super) fn is_built_statically(block: &Block, at: usize, param: Var) -> bool {
    let Operand::Var(mut first) = block.results[at] else { return false };
    let mut versions = FxHashSet::from_iter([first]);
    for stmt in block.stmts.iter().rev() {
        match stmt.op {
            Op::Stack(_) if stmt.results == [first] && versions.len() == 1 => return true,
            Op::Update { array, .. } if stmt.results == [first] => {
                first = array;
                versions.insert(array);
            }
            _ => {}
        }
    }
    let is_fixed = |indices: &[Operand]| indices.iter().all(|index| index.as_const().is_some());
    let is_dynamic = |op: &Op| match op {
        Op::Index(_, indices) if is_fixed(indices) => false,
        Op::Update { window, .. } if window.axes.is_empty() && is_fixed(&window.start) => false,
        _ => {
            let mut uses_version = false;
            op.for_each_direct_use(&mut |var| uses_version |= versions.contains(&var));
            uses_version
        }
    };
    first == param && !block.contains(is_dynamic)
}

/// The types of a tuple's values once it is unpacked.
pub(super) fn unpacked_types(types: &[Type], packing: &Packing) -> Vec<Type> {
    let unpack = |(&ty, shape): (&Type, &Option<Vec<usize>>)| match shape {
        Some(shape) => vec![Type::scalar(ty.elem); shape.iter().product()],
        None => vec![ty],
    };
    types.iter().zip(packing).flat_map(unpack).collect()
}

/// The indices of every cell, in row-major order.
fn places(shape: &[usize]) -> Vec<Vec<Operand>> {
    shape.iter().fold(vec![Vec::new()], |prefixes, &extent| {
        let extend = |prefix: &Vec<Operand>, index| [&prefix[..], &[Operand::index(index as i64)]].concat();
        prefixes.iter().flat_map(|prefix| (0..extent).map(move |index| extend(prefix, index))).collect()
    })
}

impl Simplifier<'_> {
    /// The shape of `value`, if it is an array of a few cells.
    pub(super) fn tiny_shape(&self, value: Operand) -> Option<Vec<usize>> {
        let small = |extent: Operand| usize::try_from(extent.as_int()?).ok().filter(|n| (1..=AT_MOST).contains(n));
        let shape: Vec<usize> = self.shape(value).into_iter().map(small).collect::<Option<_>>()?;
        let cells = shape.iter().fold(1, |cells: usize, &extent| cells.saturating_mul(extent));
        (!shape.is_empty() && cells <= AT_MOST).then_some(shape)
    }

    pub(super) fn cells(&mut self, array: Operand, shape: &[usize]) -> Vec<Operand> {
        places(shape).iter().map(|place| self.index(array_var(array), place)).collect()
    }

    fn assemble(&mut self, cells: &[Operand], shape: &[usize]) -> Operand {
        let [extent, row_shape @ ..] = shape else { return cells[0] };
        let rows = cells.chunks(cells.len() / extent).map(|row| self.assemble(row, row_shape)).collect();
        self.stack(rows).into()
    }

    pub(super) fn unpack(&mut self, values: &[Operand], packing: &Packing) -> Vec<Operand> {
        let unpack = |(&value, shape): (&Operand, &Option<Vec<usize>>)| match shape {
            Some(shape) => self.cells(value, shape),
            None => vec![value],
        };
        values.iter().zip(packing).flat_map(unpack).collect()
    }

    pub(super) fn pack(&mut self, values: &[Operand], packing: &Packing) -> Vec<Operand> {
        let mut values = values.iter().copied();
        let pack = |shape: &Option<Vec<usize>>| {
            let shape = shape.as_deref().unwrap_or_default();
            let cells: Vec<Operand> = values.by_ref().take(shape.iter().product()).collect();
            self.assemble(&cells, shape)
        };
        packing.iter().map(pack).collect()
    }

    /// Flattens a small window within a parallel loop, where each iteration would otherwise allocate a copy of it.
    pub(super) fn flatten_tiny(&mut self, array: Var) -> Option<Var> {
        let Source::View(whole, window) = &self.arrays[&array].source else { return None };
        let [outer, inner, ..] = window.axes[..] else { return None };
        let has_whole_rows = outer == Axis::along(outer.source, outer.extent)
            && inner == Axis::along(outer.source + 1, self.extent(*whole, inner.source));
        if has_whole_rows || self.is_set_aside(array) || self.enclosing_par().is_none() {
            return None;
        }
        let shape = self.tiny_shape(array.into())?;
        let cells = self.cells(array.into(), &shape);
        Some(array_var(self.assemble(&cells, &[&[shape[0] * shape[1]], &shape[2..]].concat())))
    }

    /// Updates one cell of an array that is held in scalars.
    pub(super) fn update_tiny(&mut self, array: Var, indices: &[Operand], value: Operand) -> Option<Var> {
        if !matches!(self.arrays[&array].source, Source::Stack(_) | Source::Stored(Some(_)) | Source::Constant(_)) {
            return None;
        }
        let is_static = indices.iter().all(|index| index.as_const().is_some());
        let shape = self.tiny_shape(array.into()).filter(|shape| is_worth_unpacking(shape, is_static))?;
        let mut cells = self.cells(array.into(), &shape);
        for (cell, place) in cells.iter_mut().zip(places(&shape)) {
            let chosen = indices.iter().zip(place).fold(true.into(), |chosen, (&index, position)| {
                let matches = self.prim(Prim::Eq, &[index, position]);
                self.prim(Prim::And, &[chosen, matches])
            });
            *cell = self.select(chosen, value, *cell);
        }
        Some(array_var(self.assemble(&cells, &shape)))
    }
}
