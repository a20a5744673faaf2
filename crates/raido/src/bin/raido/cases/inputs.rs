//! Turns what a test case says into values.

use std::path::Path;

use raido::composite::passed_leaves;
use raido::ir::{Program, Type};
use raido::value::{Reader, parse_shaped_type};
use raido::{Error, Exports, Instance, Signature, Value};

use super::block::{Case, Data, Input, Spec, Text};
use crate::script;

/// The path of a program, to which the files of its cases are relative.
#[derive(Clone, Copy)]
pub struct Inputs<'a>(pub &'a Path);

impl Inputs<'_> {
    pub fn spec(self) -> Result<Spec, Error> {
        Spec::parse_in(&std::fs::read_to_string(self.0).map_err(Error::reading(self.0))?, self.0)
    }

    /// Drops the entry points that neither these cases nor their scripts call.
    pub fn keep_only_needed(self, program: &mut Program, runs: &[(&Case, &str)]) -> Result<(), Error> {
        let mut scripts = String::new();
        for (case, _) in runs {
            if let Input::Script(data) = &case.input {
                scripts = scripts + &self.text_of(data)? + "\n";
            }
        }
        let is_needed = |name: &str| runs.iter().any(|&(_, entry)| entry == name) || script::mentions(&scripts, name);
        program.entries.retain(|entry| is_needed(&entry.name));
        Ok(())
    }

    pub fn arguments(
        self,
        case: &Case,
        signature: &Signature,
        instance: &mut Instance,
        exports: &Exports,
    ) -> Result<Vec<Value>, Error> {
        match &case.input {
            Input::Values(data) => self.values_of(data, signature.inputs()),
            Input::Random(types) => self.random_values(types, signature),
            Input::Script(data) => {
                let item = script::evaluate(&self.text_of(data)?, self.folder(), instance, exports)?;
                match exports.find_entry(&signature.name).filter(|entry| !entry.params.is_empty()) {
                    Some(entry) => Ok(passed_leaves(entry, item.leaves(&script::input_types(exports, entry))?)),
                    None => Ok(Vec::new()),
                }
            }
        }
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(self.0)
    }

    fn text_of(&self, data: &Data) -> Result<String, Error> {
        match data {
            Data::Inline(inline) => Ok(inline.text.clone()),
            Data::File(name) => {
                let path = self.folder().join(name);
                std::fs::read_to_string(&path).map_err(Error::reading(&path))
            }
        }
    }

    fn reader<'t>(&self, text: &'t str, line: usize) -> Reader<'t> {
        Reader::new(text.as_bytes(), &self.0.to_string_lossy()).starting_at_line(line)
    }

    pub fn values_of(&self, data: &Data, wanted: impl Iterator<Item = (String, Type)>) -> Result<Vec<Value>, Error> {
        let reader = match data {
            Data::Inline(Text { text, line }) => self.reader(text, *line),
            Data::File(name) => Reader::open(&self.folder().join(name))?,
        };
        Ok(reader.overflowing().read_exactly(wanted)?)
    }

    /// Each word is a type with its extents, to be filled at random, or a constant.
    fn random_values(&self, types: &Text, signature: &Signature) -> Result<Vec<Value>, Error> {
        let mut expected = signature.inputs().map(|(_, ty)| ty);
        let generate = |(word, seed): (&str, u64)| match (parse_shaped_type(word), expected.next()) {
            (Some((elem, shape)), _) => Value::random(elem, shape, seed),
            (None, expected) => self.reader(word, types.line).read_sole(expected).map_err(|cause| {
                Error::Usage(format!("`{word}` is neither a type with its extents nor a constant: {}", cause.message))
            }),
        };
        let text = types.text.split(']').map(str::trim_start).collect::<Vec<_>>().join("]");
        text.split_whitespace().zip(1..).map(generate).collect()
    }
}
