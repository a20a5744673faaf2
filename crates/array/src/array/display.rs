//! Prints an array as nested rows, with `_` for a masked cell and the middle of long axes left out.

use std::fmt::{self, Write};

use super::Array;
use crate::{DType, Value};

/// An array of more cells than this shows only `EDGE` indices at each end of an axis.
const MOST_CELLS: usize = 1000;
const EDGE: usize = 3;

struct Printer<'a> {
    array: &'a Array,
    precision: Option<usize>,
    index: Vec<usize>,
    /// How many more cells or empty rows may be printed, since many short axes have no middle to leave out.
    budget: usize,
    text: String,
}

impl Printer<'_> {
    fn rows(&mut self) -> fmt::Result {
        let (shape, axis) = (self.array.shape(), self.index.len());
        let Some(&extent) = shape.get(axis) else { return self.cell() };
        let is_large = shape.iter().map(|&extent| extent.max(1)).product::<usize>() > MOST_CELLS;
        let separator = match shape.len() - axis - 1 {
            0 => ", ".to_owned(),
            inner => format!(",{}{}", "\n".repeat(inner.min(2)), " ".repeat(axis + 1)),
        };
        self.text.push('[');
        self.budget = self.budget.saturating_sub(usize::from(extent == 0));
        let mut at = 0;
        while at < extent {
            self.text += if at > 0 { &separator } else { "" };
            if self.budget == 0 || (is_large && at == EDGE && extent > 2 * EDGE) {
                self.text += "...";
                at = if self.budget == 0 { extent } else { extent - EDGE };
                continue;
            }
            self.index.push(at);
            self.rows()?;
            self.index.pop();
            at += 1;
        }
        self.text.write_char(']')
    }

    fn cell(&mut self) -> fmt::Result {
        self.budget = self.budget.saturating_sub(1);
        let is_narrow = self.array.dtype().real() != DType::F64;
        let float = |value: f64| match self.precision {
            Some(digits) => format!("{value:.digits$}"),
            None if is_narrow => format!("{:?}", value as f32),
            None => format!("{value:?}"),
        };
        let cell = match self.array.get(&self.index) {
            Ok(Value::Float(value)) => float(value),
            Ok(Value::Complex(z)) if z.im.is_sign_negative() && !z.im.is_nan() => {
                format!("{}-{}i", float(z.re), float(-z.im))
            }
            Ok(Value::Complex(z)) => format!("{}+{}i", float(z.re), float(z.im)),
            Ok(value) => value.to_string(),
            // The cells are lent to a closure that is changing them.
            Err(_) => "?".to_owned(),
        };
        self.text.write_str(&cell)
    }
}

/// A precision, as in `{:.2}`, applies to each float.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, text) = Default::default();
        let mut printer = Printer { array: self, precision: f.precision(), index, budget: 2 * MOST_CELLS, text };
        printer.rows()?;
        f.write_str(&printer.text)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({:?} of {}){}", self.shape(), self.dtype(), if self.rank() > 1 { '\n' } else { ' ' })?;
        fmt::Display::fmt(self, f)
    }
}
