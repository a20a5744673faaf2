//! What is timed: the rows of `compare/rows.py`. Each call builds its expression anew, as a user's would.

use raido_array::{Array, DType, Expr};

use crate::Result;
use crate::inputs::{BINS, Inputs};

pub type Call = Box<dyn Fn() -> raido_array::Result<Array>>;

fn formula([a, b, c]: [Array; 3], expression: fn(&Array, &Array, &Array) -> Expr) -> Call {
    Box::new(move || expression(&a, &b, &c).eval())
}

fn axpy(a: &Array, b: &Array, c: &Array) -> Expr {
    a + b * c
}

fn column_sums(a: &Array, b: &Array, c: &Array) -> Expr {
    ((a - b).square() * c).sum(0)
}

fn product([a, b, _]: [Array; 3], dtype: DType) -> Result<Call> {
    let (a, b) = (a.lazy().cast(dtype).eval()?, b.lazy().cast(dtype).eval()?.transpose()?);
    Ok(Box::new(move || a.matmul(&b)))
}

fn sort([a, ..]: [Array; 3], dtype: DType) -> Result<Call> {
    let cells = a.lazy().cast(dtype).flatten().eval()?;
    Ok(Box::new(move || cells.sort(-1)))
}

pub fn prepare(name: &str, inputs: &Inputs) -> Result<Call> {
    let operands = inputs.operands()?;
    Ok(match name {
        "axpy" => formula(operands, axpy),
        "ratio" => formula(operands, |a, b, c| (a * c).sqrt().maximum(b - c) / (a + 1.0)),
        "wave" => formula(operands, |a, b, c| (-a).exp() * b.sin() + c),
        "total" => formula(operands, |a, b, c| axpy(a, b, c).sum(..)),
        "column-sums" => formula(operands, column_sums),
        "row-maxima" => formula(operands, |a, b, c| ((a - b).abs() * c).max(1)),
        "masked-axpy" => formula(inputs.masked()?, axpy),
        "masked-sums" => formula(inputs.masked()?, column_sums),
        "counts" => {
            let labels = inputs.labels()?;
            Box::new(move || labels.bincount(BINS))
        }
        "matmul-f32" => product(operands, DType::F32)?,
        "matmul-f64" => product(operands, DType::F64)?,
        "sort-f32" => sort(operands, DType::F32)?,
        "sort-f64" => sort(operands, DType::F64)?,
        "add" => formula(operands, |a, b, _| a + b),
        _ => return Err(format!("there is no row `{name}`").into()),
    })
}
