//! How many runs a measurement takes, and how far its mean can be trusted.

use std::time::{Duration, Instant};

use raido::Error;

/// The first phase lasts at least this long, unless it reaches [`MANY_RUNS`].
const FIRST_PHASE: Duration = Duration::from_millis(500);
const MANY_RUNS: usize = 100_000;

/// The mean has converged when its interval reaches no further than this share of it.
const PRECISION: f64 = 0.02;

#[derive(Clone, Copy)]
pub enum Plan {
    Exactly(usize),
    /// At least `runs`, and then more for up to `patience`, until the mean converges.
    AtLeast {
        runs: usize,
        patience: Duration,
    },
}

/// In microseconds.
pub struct Estimate {
    pub mean: f64,
    /// Half the width of the 95% confidence interval.
    pub margin: f64,
}

impl Estimate {
    /// Runs that resemble their neighbours, as while a processor heats up, count for fewer.
    pub fn of(times: &[Duration]) -> Self {
        let micros = |time: &Duration| time.as_secs_f64() * 1e6;
        let count = times.len() as f64;
        let mean = times.iter().map(micros).sum::<f64>() / count;
        let deviations = || times.iter().map(|time| micros(time) - mean);
        let squares: f64 = deviations().map(|deviation| deviation * deviation).sum();
        if squares == 0.0 {
            return Self { mean, margin: 0.0 };
        }
        let correlation = (deviations().zip(deviations().skip(1)).map(|(a, b)| a * b).sum::<f64>() / squares).max(0.0);
        let independent = (count * (1.0 - correlation) / (1.0 + correlation)).max(2.0);
        Self { mean, margin: student(independent - 1.0) * (squares / (count - 1.0) / independent).sqrt() }
    }

    /// Times are reported in whole microseconds, so half of one is precise enough.
    fn has_converged(&self) -> bool {
        self.margin <= (PRECISION * self.mean).max(0.5)
    }
}

/// The 97.5th percentile of Student's distribution, within 4%, as a series in the degrees of freedom.
fn student(degrees: f64) -> f64 {
    1.96 + (2.372 + (2.823 + 5.551 / degrees) / degrees) / degrees
}

impl Plan {
    pub fn measure(self, mut run: impl FnMut() -> Result<Duration, Error>) -> Result<Vec<Duration>, Error> {
        let (runs, patience) = match self {
            Self::Exactly(runs) => return (0..runs).map(|_| run()).collect(),
            Self::AtLeast { runs, patience } => (runs, patience),
        };
        let (mut times, start) = (Vec::new(), Instant::now());
        while times.len() < runs || start.elapsed() < FIRST_PHASE && times.len() < MANY_RUNS {
            times.push(run()?);
        }
        let (start, mut judged_at) = (Instant::now(), times.len());
        while start.elapsed() < patience {
            if times.len() >= judged_at {
                if Estimate::of(&times).has_converged() {
                    break;
                }
                judged_at += judged_at.div_ceil(4);
            }
            times.push(run()?);
        }
        Ok(times)
    }
}
