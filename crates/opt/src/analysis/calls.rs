//! The call graph, and what callers need to know of each function.

use raido_ir::{Block, Function, FunctionId, Op, Program, Scalar, Tensor};

use super::updates::Updates;

/// An extent of a function's result, in terms of its arguments.
#[derive(Clone, Copy)]
pub enum Extent {
    Constant(Scalar),
    Param(usize),
    /// One axis of a parameter.
    Axis(usize, usize),
}

/// The extents that are known of each result. It may be empty.
pub type ResultShapes = Vec<Vec<Option<Extent>>>;

#[derive(Clone)]
pub struct Summary {
    pub has_effects: bool,
    /// Whether it may use memory or call C, so that its calls have to keep their number and their order.
    pub is_foreign: bool,
    updated_params: Vec<bool>,
    pub shapes: ResultShapes,
}

impl Summary {
    pub fn updates(&self, param: usize) -> bool {
        self.updated_params.get(param).is_none_or(|&updated| updated)
    }
}

/// What a pass over one function knows of the rest of the program.
pub struct Context<'a> {
    pub constants: &'a [Tensor],
    /// Whether the program has derivatives that are yet to be taken.
    pub before_differentiation: bool,
    /// Whether fusion has ended, so that no loop has to be kept for its sake.
    pub is_fused: bool,
    /// Assumes the worst of a function until it is summarised.
    summaries: Vec<Summary>,
}

impl<'a> Context<'a> {
    pub fn new(functions: &[Function], constants: &'a [Tensor]) -> Self {
        let anywhere = |wanted: fn(&Op) -> bool| functions.iter().any(|function| function.body.contains(wanted));
        let is_foreign = anywhere(Op::is_ordered);
        let unknown = Summary { has_effects: true, is_foreign, updated_params: Vec::new(), shapes: Vec::new() };
        let before_differentiation = anywhere(|op| matches!(op, Op::Derivative(_)));
        Self { constants, before_differentiation, is_fused: false, summaries: vec![unknown; functions.len()] }
    }

    pub fn after_fusion(&self) -> Self {
        Self { is_fused: true, summaries: self.summaries.clone(), ..*self }
    }

    pub fn summary(&self, function: FunctionId) -> &Summary {
        &self.summaries[function.index()]
    }

    pub fn summarise(&mut self, id: FunctionId, function: &Function, shapes: ResultShapes) {
        let updates = Updates::of(function, self);
        self.summaries[id.index()] = Summary {
            has_effects: self.block_has_effects(&function.body),
            is_foreign: function.body.stmts.iter().any(|stmt| self.is_foreign(&stmt.op)),
            updated_params: function.params.iter().map(|&param| updates.is_updated(param)).collect(),
            shapes,
        };
    }

    pub fn has_effects(&self, op: &Op) -> bool {
        op.has_effects(&|callee| self.summary(callee).has_effects)
    }

    pub fn block_has_effects(&self, block: &Block) -> bool {
        block.stmts.iter().any(|stmt| self.has_effects(&stmt.op))
    }

    /// Whether the statements after `op` may rely on its having run, other than for its results.
    ///
    /// Nothing relies on the checks within a parallel loop, which are about its own iterations.
    pub fn is_guard(&self, op: &Op) -> bool {
        match op {
            Op::Emit { .. } => false,
            Op::Par(_) => self.is_foreign(op),
            _ => self.has_effects(op),
        }
    }

    /// Whether `op` may use memory or call C.
    pub fn is_foreign(&self, op: &Op) -> bool {
        op.contains(|op| match op {
            Op::Call(callee, _) => self.summary(*callee).is_foreign,
            _ => op.is_ordered(),
        })
    }
}

/// The function of each call in `block`.
fn callees(block: &Block) -> Vec<FunctionId> {
    let mut callees = Vec::new();
    block.for_each_stmt(&mut |stmt| {
        if let Op::Call(callee, _) = stmt.op {
            callees.push(callee);
        }
    });
    callees
}

/// The functions that the entry points reach.
pub struct CallGraph {
    /// Each function comes after those that it calls, recursion aside.
    pub callees_first: Vec<FunctionId>,
    /// How many calls and entry points name each function.
    pub references: Vec<usize>,
    /// Every cycle of calls has one of these functions.
    pub is_recursive: Vec<bool>,
}

impl CallGraph {
    pub fn of(program: &Program) -> Self {
        let count = program.functions.len();
        let mut graph =
            Self { callees_first: Vec::new(), references: vec![0; count], is_recursive: vec![false; count] };
        let mut is_done = vec![false; count];
        let entries: Vec<FunctionId> = program.entries.iter().map(|entry| entry.function).collect();
        let mut path = vec![(None, entries.into_iter())];
        while let Some((caller, pending)) = path.last_mut() {
            let Some(callee) = pending.next() else {
                graph.callees_first.extend(caller.inspect(|caller: &FunctionId| is_done[caller.index()] = true));
                path.pop();
                continue;
            };
            graph.references[callee.index()] += 1;
            if graph.references[callee.index()] == 1 {
                path.push((Some(callee), callees(&program[callee].body).into_iter()));
            } else if !is_done[callee.index()] {
                graph.is_recursive[callee.index()] = true;
            }
        }
        graph
    }
}

/// Runs `pass` on each function that is in use, after those that it calls.
pub fn transform_functions(program: &mut Program, pass: impl Fn(&mut Function, &Context) -> ResultShapes) {
    let order = CallGraph::of(program).callees_first;
    let mut context = Context::new(&program.functions, &program.constants);
    for id in order {
        let function = &mut program.functions[id.index()];
        let shapes = pass(function, &context);
        context.summarise(id, function, shapes);
    }
}
