//! Checks a program against the invariants of the IR, in time linear in its size.
//!
//! - **Tables.** Every variable, function, constant and origin that is named exists.
//! - **Binding.** A variable is bound once in its function, and read only where it is in scope.
//! - **Types.** Operands, parameters and results have the number, element types and ranks that their
//!   operation asks for (see `typing.rs`). No array has more than [`MAX_RANK`] axes.
//! - **Monoids.** An operator takes two tuples like its neutral one, and gives a third. It reads no
//!   variable of the `Par` that it serves.
//! - **Scans.** A `Scan` stands directly in the body of a `Par`, and depends on no other scan of it.
//! - **Handles.** A handle is named only by `Emit`s within its `Par`, and they name nothing else. Each
//!   sends a row of every target, of the types that the monoid combines.
//! - **Entries.** Names are distinct, and the ports stand for exactly the function's parameters and
//!   results, one each unless the port is opaque.
//!
//! What depends on values (bounds, shapes, signs of extents) is the evaluator's to catch.

use rustc_hash::FxHashSet;

use crate::text::{Commas, show_stmt};
use crate::typing::{Signature, Typed, Typing, require};
use crate::{
    Block, Entry, Function, Lambda, LoopKind, MAX_RANK, Monoid, Op, Operand, Par, Port, Program, Sink, Stmt, Var,
};

/// The first broken invariant.
#[derive(Clone, PartialEq, Eq)]
pub struct VerifyError {
    /// The function or entry point at fault.
    pub function: String,
    pub message: String,
    /// The innermost statement at fault, with variables numbered as `{:#}` prints the program.
    pub statement: Option<String>,
}

impl std::fmt::Display for VerifyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "invalid IR in `{}`: {}", self.function, self.message)?;
        self.statement.iter().flat_map(|text| text.lines()).try_for_each(|line| write!(f, "\n  {line}"))
    }
}

impl std::fmt::Debug for VerifyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

impl std::error::Error for VerifyError {}

/// Checks every function and entry point.
pub fn verify(program: &Program) -> Result<(), VerifyError> {
    let blame = |name: &str, message| VerifyError { function: name.into(), message, statement: None };
    let signatures = program.functions.iter().map(|f| signature(f).map_err(|message| blame(&f.name, message)));
    let signatures = signatures.collect::<Result<Vec<_>, _>>()?;
    for function in &program.functions {
        let mut verifier = Verifier {
            program,
            typing: Typing { vars: &function.vars, signatures: &signatures, constants: &program.constants },
            bindings: vec![Binding::Unbound; function.vars.count()],
            scopes: Vec::new(),
            culprit: None,
        };
        verifier.scoped(&function.params, &function.body).map_err(|message| VerifyError {
            statement: verifier.culprit.map(|stmt| show_stmt(program, function, stmt)),
            ..blame(&function.name, message)
        })?;
    }
    let mut names = FxHashSet::default();
    for entry in &program.entries {
        if !names.insert(&entry.name) {
            return Err(blame(&entry.name, "two entry points have this name".into()));
        }
        verify_entry(program, entry).map_err(|message| blame(&entry.name, message))?;
    }
    Ok(())
}

fn signature(function: &Function) -> Typed<Signature> {
    let results = function.body.results.iter().filter_map(|result| result.as_var());
    for var in function.params.iter().copied().chain(results) {
        require!(var.index() < function.vars.count(), "{var} has no type");
    }
    let params = function.params.iter().map(|&param| function.vars[param]).collect();
    Ok(Signature { params, results: Some(function.result_types()) })
}

fn verify_entry(program: &Program, entry: &Entry) -> Typed<()> {
    let function = program.functions.get(entry.function.index()).ok_or("there is no such function")?;
    let cover = |what: &str, ports: &[Port], values: usize| {
        let covered: usize = ports.iter().map(|port| port.values).sum();
        require!(covered == values, "the ports stand for {covered} {what}, the function has {values}");
        require!(ports.iter().all(|port| port.opaque || port.values == 1), "a port that is not opaque is one value");
        Ok(())
    };
    cover("parameters", &entry.params, function.params.len())?;
    cover("results", &entry.results, function.body.results.len())
}

#[derive(Clone, Copy)]
enum Binding<'a> {
    Unbound,
    Visible { depth: usize, role: Role<'a> },
    OutOfScope,
}

#[derive(Clone, Copy)]
enum Role<'a> {
    Value,
    /// A value that depends on a scan of the block that binds it.
    Scanned,
    Handle {
        targets: &'a [Var],
        combine: Option<&'a Monoid>,
    },
}

/// A block that is being checked.
#[derive(Default)]
struct Scope {
    bound: Vec<Var>,
    is_par_body: bool,
    /// Set while the monoid of one of its scans is checked.
    hidden: bool,
    /// Whether its current statement has read a [`Role::Scanned`] variable of this block.
    reads_scan: bool,
}

struct Verifier<'a> {
    program: &'a Program,
    typing: Typing<'a>,
    bindings: Vec<Binding<'a>>,
    scopes: Vec<Scope>,
    culprit: Option<&'a Stmt>,
}

impl<'a> Verifier<'a> {
    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("a block is open")
    }

    fn bind(&mut self, var: Var, role: Role<'a>) -> Typed<()> {
        let binding = self.bindings.get_mut(var.index()).ok_or_else(|| format!("{var} has no type"))?;
        require!(matches!(binding, Binding::Unbound), "{var} is bound twice");
        require!(self.typing.vars[var].rank <= MAX_RANK, "{var} has more than {MAX_RANK} axes");
        *binding = Binding::Visible { depth: self.scopes.len() - 1, role };
        self.scope().bound.push(var);
        Ok(())
    }

    fn look_up(&mut self, var: Var) -> Typed<Role<'a>> {
        let Some(&Binding::Visible { depth, role }) = self.bindings.get(var.index()) else {
            return Err(format!("{var} is not in scope"));
        };
        require!(!self.scopes[depth].hidden, "a monoid reads {var}, which belongs to the loop that it serves");
        self.scopes[depth].reads_scan |= matches!(role, Role::Scanned);
        Ok(role)
    }

    fn read(&mut self, operands: &[Operand]) -> Typed<()> {
        for var in operands.iter().filter_map(|operand| operand.as_var()) {
            require!(!matches!(self.look_up(var)?, Role::Handle { .. }), "{var} is a handle, not a value");
        }
        Ok(())
    }

    fn scoped(&mut self, params: &[Var], block: &'a Block) -> Typed<()> {
        self.scopes.push(Scope::default());
        params.iter().try_for_each(|&param| self.bind(param, Role::Value))?;
        self.finish_scope(block)
    }

    fn lambda(&mut self, lambda: &'a Lambda) -> Typed<()> {
        self.scoped(&lambda.params, &lambda.body)
    }

    /// Checks `block` in the scope that has been opened for it, and closes that.
    fn finish_scope(&mut self, block: &'a Block) -> Typed<()> {
        for stmt in &block.stmts {
            self.stmt(stmt).inspect_err(|_| _ = self.culprit.get_or_insert(stmt))?;
        }
        self.read(&block.results)?;
        for var in self.scopes.pop().into_iter().flat_map(|scope| scope.bound) {
            self.bindings[var.index()] = Binding::OutOfScope;
        }
        Ok(())
    }

    fn stmt(&mut self, stmt: &'a Stmt) -> Typed<()> {
        self.scope().reads_scan = false;
        if let Op::Emit { handle, indices, values } = &stmt.op {
            self.emit(*handle, indices, values)?;
        } else {
            let mut uses = Vec::new();
            stmt.op.for_each_direct_use(&mut |var| uses.push(var.into()));
            self.read(&uses)?;
        }
        self.within(&stmt.op)?;
        let origins = match &stmt.op {
            Op::Check(check) => std::slice::from_ref(&check.origin),
            Op::Loop(repeat) => std::slice::from_ref(&repeat.origin),
            Op::Par(par) => &par.origins,
            _ => &[],
        };
        require!(origins.iter().all(|id| id.index() < self.program.origins.len()), "there is no such origin");

        let scanned = self.scope().reads_scan || matches!(stmt.op, Op::Scan { .. });
        for &result in &stmt.results {
            self.bind(result, if scanned { Role::Scanned } else { Role::Value })?;
        }
        let declared = self.typing.types(&stmt.results);
        let given = self.typing.results(&stmt.op, &declared)?;
        require!(given == declared, "the operation gives ({}), not ({})", Commas(&given), Commas(&declared));
        Ok(())
    }

    /// Checks the blocks of an operation.
    fn within(&mut self, op: &'a Op) -> Typed<()> {
        match op {
            Op::If { then, otherwise, .. } => self.scoped(&[], then).and_then(|()| self.scoped(&[], otherwise)),
            Op::Loop(repeat) => match repeat.kind {
                LoopKind::For { index, .. } => self.scoped(&[&repeat.params[..], &[index]].concat(), &repeat.body),
                LoopKind::While => self.scoped(&repeat.params, &repeat.body),
            },
            Op::Par(par) => self.par(par),
            Op::Scan { monoid, .. } => self.scan(monoid),
            Op::Derivative(derivative) => self.lambda(&derivative.function),
            Op::CustomAdjoint { primal, adjoint, .. } => self.lambda(primal).and_then(|()| self.lambda(adjoint)),
            _ => Ok(()),
        }
    }

    fn par(&mut self, par: &'a Par) -> Typed<()> {
        par.sinks.iter().filter_map(Sink::monoid).try_for_each(|monoid| self.lambda(&monoid.op))?;
        self.scopes.push(Scope { is_par_body: true, ..Scope::default() });
        self.bind(par.index, Role::Value)?;
        for sink in &par.sinks {
            if let Sink::Accumulate { handle, targets, combine } = sink {
                self.bind(*handle, Role::Handle { targets, combine: combine.as_ref() })?;
            }
        }
        self.finish_scope(&par.body)
    }

    fn scan(&mut self, monoid: &'a Monoid) -> Typed<()> {
        require!(self.scope().is_par_body, "a scan must stand directly in the body of a `par`");
        require!(!self.scope().reads_scan, "a scan depends on another scan of the same body");
        self.scope().hidden = true;
        self.read(&monoid.neutral)?;
        self.lambda(&monoid.op)?;
        self.scope().hidden = false;
        Ok(())
    }

    fn emit(&mut self, handle: Var, indices: &[Operand], values: &[Operand]) -> Typed<()> {
        let Role::Handle { targets, combine } = self.look_up(handle)? else {
            return Err(format!("{handle} is not a handle"));
        };
        self.read(indices)?;
        self.read(values)?;
        self.typing.expect("the emitted values", values, &self.typing.rows(targets, indices.len())?)?;
        let Some(monoid) = combine else { return Ok(()) };
        self.typing.expect("the values to combine", values, &self.typing.types(&monoid.neutral))
    }
}
