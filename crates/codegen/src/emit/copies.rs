//! The copies of a histogram that let the chunks of a loop accumulate without meeting.

use raido_ir::{Par, Sink, Var};

use super::Emitter;
use super::threads::{CHUNKS_PER_THREAD, Chunks, GRAIN};
use super::value::{Accumulator, Array, Cell, Value};
use crate::analysis::cost;
use crate::c::{Atom, CType};

/// Bins that fill whole cache lines, whatever their type.
const BINS_TOGETHER: usize = 64;

/// The copies of a histogram that the chunks after the first accumulate into.
pub struct Copies {
    handle: Var,
    /// For each target, one padded row for each copy.
    pub rows: Vec<Array>,
}

impl Emitter<'_, '_> {
    pub(super) fn histograms(&self, par: &Par) -> Vec<(Var, Accumulator)> {
        let accumulators = par.sinks.iter().filter_map(|sink| match sink {
            Sink::Accumulate { handle, combine: Some(_), .. } => Some((*handle, self.accumulator(*handle))),
            _ => None,
        });
        accumulators.collect()
    }

    pub(super) fn histogram_copies(&mut self, par: &Par, chunks: Chunks) -> Vec<Copies> {
        let mut all = Vec::new();
        for (handle, accumulator) in self.histograms(par) {
            let count = self.code.sum(chunks.count, Atom::index(-1));
            let allocate = |target: &Array| {
                // Padded, so that no two threads write to one cache line.
                let length =
                    self.code.define(CType::INDEX, format_args!("{} * {} + 128", target.shape[0], target.strides[0]));
                self.allocate_local(target.elem, &[count, length], false)
            };
            all.push(Copies { handle, rows: accumulator.targets.iter().map(allocate).collect() });
        }
        all
    }

    /// The histogram of a chunk: the real one for the first, and a copy for any other.
    fn histogram_of(&mut self, copies: &Copies, chunk: Atom) -> Accumulator {
        let mut accumulator = self.accumulator(copies.handle);
        for (target, rows) in accumulator.targets.iter_mut().zip(&copies.rows) {
            let cells = format!("{chunk} ? {} + ({chunk} - 1) * {} : {}", rows.cells, rows.strides[0], target.cells);
            target.cells = self.code.define(target.cells.ty(), cells);
        }
        accumulator
    }

    /// The histogram with one axis for all its bins, and its neutral element.
    fn bins(&mut self, accumulator: &Accumulator) -> (Vec<Array>, Vec<Value>) {
        let neutral = accumulator.combine.as_ref().map(|monoid| self.values(&monoid.neutral)).unwrap_or_default();
        let flatten = |(target, neutral): (&Array, &Value)| {
            let bin_rank = if let Value::Array(bin) = neutral { bin.shape.len() } else { 0 };
            let (leading, bin) = target.shape.split_at(target.shape.len() - bin_rank);
            let count = leading.iter().fold(Atom::index(1), |count, &extent| self.code.product(count, extent));
            self.dense(target.elem, Atom::Null, target.cells, &[&[count], bin].concat(), false)
        };
        (accumulator.targets.iter().zip(&neutral).map(flatten).collect(), neutral)
    }

    pub(super) fn switch_to_copy(&mut self, copies: &Copies, chunk: Atom) {
        let own = self.histogram_of(copies, chunk);
        self.code.open(format_args!("if ({chunk})"));
        let (bins, neutral) = self.bins(&own);
        let bin = self.code.open_count(Atom::index(0), bins[0].shape[0]);
        self.write_rows(&bins, bin, &neutral);
        self.code.close();
        self.code.close();
        self.bind(copies.handle, Value::Handle(own));
    }

    /// Adds the copies to the real histogram in order. The threads share out the bins.
    pub(super) fn merge_copies(&mut self, copies: &Copies, chunks: Chunks, shared: &[Var]) {
        let real = self.accumulator(copies.handle);
        let monoid = real.combine.clone().expect("only a histogram has copies");
        self.code.open(format_args!("if ({} > 1)", chunks.count));
        let extent = self.bins(&real).0[0].shape[0];
        let grains = format!("{:e} * {extent} * {}", (2.0 + cost::operator(&monoid)) / GRAIN, chunks.count);
        let length =
            format!("rd_chunk_length({extent}, {grains}, worker->threads * {CHUNKS_PER_THREAD}, {BINS_TOGETHER})");
        let length = self.code.define(CType::INDEX, length);
        let count = self.code.define(CType::INDEX, format_args!("{extent} ? ({extent} - 1) / {length} + 1 : 0"));
        let rows: Vec<&Array> = copies.rows.iter().collect();
        self.task(Chunks { count, length, extent }, shared, &rows, |this, _, [begin, end]| {
            let real = this.accumulator(copies.handle);
            let real = Accumulator { targets: this.bins(&real).0, ..real };
            let last = this.code.sum(copies.rows[0].shape[0], Atom::index(1));
            let chunk = this.code.open_count(Atom::index(1), last);
            let copy = this.histogram_of(copies, chunk);
            let (bins, _) = this.bins(&copy);
            let bin = this.code.open_count(begin, end);
            let values = this.rows(&bins, bin);
            this.deliver(&real, &[Cell::uniform(bin)], &values);
            this.code.close();
            this.code.close();
        });
        self.code.close();
    }
}
