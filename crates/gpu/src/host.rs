//! Walks the sequential part of a program, and decides what leaves the host, for the device or for compiled CPU code.

use std::mem::take;

use raido_ir::{
    Block, Builder, Entry, Function, FunctionId, Loop, Op, Operand, Par, Port, Program, Renamer, Sink, Stmt, Type, Var,
    Vars,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{
    Code, Refusal, VarSet, bound_in, for_each_stmt, has_check, has_loop, is_cheap, is_parallel, operands, vars_of,
};
use crate::nest::Context;
use crate::normalise::{is_regroupable, normalise};
use crate::{Options, Placement, Schedule, Step};

/// The most statements that a kernel repeats to spare the host a read.
const RESIDENT_STATEMENTS: usize = 48;

/// Lowers a program that has no derivatives left. It is best optimised without the passes for CPUs.
pub fn lower(program: &Program, options: &Options) -> Schedule {
    let Program { entries, constants, origins, .. } = program;
    let functions = vec![Function::default(); program.functions.len()];
    let schedule = Schedule {
        steps: functions.iter().map(|_| None).collect(),
        host: Program { functions, entries: entries.clone(), constants: constants.clone(), origins: origins.clone() },
        ..Schedule::default()
    };
    let mut lowering = Lowering {
        program,
        options: *options,
        schedule,
        code: Code::default(),
        natures: natures(program),
        resident: FxHashMap::default(),
        inputs: VarSet::default(),
        pending: entries.iter().map(|entry| entry.function).collect(),
    };
    let mut is_done = vec![false; program.functions.len()];
    while let Some(id) = lowering.pending.pop() {
        if !std::mem::replace(&mut is_done[id.index()], true) {
            lowering.schedule.host[id] = lowering.function(id);
        }
    }
    let mut schedule = lowering.schedule;
    // The functions that only kernels or CPU code call keep their signatures alone.
    for (id, function) in program.functions.iter().enumerate().filter(|(id, _)| !is_done[*id]) {
        let params: Vec<Type> = function.params.iter().map(|&param| function.vars[param]).collect();
        schedule.host.functions[id] = signature(&function.name, &params, &function.result_types());
    }
    let is_loop = |op: &Op| matches!(op, Op::Loop(_));
    schedule.loops = schedule.host.functions.iter().any(|function| function.body.contains(is_loop));
    let can_fail = schedule.kernels().any(|kernel| kernel.can_fail);
    for step in &mut schedule.steps {
        if let Some(Step::Launch(kernel)) = step {
            kernel.is_guarded = can_fail;
        }
    }
    schedule
}

/// What a function does, with all that it calls.
#[derive(Clone, Copy, Default, PartialEq)]
struct Nature {
    is_parallel: bool,
    loops: bool,
    /// Whether its calls are known to end, as they do not lead round a cycle.
    is_finite: bool,
}

fn natures(program: &Program) -> Vec<Nature> {
    let mut natures = vec![Nature::default(); program.functions.len()];
    let mut has_changed = true;
    while take(&mut has_changed) {
        for (id, function) in program.functions.iter().enumerate() {
            let nature = nature(&natures, &function.body.stmts);
            has_changed |= std::mem::replace(&mut natures[id], nature) != nature;
        }
    }
    natures
}

fn nature(natures: &[Nature], stmts: &[Stmt]) -> Nature {
    let calls = |op: &Op, wanted: fn(&Nature) -> bool| {
        op.contains(|op| matches!(op, Op::Call(id, _) if wanted(&natures[id.index()])))
    };
    let any = |wanted: &dyn Fn(&Op) -> bool| stmts.iter().any(|stmt| wanted(&stmt.op));
    Nature {
        is_parallel: any(&|op| is_parallel(op) || calls(op, |callee| callee.is_parallel)),
        loops: any(&|op| has_loop(op) || calls(op, |callee| callee.loops)),
        is_finite: !any(&|op| calls(op, |callee| !callee.is_finite)),
    }
}

/// The parameters of which a function only reads cells and extents. There are none if it updates an array, since a
/// caller may have passed that one twice.
fn unchanging_params(function: &Function) -> VarSet {
    let mut params: VarSet = function.params.iter().copied().collect();
    function.body.for_each_stmt(&mut |stmt| {
        match stmt.op {
            Op::Index(..) | Op::Dim(..) => {}
            Op::Update { .. } => params.clear(),
            _ => stmt.op.for_each_direct_use(&mut |var| _ = params.remove(&var)),
        }
        for block in stmt.op.blocks() {
            vars_of(&block.results).for_each(|var| _ = params.remove(&var));
        }
    });
    params
}

pub struct Lowering<'a> {
    program: &'a Program,
    pub options: Options,
    pub schedule: Schedule,
    pub code: Code,
    natures: Vec<Nature>,
    /// For each scalar that derives from a reduction or from the `inputs`, the code that computes it on the device.
    pub resident: FxHashMap<Var, Vec<Stmt>>,
    /// The arrays that are taken to be on the device, and that stay as they are throughout the function.
    inputs: VarSet,
    pending: Vec<FunctionId>,
}

impl Lowering<'_> {
    fn function(&mut self, id: FunctionId) -> Function {
        let function = &self.program[id];
        self.code = Code { builder: Builder::with_vars(function.vars.clone()), ..Code::default() };
        self.resident.clear();
        let is_entry = self.program.entries.iter().any(|entry| entry.function == id);
        self.inputs = if is_entry { unchanging_params(function) } else { VarSet::default() };
        let mut body = self.block(&function.body);
        sweep(&mut body, &mut VarSet::default());
        closed(&function.name, &self.code.vars, &function.params, &body)
    }

    fn block(&mut self, block: &Block) -> Block {
        self.code.open();
        let mut rest = &block.stmts[..];
        while !rest.is_empty() {
            let taken = self.stacked_totals(rest, &block.results).unwrap_or_else(|| {
                self.stmt(&rest[0]);
                1
            });
            rest = &rest[taken..];
        }
        self.code.close(block.results.clone())
    }

    /// If the statements start with reductions whose totals only end up in small arrays, has the kernel that finishes
    /// those fill the arrays too, as the body of a loop of one iteration. Gives how many statements that takes.
    fn stacked_totals(&mut self, stmts: &[Stmt], results: &[Operand]) -> Option<usize> {
        let is_scalar = |value: Operand| !self.code.type_of(value).is_array();
        let Op::Par(par) = &stmts[0].op else { return None };
        if !stmts[0].results.iter().all(|&total| is_scalar(total.into())) || !is_regroupable(&self.code, par) {
            return None;
        }
        let is_stack = |op: &Op| matches!(op, Op::Stack(cells) if is_scalar(cells[0]));
        let ending = stmts[1..].iter().take_while(|stmt| matches!(stmt.op, Op::Prim(..)) || is_stack(&stmt.op));
        let count = 2 + ending.enumerate().filter(|(_, stmt)| is_stack(&stmt.op)).last()?.0;
        let mut own = bound_in(&stmts[..count]);
        let mut body = stmts[..count].to_vec();
        body.iter().filter(|stmt| is_stack(&stmt.op)).for_each(|stmt| _ = own.remove(&stmt.results[0]));
        let mut later = self.code.targets.uses(&stmts[count..]);
        later.extend(vars_of(results));
        if !own.is_disjoint(&later) {
            return None;
        }
        let (mut sinks, mut rows, mut arrays) = (Vec::new(), Vec::new(), Vec::new());
        for stmt in &mut body {
            let Op::Stack(cells) = &stmt.op else { continue };
            let row = self.code.fresh_like(stmt.results[0]);
            let stacked = self.code.vars[row].stacked();
            let table = self.code.fresh(stacked);
            sinks.push(Sink::Store { row_shape: vec![Operand::index(cells.len() as i64)] });
            rows.push(row.into());
            arrays.push((std::mem::replace(&mut stmt.results[0], row), table));
        }
        let index = self.code.fresh(Type::INDEX);
        let body = Block { stmts: body, results: rows };
        let op = Op::Par(Par { index, extent: Operand::index(1), body, sinks, origins: Vec::new() });
        self.stmt(&Stmt { results: arrays.iter().map(|&(_, table)| table).collect(), op });
        arrays.into_iter().for_each(|(array, table)| self.code.define(array, Op::Flatten(table)));
        Some(count)
    }

    fn stmt(&mut self, stmt: &Stmt) {
        self.follow_resident(stmt);
        let nature = || nature(&self.natures, std::slice::from_ref(stmt));
        let is_on_device = |value: &Operand| {
            value.as_var().is_some_and(|var| self.code.vars[var].is_array() || self.resident.contains_key(&var))
        };
        let op = match &stmt.op {
            Op::Par(_) if nature().is_finite => return self.offload(stmt),
            Op::Par(_) => return self.outline(stmt, "it calls a recursive function"),
            Op::Update { value, .. } if is_on_device(value) => return self.offload(stmt),
            Op::Stack(rows) if rows.iter().any(is_on_device) => return self.offload(stmt),
            Op::Loop(_) if !nature().is_parallel => {
                return self.outline(stmt, "it is sequential");
            }
            Op::Loop(repeat) => {
                let how = "a sequential loop, whose arrays stay on the device".into();
                self.schedule.placements.push(Placement { origins: vec![repeat.origin], on_device: false, how });
                Op::Loop(Loop { body: self.block(&repeat.body), ..repeat.clone() })
            }
            Op::If { condition, then, otherwise } => {
                Op::If { condition: *condition, then: self.block(then), otherwise: self.block(otherwise) }
            }
            Op::Call(callee, _) => {
                let nature = nature();
                if !nature.is_finite {
                    return self.outline(stmt, "it is in a recursive function");
                } else if nature.loops && !nature.is_parallel {
                    return self.outline(stmt, "it is sequential");
                }
                self.pending.push(*callee);
                stmt.op.clone()
            }
            op => op.clone(),
        };
        self.code.push_stmt(Stmt { results: stmt.results.clone(), op });
    }

    /// Reports where a statement runs, with the loops within it and within all that it calls.
    fn report(&mut self, stmt: &Stmt, on_device: bool, how: String) {
        let mut origins = Vec::new();
        let mut seen = FxHashSet::default();
        let mut called = FxHashSet::default();
        let mut pending = vec![std::slice::from_ref(stmt)];
        while let Some(stmts) = pending.pop() {
            for_each_stmt(stmts, &mut |stmt| match &stmt.op {
                Op::Par(par) => origins.extend(&par.origins),
                Op::Loop(repeat) => origins.push(repeat.origin),
                Op::Call(callee, _) if called.insert(*callee) => pending.push(&self.program[*callee].body.stmts),
                _ => {}
            });
        }
        origins.retain(|&origin| seen.insert(origin));
        if !origins.is_empty() {
            self.schedule.placements.push(Placement { origins, on_device, how });
        }
    }

    /// The statements that compute on the device those of `vars` that are resident there.
    pub fn resident_slice(&self, vars: impl IntoIterator<Item = Var>) -> Vec<Stmt> {
        let mut seen = VarSet::default();
        let stmts = vars.into_iter().filter_map(|var| self.resident.get(&var)).flatten();
        stmts.filter(|stmt| seen.insert(stmt.results[0])).cloned().collect()
    }

    /// Makes the results of scalar code resident, if it reads what is on the device and a kernel can repeat it.
    fn follow_resident(&mut self, stmt: &Stmt) {
        let is_repeatable = |op: &Op| match op {
            // A cell at a constant place is a setting, which the host is more likely to have.
            Op::Index(array, indices) => self.inputs.contains(array) && vars_of(indices).next().is_some(),
            op => matches!(op, Op::Prim(..) | Op::If { .. }),
        };
        if stmt.op.contains(|op| !is_repeatable(op)) || stmt.results.iter().any(|&var| self.code.vars[var].is_array()) {
            return;
        }
        let mut slice = self.resident_slice(stmt.op.free_vars());
        let reads = !slice.is_empty() || stmt.op.contains(|op| matches!(op, Op::Index(..)));
        slice.push(stmt.clone());
        let mut size = 0;
        for_each_stmt(&slice, &mut |_| size += 1);
        if reads && size <= RESIDENT_STATEMENTS {
            self.resident.extend(stmt.results.iter().map(|&result| (result, slice.clone())));
        }
    }

    /// The host code that `build` adds, set aside. If it refuses, its kernels are forgotten.
    pub fn attempt(
        &mut self,
        build: impl FnOnce(&mut Self) -> Result<Vec<Operand>, Refusal>,
    ) -> Result<Block, Refusal> {
        let steps = self.schedule.steps.len();
        self.code.open();
        let results = build(self);
        let block = self.code.close(results.clone().unwrap_or_default());
        if results.is_err() {
            self.schedule.steps.truncate(steps);
            self.schedule.host.functions.truncate(steps);
        }
        results.map(|_| block)
    }

    /// Calls a step.
    pub fn step(&mut self, name: &str, step: Step, args: &[Var], results: Vec<Var>) {
        let types = |vars: &[Var]| vars.iter().map(|&var| self.code.vars[var]).collect::<Vec<_>>();
        let id = self.schedule.host.add_function(signature(name, &types(args), &types(&results)));
        self.schedule.steps.push(Some(step));
        self.code.push_stmt(Stmt { results, op: Op::Call(id, operands(args)) });
    }

    fn offload(&mut self, stmt: &Stmt) {
        let first = self.schedule.steps.len();
        match self.attempt(|lowering| lowering.launch_all(stmt).map(|()| Vec::new())) {
            Ok(block) => self.code.extend(block.stmts),
            Err(refusal) => {
                self.resident.retain(|var, _| !stmt.results.contains(var));
                return self.outline(stmt, refusal);
            }
        }
        let mut strategies = Vec::new();
        for step in self.schedule.steps[first..].iter().flatten() {
            let strategy = match step {
                Step::Launch(kernel) => kernel.strategy,
                Step::MatrixProduct => "the library's matrix product",
                Step::Own | Step::Cpu(_) => continue,
            };
            if !strategies.contains(&strategy) {
                strategies.push(strategy);
            }
        }
        self.report(stmt, true, strategies.join("; "));
    }

    fn launch_all(&mut self, stmt: &Stmt) -> Result<(), Refusal> {
        let stmts = normalise(&mut self.code, self.program, stmt)?;
        if stmts.iter().any(|stmt| matches!(stmt.op, Op::Loop(_))) {
            return Err("its operator is serial, or works on arrays");
        }
        // What comes before the first loop or write is the host's: sizes, and the arrays to be filled.
        let mut kernel = Vec::new();
        for stmt in stmts {
            match stmt.op {
                Op::Opaque(Operand::Var(array)) => self.step("own", Step::Own, &[array], stmt.results),
                Op::Par(_) | Op::Emit { .. } => kernel.push(stmt),
                _ if kernel.is_empty() => self.code.push_stmt(stmt),
                _ => kernel.push(stmt),
            }
        }
        for &total in stmt.results.iter().filter(|&&result| !self.code.vars[result].is_array()).collect::<Vec<_>>() {
            let cell = self.code.blank(total, vec![Operand::index(1)]);
            kernel.extend(self.code.aside(|code| code.store(cell, &[Operand::index(0)], total)));
            self.resident
                .insert(total, vec![Stmt { results: vec![total], op: Op::Index(cell, vec![Operand::index(0)]) }]);
        }
        let context = Context::root(&mut self.code);
        self.nest(&context, kernel)?;
        let reads = self.resident_slice(stmt.results.iter().copied());
        self.code.extend(reads);
        Ok(())
    }

    /// Leaves a statement to the CPU back end.
    fn outline(&mut self, stmt: &Stmt, why: Refusal) {
        let args = stmt.op.free_vars();
        let body = Block { stmts: vec![stmt.clone()], results: operands(&stmt.results) };
        let cpu = &mut self.schedule.cpu;
        if cpu.entries.is_empty() {
            (cpu.constants, cpu.origins) = (self.program.constants.clone(), self.program.origins.clone());
            cpu.functions = self.program.functions.clone();
        }
        let number = cpu.entries.len();
        let name = format!("part{}", cpu.entries.len());
        let function = cpu.add_function(closed(&name, &self.code.vars, &args, &body));
        cpu.entries.push(entry(&name, function, args.len(), stmt.results.len()));
        self.step(&name, Step::Cpu(number), &args, stmt.results.clone());
        self.report(stmt, false, why.into());
    }
}

/// An entry point that passes its values as they are.
pub fn entry(name: &str, function: FunctionId, params: usize, results: usize) -> Entry {
    let port =
        |values| vec![Port { name: String::new(), source_type: String::new(), values, opaque: true, consumed: false }];
    Entry { name: name.into(), function, params: port(params), results: port(results) }
}

/// A function with variables of its own, each bound once.
fn closed(name: &str, source: &Vars, params: &[Var], body: &Block) -> Function {
    let mut vars = Vars::default();
    let mut renamer = Renamer::between(source, &mut vars);
    let params = params.iter().map(|&param| renamer.bind(param)).collect();
    let body = renamer.block(body);
    Function { name: name.into(), vars, params, body, ..Function::default() }
}

/// A function that is never run, but gives a call its types.
fn signature(name: &str, params: &[Type], results: &[Type]) -> Function {
    let mut builder = Builder::default();
    let params = params.iter().map(|&ty| builder.fresh(ty)).collect();
    let nothing = |&ty: &Type| match ty.is_array() {
        true => builder.push_one(Op::Blank(vec![Operand::index(0); ty.rank]), ty).into(),
        false => Operand::Const(raido_ir::Scalar::zero(ty.elem)),
    };
    let results = results.iter().map(nothing).collect();
    builder.finish(name, params, results)
}

/// Drops the values that nothing reads: above all, the reads of cells that only kernels need.
fn sweep(block: &mut Block, used: &mut VarSet) {
    used.extend(vars_of(&block.results));
    block.stmts.reverse();
    block.stmts.retain_mut(|stmt| {
        let is_pure = matches!(stmt.op, Op::Blank(_)) || is_cheap(&stmt.op) && !has_check(&stmt.op);
        if is_pure && !stmt.results.iter().any(|result| used.contains(result)) {
            return false;
        }
        stmt.op.blocks_mut().into_iter().for_each(|block| sweep(block, used));
        stmt.op.for_each_direct_use(&mut |var| _ = used.insert(var));
        true
    });
    block.stmts.reverse();
}
