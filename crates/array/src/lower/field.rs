//! What reductions and scans walk: extents and a cell for each index, from a key's steps or from a closure.

use raido_ir::Operand;

use super::reduce::Reduce;
use super::reducer::Folder;
use super::{Cell, Code, Lowering, Output, Space, device};
use crate::plan::key::Action;
use crate::reduce::Tree;
use crate::{DType, Operation};

type CellAt<'a> = &'a dyn Fn(&mut Code, &[Operand]) -> Cell;

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub extents: &'a [Operand],
    pub is_for_device: bool,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Steps(Space<'a>),
    Closure(CellAt<'a>),
}

impl<'a> From<Space<'a>> for Field<'a> {
    fn from(space: Space<'a>) -> Self {
        Self { extents: space.extents, is_for_device: space.lowering.is_for_device, source: Source::Steps(space) }
    }
}

impl<'a> Field<'a> {
    pub(super) fn new(extents: &'a [Operand], is_for_device: bool, cell: CellAt<'a>) -> Self {
        Self { extents, is_for_device, source: Source::Closure(cell) }
    }

    pub(super) fn cell(self, code: &mut Code, index: &[Operand]) -> Cell {
        match self.source {
            Source::Steps(space) => space.cell(code, index),
            Source::Closure(cell) => cell(code, index),
        }
    }

    /// A cell of no use but for its type and whether it has a mask: its statements are thrown away.
    pub(super) fn sample(self, code: &mut Code) -> Cell {
        code.open();
        let cell = self.cell(code, self.extents);
        code.close(Vec::new());
        cell
    }

    /// How many times the IR that reads it may be differentiated.
    pub(super) fn derivatives(self) -> usize {
        if let Source::Steps(space) = self.source { space.lowering.functions.depth() } else { 0 }
    }

    /// The type that its cells have been converted from, where that is known.
    pub(super) fn converted_from(self) -> Option<DType> {
        let Source::Steps(Space { lowering: Lowering { key, .. }, cells: &[cell, ..], .. }) = self.source else {
            return None;
        };
        matches!(key.step(cell).action, Action::Map(Operation::Cast(_))).then(|| key.step(key.operands(cell)[0]).dtype)
    }

    pub fn is_masked(self, code: &mut Code) -> bool {
        self.sample(code).masked.is_some()
    }

    /// `axes` are the reduced ones and those of the run, and `limits` the least count and the ddof.
    pub(super) fn reduce(
        self,
        code: &mut Code,
        folder: Folder,
        tree: Tree,
        axes: [u16; 2],
        limits: [Operand; 2],
    ) -> Output {
        match self.is_for_device {
            true => device::reduce(code, folder, self, axes[0], limits),
            false => Reduce::new(code, folder, self, axes).emit(code, tree, limits),
        }
    }
}
