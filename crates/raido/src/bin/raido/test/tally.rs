//! Prints failures as they come, progress, and the summary.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use raido::Error;

use super::Event;
use crate::streams::{note, print};

pub struct Tally {
    left: usize,
    passed: usize,
    failed: usize,
    caseless: usize,
    /// How many programs or cases were left out, by what they are and why.
    skipped: BTreeMap<(&'static str, String), usize>,
    on_terminal: bool,
    last_progress: Instant,
}

impl Tally {
    pub fn new(left: usize, on_terminal: bool) -> Self {
        let tally = Self {
            left,
            passed: 0,
            failed: 0,
            caseless: 0,
            skipped: BTreeMap::new(),
            on_terminal,
            last_progress: Instant::now(),
        };
        tally.redraw(&tally.progress());
        tally
    }

    fn progress(&self) -> String {
        format!("{} to go ({} passed and {} failed so far)", self.left, self.passed, self.failed)
    }

    fn redraw(&self, line: &str) {
        if self.on_terminal {
            eprint!("\r\x1b[K{line}");
        }
    }

    pub fn add(&mut self, file: &Path, events: Vec<Event>) -> Result<(), Error> {
        let (mut failures, mut tested) = (String::new(), true);
        for event in events {
            match event {
                Event::Failed(message) => {
                    failures.extend(message.trim_end().lines().flat_map(|line| ["  ", line, "\n"]))
                }
                Event::Skipped(reason) => *self.skipped.entry(("case", reason)).or_default() += 1,
                Event::Excluded(reason) => {
                    *self.skipped.entry(("program", reason)).or_default() += 1;
                    tested = false;
                }
                Event::Caseless => self.caseless += 1,
                Event::Stage(_) | Event::Finished => {}
            }
        }
        self.left -= 1;
        if failures.is_empty() {
            self.passed += usize::from(tested);
        } else {
            self.failed += 1;
            self.redraw("");
            print(format_args!("FAILED {}\n{failures}\n", file.display()))?;
        }
        self.redraw(&self.progress());
        if !self.on_terminal && self.last_progress.elapsed() >= Duration::from_secs(60) {
            note(self.progress());
            self.last_progress = Instant::now();
        }
        Ok(())
    }

    /// Whether no program has failed.
    pub fn finish(self) -> Result<bool, Error> {
        self.redraw("");
        let counted = |count: usize, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        if self.caseless > 0 {
            let programs = counted(self.caseless, "program");
            note(format_args!("Only compiled {programs}: no case such as `-- input {{ 1 }}` follows a line `-- ==`"));
        }
        for (&(what, ref reason), &count) in &self.skipped {
            print(format_args!("Skipped {}: {reason}\n", counted(count, what)))?;
        }
        print(format_args!("{} passed, {} failed\n", self.passed, self.failed))?;
        Ok(self.failed == 0)
    }
}
