//! `jit_for`, `jit_each`, `jit_map`, `jit_init` and `jit_stencil`.

use std::sync::Arc;

use magnus::Value;
use magnus::value::ReprValue;
use raido::Array;
use raido_kernel::{Border, Entry, Target};
use raido_ruby_base::{Call, Object, Result, with_symbol_name};
use smallvec::SmallVec;

use crate::broadcast::{common_shape, flatten, stretch};
use crate::captures::Captures;
use crate::error::unsupported;
use crate::extent::Extent;
use crate::invocation::Invocation;
use crate::operand::{Operand, Shape};
use crate::plan::Plan;
use crate::settings::reassociates;
use crate::site::Closure;

const BORDERS: [(&str, Border); 5] = [
    ("mask", Border::Mask),
    ("skip", Border::Skip),
    ("zero", Border::Zero),
    ("clamp", Border::Clamp),
    ("wrap", Border::Wrap),
];

/// A call that is ready to run.
pub struct Prepared {
    pub invocation: Invocation,
    pub plan: Arc<Plan>,
    /// The plan's `CompiledKernel`.
    pub kernel: Value,
}

impl Prepared {
    /// Finds the plan for the arrays as `arrange` presents them, once they are as that plan needs them.
    #[inline]
    pub fn new(closure: &Closure, mut invocation: Invocation, arrange: impl Fn(&mut Invocation)) -> Result<Self> {
        loop {
            arrange(&mut invocation);
            invocation.captures.describe_arrays();
            let (plan, kernel) = closure.site().plan(&invocation.captures.signature)?;
            if !invocation.adapt_to(&plan)? {
                return Ok(Self { invocation, plan, kernel });
            }
        }
    }

    #[inline]
    fn run(&self, shape: &[usize]) -> Result<Option<Array>> {
        self.invocation.run(&self.plan, shape, self.invocation.cost(&self.plan))
    }

    /// Wraps a new array in the face of the operands, which is CArray's unless they are all another's.
    pub fn wrap(&self, output: Option<Array>) -> Result<Value> {
        let output = output.expect("a kernel that has no target makes an array");
        let mut faces = self.invocation.captures.arrays().filter_map(|(_, operand)| operand.face);
        let face = faces.next().filter(|&first| faces.all(|face| std::ptr::eq(face, first)));
        Ok(face.and_then(|face| face.wrap).unwrap_or(raido_ruby_carray::wrap)(output))
    }
}

fn counting(shape: &[usize]) -> SmallVec<[Extent; 4]> {
    shape.iter().copied().map(Extent::counting).collect()
}

fn prepare_for(call: Call) -> Result<Prepared> {
    let (call, [reassociate]) = call.keywords(["reassociate"])?;
    let closure = Closure::given("jit_for")?;
    let extents: SmallVec<[Extent; 4]> = call.args.iter().copied().map(Extent::read).collect::<Result<_>>()?;
    let entry = Entry::For { steps: extents.iter().map(Extent::step_class).collect() };
    let captures = Captures::read(&closure, entry, reassociates(reassociate))?;
    Prepared::new(&closure, Invocation { captures, extents }, |_| ())
}

pub fn jit_for(call: Call) -> Result<Value> {
    let prepared = prepare_for(call)?;
    prepared.run(&[]).map(|_| prepared.kernel)
}

#[inline]
fn prepare_pass(call: Call, method: &str, entry: fn(usize) -> Entry) -> Result<(Prepared, Shape)> {
    call.exactly::<0>()?;
    let closure = Closure::given(method)?;
    if !closure.site().block.parameters().is_empty() {
        unsupported!("the block of `{method}` takes no parameters: a block that names an index belongs to `jit_for`");
    }
    let captures = Captures::read(&closure, entry(0), reassociates(None))?;
    let shape = common_shape(&captures)?;
    let arrange = |invocation: &mut Invocation| {
        invocation.extents.clear();
        flatten(&mut invocation.captures, &shape)
            .iter()
            .for_each(|&count| invocation.extents.push(Extent::counting(count)));
        invocation.captures.signature.entry = entry(invocation.extents.len());
    };
    let prepared = Prepared::new(&closure, Invocation { captures, extents: SmallVec::new() }, arrange)?;
    Ok((prepared, shape))
}

pub fn jit_each(call: Call) -> Result<Value> {
    let (prepared, _) = prepare_pass(call, "jit_each", |rank| Entry::Each { rank })?;
    prepared.run(&[]).map(|_| prepared.kernel)
}

pub fn jit_map(call: Call) -> Result<Value> {
    let (prepared, shape) = prepare_pass(call, "jit_map", |rank| Entry::Map { rank })?;
    prepared.wrap(prepared.run(&shape)?)
}

/// The kernel that `jit_for` would run, or without extents `jit_each`.
pub fn compile(call: Call) -> Result<Value> {
    let prepared = match call.keywords(["reassociate"])? {
        (bare, _) if bare.args.is_empty() => prepare_pass(bare, "compile", |rank| Entry::Each { rank })?.0,
        _ => prepare_for(call)?,
    };
    prepared.plan.routine().map(|_| prepared.kernel)
}

pub fn jit_init(call: Call) -> Result<Value> {
    let (call, [reassociate]) = call.keywords(["reassociate"])?;
    call.exactly::<0>()?;
    let closure = Closure::given("jit_init")?;
    let mut captures = Captures::read(&closure, Entry::Init { target: 0 }, reassociates(reassociate))?;
    let target = Operand::of(call.object()?)?;
    let extents = counting(target.array.shape());
    captures.signature.entry = Entry::Init { target: captures.push_array(target) };
    Prepared::new(&closure, Invocation { captures, extents }, |_| ())?.run(&[])?;
    Ok(call.receiver)
}

pub fn jit_stencil(call: Call) -> Result<Value> {
    let (call, [border, dtype, into]) = call.keywords(["border", "type", "into"])?;
    let closure = Closure::given("jit_stencil")?;
    let border = border.map_or(Ok(Border::Mask), read_border)?;
    let entry = |windows, target| Entry::Stencil { windows, border, target };
    let mut captures = Captures::read(&closure, entry(Vec::new(), Target::New(None)), reassociates(None))?;
    let Some(&first) = call.args.first() else {
        unsupported!("`jit_stencil` takes the arrays its block has windows onto, and none was given");
    };
    let shape = stencil_array(first)?.shape()?;
    let mut add = |value: Value| {
        let operand = Operand::of(stencil_array(value)?)?;
        if operand.extents != shape {
            unsupported!("a stencil's arrays are {shape:?} and {:?}, but need the same shape", operand.extents);
        }
        Ok(captures.push_array(operand))
    };
    let windows = call.args.iter().copied().map(&mut add).collect::<Result<_>>()?;
    let target = match (dtype, into) {
        (Some(_), Some(_)) => unsupported!("`into:` already has a type, so give one or the other of it and `type:`"),
        (_, Some(into)) => Target::Into(add(into)?),
        (dtype, None) => Target::New(dtype.map(raido_ruby_carray::types::read).transpose()?),
    };
    captures.signature.entry = entry(windows, target);
    stretch_to_windows(&mut captures, &shape)?;
    let prepared = Prepared::new(&closure, Invocation { captures, extents: counting(&shape) }, |_| ())?;
    let output = prepared.run(&shape)?;
    into.map_or_else(|| prepared.wrap(output), Ok)
}

fn stencil_array(value: Value) -> Result<Object> {
    match Object::of(value) {
        Some(object) => Ok(object),
        None => unsupported!("`jit_stencil` takes arrays, not an instance of {}", value.class()),
    }
}

/// Fits the captured arrays that a stencil reads at its cell to the windows' shape.
fn stretch_to_windows(captures: &mut Captures, shape: &[usize]) -> Result<()> {
    for (id, operand) in captures.arrays().filter(|(_, operand)| operand.is_walked && !operand.is_scalar) {
        let own = operand.array.shape();
        if own.len() != shape.len() || own.iter().zip(shape).any(|(&own, &extent)| own != extent && own != 1) {
            let name = captures.name(id);
            unsupported!("{name} is read at each cell of a stencil over {shape:?}, but has shape {own:?}");
        }
    }
    captures.walked().filter(|operand| !operand.is_scalar).for_each(|operand| stretch(operand, shape));
    Ok(())
}

fn read_border(value: Value) -> Result<Border> {
    match with_symbol_name(value, |name| BORDERS.iter().find(|border| border.0 == name)).flatten() {
        Some(&(_, border)) => Ok(border),
        None => unsupported!("`border:` is one of :mask, :skip, :zero, :clamp, :wrap, not {}", value.inspect()),
    }
}
