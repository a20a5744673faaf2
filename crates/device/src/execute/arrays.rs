//! The host program's operations on arrays, which change layouts and single cells, and copy only to own.

use std::rc::Rc;
use std::sync::Arc;

use raido_ir::{Op, Operand, Scalar, ScalarType, Type, Var, Window};
use raido_runtime::{Failure, FailureKind};

use super::Machine;
use crate::{Argument, Cells, Error, Layout, NoHost, Result, Value, View};

/// Up to this many cells are copied on the host if they are there, which is quicker than a launch.
const FEW_CELLS: usize = 1024;

/// A variable's hold on some cells.
#[derive(Clone)]
enum Hold {
    Borrowed(Arc<Cells>),
    /// The call may write them when it has one such hold left. Whatever else refers to them is outside the call,
    /// and has agreed to that.
    #[expect(clippy::redundant_allocation, reason = "the holders within the call are counted apart")]
    Writable(Rc<Arc<Cells>>),
    /// After the last use of an array's cells, only its extents can be asked for.
    Released,
}

#[derive(Clone)]
pub(super) struct Array {
    hold: Hold,
    pub elem: ScalarType,
    pub layout: Layout,
}

impl Array {
    #[inline]
    pub fn new(View { cells, elem, layout }: View, is_writable: bool) -> Self {
        Self { hold: if is_writable { Hold::Writable(Rc::new(cells)) } else { Hold::Borrowed(cells) }, elem, layout }
    }

    /// A new array that is the whole of its cells.
    pub fn of(cells: Cells, elem: ScalarType, layout: Layout) -> Self {
        Self::new(View { cells: Arc::new(cells), elem, layout }, true)
    }

    #[inline]
    pub fn release(&mut self) {
        self.hold = Hold::Released;
    }

    #[inline]
    pub fn cells(&self) -> &Arc<Cells> {
        match &self.hold {
            Hold::Borrowed(cells) => cells,
            Hold::Writable(cells) => cells,
            Hold::Released => unreachable!("an array is not read after its last use"),
        }
    }

    fn viewed(&self, layout: Layout) -> Self {
        Self { hold: self.hold.clone(), elem: self.elem, layout }
    }

    fn into_view(self) -> View {
        View { cells: self.cells().clone(), elem: self.elem, layout: self.layout }
    }

    fn is_owned(&self) -> bool {
        matches!(&self.hold, Hold::Writable(cells) if Rc::strong_count(cells) == 1) && self.layout.is_dense()
    }

    /// The size of its cells, side by side.
    pub fn bytes(&self) -> Result<usize> {
        bytes_of(self.elem, &self.layout)
    }

    /// Where the cell at a position starts. Only an unchecked index can lead outside.
    #[inline]
    fn place(&self, position: i64) -> Result<usize> {
        let place = usize::try_from(position).ok().and_then(|position| position.checked_mul(self.elem.bytes()));
        place.filter(|&place| place < self.cells().bytes()).ok_or_else(|| {
            let message = "An unchecked index is out of bounds".to_owned();
            Error::Failed(Failure { kind: FailureKind::Bounds, place: String::new(), message })
        })
    }
}

#[inline]
fn bytes_of(elem: ScalarType, layout: &Layout) -> Result<usize> {
    let bytes = layout.size().and_then(|size| size.checked_mul(elem.bytes()));
    bytes.ok_or_else(|| Failure::out_of_memory(None).into())
}

impl Machine<'_> {
    #[inline]
    pub(super) fn cell(&mut self, array: Var, indices: &[Operand]) -> Result<Scalar> {
        if let Some(recorder) = self.recorder.take() {
            *self.recorder = recorder.read(self.array(array).cells());
        }
        if self.array(array).cells().are_only_on_device() {
            self.check_kernels()?;
        }
        let (array, mut word) = (self.array(array), [0; 8]);
        let position = array.layout.position(indices.iter().map(|&index| self.index(index)));
        array.cells().read(array.place(position)?, &mut word[..array.elem.bytes()])?;
        Ok(Scalar::from_bits(array.elem, u64::from_le_bytes(word)))
    }

    /// Writes a cell of memory, or of an array that is owned.
    pub(super) fn store(&self, array: &Array, indices: &[Operand], value: Operand) -> Result<()> {
        let place = array.place(array.layout.position(indices.iter().map(|&index| self.index(index))))?;
        // SAFETY: nothing outside the call uses such cells.
        unsafe { array.cells().write(place, &self.scalar(value).bits().to_le_bytes()[..array.elem.bytes()]) }
    }

    /// The result of an operation, whose operands `dying` are not used again.
    pub(super) fn make_array(&mut self, op: &Op, elem: ScalarType, dying: &[Var]) -> Result<Array> {
        match op {
            Op::Blank(extents) => self.blank(elem, Layout::row_major(extents.iter().map(|&extent| self.index(extent)))),
            Op::Scratch(length) => self.blank(elem, Layout::row_major([self.index(*length)])),
            Op::View(array, window) => Ok(self.window(self.array(*array), window)),
            Op::Flatten(array) => self.flatten(self.array(*array).clone()),
            Op::Update { array, window, value } => {
                let array = self.array(*array).clone();
                self.release(dying);
                let array = self.own(array)?;
                self.store(&array, &window.start, *value).map(|()| array)
            }
            Op::Stack(values) => {
                let cell = |&value| self.scalar(value).bits().to_le_bytes().into_iter().take(elem.bytes());
                let cells = Cells::from_bytes(self.executable.device, &Vec::from_iter(values.iter().flat_map(cell)))?;
                Ok(Array::of(cells, elem, Layout::row_major([values.len() as i64])))
            }
            Op::Constant(id) => {
                let layout = Layout::row_major(self.executable.schedule.host[*id].shape().iter().map(|&n| n as i64));
                Ok(Array::new(View { cells: self.executable.constant(*id)?, elem, layout }, false))
            }
            _ => unreachable!("a host program has no other operation"),
        }
    }

    #[inline]
    fn blank(&mut self, elem: ScalarType, layout: Layout) -> Result<Array> {
        let array = Array::of(Cells::blank(self.executable.device, bytes_of(elem, &layout)?), elem, layout);
        *self.recorder = self.recorder.take().and_then(|recorder| recorder.blank(array.cells()));
        Ok(array)
    }

    fn window(&self, array: &Array, Window { start, axes }: &Window) -> Array {
        let stride = |axis: &raido_ir::Axis| self.index(axis.step).wrapping_mul(array.layout.strides[axis.source]);
        array.viewed(Layout {
            offset: array.layout.position(start.iter().map(|&index| self.index(index))),
            extents: axes.iter().map(|axis| self.index(axis.extent)).collect(),
            strides: axes.iter().map(stride).collect(),
        })
    }

    fn flatten(&mut self, array: Array) -> Result<Array> {
        if let Some(layout) = array.layout.flattened() {
            return Ok(array.viewed(layout));
        }
        let copy = self.copy(&array)?;
        Ok(copy.viewed(copy.layout.flattened().ok_or_else(|| Failure::out_of_memory(None))?))
    }

    /// The array as a dense one that may be written.
    pub(super) fn own(&mut self, array: Array) -> Result<Array> {
        if array.is_owned() { Ok(array) } else { self.copy(&array) }
    }

    /// The same, and the whole of its cells.
    pub(super) fn whole(&mut self, array: Array) -> Result<View> {
        let is_whole = array.is_owned() && array.layout.offset == 0 && array.bytes()? == array.cells().bytes();
        Ok(if is_whole { array } else { self.copy(&array)? }.into_view())
    }

    /// A dense copy with cells of its own.
    pub(super) fn copy(&mut self, array: &Array) -> Result<Array> {
        *self.recorder = None;
        let copy = self.blank(array.elem, Layout::row_major(array.layout.extents.iter().copied()))?;
        let size = array.bytes()? / array.elem.bytes();
        if size == 0 {
            return Ok(copy);
        }
        if array.layout.is_dense() {
            array.place(array.layout.offset.saturating_add(size as i64 - 1))?;
            // SAFETY: the copy is new.
            return unsafe { copy.cells().copy_from(array.cells(), array.place(array.layout.offset)?) }.map(|()| copy);
        }
        if size <= FEW_CELLS && !array.cells().are_on_device() {
            return gather(array, &copy).map(|()| copy);
        }
        // Another program's launches would not be stopped by a failure of this one's.
        self.check_kernels()?;
        let ty = Type::array(array.elem, array.layout.extents.len());
        let program = self.executable.dense_copy(ty, array.layout.fastest_axis())?;
        let source = Argument::Borrowed(Value::Array(array.clone().into_view()));
        // SAFETY: the program takes one such view, and reads only its cells.
        let mut results = unsafe { program.call(0, [source], &mut NoHost) }?;
        match results.pop() {
            Some(Value::Array(view)) => Ok(Array::new(view, true)),
            _ => unreachable!("a copy gives an array"),
        }
    }
}

/// Fills a new dense array with the cells of another, one by one.
fn gather(source: &Array, target: &Array) -> Result<()> {
    // SAFETY: the target is new, and is the whole of its cells.
    let cells = unsafe { std::slice::from_raw_parts_mut(target.cells().host_to_write()?, target.cells().bytes()) };
    cells.chunks_exact_mut(source.elem.bytes()).zip(0..).try_for_each(|(cell, number): (_, i64)| {
        let axes = target.layout.strides.iter().zip(&target.layout.extents);
        let position = source.layout.position(axes.map(|(stride, extent)| number / stride % extent));
        source.cells().read(source.place(position)?, cell)
    })
}
