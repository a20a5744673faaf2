//! Making arrays: `new`, the typed constructors, `CA_INT32` and its kin, `template`, `seq` and `dup`.

use magnus::value::ReprValue;
use magnus::{Object as _, RArray, RClass, Ruby};
use raido::array::Operation;
use raido::{Array, DType, Expr};
use raido_ruby_base::nested::{self, Survey};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Call, Content, Memo, Number, Object, Result, Value};
use raido_ruby_base::{assign, evaluate, methods, number, raise, refuse, ruby, ruby_integer, run, tiny};

use crate::classes::{CSCALAR, VIEW, shape};
use crate::operand::extent;
use crate::query::receiver;
use crate::{CARRAY, FACE, Operand, axis, convert, iterate, store, types, wrap, writable};

/// Fewer cells than this are cleared on the spot, without a plan.
const FEW_CELLS: usize = 1 << 14;

/// Defines each type's constructors and conversions.
macro_rules! typed_methods {
    ($class:expr, $kernel:expr, $($dtype:ident: $($name:literal $function:literal $view:literal),+;)*) => {$(
        methods!(FACE, $class.singleton_class()?, { $($name)|+ => |call| typed(call, DType::$dtype) });
        methods!(FACE, CSCALAR.class().singleton_class()?, { $($name)|+ => |call| typed_scalar(call, DType::$dtype) });
        methods!(FACE, $class, {
            $($name)|+ => |call| call.expect_count(0).and_then(|()| convert::to_type(call, DType::$dtype)),
            $($view)|+ => |call| convert::as_type(receiver(call)?, DType::$dtype),
        });
        methods!(FACE, $kernel, { $($function)|+ => |call| cast(call, DType::$dtype) });
        $(
            $kernel.funcall::<_, _, Value>("module_function", ($function,))?;
            ruby().define_global_const($function, types::symbol(DType::$dtype))?;
        )+
    )*};
}

pub(crate) fn define(ruby: &Ruby, class: RClass) -> Result<(), magnus::Error> {
    typed_methods! { class, ruby.module_kernel(),
        Bool: "boolean" "CA_BOOLEAN" "as_boolean";
        I8: "int8" "CA_INT8" "as_int8";
        I16: "int16" "CA_INT16" "as_int16", "short" "CA_SHORT" "as_short";
        I32: "int32" "CA_INT32" "as_int32", "int" "CA_INT" "as_int";
        I64: "int64" "CA_INT64" "as_int64";
        U8: "uint8" "CA_UINT8" "as_uint8", "byte" "CA_BYTE" "as_byte";
        U16: "uint16" "CA_UINT16" "as_uint16";
        U32: "uint32" "CA_UINT32" "as_uint32";
        U64: "uint64" "CA_UINT64" "as_uint64";
        F32: "float32" "CA_FLOAT32" "as_float32", "float" "CA_FLOAT" "as_float";
        F64: "float64" "CA_FLOAT64" "as_float64", "double" "CA_DOUBLE" "as_double";
        Complex64: "cmplx64" "CA_CMPLX64" "as_cmplx64", "complex" "CA_COMPLEX" "as_complex";
        Complex128: "cmplx128" "CA_CMPLX128" "as_cmplx128", "dcomplex" "CA_DCOMPLEX" "as_dcomplex";
    }
    methods!(FACE, class, {
        "initialize" => initialize,
        "initialize_copy" => initialize_copy,
        "template" => template,
        "seq" => |call| convert::repeated(Memo::of(call, 0), || sequence(call)),
        "seq!" => |call| assign(&call.object()?.writable()?, sequence(call)?).and(Ok(call.receiver)),
        "fill" => fill,
    });
    methods!(FACE, CSCALAR.class(), { "initialize" => initialize_scalar });
    methods!(FACE, class.singleton_class()?, { "cast" => cast_untyped });
    Ok(())
}

pub(crate) fn zeros(dtype: DType, shape: &[usize]) -> Result<Array> {
    match shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent)) {
        ..FEW_CELLS => nested::fill(dtype, shape, |_| Ok(())),
        size => run(size, || Array::zeros(dtype, shape)),
    }
}

/// Zeros, or what the method's block gives: for each index if it has parameters, and otherwise once for all.
fn from_block(call: Call, dtype: DType, shape: &[usize]) -> Result<Array> {
    if !call.has_block() {
        return zeros(dtype, shape);
    }
    if ruby().block_proc()?.arity() == 0 {
        let array = zeros(dtype, shape)?;
        return store::store(&array, call.yield_values(&[])?).and(Ok(array));
    }
    nested::fill(dtype, shape, |cells| {
        iterate::each_index(shape, |address, index| {
            let value = call.yield_values(&iterate::ruby_index(None, index))?;
            cells.set(address, store::checked(value, dtype)?)
        })
    })
}

fn read_shape(extents: &[Value]) -> Result<smallvec::SmallVec<[usize; 4]>> {
    let shape = number::list(extents, extent)?;
    if shape.is_empty() {
        refuse!(Shape, "an array has at least one axis");
    }
    Ok(shape)
}

/// `CArray.int32(2, 3)`, which without extents is the class `CArray::Int32`.
fn typed(call: Call, dtype: DType) -> Result<Value> {
    if call.args.is_empty() {
        return Ok(CARRAY.class().funcall("typed_class", (types::symbol(dtype),))?);
    }
    Ok(wrap(from_block(call, dtype, &read_shape(call.args)?)?))
}

fn initialize(call: Call) -> Result<Value> {
    let (call, [_bytes]) = call.keywords(["bytes"])?;
    let [dtype, extents] = call.exactly()?;
    let array = from_block(call, types::read(dtype)?, &read_shape(&[extents])?)?;
    call.object()?.replace(array).and(Ok(call.receiver))
}

fn typed_scalar(call: Call, dtype: DType) -> Result<Value> {
    call.exactly::<0>()?;
    fill_scalar(call, wrap(zeros(dtype, &[])?))
}

fn initialize_scalar(call: Call) -> Result<Value> {
    let (call, [_bytes]) = call.keywords(["bytes"])?;
    call.object()?.replace(zeros(types::read(call.exactly::<1>()?[0])?, &[])?)?;
    fill_scalar(call, call.receiver)
}

fn fill(call: Call) -> Result<Value> {
    let (object, [value]) = (call.object()?, call.exactly()?);
    if !tiny::assign(object, &[Operation::Cast(object.dtype()?)], &[value]) {
        store::store(&writable(object)?, value)?;
    }
    Ok(call.receiver)
}

fn fill_scalar(call: Call, scalar: Value) -> Result<Value> {
    if call.has_block() {
        let value = call.yield_values(&[scalar])?;
        store::store(&writable(Object::required(scalar)?)?, value)?;
    }
    Ok(scalar)
}

/// An entity's `dup` has cells of its own, and a view's is the same view.
fn initialize_copy(call: Call) -> Result<Value> {
    let (object, original) = (call.object()?, Object::required(call.exactly::<1>()?[0])?);
    let content = match original.content() {
        Content::Array(array) if original.flags() & VIEW == 0 => evaluate(&array.into())?.into(),
        content => content,
    };
    object.replace(content)?;
    object.set_flags(original.flags())?;
    object.set_parent(original.parent()).and(Ok(call.receiver))
}

fn template(call: Call) -> Result<Value> {
    let (call, [_bytes]) = call.keywords(["bytes"])?;
    let (object, ([], [dtype])) = (call.object()?, call.positional()?);
    let dtype = dtype.filter(|dtype| !dtype.is_nil()).map_or_else(|| object.dtype(), types::read)?;
    Ok(wrap(from_block(call, dtype, &object.shape()?)?))
}

/// The cells of `seq(start, step, axis:)`.
fn sequence(call: Call) -> Result<Expr> {
    let (call, [along]) = call.keywords(["axis"])?;
    let (object, ([], [start, step])) = (call.object()?, call.positional()?);
    let read = |value: Option<Value>, default| match value.filter(|value| !value.is_nil()) {
        Some(value) => store::checked(value, DType::Complex128),
        None => Ok(Number::Int(default)),
    };
    let start = read(start, 0)?;
    let step = read(step, 1)?;
    let dtype = object.dtype()?;
    if dtype == DType::Bool {
        refuse!(Type, "seq is not defined for boolean arrays");
    }
    store::checked_number(start, dtype)?;
    let working = match (start, step) {
        (Number::Int(_), Number::Int(_)) if dtype.is_integer() => dtype,
        _ if dtype.is_complex() => DType::Complex128,
        _ => DType::F64,
    };
    let [start, step] = [start, step].map(|number| Operand::Number(number).converted(working));
    let extents = shape(object)?;
    let places = match along {
        Some(along) => Expr::indices(&extents, axis(along, extents.len())? as isize),
        None => Expr::positions(&extents),
    };
    Ok(store::checked_cells(places.cast(working) * step? + start?, dtype)?.cast(dtype).reshape(object.shape()?))
}

/// The cells of nested Arrays that have been surveyed.
pub(crate) fn from_survey(value: Value, survey: &Survey, dtype: DType) -> Result<Array> {
    if survey.is_ragged {
        refuse!(Shape, "the nested Arrays have no one shape: rows differ in length or depth");
    }
    nested::read(value, dtype, &survey.shape, |item| store::checked(item, dtype))
}

/// `CA_INT32(source)`, and `CA_INT32(range, step)`.
fn cast(call: Call, dtype: DType) -> Result<Value> {
    let ([mut source], [step]) = call.positional()?;
    match Sequence::of(source)? {
        Some(sequence) => source = listed(source, sequence, step)?,
        None if step.is_some() => raise!(exception_arg_error, "only a Range takes a step: list the cells in an Array"),
        None => {}
    }
    if RArray::from_value(source).is_some() {
        return Ok(wrap(from_survey(source, &Survey::of(source)?, dtype)?));
    }
    if magnus::RString::from_value(source).is_none()
        && let Operand::Cells { expr, .. } = Operand::read(source)?
    {
        return Ok(wrap(convert::converted(&expr, dtype)?));
    }
    let number = store::checked(source, dtype)?;
    Ok(wrap(nested::fill(dtype, &[], |cells| cells.set(0, number))?))
}

/// The numbers of a Range, which may run backwards, or of an arithmetic sequence.
fn listed(source: Value, sequence: Sequence, step: Option<Value>) -> Result<Value> {
    let (Some(begin), Some(end)) = (sequence.begin, sequence.end) else {
        raise!(exception_range_error, "{} has no end", source.inspect());
    };
    let numbers = match magnus::Range::from_value(source) {
        Some(range) => {
            let direction = ruby_integer(if begin.funcall("<=", (end,))? { 1 } else { -1 });
            range.funcall("%", (step.unwrap_or(direction),))?
        }
        None => source,
    };
    Ok(numbers.funcall("to_a", ())?)
}

/// `CArray.cast(source)`: an array as it is, and anything else in the type that its values have.
fn cast_untyped(call: Call) -> Result<Value> {
    let [mut source] = call.exactly()?;
    if Object::of(source).is_some_and(|object| object.belongs_to(&FACE)) {
        return Ok(source);
    }
    if let Some(sequence) = Sequence::of(source)? {
        source = listed(source, sequence, None)?;
    }
    Ok(wrap(evaluate(&Operand::read(source)?.into_expr())?))
}
