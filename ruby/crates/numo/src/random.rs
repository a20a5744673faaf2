//! Random fills. Each namespace has one stream, in which every cell that is drawn takes the next place.

use std::sync::{MutexGuard, PoisonError};

use magnus::Value;
use magnus::value::ReprValue;
use raido::{DType, Expr, Random};
use raido_ruby_base::{Call, Number, Result, nil, number, raise, ruby};

use crate::convert::cell;
use crate::filling::write;
use crate::namespace::{Class, Namespace};
use crate::narray::NArray;

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    class_methods!(namespace.narray.class(), { "srand" => srand });
    for class in namespace.classes(DType::is_integer) {
        narray_methods!(class, { "rand" => integers });
    }
    for class in namespace.classes(DType::is_inexact) {
        narray_methods!(class, { "rand" => uniform, "rand_norm" => normal });
    }
    Ok(())
}

fn stream(namespace: &Namespace) -> MutexGuard<'_, Random> {
    namespace.random.lock().unwrap_or_else(PoisonError::into_inner)
}

fn srand(class: Class, call: Call) -> Result<Value> {
    let ([], [seed]) = call.positional()?;
    let seed: Value = match seed.filter(|seed| !seed.is_nil()) {
        Some(seed) => seed.funcall("to_int", ())?,
        None => ruby().class_object().funcall::<_, _, Value>("const_get", ("Random",))?.funcall("new_seed", ())?,
    };
    let seed = seed.funcall("&", (u64::MAX,))?;
    *stream(class.namespace) = Random::new(seed);
    Ok(nil())
}

fn integers(this: NArray, call: Call) -> Result<Value> {
    let ([first], [second]) = call.positional()?;
    let (dtype, shape) = (this.dtype()?, this.shape()?);
    let bound = |value: Value| match number::required(value)? {
        Number::Int(integer) => Ok(integer),
        _ => number::integer(value).map(i128::from),
    };
    let (low, high) = match second {
        Some(second) => (bound(first)?, bound(second)?),
        None => (0, bound(first)?),
    };
    if high <= low {
        raise!(exception_arg_error, "high must be larger than low");
    }
    let draws = stream(this.namespace).integers(dtype, low..=high - 1, shape);
    write(this, draws)
}

/// From `low` to below `high`, separately for each part of a complex number.
fn uniform(this: NArray, call: Call) -> Result<Value> {
    let ([], [first, second]) = call.positional()?;
    let (dtype, shape) = (this.dtype()?, this.shape()?);
    let scalar = |value| cell(value, dtype).map(|number| Expr::scalar(number, dtype));
    let bounds = match (first, second) {
        (Some(low), Some(high)) => Some((scalar(low)?, scalar(high)?)),
        (Some(high), None) => Some((Expr::scalar(0, dtype), scalar(high)?)),
        _ => None,
    };
    let fractions = stream(this.namespace).uniform(dtype, shape);
    let Some((low, high)) = bounds else { return write(this, fractions) };
    let between = |part: fn(&Expr) -> Expr| {
        let (low, high) = (part(&low), part(&high));
        let drawn = part(&fractions) * (&high - &low) + &low;
        // Rounding can reach the bound that is left out.
        drawn.eq(high).choose(low, &drawn)
    };
    write(
        this,
        if dtype.is_complex() { between(Expr::real).complex(between(Expr::imag)) } else { between(Expr::clone) },
    )
}

fn normal(this: NArray, call: Call) -> Result<Value> {
    let ([], [mean, deviation]) = call.positional()?;
    let (dtype, shape) = (this.dtype()?, this.shape()?);
    let mean = mean.map_or(Ok(Number::Int(0)), |mean| cell(mean, dtype))?;
    let deviation = deviation.map_or(Ok(Number::Int(1)), |deviation| cell(deviation, dtype.real()))?;
    let draws = stream(this.namespace).normal(dtype.working(), shape);
    write(this, (draws * deviation + mean).cast(dtype))
}
