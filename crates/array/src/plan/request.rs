//! The three things that a plan can be asked to do.

use smallvec::SmallVec;

use super::describe::Description;
use super::key::Action;
use crate::array::Writing;
use crate::error::refuse;
use crate::graph::Term;
use crate::kernel::Kernel;
use crate::storage::Root;
use crate::{Array, DType, Result};

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Evaluate(&'a [Term]),
    /// The source cannot fail.
    Assign {
        target: &'a Array,
        source: &'a Term,
    },
    Kernel {
        kernel: &'static Kernel,
        setting: u64,
        operands: &'a [&'a Term],
        words: &'a [i64],
    },
}

impl<'a> Request<'a> {
    /// The root that it writes.
    #[inline]
    pub fn target(self) -> Option<&'a Root> {
        if let Self::Assign { target, .. } = self { Some(target.root()) } else { None }
    }

    pub fn describe(self, description: &mut Description<'a>) -> Result<()> {
        let mut steps = SmallVec::<[u32; 4]>::new();
        let (action, words) = match self {
            Self::Evaluate(terms) => {
                for term in terms {
                    term.check_untraced()?;
                    if term.size().checked_mul(term.dtype.bytes()).is_none_or(|bytes| bytes > isize::MAX as usize) {
                        refuse!(Memory, "the size of shape {:?} in {} overflows", term.shape, term.dtype);
                    }
                    steps.push(description.result(term)?);
                }
                (Action::Return, &[][..])
            }
            Self::Assign { target, source } => {
                source.check_untraced()?;
                steps.push(description.assignment(target.root(), &target.term, source)?);
                (Action::Assign { in_order: target.writing == Writing::Repeating }, &[][..])
            }
            Self::Kernel { kernel, setting, operands, words } => {
                for operand in operands {
                    operand.check_untraced()?;
                    steps.push(description.operand(operand)?);
                }
                (Action::Kernel { kernel, setting }, words)
            }
        };
        description.push(action, DType::Bool, &steps, words);
        Ok(())
    }
}
