//! Reads what a block's names stand for, and describes that to the block compiler.

use std::sync::Arc;

use magnus::block::Proc;
use magnus::rb_sys::AsRawValue;
use magnus::value::{LazyId, ReprValue};
use magnus::{Float, Integer, RComplex, Value};
use raido::{Array, DType};
use raido_kernel::{Block, Capture, CaptureId, Entry, Name, Parameter, Signature};
use raido_ruby_base::{Error, Number, Object, Pinned, Result, number, ruby_bool};
use smallvec::SmallVec;

use crate::error::{UNSUPPORTED, unsupported};
use crate::function::CFunction;
use crate::operand::Operand;
use crate::site::Closure;

/// Lambdas and functions bring their own captures, and each use of one brings them again.
const MOST_CAPTURES: usize = 4096;
const DEEPEST_LAMBDA: usize = 16;
/// How many names are read at once.
const BATCH: usize = 8;

pub static GENERATOR: Pinned = Pinned::new();
static STATE: LazyId = LazyId::new("state");

/// What a kernel is passed for one capture.
pub enum Held {
    /// A number's parts or an address, if anything.
    Words([u64; 2]),
    /// An array, or a generator's state.
    Cells(Operand),
}

pub const NOTHING: Held = Held::Words([0; 2]);

pub struct Captures {
    /// Its arrays are described by [`Self::describe_arrays`].
    pub signature: Signature,
    /// One for each capture of the signature, and then for each argument of a function.
    pub held: Vec<Held>,
    block: Arc<Block>,
}

/// The lambdas whose names are being read, innermost first.
struct Callers<'a> {
    proc: Proc,
    outer: Option<&'a Callers<'a>>,
}

impl Captures {
    #[inline]
    pub fn empty(block: Arc<Block>, entry: Entry, reassociate: bool) -> Self {
        let room = block.names().len() + 2;
        let signature = Signature { entry, captures: Vec::with_capacity(room), reassociate };
        Self { signature, held: Vec::with_capacity(room), block }
    }

    /// The present values of a block's names.
    #[inline]
    pub fn read(closure: &Closure, entry: Entry, reassociate: bool) -> Result<Self> {
        Self::read_unless(closure, entry, reassociate, unknown)
    }

    /// The same, but for the names to which `known` gives a meaning.
    #[inline]
    pub fn read_unless(
        closure: &Closure,
        entry: Entry,
        reassociate: bool,
        known: impl Fn(&Name) -> Option<Capture>,
    ) -> Result<Self> {
        let mut captures = Self::empty(closure.site().block.clone(), entry, reassociate);
        captures.read_names(closure, &Callers { proc: closure.proc, outer: None }, known)?;
        Ok(captures)
    }

    #[inline]
    pub fn push(&mut self, capture: Capture, held: Held) -> CaptureId {
        self.signature.captures.push(capture);
        self.held.push(held);
        self.held.len() - 1
    }

    /// Adds an array, which is described later.
    #[inline]
    pub fn push_array(&mut self, operand: Operand) -> CaptureId {
        self.push(Capture::Absent, Held::Cells(operand))
    }

    /// Gives the block's names consecutive places, after which come those of what they lead to.
    #[inline]
    fn read_names(
        &mut self,
        closure: &Closure,
        callers: &Callers,
        known: impl Fn(&Name) -> Option<Capture>,
    ) -> Result<()> {
        let (site, first) = (closure.site(), self.held.len());
        let names = site.block.names();
        let mut others = SmallVec::<[usize; 4]>::new();
        for homes in site.homes.chunks(BATCH) {
            let mut values = [None; BATCH];
            closure.read_all(homes, &mut values)?;
            for &value in &values[..homes.len()] {
                let at = self.held.len() - first;
                match (known(&names[at]), value) {
                    (None, Some(value)) if self.push_plain(value)? => {}
                    (known, _) => {
                        if known.is_none() && value.is_some() {
                            others.push(at);
                        }
                        self.push(known.unwrap_or(Capture::Absent), NOTHING);
                    }
                }
            }
        }
        // These may bring captures of their own. They are read again, since a list would hide them from the collector.
        for at in others {
            if let Some(value) = closure.read(site.homes[at])? {
                (self.signature.captures[first + at], self.held[first + at]) = self.classify(value, callers)?;
            }
        }
        for (id, name) in (first..).zip(names) {
            let Held::Cells(operand) = &mut self.held[id] else { continue };
            let is_pointer = |&(callee, at): &(usize, usize)| match &self.signature.captures[first + callee] {
                Capture::Extern(prototype) | Capture::Function(prototype, _) => {
                    matches!(prototype.parameters.get(at), Some(Parameter::Pointer { .. }))
                }
                _ => false,
            };
            if name.passed_to.iter().any(is_pointer) {
                operand.pack()?;
            }
            let is_stencil = matches!(self.signature.entry, Entry::Stencil { .. });
            operand.is_walked = first == 0
                && (is_stencil || matches!(self.signature.entry, Entry::Each { .. } | Entry::Map { .. }))
                && !matches!(self.signature.captures[id], Capture::Generator)
                && (name.is_bare || (name.is_assigned && !is_stencil) || !name.passed_to.iter().all(is_pointer));
        }
        Ok(())
    }

    /// Adds the value if it is an array or a number, and says whether it is.
    #[inline]
    fn push_plain(&mut self, value: Value) -> Result<bool> {
        if let Some(object) = Object::of(value) {
            self.push_array(Operand::of(object)?);
        } else if let Some((dtype, words)) = scalar(value)? {
            self.push(Capture::Scalar(dtype), Held::Words(words));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn classify(&mut self, value: Value, callers: &Callers) -> Result<(Capture, Held)> {
        if Integer::from_value(value).is_some() {
            return Ok(other("an Integer of more than 64 bits"));
        }
        if value.is_nil() {
            return Ok(other("nil"));
        }
        if self.held.len() > MOST_CAPTURES {
            unsupported!("the block reaches more than {MOST_CAPTURES} names through its lambdas and functions");
        }
        if let Some(function) = CFunction::of(value) {
            return Ok(function.capture_in(self));
        }
        if let Some(proc) = Proc::from_value(value) {
            return self.lambda(proc, callers);
        }
        if let Some(state) = generator_state(value)? {
            return Ok((Capture::Generator, Held::Cells(Operand::new(state)?)));
        }
        let class = value.class().to_string();
        let article = if class.starts_with(['A', 'E', 'I', 'O', 'U']) { "an" } else { "a" };
        Ok(other(format!("{article} {class}")))
    }

    fn lambda(&mut self, proc: Proc, callers: &Callers) -> Result<(Capture, Held)> {
        let chain = || std::iter::successors(Some(callers), |caller| caller.outer);
        if chain().any(|caller| caller.proc.as_raw() == proc.as_raw()) {
            return Ok(other("a lambda that calls itself, as only a `jit_function` may"));
        }
        if chain().count() > DEEPEST_LAMBDA {
            return Ok(other(format!("a lambda within {DEEPEST_LAMBDA} others")));
        }
        let closure = match Closure::of(proc) {
            Err(Error::Ruby(error)) if error.is_kind_of(UNSUPPORTED.exception()) => {
                return Ok(other(format!("a Proc that cannot be compiled: {}", message_of(&error)?)));
            }
            closure => closure?,
        };
        let (block, first) = (closure.site().block.clone(), self.held.len());
        self.read_names(&closure, &Callers { proc, outer: Some(callers) }, unknown)?;
        let captures = (first..first + block.names().len()).collect();
        Ok((Capture::Lambda(raido_kernel::Closure { block, captures }), NOTHING))
    }

    /// Describes the arrays as they now are: their types, their layouts, and which of them share memory.
    #[inline]
    pub fn describe_arrays(&mut self) {
        let storages = self.storages();
        for (id, capture) in self.signature.captures.iter_mut().enumerate() {
            let Held::Cells(operand) = &self.held[id] else { continue };
            let is_same = |held: &Held| matches!(held, Held::Cells(other) if operand.is_same_as(other));
            let may_be_repeated = operand.is_copy() || storages[id] != id as u32;
            match may_be_repeated.then(|| self.held[..id].iter().position(is_same)).flatten() {
                Some(earlier) => *capture = Capture::SameAs(earlier),
                None if matches!(capture, Capture::Generator) => {}
                None => *capture = Capture::Array(operand.describe(storages[id])),
            }
        }
    }

    /// For each place, the first whose array may overlap its own, directly or through others.
    #[inline]
    pub fn storages(&self) -> SmallVec<[u32; 16]> {
        let mut storages: SmallVec<[u32; 16]> = (0..self.held.len() as u32).collect();
        for (id, operand) in self.arrays() {
            for (earlier, other) in self.arrays().take_while(|&(earlier, _)| earlier < id) {
                if operand.array.may_overlap(&other.array) {
                    let kept = storages[earlier].min(storages[id]);
                    let merged = storages[earlier].max(storages[id]);
                    storages.iter_mut().filter(|storage| **storage == merged).for_each(|storage| *storage = kept);
                }
            }
        }
        storages
    }

    #[inline]
    pub fn arrays(&self) -> impl Iterator<Item = (CaptureId, &Operand)> {
        self.held.iter().enumerate().filter_map(|(id, held)| match held {
            Held::Cells(operand) => Some((id, operand)),
            Held::Words(_) => None,
        })
    }

    #[inline]
    pub fn walked(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.held.iter_mut().filter_map(|held| match held {
            Held::Cells(operand) if operand.is_walked => Some(operand),
            _ => None,
        })
    }

    /// The array at a place that the block compiler takes for one.
    #[inline]
    pub fn operand(&self, id: CaptureId) -> &Operand {
        match &self.held[leader(&self.signature, id)] {
            Held::Cells(operand) => operand,
            Held::Words(_) => unreachable!("a kernel asks for cells only where its signature has an array"),
        }
    }

    /// How a message refers to an array.
    pub fn name(&self, id: CaptureId) -> String {
        match (self.block.names().get(id), id.checked_sub(self.signature.captures.len())) {
            (Some(name), _) => format!("`{}`", name.text),
            (_, Some(argument)) => format!("in argument {}", argument + 1),
            _ => "given".to_owned(),
        }
    }
}

/// The first capture of the same array.
#[inline]
pub fn leader(signature: &Signature, id: CaptureId) -> CaptureId {
    if let Some(&Capture::SameAs(earlier)) = signature.captures.get(id) { earlier } else { id }
}

fn unknown(_: &Name) -> Option<Capture> {
    None
}

fn other(description: impl Into<String>) -> (Capture, Held) {
    (Capture::Other(description.into()), NOTHING)
}

/// The four words of a `CArray::Rng`.
fn generator_state(value: Value) -> Result<Option<Array>> {
    if !value.is_kind_of(GENERATOR.class()) {
        return Ok(None);
    }
    match Object::required(value.funcall(*STATE, ())?)?.writable()? {
        state if state.dtype() == DType::I64 && state.shape() == [4] && state.is_contiguous() => Ok(Some(state)),
        _ => unsupported!("a generator's state has to be an int64 array of four cells"),
    }
}

fn message_of(error: &magnus::Error) -> Result<String> {
    match error.error_type() {
        magnus::error::ErrorType::Exception(exception) => Ok(exception.funcall("message", ())?),
        magnus::error::ErrorType::Error(_, message) => Ok(message.to_string()),
        magnus::error::ErrorType::Jump(_) => Ok(error.to_string()),
    }
}

/// An Integer of 64 bits, a Float, a Complex or a boolean. Other numbers have arithmetic that no kernel has.
#[inline]
fn scalar(value: Value) -> Result<Option<(DType, [u64; 2])>> {
    if let Some(integer) = number::fixnum(value) {
        return Ok(Some((DType::I64, [integer as u64, 0])));
    }
    if let Some(float) = Float::from_value(value) {
        return Ok(Some((DType::F64, [float.to_f64().to_bits(), 0])));
    }
    let dtype = match Integer::from_value(value) {
        Some(integer) if integer.to_i64().is_ok() => DType::I64,
        Some(integer) if integer.to_u64().is_ok() => DType::U64,
        _ if RComplex::from_value(value).is_some() => DType::Complex128,
        _ if [true, false].iter().any(|&truth| value.as_raw() == ruby_bool(truth).as_raw()) => DType::Bool,
        _ => return Ok(None),
    };
    Ok(Some((dtype, words(number::required(value)?))))
}

/// A number as a kernel is passed it.
#[inline]
pub fn words(number: Number) -> [u64; 2] {
    match number {
        Number::Masked => [0; 2],
        Number::Bool(truth) => [truth.into(), 0],
        Number::Int(integer) => [integer as u64, 0],
        Number::Float(float) => [float.to_bits(), 0],
        Number::Complex(complex) => [complex.re.to_bits(), complex.im.to_bits()],
    }
}
