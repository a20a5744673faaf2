//! Gives each array that a kernel makes a buffer, of a size that is known at launch.
//!
//! Every such array is dense, and the *owner* of its buffer. An `Opaque` or a loop takes over the buffer of an
//! operand that is dead afterwards, and copies any other. A branch or a loop copies a result that is not in its
//! place already.

use raido_ir::{Block, Loop, Op, Operand, ScalarType, Stmt, Var, Vars};
use rustc_hash::FxHashMap;

use super::size::{Size, Sizes};
use crate::code::{Refusal, Targets, VarSet, for_each_stmt, vars_of};

/// The most bytes of one array, and of all, that a thread keeps in registers or local memory.
const PRIVATE_ARRAY: usize = 512;
const PRIVATE_TOTAL: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// So many cells, of one thread.
    Private(usize),
    /// In scratch memory, where the cells of neighbouring threads alternate.
    Interleaved,
    /// Of a whole group: in shared memory if all such buffers fit, and else in scratch memory.
    Group,
}

#[derive(Debug)]
pub struct Buffer {
    pub elem: ScalarType,
    pub home: Home,
    /// It has to hold each of these.
    pub shapes: Vec<Vec<Size>>,
}

#[derive(Debug, Default)]
pub struct Storage {
    pub buffers: Vec<Buffer>,
    pub owners: FxHashMap<Var, usize>,
    /// For a loop's parameter, where its next value waits while the current ones are still read.
    pub staging: FxHashMap<Var, usize>,
    /// For a view, the owner or the host array that it looks into.
    roots: FxHashMap<Var, Var>,
}

impl Storage {
    /// `is_group` tells that a whole group runs the statements outside parallel loops.
    pub fn plan(vars: &Vars, targets: &Targets, sizes: &Sizes, body: &[Stmt], is_group: bool) -> Result<Self, Refusal> {
        let mut planner = Planner { vars, targets, sizes, storage: Self::default(), takers: VarSet::default() };
        planner.find_views(body);
        planner.find_takers(body, &mut VarSet::default());
        planner.assign(body, if is_group { Home::Group } else { Home::Interleaved })?;
        let mut spare = PRIVATE_TOTAL;
        for buffer in planner.storage.buffers.iter_mut().filter(|buffer| buffer.home == Home::Interleaved) {
            let extent = |size: &Size| usize::try_from(size.constant()?.as_int()?).ok();
            let cells =
                |shape: &Vec<Size>| shape.iter().try_fold(1usize, |cells, size| cells.checked_mul(extent(size)?));
            if let Some(cells) = buffer.shapes.iter().try_fold(1, |most, shape| Some(cells(shape)?.max(most)))
                && cells <= PRIVATE_ARRAY.min(spare) / buffer.elem.bytes()
            {
                spare -= cells * buffer.elem.bytes();
                buffer.home = Home::Private(cells);
            }
        }
        Ok(planner.storage)
    }

    pub fn root(&self, array: Var) -> Var {
        self.roots.get(&array).copied().unwrap_or(array)
    }

    /// The buffer that an array looks into, unless it is the host's.
    pub fn buffer(&self, array: Var) -> Option<usize> {
        self.owners.get(&self.root(array)).copied()
    }

    /// Whether no other thread can see an array.
    pub fn is_unshared(&self, array: Var) -> bool {
        self.buffer(array).is_some_and(|buffer| self.buffers[buffer].home != Home::Group)
    }
}

struct Planner<'a> {
    vars: &'a Vars,
    targets: &'a Targets,
    sizes: &'a Sizes,
    storage: Storage,
    /// The results and parameters whose operands are dead once they have them.
    takers: VarSet,
}

impl Planner<'_> {
    fn find_views(&mut self, body: &[Stmt]) {
        let mut dense = VarSet::default();
        for_each_stmt(body, &mut |stmt| {
            let source = match stmt.op {
                Op::View(source, _) => Some(source),
                Op::Flatten(source) => Some(source).filter(|source| dense.contains(source)),
                _ => None,
            };
            if let Some(source) = source {
                self.storage.roots.insert(stmt.results[0], self.storage.root(source));
            }
            if !matches!(stmt.op, Op::View(..)) {
                dense.extend(stmt.results.iter().chain(stmt.op.binders()));
            }
        });
    }

    fn read(&self, values: &[Operand], live: &mut VarSet) {
        live.extend(vars_of(values).filter(|&var| self.vars[var].is_array()).map(|var| self.storage.root(var)));
    }

    /// Walks backwards. `live` has the roots whose cells are yet to be touched.
    fn find_takers(&mut self, stmts: &[Stmt], live: &mut VarSet) {
        for stmt in stmts.iter().rev() {
            stmt.results.iter().for_each(|result| _ = live.remove(result));
            match &stmt.op {
                Op::Dim(..) | Op::Prim(..) => {}
                Op::Opaque(value) => self.take(&stmt.results, &[*value], live),
                Op::If { then, otherwise, .. } => {
                    let mut other = live.clone();
                    self.find_takers_in(then, live);
                    self.find_takers_in(otherwise, &mut other);
                    live.extend(other);
                }
                op => {
                    // What a loop's body reads from outside is live throughout it, for the next iteration.
                    let own = crate::code::bound_in(std::slice::from_ref(stmt));
                    let mut outer = Vec::new();
                    match op {
                        Op::Loop(repeat) => {
                            outer.extend(self.targets.uses(&repeat.body.stmts));
                            outer.extend(vars_of(&repeat.body.results));
                        }
                        _ => self.targets.for_each_use(op, &mut |var| outer.push(var)),
                    }
                    outer.retain(|var| !own.contains(var));
                    self.read(&crate::code::operands(&outer), live);
                    op.blocks().into_iter().for_each(|block| self.find_takers_in(block, &mut live.clone()));
                    if let Op::Loop(repeat) = op {
                        self.take(&repeat.params, &repeat.initial, live);
                    }
                }
            }
        }
    }

    fn find_takers_in(&mut self, block: &Block, live: &mut VarSet) {
        self.read(&block.results, live);
        self.find_takers(&block.stmts, live);
    }

    fn take(&mut self, takers: &[Var], values: &[Operand], live: &mut VarSet) {
        for (&taker, &value) in takers.iter().zip(values) {
            if value.as_var().is_some_and(|var| !live.contains(&var)) {
                self.takers.insert(taker);
            }
            self.read(&[value], live);
        }
    }

    fn owner(&self, value: Operand) -> Option<usize> {
        self.storage.owners.get(&value.as_var()?).copied()
    }

    /// Makes room for an array in a buffer, or in a new one.
    fn room(&mut self, array: Var, buffer: Option<usize>, home: Home) -> Result<usize, Refusal> {
        let shape = self
            .sizes
            .largest_shape(self.vars, array.into())
            .ok_or("it makes arrays whose sizes vary with the data")?;
        let buffers = &mut self.storage.buffers;
        let buffer = buffer.unwrap_or_else(|| {
            buffers.push(Buffer { elem: self.vars[array].elem, home, shapes: Vec::new() });
            buffers.len() - 1
        });
        if !buffers[buffer].shapes.contains(&shape) {
            buffers[buffer].shapes.push(shape);
        }
        Ok(buffer)
    }

    fn own(&mut self, var: Var, buffer: Option<usize>, home: Home) -> Result<(), Refusal> {
        if self.vars[var].is_array() {
            let buffer = self.room(var, buffer, home)?;
            self.storage.owners.insert(var, buffer);
        }
        Ok(())
    }

    fn inherit(&mut self, var: Var, value: Operand, home: Home) -> Result<(), Refusal> {
        self.own(var, self.owner(value).filter(|_| self.takers.contains(&var)), home)
    }

    fn assign(&mut self, stmts: &[Stmt], home: Home) -> Result<(), Refusal> {
        for stmt in stmts {
            match &stmt.op {
                Op::Blank(_) => self.own(stmt.results[0], None, home)?,
                Op::Flatten(_) if !self.storage.roots.contains_key(&stmt.results[0]) => {
                    self.own(stmt.results[0], None, home)?
                }
                Op::Opaque(value) => self.inherit(stmt.results[0], *value, home)?,
                Op::If { then, otherwise, .. } => {
                    self.assign(&then.stmts, home)?;
                    self.assign(&otherwise.stmts, home)?;
                    // Two owners of one buffer show that a side has taken it over, so nothing later reads it.
                    let mut kept = Vec::new();
                    for ((&result, &a), &b) in stmt.results.iter().zip(&then.results).zip(&otherwise.results) {
                        let buffer = self
                            .owner(a)
                            .filter(|buffer| a != b && self.owner(b) == Some(*buffer) && !kept.contains(buffer));
                        kept.extend(buffer);
                        self.own(result, buffer, home)?;
                    }
                }
                Op::Loop(repeat) => self.repeat(repeat, &stmt.results, home)?,
                Op::Par(par) => self.assign(&par.body.stmts, Home::Interleaved)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn repeat(&mut self, repeat: &Loop, results: &[Var], home: Home) -> Result<(), Refusal> {
        repeat.params.iter().zip(&repeat.initial).try_for_each(|(&param, &value)| self.inherit(param, value, home))?;
        self.assign(&repeat.body.stmts, home)?;
        let carried: Vec<Option<usize>> = repeat.params.iter().map(|&param| self.owner(param.into())).collect();
        for (at, &next) in repeat.body.results.iter().enumerate() {
            let source = next.as_var().and_then(|var| self.storage.buffer(var));
            if source.is_some() && carried.contains(&source) && self.owner(next) != carried[at] {
                let buffer = self.room(repeat.params[at], None, home)?;
                self.storage.staging.insert(repeat.params[at], buffer);
            }
            self.own(results[at], carried[at], home)?;
        }
        Ok(())
    }
}
