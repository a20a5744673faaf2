//! What a caller needs to know of a program once its IR is gone: the flat values that each entry point takes and gives.
//!
//! Any IR has such an interface. The records, sums and names of a Futhark program are in its [`crate::Exports`].

use std::collections::BTreeSet;

use raido_ir::{Entry, Op, Port, Program, Type};
use serde::{Deserialize, Serialize};

use crate::value::type_name;
use crate::{Error, Value};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    pub entries: Vec<Signature>,
    /// The names of the tuning parameters.
    pub tunables: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// One parameter or result as the source declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub source_type: String,
    /// The values that stand for it: several for a tuple, a record or an array of those.
    #[serde(with = "stored_types")]
    pub types: Vec<Type>,
    /// Whether the call may update it in place.
    pub consumed: bool,
}

impl Interface {
    pub fn of(program: &Program) -> Self {
        let mut tunables = BTreeSet::new();
        for function in &program.functions {
            function.body.for_each_stmt(&mut |stmt| {
                if let Op::Tunable { name, .. } = &stmt.op {
                    tunables.insert(name.clone());
                }
            });
        }
        Self { entries: program.entries.iter().map(|entry| Signature::of(program, entry)).collect(), tunables }
    }

    /// An entry point's number and signature.
    pub fn find(&self, name: &str) -> Result<(usize, &Signature), Error> {
        self.entries.iter().enumerate().find(|(_, entry)| entry.name == name).ok_or_else(|| {
            let names: Vec<&str> = self.entries.iter().map(|entry| entry.name.as_str()).collect();
            Error::Usage(match names.is_empty() {
                true => {
                    format!("there is no entry point `{name}`: the program has none; define `main`, or use `entry`")
                }
                false => format!("there is no entry point `{name}`: the program has {}", names.join(", ")),
            })
        })
    }
}

impl Signature {
    fn of(program: &Program, entry: &Entry) -> Self {
        let function = &program[entry.function];
        let params = slots(&entry.params, function.params.iter().map(|&param| function.vars[param]));
        Self { name: entry.name.clone(), params, results: slots(&entry.results, function.result_types().into_iter()) }
    }

    /// The type of each value that it takes, with a name for messages.
    pub fn inputs(&self) -> impl Iterator<Item = (String, Type)> {
        self.values("argument", &self.params)
    }

    /// The type of each value that it returns, with a name for messages.
    pub fn outputs(&self) -> impl Iterator<Item = (String, Type)> {
        self.values("result", &self.results)
    }

    /// For each value that it takes, whether it may be updated in place.
    pub fn consumes(&self) -> impl Iterator<Item = bool> {
        self.params.iter().flat_map(|slot| slot.types.iter().map(|_| slot.consumed))
    }

    fn values(&self, role: &str, slots: &[Slot]) -> impl Iterator<Item = (String, Type)> {
        slots.iter().zip(1..).flat_map(move |(slot, number)| {
            let colon = if slot.name.is_empty() { "" } else { ": " };
            let name = format!("{role} {number} of `{}` ({}{colon}{})", self.name, slot.name, slot.source_type);
            slot.types.iter().map(move |&ty| (name.clone(), ty))
        })
    }

    pub(crate) fn check_arguments(&self, arguments: &[Value]) -> Result<(), Error> {
        let wanted = || self.params.iter().flat_map(|slot| slot.types.iter().copied());
        if wanted().eq(arguments.iter().map(Value::ty)) {
            return Ok(());
        }
        let wanted = wanted().map(type_name).collect::<Vec<_>>().join(", ");
        let given = arguments.iter().map(Value::describe).collect::<Vec<_>>().join(", ");
        Err(Error::Usage(format!("`{}` takes ({wanted}), but is given ({given})", self.name)))
    }
}

fn slots(ports: &[Port], mut types: impl Iterator<Item = Type>) -> Vec<Slot> {
    let slot = |port: &Port| Slot {
        name: port.name.clone(),
        source_type: port.source_type.clone(),
        types: types.by_ref().take(port.values).collect(),
        consumed: port.consumed,
    };
    ports.iter().map(slot).collect()
}

/// Stores each type as its cells' name and its rank.
mod stored_types {
    use raido_ir::{ScalarType, Type};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(types: &[Type], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(types.iter().map(|ty| (ty.elem.name(), ty.rank)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Type>, D::Error> {
        let restore = |(elem, rank): (String, usize)| Some(Type::array(ScalarType::from_name(&elem)?, rank));
        let types: Option<_> = Vec::deserialize(deserializer)?.into_iter().map(restore).collect();
        types.ok_or_else(|| D::Error::custom("unknown type of cell"))
    }
}
