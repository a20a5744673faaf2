//! Random cells, from a `CArray::Rng` or from one of Ruby's generators.
//!
//! Floats are those that drawing one at a time would give, as are the integers of Ruby's generators. The integers
//! of an `Rng`, and shuffles, take one seed from the generator for the engine's counter-based stream.

#![allow(unsafe_code, reason = "Ruby's generators are drawn from through its C interface")]

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Module, RClass, RObject, Ruby, TryConvert};
use raido::array::{Element, Xoshiro};
use raido::{Array, DType, Expr, Random, s};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Call, Number, Object, Pinned, Result, Value};
use raido_ruby_base::{
    assign, check_interrupts, evaluate, methods, nil, number, protect, raise, refuse, ruby, ruby_float, ruby_integer,
    ruby_number, run,
};

use super::hide;
use super::order::COST;
use crate::{FACE, axis, store, types, writable};

static RNG: Pinned = Pinned::new();

pub(super) fn define(ruby: &Ruby, class: RClass) -> Result<(), magnus::Error> {
    methods!(FACE, class, { "random!" => uniform, "randomn!" => normal, "shuffle!" => shuffle });
    let rng = RNG.set(class.define_class("Rng", ruby.class_object())?);
    methods!(FACE, rng, {
        "bits" => |call| Ok(ruby_integer(draw(call, Xoshiro::next_word)?)),
        "random" => |call| Ok(ruby_float(draw(call, Xoshiro::next_float)?)),
        "randomn" => |call| {
            let pair = draw(call, |stream| [stream.next_float(), stream.next_float()])?;
            let [first, second] = pair.map(|float| Expr::scalar(float, DType::F64));
            Ok(ruby_number(box_muller(first, second).value()?))
        },
        "start_from" => |call| {
            let seed = u64::try_convert(call.exactly::<1>()?[0])?;
            advance(&state(call.receiver)?, |stream| *stream = Xoshiro::new(seed))?;
            Ok(call.receiver)
        },
    });
    hide(rng, &["start_from"])
}

fn state(rng: Value) -> Result<Array> {
    use magnus::Object as _;
    Object::required(RObject::try_convert(rng)?.ivar_get("@state")?)?.writable()
}

fn advance<R>(state: &Array, step: impl FnOnce(&mut Xoshiro) -> R) -> raido::array::Result<R> {
    state.with_cells_mut(|words: &mut [i64]| {
        let Ok(words) = <&mut [i64; 4]>::try_from(words) else { refuse!(Shape, "a generator's state has four words") };
        let mut stream = Xoshiro(words.map(i64::cast_unsigned));
        let drawn = step(&mut stream);
        *words = stream.0.map(u64::cast_signed);
        Ok(drawn)
    })?
}

fn draw<R>(call: Call, step: impl FnOnce(&mut Xoshiro) -> R) -> Result<R> {
    call.expect_count(0)?;
    Ok(advance(&state(call.receiver)?, step)?)
}

/// Compiled kernels use the same operations, so that they give the same bits.
fn box_muller(first: Expr, second: Expr) -> Expr {
    ((1.0 - first).log() * -2.0).sqrt() * (second * TAU).cos()
}

enum Source {
    Stream(Array),
    Given(Value),
}

impl Source {
    fn read(rng: Option<Value>) -> Result<Self> {
        Ok(match rng {
            None => Self::Given(ruby().class_random().as_value()),
            Some(rng) if rng.is_kind_of(RNG.class()) => Self::Stream(state(rng)?),
            Some(rng) if rng.respond_to("rand", false)? => Self::Given(rng),
            Some(rng) => raise!(exception_type_error, "rng: is a Random or a CArray::Rng, not {}", rng.inspect()),
        })
    }

    /// A stream of the engine's, for one seed from this source.
    fn fork(&self) -> Result<Random> {
        Ok(Random::new(match self {
            Self::Stream(state) => advance(state, Xoshiro::next_word)?,
            Self::Given(rng) => words_up_to(*rng, u64::MAX, 1)?.item()?,
        }))
    }

    /// A list of `f64`s from zero to below one.
    fn floats(&self, count: usize) -> Result<Expr> {
        Ok(match self {
            Self::Stream(state) => run(count, || advance(state, |stream| stream.floats(count))?)?.into(),
            // SAFETY: the generator is alive, and `drawn` catches what it raises.
            Self::Given(rng) => drawn(count, || unsafe { rb_sys::rb_random_real(rng.as_raw()) })?.into(),
        })
    }

    /// A list of standard normal `f64`s. A stream keeps no spare value, so that anything can continue it.
    fn normals(&self, count: usize) -> Result<Expr> {
        if let Self::Stream(_) = self {
            let (first, second) = deal(self.floats(count.saturating_mul(2))?);
            return Ok(box_muller(first, second));
        }
        let (first, second) = deal(self.floats(count.saturating_add(count % 2))?);
        let radius = (first.fmax(f64::MIN_POSITIVE).log() * -2.0).sqrt();
        let angle = second * TAU;
        let pairs = evaluate(&(&radius * angle.cos()).complex(&radius * angle.sin()))?.insert_axis(1)?;
        Ok(Expr::positions([2]).eq(0).choose(pairs.real(), pairs.imag()).flatten().slice(s![..count]))
    }

    /// A list of integers, each of `range` as likely as any other.
    fn integers(&self, dtype: DType, range: RangeInclusive<i128>, count: usize) -> Result<Expr> {
        let Self::Given(rng) = self else { return Ok(self.fork()?.integers(dtype, range, [count])) };
        let offsets = words_up_to(*rng, (range.end() - range.start()) as u64, count)?;
        Ok((offsets + Expr::scalar(*range.start() as u64, DType::U64)).cast(dtype))
    }
}

fn words_up_to(rng: Value, highest: u64, count: usize) -> Result<Array> {
    // SAFETY: the generator is alive, and `drawn` catches what it raises.
    drawn(count, || unsafe { rb_sys::rb_random_ulong_limited(rng.as_raw(), highest) })
}

/// A list of what `draw` gives. It may raise, and owns nothing.
fn drawn<T: Element>(count: usize, draw: impl Fn() -> T) -> Result<Array> {
    const BETWEEN_CHECKS: usize = 1 << 16;
    let mut outcome = Ok(());
    let list = Array::build([count], |cells| {
        outcome = cells.chunks_mut(BETWEEN_CHECKS).try_for_each(|cells| {
            protect(|| {
                cells.fill_with(&draw);
                nil().as_raw()
            })?;
            check_interrupts()
        });
        Ok(())
    })?;
    outcome.and(Ok(list))
}

/// The cells at even places, and those at odd ones.
fn deal(cells: Expr) -> (Expr, Expr) {
    (cells.slice(s![..; 2]), cells.slice(s![1..; 2]))
}

/// Stores a list with one float for each part of each cell.
fn store_parts(target: &Array, parts: Expr) -> Result<()> {
    let cells = if target.dtype().is_complex() {
        let (real, imaginary) = deal(parts);
        real.complex(imaginary)
    } else {
        parts
    };
    assign(target, cells.reshape(target.shape()))
}

/// The two ends, and whether the second is included.
fn bounds(call: Call) -> Result<Option<(Value, Value, bool)>> {
    let ([], [first, second]) = call.positional()?;
    let Some(first) = first else { return Ok(None) };
    Ok(Some(match (Sequence::of(first)?, second) {
        (Some(Sequence { begin: Some(low), end: Some(high), excludes_end, .. }), None) => (low, high, !excludes_end),
        (Some(_), _) => refuse!(Value, "a Range to draw from has two ends, and no argument after it"),
        (None, Some(high)) => (first, high, false),
        (None, None) => (ruby_integer(0), first, false),
    }))
}

fn uniform(call: Call) -> Result<Value> {
    let (call, [rng]) = call.keywords(["rng"])?;
    let target = writable(call.object()?)?;
    let source = Source::read(rng)?;
    let bounds = bounds(call)?;
    let dtype = target.dtype();
    if !dtype.is_inexact() {
        let range = if dtype == DType::Bool { 0..=1 } else { integer_range(bounds, dtype)? };
        return assign(&target, source.integers(dtype, range, target.len())?.reshape(target.shape()))
            .and(Ok(call.receiver));
    }
    let (low, high) =
        bounds.map_or(Ok((0.0, 1.0)), |(low, high, _)| Result::<_>::Ok((number::float(low)?, number::float(high)?)))?;
    if !(low < high && (high - low).is_finite()) {
        refuse!(Value, "there is no finite range from {low} to below {high} to draw from");
    }
    // Rounding must not reach the upper end.
    let highest = if dtype.real() == DType::F32 { (high as f32).next_down().into() } else { high.next_down() };
    let parts = source.floats(target.len().saturating_mul(dtype.parts()))? * (high - low) + low;
    store_parts(&target, parts.fmin(highest)).and(Ok(call.receiver))
}

fn integer_range(bounds: Option<(Value, Value, bool)>, dtype: DType) -> Result<RangeInclusive<i128>> {
    let Some((low, high, is_closed)) = bounds else {
        refuse!(Value, "random {} cells need bounds, as in random!(1..6)", types::name(dtype));
    };
    let (Number::Int(low), Number::Int(high)) = (number::required(low)?, number::required(high)?) else {
        raise!(exception_type_error, "the bounds of random integers are Integers");
    };
    let high = high.saturating_sub(i128::from(!is_closed));
    if low > high {
        refuse!(Value, "there is no integer from {low} to {high} to draw");
    }
    [low, high].into_iter().try_for_each(|end| store::checked_number(Number::Int(end), dtype).map(drop))?;
    Ok(low..=high)
}

fn normal(call: Call) -> Result<Value> {
    let (call, [rng]) = call.keywords(["rng"])?;
    call.expect_count(0)?;
    let (target, source) = (writable(call.object()?)?, Source::read(rng)?);
    let dtype = target.dtype();
    if !dtype.is_inexact() {
        refuse!(Type, "normal random numbers cannot be {}", types::name(dtype));
    }
    store_parts(&target, source.normals(target.len().saturating_mul(dtype.parts()))?).and(Ok(call.receiver))
}

fn shuffle(call: Call) -> Result<Value> {
    let (call, [along, rng]) = call.keywords(["axis", "rng"])?;
    call.expect_count(0)?;
    let target = writable(call.object()?)?;
    let (target, along) = match along {
        Some(along) => (target.clone(), axis(along, target.rank())? as isize),
        None => (target.flatten()?, 0),
    };
    let mut random = Source::read(rng)?.fork()?;
    run(target.len().saturating_mul(COST), || target.assign(random.shuffled(&target, along)))?;
    Ok(call.receiver)
}
