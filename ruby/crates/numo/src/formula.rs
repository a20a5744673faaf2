//! The operands of one operation, and where its result goes: a new array, an `inplace` one, or a lazy one.

use magnus::value::ReprValue;
use magnus::{RArray, Value};
use raido::array::{Operation, devices_are_in_use};
use raido::{DType, Expr};
use raido_ruby_base::{Content, Memo, Object, Result, assign, raise, ruby, run, tiny};

use crate::convert::{cell, is_scalar, without_objects};
use crate::namespace::Namespace;
use crate::narray::{NArray, flag};

pub struct Formula {
    namespace: &'static Namespace,
    /// Whether some operand is lazy, which makes the result so until it is read or reduced.
    is_lazy: bool,
    /// Whether some operand depends on the variables of a gradient, which keeps even reductions lazy.
    is_traced: bool,
    /// The first operands that are flagged `inplace`.
    targets: [Option<NArray>; 2],
}

impl Formula {
    #[inline]
    pub fn new(namespace: &'static Namespace) -> Self {
        Self { namespace, is_lazy: false, is_traced: false, targets: [None; 2] }
    }

    /// A formula, and the cells of its first operand.
    #[inline]
    pub fn over(narray: NArray) -> Result<(Self, Expr)> {
        let mut formula = Self::new(narray.namespace);
        let cells = formula.cells(*narray, Some(narray))?;
        Ok((formula, cells))
    }

    #[inline]
    fn cells(&mut self, object: Object, narray: Option<NArray>) -> Result<Expr> {
        let cells = object.expr()?;
        if object.is_lazy() {
            (self.is_lazy, self.is_traced) = (true, self.is_traced || cells.is_traced());
        } else if narray.is_some_and(|narray| narray.has(flag::INPLACE)) {
            self.targets[usize::from(self.targets[0].is_some())] = narray;
        }
        Ok(cells)
    }

    /// An array of any face, a number or nested Arrays, as cells of `dtype`.
    #[inline]
    pub fn operand(&mut self, value: Value, dtype: DType) -> Result<Expr> {
        match (Object::of(value), NArray::of(value)) {
            (_, Some(narray)) if narray.has(flag::OBJECTS) => self.literal(without_objects(value)?, dtype),
            (Some(object), narray) => {
                let cells = self.cells(object, narray)?;
                self.namespace.converted(cells, dtype)
            }
            _ => self.literal(value, dtype),
        }
    }

    #[inline]
    fn literal(&self, value: Value, dtype: DType) -> Result<Expr> {
        if is_scalar(value)? {
            return Ok(Expr::scalar(cell(value, dtype)?, dtype));
        }
        if RArray::from_value(value).is_none() {
            let error = self.namespace.errors.cast.exception();
            let class = self.namespace.class(dtype);
            raise!((error), "unknown conversion from {} to {class}", value.class());
        }
        Ok(self.namespace.read_rows(value, dtype, None)?.into())
    }

    pub fn is_lazy(&self) -> bool {
        self.is_lazy
    }

    pub fn is_traced(&self) -> bool {
        self.is_traced
    }

    /// The result, in the first flagged operand of its type and shape if there is one.
    #[inline]
    pub fn finish(&self, result: Expr) -> Result<Value> {
        for target in self.targets.into_iter().flatten().filter(|_| !self.is_traced()) {
            if target.dtype()? == result.dtype()? && *target.shape()? == *result.shape()? {
                assign(&target.target()?, result)?;
                return Ok(target.value());
            }
        }
        self.finish_new(result)
    }

    /// The same for the result of a call that has a memo.
    #[inline]
    pub fn finish_noting(&self, memo: &Memo, result: Expr) -> Result<Value> {
        memo.remember(&result)?;
        self.finish(result)
    }

    /// The result, in an array of its own.
    #[inline]
    pub fn finish_new(&self, result: Expr) -> Result<Value> {
        if !self.is_lazy {
            return Ok(self.namespace.wrap(self.namespace.evaluate(&result)?));
        }
        let class = self.namespace.class(result.dtype()?);
        Ok(Object::new(self.namespace.face, class, Content::Lazy(result)).value())
    }

    /// Two results, in an Array.
    pub fn finish_pair(&self, results: [Expr; 2]) -> Result<Value> {
        let [first, second] = results;
        Ok(pair(self.finish_new(first)?, self.finish_new(second)?))
    }

    /// The result of a reduction that visits `cost` cells, which may be a Ruby number.
    #[inline]
    pub fn finish_reduced(&self, result: Expr, cost: usize) -> Result<Value> {
        if self.is_traced() {
            return self.finish_new(result);
        }
        self.namespace.result(run(cost, || result.eval())?)
    }
}

/// The result of the first of the operations that applies, if the operands are a few cells of one type.
/// It spares them the cost of a formula.
#[inline]
pub fn tiny_result(namespace: &Namespace, operations: &[Operation], operands: &[Value]) -> Option<Value> {
    if operations.is_empty() || devices_are_in_use() {
        return None;
    }
    match operands.iter().filter_map(|&operand| NArray::of(operand)).find(|operand| operand.has(flag::INPLACE)) {
        Some(target) => {
            (target.check_writable().is_ok() && tiny::assign(*target, operations, operands)).then(|| target.value())
        }
        None => tiny::apply(operations, operands).map(|result| namespace.wrap(result)),
    }
}

pub fn pair(first: Value, second: Value) -> Value {
    ruby().ary_new_from_values(&[first, second]).as_value()
}

/// Hands an operation with an `RObject` among its operands to that class.
pub fn on_objects(this: NArray, name: &str, args: &[Value]) -> Result<Value> {
    let objects: Value = this.namespace.robject.get().funcall("cast", (this.value(),))?;
    Ok(objects.funcall(name, args)?)
}
