//! Convolutions through cuDNN 9, by algorithms that give the same bits on every run.
//!
//! Its three passes take their arguments in one order: the two given arrays, the convolution, and the result.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;

use libloading::Library;
use raido_ir::ScalarType;

use super::libraries::{self, call};
use super::{Raw, address, coefficients};
use crate::driver::Place;
use crate::{Convolution, Device, Error, Result, Tensor, lock};

/// An algorithm that needs a larger workspace is passed over.
const MOST_WORKSPACE_BYTES: usize = 1 << 30;

// The values of `cudnn_graph.h` and `cudnn_cnn.h`.
const SUCCESS: Status = 0;
const NOT_SUPPORTED: std::ops::Range<Status> = 3000..4000;
const FLOAT: c_int = 0;
const DOUBLE: c_int = 1;
const HALF: c_int = 2;
const BFLOAT16: c_int = 9;
const NCHW: c_int = 0;
const CROSS_CORRELATION: c_int = 1;
const TENSOR_OP_MATH: c_int = 1;
const FMA_MATH: c_int = 3;
const DETERMINISTIC: c_int = 1;

type Status = c_int;

/// `cudnnConvolutionFwdAlgoPerf_t`, and its twins for the other passes.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Candidate {
    algorithm: c_int,
    status: Status,
    time: f32,
    memory: usize,
    determinism: c_int,
    math_type: c_int,
    reserved: [c_int; 3],
}

pub(super) struct Dnn {
    library: &'static Library,
    /// Threads take turns with it.
    handle: Mutex<Raw>,
}

impl Dnn {
    /// A handle in the current context, or `None` where cuDNN is not installed.
    pub fn open(stream: cudarc::driver::sys::CUstream) -> Result<Option<Self>> {
        let Some(library) = libraries::cudnn() else { return Ok(None) };
        let mut handle = null_mut();
        // SAFETY: those are the functions' parameters, and the runtime's streams are the driver's.
        unsafe {
            check(library, call!(library, "cudnnCreate", &raw mut handle => *mut Raw))?;
            check(library, call!(library, "cudnnSetStream", handle => Raw, stream.cast() => Raw))?;
        }
        Ok(Some(Self { library, handle: Mutex::new(handle) }))
    }

    /// Gives false, having done nothing, where cuDNN does not support the convolution.
    ///
    /// # Safety
    /// The places are those of the two given arrays and of the result, in live memory of the current context.
    pub unsafe fn convolve(&self, device: Device, convolution: &Convolution, places: [Place; 3]) -> Result<bool> {
        let (library, handle) = (self.library, lock(&self.handle));
        let Some(descriptors) = Descriptors::new(library, convolution)? else { return Ok(false) };
        let [first, second] = convolution.given().map(|tensor| descriptors.tensors[tensor as usize].raw);
        let window = descriptors.window.raw;
        let result = descriptors.tensors[convolution.wanted as usize].raw;
        let pass = match convolution.wanted {
            Tensor::Output => "ConvolutionForward",
            Tensor::Input => "ConvolutionBackwardData",
            Tensor::Weights => "ConvolutionBackwardFilter",
        };
        let mut candidates = [Candidate::default(); 16];
        let mut count = 0;
        // SAFETY: those are the function's parameters, and there is room for that many candidates.
        let status = unsafe {
            call!(
                library, format!("cudnnGet{pass}Algorithm_v7"),
                *handle => Raw, first => Raw, second => Raw, window => Raw, result => Raw,
                candidates.len() as c_int => c_int, &raw mut count => *mut c_int,
                candidates.as_mut_ptr() => *mut Candidate,
            )
        };
        if !is_supported(library, status)? {
            return Ok(false);
        }
        let [one, zero] = coefficients(convolution.elem);
        let [first_cells, second_cells, result_cells] = places.map(|place| address(place) as Raw);
        // The candidates come in the order of their expected speed.
        let usable = |candidate: &&Candidate| candidate.status == SUCCESS && candidate.determinism == DETERMINISTIC;
        for &Candidate { algorithm, .. } in candidates.iter().take(count as usize).filter(usable) {
            let mut bytes = 0;
            // SAFETY: those are the function's parameters.
            let status = unsafe {
                call!(
                    library, format!("cudnnGet{pass}WorkspaceSize"),
                    *handle => Raw, first => Raw, second => Raw, window => Raw, result => Raw,
                    algorithm => c_int, &raw mut bytes => *mut usize,
                )
            };
            if !is_supported(library, status)? || bytes > MOST_WORKSPACE_BYTES {
                continue;
            }
            let workspace = match device.allocate(bytes) {
                Err(Error::OutOfMemory { .. }) => continue,
                workspace => workspace?,
            };
            // SAFETY: those are the function's parameters, and the caller's promise. The workspace is reused only
            // by work that is queued later.
            let status = unsafe {
                call!(
                    library, format!("cudnn{pass}"),
                    *handle => Raw, one => *const c_void,
                    first => Raw, first_cells => Raw, second => Raw, second_cells => Raw, window => Raw,
                    algorithm => c_int, address(workspace.place(0, bytes)) as Raw => Raw, bytes => usize,
                    zero => *const c_void, result => Raw, result_cells => Raw,
                )
            };
            if is_supported(library, status)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn check(library: &Library, status: Status) -> Result<()> {
    libraries::check(library, "cudnnGetErrorString", status, "use cuDNN")
}

fn is_supported(library: &Library, status: Status) -> Result<bool> {
    if NOT_SUPPORTED.contains(&status) { Ok(false) } else { check(library, status).map(|()| true) }
}

/// A `Tensor`, `Filter` or `Convolution` descriptor, which lives on the host.
struct Descriptor {
    library: &'static Library,
    kind: &'static str,
    raw: Raw,
}

impl Descriptor {
    fn new(library: &'static Library, kind: &'static str) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: that is the function's parameter.
        check(library, unsafe { call!(library, format!("cudnnCreate{kind}Descriptor"), &raw mut raw => *mut Raw) })?;
        Ok(Self { library, kind, raw })
    }

    fn destroy(&mut self) -> Result<Status> {
        // SAFETY: that is the function's parameter, and queued work does not read a descriptor.
        Ok(unsafe { call!(self.library, format!("cudnnDestroy{}Descriptor", self.kind), self.raw => Raw) })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        _ = self.destroy();
    }
}

struct Descriptors {
    /// In the order of [`Tensor`].
    tensors: [Descriptor; 3],
    window: Descriptor,
}

impl Descriptors {
    /// `None` for what cuDNN does not take: it has two or three spatial axes, and counts cells in an `int`.
    fn new(library: &'static Library, convolution: &Convolution) -> Result<Option<Self>> {
        let Convolution { elem, shapes, stride, pad, .. } = convolution;
        let fits = |shape: &Vec<usize>| {
            let size = shape.iter().try_fold(1, |size: c_int, &extent| size.checked_mul(extent.try_into().ok()?));
            shape.len() == stride.len() + 2 && size.is_some_and(|size| size > 0)
        };
        let are_steps_small = stride.iter().chain(pad).all(|&step| step <= usize::from(u16::MAX));
        if !(1..=3).contains(&stride.len()) || pad.len() != stride.len() || !are_steps_small || !shapes.iter().all(fits)
        {
            return Ok(None);
        }
        // One spatial axis is followed by a second, of extent one.
        let ints = |list: &[usize], added: c_int| -> Vec<c_int> {
            list.iter().map(|&entry| entry as c_int).chain((stride.len() == 1).then_some(added)).collect()
        };
        // Without `FMA_MATH`, singles may be rounded to the ten bits of TF32.
        let (cells, sums, math) = match elem {
            ScalarType::F16 => (HALF, FLOAT, TENSOR_OP_MATH),
            ScalarType::BF16 => (BFLOAT16, FLOAT, TENSOR_OP_MATH),
            ScalarType::F32 => (FLOAT, FLOAT, FMA_MATH),
            ScalarType::F64 => (DOUBLE, DOUBLE, FMA_MATH),
            _ => return Ok(None),
        };
        let new = |kind| Descriptor::new(library, kind);
        let made = Self { tensors: [new("Tensor")?, new("Filter")?, new("Tensor")?], window: new("Convolution")? };
        let [input, weights, output] = shapes.each_ref().map(|shape| ints(shape, 1));
        let stride = ints(stride, 1);
        let pad = ints(pad, 0);
        let rank = input.len() as c_int;
        let window = made.window.raw;
        let describe = |tensor: Tensor, shape: &[c_int]| -> Result<Status> {
            let strides: Vec<c_int> = (1..=shape.len()).map(|later| shape[later..].iter().product()).collect();
            // SAFETY: those are the function's parameters, and both lists have `rank` entries.
            Ok(unsafe {
                call!(
                    library, "cudnnSetTensorNdDescriptor",
                    made.tensors[tensor as usize].raw => Raw, cells => c_int, rank => c_int,
                    shape.as_ptr() => *const c_int, strides.as_ptr() => *const c_int,
                )
            })
        };
        // SAFETY: those are the functions' parameters, and each list has as many entries as they are told.
        let statuses = unsafe {
            [
                describe(Tensor::Input, &input)?,
                describe(Tensor::Output, &output)?,
                call!(
                    library, "cudnnSetFilterNdDescriptor",
                    made.tensors[Tensor::Weights as usize].raw => Raw, cells => c_int, NCHW => c_int, rank => c_int,
                    weights.as_ptr() => *const c_int,
                ),
                call!(
                    library, "cudnnSetConvolutionNdDescriptor",
                    window => Raw, rank - 2 => c_int, pad.as_ptr() => *const c_int, stride.as_ptr() => *const c_int,
                    [1; 3].as_ptr() => *const c_int, CROSS_CORRELATION => c_int, sums => c_int,
                ),
                call!(library, "cudnnSetConvolutionMathType", window => Raw, math => c_int),
            ]
        };
        let failure = statuses.into_iter().find(|&status| status != SUCCESS).unwrap_or(SUCCESS);
        Ok(is_supported(library, failure)?.then_some(made))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Descriptors need the library, but no GPU.
    #[test]
    fn cudnn_reads_the_descriptors_as_they_are_meant() -> Result<()> {
        let Some(library) = libraries::cudnn() else {
            eprintln!("skipped: cuDNN is not installed");
            return Ok(());
        };
        let cases = [
            ([vec![2, 3, 9], vec![4, 3, 3], vec![2, 4, 5]], vec![2], vec![1]),
            ([vec![2, 3, 10, 7], vec![4, 3, 2, 3], vec![2, 4, 5, 3]], vec![3, 2], vec![2, 0]),
            ([vec![1, 2, 4, 3, 2], vec![5, 2, 2, 3, 1], vec![1, 5, 3, 2, 2]], vec![3, 2, 1], vec![2, 1, 0]),
        ];
        for (shapes, stride, pad) in cases {
            let mut convolution = Convolution { elem: ScalarType::F16, shapes, stride, pad, wanted: Tensor::Output };
            for elem in [ScalarType::F16, ScalarType::BF16, ScalarType::F32, ScalarType::F64] {
                convolution.elem = elem;
                let Descriptors { tensors, window } =
                    Descriptors::new(library, &convolution)?.expect("it is supported");
                let (expected, mut found) = (&convolution.shapes[2], [1; 5]);
                // SAFETY: those are the function's parameters, and there is room for the extents.
                let status = unsafe {
                    call!(
                        library, "cudnnGetConvolutionNdForwardOutputDim",
                        window.raw => Raw, tensors[0].raw => Raw, tensors[1].raw => Raw,
                        expected.len().max(4) as c_int => c_int, found.as_mut_ptr() => *mut c_int,
                    )
                };
                check(library, status)?;
                assert_eq!(&found.map(|extent| extent as usize)[..expected.len()], expected);
            }
        }
        assert!(check(library, 2000).is_err_and(|error| error.to_string().contains("BAD_PARAM")));
        Ok(())
    }
}
