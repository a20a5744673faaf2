//! Makes closed functions of the lowered code, by lambda lifting.
//!
//! An entry point starts with the code of each constant that it can reach. What a function reads
//! but does not bind becomes a further parameter, which its callers then read in turn.

use std::collections::BTreeSet;

use raido_ir::{
    Block, ConstantId, Entry, Function, FunctionId, Inlining, Op, Operand, Program, Renamer, Stmt, Var, Vars,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lower::Lowerer;

/// A function, or the code of a constant, that may read variables from elsewhere.
#[derive(Default)]
pub struct Routine {
    pub name: String,
    pub params: Vec<Var>,
    pub body: Block,
    pub inlining: Inlining,
    /// The top-level constants that it reads itself.
    pub constants: Vec<usize>,
}

impl Routine {
    fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        self.body.for_each_stmt(&mut |stmt| {
            if let Op::Call(callee, _) = stmt.op {
                callees.push(callee);
            }
        });
        callees
    }
}

/// The variables of one reachable function.
struct Usage {
    function: FunctionId,
    callees: Vec<FunctionId>,
    bound: FxHashSet<Var>,
    literals: BTreeSet<Var>,
}

/// For each function, what it needs from its callers besides its parameters.
type Captures = Vec<BTreeSet<Var>>;

impl Lowerer<'_> {
    pub(in crate::lower) fn link(mut self, mut entries: Vec<Entry>) -> Program {
        for entry in &entries {
            let prologue = self.prologue(entry.function);
            self.routines[entry.function.index()].body.stmts.splice(..0, prologue);
        }
        let mut usages = Vec::new();
        let mut captures: Captures = vec![BTreeSet::new(); self.routines.len()];
        let mut visited = FxHashSet::default();
        for entry in &entries {
            self.survey(entry.function, &mut visited, &mut usages, &mut captures);
        }
        propagate(&usages, &mut captures);

        let ids = usages.iter().enumerate().map(|(id, usage)| (usage.function, FunctionId(id as u32)));
        let ids: FxHashMap<FunctionId, FunctionId> = ids.collect();
        let mut program = Program { origins: self.origins.table(self.sources), ..Program::default() };
        let mut tables: FxHashMap<Var, ConstantId> = FxHashMap::default();
        for usage in &usages {
            let mut routine = std::mem::take(&mut self.routines[usage.function.index()]);
            routine.params.extend(&captures[usage.function.index()]);
            let literals = usage.literals.iter().map(|&var| {
                let table = tables.entry(var).or_insert_with(|| program.add_constant(self.code.literals[&var].clone()));
                Stmt { results: vec![var], op: Op::Constant(*table) }
            });
            routine.body.stmts.splice(..0, literals);
            complete_calls(&mut routine.body, &captures, &ids);
            program.add_function(close(routine, &self.code.builder.vars));
        }
        entries.iter_mut().for_each(|entry| entry.function = ids[&entry.function]);
        Program { entries, ..program }
    }

    /// The code of the constants that an entry point can reach, each after those that it reads.
    fn prologue(&self, entry: FunctionId) -> Vec<Stmt> {
        let mut functions = FxHashSet::default();
        let mut constants = std::collections::BTreeMap::new();
        let mut pending = vec![&self.routines[entry.index()]];
        while let Some(routine) = pending.pop() {
            let callees = routine.callees().into_iter().filter(|&callee| functions.insert(callee));
            pending.extend(callees.map(|callee| &self.routines[callee.index()]));
            for (code, order) in routine.constants.iter().filter_map(|&index| self.constants[index].lowered.as_ref()) {
                if constants.insert(order, code).is_none() {
                    pending.push(code);
                }
            }
        }
        constants.values().flat_map(|code| code.body.stmts.iter().cloned()).collect()
    }

    /// Adds the usages of `function` and of all that it calls, callees first.
    fn survey(
        &self,
        function: FunctionId,
        visited: &mut FxHashSet<FunctionId>,
        usages: &mut Vec<Usage>,
        captures: &mut Captures,
    ) {
        if !visited.insert(function) {
            return;
        }
        let routine = &self.routines[function.index()];
        let callees = routine.callees();
        callees.iter().for_each(|&callee| self.survey(callee, visited, usages, captures));
        let mut bound: FxHashSet<Var> = routine.params.iter().copied().collect();
        routine.body.for_each_bound(&mut |var| _ = bound.insert(var));
        let mut literals = BTreeSet::new();
        routine.body.for_each_use(&mut |var| {
            if self.code.literals.contains_key(&var) {
                literals.insert(var);
            } else if !bound.contains(&var) {
                captures[function.index()].insert(var);
            }
        });
        usages.push(Usage { function, callees, bound, literals });
    }
}

/// Makes each function capture what its callees do. Only recursion takes more than one round.
fn propagate(usages: &[Usage], captures: &mut Captures) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for usage in usages {
            let needed = usage.callees.iter().flat_map(|callee| &captures[callee.index()]);
            let needed: Vec<Var> = needed.copied().filter(|var| !usage.bound.contains(var)).collect();
            for var in needed {
                changed |= captures[usage.function.index()].insert(var);
            }
        }
    }
}

/// Gives each call its callee's final id and its captures.
fn complete_calls(block: &mut Block, captures: &Captures, ids: &FxHashMap<FunctionId, FunctionId>) {
    for stmt in &mut block.stmts {
        if let Op::Call(callee, args) = &mut stmt.op {
            args.extend(captures[callee.index()].iter().map(|&var| Operand::from(var)));
            *callee = ids[callee];
        }
        stmt.op.blocks_mut().into_iter().for_each(|inner| complete_calls(inner, captures, ids));
    }
}

/// The routine as a function with variables of its own.
fn close(Routine { name, params, body, inlining, .. }: Routine, all_vars: &Vars) -> Function {
    let mut vars = Vars::default();
    let raido_ir::Lambda { params, body } =
        Renamer::between(all_vars, &mut vars).lambda(&raido_ir::Lambda { params, body });
    Function { name, vars, params, body, inlining }
}
