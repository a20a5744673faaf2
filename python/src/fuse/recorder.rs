//! The engine's recorder and the functions that it finishes, for the tracer.

use std::sync::Arc;

use pyo3::prelude::*;
use raido::Expr;
use raido::array::{self, device_named};

use super::names::{dtype_of, operation};
use super::tape::{Action, Recipe, Tape};
use super::term::{Term, Terms, borrowed, expressions, sources};
use crate::error::{Result, contain};

#[pyclass(module = "raido._native")]
#[derive(Default)]
pub struct Recorder {
    graph: array::Recorder,
    tape: Tape,
}

impl Recorder {
    fn record(
        &mut self,
        operands: &[&Term],
        step: impl Fn(&mut array::Recorder, &[Expr]) -> array::Result<Expr> + Send + Sync + 'static,
    ) -> Result<Term> {
        Term::recorded(&mut self.graph, &self.tape, operands, step)
    }

    /// The same for a step that makes several terms, and a finding which the tape checks again.
    fn record_several<T: PartialEq + Clone + Send + Sync + 'static>(
        &mut self,
        operands: &[&Term],
        step: impl Fn(&mut array::Recorder, &[Expr]) -> array::Result<(Vec<Expr>, T)> + Send + Sync + 'static,
    ) -> Result<(Vec<Term>, T)> {
        let outcome = contain(|| Ok(step(&mut self.graph, &expressions(operands))?));
        let (made, finding) = outcome.inspect_err(|_| self.tape.abandon())?;
        let expected = finding.clone();
        let action: Action = Box::new(move |graph, operands, values| {
            let (made, finding) = step(graph, operands).ok()?;
            (finding == expected).then(|| values.extend(made))
        });
        let numbers = self.tape.apply(action, sources(operands), made.len())..;
        Ok((numbers.zip(made).map(|(number, term)| Term::on_tape(term, &self.tape, number)).collect(), finding))
    }
}

#[pymethods]
impl Recorder {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Its strides are in cells.
    fn parameter(&mut self, dtype: &Bound<'_, PyAny>, shape: Vec<usize>, strides: Vec<i64>) -> Result<Term> {
        let parameter = self.graph.parameter(dtype_of(dtype)?, &shape, &strides)?;
        Ok(Term::on_tape(parameter, &self.tape, self.tape.parameter()))
    }

    fn parameters_of(&self, term: &Term) -> Result<Vec<usize>> {
        Ok(self.graph.parameters_of(&term.expression)?)
    }

    /// Terms that read column-major arrays in order, and whether each is the transpose of its result.
    fn by_columns(&mut self, results: Terms) -> Result<(Vec<Term>, Vec<bool>)> {
        self.record_several(&borrowed(&results), |graph, results| Ok(graph.by_columns(results)?.into_iter().unzip()))
    }

    fn shortened(&mut self, long: &Term) -> Result<Term> {
        self.record(&[long], |graph, long| Ok(graph.shortened(long[0].clone())))
    }

    fn apply(&mut self, name: &str, operands: Terms) -> Result<Term> {
        let operation = operation(name)?;
        self.record(&borrowed(&operands), move |graph, operands| {
            Ok(graph.shortened(Expr::apply(operation, operands.iter().cloned())))
        })
    }

    fn matmul(&mut self, left: &Term, right: &Term) -> Result<Term> {
        self.record(&[left, right], |graph, pair| graph.matmul(&pair[0], &pair[1]))
    }

    fn replaced(&mut self, base: &Term, view: &Term, values: &Term) -> Result<Term> {
        self.record(&[base, view, values], |graph, terms| graph.replaced(&terms[0], &terms[1], &terms[2]))
    }

    fn gradients(&mut self, variables: Terms, result: &Term) -> Result<Vec<Term>> {
        let operands = [vec![result], borrowed(&variables)].concat();
        let (gradients, ()) =
            self.record_several(&operands, |graph, terms| Ok((graph.gradients(&terms[1..], &terms[0])?, ())))?;
        Ok(gradients)
    }

    /// A function for the tracer itself to call. Its result may depend on any shape, to which the trace is then tied.
    fn preview(&self, result: &Term) -> Result<Function> {
        self.tape.abandon();
        let exact = contain(|| Ok(self.graph.finish(&expressions(&[result]), None)?))?;
        Ok(Function { exact: Arc::new(exact), recipe: None })
    }

    fn finish(&self, results: Terms, device: &str) -> Result<Function> {
        let results = borrowed(&results);
        let exact = contain(|| Ok(self.graph.finish(&expressions(&results), device_named(device)?)?))?;
        Ok(Function { exact: Arc::new(exact), recipe: self.tape.finish(sources(&results)).map(Arc::new) })
    }
}

#[pyclass(frozen, module = "raido._native")]
pub struct Function {
    /// For the shapes and strides that were traced.
    pub exact: Arc<array::Function>,
    /// For any others.
    pub recipe: Option<Arc<Recipe>>,
}

#[pymethods]
impl Function {
    fn explain(&self) -> Result<String> {
        contain(|| Ok(self.exact.explain()?))
    }
}
