//! Random fills. Each namespace has one stream, in which every cell that is drawn takes the next place.

use std::sync::{MutexGuard, PoisonError};

use magnus::Value;
use magnus::value::ReprValue;
use raido::array::Draws;
use raido::{DType, Expr, Random};
use raido_ruby_base::{Call, Number, Result, nil, number, raise, ruby};

use crate::convert::cell;
use crate::filling::generate;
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

/// The numbers that name the place of an array's draws, which the stream then leaves behind.
fn next_place(this: NArray) -> Result<[(Number, DType); 3]> {
    let shape = this.shape()?;
    Ok(stream(this.namespace).advance(&shape)?)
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
    let dtype = this.dtype()?;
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
    let [low, count, surplus] = Draws::bounds(dtype, low..=high - 1)?;
    let [seed, stream, first] = next_place(this)?;
    generate(this, call, [seed, stream, first, low, count, surplus], |shape, [place @ .., low, count, surplus]| {
        Ok(Draws { place, shape }.integers(dtype, [low, count, surplus]))
    })
}

/// From `low` to below `high`, separately for each part of a complex number.
fn uniform(this: NArray, call: Call) -> Result<Value> {
    let (([], bounds), dtype) = (call.positional()?, this.dtype()?);
    let [low, high] = match bounds {
        [Some(low), Some(high)] => [cell(low, dtype)?, cell(high, dtype)?],
        [Some(high), None] => [Number::Int(0), cell(high, dtype)?],
        _ => return generate(this, call, next_place(this)?, |shape, place| Ok(Draws { place, shape }.uniform(dtype)?)),
    };
    let [seed, stream, first] = next_place(this)?;
    generate(this, call, [seed, stream, first, (low, dtype), (high, dtype)], |shape, [place @ .., low, high]| {
        let fractions = Draws { place, shape }.uniform(dtype)?;
        let between = |part: fn(&Expr) -> Expr| {
            let (low, high) = (part(&low), part(&high));
            let drawn = part(&fractions) * (&high - &low) + &low;
            // Rounding can reach the bound that is left out.
            drawn.eq(high).choose(low, &drawn)
        };
        Ok(if dtype.is_complex() { between(Expr::real).complex(between(Expr::imag)) } else { between(Expr::clone) })
    })
}

fn normal(this: NArray, call: Call) -> Result<Value> {
    let (([], [mean, deviation]), dtype) = (call.positional()?, this.dtype()?);
    let mean = mean.map_or(Ok(Number::Int(0)), |mean| cell(mean, dtype))?;
    let deviation = deviation.map_or(Ok(Number::Int(1)), |deviation| cell(deviation, dtype.real()))?;
    let ([seed, stream, first], working) = (next_place(this)?, dtype.working());
    let numbers = [seed, stream, first, (mean, working), (deviation, working)];
    generate(this, call, numbers, |shape, [place @ .., mean, deviation]| {
        Ok((Draws { place, shape }.normal(working)? * deviation + mean).cast(dtype))
    })
}
