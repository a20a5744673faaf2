//! Assignment: follows a view down to its stored cell, and writes there.

use raido_ir::{Block, Op, Operand, Prim, ScalarType, Sink, Type, Var};

use super::code::{componentwise, nest, part_positions};
use super::{Cell, Code, Emit, Lookup, ORIGIN, Point, Signature, Space};
use crate::plan::key::Action;
use crate::{DType, Operation};

/// What one iteration puts in the stored cell, as far as the views that have been followed decide it.
#[derive(Clone, Copy)]
struct Write {
    /// The real and imaginary parts, where they are written.
    parts: [Option<Operand>; 2],
    mask: Mask,
    /// Whether there is a cell to write, as there is not beyond a border or under a masked index.
    condition: Option<Operand>,
}

#[derive(Clone, Copy)]
enum Mask {
    Untouched,
    /// Cleared, if the root has a mask at all.
    Clear,
    Set(Operand),
}

/// One scalar that is written: to the values (0) or to the mask (1).
struct Store {
    target: usize,
    position: Operand,
    value: Operand,
}

pub(super) fn assign(code: &mut Code, space: Space, in_order: bool, params: &mut Vec<Var>) -> (Signature, Vec<Var>) {
    code.open();
    let (sample, _) = stores(code, space, space.extents);
    code.close(Vec::new());
    let [writes_values, writes_mask] = [0, 1].map(|target| sample.iter().any(|store| store.target == target));
    let types = [writes_values.then(|| space.lowering.roots[0].dtype.part()), writes_mask.then_some(ScalarType::Bool)];
    let targets: Vec<Var> = types.into_iter().flatten().map(|elem| code.fresh(Type::array(elem, 1))).collect();
    params.extend(&targets);
    let writer = Writer { space, first_target: usize::from(!writes_values) };
    let updated = if space.extents.is_empty() || in_order && !space.lowering.is_for_device {
        writer.in_order(code, &mut Vec::new(), &targets)
    } else {
        // A GPU has no loops that keep an order, but every order of writing one constant has the same result.
        let is_constant = matches!(space.lowering.key.step(space.cells[1]).action, Action::Constant { .. });
        let contested = targets.first().filter(|_| in_order && !is_constant);
        let winners = contested.map(|&target| writer.winners(code, target));
        writer.in_parallel(code, &targets, winners)
    };
    (Signature { writes_values, writes_mask, results: Vec::new() }, updated)
}

struct Writer<'a> {
    space: Space<'a>,
    /// The number that a store has for the first of the arrays that are written.
    first_target: usize,
}

impl Writer<'_> {
    /// With `winners`, only the iteration that they name writes a cell.
    fn in_parallel(&self, code: &mut Code, targets: &[Var], winners: Option<Var>) -> Vec<Var> {
        let handles: Vec<Var> = targets.iter().map(|&target| code.fresh(code.vars[target])).collect();
        let sink = |(&handle, &target)| Sink::Accumulate { handle, targets: vec![target], combine: None };
        nest(code, self.space.extents, Vec::new(), handles.iter().zip(targets).map(sink).collect(), &|code, index| {
            let (stores, mut condition) = stores(code, self.space, index);
            if let Some(winners) = winners {
                let place = chosen(code, condition, stores[0].position, 0);
                let (winner, own) = (code.index(winners, &[place]), code.ravel(index, self.space.extents));
                let wins = code.prim(Prim::Eq, &[winner.into(), own]);
                condition = Some(condition.map_or(wins, |condition| code.prim(Prim::And, &[condition, wins])));
            }
            for Store { target, position, value } in stores {
                send(code, handles[target - self.first_target], condition, position, value);
            }
        })
    }

    /// For each cell of the first target that is written, the last iteration that writes it. The others are never set,
    /// so that the work does not grow with the target.
    fn winners(&self, code: &mut Code, target: Var) -> Var {
        let (length, table) = (code.dim(target, 0), Type::array(ScalarType::I64, 1));
        let length = code.prim(Prim::Max, &[length, Operand::index(1)]);
        let latest = componentwise(code, Prim::Max, vec![Operand::index(-1)]);
        let blank = code.push_one(Op::Blank(vec![length]), table);
        [None, Some(latest)].into_iter().fold(blank, |winners, combine| {
            let (handle, clears) = (code.fresh(table), combine.is_none());
            let sink = Sink::Accumulate { handle, targets: vec![winners], combine };
            nest(code, self.space.extents, Vec::new(), vec![sink], &|code, index| {
                let (stores, condition) = stores(code, self.space, index);
                let number = if clears { Operand::index(-1) } else { code.ravel(index, self.space.extents) };
                send(code, handle, condition, stores[0].position, number);
            })[0]
        })
    }

    /// Sequential loops, so that the later of two values for one cell stays.
    fn in_order(&self, code: &mut Code, index: &mut Vec<Operand>, targets: &[Var]) -> Vec<Var> {
        let operands = |arrays: &[Var]| arrays.iter().map(|&array| Operand::Var(array)).collect::<Vec<_>>();
        if let Some(&extent) = self.space.extents.get(index.len()) {
            return code.for_loop(extent, operands(targets), ORIGIN, |code, next, targets| {
                index.push(next.into());
                operands(&self.in_order(code, index, targets))
            });
        }
        let (stores, condition) = stores(code, self.space, index);
        let update = |code: &mut Code| {
            let mut updated = targets.to_vec();
            for Store { target, position, value } in stores {
                let array = &mut updated[target - self.first_target];
                *array = code.update(*array, &[position], value);
            }
            updated
        };
        let Some(condition) = condition else { return update(code) };
        let then = code.block(|code| operands(&update(code)));
        code.branch(condition, then, Block { stmts: Vec::new(), results: operands(targets) })
    }
}

fn chosen(code: &mut Code, condition: Option<Operand>, position: Operand, otherwise: i64) -> Operand {
    condition.map_or(position, |condition| code.prim(Prim::Select, &[condition, position, Operand::index(otherwise)]))
}

fn send(code: &mut Code, handle: Var, condition: Option<Operand>, position: Operand, value: Operand) {
    // An index that is out of bounds sends nothing.
    let indices = vec![chosen(code, condition, position, -1)];
    code.push(Op::Emit { handle, indices, values: vec![value] }, &[]);
}

/// What is written for one index, and the condition for writing it.
fn stores(code: &mut Code, space: Space, index: &[Operand]) -> (Vec<Store>, Option<Operand>) {
    let mut point = space.at(index);
    let value = point.cell(code, space.cells[1]);
    let write =
        Write { parts: [Some(value.re), value.im], mask: value.masked.map_or(Mask::Clear, Mask::Set), condition: None };
    let (position, write) = follow(code, &mut point, space.cells[0], write);
    let root = space.lowering.roots[0];
    let parts = part_positions(code, root.dtype, position).into_iter().zip(write.parts);
    let mut stores: Vec<_> =
        parts.filter_map(|(position, value)| Some(Store { target: 0, position, value: value? })).collect();
    match write.mask {
        Mask::Set(value) => stores.push(Store { target: 1, position, value }),
        Mask::Clear if root.mask.is_some() => stores.push(Store { target: 1, position, value: false.into() }),
        _ => {}
    }
    (stores, write.condition)
}

/// The position in the root that a view's cell stands for, and what writing that cell writes there.
fn follow(code: &mut Code, point: &mut Point, id: u32, mut write: Write) -> (Operand, Write) {
    let key = point.lowering.key;
    match key.step(id).action {
        Action::Load { access, .. } => (point.position(code, id, access), write),
        Action::Map(operation) => {
            let source = key.operands(id)[0];
            let write = through(code, operation, [key.step(id).dtype, key.step(source).dtype], write);
            follow(code, point, source, write)
        }
        _ => {
            let Lookup { source, index, masked, border } = point.lookup(code, id);
            write.condition = match (code.present(masked, write.condition), border) {
                (Some(others), Some((inside, _))) => Some(code.prim(Prim::And, &[others, inside])),
                (others, border) => others.or(border.map(|(inside, _)| inside)),
            };
            follow(code, &mut source.at(&index), source.cells[0], write)
        }
    }
}

/// What a write to a converting view of type `outer` is to its source, of type `inner`.
fn through(code: &mut Code, operation: Operation, [outer, inner]: [DType; 2], write: Write) -> Write {
    match (operation, write.parts) {
        (Operation::Values, _) => Write { mask: Mask::Untouched, ..write },
        (Operation::Imag, [part, _]) => Write { parts: [None, part], ..write },
        (Operation::Mask, [value, _]) => {
            let unknown = if let Mask::Set(masked) = write.mask { Some(masked) } else { None };
            Write { parts: [None; 2], mask: code.either(value, unknown).map_or(Mask::Untouched, Mask::Set), ..write }
        }
        (Operation::Cast(_), [Some(re), im]) if im.is_some() == outer.is_complex() => {
            let cell = code.cast(Cell { dtype: outer, re, im, masked: None }, inner);
            Write { parts: [Some(cell.re), cell.im], ..write }
        }
        (Operation::Cast(_), [re, im]) => {
            let parts = [re, im.filter(|_| inner.is_complex())];
            Write { parts: parts.map(|part| Some(code.convert(part?, inner.part()))), ..write }
        }
        _ => write,
    }
}
