//! The call of an entry point: matches arguments to parameters, and hands their leaves to the CPU or a GPU.

use std::sync::OnceLock;

use pyo3::exceptions::{PyKeyError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raido::DType;
use raido::exports::{Export, WRONG_SIZES};

use super::arguments::{Leaves, Place, Reader};
use super::form::Form;
use super::{Code, Compiled, cpu, gpu, results};
use crate::error::{Raised, Result, contain, raise};

/// The base of `raido.Entry`, whose calls come straight here.
///
/// One that has been unpickled is unbound. Its first call asks its method `_compile` to bind it.
#[pyclass(frozen, subclass, module = "raido._native")]
#[derive(Default)]
pub struct Caller(OnceLock<Target>);

struct Target {
    program: Py<Compiled>,
    index: usize,
    params: Vec<Form>,
    result: Form,
    /// The types of the leaves that the code gives.
    outputs: Vec<DType>,
    pace: cpu::Pace,
}

#[pymethods]
impl Caller {
    #[new]
    #[pyo3(signature = (*_arguments))]
    fn new(_arguments: &Bound<'_, PyTuple>) -> Self {
        Self::default()
    }

    fn _bind(&self, program: Bound<'_, Compiled>, name: &str) -> Result<()> {
        let (py, compiled) = (program.py(), program.get());
        let Some(index) = compiled.exports.entries.iter().position(|entry| entry.name == name) else {
            raise!(PyKeyError, "{name}")
        };
        let export = &compiled.exports.entries[index];
        let params = export.params.iter().map(|param| Form::new(py, compiled, param.ty)).collect();
        let result = Form::new(py, compiled, export.result);
        let given = result.leaves.iter().enumerate().filter(|(at, _)| !export.omitted_outputs.contains(at));
        let outputs = given.map(|(_, ty)| ty.elem.into()).collect();
        _ = self.0.set(Target { program: program.unbind(), index, params, result, outputs, pace: Default::default() });
        Ok(())
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        if this.get().0.get().is_none() {
            this.call_method0(intern!(this.py(), "_compile"))?;
        }
        contain(|| this.get().0.get().expect("the entry point is bound").call(args, kwargs))
    }
}

impl Target {
    fn call<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> Result<Bound<'py, PyAny>> {
        let (py, program) = (args.py(), self.program.get());
        let export = &program.exports.entries[self.index];
        let arranged;
        let args = if kwargs.is_some() || args.len() != self.params.len() {
            arranged = arrange(export, args, kwargs)?;
            &arranged
        } else {
            args
        };
        let mut leaves = Leaves::new();
        for ((param, form), value) in export.params.iter().zip(&self.params).zip(args.iter_borrowed()) {
            let mut reader = Reader { leaves: &mut leaves, is_consumed: param.is_consumed, is_donated: false };
            reader.read(form, &value, &Place::Parameter { entry: &export.name, name: &param.name })?;
        }
        export.omitted_inputs.iter().rev().for_each(|&at| drop(leaves.remove(at)));
        let outcome = match &program.code {
            Code::Cpu(code) => code.call(py, self.index, &mut leaves, &self.outputs, &self.pace)?,
            Code::Gpu(code) => gpu::call(py, code, &export.name, leaves)?,
        };
        let mut results = outcome.map_err(|error| exception(&export.name, error))?;
        export.omitted_outputs.iter().for_each(|&at| results.insert(at, py.None().into_bound(py)));
        Ok(results::assemble(py, &self.result, &results)?)
    }
}

/// An argument for each parameter, in order.
#[cold]
fn arrange<'py>(
    export: &Export,
    args: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> Result<Bound<'py, PyTuple>> {
    let names: Vec<_> = export.params.iter().map(|param| param.name.as_str()).collect();
    let entry = format!("{}({})", export.name, names.join(", "));
    if args.len() > names.len() {
        let plural = if names.len() == 1 { "" } else { "s" };
        raise!(PyTypeError, "{entry} takes {} argument{plural}, but is given {}", names.len(), args.len());
    }
    let mut values: Vec<_> = args.iter().map(Some).collect();
    values.resize(names.len(), None);
    for (key, value) in kwargs.into_iter().flatten() {
        let key = key.to_string();
        match names.iter().position(|&name| name == key).map(|at| values[at].replace(value)) {
            None => raise!(PyTypeError, "{entry} has no parameter `{key}`"),
            Some(Some(_)) => raise!(PyTypeError, "{entry} is given `{key}` twice"),
            Some(None) => {}
        }
    }
    if let Some(at) = values.iter().position(Option::is_none) {
        raise!(PyTypeError, "{entry} is missing its argument `{}`", names[at]);
    }
    Ok(PyTuple::new(args.py(), values)?)
}

/// Wrong sizes are found by the entry point's own code, but are the caller's fault.
#[cold]
fn exception(entry: &str, error: raido::Error) -> Raised {
    let raido::Error::Failed { message, .. } = &error else { return error.into() };
    match message.strip_prefix(WRONG_SIZES) {
        Some(detail) => PyValueError::new_err(format!("{entry}() is given sizes that do not fit. {detail}")).into(),
        None if message.starts_with("Out of memory") => PyMemoryError::new_err(message.clone()).into(),
        None => error.into(),
    }
}
