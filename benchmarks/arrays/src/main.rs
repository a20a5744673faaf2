//! The worker that runs Raido's side of the Rust door. docs/benchmarking.md describes the protocol.

mod inputs;
mod rows;

use std::hint::black_box;
use std::time::Instant;

use raido_array::{Array, DType};
use serde::Deserialize;
use serde_json::{Value, json};

use rows::{Call, Recipe};

type Error = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Error>;

const SAMPLES: usize = 61;

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "lowercase")]
enum Request {
    Prepare { recipe: Recipe },
    First,
    Digest,
    Time { calls: u64 },
}

#[derive(Default)]
struct Worker {
    call: Option<Call>,
    result: Option<Array>,
}

impl Worker {
    fn answer(&mut self, line: &str) -> Result<Value> {
        let call = self.call.as_ref().ok_or("no row is prepared");
        let request = serde_json::from_str(line)?;
        let start = Instant::now();
        match request {
            Request::Prepare { recipe } => {
                self.call = Some(recipe.prepare()?);
                // What the making of the operands has freed would hide the memory that the first call takes.
                raido_runtime::release_free_pages();
            }
            Request::First => self.result = Some(call?()?),
            Request::Digest => return digest(&self.result.take().ok_or("there is no result")?),
            Request::Time { calls } => {
                let call = call?;
                (0..calls).try_for_each(|_| black_box(call()).map(drop))?;
            }
        }
        Ok(json!(start.elapsed().as_secs_f64()))
    }
}

/// The same numbers as `digest` in `harness/worker.py` gives.
fn digest(result: &Array) -> Result<Value> {
    let lazy = result.lazy();
    let scalars = if result.dtype().is_complex() { Array::stack([lazy.real(), lazy.imag()], -1)?.lazy() } else { lazy };
    Ok(scalars.cast(DType::F64).filled(-1.0).eval()?.with_cells(|cells: &[f64], _| {
        let spread = (0..SAMPLES).map(|sample| sample * cells.len().saturating_sub(1) / (SAMPLES - 1));
        let samples: Vec<_> = spread.filter_map(|at| cells.get(at)).collect();
        json!([result.shape(), [cells.iter().sum::<f64>()], samples])
    })?)
}

fn main() -> Result<()> {
    let mut worker = Worker::default();
    for line in std::io::stdin().lines() {
        match worker.answer(&line?) {
            Ok(value) => println!("{}", json!({ "value": value })),
            Err(error) => println!("{}", json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}
