//! N-dimensional masked arrays whose type and shape are known at run time.
//!
//! An [`Array`] is cells in memory, or a view of them. Operators and methods build an [`Expr`], which
//! computes nothing until [`Expr::eval`] runs the whole of it as one pass. An expression carries its
//! first error along, so one `?` serves a whole formula. Types and shapes combine as in NumPy 2.
//!
//! ```
//! use raido_array::{Array, Over, Value, s};
//!
//! let readings = Array::from([[1.0, 2.0, f64::NAN], [4.0, 6.0, 8.0]]).masked_invalid().eval()?;
//! let anomaly = &readings - readings.mean(Over::axes(1).keep_axes());
//! assert_eq!(anomaly.square().sum(1).to_vec::<f64>()?, [0.5, 8.0]);
//!
//! // A view shares values and mask with its parent.
//! readings.slice(s![.., -1])?.assign(0)?;
//! assert_eq!(readings.get([0, 2])?, Value::Float(0.0));
//!
//! let error = (&readings + Array::from([1, 2])).eval().unwrap_err();
//! assert!(error.to_string().contains("[2, 3] and [2]"));
//! # Ok::<(), raido_array::Error>(())
//! ```
//!
//! No operation waits for a C compiler: work is interpreted at first, and compiled in the background
//! once it proves large or frequent (see [`Tier`]). Either way it gives the same bits.

/// Gives arrays and expressions the same methods.
macro_rules! shared_methods {
    ($($method:item)*) => {
        impl $crate::Array { $($method)* }
        impl $crate::Expr { $($method)* }
    };
}

mod array;
mod device;
mod dtype;
mod elementwise;
mod error;
mod expr;
mod file;
mod function;
mod gradient;
mod graph;
mod kernel;
mod layout;
mod lower;
mod ops;
mod plan;
mod reduce;
mod storage;
mod value;
mod view;

pub use half::{bf16, f16};
pub use num_complex::{Complex32, Complex64};
pub use raido_device::Device;
pub use raido_ir::{MAX_RANK, Math};

pub use array::{Array, Foreign, Nested, assign_repeatedly};
pub use device::{
    DeviceMemory, are_in_use as devices_are_in_use, default_device, device_named, set_default_device, with_device,
};
pub use dtype::DType;
pub use elementwise::{Operation, Tiny};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Expr, eval_all, eval_list};
pub use file::{Compression, load_npz, save_npz};
pub use function::{Function, Recorder};
pub use gradient::{Trace, custom_adjoint, grad, value_and_grad};
pub use kernel::{CellFunction, Frame, Kernel, Operands};
pub use lower::{Cell, Code, Emit, ORIGIN, Output, cell_value};
pub use ops::{
    Along, BatchNorm, BatchStatistics, Bins, Draws, GapFill, Grouping, Histogram, Interpolation, Listing, Pieces,
    Pooling, Quantiles, Random, Side, Sliding, Sorting, Ties, Unique, Xoshiro, einsum, histogram_nd, lexsort,
};
pub use plan::{
    DeviceRoutine, Named, Region, Repeated, Routine, Statistics, Tier, canceller, set_default_threads, statistics,
    threads, wait_for_compiler, with_cold_results, with_threads, with_tier,
};
pub use reduce::{Over, Reduction};
pub use value::{Element, Value};
pub use view::{Boundary, INFER, Index, Neighbours, Viewed};
