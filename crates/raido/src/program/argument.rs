//! What an entry point can be given, and the checks that it must pass.

use raido_array::{Value, f16, with_device};
use raido_ir::Type;

use crate::value::type_name;
use crate::{Array, DType, Error, Expr, Signature};

/// An argument of [`Program::call`](super::Program::call): an array, an expression or a number.
///
/// An `&Array` is copied for a parameter that consumes it. An `Array` is donated: it is updated in place,
/// unless [`Array::into_runtime`] has to copy it, as when a view of it is alive. An expression is evaluated, and
/// the result donated. A number takes its parameter's type if it is of that kind, or an integer for a float.
pub struct Argument(Given);

enum Given {
    Array(Array),
    Expression(Expr),
    Number(Value),
}

/// Arguments of different kinds: `arguments![&matrix, vector, 0.5]`.
#[macro_export]
macro_rules! arguments {
    () => { ::std::iter::empty::<$crate::Argument>() };
    ($($argument:expr),+ $(,)?) => { [$($crate::Argument::from($argument)),+] };
}

impl From<Array> for Argument {
    fn from(array: Array) -> Self {
        Self(Given::Array(array))
    }
}

impl From<&Array> for Argument {
    fn from(array: &Array) -> Self {
        array.clone().into()
    }
}

impl From<Expr> for Argument {
    fn from(expression: Expr) -> Self {
        Self(Given::Expression(expression))
    }
}

macro_rules! numbers {
    ($($rust:ty),*) => {$(
        impl From<$rust> for Argument {
            fn from(number: $rust) -> Self {
                Self(Given::Number(number.into()))
            }
        }
    )*};
}

numbers!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f16, f32, f64);

impl Argument {
    /// An array of type `ty`. `name` stands for the parameter in messages.
    pub(super) fn into_array(self, name: &str, ty: Type) -> Result<Array, Error> {
        let wanted = DType::from(ty.elem);
        let array = match self.0 {
            Given::Array(array) => Ok(array),
            Given::Expression(expression) => expression.eval(),
            Given::Number(number) => with_device(None, || Array::full(type_of_number(number, wanted), [], number)),
        }
        .map_err(|cause| cause.within(name))?;
        if (array.dtype(), array.rank()) != (wanted, ty.rank) {
            let extents: String = array.shape().iter().map(|extent| format!("[{extent}]")).collect();
            return Err(Error::Usage(format!(
                "{name} takes {}, but is given {extents}{}",
                type_name(ty),
                array.dtype()
            )));
        }
        Ok(array)
    }
}

fn type_of_number(number: Value, wanted: DType) -> DType {
    match number {
        Value::Int(_) if wanted.is_integer() => wanted,
        Value::Int(_) | Value::Float(_) if wanted.is_float() => wanted,
        _ => number.dtype(),
    }
}

pub(super) fn wrong_count(signature: &Signature, given: usize) -> Error {
    let params: Vec<_> = signature.params.iter().map(|slot| format!("{}: {}", slot.name, slot.source_type)).collect();
    let name = &signature.name;
    let params = params.join(", ");
    let count = signature.inputs().count();
    let plural = if count == 1 { "" } else { "s" };
    Error::Usage(format!("`{name}` takes {count} value{plural} for ({params}), but is given {given}"))
}
