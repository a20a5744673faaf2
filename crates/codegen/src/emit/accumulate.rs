//! Emits: the writes of scatters and histograms.

use raido_ir::{Monoid, Op, Operand, Prim, ScalarType, Sink, Stmt, Var};

use super::Emitter;
use super::value::{Accumulator, Array, Cell, Value};
use crate::analysis::filter::Filter;
use crate::c::{Atom, CType, Width, join};

impl Emitter<'_, '_> {
    pub(super) fn accumulator(&self, handle: Var) -> Accumulator {
        let Value::Handle(accumulator) = self.value(handle) else { unreachable!("a handle was expected") };
        accumulator
    }

    pub(super) fn emit(&mut self, handle: Var, indices: &[Operand], values: &[Operand]) {
        let (accumulator, values) = (self.accumulator(handle), self.values(values));
        if let Some(filter) = self.region.as_ref().and_then(|region| region.variance.filter(indices)) {
            return self.emit_filtered(&accumulator, filter, &values);
        }
        let may_skip = indices.iter().any(|&index| self.scope.facts.is_chosen_place(index));
        let replaces_cells =
            accumulator.combine.is_none() && values.iter().all(|value| matches!(value, Value::Cell(_)));
        let indices: Vec<Cell> = indices.iter().map(|&index| self.cell(index)).collect();
        let masks_row = self.active().is_some() && self.module.options.target.has_mask_registers() && is_row(&indices);
        match &self.region {
            Some(region) if region.variance.is_shared(handle) && may_skip && replaces_cells && masks_row => {
                self.emit_row_without_branch(&accumulator, &indices, &values);
            }
            Some(region) if region.variance.is_shared(handle) => self.emit_to_shared(&accumulator, &indices, &values),
            None if may_skip && replaces_cells => self.emit_without_branch(&accumulator, &indices, &values),
            _ => self.emit_within_bounds(&accumulator, &indices, &values),
        }
    }

    fn is_within_bounds(&mut self, accumulator: &Accumulator, indices: &[Cell]) -> Cell {
        let mut inside = Cell::constant(true);
        for (axis, index) in indices.iter().enumerate() {
            let mut extents: Vec<_> = accumulator.targets.iter().map(|target| target.shape[axis]).collect();
            extents.dedup();
            for extent in extents {
                // A negative index is a huge unsigned one.
                let (ty, extent) = match Self::as_narrow(index).filter(|index| index.as_uniform().is_none()) {
                    Some(_) => {
                        (ScalarType::U32, self.prim(Prim::Min, &[Cell::uniform(extent), Cell::constant(1i64 << 31)]))
                    }
                    None => (ScalarType::U64, Cell::uniform(extent)),
                };
                let operands = [index, &extent].map(|operand| self.convert(operand, ty));
                let below = self.prim(Prim::Lt, &operands);
                inside = self.prim(Prim::And, &[inside, below]);
            }
        }
        inside
    }

    /// A filter drops cells by choosing an index outside the target, which no processor can predict.
    /// Such cells go to a spare place instead.
    fn emit_without_branch(&mut self, accumulator: &Accumulator, indices: &[Cell], values: &[Value]) {
        let inside = self.is_within_bounds(accumulator, indices).atoms()[0];
        for (target, value) in accumulator.targets.iter().zip(values) {
            let (place, spare) = (self.place(target, indices), self.code.local_array(target.elem, 1));
            let cells =
                self.code.define(spare.ty(), format_args!("(void*)rd_choose({inside}, {}, {spare})", place.cells));
            self.store(&Array { cells, ..place }, value.cell());
        }
    }

    /// The same for the lanes of one row, which are then stored under an empty mask.
    fn emit_row_without_branch(&mut self, accumulator: &Accumulator, indices: &[Cell], values: &[Value]) {
        let inside = self.is_within_bounds(accumulator, indices);
        let sent = self.among_active(inside);
        self.masked(Some(sent), |this| this.deliver(accumulator, indices, values));
    }

    fn emit_within_bounds(&mut self, accumulator: &Accumulator, indices: &[Cell], values: &[Value]) {
        let (mut inside, mut active) = (self.is_within_bounds(accumulator, indices), self.active());
        if inside.as_uniform().is_none() {
            inside = self.among_active(inside);
            active = Some(inside.clone());
        }
        self.code.open(format_args!("if ({})", Self::any(&inside)));
        self.masked(active, |this| this.deliver(accumulator, indices, values));
        self.code.close();
    }

    /// Combines values into the targets at indices that are in bounds, and distinct between the lanes.
    pub(super) fn deliver(&mut self, accumulator: &Accumulator, indices: &[Cell], values: &[Value]) {
        let places: Vec<Array> =
            accumulator.targets.iter().map(|target| self.place(&target.borrowed(), indices)).collect();
        let Some(monoid) = &accumulator.combine else { return self.write_active(&places, values) };
        let old: Vec<Value> = places.iter().map(|place| self.row(place, &[])).collect();
        let (left, right) = monoid.op.params.split_at(values.len());
        self.bind_all(left, old);
        self.bind_all(right, values.iter().cloned());
        let outer = self.nesting.no_threads.replace("it is part of an operator");
        self.block(&monoid.op.body, Vec::new(), |this| {
            // A result may be a view of the very cells that are about to be written.
            let set_aside = |(&result, place): (&Operand, &Array)| match this.value(result) {
                Value::Array(array) if !this.is_built_by_operator(result) => this.copy(&array, place.private).into(),
                value => value.borrowed(),
            };
            let new: Vec<Value> = monoid.op.body.results.iter().zip(&places).map(set_aside).collect();
            this.write_active(&places, &new);
            this.release_all(&new);
        });
        self.nesting.no_threads = outer;
    }

    fn is_built_by_operator(&self, result: Operand) -> bool {
        let definition = result.as_var().and_then(|var| self.scope.facts.definition(var));
        matches!(definition, Some(Op::Par(par)) if par.sinks.iter().all(|sink| matches!(sink, Sink::Store { .. })))
    }

    fn write_active(&mut self, places: &[Array], values: &[Value]) {
        for (place, value) in places.iter().zip(values) {
            match value {
                Value::Cell(cell) => self.store_active(place, cell),
                _ if place.varies() => {
                    self.each_cell(place, value.array(), &|this, place, cell| this.store_active(place, cell))
                }
                _ => self.write(place, value),
            }
        }
    }

    /// Runs a statement that only emits once for each fresh lane, as code outside the vectorised loop.
    pub(super) fn for_each_lane(&mut self, stmt: &Stmt) {
        let mut scalars = stmt.op.free_vars();
        scalars.retain(|&var| !self.scope.facts.vars[var].is_array());
        self.catch_up(&scalars.iter().map(|&var| var.into()).collect::<Vec<_>>());
        let cells: Vec<Cell> = scalars.iter().map(|&var| self.cell(var)).collect();
        self.lane_by_lane(&self.fresh_bits(), &cells, &[], |this, singles| {
            this.bind_all(&scalars, singles.into_iter().map(Value::from));
            this.stmt(stmt);
            Vec::new()
        });
        self.bind_all(&scalars, cells.into_iter().map(Value::from));
    }

    /// The lanes whose emits count.
    fn fresh_bits(&self) -> String {
        format!("({} & {})", self.region().fresh, self.active_bits())
    }

    /// The places end at the count so far, so no lane needs its own. A loop that scans has no vector with idle lanes.
    fn emit_filtered(&mut self, accumulator: &Accumulator, filter: Filter, values: &[Value]) {
        let kept = self.code.define(CType::BITS, self.bits_of(&self.cell(filter.keeps)));
        let (count, (prim, offset)) = (self.scans[&filter.scan][filter.component].cell().clone(), filter.offset);
        let last = self.prim(prim, &[count, self.cell(offset)]).atoms()[0];
        let place = self.code.define(CType::INDEX, format_args!("(u64){last} + 1 - __builtin_popcountll({kept})"));
        let fits =
            accumulator.targets.iter().map(|target| format!("rd_run_fits({place}, {kept}, {})", target.shape[0]));
        let fits = join(fits, " && ");
        let cells: Vec<Cell> = values.iter().map(|value| value.cell().clone()).collect();
        let in_turn = |this: &mut Self, send: fn(&mut Self, &Accumulator, &[Cell], &[Value])| {
            this.lane_by_lane(&kept.to_string(), &cells, &[], |this, singles| {
                let values: Vec<Value> = singles.into_iter().map(Value::from).collect();
                send(this, accumulator, &[Cell::uniform(place)], &values);
                this.code.line(format_args!("{place}++;"));
                Vec::new()
            });
        };
        self.code.open(format_args!("if (rd_unlikely(!({fits})))"));
        in_turn(self, Self::emit_within_bounds);
        self.code.otherwise();
        if self.module.options.target.has_mask_registers() && accumulator.combine.is_none() {
            let targets = accumulator.targets.iter().zip(&cells);
            targets.for_each(|(target, cell)| self.store_kept(target.cells, place, kept, cell));
        } else {
            in_turn(self, Self::deliver);
        }
        self.code.close();
    }

    /// Stores the lanes of `kept` side by side, from `place` on.
    fn store_kept(&mut self, cells: Atom, place: Atom, kept: Atom, value: &Cell) {
        let (width, exact) = (Width::of(value.ty), Width::exact(value.ty));
        self.stores(value, width, |_, lane, register| {
            let before = format!("__builtin_popcountll({kept} & {:#x}ull)", (1u64 << lane) - 1);
            format!("rd_store_kept{exact}({cells} + {place} + {before}, {kept} >> {lane}, (vi{width}){register});")
        });
    }

    /// Lanes may meet in one cell, so they take turns unless their cells are plainly consecutive.
    fn emit_to_shared(&mut self, accumulator: &Accumulator, indices: &[Cell], values: &[Value]) {
        let bits = self.code.define(CType::BITS, self.fresh_bits());
        let mut branches = 0;
        if let Some(inside) = consecutive_within_bounds(accumulator, indices, &self.lane_count().to_string()) {
            self.code.open(format_args!("if ({bits} == {} && {inside})", self.all_bits()));
            self.masked(None, |this| this.deliver(accumulator, indices, values));
            self.code.otherwise();
            branches += 1;
        }
        let can_mask = self.active().is_some() && accumulator.targets.iter().all(|target| self.can_mask(target.elem));
        let reach = format!("(64 - __builtin_clzll({bits}))");
        if let Some(inside) = consecutive_within_bounds(accumulator, indices, &reach).filter(|_| can_mask) {
            self.code.open(format_args!("if ({bits} && {inside})"));
            let mask = self.mask_of_bits(bits);
            self.masked(Some(mask), |this| this.deliver(accumulator, indices, values));
            self.code.otherwise();
            branches += 1;
        }
        let cells: Vec<Cell> = indices.iter().chain(values.iter().map(Value::cell)).cloned().collect();
        let deliver = |this: &mut Self, mut singles: Vec<Cell>| {
            let values: Vec<Value> = singles.drain(indices.len()..).map(Value::from).collect();
            this.deliver(accumulator, &singles, &values);
            Vec::new()
        };
        let inside = self.is_within_bounds(accumulator, indices);
        self.code.assign(bits, format_args!("{bits} & {}", self.bits_of(&inside)));
        // Where every lane sends, counting through them is cheaper than finding each.
        if branches == 0 && accumulator.combine.as_deref().is_none_or(Monoid::is_plain) {
            self.code.open(format_args!("if ({bits} == {})", self.all_bits()));
            self.lane_by_lane(&self.all_bits(), &cells, &[], deliver);
            self.code.otherwise();
            branches += 1;
        }
        self.lane_by_lane(&bits.to_string(), &cells, &[], deliver);
        (0..branches).for_each(|_| self.code.close());
    }
}

/// Whether each lane sends to the cell after its neighbour's.
fn is_row(indices: &[Cell]) -> bool {
    indices.split_last().is_some_and(|(last, leading)| {
        last.as_linear().is_some_and(|(_, step)| step.as_int() == Some(1))
            && leading.iter().all(|index| index.as_uniform().is_some())
    })
}

/// For such a row: the C condition that the first `lanes` are in bounds.
fn consecutive_within_bounds(accumulator: &Accumulator, indices: &[Cell], lanes: &str) -> Option<String> {
    let is_plain = |monoid: &Monoid| !monoid.op.body.contains(|op| !matches!(op, Op::Prim(..)));
    if !is_row(indices) || !accumulator.combine.as_deref().is_none_or(is_plain) {
        return None;
    }
    let (last, leading) = indices.split_last()?;
    let (base, _) = last.as_linear()?;
    let mut conditions = vec![format!("{base} >= 0")];
    for target in &accumulator.targets {
        for (index, extent) in leading.iter().zip(&target.shape) {
            conditions.push(format!("(u64){} < (u64){extent}", index.as_uniform()?));
        }
        conditions.push(format!("{base} <= {} - {lanes}", target.shape[leading.len()]));
    }
    Some(join(conditions, " && "))
}
