//! Evaluates a recording over arrays once, through the plans that serve any expression.
//!
//! Those are compiled for all sizes, and give the bits that a [`Function`](super::Function) gives. They share no pass
//! over rows, so a function is the quicker for a shape that recurs.

use super::{Recorder, id};
use crate::array::Writing;
use crate::graph::{Kind, Term};
use crate::{Array, Expr, Result, plan};

impl Recorder {
    /// A recorder whose expressions read arrays rather than parameters, for [`Self::evaluate`].
    pub fn direct() -> Self {
        Self { is_direct: true, ..Self::default() }
    }

    /// Makes the library calls that the results of a [direct](Self::direct) recording wait for, and computes them.
    pub fn evaluate(&self, results: &[Expr]) -> Result<Vec<Array>> {
        let results = super::terms(results)?;
        if !self.calls.is_empty() {
            for call in self.postorder(&results).into_iter().filter_map(|term| self.calls.get(&id(term))) {
                let Some(cells) = &call.cells else { continue };
                let operands = call.operands.iter().map(stored).collect::<Result<Vec<_>>>()?;
                cells.assign(call.library.apply(&operands)?)?;
            }
        }
        match &results[..] {
            [] => Ok(Vec::new()),
            [only] => Ok(vec![plan::evaluate(only)?]),
            several => plan::evaluate_all(several),
        }
    }
}

fn stored(term: &Term) -> Result<Array> {
    match term.kind {
        Kind::Stored(..) => Ok(Array { term: term.clone(), writing: Writing::ReadOnly }),
        _ => plan::evaluate(term),
    }
}
