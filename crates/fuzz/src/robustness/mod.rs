//! Seeded trials of bad input and odd calls, which may end in any error but not in a panic, a crash or a hang.

mod arrays;
mod leaks;
mod mutate;
mod readers;
mod server;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::{Args, Subcommand};
use fastrand::Rng;

/// The longest that one trial may take, on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Subcommand)]
pub enum Campaign {
    /// Give a reader mutations of the project's own files
    Reader {
        reader: readers::Reader,
        #[command(flatten)]
        seeds: Seeds,
    },
    /// Give a server mutated commands
    Server {
        /// The `raido` command, which writes the server
        command: std::path::PathBuf,
        #[command(flatten)]
        seeds: Seeds,
    },
    /// Make random sequences of calls on arrays
    Arrays(Seeds),
    /// Check that repeated calls leave no memory, mappings or descriptors behind
    Leaks {
        #[arg(long, default_value_t = 1_000_000)]
        calls: usize,
    },
}

#[derive(Args)]
pub struct Seeds {
    /// The seed of the first trial; the others count on from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Print each seed and what it tries first, which shows the cause of a crash
    #[arg(long)]
    trace: bool,
}

/// One trial's randomness, and the record of what it has tried.
struct Trial {
    random: Rng,
    steps: Vec<String>,
    is_traced: bool,
}

impl Trial {
    fn record(&mut self, step: String) {
        if self.is_traced {
            eprintln!("{step}");
        }
        self.steps.push(step);
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }
}

impl Campaign {
    /// Whether nothing was found.
    pub fn run(self) -> Result<bool, raido::Error> {
        raido::with_large_stack(|| match self {
            Self::Reader { reader, seeds } => Ok(seeds.run(reader.trial()?)),
            Self::Server { command, seeds } => Ok(seeds.run(server::trial(&command)?)),
            Self::Arrays(seeds) => Ok(seeds.run(arrays::trial)),
            Self::Leaks { calls } => leaks::check(calls),
        })
    }
}

impl Seeds {
    /// A trial fails by panicking, and otherwise says whether its input was accepted.
    fn run(&self, mut attempt: impl FnMut(&mut Trial) -> bool) -> bool {
        let progress = watch();
        let (mut accepted, mut failed) = (0, 0);
        for seed in (0..self.count).map(|offset| self.seed.wrapping_add(offset)) {
            _ = progress.send(seed);
            let mut trial = Trial { random: Rng::with_seed(seed), steps: Vec::new(), is_traced: self.trace };
            trial.record(format!("-- Seed {seed}"));
            match catch_unwind(AssertUnwindSafe(|| attempt(&mut trial))) {
                Ok(is_accepted) => accepted += u64::from(is_accepted),
                Err(_) => {
                    failed += 1;
                    println!("{}", trial.steps.join("\n"));
                }
            }
        }
        eprintln!("{accepted} accepted, {} refused, {failed} failed", self.count - accepted - failed);
        failed == 0
    }
}

/// Ends the process if one seed is not followed by the next in time.
fn watch() -> mpsc::Sender<u64> {
    let (progress, seeds) = mpsc::channel();
    std::thread::spawn(move || {
        let mut current = 0;
        loop {
            match seeds.recv_timeout(PATIENCE) {
                Ok(seed) => current = seed,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        eprintln!("seed {current} is not done after {PATIENCE:?}");
        std::process::exit(1)
    });
    progress
}
