//! Stores that pass the cache by, for results that would have left it before they are read.
//!
//! An ordinary store first loads its cache line, which is a third of the traffic of a simple pass
//! over memory. A streaming store does not, but is slower wherever the data would have stayed in the
//! cache, or a line is written in pieces. So an outermost loop decides from the sizes of its arrays,
//! and only long runs of whole registers are streamed.

use raido_ir::{Op, Par, Sink};

use super::Emitter;
use super::par::Run;
use super::value::{Array, Cell, Value};
use crate::Target;
use crate::analysis::facts::has_loops;
use crate::c::{Atom, CType, Width, join};

/// A processor gathers only a few lines at once, and writes any further one out in pieces.
const MOST_STREAMS: usize = 3;
/// In a shorter run of cells, too many lines are shared with ordinary stores.
const SHORTEST_RUN: usize = 256;
/// A body of more statements does not wait for memory.
const LARGEST_BODY: usize = 160;

impl Emitter<'_, '_> {
    /// The arrays that a threaded loop stores, each with the test for streaming where that could pay.
    pub(super) fn choose_streaming(&mut self, par: &Par, stores: &[Array]) -> Vec<Array> {
        let is_outermost = self.nesting.parallel_loops == 1;
        let is_possible = self.module.options.vectors && self.module.options.target != Target::Portable;
        let is_simple = (1..=MOST_STREAMS).contains(&stores.len()) && par.body.size() <= LARGEST_BODY;
        if !(is_outermost && is_possible && is_simple) {
            return stores.to_vec();
        }
        let free: Vec<Value> = par.free_vars().into_iter().map(|var| self.value(var)).collect();
        let read = free.iter().filter_map(|value| if let Value::Array(array) = value { Some(array) } else { None });
        let (stored, read) = (total_bytes(stores.iter()), total_bytes(read));
        // The next step of a sequential loop reads the results at once, and gains from any part that has stayed.
        let times = if self.nesting.loops > 0 { 3.0 } else { 1.25 };
        let streams =
            self.code.define(CType::BOOL, format_args!("rd_outgrows_cache(worker, {stored}, {read}, {times:?})"));
        stores.iter().map(|store| Array { streams: Some(streams), ..store.clone() }).collect()
    }

    /// The stores of a vector loop over `next..stop`, of which only single cells that fill their lanes still stream.
    pub(super) fn streamed_run(&mut self, run: &Run, next: Atom, stop: Atom) -> Vec<Array> {
        let is_innermost = !has_loops(&run.par.body);
        let narrow = |store: &Array| {
            let fills_lanes = store.elem.bytes() >= 4 || self.packs(store.elem);
            let streams = store.streams.filter(|_| is_innermost && store.shape.len() == 1 && fills_lanes);
            let is_long = |streams| format!("{streams} && {stop} - {next} >= {SHORTEST_RUN}");
            Array { streams: streams.map(|streams| self.code.define(CType::BOOL, is_long(streams))), ..store.clone() }
        };
        run.stores.iter().map(narrow).collect()
    }

    /// A variable for how far the second vector has to overlap the first, so that the rest are aligned.
    /// Some iterations then run twice, which is harmless if all they do is store.
    pub(super) fn misalignment(&mut self, par: &Par, stores: &[Array], next: Atom) -> Option<Atom> {
        let only_stores = par.sinks.iter().all(|sink| matches!(sink, Sink::Store { .. }))
            && !par.body.contains(|op| matches!(op, Op::Emit { .. } | Op::Scan { .. } | Op::Store { .. }));
        let (store, streams) = stores.iter().find_map(|store| Some((store, store.streams?))).filter(|_| only_stores)?;
        let excess = format!("rd_misalignment({} + {next}) / {}", store.cells, store.elem.bytes());
        Some(self.code.define(CType::INDEX, format_args!("{streams} ? {excess} : 0")))
    }

    /// Stores consecutive cells, by streaming if the test holds and they are aligned and all active.
    pub(super) fn store_streaming(&mut self, first: Atom, value: &Cell, active: Option<Cell>, streams: Atom) {
        let value = self.convert(value, super::access::stored(value.ty));
        let width = Width::exact(value.ty);
        let value = Cell::varying(value.ty, self.registers_of_width(&value, width));
        let is_whole = format!("{} == {}", self.active_bits(), self.all_bits());
        self.code.open(format_args!("if (rd_unlikely({streams}) && !rd_misalignment({first}) && {is_whole})"));
        self.stores(&value, width, |_, lane, register| format!("rd_stream({first} + {lane}, (vi32){register});"));
        self.code.otherwise();
        self.store_consecutive(first, &value, active);
        self.code.close();
    }

    /// Other threads may see streaming stores late, and in any order, until there is a fence.
    /// The lone chunk of an inner loop leaves that to the outer one.
    pub(super) fn end_streaming(&mut self, stores: &[Array], length: Atom, extent: Atom) {
        let Some(streams) = stores.iter().find_map(|store| store.streams) else { return };
        match self.nesting.parallel_loops {
            1 => self.code.line(format_args!("if ({streams}) rd_fence();")),
            _ => self.code.line(format_args!("if ({streams} && {length} < {extent}) rd_fence();")),
        }
    }
}

fn total_bytes<'a>(arrays: impl Iterator<Item = &'a Array>) -> String {
    let bytes = arrays.map(|array| format!("{}.0 * {}", array.elem.bytes(), join(&array.shape, " * ")));
    join(bytes.chain(["0".into()]), " + ")
}
