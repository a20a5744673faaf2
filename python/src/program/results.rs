//! Puts the leaves that an entry point gives together as Python's values.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use super::form::{Form, OPAQUE, Structure, VARIANT, Variant};

/// Each is a scalar or an array.
pub type Results<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;

/// `leaves` are all those of the form.
pub fn assemble<'py>(py: Python<'py>, form: &Form, leaves: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
    Ok(match &form.structure {
        Structure::Leaf(_) => leaves[0].clone(),
        Structure::Unit => PyTuple::empty(py).into_any(),
        Structure::Fields { keys: None, parts, .. } => PyTuple::new(py, assemble_each(py, parts, leaves)?)?.into_any(),
        Structure::Fields { keys: Some(keys), parts, .. } => {
            let record = PyDict::new(py);
            keys.iter()
                .zip(assemble_each(py, parts, leaves)?)
                .try_for_each(|(key, value)| record.set_item(key, value))?;
            record.into_any()
        }
        Structure::Sum(sum) => {
            let Variant { name, payload, first } = &sum.variants[leaves[0].extract::<usize>()?];
            let mut arguments = assemble_each(py, payload, &leaves[*first..])?;
            arguments.insert(0, name.bind(py).clone().into_any());
            VARIANT.get(py)?.call1(PyTuple::new(py, arguments)?)?
        }
        Structure::Opaque { key } => OPAQUE.get(py)?.call1((&form.name, key, PyTuple::new(py, leaves)?))?,
    })
}

fn assemble_each<'py>(py: Python<'py>, parts: &[Form], mut leaves: &[Bound<'py, PyAny>]) -> PyResult<Results<'py>> {
    let part = |form: &Form| {
        let own;
        (own, leaves) = leaves.split_at(form.leaves.len());
        assemble(py, form, own)
    };
    parts.iter().map(part).collect()
}
