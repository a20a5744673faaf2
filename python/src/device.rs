//! Arrays that live on a GPU.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raido::Array;
use raido::array::{Device, device_named};

use crate::dlpack::{self, CPU};
use crate::error::{Result, raise};
use crate::gil;
use crate::numpy::{Ndarray, dtype_object, to_ndarray};

/// A row-major array in a GPU's memory. `numpy.asarray` fetches a copy, and DLPack shares it.
#[pyclass(frozen, module = "raido")]
pub struct DeviceArray {
    pub array: Array,
    device: Device,
    /// Whether another library has been given its memory, and may have written it.
    is_shared: AtomicBool,
}

/// A `DeviceArray` for an array on a device, and otherwise an `ndarray`.
pub fn wrap(py: Python<'_>, array: Array) -> Result<Bound<'_, PyAny>> {
    let Some(device) = array.device() else { return to_ndarray(py, array) };
    Ok(Bound::new(py, DeviceArray { array: array.contiguous()?, device, is_shared: false.into() })?.into_any())
}

/// The cells of a `DeviceArray`, or of anything else that has DLPack's methods.
pub fn array_of(object: &Bound<'_, PyAny>) -> Result<Option<Array>> {
    if let Ok(ours) = object.cast::<DeviceArray>() {
        return Ok(Some(ours.get().array.clone()));
    }
    if !object.hasattr("__dlpack_device__")? {
        return Ok(None);
    }
    let imported = from_dlpack(object)?;
    Ndarray::of(&imported).map_or_else(|| array_of(&imported), |cells| cells.borrow().map(Some))
}

/// Takes an array from any library that has DLPack.
///
/// One in the host's memory becomes an `ndarray` over the same cells. One on a GPU is copied to a `DeviceArray`.
#[pyfunction]
#[pyo3(signature = (array, /))]
fn from_dlpack<'py>(array: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    if array.is_instance_of::<DeviceArray>() {
        return Ok(array.clone());
    }
    let (py, place) = (array.py(), array.call_method0("__dlpack_device__")?.extract()?);
    let Some(device) = dlpack::device_at(place)? else {
        return Ok(py.import("numpy")?.call_method1("from_dlpack", (array,))?);
    };
    if let Some(cells) = dlpack::import(&array.call_method0("__dlpack__")?, device)? {
        return wrap(py, cells);
    }
    let options = PyDict::new(py);
    options.set_item("device", "cpu")?;
    to_device(&py.import("numpy")?.call_method("from_dlpack", (array,), Some(&options))?, &device.to_string())
}

/// An array's cells on `"cuda"`, `"opencl"` or `"cpu"`. A number picks among several devices, as in `"cuda:1"`.
#[pyfunction]
#[pyo3(signature = (array, device, /))]
fn to_device<'py>(array: &Bound<'py, PyAny>, device: &str) -> Result<Bound<'py, PyAny>> {
    let (py, device) = (array.py(), device_named(device)?);
    if array.is_instance(&py.import("numpy.ma")?.getattr("MaskedArray")?)? {
        raise!(PyTypeError, "a DeviceArray has no mask: move the data and the mask apart");
    }
    let cells = match array.cast::<DeviceArray>() {
        Ok(ours) if Some(ours.get().device) == device => return Ok(array.clone()),
        Ok(ours) => ours.get().up_to_date()?.clone(),
        Err(_) => match Ndarray::of(array) {
            Some(_) if device.is_none() => return Ok(array.clone()),
            Some(cells) => cells.borrow()?,
            None if array.hasattr("__dlpack_device__")? => return to_device(&from_dlpack(array)?, &name_of(device)),
            None => return to_device(&py.import("numpy")?.call_method1("asarray", (array,))?, &name_of(device)),
        },
    };
    wrap(py, gil::run(py, cells.len().max(gil::MODERATE), || cells.to_device(device))?)
}

fn name_of(device: Option<Device>) -> String {
    device.map_or_else(|| "cpu".to_owned(), |device| device.to_string())
}

impl DeviceArray {
    /// Its cells, without any copy on the host that another library's writes have left behind.
    fn up_to_date(&self) -> Result<&Array> {
        self.is_shared.load(Relaxed).then(|| self.array.share_device_memory()).transpose()?;
        Ok(&self.array)
    }

    fn fetched<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let array = self.up_to_date()?;
        to_ndarray(py, gil::run(py, array.len().max(gil::MODERATE), || array.to_device(None))?)
    }
}

#[pymethods]
impl DeviceArray {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.array.shape())
    }

    #[getter]
    fn ndim(&self) -> usize {
        self.array.rank()
    }

    #[getter]
    fn size(&self) -> usize {
        self.array.len()
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        dtype_object(py, self.array.dtype()).map(|dtype| dtype.clone().into_any())
    }

    /// Such as `"cuda:0"`.
    #[getter]
    fn device(&self) -> String {
        self.device.to_string()
    }

    fn __len__(&self) -> Result<usize> {
        let Some(&length) = self.array.shape().first() else { raise!(PyTypeError, "len() of unsized object") };
        Ok(length)
    }

    fn __bool__(&self, py: Python<'_>) -> Result<bool> {
        Ok(self.fetched(py)?.is_truthy()?)
    }

    fn __float__(&self, py: Python<'_>) -> Result<f64> {
        Ok(self.fetched(py)?.extract()?)
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(self.fetched(py)?.call_method0("__int__")?)
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!("DeviceArray(shape={}, dtype={}, device='{}')", self.shape(py)?, self.dtype(py)?, self.device))
    }

    /// It travels through the host, and arrives on the device of the same name.
    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok((py.import("raido")?.getattr("to_device")?, (self.fetched(py)?, self.device())).into_pyobject(py)?)
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if copy == Some(false) {
            raise!(PyValueError, "an array on {} cannot become an ndarray without a copy", self.device);
        }
        Ok(py.import("numpy")?.call_method1("asarray", (self.fetched(py)?, dtype))?)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::place_of(self.device)
    }

    /// Waits for the device's queue, so the cells are ready on any `stream`.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        _ = stream;
        match dl_device.filter(|&place| place != self.__dlpack_device__()) {
            None if copy == Some(true) => dlpack::export(py, self.array.copy()?, self.device),
            None => {
                self.is_shared.store(true, Relaxed);
                dlpack::export(py, self.array.clone(), self.device)
            }
            Some((CPU, 0)) if copy != Some(false) => {
                let options = PyDict::new(py);
                options.set_item("max_version", max_version)?;
                Ok(self.fetched(py)?.call_method("__dlpack__", (), Some(&options))?)
            }
            Some(place) => raise!(PyBufferError, "an array on {} cannot be shared with device {place:?}", self.device),
        }
    }
}

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<DeviceArray>()?;
    module.add_function(wrap_pyfunction!(from_dlpack, module)?)?;
    module.add_function(wrap_pyfunction!(to_device, module)?)
}
