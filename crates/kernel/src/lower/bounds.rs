//! Subscripts, and where each is checked.
//!
//! A subscript that is a polynomial in loop indices and arguments has a least and a greatest value, which
//! are known before anything runs. If it is an index plus an offset, or fixed, the call is refused where
//! those are out of bounds. If it is any other, they choose between the kernel without its check and a
//! careful version. The rest, and whatever the block guards by comparing indices, is checked where it stands.

use std::collections::BTreeSet;
use std::rc::Rc;

use raido_ir::{Operand, Piece, Prim, ScalarType, Var};

use super::memory::{Array, Cell, Home, Safety};
use super::state::Binding;
use super::value::Value;
use super::{Event, Lowering, Role, message};
use crate::code::{FALSE, Poly, TRUE};
use crate::error::refuse;
use crate::syntax::{Expr, Kind};
use crate::{Entry, ErrorClass, Place, Result};

/// Below this size, a polynomial's value has not wrapped.
const LARGEST: f64 = (1u64 << 62) as f64;

/// The values that a loop's index takes.
#[derive(Clone)]
pub(super) struct Counter {
    pub low: Poly,
    pub high: Poly,
}

#[derive(Clone, Copy)]
pub(super) struct Subscript {
    pub value: Value,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// The host has promised that it is in bounds.
    Trusted,
    /// Written in captures and literals, perhaps added to one index.
    Direct,
    Computed,
}

impl Subscript {
    pub fn trusted(index: Operand) -> Self {
        Self { value: Value::integer(index), form: Form::Trusted }
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn subscripts(&mut self, array: &Array, arguments: &'a [Expr], place: Place) -> Result<Vec<Subscript>> {
        let (name, rank) = (&array.name, array.extents.len());
        let is_walked = array.home == Home::Captured && matches!(self.frame.callee.role, Role::Kernel);
        if arguments.is_empty() {
            return match self.current_cell.clone().filter(|_| is_walked) {
                _ if array.is_scalar => Ok(vec![Subscript::trusted(Operand::index(0))]),
                Some(cell) if cell.len() == rank => Ok(cell.into_iter().map(Subscript::trusted).collect()),
                Some(_) => refuse!(place, "`{name}` has rank {rank}, which is not the loop's"),
                None if array.home == Home::Pointer => refuse!(place, "`{name}` is a pointer; index it"),
                None => refuse!(place, "`{name}` is an array; index it"),
            };
        }
        if is_walked && !array.is_scalar && matches!(self.signature.entry, Entry::Each { .. } | Entry::Map { .. }) {
            refuse!(place, "`{name}` is the current cell here, and takes no subscript: `jit_for` names indices");
        }
        if arguments.len() != rank {
            let indices = if arguments.len() == 1 { "index" } else { "indices" };
            refuse!(place, "`{name}` has rank {rank}, but is indexed with {} {indices}", arguments.len());
        }
        let subscript = |argument: &'a Expr| {
            let form = if self.is_direct(argument) { Form::Direct } else { Form::Computed };
            Ok(Subscript { value: self.integer(argument, "a subscript")?, form })
        };
        arguments.iter().map(subscript).collect()
    }

    fn is_direct(&self, subscript: &Expr) -> bool {
        let is_fixed =
            |expr: &Expr| expr.is_arithmetic_over(&|name| !self.state.locals.contains_key(&self.local(name)));
        match (&subscript.kind, &subscript.children()[..]) {
            _ if is_fixed(subscript) => true,
            (&Kind::Name(name), _) => matches!(self.state.locals.get(&self.local(name)), Some(Binding::Index(_))),
            (Kind::Method(_, sign, _), &[left, right]) if is_fixed(right) => {
                (sign == "+" || sign == "-") && self.is_direct(left)
            }
            (Kind::Method(_, sign, _), &[left, right]) => sign == "+" && is_fixed(left) && self.is_direct(right),
            _ => false,
        }
    }

    /// The cell at some subscripts, which are checked.
    pub(super) fn locate(&mut self, array: &Rc<Array>, subscripts: &[Subscript], place: Place) -> Cell {
        let masked = subscripts.iter().fold(FALSE, |masked, subscript| self.code.or(masked, subscript.value.masked));
        let indices = subscripts.iter().map(|subscript| subscript.value.re).collect();
        let mut cell = Cell { array: array.clone(), subscripts: indices, masked, is_inside: TRUE, safety: Some(0) };
        for (axis, &subscript) in subscripts.iter().enumerate() {
            let index = subscript.value.re;
            let extent = array.extents[axis];
            let name = &array.name;
            let is_walked = self.is_walked(array, subscript);
            let safety = self.prove(array, axis, subscript, is_walked, place);
            cell.safety = cell.safety.zip(safety).map(|(a, b)| a.max(b));
            if safety.is_none() && !self.is_covered(array, index, extent) {
                let is_inside = self.is_inside(index, extent);
                let class = if is_walked { ErrorClass::Unsupported } else { ErrorClass::Index };
                let message =
                    message!["index ", index, " is out of range for axis {axis} of `{name}`, whose extent is ", extent];
                self.check(is_inside, masked, class, message, place);
                if self.code.or(masked, self.doubt) != FALSE {
                    cell.is_inside = self.code.and(cell.is_inside, is_inside);
                } else if self.code.level(extent) == 0 && self.is_mutable(array) {
                    self.state.checked.insert(index, extent);
                }
            }
        }
        cell
    }

    /// Whether a subscript has passed a check already, for an array that is taken to be no longer than this one.
    ///
    /// That serves scatters into several arrays by one key, which the careful version runs no slower.
    fn is_covered(&mut self, array: &Array, index: Operand, extent: Operand) -> bool {
        let Some(&checked) = self.state.checked.get(&index) else { return false };
        let is_longer = self.code.le(checked, extent);
        let may_assume = self.spans.is_some() && !self.is_careful && self.code.level(extent) == 0;
        let is_covered = is_longer == TRUE || (may_assume && is_longer != FALSE && self.is_mutable(array));
        if is_covered {
            self.events.push(Event::Assumption(is_longer));
        }
        is_covered
    }

    /// One unsigned comparison does for data. The back end settles those of indices by their signed forms.
    fn is_inside(&mut self, index: Operand, extent: Operand) -> Operand {
        let follows_index = |atom: Var| {
            let is_edge = matches!(
                self.code.definition(atom.into()),
                Some((Prim::Mod | Prim::Min | Prim::Max | Prim::Select, _))
            );
            is_edge || self.counters.contains_key(&atom)
        };
        if self.code.range(index).low >= 0 || self.code.poly(index).atoms().any(follows_index) {
            return self.code.is_within(index, extent);
        }
        let (ty, index, extent) = match self.code.in_32_bits(index) {
            Some(narrow) => (ScalarType::U32, narrow, self.code.min(extent, Operand::index(1 << 31))),
            None => (ScalarType::U64, index, extent),
        };
        let [index, extent] = [index, extent].map(|operand| self.code.convert(operand, ty));
        self.code.lt(index, extent)
    }

    /// Whether a subscript is fixed, or an index plus an offset, in an array whose extent the call knows.
    fn is_walked(&self, array: &Array, subscript: Subscript) -> bool {
        let is_settled = |end: &Poly| match array.home {
            Home::Local => end.as_constant().is_some(),
            _ => end.atoms().all(|atom| self.code.level(atom) == 0 || self.counters.contains_key(&atom)),
        };
        let has_known_range = |atom: Var| match self.counters.get(&atom) {
            Some(counter) => is_settled(&counter.low) && is_settled(&counter.high),
            None => self.code.level(atom) == 0,
        };
        let has_known_extent = match array.home {
            Home::Local => array.extents.iter().all(|extent| extent.as_const().is_some()),
            home => home == Home::Captured,
        };
        subscript.form == Form::Direct
            && has_known_extent
            && self.code.poly(subscript.value.re).atoms().all(has_known_range)
    }

    /// Sees to it before anything runs that a subscript is in bounds, if that can be done.
    fn prove(&mut self, array: &Array, axis: usize, subscript: Subscript, is_walked: bool, place: Place) -> Safety {
        let (index, extent) = (subscript.value.re, array.extents[axis]);
        let poly = self.code.poly(index);
        let indices: BTreeSet<Var> = poly.atoms().filter(|atom| self.counters.contains_key(atom)).collect();
        if subscript.form == Form::Trusted || self.code.is_within(index, extent) == TRUE {
            return Some(if index.as_const().is_some() && extent.as_const().is_some() {
                0
            } else {
                self.running.len()
            });
        }
        if self.spans.is_none() || self.code.level(extent) > 0 {
            return None;
        }
        let is_compared = self.compared.iter().any(|compared| compared.is_subset(&indices));
        let is_bare = indices.first().is_some_and(|&index| poly == Poly::atom(index));
        let is_required = is_walked && !is_compared;
        if !is_required && (self.is_careful || (is_compared && !is_bare)) {
            return None;
        }
        let ([low, high], is_exact) = self.extremes(&poly)?;
        let ends = [self.code.le(Operand::index(0), low), self.code.lt(high, extent), is_exact];
        let fits = ends.into_iter().fold(TRUE, |all, condition| self.code.and(all, condition));
        let holds = self.or_idle(fits);
        if is_required {
            let mut message = vec![Piece::Text(format!("`{}` is indexed ", array.name))];
            message.extend(match indices.is_empty() {
                true => message!["at position ", low],
                false => message!["from ", low, " to ", high],
            });
            message.extend(message![" on axis {axis}, which has an extent of ", extent]);
            self.require(holds, message, place);
        } else if fits == FALSE {
            return None;
        } else {
            self.events.push(Event::Assumption(holds));
        }
        Some(self.running.len())
    }

    /// Whether a condition holds, or else the code here never runs.
    pub(super) fn or_idle(&mut self, condition: Operand) -> Operand {
        let runs = self.running.clone().into_iter().fold(TRUE, |all, runs| self.code.and(all, runs));
        let is_idle = self.code.not(runs);
        self.code.or(condition, is_idle)
    }

    /// The least and greatest value of a polynomial as values of the arguments, and whether nothing wraps.
    pub(super) fn extremes(&mut self, poly: &Poly) -> Option<([Operand; 2], Operand)> {
        let ends = self.bounds(poly, 1)?.map(|end| self.code.evaluate(&end));
        let size = self.magnitude(poly);
        let is_settled = poly.atoms().all(|atom| !self.counters.contains_key(&atom));
        Some((ends, if is_settled { TRUE } else { self.code.lt(size, LARGEST.into()) }))
    }

    /// An `f64` that the size of a bounded polynomial, and of the ends of its indices, cannot exceed.
    fn magnitude(&mut self, poly: &Poly) -> Operand {
        let mut sum = Operand::from(0.0);
        for (atoms, coefficient) in poly.terms() {
            let mut product = Operand::from((coefficient as f64).abs());
            for &atom in atoms {
                let size = match self.counters.get(&atom).cloned() {
                    Some(Counter { low, high }) => {
                        let (low, high) = (self.magnitude(&low), self.magnitude(&high));
                        self.code.max(low, high)
                    }
                    None => {
                        let value = self.code.convert(atom.into(), ScalarType::F64);
                        self.code.prim(Prim::Abs, &[value])
                    }
                };
                product = self.code.mul(product, size);
            }
            sum = self.code.add(sum, product);
        }
        sum
    }

    /// The least and greatest value of a polynomial over all indices at `level` or deeper.
    pub(super) fn bounds(&mut self, poly: &Poly, level: usize) -> Option<[Poly; 2]> {
        Some([self.bound(poly.clone(), level, false)?, self.bound(poly.clone(), level, true)?])
    }

    pub(super) fn bound(&mut self, mut poly: Poly, level: usize, is_high: bool) -> Option<Poly> {
        while let Some(index) = poly.atoms().max_by_key(|&atom| self.code.level(atom)) {
            if self.code.level(index) < level {
                break;
            }
            let Counter { low, high } = self.counters.get(&index)?.clone();
            let (slope, rest) = poly.split(index)?;
            if self.code.poly_level(&slope) >= level {
                return None;
            }
            let slope = self.code.evaluate(&slope);
            let zero = Operand::index(0);
            let [rising, falling] =
                [self.code.max(slope, zero), self.code.min(slope, zero)].map(|part| self.code.poly(part));
            let (if_rising, if_falling) = if is_high { (high, low) } else { (low, high) };
            poly = &(&(&rising * &if_rising) + &(&falling * &if_falling)) + &rest;
            if !poly.is_small() {
                return None;
            }
        }
        Some(poly)
    }
}
