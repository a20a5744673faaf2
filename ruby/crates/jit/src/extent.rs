//! The extents of `jit_for`: counts, ranges and arithmetic sequences.

use magnus::value::ReprValue;
use magnus::{Integer, Range, Value};
use raido_kernel::Step;
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Result, number};

use crate::error::unsupported;

/// The indices along one axis of a loop.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: i64,
    pub count: usize,
    pub step: i64,
}

impl Extent {
    pub fn counting(count: usize) -> Self {
        Self { first: 0, count, step: 1 }
    }

    #[inline]
    pub fn read(value: Value) -> Result<Self> {
        match number::fixnum(value) {
            Some(count) => Ok(Self::counting(count.max(0) as usize)),
            None => Self::read_sequence(value),
        }
    }

    fn read_sequence(value: Value) -> Result<Self> {
        let integer = |part: Option<Value>| Integer::from_value(part?)?.to_i64().ok();
        let parts = |sequence: Sequence| {
            Some((
                integer(sequence.begin)?,
                integer(sequence.end)?,
                integer(Some(sequence.step))?,
                sequence.excludes_end,
            ))
        };
        let Some((first, end, step, excludes_end)) = Sequence::of(value)?.and_then(parts).filter(|parts| parts.2 != 0)
        else {
            unsupported!(
                "an extent is a count, a Range or a sequence such as `9.step(0, -1)`, of 64-bit Integers and with \
                 both its ends, not {}",
                value.inspect()
            );
        };
        let distance = i128::from(end) - i128::from(first);
        // An empty range such as `1...0` is how a loop over too few cells ends, not a way of counting down.
        if distance < -1 && Range::from_value(value).is_some() {
            let range = value.inspect();
            unsupported!("the Range {range} has no elements: count down with `{first}.step({end}, -1)`");
        }
        let reach = distance * i128::from(step.signum()) - i128::from(excludes_end);
        let count = if reach < 0 { 0 } else { reach / i128::from(step).abs() + 1 };
        match i64::try_from(count) {
            Ok(count) => Ok(Self { first, count: count as usize, step }),
            Err(_) => unsupported!("the extent {} has more than 2**63 - 1 elements", value.inspect()),
        }
    }

    pub fn step_class(&self) -> Step {
        match self.step {
            1 => Step::One,
            -1 => Step::MinusOne,
            _ => Step::Any,
        }
    }
}
