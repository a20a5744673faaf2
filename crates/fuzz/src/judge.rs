//! Runs a batch of trials in every way there is, as the entry points of one program.
//!
//! The evaluator on the unoptimised IR gives the right answer. The evaluator on the optimised IR must
//! match it, though it may meet another failing check first. Compiled code must match that, message
//! and all, and have the same bits on every target and thread count.

use std::path::Path;

use raido::ir::{FunctionId, Op, Prim, Program, Tensor};
use raido::{Error, Instance, Options, Settings, Source, SourceOptions, Target, Value};
use raido_eval::FailureKind;
use serde::{Deserialize, Serialize};

use crate::compare::{check_gradient, difference};
use crate::trial::{Kind, Trial};

const THREAD_COUNTS: [usize; 3] = [1, STREAMING_THREADS, 7];
/// On this many, every result counts as too large for the processor's cache, and so is streamed past it.
const STREAMING_THREADS: usize = 2;
/// The name of the stage that runs kernels.
pub const OPENCL: &str = "opencl";

/// The last stage that trials go through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Extent {
    /// The evaluator, before and after optimisation.
    Evaluated,
    /// Also compiled code for the target of this name.
    Target(String),
    /// Also kernels on an OpenCL device.
    OpenCl,
    /// Also compiled code for every target that runs here.
    #[default]
    Everything,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub trials: Vec<Trial>,
    pub extent: Extent,
}

/// What the judge is doing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    /// `front end`, `unoptimised`, `optimised` or the name of a target.
    pub stage: String,
    /// The trial and its run, unless the step concerns the whole batch.
    pub run: Option<(usize, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// Stays the same as a program is shrunk.
    pub symptom: String,
    pub detail: String,
    /// The right results, as the end of a test block's case.
    pub expected: Option<String>,
}

impl Fault {
    pub fn new(symptom: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { symptom: symptom.into(), detail: detail.into(), expected: None }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        let line = detail.lines().rfind(|line| line.contains("error:")).unwrap_or(&detail);
        let words = line.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit() || "`'‘([".contains(c)));
        Self::new(words.collect::<Vec<_>>().join(" "), detail)
    }
}

/// Told before each step, so that a crash can be blamed; a fault belongs to the latest step.
#[derive(Serialize, Deserialize)]
pub enum Event {
    Begin(Step),
    Fault(Fault),
    /// The last event, with the fault that ended the job early, if one did.
    Done(Option<Fault>),
}

/// Results, or the message of a failed check.
type Answer = Result<Vec<Tensor>, String>;

/// One call of one trial, and what it has given so far.
struct Run {
    trial: usize,
    number: usize,
    arguments: Vec<Tensor>,
    unoptimised: Option<Answer>,
    optimised: Option<Answer>,
    compiled: Option<Answer>,
}

struct Judge<'a> {
    trials: &'a [Trial],
    /// Those of the trials that have shown no fault yet.
    runs: Vec<Run>,
    tell: &'a (dyn Fn(Event) + Sync),
}

/// Judges a job, with `folder` for its files.
pub fn judge(job: &Job, folder: &Path, tell: &(dyn Fn(Event) + Sync)) {
    let calls = job.trials.iter().enumerate().flat_map(|(at, trial)| (0..trial.runs.len()).map(move |run| (at, run)));
    let run = |(trial, number): (usize, usize)| {
        let arguments = job.trials[trial].arguments(number);
        Run { trial, number, arguments, unoptimised: None, optimised: None, compiled: None }
    };
    let mut judge = Judge { trials: &job.trials, runs: calls.map(run).collect(), tell };
    let outcome = raido::with_large_stack(|| judge.stages(&job.extent, folder));
    tell(Event::Done(outcome.err().map(Fault::from)));
}

fn entry_name(trial: usize) -> String {
    format!("e{trial}_")
}

fn evaluate(program: &Program, trial: usize, arguments: Vec<Tensor>) -> Result<Answer, Fault> {
    let entry = program.entry(&entry_name(trial)).ok_or_else(|| Fault::new("missing entry point", ""))?;
    match raido_eval::run(program, entry, arguments, &raido_eval::Settings::default()) {
        Ok(results) => Ok(Ok(results)),
        Err(failure) if matches!(failure.kind, FailureKind::Check(_)) => Ok(Err(failure.message)),
        Err(failure) => Err(Fault::new(format!("failure of kind {:?}", failure.kind), failure.to_string())),
    }
}

fn call(instance: &mut Instance, run: &Run) -> Result<Answer, Fault> {
    let tensors = |values: &[Value]| values.iter().map(Value::to_tensor).collect::<Result<Vec<_>, _>>();
    let arguments = run.arguments.iter().map(Value::from_tensor).collect::<Result<Vec<_>, _>>()?;
    let leaked = instance.leaked_buffers();
    let answer = match instance.call(&entry_name(run.trial), arguments.clone()) {
        Err(Error::Failed { message, .. }) => Err(message),
        results => Ok(tensors(&results?)?),
    };
    if tensors(&arguments)? != run.arguments {
        return Err(Fault::new("changed argument", "the call wrote to an argument that it does not consume"));
    }
    match instance.leaked_buffers() - leaked {
        0 => Ok(answer),
        count => Err(Fault::new("leak", format!("{count} buffers were not freed"))),
    }
}

fn uses_maths(program: &Program, function: FunctionId) -> bool {
    program[function].body.contains(|op| match op {
        Op::Call(callee, _) => uses_maths(program, *callee),
        op => matches!(op, Op::Prim(Prim::Math(_) | Prim::Libm(_), _)),
    })
}

/// Compares with an earlier answer, if there is one. Any two failures agree.
fn expect(kind: Kind, found: &Answer, expected: &Option<Answer>) -> Result<(), Fault> {
    match (found, expected) {
        (Ok(found), Some(Ok(expected))) => {
            difference(kind, found, expected).map_or(Ok(()), |detail| Err(Fault::new("wrong result", detail)))
        }
        (Ok(_), Some(Err(message))) => Err(Fault::new("missed failure", format!("it should fail: {message}"))),
        (Err(message), Some(Ok(_))) => Err(Fault::new("false failure", format!("it should not fail: {message}"))),
        _ => Ok(()),
    }
}

/// Values in the notation of a test block.
pub fn show(tensors: &[Tensor]) -> String {
    let show = |tensor| Value::from_tensor(tensor).map_or_else(|error| error.to_string(), |value| value.to_string());
    tensors.iter().map(show).collect::<Vec<_>>().join(" ")
}

impl Judge<'_> {
    fn begin(&self, stage: &str, run: Option<(usize, usize)>) {
        (self.tell)(Event::Begin(Step { stage: stage.into(), run }));
    }

    fn each_run(&mut self, stage: &str, mut test: impl FnMut(&Trial, &mut Run) -> Result<(), Fault>) {
        let mut faulty = Vec::new();
        let mut runs = std::mem::take(&mut self.runs);
        for run in &mut runs {
            if faulty.contains(&run.trial) {
                continue;
            }
            self.begin(stage, Some((run.trial, run.number)));
            if let Err(fault) = test(&self.trials[run.trial], run) {
                let expected = run.unoptimised.as_ref().map(|answer| match answer {
                    Ok(results) => format!("output {{ {} }}", show(results)),
                    Err(_) => "error: .".into(),
                });
                (self.tell)(Event::Fault(Fault { expected, ..fault }));
                faulty.push(run.trial);
            }
        }
        self.runs = runs.into_iter().filter(|run| !faulty.contains(&run.trial)).collect();
    }

    fn stages(&mut self, extent: &Extent, folder: &Path) -> Result<(), Error> {
        let options = Options { verify: true, ..Options::from_environment()? };
        self.begin("front end", None);
        let path = folder.join("batch.fut");
        let text: String = self.trials.iter().enumerate().map(|(at, trial)| trial.source(&entry_name(at))).collect();
        std::fs::write(&path, text).map_err(Error::writing(&path))?;
        let lowered = Source::load(&path, &SourceOptions::default())?.program;

        self.begin("unoptimised", None);
        let mut program = lowered.clone();
        raido::optimise(&mut program, &options.plain())?;
        self.each_run("unoptimised", |trial, run| {
            let answer = evaluate(&program, run.trial, run.arguments.clone())?;
            if let (Kind::Gradient, Ok(results)) = (trial.kind, &answer) {
                let nearby = |arguments| evaluate(&program, run.trial, arguments).ok()?.ok();
                let outcome = check_gradient(trial, &run.arguments, results, nearby);
                outcome.map_err(|(mode, detail)| Fault::new(format!("wrong {mode}"), detail))?;
            }
            run.unoptimised = Some(answer);
            Ok(())
        });

        self.begin("optimised", None);
        program = lowered.clone();
        raido::optimise(&mut program, &options)?;
        self.each_run("optimised", |trial, run| {
            let answer = run.optimised.insert(evaluate(&program, run.trial, run.arguments.clone())?);
            expect(trial.kind, answer, &run.unoptimised)
        });

        if matches!(extent, Extent::OpenCl) {
            return self.on_opencl(lowered, &program, &options);
        }
        let is_wanted = |target: Target| match extent {
            Extent::Evaluated | Extent::OpenCl => false,
            Extent::Target(name) => name == target.name(),
            Extent::Everything => true,
        };
        let mut targets = Target::ALL.into_iter().filter(|&target| target.runs_here() && is_wanted(target));
        targets.try_for_each(|target| self.compiled(&lowered, &Options { target, verify: false, ..options }))
    }

    /// A device has elementary functions of its own, so an exact trial that uses one is run but not compared.
    fn on_opencl(&mut self, lowered: Program, optimised: &Program, options: &Options) -> Result<(), Error> {
        self.begin(OPENCL, None);
        let object = raido::build(lowered, &Options { gpu: Some(raido::device::Api::OpenCl), ..*options })?;
        let mut instance = Instance::native(&object, Settings::default())?;
        self.each_run(OPENCL, |trial, run| {
            let answer = call(&mut instance, run)?;
            let entry = optimised.entry(&entry_name(run.trial));
            match trial.kind == Kind::Exact && entry.is_some_and(|entry| uses_maths(optimised, entry.function)) {
                true => Ok(()),
                false => expect(trial.kind, &answer, &run.optimised),
            }
        });
        Ok(())
    }

    fn compiled(&mut self, lowered: &Program, options: &Options) -> Result<(), Error> {
        let stage = options.target.name();
        if self.runs.is_empty() {
            return Ok(());
        }
        self.begin(stage, None);
        let object = raido::build(lowered.clone(), options)?;
        for threads in THREAD_COUNTS {
            let tuning = (threads == STREAMING_THREADS).then(|| (raido_runtime::CACHE_BYTES.to_owned(), 0));
            let settings =
                Settings { threads: Some(threads), tuning: tuning.into_iter().collect(), ..Settings::default() };
            let mut instance = Instance::native(&object, settings)?;
            let mut test = |trial: &Trial, run: &mut Run| {
                let answer = call(&mut instance, run)?;
                expect(trial.kind, &answer, &run.optimised)?;
                if let (Err(found), Some(Err(first))) = (&answer, &run.optimised)
                    && found != first
                {
                    return Err(Fault::new("later failure", format!("it fails with \"{found}\", not \"{first}\"")));
                }
                expect(Kind::Exact, &answer, &run.compiled).map_err(|fault| Fault::new(UNSTABLE, fault.detail))?;
                run.compiled = Some(answer);
                Ok(())
            };
            let on_threads = |fault: Fault| Fault { detail: format!("{} (threads: {threads})", fault.detail), ..fault };
            self.each_run(stage, |trial, run| test(trial, run).map_err(on_threads));
        }
        Ok(())
    }
}

/// The symptom of compiled code that differs from other compiled code.
pub const UNSTABLE: &str = "bits depend on target or threads";
