//! Counts of the bits in each lane.

use raido_ir::Prim;
use raido_ir::ScalarType::{I32, U32, U64};

use super::Emitter;
use super::prim::number;
use super::value::Cell;
use crate::c::Width;

impl Emitter<'_, '_> {
    /// Leading and trailing zeros are turned into the only ones of a word, and counted as those.
    pub(super) fn count_bits(&mut self, prim: Prim, value: &Cell) -> Cell {
        let (bits, width) = (value.ty.bits(), Width::of(value.ty));
        let ty = if width == Width::Wide { U64 } else { U32 };
        let mut word = self.convert(value, ty);
        let ones = match prim {
            Prim::Ctz => {
                let below = self.prim(Prim::Sub, &[word.clone(), number(ty, 1)]);
                let zeros = self.prim(Prim::Not, &[word]);
                self.prim(Prim::And, &[below, zeros])
            }
            Prim::Clz => {
                for power in 0..bits.ilog2() {
                    let lower = self.prim(Prim::Shr, &[word.clone(), number(ty, 1 << power)]);
                    word = self.prim(Prim::Or, &[word, lower]);
                }
                self.prim(Prim::Not, &[word])
            }
            _ => word,
        };
        let ones = self.prim(Prim::And, &[ones, number(ty, (1 << bits) - 1)]);
        let counts = self.zip(&[ones], ty, |x| format!("rd_popcount{width}({})", x[0]));
        self.convert(&counts, I32)
    }
}
