//! What a FutharkScript expression evaluates to.

use raido::composite::record_text;
use raido::exports::Kind;
use raido::ir::Type;
use raido::value::Reader;
use raido::{Composite, Error, Exports, Value};

#[derive(Clone)]
pub enum Item {
    /// Text that is read once its type is known, so that numbers need no suffix.
    Literal(String),
    Value(Value),
    /// In the order of their names. A tuple has the fields `0`, `1` and so on.
    Record(Vec<(String, Item)>),
    /// A sum, or an array of anything but primitives.
    Opaque(Composite),
}

impl Item {
    /// A tuple, unless there is just one.
    pub fn tuple(mut items: Vec<Self>) -> Self {
        match items.len() {
            1 => items.remove(0),
            _ => Self::Record(items.into_iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect()),
        }
    }

    pub fn of(mut value: Composite, exports: &Exports) -> Result<Self, Error> {
        Ok(match exports[value.ty].kind {
            Kind::Record(_) => {
                let field = |(name, part): (&str, _)| Ok((name.to_owned(), Self::of(part, exports)?));
                Self::Record(value.split(exports)?.into_iter().map(field).collect::<Result<_, Error>>()?)
            }
            _ if exports.is_transparent(value.ty) => Self::Value(value.leaves.remove(0)),
            _ => Self::Opaque(value),
        })
    }

    /// Its flat values. Literals take the types that are `expected` of those, as far as there are any.
    pub fn leaves(self, expected: &[Type]) -> Result<Vec<Value>, Error> {
        let mut leaves = Vec::new();
        self.flatten(expected, &mut leaves).map(|()| leaves)
    }

    fn flatten(self, expected: &[Type], leaves: &mut Vec<Value>) -> Result<(), Error> {
        match self {
            Self::Literal(text) => {
                let read = Reader::new(text.as_bytes(), "the script").read_sole(expected.get(leaves.len()).copied());
                leaves.push(read.map_err(|cause| Error::Usage(format!("in the script: {}", cause.message)))?);
            }
            Self::Value(value) => leaves.push(value),
            Self::Record(fields) if fields.is_empty() => leaves.push(Value::unit()?),
            Self::Record(fields) => fields.into_iter().try_for_each(|(_, field)| field.flatten(expected, leaves))?,
            Self::Opaque(value) => leaves.extend(value.leaves),
        }
        Ok(())
    }

    /// `role` is what needs a primitive or an array of one.
    pub fn plain(self, expected: Option<Type>, role: &str) -> Result<Value, Error> {
        match self {
            Self::Literal(_) | Self::Value(_) => Ok(self.leaves(expected.as_slice())?.remove(0)),
            _ => Err(Error::Usage(format!("{role} must be a primitive or an array of primitives"))),
        }
    }

    pub fn field(self, name: &str) -> Result<Self, Error> {
        let fields = if let Self::Record(fields) = self { fields } else { Vec::new() };
        let found = fields.into_iter().find(|(other, _)| other == name);
        found.map(|(_, field)| field).ok_or_else(|| Error::Usage(format!("the script's value has no field `{name}`")))
    }

    pub fn show(self, exports: &Exports) -> Result<String, Error> {
        match self {
            Self::Opaque(value) => value.show(exports, true),
            Self::Record(fields) => {
                let (names, items): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
                let fields = names.iter().zip(items).map(|(name, item)| Ok((name.as_str(), item.show(exports)?)));
                Ok(record_text(&fields.collect::<Result<Vec<_>, Error>>()?))
            }
            plain => Ok(plain.plain(None, "")?.to_string()),
        }
    }
}
