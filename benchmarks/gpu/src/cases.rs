//! One or more cases for each family of kernels. Inputs have about the square of a *side* in cells.

use raido::DType::{self, BF16, F16, F32, F64, I32, I64};
use raido::array::{Index, Reduction, Result, Sliding};
use raido::{Array, Boundary, Error, Over, Program, Random, s};
use serde_json::{Value, json};

use Input::*;
use Work::*;

pub struct Case {
    pub name: &'static str,
    pub family: &'static str,
    inputs: &'static [Input],
    work: Work,
    /// The bytes that it must move for each cell of the square, if those are what bound its speed.
    traffic: usize,
    /// Whether a kernel of it should load 16 bytes at a time.
    is_wide: bool,
}

/// Floats lie between zero and one.
#[derive(Clone, Copy)]
enum Input {
    Vector(DType),
    Square(DType),
    /// As long as a side.
    Row,
    /// The square's cells, in rows of so many.
    RowsOf(usize),
    /// The square's cells, in so many rows.
    Rows(usize),
    /// A matrix of half the side, which keeps a product's time in bounds.
    Factor(DType),
    /// Sixteen matrices of an eighth of the side.
    Batch,
    /// Four images of sixteen channels, and weights that keep that number.
    Images,
    Filters,
    /// Integers below so many.
    Labels(DType, usize),
    /// Places in a vector.
    Places,
}

enum Work {
    Arrays(fn(&[Array]) -> Result<Array>),
    Futhark(&'static str),
}

/// A case's work, ready to be done on the default device.
pub type Prepared = Box<dyn Fn(&[Array]) -> Result<Array, Error>>;

impl Input {
    /// Its type, its shape, and for integers the bound that they stay below.
    fn outline(self, side: usize) -> (DType, Vec<usize>, usize) {
        let cells = side * side;
        match self {
            Vector(dtype) => (dtype, vec![cells], 16),
            Square(dtype) => (dtype, vec![side, side], 16),
            Row => (F32, vec![side], 0),
            RowsOf(length) => (F32, vec![cells / length, length], 0),
            Rows(count) => (F32, vec![count, cells / count], 0),
            Factor(dtype) => (dtype, vec![side / 2, side / 2], 16),
            Batch => (F32, vec![16, side / 8, side / 8], 0),
            Images => (F32, vec![4, 16, side / 8, side / 8], 0),
            Filters => (F32, FILTERS.into(), 0),
            Labels(dtype, bound) => (dtype, vec![cells], bound),
            Places => (I64, vec![cells], cells),
        }
    }
}

impl Case {
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        CASES.iter().find(|case| case.name == name).ok_or_else(|| Error::Usage(format!("there is no case `{name}`")))
    }

    pub fn describe(&self, side: usize) -> Value {
        let input = |input: &Input| {
            let (dtype, shape, bound) = input.outline(side);
            json!({ "dtype": dtype.to_string(), "shape": shape, "bound": bound })
        };
        let inputs: Vec<_> = self.inputs.iter().map(input).collect();
        let name = self.name;
        let family = self.family;
        let bytes = self.traffic * side * side;
        json!({ "name": name, "family": family, "inputs": inputs, "bytes": bytes, "is_wide": self.is_wide })
    }

    /// Random inputs on the default device.
    pub fn inputs(&self, side: usize) -> Result<Vec<Array>> {
        let mut random = Random::new(side as u64);
        let make = |input: &Input| match input.outline(side) {
            (dtype, shape, _) if dtype.is_float() => random.uniform(dtype, shape).eval(),
            (dtype, shape, bound) => random.integers(dtype, 0..=bound as i128 - 1, shape).eval(),
        };
        self.inputs.iter().map(make).collect()
    }

    pub fn prepare(&self) -> Result<Prepared, Error> {
        Ok(match self.work {
            Arrays(work) => Box::new(move |inputs| Ok(work(inputs)?)),
            Futhark(text) => {
                let program = Program::compile(text)?;
                Box::new(move |inputs| Ok(program.call("main", inputs)?.remove(0)))
            }
        })
    }

    const fn new(family: &'static str, name: &'static str, inputs: &'static [Input], work: Work) -> Self {
        Self { name, family, inputs, work, traffic: 0, is_wide: false }
    }

    const fn moving(self, traffic: usize) -> Self {
        Self { traffic, ..self }
    }

    const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }
}

const FILTERS: [usize; 4] = [16, 16, 3, 3];
const ONE: &[Input] = &[Vector(F32)];
const TWO: &[Input] = &[Vector(F32); 2];
const THREE: &[Input] = &[Vector(F32); 3];
const SQUARE: &[Input] = &[Square(F32)];
const PRODUCT: Work = Arrays(|x| x[0].matmul(&x[1]));

fn formula(x: &[Array]) -> Result<Array> {
    (((&x[0] - &x[1]).square() * -0.5).exp() * &x[2] + (&x[0] * &x[1]).sqrt()).eval()
}

fn stencil(x: &[Array]) -> Result<Array> {
    x[0].stencil(Boundary::Wrap, |near| {
        (near.at([-1, 0]) + near.at([1, 0]) + near.at([0, -1]) + near.at([0, 1])) * 0.25
    })
    .eval()
}

fn softmax(x: &[Array]) -> Result<Array> {
    let rows = || Over::axes(1).keep_axes();
    let powers = (&x[0] - x[0].max(rows())).exp();
    (&powers / powers.sum(rows())).eval()
}

fn scatter_add(x: &[Array]) -> Result<Array> {
    let bins = Array::zeros(F32, [1 << 20])?;
    bins.scatter_reduce(&x[0], &x[1], Reduction::Sum).map(|()| bins)
}

fn narrow_cumsum(x: &[Array]) -> Result<Array> {
    x[0].cumsum(Over::axes(0).accumulate_in(I32)).eval()
}

/// Neither factor is the whole of its matrix, so a library is given offsets and pitches too.
fn transposed_product(x: &[Array]) -> Result<Array> {
    x[0].slice(s![.., 3..])?.transpose()?.matmul(x[1].slice(s![1..])?.transpose()?)
}

fn padded() -> Sliding {
    Sliding::default().pad([1])
}

fn transposed_convolution(x: &[Array]) -> Result<Array> {
    x[0].conv_transpose(&x[1], None, &Sliding::default(), None)
}

fn weights_gradient(x: &[Array]) -> Result<Array> {
    x[0].conv_grad_w(&x[1], FILTERS, &padded())
}

const RECURRENCE: &str = "def main (a: []f32) (b: []f32) =
  zip a b |> scan (\\(a1, b1) (a2, b2) -> (a1 * a2, b1 * a2 + b2)) (1, 0) |> map (.1)";
const MIN_PLUS: &str = "def main [n] (a: [n][n]f32) (b: [n][n]f32) =
  map (\\row -> map (\\column -> f32.minimum (map2 (+) row column)) (transpose b)) a";
const DIFFUSION: &str = "def main [n] (xs: [n]f32) =
  loop xs for _ < 20 do tabulate n (\\i -> (xs[i64.max 0 (i - 1)] + xs[i64.min (n - 1) (i + 1)]) / 2)";

#[rustfmt::skip]
pub static CASES: &[Case] = &[
    // A dense copy is the driver's own, and so measures the memory's bandwidth.
    Case::new("copy", "copy", ONE, Futhark("def main (xs: []f32) = xs")).moving(8),
    Case::new("map", "add", TWO, Arrays(|x| (&x[0] + &x[1]).eval())).moving(12).wide(),
    Case::new("map", "add-f16", &[Vector(F16); 2], Arrays(|x| (&x[0] + &x[1]).eval())).moving(6).wide(),
    Case::new("map", "add-f64", &[Vector(F64); 2], Arrays(|x| (&x[0] + &x[1]).eval())).moving(24).wide(),
    Case::new("map", "add-row", &[Square(F32), Row], Arrays(|x| (&x[0] + &x[1]).eval())).moving(8),
    Case::new("map", "in-place", TWO, Arrays(|x| x[0].update(|old| old + &x[1]).map(|()| x[0].clone()))).moving(12),
    Case::new("map", "reversed", TWO, Arrays(|x| (x[0].flip(0)? + &x[1]).eval())).moving(12),
    Case::new("map", "strided", SQUARE, Arrays(|x| (x[0].slice(s![1.., Index::from(..).step_by(2)])? * 2).eval())),
    Case::new("map", "gather", &[Vector(F32), Places], Arrays(|x| x[0].take(&x[1], 0)?.copy())),
    Case::new("fused", "multiply-add", THREE, Arrays(|x| (&x[0] + &x[1] * &x[2]).eval())).moving(16).wide(),
    Case::new("fused", "formula", THREE, Arrays(formula)).moving(16).wide(),
    Case::new("fused", "stencil", SQUARE, Arrays(stencil)).moving(8),
    Case::new("fused", "softmax", SQUARE, Arrays(softmax)),
    Case::new("transpose", "transpose", SQUARE, Arrays(|x| x[0].transpose()?.copy())).moving(8),
    Case::new("reduce", "sum", ONE, Arrays(|x| x[0].sum(..).eval())).moving(4).wide(),
    Case::new("reduce", "mean-f16", &[Vector(F16)], Arrays(|x| x[0].mean(..).eval())).moving(2),
    Case::new("reduce", "dot", TWO, Arrays(|x| (&x[0] * &x[1]).sum(..).eval())).moving(8).wide(),
    Case::new("reduce", "max", ONE, Arrays(|x| x[0].max(..).eval())).moving(4),
    Case::new("reduce", "nan-max", ONE, Arrays(|x| (&x[0] - 0.5).sqrt().max(Over::all().skip_nan()).eval())).moving(4),
    Case::new("reduce", "argmax", &[Vector(I32)], Arrays(|x| x[0].argmax(..).eval())).moving(4),
    Case::new("reduce", "row-sums", SQUARE, Arrays(|x| x[0].sum(1).eval())).moving(4).wide(),
    Case::new("reduce", "column-sums", SQUARE, Arrays(|x| x[0].sum(0).eval())).moving(4),
    Case::new("reduce", "short-row-sums", &[RowsOf(16)], Arrays(|x| x[0].sum(1).eval())).moving(4),
    Case::new("reduce", "long-row-sums", &[Rows(4)], Arrays(|x| x[0].sum(1).eval())).moving(4),
    Case::new("scan", "cumsum", &[Vector(I32)], Arrays(narrow_cumsum)).moving(8).wide(),
    Case::new("scan", "row-cumsums", SQUARE, Arrays(|x| x[0].cumsum(1).eval())).moving(8),
    Case::new("scan", "column-cumsums", SQUARE, Arrays(|x| x[0].cumsum(0).eval())).moving(8),
    Case::new("scan", "recurrence", TWO, Futhark(RECURRENCE)).moving(12),
    Case::new("scan", "filter", ONE, Futhark("def main (xs: []f32) = filter (> 0.5) xs")),
    Case::new("histogram", "bincount", &[Labels(I32, 256)], Arrays(|x| x[0].bincount(256))),
    Case::new("histogram", "scatter-add", &[Labels(I64, 1 << 20), Vector(F32)], Arrays(scatter_add)),
    Case::new("sort", "sort", ONE, Arrays(|x| x[0].sort(0))),
    Case::new("sort", "argsort-f64", &[Vector(F64)], Arrays(|x| x[0].argsort(0))),
    Case::new("sort", "row-sorts", SQUARE, Arrays(|x| x[0].sort(1))),
    Case::new("product", "matmul", &[Factor(F32); 2], PRODUCT),
    Case::new("product", "matmul-f16", &[Factor(F16); 2], PRODUCT),
    Case::new("product", "matmul-bf16", &[Factor(BF16); 2], PRODUCT),
    Case::new("product", "matmul-f64", &[Factor(F64); 2], PRODUCT),
    Case::new("product", "matmul-transposed", &[Factor(F32); 2], Arrays(transposed_product)),
    Case::new("product", "matmul-batch", &[Batch; 2], PRODUCT),
    Case::new("contraction", "min-plus", &[Factor(F32); 2], Futhark(MIN_PLUS)),
    Case::new("convolution", "convolution", &[Images, Filters], Arrays(|x| x[0].conv(&x[1], None, &padded()))),
    Case::new("convolution", "convolution-back", &[Images, Filters], Arrays(transposed_convolution)),
    Case::new("convolution", "convolution-weights", &[Images; 2], Arrays(weights_gradient)),
    Case::new("loop", "diffusion", ONE, Futhark(DIFFUSION)).moving(160),
];
