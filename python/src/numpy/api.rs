//! The few parts of NumPy 2's C interface that the package uses, as `numpy/ndarraytypes.h` lays them out.

#![allow(unsafe_code, reason = "NumPy's C interface is a table of addresses")]

use std::ffi::{c_int, c_uint, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use pyo3::exceptions::PyImportError;
use pyo3::ffi::{PyCapsule_GetPointer, PyObject, PyTypeObject};
use pyo3::prelude::*;
use raido::DType;

use crate::error::raise;

const ABI_VERSION: c_uint = 0x0200_0000;

pub const C_CONTIGUOUS: c_int = 0x1;
pub const F_CONTIGUOUS: c_int = 0x2;
pub const WRITEABLE: c_int = 0x400;

/// The first fields of `PyArrayObject_fields`.
#[repr(C)]
pub struct ArrayObject {
    header: PyObject,
    pub data: *mut u8,
    pub rank: c_int,
    pub dimensions: *const usize,
    pub strides: *const isize,
    base: *mut PyObject,
    pub descriptor: *const Descriptor,
    pub flags: c_int,
}

/// The first fields of `PyArray_Descr`.
#[repr(C)]
pub struct Descriptor {
    header: PyObject,
    scalar_class: *mut PyTypeObject,
    kind: u8,
    character: u8,
    byte_order: u8,
    former_flags: u8,
    number: c_int,
}

impl Descriptor {
    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        use DType::*;
        // `long` and `long long` have a number each.
        const NUMBERED: [DType; 13] = [Bool, I8, U8, I16, U16, I32, U32, I64, U64, I64, U64, F32, F64];
        match self.number {
            14 => Some(Complex64),
            15 => Some(Complex128),
            23 => Some(F16),
            number => NUMBERED.get(number as usize).copied(),
        }
    }

    #[inline]
    pub fn is_swapped(&self) -> bool {
        self.byte_order == if cfg!(target_endian = "little") { b'>' } else { b'<' }
    }
}

/// NumPy's name for a type, unless it has no such type.
pub fn name(dtype: DType) -> Option<&'static str> {
    use DType::*;
    Some(match dtype {
        I8 => "int8",
        I16 => "int16",
        I32 => "int32",
        I64 => "int64",
        U8 => "uint8",
        U16 => "uint16",
        U32 => "uint32",
        U64 => "uint64",
        F16 => "float16",
        F32 => "float32",
        F64 => "float64",
        BF16 => return None,
        Bool | Complex64 | Complex128 => dtype.name(),
    })
}

type Object = *mut PyObject;
/// It takes a class, a descriptor (and its reference), a rank, extents, strides, cells, flags and a prototype.
type NewFromDescriptor =
    unsafe extern "C" fn(Object, Object, c_int, *const usize, *const isize, *mut u8, c_int, Object) -> Object;

pub struct Api {
    pub ndarray: Py<PyAny>,
    /// `numpy.generic`, the base of the scalars' classes.
    pub generic: Py<PyAny>,
    /// One for each of [`DType::ALL`] that NumPy has.
    pub descriptors: Vec<Option<Py<PyAny>>>,
    /// `PyArray_Scalar`, which copies a cell of a descriptor's type.
    pub scalar: unsafe extern "C" fn(*const u8, Object, Object) -> Object,
    /// `PyArray_NewFromDescr`.
    pub new_from_descriptor: NewFromDescriptor,
    /// `PyArray_SetBaseObject`, which takes over the reference to the base.
    pub set_base: unsafe extern "C" fn(Object, Object) -> c_int,
}

static API: OnceLock<Api> = OnceLock::new();

#[inline]
pub fn api() -> &'static Api {
    API.get().expect("the extension has loaded NumPy")
}

pub fn load(py: Python<'_>) -> PyResult<()> {
    let numpy = py.import("numpy")?;
    let capsule = py.import("numpy._core.multiarray")?.getattr("_ARRAY_API")?;
    // SAFETY: the function checks that it is given a capsule.
    let table = unsafe { PyCapsule_GetPointer(capsule.as_ptr(), std::ptr::null()) }.cast::<*const c_void>();
    if table.is_null() {
        return Err(PyErr::fetch(py));
    }
    // SAFETY: in every version the table starts with `PyArray_GetNDArrayCVersion`.
    if unsafe { transmute::<*const c_void, extern "C" fn() -> c_uint>(*table) }() != ABI_VERSION {
        raise!(PyImportError, "raido needs NumPy 2, but this is {}", numpy.getattr("__version__")?);
    }
    let descriptor = |dtype| name(dtype).map(|name| numpy.call_method1("dtype", (name,)).map(Bound::unbind));
    let descriptors = DType::ALL.into_iter().map(|dtype| descriptor(dtype).transpose()).collect::<PyResult<_>>()?;
    let (ndarray, generic) = (numpy.getattr("ndarray")?.unbind(), numpy.getattr("generic")?.unbind());
    // SAFETY: `numpy/__multiarray_api.h` gives these places and types for that version.
    let (scalar, new_from_descriptor, set_base) = unsafe { (entry(table, 60), entry(table, 94), entry(table, 282)) };
    _ = API.set(Api { ndarray, generic, descriptors, scalar, new_from_descriptor, set_base });
    Ok(())
}

/// # Safety
/// The table has a function of type `F` at that place.
unsafe fn entry<F>(table: *const *const c_void, place: usize) -> F {
    // SAFETY: the caller's promise.
    unsafe { table.add(place).cast::<F>().read() }
}
