//! The functions of `prelude/intrinsics.fut`: finds each by name and hands it its arguments.

mod derivative;
mod parallel;
mod reshape;

use raido_ir::{Math, Mode, Operand, Order, Prim};
use raido_types::{FunctionType, Type};

use super::expression::operator::is_primitive;
use super::layout::{Argument, Layout};
use super::scope::{Intrinsic, Meaning};
use super::value::{Tree, Value};
use super::{Lowered, Lowerer};

impl<'p> Intrinsic<'p> {
    /// The function type at each of its parameters.
    pub fn arrows(self) -> impl Iterator<Item = &'p FunctionType> {
        let arrow = |ty: &'p Type| match ty {
            Type::Function(function) => Some(&**function),
            _ => None,
        };
        std::iter::successors(arrow(self.ty), move |function| arrow(&function.result))
    }
}

/// The scalar operation that an intrinsic stands for, given its type arguments.
fn scalar_operation(name: &str, instance: &[Argument]) -> Option<Prim> {
    match (name, instance) {
        ("convert", [_, Argument::Type(Tree::Leaf(to))]) if to.shape.is_empty() => Some(Prim::Convert(to.elem)),
        ("bitcast", [_, Argument::Type(Tree::Leaf(to))]) if to.shape.is_empty() => Some(Prim::Bitcast(to.elem)),
        ("negate", _) => Some(Prim::Neg),
        ("power", _) => Some(Prim::IntPow),
        _ => {
            let maths = Math::NAMED.iter().map(|&(function, name)| (Prim::Math(function), name));
            Prim::NAMED.iter().copied().chain(maths).find_map(|(prim, known)| (known == name).then_some(prim))
        }
    }
}

impl<'p> Lowerer<'p> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic<'p>,
        instance: &[Argument],
        mut arguments: Vec<Value>,
    ) -> Lowered<Value> {
        let (name, span) = (intrinsic.name.as_str(), self.site.span);
        if arguments.iter().all(is_primitive)
            && let Some(prim) = scalar_operation(name, instance)
        {
            let operands: Vec<Operand> = arguments.iter().map(Value::operand).collect();
            return self.arithmetic(prim, &operands, span).map(Value::scalar);
        }
        let result = self.match_signature(intrinsic, instance, &mut arguments)?;
        match (name, &arguments[..]) {
            ("copy" | "unzip" | "unzip3" | "unzip4" | "unzip5", [value]) => Ok(value.clone()),
            ("zip" | "zip3" | "zip4" | "zip5", arrays) => Ok(Value::tuple(arrays.iter().cloned())),
            ("opaque", [value]) => Ok(self.opaque(value)),
            ("manifest", [value]) => Ok(self.manifest(value)),
            ("blank", [_]) => self.exact_blank(&result, span)?.map_or_else(|| self.blank(&result), Ok),
            ("within_recursion", [_]) => Ok(Value::scalar(self.within_recursion)),

            ("flatten", [array]) => Ok(self.flatten(array)),
            ("unflatten", [array]) => self.unflatten(array, &result),
            ("transpose", [array]) => Ok(self.transpose(array)),
            ("flat_index_2d" | "flat_index_3d" | "flat_index_4d", [array, offset, axes @ ..]) => {
                Ok(self.flat_index(array, offset, axes))
            }
            ("flat_update_2d" | "flat_update_3d" | "flat_update_4d", [array, offset, strides @ .., value]) => {
                Ok(self.flat_update(array, offset, strides, value))
            }

            ("tabulate", [size, function]) => self.generate(size.operand(), function, &result),
            ("map", [function, array]) => self.map(function, array, &result),
            ("reduce", [op, neutral, array]) => self.reduce(op, neutral, array, Order::Associative),
            ("reduce_comm", [op, neutral, array]) => self.reduce(op, neutral, array, Order::Commutative),
            ("scan", [op, neutral, array]) => self.scan(op, neutral, array),
            ("scatter" | "scatter_2d" | "scatter_3d", [target, indices, values]) => {
                self.scatter(target, None, indices, values)
            }
            ("hist" | "hist_2d" | "hist_3d", [target, op, neutral, indices, values]) => {
                self.scatter(target, Some((op, neutral)), indices, values)
            }
            ("scan_scatter", [target, op, neutral, step, place, values]) => {
                self.scan_scatter(target, (op, neutral), step, place, values)
            }
            ("scatter_stream", [target, function, array]) => self.stream(target, None, function, array),
            ("hist_stream", [target, op, neutral, function, array]) => {
                self.stream(target, Some((op, neutral)), function, array)
            }
            ("acc_write", [accumulator, index, value]) => {
                self.emit(accumulator, index, value);
                Ok(accumulator.clone())
            }

            ("jvp2", [function, point, seed]) => self.derivative(Mode::Forward, function, point, seed, &result),
            ("vjp2", [function, point, seed]) => self.derivative(Mode::Reverse, function, point, seed, &result),
            ("with_vjp_tape", [primal, adjoint, point]) => self.custom_adjoint(primal, adjoint, point, &result),
            _ => Err(self.refuse(span, format!("`intrinsics.{name}` is defined only on primitive types"))),
        }
    }

    /// Conforms the arguments to the intrinsic's type, and gives the layout of its result.
    fn match_signature(
        &mut self,
        intrinsic: Intrinsic<'p>,
        instance: &[Argument],
        arguments: &mut [Value],
    ) -> Lowered<Layout> {
        let scope = self.scopes.within(intrinsic.home);
        let openings = self.instantiate(intrinsic.params, instance, scope);
        let mut result = intrinsic.ty;
        for (arrow, argument) in intrinsic.arrows().zip(arguments) {
            *argument = self.conform(argument.clone(), &arrow.param, scope, &openings)?;
            if let Some(binder) = arrow.binder {
                self.scopes.bind(scope, binder, Meaning::Value(argument.clone()));
            }
            result = &arrow.result;
        }
        Ok(self.layout(result, scope))
    }
}
