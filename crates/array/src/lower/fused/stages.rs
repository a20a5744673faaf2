//! Chooses which terms are stored, and so which loops there are.
//!
//! Reductions, scans and results are stored. Any other term is computed where it is read, unless that would repeat
//! work: it is stretched to a larger shape, or it is costly and read in several *contexts*, which are the loops and
//! the views within them.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::Operation::{self, *};
use crate::Result;
use crate::error::refuse;
use crate::function::{Id, Places, id, postorder};
use crate::graph::{Kind, Term};

/// The repeated work, in additions, that is worth a store and a load.
const WORTH_STORING: u32 = 16;

/// Stores one reduction, one scan, or any other terms of one shape.
pub(super) struct Loop<'a> {
    pub terms: Vec<&'a Term>,
}

impl<'a> Loop<'a> {
    /// A term with the shape that it walks, and the set of axes that it folds.
    pub fn space(&self) -> (&'a Term, u16) {
        match &self.terms[0].kind {
            Kind::Reduce(operand, folding) | Kind::Scan(operand, folding) => (operand, folding.axes),
            _ => (self.terms[0], 0),
        }
    }

    pub fn folds(&self) -> bool {
        is_fold(self.terms[0])
    }
}

pub(super) struct Stages<'a> {
    /// The terms that are in memory already.
    pub inputs: Vec<&'a Term>,
    /// Each after those that it reads.
    pub loops: Vec<Loop<'a>>,
    /// The stored term that stands for each result.
    pub results: Vec<&'a Term>,
}

#[derive(Default)]
struct Facts {
    /// The work of one cell, in additions. It is zero for constants, and for arithmetic on indices.
    cost: u32,
    is_constant: bool,
    is_positional: bool,
    contexts: SmallVec<[usize; 2]>,
    is_stretched: bool,
    is_result: bool,
}

fn is_fold(term: &Term) -> bool {
    matches!(term.kind, Kind::Reduce(..) | Kind::Scan(..))
}

fn weight(operation: Operation, term: &Term) -> u32 {
    match operation {
        Cast(_) | Real | Imag | Values | Mask => 0,
        Divide | Reciprocal | Sqrt | ReciprocalSqrt => 6,
        Abs if term.dtype.is_complex() => 20,
        Math(_) | Power | TruncatedPower | Exp10 | Logb | LogAddExp | Sinc | Angle => 20,
        FloorDivide | Quotient | Modulo | Remainder => 20,
        _ => 1,
    }
}

/// Each of `results` is a `Stage` that nothing else reads.
pub(super) fn choose<'a>(results: &'a [Term], places: &Places) -> Result<Stages<'a>> {
    let is_input = |term: &Term| places.contains_key(&id(term));
    let order = postorder(results, |term| if is_input(term) { Vec::new() } else { term.kind.operands() });
    let (inputs, order): (Vec<_>, Vec<_>) = order.into_iter().partition(|term| is_input(term));
    let mut facts: FxHashMap<Id, Facts> = inputs.iter().map(|term| (id(term), Facts::default())).collect();
    for term in &order {
        facts.insert(id(term), costed(term, &facts)?);
    }

    // Results of one shape share a loop, and with it a context.
    let first_like = |result: &Term| results.iter().take_while(|other| other.shape != result.shape).count();
    for result in results {
        facts.entry(id(result)).or_default().contexts.push(first_like(result));
        facts.entry(id(result.kind.operands()[0])).or_default().is_result = true;
    }
    let mut fresh = results.len()..;
    let mut loops = Vec::new();
    let mut unclaimed = FxHashSet::default();
    for &term in order.iter().rev() {
        let Facts { cost, mut contexts, is_stretched, is_result, .. } = facts.remove(&id(term)).unwrap_or_default();
        let repeats = contexts.len().saturating_sub(1) as u32;
        let is_worth_it = is_stretched || is_result && repeats > 0 || repeats.saturating_mul(cost) >= WORTH_STORING;
        if is_fold(term) || cost > 0 && is_worth_it {
            loops.push(Loop { terms: vec![term] });
            unclaimed.insert(id(term));
            contexts = smallvec![fresh.next().unwrap_or_default()];
        }
        for operand in term.kind.operands() {
            let theirs = facts.entry(id(operand)).or_default();
            let (is_apart, is_repeated) = match &term.kind {
                Kind::Gather(gather) if id(operand) == id(&gather.source) => (true, gather.border.is_none()),
                Kind::Gather(gather) => (gather.border.as_ref().is_some_and(|[_, fill]| id(fill) == id(operand)), true),
                _ => (false, !is_fold(term)),
            };
            theirs.is_stretched |= is_repeated && operand.size() < term.size();
            theirs.contexts.extend(contexts.iter().filter_map(|&own| if is_apart { fresh.next() } else { Some(own) }));
            theirs.contexts.sort_unstable();
            theirs.contexts.dedup();
        }
    }
    loops.reverse();

    let (first_final, mut stored) = (loops.len(), Vec::new());
    for result in results {
        let operand = result.kind.operands()[0];
        if unclaimed.remove(&id(operand)) {
            stored.push(operand);
            continue;
        }
        stored.push(result);
        match loops[first_final..].iter_mut().find(|other| other.terms[0].shape == result.shape) {
            Some(shared) => shared.terms.push(result),
            None => loops.push(Loop { terms: vec![result] }),
        }
    }
    Ok(Stages { inputs, loops, results: stored })
}

fn costed(term: &Term, facts: &FxHashMap<Id, Facts>) -> Result<Facts> {
    let operands = term.kind.operands();
    let all = |holds: fn(&Facts) -> bool| operands.iter().all(|operand| holds(&facts[&id(operand)]));
    let own = match &term.kind {
        Kind::Constant { .. } => return Ok(Facts { is_constant: true, is_positional: true, ..Facts::default() }),
        Kind::Position(_) => return Ok(Facts { is_positional: true, ..Facts::default() }),
        Kind::Reduce(..) | Kind::Scan(..) => return Ok(Facts::default()),
        Kind::Map(..)
            if all(|facts| facts.is_constant) || !term.dtype.is_inexact() && all(|facts| facts.is_positional) =>
        {
            return Ok(Facts { is_constant: all(|facts| facts.is_constant), is_positional: true, ..Facts::default() });
        }
        Kind::Map(operation, _) => weight(*operation, term),
        Kind::Gather(gather) => gather.border.is_some().into(),
        Kind::Stage(_) => 0,
        _ => refuse!(Type, "a recorded function takes its derivatives from `Recorder::gradients`"),
    };
    // An operand that is stretched will be stored, and cost only its load.
    let is_inline = |operand: &&&Term| {
        operand.size() >= term.size() || matches!(&term.kind, Kind::Gather(gather) if gather.border.is_some())
    };
    let cost = operands.iter().filter(is_inline).fold(own, |sum, operand| sum.saturating_add(facts[&id(operand)].cost));
    Ok(Facts { cost, ..Facts::default() })
}
