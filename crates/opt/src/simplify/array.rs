//! Shapes, views and reads: a read goes to the array, or the computation, that its cell comes from.

use std::rc::Rc;

use raido_ir::{Axis, ConstantId, Op, Operand, Prim, Type, Var, Window};

use super::{Key, Simplifier, array_var};
use crate::analysis::cell::Cell;

/// The most rows of a stack that a read chooses among with selects.
const MAX_CHOICES: usize = 4;
/// How many updates a read looks back through.
const MAX_UPDATES_SEEN: usize = 16;

pub(super) struct Array {
    pub shape: Vec<Operand>,
    /// The array that owns its cells: itself, unless it is a view.
    pub root: Var,
    pub source: Source,
}

pub(super) enum Source {
    Unknown,
    View(Var, Window),
    Flatten(Var),
    Stack(Vec<Operand>),
    Constant(ConstantId),
    /// An array with one cell replaced.
    Update {
        array: Var,
        indices: Vec<Operand>,
        value: Operand,
    },
    /// The result of a parallel loop.
    Stored(Option<Producer>),
}

/// An array whose cells are cheaper to compute again than to store and load.
pub(super) struct Producer {
    pub cell: Cell,
    /// The arrays that it reads.
    pub inputs: Vec<Var>,
    /// Whether that is so however often each cell is read.
    pub is_free: bool,
}

impl Simplifier<'_> {
    /// Records a new array. The extents that `shape` lacks are taken from it at once, so that no
    /// later need for one keeps the array alive.
    pub(super) fn describe(&mut self, array: Var, shape: &[Option<Operand>], source: Source) {
        let rank = self.vars[array].rank;
        if rank == 0 || self.arrays.contains_key(&array) {
            return;
        }
        let mut extent = |axis| {
            shape.get(axis).copied().flatten().unwrap_or_else(|| {
                let extent = self.emit(Op::Dim(array, axis), &[Type::INDEX])[0].into();
                self.facts.assume_extent(extent);
                extent
            })
        };
        let shape = (0..rank).map(&mut extent).collect();
        let root = match source {
            Source::View(whole, _) | Source::Flatten(whole) => self.arrays[&whole].root,
            _ => array,
        };
        self.arrays.insert(array, Rc::new(Array { shape, root, source }));
    }

    pub(super) fn describe_fully(&mut self, array: Var, shape: Vec<Operand>, source: Source) {
        self.describe(array, &shape.into_iter().map(Some).collect::<Vec<_>>(), source);
    }

    pub(super) fn extent(&self, array: Var, axis: usize) -> Operand {
        self.facts.canonical(self.arrays[&array].shape[axis])
    }

    /// All extents: none for a scalar.
    pub(super) fn shape(&self, value: impl Into<Operand>) -> Vec<Operand> {
        let value = value.into();
        (0..self.vars.type_of(value).rank).map(|axis| self.extent(array_var(value), axis)).collect()
    }

    pub(super) fn known_shape(&self, value: impl Into<Operand>) -> Vec<Option<Operand>> {
        self.shape(value).into_iter().map(Some).collect()
    }

    pub(super) fn source(&self, value: Operand) -> Option<&Source> {
        Some(&self.arrays.get(&value.as_var()?)?.source)
    }

    /// Notes that an update takes over the storage of `value`. For a view that leaves the array behind
    /// it free to be read, at the price of a copy of the view's cells alone.
    pub(super) fn overwrite(&mut self, value: Operand) {
        self.overwritten.extend(value.as_var());
    }

    fn is_overwritten(&self, array: Var) -> bool {
        self.overwritten.contains(&self.arrays[&array].root)
    }

    /// Whether `array` is a view that outlives an update. A back end can copy just its cells in time,
    /// whereas a read of the array behind it would keep that whole.
    pub(super) fn is_set_aside(&self, array: Var) -> bool {
        self.arrays[&array].root != array && self.is_overwritten(array)
    }

    /// Simplifies an operation without blocks that gives an array.
    pub(super) fn make_array(&mut self, op: Op, ty: Type) -> Var {
        match op {
            Op::View(array, window) => self.view(array, window),
            Op::Flatten(array) => self.flatten(array),
            Op::Update { array, window, value } => self.update(array, window, value),
            Op::Stack(rows) => self.stack(rows),
            Op::Constant(id) => {
                let shape = self.context.constants[id.index()].shape();
                let shape = shape.iter().map(|&extent| Operand::index(extent as i64)).collect();
                let depth = self.outermost_depth(&op);
                self.shared_array(op, ty, depth, shape, Source::Constant(id))
            }
            Op::Blank(shape) => self.blank(shape, ty),
            _ => unreachable!("the operation makes an array"),
        }
    }

    fn shared_array(&mut self, op: Op, ty: Type, depth: usize, shape: Vec<Operand>, source: Source) -> Var {
        let key = Key::Op(op.clone());
        let array = self.lookup(&key).unwrap_or_else(|| self.intern(key, op, ty, depth));
        self.describe_fully(array, shape, source);
        array
    }

    fn own_array(&mut self, op: Op, ty: Type, shape: Vec<Operand>, source: Source) -> Var {
        let array = self.emit(op, &[ty])[0];
        self.describe_fully(array, shape, source);
        array
    }

    pub(super) fn blank(&mut self, shape: Vec<Operand>, ty: Type) -> Var {
        self.own_array(Op::Blank(shape.clone()), ty, shape, Source::Unknown)
    }

    pub(super) fn stack(&mut self, rows: Vec<Operand>) -> Var {
        let shape = [vec![Operand::index(rows.len() as i64)], self.shape(rows[0])].concat();
        let ty = self.vars.type_of(rows[0]).stacked();
        self.own_array(Op::Stack(rows.clone()), ty, shape, Source::Stack(rows))
    }

    /// The indices in an array of the cell of its `window` that has `indices`.
    fn locate(&mut self, window: &Window, indices: &[Operand]) -> Vec<Operand> {
        let mut place = self.operands(&window.start);
        for (axis, &index) in window.axes.iter().zip(indices) {
            let distance = self.multiply(index, self.facts.canonical(axis.step));
            place[axis.source] = self.add(place[axis.source], distance);
        }
        place
    }

    /// The window that picks all of `array` as it is.
    fn whole_window(&self, array: Var) -> Window {
        let axes: Vec<Axis> = self.shape(array).into_iter().enumerate().map(|(axis, n)| Axis::along(axis, n)).collect();
        Window { start: vec![Operand::index(0); axes.len()], axes }
    }

    pub(super) fn view(&mut self, array: Var, window: Window) -> Var {
        if window == self.whole_window(array) {
            return array;
        }
        let simpler = match &self.arrays[&array].clone().source {
            _ if self.is_set_aside(array) => None,
            Source::View(whole, outer) => {
                let start = self.locate(outer, &window.start);
                let compose = |axis: &Axis| {
                    let Axis { source, step, .. } = outer.axes[axis.source];
                    Axis { source, extent: axis.extent, step: self.multiply(axis.step, step) }
                };
                Some((*whole, Window { start, axes: window.axes.iter().map(compose).collect() }))
            }
            Source::Flatten(whole) => self.unflattened(*whole, &window).map(|window| (*whole, window)),
            Source::Stack(rows) => crate::rewrite::row_window(&window)
                .and_then(|inner| Some((self.stacked_row(rows, window.start[0])?.as_var()?, inner))),
            _ => None,
        };
        if let Some((array, window)) = simpler {
            return self.view(array, window);
        }
        let ty = Type::array(self.vars[array].elem, window.axes.len());
        let shape = window.axes.iter().map(|axis| axis.extent).collect();
        self.shared_array(Op::View(array, window.clone()), ty, self.depth(), shape, Source::View(array, window))
    }

    /// A window of the flattened `whole` that splits the joined axis again, as a window of `whole`.
    fn unflattened(&self, whole: Var, window: &Window) -> Option<Window> {
        let (zero, width) = (Operand::index(0), self.extent(whole, 1));
        let (mut row_axes, mut column_axes) = (0, 0);
        let mut axes = Vec::new();
        for &axis in &window.axes {
            axes.push(if axis.source > 0 {
                Axis { source: axis.source + 1, ..axis }
            } else if axis == Axis::along(0, width) && column_axes == 0 {
                column_axes += 1;
                Axis::along(1, width)
            } else if axis.step == width && axis.extent == self.extent(whole, 0) {
                row_axes += 1;
                Axis::along(0, axis.extent)
            } else {
                return None;
            });
        }
        let splits = window.start[0] == zero && (row_axes, column_axes) == (1, 1);
        splits.then(|| Window { start: [&[zero], &window.start[..]].concat(), axes })
    }

    pub(super) fn flatten(&mut self, array: Var) -> Var {
        let mut shape = self.shape(array);
        let rows = shape.remove(0);
        let width = shape[0];
        if let Some(unit) = [rows, width].iter().position(|&extent| extent == Operand::index(1)) {
            let mut window = self.whole_window(array);
            window.axes.remove(unit);
            return self.view(array, window);
        }
        shape[0] = self.multiply(rows, width);
        if let Source::View(whole, window) = &self.arrays[&array].clone().source
            && let [outer, inner, rest @ ..] = &window.axes[..]
            && outer.source == inner.source
            && !self.is_set_aside(array)
            && self.facts.canonical(outer.step) == self.multiply(inner.step, width)
        {
            let axes = [&[Axis { extent: shape[0], ..*inner }], rest].concat();
            return self.view(*whole, Window { start: window.start.clone(), axes });
        }
        if let Some(stack) = self.flatten_tiny(array) {
            return stack;
        }
        self.shared_array(Op::Flatten(array), self.vars[array].peeled(1), self.depth(), shape, Source::Flatten(array))
    }

    pub(super) fn update(&mut self, array: Var, window: Window, value: Operand) -> Var {
        let mut source = Source::Unknown;
        if window.axes.is_empty() {
            if self.known_cell(array, &window.start) == Some(value) && !self.context.before_differentiation {
                return array;
            }
            if let Some(updated) = self.update_tiny(array, &window.start, value) {
                return updated;
            }
            source = Source::Update { array, indices: window.start.clone(), value };
        }
        self.overwrite(array.into());
        self.own_array(Op::Update { array, window, value }, self.vars[array], self.shape(array), source)
    }

    /// The cell of `array` at `indices`.
    pub(super) fn index(&mut self, array: Var, indices: &[Operand]) -> Operand {
        let only_row =
            |(axis, &index)| if self.extent(array, axis) == Operand::index(1) { Operand::index(0) } else { index };
        let indices = &indices.iter().enumerate().map(only_row).collect::<Vec<_>>()[..];
        let op = Op::Index(array, indices.to_vec());
        let outermost = self.outermost_depth(&op);
        if let Some(value) = self.forward(array, indices, outermost).or_else(|| self.known_cell(array, indices)) {
            return value;
        }
        let early = outermost < self.depth() && self.is_in_bounds(array, indices, outermost);
        let depth = if early { outermost } else { self.depth() };
        self.intern(Key::Op(op.clone()), op, Type::scalar(self.vars[array].elem), depth).into()
    }

    /// Whether what is known in the scope at `depth` shows that a cell exists.
    pub(super) fn is_in_bounds(&mut self, array: Var, indices: &[Operand], depth: usize) -> bool {
        let array = self.arrays[&array].clone();
        let mut bounds = indices.iter().zip(&array.shape);
        self.facts.at_depth(depth, |facts| bounds.all(|(&index, &extent)| facts.proves_below(index, extent)))
    }

    /// A cell that has been read or written before.
    fn known_cell(&mut self, mut array: Var, indices: &[Operand]) -> Option<Operand> {
        for _ in 0..MAX_UPDATES_SEEN {
            if let Some(cell) = self.lookup(&Key::Op(Op::Index(array, indices.to_vec()))) {
                return Some(self.facts.canonical(cell.into()));
            }
            let Source::Update { array: before, indices: written, value } = &self.arrays[&array].clone().source else {
                break;
            };
            if self.operands(written) == indices {
                return Some(self.facts.canonical(*value));
            }
            if !written.iter().zip(indices).any(|(&a, &b)| self.facts.proves_unequal(a, b)) {
                break;
            }
            array = *before;
        }
        None
    }

    /// Takes a cell from where `array` has it from. The read is the same throughout the scope at `depth`.
    fn forward(&mut self, array: Var, indices: &[Operand], depth: usize) -> Option<Operand> {
        match &self.arrays[&array].clone().source {
            _ if self.is_set_aside(array) => None,
            Source::View(whole, window) => {
                let place = self.locate(window, indices);
                Some(self.index(*whole, &place))
            }
            Source::Flatten(whole) => {
                let place = [&self.split_index(indices[0], *whole)?, &indices[1..]].concat();
                Some(self.index(*whole, &place))
            }
            Source::Stack(rows) => self.index_stack(rows, indices),
            Source::Constant(id) => {
                let table = &self.context.constants[id.index()];
                let position = indices.iter().zip(table.shape()).try_fold(0, |position, (index, &extent)| {
                    let index = usize::try_from(index.as_int()?).ok().filter(|&index| index < extent)?;
                    Some(position * extent + index)
                })?;
                Some(table.get(position).into())
            }
            Source::Stored(Some(producer)) => {
                let loops = self.loops_around(depth).saturating_sub(self.loops_around(self.depth_of(array)));
                let pays = producer.is_free || loops <= indices.len();
                if !pays || producer.inputs.iter().any(|&input| self.is_overwritten(input)) {
                    return None;
                }
                self.credit(&producer.cell.origins);
                Some(self.apply(&producer.cell.lambda, indices)[0])
            }
            Source::Unknown | Source::Update { .. } | Source::Stored(None) => None,
        }
    }

    /// The row and column of `whole` from which a flat index has been computed.
    fn split_index(&mut self, flat: Operand, whole: Var) -> Option<[Operand; 2]> {
        let (height, width) = (self.extent(whole, 0), self.extent(whole, 1));
        let bounds = self.facts.interval(flat);
        if let Some(length @ 1..) = width.as_int()
            && bounds.low.div_euclid(length) == bounds.high.div_euclid(length)
        {
            let row = Operand::index(bounds.low.div_euclid(length) as i64);
            let start = self.multiply(row, width);
            return Some([row, self.prim(Prim::Sub, &[flat, start])]);
        }
        let sums = match self.facts.definition(flat)? {
            (Prim::Add, [a, b, _]) => [(a, b), (b, a)],
            _ => [(flat, Operand::index(0)); 2],
        };
        sums.into_iter().find_map(|(product, column)| {
            let (Prim::Mul, [a, b, _]) = self.facts.definition(product)? else { return None };
            let (row, _) = [(a, b), (b, a)].into_iter().find(|&(_, factor)| self.facts.canonical(factor) == width)?;
            (self.facts.proves_below(row, height) && self.facts.proves_below(column, width)).then_some([row, column])
        })
    }

    /// The row of a stack at `index`, where that is known and can still be read.
    fn stacked_row(&self, rows: &[Operand], index: Operand) -> Option<Operand> {
        let row = match index.as_int() {
            Some(index) => *rows.get(usize::try_from(index).ok()?)?,
            None => rows.iter().all(|&row| row == rows[0]).then_some(rows[0])?,
        };
        let is_lost = self.vars.type_of(row).is_array() && self.is_overwritten(array_var(row));
        (!is_lost).then(|| self.facts.canonical(row))
    }

    fn index_stack(&mut self, rows: &[Operand], indices: &[Operand]) -> Option<Operand> {
        match (self.stacked_row(rows, indices[0]), &indices[1..]) {
            (Some(cell), []) => Some(cell),
            (Some(row), rest) => Some(self.index(array_var(row), rest)),
            (None, []) if rows.len() <= MAX_CHOICES => {
                let (&last, others) = rows.split_last()?;
                Some(others.iter().enumerate().rfold(last, |later, (at, &cell)| {
                    let chosen = self.prim(Prim::Eq, &[indices[0], Operand::index(at as i64)]);
                    self.select(chosen, cell, later)
                }))
            }
            _ => None,
        }
    }
}
