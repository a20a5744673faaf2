//! Measures the memory's bandwidth on every processor, with plain loops over arrays that are already mapped.

use std::hint::black_box;
use std::time::Instant;

use serde::Serialize;

/// Of each of three arrays.
const CELLS: usize = 1 << 26;
const TRIALS: usize = 5;

/// In bytes a second.
#[derive(Serialize)]
pub struct Bandwidth {
    /// Of summing the three arrays.
    read: f64,
    /// Of `a = b + s * c`, counting each array once.
    triad: f64,
}

pub fn measure() -> Bandwidth {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shares = vec![[1.0, 2.0, 3.0].map(|cell| vec![cell; CELLS / threads]); threads];
    let mut best_of = |work: fn(&mut [Vec<f64>; 3])| {
        let trial = |_| {
            let start = Instant::now();
            std::thread::scope(|scope| shares.iter_mut().for_each(|share| _ = scope.spawn(move || work(share))));
            (3 * size_of::<f64>() * CELLS) as f64 / start.elapsed().as_secs_f64()
        };
        (0..TRIALS).map(trial).fold(0.0, f64::max)
    };
    Bandwidth {
        read: best_of(|[a, b, c]| {
            let cells = a.iter().zip(&*b).zip(&*c);
            black_box(cells.fold(0, |sum, ((a, b), c)| sum ^ a.to_bits() ^ b.to_bits() ^ c.to_bits()));
        }),
        triad: best_of(|[a, b, c]| {
            black_box(a).iter_mut().zip(&*b).zip(&*c).for_each(|((a, b), c)| *a = b + 3.0 * c);
        }),
    }
}
