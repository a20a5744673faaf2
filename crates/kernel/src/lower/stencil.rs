//! Stencils: windows, and what their five borders do.
//!
//! Each row is cut into its two ends, where a border applies, and a middle that reads its neighbours plainly.
//! The back end does that itself for `:mask` and `:skip`, whose border is a comparison of the index.

use std::rc::Rc;

use raido_ir::{Operand, Prim};

use super::bounds::Subscript;
use super::dependence::Access;
use super::entry::Inside;
use super::memory::{Array, Cell};
use super::state::Binding;
use super::value::Value;
use super::{Event, Lowering, message};
use crate::code::{FALSE, TRUE};
use crate::error::refuse;
use crate::syntax::Expr;
use crate::{Border, CaptureId, Entry, Place, Result, Target};

/// A literal offset below this cannot make an index wrap.
const SHORT_OFFSET: i128 = 1 << 32;
const SHORT_END: i128 = 64;

impl<'a> Lowering<'a> {
    pub(super) fn stencil(&mut self, windows: &[CaptureId], border: Border, target: Target) -> Result<()> {
        let (tree, place) = (self.tree(), self.frame.callee.block.place());
        let (named, given) = (tree.parameters.len(), windows.len());
        if named != given || given == 0 {
            let arrays = if given == 1 { "array was" } else { "arrays were" };
            refuse!(place, "the block names {named} windows, and {given} {arrays} given");
        }
        let mut rank = 0;
        for (&symbol, &id) in tree.parameters.iter().zip(windows) {
            let array = self.captured_array(id, self.text(symbol));
            rank = array.extents.len();
            self.bind(symbol, Binding::Window(array));
        }
        let extents = self.counts(rank);
        let output = self.output(target, &extents, border == Border::Mask);
        let mut compute = |this: &mut Self, cell: &[Operand]| {
            let mark = this.events.len();
            this.current_cell = Some(cell.to_vec());
            if let Border::Mask | Border::Skip = border {
                this.framed_cell(output.as_ref(), cell, &extents, border)?;
            } else {
                this.deliver_body(output.as_ref(), cell)?;
            }
            output.iter().try_for_each(|output| this.refuse_overlap(output, cell, mark, place))
        };
        match extents.split_last() {
            Some((&length, outer)) if !matches!(border, Border::Mask | Border::Skip) => {
                self.each_cell(outer, &mut |this, row| this.row(row, length, &mut compute))
            }
            _ => self.each_cell(&extents, &mut compute),
        }
    }

    fn row(&mut self, row: &[Operand], length: Operand, compute: Inside<'_, 'a>) -> Result<()> {
        let zero = Operand::index(0);
        let mark = self.events.len();
        let is_trial = std::mem::replace(&mut self.is_trial, true);
        self.code.open();
        self.stretch(row, zero, [length; 2], compute)?;
        let whole = self.code.close();
        self.is_trial = is_trial;
        if is_trial {
            self.code.absorb(whole);
            return Ok(());
        }
        let offsets = self.reaches(mark, row.len());
        self.events.truncate(mark);
        let [low, high] = self.widest(&offsets);
        let most_before = self.code.prim(Prim::Neg, &[low]);
        let least = self.code.prim(Prim::Neg, &[length]);
        let before = self.code.max(low, least);
        let before = self.code.prim(Prim::Neg, &[before]);
        let rest = self.code.sub(length, before);
        let after = self.code.min(high, rest);
        let (middle, past) = (self.code.sub(rest, after), self.code.sub(length, after));
        let middle = self.code.max(middle, zero);
        // A constant bound tells the back end that an end is short.
        let bounded = |count, most: Operand| {
            [count, if most.as_int().is_some_and(|most| (0..=SHORT_END).contains(&most)) { most } else { count }]
        };
        self.unexplained(|this| this.stretch(row, zero, bounded(before, most_before), compute))?;
        self.plain_offsets = offsets;
        self.stretch(row, before, [middle; 2], compute)?;
        self.plain_offsets.clear();
        self.unexplained(|this| this.stretch(row, past, bounded(after, high), compute))
    }

    /// Computes `count` cells of a row, in a loop of `bound` passes.
    fn stretch(
        &mut self,
        row: &[Operand],
        first: Operand,
        [count, bound]: [Operand; 2],
        compute: Inside<'_, 'a>,
    ) -> Result<()> {
        if bound == Operand::index(0) {
            return Ok(());
        }
        let course = self.course(first, Operand::index(1), bound);
        let place = self.frame.callee.block.place();
        let past = self.code.add(first, count);
        let courses = vec![course; row.len() + 1];
        self.nest(&courses, &[], &mut row.to_vec(), &mut |this, cell| {
            let is_due = if count == bound { TRUE } else { this.code.lt(cell[row.len()], past) };
            this.fork(Value::boolean(is_due), place, &mut |this, is_due| {
                if is_due { compute(this, cell).map(|()| None) } else { Ok(None) }
            })
            .map(drop)
        })
    }

    /// The ranges of the offsets that have been read along an axis since an event.
    fn reaches(&self, mark: usize, axis: usize) -> Vec<[Operand; 2]> {
        let along =
            |event: &Event| if let &Event::Reach(along, ends) = event { (along == axis).then_some(ends) } else { None };
        self.events[mark..].iter().filter_map(along).collect()
    }

    /// The range that holds those and zero.
    fn widest(&mut self, offsets: &[[Operand; 2]]) -> [Operand; 2] {
        let widen = |[low, high]: [Operand; 2], ends: &[Operand; 2]| {
            [self.code.min(low, ends[0]), self.code.max(high, ends[1])]
        };
        offsets.iter().fold([Operand::index(0); 2], widen)
    }

    /// Computes a cell if every window lies within the arrays there.
    fn framed_cell(
        &mut self,
        output: Option<&Rc<Array>>,
        cell: &[Operand],
        extents: &[Operand],
        border: Border,
    ) -> Result<()> {
        let before = self.state.clone();
        let mark = self.events.len();
        let place = self.frame.callee.block.place();
        self.code.open();
        self.deliver_body(output, cell)?;
        let interior = self.code.close();
        self.state = before;
        self.code.open();
        match border {
            Border::Mask => self.deliver(output, cell, Value::undef(), place)?,
            _ => self.leave_cell(output, cell, place)?,
        }
        let frame = self.code.close();

        let mut is_interior = TRUE;
        for (axis, (&index, &extent)) in cell.iter().zip(extents).enumerate() {
            let [low, high] = self.widest(&self.reaches(mark, axis));
            let (first, past) = (self.code.prim(Prim::Neg, &[low]), self.code.sub(extent, high));
            let ends = [self.code.le(Operand::index(0), first), self.code.lt(first, past)];
            let has_interior = self.code.and(ends[0], ends[1]);
            let holds = self.or_idle(has_interior);
            self.require(holds, message!["there is no cell where the window is inside the array"], place);
            let sides = [self.code.le(first, index), if past == extent { TRUE } else { self.code.lt(index, past) }];
            is_interior = sides.into_iter().fold(is_interior, |all, side| self.code.and(all, side));
        }
        self.code.guarded(is_interior, [interior, frame], &[]);
        Ok(())
    }

    /// A stencil reads its arrays as they were, so it may only read the cell of its target that it then writes.
    fn refuse_overlap(&self, output: &Array, cell: &[Operand], mark: usize, place: Place) -> Result<()> {
        let here = Some(cell.iter().map(|&index| self.code.poly(index)).collect());
        for event in &self.events[mark..] {
            if let Event::Access(Access { array, subscripts, .. }) = event
                && array.storage == output.storage
                && (*subscripts != here || array.cells != output.cells)
            {
                refuse!(
                    place,
                    "a stencil writes into an array of its own: `into:` shares cells with `{}`, \
                     and a cell written there is one a later cell reads",
                    array.name
                );
            }
        }
        Ok(())
    }

    pub(super) fn read_window(&mut self, array: &Rc<Array>, offsets: &'a [Expr], place: Place) -> Result<Value> {
        let (Entry::Stencil { border, .. }, Some(cell)) = (&self.signature.entry, self.current_cell.clone()) else {
            unreachable!("only a stencil has windows")
        };
        let (name, rank) = (&array.name, cell.len());
        if offsets.len() != rank {
            refuse!(place, "`{name}` is a window onto a rank-{rank} array, so it takes {rank} offsets");
        }
        let mut subscripts = Vec::new();
        let mut masked = FALSE;
        let mut is_inside = TRUE;
        for (axis, (offset, &centre)) in offsets.iter().zip(&cell).enumerate() {
            let offset = self.integer(offset, "an offset")?;
            masked = self.code.or(masked, offset.masked);
            let (index, extent) = (self.code.add(centre, offset.re), array.extents[axis]);
            let reach = self.extremes(&self.code.poly(offset.re));
            if let Some((ends, is_exact)) = reach {
                self.require(is_exact, message!["the offsets of `{name}` are too large"], place);
                self.events.push(Event::Reach(axis, ends));
            }
            let is_plain = axis + 1 == rank && reach.is_some_and(|(ends, _)| self.plain_offsets.contains(&ends));
            let short = offset.re.as_int().filter(|offset| offset.abs() < SHORT_OFFSET);
            let (may_precede, may_follow) = short.map_or((true, true), |offset| (offset < 0, offset > 0));
            subscripts.push(Subscript::trusted(match border {
                _ if is_plain || short == Some(0) => index,
                Border::Wrap => self.code.prim(Prim::Mod, &[index, extent]),
                Border::Clamp => {
                    let last = self.code.sub(extent, Operand::index(1));
                    let index = if may_follow { self.code.min(index, last) } else { index };
                    if may_precede { self.code.max(index, Operand::index(0)) } else { index }
                }
                Border::Zero => {
                    let above = if may_precede { self.code.le(Operand::index(0), index) } else { TRUE };
                    let below = if may_follow { self.code.lt(index, extent) } else { TRUE };
                    is_inside = [above, below].into_iter().fold(is_inside, |all, side| self.code.and(all, side));
                    index
                }
                Border::Mask | Border::Skip if reach.is_some() => index,
                Border::Mask | Border::Skip => {
                    refuse!(
                        place,
                        "with this border, an offset is made of literals, captured integers and inner indices"
                    )
                }
            }));
        }
        let cell = self.locate(array, &subscripts, place);
        let safety = cell.safety.filter(|_| is_inside == TRUE);
        Ok(self.read(&Cell { masked, is_inside, safety, ..cell }))
    }
}
