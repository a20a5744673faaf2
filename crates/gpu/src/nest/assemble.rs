//! Makes a [`Kernel`] of some statements and the space around them, and calls it.

use raido_ir::{Op, Operand, Order, Par, ScalarType, Stmt, Var};
use rustc_hash::FxHashMap;

use super::{Context, Lowered};
use crate::analysis::access::Run;
use crate::analysis::size::Sizes;
use crate::analysis::storage::Storage;
use crate::code::{Code, Targets, VarSet, bound_in, for_each_stmt, scans};
use crate::host::Lowering;
use crate::kernel::{Form, LEAST_GROUP, Level};
use crate::normalise::copy;
use crate::{Kernel, KernelCheck, Step};

impl Lowering<'_> {
    pub(super) fn launch(&mut self, context: &Context, stmts: &[Stmt], form: Form, strategy: &'static str) -> Lowered {
        let mut levels = context.levels.clone();
        let mut body = context.body(&self.code, stmts);
        // An axis of one point would cost a division.
        while let Some(at) =
            levels.iter().position(|level| level.extent.as_int() == Some(1)).filter(|_| levels.len() > 1)
        {
            body.insert(
                0,
                Stmt { results: vec![levels.remove(at).index], op: copy(ScalarType::I64, Operand::index(0)) },
            );
        }
        if form != Form::Thread {
            collapse(&mut self.code, &mut body);
        }
        let own = match form {
            Form::Lanes { lane, size } => Some((lane, Operand::index(size as i64))),
            _ => None,
        };
        let indices: Vec<(Var, Operand)> = levels.iter().map(|level| (level.index, level.extent)).chain(own).collect();
        let sizes = Sizes::of(&self.code.vars, indices.iter().copied(), body.iter());
        let storage = Storage::plan(&self.code.vars, &self.code.targets, &sizes, &body, form != Form::Thread)?;
        let mut kernel = Kernel {
            strategy,
            writes: Vec::new(),
            can_fail: false,
            is_guarded: false,
            options: self.options,
            form,
            params: Vec::new(),
            positions: FxHashMap::default(),
            types: FxHashMap::default(),
            prologue: Vec::new(),
            levels,
            run: Run::SINGLE,
            loops: Vec::new(),
            exchanged_bytes: 0,
            targets: self.targets_of(&body),
            body,
            storage,
            checks: FxHashMap::default(),
        };
        check_targets(&kernel)?;
        self.find_types(&mut kernel);
        plan_loops(&mut kernel, &sizes)?;
        self.find_params(&mut kernel, indices.iter().map(|&(index, _)| index).collect());
        if !kernel.fits_parameters() {
            return Err("it uses more arrays than a launch can pass");
        }
        self.number_checks(&mut kernel);
        let params = kernel.params.clone();
        self.step(strategy, Step::Launch(Box::new(kernel)), &params, Vec::new());
        Ok(())
    }

    fn targets_of(&self, body: &[Stmt]) -> Targets {
        let handles = body.iter().flat_map(|stmt| self.code.targets.handles(&stmt.op));
        Targets(handles.map(|handle| (handle, self.code.targets[handle].clone())).collect())
    }

    fn find_types(&self, kernel: &mut Kernel) {
        let mut vars = kernel.targets.uses(&kernel.body);
        vars.extend(bound_in(&all_statements(kernel)));
        vars.extend(kernel.levels.iter().map(|level| level.index));
        if let Form::Lanes { lane: var, .. } | Form::Chained { links: var } = kernel.form {
            vars.insert(var);
        }
        kernel.types = vars.into_iter().map(|var| (var, self.code.vars[var])).collect();
    }

    /// Parameters come in the order of their first use, so that like kernels have like arguments.
    fn find_params(&self, kernel: &mut Kernel, mut seen: VarSet) {
        seen.extend(bound_in(&kernel.body));
        let mut params = Vec::new();
        let mut need = |var| params.extend(seen.insert(var).then_some(var));
        kernel.levels.iter().filter_map(|level| level.extent.as_var()).for_each(&mut need);
        let shapes = kernel.storage.buffers.iter().flat_map(|buffer| buffer.shapes.iter().flatten());
        shapes.chain(kernel.loops.iter().flat_map(|(extent, _)| extent)).for_each(|size| size.for_each_var(&mut need));
        let links = if let Form::Chained { links } = kernel.form { Some(links) } else { None };
        if let Some(links) = links {
            need(links);
        }
        let for_sizes = params.len();
        kernel.body.iter().for_each(|stmt| {
            kernel.targets.for_each_use(&stmt.op, &mut |var| params.extend(seen.insert(var).then_some(var)))
        });

        // The host has to read what the sizes depend on. The kernel reads any other total for itself.
        kernel.prologue = self.resident_slice(params[for_sizes..].iter().copied());
        kernel.prologue.retain(|stmt| !stmt.results.iter().any(|result| params[..for_sizes].contains(result)));
        let computed = bound_in(&kernel.prologue);
        seen.extend(&computed);
        params.retain(|param| !computed.contains(param));
        params.extend(kernel.prologue.iter().flat_map(|stmt| stmt.op.free_vars()).filter(|&var| seen.insert(var)));

        let written =
            kernel.targets.0.values().flat_map(|target| &target.arrays).map(|&array| kernel.storage.root(array));
        let written: VarSet = written.chain(links).collect();
        kernel.writes = params.iter().map(|param| written.contains(param)).collect();
        kernel.types.extend(params.iter().chain(&computed).map(|&var| (var, self.code.vars[var])));
        kernel.positions = params.iter().copied().zip(0..).collect();
        kernel.params = params;
    }

    fn number_checks(&mut self, kernel: &mut Kernel) {
        for_each_stmt(&all_statements(kernel), &mut |stmt| {
            if let Op::Check(check) = &stmt.op {
                kernel.checks.insert(check.clone(), self.schedule.checks.len());
                self.schedule.checks.push(KernelCheck {
                    kind: check.kind,
                    origin: check.origin,
                    message: check.message.clone(),
                });
            }
        });
        kernel.can_fail = !kernel.checks.is_empty();
    }
}

/// Collapses the loops that a group shares. The extents that this computes go just before them.
fn collapse(code: &mut Code, stmts: &mut Vec<Stmt>) {
    *stmts = code.aside(|code| {
        for mut stmt in std::mem::take(stmts) {
            match &mut stmt.op {
                Op::Par(par) => code.collapse(par),
                op => op.blocks_mut().into_iter().for_each(|block| collapse(code, &mut block.stmts)),
            }
            code.push_stmt(stmt);
        }
    });
}

/// The body, and a statement that holds each operator of its targets.
fn all_statements(kernel: &Kernel) -> Vec<Stmt> {
    let monoids = kernel.targets.0.values().filter_map(|target| target.combine.clone());
    let operators = monoids.map(|monoid| Stmt { results: Vec::new(), op: Op::Scan { monoid, values: Vec::new() } });
    kernel.body.iter().cloned().chain(operators).collect()
}

fn check_targets(kernel: &Kernel) -> Lowered {
    for target in
        kernel.targets.0.values().filter(|target| !target.arrays.iter().all(|&array| kernel.storage.is_unshared(array)))
    {
        if target.combine.as_ref().is_some_and(|monoid| monoid.order != Order::Commutative) {
            return Err("a histogram's operator is not commutative");
        } else if target.arrays.len() > 1 && target.can_fail() {
            return Err("a histogram's operator could fail while it holds a lock");
        }
    }
    Ok(())
}

/// Finds the runs of a kernel of threads, or what the shared loops of a group need.
fn plan_loops(kernel: &mut Kernel, sizes: &Sizes) -> Lowered {
    if kernel.form == Form::Thread {
        let Level { index, extent } = kernel.levels[kernel.levels.len() - 1];
        let run = Run::of(&kernel.targets, |var| kernel.types[&var], index, &kernel.body, false);
        if extent.as_int().is_none_or(|extent| extent >= run.length as i128) {
            kernel.run = run;
        }
        return Ok(());
    }
    let mut shared = Vec::new();
    find_shared(&kernel.body, &mut shared);
    kernel.loops = shared
        .iter()
        .map(|par| (sizes.bound(par.extent).map(|bound| bound.most), kernel.shared_run(par).length))
        .collect();
    let bytes = |&neutral: &Operand| kernel.elem(neutral).bytes();
    let monoids = shared.iter().flat_map(|par| {
        par.sinks.iter().filter_map(|sink| sink.monoid()).chain(scans(&par.body.stmts).map(|scan| scan.0))
    });
    kernel.exchanged_bytes = monoids.map(|monoid| monoid.neutral.iter().map(bytes).sum()).max().unwrap_or(0);
    match kernel.fixed_shared_bytes(LEAST_GROUP) <= kernel.options.shared_bytes {
        true => Ok(()),
        false => Err("its operator's tuples are too large for shared memory"),
    }
}

fn find_shared<'a>(stmts: &'a [Stmt], shared: &mut Vec<&'a Par>) {
    for stmt in stmts {
        match &stmt.op {
            Op::Par(par) => shared.push(par),
            op => op.blocks().into_iter().for_each(|block| find_shared(&block.stmts, shared)),
        }
    }
}
