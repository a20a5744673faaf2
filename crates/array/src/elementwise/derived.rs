//! Elementwise functions that are short formulas over the operations, and conversions that do not wrap.

use crate::{DType, Expr, Result, Value};

/// The powers up to this one are products, which are exact wherever they can be.
const MOST_FACTORS: u64 = 64;

shared_methods! {
    /// A power whose exponent is known, in the type of the base. An integer's negative power is truncated.
    pub fn powi(&self, exponent: i64) -> Expr {
        powi(self.lazy(), exponent).unwrap_or_else(Expr::from)
    }

    /// To `digits` decimal places, halves away from zero. Negative digits give tens, hundreds and so on.
    pub fn round_to_digits(&self, digits: i32) -> Expr {
        round_to_digits(self.lazy(), digits).unwrap_or_else(Expr::from)
    }

    /// Times two to the power `count`, rounded down, at the cells' own width: a negative count shifts right.
    pub fn shift_bits(&self, count: impl Into<Expr>) -> Expr {
        shift_bits(self.lazy(), count.into()).unwrap_or_else(Expr::from)
    }

    /// The same angle from zero to below `period`.
    pub fn wrap_angle(&self, period: f64) -> Expr {
        let wrapped = self.lazy() % period;
        // A tiny negative angle rounds up to the period itself.
        wrapped.ge(period).choose(0, &wrapped)
    }

    /// The same angle from above `-period / 2` to `period / 2`.
    pub fn centre_angle(&self, period: f64) -> Expr {
        let (within, half) = (self.fmod(period), period / 2.0);
        within.gt(half).choose(&within - period, within.le(-half).choose(&within + period, &within))
    }

    /// -1, 0 or 1, as an `i8`, where it is less than, equal to or greater than `other`. NaN gives 0.
    pub fn compare(&self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        self.gt(&other).cast(DType::I8) - self.lt(&other).cast(DType::I8)
    }

    /// Whether the two differ by at most `tolerance` of the larger magnitude, or are the same infinity.
    pub fn is_relatively_close(&self, other: impl Into<Expr>, tolerance: f64) -> Expr {
        let (ours, theirs) = (self * 1.0, other.into() * 1.0);
        let distance = (&ours - &theirs).abs();
        distance.le(ours.abs().maximum(theirs.abs()) * tolerance) & distance.is_finite() | ours.eq(&theirs)
    }

    /// Whether both are masked, both are NaN, or they are equal. It is never masked.
    pub fn is_same(&self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        (self.eq(&other) | self.is_nan() & other.is_nan()).filled(self.is_masked() & other.is_masked())
    }

    /// Whether converting a real cell to `dtype` loses nothing but a fraction. A boolean holds only 0 and 1.
    pub fn fits(&self, dtype: DType) -> Expr {
        fits(self.lazy(), dtype).unwrap_or_else(Expr::from)
    }

    /// Whether [`Self::fits`] holds of every cell that is not masked.
    pub fn all_fit(&self, dtype: DType) -> Result<bool> {
        let formula = |cells, [dtype, _]: [u64; 2]| {
            Expr(Ok(cells)).fits(DType::ALL[dtype as usize]).filled(true).all(..).0
        };
        Ok(crate::plan::evaluate_named(formula, self.term()?.clone(), [dtype as u64, 0])?.value()? == Value::Bool(true))
    }

    /// Converted to an integer type, where what lies beyond its range becomes the nearer limit, and NaN zero.
    pub fn saturating_cast(&self, dtype: DType) -> Expr {
        let Some((least, most)) = dtype.part().integer_range() else { return self.lazy().cast(dtype) };
        let [least, zero, most] = [least, 0, most].map(|limit| Expr::scalar(Value::Int(limit), dtype));
        self.fits(dtype).choose(self.lazy().cast(dtype), self.gt(0).choose(most, self.lt(0).choose(least, zero)))
    }
}

fn powi(base: Expr, exponent: i64) -> Result<Expr> {
    use crate::Operation::TruncatedPower;
    let dtype = base.dtype()?;
    Ok(match exponent {
        1 => base,
        _ if exponent == 0 || exponent.unsigned_abs() > MOST_FACTORS || exponent < 0 && !dtype.is_inexact() => {
            // An integer's powers are those of a wide one, wrapped.
            let wide = if dtype.is_inexact() { dtype } else { DType::I64 };
            Expr::apply_exact(TruncatedPower, [base.cast(wide), Expr::scalar(exponent, wide)]).cast(dtype)
        }
        ..=-1 => base.powi(-exponent).recip(),
        _ if exponent % 2 == 0 => base.powi(exponent / 2).square(),
        _ => base.powi(exponent - 1) * base,
    })
}

fn round_to_digits(cells: Expr, digits: i32) -> Result<Expr> {
    let dtype = cells.dtype()?;
    if let Some((_, most)) = dtype.part().integer_range() {
        let unit = 10_i128.checked_pow(digits.min(0).unsigned_abs()).filter(|&unit| unit <= most);
        return Ok(match unit {
            Some(1) => cells,
            Some(unit) => {
                let (rest, half) = (cells.fmod(Value::Int(unit)), Value::Int(unit / 2));
                &cells - &rest + rest.abs().ge(half).choose(rest.sign() * Value::Int(unit), 0)
            }
            // No multiple of the unit but zero fits, and zero is what an integer has for a fraction.
            None => cells.fract(),
        });
    }
    let (size, scale) = (cells.cast(DType::F64).abs(), 10_f64.powi(digits.saturating_abs()));
    let rounded = if digits >= 0 {
        let (scaled, whole_from) = (&size * scale, 2_f64.powi(52));
        // The product may fall just short of a half that the number itself reaches.
        let nearest = scaled.round_away();
        let nearest = ((&nearest + 0.5) / scale).le(&size).choose(&nearest + 1.0, &nearest);
        scaled.lt(whole_from).choose(nearest / scale, &size)
    } else {
        let units = (&size / scale).round_away();
        units.gt(0.0).choose(&units * scale, size.is_finite().choose(0.0, &size))
    };
    Ok(rounded.copysign(&cells).cast(dtype))
}

fn shift_bits(cells: Expr, count: Expr) -> Result<Expr> {
    // Every count from this one on shifts all bits out, and every type holds it.
    const ALL: i64 = 64;
    let dtype = cells.dtype()?;
    if let Some(Value::Int(count)) = count.term()?.as_weak() {
        let distance = Expr::scalar(count.unsigned_abs().min(ALL as u128) as u8, dtype);
        return Ok(if count < 0 { cells >> distance } else { cells << distance });
    }
    if !count.dtype()?.is_integer() {
        return Ok(cells << count);
    }
    let count = count.minimum(ALL).cast(DType::I64).maximum(-ALL);
    let distance = count.abs().cast(dtype);
    Ok(count.lt(0).choose(&cells >> &distance, &cells << &distance))
}

fn fits(cells: Expr, dtype: DType) -> Result<Expr> {
    Ok(match dtype.part().integer_range() {
        _ if dtype == DType::Bool => cells.eq(0) | cells.eq(1),
        // Both bounds are zero or powers of two, which a float holds exactly.
        Some((least, most)) if cells.dtype()?.is_inexact() => {
            let whole = cells.cast(cells.dtype()?.working()).trunc();
            whole.ge(least as f64) & whole.lt((most + 1) as f64)
        }
        Some((least, most)) => cells.ge(Value::Int(least)) & cells.le(Value::Int(most)),
        None => cells.eq(&cells) | cells.is_nan(),
    })
}
