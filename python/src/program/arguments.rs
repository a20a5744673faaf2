//! Takes Python's values apart into an entry point's leaves, or says what is wrong with them.

use std::fmt;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use raido::ir::{Scalar, ScalarType, Type};
use raido::value::type_name;
use raido::{Array, DType};
use smallvec::SmallVec;

use super::form::{DONATED, Form, OPAQUE, Structure, Sum, VARIANT, Variant};
use crate::error::{Result, raise};
use crate::numpy::{self, Ndarray, dtype_name, dtype_object};

/// It has its parameter's type and rank.
pub enum Leaf<'py> {
    Scalar(Scalar),
    Host { ndarray: Bound<'py, PyAny>, ty: Type, is_donated: bool },
    Device(Array),
}

pub type Leaves<'py> = SmallVec<[Leaf<'py>; 6]>;

/// Where a value lies among the arguments.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Parameter { entry: &'a str, name: &'a str },
    Key(&'a Place<'a>, &'a Py<PyString>),
    Position(&'a Place<'a>, usize),
    Payload(&'a Place<'a>, usize),
}

impl Place<'_> {
    /// The entry point, and the way from its parameter as Python spells it.
    fn spelling(&self) -> (&str, String) {
        let (outer, step) = match *self {
            Self::Parameter { entry, name } => return (entry, name.to_owned()),
            Self::Key(outer, key) => (outer, format!("['{key}']")),
            Self::Position(outer, position) => (outer, format!("[{position}]")),
            Self::Payload(outer, position) => (outer, format!(".payload[{position}]")),
        };
        let (entry, path) = outer.spelling();
        (entry, path + &step)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (entry, path) = self.spelling();
        write!(f, "{entry}() argument `{path}`")
    }
}

/// Reads one argument.
pub struct Reader<'a, 'py> {
    pub leaves: &'a mut Leaves<'py>,
    pub is_consumed: bool,
    pub is_donated: bool,
}

impl<'py> Reader<'_, 'py> {
    pub fn read(&mut self, form: &Form, value: &Bound<'py, PyAny>, place: &Place) -> Result<()> {
        if DONATED.has(value)? {
            let value = value.getattr(intern!(value.py(), "value"))?;
            let is_consumed = self.is_consumed;
            return Reader { leaves: self.leaves, is_consumed, is_donated: true }.read_bare(form, &value, place);
        }
        self.read_bare(form, value, place)
    }

    fn read_bare(&mut self, form: &Form, value: &Bound<'py, PyAny>, place: &Place) -> Result<()> {
        let is_read = match &form.structure {
            Structure::Leaf(ty) => return self.leaf(*ty, value, place),
            Structure::Unit => {
                self.leaves.push(Leaf::Scalar(Scalar::zero(ScalarType::Bool)));
                value.cast::<PyTuple>().is_ok_and(|tuple| tuple.is_empty())
            }
            Structure::Fields { keys, parts, rank } => {
                let first = self.leaves.len();
                let is_read = match keys {
                    Some(keys) => self.record(keys, parts, value, place)?,
                    None => self.tuple(parts, value, |position| Place::Position(place, position))?,
                };
                check_outer_shapes(&self.leaves[first..], *rank, form, place)?;
                is_read
            }
            Structure::Sum(sum) => self.sum(sum, &form.leaves, value, place)?,
            Structure::Opaque { key } => self.opaque(key, &form.leaves, value, place)?,
        };
        if is_read { Ok(()) } else { Err(mismatch(place, &form.name, &expectation(form), value)) }
    }

    fn tuple<'p>(
        &mut self,
        parts: &[Form],
        value: &Bound<'py, PyAny>,
        place: impl Fn(usize) -> Place<'p>,
    ) -> Result<bool> {
        let Some(tuple) = value.cast::<PyTuple>().ok().filter(|tuple| tuple.len() == parts.len()) else {
            return Ok(false);
        };
        for (position, (part, item)) in parts.iter().zip(tuple).enumerate() {
            self.read(part, &item, &place(position))?;
        }
        Ok(true)
    }

    fn record(
        &mut self,
        keys: &[Py<PyString>],
        parts: &[Form],
        value: &Bound<'py, PyAny>,
        place: &Place,
    ) -> Result<bool> {
        let names = match value.is_instance_of::<PyDict>() {
            true => Some(value.clone()),
            false => field_names(value)?,
        };
        let Some(names) = names else { return Ok(false) };
        if names.len()? != keys.len() {
            return Ok(false);
        }
        for (key, part) in keys.iter().zip(parts) {
            if !names.contains(key)? {
                return Ok(false);
            }
            self.read(part, &value.get_item(key)?, &Place::Key(place, key))?;
        }
        Ok(true)
    }

    fn sum(&mut self, sum: &Sum, types: &[Type], value: &Bound<'py, PyAny>, place: &Place) -> Result<bool> {
        if !VARIANT.has(value)? {
            return Ok(false);
        }
        let (py, start) = (value.py(), self.leaves.len());
        let name = value.getattr(intern!(py, "name"))?;
        let payload = value.getattr(intern!(py, "payload"))?;
        let Some(tag) = sum.variants.iter().position(|other| name.eq(&other.name).unwrap_or(false)) else {
            return Ok(false);
        };
        let Variant { payload: parts, first, .. } = &sum.variants[tag];
        if !self.tuple(parts, &payload, |position| Place::Payload(place, position))? {
            return Ok(false);
        }
        let given: Leaves = self.leaves.drain(start..).collect();
        let shapes = sum.ty.blank_shapes_beside(|at| given.get(at.checked_sub(*first)?).map(Leaf::shape));
        self.leaves.push(Leaf::Scalar(Scalar::from_bits(ScalarType::U8, tag as u64)));
        let mut given = given.into_iter();
        for (at, &ty) in types.iter().enumerate().skip(1) {
            let own = if at < *first { None } else { given.next() };
            self.leaves.push(own.map_or_else(|| blank(py, ty, shapes.get(at)), Ok)?);
        }
        Ok(true)
    }

    fn opaque(&mut self, key: &Py<PyString>, types: &[Type], value: &Bound<'py, PyAny>, place: &Place) -> Result<bool> {
        if !OPAQUE.has(value)? || value.getattr(intern!(value.py(), "_key"))?.ne(key)? {
            return Ok(false);
        }
        let leaves = value.getattr(intern!(value.py(), "_leaves"))?;
        for (position, &ty) in types.iter().enumerate() {
            self.leaf(ty, &leaves.get_item(position)?, place)?;
        }
        Ok(true)
    }

    #[inline]
    fn leaf(&mut self, ty: Type, value: &Bound<'py, PyAny>, place: &Place) -> Result<()> {
        let leaf = match Ndarray::of(value) {
            _ if ty.rank == 0 => number(ty.elem, value, place)?.map(Leaf::Scalar),
            Some(array) if array.is_exact() => self.host(ty, value),
            _ => self.unusual_array(ty, value, place)?,
        };
        self.leaves.push(leaf.ok_or_else(|| mismatch(place, &type_name(ty), &leaf_expectation(ty), value))?);
        Ok(())
    }

    #[inline]
    fn host(&self, ty: Type, value: &Bound<'py, PyAny>) -> Option<Leaf<'py>> {
        let array = Ndarray::of(value)?;
        let is_donated = self.is_donated && self.is_consumed;
        let fits = array.dtype() == Some(ty.elem.into()) && array.shape().len() == ty.rank;
        fits.then(|| Leaf::Host { ndarray: value.clone(), ty, is_donated })
    }

    #[cold]
    fn unusual_array(&self, ty: Type, value: &Bound<'py, PyAny>, place: &Place) -> Result<Option<Leaf<'py>>> {
        if Ndarray::of(value).is_some() {
            check_unmasked(value, place)?;
            return Ok(self.host(ty, value));
        }
        if let Some(array) = crate::device::array_of(value)? {
            let fits = array.dtype() == ty.elem.into() && array.rank() == ty.rank;
            return Ok(fits.then_some(Leaf::Device(array)));
        }
        let numpy = value.py().import("numpy")?;
        let array = if value.is_instance_of::<PyList>() {
            from_list(ty, value, place)?
        } else if value.is_instance_of::<PyBytes>() {
            numpy.call_method1("frombuffer", (value, "uint8"))?
        } else {
            // What NumPy makes no array of is refused for its type.
            numpy.call_method1("asarray", (value,)).unwrap_or_else(|_| value.clone())
        };
        Ok(self.host(ty, &array))
    }
}

/// The names of the fields of a structured array.
#[cold]
fn field_names<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    if Ndarray::of(value).is_none() && !numpy::is_scalar(value) {
        return Ok(None);
    }
    Ok(Some(value.getattr("dtype")?.getattr("names")?).filter(|names| !names.is_none()))
}

/// The numbers of a list have no width of their own, like any of Python's.
fn from_list<'py>(ty: Type, list: &Bound<'py, PyAny>, place: &Place) -> Result<Bound<'py, PyAny>> {
    let (py, dtype) = (list.py(), DType::from(ty.elem));
    let convert = || -> Result<_> {
        let numpy = py.import("numpy")?;
        let natural = numpy.call_method1("asarray", (list,))?;
        let found = Ndarray::of(&natural).and_then(Ndarray::dtype);
        let fits = natural.getattr("size")?.eq(0)? || found.is_some_and(|found| takes_kind(ty.elem, found));
        Ok(if fits { numpy.call_method1("array", (list, dtype_object(py, dtype)?))? } else { natural })
    };
    convert().map_err(|cause| {
        let cause = PyErr::from(cause);
        PyErr::from_type(cause.get_type(py), format!("{place} takes {}: {}", type_name(ty), cause.value(py))).into()
    })
}

fn takes_kind(wanted: ScalarType, given: DType) -> bool {
    match wanted {
        ScalarType::Bool => given == DType::Bool,
        _ => given.is_integer() || given.is_float() && wanted.is_float(),
    }
}

fn check_unmasked(array: &Bound<'_, PyAny>, place: &Place) -> Result<()> {
    if array.py().import("numpy.ma")?.call_method1("is_masked", (array,))?.is_truthy()? {
        raise!(PyValueError, "{place} has masked cells, and Futhark has no masks: pass `filled()` or `compressed()`");
    }
    Ok(())
}

/// A number goes by its value and its kind, whatever its width.
#[inline]
fn number(ty: ScalarType, value: &Bound<'_, PyAny>, place: &Place) -> Result<Option<Scalar>> {
    if let Ok(float) = value.cast::<PyFloat>() {
        return Ok(ty.is_float().then(|| Scalar::from_float(ty, float.value())));
    }
    if let Ok(truth) = value.cast::<PyBool>() {
        return Ok((ty == ScalarType::Bool).then(|| Scalar::from_bits(ty, truth.is_true().into())));
    }
    if !value.is_instance_of::<PyInt>() {
        return numpy_number(ty, value, place);
    }
    let integer = value.extract::<i64>().map(i128::from).or_else(|_| value.extract::<u64>().map(i128::from));
    match (integer, ty.integer_range()) {
        _ if ty == ScalarType::Bool => Ok(None),
        (Ok(integer), None) => Ok(Some(Scalar::from_int(ty, integer))),
        (Ok(integer), Some((least, most))) if (least..=most).contains(&integer) => {
            Ok(Some(Scalar::from_int(ty, integer)))
        }
        (_, Some((least, most))) => {
            raise!(PyOverflowError, "{place} takes {}, from {least} to {most}, but is given {value}", ty.name())
        }
        (Err(_), None) => match value.extract() {
            Ok(float) => Ok(Some(Scalar::from_float(ty, float))),
            Err(_) => raise!(PyOverflowError, "{place} takes {}, but is given too large an int", ty.name()),
        },
    }
}

/// One of NumPy's scalars, or an array without axes.
fn numpy_number(ty: ScalarType, value: &Bound<'_, PyAny>, place: &Place) -> Result<Option<Scalar>> {
    let py = value.py();
    let array = match Ndarray::of(value) {
        Some(_) => check_unmasked(value, place).map(|()| value.clone())?,
        None if numpy::is_scalar(value) => value.call_method0(intern!(py, "__array__"))?,
        None => match crate::device::array_of(value)? {
            Some(array) if array.rank() == 0 => numpy::to_ndarray(py, array)?,
            _ => return Ok(None),
        },
    };
    let fits = |array: Ndarray| array.shape().is_empty() && array.dtype().is_some_and(|dtype| takes_kind(ty, dtype));
    if !Ndarray::of(&array).is_some_and(fits) {
        return Ok(None);
    }
    number(ty, &array.call_method0(intern!(py, "item"))?, place)
}

fn blank<'py>(py: Python<'py>, ty: Type, shape: Option<&Vec<usize>>) -> Result<Leaf<'py>> {
    if ty.rank == 0 {
        return Ok(Leaf::Scalar(Scalar::zero(ty.elem)));
    }
    let shape = shape.cloned().unwrap_or_else(|| vec![0; ty.rank]);
    let ndarray = py.import("numpy")?.call_method1("zeros", (shape, dtype_object(py, ty.elem.into())?))?;
    Ok(Leaf::Host { ndarray, ty, is_donated: false })
}

impl Leaf<'_> {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Scalar(_) => &[],
            Self::Host { ndarray, .. } => Ndarray::of(ndarray).map_or(&[], Ndarray::shape),
            Self::Device(array) => array.shape(),
        }
    }
}

/// The fields of an array of records agree on its `rank` axes.
fn check_outer_shapes(leaves: &[Leaf], rank: usize, form: &Form, place: &Place) -> Result<()> {
    let shapes = || leaves.iter().filter_map(|leaf| leaf.shape().get(..rank));
    if let Some((one, other)) = shapes().zip(shapes().skip(1)).find(|(one, other)| one != other) {
        raise!(PyValueError, "{place} takes {}, but its fields have the shapes {one:?} and {other:?}", form.name);
    }
    Ok(())
}

#[cold]
fn mismatch(place: &Place, ty: &str, expectation: &str, given: &Bound<'_, PyAny>) -> crate::error::Raised {
    let describe = || given.py().import("raido._values")?.call_method1("describe", (given,));
    let message = |given| format!("{place} takes {ty} ({expectation}), but is given {given}");
    describe().map_or_else(|cause| cause, |given| PyTypeError::new_err(message(given))).into()
}

fn leaf_expectation(ty: Type) -> String {
    match (ty.rank, dtype_name(ty.elem.into()).unwrap_or_default()) {
        (0, _) if ty.elem.is_float() => "a float or an int".to_owned(),
        (0, _) if ty.elem.is_integer() => "an int".to_owned(),
        (0, _) => "a bool".to_owned(),
        (rank, dtype) => format!("a {rank}-dimensional array of {dtype}"),
    }
}

fn expectation(form: &Form) -> String {
    let arrays = |rank: usize| if rank > 0 { " arrays" } else { " items" };
    match &form.structure {
        Structure::Leaf(ty) => leaf_expectation(*ty),
        Structure::Unit => "an empty tuple".to_owned(),
        Structure::Fields { keys: None, parts, rank } => format!("a tuple of {}{}", parts.len(), arrays(*rank)),
        Structure::Fields { keys: Some(keys), rank, .. } => {
            let keys: Vec<_> = keys.iter().map(|key| format!("'{key}'")).collect();
            format!("a dict of{} with the keys {}", arrays(*rank), keys.join(", "))
        }
        Structure::Sum(sum) => {
            let spell = |Variant { name, payload, .. }: &Variant| {
                payload.iter().fold(format!("Variant('{name}'"), |text, part| format!("{text}, {}", part.name)) + ")"
            };
            sum.variants.iter().map(spell).collect::<Vec<_>>().join(" or ")
        }
        Structure::Opaque { .. } => "an opaque value that this program has returned".to_owned(),
    }
}
