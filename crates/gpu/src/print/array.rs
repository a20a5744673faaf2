//! Arrays within a kernel: where their cells lie, views of them, and copies.

use raido_ir::{Operand, ScalarType, Var, Window};

use super::scalar::{atom, c_type};
use super::{Printer, word};
use crate::analysis::storage::Home;
use crate::kernel::Header;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Private,
}

impl Space {
    pub fn qualifier(self) -> &'static str {
        match self {
            Self::Global => "GLOBAL ",
            Self::Shared => "SHARED ",
            Self::Private => "",
        }
    }
}

/// An array, as C expressions. Extents are `i64`s; the start and the strides are offsets in cells.
#[derive(Clone)]
pub struct View {
    pub base: String,
    pub space: Space,
    pub elem: ScalarType,
    pub start: String,
    pub extents: Vec<String>,
    pub strides: Vec<String>,
}

fn scaled(index: &str, stride: &str) -> String {
    if stride == "1" { format!("(offset){index}") } else { format!("(offset){index} * {stride}") }
}

pub fn atoms(operands: &[Operand]) -> Vec<String> {
    operands.iter().copied().map(atom).collect()
}

impl View {
    fn position(&self, indices: &[String]) -> String {
        let terms = indices.iter().zip(&self.strides).map(|(index, stride)| scaled(index, stride));
        std::iter::once(self.start.clone()).chain(terms).collect::<Vec<_>>().join(" + ")
    }

    pub fn cell(&self, indices: &[String]) -> String {
        format!("{}[{}]", self.base, self.position(indices))
    }

    /// The condition for indices to be in bounds.
    pub fn contains(&self, indices: &[String]) -> String {
        let tests = indices.iter().zip(&self.extents).map(|(index, extent)| format!("(u64){index} < (u64){extent}"));
        tests.collect::<Vec<_>>().join(" && ")
    }

    /// The first two axes of a dense array as one.
    pub fn flattened(mut self) -> Self {
        let rows = self.extents.remove(0);
        self.extents[0] = format!("({rows} * {})", self.extents[0]);
        self.strides.remove(0);
        self
    }
}

impl Printer<'_> {
    /// Declares a buffer, which starts `offset` bytes into its memory.
    pub(super) fn buffer(&mut self, number: usize, offset: &str) {
        let buffer = &self.kernel.storage.buffers[number];
        let ty = c_type(buffer.elem);
        let size = self.variant.group_size;
        let start = match buffer.home {
            Home::Private(cells) => return say!(self, "{ty} buffer_{number}[{}];", cells.max(1)),
            Home::Interleaved => format!("(scratch + {offset}) + (offset)GROUP * {size} + lane"),
            Home::Group if self.variant.spills => {
                format!("(scratch + GROUP * {} + {offset})", word(Header::Slab as usize))
            }
            Home::Group => format!("(shared + {} + (u32){offset})", self.kernel.fixed_shared_bytes(size)),
        };
        let space = self.space(buffer.home).qualifier();
        say!(self, "{space}{ty} *buffer_{number} = ({space}{ty} *){start};");
    }

    fn space(&self, home: Home) -> Space {
        match home {
            Home::Private(_) => Space::Private,
            Home::Group if !self.variant.spills => Space::Shared,
            Home::Group | Home::Interleaved => Space::Global,
        }
    }

    /// A dense array in a buffer.
    pub(super) fn dense(&self, number: usize, extents: Vec<String>) -> View {
        let buffer = &self.kernel.storage.buffers[number];
        let mut strides = vec![match buffer.home {
            Home::Interleaved => format!("((offset)GROUPS * {})", self.variant.group_size),
            _ => "1".into(),
        }];
        for extent in extents[1..].iter().rev() {
            strides.insert(0, format!("({})", scaled(extent, &strides[0])));
        }
        View {
            base: format!("buffer_{number}"),
            space: self.space(buffer.home),
            elem: buffer.elem,
            start: "0".into(),
            extents,
            strides,
        }
    }

    /// Binds an owner to its buffer.
    pub(super) fn own(&mut self, array: Var, extents: Vec<String>) -> View {
        let view = self.dense(self.kernel.storage.owners[&array], extents);
        self.views.insert(array, view.clone());
        view
    }

    pub(super) fn view(&self, array: impl Into<Operand>) -> View {
        let Operand::Var(array) = array.into() else { unreachable!("no constant is an array") };
        self.views[&array].clone()
    }

    pub(super) fn window(&mut self, array: Var, window: &Window) -> View {
        let source = self.view(array);
        let start = self.local("const offset", "start", &source.position(&atoms(&window.start)));
        let stride = |axis: &raido_ir::Axis| match axis.step.as_int() {
            Some(1) => source.strides[axis.source].clone(),
            _ => format!("({})", scaled(&atom(axis.step), &source.strides[axis.source])),
        };
        let (extents, strides) = window.axes.iter().map(|axis| (atom(axis.extent), stride(axis))).unzip();
        View { start, extents, strides, ..source }
    }

    /// Copies an array into a buffer, unless it is there.
    pub(super) fn copy(&mut self, source: &View, buffer: usize) -> View {
        let target = self.dense(buffer, source.extents.clone());
        if target.base == source.base {
            return target;
        }
        let cells: Vec<String> = source.extents.iter().map(|extent| format!("(offset){extent}")).collect();
        let (first, step) = if self.in_unison { ("lane", self.variant.group_size) } else { ("0", 1) };
        self.barrier();
        self.scope(&format!("for (offset cell = {first}; cell < {}; cell += {step})", cells.join(" * ")), |printer| {
            let index = |axis: usize| {
                let quotient =
                    cells[axis + 1..].iter().fold("cell".to_owned(), |cell, extent| format!("{cell} / {extent}"));
                if axis == 0 { format!("({quotient})") } else { format!("({quotient} % {})", cells[axis]) }
            };
            let indices: Vec<String> = (0..cells.len()).map(index).collect();
            let unit = &target.strides[cells.len() - 1];
            say!(printer, "{}[{}] = {};", target.base, scaled("cell", unit), source.cell(&indices));
        });
        self.barrier();
        target
    }
}
