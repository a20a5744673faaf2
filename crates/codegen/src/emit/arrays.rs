//! Making, viewing, copying and updating arrays.

use raido_ir::{ConstantId, Operand, ScalarType, Var, Window};

use super::Emitter;
use super::value::{Array, Cell, Value};
use crate::c::{Atom, CType, join};

/// The cells for each lane that an array within a loop may have before it goes to the allocator.
const STACK_CELLS: usize = 64;
/// The most stack that an array of constant size takes, in bytes.
const STACK_BYTES: i128 = 8192;
/// So many cells are copied one by one, which is quicker than a call.
const FEW_CELLS: i128 = 8;
const FEW_STRIDED_CELLS: i128 = 32;

impl Emitter<'_, '_> {
    /// A row-major array.
    pub(super) fn dense(&mut self, elem: ScalarType, owner: Atom, cells: Atom, shape: &[Atom], private: bool) -> Array {
        let mut strides = vec![Atom::index(self.copies(private) as i64); shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = self.code.product(strides[axis], shape[axis]);
        }
        let offsets = Vec::from_iter(private.then(|| (Cell::counting(Atom::index(0)), Atom::index(1))));
        let shape = shape.to_vec();
        Array { elem, owner, cells, shape, strides, offsets, dense: true, private, span: None, streams: None }
    }

    fn copies(&self, private: bool) -> usize {
        if private { self.lane_count() } else { 1 }
    }

    /// The size of an array in bytes, or a negative number where that overflows.
    pub(super) fn bytes(&mut self, elem: ScalarType, shape: &[Atom], private: bool) -> Atom {
        let unit = (elem.bytes() * self.copies(private)) as i64;
        let constant = shape.iter().try_fold(unit, |size, extent| size.checked_mul(extent.as_int()?.try_into().ok()?));
        constant.map(Atom::index).unwrap_or_else(|| {
            let size = shape.iter().fold(unit.to_string(), |size, extent| format!("rd_times({size}, {extent})"));
            self.code.define(CType::INDEX, size)
        })
    }

    pub(super) fn allocate(&mut self, elem: ScalarType, shape: &[Atom], private: bool) -> Array {
        let bytes = self.bytes(elem, shape, private);
        let owner = self.code.define(CType::Buffer, format_args!("worker->runtime->allocate(worker, {bytes})"));
        self.code.line(format_args!("if (rd_unlikely(!{owner})) return 1;"));
        self.exclusive.insert(owner);
        let cells = self.code.define(CType::Pointer(elem), format_args!("rd_cells({owner})"));
        self.dense(elem, owner, cells, shape, private)
    }

    /// An array that is only read while its block runs: on the stack, if it turns out to be small.
    pub(super) fn allocate_local(&mut self, elem: ScalarType, shape: &[Atom], private: bool) -> Array {
        let bytes = self.bytes(elem, shape, private);
        match bytes.as_int() {
            Some(bytes @ 0..=STACK_BYTES) => {
                let cells = self.code.local_array(elem, bytes as usize / elem.bytes());
                self.dense(elem, Atom::Null, cells, shape, private)
            }
            None if self.nesting.loops > 0 || private => {
                let room = self.code.local_array(elem, STACK_CELLS * self.copies(private));
                let (owner, cells) = (self.code.define(CType::Buffer, 0), self.code.define(CType::Pointer(elem), room));
                self.code.open(format_args!("if ((u64){bytes} > sizeof {room})"));
                self.code.line(format_args!("if (!({owner} = worker->runtime->allocate(worker, {bytes}))) return 1;"));
                self.code.assign(cells, format_args!("rd_cells({owner})"));
                self.code.close();
                self.dense(elem, owner, cells, shape, private)
            }
            _ => self.allocate(elem, shape, private),
        }
    }

    /// Where to build the array that `var` will name.
    pub(super) fn storage(&mut self, var: Var, shape: &[Atom]) -> Array {
        let (elem, private) = (self.scope.facts.vars[var].elem, self.varies(var));
        if let Some(place) = self.arranged_place(var, shape) {
            return place;
        }
        if private {
            self.limit_private_size(elem, shape);
        }
        if self.scope.facts.escapes(var) {
            self.allocate(elem, shape, private)
        } else {
            self.allocate_local(elem, shape, private)
        }
    }

    /// As `storage`, with the first axis last in memory.
    pub(super) fn transposed_storage(&mut self, var: Var, shape: &[Atom]) -> Array {
        let mut array = self.storage(var, &[&shape[1..], &shape[..1]].concat());
        array.strides.rotate_right(1);
        Array { shape: shape.to_vec(), dense: false, ..array }
    }

    pub(super) fn constant(&mut self, constant: ConstantId) -> Array {
        let tensor = &self.module.program[constant];
        let shape: Vec<Atom> = tensor.shape().iter().map(|&extent| Atom::index(extent as i64)).collect();
        let cells =
            self.code.define(CType::Pointer(tensor.elem()), format_args!("(void*){}", self.module.constant(constant)));
        self.dense(tensor.elem(), Atom::Null, cells, &shape, false)
    }

    pub(super) fn blank(&mut self, shape: &[Operand], result: Var) -> Array {
        let array = self.storage(result, &self.uniforms(shape));
        // Any bits are a number, but not a boolean.
        if array.elem == ScalarType::Bool {
            let bytes = self.bytes(array.elem, &array.shape, array.private);
            self.code.line(format_args!("__builtin_memset({}, 0, {bytes});", array.cells));
        }
        array
    }

    pub(super) fn stack(&mut self, rows: &[Operand], result: Var) -> Array {
        let rows = self.values(rows);
        let mut shape = vec![Atom::index(rows.len() as i64)];
        if let Value::Array(row) = &rows[0] {
            shape.extend(&row.shape);
        }
        let array = self.storage(result, &shape);
        if self.store_rows(&array, &rows) {
            return array;
        }
        for (at, row) in rows.iter().enumerate() {
            if !self.stacked_in_place.remove(&(result, at)) {
                let place = self.place(&array, &[Cell::constant(at as i64)]);
                self.write(&place, row);
            }
        }
        array
    }

    fn view(&mut self, array: &Array, window: &Window) -> Array {
        let start = self.indices(&window.start);
        let mut view = self.place(array, &start);
        let first_kept = array.shape.len().checked_sub(window.axes.len());
        for (at, axis) in window.axes.iter().enumerate() {
            let (extent, step) = (self.uniform(axis.extent), self.uniform(axis.step));
            view.shape.push(extent);
            view.strides.push(self.code.product(step, array.strides[axis.source]));
            let in_order = first_kept.map(|first| first + at) == Some(axis.source) && step.as_int() == Some(1);
            view.dense &= in_order && (at == 0 || extent == array.shape[axis.source]);
        }
        view
    }

    pub(super) fn view_stmt(&mut self, array: Var, window: &Window, result: Var) -> Array {
        let view = self.view(&self.array(array), window);
        if self.scope.facts.is_detached(result) { self.copy(&view, self.varies(result)) } else { view }
    }

    pub(super) fn flatten(&mut self, array: Var) -> Array {
        let mut array = self.take(array);
        if !array.dense {
            array = self.densify(array.clone(), array.varies());
        }
        let rows = array.shape.remove(0);
        array.shape[0] = self.code.product(rows, array.shape[0]);
        array.strides.remove(0);
        array
    }

    pub(super) fn update(&mut self, array: Var, window: &Window, value: Operand, result: Var) -> Array {
        let (mut source, mut spare) = (self.value(value), Atom::Null);
        let facts = &self.scope.facts;
        // Setting aside a value that is a view of the array spares a copy of the whole.
        if let (Value::Array(view), Operand::Var(var)) = (&source, value)
            && facts.root(var) == facts.root(array)
        {
            let copy = self.copy(view, view.varies());
            self.finish_use(var);
            (spare, source) = (copy.owner, copy.into());
        }
        let target = self.take_writable(array, self.varies(result));
        let place = self.view(&target, window);
        let is_masked = self.region.as_ref().is_some_and(|region| region.variance.masked_updates.contains(&result));
        match &source {
            Value::Cell(cell) if is_masked => self.store_active(&place, cell),
            Value::Array(row) if is_masked => {
                self.each_cell(&place, row, &|this, place, cell| this.store_active(place, cell));
            }
            _ => self.write(&place, &source),
        }
        self.release(spare);
        target
    }

    /// A dense array with the same cells, that nothing else can read.
    pub(super) fn take_writable(&mut self, var: Var, private: bool) -> Array {
        let array = self.take(var);
        let array = self.densify(array, private);
        self.unshare(array)
    }

    /// Trades a reference to a dense array for the only reference to one.
    pub(super) fn unshare(&mut self, array: Array) -> Array {
        if self.exclusive.contains(&array.owner) {
            return Array { span: None, ..array };
        }
        let (owner, cells) =
            (self.code.define(CType::Buffer, array.owner), self.code.define(array.cells.ty(), array.cells));
        self.code.open(format_args!("if (rd_is_shared({owner}))"));
        let bytes = self.bytes(array.elem, &array.shape, array.private);
        self.code.line(format_args!("if (!({owner} = rd_clone(worker, {owner}, {cells}, {bytes}))) return 1;"));
        self.code.assign(cells, format_args!("rd_cells({owner})"));
        self.code.close();
        self.exclusive.insert(owner);
        Array { owner, cells, span: None, ..array }
    }

    /// Trades a reference to an array for one to a dense array, which is a copy only if it has to be.
    pub(super) fn densify(&mut self, array: Array, private: bool) -> Array {
        if array.private != private || array.offsets.len() != usize::from(private) {
            return self.move_to_copy(&array, private);
        }
        if array.dense {
            return array;
        }
        let wanted = self.dense(array.elem, array.owner, array.cells, &array.shape, private);
        let axes = array.shape.iter().zip(array.strides.iter().zip(&wanted.strides));
        let strays = axes.map(|(extent, (stride, wanted))| format!("({extent} > 1 && {stride} != {wanted})"));
        let (owner, cells) =
            (self.code.define(CType::Buffer, array.owner), self.code.define(array.cells.ty(), array.cells));
        self.code.open(format_args!("if ({})", join(strays, " || ")));
        let copy = self.move_to_copy(&array, private);
        self.code.assign(owner, copy.owner);
        self.code.assign(cells, copy.cells);
        self.code.close();
        Array { owner, cells, ..wanted }
    }

    fn move_to_copy(&mut self, array: &Array, private: bool) -> Array {
        let copy = self.copy(array, private);
        self.release(array.owner);
        copy
    }

    pub(super) fn copy(&mut self, array: &Array, private: bool) -> Array {
        if private {
            self.limit_private_size(array.elem, &array.shape);
        }
        let copy = self.allocate(array.elem, &array.shape, private);
        self.copy_cells(&copy, array);
        copy
    }

    pub(super) fn copy_cells(&mut self, to: &Array, from: &Array) {
        let count = to.shape.iter().try_fold(1i128, |count, extent| count.checked_mul(extent.as_int()?));
        let most = if to.dense && from.dense { FEW_CELLS } else { FEW_STRIDED_CELLS };
        let is_short = count.is_some_and(|count| (1..=most).contains(&count));
        if to.varies()
            && !is_short
            && let (Some(to), Some(from)) = (self.with_lanes_as_axis(to), self.with_lanes_as_axis(from))
        {
            return self.copy_cells(&to, &from);
        }
        if to.varies() || is_short {
            return self.each_cell(to, from, &|this, place, cell| this.store(place, cell));
        }
        let (cells, has_threads) = (format!("{}, {}", to.cells, from.cells), self.nesting.parallel_loops == 0);
        if to.dense && from.dense {
            let bytes = self.bytes(to.elem, &to.shape, false);
            return self.code.line(match has_threads {
                true => format!("if (rd_move(worker, {cells}, {bytes})) return 1;"),
                false => format!("__builtin_memmove({cells}, {bytes});"),
            });
        }
        let mut axes = vec!["{1}".to_string(); 2usize.saturating_sub(to.shape.len())];
        axes.extend(
            (0..to.shape.len()).map(|at| format!("{{{}, {}, {}}}", to.shape[at], to.strides[at], from.strides[at])),
        );
        let arguments = format!("{cells}, {}, (rd_axis[]){{{}}}", axes.len(), join(&axes, ", "));
        let (copy, bytes) = (format!("rd_copy{}", to.elem.bits()), to.elem.bytes());
        self.code.line(match has_threads {
            true => format!("if (rd_copy_on_threads(worker, &(rd_copying){{{copy}, {bytes}, {arguments}}})) return 1;"),
            false => format!("{copy}({arguments});"),
        });
    }

    /// All lanes' cells as one array, where they lie at even distances and may all be touched.
    fn with_lanes_as_axis(&mut self, array: &Array) -> Option<Array> {
        if !array.varies() || self.confined_to(array).is_some() {
            return None;
        }
        let (cells, distance) = self.linear_address(array)?;
        let shape = [&array.shape[..], &[Atom::index(self.lane_count() as i64)]].concat();
        let (strides, dense) =
            ([&array.strides[..], &[distance]].concat(), array.dense && array.private && array.offsets.len() == 1);
        Some(Array { cells, shape, strides, offsets: Vec::new(), dense, private: false, ..array.clone() })
    }

    /// Prints loops that hand each place of `to` and the matching cell of `from` to `print`.
    pub(super) fn each_cell(&mut self, to: &Array, from: &Array, print: &dyn Fn(&mut Self, &Array, &Cell)) {
        let Some(&extent) = to.shape.first() else {
            let cell = self.load(from);
            return print(self, to, &cell);
        };
        let index = [Cell::uniform(self.code.open_count(Atom::index(0), extent))];
        let (to, from) = (self.place(to, &index), self.place(from, &index));
        self.each_cell(&to, &from, print);
        self.code.close();
    }
}
