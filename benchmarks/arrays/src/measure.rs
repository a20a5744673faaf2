//! Times a call, and sums up its result, as `compare/measure.py` does for the peers.

use std::hint::black_box;
use std::time::Instant;

use raido_array::{Array, DType};
use serde::Serialize;

use crate::Result;
use crate::rows::Call;

const SAMPLES: usize = 61;
const BATCH_SECONDS: f64 = 0.001;
const BUDGET_SECONDS: f64 = 0.06;
const SLOW_SECONDS: f64 = 0.6;

#[derive(Serialize)]
pub struct Measurement {
    /// Of a call in the best batch.
    seconds: f64,
    digest: Digest,
}

#[derive(Serialize)]
struct Digest {
    shape: Vec<usize>,
    total: f64,
    samples: Vec<f64>,
}

impl Digest {
    fn of(result: &Array) -> Result<Self> {
        let filled = result.lazy().cast(DType::F64).filled(-1.0).eval()?;
        Ok(filled.with_cells(|cells: &[f64], _| Self {
            shape: result.shape().to_vec(),
            total: cells.iter().sum(),
            samples: (0..SAMPLES).map(|sample| cells[sample * (cells.len() - 1) / (SAMPLES - 1)]).collect(),
        })?)
    }
}

pub fn measure(call: &Call) -> Result<Measurement> {
    let start = Instant::now();
    let result = call()?;
    let mut best = start.elapsed().as_secs_f64();
    let digest = Digest::of(&result)?;
    drop(result);
    // Reading the result may have started the C compiler, which would share the processors with the calls.
    raido_array::wait_for_compiler();
    let timing = Instant::now();
    while best < SLOW_SECONDS && timing.elapsed().as_secs_f64() < BUDGET_SECONDS {
        let calls = (BATCH_SECONDS / best) as u32 + 1;
        let start = Instant::now();
        for _ in 0..calls {
            black_box(call()?);
        }
        best = best.min(start.elapsed().as_secs_f64() / f64::from(calls));
    }
    Ok(Measurement { seconds: best, digest })
}
