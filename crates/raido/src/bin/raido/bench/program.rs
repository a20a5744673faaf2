//! Times the cases of one program.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use raido::value::{Reader, Tolerance};
use raido::{Error, Exports, Instance, Object, Profiler, Settings, Signature, Value};
use serde_json::{Map, Value as Json, json};

use super::Bench;
use super::timing::Estimate;
use crate::cases::block::{Case, Data, Expected, Input, Spec};
use crate::cases::differences;
use crate::cases::inputs::Inputs;
use crate::cases::judge::Judges;
use crate::profile;
use crate::report::{Report, peak_memory, reset_peak_memory};
use crate::run::copy_arguments;
use crate::script::load_server;
use crate::streams::print;

/// How much of a case's values goes into its name.
const NAME_LENGTH: usize = 50;

/// Adds the program's results to `results`, and says whether every case has succeeded.
pub fn bench(flags: &Bench, path: &Path, results: &mut Map<String, Json>) -> Result<bool, Error> {
    let spec = match &flags.spec_file {
        Some(file) => {
            let text = std::fs::read_to_string(file).map_err(Error::reading(file))?;
            let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| ["--", line, "\n"]);
            Spec::parse_in(&lines.collect::<String>(), file)?
        }
        None => Inputs(path).spec()?,
    };

    let is_wanted = |&(case, entry): &(&Case, &str)| {
        !flags.excludes(&case.tags)
            && !matches!(case.expected, Expected::Failure(_))
            && flags.entry_point.as_ref().is_none_or(|only| only == entry)
    };
    let mut runs: Vec<_> = spec.runs().filter(is_wanted).collect();
    if runs.is_empty() || spec.rejection.is_some() || flags.excludes(&spec.tags) {
        return Ok(true);
    }
    runs.sort_by_cached_key(|&(_, entry)| spec.runs().position(|(_, other)| other == entry));
    let mut subject = Subject::new(flags, path, &runs)?;
    let mut passed = true;
    for runs in runs.chunk_by(|a, b| a.1 == b.1) {
        let entry = runs[0].1;
        let title = if entry == "main" { path.display().to_string() } else { format!("{}:{entry}", path.display()) };
        print(format_args!("{title}\n"))?;
        let mut datasets = Map::new();
        for &(case, _) in runs {
            let number = spec.runs().filter(|&(earlier, other)| other == entry && earlier.line < case.line).count();
            let name = Some(dataset_name(case, number)).filter(|name| !datasets.contains_key(name));
            let name = name.unwrap_or_else(|| format!("{} #{number}", dataset_name(case, number)));
            print(format_args!("  {name:<40} "))?;
            let (line, record) = subject.measure(case, entry).unwrap_or_else(|error| {
                passed = false;
                (format!("FAILED\n    {}", error.to_string().replace('\n', "\n    ")), json!(error.to_string()))
            });
            print(line + "\n")?;
            datasets.insert(name, record);
        }
        results.insert(title, json!({ "datasets": datasets }));
    }
    Ok(passed)
}

/// The name by which Futhark knows a case, so that the two tools' results can be compared.
fn dataset_name(case: &Case, number: usize) -> String {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    match (&case.name, &case.input) {
        (Some(name), _) | (_, Input::Values(Data::File(name)) | Input::Script(Data::File(name))) => name.clone(),
        (_, Input::Random(inline) | Input::Script(Data::Inline(inline))) => words(&inline.text),
        (_, Input::Values(Data::Inline(inline))) => {
            let values = Reader::new(inline.text.as_bytes(), "").overflowing().read_all();
            let shown = values.map(|values| values.iter().map(Value::to_string).collect::<Vec<_>>().join(" "));
            let shown = shown.unwrap_or_else(|_| words(&inline.text));
            let dots = if shown.chars().count() > NAME_LENGTH { "..." } else { "" };
            format!("#{number} (\"{}{dots}\")", shown.chars().take(NAME_LENGTH).collect::<String>())
        }
    }
}

struct Subject<'a> {
    flags: &'a Bench,
    inputs: Inputs<'a>,
    object: Object,
    exports: Exports,
    settings: Settings,
    judges: Judges,
    profiler: Option<Profiler>,
}

impl<'a> Subject<'a> {
    fn new(flags: &'a Bench, path: &'a Path, runs: &[(&Case, &str)]) -> Result<Self, Error> {
        let inputs = Inputs(path);
        let mut passed = flags.passed.parse()?;
        flags.tuning.apply(path, &mut passed);
        let source = passed.compiler.load_source(path, &[])?;
        let mut program = source.program;
        let options = passed.compiler.options(flags.backend)?;
        let interface = raido::Interface::of(&program);
        runs.iter().try_for_each(|(_, entry)| interface.find(entry).map(drop))?;
        inputs.keep_only_needed(&mut program, runs)?;
        let (object, exports) = match flags.skip_compilation {
            true => load_server(&path.with_extension(""))?,
            false => (raido::build(program.clone(), &options)?, source.exports),
        };
        let settings = passed.instance.settings(&interface, object.gpu())?;
        let profiler = (flags.profile && object.gpu().is_none())
            .then(|| Profiler::new(program.clone(), &options, settings.clone()));
        let judges = Judges::new(program, options, settings.clone());
        Ok(Self { flags, inputs, object, exports, settings, judges, profiler: profiler.transpose()? })
    }

    /// Gives a line for the reader, and the record for the JSON file.
    fn measure(&mut self, case: &Case, entry: &str) -> Result<(String, Json), Error> {
        reset_peak_memory();
        let mut instance = Instance::native(&self.object, self.settings.clone())?;
        let signature = self.object.interface().find(entry)?.1.clone();
        let arguments = self.inputs.arguments(case, &signature, &mut instance, &self.exports)?;
        let (results, times) = self.time(&mut instance, &signature, &arguments)?;
        let runtimes: Vec<_> = times.iter().map(|time| (time.as_secs_f64() * 1e6).round() as u64).collect();
        let mut record = json!({ "runtimes": runtimes, "bytes": peak_memory(), "stderr": "" });
        self.check(case, &signature, &arguments, &results)?;
        if self.flags.profile {
            let mut report = Report::default();
            match &mut self.profiler {
                Some(profiler) => {
                    for row in profiler.measure(entry, arguments)? {
                        let place = row.origins.first().map(|origin| origin.to_string()).unwrap_or_default();
                        report.add(&profile::title(&row), &place, row.time);
                    }
                }
                None => report.add(entry, "", times[0]),
            }
            record["profiling"] = report.to_json();
        }
        let Estimate { mean, margin } = Estimate::of(&times);
        let runs = if self.flags.verbose > 0 { format!(", {} runs", times.len()) } else { String::new() };
        let [low, high] = [(mean - margin).max(0.0), mean + margin];
        Ok((format!("{mean:10.0}μs (95% CI: [{low:10.1}, {high:10.1}]){runs}"), record))
    }

    /// Gives the results of the last run, and the time of each but the first, which warms up.
    fn time(
        &self,
        instance: &mut Instance,
        signature: &Signature,
        arguments: &[Value],
    ) -> Result<(Vec<Value>, Vec<Duration>), Error> {
        let seconds = self.flags.timeout.and_then(|seconds| u64::try_from(seconds).ok());
        let limit = seconds.map_or(Duration::MAX, Duration::from_secs);
        let start = Instant::now();
        let canceller = instance.canceller();
        // Dropping the sender ends the watch.
        let (_watching, ended) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            let is_late = ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
            if is_late && let Some(canceller) = canceller {
                canceller.cancel();
            }
        });
        let mut results = Vec::new();
        let mut run = || {
            results.clear();
            let outcome = instance.call_timed(&signature.name, copy_arguments(arguments, signature)?);
            if start.elapsed() >= limit {
                return Err(Error::Usage(format!(
                    "it is still not done after {} s; --timeout allows more",
                    limit.as_secs()
                )));
            }
            let took;
            (results, took) = outcome?;
            Ok(took)
        };
        run()?;
        let times = self.flags.plan().measure(run)?;
        Ok((results, times))
    }

    fn check(
        &mut self,
        case: &Case,
        signature: &Signature,
        arguments: &[Value],
        results: &[Value],
    ) -> Result<(), Error> {
        let expected = match &case.expected {
            Expected::Values(data) => self.inputs.values_of(data, signature.outputs())?,
            Expected::Auto => self.judges.expect(&signature.name, arguments, true)?,
            Expected::Success | Expected::Failure(_) => return Ok(()),
        };
        let complaints = differences(results, &expected, Tolerance::Futhark);
        if complaints.is_empty() { Ok(()) } else { Err(Error::Usage(complaints.join("\n"))) }
    }
}
