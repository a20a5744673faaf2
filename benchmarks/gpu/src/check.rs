//! Compares a device with the CPU, and provokes the errors that it has to report.

use raido::array::{ErrorKind, with_device};
use raido::{Array, DType, Device, Error, Program};

use crate::cases::Case;

/// A case that reads back more than this has done a part of its work on the host.
const MOST_DOWNLOADED_BYTES: u64 = 16 << 10;

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Usage(complaint())) }
}

pub fn compare(device: Device, case: &Case, sides: &[usize]) -> Result<(), Error> {
    let on_cpu = with_device(None, || case.prepare())?;
    let on_device = with_device(Some(device), || case.prepare())?;
    for &side in sides {
        let inputs = with_device(None, || case.inputs(side))?;
        let moved = inputs.iter().map(|input| input.to_device(Some(device))).collect::<Result<Vec<_>, _>>()?;
        let before = device.counts();
        let found = with_device(Some(device), || on_device(&moved))?;
        let counts = device.counts() - before;
        require(found.device() == Some(device), || format!("at side {side} the result is not on the device"))?;
        require(counts.host_calls == 0 && counts.downloaded_bytes <= MOST_DOWNLOADED_BYTES, || {
            format!("at side {side} a part of the work falls back to the host: {counts:?}")
        })?;
        let difference = difference(&found.to_device(None)?, &with_device(None, || on_cpu(&inputs))?)?;
        require(difference.is_none(), || format!("at side {side} {}", difference.unwrap_or_default()))?;
    }
    Ok(())
}

/// Says how two arrays differ. The number and the span of the wrong cells often show which bound is at fault.
fn difference(found: &Array, expected: &Array) -> Result<Option<String>, Error> {
    let outline = |array: &Array| format!("{:?} of {}", array.shape(), array.dtype());
    if outline(found) != outline(expected) {
        return Ok(Some(format!("the result is {}, not {}", outline(found), outline(expected))));
    }
    // Sums are grouped differently, and half floats may round the other way.
    let tolerance = match expected.dtype() {
        DType::F64 => 1e-12,
        DType::F32 => 1e-4,
        DType::F16 => 2e-3,
        DType::BF16 => 2e-2,
        _ => 0.0,
    };
    let cells = |array: &Array| array.lazy().cast(DType::F64).to_vec::<f64>();
    let shape = outline(expected);
    let found = cells(found)?;
    let expected = cells(expected)?;
    let is_right = |&at: &usize| (found[at] - expected[at]).abs() <= tolerance * expected[at].abs();
    let wrong: Vec<usize> = (0..found.len()).filter(|at| !is_right(at)).collect();
    Ok(wrong.first().zip(wrong.last()).map(|(&first, last)| {
        let count = wrong.len();
        let found = found[first];
        let expected = expected[first];
        format!("{count} cells of {shape} are wrong, at {first} to {last}; the first is {found:?}, not {expected:?}")
    }))
}

pub fn faults(device: Device) -> Result<(), Error> {
    with_device(Some(device), || {
        let program = Program::compile("def main (xs: []i64) = map (\\i -> xs[i]) xs")?;
        let places = Array::from_fn([100_000], |[i]| i.ge(70_000).choose(&i * 2, &i))?;
        let message = program.call("main", [&places]).err().map(|error| error.to_string()).unwrap_or_default();
        require(message.contains("[140000]") && message.contains(":1:"), || {
            format!("the first index out of bounds, 140000, and its line are not in the error `{message}`")
        })?;
        let valid = Array::arange(1000)?;
        let sum = program.call("main", [&valid])?[0].sum(..).item::<i64>()?;
        require(sum == 499_500, || format!("after an error the next call sums to {sum}, not 499500"))?;

        let too_much = 2 * device.properties().memory_bytes;
        let kind = Array::ones(DType::U8, [too_much]).err().map(|error| error.kind());
        require(kind == Some(ErrorKind::Memory), || format!("allocating {too_much} bytes gives {kind:?}"))?;
        let kept = device.pool_figures()?.free_bytes;
        require(kept == 0, || format!("the pool keeps {kept} bytes although memory has run out"))?;
        let sum = valid.sum(..).item::<i64>()?;
        require(sum == 499_500, || format!("after memory has run out a sum is {sum}, not 499500"))
    })
}
