//! Assignment: writing an expression's cells through a view.

use super::{Array, Writing};
use crate::elementwise::convert;
use crate::error::refuse;
use crate::graph::Term;
use crate::layout::check_stretches;
use crate::plan::Repetition;
use crate::{Expr, Result, plan, view};

impl Array {
    /// Writes `source`, converted to this array's type and broadcast to its shape.
    ///
    /// A masked source cell masks its target, and any other unmasks it. A source that overlaps the target
    /// is read as it was before the assignment. Where a view shows one stored cell twice, the later value
    /// stays. After an error nothing has changed.
    pub fn assign(&self, source: impl Into<Expr>) -> Result<()> {
        self.write(&self.fitted(source.into())?)
    }

    /// Assigns the expression that `change` makes of this array. Cell-by-cell changes need no temporary.
    pub fn update<E: Into<Expr>>(&self, change: impl FnOnce(Expr) -> E) -> Result<()> {
        self.assign(change(self.lazy()))
    }

    /// A source in this array's type, if it can be assigned to it.
    #[inline]
    fn fitted(&self, source: Expr) -> Result<Term> {
        self.check_writable()?;
        let mut source = source.0?;
        let surplus = source.rank().saturating_sub(self.rank());
        if surplus > 0 && source.shape[..surplus].iter().all(|&extent| extent == 1) {
            source = view::reshape(&source, &source.shape[surplus..])?;
        }
        check_stretches(&source.shape, self.shape())?;
        if source.dtype.is_complex() && !self.dtype().is_complex() {
            refuse!(Type, "cannot assign {} to {}: take its real part first", source.dtype, self.dtype());
        }
        convert(source, self.dtype())
    }

    #[inline]
    fn write(&self, fitted: &Term) -> Result<()> {
        if !fitted.can_fail && plan::assign(self, fitted)? {
            return Ok(());
        }
        plan::assign(self, &plan::evaluate(fitted)?.term).map(drop)
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.writing == Writing::ReadOnly {
            refuse!(ReadOnly, "the array of shape {:?} is read-only: write to a copy of it", self.shape());
        }
        Ok(())
    }
}

/// Makes the assignments in order, `times` times over, as a loop around [`Array::assign`] would.
///
/// The expressions are built and planned once, which is most of the cost of a step on a small array. Types and shapes
/// are checked before anything is written. If a later step fails, those before it stay.
///
/// ```
/// use raido_array::{Array, assign_repeatedly};
///
/// let (position, velocity) = (Array::from([0.0, 1.0]), Array::from([1.0, 0.0]));
/// assign_repeatedly(2, [(&velocity, &velocity - 0.5 * &position), (&position, &position + 0.5 * &velocity)])?;
/// assert_eq!(position.to_vec::<f64>()?, [0.875, 0.3125]);
/// # Ok::<(), raido_array::Error>(())
/// ```
pub fn assign_repeatedly<'a>(times: usize, assignments: impl IntoIterator<Item = (&'a Array, Expr)>) -> Result<()> {
    let fit = |(target, source): (&Array, Expr)| Ok((target.clone(), target.fitted(source)?));
    let mut steps: Vec<(Array, Term)> = assignments.into_iter().map(fit).collect::<Result<_>>()?;
    steps.retain(|(target, _)| !target.is_empty());
    let (mut left, mut is_suited) = (if steps.is_empty() { 0 } else { times }, true);
    while left > 0 {
        match if is_suited { plan::repeat(left, &steps)? } else { Repetition::Unsuited } {
            Repetition::Done => break,
            Repetition::Overlap(at) => {
                let source = &mut steps[at].1;
                let between = Array::zeros(source.dtype, &source.shape)?;
                let source = std::mem::replace(source, between.term.clone());
                steps.insert(at, (between, source));
                continue;
            }
            Repetition::NewMask => {}
            Repetition::Unsuited => is_suited = false,
        }
        steps.iter().try_for_each(|(target, source)| target.write(source))?;
        left -= 1;
    }
    Ok(())
}
