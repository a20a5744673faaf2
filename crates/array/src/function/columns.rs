//! Column-major arguments. Loops run in row-major order, so expressions over them are rebuilt with reversed axes.

use rustc_hash::FxHashMap;

use super::{Id, Recorder, expr, id, postorder, terms};
use crate::graph::{Gather, Kind, Node, Term, Terms};
use crate::reduce::Folding;
use crate::{Expr, Result};

/// The order in which a term's cells are best visited.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Either,
    Rows,
    Columns,
    /// Some of its arrays would be read across their memory in each.
    Neither,
}

impl Order {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Either, order) | (order, Self::Either) => order,
            _ if self == other => self,
            _ => Self::Neither,
        }
    }

    /// That of a view, whose source has this order.
    fn through(self, view: &Gather, shape: &[usize]) -> Self {
        let walked = view.slices(shape).map(|slices| slices.iter().filter_map(|slice| slice.along).collect::<Vec<_>>());
        match (self, walked) {
            (Self::Either, _) => self,
            (_, Some(axes)) if axes.is_sorted() => self,
            (Self::Rows, Some(axes)) if axes.iter().rev().is_sorted() => Self::Columns,
            (Self::Columns, Some(axes)) if axes.iter().rev().is_sorted() => Self::Rows,
            _ => Self::Neither,
        }
    }
}

fn long_axes(term: &Term) -> impl Iterator<Item = usize> {
    (0..term.rank()).filter(|&axis| term.shape[axis] > 1)
}

/// Whether it gives a position that is counted over several axes.
fn counts_rows_first(folding: &Folding) -> bool {
    folding.reducer.locates() && folding.axes.count_ones() > 1
}

fn transposed(term: &Term) -> Result<Term> {
    if term.rank() < 2 { Ok(term.clone()) } else { expr(term).transpose().0 }
}

impl Recorder {
    /// For each result, an expression that reads column-major arrays in the order of their memory, and whether that
    /// is the result's transpose. It is if the result follows such arrays cell by cell.
    pub fn by_columns(&self, results: &[Expr]) -> Result<Vec<(Expr, bool)>> {
        let results = terms(results)?;
        let computed = self.down_to_memory(&results);
        let (of_work, of_cells) = (self.orders(&computed, true), self.orders(&computed, false));
        let chosen: Terms = results.iter().filter(|result| of_work[&id(result)] == Order::Columns).cloned().collect();
        let mut mirror = Mirror::default();
        for term in self.down_to_memory(&chosen) {
            let image = if self.layout_of(term).is_some() { transposed(term) } else { mirror.image(term) }?;
            mirror.0.insert(id(term), image);
        }
        let reordered = |result: &Term| match (of_work[&id(result)], of_cells[&id(result)]) {
            (Order::Columns, Order::Columns) => (expr(&mirror.0[&id(result)]), true),
            (Order::Columns, _) => (Expr(transposed(&mirror.0[&id(result)])), false),
            _ => (expr(result), false),
        };
        Ok(results.iter().map(reordered).collect())
    }

    fn down_to_memory<'a>(&self, roots: &'a [Term]) -> Vec<&'a Term> {
        postorder(roots, |term| if self.layout_of(term).is_some() { Vec::new() } else { term.kind.operands() })
    }

    /// A vector or a scalar has no order of its own, but if `counts_sources` it has that of what it is computed from.
    fn orders(&self, terms: &[&Term], counts_sources: bool) -> FxHashMap<Id, Order> {
        let mut orders = FxHashMap::<Id, Order>::default();
        for &term in terms {
            let of_operand = |operand: &Term| match &term.kind {
                Kind::Gather(view) if id(operand) == id(&view.source) => {
                    orders[&id(operand)].through(view, &term.shape)
                }
                _ => orders[&id(operand)],
            };
            let order = match (self.layout_of(term), &term.kind) {
                (Some(layout), _) => {
                    let strides = long_axes(term).map(|axis| layout.strides[axis].unsigned_abs());
                    match strides.filter(|&stride| stride != 0).collect::<Vec<_>>()[..] {
                        [first, .., last] if first < last => Order::Columns,
                        [_, .., _] => Order::Rows,
                        _ => Order::Either,
                    }
                }
                _ if !counts_sources && long_axes(term).count() < 2 => Order::Either,
                (_, Kind::Reduce(_, folding)) if counts_rows_first(folding) => Order::Neither,
                (_, kind) => kind.operands().into_iter().map(of_operand).fold(Order::Either, Order::and),
            };
            orders.insert(id(term), order);
        }
        orders
    }
}

/// The transpose of each term so far.
#[derive(Default)]
struct Mirror(FxHashMap<Id, Term>);

impl Mirror {
    /// The transpose of a term, computed from those of its operands.
    fn image(&self, term: &Term) -> Result<Term> {
        let operand = |operand: &Term| self.operand(operand, term.rank());
        let whole = |source: &Term| self.0[&id(source)].clone();
        let reversed = |folding: &Folding, source: &Term| {
            let axes = folding.axes.reverse_bits().unbounded_shr(u16::BITS - source.rank() as u32);
            Folding { axes, ..*folding }
        };
        let kind = match &term.kind {
            Kind::Map(operation, operands) => {
                Kind::Map(*operation, operands.iter().map(operand).collect::<Result<_>>()?)
            }
            Kind::Stage(source) => Kind::Stage(whole(source)),
            Kind::Reduce(source, folding) => Kind::Reduce(whole(source), reversed(folding, source)),
            Kind::Scan(source, folding) => Kind::Scan(whole(source), reversed(folding, source)),
            Kind::Gather(view) => {
                let source = if view.is_flat { transposed(&whole(&view.source))? } else { whole(&view.source) };
                let indices = view.indices.iter().rev().map(operand).collect::<Result<_>>()?;
                let border = match &view.border {
                    Some([inside, fill]) => Some([operand(inside)?, operand(fill)?]),
                    None => None,
                };
                Kind::Gather(Box::new(Gather { source, indices, is_flat: view.is_flat, border }))
            }
            _ => return transposed(term),
        };
        Node::make(term.dtype, term.shape.iter().rev().copied().collect(), kind)
    }

    /// The axes that an operand lacks came first, and so now come last.
    fn operand(&self, operand: &Term, rank: usize) -> Result<Term> {
        let image = expr(&self.0[&id(operand)]);
        let lacking = if operand.rank() == 0 { 0 } else { rank - operand.rank() };
        (0..lacking).fold(image, |image, _| image.insert_axis(-1)).0
    }
}
