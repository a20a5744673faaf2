//! What an array tells of itself, and its comparison with another as a whole.

use std::hash::{DefaultHasher, Hash, Hasher};

use magnus::RClass;
use magnus::value::ReprValue;
use raido::{DType, Expr};
use raido_ruby_base::{Call, Content, Memo, Number, Object, Result, Snapshot, Value};
use raido_ruby_base::{methods, nil, ruby, ruby_bool, ruby_integer, ruby_integers};

use crate::classes::{MASK, VALUES, VIEW, shape};
use crate::{FACE, array, is_scalar, types};

/// How many cells `hash` looks at.
const HASHED_CELLS: usize = 8;

pub(crate) fn define(class: RClass) {
    methods!(FACE, class, {
        "shape" | "dim" => |call| Ok(ruby_integers(&shape(receiver(call)?)?)),
        "dim0" => |call| extent(call, 0),
        "dim1" => |call| extent(call, 1),
        "dim2" => |call| extent(call, 2),
        "dim3" => |call| extent(call, 3),
        "ndim" => |call| Ok(ruby_integer(receiver(call)?.rank()?.max(1))),
        "elements" | "size" | "length" => |call| Ok(ruby_integer(receiver(call)?.len()?)),
        "empty?" => |call| Ok(ruby_bool(receiver(call)?.len()? == 0)),
        "data_type" => |call| Ok(types::symbol(receiver(call)?.dtype()?)),
        "data_type_name" => |call| Ok(ruby().str_new(types::name(receiver(call)?.dtype()?)).as_value()),
        "bytes" => |call| Ok(ruby_integer(receiver(call)?.dtype()?.bytes())),
        "boolean?" => |call| has_type(call, |dtype| dtype == DType::Bool),
        "numeric?" => |call| has_type(call, |dtype| dtype != DType::Bool),
        "integer?" => |call| has_type(call, DType::is_integer),
        "unsigned?" => |call| has_type(call, DType::is_unsigned),
        "float?" => |call| has_type(call, DType::is_float),
        "complex?" => |call| has_type(call, DType::is_complex),
        "object?" | "fixlen?" | "face?" | "has_data_class?" => |call| has_type(call, |_| false),
        "scalar?" => |call| Ok(ruby_bool(is_scalar(receiver(call)?))),
        "entity?" => |call| Ok(ruby_bool(receiver(call)?.flags() & VIEW == 0)),
        "virtual?" => |call| Ok(ruby_bool(receiver(call)?.flags() & VIEW != 0)),
        "value_array?" => |call| Ok(ruby_bool(receiver(call)?.flags() & VALUES != 0)),
        "mask_array?" => |call| Ok(ruby_bool(receiver(call)?.flags() & MASK != 0)),
        "parent" => |call| Ok(receiver(call)?.parent()),
        "read_only?" => |call| {
            let is_writable = matches!(receiver(call)?.content(), Content::Array(array) if array.is_writable());
            Ok(ruby_bool(!is_writable))
        },
        "set_read_only_flag" => set_read_only_flag,
        "==" => |call| Ok(ruby_bool(equals(call, false)?)),
        "eql?" => |call| Ok(ruby_bool(equals(call, true)?)),
        "hash" => hash,
    });
}

/// The receiver of a method without parameters.
#[inline]
pub(crate) fn receiver(call: Call) -> Result<Object> {
    call.exactly::<0>()?;
    call.object()
}

fn extent(call: Call, axis: usize) -> Result<Value> {
    Ok(shape(receiver(call)?)?.get(axis).map_or(nil(), |&extent| ruby_integer(extent)))
}

fn has_type(call: Call, test: fn(DType) -> bool) -> Result<Value> {
    Ok(ruby_bool(test(receiver(call)?.dtype()?)))
}

fn set_read_only_flag(call: Call) -> Result<Value> {
    let object = receiver(call)?;
    match object.content() {
        Content::Array(array) if array.is_writable() => object.replace(array.read_only()).and(Ok(call.receiver)),
        _ => Ok(call.receiver),
    }
}

/// Whether type, shape, mask and cells agree, NaN included. `eql?` also tells the two zeros apart.
fn equals(call: Call, is_strict: bool) -> Result<bool> {
    let Some(other) = Object::of(call.exactly::<1>()?[0]).filter(|other| other.belongs_to(&FACE)) else {
        return Ok(false);
    };
    let this = call.object()?;
    let all_same = || {
        let (ours, theirs) = (this.expr()?, other.expr()?);
        if ours.dtype()? != theirs.dtype()? || ours.shape()? != theirs.shape()? {
            return Ok(false.into());
        }
        let mut same = ours.is_same(&theirs);
        if is_strict && ours.dtype()?.is_inexact() {
            let signs = |part: fn(&Expr) -> Expr| part(&ours).sign_bit().eq(part(&theirs).sign_bit());
            same = same & signs(Expr::real) & signs(Expr::imag);
        }
        Ok(same.filled(true).all(..))
    };
    Ok(Memo::of(call, 0).cell(this.len()?, all_same)? == true.into())
}

fn hash(call: Call) -> Result<Value> {
    let (cells, mut hasher) = (array(receiver(call)?)?, DefaultHasher::new());
    (cells.dtype(), cells.shape()).hash(&mut hasher);
    for cell in Snapshot::of(&cells.flatten()?.slice(raido::s![..HASHED_CELLS])?)?.iter() {
        // All NaNs print alike, as they compare alike.
        Number::to_string(&cell).hash(&mut hasher);
    }
    Ok(ruby_integer(hasher.finish() as i64 >> 2))
}
