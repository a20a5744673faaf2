//! Drops the functions and constants that no entry point reaches.

use raido_ir::{Block, ConstantId, FunctionId, Op, Program};

use crate::analysis::calls::CallGraph;

pub fn prune(program: &mut Program) {
    let functions: Vec<bool> = CallGraph::of(program).references.iter().map(|&count| count > 0).collect();
    let function_ids = compact(&mut program.functions, &functions);
    let mut constants = vec![false; program.constants.len()];
    for function in &program.functions {
        function.body.for_each_stmt(&mut |stmt| {
            if let Op::Constant(id) = stmt.op {
                constants[id.index()] = true;
            }
        });
    }
    let constant_ids = compact(&mut program.constants, &constants);
    program.entries.iter_mut().for_each(|entry| entry.function = FunctionId(function_ids[entry.function.index()]));
    program.functions.iter_mut().for_each(|function| renumber(&mut function.body, &function_ids, &constant_ids));
}

/// Keeps the items that are `used`, and gives the new position of each.
fn compact<T>(items: &mut Vec<T>, used: &[bool]) -> Vec<u32> {
    let mut flags = used.iter();
    items.retain(|_| flags.next() == Some(&true));
    used.iter().scan(0, |next, &used| Some(std::mem::replace(next, *next + u32::from(used)))).collect()
}

fn renumber(block: &mut Block, functions: &[u32], constants: &[u32]) {
    for stmt in &mut block.stmts {
        match &mut stmt.op {
            Op::Call(id, _) => *id = FunctionId(functions[id.index()]),
            Op::Constant(id) => *id = ConstantId(constants[id.index()]),
            op => op.blocks_mut().into_iter().for_each(|block| renumber(block, functions, constants)),
        }
    }
}
