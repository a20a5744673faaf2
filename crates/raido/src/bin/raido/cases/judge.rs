//! Gives the expected results of `auto output`, by the simplest means that can cope with the input.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use raido::ir::Program;
use raido::{Error, Instance, Options, Settings, Value};

/// The most input that the evaluator is given.
const EVALUATOR_BYTES: usize = 64 << 10;

/// Each relies on more of the compiler than the one before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Judge {
    Evaluator,
    PlainCode,
    /// Optimised but scalar, for a program whose arrays fit in memory only once they are fused away.
    FusedCode,
}

/// The judges of one program, each made when it is first needed.
pub struct Judges {
    program: Program,
    options: Options<'static>,
    settings: Settings,
    ready: HashMap<Judge, Instance>,
}

impl Judges {
    pub fn new(program: Program, options: Options<'static>, settings: Settings) -> Self {
        Self { program, options: options.plain(), settings, ready: HashMap::new() }
    }

    /// `is_heavy` marks a case as too slow for the evaluator, however small its input.
    pub fn expect(&mut self, entry: &str, arguments: &[Value], is_heavy: bool) -> Result<Vec<Value>, Error> {
        let bytes: usize = arguments.iter().map(|value| value.bytes().len()).sum();
        let first = if is_heavy || bytes > EVALUATOR_BYTES { Judge::PlainCode } else { Judge::Evaluator };
        let outcome = match self.instance(first)?.call(entry, arguments.to_vec()) {
            Err(error) if error.is_out_of_memory() => self.instance(Judge::FusedCode)?.call(entry, arguments.to_vec()),
            outcome => outcome,
        };
        outcome.map_err(|error| Error::Usage(format!("the judge of `auto output` fails:\n{error}")))
    }

    fn instance(&mut self, judge: Judge) -> Result<&mut Instance, Error> {
        let slot = match self.ready.entry(judge) {
            Entry::Occupied(slot) => return Ok(slot.into_mut()),
            Entry::Vacant(slot) => slot,
        };
        let options = Options { tuned: judge == Judge::FusedCode, vectors: false, ..self.options };
        let (program, settings) = (self.program.clone(), self.settings.clone());
        Ok(slot.insert(match judge {
            Judge::Evaluator => Instance::interpreted(program, &options, settings)?,
            Judge::PlainCode | Judge::FusedCode => Instance::native(&raido::build(program, &options)?, settings)?,
        }))
    }
}
