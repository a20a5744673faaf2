//! Matrix products through cuBLAS. 16-bit floats use the tensor cores, and are summed in `f32`.

use std::ffi::c_void;
use std::sync::Mutex;

use cudarc::cublas::result::{CublasError, create_handle, gemm_strided_batched_ex, set_stream};
use cudarc::cublas::sys::{self, cublasComputeType_t::*, cublasOperation_t::*, cudaDataType_t::*};
use raido_ir::ScalarType;

use super::{address, libraries};
use crate::driver::{Matrices, Product};
use crate::error::Doing;
use crate::{Result, lock};

/// Threads take turns with a handle, whose workspace they would otherwise share.
pub(super) struct Blas(Mutex<sys::cublasHandle_t>);

impl Blas {
    /// A handle in the current context, or `None` where cuBLAS is not installed.
    pub fn open(stream: cudarc::driver::sys::CUstream) -> Result<Option<Self>> {
        let open = || {
            let handle = create_handle()?;
            // SAFETY: both are alive, and the runtime's streams are the driver's.
            unsafe { set_stream(handle, stream.cast()) }?;
            // By default the parts of a long sum may be rounded to the result's type before they are added.
            let mode = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
            // SAFETY: the handle is alive.
            unsafe { sys::cublasSetMathMode(handle, mode) }.result()?;
            Ok::<_, CublasError>(Self(Mutex::new(handle)))
        };
        libraries::has_cublas().then(open).transpose().doing("start cuBLAS")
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
        // The two coefficients have the type of the sums.
        let (singles, doubles) = ([1_f32, 0.0], [1_f64, 0.0]);
        let [one, zero]: [*const c_void; 2] = [0, 1].map(|at| match elem {
            ScalarType::F64 => (&raw const doubles[at]).cast(),
            _ => (&raw const singles[at]).cast(),
        });
        let turn = |matrices: Matrices| if matrices.is_transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
        // cuBLAS reads a row-major matrix as its transpose, so it is asked for rightᵀ · leftᵀ.
        #[rustfmt::skip]
        // SAFETY: the caller's promise. The coefficients are read before the call returns.
        let outcome = unsafe {
            gemm_strided_batched_ex(
                *lock(&self.0), turn(right), turn(left), columns, rows, depth, one,
                address(right.first) as *const c_void, cells, right.pitch, right.spacing,
                address(left.first) as *const c_void, cells, left.pitch, left.spacing, zero,
                address(result) as *mut c_void, result_cells, columns, i64::from(rows) * i64::from(columns),
                count, sums, sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )
        };
        outcome.doing("multiply matrices")
    }
}
