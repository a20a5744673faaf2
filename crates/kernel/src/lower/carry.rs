//! Chooses the cells that a loop keeps in registers from one pass to the next.
//!
//! A recurrence need not wait for the store of `a[i]` to come back as `a[i - 1]`. A loop that cannot fail
//! goes further with cells that stay put, such as `total[0]`: it holds them, and stores them when it ends.

use std::collections::BTreeSet;

use raido_ir::{Operand, Var};

use super::loops::Pass;
use super::memory::{Region, Safety, Spot, Storage, Touch, are_apart};
use super::{Event, Lowering};
use crate::code::Poly;

/// More would not stay in registers.
const MOST_CARRIED: usize = 16;

/// The scalar of memory at `slope * index + rest`.
#[derive(Clone, PartialEq)]
pub(super) struct Carried {
    pub memory: Var,
    pub slope: Poly,
    pub rest: Poly,
    pub region: Region,
    pub safety: Safety,
    pub is_held: bool,
}

impl Carried {
    pub fn at(&self, index: &Poly) -> Spot {
        (self.memory, &(&self.slope * index) + &self.rest)
    }
}

impl Lowering<'_> {
    /// Reads a trial pass, whose events are the last ones.
    pub(super) fn cells_to_carry(&self, trial: &Pass, step: Operand) -> Vec<Carried> {
        let events = &self.events[trial.first_event..];
        let is_outer = |touch: &&Touch| self.code.level(touch.spot.0) < trial.level;
        let touches =
            events.iter().filter_map(|event| if let Event::Touch(touch) = event { Some(touch) } else { None });
        let mut seen = BTreeSet::new();
        let is_first = |touch: &&'_ Touch| seen.insert((touch.spot.clone(), touch.is_write, touch.safety));
        let touches: Vec<&Touch> = touches.filter(is_outer).filter(is_first).collect();
        let can_stop = events.iter().any(|event| matches!(event, Event::Failure | Event::Ordered(_)));
        let written: BTreeSet<Storage> =
            touches.iter().filter(|touch| touch.is_write).map(|touch| touch.region.storage).collect();
        let following = trial.index.map_or_else(Poly::default, |index| &Poly::atom(index) + &self.code.poly(step));

        let mut carried = Vec::new();
        for storage in written {
            let own: Vec<&Touch> = touches.iter().copied().filter(|touch| touch.region.storage == storage).collect();
            let cells: Vec<Option<Carried>> = own.iter().map(|touch| self.as_carried(touch, trial)).collect();
            let is_distinct = |cell: &Touch| {
                own.iter().all(|other| {
                    other.region != cell.region || other.spot == cell.spot || are_apart(&other.spot, &cell.spot)
                })
            };
            let stays_put = |cell: &Option<Carried>| cell.as_ref().is_some_and(|cell| cell.slope == Poly::default());
            let is_held = !can_stop && cells.iter().all(stays_put) && own.iter().all(|touch| is_distinct(touch));
            let mut chosen: Vec<Carried> = Vec::new();
            for (touch, cell) in own.iter().zip(cells) {
                let Some(cell) = cell else { continue };
                let next = cell.at(&following);
                let is_stored = |other: &&Touch| other.is_write && other.spot == next && trial.is_safe(other.safety);
                let is_at_hand = trial.known.contains(&next) || (next == touch.spot && is_distinct(touch));
                let is_new = !chosen.iter().any(|other| other.at(&following) == next);
                if is_new && (is_held || (!touch.is_write && is_at_hand && own.iter().any(is_stored))) {
                    chosen.push(Carried { is_held, ..cell });
                }
            }
            if carried.len() + chosen.len() <= MOST_CARRIED {
                carried.append(&mut chosen);
            }
        }
        carried
    }

    fn as_carried(&self, touch: &Touch, trial: &Pass) -> Option<Carried> {
        let (memory, position) = touch.spot.clone();
        let (slope, rest) = match trial.index {
            Some(index) => position.split(index)?,
            None => (Poly::default(), position),
        };
        let is_invariant = self.code.poly_level(&slope).max(self.code.poly_level(&rest)) < trial.level;
        let cell = Carried { memory, slope, rest, region: touch.region, safety: touch.safety, is_held: false };
        (is_invariant && trial.is_safe(touch.safety)).then_some(cell)
    }

    pub(super) fn load_carried(&mut self, cell: &Carried, index: &Poly) -> Operand {
        let position = self.code.evaluate(&cell.at(index).1);
        self.load(cell.memory, position, cell.region, cell.safety)
    }
}
