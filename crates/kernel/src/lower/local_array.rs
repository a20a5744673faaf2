//! Arrays that a block makes for itself, and `sum`, `min`, `max` and `sort` of them.

use std::rc::Rc;
use std::sync::LazyLock;

use raido_array::DType;
use raido_ir::{Op, Operand, ScalarType, Type};

use super::bounds::Subscript;
use super::loops::{Repeat, Schedule};
use super::memory::{Array, Home};
use super::state::Binding;
use super::value::{Value, computed_as};
use super::{Callee, Lowering, Role, message};
use crate::code::{Code, FALSE, Range};
use crate::error::refuse;
use crate::syntax::Expr;
use crate::{Block, ErrorClass, Place, Result, Source, UNKNOWN_LENGTH};

/// Up to this many cells are cleared, and sorted, without a loop.
const MOST_UNROLLED: i128 = 32;

/// Each takes an array and its length. The sort is Shell's, and a NaN is the greatest.
const BUILT_IN: [(&str, &str); 4] = [
    ("sum", "{ |w, n| s = w[0] + 0; (1...n).each { |k| s += w[k] }; s }"),
    ("min", "{ |w, n| m = w[0]; (1...n).each { |k| m = w[k] if w[k] < m || m != m }; m }"),
    ("max", "{ |w, n| m = w[0]; (1...n).each { |k| m = w[k] if w[k] > m || m != m }; m }"),
    (
        "sort",
        "{ |w, n|
          gap = 1
          gap = 3 * gap + 1 while gap < n / 9
          while gap > 0
            (gap...n).each { |k|
              x, at = w[k], k
              while at >= gap && x == x && !(w[at - gap] <= x)
                w[at] = w[at - gap]
                at -= gap
              end
              w[at] = x
            }
            gap /= 3
          end
        }",
    ),
];

static PARSED: LazyLock<[(&str, Block); 4]> = LazyLock::new(|| {
    BUILT_IN.map(|(name, text)| {
        let source = Source { text, file: name, place: Place { line: 1, column: 1 }, locals: &[] };
        (name, Block::parse(source).expect("it is in the language"))
    })
});

impl<'a> Lowering<'a> {
    pub(super) fn new_array(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &'a [Expr],
        is_zeroed: bool,
        place: Place,
    ) -> Result<Rc<Array>> {
        let (mut extents, mut size) = (Vec::new(), Operand::from(1.0));
        for extent in shape {
            let value = self.integer(extent, "an extent")?.re;
            let is_positive = self.code.lt(Operand::index(0), value);
            if is_positive == FALSE {
                refuse!(extent.place, "each extent of `{name}` is at least 1");
            }
            self.check_arguments(
                is_positive,
                ErrorClass::Argument,
                message!["`{name}` cannot have an extent of ", value],
                place,
            );
            let factor = self.code.convert(value, ScalarType::F64);
            size = self.code.mul(size, factor);
            extents.push(value);
        }
        let fits = self.code.lt(size, (UNKNOWN_LENGTH as f64).into());
        self.check_arguments(fits, ErrorClass::NoMemory, message!["`{name}` is too large to allocate"], place);

        let count = extents.iter().fold(Operand::index(1), |count, &extent| self.code.mul(count, extent));
        let count = self.code.max(count, Operand::index(0));
        let mut allocate = |elem, parts: usize| {
            let length = self.code.mul(count, Operand::index(parts as i64));
            self.code.push(Op::Scratch(length), &[Type::array(elem, 1)])[0]
        };
        let cells = allocate(dtype.part(), dtype.parts());
        let mask = self.tracks_masks.then(|| allocate(ScalarType::Bool, 1));
        if is_zeroed || mask.is_some() || dtype == DType::Bool {
            let flat = Array { mask, ..self.dense(name, Home::Local, dtype, cells, vec![count]) };
            self.clear(&Rc::new(flat), place)?;
        }
        Ok(Rc::new(Array { mask, ..self.dense(name, Home::Local, dtype, cells, extents) }))
    }

    fn clear(&mut self, array: &Rc<Array>, place: Place) -> Result<()> {
        let mut clear = |this: &mut Self, index: Value| {
            let cell = this.locate(array, &[Subscript::trusted(index.re)], place);
            this.write(&cell, Value::zero(computed_as(array.dtype)), place)
        };
        if let Range { high: count @ ..=MOST_UNROLLED, low } = self.code.range(array.extents[0])
            && low == count
        {
            return (0..count as i64).try_for_each(|at| clear(self, Value::integer(Operand::index(at))));
        }
        self.unit.found.is_unbounded = true;
        let schedule = Schedule::Counted { course: self.course_below(array.extents[0]), breaks: false };
        let repeat = Repeat { schedule, assigned: Vec::new(), place, label: String::new() };
        self.unexplained(|this| this.repeat(&repeat, &mut clear))
    }

    pub(super) fn intrinsic(&mut self, name: &str, arguments: &'a [Expr], place: Place) -> Result<Option<Value>> {
        let symbol = if let [only] = arguments { only.as_name() } else { None };
        let array = match symbol.map(|symbol| self.resolve(symbol, place)).transpose()? {
            Some(Binding::Array(array)) if array.home == Home::Local && array.extents.len() == 1 => array,
            _ => refuse!(place, "`{name}` takes one local array of one axis"),
        };
        if array.mask.is_some() {
            refuse!(place, "`{name}` has no meaning for a missing cell, and this kernel carries masks");
        }
        if array.dtype == DType::Bool || (array.dtype.is_complex() && name != "sum") {
            refuse!(place, "`{name}` does not take the cells of `{}`", array.name);
        }
        let length = array.extents[0];
        if let ("sort", Some(length @ ..=MOST_UNROLLED)) = (name, length.as_int()) {
            return self.sort_by_network(&array, length as usize, place).map(|()| None);
        }
        let (_, block) = PARSED.iter().find(|(known, _)| *known == name).expect("it is built in");
        let arguments = vec![Binding::Array(array), Binding::Value(Value::integer(length))];
        self.inline(Callee { block, captures: &[], role: Role::BuiltIn }, arguments, name != "sort", place)
    }

    fn sort_by_network(&mut self, array: &Rc<Array>, length: usize, place: Place) -> Result<()> {
        let locate = |at: usize| self.locate(array, &[Subscript::trusted(Operand::index(at as i64))], place);
        let cells: Vec<_> = (0..length).map(locate).collect();
        let values: Vec<Value> = cells.iter().map(|cell| self.read(cell)).collect();
        let keys: Vec<Operand> = values.iter().map(|value| value.re).collect();
        let sort = if array.dtype.is_float() { sorted_with_nan } else { sorted };
        let sorted = sort(&mut self.code, keys);
        cells.iter().zip(sorted).try_for_each(|(cell, key)| self.write(cell, Value { re: key, ..values[0] }, place))
    }
}

/// Numbers in ascending order.
fn sorted(code: &mut Code, mut keys: Vec<Operand>) -> Vec<Operand> {
    for (low, high) in comparators(keys.len()) {
        let (a, b) = (keys[low], keys[high]);
        [keys[low], keys[high]] = if code.ty(a).is_float() {
            let swaps = code.lt(b, a);
            [code.select(swaps, b, a), code.select(swaps, a, b)]
        } else {
            [code.min(a, b), code.max(a, b)]
        };
    }
    keys
}

/// Each NaN is sorted as an infinity, which leaves a comparator at two instructions, and is then put back last.
fn sorted_with_nan(code: &mut Code, mut keys: Vec<Operand>) -> Vec<Operand> {
    let [zero, one, infinity, nan] = [0.0, 1.0, f64::INFINITY, f64::NAN].map(|value| code.like(keys[0], value));
    let mut numbers = zero;
    for key in &mut keys {
        let (is_number, is_below) = (code.eq(*key, *key), code.lt(*key, infinity));
        let count = code.select(is_number, one, zero);
        (numbers, *key) = (code.add(numbers, count), code.select(is_below, *key, infinity));
    }
    let keys = sorted(code, keys);
    let restore = |(at, key): (usize, Operand)| {
        let is_number = code.lt(code.like(zero, at as f64), numbers);
        code.select(is_number, key, nan)
    };
    keys.into_iter().enumerate().map(restore).collect()
}

/// Batcher's merge exchange, a sorting network for any length.
fn comparators(length: usize) -> Vec<(usize, usize)> {
    let (top, mut pairs) = (length.next_power_of_two() / 2, Vec::new());
    for bit in std::iter::successors(Some(top), |bit| Some(bit / 2)).take_while(|&bit| bit > 0) {
        let (mut span, mut wanted, mut distance) = (top, 0, bit);
        while distance > 0 {
            let lows = (0..length.saturating_sub(distance)).filter(|low| low & bit == wanted);
            pairs.extend(lows.map(|low| (low, low + distance)));
            (distance, span, wanted) = (span - bit, span / 2, bit);
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    /// A network that sorts every sequence of zeros and ones sorts any.
    #[test]
    fn networks_sort() {
        for length in 1..=13 {
            let pairs = super::comparators(length);
            for bits in 0..1u32 << length {
                let mut cells: Vec<u32> = (0..length).map(|at| bits >> at & 1).collect();
                for &(low, high) in &pairs {
                    (cells[low], cells[high]) = (cells[low] & cells[high], cells[low] | cells[high]);
                }
                assert!(cells.is_sorted(), "{bits:b} of {length}");
            }
        }
    }
}
