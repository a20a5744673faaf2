//! Builds a loop's rows directly in the array that will hold them, which spares a copy of each.

use raido_ir::{Block, Op, Operand, Sink, Var};

use super::Emitter;
use super::value::{Array, Cell};
use crate::c::Atom;

impl Emitter<'_, '_> {
    /// Arranges for a statement of `body` to build `row` in `place`, and says whether it could.
    pub(super) fn build_in_place(&mut self, body: &Block, row: Operand, place: &Array) -> bool {
        let Operand::Var(row) = row else { return false };
        // Reading back across the lanes' rows would be slow.
        let reads_well = !place.varies() || (place.private && self.varies(row));
        let facts = &self.scope.facts;
        let is_only_written = facts.uses(row) == 1;
        let place = Array { streams: place.streams.filter(|_| is_only_written), ..place.clone() };
        !facts.escapes(row) && (reads_well || is_only_written) && self.direct(body, row, &place)
    }

    fn direct(&mut self, body: &Block, array: Var, place: &Array) -> bool {
        let definition = body.stmts.iter().find(|stmt| stmt.results.contains(&array));
        let Some(stmt) = definition.filter(|_| !self.placements.contains_key(&array)) else { return false };
        match &stmt.op {
            Op::Flatten(source) => {
                return place.dense && self.scope.facts.uses(*source) == 1 && self.direct(body, *source, place);
            }
            Op::Par(par) => {
                let mut wiring = par.wiring(&stmt.results);
                if !wiring.any(|(sink, _, outputs)| matches!(sink, Sink::Store { .. }) && outputs == [array]) {
                    return false;
                }
            }
            // Under a flatten, the distance between rows is not known until they are built.
            Op::Stack(rows) if place.shape.len() == self.scope.facts.vars[array].rank => {
                for (at, &row) in rows.iter().enumerate().filter(|_| place.shape.len() > 1) {
                    let part = self.place(place, &[Cell::constant(at as i64)]);
                    if self.build_in_place(body, row, &part) {
                        self.stacked_in_place.insert((array, at));
                    }
                }
            }
            Op::Stack(_) => {}
            _ => return false,
        }
        self.placements.insert(array, place.clone());
        true
    }

    /// The place that was arranged for an array, whose leading axes may be about to be flattened.
    pub(super) fn arranged_place(&mut self, array: Var, shape: &[Atom]) -> Option<Array> {
        let mut place = self.placements.remove(&array)?;
        for axis in (1..=shape.len() - place.shape.len()).rev() {
            place.strides.insert(0, self.code.product(place.strides[0], shape[axis]));
        }
        Some(Array { shape: shape.to_vec(), ..place })
    }
}
