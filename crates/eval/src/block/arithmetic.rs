//! Scalar operations on lanes: once where they agree, by rule on affine indices, and else by a kernel.

use raido_ir::ScalarType::{self, Bool, I64};
use raido_ir::apply::apply;
use raido_ir::{Prim, Scalar};

use super::kernels::{Stream, kernel};
use super::lanes::{Affine, Cells, GROUP, Lanes, Lockstep};
use super::transfer::write;

/// What choosing and starting an operation costs.
pub const DISPATCH: usize = 100;

/// An operand and its type.
pub type Typed<'a> = (&'a Lanes, ScalarType);

/// How a condition divides the active lanes.
pub enum Split {
    Agreed(bool),
    /// The active lanes in which it holds, and those in which it does not.
    Divided(Lanes, Lanes),
}

impl Lockstep<'_> {
    /// The value of `prim`, which has the type `result`.
    #[inline]
    pub fn prim(&self, prim: Prim, operands: &[Typed<'_>], result: ScalarType) -> Lanes {
        if operands.iter().all(|(operand, _)| matches!(operand, Lanes::Uniform(_))) {
            self.spend(0, DISPATCH / 2);
            return Lanes::Uniform(apply_to(prim, operands, |at| operands[at].0.only()));
        }
        self.spend(0, DISPATCH);
        self.by_rule(prim, operands).unwrap_or_else(|| Lanes::Varying(self.by_lane(prim, operands, result)))
    }

    pub fn and(&self, a: &Lanes, b: &Lanes) -> Lanes {
        self.prim(Prim::And, &[(a, Bool), (b, Bool)], Bool)
    }

    pub fn select(&self, condition: &Lanes, a: &Lanes, b: &Lanes, ty: ScalarType) -> Lanes {
        self.prim(Prim::Select, &[(condition, Bool), (a, ty), (b, ty)], ty)
    }

    /// `offset + index * stride`.
    pub fn advance(&self, offset: &Lanes, index: &Lanes, stride: i64) -> Lanes {
        match (offset.as_affine(), index.as_affine()) {
            (Some(offset), Some(index)) => offset.zip(index.times(stride), i64::wrapping_add).into(),
            _ => {
                let distance = self.prim(Prim::Mul, &[(index, I64), (&Lanes::index(stride), I64)], I64);
                self.prim(Prim::Add, &[(offset, I64), (&distance, I64)], I64)
            }
        }
    }

    pub fn split(&self, condition: &Lanes) -> Split {
        if let Lanes::Uniform(bits) = *condition {
            return Split::Agreed(bits != 0);
        }
        let failing = self.and(&self.active, &self.prim(Prim::Not, &[(condition, Bool)], Bool));
        if !self.any(&failing) {
            return Split::Agreed(true);
        }
        let holding = self.and(&self.active, condition);
        if self.any(&holding) { Split::Divided(holding, failing) } else { Split::Agreed(false) }
    }

    fn any(&self, condition: &Lanes) -> bool {
        let cells = self.spread(condition, 1);
        // SAFETY: there is a byte for each lane.
        let flags = unsafe { std::slice::from_raw_parts(cells.start, self.grid.count) };
        flags.iter().fold(0, |any, flag| any | flag) != 0
    }

    /// The value of an `i64`, if the active lanes all have the same.
    pub fn agreed(&self, value: &Lanes) -> Option<i64> {
        if let Lanes::Uniform(bits) = *value {
            return Some(bits.cast_signed());
        }
        let (cells, active) = (self.spread(value, 8), self.spread(&self.active, 1));
        let first = cells.get((0..self.grid.count).find(|&lane| active.get(lane, 1) != 0)?, 8);
        let same = self.prim(Prim::Eq, &[(&Lanes::Varying(cells), I64), (&Lanes::Uniform(first), I64)], Bool);
        matches!(self.split(&same), Split::Agreed(true)).then_some(first.cast_signed())
    }

    /// The result, where it follows without a visit to the lanes.
    fn by_rule(&self, prim: Prim, operands: &[Typed<'_>]) -> Option<Lanes> {
        use Lanes::Uniform;
        match (prim, operands) {
            (Prim::Select, &[(&Uniform(choice), _), (a, _), (b, _)]) => Some(if choice != 0 { a } else { b }.clone()),
            (Prim::Bitcast(_), &[(a @ Lanes::Varying(_), _)]) => Some(a.clone()),
            (Prim::Bitcast(_), &[(a, _)]) => Some(Lanes::Varying(self.spread(a, 8))),
            (Prim::Convert(to), &[(a, from)]) if to == from && !to.is_float() => Some(a.clone()),
            (Prim::And | Prim::Or, &[(&Uniform(flag), Bool), (other, _)] | &[(other, Bool), (&Uniform(flag), _)]) => {
                Some(if (flag != 0) == (prim == Prim::And) { other.clone() } else { Uniform(flag) })
            }
            (Prim::Add, &[(Uniform(0), I64), (other, _)] | &[(other, I64), (Uniform(0), _)])
            | (Prim::Mul, &[(Uniform(1), I64), (other, _)] | &[(other, I64), (Uniform(1), _)]) => Some(other.clone()),
            (Prim::Neg, &[(a, I64)]) => Some(a.as_affine()?.times(-1).into()),
            (_, &[(a, I64), (b, _)]) => self.on_indices(prim, a.as_affine()?, b.as_affine()?),
            _ => None,
        }
    }

    /// Keeps indices affine, and decides comparisons from their ranges: away from borders, a bounds
    /// check or a clamped or wrapped index then costs nothing per lane.
    fn on_indices(&self, prim: Prim, a: Affine, b: Affine) -> Option<Lanes> {
        if let Some(value) = a.apply(prim, b) {
            return Some(value.into());
        }
        let ((least_a, most_a), (least_b, most_b)) = (a.range(&self.grid)?, b.range(&self.grid)?);
        let (below, above) = (most_a < least_b, least_a > most_b);
        let (at_most, at_least) = (most_a <= least_b, least_a >= most_b);
        let truth = |holds: bool| Some(Lanes::Uniform(holds.into()));
        match prim {
            Prim::Lt if below || at_least => truth(below),
            Prim::Le if at_most || above => truth(at_most),
            Prim::Eq | Prim::Ne if below || above => truth(prim == Prim::Ne),
            Prim::Min if at_most || at_least => Some(if at_most { a } else { b }.into()),
            Prim::Max if at_most || at_least => Some(if at_most { b } else { a }.into()),
            Prim::Div | Prim::Quot | Prim::Mod | Prim::Rem if b.is_constant() && b.base > 0 && least_a >= 0 => {
                let quotient = least_a / b.base;
                (quotient == most_a / b.base).then(|| match prim {
                    Prim::Div | Prim::Quot => Lanes::index(quotient),
                    _ => a.zip(b.times(quotient), i64::wrapping_sub).into(),
                })
            }
            _ => None,
        }
    }

    fn by_lane(&self, prim: Prim, operands: &[Typed<'_>], ty: ScalarType) -> Cells {
        let count = self.grid.count;
        let result = Cells::fresh(count);
        self.spend(count, 0);
        let Some(kernel) = kernel(prim, operands[operands.len() - 1].1) else {
            let cells: Vec<Cells> = operands.iter().map(|(operand, ty)| self.spread(operand, ty.bytes())).collect();
            let active = self.spread(&self.active, 1);
            self.spend(count * DISPATCH / 2, 0);
            for lane in 0..count {
                // Skipping matters for the rare cases of maths functions, which call the C library.
                let bits = match active.get(lane, 1) {
                    0 => 0,
                    _ => apply_to(prim, operands, |at| cells[at].get(lane, operands[at].1.bytes())),
                };
                // SAFETY: the register is fresh, and holds a block.
                unsafe { write(result.start, lane, ty.bytes(), bits) };
            }
            return result;
        };
        let mut repeated = [None::<[u64; GROUP]>; 3];
        let mut spread = [None, None, None];
        let mut streams = [Stream { start: std::ptr::null(), advance: 0 }; 3];
        for (((&(operand, ty), stream), repeated), spread) in
            operands.iter().zip(&mut streams).zip(&mut repeated).zip(&mut spread)
        {
            let (size, advance) = (ty.bytes(), ty.bytes() * GROUP);
            *stream = match operand {
                Lanes::Uniform(bits) => {
                    Stream { start: repeated.insert([word_of(*bits, size); GROUP]).as_ptr().cast(), advance: 0 }
                }
                Lanes::Varying(cells) if cells.count == count => Stream { start: cells.start, advance },
                _ => Stream { start: spread.insert(self.spread(operand, size)).start, advance },
            };
        }
        // SAFETY: the kernel is for these types, each stream has whole groups, and the register is fresh.
        unsafe { kernel(result.start, &streams, count.div_ceil(GROUP)) };
        result
    }
}

/// A word filled with copies of a cell of `size` bytes.
#[inline]
pub fn word_of(bits: u64, size: usize) -> u64 {
    bits * [0x0101_0101_0101_0101, 0x0001_0001_0001_0001, 0x0000_0001_0000_0001, 1][size.trailing_zeros() as usize]
}

fn apply_to(prim: Prim, operands: &[Typed<'_>], bits: impl Fn(usize) -> u64) -> u64 {
    let mut scalars = [Scalar::zero(Bool); 3];
    for (at, &(_, ty)) in operands.iter().enumerate() {
        scalars[at] = Scalar::from_bits(ty, bits(at));
    }
    apply(prim, &scalars[..operands.len()]).bits()
}
