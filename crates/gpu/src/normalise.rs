//! Rewrites a statement of the IR into the loop form of [`crate::code`].
//!
//! A stored row that is made for that purpose alone is never built: its cells go straight to their places.

use raido_ir::{
    Block, Lambda, Loop, Monoid, Op, Operand, Order, OriginId, Par, Prim, Program, Renamer, ScalarType, Sink, Stmt,
    Type, Var, Window,
};
use rustc_hash::FxHashMap;

use crate::code::{self, Code, Place, Reach, Refusal, Target, VarSet, bound_in, is_cheap, operands, scans, vars_of};

/// The most statements that the calls within one loop may add.
const INLINED: usize = 200_000;

/// A statement in loop form. What a kernel cannot do for itself, or need not, comes first.
pub fn normalise(code: &mut Code, program: &Program, stmt: &Stmt) -> Result<Vec<Stmt>, Refusal> {
    let mut stmts = vec![stmt.clone()];
    inline(code, program, &mut stmts, &mut 0)?;
    let mut stores = FxHashMap::default();
    count_stores(&stmts, &mut stores);
    settle_loads(&mut stmts, &stores, true);
    let mut hoisted = Vec::new();
    let mut inner = bound_in(&stmts);
    hoist(&mut stmts, &mut inner, &mut hoisted);
    let mut normaliser = Normaliser { code, handles: FxHashMap::default(), refusal: None };
    let body = normaliser.block(&Block { stmts, results: Vec::new() }, &[]);
    hoisted.extend(body.stmts);
    normaliser.refusal.map_or(Ok(hoisted), Err)
}

/// The callees are not recursive.
fn inline(code: &mut Code, program: &Program, stmts: &mut Vec<Stmt>, added: &mut usize) -> Result<(), Refusal> {
    for mut stmt in std::mem::take(stmts) {
        let Op::Call(callee, args) = &stmt.op else {
            stmt.op.blocks_mut().into_iter().try_for_each(|block| inline(code, program, &mut block.stmts, added))?;
            stmts.push(stmt);
            continue;
        };
        let function = &program[*callee];
        *added += function.body.size();
        if *added > INLINED {
            return Err("it calls more code than fits in a kernel");
        }
        let mut renamer = Renamer::between(&function.vars, &mut code.vars);
        function.params.iter().zip(args).for_each(|(&param, &arg)| renamer.replace(param, arg));
        let mut body = renamer.block(&function.body);
        inline(code, program, &mut body.stmts, added)?;
        stmts.append(&mut body.stmts);
        let results = stmt.results.iter().zip(body.results);
        stmts.extend(results.map(|(&result, value)| Stmt { results: vec![result], op: Op::Opaque(value) }));
    }
    Ok(())
}

/// Takes out constants, tunables and the extents of outer arrays.
fn hoist(stmts: &mut Vec<Stmt>, inner: &mut VarSet, hoisted: &mut Vec<Stmt>) {
    for mut stmt in std::mem::take(stmts) {
        let leaves = matches!(stmt.op, Op::Constant(_) | Op::Tunable { .. } | Op::Dim(..))
            && stmt.op.free_vars().iter().all(|var| !inner.contains(var));
        if leaves {
            inner.remove(&stmt.results[0]);
            hoisted.push(stmt);
        } else {
            stmt.op.blocks_mut().into_iter().for_each(|block| hoist(&mut block.stmts, inner, hoisted));
            stmts.push(stmt);
        }
    }
}

fn count_stores(stmts: &[Stmt], counts: &mut FxHashMap<Var, usize>) {
    code::for_each_stmt(stmts, &mut |stmt| {
        if let Op::Store { array, .. } = stmt.op {
            *counts.entry(array).or_default() += 1;
        }
    });
}

/// Makes an `Index` of each `Load` that sees no store: there is none, or all follow it in an innermost parallel loop.
///
/// `is_parallel` tells that nothing but parallel loops lies around the statements.
fn settle_loads(stmts: &mut [Stmt], stores: &FxHashMap<Var, usize>, is_parallel: bool) {
    let is_innermost = is_parallel && !stmts.iter().any(|stmt| code::has_loop(&stmt.op));
    let mut later = FxHashMap::default();
    for stmt in stmts.iter_mut().rev() {
        match &mut stmt.op {
            &mut Op::Load(array, index) if stores.get(&array) == later.get(&array) => {
                stmt.op = Op::Index(array, vec![index])
            }
            Op::Par(par) if is_parallel => settle_loads(&mut par.body.stmts, stores, true),
            op => op.blocks_mut().into_iter().for_each(|block| settle_loads(&mut block.stmts, stores, false)),
        }
        if is_innermost {
            count_stores(std::slice::from_ref(stmt), &mut later);
        }
    }
}

struct Normaliser<'a> {
    code: &'a mut Code,
    /// For each handle of the source, those that have replaced it. They take its values in order.
    handles: FxHashMap<Var, Vec<Var>>,
    refusal: Option<Refusal>,
}

impl Normaliser<'_> {
    /// The results that have a place are sent there, and left out.
    fn block(&mut self, block: &Block, places: &[Option<Place>]) -> Block {
        let placed = || block.results.iter().zip(places).filter_map(|(&result, place)| Some((result, place.as_ref()?)));
        let is_array = |var: &Var| self.code.vars[*var].is_array();
        let mut direct: FxHashMap<Var, Place> =
            placed().filter_map(|(result, place)| Some((result.as_var().filter(is_array)?, place.clone()))).collect();
        if !direct.is_empty() {
            let mut once = VarSet::default();
            block.for_each_use(&mut |var| {
                if direct.contains_key(&var) && !once.insert(var) {
                    direct.remove(&var);
                }
            });
        }
        self.code.open();
        let mut sent = VarSet::default();
        for stmt in &block.stmts {
            let can_send = matches!(stmt.op, Op::If { .. } | Op::Stack(_));
            let stored: Vec<bool> = match &stmt.op {
                Op::Par(par) => par.sinks.iter().flat_map(|sink| vec![is_store(sink); sink.outputs()]).collect(),
                _ => vec![can_send; stmt.results.len()],
            };
            let results = stmt.results.iter().zip(stored);
            let places: Vec<_> = results.map(|(result, stored)| direct.remove(result).filter(|_| stored)).collect();
            sent.extend(stmt.results.iter().zip(&places).filter(|(_, place)| place.is_some()).map(|(&var, _)| var));
            self.stmt(stmt, &places);
        }
        for (result, place) in placed().filter(|(result, _)| result.as_var().is_none_or(|var| !sent.contains(&var))) {
            self.code.send(place, result);
        }
        self.code.close(unplaced(&block.results, places))
    }

    fn stmt(&mut self, stmt: &Stmt, places: &[Option<Place>]) {
        match &stmt.op {
            Op::Par(par) => self.par(par, &stmt.results, places),
            Op::If { condition, then, otherwise } => {
                let (then, otherwise) = (self.block(then, places), self.block(otherwise, places));
                let op = Op::If { condition: *condition, then, otherwise };
                self.code.push_stmt(Stmt { results: unplaced(&stmt.results, places), op });
            }
            Op::Loop(repeat) => {
                let op = Op::Loop(Loop { body: self.block(&repeat.body, &[]), ..repeat.clone() });
                self.code.push_stmt(Stmt { results: stmt.results.clone(), op });
            }
            Op::Stack(rows) => {
                let place = places[0].clone().unwrap_or_else(|| {
                    let shape = [vec![Operand::index(rows.len() as i64)], self.code.shape(rows[0])].concat();
                    self.blank(stmt.results[0], shape)
                });
                (0i64..).zip(rows).for_each(|(at, &row)| self.code.send(&place.at(at), row));
            }
            Op::Update { array, window, value } => self.update(stmt.results[0], *array, window, *value),
            Op::Emit { handle, indices, values } => {
                let mut values = values.iter().copied();
                for handle in self.handles[handle].clone() {
                    let indices = indices.clone();
                    let count = self.code.targets[handle].arrays.len();
                    match values.by_ref().take(count).collect::<Vec<_>>() {
                        values if count > 1 => _ = self.code.push(Op::Emit { handle, indices, values }, &[]),
                        values => self.code.send(&Place { handle, indices }, values[0]),
                    }
                }
            }
            Op::Scan { monoid, values } => {
                let (monoid, values, results) = self.widened(monoid, values, &stmt.results);
                self.code.push_stmt(Stmt { results: results.clone(), op: Op::Scan { monoid, values } });
                self.narrow(&results, &stmt.results);
            }
            Op::Opaque(Operand::Var(array)) if self.code.vars[*array].is_array() => {
                let window = self.code.row_window(*array, &[]);
                self.code.define(stmt.results[0], Op::View(*array, window));
            }
            Op::Opaque(value) => self.code.define(stmt.results[0], copy(self.code.type_of(*value).elem, *value)),
            Op::Scratch(cells) => self.code.define(stmt.results[0], Op::Blank(vec![*cells])),
            Op::Store { array, index, value } => {
                let handle = self.code.handle(Target { arrays: vec![*array], combine: None, reach: Reach::Memory });
                self.code.send(&Place { handle, indices: vec![*index] }, *value);
            }
            Op::Tunable { .. } => self.refusal = Some("it reads a tunable whose default varies"),
            Op::CallC { .. } => self.refusal = Some("it calls a C function"),
            _ => self.code.push_stmt(stmt.clone()),
        }
    }

    fn blank(&mut self, array: Var, shape: Vec<Operand>) -> Place {
        self.code.define(array, Op::Blank(shape));
        self.code.place(array)
    }

    fn update(&mut self, result: Var, array: Var, window: &Window, value: Operand) {
        self.code.define(result, Op::Opaque(array.into()));
        let shape: Vec<Operand> = window.axes.iter().map(|axis| axis.extent).collect();
        self.code.each_cell(&shape, &mut |code, index| {
            let position = code.through(window, index);
            let cell = code.cell(value, index);
            code.store(result, &position, cell);
        });
    }

    fn par(&mut self, par: &Par, results: &[Var], places: &[Option<Place>]) {
        let (mut inner, mut places) = (Vec::new(), places.iter());
        for (sink, _, outputs) in par.wiring(results) {
            let place = places.by_ref().take(outputs.len()).last().cloned().flatten();
            match sink {
                Sink::Store { row_shape } => {
                    let place =
                        place.unwrap_or_else(|| self.blank(outputs[0], [&[par.extent], &row_shape[..]].concat()));
                    inner.push(Some(place.at(par.index)));
                }
                Sink::Reduce(_) => inner.extend(outputs.iter().map(|_| None)),
                Sink::Accumulate { handle, targets, combine } => self.accumulate(*handle, targets, combine, outputs),
            }
        }
        let folds: Vec<_> = par.wiring(results).filter(|(sink, ..)| matches!(sink, Sink::Reduce(_))).collect();
        let folds: Vec<_> =
            folds.iter().filter_map(|&(sink, values, outputs)| Some((sink.monoid()?, values, outputs))).collect();
        if !is_regroupable(self.code, par) {
            return self.serial(par, &folds, &inner);
        }
        let mut body = self.block(&par.body, &inner);
        let (mut kept, mut wide) = (Vec::new(), Vec::new());
        self.code.open();
        for &(monoid, values, outputs) in &folds {
            let (monoid, values, results) = self.widened(monoid, values, outputs);
            kept.push((monoid, values));
            wide.extend(results);
        }
        body.stmts.extend(self.code.close(Vec::new()).stmts);
        self.code.push_stmt(code::par(par.index, par.extent, body.stmts, kept, wide.clone()));
        self.narrow(&wide, &folds.iter().flat_map(|fold| fold.2.to_vec()).collect::<Vec<_>>());
    }

    fn accumulate(&mut self, handle: Var, targets: &[Var], combine: &Option<Monoid>, outputs: &[Var]) {
        outputs.iter().zip(targets).for_each(|(&own, &target)| self.code.define(own, Op::Opaque(target.into())));
        let parts = match combine {
            None => outputs.iter().map(|&array| (vec![array], None)).collect(),
            Some(monoid) => match components(self.code, monoid) {
                Some(parts) => outputs.iter().zip(parts).map(|(&array, part)| (vec![array], Some(part))).collect(),
                None => vec![(outputs.to_vec(), Some(monoid.clone()))],
            },
        };
        if combine.as_ref().is_some_and(|monoid| !is_on_scalars(self.code, monoid)) {
            self.refusal = Some("a histogram's operator works on arrays");
        }
        let handles = parts.into_iter().map(|(arrays, combine)| Target { arrays, combine, reach: Reach::Tested });
        let handles = handles.map(|target| self.code.handle(target)).collect();
        self.handles.insert(handle, handles);
    }

    /// A sequential loop, which carries the state of each reduction and scan.
    fn serial(&mut self, par: &Par, folds: &[(&Monoid, &[Operand], &[Var])], places: &[Option<Place>]) {
        let monoids = folds.iter().map(|fold| fold.0).chain(scans(&par.body.stmts).map(|scan| scan.0));
        let initial: Vec<Operand> = monoids.flat_map(|monoid| monoid.neutral.clone()).collect();
        let params: Vec<Var> = initial.iter().map(|&value| self.code.fresh_like(value)).collect();
        let mut results: Vec<Var> = folds.iter().flat_map(|fold| fold.2.to_vec()).collect();
        let mut totals = params[..results.len()].iter();
        let mut running = params[results.len()..].iter();
        let combine = |code: &mut Code, monoid: &Monoid, states: &mut std::slice::Iter<Var>, values: &[Operand]| {
            let state = states.take(values.len()).map(|&var| var.into());
            code.inline(&monoid.op, &state.chain(values.iter().copied()).collect::<Vec<_>>())
        };
        self.code.open();
        let mut scanned = Vec::new();
        for stmt in &par.body.stmts {
            let Op::Scan { monoid, values } = &stmt.op else {
                self.code.push_stmt(stmt.clone());
                continue;
            };
            let next = combine(self.code, monoid, &mut running, values);
            stmt.results.iter().zip(&next).for_each(|(&result, &value)| self.code.define(result, Op::Opaque(value)));
            scanned.extend(next);
        }
        let stored = par.body.results.iter().zip(places).filter(|(_, place)| place.is_some());
        let (mut outputs, places): (Vec<Operand>, Vec<_>) =
            stored.map(|(&value, place)| (value, place.clone())).unzip();
        for &(monoid, values, _) in folds {
            outputs.extend(combine(self.code, monoid, &mut totals, values));
        }
        outputs.extend(scanned);
        let body = self.code.close(outputs);
        let body = self.block(&body, &places);
        for &param in &params[results.len()..] {
            results.push(self.code.fresh_like(param));
        }
        let kind = raido_ir::LoopKind::For { index: par.index, bound: par.extent };
        self.code.push_stmt(Stmt { results, op: Op::Loop(Loop { params, initial, kind, body, origin: OriginId(0) }) });
    }

    /// The same reduction or scan, but in `f32` if it adds 16-bit floats.
    fn widened(&mut self, monoid: &Monoid, values: &[Operand], results: &[Var]) -> (Monoid, Vec<Operand>, Vec<Var>) {
        let single = Type::scalar(ScalarType::F32);
        if let ([Operand::Const(neutral)], Some(Prim::Add)) = (&monoid.neutral[..], sole_prim(monoid))
            && matches!(neutral.ty(), ScalarType::F16 | ScalarType::BF16)
        {
            let widen = Prim::Convert(ScalarType::F32);
            let op = self.code.lambda(&[single; 2], |code, params| vec![code.prim(Prim::Add, &operands(params))]);
            let neutral = vec![Operand::Const(raido_ir::apply::apply(widen, &[*neutral]))];
            let values = vec![self.code.prim(widen, values)];
            return (Monoid { op, neutral, order: monoid.order }, values, vec![self.code.fresh(single)]);
        }
        (monoid.clone(), values.to_vec(), results.to_vec())
    }

    fn narrow(&mut self, wide: &[Var], results: &[Var]) {
        for (&wide, &result) in wide.iter().zip(results).filter(|(wide, result)| wide != result) {
            let elem = self.code.vars[result].elem;
            self.code.define(result, copy(elem, wide.into()));
        }
    }
}

/// Gives a scalar another name.
pub fn copy(elem: ScalarType, value: Operand) -> Op {
    Op::Prim(Prim::Convert(elem), vec![value])
}

fn is_store(sink: &Sink) -> bool {
    matches!(sink, Sink::Store { .. })
}

fn unplaced<T: Copy>(values: &[T], places: &[Option<Place>]) -> Vec<T> {
    let is_placed = |at: usize| places.get(at).is_some_and(Option::is_some);
    (0..values.len()).filter(|&at| !is_placed(at)).map(|at| values[at]).collect()
}

/// Whether threads can share the reductions and scans of a loop.
pub fn is_regroupable(code: &Code, par: &Par) -> bool {
    let reduced = par.sinks.iter().filter(|sink| matches!(sink, Sink::Reduce(_))).filter_map(Sink::monoid);
    let mut monoids = reduced.chain(scans(&par.body.stmts).map(|scan| scan.0));
    monoids.all(|monoid| monoid.order != Order::Serial && is_on_scalars(code, monoid))
}

/// Whether an operator neither takes nor makes arrays, so that it is in loop form already.
fn is_on_scalars(code: &Code, monoid: &Monoid) -> bool {
    let mut is_plain = monoid.neutral.iter().all(|&value| !code.type_of(value).is_array());
    monoid.op.body.for_each_stmt(&mut |stmt| {
        is_plain &= match stmt.op {
            Op::If { .. } | Op::Loop(_) | Op::Opaque(_) => stmt.results.iter().all(|&var| !code.vars[var].is_array()),
            _ => is_cheap(&stmt.op),
        }
    });
    is_plain
}

/// The scalar operation that is the whole of an operator.
pub fn sole_prim(monoid: &Monoid) -> Option<Prim> {
    let Lambda { params, body } = &monoid.op;
    let [Stmt { results, op: Op::Prim(prim, args) }] = &body.stmts[..] else { return None };
    let takes_both = params.len() == 2 && args.len() == 2 && params.iter().all(|&param| args.contains(&param.into()));
    (takes_both && body.results == operands(results)).then_some(*prim)
}

/// An operator on tuples as one for each component, if none looks at another.
fn components(code: &Code, monoid: &Monoid) -> Option<Vec<Monoid>> {
    let Lambda { params, body } = &monoid.op;
    let component = |(at, &result): (usize, &Operand)| {
        let own = vec![params[at], params[body.results.len() + at]];
        let stmts = code.targets.slice(&body.stmts, result.as_var().into_iter().collect(), code::has_check);
        let mut used = code.targets.uses(&stmts);
        used.extend(vars_of(&[result]));
        let is_alone = params.iter().all(|param| own.contains(param) || !used.contains(param));
        let op = Lambda { params: own, body: Block { stmts, results: vec![result] } };
        is_alone.then(|| Monoid { op, neutral: vec![monoid.neutral[at]], order: monoid.order })
    };
    body.results.iter().enumerate().map(component).collect()
}
