//! Finding values among cells, by a binary search in the IR that fuses with what it looks for.

use raido_ir::Prim::{Add, And, Clz, Lt, Min, Not, Or, Select, Shl, Sub};
use raido_ir::{Operand, ScalarType};

use crate::error::refuse;
use crate::ops::{lanes, require_real};
use crate::{Array, Cell, Code, DType, Emit, Expr, Frame, Kernel, ORIGIN, Result};

/// Where a value goes among cells that equal it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

/// Whether `a` sorts before `b`.
fn precedes(code: &mut Code, a: Cell, b: Cell) -> Operand {
    let is_less = code.prim(Lt, &[a.re, b.re]);
    if !a.dtype.is_float() {
        return is_less;
    }
    let [a_is_nan, b_is_nan] = [a, b].map(|cell| code.is_nan(cell));
    let a_is_number = code.prim(Not, &[a_is_nan]);
    let by_nan = code.prim(And, &[a_is_number, b_is_nan]);
    code.prim(Or, &[is_less, by_nan])
}

/// How many of `length` sorted cells go before `value`. Every search of one length takes the same
/// steps, so that searches can run in lockstep.
pub(in crate::ops) fn count_before(
    code: &mut Code,
    length: Operand,
    value: Cell,
    side: Side,
    sorted: impl FnOnce(&mut Code, Operand) -> Cell,
) -> Operand {
    let one = Operand::index(1);
    let spare_bits = code.prim(Clz, &[length]);
    let spare_bits = code.convert(spare_bits, ScalarType::I64);
    let top_bit = code.prim(Sub, &[Operand::index(63), spare_bits]);
    let bits = code.prim(Add, &[top_bit, one]);
    let found = code.for_loop(bits, vec![Operand::index(0)], ORIGIN, |code, step, known| {
        let bit = code.prim(Sub, &[top_bit, step.into()]);
        let stride = code.prim(Shl, &[one, bit]);
        let count = code.prim(Add, &[known[0].into(), stride]);
        let count = code.prim(Min, &[count, length]);
        let last = code.prim(Sub, &[count, one]);
        let cell = sorted(code, last);
        let is_before = match side {
            Side::Left => precedes(code, cell, value),
            Side::Right => {
                let is_after = precedes(code, value, cell);
                code.prim(Not, &[is_after])
            }
        };
        let is_before = code.present(cell.masked, Some(is_before)).unwrap_or(is_before);
        vec![code.prim(Select, &[is_before, count, known[0].into()])]
    });
    found[0].into()
}

/// Takes the sorted cells and the values, which have the same leading axes.
static SEARCH: Kernel = Kernel {
    name: "searchsorted",
    build: |frame: &mut Frame<'_>| {
        let side = if frame.setting() == Side::Left as u64 { Side::Left } else { Side::Right };
        let (operands, last) = (frame.operands(), frame.shape(0).len() - 1);
        vec![frame.store(&operands.shape(1), |code, index| {
            let value = operands.cell(code, 1, index);
            let sorted = |code: &mut Code, place| operands.cell(code, 0, &[&index[..last], &[place]].concat());
            let count = count_before(code, operands.shape(0)[last], value, side, sorted);
            Cell { masked: value.masked, ..Cell::new(DType::I64, &[count]) }
        })]
    },
};

/// Lanes to search and the values to look for in each, in one type and with the same leading axes.
struct Search {
    lanes: Expr,
    values: Expr,
    /// The result's.
    shape: Vec<usize>,
}

impl Search {
    fn new(lanes: Expr, values: Expr) -> Result<Self> {
        [&lanes, &values].into_iter().try_for_each(|operand| require_real("a search", operand))?;
        let dtype = match values.term()?.as_weak() {
            Some(value) if value.fits(lanes.dtype()?) => lanes.dtype()?.promote_weak(value.dtype()),
            _ => lanes.dtype()?.promote(values.dtype()?),
        };
        let Some((_, leading)) = lanes.shape()?.split_last() else {
            refuse!(Axis, "a search needs an axis to go along")
        };
        let (shape, values) = match values.shape()? {
            shape if leading.is_empty() => (shape.to_vec(), values.flatten()),
            [] => (leading.to_vec(), values.broadcast_to([leading, &[1]].concat())),
            [.., count] => {
                let shape = [leading, &[*count]].concat();
                let values = values.broadcast_to(&shape);
                (shape, values)
            }
        };
        Ok(Self { lanes: lanes.cast(dtype), values: values.cast(dtype), shape })
    }

    /// The same search in sorted lanes, and the places that their cells came from.
    fn sorted(self) -> Result<(Self, Array)> {
        let lanes = self.lanes.stored()?.lazy();
        let order = lanes.argsort(-1)?;
        Ok((Self { lanes: lanes.take_along(&order, -1).eval()?.lazy(), ..self }, order))
    }

    fn places(&self, side: Side) -> Result<Array> {
        Ok(SEARCH.run(side as u64, &[self.lanes.clone(), self.values.clone()], &[])?.swap_remove(0))
    }

    /// The cells at `places`, which are masked beyond either end.
    fn cells_at(&self, places: &Expr) -> Result<Expr> {
        let length = lanes::split(self.lanes.shape()?).1;
        let beyond = places.lt(0) | places.ge(length);
        Ok(match length {
            0 => self.values.masked_where(beyond),
            _ => self.lanes.take_along(places.masked_where(beyond), -1),
        })
    }

    /// The first place of each value in sorted lanes, masked where it is absent.
    fn matches(&self) -> Result<Expr> {
        let places = self.places(Side::Left)?.lazy();
        Ok(places.masked_where(self.cells_at(&places)?.ne(&self.values)))
    }

    /// Where the cells at `places` of the sorted lanes came from.
    fn unsorted(&self, order: Array, places: Expr) -> Result<Array> {
        let places = if order.is_empty() { places } else { order.lazy().take_along(places, -1) };
        places.eval()?.reshape(&self.shape)
    }
}

/// How far `high` is above `low`, without wrapping.
fn distance(low: &Expr, high: &Expr) -> Result<Expr> {
    let dtype = if low.dtype()?.is_float() { DType::F64 } else { DType::U64 };
    Ok(high.cast(dtype) - low.cast(dtype))
}

shared_methods! {
    /// The `i64` places at which `values` would be inserted to keep the last axis sorted.
    ///
    /// In this and the other searches, one axis is searched for values of any shape. With more axes,
    /// each lane is searched for one value or for its own last axis of them. A masked value gives a
    /// masked result, and masked cells come last and match nothing.
    pub fn searchsorted(&self, values: impl Into<Expr>, side: Side) -> Result<Array> {
        let search = Search::new(self.lazy(), values.into())?;
        search.places(side)?.reshape(search.shape)
    }

    /// The first place of each value along the sorted last axis, masked where it is absent.
    pub fn find_sorted(&self, values: impl Into<Expr>) -> Result<Array> {
        let search = Search::new(self.lazy(), values.into())?;
        search.matches()?.eval()?.reshape(search.shape)
    }

    /// The first place of each value along the last axis, masked where it is absent. NaN is never found.
    pub fn find(&self, values: impl Into<Expr>) -> Result<Array> {
        let (search, order) = Search::new(self.lazy(), values.into())?.sorted()?;
        search.unsorted(order, search.matches()?)
    }

    /// The first place, along the last axis, of the number nearest to each value: of two, the lesser.
    /// It is masked for NaN, and where the lane has no number.
    pub fn find_nearest(&self, values: impl Into<Expr>) -> Result<Array> {
        let (search, order) = Search::new(self.lazy(), values.into())?.sorted()?;
        let (places, values) = (search.places(Side::Left)?, &search.values);
        let (below, above) = (search.cells_at(&(&places - 1))?, search.cells_at(&places.lazy())?);
        let above = above.masked_where(above.is_nan());
        let is_above = above.eq(values) | distance(values, &above)?.lt(distance(&below, values)?);
        let nearest = is_above.filled(below.is_masked()).choose(above, below).masked_where(values.is_nan());
        let places = Search { values: nearest, lanes: search.lanes.clone(), shape: Vec::new() }.places(Side::Left)?;
        search.unsorted(order, places.lazy())
    }

    /// Whether each cell equals some cell of `set`.
    pub fn is_in(&self, set: impl Into<Expr>) -> Result<Array> {
        let search = Search::new(set.into().sort(..)?.lazy(), self.lazy())?;
        let is_found = search.cells_at(&search.places(Side::Left)?.lazy())?.eq(&search.values).filled(false);
        let is_found = is_found.reshape(search.shape);
        // No cell is less than itself, so this adds only its mask.
        (is_found ^ self.lt(self)).eval()
    }
}
