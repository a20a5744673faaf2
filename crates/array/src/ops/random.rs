//! Counter-based random numbers: each is a function of a seed and a position, written in the IR.
//!
//! The function is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy
//! as 1, 2, 3" (2011). Its key is the seed, and its counter is the position, an attempt and the stream.

use std::ops::RangeInclusive;

use raido_ir::Prim::{self, Add, Lt, Mul, MulHi, Or, Select, Shl, Shr, Xor};
use raido_ir::{Lambda, Loop, LoopKind, Math, Operand, Scalar, ScalarType};

use super::deferred;
use crate::error::refuse;
use crate::layout::checked_size;
use crate::{Array, Cell, CellFunction, Code, DType, Emit, Expr, ORIGIN, Result, Value};

const ROUNDS: u32 = 10;
const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

fn philox(code: &mut Code, mut counter: [Operand; 4], key: [Operand; 2]) -> [Operand; 4] {
    for round in 0..ROUNDS {
        let [first, second] = [0, 1].map(|pair| {
            let factors = [counter[2 - 2 * pair], MULTIPLIERS[1 - pair].into()];
            let key = code.prim(Add, &[key[pair], KEY_STEPS[pair].wrapping_mul(round).into()]);
            let (high, keyed) = (code.prim(MulHi, &factors), code.prim(Xor, &[counter[2 * pair + 1], key]));
            [code.prim(Xor, &[high, keyed]), code.prim(Mul, &factors)]
        });
        counter = [first[0], first[1], second[0], second[1]];
    }
    counter
}

fn halves(code: &mut Code, word: Operand) -> [Operand; 2] {
    let high = code.prim(Shr, &[word, 32_u64.into()]);
    [word, high].map(|half| code.convert(half, ScalarType::U32))
}

fn join(code: &mut Code, low: Operand, high: Operand) -> Operand {
    let [low, high] = [low, high].map(|half| code.convert(half, ScalarType::U64));
    let high = code.prim(Shl, &[high, 32_u64.into()]);
    code.prim(Or, &[high, low])
}

/// The 128 bits of one attempt. Every function here takes the seed, the stream and the position first.
fn draw(code: &mut Code, operands: &[Cell], attempt: Operand) -> [Operand; 4] {
    let (key, [low, high]) = (halves(code, operands[0].re), halves(code, operands[2].re));
    philox(code, [low, high, attempt, operands[1].re], key)
}

/// Two numbers from zero to below one, with all the digits of `dtype`, in the type that it is worked in.
fn fractions(code: &mut Code, operands: &[Cell], dtype: DType) -> [Operand; 2] {
    let (words, working) = (draw(code, operands, 0_u32.into()), dtype.working().part());
    let digits = match dtype.real() {
        DType::F16 => half::f16::MANTISSA_DIGITS,
        DType::BF16 => half::bf16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    // Pieces that fit an `i32` convert exactly, and with one vector instruction.
    let mut piece = |word: Operand, skipped: u32, digits: u32| {
        let top = code.prim(Shr, &[word, (32 - digits).into()]);
        let top = code.convert(top, ScalarType::I32);
        let (top, unit) = (code.convert(top, working), 0.5_f64.powi((skipped + digits) as i32));
        code.prim(Mul, &[top, number(working, unit)])
    };
    let leading = digits.min(31);
    let pieces = [0, 2].map(|at| {
        (piece(words[at], 0, leading), (digits > leading).then(|| piece(words[at + 1], leading, digits - leading)))
    });
    pieces.map(|(high, low)| low.map_or(high, |low| code.prim(Add, &[high, low])))
}

fn number(ty: ScalarType, value: f64) -> Operand {
    Operand::Const(Scalar::from_float(ty, value))
}

static BITS: CellFunction = CellFunction {
    name: "random_bits",
    emit: |code, operands| {
        let words = draw(code, operands, 0_u32.into());
        Cell::new(DType::U64, &[join(code, words[0], words[1])])
    },
};

/// Its last operand has the result's type, as does that of [`NORMAL`].
static UNIFORM: CellFunction = CellFunction {
    name: "random_uniform",
    emit: |code, operands| {
        let dtype = operands[3].dtype;
        let parts = fractions(code, operands, dtype);
        code.cast(Cell::new(dtype.working(), &parts), dtype)
    },
};

/// The transform of Box and Muller.
static NORMAL: CellFunction = CellFunction {
    name: "random_normal",
    emit: |code, operands| {
        let dtype = operands[3].dtype.working();
        let ([distance, turn], ty) = (fractions(code, operands, dtype), dtype.part());
        let above_zero = code.prim(Prim::Sub, &[number(ty, 1.0), distance]);
        let logarithm = code.prim(Prim::Math(Math::Log), &[above_zero]);
        let square = code.prim(Mul, &[logarithm, number(ty, -2.0)]);
        let (radius, angle) = (code.prim(Prim::Sqrt, &[square]), code.prim(Add, &[turn, turn]));
        let mut along = |function| {
            let direction = code.prim(Prim::Math(function), &[angle]);
            code.prim(Mul, &[radius, direction])
        };
        let parts: Vec<Operand> =
            [Math::CosPi, Math::SinPi][..dtype.parts()].iter().map(|&function| along(function)).collect();
        code.cast(Cell::new(dtype, &parts), operands[3].dtype)
    },
};

/// Lemire's method: the high half of 64 bits times a count, drawn again while the low half is among the
/// values that would favour some results. Its last operands are the count and the number of those values.
static BELOW: CellFunction = CellFunction {
    name: "random_below",
    emit: |code, operands| {
        let (count, surplus) = (operands[3].re, operands[4].re);
        let initial: Vec<Operand> = vec![true.into(), 0_u32.into(), 0_u64.into()];
        let types: Vec<_> = initial.iter().map(|&value| code.type_of(value)).collect();
        let Lambda { params, body } = code.lambda(&types, |code, params| {
            let words = draw(code, operands, params[1].into());
            let bits = join(code, words[0], words[1]);
            let low = code.prim(Mul, &[bits, count]);
            vec![code.prim(Lt, &[low, surplus]), code.prim(Add, &[params[1].into(), 1_u32.into()]), bits]
        });
        let bits = code.repeat(Loop { params, initial, kind: LoopKind::While, body, origin: ORIGIN })[2].into();
        // A count of zero stands for 2^64.
        let (scaled, is_all) = (code.prim(MulHi, &[bits, count]), code.prim(Prim::Eq, &[count, 0_u64.into()]));
        Cell::new(DType::U64, &[code.prim(Select, &[is_all, bits, scaled])])
    },
};

/// A place in a stream of random numbers. Each cell that is drawn takes the next place, so the numbers
/// are the same however the draws are split, in either tier and on any number of threads.
///
/// Draws are lazy, and fuse with what uses them. They are not fit for cryptography.
///
/// ```
/// # use raido_array::{DType, Random};
/// let mut random = Random::new(7);
/// let [x, y] = [(); 2].map(|()| random.uniform(DType::F64, [10_000]));
/// let pi = 4.0 * x.hypot(y).lt(1).mean(..).item::<f64>()?;
/// assert!((pi - std::f64::consts::PI).abs() < 0.1);
/// # Ok::<(), raido_array::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Random {
    /// Chooses the numbers.
    pub seed: u64,
    /// Chooses among the seed's independent streams.
    pub stream: u32,
    /// The place of the next cell.
    pub position: u64,
}

impl Random {
    /// The start of a seed's first stream.
    pub fn new(seed: u64) -> Self {
        Self { seed, stream: 0, position: 0 }
    }

    /// `u64`s whose every bit is random.
    pub fn bits(&mut self, shape: impl AsRef<[usize]>) -> Expr {
        self.next(shape.as_ref(), |draws| Ok(draws.call(&BITS, DType::U64, &[])))
    }

    /// Floats from zero to below one. The parts of a complex number are independent.
    pub fn uniform(&mut self, dtype: DType, shape: impl AsRef<[usize]>) -> Expr {
        self.next(shape.as_ref(), |draws| draws.uniform(dtype))
    }

    /// Normal floats of mean zero and variance one. So is each part of a complex number.
    pub fn normal(&mut self, dtype: DType, shape: impl AsRef<[usize]>) -> Expr {
        self.next(shape.as_ref(), |draws| draws.normal(dtype))
    }

    /// Integers or booleans, each of `range` exactly as likely as any other.
    pub fn integers(&mut self, dtype: DType, range: RangeInclusive<i128>, shape: impl AsRef<[usize]>) -> Expr {
        self.next(shape.as_ref(), |draws| {
            Ok(draws.integers(dtype, Draws::bounds(dtype, range)?.map(|(number, dtype)| Expr::scalar(number, dtype))))
        })
    }

    /// A copy of `cells` with the places along one axis in a random order.
    pub fn shuffled(&mut self, cells: impl Into<Expr>, axis: isize) -> Result<Array> {
        let cells = cells.into();
        let shape = cells.shape()?;
        let length = shape[crate::layout::resolve_axis(axis, shape.len())?];
        let mut advanced = self.clone();
        let shuffled = cells.take(advanced.bits([length]).argsort(0)?, axis).eval()?;
        *self = advanced;
        Ok(shuffled)
    }

    /// The numbers that name this place, for [`Draws`]. It then moves past the cells of `shape`.
    #[doc(hidden)]
    #[inline]
    pub fn advance(&mut self, shape: &[usize]) -> Result<[(Value, DType); 3]> {
        let Self { seed, stream, position } = *self;
        self.position = position.wrapping_add(checked_size(shape)? as u64);
        Ok([(seed.into(), DType::U64), (stream.into(), DType::U32), (position.into(), DType::U64)])
    }

    /// A draw that is refused takes no place.
    fn next(&mut self, shape: &[usize], draw: impl FnOnce(Draws<'_>) -> Result<Expr>) -> Expr {
        deferred(|| {
            let mut advanced = self.clone();
            let place = advanced.advance(shape)?.map(|(number, dtype)| Expr::scalar(number, dtype));
            draw(Draws { place, shape }).inspect(|_| *self = advanced)
        })
    }
}

/// The draws of [`Random`] as formulas of numbers, which a host can repeat as [`Named`](crate::Named) ones.
#[doc(hidden)]
pub struct Draws<'a> {
    /// The numbers of [`Random::advance`].
    pub place: [Expr; 3],
    pub shape: &'a [usize],
}

impl Draws<'_> {
    pub fn uniform(self, dtype: DType) -> Result<Expr> {
        self.floats(&UNIFORM, dtype)
    }

    pub fn normal(self, dtype: DType) -> Result<Expr> {
        self.floats(&NORMAL, dtype)
    }

    /// The numbers by which [`Self::integers`] knows a range.
    pub fn bounds(dtype: DType, range: RangeInclusive<i128>) -> Result<[(Value, DType); 3]> {
        let Some((least, greatest)) = dtype.part().integer_range() else {
            refuse!(Type, "random integers cannot be {dtype}");
        };
        let (low, high) = (*range.start(), *range.end());
        if !(least <= low && low <= high && high <= greatest) {
            refuse!(Value, "{range:?} is not a range of {dtype} to draw from");
        }
        let count = (high - low + 1) as u64;
        let surplus = count.wrapping_neg().checked_rem(count).unwrap_or(0);
        Ok([low as u64, count, surplus].map(|word| (word.into(), DType::U64)))
    }

    pub fn integers(self, dtype: DType, [low, count, surplus]: [Expr; 3]) -> Expr {
        (self.call(&BELOW, DType::U64, &[count, surplus]) + low).cast(dtype)
    }

    fn floats(self, function: &'static CellFunction, dtype: DType) -> Result<Expr> {
        if !dtype.is_inexact() {
            refuse!(Type, "random floats cannot be {dtype}");
        }
        Ok(self.call(function, dtype, &[Expr::scalar(Value::Int(0), dtype)]))
    }

    fn call(self, function: &'static CellFunction, dtype: DType, more: &[Expr]) -> Expr {
        let [seed, stream, first] = self.place;
        let operands = [seed, stream, Expr::positions(self.shape).cast(DType::U64) + first];
        Expr::call(function, dtype, &[&operands, more].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static WORD: CellFunction = CellFunction {
        name: "philox",
        emit: |code, operands| {
            let words = philox(code, [0, 1, 2, 3].map(|at| operands[at].re), [operands[4].re, operands[5].re]);
            let words = code.push_one(raido_ir::Op::Stack(words.to_vec()), raido_ir::Type::array(ScalarType::U32, 1));
            Cell::new(DType::U32, &[code.index(words, &[operands[6].re]).into()])
        },
    };

    /// The known answers that are published with the Random123 library.
    #[test]
    fn philox_gives_the_published_answers() {
        let digits_of_pi = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344, 0xa409_3822, 0x299f_31d0];
        let answers = [
            ([0; 6], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]),
            ([u32::MAX; 6], [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]),
            (digits_of_pi, [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]),
        ];
        for (counter_and_key, expected) in answers {
            let mut operands = counter_and_key.map(|word| Expr::scalar(word, DType::U32)).to_vec();
            operands.push(Expr::positions([4]));
            assert_eq!(Expr::call(&WORD, DType::U32, &operands).to_vec::<u32>().unwrap(), expected);
        }
    }
}
