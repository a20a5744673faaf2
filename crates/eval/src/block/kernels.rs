//! Typed loops for the common scalar operations, each with the bits of [`raido_ir::apply::apply`].
//!
//! Types that differ only in sign share a loop where they can. An operation that has none here is
//! applied one lane at a time. On x86-64 the loops are built for AVX2, and are not offered without it.

use raido_ir::Prim;
use raido_ir::ScalarType::{self, *};

use super::lanes::GROUP;

/// An operand's groups of lanes, `advance` bytes apart: zero for a uniform one.
#[derive(Clone, Copy)]
pub struct Stream {
    pub start: *const u8,
    pub advance: usize,
}

/// Writes `groups` whole groups, from a stream for each operand. The result overlaps none of them.
pub type Kernel = unsafe fn(result: *mut u8, operands: &[Stream; 3], groups: usize);

/// The loops of a monoid that is one scalar operation.
#[derive(Clone, Copy)]
pub struct Reducer {
    /// Combines `rows` rows of `values` in order into the `lanes` cells of `total`. Unless `prefixes`
    /// is null, each row of it receives the total so far.
    pub fold: unsafe fn(total: *mut u8, values: *const u8, prefixes: *mut u8, rows: usize, lanes: usize),
    /// Combines each of `values` in order into the cell at its place, where that is below `cells`.
    pub accumulate: unsafe fn(target: *mut u8, cells: usize, places: &[u64], values: *const u8),
}

fn is_supported() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

macro_rules! kernel {
    (|$($operand:ident: $ty:ty),*| -> $result:ty $value:block) => {{
        // References promise that nothing overlaps, which is what lets the loop be vectorised.
        #[inline(always)]
        fn group(result: &mut [$result; GROUP], $($operand: &[$ty; GROUP]),*) {
            for lane in 0..GROUP {
                $(let $operand = $operand[lane];)*
                result[lane] = $value;
            }
        }

        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        unsafe fn run(result: *mut u8, operands: &[Stream; 3], groups: usize) {
            let [$($operand,)* ..] = *operands;
            for at in 0..groups {
                // SAFETY: see `Kernel`.
                unsafe {
                    let result = &mut *result.cast::<[$result; GROUP]>().add(at);
                    group(result, $(&*$operand.start.add(at * $operand.advance).cast()),*);
                }
            }
        }
        run as Kernel
    }};
}

/// `$body` with `$alias` standing for the Rust type of `$ty`. Other types return `None`.
macro_rules! typed {
    ($ty:expr, $alias:ident in bits => $body:expr) => {
        typed!($ty, $alias in [Bool | I8 | U8 => u8, I16 | U16 => u16, I32 | U32 => u32, I64 | U64 => u64] => $body)
    };
    ($ty:expr, $alias:ident in floats => $body:expr) => {
        typed!($ty, $alias in [F32 => f32, F64 => f64] => $body)
    };
    ($ty:expr, $alias:ident in signed => $body:expr) => {
        typed!($ty, $alias in [I8 => i8, I16 => i16, I32 => i32, I64 => i64] => $body)
    };
    ($ty:expr, $alias:ident in integers $(and $($more:pat => $rust:ty),*)? ; $body:expr) => {
        typed!($ty, $alias in [
            I8 => i8, I16 => i16, I32 => i32, I64 => i64, Bool | U8 => u8, U16 => u16, U32 => u32, U64 => u64
            $($(, $more => $rust)*)?
        ] => $body)
    };
    ($ty:expr, $alias:ident in numbers => $body:expr) => {
        typed!($ty, $alias in integers and F32 => f32, F64 => f64; $body)
    };
    ($ty:expr, $alias:ident in [$($types:pat => $rust:ty),*] => $body:expr) => {
        match $ty {
            $($types => {
                type $alias = $rust;
                $body
            })*
            _ => return None,
        }
    };
}

#[inline(always)]
fn least<T: PartialOrd>(a: T, b: T) -> T {
    if (b < a) | a.ne(&a) { b } else { a }
}

#[inline(always)]
fn greatest<T: PartialOrd>(a: T, b: T) -> T {
    if (b > a) | a.ne(&a) { b } else { a }
}

/// The loop for `prim`, whose last operand has the type `ty`.
pub fn kernel(prim: Prim, ty: ScalarType) -> Option<Kernel> {
    if !is_supported() {
        return None;
    }
    Some(match prim {
        Prim::Select => {
            let bits = [U8, U16, U32, U64][ty.bytes().ilog2() as usize];
            typed!(bits, T in bits => kernel!(|choice: u8, a: T, b: T| -> T { if choice != 0 { a } else { b } }))
        }
        Prim::Lt => typed!(ty, T in numbers => kernel!(|a: T, b: T| -> bool { a < b })),
        Prim::Le => typed!(ty, T in numbers => kernel!(|a: T, b: T| -> bool { a <= b })),
        Prim::Min => typed!(ty, T in numbers => kernel!(|a: T, b: T| -> T { least(a, b) })),
        Prim::Max => typed!(ty, T in numbers => kernel!(|a: T, b: T| -> T { greatest(a, b) })),
        Prim::Convert(to) => conversion(ty, to)?,
        _ if ty.is_float() => on_floats(prim, ty)?,
        _ => on_integers(prim, ty)?,
    })
}

#[allow(clippy::unnecessary_cast, reason = "some of the pairs of types are alike")]
fn conversion(from: ScalarType, to: ScalarType) -> Option<Kernel> {
    Some(match to {
        Bool => typed!(from, T in numbers => kernel!(|a: T| -> bool { a != 0 as T })),
        F32 | F64 => typed!(from, T in numbers => typed!(to, R in floats => kernel!(|a: T| -> R { a as R }))),
        U64 if from.is_float() => return None,
        _ if from.is_float() => {
            typed!(from, T in floats => typed!(to, R in bits => kernel!(|a: T| -> R { a as i64 as R })))
        }
        _ => typed!(from, T in integers; typed!(to, R in bits => kernel!(|a: T| -> R { a as R }))),
    })
}

fn on_floats(prim: Prim, ty: ScalarType) -> Option<Kernel> {
    Some(typed!(ty, T in floats => match prim {
        Prim::Add => kernel!(|a: T, b: T| -> T { a + b }),
        Prim::Sub => kernel!(|a: T, b: T| -> T { a - b }),
        Prim::Mul => kernel!(|a: T, b: T| -> T { a * b }),
        Prim::Div => kernel!(|a: T, b: T| -> T { a / b }),
        Prim::Neg => kernel!(|a: T| -> T { -a }),
        Prim::Abs => kernel!(|a: T| -> T { a.abs() }),
        Prim::Eq => kernel!(|a: T, b: T| -> bool { a == b }),
        Prim::Ne => kernel!(|a: T, b: T| -> bool { a != b }),
        Prim::Sqrt => kernel!(|a: T| -> T { a.sqrt() }),
        Prim::Floor => kernel!(|a: T| -> T { a.floor() }),
        Prim::Ceil => kernel!(|a: T| -> T { a.ceil() }),
        Prim::Trunc => kernel!(|a: T| -> T { a.trunc() }),
        Prim::Round => kernel!(|a: T| -> T { a.round_ties_even() }),
        Prim::Fma => kernel!(|a: T, b: T, c: T| -> T { a.mul_add(b, c) }),
        Prim::CopySign => kernel!(|a: T, b: T| -> T { a.copysign(b) }),
        _ => return None,
    }))
}

#[allow(clippy::unnecessary_cast, reason = "a shift's count is a `u32` for one of the types")]
fn on_integers(prim: Prim, ty: ScalarType) -> Option<Kernel> {
    Some(match prim {
        Prim::Not if ty == Bool => kernel!(|a: u8| -> u8 { a ^ 1 }),
        Prim::Abs => typed!(ty, T in signed => kernel!(|a: T| -> T { a.wrapping_abs() })),
        Prim::Shr => typed!(ty, T in integers; kernel!(|a: T, b: T| -> T { a.wrapping_shr(b as u32) })),
        Prim::MulHi if ty == U32 => kernel!(|a: u32, b: u32| -> u32 { ((a as u64 * b as u64) >> 32) as u32 }),
        Prim::MulHi if ty == U64 => kernel!(|a: u64, b: u64| -> u64 { ((a as u128 * b as u128) >> 64) as u64 }),
        Prim::Quot | Prim::Rem | Prim::Div | Prim::Mod => typed!(ty, T in [I32 => i32, I64 => i64] => {
            /// The quotient and the remainder, rounded towards zero or else downwards.
            #[inline(always)]
            fn divide(a: T, b: T, floored: bool) -> (T, T) {
                let (quotient, rest) = if b == 0 { (0, 0) } else { (a.wrapping_div(b), a.wrapping_rem(b)) };
                if floored && rest != 0 && (rest ^ b) < 0 { (quotient - 1, rest + b) } else { (quotient, rest) }
            }
            match prim {
                Prim::Quot => kernel!(|a: T, b: T| -> T { divide(a, b, false).0 }),
                Prim::Rem => kernel!(|a: T, b: T| -> T { divide(a, b, false).1 }),
                Prim::Div => kernel!(|a: T, b: T| -> T { divide(a, b, true).0 }),
                _ => kernel!(|a: T, b: T| -> T { divide(a, b, true).1 }),
            }
        }),
        _ => typed!(ty, T in bits => match prim {
            Prim::Add => kernel!(|a: T, b: T| -> T { a.wrapping_add(b) }),
            Prim::Sub => kernel!(|a: T, b: T| -> T { a.wrapping_sub(b) }),
            Prim::Mul => kernel!(|a: T, b: T| -> T { a.wrapping_mul(b) }),
            Prim::Neg => kernel!(|a: T| -> T { a.wrapping_neg() }),
            Prim::And => kernel!(|a: T, b: T| -> T { a & b }),
            Prim::Or => kernel!(|a: T, b: T| -> T { a | b }),
            Prim::Xor => kernel!(|a: T, b: T| -> T { a ^ b }),
            Prim::Not => kernel!(|a: T| -> T { !a }),
            Prim::Shl => kernel!(|a: T, b: T| -> T { a.wrapping_shl(b as u32) }),
            Prim::Eq => kernel!(|a: T, b: T| -> bool { a == b }),
            Prim::Ne => kernel!(|a: T, b: T| -> bool { a != b }),
            _ => return None,
        }),
    })
}

/// Folds `N` lanes of rows that are `lanes` apart, with the totals in the processor's registers.
///
/// # Safety
/// As for [`Reducer::fold`], from the first of these lanes on.
#[inline(always)]
unsafe fn fold_strip<T: Copy, const N: usize>(
    (total, values, prefixes): (*mut T, *const T, Option<*mut T>),
    (rows, lanes): (usize, usize),
    combine: impl Fn(T, T) -> T,
) {
    // SAFETY: the caller vouches for all three.
    unsafe {
        let mut running = *total.cast::<[T; N]>();
        for row in 0..rows {
            let next = *values.add(row * lanes).cast::<[T; N]>();
            for lane in 0..N {
                running[lane] = combine(running[lane], next[lane]);
            }
            if let Some(prefixes) = prefixes {
                *prefixes.add(row * lanes).cast() = running;
            }
        }
        *total.cast() = running;
    }
}

macro_rules! reducer {
    ($combine:expr) => {{
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        unsafe fn fold(total: *mut u8, values: *const u8, prefixes: *mut u8, rows: usize, lanes: usize) {
            const STRIP: usize = 16;
            let from = |lane: usize| {
                let prefixes = (!prefixes.is_null()).then_some(prefixes.cast::<T>().wrapping_add(lane));
                (total.cast::<T>().wrapping_add(lane), values.cast::<T>().wrapping_add(lane), prefixes)
            };
            // SAFETY: the strips cover the lanes exactly.
            unsafe {
                for strip in 0..lanes / STRIP {
                    fold_strip::<T, STRIP>(from(strip * STRIP), (rows, lanes), $combine);
                }
                for lane in lanes / STRIP * STRIP..lanes {
                    fold_strip::<T, 1>(from(lane), (rows, lanes), $combine);
                }
            }
        }

        unsafe fn accumulate(target: *mut u8, cells: usize, places: &[u64], values: *const u8) {
            for (lane, &place) in places.iter().enumerate().filter(|&(_, &place)| place < cells as u64) {
                // SAFETY: the place is within the target, and there is a value for each.
                unsafe {
                    let cell = target.cast::<T>().add(place as usize);
                    *cell = $combine(*cell, *values.cast::<T>().add(lane));
                }
            }
        }
        Reducer { fold, accumulate }
    }};
}

pub fn reducer(prim: Prim, ty: ScalarType) -> Option<Reducer> {
    if !is_supported() {
        return None;
    }
    Some(match prim {
        Prim::Add if ty.is_float() => typed!(ty, T in floats => reducer!(<T as std::ops::Add>::add)),
        Prim::Mul if ty.is_float() => typed!(ty, T in floats => reducer!(<T as std::ops::Mul>::mul)),
        Prim::Add => typed!(ty, T in [I32 | U32 => u32, I64 | U64 => u64] => reducer!(T::wrapping_add)),
        Prim::Mul => typed!(ty, T in [I64 | U64 => u64] => reducer!(T::wrapping_mul)),
        Prim::Min => typed!(ty, T in [I32 => i32, I64 => i64, F32 => f32, F64 => f64] => reducer!(least::<T>)),
        Prim::Max => typed!(ty, T in [I32 => i32, I64 => i64, F32 => f32, F64 => f64] => reducer!(greatest::<T>)),
        Prim::And => typed!(ty, T in [Bool => u8] => reducer!(<T as std::ops::BitAnd>::bitand)),
        Prim::Or => typed!(ty, T in [Bool => u8] => reducer!(<T as std::ops::BitOr>::bitor)),
        _ => return None,
    })
}
