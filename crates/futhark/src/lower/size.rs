//! Sizes in types, and the operands that they stand for.
//!
//! A size is evaluated only when no value shows it, because it may be costly or mention something
//! that has no value yet. Each size that a function, loop or expression binds is an open [`Slot`],
//! which [`Lowerer::conform`] fills from the first array that has it.

use std::ops::Range;

use raido_ir::{Operand, Prim};
use raido_syntax::Literal;
use raido_types::{Builtin, Exp, ExpKind, Id, Type};

use super::layout::Layout;
use super::scope::{Meaning, Scope};
use super::value::{Leaf, Tree, Value};
use super::{Lowered, Lowerer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Known(Operand),
    Slot(usize),
    /// Each value decides for itself.
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Slot<'p> {
    Written(&'p Exp, Scope),
    /// Waits for an array to fill it, and until then stands for another extent.
    Open(Extent),
    Filled(Operand),
}

/// The slots that may be filled.
pub type Openings = Range<usize>;

impl<'p> Lowerer<'p> {
    pub(super) fn add_slot(&mut self, slot: Slot<'p>) -> Extent {
        self.slots.push(slot);
        Extent::Slot(self.slots.len() - 1)
    }

    /// Binds each of `sizes` to a new open slot.
    pub(super) fn open_sizes(&mut self, sizes: impl IntoIterator<Item = Id>, scope: Scope) -> Openings {
        let first = self.slots.len();
        for id in sizes {
            let slot = self.add_slot(Slot::Open(Extent::Unknown));
            self.scopes.bind(scope, id, Meaning::Size(slot));
        }
        first..self.slots.len()
    }

    /// Binds `sizes`, which occur in `ty`, to the extents that `value` has there.
    pub(super) fn read_sizes(&mut self, sizes: &[Id], ty: &'p Type, value: Value, scope: Scope) -> Lowered<Value> {
        let openings = self.open_sizes(sizes.iter().copied(), scope);
        self.conform(value, ty, scope, &openings)
    }

    /// The extent that `size` stands for, where the sizes in `hidden` are existential.
    pub(super) fn extent(&mut self, size: &'p Exp, scope: Scope, hidden: &[Id]) -> Extent {
        match &size.kind {
            ExpKind::Literal(Literal::Int(value)) => return Extent::Known(Operand::index(*value as i64)),
            ExpKind::Var { id, .. } if hidden.contains(id) => return Extent::Unknown,
            ExpKind::Var { id, .. } => match self.scopes.lookup(scope, *id) {
                Some(Meaning::Size(extent)) => return *extent,
                Some(Meaning::Value(value)) => return Extent::Known(value.operand()),
                _ => {}
            },
            _ if !hidden.is_empty() => {
                let masked = self.scopes.within(scope);
                hidden.iter().for_each(|&id| self.scopes.bind(masked, id, Meaning::Size(Extent::Unknown)));
                return self.add_slot(Slot::Written(size, masked));
            }
            _ => {}
        }
        self.add_slot(Slot::Written(size, scope))
    }

    /// Looks through open and filled slots.
    pub(super) fn resolve(&self, mut extent: Extent) -> Extent {
        while let Extent::Slot(slot) = extent {
            match self.slots[slot] {
                Slot::Written(..) => break,
                Slot::Open(other) => extent = other,
                Slot::Filled(operand) => extent = Extent::Known(operand),
            }
        }
        extent
    }

    /// The value of an extent, if that takes no more than sums and products of what is at hand.
    pub(super) fn peek(&mut self, extent: Extent) -> Lowered<Option<Operand>> {
        match extent {
            Extent::Known(operand) => Ok(Some(operand)),
            Extent::Unknown => Ok(None),
            Extent::Slot(slot) => match self.slots[slot] {
                Slot::Written(size, scope) => self.peek_written(size, scope),
                Slot::Open(other) => self.peek(other),
                Slot::Filled(operand) => Ok(Some(operand)),
            },
        }
    }

    fn peek_written(&mut self, size: &'p Exp, scope: Scope) -> Lowered<Option<Operand>> {
        self.step(size.span)?;
        match &size.kind {
            ExpKind::Literal(Literal::Int(value)) => Ok(Some(Operand::index(*value as i64))),
            ExpKind::NameSize(id, named) if self.scopes.lookup(scope, *id).is_none() => self.peek_written(named, scope),
            ExpKind::Var { id, .. } | ExpKind::NameSize(id, _) => match self.meaning(*id, scope)? {
                Some(Meaning::Size(extent)) => self.peek(extent),
                Some(Meaning::Value(value)) => Ok(Some(value.operand())),
                _ => Ok(None),
            },
            ExpKind::Apply { function, arguments, .. } => {
                let prim = match function.kind {
                    ExpKind::Builtin(Builtin::Add) => Prim::Add,
                    ExpKind::Builtin(Builtin::Subtract) => Prim::Sub,
                    ExpKind::Builtin(Builtin::Multiply) => Prim::Mul,
                    _ => return Ok(None),
                };
                let left = self.peek_written(&arguments[0], scope)?;
                let right = self.peek_written(&arguments[1], scope)?;
                Ok(left.zip(right).map(|(left, right)| self.code.prim(prim, &[left, right])))
            }
            _ => Ok(None),
        }
    }

    /// Evaluates an extent. It has no value if it is existential or mentions what has none.
    pub(super) fn force(&mut self, extent: Extent) -> Lowered<Option<Operand>> {
        if let Some(operand) = self.peek(extent)? {
            return Ok(Some(operand));
        }
        let Extent::Slot(slot) = self.resolve(extent) else { return Ok(None) };
        let Slot::Written(size, home) = self.slots[slot] else { return Ok(None) };
        let scope = self.scopes.within(home);
        let outer = std::mem::replace(&mut self.undetermined, false);
        let (stmts, value) = self.capture(|this| this.operand(size, scope))?;
        if std::mem::replace(&mut self.undetermined, outer) {
            return Ok(None);
        }
        self.code.append(stmts);
        Ok(Some(value))
    }

    /// Whether [`Self::force`] would give a value. Nothing is emitted.
    pub(super) fn is_determined(&mut self, extent: Extent) -> Lowered<bool> {
        Ok(self.capture(|this| this.force(extent))?.1.is_some())
    }

    /// Fills `openings` from the shape of `value`, and gives it the operands of its type's sizes.
    pub(super) fn conform(&mut self, value: Value, ty: &'p Type, scope: Scope, openings: &Openings) -> Lowered<Value> {
        if !value.has_arrays() {
            return Ok(value);
        }
        let layout = self.layout(ty, scope);
        self.fill(&value, &layout, openings);
        self.relabel(&value, &layout)
    }

    pub(super) fn fill(&mut self, value: &Value, layout: &Layout, openings: &Openings) {
        for (leaf, place) in value.leaves().into_iter().zip(layout.leaves()) {
            for (&operand, &extent) in leaf.shape.iter().zip(&place.shape) {
                if let Extent::Slot(slot) = extent
                    && openings.contains(&slot)
                    && matches!(self.slots[slot], Slot::Open(_))
                {
                    self.slots[slot] = Slot::Filled(operand);
                }
            }
        }
    }

    /// Replaces each extent of `value` by the operand of the size that `layout` gives it, if one is at hand.
    pub(super) fn relabel(&mut self, value: &Value, layout: &Layout) -> Lowered<Value> {
        match (value, layout) {
            (Tree::Leaf(leaf), Tree::Leaf(place)) => {
                let mut shape = leaf.shape.clone();
                for (operand, &extent) in shape.iter_mut().zip(&place.shape) {
                    if operand.as_var().is_some()
                        && let Some(size) = self.peek(extent)?
                    {
                        self.code.assume_natural(size);
                        *operand = size;
                    }
                }
                Ok(Tree::Leaf(Leaf { operand: leaf.operand, shape }))
            }
            (Tree::Record(fields), Tree::Record(places)) => {
                let fields = fields.iter().zip(places.iter()).map(|(field, place)| self.relabel(field, place));
                Ok(Tree::Record(fields.collect::<Lowered<_>>()?))
            }
            // The type of an absent payload may have a size that no array can have, such as -1.
            (Tree::Sum(parts), Tree::Sum(places)) => {
                let tag = self.relabel(&parts[0], &places[0])?;
                Ok(value.with_parts(std::iter::once(tag).chain(parts[1..].iter().cloned())))
            }
            _ => Ok(value.clone()),
        }
    }
}
