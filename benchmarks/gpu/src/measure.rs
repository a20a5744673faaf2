//! Times work on a device, and what queuing it costs the host.

use std::time::{Duration, Instant};

use raido::array::with_device;
use raido::{Array, DType, Device, Error};
use serde_json::{Value, json};

use crate::cases::Case;

/// Each figure is the best of so many batches.
const BATCHES: usize = 3;
/// Few enough that the driver's queue does not fill, which would make the host wait.
const LAUNCHES: u32 = 200;

fn best(batches: usize, mut batch: impl FnMut() -> Result<Duration, Error>) -> Result<f64, Error> {
    (0..batches).try_fold(f64::INFINITY, |best, _| Ok(best.min(batch()?.as_secs_f64())))
}

/// With no repeats it runs just once, which is for a trace.
pub fn time(device: Device, case: &Case, side: usize, repeats: u32) -> Result<Value, Error> {
    with_device(Some(device), || {
        let (inputs, work) = (case.inputs(side)?, case.prepare()?);
        work(&inputs)?;
        eprintln!("warm");
        let before = device.counts();
        work(&inputs)?;
        let counts = device.counts() - before;
        let seconds = best(if repeats == 0 { 0 } else { BATCHES }, || {
            let (outcome, took) = device.time(|| (0..repeats).try_for_each(|_| work(&inputs).map(drop)))?;
            outcome.map(|()| took / repeats)
        })?;
        let launches = counts.launches + counts.library_calls;
        let waits = counts.downloads + counts.status_reads + counts.uploads;
        Ok(json!({ "seconds": seconds, "launches": launches, "waits": waits }))
    })
}

/// The host's time for a sum of two tiny arrays, beside that of an empty kernel through the driver alone.
pub fn launch(device: Device) -> Result<Value, Error> {
    let array = Array::ones(DType::F32, [32])?.to_device(Some(device))?;
    let engine = best(20, || {
        device.synchronise()?;
        let start = Instant::now();
        (0..LAUNCHES).try_for_each(|_| (&array + &array).eval().map(drop))?;
        Ok(start.elapsed() / LAUNCHES)
    })?;
    Ok(json!({ "engine": engine, "bare": best(20, || Ok(device.bare_launch_time(LAUNCHES)?))? }))
}
