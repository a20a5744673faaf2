//! The values that recipes compute with: floats, their bits and truth values, on any machine.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use super::float::Float;
use super::libm;
use super::machine::Machine;
use super::polynomials::Polynomial;
use crate::{Math, Prim, Scalar};

/// A cell of the machine `M`. `Kind` says what it holds.
#[derive(Clone, Copy)]
pub struct Value<M: Machine, Kind> {
    machine: M,
    pub cell: M::Cell,
    kind: PhantomData<Kind>,
}

#[derive(Clone, Copy)]
pub struct Floating<F>(PhantomData<F>);

#[derive(Clone, Copy)]
pub struct Unsigned<F>(PhantomData<F>);

pub type Real<M, F> = Value<M, Floating<F>>;
/// A wrapping unsigned integer as wide as `F`.
pub type Bits<M, F> = Value<M, Unsigned<F>>;
pub type Truth<M> = Value<M, bool>;

/// An operand: a value, or a literal that stands for one.
pub trait Arg<M: Machine, Kind>: Copy {
    fn cell(self, machine: M) -> M::Cell;
}

impl<M: Machine, Kind: Copy> Arg<M, Kind> for Value<M, Kind> {
    fn cell(self, _: M) -> M::Cell {
        self.cell
    }
}

impl<M: Machine, F: Float> Arg<M, Floating<F>> for f64 {
    fn cell(self, machine: M) -> M::Cell {
        machine.constant(F::TYPE, F::bits_of(self))
    }
}

impl<M: Machine, F: Float> Arg<M, Unsigned<F>> for u64 {
    fn cell(self, machine: M) -> M::Cell {
        machine.constant(F::UNSIGNED, self)
    }
}

impl<M: Machine, Kind> Value<M, Kind> {
    pub fn new(machine: M, cell: M::Cell) -> Self {
        Self { machine, cell, kind: PhantomData }
    }

    /// `arg` as a value like this one.
    pub fn lift(self, arg: impl Arg<M, Kind>) -> Self {
        Self::new(self.machine, arg.cell(self.machine))
    }

    fn unary<To>(self, prim: Prim, value: impl FnOnce(u64) -> u64) -> Value<M, To> {
        Value::new(self.machine, self.machine.prim(prim, [self.cell], |[a]| value(a)))
    }

    fn binary<To>(self, prim: Prim, other: impl Arg<M, Kind>, value: impl FnOnce(u64, u64) -> u64) -> Value<M, To> {
        let args = [self.cell, other.cell(self.machine)];
        Value::new(self.machine, self.machine.prim(prim, args, |[a, b]| value(a, b)))
    }
}

impl<M: Machine> Truth<M> {
    pub fn select<F: Float>(self, yes: impl Arg<M, Floating<F>>, no: impl Arg<M, Floating<F>>) -> Real<M, F> {
        let args = [self.cell, yes.cell(self.machine), no.cell(self.machine)];
        let chosen = self.machine.prim(Prim::Select, args, |[truth, yes, no]| if truth != 0 { yes } else { no });
        Value::new(self.machine, chosen)
    }
}

impl<M: Machine, F: Float> Real<M, F> {
    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Arg<M, Floating<F>>, addend: impl Arg<M, Floating<F>>) -> Self {
        let args = [self.cell, factor.cell(self.machine), addend.cell(self.machine)];
        let value = |[a, b, c]: [u64; 3]| F::decode(a).fma(F::decode(b), F::decode(c)).encode();
        Self::new(self.machine, self.machine.prim(Prim::Fma, args, value))
    }

    pub fn abs(self) -> Self {
        self.unary(Prim::Abs, |a| a & !F::SIGN)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Prim::Sqrt, |a| F::decode(a).root().encode())
    }

    pub fn round(self) -> Self {
        self.unary(Prim::Round, |a| F::decode(a).round_to_even().encode())
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.binary(Prim::CopySign, other, |a, b| (a & !F::SIGN) | (b & F::SIGN))
    }

    pub fn convert<To: Float>(self) -> Real<M, To> {
        self.unary(Prim::Convert(To::TYPE), |a| To::bits_of(F::decode(a).into()))
    }

    pub fn bits(self) -> Bits<M, F> {
        self.unary(Prim::Bitcast(F::UNSIGNED), |a| a)
    }

    pub fn equals(self, other: impl Arg<M, Floating<F>>) -> Truth<M> {
        self.binary(Prim::Eq, other, |a, b| (F::decode(a) == F::decode(b)).into())
    }

    pub fn below(self, other: impl Arg<M, Floating<F>>) -> Truth<M> {
        self.binary(Prim::Lt, other, |a, b| (F::decode(a) < F::decode(b)).into())
    }

    pub fn above(self, other: impl Arg<M, Floating<F>>) -> Truth<M> {
        self.lift(other).below(self)
    }

    /// The greater of the two. A NaN stays, as it does in [`Self::at_most`].
    pub fn at_least(self, bound: f64) -> Self {
        self.below(bound).select(bound, self)
    }

    pub fn at_most(self, bound: f64) -> Self {
        self.above(bound).select(bound, self)
    }

    /// Whether it is positive, finite and not subnormal, in two operations: one more in the exponent
    /// makes every other number negative, or leaves it an exponent of at most one.
    pub fn is_positive_normal(self) -> Truth<M> {
        let unit = 1u64 << F::FRACTION;
        let raised = self.bits() + unit;
        raised.lift(2 * unit - 1).below_signed(raised)
    }

    pub fn polynomial(self, polynomial: &Polynomial) -> Self {
        self.horner(F::pick(polynomial.single, polynomial.double))
    }

    pub fn horner(self, coefficients: &[f64]) -> Self {
        let (&highest, lower) = coefficients.split_last().expect("a polynomial has a coefficient");
        lower.iter().rfold(self.lift(highest), |sum, &coefficient| sum.fma(self, coefficient))
    }

    /// This value where `usual` holds, and `rare` elsewhere, which costs nothing unless it is needed.
    pub fn provided(self, usual: Truth<M>, rare: impl FnOnce() -> Self) -> Self {
        Self::new(self.machine, self.machine.branch(usual.cell, self.cell, || rare().cell))
    }

    /// The C library's `function`.
    pub fn libm<const N: usize>(function: Math, args: [Self; N]) -> Self {
        let machine = args[0].machine;
        let value = |args: [u64; N]| libm::call(function, &args.map(|bits| Scalar::from_bits(F::TYPE, bits))).bits();
        Self::new(machine, machine.prim(Prim::Libm(function), args.map(|arg| arg.cell), value))
    }
}

impl<M: Machine, F: Float> Bits<M, F> {
    const ALL: u64 = u64::MAX >> (64 - F::WIDTH);

    pub fn real(self) -> Real<M, F> {
        self.unary(Prim::Bitcast(F::TYPE), |a| a)
    }

    pub fn has_top_bit(self) -> Truth<M> {
        self.below_signed(self.lift(0u64))
    }

    /// What lies above the fraction, read as a signed number.
    pub fn exponent_field(self) -> Real<M, F> {
        if F::SINGLE {
            let (machine, count) = (self.machine, F::FRACTION);
            let args = [self.signed().cell, machine.constant(F::SIGNED, count.into())];
            let field = Self::new(machine, machine.prim(Prim::Shr, args, |[a, _]| (Self::extend(a) >> count) as u64));
            return field.unary(Prim::Convert(F::TYPE), |a| F::bits_of(a.cast_signed() as f64));
        }
        // Vectors of 64-bit lanes have neither of those operations, so the field goes into a float's low bits.
        let offset = F::ROUNDER + (F::SIGN >> F::FRACTION) as f64;
        ((self >> F::FRACTION) ^ F::bits_of(offset)).real() - offset
    }

    fn below_signed(self, other: Self) -> Truth<M> {
        self.signed().binary(Prim::Lt, other.signed(), |a, b| (Self::extend(a) < Self::extend(b)).into())
    }

    fn signed(self) -> Value<M, ()> {
        self.unary(Prim::Bitcast(F::SIGNED), |a| a)
    }

    fn extend(bits: u64) -> i64 {
        (bits << (64 - F::WIDTH)).cast_signed() >> (64 - F::WIDTH)
    }
}

impl<M: Machine, F: Float> Neg for Real<M, F> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Prim::Neg, |a| a ^ F::SIGN)
    }
}

macro_rules! real_operators {
    ($($name:ident $method:ident,)*) => {$(
        impl<M: Machine, F: Float, A: Arg<M, Floating<F>>> $name<A> for Real<M, F> {
            type Output = Self;

            fn $method(self, other: A) -> Self {
                self.binary(Prim::$name, other, |a, b| F::decode(a).$method(F::decode(b)).encode())
            }
        }

        impl<M: Machine, F: Float> $name<Real<M, F>> for f64 {
            type Output = Real<M, F>;

            fn $method(self, other: Real<M, F>) -> Real<M, F> {
                other.lift(self).$method(other)
            }
        }
    )*};
}

real_operators! { Add add, Sub sub, Mul mul, Div div, }

macro_rules! bits_operators {
    ($($name:ident $method:ident => $prim:ident $value:ident,)*) => {$(
        impl<M: Machine, F: Float, A: Arg<M, Unsigned<F>>> $name<A> for Bits<M, F> {
            type Output = Self;

            fn $method(self, other: A) -> Self {
                self.binary(Prim::$prim, other, |a, b| a.$value(b) & Self::ALL)
            }
        }
    )*};
}

bits_operators! {
    Add add => Add wrapping_add,
    Sub sub => Sub wrapping_sub,
    BitAnd bitand => And bitand,
    BitXor bitxor => Xor bitxor,
}

macro_rules! shift_operators {
    ($($name:ident $method:ident,)*) => {$(
        impl<M: Machine, F: Float> $name<u32> for Bits<M, F> {
            type Output = Self;

            fn $method(self, count: u32) -> Self {
                self.binary(Prim::$name, u64::from(count), |a, b| a.$method(b) & Self::ALL)
            }
        }
    )*};
}

shift_operators! { Shl shl, Shr shr, }

macro_rules! truth_operators {
    ($($name:ident $method:ident => $prim:ident,)*) => {$(
        impl<M: Machine> $name for Truth<M> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Prim::$prim, other, u64::$method)
            }
        }
    )*};
}

truth_operators! { BitAnd bitand => And, BitOr bitor => Or, }
