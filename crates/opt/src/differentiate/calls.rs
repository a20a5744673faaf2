//! Derivatives across calls.
//!
//! An active call is inlined, so that the adjoints of the arrays that it reads stay sparse. A callee
//! that is recursive, or too large for that, gets a derivative of its own: a function whose body is
//! an [`Op::Derivative`] of the callee's, which waits its turn like any other.

use raido_ir::{
    Block, Builder, Derivative, Function, FunctionId, Lambda, Mode, Op, Operand, Origin, OriginId, Program, Renamer,
    Var,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::DifferentiateError;
use super::activity::Activity;
use super::build::{append, chosen, operands, substituted, types};
use super::splice::{keep, splice};

/// The most statements that inlining one call may add.
const INLINE_LIMIT: usize = 5000;

/// A function's derivative in the flagged parameters, of the flagged results.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub function: FunctionId,
    pub mode: Mode,
    pub params: Vec<bool>,
    pub results: Vec<bool>,
}

pub struct Functions<'a> {
    pub program: &'a mut Program,
    /// Whether the derivatives are laid out for a CPU's caches.
    pub for_cpu: bool,
    /// Whether each of the program's first functions is inlined.
    inlined: Vec<bool>,
    derived: FxHashMap<Request, FunctionId>,
    origin: Option<OriginId>,
}

impl<'a> Functions<'a> {
    pub fn new(program: &'a mut Program, for_cpu: bool) -> Result<Self, DifferentiateError> {
        let callees: Vec<_> = program.functions.iter().map(|function| calls_in(&function.body)).collect();
        for (id, function) in program.functions.iter().enumerate() {
            let mut differentiated = Vec::new();
            function.body.for_each_stmt(&mut |stmt| {
                if let Op::Derivative(derivative) = &stmt.op {
                    differentiated.extend(calls_in(&derivative.function.body));
                }
            });
            if reaches(&callees, differentiated, id) {
                return Err(DifferentiateError::UnboundedOrder { function: function.name.clone() });
            }
        }
        let inlined = choose_inlined(program, &callees);
        Ok(Self { program, for_cpu, inlined, derived: FxHashMap::default(), origin: None })
    }

    /// Stands for the source of a statement that has none.
    pub fn unknown_origin(&mut self) -> OriginId {
        let origin = Origin { construct: "derivative".into(), ..Origin::default() };
        *self.origin.get_or_insert_with(|| self.program.add_origin(origin))
    }

    pub fn inline_active_calls(&self, b: &mut Builder, function: Lambda) -> Lambda {
        let activity = Activity::of(&function, &b.vars);
        let body = self.inline_calls(b, function.body, &|results| results.iter().any(|&result| activity.has(result)));
        Lambda { params: function.params, body }
    }

    fn inline_calls(&self, b: &mut Builder, block: Block, wanted: &dyn Fn(&[Var]) -> bool) -> Block {
        splice(b, block, &mut |b, stmt| match &stmt.op {
            Op::Call(id, args) if self.inlined.get(id.index()) == Some(&true) && wanted(&stmt.results) => {
                let body = instantiate(b, &self.program[*id], args);
                let body = self.inline_calls(b, body, &|_| true);
                append(b, body.stmts);
                body.results
            }
            _ => keep(b, stmt),
        })
    }

    /// The function from the arguments and then the seeds. Forward, it gives the flagged results and
    /// then their tangents; in reverse, only the adjoints.
    pub fn derivative(&mut self, request: Request) -> FunctionId {
        if let Some(&id) = self.derived.get(&request) {
            return id;
        }
        let callee = &self.program[request.function];
        let mut builder = Builder::default();
        let b = &mut builder;
        let mut params: Vec<Var> = callee.params.iter().map(|&param| b.fresh(callee.vars[param])).collect();
        let args = operands(&params);
        let point = chosen(&args, &request.params);
        let point_types = types(b, &point);
        let wanted = chosen(&callee.result_types(), &request.results);
        let function = b.lambda(&point_types, |b, inputs| {
            let body = instantiate(b, callee, &substituted(&args, &request.params, &operands(inputs)));
            append(b, body.stmts);
            chosen(&body.results, &request.results)
        });
        let (seed_types, derivative_types, suffix) = match request.mode {
            Mode::Forward => (&point_types, &wanted, "jvp"),
            Mode::Reverse => (&wanted, &point_types, "vjp"),
        };
        let seeds: Vec<Var> = seed_types.iter().map(|&ty| b.fresh(ty)).collect();
        let derivative = Derivative { mode: request.mode, function, point, seeds: operands(&seeds) };
        let mut results = b.push(Op::Derivative(derivative), &[&wanted[..], derivative_types].concat());
        if request.mode == Mode::Reverse {
            results.drain(..wanted.len());
        }
        params.extend(seeds);
        let derived = builder.finish(format!("{}_{suffix}", callee.name), params, operands(&results));
        let id = self.program.add_function(derived);
        self.derived.insert(request, id);
        id
    }
}

fn instantiate(b: &mut Builder, callee: &Function, args: &[Operand]) -> Block {
    let mut renamer = Renamer::between(&callee.vars, &mut b.vars);
    callee.params.iter().zip(args).for_each(|(&param, &arg)| renamer.replace(param, arg));
    renamer.block(&callee.body)
}

/// The callee of each call, at any depth.
fn calls_in(block: &Block) -> Vec<usize> {
    let mut callees = Vec::new();
    block.for_each_stmt(&mut |stmt| {
        if let Op::Call(callee, _) = stmt.op {
            callees.push(callee.index());
        }
    });
    callees
}

fn reaches(callees: &[Vec<usize>], mut pending: Vec<usize>, goal: usize) -> bool {
    let mut seen = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if seen.insert(function) {
            pending.extend(&callees[function]);
        }
    }
    seen.contains(&goal)
}

/// Sizes each function after its callees. The callee that closes a cycle is not inlined, which
/// leaves no cycle among the rest.
fn choose_inlined(program: &Program, callees: &[Vec<usize>]) -> Vec<bool> {
    let mut inlined = vec![true; callees.len()];
    let mut entered = vec![false; callees.len()];
    let mut sizes: Vec<Option<usize>> = vec![None; callees.len()];
    let mut pending: Vec<(usize, bool)> = (0..callees.len()).map(|function| (function, false)).collect();
    while let Some((function, leaving)) = pending.pop() {
        if leaving {
            let within = callees[function].iter().filter(|&&callee| inlined[callee]);
            let size =
                program.functions[function].body.size() + within.filter_map(|&callee| sizes[callee]).sum::<usize>();
            inlined[function] &= size <= INLINE_LIMIT;
            sizes[function] = Some(size);
        } else if entered[function] {
            inlined[function] &= sizes[function].is_some();
        } else {
            entered[function] = true;
            pending.push((function, true));
            pending.extend(callees[function].iter().map(|&callee| (callee, false)));
        }
    }
    inlined
}
