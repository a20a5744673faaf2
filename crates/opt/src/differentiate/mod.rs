//! Automatic differentiation: replaces each [`Op::Derivative`] by the code that computes it.
//!
//! Inner derivatives go first and leave ordinary code, so nesting gives higher orders and no
//! perturbation is taken for another. `docs/differentiation.md` has the rules as a user meets them.

mod activity;
mod build;
mod calls;
mod expr;
mod forward;
mod operator;
mod reverse;
mod scalar;
mod splice;

use raido_ir::{Block, Builder, Derivative, Function, FunctionId, Lambda, Mode, Op, Operand, Program, Var};
use rustc_hash::FxHashSet;

use crate::rewrite::with_builder;
use activity::Activity;
use build::append;
use calls::Functions;
use splice::{keep, splice, use_primals};

pub use expr::Expr as Formula;
pub use scalar::Application;

/// Why a program has no derivative.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DifferentiateError {
    #[error("`{function}` differentiates a call of itself, which asks for derivatives of every order")]
    UnboundedOrder { function: String },
    #[error("`{function}` differentiates a call of a C function, whose derivative is unknown")]
    ForeignCall { function: String },
}

/// Removes every [`Op::Derivative`] and [`Op::CustomAdjoint`]. After an error the program is of no use.
///
/// `for_cpu` is that of [`crate::Options`].
pub fn differentiate(program: &mut Program, for_cpu: bool) -> Result<(), DifferentiateError> {
    let is_derivative = |op: &Op| matches!(op, Op::Derivative(_));
    let is_custom = |op: &Op| matches!(op, Op::CustomAdjoint { .. });
    if program.functions.iter().any(|function| function.body.contains(is_derivative)) {
        for function in program.functions.iter_mut().filter(|function| function.body.contains(is_custom)) {
            rebuild(function, reverse::expose_free_variables);
        }
        let mut functions = Functions::new(program, for_cpu)?;
        // Derivatives of functions join the list as they are asked for.
        let mut id = FunctionId(0);
        while let Some(function) = functions.program.functions.get(id.index()) {
            if function.body.contains(is_derivative) {
                functions.program[id] = expand(function.clone(), &mut functions)?;
            }
            id.0 += 1;
        }
    }
    for function in program.functions.iter_mut().filter(|function| function.body.contains(is_custom)) {
        rebuild(function, use_primals);
    }
    Ok(())
}

fn rebuild(function: &mut Function, pass: impl FnOnce(&mut Builder, Block) -> Block) {
    with_builder(function, |b, body| *body = pass(b, std::mem::take(body)));
}

fn expand(mut function: Function, functions: &mut Functions) -> Result<Function, DifferentiateError> {
    let mut unused = FxHashSet::default();
    function.body.for_each_bound(&mut |var| _ = unused.insert(var));
    function.body.for_each_use(&mut |var| _ = unused.remove(&var));
    let mut expansion = Expansion { functions, unused, met_foreign_call: false };
    rebuild(&mut function, |b, body| expansion.block(b, body));
    if expansion.met_foreign_call {
        Err(DifferentiateError::ForeignCall { function: function.name })
    } else {
        Ok(function)
    }
}

/// Takes the derivatives in one function.
struct Expansion<'a, 'p> {
    functions: &'a mut Functions<'p>,
    unused: FxHashSet<Var>,
    met_foreign_call: bool,
}

impl Expansion<'_, '_> {
    fn block(&mut self, b: &mut Builder, block: Block) -> Block {
        splice(b, block, &mut |b, stmt| match stmt.op {
            Op::Derivative(derivative) => self.derivative(b, derivative, &stmt.results),
            _ => keep(b, stmt),
        })
    }

    fn derivative(&mut self, b: &mut Builder, derivative: Derivative, results: &[Var]) -> Vec<Operand> {
        let Derivative { mode, function, point, seeds } = derivative;
        let function = self.prepare(b, function, mode);
        if self.met_foreign_call {
            return Vec::new();
        }
        let derived = match mode {
            Mode::Forward => forward::transform(b, self.functions, function),
            Mode::Reverse => {
                let primal_is_used = results[..seeds.len()].iter().any(|result| !self.unused.contains(result));
                reverse::transform(b, self.functions, function, primal_is_used)
            }
        };
        // Reverse mode binds some names more than once, which the copy sets right. It also leaves
        // the derivatives of operators to be taken.
        let body = b.block(|b| b.inline(&derived, &[point, seeds].concat()));
        let body = self.block(b, body);
        let body = use_primals(b, body);
        append(b, body.stmts);
        body.results
    }

    /// Leaves only what the transform for `mode` has a rule for.
    fn prepare(&mut self, b: &mut Builder, function: Lambda, mode: Mode) -> Lambda {
        let settle_adjoints = |b: &mut Builder, body| if mode == Mode::Forward { use_primals(b, body) } else { body };
        let body = settle_adjoints(b, function.body);
        let Lambda { params, body } = self.functions.inline_active_calls(b, Lambda { params: function.params, body });
        let body = self.block(b, body);
        let function = Lambda { params, body: settle_adjoints(b, body) };
        let activity = Activity::of(&function, &b.vars);
        function.body.for_each_stmt(&mut |stmt| {
            self.met_foreign_call |= matches!(stmt.op, Op::CallC { .. }) && activity.involves(stmt);
        });
        function
    }
}
