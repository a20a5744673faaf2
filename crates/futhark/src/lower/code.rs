//! Emits IR, folding constants and sharing scalar operations as it goes.
//!
//! The sharing is not left to the optimiser because it gives a size that is written twice, such as
//! `n * m`, one operand, and so lets the second check on it be dropped.

use raido_ir::apply::apply;
use raido_ir::{Axis, Builder, Op, Operand, Prim, Scalar, Stmt, Tensor, Type, Var, Window};
use rustc_hash::FxHashMap;

use super::value::{Leaf, Value};

/// The size beyond which an array of literal arrays is put together at run time.
const MAX_LITERAL_CELLS: usize = 1 << 22;

pub fn zero() -> Operand {
    Operand::index(0)
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Fact {
    Computed(Prim, Vec<Operand>),
    Checked(Operand),
}

/// What is known at the point where code is being emitted.
#[derive(Default)]
pub struct Facts {
    known: FxHashMap<Fact, Operand>,
    /// For each open block, what was learnt within it.
    learnt: Vec<Vec<Fact>>,
}

#[derive(Default)]
pub struct Code {
    pub builder: Builder,
    facts: Facts,
    /// Arrays of constants. No statement binds them until linking, which does so where they are used.
    pub literals: FxHashMap<Var, Tensor>,
}

impl Code {
    pub fn open(&mut self) {
        self.builder.open();
        self.facts.learnt.push(Vec::new());
    }

    pub fn close(&mut self) -> Vec<Stmt> {
        for fact in self.facts.learnt.pop().expect("a block is open") {
            self.facts.known.remove(&fact);
        }
        self.builder.close(Vec::new()).stmts
    }

    pub fn append(&mut self, stmts: Vec<Stmt>) {
        stmts.into_iter().for_each(|stmt| self.builder.push_stmt(stmt));
    }

    pub fn take_facts(&mut self) -> Facts {
        std::mem::take(&mut self.facts)
    }

    pub fn restore_facts(&mut self, facts: Facts) {
        self.facts = facts;
    }

    /// Whether the fact is new.
    fn learn(&mut self, fact: Fact, operand: Operand) -> bool {
        let new = !self.facts.known.contains_key(&fact);
        if new {
            self.facts.learnt.last_mut().expect("a block is open").push(fact.clone());
            self.facts.known.insert(fact, operand);
        }
        new
    }

    /// Notes that `condition` holds from here on, and says whether that is news.
    pub fn assume(&mut self, condition: Operand) -> bool {
        condition != true.into() && self.learn(Fact::Checked(condition), condition)
    }

    pub fn assume_natural(&mut self, size: Operand) {
        let comparison = Fact::Computed(Prim::Le, vec![zero(), size]);
        match self.facts.known.get(&comparison) {
            Some(&condition) => self.assume(condition),
            None => self.learn(comparison, true.into()),
        };
    }

    pub fn is_natural(&mut self, size: Operand) -> Operand {
        let condition = self.le(zero(), size);
        if self.facts.known.contains_key(&Fact::Checked(condition)) { true.into() } else { condition }
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        self.builder.type_of(operand)
    }

    pub fn types_of(&self, operands: &[Operand]) -> Vec<Type> {
        operands.iter().map(|&operand| self.type_of(operand)).collect()
    }

    pub fn fresh_all(&mut self, types: &[Type]) -> Vec<Var> {
        types.iter().map(|&ty| self.builder.fresh(ty)).collect()
    }

    pub fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        // The builder alone knows the neighbours of a 16-bit float.
        if prim != Prim::Math(raido_ir::Math::NextAfter)
            && let Some(constants) = args.iter().map(|arg| arg.as_const()).collect::<Option<Vec<_>>>()
        {
            return Operand::Const(apply(prim, &constants));
        }
        if let Some(simpler) = self.identity(prim, args) {
            return simpler;
        }
        let fact = Fact::Computed(prim, args.to_vec());
        if let Some(&earlier) = self.facts.known.get(&fact) {
            return earlier;
        }
        let result = self.builder.prim(prim, args);
        self.learn(fact, result);
        result
    }

    /// The identities that slices, ranges and checks meet when parts of them are left out.
    fn identity(&self, prim: Prim, args: &[Operand]) -> Option<Operand> {
        let is = |operand: Operand, value| operand.as_int() == Some(value);
        let is_float = |operand| self.type_of(operand).elem.is_float();
        let is_bool = |operand| self.type_of(operand) == Type::BOOL;
        match (prim, args) {
            (Prim::Add | Prim::Or, &[a, b] | &[b, a]) if is(b, 0) => Some(a),
            (Prim::Mul, &[a, b] | &[b, a]) if is(b, 1) => Some(a),
            (Prim::Sub, &[a, b]) if is(b, 0) => Some(a),
            (Prim::Quot, &[a, b]) if is(b, 1) => Some(a),
            (Prim::And, &[a, b] | &[b, a]) if is_bool(b) && is(b, 1) => Some(a),
            (Prim::And, &[_, b] | &[b, _]) if is(b, 0) => Some(b),
            (Prim::Or, &[_, b] | &[b, _]) if is_bool(b) && is(b, 1) => Some(b),
            (Prim::Eq | Prim::Le, &[a, b]) if a == b && !is_float(a) => Some(true.into()),
            (Prim::Select, &[condition, a, _]) if is(condition, 1) => Some(a),
            (Prim::Select, &[condition, _, b]) if is(condition, 0) => Some(b),
            (Prim::Convert(to), &[a]) if self.type_of(a).elem == to => Some(a),
            _ => None,
        }
    }

    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        if otherwise == false.into() {
            self.and(condition, then)
        } else if then == true.into() {
            self.or(condition, otherwise)
        } else {
            self.prim(Prim::Select, &[condition, then, otherwise])
        }
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Operand>) -> Operand {
        conditions.into_iter().fold(true.into(), |all, condition| self.and(all, condition))
    }

    /// `0 <= index < extent`.
    pub fn is_within(&mut self, index: Operand, extent: Operand) -> Operand {
        let bounds = [self.is_natural(index), self.lt(index, extent)];
        self.all(bounds)
    }

    pub fn same_shape(&mut self, left: &[Operand], right: &[Operand]) -> Operand {
        let equal: Vec<Operand> = left.iter().zip(right).map(|(&a, &b)| self.eq(a, b)).collect();
        self.all(equal)
    }

    pub fn dim(&mut self, array: Var, axis: usize) -> Operand {
        let extent = self.builder.dim(array, axis);
        self.assume_natural(extent);
        extent
    }

    /// The leaf of a variable about whose shape nothing is known.
    pub fn measure(&mut self, var: Var) -> Leaf {
        let rank = self.builder.vars[var].rank;
        Leaf { operand: var.into(), shape: (0..rank).map(|axis| self.dim(var, axis)).collect() }
    }

    pub fn measure_all(&mut self, vars: &[Var]) -> Vec<Leaf> {
        vars.iter().map(|&var| self.measure(var)).collect()
    }

    /// Completes a window of the leading axes of `leaf` with the whole of the others.
    pub fn window(leaf: &Leaf, leading: &Window) -> Window {
        let mut window = leading.clone();
        for (axis, &extent) in leaf.shape.iter().enumerate().skip(leading.start.len()) {
            window.start.push(zero());
            window.axes.push(Axis::along(axis, extent));
        }
        window
    }

    /// What a window of the leading axes picks. Nothing is checked.
    pub fn view(&mut self, array: &Value, leading: &Window) -> Value {
        array.map(&mut |leaf| {
            let window = Self::window(leaf, leading);
            let shape = window.axes.iter().map(|axis| axis.extent).collect();
            Leaf { operand: self.builder.view(leaf.array(), window).into(), shape }
        })
    }

    pub fn row(&mut self, array: &Value, index: Operand) -> Value {
        self.view(array, &Window { start: vec![index], axes: Vec::new() })
    }

    /// The array with `value` in a window of its leading axes. Nothing is checked.
    pub fn update(&mut self, array: &Value, leading: &Window, value: &Value) -> Value {
        let mut vars = Vec::new();
        for (leaf, value) in array.leaves().into_iter().zip(value.operands()) {
            let update = Op::Update { array: leaf.array(), window: Self::window(leaf, leading), value };
            vars.push(self.builder.push_one(update, self.type_of(leaf.operand)));
        }
        array.held_in(&vars)
    }

    pub fn literal(&mut self, tensor: Tensor) -> Leaf {
        let var = self.builder.fresh(tensor.ty());
        let shape = tensor.shape().iter().map(|&extent| Operand::index(extent as i64)).collect();
        self.literals.insert(var, tensor);
        Leaf { operand: var.into(), shape }
    }

    /// The array of one or more rows.
    pub fn stack(&mut self, rows: &[&Leaf]) -> Leaf {
        if let Some(tensor) = self.constant_stack(rows) {
            return self.literal(tensor);
        }
        let ty = self.type_of(rows[0].operand).stacked();
        let operand = self.builder.push_one(Op::Stack(rows.iter().map(|row| row.operand).collect()), ty).into();
        Leaf { operand, shape: [&[Operand::index(rows.len() as i64)], &rows[0].shape[..]].concat() }
    }

    fn constant_stack(&self, rows: &[&Leaf]) -> Option<Tensor> {
        let mut cells: Vec<Scalar> = Vec::new();
        let mut row_shape: &[usize] = &[];
        for row in rows {
            match row.operand {
                Operand::Const(cell) => cells.push(cell),
                Operand::Var(var) => {
                    let tensor = self.literals.get(&var)?;
                    cells.extend(tensor.cells());
                    row_shape = tensor.shape();
                }
            }
            // Rows that are themselves stacks of one named row would otherwise grow exponentially.
            if cells.len() > MAX_LITERAL_CELLS.max(rows.len()) {
                return None;
            }
        }
        let shape = [&[rows.len()], row_shape].concat();
        let regular = shape.iter().product::<usize>() == cells.len();
        regular.then(|| Tensor::from_cells(self.type_of(rows[0].operand).elem, &cells).reshaped(shape))
    }
}

macro_rules! binary_operations {
    ($($name:ident = $prim:ident),*) => {
        impl Code {$(
            pub fn $name(&mut self, left: Operand, right: Operand) -> Operand {
                self.prim(Prim::$prim, &[left, right])
            }
        )*}
    };
}

binary_operations!(add = Add, sub = Sub, mul = Mul, and = And, or = Or, eq = Eq, ne = Ne, lt = Lt, le = Le);
