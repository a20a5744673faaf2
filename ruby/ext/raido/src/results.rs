//! Gives the results of `Raido`'s own methods the face of their arguments, or the one that is asked for.

use magnus::value::ReprValue;
use magnus::{Module, RArray, RClass};
use raido::Array;
use raido_ruby_base::{Content, Face, Object, Result, Value, raise, ruby, ruby_number, standard_exception};

pub static FACE: Face = Face { name: "Raido", exception: standard_exception, wrap: None };

/// The face that results get, unless it is left to the default.
#[derive(Clone, Copy)]
pub struct Wrapper(Option<&'static Face>);

impl Wrapper {
    /// That of `class` if one is given, and otherwise that of the first array among `arguments`.
    pub fn choose(class: Option<Value>, arguments: &[Value]) -> Result<Self> {
        let Some(class) = class else {
            return Ok(Self(arguments.iter().find_map(|&value| Object::of(value)).map(Object::face)));
        };
        match RClass::from_value(class).and_then(face_of) {
            Some(face) => Ok(Self(Some(face))),
            None => raise!(exception_type_error, "as: is a class of arrays, such as CArray, not {}", class.inspect()),
        }
    }

    fn face(self) -> Result<&'static Face> {
        if let Some(face) = self.0 {
            return Ok(face);
        }
        let raido: Value = ruby().class_object().const_get("Raido")?;
        Self::choose(Some(raido.funcall("default_class", ())?), &[])?.face()
    }

    /// An array without axes becomes a Ruby number.
    pub fn wrap(self, content: Content) -> Result<Value> {
        let wrap = |array| Result::<_>::Ok(self.face()?.wrap.expect("a face with arrays wraps them")(array));
        match content {
            Content::Array(array) if array.rank() == 0 => Ok(ruby_number(array.value()?)),
            Content::Lazy(cells) => {
                let class = wrap(Array::zeros(cells.dtype()?, [0])?)?.class();
                Ok(Object::new(self.face()?, class, Content::Lazy(cells)).value())
            }
            Content::Array(array) => wrap(array),
            _ => unreachable!("a result has cells"),
        }
    }
}

/// The face of a class's instances, or of its subclasses' if it has none of its own.
fn face_of(class: RClass) -> Option<&'static Face> {
    match class.funcall("allocate", ()) {
        Ok(sample) => Object::of(sample).map(Object::face),
        Err(_) => class.funcall::<_, _, RArray>("subclasses", ()).ok()?.entry(0).ok().and_then(face_of),
    }
}

/// An Array of the values.
pub fn list(values: impl Iterator<Item = Result<Value>>) -> Result<Value> {
    let list = ruby().ary_new();
    for value in values {
        list.push(value?)?;
    }
    Ok(list.as_value())
}
