//! Giving an array its cells: `new`, `zeros`, `store`, `fill`, `seq`, `eye` and the binary forms.

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{RArray, RString, TryConvert, Value};
use raido::array::Named;
use raido::{Array, DType, Expr};
use raido_ruby_base::{
    Call, Content, Number, Object, Result, assign, number, raise, ruby, ruby_bool, ruby_integer, run,
};
use smallvec::SmallVec;

use crate::convert::{cell, check_unmasked, without_objects};
use crate::formula::Formula;
use crate::namespace::{Class, Kind, Namespace};
use crate::narray::{NArray, flag};
use crate::views::{check_diagonal, matrix_axes};

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    narray_methods!(namespace.narray.class(), {
        "initialize" => initialize,
        "initialize_copy" => initialize_copy,
        "allocate" => allocate,
        "free" => free,
        "store" => |this, call| store(this, call.exactly::<1>()?[0]),
        "fill" => fill,
        "to_binary" => to_binary,
        "store_binary" => store_binary,
    });
    class_methods!(namespace.narray.class(), {
        "zeros" => |class, call| full(class, call, 0),
        "ones" => |class, call| full(class, call, 1),
    });
    for class in namespace.classes(|_| true) {
        narray_methods!(class, { "eye" => eye });
    }
    for class in namespace.classes(|dtype| dtype != DType::Bool) {
        narray_methods!(class, { "seq" | "indgen" => seq });
    }
    for class in namespace.classes(DType::is_inexact) {
        narray_methods!(class, { "logseq" => logseq });
    }
    Ok(())
}

/// The extents that `new` is given, singly or in an Array.
#[inline]
fn read_shape(namespace: &Namespace, args: &[Value]) -> Result<SmallVec<[usize; 4]>> {
    let shape = number::list(args, |extent| number::count(extent, "a size"))?;
    namespace.check_rank(shape.len())?;
    if !shape.contains(&0) && shape.iter().try_fold(1_usize, |size, &extent| size.checked_mul(extent)).is_none() {
        raise!(exception_range_error, "the size of shape {shape:?} overflows");
    }
    Ok(shape)
}

fn initialize(this: NArray, call: Call) -> Result<Value> {
    this.check_writable()?;
    let shape = read_shape(this.namespace, call.args)?;
    let (content, flags) = match Class::of(this.class().as_value()).map(|class| class.kind) {
        Some(Kind::Numbers(dtype)) => {
            // There is nothing to wait for in an array without cells.
            let empty = shape.contains(&0).then(|| Array::zeros(dtype, &shape).ok()).flatten();
            (empty.map_or_else(|| Content::unfilled(dtype, &shape), Content::Array), 0)
        }
        _ => (Content::unfilled(DType::U64, &shape), flag::OBJECTS),
    };
    this.replace(content)?;
    this.set_flags(flags)?;
    if this.is_view() {
        this.set_parent(raido_ruby_base::nil())?;
    }
    Ok(this.value())
}

/// `RObject` and subclasses go through their own `new` and `fill`.
fn full(class: Class, call: Call, number: u8) -> Result<Value> {
    let namespace = class.namespace;
    match class.kind {
        Kind::Numbers(dtype) if namespace.class(dtype).as_raw() == class.value.as_raw() => {
            let cells = Expr::scalar(number, dtype).broadcast_to(read_shape(namespace, call.args)?);
            Ok(namespace.wrap(namespace.evaluate(&cells)?))
        }
        _ => Ok(class.value.funcall::<_, _, Value>("new", call.args)?.funcall("fill", (number,))?),
    }
}

fn initialize_copy(this: NArray, call: Call) -> Result<Value> {
    let original = Object::required(call.exactly::<1>()?[0])?;
    this.check_writable()?;
    let dtype = Class::of(this.class().as_value()).map_or(original.dtype(), Class::dtype)?;
    this.replace(this.namespace.evaluate(&this.namespace.converted(original.expr()?, dtype)?)?)?;
    this.mark(flag::SWAPPED, NArray::of(original.value()).is_some_and(|original| original.has(flag::SWAPPED)))
}

fn allocate(this: NArray, _: Call) -> Result<Value> {
    if this.len()?.checked_mul(this.dtype()?.bytes()).is_none() {
        raise!(exception_range_error, "the byte size of shape {:?} overflows", this.shape()?);
    }
    if !this.has(flag::OBJECTS) {
        this.cells()?;
    }
    Ok(this.value())
}

/// Lets go of the cells, which are released once no view has them.
fn free(this: NArray, _: Call) -> Result<Value> {
    this.check_writable()?;
    let owns_cells = matches!(this.content(), Content::Array(_)) && !this.is_view();
    if owns_cells {
        this.replace(Content::unfilled(this.dtype()?, &this.shape()?))?;
    }
    Ok(if this.namespace.conventions.free_reports { ruby_bool(owns_cells) } else { this.value() })
}

/// Writes cells of the array's type. An array that has none yet takes them without being cleared first.
pub fn write(this: NArray, cells: Expr) -> Result<Value> {
    this.check_writable()?;
    match this.content() {
        Content::Unfilled(_, shape) if cells.shape()?.len() <= shape.len() => {
            this.replace(this.namespace.evaluate(&cells.broadcast_to(shape))?)?;
        }
        _ => assign(&this.target()?, cells)?,
    }
    Ok(this.value())
}

/// Writes what `formula` makes of the array's shape and of some numbers. For a few cells it is built only once, so
/// it may depend on nothing else but the method and the types.
pub fn generate<const N: usize>(
    this: NArray,
    call: Call,
    numbers: [(Number, DType); N],
    formula: impl FnOnce(&[usize], [Expr; N]) -> Result<Expr>,
) -> Result<Value> {
    this.check_writable()?;
    let (mut name, shape) = (SmallVec::<[u64; 6]>::new(), this.shape()?);
    [call.method, this.dtype()? as usize].iter().chain(&shape).for_each(|&token| name.push(token as u64));
    let named = Named { name: &name, operands: &[], numbers: &numbers };
    match named.repeat()?.map(Array::from) {
        Some(cells) if this.is_unfilled() => this.replace(cells).and(Ok(this.value())),
        Some(cells) => write(this, cells.into()),
        None => {
            let scalars = numbers.map(|(number, dtype)| Expr::scalar(number, dtype));
            let cells = formula(&shape, scalars.clone())?;
            named.remember(&cells, &scalars)?;
            write(this, cells)
        }
    }
}

/// A value as the cells to store under `shape`. Nested Arrays are cut to it or padded with zeros, not broadcast.
pub fn source(this: NArray, value: Value, shape: &[usize]) -> Result<Expr> {
    let (dtype, plain) = (this.dtype()?, without_objects(value)?);
    if RArray::from_value(value).is_some() {
        return Ok(this.namespace.read_rows(value, dtype, Some(shape))?.into());
    }
    let cells = Formula::new(this.namespace).operand(plain, dtype)?;
    let is_foreign = Object::of(plain).is_some() && NArray::of(plain).is_none();
    if is_foreign {
        check_unmasked(&Object::required(plain)?.array()?)?;
        return Ok(cells.values());
    }
    Ok(cells)
}

fn store(this: NArray, value: Value) -> Result<Value> {
    this.check_writable()?;
    write(this, source(this, value, &this.shape()?)?)
}

fn fill(this: NArray, call: Call) -> Result<Value> {
    let ([value], dtype) = (call.exactly()?, this.dtype()?);
    if dtype == DType::Bool && number::fixnum(value).is_some_and(|bit| !(0..=1).contains(&bit)) {
        raise!(exception_arg_error, "invalid value for Bit: {value}");
    }
    write(this, Expr::scalar(cell(value, dtype)?, dtype))
}

/// The first number and the step of a progression, in the widest type of the kind that the array and those two need.
fn progression_numbers(this: NArray, ends: [Option<Value>; 2]) -> Result<[(Number, DType); 2]> {
    let dtype = this.dtype()?;
    let is_exact = |end: &Option<Value>| end.is_none_or(|end| magnus::Integer::from_value(end).is_some());
    let wide = match dtype {
        _ if dtype.is_complex() => DType::Complex128,
        _ if dtype.is_inexact() || !ends.iter().all(is_exact) => DType::F64,
        _ if dtype.is_unsigned() => DType::U64,
        _ => DType::I64,
    };
    let number = |at: usize| {
        let given = ends[at].filter(|end| !end.is_nil());
        given.map_or(Ok(Number::Int(at as i128)), |end| cell(end, wide))
    };
    Ok([(number(0)?, wide), (number(1)?, wide)])
}

fn progression(shape: &[usize], [first, step]: [Expr; 2]) -> Result<Expr> {
    Ok(Expr::positions(shape).cast(step.dtype()?) * step + first)
}

fn seq(this: NArray, call: Call) -> Result<Value> {
    let ([], ends) = call.positional()?;
    generate(this, call, progression_numbers(this, ends)?, |shape, ends| {
        this.namespace.converted(progression(shape, ends)?, this.dtype()?)
    })
}

fn logseq(this: NArray, call: Call) -> Result<Value> {
    let ([first, step], [base]) = call.positional()?;
    let [first, step @ (_, wide)] = progression_numbers(this, [Some(first), Some(step)])?;
    let base = base.map_or(Ok(Number::Int(10)), |base| cell(base, wide))?;
    generate(this, call, [first, step, (base, wide)], |shape, [first, step, base]| {
        Ok(base.pow(progression(shape, [first, step])?).cast(this.dtype()?))
    })
}

/// Zeros, with an element on one diagonal of each matrix.
fn eye(this: NArray, call: Call) -> Result<Value> {
    let ([], [element, offset]) = call.positional()?;
    let dtype = this.dtype()?;
    let shape = this.shape()?;
    let offset = offset.filter(|offset| !offset.is_nil()).map_or(Ok(0), number::integer)?;
    check_diagonal(&shape, matrix_axes(&shape)?, offset)?;
    let element = element.map_or(Ok(Number::Int(1)), |element| cell(element, dtype))?;
    generate(this, call, [(element, dtype), (offset.into(), DType::I64)], |shape, [element, offset]| {
        Ok(Expr::indices(shape, -1).eq(Expr::indices(shape, -2) + offset).choose(element, Expr::scalar(0, dtype)))
    })
}

fn to_binary(this: NArray, _: Call) -> Result<Value> {
    let array = this.array()?;
    // The copy is made first because no Ruby object may be allocated while the cells are lent.
    let bytes = run(array.len(), || array.with_bytes(|bytes, _| bytes.to_vec()))?;
    Ok(ruby().str_from_slice(&bytes).as_value())
}

fn store_binary(this: NArray, call: Call) -> Result<Value> {
    let ([text], [offset]) = call.positional()?;
    let text = RString::try_convert(text)?;
    let offset = offset.map_or(Ok(0), |offset| number::count(offset, "the offset"))?;
    this.check_writable()?;
    let (dtype, shape) = (this.dtype()?, this.shape()?);
    let length = this.len()?.saturating_mul(dtype.bytes());
    if text.len() < length.saturating_add(offset) {
        raise!(exception_arg_error, "string is too short to store");
    }
    let array = Array::build_bytes(dtype, shape, |bytes| {
        #[allow(unsafe_code, reason = "magnus lends a String's bytes only so")]
        // SAFETY: nothing of Ruby's runs while they are copied.
        bytes.copy_from_slice(unsafe { &text.as_slice()[offset..][..length] });
        Ok(())
    })?;
    write(this, array.into())?;
    Ok(ruby_integer(length))
}
