//! NumPy's arrays as Raido's, and Raido's as NumPy's, without a copy.

#![allow(unsafe_code, reason = "cells pass between NumPy and the engine by their address")]

mod dtype;

use std::ptr::null_mut;

use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::{PyTypeInfo, ffi, intern};
use raido::array::{Foreign, with_device};
use raido::{Array, DType};
use raido_runtime::Buffer;
use smallvec::SmallVec;

use crate::error::{Result, raise};
use crate::gil;

pub use dtype::{name as dtype_name, object as dtype_object};

/// An `ndarray`, of any subclass. A masked array's mask is no part of it.
///
/// Python code can give it another shape, so a slice from here is not kept while any runs.
#[derive(Clone, Copy)]
pub struct Ndarray<'a, 'py>(&'a Bound<'py, PyUntypedArray>);

/// Whether it is one of NumPy's scalars, such as `numpy.float32(1)`.
#[inline]
pub fn is_scalar(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: both are live objects, and the second is a class.
    unsafe {
        ffi::PyObject_TypeCheck(object.as_ptr(), get_type_object(object.py(), NpyTypes::PyGenericArrType_Type)) != 0
    }
}

impl<'a, 'py> Ndarray<'a, 'py> {
    #[inline]
    pub fn of(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        object.cast().ok().map(Self)
    }

    /// Whether its class is `ndarray` itself.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.0.is_exact_instance_of::<PyUntypedArray>()
    }

    /// `None` for a type that Raido lacks.
    #[inline]
    pub fn dtype(self) -> Option<DType> {
        dtype::of(&self.0.dtype())
    }

    #[inline]
    pub fn shape(self) -> &'a [usize] {
        self.0.shape()
    }

    /// In bytes.
    #[inline]
    pub fn strides(self) -> &'a [isize] {
        self.0.strides()
    }

    /// The cell whose indices are all zero.
    #[inline]
    pub fn first(self) -> *mut u8 {
        // SAFETY: it is an ndarray, and the GIL is held.
        unsafe { (*self.0.as_array_ptr()).fields.data.cast() }
    }

    #[inline]
    pub fn is_writable(self) -> bool {
        // SAFETY: as above.
        unsafe { (*self.0.as_array_ptr()).fields.flags & NPY_ARRAY_WRITEABLE != 0 }
    }

    #[inline]
    pub fn is_row_major(self) -> bool {
        self.0.is_c_contiguous()
    }

    /// Whether the engine can read its cells where they lie: aligned, in this machine's order, whole cells apart.
    #[inline]
    pub fn is_addressable(self, dtype: DType) -> bool {
        let mut axes = self.shape().iter().zip(self.strides());
        self.0.dtype().is_native_byteorder() != Some(false)
            && self.first().addr() & (dtype.part().bytes() - 1) == 0
            && axes.all(|(&extent, &stride)| extent <= 1 || stride as usize & (dtype.bytes() - 1) == 0)
    }

    /// Whether its bytes, from [`Self::first`] on, are valid cells of `dtype` in row-major order.
    #[inline]
    pub fn is_plain(self, dtype: DType) -> bool {
        self.is_row_major()
            && self.dtype() == Some(dtype)
            && self.is_addressable(dtype)
            && (dtype != DType::Bool || self.is_dense_with_valid_booleans())
    }

    /// A view of other bytes as booleans may hold anything, and NumPy takes all but zero to be true.
    fn is_dense_with_valid_booleans(self) -> bool {
        let length = self.shape().iter().product();
        if length == 0 || !self.0.is_contiguous() {
            return length == 0;
        }
        // SAFETY: the cells are a byte each, and lie side by side.
        let bytes = unsafe { std::slice::from_raw_parts(self.first(), length) };
        bytes.iter().fold(0, |bits, byte| bits | byte) <= 1
    }

    /// A read-only array over the same cells, which keeps them alive.
    ///
    /// They are copied only if they are byte-swapped or unaligned, or are booleans other than zero and one.
    #[inline]
    pub fn borrow(self) -> Result<Array> {
        match self.dtype() {
            None => raise!(PyTypeError, "Raido has no arrays of type {}", self.0.dtype()),
            Some(DType::Bool) if !self.is_dense_with_valid_booleans() => self.borrow_doubtful_booleans(),
            Some(dtype) if self.is_addressable(dtype) => self.borrow_as(dtype),
            Some(dtype) => Ndarray(self.copy(dtype)?.cast().map_err(PyErr::from)?).borrow_as(dtype),
        }
    }

    #[inline]
    fn borrow_as(self, dtype: DType) -> Result<Array> {
        let shift = dtype.bytes().trailing_zeros();
        let strides: SmallVec<[isize; 4]> = self.strides().iter().map(|stride| stride >> shift).collect();
        let first = self.first();
        let shape = self.shape();
        let owner = Box::new(self.0.clone().unbind());
        // SAFETY: the owner keeps the cells. As with NumPy's own functions, it is for the user to keep other
        // threads from writing them during an operation.
        Ok(unsafe { Array::from_foreign(Foreign { dtype, first, shape, strides: &strides, writable: false, owner }) }?)
    }

    #[cold]
    fn borrow_doubtful_booleans(self) -> Result<Array> {
        let (bytes, py) = (self.borrow_as(DType::U8)?, self.0.py());
        let mend = || {
            let is_valid = bytes.max(..).eval()?.item::<u8>()? <= 1;
            (!is_valid).then(|| bytes.ne(0).eval()).transpose()
        };
        gil::run(py, bytes.len(), || with_device(None, mend))?.map_or_else(|| self.borrow_as(DType::Bool), Ok)
    }

    /// A new `ndarray` that [is plain](Self::is_plain). `dtype` is its own type.
    #[cold]
    pub fn copy(self, dtype: DType) -> Result<Bound<'py, PyAny>> {
        let py = self.0.py();
        let class = &py.get_type::<PyUntypedArray>();
        // A copy of booleans as such would keep their bytes.
        let source = match dtype {
            DType::Bool => class.call_method1(intern!(py, "view"), (self.0, dtype_object(py, DType::U8)?, class))?,
            _ => self.0.clone().into_any(),
        };
        Ok(class.call_method1(intern!(py, "astype"), (source, dtype_object(py, dtype)?, "C", "unsafe", false))?)
    }
}

/// The base of an `ndarray` whose cells are Raido's.
#[pyclass(frozen, module = "raido._native")]
struct Cells {
    _owner: Owner,
    bytes: usize,
}

#[expect(dead_code, reason = "they free the cells when they are dropped")]
enum Owner {
    Array(Array),
    Buffer(Buffer),
}

impl Cells {
    #[inline]
    fn of(array: Array) -> Self {
        Self { bytes: array.len().saturating_mul(array.dtype().bytes()), _owner: Owner::Array(array) }
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        // Dask spills results until a worker's resident memory falls, and kills the worker if it does not.
        raido_runtime::note_dropped_result(self.bytes);
    }
}

/// An `ndarray` that takes over a buffer.
///
/// # Safety
/// The buffer holds row-major cells of this type and shape.
#[inline]
pub unsafe fn from_buffer<'py>(
    py: Python<'py>,
    buffer: Buffer,
    dtype: DType,
    shape: &[usize],
) -> Result<Bound<'py, PyAny>> {
    let first = buffer.cells();
    let bytes = shape.iter().fold(dtype.bytes(), |bytes, &extent| bytes.wrapping_mul(extent));
    let base = Bound::new(py, Cells { _owner: Owner::Buffer(buffer), bytes })?.into_any();
    // SAFETY: the caller's promise, and the base keeps the buffer.
    unsafe { wrap(base, dtype, first, (shape, None), true) }
}

/// An `ndarray` over an array's cells, without its mask. Those on a GPU, or behind a gather, are copied.
#[inline]
pub fn to_ndarray(py: Python<'_>, mut array: Array) -> Result<Bound<'_, PyAny>> {
    if array.device().is_some() || array.strides().is_none() {
        array = gil::run(py, array.len(), || array.lazy().to_device(None))?;
    }
    let dtype = array.dtype();
    let shape = SmallVec::<[_; 4]>::from_slice(array.shape());
    let writable = array.is_writable();
    let (first, strides) = array.with_address(|first, strides| {
        let strides = strides.iter().map(|stride| stride.wrapping_mul(dtype.bytes() as isize));
        (first.cast_mut(), strides.collect::<SmallVec<[_; 4]>>())
    })?;
    let base = Bound::new(py, Cells::of(array))?.into_any();
    // SAFETY: the array is stored on the host with this layout, and the base keeps it.
    unsafe { wrap(base, dtype, first, (&shape, Some(&strides)), writable) }
}

/// The same as [`to_ndarray_or_scalar`], without taking the array's guard or passing its strides.
///
/// # Safety
/// The array is row-major and on the host, and nothing else has its cells.
#[inline]
pub unsafe fn from_new_array(py: Python<'_>, array: Array) -> Result<Bound<'_, PyAny>> {
    if array.rank() == 0 {
        return to_ndarray_or_scalar(py, array);
    }
    let (dtype, first) = (array.dtype(), array.cell_span().cells);
    let shape = SmallVec::<[_; 4]>::from_slice(array.shape());
    let base = Bound::new(py, Cells::of(array))?.into_any();
    // SAFETY: the caller's promise, and the base keeps the array.
    unsafe { wrap(base, dtype, first, (&shape, None), true) }
}

/// An `ndarray` over cells that `base` keeps. Its strides are in bytes, and row-major if there are none.
///
/// # Safety
/// While `base` lives, those cells can be read, and written if `writable`.
#[inline]
pub unsafe fn wrap<'py>(
    base: Bound<'py, PyAny>,
    dtype: DType,
    first: *mut u8,
    (shape, strides): (&[usize], Option<&[isize]>),
    writable: bool,
) -> Result<Bound<'py, PyAny>> {
    let py = base.py();
    let class = PyUntypedArray::type_object_raw(py);
    let descriptor = dtype_object(py, dtype)?.clone().into_dtype_ptr();
    let (rank, extents) = (shape.len() as i32, shape.as_ptr().cast_mut().cast());
    let strides = strides.map_or(null_mut(), |strides| strides.as_ptr().cast_mut());
    let (cells, flags) = (first.cast(), if writable { NPY_ARRAY_WRITEABLE } else { 0 });
    // SAFETY: the caller's promise. Each function takes over the reference that it is given, even if it fails.
    unsafe {
        let made =
            PY_ARRAY_API.PyArray_NewFromDescr(py, class, descriptor, rank, extents, strides, cells, flags, null_mut());
        let made = Bound::from_owned_ptr_or_err(py, made)?;
        let status = PY_ARRAY_API.PyArray_SetBaseObject(py, made.as_ptr().cast(), base.into_ptr());
        if status == 0 { Ok(made) } else { Err(PyErr::fetch(py).into()) }
    }
}

/// NumPy's scalar, such as a `numpy.float32`, from the bytes of a cell.
#[inline]
pub fn scalar<'py>(py: Python<'py>, dtype: DType, cell: &[u8]) -> Result<Bound<'py, PyAny>> {
    let descriptor = dtype_object(py, dtype)?.as_dtype_ptr();
    let cell = cell[..dtype.bytes()].as_ptr().cast_mut().cast();
    // SAFETY: the function copies one cell of the descriptor's type, and the slice has that many bytes.
    Ok(unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Scalar(py, cell, descriptor, null_mut())) }?)
}

/// The same as [`to_ndarray`], but a scalar for an array without axes, as NumPy's functions give.
#[inline]
pub fn to_ndarray_or_scalar(py: Python<'_>, array: Array) -> Result<Bound<'_, PyAny>> {
    match array.rank() {
        0 => array.with_bytes(|cell, _| scalar(py, array.dtype(), cell))?,
        _ => to_ndarray(py, array),
    }
}
