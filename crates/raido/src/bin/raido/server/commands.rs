//! The commands of the server protocol. One that fails defines and frees no variable.

use std::path::Path;
use std::str::FromStr;

use raido::composite::{array_type, check_types, fields, variants};
use raido::exports::{Export, Kind, TypeId};
use raido::value::Reader;
use raido::{Composite, Error, Exports, Instance, Object, Settings};

use super::variables::Variables;
use crate::flags::InstanceFlags;
use crate::report::Report;
use crate::streams::write_binary_file;

/// Also the source of the message for a command with the wrong words.
pub const SUMMARY: &str = "\
Commands:
  entry_points
  inputs ENTRY
  output ENTRY
  attributes ENTRY
  call ENTRY NEW VARIABLE...
  restore FILE NEW TYPE [NEW TYPE]...
  store FILE VARIABLE...
  free VARIABLE...
  rename VARIABLE NEW
  type VARIABLE
  types
  kind TYPE
  rank TYPE
  elemtype TYPE
  new_array NEW TYPE EXTENT... VARIABLE...
  shape ARRAY
  index NEW ARRAY POSITION...
  set ARRAY VARIABLE POSITION...
  zip NEW TYPE ARRAY...
  unzip ARRAY NEW...
  fields TYPE
  new NEW TYPE VARIABLE...
  project NEW RECORD FIELD
  variants TYPE
  construct NEW TYPE VARIANT VARIABLE...
  destruct SUM NEW...
  variant SUM
  tuning_params ENTRY
  tuning_param_class NAME
  set_tuning_param NAME INT
  pause_profiling
  unpause_profiling
  report
  clear";

/// The class of every tuning parameter, since all come from `#[param]`.
const CLASS: &str = "user";

pub struct Session<'a> {
    object: &'a Object,
    exports: &'a Exports,
    flags: &'a InstanceFlags,
    settings: Settings,
    instance: Instance,
    variables: Variables,
    report: Report,
    is_paused: bool,
}

impl<'a> Session<'a> {
    pub fn new(object: &'a Object, exports: &'a Exports, flags: &'a InstanceFlags) -> Result<Self, Error> {
        let settings = flags.settings(object.interface(), object.gpu())?;
        let instance = Instance::native(object, settings.clone())?;
        let (variables, report) = Default::default();
        Ok(Self { object, exports, flags, settings, instance, variables, report, is_paused: false })
    }

    /// Gives the lines of the reply.
    pub fn obey(&mut self, words: &[&str]) -> Result<Vec<String>, Error> {
        let exports = self.exports;
        let name = |ty: TypeId| exports[ty].name.clone();
        let starred = |is_unique, ty| format!("{}{}", if is_unique { "*" } else { "" }, name(ty));
        Ok(match *words {
            ["types"] => exports.types.iter().map(|ty| ty.name.clone()).collect(),
            ["entry_points"] => exports.entries.iter().map(|entry| entry.name.clone()).collect(),
            ["inputs", entry] => {
                self.entry(entry)?.params.iter().map(|param| starred(param.is_consumed, param.ty)).collect()
            }
            ["output", entry] => vec![self.entry(entry).map(|entry| starred(entry.is_fresh, entry.result))?],
            ["attributes", entry] => self.entry(entry)?.attributes.clone(),
            ["call", entry, result, ref arguments @ ..] => vec![self.call(entry, result, arguments)?],
            ["type", variable] => vec![name(self.variables.get(variable)?.ty)],
            ["kind", ty] => vec![kind_name(&exports[self.ty(ty)?].kind).to_owned()],
            ["rank", ty] => vec![array_type(exports, self.ty(ty)?)?.1.to_string()],
            ["elemtype", ty] => vec![name(array_type(exports, self.ty(ty)?)?.0)],
            ["shape", array] => self.variables.get(array)?.shape(exports)?.iter().map(usize::to_string).collect(),
            ["fields", ty] => fields(exports, self.ty(ty)?)?
                .iter()
                .map(|field| format!("{} {}", field.name, name(field.ty)))
                .collect(),
            ["variants", ty] => {
                let lines = variants(exports, self.ty(ty)?)?.iter().flat_map(|variant| {
                    let payload = variant.payload.iter().map(|&ty| format!("- {}", name(ty)));
                    [variant.name.clone()].into_iter().chain(payload)
                });
                lines.collect()
            }
            ["variant", sum] => vec![self.variables.get(sum)?.destruct(exports)?.0.to_owned()],
            ["tuning_params", entry] => {
                self.entry(entry)?.tunables.iter().map(|name| format!("{name} {CLASS}")).collect()
            }
            ["tuning_param_class", param] => vec![self.check_tunable(param).map(|()| CLASS.to_owned())?],
            ["report"] => vec![std::mem::take(&mut self.report).to_json().to_string()],
            _ => self.change(words).map(|()| Vec::new())?,
        })
    }

    /// The commands that have no reply.
    fn change(&mut self, words: &[&str]) -> Result<(), Error> {
        let exports = self.exports;
        match *words {
            [] => {}
            ["restore", file, ref pairs @ ..] if pairs.len() % 2 == 0 => self.restore(Path::new(file), pairs)?,
            ["store", file, ref names @ ..] => {
                let values = self.variables.get_all(names)?;
                write_binary_file(Path::new(file), values.iter().flat_map(|value| &value.leaves))?;
            }
            ["free", ref names @ ..] => self.variables.free(names)?,
            ["rename", old, new] => self.variables.rename(old, new)?,
            ["set", array, element, ref index @ ..] => {
                let element = self.variables.get(element)?.clone();
                let index = numbers(index)?;
                self.variables.get_mut(array)?.set_element(exports, &index, &element)?;
            }
            ["unzip", array, ref names @ ..] => {
                let array = self.variables.get(array)?;
                array_type(exports, array.ty)?;
                self.variables.define(names, array.split(exports)?.into_iter().map(|(_, part)| part).collect())?;
            }
            ["destruct", sum, ref names @ ..] => {
                self.variables.define(names, self.variables.get(sum)?.destruct(exports)?.1)?
            }
            ["set_tuning_param", param, value] => {
                self.check_tunable(param)?;
                let mut settings = self.settings.clone();
                settings.tuning.insert(param.to_owned(), numbers(&[value])?[0]);
                self.restart(settings)?;
            }
            // On a GPU a new instance would have to build its kernels again.
            ["clear"] if self.object.gpu().is_some() => {}
            ["clear"] => self.restart(self.settings.clone())?,
            ["pause_profiling"] => self.is_paused = true,
            ["unpause_profiling"] => self.is_paused = false,
            [command, new, ref rest @ ..] => self.variables.define(&[new], vec![self.make(command, rest)?])?,
            [command] => return Err(misuse(command)),
        }
        Ok(())
    }

    /// The commands that define one variable, without its name.
    fn make(&self, command: &str, words: &[&str]) -> Result<Composite, Error> {
        let (exports, variables) = (self.exports, &self.variables);
        match (command, words) {
            ("new", &[ty, ref parts @ ..]) => Composite::join(exports, self.ty(ty)?, variables.get_all(parts)?),
            ("zip", &[ty, ref parts @ ..]) => {
                array_type(exports, self.ty(ty)?)?;
                Composite::join(exports, self.ty(ty)?, variables.get_all(parts)?)
            }
            ("project", &[record, field]) => {
                let record = variables.get(record)?;
                let found = record.split(exports)?.into_iter().find(|&(name, _)| name == field);
                let absent = || Error::Usage(format!("{} has no field `{field}`", exports[record.ty].name));
                found.map(|(_, part)| part).ok_or_else(absent)
            }
            ("construct", &[ty, variant, ref payload @ ..]) => {
                Composite::construct(exports, self.ty(ty)?, variant, variables.get_all(payload)?)
            }
            ("new_array", &[ty, ref rest @ ..]) => {
                let ty = self.ty(ty)?;
                let (shape, elements) = rest.split_at(array_type(exports, ty)?.1.min(rest.len()));
                let natural = |extent: i64| {
                    usize::try_from(extent).map_err(|_| Error::Usage(format!("the extent {extent} is negative")))
                };
                let shape = numbers(shape)?.into_iter().map(natural).collect::<Result<Vec<_>, _>>()?;
                Composite::stack(exports, ty, &shape, &variables.get_all(elements)?)
            }
            ("index", &[array, ref index @ ..]) => variables.get(array)?.element(exports, &numbers(index)?),
            _ => Err(misuse(command)),
        }
    }

    fn call(&mut self, entry: &str, result: &str, names: &[&str]) -> Result<String, Error> {
        let entry = self.entry(entry)?;
        let arguments = self.variables.get_all(names)?;
        check_types(self.exports, &entry.name, entry.params.iter().map(|param| param.ty), &arguments)?;
        self.variables.check_new(&[result])?;
        let consumed = names.iter().zip(&entry.params).filter(|(_, param)| param.is_consumed);
        consumed.for_each(|(name, _)| self.variables.consume(name));
        let leaves = arguments.into_iter().flat_map(|argument| argument.leaves).collect();
        let (value, took) =
            self.flags.logged(&mut self.instance, &entry.name, |instance| instance.call_export(entry, leaves))?;
        if self.flags.profile && !self.is_paused {
            self.report.add(&entry.name, "", took);
        }
        self.variables.define(&[result], vec![value])?;
        Ok(format!("runtime: {}", took.as_micros()))
    }

    fn restore(&mut self, path: &Path, pairs: &[&str]) -> Result<(), Error> {
        let names: Vec<_> = pairs.iter().copied().step_by(2).collect();
        self.variables.check_new(&names)?;
        let mut reader = Reader::open(path)?;
        let read = |pair: &[&str]| Composite::read(self.exports, self.ty(pair[1])?, &mut reader);
        let values = pairs.chunks(2).map(read).collect::<Result<_, _>>()?;
        reader.expect_end(names.len())?;
        self.variables.define(&names, values)
    }

    /// Gives back the memory that the instance keeps between calls.
    fn restart(&mut self, settings: Settings) -> Result<(), Error> {
        self.instance = Instance::native(self.object, settings.clone())?;
        self.settings = settings;
        Ok(())
    }

    fn entry(&self, name: &str) -> Result<&'a Export, Error> {
        Ok(&self.exports.entries[self.object.interface().find(name)?.0])
    }

    fn ty(&self, name: &str) -> Result<TypeId, Error> {
        self.exports.find_type(name).ok_or_else(|| {
            Error::Usage(format!("there is no type `{name}`: `types` lists them, and one with spaces needs quotes"))
        })
    }

    fn check_tunable(&self, name: &str) -> Result<(), Error> {
        match self.object.interface().tunables.contains(name) {
            true => Ok(()),
            false => Err(Error::Usage(format!("there is no tuning parameter `{name}`"))),
        }
    }
}

fn kind_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Primitive => "primitive",
        Kind::Array { .. } => "array",
        Kind::Record(_) => "record",
        Kind::Sum(_) => "sum",
    }
}

fn numbers<N: FromStr>(words: &[&str]) -> Result<Vec<N>, Error> {
    let parse =
        |word: &&str| word.parse().map_err(|_| Error::Usage(format!("expected an integer, but found `{word}`")));
    words.iter().map(parse).collect()
}

fn misuse(command: &str) -> Error {
    Error::Usage(match SUMMARY.lines().skip(1).map(str::trim).find(|usage| usage.split(' ').next() == Some(command)) {
        Some(usage) => format!("expected `{usage}`"),
        None => format!("there is no command `{command}`; --help lists them"),
    })
}
