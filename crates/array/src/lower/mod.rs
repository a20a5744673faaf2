//! Generates a plan's IR from its key.
//!
//! The function takes the words, then each root's values and mask as arrays of one axis, and then the
//! arrays that an assignment updates. It gives those arrays back, and then each result's values and mask.
//!
//! The updated arrays are the very memory of the first root. That is sound because the host lets a source
//! read only cells that are not written, or that the same iteration then writes, once.

mod assign;
mod code;
mod complex;
mod derivative;
mod device;
mod field;
mod formula;
mod fused;
mod operation;
mod real;
mod reduce;
mod reducer;
mod scan;

use raido_ir::{Entry, Operand, Origin, Port, Prim, Program, ScalarType, Type, Var};
use rustc_hash::FxHashMap;

use crate::DType;
use crate::kernel::{Frame, Operands};
use crate::plan::key::{Access, Action, Key};
use code::{flatten, load};
use derivative::Functions;
use field::Field;

pub use code::{Cell, Code, Emit, ORIGIN, Output};
pub(crate) use code::{monoid, running, stack};
pub(crate) use fused::{Fused, lower_fused};
pub use operation::value as cell_value;
pub(crate) use reducer::Folder;

/// What the host has to know of a plan's function.
#[derive(Default)]
pub(crate) struct Signature {
    /// Whether it updates the first root's values, and its mask.
    pub writes_values: bool,
    pub writes_mask: bool,
    /// Each result's type, and whether it has a mask.
    pub results: Vec<(DType, bool)>,
}

pub(crate) struct Lowering<'a> {
    pub key: &'a Key,
    /// Whether the code is for a GPU, which groups reductions as it sees fit.
    pub is_for_device: bool,
    words: Vec<Operand>,
    roots: Vec<Output>,
    /// The flat arrays that steps have made.
    arrays: FxHashMap<u32, Vec<Output>>,
    constants: FxHashMap<u32, Cell>,
    functions: Functions,
}

/// An index space, and the steps whose cells are computed in it.
#[derive(Clone, Copy)]
pub(crate) struct Space<'a> {
    lowering: &'a Lowering<'a>,
    pub extents: &'a [Operand],
    cells: &'a [u32],
}

/// One index of a space, and the cells that have been computed for it.
struct Point<'a> {
    lowering: &'a Lowering<'a>,
    index: &'a [Operand],
    known: FxHashMap<u32, Cell>,
}

pub(crate) fn lower(key: &Key) -> (Program, Signature) {
    generate(key, false)
}

/// A function with the same signature.
pub(crate) fn lower_for_device(key: &Key) -> Program {
    generate(key, true).0
}

fn generate(key: &Key, is_for_device: bool) -> (Program, Signature) {
    let mut code = Code::default();
    let mut params = Vec::new();
    let mut param = |code: &mut Code, elem| {
        params.push(code.fresh(Type::array(elem, 1)));
        params[params.len() - 1]
    };
    let words = param(&mut code, ScalarType::I64);
    let mut words: Vec<_> = (0..key.words).map(|at| code.index(words, &[Operand::index(at.into())]).into()).collect();
    for step in key.steps.iter().filter(|_| !is_for_device) {
        if let Action::Space { rank, row: row @ 1.. } = step.action {
            words[step.first_word as usize + usize::from(rank) - 1] = Operand::index(row.into());
        }
    }
    let roots = key.roots.iter().map(|root| Output {
        dtype: root.dtype,
        cells: param(&mut code, root.dtype.part()),
        mask: root.has_mask.then(|| param(&mut code, ScalarType::Bool)),
    });
    let (arrays, constants, functions) = Default::default();
    let mut lowering = Lowering { key, is_for_device, words, roots: roots.collect(), arrays, constants, functions };
    let last = key.steps.len() as u32 - 1;
    (0..last).for_each(|id| lowering.prepare(&mut code, id));
    let (signature, results) = lowering.finish(&mut code, last, &mut params);

    let name = if let Action::Kernel { kernel, .. } = key.step(last).action { kernel.name } else { "expression" };
    (program(name, code, params, results), signature)
}

/// The program whose one entry point is the function that `code` has built.
fn program(name: &str, code: Code, params: Vec<Var>, results: Vec<Var>) -> Program {
    let mut program = Program::default();
    program.add_origin(Origin { file: name.into(), construct: "loop".into(), ..Origin::default() });
    let function = program.add_function(code.finish(name, params, results.into_iter().map(Operand::Var).collect()));
    let port =
        |values| vec![Port { name: String::new(), source_type: String::new(), values, opaque: true, consumed: false }];
    let (params, results) = (port(program[function].params.len()), port(program[function].body.results.len()));
    program.entries.push(Entry { name: name.into(), function, params, results });
    program
}

impl<'a> Lowering<'a> {
    fn words(&self, id: u32) -> &[Operand] {
        &self.words[self.key.step(id).first_word as usize..]
    }

    pub fn space(&self, id: u32) -> Space<'_> {
        let Action::Space { rank, .. } = self.key.step(id).action else { unreachable!("a space was expected") };
        Space { lowering: self, extents: &self.words(id)[..rank.into()], cells: self.key.operands(id) }
    }

    /// Emits a step that stands outside all loops. The others are emitted wherever their cells are wanted.
    fn prepare(&mut self, code: &mut Code, id: u32) {
        let (step, operands) = (self.key.step(id), self.key.operands(id));
        let made = match step.action {
            Action::Constant { is_masked } => {
                let parts: Vec<_> = self.words(id)[..step.dtype.parts()]
                    .iter()
                    .map(|&word| from_bits(code, word, step.dtype.part()))
                    .collect();
                let cell = Cell { masked: is_masked.then_some(true.into()), ..Cell::new(step.dtype, &parts) };
                self.constants.insert(id, cell);
                return;
            }
            Action::Store => {
                let space = self.space(operands[0]);
                code.store(space.extents, |code, index| space.cell(code, index))
            }
            Action::Reduce { reducer, tree, reduced, run } => {
                let (space, words) = (self.space(operands[0]), self.words(id));
                let folder = reducer::Folder::new(code, reducer, space, step.dtype);
                Field::from(space).reduce(code, folder, tree, [reduced, run], [words[0], words[1]])
            }
            Action::Scan { reducer, axis } => {
                scan::scan(code, reducer, self.space(operands[0]).into(), axis.into(), step.dtype)
            }
            Action::Open => return self.open_function(code, operands),
            Action::Gradient => return self.gradient(code, id, operands),
            Action::Primal => return self.primal(code, id, operands),
            Action::Adjoint => return self.adjoint(code, id, operands),
            _ => return,
        };
        let flat = Output { cells: flatten(code, made.cells), mask: made.mask.map(|mask| flatten(code, mask)), ..made };
        self.arrays.insert(id, vec![flat]);
    }

    /// Emits the last step, which may add parameters, and gives the function's results.
    fn finish(&self, code: &mut Code, id: u32, params: &mut Vec<Var>) -> (Signature, Vec<Var>) {
        let operands = self.key.operands(id);
        let outputs = match self.key.step(id).action {
            Action::Assign { in_order } => return assign::assign(code, self.space(operands[0]), in_order, params),
            Action::Kernel { kernel, setting } => {
                let operands = Operands { lowering: self, spaces: operands };
                (kernel.build)(&mut Frame { code, operands, setting, words: self.words(id) })
            }
            _ => operands.iter().map(|operand| self.arrays[operand][0]).collect(),
        };
        let results = outputs.iter().map(|output| (output.dtype, output.mask.is_some())).collect();
        let arrays = outputs.iter().flat_map(|output| [output.cells].into_iter().chain(output.mask)).collect();
        (Signature { results, ..Signature::default() }, arrays)
    }
}

/// The scalar whose bits are the low ones of a word.
fn from_bits(code: &mut Code, word: Operand, ty: ScalarType) -> Operand {
    if !ty.is_float() {
        return code.convert(word, ty);
    }
    let bits = code.convert(word, unsigned_like(ty));
    code.prim(Prim::Bitcast(ty), &[bits])
}

/// The type of a float's bits.
fn unsigned_like(float: ScalarType) -> ScalarType {
    [ScalarType::U16, ScalarType::U32, ScalarType::U64][float.bytes().ilog2() as usize - 1]
}

impl<'a> Space<'a> {
    fn at<'b>(self, index: &'b [Operand]) -> Point<'b>
    where
        'a: 'b,
    {
        Point { lowering: self.lowering, index, known: FxHashMap::default() }
    }

    pub fn cell(self, code: &mut Code, index: &[Operand]) -> Cell {
        self.at(index).cell(code, self.cells[0])
    }

    pub fn is_masked(self, code: &mut Code) -> bool {
        Field::from(self).is_masked(code)
    }
}

/// Where a gather leads from one point.
struct Lookup<'a> {
    source: Space<'a>,
    index: Vec<Operand>,
    /// The union of the indices' masks.
    masked: Option<Operand>,
    /// Whether the index applies, and the cell to give if not.
    border: Option<(Operand, Cell)>,
}

impl<'a> Point<'a> {
    fn cell(&mut self, code: &mut Code, id: u32) -> Cell {
        if let Some(&cell) = self.known.get(&id).or(self.lowering.constants.get(&id)) {
            return cell;
        }
        let lowering = self.lowering;
        let (step, operands) = (lowering.key.step(id), lowering.key.operands(id));
        let cell = match step.action {
            Action::Position(access) => Cell::new(DType::I64, &[self.position(code, id, access)]),
            Action::Load { root, access } => {
                let position = self.position(code, id, access);
                load(code, lowering.roots[root as usize], position)
            }
            Action::Read { output, access } => {
                let position = self.position(code, id, access);
                load(code, lowering.arrays[&operands[0]][output as usize], position)
            }
            Action::Map(operation) => {
                let mut cells = Vec::new();
                for &operand in operands {
                    cells.push(self.cell(code, operand));
                }
                operation::apply(code, operation, step.dtype, &cells, lowering.functions.depth() > 0)
            }
            _ => self.gathered(code, id),
        };
        self.known.insert(id, cell);
        cell
    }

    fn position(&self, code: &mut Code, id: u32, access: Access) -> Operand {
        let mut words = self.lowering.words(id).iter().copied();
        let mut next = || words.next().expect("an access has a word for each stride that is not in its class");
        let mut position = next();
        for (axis, &index) in self.index.iter().enumerate() {
            let stride = access.stride(axis, self.index.len()).map_or_else(&mut next, Operand::index);
            let distance = code.times(index, stride);
            position = code.plus(position, distance);
        }
        position
    }

    fn gathered(&mut self, code: &mut Code, id: u32) -> Cell {
        let Lookup { source, index, masked, border } = self.lookup(code, id);
        let cell = source.cell(code, &index);
        let cell = Cell { masked: code.either(cell.masked, masked), ..cell };
        border.map_or(cell, |(inside, fill)| code.choose(inside, cell, fill))
    }

    fn lookup(&mut self, code: &mut Code, id: u32) -> Lookup<'a> {
        let (key, mut cells) = (self.lowering.key, Vec::new());
        let Action::Gather { is_flat, has_border } = key.step(id).action else { unreachable!("a gather was expected") };
        let source = self.lowering.space(key.operands(id)[0]);
        for &operand in &key.operands(id)[1..] {
            cells.push(self.cell(code, operand));
        }
        let border = has_border.then(|| cells.split_off(cells.len() - 2)).map(|border| (border[0].re, border[1]));
        let index = match is_flat {
            true => code.unravel(cells[0].re, source.extents),
            false => cells.iter().map(|cell| cell.re).collect(),
        };
        let masked = cells.iter().fold(None, |masked, cell| code.either(masked, cell.masked));
        Lookup { source, index, masked, border }
    }
}
