//! Formulas that a host knows by name, and repeats on small arrays without building them again.
//!
//! The name and the operands' sketches stand in for the sketch of the whole graph, and lead to the same shortcut.

use std::slice::from_ref;
use std::sync::Arc;

use smallvec::SmallVec;

use super::describe::Description;
use super::local::Local;
use super::request::Request;
use super::shortcut::Origin;
use super::sketch::{Sketch, Sketcher};
use crate::array::Writing;
use crate::graph::{Kind, Node, Term};
use crate::layout::{Shape, copied};
use crate::storage::Root;
use crate::{Array, DType, Expr, Result, Value, device};

/// With more cells than this in an operand or the result, building the formula is a small part of the cost.
const MOST_CELLS: usize = 1024;

/// A formula on some arrays and numbers.
///
/// The name has to decide the expression, together with the operands' types, shapes and strides, and whether they
/// have masks. In particular the expression must not depend on what their cells hold, nor on the numbers.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Named<'a> {
    pub name: &'a [u64],
    pub operands: &'a [&'a Array],
    pub numbers: &'a [(Value, DType)],
}

/// The result of a [`Named`] formula.
#[doc(hidden)]
pub struct Repeated {
    root: Root,
    shape: Shape,
}

impl Repeated {
    /// Its cell, if it has no axes.
    #[inline]
    pub fn cell(&self) -> Option<Value> {
        // SAFETY: the root has one cell, and nothing else can reach it.
        self.shape.is_empty().then(|| unsafe { self.root.read(0) })
    }
}

impl From<Repeated> for Array {
    #[inline]
    fn from(Repeated { root, shape }: Repeated) -> Self {
        Self::of_root(root, shape)
    }
}

/// Evaluates one of the engine's own formulas of one operand, which is known by its address and two settings.
pub(crate) fn evaluate_named(
    formula: fn(Term, [u64; 2]) -> Result<Term>,
    operand: Term,
    settings: [u64; 2],
) -> Result<Array> {
    if !matches!(operand.kind, Kind::Stored(..)) {
        return Expr(formula(operand, settings)).eval();
    }
    let operand = Array { term: operand, writing: Writing::ReadOnly };
    let name = [formula as usize as u64, settings[0], settings[1]];
    let named = Named { name: &name, operands: &[&operand], numbers: &[] };
    if let Some(result) = named.repeat()? {
        return Ok(result.into());
    }
    let formula = Expr(formula(operand.term.clone(), settings));
    named.remember(&formula, &[])?;
    formula.eval()
}

impl<'a> Named<'a> {
    /// Evaluates the expression that this thread has lately remembered for this name and such operands, if any.
    #[inline]
    pub fn repeat(self) -> Result<Option<Repeated>> {
        let mut repeated = None;
        if self.is_small() {
            Local::with(|local, tier| {
                let mut sketcher = Sketcher::new(&mut local.sketch);
                let found = sketcher.named(self).and_then(|()| local.shortcuts.find(sketcher.sketch));
                let Some(shortcut) = found else { return Ok(()) };
                let take = |root, _: &[i64]| repeated = Some(Repeated { root, shape: copied(&shortcut.shape) });
                // SAFETY: these are the words and the guarded roots that describing the formula would give.
                unsafe { shortcut.plan.call(&mut local.context, tier, &sketcher.sketch.spans, None, take) }
            })?;
        }
        Ok(repeated)
    }

    /// Lets [`Self::repeat`] evaluate `formula` from now on, unless that reads other arrays than the operands.
    /// `scalars` are the expressions by which it reads the numbers, one for each.
    pub fn remember(self, formula: &'a Expr, scalars: &[Expr]) -> Result<()> {
        let term = formula.term()?;
        if !self.is_small() || term.size() > MOST_CELLS {
            return Ok(());
        }
        Local::with(|local, _| {
            let mut sketcher = Sketcher::new(&mut local.sketch);
            let Some(()) = sketcher.named(self) else { return Ok(()) };
            let mut first_value = 0;
            for (scalar, (_, dtype)) in scalars.iter().zip(self.numbers) {
                sketcher.sketch.nodes.push((Arc::as_ptr(scalar.term()?), first_value));
                first_value += dtype.parts() as u32;
            }
            let mut description = Description::default();
            description.roots.extend(sketcher.roots());
            Request::Evaluate(from_ref(term)).describe(&mut description)?;
            let origins = description.leaves.iter().map(|&(leaf, _)| self.origin(leaf, sketcher.sketch));
            let Some(origins) = origins.collect::<Option<SmallVec<[_; 8]>>>() else { return Ok(()) };
            description.class_roots();
            let plan = local.recent.plan(&description.key)?;
            local.shortcuts.learn(sketcher.sketch, &description, origins.into_iter(), plan, copied(&term.shape));
            Ok(())
        })
    }

    #[inline]
    fn is_small(self) -> bool {
        let is_small = |operand: &&Array| operand.strides().is_some() && (1..=MOST_CELLS).contains(&operand.len());
        self.operands.iter().all(is_small) && !device::are_in_use()
    }

    /// A view that the formula has made moves with its operand, and its own constants never change. The outer `None`
    /// is for cells that belong to no operand, or perhaps to several.
    fn origin(self, leaf: &Node, sketch: &Sketch) -> Option<Option<Origin>> {
        let (Kind::Stored(root, layout), None) = (&leaf.kind, sketch.first_value(leaf)) else {
            return Some(sketch.first_value(leaf).map(|value| (value, 0)));
        };
        let mut owners = self.operands.iter().filter(|operand| std::ptr::eq(operand.root(), &**root));
        let owner = owners.next().filter(|_| owners.next().is_none())?;
        let value = sketch.first_value(&owner.term)?;
        Some(Some((value, layout.offset - sketch.values[value as usize])))
    }
}
