//! Appends statements to nested blocks, working out the types of their results.

use crate::{
    Axis, Block, Function, Lambda, Loop, LoopKind, Math, Op, Operand, OriginId, Par, Prim, Renamer, Scalar, ScalarType,
    Sink, Stmt, Type, Var, Vars, Window,
};

/// Builds the body of one function. Ill-typed operands are the caller's fault, and panic.
#[derive(Default)]
pub struct Builder {
    pub vars: Vars,
    current: Vec<Stmt>,
    enclosing: Vec<Vec<Stmt>>,
}

impl Builder {
    /// Goes on from the variables of an existing function.
    pub fn with_vars(vars: Vars) -> Self {
        Self { vars, ..Self::default() }
    }

    pub fn finish(self, name: impl Into<String>, params: Vec<Var>, results: Vec<Operand>) -> Function {
        let body = Block { stmts: self.current, results };
        Function { name: name.into(), vars: self.vars, params, body, ..Function::default() }
    }

    pub fn fresh(&mut self, ty: Type) -> Var {
        self.vars.fresh(ty)
    }

    pub fn type_of(&self, operand: impl Into<Operand>) -> Type {
        self.vars.type_of(operand)
    }

    /// Starts a nested block, which takes all statements until [`Self::close`].
    pub fn open(&mut self) {
        self.enclosing.push(std::mem::take(&mut self.current));
    }

    pub fn close(&mut self, results: Vec<Operand>) -> Block {
        let outer = self.enclosing.pop().expect("a block is open");
        Block { stmts: std::mem::replace(&mut self.current, outer), results }
    }

    pub fn block(&mut self, body: impl FnOnce(&mut Self) -> Vec<Operand>) -> Block {
        self.open();
        let results = body(self);
        self.close(results)
    }

    pub fn lambda(&mut self, types: &[Type], body: impl FnOnce(&mut Self, &[Var]) -> Vec<Operand>) -> Lambda {
        let params: Vec<Var> = types.iter().map(|&ty| self.fresh(ty)).collect();
        let body = self.block(|builder| body(builder, &params));
        Lambda { params, body }
    }

    pub fn push_stmt(&mut self, stmt: Stmt) {
        self.current.push(stmt);
    }

    /// Appends an operation whose results have the given types.
    pub fn push(&mut self, op: Op, types: &[Type]) -> Vec<Var> {
        let results: Vec<Var> = types.iter().map(|&ty| self.fresh(ty)).collect();
        self.push_stmt(Stmt { results: results.clone(), op });
        results
    }

    pub fn push_one(&mut self, op: Op, ty: Type) -> Var {
        self.push(op, &[ty])[0]
    }

    /// Appends a copy of a lambda's body, applied to `args`.
    pub fn inline(&mut self, lambda: &Lambda, args: &[Operand]) -> Vec<Operand> {
        let mut renamer = Renamer::within(&mut self.vars);
        for (&param, &arg) in lambda.params.iter().zip(args) {
            renamer.replace(param, arg);
        }
        let body = renamer.block(&lambda.body);
        self.current.extend(body.stmts);
        body.results
    }

    pub fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        let types: Vec<_> = args.iter().map(|&arg| self.type_of(arg).elem).collect();
        let Some(ty) = prim.result_type(&types) else { panic!("{prim:?} does not take {types:?}") };
        if prim == Prim::Math(Math::NextAfter) && ty.bits() == 16 {
            return self.next_after_in_16_bits(ty, args[0], args[1]);
        }
        self.push_one(Op::Prim(prim, args.to_vec()), Type::scalar(ty)).into()
    }

    /// Steps the bits, since a step in `f32` would round back to where it began.
    fn next_after_in_16_bits(&mut self, ty: ScalarType, from: Operand, towards: Operand) -> Operand {
        let zero = Operand::Const(Scalar::zero(ty));
        let word = |value| Operand::Const(Scalar::from_int(ScalarType::U16, value));
        let rises = self.prim(Prim::Lt, &[from, towards]);
        let falls = self.prim(Prim::Lt, &[towards, from]);
        let is_positive = self.prim(Prim::Lt, &[zero, from]);
        let is_outward = self.prim(Prim::Eq, &[rises, is_positive]);
        let step = self.prim(Prim::Select, &[is_outward, word(1), word(-1)]);
        let bits = self.prim(Prim::Bitcast(ScalarType::U16), &[from]);
        let stepped = self.prim(Prim::Add, &[bits, step]);
        let beside_zero = self.prim(Prim::Select, &[rises, word(1), word(0x8001)]);
        let is_zero = self.prim(Prim::Eq, &[from, zero]);
        let next_bits = self.prim(Prim::Select, &[is_zero, beside_zero, stepped]);
        let next = self.prim(Prim::Bitcast(ty), &[next_bits]);
        let is_nan = self.prim(Prim::Ne, &[from, from]);
        let moves = self.prim(Prim::Or, &[rises, falls]);
        let unmoved = self.prim(Prim::Select, &[is_nan, from, towards]);
        self.prim(Prim::Select, &[moves, next, unmoved])
    }

    pub fn dim(&mut self, array: Var, axis: usize) -> Operand {
        self.push_one(Op::Dim(array, axis), Type::INDEX).into()
    }

    /// All extents: none for a scalar.
    pub fn shape(&mut self, value: impl Into<Operand>) -> Vec<Operand> {
        let Operand::Var(array) = value.into() else { return Vec::new() };
        (0..self.vars[array].rank).map(|axis| self.dim(array, axis)).collect()
    }

    /// The window of the cell or row that the leading `indices` pick.
    pub fn row_window(&mut self, array: Var, indices: &[Operand]) -> Window {
        let rank = self.vars[array].rank;
        let mut start = indices.to_vec();
        start.resize(rank, Operand::index(0));
        let axes = (indices.len()..rank).map(|axis| Axis::along(axis, self.dim(array, axis))).collect();
        Window { start, axes }
    }

    /// The cell, or the view, that a window picks.
    pub fn view(&mut self, array: Var, window: Window) -> Var {
        let ty = Type::array(self.vars[array].elem, window.axes.len());
        self.push_one(if ty.is_array() { Op::View(array, window) } else { Op::Index(array, window.start) }, ty)
    }

    /// The cell or row that the leading `indices` pick.
    pub fn index(&mut self, array: Var, indices: &[Operand]) -> Var {
        let window = self.row_window(array, indices);
        self.view(array, window)
    }

    /// The array with the cell or row under the leading `indices` replaced.
    pub fn update(&mut self, array: Var, indices: &[Operand], value: Operand) -> Var {
        let window = self.row_window(array, indices);
        self.push_one(Op::Update { array, window, value }, self.vars[array])
    }

    pub fn branch(&mut self, condition: Operand, then: Block, otherwise: Block) -> Vec<Var> {
        let types: Vec<Type> = then.results.iter().map(|&result| self.type_of(result)).collect();
        self.push(Op::If { condition, then, otherwise }, &types)
    }

    pub fn repeat(&mut self, repeat: Loop) -> Vec<Var> {
        let types: Vec<Type> = repeat.params.iter().map(|&param| self.vars[param]).collect();
        self.push(Op::Loop(repeat), &types)
    }

    /// A counted loop, whose `body` is given the index and the parameters.
    pub fn for_loop(
        &mut self,
        bound: Operand,
        initial: Vec<Operand>,
        origin: OriginId,
        body: impl FnOnce(&mut Self, Var, &[Var]) -> Vec<Operand>,
    ) -> Vec<Var> {
        let index = self.fresh(self.type_of(bound));
        let types: Vec<Type> = initial.iter().map(|&value| self.type_of(value)).collect();
        let Lambda { params, body } = self.lambda(&types, |builder, params| body(builder, index, params));
        self.repeat(Loop { params, initial, kind: LoopKind::For { index, bound }, body, origin })
    }

    pub fn par(&mut self, par: Par) -> Vec<Var> {
        let mut inputs = par.body.results.iter().map(|&result| self.type_of(result));
        let mut types = Vec::new();
        for sink in &par.sinks {
            let taken = inputs.by_ref().take(sink.inputs());
            match sink {
                Sink::Store { .. } => types.extend(taken.map(Type::stacked)),
                Sink::Reduce(_) => types.extend(taken),
                Sink::Accumulate { targets, .. } => types.extend(targets.iter().map(|&target| self.vars[target])),
            }
        }
        self.push(Op::Par(par), &types)
    }

    /// A nest of parallel loops over `shape`, which stores the scalar that `cell` gives for each index.
    pub fn tabulate(
        &mut self,
        shape: &[Operand],
        origins: &[OriginId],
        cell: impl FnOnce(&mut Self, &[Operand]) -> Operand,
    ) -> Operand {
        self.nest(shape, origins, |builder, place| vec![cell(builder, place)])[0]
    }

    /// The same for any number of scalars, which gives an array of each.
    pub fn nest(
        &mut self,
        shape: &[Operand],
        origins: &[OriginId],
        cell: impl FnOnce(&mut Self, &[Operand]) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let indices: Vec<Var> = shape.iter().map(|_| self.fresh(Type::INDEX)).collect();
        shape.iter().for_each(|_| self.open());
        let mut values = cell(self, &indices.iter().map(|&index| index.into()).collect::<Vec<_>>());
        for (axis, &index) in indices.iter().enumerate().rev() {
            let sinks = vec![Sink::Store { row_shape: shape[axis + 1..].to_vec() }; values.len()];
            let par = Par { index, extent: shape[axis], body: self.close(values), sinks, origins: origins.to_vec() };
            values = self.par(par).into_iter().map(Operand::Var).collect();
        }
        values
    }
}
