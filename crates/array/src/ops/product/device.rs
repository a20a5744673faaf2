//! Batches of matrix products on a GPU, whose back end hands them to cuBLAS or tiles them itself.

#![allow(unsafe_code, reason = "the program trusts its operands' shapes")]

use raido_device::Device;
use raido_ir::Program;

use crate::device::StandardProgram;
use crate::{Array, DType, Result};

static PRODUCT: StandardProgram = StandardProgram::new(program);

fn program(dtype: DType) -> Program {
    let (cell, sum) = (dtype.part().name(), dtype.working().part().name());
    let text = format!(
        "entry fn matmul(a: [][][]{cell}, b: [][][]{cell}) {{
           count = dim(a, 0); rows = dim(a, 1); depth = dim(a, 2); columns = dim(b, 2)
           products = par t < count -> store(rows, columns) {{
             product = par i < rows -> store(columns) {{
               row = par j < columns -> store {{
                 sum = par k < depth -> reduce commutative(0{sum}) add {{
                   yield mul({sum}(a[t, i, k]), {sum}(b[t, k, j]))
                 }}
                 yield {cell}(sum)
               }}
               yield row
             }}
             yield product
           }}
           yield products
         }}"
    );
    raido_ir::parse(&text).expect("the product's text is valid")
}

/// The products of `[.., rows, depth]` by `[.., depth, columns]`, of one type, whose leading axes broadcast to `batch`.
pub(super) fn multiply(device: Device, left: Array, right: Array, batch: &[usize]) -> Result<Array> {
    let (dtype, left, right) = (left.dtype(), &left, &right);
    if !(dtype.is_float() || dtype.is_integer())
        || [left, right].iter().any(|factor| factor.has_mask() || factor.is_empty())
    {
        return super::summed(left.lazy().cast(dtype.working()), right.lazy().cast(dtype.working()));
    }
    let matrix = |array: &Array| array.shape()[array.rank() - 2..].to_vec();
    let count = [batch.iter().product()];
    let stacked = |array: &Array| {
        array.broadcast_to([batch, &matrix(array)].concat())?.reshape([&count, &matrix(array)[..]].concat())
    };
    // SAFETY: they are equally many matrices of one type, whose inner extents agree.
    let products = unsafe { PRODUCT.call(device, &[&stacked(left)?, &stacked(right)?]) }?;
    products[0].reshape([batch, &[matrix(left)[0], matrix(right)[1]]].concat())
}
