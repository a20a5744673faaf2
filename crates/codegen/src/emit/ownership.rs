//! Who holds a reference to each buffer, and variables that take one value after another.
//!
//! Every array but a view holds one reference, from its definition to the last use of it or of its
//! views. A last use that wants a reference takes that one, and an array whose count is then one is
//! updated in place.

use raido_ir::{Block, Operand, ScalarType, Type, Var};

use super::Emitter;
use super::value::{Array, Cell, Lanes, Value};
use crate::c::{Atom, CType};

/// The arrays whose last use is in the statement being printed, with how many uses it has of each.
pub type Dying = Vec<(Var, usize)>;

impl Emitter<'_, '_> {
    /// Prints a block that is handed the references of `held`. `finish` deals with its results.
    pub(super) fn block<T>(&mut self, block: &Block, held: Vec<Var>, finish: impl FnOnce(&mut Self) -> T) -> T {
        let last_uses = self.scope.facts.last_uses(block);
        let outer = std::mem::take(&mut self.dying);
        let mut schedule: Vec<Dying> = vec![Vec::new(); block.stmts.len() + 1];
        let mut born = held;
        for at in 0..=block.stmts.len() {
            for array in born {
                match last_uses.get(&array) {
                    Some(&(last, uses)) => schedule[last].push((array, uses)),
                    None => self.release(self.array(array).owner),
                }
            }
            self.dying = std::mem::take(&mut schedule[at]);
            let Some(stmt) = block.stmts.get(at) else { break };
            self.stmt(stmt);
            self.release_dying();
            born = self.holders(&stmt.results);
        }
        let finished = finish(self);
        self.release_dying();
        self.dying = outer;
        finished
    }

    /// Those of the variables that hold a reference.
    pub(super) fn holders(&self, vars: &[Var]) -> Vec<Var> {
        let facts = &self.scope.facts;
        vars.iter().copied().filter(|&var| facts.vars[var].is_array() && facts.root(var) == var).collect()
    }

    fn release_dying(&mut self) {
        for (array, _) in std::mem::take(&mut self.dying) {
            self.release(self.array(array).owner);
        }
    }

    pub(super) fn release(&mut self, owner: Atom) {
        if owner != Atom::Null {
            self.code.line(format_args!("rd_release({owner});"));
        }
    }

    pub(super) fn retain(&mut self, owner: Atom) {
        self.exclusive.remove(&owner);
        if owner != Atom::Null {
            self.code.line(format_args!("rd_retain({owner});"));
        }
    }

    /// Notes that the statement has finished with one of its uses of an array.
    pub(super) fn finish_use(&mut self, array: Var) {
        let root = self.scope.facts.root(array);
        self.dying.iter_mut().filter(|(dying, _)| *dying == root).for_each(|(_, uses)| *uses -= 1);
    }

    /// The array with a reference that is the caller's to release.
    pub(super) fn take(&mut self, var: Var) -> Array {
        let (array, root) = (self.array(var), self.scope.facts.root(var));
        match self.dying.iter().position(|&dying| dying == (root, 1)) {
            Some(at) => _ = self.dying.remove(at),
            None => self.retain(array.owner),
        }
        array
    }

    /// The operands as variables keep them: an array is taken, and dense.
    pub(super) fn take_for(&mut self, variables: &[Value], operands: &[Operand]) -> Vec<Value> {
        let take = |(variable, &operand): (&Value, &Operand)| match (variable, operand) {
            (Value::Array(wanted), Operand::Var(var)) => {
                let array = self.take(var);
                self.densify(array, wanted.private).into()
            }
            _ => self.value(operand),
        };
        variables.iter().zip(operands).map(take).collect()
    }

    pub(super) fn declare_cell(&mut self, ty: ScalarType, varies: bool) -> Cell {
        if !varies {
            return Cell::uniform(self.code.declare(CType::Scalar(ty)));
        }
        self.declare_lanes(ty, if self.packs(ty) { CType::Vector(ty) } else { self.register_type(ty) })
    }

    pub(super) fn declare_lanes(&mut self, ty: ScalarType, register: CType) -> Cell {
        Cell::varying(ty, self.each_register(register, |_| "{0}".into()))
    }

    /// A C variable, or several, for values of a type. An array's strides are missing until it is [`Self::read`].
    pub(super) fn declare(&mut self, ty: Type, varies: bool) -> Value {
        if !ty.is_array() {
            return self.declare_cell(ty.elem, varies).into();
        }
        let (owner, cells) = (self.code.declare(CType::Buffer), self.code.declare(CType::Pointer(ty.elem)));
        let shape = (0..ty.rank).map(|_| self.code.declare(CType::INDEX)).collect();
        let (elem, strides, offsets) = (ty.elem, Vec::new(), Vec::new());
        Array { elem, owner, cells, shape, strides, offsets, dense: true, private: varies, span: None, streams: None }
            .into()
    }

    pub(super) fn declare_like(&mut self, vars: &[Var]) -> Vec<Value> {
        let declare = |&var: &Var| match self.region.as_ref().is_some_and(|region| region.variance.is_word(var)) {
            true => self.declare_lanes(ScalarType::I64, CType::Vector(ScalarType::I32)).into(),
            false => self.declare(self.scope.facts.vars[var], self.varies(var)),
        };
        vars.iter().map(declare).collect()
    }

    /// The present values of variables.
    pub(super) fn read(&mut self, variables: &[Value]) -> Vec<Value> {
        let read = |variable: &Value| match variable {
            Value::Array(array) => self.dense(array.elem, array.owner, array.cells, &array.shape, array.private).into(),
            _ => variable.clone(),
        };
        variables.iter().map(read).collect()
    }

    /// Copies of the present values, which later assignments leave alone.
    pub(super) fn snapshot(&mut self, variables: &[Value]) -> Vec<Value> {
        let mut copy = |variable: &Value| {
            let (ty, varies) = match variable {
                Value::Array(array) => (Type::array(array.elem, array.shape.len()), array.private),
                _ => (Type::scalar(variable.cell().ty), variable.cell().as_uniform().is_none()),
            };
            self.declare(ty, varies)
        };
        let copies: Vec<Value> = variables.iter().map(&mut copy).collect();
        self.assign(&copies, variables);
        self.read(&copies)
    }

    pub(super) fn assign_cell(&mut self, variable: &Cell, value: &Cell) {
        self.assign(&[variable.clone().into()], &[value.clone().into()]);
    }

    /// Assigns all at once. The references of the arrays pass to the variables.
    pub(super) fn assign(&mut self, variables: &[Value], values: &[Value]) {
        let mut moves = Vec::new();
        for (variable, value) in variables.iter().zip(values) {
            let sources = match variable {
                Value::Cell(Cell { lanes: Lanes::Varying(registers), .. }) => {
                    self.registers_of_width(value.cell(), registers[0].ty().width())
                }
                _ => value.parts(),
            };
            moves.extend(variable.parts().into_iter().zip(sources).filter(|(to, from)| to != from));
        }
        let overwritten: rustc_hash::FxHashSet<Atom> = moves.iter().map(|&(to, _)| to).collect();
        for (_, from) in moves.iter_mut().filter(|(_, from)| overwritten.contains(from)) {
            *from = self.code.define(from.ty(), *from);
        }
        moves.into_iter().for_each(|(to, from)| self.code.assign(to, from));
    }

    /// Says of each operand whether it is an array with no other reference.
    pub(super) fn assign_operands(&mut self, variables: &[Value], operands: &[Operand]) -> Vec<bool> {
        let values = self.take_for(variables, operands);
        self.assign(variables, &values);
        values
            .iter()
            .map(|value| matches!(value, Value::Array(array) if self.exclusive.contains(&array.owner)))
            .collect()
    }

    /// As `assign_operands`, making sure that the `writable` arrays have no other reference.
    pub(super) fn assign_writable(&mut self, variables: &[Value], operands: &[Operand], writable: &[bool]) {
        let mut values = self.take_for(variables, operands);
        for (value, _) in values.iter_mut().zip(writable).filter(|(_, writable)| **writable) {
            *value = self.unshare(value.array().clone()).into();
        }
        self.assign(variables, &values);
        self.note_exclusive(variables, writable);
    }

    pub(super) fn note_exclusive(&mut self, variables: &[Value], exclusive: &[bool]) {
        let owners = variables.iter().zip(exclusive).filter(|(_, exclusive)| **exclusive);
        self.exclusive.extend(owners.map(|(variable, _)| variable.array().owner));
    }
}
