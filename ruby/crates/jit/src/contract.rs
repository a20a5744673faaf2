//! `jit_contract`, whose matrix products go to the engine's library call, and a contraction's structure as data.

use magnus::block::Proc;
use magnus::value::ReprValue;
use magnus::{TryConvert, Value};
use raido::{Array, DType, einsum};
use raido_kernel::{Capture, Contraction, Entry, Factor, Index, Term};
use raido_ruby_base::{Call, Result, assign, nil, ruby, ruby_float, ruby_integer, run, with_symbol_name};
use smallvec::SmallVec;

use crate::captures::{Captures, Held};
use crate::error::unsupported;
use crate::invocation::Invocation;
use crate::loops::Prepared;
use crate::operand::Shape;
use crate::plan::UNBOUNDED;
use crate::settings::reassociates;
use crate::site::Closure;

/// A product goes to the library from this many multiplications,
const FEWEST_PRODUCTS: usize = 1 << 12;
/// if that is also this many for each cell of its largest factor. Otherwise memory bounds it either way.
const LEAST_REUSE: usize = 4;

const LABELS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";

fn prepare(closure: &Closure, axes: &[Value]) -> Result<Prepared> {
    let name = |&axis: &Value| match with_symbol_name(axis, str::to_owned) {
        Some(name) => Ok(name),
        None => {
            unsupported!("the result's axes are named by symbols, as in `jit_contract(:i)`, not {}", axis.inspect())
        }
    };
    let free = (!axes.is_empty()).then(|| axes.iter().map(name).collect::<Result<_>>()).transpose()?;
    prepare_named(closure, free)
}

fn prepare_named(closure: &Closure, free: Option<Vec<String>>) -> Result<Prepared> {
    let captures = Captures::read(closure, Entry::Contract { free }, reassociates(None))?;
    Prepared::new(closure, Invocation { captures, extents: SmallVec::new() }, |_| ())
}

fn indices(prepared: &Prepared) -> &Contraction {
    prepared.plan.contraction.as_ref().expect("the plan is a contraction's")
}

pub fn jit_contract(call: Call) -> Result<Value> {
    contract(&prepare(&Closure::given("jit_contract")?, call.args)?)
}

/// `jit_contract` with an empty list of axes, which sums every index.
pub fn contract_all(_: Call) -> Result<Value> {
    contract(&prepare_named(&Closure::given("contract_all")?, Some(Vec::new()))?)
}

fn contract(prepared: &Prepared) -> Result<Value> {
    let (captures, contraction) = (&prepared.invocation.captures, indices(prepared));
    let extent = |index: &Index| captures.operand(index.array).extents[index.axis];
    let counts = || contraction.free.iter().chain(&contraction.summed).map(extent);
    let shape: Shape =
        if contraction.free.is_empty() { [1][..].into() } else { contraction.free.iter().map(extent).collect() };
    let products = counts().fold(1, usize::saturating_mul);
    let output = match library_product(prepared, products).zip(real_scale(prepared)) {
        Some(((subscripts, factors), scale)) => {
            let scaled = |product: Array| scale.iter().try_fold(product, |product, &scale| (product * scale).eval());
            let product = run(products, || einsum(&subscripts, &factors).and_then(scaled))?;
            match &contraction.target {
                Some(target) => assign(captures.operand(target.array).view(), &product).map(|()| None)?,
                None if contraction.free.is_empty() => Some(product.reshape(&shape)?),
                None => Some(product),
            }
        }
        None => {
            let cost = if contraction.terms.is_some() { prepared.plan.cost_of(counts()) } else { UNBOUNDED };
            prepared.invocation.run(&prepared.plan, &shape, cost)?
        }
    };
    if contraction.target.is_some() { Ok(prepared.kernel) } else { prepared.wrap(output) }
}

/// The subscripts and factors of the Einstein sum that is the same, if that is the faster way.
///
/// Whatever is amiss, such as extents that disagree, is left for the kernel to report.
fn library_product(prepared: &Prepared, products: usize) -> Option<(String, Vec<Array>)> {
    let (captures, contraction) = (&prepared.invocation.captures, indices(prepared));
    let is_worthwhile = captures.signature.reassociate && products >= FEWEST_PRODUCTS;
    let terms = contraction.terms.as_ref().filter(|_| is_worthwhile)?;
    let all: Vec<&Index> = contraction.free.iter().chain(&contraction.summed).collect();
    let dtype = captures.operand(terms.first()?.array).array.dtype();
    let labels = |term: &Term| {
        let array = &captures.operand(term.array).array;
        let label = |(name, &extent): (&String, &usize)| {
            let at = all.iter().position(|index| index.name == *name)?;
            let agrees = captures.operand(all[at].array).extents[all[at].axis] == extent;
            LABELS.get(at).filter(|_| agrees).map(|&label| char::from(label))
        };
        let is_plain = array.dtype() == dtype && !array.has_mask() && array.rank() == term.indices.len();
        is_plain.then(|| term.indices.iter().zip(array.shape()).map(label).collect::<Option<String>>())?
    };
    let factors: Vec<Array> = terms.iter().map(|term| captures.operand(term.array).array.clone()).collect();
    let is_worthwhile = dtype.is_inexact()
        && dtype == dtype.working()
        && !contraction.summed.is_empty()
        && factors.iter().all(|factor| products / LEAST_REUSE >= factor.len());
    let inputs = terms.iter().map(labels).collect::<Option<Vec<_>>>().filter(|_| is_worthwhile)?.join(",");
    let output = match &contraction.target {
        Some(target) => labels(target)?,
        None => LABELS.iter().take(contraction.free.len()).map(|&label| char::from(label)).collect(),
    };
    Some((format!("{inputs}->{output}"), factors))
}

/// The numbers of a product, unless one would change its type.
fn real_scale(prepared: &Prepared) -> Option<Vec<f64>> {
    let captures = &prepared.invocation.captures;
    let real = |&factor: &Factor| match factor {
        Factor::Integer(integer) => Some(integer as f64),
        Factor::Float(float) => Some(float),
        Factor::Captured(id) => match (&captures.signature.captures[id], &captures.held[id]) {
            (Capture::Scalar(DType::F64), &Held::Words([bits, _])) => Some(f64::from_bits(bits)),
            (Capture::Scalar(DType::I64), &Held::Words([bits, _])) => Some(bits.cast_signed() as f64),
            _ => None,
        },
    };
    indices(prepared).scale.iter().map(real).collect()
}

/// `CArray::JIT.contraction_of(block, *free)`.
pub fn contraction_of(call: Call) -> Result<Value> {
    let Some((&block, axes)) = call.args.split_first() else { return call.exactly::<1>().map(|_| nil()) };
    let closure = Closure::of(Proc::try_convert(block)?)?;
    let prepared = prepare(&closure, axes)?;
    let (ruby, contraction) = (ruby(), indices(&prepared));
    let is_plain = contraction.target.is_none();
    let Some(terms) = contraction.terms.as_ref().filter(|_| is_plain) else { return Ok(nil()) };
    let names = |indices: &[Index]| ruby.ary_from_iter(indices.iter().map(|index| ruby.to_symbol(&index.name)));
    let factors = ruby.ary_new();
    for term in terms {
        let array = closure.read(closure.site().homes[term.array])?;
        factors.push((array, ruby.ary_from_iter(term.indices.iter().map(|name| ruby.to_symbol(name)))))?;
    }
    let mut scale = ruby_integer(1);
    for &factor in &contraction.scale {
        let factor = match factor {
            Factor::Integer(integer) => Some(ruby_integer(integer)),
            Factor::Float(float) => Some(ruby_float(float)),
            Factor::Captured(id) => closure.read(closure.site().homes[id])?,
        };
        scale = scale.funcall("*", (factor,))?;
    }
    let structure = ruby.hash_new();
    structure.aset(ruby.to_symbol("terms"), factors)?;
    structure.aset(ruby.to_symbol("free"), names(&contraction.free))?;
    structure.aset(ruby.to_symbol("summed"), names(&contraction.summed))?;
    structure.aset(ruby.to_symbol("scale"), scale)?;
    Ok(structure.as_value())
}
