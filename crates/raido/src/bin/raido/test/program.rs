//! Tests one program against its test blocks, in this process.

use std::path::Path;

use raido::ir::Program;
use raido::value::Tolerance;
use raido::{Error, Exports, Instance, Interface, Object, Options, Rejection, Settings, Source, SourceOptions, Target};

use super::{Event, Flags};
use crate::cases::block::{Case, Expected, Pattern, Spec};
use crate::cases::differences;
use crate::cases::inputs::Inputs;
use crate::cases::judge::Judges;
use crate::flags::{Backend, Passed};

/// The thread counts that `--same-bits` compares.
const THREAD_COUNTS: [usize; 3] = [1, 2, 7];

/// Fails if the programs are to run on a device that is not there.
pub fn check_device(flags: &Flags) -> Result<(), Error> {
    let settings = flags.passed.parse()?.instance.gpu_settings(flags.gpu())?;
    let api = flags.gpu().filter(|_| !flags.compile_only && !flags.type_check);
    if flags.same_bits && api.is_some() {
        return Err(Error::Usage("--same-bits is for the CPU's back ends".to_owned()));
    }
    api.map_or(Ok(()), |api| settings.find_device(api).map(drop))
}

pub struct Tester<'a> {
    pub path: &'a Path,
    pub flags: &'a Flags,
    pub tell: &'a dyn Fn(Event),
}

/// A program's code in each form that its cases need.
struct Subject {
    is_tuned: bool,
    instance: Instance,
    /// The same program on other targets and thread counts, each with its description.
    rivals: Vec<(String, Instance)>,
    judges: Judges,
}

impl Tester<'_> {
    pub fn test(&self) -> Result<(), Error> {
        let spec = Inputs(self.path).spec()?;
        if let Some(tag) = self.flags.exclusion().among(&spec.tags) {
            (self.tell)(Event::Excluded(format!("tagged {tag}")));
            return Ok(());
        }
        let passed = self.flags.passed.parse()?;
        let options = SourceOptions { safe: passed.compiler.safe, ..Default::default() };
        (self.tell)(Event::Stage("checking".to_owned()));
        let loaded = match self.flags.type_check {
            true => Source::check(self.path, &options).map(|warnings| (None, warnings)),
            false => Source::load(self.path, &options)
                .map(|source| (Some((source.program, source.exports)), source.warnings)),
        };
        if let Some(pattern) = &spec.rejection {
            return self.expect_rejection(pattern, loaded.err());
        }
        let (program, warnings) = loaded?;
        spec.warnings.iter().for_each(|pattern| self.expect_warning(pattern, &warnings.concat()));
        let would_run = !self.flags.compile_only && !self.flags.type_check;
        if would_run && spec.cases.is_empty() && spec.warnings.is_empty() && spec.properties.is_empty() {
            (self.tell)(Event::Caseless);
        }
        spec.properties.iter().for_each(|_| self.skip("property tests are not supported"));
        program.map_or(Ok(()), |(program, exports)| self.test_cases(&spec, program, &exports, passed))
    }

    fn fail(&self, message: String) {
        (self.tell)(Event::Failed(message));
    }

    fn skip(&self, reason: impl ToString) {
        (self.tell)(Event::Skipped(reason.to_string()));
    }

    fn expect_rejection(&self, pattern: &Pattern, error: Option<Error>) -> Result<(), Error> {
        match error {
            Some(Error::Rejected(rejection)) if self.is_expected(pattern, &rejection) => {}
            Some(Error::Rejected(rejection)) => {
                self.fail(format!("expected an error that matches `{pattern}`, but got\n{}", rejection.text));
            }
            Some(other) => return Err(other),
            None => self.fail(format!("expected an error that matches `{pattern}`, but the program is accepted")),
        }
        Ok(())
    }

    fn is_expected(&self, pattern: &Pattern, rejection: &Rejection) -> bool {
        if !self.flags.any_error {
            return pattern.is_match(&rejection.text);
        }
        let words = pattern.as_str().to_lowercase();
        // The quoted source lines are left out, since a pattern may match them by accident.
        let headline = rejection.text.lines().next().unwrap_or_default();
        !rejection.is_syntax_error
            || ["unexpected", "syntax", "parse", "lexical"].iter().any(|word| words.contains(word))
            || pattern.is_match(headline)
    }

    fn expect_warning(&self, pattern: &Pattern, warnings: &str) {
        // A pattern that matches no text at all, such as `^$`, asks that there be no warning.
        let any_will_do = self.flags.any_error && !pattern.is_match("") && !warnings.is_empty();
        if !any_will_do && !pattern.is_match(warnings) {
            let got = if warnings.is_empty() { "there are none" } else { "got\n" };
            self.fail(format!("expected warnings that match `{pattern}`, but {got}{warnings}"));
        }
    }

    /// The cases to run, each with its entry point.
    fn select<'s>(&self, spec: &'s Spec) -> Vec<(&'s Case, &'s str)> {
        let is_wanted = |&(case, entry): &(&Case, &str)| {
            let only_compiled = self.flags.interpret && case.tags.iter().any(|tag| tag == "compiled");
            match self.flags.exclusion().among(&case.tags) {
                _ if self.flags.entry_point.as_ref().is_some_and(|only| only != entry) => {}
                Some(tag) => self.skip(format!("tagged {tag}")),
                None if only_compiled => self.skip("tagged compiled, and so not for the evaluator"),
                None => return true,
            }
            false
        };
        spec.runs().filter(|_| !self.flags.compile_only).filter(is_wanted).collect()
    }

    fn test_cases(
        &self,
        spec: &Spec,
        mut program: Program,
        exports: &Exports,
        mut passed: Passed,
    ) -> Result<(), Error> {
        let runs = self.select(spec);
        self.flags.tuning.apply(self.path, &mut passed);
        let interface = Interface::of(&program);
        let settings = passed.instance.settings(&interface, self.flags.gpu())?;
        runs.iter().try_for_each(|(_, entry)| interface.find(entry).map(drop))?;
        if !runs.is_empty() {
            Inputs(self.path).keep_only_needed(&mut program, &runs)?;
        }
        (self.tell)(Event::Stage("compiling".to_owned()));
        let Some(mut subject) = self.prepare(program, settings, runs.len())? else { return Ok(()) };
        for (case, entry) in runs {
            let name = case.name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
            let title = format!("entry {entry}, case{name} at line {}", case.line);
            (self.tell)(Event::Stage(format!("running {title}")));
            let complaints =
                self.run_case(&mut subject, exports, case, entry).unwrap_or_else(|error| vec![error.to_string()]);
            complaints.into_iter().for_each(|complaint| self.fail(format!("{title}: {complaint}")));
        }
        match subject.instance.leaked_buffers() {
            leaked @ 1.. if self.flags.verify => Err(Error::Internal(format!("the code leaked {leaked} buffers"))),
            _ => Ok(()),
        }
    }

    /// Compiles the program, and gives `None` where there is nothing more to do.
    fn prepare(&self, program: Program, settings: Settings, runs: usize) -> Result<Option<Subject>, Error> {
        let defaults = Options::from_environment()?;
        let options = Options {
            gpu: self.flags.gpu(),
            threads: self.flags.backend == Backend::Multicore,
            tuned: !self.flags.unoptimised && (self.flags.optimised || !self.flags.interpret),
            verify: defaults.verify || self.flags.verify,
            ..defaults
        };
        let mut rivals = Vec::new();
        let instance = if self.flags.interpret {
            Instance::interpreted(program.clone(), &options, settings.clone())?
        } else {
            if let Some(api) = options.gpu.filter(|_| runs == 0) {
                let mut program = program;
                raido::optimise(&mut program, &options)?;
                raido_gpu::lower(&program, &settings.gpu.lowering()?.options(api, None)?);
                return Ok(None);
            }
            let object = raido::build(program.clone(), &options)?;
            if !options.target.runs_here() {
                let target = options.target.name();
                (0..runs).for_each(|_| self.skip(format!("compiled but not run, since this processor lacks {target}")));
                return Ok(None);
            }
            if self.flags.same_bits && runs > 0 {
                rivals = rivals_of(&object, &program, &options, &settings)?;
            }
            Instance::native(&object, settings.clone())?
        };
        Ok(Some(Subject { is_tuned: options.tuned, instance, rivals, judges: Judges::new(program, options, settings) }))
    }

    /// What is wrong with the outcome of one case.
    fn run_case(
        &self,
        subject: &mut Subject,
        exports: &Exports,
        case: &Case,
        entry: &str,
    ) -> Result<Vec<String>, Error> {
        let signature = subject.instance.interface().find(entry)?.1.clone();
        let arguments = Inputs(self.path).arguments(case, &signature, &mut subject.instance, exports)?;
        let outcome = subject.instance.call(entry, arguments.clone());
        let mut complaints = Vec::new();
        for (description, rival) in &mut subject.rivals {
            let differences = match (rival.call(entry, arguments.clone()), &outcome) {
                (Ok(theirs), Ok(ours)) => differences(&theirs, ours, Tolerance::SameBits),
                (Err(theirs), Err(ours)) if theirs.to_string() == ours.to_string() => Vec::new(),
                (Err(theirs), _) => vec![theirs.to_string()],
                (Ok(_), Err(_)) => vec!["it succeeds".to_owned()],
            };
            complaints.extend(differences.into_iter().map(|difference| format!("{description}: {difference}")));
        }
        match (&case.expected, outcome) {
            (Expected::Failure(pattern), Err(error @ Error::Failed { .. })) if pattern.is_match(&error.to_string()) => {
            }
            (Expected::Failure(pattern), Err(error)) => {
                complaints.push(format!("expected an error that matches `{pattern}`, but got\n{error}"));
            }
            (Expected::Failure(pattern), Ok(_)) => {
                complaints.push(format!("expected an error that matches `{pattern}`, but the call succeeds"));
            }
            (_, Err(error)) => return Err(error),
            (Expected::Success, Ok(_)) => {}
            (Expected::Values(data), Ok(results)) => {
                let expected = Inputs(self.path).values_of(data, signature.outputs())?;
                complaints.extend(differences(&results, &expected, Tolerance::Futhark));
            }
            // The unoptimised evaluator is the judge.
            (Expected::Auto, Ok(_)) if self.flags.interpret && !subject.is_tuned => {}
            (Expected::Auto, Ok(results)) => {
                let is_heavy = case.tags.iter().any(|tag| tag == "compiled");
                let expected = subject.judges.expect(entry, &arguments, is_heavy)?;
                complaints.extend(differences(&results, &expected, Tolerance::Futhark));
            }
        }
        Ok(complaints)
    }
}

/// The program on every target that runs here, and on each of [`THREAD_COUNTS`].
fn rivals_of(
    object: &Object,
    program: &Program,
    options: &Options,
    settings: &Settings,
) -> Result<Vec<(String, Instance)>, Error> {
    let mut rivals = Vec::new();
    for target in Target::ALL.into_iter().filter(|target| target.runs_here()) {
        let other = (target != options.target).then(|| raido::build(program.clone(), &Options { target, ..*options }));
        let other = other.transpose()?;
        for threads in THREAD_COUNTS {
            let settings = Settings { threads: Some(threads), ..settings.clone() };
            let description = format!("the outcome differs on {} with {threads} threads", target.name());
            rivals.push((description, Instance::native(other.as_ref().unwrap_or(object), settings)?));
        }
    }
    Ok(rivals)
}
