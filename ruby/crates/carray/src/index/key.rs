//! What one key of `[]` picks along its axis.

use magnus::RArray;
use magnus::value::ReprValue;
use raido::array::Index;
use raido::{Array, DType};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Number, Object, Result, Value, nested, number, refuse, run};
use smallvec::SmallVec;

pub(super) enum Key {
    Strided(Index),
    /// Positions along the axis.
    List(Array),
}

/// An axis of the array that is indexed.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub number: usize,
    pub extent: usize,
}

/// An Integer, a Float that holds one, or a `CScalar` of either.
#[inline]
pub(super) fn position(key: Value) -> Result<i64> {
    number::fixnum(key).map_or_else(|| unusual_position(key), Ok)
}

fn unusual_position(key: Value) -> Result<i64> {
    let number = match Object::of(key) {
        Some(object) if crate::is_scalar(object) => Some(object.array()?.value()?),
        _ => number::read(key)?,
    };
    match number {
        Some(Number::Int(integer)) => Ok(integer.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        Some(Number::Float(float)) if float.fract() == 0.0 => Ok(float as i64),
        _ => refuse!(Index, "{} is not an index", key.inspect()),
    }
}

impl Axis {
    pub fn key(self, key: Value) -> Result<Key> {
        if key.is_nil() {
            return Ok(Key::Strided((..).into()));
        }
        if let Some(object) = Object::of(key).filter(|&object| !crate::is_scalar(object)) {
            return self.list(object.array()?).map(Key::List);
        }
        Ok(Key::Strided(match (RArray::from_value(key), Sequence::of(key)?) {
            (Some(block), _) => self.block(block)?,
            (_, Some(range)) if magnus::Range::from_value(key).is_some() => self.range(range, None)?,
            (_, Some(sequence)) => self.range(sequence, Some(position(sequence.step)?))?,
            _ => Index::At(self.checked(position(key)?)?),
        }))
    }

    fn list(self, list: Array) -> Result<Array> {
        if list.rank() > 1 {
            refuse!(Shape, "an index array for one axis has one axis itself, not shape {:?}: flatten it", list.shape());
        }
        if list.dtype() != DType::Bool {
            return check_integers(list.dtype()).and(Ok(list));
        }
        if list.len() != self.extent {
            refuse!(Shape, "a selector of {} cells does not match axis {} of {}", list.len(), self.number, self.extent);
        }
        run(list.len(), || list.nonzero())
    }

    fn counted_from_start(self, index: i64) -> i128 {
        i128::from(index) + if index < 0 { self.extent as i128 } else { 0 }
    }

    /// An index that may count from the end.
    #[inline]
    pub fn checked(self, index: i64) -> Result<i64> {
        match self.counted_from_start(index) {
            place if (0..self.extent as i128).contains(&place) => Ok(place as i64),
            _ => self.out_of_range(index.into()),
        }
    }

    #[cold]
    fn out_of_range<T>(self, index: i128) -> Result<T> {
        refuse!(Index, "index {index} is out of range for axis {} of extent {}", self.number, self.extent)
    }

    /// Without a step it runs whichever way its ends lie.
    fn range(self, range: Sequence, step: Option<i64>) -> Result<Index> {
        let place =
            |end: Option<Value>| end.map(|end| position(end).map(|end| self.counted_from_start(end))).transpose();
        let begin = place(range.begin)?;
        let end = place(range.end)?;
        let last = self.extent as i128 - 1;
        let step =
            step.unwrap_or(if begin.zip(end).is_some_and(|(begin, end)| end < begin) && last >= 0 { -1 } else { 1 });
        check_step(step)?;
        let (near, far) = if step > 0 { (0, last) } else { (last, 0) };
        let (first, direction) = (begin.unwrap_or(near), i128::from(step.signum()));
        let last = end.map_or(far, |end| if range.excludes_end { end - direction } else { end });
        let count = ((last - first) * direction).div_euclid(i128::from(step).abs()) + 1;
        self.run(first, count.max(0), step)
    }

    /// `[start]`, `[start, count]`, `[start, count, step]`, `[nil, step]` or `[range, step]`.
    fn block(self, block: RArray) -> Result<Index> {
        let parts: SmallVec<[Value; 4]> = nested::items(block).take(4).collect();
        let Some((&first, rest)) = parts.split_first().filter(|_| parts.len() <= 3) else {
            refuse!(
                Index,
                "an Array key is [start, count, step], not a list of positions: use CA_INT64([...]) for those"
            );
        };
        let rest = rest.iter().map(|&part| position(part)).collect::<Result<SmallVec<[i64; 2]>>>()?;
        let whole = Sequence { begin: None, end: None, step: first, excludes_end: false };
        match if first.is_nil() { Some(whole) } else { Sequence::of(first)? } {
            Some(range) if rest.len() <= 1 => self.range(range, rest.first().copied()),
            _ => {
                let [count, step] = [0, 1].map(|at| rest.get(at).copied().unwrap_or(1));
                if count < 0 {
                    refuse!(Index, "the count in [start, count, step] cannot be negative ({count})");
                }
                check_step(step)?;
                self.run(self.counted_from_start(position(first)?), count.into(), step)
            }
        }
    }

    fn run(self, first: i128, count: i128, step: i64) -> Result<Index> {
        let extent = self.extent as i128;
        if count == 0 {
            return if (-1..=extent).contains(&first) { Ok((0..0).into()) } else { self.out_of_range(first) };
        }
        let last = first + (count - 1) * i128::from(step);
        match [first, last].into_iter().find(|end| !(0..extent).contains(end)) {
            Some(end) => self.out_of_range(if end < 0 { end - extent } else { end }),
            None => Ok(Index::Through { start: Some(first as i64), last: last as i64, step }),
        }
    }
}

fn check_step(step: i64) -> Result<()> {
    if step == 0 {
        refuse!(Value, "the step of an index cannot be 0");
    }
    Ok(())
}

pub(crate) fn check_integers(dtype: DType) -> Result<()> {
    if !dtype.is_integer() {
        refuse!(Index, "an index array holds integers or booleans, not {}", crate::types::name(dtype));
    }
    Ok(())
}
