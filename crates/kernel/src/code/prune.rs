//! Removes what was built in case it would be needed.

use raido_ir::{Block, Op, Var};
use rustc_hash::FxHashSet;

/// Drops the computations, loads and results of branches that nothing uses.
pub(crate) fn drop_unused(block: &mut Block) {
    sweep(block, &mut FxHashSet::default());
}

fn sweep(block: &mut Block, used: &mut FxHashSet<Var>) {
    used.extend(block.results.iter().filter_map(|result| result.as_var()));
    block.stmts.reverse();
    block.stmts.retain_mut(|stmt| {
        if let Op::If { then, otherwise, .. } = &mut stmt.op {
            for arm in [then, otherwise] {
                let mut results = stmt.results.iter();
                arm.results.retain(|_| results.next().is_some_and(|result| used.contains(result)));
            }
            stmt.results.retain(|result| used.contains(result));
        }
        stmt.op.blocks_mut().into_iter().for_each(|inner| sweep(inner, used));
        let is_idle = match &stmt.op {
            Op::Prim(..) | Op::Index(..) | Op::Load(..) | Op::Dim(..) | Op::View(..) | Op::Scratch(_) => true,
            Op::If { then, otherwise, .. } => then.stmts.is_empty() && otherwise.stmts.is_empty(),
            _ => false,
        };
        let stays = !is_idle || stmt.results.iter().any(|result| used.contains(result));
        if stays {
            stmt.op.for_each_direct_use(&mut |var| _ = used.insert(var));
        }
        stays
    });
    block.stmts.reverse();
}

/// Drops the stores to local arrays whose every read was answered from what had been stored.
pub(super) fn drop_unread_scratch(body: &mut Block) {
    drop_unused(body);
    let mut unread = FxHashSet::default();
    body.for_each_stmt(&mut |stmt| match &stmt.op {
        Op::Scratch(_) => _ = unread.insert(stmt.results[0]),
        Op::Store { .. } => {}
        op => op.for_each_direct_use(&mut |var| _ = unread.remove(&var)),
    });
    drop_stores(body, &unread);
}

fn drop_stores(block: &mut Block, arrays: &FxHashSet<Var>) {
    block.stmts.retain(|stmt| !matches!(&stmt.op, Op::Store { array, .. } if arrays.contains(array)));
    block.stmts.iter_mut().flat_map(|stmt| stmt.op.blocks_mut()).for_each(|inner| drop_stores(inner, arrays));
}
