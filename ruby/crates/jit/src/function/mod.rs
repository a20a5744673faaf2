//! C functions: `jit_function`, `jit_extern`, `jit_call`, and the `CFunction` that the first two give.
//!
//! Every function is a kernel without a loop. That of a foreign function does nothing but call it.

mod arguments;
mod callback;
mod class;
mod library;
mod prototype;
mod window;
mod wrapper;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use magnus::Value;
use raido_kernel::{Block, Capture, Entry, Name, Place, Source};
use raido_ruby_base::{Result, nil, ruby_number};
use smallvec::SmallVec;

use crate::captures::{Captures, Held, NOTHING};
use crate::error::unsupported;
use crate::invocation::Invocation;
use crate::plan::Plan;
use crate::recent::Recent;
use crate::settings::reassociates;
use crate::site::{Closure, Home, parse};
pub use class::{CFunction, define};
use prototype::Declaration;

/// Enough to release the GVL, and not to leave the calling thread, which a foreign function may care about.
const FOREIGN_COST: usize = 1 << 20;

/// How a function's body gets its parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// As the block's own, in `jit_function`.
    Parameters,
    /// As the local variables of the same names, in `jit_call`.
    Locals,
}

/// What settles a function's meaning beside its block. It holds no array.
#[derive(PartialEq)]
struct Surroundings {
    style: Style,
    captures: Vec<Capture>,
    /// One pair for each capture.
    words: Vec<[u64; 2]>,
    reassociate: bool,
}

pub struct Function {
    /// Unique in the process.
    number: u64,
    declaration: Arc<Declaration>,
    block: Arc<Block>,
    origin: Arc<str>,
    surroundings: Surroundings,
    /// Where a foreign function lies.
    foreign: Option<u64>,
    /// The local variable for each parameter of a `jit_call`.
    locals: Vec<Home>,
    plans: Recent<Arc<Plan>>,
    /// Where C can call it, once that has been asked for.
    callback: OnceLock<u64>,
}

impl Function {
    fn new(declaration: Arc<Declaration>, block: Arc<Block>, origin: Arc<str>, surroundings: Surroundings) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (foreign, locals, plans, callback) = Default::default();
        let number = MADE.fetch_add(1, Relaxed);
        Self { number, declaration, block, origin, surroundings, foreign, locals, plans, callback }
    }

    fn foreign(declaration: Declaration, address: u64) -> Result<Arc<Self>> {
        let parameters: Vec<_> = (1..=declaration.parameter_names.len()).map(|at| format!("argument{at}")).collect();
        let text = format!("{{ |{0}| function.call({0}) }}", parameters.join(", "));
        let (place, locals) = (Place { line: 1, column: 1 }, &["function".to_owned()]);
        let block = parse(Source { text: &text, file: "(jit_extern)", place, locals })?;
        let captures = vec![Capture::Extern(declaration.prototype.clone())];
        let surroundings =
            Surroundings { style: Style::Parameters, captures, words: vec![[address, 0]], reassociate: false };
        let origin = format!("a call of {}", declaration.text).into();
        Ok(Arc::new(Self { foreign: Some(address), ..Self::new(declaration.into(), block, origin, surroundings) }))
    }

    /// The function that a block is under a prototype, with the other functions that it now names.
    fn of(closure: &Closure, prototype: &str, style: Style) -> Result<Arc<Self>> {
        let site = closure.site();
        let declaration = match site.functions.find(|known| known.declaration.text == prototype) {
            Some(known) => known.declaration.clone(),
            None => Arc::new(declare(prototype)?),
        };
        let surroundings = Surroundings::read(closure, &declaration, style)?;
        let is_same = |known: &Arc<Self>| known.declaration.text == prototype && known.surroundings == surroundings;
        if let Some(known) = site.functions.find(is_same) {
            return Ok(known);
        }
        let locals = if style == Style::Locals { locals_of(closure, &declaration)? } else { Vec::new() };
        let function = Self { locals, ..Self::new(declaration, site.block.clone(), site.origin.clone(), surroundings) };
        function.general_plan()?;
        Ok(site.functions.add(Arc::new(function)))
    }

    /// Makes it a capture of a block that calls it.
    pub fn capture_in(&self, caller: &mut Captures) -> (Capture, Held) {
        let prototype = self.declaration.prototype.clone();
        if let Some(address) = self.foreign {
            return (Capture::Extern(prototype), Held::Words([address, 0]));
        }
        let first = caller.held.len();
        self.add_captures(caller);
        let captures = (first..first + self.block.names().len()).collect();
        (Capture::Function(prototype, raido_kernel::Closure { block: self.block.clone(), captures }), NOTHING)
    }

    fn add_captures(&self, captures: &mut Captures) {
        let first = captures.held.len();
        for (capture, &words) in self.surroundings.captures.iter().zip(&self.surroundings.words) {
            let mut capture = capture.clone();
            if let Capture::Function(_, closure) | Capture::Lambda(closure) = &mut capture {
                closure.captures.iter_mut().for_each(|id| *id += first);
            }
            captures.push(capture, Held::Words(words));
        }
    }

    /// Its captures, with pointers that may all overlap.
    fn captures(&self) -> Captures {
        let prototype = self.declaration.prototype.clone();
        let entry = Entry::Function { storages: vec![0; prototype.parameters.len()], prototype };
        let mut captures = Captures::empty(self.block.clone(), entry, self.surroundings.reassociate);
        self.add_captures(&mut captures);
        captures
    }

    fn plan(&self, captures: &Captures) -> Result<Arc<Plan>> {
        match self.plans.find(|plan| plan.signature == captures.signature) {
            Some(plan) => Ok(plan),
            None => Ok(self.plans.add(Plan::new(&self.block, &self.origin, &captures.signature)?)),
        }
    }

    /// The plan that is right for any arguments.
    fn general_plan(&self) -> Result<Arc<Plan>> {
        self.plan(&self.captures())
    }

    /// Calls it from Ruby, with what `argument` gives for each place.
    fn call(&self, argument: impl Fn(usize) -> Result<Value>) -> Result<Value> {
        let mut captures = self.captures();
        for at in 0..self.declaration.prototype.parameters.len() {
            captures.held.push(arguments::read(&self.declaration, at, argument(at)?)?);
        }
        if self.foreign.is_none() {
            arguments::tell_storages(&mut captures);
        }
        let plan = self.plan(&captures)?;
        let mut invocation = Invocation { captures, extents: SmallVec::new() };
        invocation.adapt_to(&plan)?;
        let cost = if self.foreign.is_some() { FOREIGN_COST } else { invocation.cost(&plan) };
        invocation.run(&plan, &[1], cost)?.map_or(Ok(nil()), |result| Ok(ruby_number(result.value()?)))
    }

    /// The name that it has in C. A compiled one's never is the C library's, and differs between bodies.
    fn symbol(&self) -> String {
        let name = self.declaration.name.as_deref().unwrap_or("function");
        if self.foreign.is_some() {
            return name.to_owned();
        }
        let mut digest = DefaultHasher::new();
        (&self.origin, &self.declaration.prototype, &self.surroundings.captures).hash(&mut digest);
        format!("raido_{name}_{:012x}", digest.finish() >> 16)
    }
}

impl Surroundings {
    /// A function outlives the call that makes it, so it may hold only what does not change: other functions,
    /// lambdas and numeric constants.
    fn read(closure: &Closure, declaration: &Declaration, style: Style) -> Result<Self> {
        let known = |name: &Name| {
            let is_named = |declared: &Option<String>| declared.as_ref() == Some(&name.text);
            let parameter = declaration.parameter_names.iter().position(is_named).filter(|_| style == Style::Locals);
            parameter.map(Capture::Parameter).or_else(|| is_named(&declaration.name).then_some(Capture::Itself))
        };
        let reassociate = reassociates(None);
        let read = Captures::read_unless(closure, Entry::For { steps: Vec::new() }, reassociate, known)?;
        let (mut captures, mut words) = (read.signature.captures, vec![[0; 2]; read.held.len()]);
        let names = closure.site().block.names();
        for (id, held) in read.held.into_iter().enumerate() {
            let is_variable = names.get(id).is_some_and(|name| !name.is_constant);
            let outside = |what| Capture::Other(format!("{what} outside the function, which has to be a parameter"));
            match (held, &captures[id]) {
                (Held::Cells(_), Capture::Generator) => captures[id] = outside("a generator"),
                (Held::Cells(_), _) => captures[id] = outside("an array"),
                (_, Capture::Scalar(_)) if is_variable => captures[id] = outside("a value"),
                (Held::Words(value), _) => words[id] = value,
            }
        }
        Ok(Self { style, captures, words, reassociate })
    }
}

fn declare(prototype: &str) -> Result<Declaration> {
    Declaration::parse(prototype).or_else(|cause| unsupported!("{cause}"))
}

fn locals_of(closure: &Closure, declaration: &Declaration) -> Result<Vec<Home>> {
    let text = &declaration.text;
    if !closure.site().block.parameters().is_empty() {
        unsupported!("the body of `jit_call` has the parameters that its declaration named: leave the block's off");
    }
    let local = |(at, name): (usize, &Option<String>)| {
        let Some(name) = name else {
            unsupported!(
                "`{text}` gives parameter {} no name, which would be that of the local the call reads",
                at + 1
            );
        };
        match closure.site().local(name)? {
            Home::Nowhere => unsupported!("`{text}` declares `{name}`, and there is no local by that name"),
            home => Ok(home),
        }
    };
    declaration.parameter_names.iter().enumerate().map(local).collect()
}
