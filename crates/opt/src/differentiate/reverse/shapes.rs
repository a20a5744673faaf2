//! Names the extents of every array by scalars.
//!
//! Backward code often needs only the shape of a forward array. Asking the array would keep it
//! alive, and have it recomputed or taped. After this pass a `Dim` stands only where an extent first
//! becomes known, and equal extents mostly have one name.

use raido_ir::{Block, Builder, Lambda, Loop, Op, Operand, Sink, Stmt, Var, Window};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::differentiate::build::extents;
use crate::differentiate::expr::e;

#[derive(Default)]
pub struct Shapes {
    extents: FxHashMap<Var, Vec<Operand>>,
    /// Extents that have turned out to be known by another name.
    synonyms: FxHashMap<Var, Operand>,
    views: FxHashMap<Var, (Var, Window)>,
    /// How many `Par`s enclose the definition of each array.
    depths: FxHashMap<Var, usize>,
}

impl Shapes {
    pub fn resolve(b: &mut Builder, function: Lambda) -> (Lambda, Self) {
        let mut shapes = Self::default();
        let mut seen = FxHashSet::default();
        let mut inputs = Vec::new();
        function.body.for_each_bound(&mut |var| _ = seen.insert(var));
        let mut note = |var| inputs.extend(seen.insert(var).then_some(var));
        function.params.iter().copied().for_each(&mut note);
        function.body.for_each_use(&mut note);
        let mut body = shapes.block(b, function.body, &inputs, 0);
        body.map_uses(&mut |var| shapes.name(var.into()));
        body.for_each_stmt(&mut |stmt| {
            if let Op::View(source, window) = &stmt.op {
                shapes.views.insert(stmt.results[0], (*source, window.clone()));
            }
        });
        (Lambda { params: function.params, body }, shapes)
    }

    /// The extents of a forward variable: none for a scalar.
    pub fn of(&self, value: impl Into<Operand>) -> Vec<Operand> {
        value.into().as_var().and_then(|var| self.known(var)).unwrap_or_default()
    }

    pub fn known(&self, array: Var) -> Option<Vec<Operand>> {
        Some(self.extents.get(&array)?.iter().map(|&extent| self.name(extent)).collect())
    }

    pub fn set(&mut self, array: Var, shape: Vec<Operand>) {
        self.extents.insert(array, shape);
    }

    /// Asks the array itself.
    pub fn measure(&mut self, b: &mut Builder, array: Var) {
        self.set(array, b.shape(array));
    }

    pub fn view(&self, array: Var) -> Option<&(Var, Window)> {
        self.views.get(&array)
    }

    /// The array under any number of views.
    pub fn root(&self, mut array: Var) -> Var {
        while let Some(&(source, _)) = self.view(array) {
            array = source;
        }
        array
    }

    pub fn depth(&self, array: Var) -> usize {
        self.depths.get(&array).copied().unwrap_or(0)
    }

    fn name(&self, mut extent: Operand) -> Operand {
        while let Some(&other) = extent.as_var().and_then(|var| self.synonyms.get(&var)) {
            extent = other;
        }
        extent
    }

    fn block(&mut self, b: &mut Builder, block: Block, inputs: &[Var], depth: usize) -> Block {
        b.open();
        for &input in inputs {
            self.measure(b, input);
            self.depths.insert(input, depth);
        }
        block.stmts.into_iter().for_each(|stmt| self.stmt(b, stmt, depth));
        b.close(block.results)
    }

    fn stmt(&mut self, b: &mut Builder, mut stmt: Stmt, depth: usize) {
        if let Op::Dim(array, axis) = stmt.op {
            self.synonyms.insert(stmt.results[0], self.of(array)[axis]);
            return;
        }
        let shapes = self.result_shapes(b, &mut stmt, depth);
        let results = stmt.results.clone();
        b.push_stmt(stmt);
        for (position, result) in results.into_iter().enumerate() {
            let known = |axis: usize| *shapes.get(position)?.get(axis)?;
            let shape =
                (0..b.vars[result].rank).map(|axis| known(axis).unwrap_or_else(|| b.dim(result, axis))).collect();
            self.set(result, shape);
            self.depths.insert(result, depth);
        }
    }

    /// Visits the blocks within a statement, and gives the extents of its results that are known.
    fn result_shapes(&mut self, b: &mut Builder, stmt: &mut Stmt, depth: usize) -> Vec<Vec<Option<Operand>>> {
        let shapes = match &mut stmt.op {
            Op::View(_, window) => vec![extents(&window.axes)],
            Op::Update { array, .. } => vec![self.of(*array)],
            Op::Opaque(value) => vec![self.of(*value)],
            Op::Blank(shape) => vec![shape.clone()],
            Op::Stack(rows) => vec![[vec![Operand::index(rows.len() as i64)], self.of(rows[0])].concat()],
            Op::Flatten(array) => {
                let shape = self.of(*array);
                vec![[&[(e(shape[0]) * shape[1]).build(b)], &shape[2..]].concat()]
            }
            Op::Par(par) => {
                par.body = self.block(b, std::mem::take(&mut par.body), &[], depth + 1);
                let outputs = |sink: &Sink| match sink {
                    Sink::Store { row_shape } => vec![[&[par.extent], &row_shape[..]].concat()],
                    Sink::Reduce(monoid) => monoid.neutral.iter().map(|&neutral| self.of(neutral)).collect(),
                    Sink::Accumulate { targets, .. } => targets.iter().map(|&target| self.of(target)).collect(),
                };
                par.sinks.iter().flat_map(outputs).collect()
            }
            Op::Scan { monoid, .. } => monoid.neutral.iter().map(|&neutral| self.of(neutral)).collect(),
            // Of its results, those that come from outside are known.
            Op::CustomAdjoint { primal, tape, .. } => {
                primal.body.results[*tape..].iter().map(|&result| self.of(result)).collect()
            }
            Op::If { then, otherwise, .. } => {
                for arm in [&mut *then, &mut *otherwise] {
                    *arm = self.block(b, std::mem::take(arm), &[], depth);
                }
                let agreed = |(&first, &second): (&Operand, &Operand)| {
                    self.of(first).into_iter().zip(self.of(second)).map(|(x, y)| (x == y).then_some(x)).collect()
                };
                return then.results.iter().zip(&otherwise.results).map(agreed).collect();
            }
            Op::Loop(repeat) => return self.repeat(b, repeat, depth),
            _ => Vec::new(),
        };
        shapes.into_iter().map(|shape| shape.into_iter().map(Some).collect()).collect()
    }

    /// Assumes that every extent of the parameters stays as it starts, and withdraws that for each
    /// one that an iteration does not give back, until the rest hold by induction.
    fn repeat(&mut self, b: &mut Builder, repeat: &mut Loop, depth: usize) -> Vec<Vec<Option<Operand>>> {
        repeat.body = self.block(b, std::mem::take(&mut repeat.body), &repeat.params, depth);
        let mut steady: FxHashMap<Operand, Operand> = FxHashMap::default();
        let mut next = Vec::new();
        for ((&param, &initial), &result) in repeat.params.iter().zip(&repeat.initial).zip(&repeat.body.results) {
            steady.extend(self.of(param).into_iter().zip(self.of(initial)));
            next.extend(self.of(param).into_iter().zip(self.of(result)));
        }
        let changes = |steady: &FxHashMap<Operand, Operand>, (extent, after): &(Operand, Operand)| {
            steady.get(extent).is_some_and(|start| start != steady.get(after).unwrap_or(after))
        };
        while let Some((extent, _)) = next.iter().find(|step| changes(&steady, step)) {
            steady.remove(extent);
        }
        let start = |&param: &Var| self.of(param).iter().map(|extent| steady.get(extent).copied()).collect();
        let shapes = repeat.params.iter().map(start).collect();
        repeat.body.stmts.retain(|stmt| !stmt.results.iter().any(|&result| steady.contains_key(&result.into())));
        self.synonyms.extend(steady.into_iter().filter_map(|(extent, start)| Some((extent.as_var()?, start))));
        shapes
    }
}
