//! Measures how long a call spends in each loop of its source.
//!
//! The code notes which loop each thread is in, and another thread looks at the caller's note many times a
//! millisecond. The caller takes its share of every threaded loop, so the times add up to that of the call.

#![allow(unsafe_code, reason = "the note is a variable of the generated code")]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use raido_ir::{Origin, Program};

use crate::compile::pipeline;
use crate::{Error, Instance, Interface, LoopReport, Options, Settings, Value, optimise};

const INTERVAL: Duration = Duration::from_micros(100);

pub struct Profiler {
    instance: Instance,
    origins: Vec<Origin>,
    loops: Vec<LoopReport>,
}

/// The time in one loop, apart from that in the loops within it.
pub struct LoopTime {
    /// The source loops that are fused into it. There are none for the time outside every loop.
    pub origins: Vec<Origin>,
    pub time: Duration,
    pub is_threaded: bool,
    pub is_vectorised: bool,
}

impl Profiler {
    pub fn new(mut program: Program, options: &Options, settings: Settings) -> Result<Self, Error> {
        if options.gpu.is_some() {
            return Err(Error::Usage(
                "loops are profiled on the CPU; on a GPU, `raido run -P` times each kernel".into(),
            ));
        }
        optimise(&mut program, options)?;
        let generated =
            raido_codegen::generate_marked(&program, &options.for_generator(raido_runtime::available_threads()));
        let object = pipeline::compile(Interface::of(&program), &generated.units, options)?;
        Ok(Self { instance: Instance::native(&object, settings)?, origins: program.origins, loops: generated.loops })
    }

    pub fn interface(&self) -> &Interface {
        self.instance.interface()
    }

    /// Calls an entry point once. The longest time comes first.
    pub fn measure(&mut self, entry: &str, arguments: Vec<Value>) -> Result<Vec<LoopTime>, Error> {
        let address = self.instance.address(raido_codegen::MARK_FUNCTION)?;
        // SAFETY: the function gives the address of this thread's note, an aligned word that is only stored whole.
        // It lasts as long as this thread and the instance's library, and so beyond this call.
        let mark = unsafe {
            AtomicU32::from_ptr(std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn() -> *mut u32>(address)())
        };
        mark.store(0, Relaxed);
        let is_done = AtomicBool::new(false);
        let (outcome, mut times) = std::thread::scope(|scope| {
            let sampler = scope.spawn(|| sample(mark, &is_done));
            let outcome = self.instance.call_timed(entry, arguments);
            is_done.store(true, Relaxed);
            (outcome, sampler.join().unwrap_or_default())
        });
        times.remove(&0);
        let outside = outcome?.1.saturating_sub(times.values().sum());
        let mut rows: Vec<_> =
            times.into_iter().chain([(0, outside)]).map(|(mark, time)| self.row(mark, time)).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.time));
        Ok(rows)
    }

    fn row(&self, mark: u32, time: Duration) -> LoopTime {
        let report = self.loops.iter().find(|report| report.origins.first().is_some_and(|first| first.0 + 1 == mark));
        let origins = report.map_or_else(
            || mark.checked_sub(1).into_iter().collect(),
            |report| report.origins.iter().map(|id| id.0).collect::<Vec<_>>(),
        );
        let mut origins: Vec<_> = origins.into_iter().map(|id| self.origins[id as usize].clone()).collect();
        origins.sort();
        origins.dedup();
        let (is_threaded, is_vectorised) = report.map_or((false, false), |report| (report.threaded, report.vectorised));
        LoopTime { origins, time, is_threaded, is_vectorised }
    }
}

/// Gives each interval to the loop that is noted at its end.
fn sample(mark: &AtomicU32, is_done: &AtomicBool) -> BTreeMap<u32, Duration> {
    let (mut times, mut last) = (BTreeMap::new(), Instant::now());
    while !is_done.load(Relaxed) {
        std::thread::sleep(INTERVAL);
        let now = Instant::now();
        *times.entry(mark.load(Relaxed)).or_default() += now - std::mem::replace(&mut last, now);
    }
    times
}
