//! `raido dataset`: makes random values, and converts values between text and binary.

use std::collections::HashMap;
use std::io::Write;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use raido::ir::{Scalar, ScalarType, Type};
use raido::value::{Reader, parse_shaped_type};
use raido::{Error, Value};

use crate::streams::{cannot_print, note, standard_input, standard_output};

const BOUNDS: [(&str, ScalarType); 12] = [
    ("i8-bounds", ScalarType::I8),
    ("i16-bounds", ScalarType::I16),
    ("i32-bounds", ScalarType::I32),
    ("i64-bounds", ScalarType::I64),
    ("u8-bounds", ScalarType::U8),
    ("u16-bounds", ScalarType::U16),
    ("u32-bounds", ScalarType::U32),
    ("u64-bounds", ScalarType::U64),
    ("f16-bounds", ScalarType::F16),
    ("f32-bounds", ScalarType::F32),
    ("f64-bounds", ScalarType::F64),
    ("bool-bounds", ScalarType::Bool),
];

/// Each flag holds for the values that are generated after it, so they are kept in order.
pub struct Dataset {
    flags: Vec<(String, String)>,
}

impl Args for Dataset {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        let switch = |name| flag(name).num_args(0).default_missing_value("");
        let bounds = BOUNDS.map(|(name, ty)| {
            let flag = flag(name).value_name("MIN:MAX").allow_hyphen_values(true).hide(ty != ScalarType::I32);
            flag.help(
                "The inclusive range of i32 cells, and likewise for each type [default: all integers; 0:1 for floats]",
            )
        });
        let generate = flag("generate").short('g').value_name("TYPE").allow_hyphen_values(true);
        command
            .arg(generate.help("Write a random value of a type such as [10][3]f32, or else this very value"))
            .arg(flag("seed").short('s').value_name("INT").allow_negative_numbers(true).help("The seed [default: 1]"))
            .arg(switch("binary").short('b').help("Write in the binary format"))
            .arg(switch("text").help("Write text, as is the default"))
            .arg(switch("type").short('t').help("Write only the type of each value"))
            .args(bounds)
            .after_help("A flag holds for each -g after it. Without -g, the values on standard input are converted.")
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Dataset {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Vec::new();
        for name in matches.ids().map(clap::Id::as_str) {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            let places = matches.indices_of(name).into_iter().flatten();
            flags.extend(places.zip(values).map(|(place, value)| (place, (name.to_owned(), value.clone()))));
        }
        flags.sort();
        Ok(Self { flags: flags.into_iter().map(|(_, flag)| flag).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Dataset {
    pub fn execute(self) -> Result<(), Error> {
        let mut format = "text";
        let mut seed = 1_i64;
        let mut bounds = HashMap::new();
        let mut count = 0;
        let mut output = standard_output()?;
        let mut write = |value: Value, format| {
            match format {
                "binary" => value.write_binary(&mut output),
                "type" => writeln!(output, "{}", value.describe()),
                _ => value.write_text(&mut output).and_then(|()| writeln!(output)),
            }
            .map_err(cannot_print)
        };
        for (name, text) in &self.flags {
            match (name.as_str(), BOUNDS.iter().find(|(flag, _)| flag == name)) {
                (_, Some(&(_, ty))) => _ = bounds.insert(ty, parse_bounds(name, text, ty)?),
                ("seed", _) => {
                    seed = text.parse().map_err(|_| Error::Usage(format!("the seed `{text}` is not an integer")))?
                }
                ("generate", _) => {
                    write(generate(text, &bounds, (seed as u64).rotate_left(32) ^ count)?, format)?;
                    count += 1;
                }
                (chosen, _) => format = chosen,
            }
        }
        if let Some((name, _)) = self.flags.last().filter(|(name, _)| count > 0 && name != "generate") {
            note(format_args!("warning: --{name} has no effect: a flag holds only for each -g after it"));
        }
        if count == 0 {
            let mut reader = standard_input("the values")?;
            while !reader.is_at_end()? {
                write(reader.read(None)?, format)?;
            }
        }
        output.flush().map_err(cannot_print)
    }
}

fn parse_bounds(flag: &str, text: &str, ty: ScalarType) -> Result<(Scalar, Scalar), Error> {
    let bound = |text: &str| {
        let values = Reader::new(text.as_bytes(), flag).read_exactly([(String::new(), Type::scalar(ty))]).ok()?;
        values[0].cells().next().filter(|cell| cell.as_float().is_none_or(f64::is_finite))
    };
    let bounds = text.split_once(':').and_then(|(least, most)| bound(least).zip(bound(most)));
    bounds
        .filter(|(least, most)| least.as_int() <= most.as_int() && least.as_float() <= most.as_float())
        .ok_or_else(|| Error::Usage(format!("--{flag} takes MIN:MAX, two finite {ty} in order, but is given `{text}`")))
}

fn generate(text: &str, bounds: &HashMap<ScalarType, (Scalar, Scalar)>, seed: u64) -> Result<Value, Error> {
    match parse_shaped_type(text).map(|(elem, shape)| (elem, shape, bounds.get(&elem))) {
        Some((_, shape, Some(&(least, most)))) => Value::random_between(least, most, shape, seed),
        Some((elem, shape, None)) => Value::random(elem, shape, seed),
        None => match Reader::new(text.as_bytes(), "-g").read_all().as_deref() {
            Ok([value]) => Ok(value.clone()),
            _ => {
                Err(Error::Usage(format!("`{text}` is neither a type with its extents, such as [10]f32, nor a value")))
            }
        },
    }
}
