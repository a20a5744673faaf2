//! `dot`: inner and matrix products.

use magnus::Value;
use raido::DType;
use raido_ruby_base::{Call, Result, refuse, run};

use crate::elementwise::promoted;
use crate::formula::on_objects;
use crate::namespace::Namespace;
use crate::narray::NArray;
use crate::reductions::{along_axis_from_end, sum_of_products};

/// A matrix product does about so many multiplications in the time that a plain pass takes for one cell.
pub const PRODUCTS_PER_CELL: usize = 16;

pub fn define(namespace: &Namespace) {
    for class in namespace.classes(|_| true) {
        narray_methods!(class, { "dot" => dot });
    }
}

/// The sum over the receiver's last axis and the other's last but one, or its only one. Other axes broadcast.
fn dot(this: NArray, call: Call) -> Result<Value> {
    let Some((formula, [a, b])) = promoted(this, call.exactly::<1>()?[0])? else {
        return on_objects(this, "dot", call.args);
    };
    if a.dtype()? == DType::Bool {
        refuse!(Type, "bits have no products with bits: cast one factor to a type of numbers");
    }
    let (left, right) = (a.shape()?, b.shape()?);
    let depth = right.len().checked_sub(2).map_or(right.first(), |axis| right.get(axis));
    if left.len() + right.len() > 2 && depth.is_some() && left.last() == depth && !formula.is_traced() {
        let columns = if right.len() > 1 { right[right.len() - 1] } else { 1 };
        let cost = this.len()?.saturating_mul(columns.div_ceil(PRODUCTS_PER_CELL));
        return this.namespace.result(run(cost, || a.matmul(&b))?);
    }
    // What is left are vectors, numbers and axes of extent one, which stretch as in any product.
    let (factors, from_end) = match (left.len(), right.len()) {
        (_, ..=1) => ([a, b], 1),
        (0, _) => ([a, b], 2),
        (1, _) => ([a.insert_axis(-1), b], 2),
        _ => ([a.insert_axis(-1), b.insert_axis(-3)], 2),
    };
    sum_of_products(&formula, factors, |shape| Ok(along_axis_from_end(shape, from_end)))
}
