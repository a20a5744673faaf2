//! A program and its inputs as plain data, which can be sent to another process to be judged.

use fastrand::Rng;
use raido::ir::{Scalar, ScalarType, Tensor};
use serde::{Deserialize, Serialize};

use crate::expr::ENTRY_NAME;
use crate::types::Sizes;

/// What is asked of a case's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// The same bits everywhere.
    Exact,
    /// A float sum: near the evaluator's, and with the same bits in all compiled code.
    Rounded,
    /// As `Rounded`, for the value of a function, its `jvp` and its `vjp`, which must also be right.
    Gradient,
}

/// What an argument is to a derivative. A call has a tangent for each part of the point, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Data,
    Point,
    Tangent,
    Adjoint,
}

/// A random argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub elem: String,
    pub shape: Vec<usize>,
    pub seed: u64,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub kind: Kind,
    pub(crate) source: String,
    pub(crate) runs: Vec<(Sizes, Vec<Input>)>,
}

impl Trial {
    /// Futhark text that defines the entry point `name`.
    pub fn source(&self, name: &str) -> String {
        self.source.replace(ENTRY_NAME, name)
    }

    pub(crate) fn arguments(&self, run: usize) -> Vec<Tensor> {
        let (sizes, inputs) = &self.runs[run];
        let data = inputs.iter().map(|input| {
            let elem = ScalarType::from_name(&input.elem).expect("the generator names a type");
            let mut rng = Rng::with_seed(input.seed);
            let wild = if self.kind == Kind::Gradient { None } else { rng.choice([0, 0, 5, 50]) };
            let cells = (0..input.shape.iter().product()).map(|_| random_cell(&mut rng, elem, wild));
            Tensor::from_cells(elem, &cells.collect::<Vec<_>>()).reshaped(input.shape.clone())
        });
        sizes.iter().map(|&size| Scalar::from(size as i64).into()).chain(data).collect()
    }

    /// The positions of the arguments that have a role.
    pub(crate) fn positions(&self, role: Role) -> impl Iterator<Item = usize> {
        let (sizes, inputs) = &self.runs[0];
        (sizes.len()..).zip(inputs).filter_map(move |(at, input)| (input.role == role).then_some(at))
    }
}

/// A small number, or in `wild` percent of cases any value. Without `wild`, floats are continuous.
fn random_cell(rng: &mut Rng, elem: ScalarType, wild: Option<u8>) -> Scalar {
    let is_wild = wild.is_some_and(|percent| rng.u8(..100) < percent);
    match elem.integer_range() {
        Some((least, most)) if is_wild => Scalar::from_int(elem, [least, most, rng.i128(least..=most)][rng.usize(..3)]),
        Some((least, most)) => Scalar::from_int(elem, rng.i128(least.max(-3)..=most.min(20))),
        None if wild.is_none() => Scalar::from_float(elem, rng.f64() * 3.0 - 1.5),
        None if is_wild => {
            let any = Scalar::from_bits(elem, rng.u64(..)).as_float().filter(|x| !x.is_nan()).unwrap_or_default();
            Scalar::from_float(elem, [any, any, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][rng.usize(..6)])
        }
        None if rng.bool() => Scalar::from_int(elem, rng.i128(-3..=20)),
        None => Scalar::from_float(elem, rng.f64() * 40.0 - 10.0),
    }
}
