//! A growing program: a file, the declarations that have been typed, and one expression at a time.

use std::path::{Path, PathBuf};

use raido::ir::{Op, Program};
use raido::{Composite, Error, Exports, Instance, Options, Settings, Source, SourceOptions};

use super::interrupt;

/// The name that an expression is given.
const RESULT: &str = "typed'expression";

const DECLARATIONS: [&str; 8] = ["def", "let", "entry", "type", "module", "open", "import", "local"];

pub struct Session {
    /// Imports are relative to it.
    path: PathBuf,
    text: String,
    options: SourceOptions<'static>,
}

impl Session {
    pub fn new(file: Option<&Path>, options: SourceOptions<'static>) -> Result<Self, Error> {
        let read = |path| std::fs::read_to_string(path).map_err(Error::reading(path));
        let path = file.unwrap_or(Path::new("<input>")).to_owned();
        let text = file.map(read).transpose()?;
        let session = Self { path, text: text.unwrap_or_default(), options };
        file.map_or(Ok(()), |_| session.check(&session.text)).map(|()| session)
    }

    fn check(&self, text: &str) -> Result<(), Error> {
        Source::type_of(&self.path, &format!("{text}\ndef {RESULT} = ()"), RESULT, &self.options).map(drop)
    }

    /// Adds a declaration, or gives the text of an expression's value.
    pub fn enter(&mut self, line: &str) -> Result<Option<String>, Error> {
        let first = line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '\'').next().unwrap_or_default();
        let may_be_expression = first == "let" || line.starts_with("#[");
        if may_be_expression || DECLARATIONS.contains(&first) {
            // A local declaration may shadow an earlier one.
            let text =
                format!("{}\n{}\n{line}", self.text, if matches!(first, "import" | "local") { "" } else { "local" });
            match self.check(&text) {
                Ok(()) => {
                    self.text = text;
                    return Ok(None);
                }
                Err(Error::Rejected(rejection)) if may_be_expression && rejection.is_syntax_error => {}
                Err(error) => return Err(error),
            }
        }
        let (value, exports) = self.evaluate(line)?;
        value.show(&exports, false).map(Some)
    }

    pub fn type_of(&self, expression: &str) -> Result<String, Error> {
        Source::type_of(&self.path, &format!("{}\ndef {RESULT} =\n{expression}", self.text), RESULT, &self.options)
    }

    pub fn evaluate(&self, expression: &str) -> Result<(Composite, Exports), Error> {
        let ty = self.type_of(expression)?;
        if ty.contains("->") {
            return Err(Error::Usage(format!("a function cannot be shown; its type is {ty}")));
        }
        let text = format!("{}\nentry {RESULT} =\n{expression}", self.text);
        let Source { mut program, exports, .. } = Source::from_text_at(&self.path, &text, &self.options)?;
        program.entries.retain(|entry| entry.name == RESULT);
        let entry = exports.find_entry(RESULT).expect("the text defines it");
        let mut instance = instantiate(program)?;
        let value = interrupt::cancellable(&mut instance, |instance| instance.call_export(entry, Vec::new()))?.0;
        Ok((value, exports))
    }
}

/// Code without loops or calls is evaluated at once, and the rest is worth compiling.
fn instantiate(mut program: Program) -> Result<Instance, Error> {
    let options = Options::from_environment()?;
    let source = program.clone();
    raido::optimise(&mut program, &options)?;
    let may_take_long = |op: &Op| matches!(op, Op::Par(_) | Op::Loop(_) | Op::Call(..));

    match program.functions.iter().any(|function| function.body.contains(may_take_long)) {
        true => Instance::fastest(source, &options, Settings::default()),
        false => Instance::interpreted(program, &Options { tuned: false, ..options }, Settings::default()),
    }
}
