//! `Bit`: logic, counting and the positions of ones.

use magnus::Value;
use magnus::value::ReprValue;
use raido::array::Operation::{self, And, Equal, Not, NotEqual, Or, Xor};
use raido::{DType, Expr};
use raido_ruby_base::{Call, Result, ruby_bool, run};

use crate::elementwise::{exact, unary};
use crate::formula::{Formula, pair, tiny_result};
use crate::namespace::Namespace;
use crate::narray::{NArray, element, index_type};
use crate::reductions::Options;

pub fn define(namespace: &Namespace) {
    narray_methods!(namespace.class(DType::Bool), {
        "&" => |this, call| logic(this, call, And),
        "|" => |this, call| logic(this, call, Or),
        "^" => |this, call| logic(this, call, Xor),
        "eq" => |this, call| logic(this, call, Equal),
        "ne" => |this, call| logic(this, call, NotEqual),
        "~" => |this, call| unary(this, call, &[Not], |bits| !bits),
        "count_true" | "count_1" | "count" => |this, call| count(this, call, this.expr()?, false),
        "count_false" | "count_0" => |this, call| count(this, call, !this.expr()?, false),
        "count_true_cpu" | "count_1_cpu" | "count_cpu" => |this, call| count(this, call, this.expr()?, true),
        "count_false_cpu" | "count_0_cpu" => |this, call| count(this, call, !this.expr()?, true),
        "all?" => |this, call| test(this, call, |bits, options| bits.all(options.over()) & (options.size() > 0)),
        "any?" => |this, call| test(this, call, |bits, options| bits.any(options.over())),
        "none?" => |this, call| test(this, call, |bits, options| !bits.any(options.over())),
        "where" => |this, _| positions(this, this.expr()?),
        "where2" => |this, _| Ok(pair(positions(this, this.expr()?)?, positions(this, !this.expr()?)?)),
        "mask" => mask,
    });
}

/// The other operand becomes bits, whatever its type.
fn logic(this: NArray, call: Call, operation: Operation) -> Result<Value> {
    let [other] = call.exactly()?;
    if let Some(result) = tiny_result(this.namespace, &[operation], &[this.value(), other]) {
        return Ok(result);
    }
    let (mut formula, bits) = Formula::over(this)?;
    let other = formula.operand(other, DType::Bool)?;
    formula.finish(exact(operation, [bits, other]))
}

fn count(this: NArray, call: Call, bits: Expr, gives_number: bool) -> Result<Value> {
    let options = Options::of(this, call)?;
    let over = options.over().accumulate_in(this.namespace.conventions.count);
    let counts = run(options.size(), || bits.sum(over).eval())?;
    if gives_number && counts.rank() == 0 { Ok(element(counts.value()?)) } else { this.namespace.result(counts) }
}

/// A boolean, or bits if axes are left.
fn test(this: NArray, call: Call, build: fn(&Expr, &Options) -> Expr) -> Result<Value> {
    let options = Options::of(this, call)?;
    let outcome = build(&this.expr()?, &options);
    let outcome = run(options.size(), || outcome.eval())?;
    Ok(if options.is_total() { ruby_bool(outcome.item()?) } else { this.namespace.wrap(outcome) })
}

fn positions(this: NArray, bits: Expr) -> Result<Value> {
    let size = this.len()?;
    Ok(this.namespace.wrap(run(size, || bits.nonzero()?.lazy().cast(index_type(size)).eval())?))
}

fn mask(this: NArray, call: Call) -> Result<Value> {
    let cells: Value = this.namespace.narray.get().funcall("cast", call.exactly::<1>().map(|[cells]| (cells,))?)?;
    Ok(cells.funcall("[]", (this.value(),))?)
}
