//! Repeats a method on small arrays without reading its arguments or building its expression again.
//!
//! A method that has a [`Memo`] tries [`Memo::repeat`] first. Failing that it goes the general way, and tells the
//! memo what it evaluates. That expression must not depend on what the operands' cells hold.

use magnus::r_hash::ForEach;
use magnus::rb_sys::AsRawValue;
use magnus::{RHash, Value};
use raido::array::{Named, Repeated};
use raido::{Array, Expr};

use crate::{Call, Content, Number, Object, Result, number, run};

const MOST_TOKENS: usize = 12;
const MOST_OPERANDS: usize = 3;
/// Axes and exponents are this small. Other numbers change too often to be part of a name.
const LARGEST_INTEGER: u64 = 16;

/// What decides a call's expression: the method, its arrays, and its other arguments.
pub struct Memo {
    name: [u64; MOST_TOKENS],
    tokens: usize,
    /// None at all, if the call cannot be repeated.
    operands: [Option<Object>; MOST_OPERANDS],
}

impl Memo {
    /// `part` tells a method's expressions apart, and stands for a receiver that is no array.
    #[inline(always)]
    pub fn of(call: Call, part: u64) -> Self {
        let mut memo = Self { name: [0; MOST_TOKENS], tokens: 2, operands: [None; MOST_OPERANDS] };
        memo.name[..2].copy_from_slice(&[call.method as u64, part]);
        let is_named = Object::of(call.receiver).is_none_or(|receiver| memo.add_operand(receiver).is_some())
            && call.args.iter().all(|&argument| memo.add(argument).is_some());
        if !is_named {
            memo.operands[0] = None;
        }
        memo
    }

    /// Declines the call if an operand has one of these flags.
    #[inline(always)]
    pub fn unless_flagged(mut self, flags: u32) -> Self {
        if self.operands.iter().flatten().any(|operand| operand.flags() & flags != 0) {
            self.operands[0] = None;
        }
        self
    }

    /// The result, if the expression for such a call is known.
    #[inline]
    pub fn repeat(&self) -> Result<Option<Repeated>> {
        Ok(self.with_named(|named| named.repeat()).transpose()?.flatten())
    }

    pub fn remember(&self, formula: &Expr) -> Result<()> {
        Ok(self.with_named(|named| named.remember(formula, &[])).unwrap_or(Ok(()))?)
    }

    /// Both steps, for an expression without axes that visits `cost` cells.
    pub fn cell(&self, cost: usize, build: impl FnOnce() -> Result<Expr>) -> Result<Number> {
        if let Some(cell) = self.repeat()?.and_then(|result| result.cell()) {
            return Ok(cell);
        }
        let formula = build()?;
        self.remember(&formula)?;
        run(cost, || formula.value())
    }

    #[inline(always)]
    fn with_named<R>(&self, act: impl FnOnce(Named<'_>) -> R) -> Option<R> {
        let array = |object: Object| {
            // SAFETY: nothing of Ruby's runs while the array is borrowed.
            match unsafe { object.borrow() } {
                // A face may check the value of an operand without axes.
                Content::Array(array) if array.rank() > 0 => Some(array),
                _ => None,
            }
        };
        let (mut arrays, mut count): ([&Array; MOST_OPERANDS], _) = ([array(self.operands[0]?)?; MOST_OPERANDS], 1);
        for &operand in self.operands[1..].iter().flatten() {
            (arrays[count], count) = (array(operand)?, count + 1);
        }
        Some(act(Named { name: &self.name[..self.tokens], operands: &arrays[..count], numbers: &[] }))
    }

    fn add(&mut self, argument: Value) -> Option<()> {
        if let Some(object) = Object::of(argument) {
            return self.add_operand(object);
        }
        let Some(keywords) = RHash::from_value(argument) else { return self.add_immediate(argument) };
        let mut outcome = self.push(u64::MAX - keywords.len() as u64);
        let add_pair = |key, value| {
            outcome = outcome.and_then(|()| self.add_immediate(key)).and_then(|()| self.add_immediate(value));
            Ok(ForEach::Continue)
        };
        keywords.foreach(add_pair).ok().and(outcome)
    }

    #[inline(always)]
    fn add_operand(&mut self, operand: Object) -> Option<()> {
        *self.operands.iter_mut().find(|slot| slot.is_none())? = Some(operand);
        self.push(std::ptr::from_ref(operand.face()).addr() as u64)?;
        self.push(operand.flags().into())
    }

    /// Adds `nil`, a boolean, a Symbol of the source or a small Integer, each of which is its own token.
    fn add_immediate(&mut self, value: Value) -> Option<()> {
        let raw = value.as_raw();
        let is_fixed = match number::fixnum(value) {
            Some(integer) => integer.unsigned_abs() <= LARGEST_INTEGER,
            None => rb_sys::SPECIAL_CONST_P(raw) && !rb_sys::FLONUM_P(raw),
        };
        is_fixed.then(|| self.push(raw))?
    }

    #[inline(always)]
    fn push(&mut self, token: u64) -> Option<()> {
        *self.name.get_mut(self.tokens)? = token;
        self.tokens += 1;
        Some(())
    }
}
