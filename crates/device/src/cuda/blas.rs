//! Matrix products through cuBLAS. 16-bit floats use the tensor cores, and are summed in `f32`.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use cudarc::cublas::sys::{self, cublasComputeType_t::*, cublasOperation_t::*, cudaDataType_t::*};
use libloading::Library;
use raido_ir::ScalarType;

use super::libraries::{self, call};
use super::{Raw, address, coefficients};
use crate::driver::{Matrices, Product};
use crate::{Result, lock};

pub(super) struct Blas {
    library: &'static Library,
    /// Threads take turns with it, since they would otherwise share its workspace.
    handle: Mutex<Raw>,
}

fn check(library: &Library, status: c_int) -> Result<()> {
    libraries::check(library, "cublasGetStatusString", status, "use cuBLAS")
}

impl Blas {
    /// A handle in the current context, or `None` where cuBLAS is not installed.
    pub fn open(stream: cudarc::driver::sys::CUstream) -> Result<Option<Self>> {
        let Some(library) = libraries::cublas() else { return Ok(None) };
        // By default the parts of a long sum may be rounded to the result's type before they are added.
        let mode = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        let mut handle = std::ptr::null_mut();
        // SAFETY: those are the functions' parameters, and the runtime's streams are the driver's.
        unsafe {
            check(library, call!(library, "cublasCreate_v2", &raw mut handle => *mut Raw))?;
            check(library, call!(library, "cublasSetStream_v2", handle => Raw, stream.cast() => Raw))?;
            check(library, call!(library, "cublasSetMathMode", handle => Raw, mode as c_int => c_int))?;
        }
        Ok(Some(Self { library, handle: Mutex::new(handle) }))
    }

    /// # Safety
    /// The matrices are of floats, and lie in live memory of the current context.
    pub unsafe fn multiply(&self, product: &Product) -> Result<()> {
        let &Product { elem, result_elem, count, rows, depth, columns, left, right, result } = product;
        let [cells, result_cells] = [elem, result_elem].map(|elem| match elem {
            ScalarType::F16 => CUDA_R_16F,
            ScalarType::BF16 => CUDA_R_16BF,
            ScalarType::F32 => CUDA_R_32F,
            _ => CUDA_R_64F,
        });
        let sums = if elem == ScalarType::F64 { CUBLAS_COMPUTE_64F } else { CUBLAS_COMPUTE_32F };
        let [one, zero] = coefficients(elem);
        let turn = |matrices: Matrices| if matrices.is_transposed { CUBLAS_OP_T } else { CUBLAS_OP_N } as c_int;
        let handle = lock(&self.handle);
        // cuBLAS reads a row-major matrix as its transpose, so it is asked for rightᵀ · leftᵀ.
        // SAFETY: those are the function's parameters, and the caller's promise.
        let status = unsafe {
            call!(
                self.library, "cublasGemmStridedBatchedEx",
                *handle => Raw, turn(right) => c_int, turn(left) => c_int,
                columns => c_int, rows => c_int, depth => c_int, one => *const c_void,
                address(right.first) as Raw => Raw, cells as c_int => c_int, right.pitch => c_int, right.spacing => i64,
                address(left.first) as Raw => Raw, cells as c_int => c_int, left.pitch => c_int, left.spacing => i64,
                zero => *const c_void, address(result) as Raw => Raw, result_cells as c_int => c_int,
                columns => c_int, i64::from(rows) * i64::from(columns) => i64, count => c_int,
                sums as c_int => c_int, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT as c_int => c_int,
            )
        };
        check(self.library, status)
    }
}
