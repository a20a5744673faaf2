//! Gradients of the array expression that a block builds.

use magnus::RClass;
use raido::array::{Trace, eval_list};
use raido::{DType, Expr};
use raido_ruby_base::{Call, Content, Object, Result, Value, methods, number, refuse, run};

use crate::results::{FACE, Wrapper, list};

pub fn define(native: RClass) {
    methods!(FACE, native, { "value_and_grad" => value_and_grad });
}

fn cells(value: Value) -> Result<Expr> {
    Object::of(value).map_or_else(|| Ok(Expr::scalar(number::float(value)?, DType::F64)), Object::expr)
}

/// Takes the number of gradients that enclose this one, and the point. It yields an Array of variables, and gives
/// one of the summed result and its gradients. Those stay lazy while an enclosing gradient depends on them.
fn value_and_grad(call: Call) -> Result<Value> {
    let &[depth, _, ..] = call.args else { refuse!(Value, "a gradient needs at least one array or number") };
    let point = &call.args[1..];
    let variables = point.iter().copied().map(cells).collect::<Result<Vec<_>>>()?;
    let trace = Trace::new(variables, u32::try_from(number::integer(depth)?).unwrap_or(u32::MAX))?;
    // Each follows its own argument, and one for a number follows the first array.
    let wrap = |(at, content): (usize, Content)| {
        Wrapper::choose(None, if Object::of(point[at]).is_some() { &point[at..] } else { point })?.wrap(content)
    };
    let variables = list(trace.variables().iter().cloned().map(Content::Lazy).enumerate().map(wrap))?;
    let (value, gradients) = trace.finish(&cells(call.yield_values(&[variables])?)?);
    let results = [vec![value], gradients].concat();
    results.iter().try_for_each(|result| result.dtype().map(drop))?;
    let results: Vec<_> = match results.iter().any(Expr::is_traced) {
        true => results.into_iter().map(Content::Lazy).collect(),
        // The work within an expression is not bounded by the size of its variables.
        false => run(usize::MAX, || eval_list(results))?.into_iter().map(Content::Array).collect(),
    };
    list([0].into_iter().chain(0..point.len()).zip(results).map(wrap))
}
