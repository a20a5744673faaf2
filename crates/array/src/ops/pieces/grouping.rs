//! Operations that give each cell a value from the other cells of its group.
//!
//! The cells are put in the order of their labels, which makes each group a run, and put back afterwards.

use raido_ir::{Monoid, Operand, Order, Prim};

use crate::error::refuse;
use crate::lower::{Folder, monoid, running};
use crate::ops::order::{differs_from_previous, inverse};
use crate::ops::require_same_shape;
use crate::reduce::{Reducer, folding, types};
use crate::{
    Array, Boundary, Code, DType, Emit, Expr, Frame, GapFill, Kernel, Output, Over, Reduction, Result, Sorting, Ties,
    lexsort, s,
};

/// A division of a list of cells into groups, within which they keep their order.
///
/// Each method takes a list of that length. Its result is masked for the cells of no group.
///
/// ```
/// # use raido_array::{Array, Grouping, Reduction};
/// let stations = Grouping::new(Array::from([7, 3, 7, 3]))?;
/// let totals = stations.scan(Array::from([1.0, 2.0, 4.0, 8.0]), Reduction::Sum, ..)?;
/// assert_eq!(totals.to_vec::<f64>()?, [1.0, 2.0, 5.0, 10.0]);
/// # Ok::<(), raido_array::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Grouping {
    labels: Array,
    /// The positions of the cells, group by group, and then of those that have none.
    order: Array,
    /// The labels in that order.
    runs: Expr,
}

impl Grouping {
    /// Cells with equal labels form a group. A masked label belongs to none.
    pub fn new(labels: impl Into<Expr>) -> Result<Self> {
        let labels = labels.into().eval()?;
        if labels.rank() != 1 {
            refuse!(Shape, "the labels of a grouping are a list, not of shape {:?}", labels.shape());
        }
        let order = labels.argsort(0)?;
        Ok(Self { runs: labels.lazy().take(&order, 0), labels, order })
    }

    /// The positions of the cells that belong to a group: group by group, in the order of the labels.
    pub fn members(&self) -> Result<Array> {
        self.without_strays(&self.order)
    }

    /// The same, with each group's in the order that sorts its cells.
    pub fn argsort(&self, cells: impl Into<Expr>) -> Result<Array> {
        self.without_strays(&lexsort([self.labels.lazy(), self.checked(cells)?], 0)?)
    }

    /// The running reduction of each group, under the policies of `over`. A masked cell shows the running value.
    pub fn scan(&self, cells: impl Into<Expr>, reduction: Reduction, over: impl Into<Over>) -> Result<Array> {
        self.restored(scan_runs(&self.gathered(cells)?, &self.runs, reduction, &over.into())?, &self.order)
    }

    /// The cell that comes `steps` earlier in the same group, masked where there is none.
    pub fn lag(&self, cells: impl Into<Expr>, steps: isize) -> Result<Array> {
        let earlier = |cells: &Expr| cells.shift([steps], Boundary::MASKED);
        self.restored(earlier(&self.gathered(cells)?).masked_where(earlier(&self.runs).ne(&self.runs)), &self.order)
    }

    /// The cells, with masked ones filled from their own group.
    pub fn fill_gaps(&self, cells: impl Into<Expr>, fill: GapFill) -> Result<Array> {
        let cells = self.gathered(cells)?;
        let donors = self.runs.masked_where(cells.is_masked());
        let is_foreign = |fill| donors.fill_gaps(fill, 0).ne(&self.runs);
        let is_foreign = match fill {
            GapFill::Linear => is_foreign(GapFill::Forward) | is_foreign(GapFill::Backward),
            _ => is_foreign(fill),
        };
        self.restored(cells.fill_gaps(fill, 0).masked_where(is_foreign), &self.order)
    }

    /// Each cell's rank in its group, as [`Array::ranks`] gives it.
    pub fn ranks(&self, cells: impl Into<Expr>, is_descending: bool, ties: Ties) -> Result<Array> {
        let (cells, sorting) = (self.checked(cells)?, Sorting::along(0));
        let order =
            lexsort([self.labels.lazy(), cells.clone()], if is_descending { sorting.descending() } else { sorting })?;
        let (sorted, runs) = (cells.take(&order, 0), self.labels.lazy().take(&order, 0));
        let steps = match ties {
            Ties::Ordinal => Expr::scalar(true, DType::Bool).broadcast_to(order.shape()),
            Ties::Dense => differs_from_previous(&sorted) | differs_from_previous(&runs),
        };
        let ranks = scan_runs(&steps, &runs, Reduction::Sum, &Over::all())? - 1;
        self.restored(ranks.masked_where(sorted.is_masked()), &order)
    }

    fn checked(&self, cells: impl Into<Expr>) -> Result<Expr> {
        let cells = cells.into();
        require_same_shape("cells and their labels", &cells, &self.labels.lazy())?;
        Ok(cells)
    }

    fn gathered(&self, cells: impl Into<Expr>) -> Result<Expr> {
        Ok(self.checked(cells)?.take(&self.order, 0))
    }

    fn restored(&self, sorted: Expr, order: &Array) -> Result<Array> {
        let cells = sorted.take(inverse(order)?, 0);
        if self.labels.has_mask() { cells.masked_where(self.labels.is_masked()) } else { cells }.eval()
    }

    fn without_strays(&self, order: &Array) -> Result<Array> {
        order.slice(s![..self.labels.count(..).item::<i64>()?])?.copy()
    }
}

/// A scan that starts afresh wherever the label changes.
fn scan_runs(cells: &Expr, runs: &Expr, reduction: Reduction, over: &Over) -> Result<Expr> {
    reduction.check_has_scan()?;
    let (folded, result) = types(reduction, cells.dtype()?, over)?;
    let cells = cells.cast(folded);
    let [first, second, third] = folding(reduction, cells.term()?, 0, over).reducer.to_bytes();
    let setting = u32::from_le_bytes([first, second, third, result as u8]);
    Ok(SCAN_RUNS.run(setting.into(), &[cells, differs_from_previous(runs)], &[])?[0].lazy())
}

/// Takes the cells, and booleans that are true where a run starts.
static SCAN_RUNS: Kernel = Kernel { name: "scan_runs", build };

fn build(frame: &mut Frame<'_>) -> Vec<Output> {
    let ([first, second, third, result, ..], operands) = (frame.setting().to_le_bytes(), frame.operands());
    let (reducer, space) = (Reducer::from_bytes([first, second, third]), operands.lowering.space(operands.spaces[0]));
    let folder = Folder::new(frame, reducer, space, DType::ALL[usize::from(result)]).for_scan();
    let (monoid, unused) = (restarting(frame, folder), Operand::index(0));
    vec![frame.store(&operands.shape(0), |code, index| {
        let (cell, is_start) = (operands.cell(code, 0, index), operands.cell(code, 1, index).re);
        let values = [vec![is_start], folder.lift(code, cell, unused)].concat();
        let state = running(code, monoid, values);
        folder.finish(code, &state[1..], unused, [unused; 2])
    })]
}

/// The monoid on whether a stretch holds the start of a run, and the state since the last such start.
fn restarting(code: &mut Code, folder: Folder) -> Monoid {
    let neutral = [vec![false.into()], folder.neutral()].concat();
    monoid(code, neutral, Order::Serial, |code, left, right| {
        let mut state = vec![code.prim(Prim::Or, &[left[0], right[0]])];
        for (joined, &own) in folder.combine(code, &left[1..], &right[1..]).into_iter().zip(&right[1..]) {
            state.push(code.prim(Prim::Select, &[right[0], own, joined]));
        }
        state
    })
}
