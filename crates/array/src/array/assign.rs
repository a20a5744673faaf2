//! Assignment: writing an expression's cells through a view.

use super::{Array, Writing};
use crate::elementwise::convert;
use crate::error::refuse;
use crate::layout::check_stretches;
use crate::{Expr, Result, plan, view};

impl Array {
    /// Writes `source`, converted to this array's type and broadcast to its shape.
    ///
    /// A masked source cell masks its target, and any other unmasks it. A source that overlaps the target
    /// is read as it was before the assignment. Where a view shows one stored cell twice, the later value
    /// stays. After an error nothing has changed.
    pub fn assign(&self, source: impl Into<Expr>) -> Result<()> {
        self.check_writable()?;
        let mut source = source.into().0?;
        let surplus = source.rank().saturating_sub(self.rank());
        if surplus > 0 && source.shape[..surplus].iter().all(|&extent| extent == 1) {
            source = view::reshape(&source, &source.shape[surplus..])?;
        }
        check_stretches(&source.shape, self.shape())?;
        if source.dtype.is_complex() && !self.dtype().is_complex() {
            refuse!(Type, "cannot assign {} to {}: take its real part first", source.dtype, self.dtype());
        }
        let source = convert(source, self.dtype())?;
        if !source.can_fail && plan::assign(self, &source)? {
            return Ok(());
        }
        plan::assign(self, &plan::evaluate(&source)?.term).map(drop)
    }

    /// Assigns the expression that `change` makes of this array. Cell-by-cell changes need no temporary.
    pub fn update<E: Into<Expr>>(&self, change: impl FnOnce(Expr) -> E) -> Result<()> {
        self.assign(change(self.lazy()))
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.writing == Writing::ReadOnly {
            refuse!(ReadOnly, "the array of shape {:?} is read-only: write to a copy of it", self.shape());
        }
        Ok(())
    }
}
