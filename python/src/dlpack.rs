//! DLPack's capsules for arrays on a GPU, as `dlpack.h` lays out a `DLManagedTensor`. NumPy serves those on the host.

#![allow(unsafe_code, reason = "DLPack passes structures by their address")]

use std::ffi::{CStr, c_void};
use std::ptr::null;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use raido::array::{Device, DeviceMemory, MAX_RANK, device_named};
use raido::{Array, DType};

use crate::error::{Result, raise};

pub const CPU: i32 = 1;
const CUDA: i32 = 2;
const OPENCL: i32 = 4;

const UNUSED: &CStr = c"dltensor";
const USED: &CStr = c"used_dltensor";

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    place: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In cells, or null for row-major order.
    strides: *const i64,
    byte_offset: u64,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Tensor)>,
}

/// A tensor of ours, with what it points to.
#[repr(C)]
struct Exported {
    tensor: Tensor,
    shape: Vec<i64>,
    array: Array,
}

/// The `context` of our own tensors is the address of this.
static OURS: u8 = 0;

fn code(dtype: DType) -> u8 {
    match dtype {
        DType::Bool => 6,
        DType::BF16 => 4,
        _ if dtype.is_complex() => 5,
        _ if dtype.is_float() => 2,
        _ => dtype.is_unsigned().into(),
    }
}

pub fn place_of(device: Device) -> (i32, i32) {
    let properties = device.properties();
    (if properties.api.name() == "cuda" { CUDA } else { OPENCL }, properties.number as i32)
}

/// `None` for any memory that is not a GPU's own.
pub fn device_at((kind, number): (i32, i32)) -> Result<Option<Device>> {
    Ok(match kind {
        CUDA => device_named(&format!("cuda:{number}"))?,
        OPENCL => device_named(&format!("opencl:{number}"))?,
        _ => None,
    })
}

unsafe extern "C" fn delete(tensor: *mut Tensor) {
    // SAFETY: this is the deleter only of tensors that `export` has boxed, and is called once.
    drop(unsafe { Box::from_raw(tensor.cast::<Exported>()) });
}

/// A consumer that has taken the tensor has renamed the capsule.
unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, which under its first name still owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

/// The capsule of a row-major array on `device`, once the work that is queued there is done.
pub fn export(py: Python<'_>, array: Array, device: Device) -> Result<Bound<'_, PyAny>> {
    let DeviceMemory { handle, offset } = py.detach(|| array.share_device_memory())?;
    let dtype = array.dtype();
    let shape = array.shape().iter().map(|&extent| extent as i64).collect::<Vec<_>>();
    let tensor = Tensor {
        data: handle as *mut c_void,
        place: place_of(device).into(),
        rank: shape.len() as i32,
        code: code(dtype),
        bits: dtype.bytes() as u8 * 8,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: null(),
        byte_offset: offset as u64,
        context: (&raw const OURS).cast_mut().cast(),
        deleter: Some(delete),
    };
    let exported = Box::into_raw(Box::new(Exported { tensor, shape, array }));
    // SAFETY: the capsule takes the box over, and its name is static.
    Ok(unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(exported.cast(), UNUSED.as_ptr(), Some(destroy)))
    }?)
}

/// A copy of a capsule's cells. `None` for another library's OpenCL buffer, which is of no use outside its context.
pub fn import(capsule: &Bound<'_, PyAny>, device: Device) -> Result<Option<Array>> {
    // SAFETY: the function checks that it is given a capsule of that name.
    let address = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), UNUSED.as_ptr()) }.cast::<Tensor>();
    // SAFETY: such a capsule holds a tensor.
    let Some(tensor) = (unsafe { address.as_ref() }) else { return Err(PyErr::fetch(capsule.py()).into()) };
    if <(i32, i32)>::from(tensor.place) != place_of(device) || !(0..=MAX_RANK as i32).contains(&tensor.rank) {
        raise!(PyBufferError, "the DLPack tensor is not on {device}, or has more than {MAX_RANK} axes");
    }
    if tensor.place[0] == OPENCL && !std::ptr::eq(tensor.context.cast(), &OURS) {
        return Ok(None);
    }
    let is_like =
        |dtype: &DType| (code(*dtype), dtype.bytes() * 8, 1) == (tensor.code, tensor.bits.into(), tensor.lanes);
    let Some(dtype) = DType::ALL.into_iter().find(is_like) else {
        raise!(PyTypeError, "Raido has no arrays of DLPack's type {} with {} bits", tensor.code, tensor.bits);
    };
    // SAFETY: a tensor has an extent for each axis, and a stride too if it has any.
    let per_axis = |first: *const i64| (0..tensor.rank as usize).map(move |axis| unsafe { *first.add(axis) });
    let shape: Vec<usize> = per_axis(tensor.shape).map(|extent| extent as usize).collect();
    let strides: Option<Vec<i64>> = (!tensor.strides.is_null()).then(|| per_axis(tensor.strides).collect());
    let memory = DeviceMemory { handle: tensor.data as u64, offset: tensor.byte_offset as usize };
    // SAFETY: the producer keeps those cells until its deleter is called, and the copy is done by then.
    let array = capsule
        .py()
        .detach(|| unsafe { Array::copy_of_device_memory(device, memory, dtype, &shape, strides.as_deref()) })?;
    // SAFETY: renaming the capsule makes the tensor ours to delete.
    unsafe {
        if ffi::PyCapsule_SetName(capsule.as_ptr(), USED.as_ptr()) == 0 {
            tensor.deleter.inspect(|delete| delete(address));
        }
    }
    Ok(Some(array))
}
