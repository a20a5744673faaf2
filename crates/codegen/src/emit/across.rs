//! Operators applied across the lanes of a vector: reductions and scans on the vectorised axis.

use raido_ir::{Monoid, Operand, Prim, ScalarType};

use super::Emitter;
use super::value::{Cell, Value};
use crate::Target;
use crate::analysis::filter::counted;
use crate::analysis::variance::works_on_vectors;
use crate::c::{Atom, CType, Width, join};

impl Emitter<'_, '_> {
    /// Gives lane `k` the lane `source(k)` of the two values laid end to end.
    /// Each register may draw on at most two others.
    pub(super) fn shuffle(&mut self, pair: [&Cell; 2], source: &dyn Fn(usize) -> usize) -> Cell {
        let masks_are_lanes =
            !self.module.options.target.has_mask_registers() && self.region().mask_width >= Width::Narrow;
        if pair[0].ty == ScalarType::Bool && !masks_are_lanes {
            let [a, b] = pair.map(|truth| self.convert(truth, ScalarType::I32));
            let shuffled = self.shuffle([&a, &b], source);
            return self.convert(&shuffled, ScalarType::Bool);
        }
        if let [Some(a), Some(b)] = pair.map(Self::as_narrow) {
            let shuffled = self.shuffle([&a, &b], source);
            return self.convert(&shuffled, ScalarType::I64);
        }
        let registers = pair.map(|cell| self.registers_to_shuffle(cell)).concat();
        let ty = registers[0].ty();
        let (lanes, words) = (self.lanes_per_register(ty.width()), if ty.width() == Width::Wide { 2 } else { 1 });
        let shuffled = self.each_register(ty, |at| {
            let sources: Vec<usize> = (at * lanes..(at + 1) * lanes).map(source).collect();
            let first = sources[0] / lanes;
            let second = sources.iter().map(|lane| lane / lanes).find(|&other| other != first).unwrap_or(first);
            let positions = sources.iter().map(|lane| lane % lanes + if lane / lanes == first { 0 } else { lanes });
            let indices = positions.flat_map(|position| (0..words).map(move |word| position * words + word));
            let operands = format!("{}, {}, {}", registers[first], registers[second], join(indices, ", "));
            match ty.width() {
                Width::Short => format!("rd_pick({ty}, {operands})"),
                _ => format!("({ty})rd_shuffle({operands})"),
            }
        });
        Cell::varying(pair[0].ty, shuffled)
    }

    /// AVX-512 can permute lanes of 16 bits as freely as wider ones.
    pub(super) fn registers_to_shuffle(&mut self, cell: &Cell) -> Vec<Atom> {
        if !self.packs(cell.ty) || self.module.options.target != Target::Avx512 {
            return self.registers(cell);
        }
        let registers = if cell.as_uniform().is_some() { self.packed(cell) } else { cell.atoms() };
        self.resize(registers, CType::shorts_of(cell.ty))
    }

    /// Exchanges each lane `k` with lane `k ^ distance`.
    pub(super) fn flip(&mut self, cell: &Cell, distance: usize) -> Cell {
        let (registers, ty) = match cell.ty {
            ty if self.packs(ty) => (self.packed(cell), CType::Vector(ty)),
            _ if self.is_in_bits(cell) && self.packs(ScalarType::U8) => {
                let flags = self.convert(cell, ScalarType::U8);
                let flipped = self.flip(&flags, distance);
                return self.convert(&flipped, ScalarType::Bool);
            }
            ty @ ScalarType::Bool if self.packs(ScalarType::U8) => (self.registers(cell), self.register_type(ty)),
            _ => return self.shuffle([cell, cell], &|lane| lane ^ distance),
        };
        let lanes = self.lanes_per_register(ty.width());
        let indices = join((0..lanes).map(|lane| (lane ^ distance) % lanes), ", ");
        let flipped =
            self.each_register(ty, |at| format!("rd_permute({ty}, {}, {indices})", registers[at ^ (distance / lanes)]));
        Cell::varying(cell.ty, flipped)
    }

    fn one_lane(&mut self, values: &[Value], lane: usize) -> Vec<Value> {
        let extract = |value: &Value| {
            let registers = match self.packs(value.cell().ty) {
                true => self.packed(value.cell()),
                false => self.registers(Self::as_narrow(value.cell()).as_ref().unwrap_or(value.cell())),
            };
            let lanes = self.lanes_per_register(registers[0].ty().width());
            let (register, lane) = (registers[lane / lanes], lane % lanes);
            let single = match register.ty() {
                CType::Mask(width) => format!("rd_bits{width}({register}) >> {lane} & 1"),
                _ => format!("{register}[{lane}]"),
            };
            Cell::uniform(self.code.define(CType::Scalar(value.cell().ty), single)).into()
        };
        values.iter().map(extract).collect()
    }

    fn distances(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.lane_count().ilog2()).map(|power| 1 << power)
    }

    /// The values, with the neutral element in every lane that is not in `bits`.
    pub(super) fn neutral_outside(&mut self, monoid: &Monoid, values: &[Value], bits: Atom) -> Vec<Value> {
        let operands = self.totals(monoid, values);
        self.code.open(format_args!("if (rd_unlikely({bits} != {}))", self.all_bits()));
        let counts = self.mask_of_bits(bits);
        for (operand, &neutral) in operands.iter().zip(&monoid.neutral) {
            let value = self.select(&counts, operand.cell(), &self.cell(neutral));
            self.assign_cell(operand.cell(), &value);
        }
        self.code.close();
        operands
    }

    /// Folds the variables `lanes`, which began as the neutral element, in halves. The operator must commute.
    pub(super) fn fold_lanes(&mut self, monoid: &Monoid, lanes: &[Value]) -> Vec<Value> {
        if let Some(truths) = self.fold_truths(monoid, lanes) {
            return truths;
        }
        for distance in self.distances().rev() {
            let partners: Vec<Value> = lanes.iter().map(|lane| self.flip(lane.cell(), distance).into()).collect();
            self.add_to_totals(monoid, lanes, &partners);
        }
        self.one_lane(lanes, 0)
    }

    /// Whether all or any of the lanes hold is one test of their bits.
    fn fold_truths(&mut self, monoid: &Monoid, lanes: &[Value]) -> Option<Vec<Value>> {
        let test = |(at, truth): (usize, &Value)| match (truth.cell().ty, monoid.operation(at)?) {
            (ScalarType::Bool, Prim::And) => Some(format!("{} == {}", self.bits_of(truth.cell()), self.all_bits())),
            (ScalarType::Bool, Prim::Or) => Some(format!("{} != 0", self.bits_of(truth.cell()))),
            _ => None,
        };
        let tests: Vec<String> = lanes.iter().enumerate().map(test).collect::<Option<_>>()?;
        Some(tests.iter().map(|test| Cell::uniform(self.code.define(CType::BOOL, test)).into()).collect())
    }

    /// Each lane combined with all before it. In each round, the upper half of every block takes in
    /// the last lane of the lower half.
    fn prefixes(&mut self, monoid: &Monoid, values: &[Value]) -> Vec<Value> {
        let mut values = values.to_vec();
        for distance in self.distances() {
            let below: Vec<Value> = values.iter().map(|value| self.last_below(value.cell(), distance).into()).collect();
            let combined = self.totals(monoid, &below);
            self.combine(monoid, &combined, &values);
            let merge = |(old, new): (&Value, &Value)| self.upper_from([old.cell(), new.cell()], distance).into();
            values = values.iter().zip(&combined).map(merge).collect();
        }
        values
    }

    /// In each block of twice `distance` lanes, gives all the last lane of the lower half.
    fn last_below(&mut self, cell: &Cell, distance: usize) -> Cell {
        let source = |lane: usize| (lane & !distance) | (distance - 1);
        if !self.is_in_bits(cell) {
            return self.shuffle([cell; 2], &source);
        }
        let (sources, block) = (self.lanes_where(|lane| source(lane) == lane), (1u64 << (2 * distance)) - 1);
        let bits = format!("(({} & {sources}) >> {}) * {block}", self.bits_of(cell), distance - 1);
        let bits = self.code.define(CType::BITS, bits);
        self.mask_of_bits(bits)
    }

    /// In each such block, the lower half of the first value and the upper half of the second.
    fn upper_from(&mut self, pair: [&Cell; 2], distance: usize) -> Cell {
        let count = self.lane_count();
        if !self.is_in_bits(pair[0]) {
            return self.shuffle(pair, &|lane| lane + if lane & distance == 0 { 0 } else { count });
        }
        let ([old, new], upper) =
            (pair.map(|truth| self.bits_of(truth)), self.lanes_where(|lane| lane & distance != 0));
        let bits = self.code.define(CType::BITS, format_args!("({old} & ~{upper}) | ({new} & {upper})"));
        self.mask_of_bits(bits)
    }

    /// Whether its lanes are moved more quickly as the bits of an integer than by shuffles.
    fn is_in_bits(&self, cell: &Cell) -> bool {
        cell.ty == ScalarType::Bool && self.module.options.target.has_mask_registers()
    }

    fn lanes_where(&self, holds: impl Fn(usize) -> bool) -> String {
        format!("{:#x}ull", (0..self.lane_count()).filter(|&lane| holds(lane)).map(|lane| 1u64 << lane).sum::<u64>())
    }

    /// Combines uniform values into scalar totals.
    pub(super) fn combine_outside_lanes(&mut self, monoid: &Monoid, totals: &[Value], values: &[Value]) {
        let region = self.region.take();
        self.combine(monoid, totals, values);
        self.region = region;
    }

    /// Combines the fresh lanes into scalar totals, keeping their order.
    pub(super) fn reduce_across(&mut self, monoid: &Monoid, totals: &[Value], values: &[Value]) {
        let fresh = self.region().fresh;
        if !works_on_vectors(monoid) {
            self.combine_in_turn(monoid, totals, values, &fresh.to_string(), &[]);
            return;
        }
        let values = self.neutral_outside(monoid, values, fresh);
        let prefixes = self.prefixes(monoid, &values);
        let whole = self.one_lane(&prefixes, self.lane_count() - 1);
        self.combine_outside_lanes(monoid, totals, &whole);
    }

    /// Combines all lanes into scalar totals, and gives the running total at each.
    pub(super) fn scan_across(&mut self, monoid: &Monoid, totals: &[Value], operands: &[Operand]) -> Vec<Value> {
        let values = &self.values(operands)[..];
        if !works_on_vectors(monoid) {
            let types: Vec<ScalarType> = values.iter().map(|value| value.cell().ty).collect();
            return self.combine_in_turn(monoid, totals, values, &self.all_bits(), &types);
        }
        let (prefixes, running) = (self.prefixes(monoid, values), self.totals(monoid, totals));
        self.combine(monoid, &running, &prefixes);
        // The next vector then waits for one scalar step, and not for a trip through the lanes.
        let mut whole = self.one_lane(&prefixes, self.lane_count() - 1);
        for (at, &operand) in operands.iter().enumerate().filter(|&(at, _)| monoid.operation(at) == Some(Prim::Add)) {
            if let Some(condition) = counted(operand, &self.scope.facts) {
                let count = format!("__builtin_popcountll({})", self.bits_of(&self.cell(condition)));
                whole[at] = Cell::uniform(self.code.define(CType::INDEX, count)).into();
            }
        }
        self.combine_outside_lanes(monoid, totals, &whole);
        running
    }

    /// Combines the lanes of `bits` one at a time. Given their types, it keeps the running totals.
    fn combine_in_turn(
        &mut self,
        monoid: &Monoid,
        totals: &[Value],
        values: &[Value],
        bits: &str,
        kept: &[ScalarType],
    ) -> Vec<Value> {
        let cells: Vec<Cell> = values.iter().map(|value| value.cell().clone()).collect();
        let prefixes = self.lane_by_lane(bits, &cells, kept, |this, singles| {
            this.combine(monoid, totals, &singles.into_iter().map(Value::from).collect::<Vec<_>>());
            totals.iter().map(|total| total.cell().clone()).collect()
        });
        prefixes.into_iter().map(Value::from).collect()
    }
}
