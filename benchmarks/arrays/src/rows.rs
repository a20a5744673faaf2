//! What is timed: the operations that `peers/` names. Each call builds its expression anew, as a user's would.

use raido_array::{Array, Bins, DType, Expr, Side, assign_repeatedly, grad, s};
use serde::Deserialize;

use crate::Result;
use crate::inputs::Inputs;

pub type Call = Box<dyn Fn() -> raido_array::Result<Array>>;

#[derive(Deserialize)]
pub struct Recipe {
    operation: String,
    inputs: Inputs,
    is_masked: bool,
    /// A count or a limit, for the operations that take one.
    parameter: f64,
}

fn call<const N: usize>(
    operands: [Array; N],
    run: impl Fn(&[Array; N]) -> raido_array::Result<Array> + 'static,
) -> Call {
    Box::new(move || run(&operands))
}

fn places(fractions: Array, length: usize) -> raido_array::Result<Array> {
    (fractions * length as f64).cast(DType::I64).eval()
}

/// One step of the heat equation: the inner cells of `after`, and what they become.
fn diffusion(now: &Array, after: &Array) -> raido_array::Result<(Array, Expr)> {
    let (left, centre, right) = (now.slice(s![..-2])?, now.slice(s![1..-1])?, now.slice(s![2..])?);
    Ok((after.slice(s![1..-1])?, &centre + 0.1 * (left - 2.0 * &centre + right)))
}

/// An even number of steps.
fn heat(rod: &Array, steps: usize) -> raido_array::Result<Array> {
    let (now, after) = (rod.copy()?, rod.copy()?);
    let (there, back) = (diffusion(&now, &after)?, diffusion(&after, &now)?);
    assign_repeatedly(steps / 2, [(&there.0, there.1), (&back.0, back.1)])?;
    Ok(now)
}

fn heat_by_steps(rod: &Array, steps: usize) -> raido_array::Result<Array> {
    let (mut now, mut after) = (rod.copy()?, rod.copy()?);
    for _ in 0..steps {
        let (inner, diffused) = diffusion(&now, &after)?;
        inner.assign(diffused)?;
        (now, after) = (after, now);
    }
    Ok(now)
}

fn logistic_gradient([weights, samples, labels]: &[Array; 3]) -> raido_array::Result<Array> {
    let [gradient] = grad([weights], |[weights]| {
        let scores = (samples * weights).sum(1);
        ((1.0 + scores.exp()).log() - labels * scores).sum(..)
    });
    gradient.eval()
}

/// Of Rosenbrock's function.
fn valley_gradient([point]: &[Array; 1]) -> raido_array::Result<Array> {
    let [gradient] = grad([point], |[x]| {
        let (this, next) = (x.slice(s![..-1]), x.slice(s![1..]));
        (100.0 * (next - this.square()).square() + (1.0 - this).square()).sum(..)
    });
    gradient.eval()
}

impl Recipe {
    fn operand(&self, number: usize) -> Result<Array> {
        self.inputs.operand(number, self.is_masked)
    }

    fn flat(&self, number: usize) -> Result<Array> {
        Ok(self.operand(number)?.flatten()?)
    }

    fn formula(&self, expression: fn(&Array, &Array, &Array) -> Expr) -> Result<Call> {
        Ok(call([self.operand(0)?, self.operand(1)?, self.operand(2)?], move |[a, b, c]| expression(a, b, c).eval()))
    }

    pub fn prepare(&self) -> Result<Call> {
        let (limit, count) = (self.parameter, self.parameter as usize);
        let table = || Ok::<_, crate::Error>(self.flat(0)?.slice(s![..count as i64])?);
        Ok(match &*self.operation {
            "axpy" => self.formula(|a, b, c| a + b * c)?,
            "ratio" => self.formula(|a, b, c| (a * c).sqrt().maximum(b - c) / (a + 1.0))?,
            "wave" => self.formula(|a, b, c| (-a).exp() * b.sin() + c)?,
            "total" => self.formula(|a, b, c| (a + b * c).sum(..))?,
            "column-sums" => self.formula(|a, b, c| ((a - b).square() * c).sum(0))?,
            "row-maxima" => self.formula(|a, b, c| ((a - b).abs() * c).max(1))?,
            "row-sums" => self.formula(|a, b, c| (a + b * c).sum(1))?,
            "add" => self.formula(|a, b, _| a + b)?,
            "matmul" => call([self.operand(0)?, self.operand(1)?.transpose()?], |[a, b]| a.matmul(b)),
            "middle-sums" => call([self.operand(0)?], |[a]| a.sum(1).eval()),
            "argmax" => call([self.flat(0)?], |[a]| a.argmax(..).eval()),
            "variance" => call([self.flat(0)?], |[a]| a.var(..).eval()),
            "running-sums" => call([self.flat(0)?], |[a]| a.cumsum(0).eval()),
            "running-row-sums" => call([self.operand(0)?], |[a]| a.cumsum(1).eval()),
            "running-column-sums" => call([self.operand(0)?], |[a]| a.cumsum(0).eval()),
            "counts" => call([places(self.flat(0)?, count)?], move |[labels]| labels.bincount(count)),
            "histogram" => {
                call([self.flat(0)?], move |[a]| Ok(a.histogram(Bins::uniform(count, 0.0, 1.0), ..)?.counts))
            }
            "sort" => call([self.flat(0)?], |[a]| a.sort(-1)),
            "sort-rows" => call([self.operand(0)?], |[a]| a.sort(-1)),
            "argsort" => call([self.flat(0)?], |[a]| a.argsort(-1)),
            "median" => call([self.flat(0)?], |[a]| a.median(..)),
            "keep-below" => call([self.flat(0)?], move |[a]| a.lazy().select(a.lt(limit)).eval()),
            "gather" => call([table()?, places(self.flat(1)?, count)?], |[table, at]| table.lazy().take(at, 0).eval()),
            "search" => {
                call([table()?.sort(-1)?, self.flat(1)?], |[edges, cells]| edges.searchsorted(cells, Side::Left))
            }
            "heat" => call([self.flat(0)?], move |[rod]| heat(rod, count)),
            "heat-by-steps" => call([self.flat(0)?], move |[rod]| heat_by_steps(rod, count)),
            "logistic-gradient" => {
                let weights = (self.operand(1)?.slice(s![0])? - 0.5).eval()?;
                call([weights, self.operand(0)?, self.operand(2)?.slice(s![.., 0])?.copy()?], logistic_gradient)
            }
            "valley-gradient" => call([self.flat(0)?], valley_gradient),
            other => return Err(format!("there is no operation `{other}`").into()),
        })
    }
}
