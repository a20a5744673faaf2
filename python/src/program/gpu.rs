//! Runs an entry point on a GPU. The arrays that it gives stay there.

use pyo3::prelude::*;
use raido::array::with_device;
use raido::{Array, Program, Value};

use super::arguments::{Leaf, Leaves};
use super::results::Results;
use crate::error::Result;
use crate::numpy::{Ndarray, to_ndarray_or_scalar};

use crate::{device, gil};

/// The inner error is the program's.
pub fn call<'py>(
    py: Python<'py>,
    program: &Program,
    entry: &str,
    leaves: Leaves<'py>,
) -> Result<Result<Results<'py>, raido::Error>> {
    let arrays = leaves.into_iter().map(array_of).collect::<Result<Vec<_>>>()?;
    let results = match gil::run_long(py, || (), || program.call(entry, arrays))? {
        Ok(results) => results,
        Err(error) => return Ok(Err(error)),
    };
    let wrap = |result: Array| match result.rank() {
        0 => to_ndarray_or_scalar(py, result),
        _ => device::wrap(py, result),
    };
    results.into_iter().map(wrap).collect::<Result<_>>().map(Ok)
}

fn array_of(leaf: Leaf<'_>) -> Result<Array> {
    match leaf {
        Leaf::Scalar(scalar) => Ok(with_device(None, || Array::try_from(Value::from_scalar(scalar)?))?),
        Leaf::Host { ndarray, .. } => Ndarray::of(&ndarray).expect("the leaf is an ndarray").borrow(),
        Leaf::Device(array) => Ok(array),
    }
}
