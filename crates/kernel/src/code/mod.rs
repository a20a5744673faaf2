//! Builds one IR function, and knows its integers while it does: their ranges and their polynomials.
//!
//! Equal operations are built once, and cheap ones go to the outermost block that has their operands.
//! A value is therefore invariant in a loop exactly when its [`Code::level`] is below the body's.

mod branch;
mod narrow;
mod poly;
mod prune;
mod range;

use raido_ir::Prim::{self, *};
use raido_ir::apply::apply;
use raido_ir::{Block, Builder, Function, Op, Operand, Scalar, ScalarType, Stmt, Type, Var, Vars};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use narrow::stays_small;
pub(crate) use poly::Poly;
pub(crate) use prune::drop_unused;
pub(crate) use range::Range;

pub(crate) const TRUE: Operand = Operand::Const(Scalar::TRUE);
pub(crate) const FALSE: Operand = Operand::Const(Scalar::FALSE);

/// A block that is being built.
#[derive(Default)]
pub(crate) struct Scope {
    stmts: Vec<Stmt>,
    shared: FxHashMap<Op, Var>,
    is_loop: bool,
}

impl Scope {
    pub fn into_block(self, results: Vec<Operand>) -> Block {
        Block { stmts: self.stmts, results }
    }
}

pub(crate) struct Code {
    pub vars: Vars,
    scopes: Vec<Scope>,
    levels: FxHashMap<Var, usize>,
    definitions: FxHashMap<Var, (Prim, Vec<Operand>)>,
    ranges: FxHashMap<Var, Range>,
    polys: FxHashMap<Var, Poly>,
    /// Whether `i32`s and 16-bit integers have twins too.
    pub narrows_to_bytes: bool,
    /// The low half of an integer's bits, where they can be had without computing it.
    low_halves: FxHashMap<Var, Operand>,
    /// Loads that are in bounds whichever branch is taken.
    harmless: FxHashSet<Var>,
}

impl Code {
    pub fn new() -> Self {
        Self {
            vars: Vars::default(),
            scopes: vec![Scope::default()],
            levels: FxHashMap::default(),
            definitions: FxHashMap::default(),
            ranges: FxHashMap::default(),
            polys: FxHashMap::default(),
            narrows_to_bytes: false,
            low_halves: FxHashMap::default(),
            harmless: FxHashSet::default(),
        }
    }

    pub fn finish(mut self, name: &str, params: Vec<Var>, results: Vec<Operand>) -> Function {
        let mut body = self.close().into_block(results);
        prune::drop_unread_scratch(&mut body);
        drop_unused(&mut body);
        Function { name: name.into(), vars: self.vars, params, body, ..Function::default() }
    }

    /// The level of the innermost open block. The function's own is zero.
    pub fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    pub fn level(&self, operand: impl Into<Operand>) -> usize {
        operand.into().as_var().and_then(|var| self.levels.get(&var).copied()).unwrap_or(0)
    }

    pub fn open(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn open_loop(&mut self) {
        self.scopes.push(Scope { is_loop: true, ..Scope::default() });
    }

    pub fn close(&mut self) -> Scope {
        self.scopes.pop().expect("a block is open")
    }

    pub fn reopen(&mut self, scope: Scope) {
        self.scopes.push(scope);
    }

    pub fn ty(&self, operand: impl Into<Operand>) -> ScalarType {
        self.vars.type_of(operand).elem
    }

    /// A variable that the innermost block is given.
    pub fn fresh(&mut self, ty: Type) -> Var {
        self.fresh_at(self.depth(), ty)
    }

    pub fn fresh_at(&mut self, level: usize, ty: Type) -> Var {
        let var = self.vars.fresh(ty);
        self.levels.insert(var, level);
        var
    }

    pub fn push(&mut self, op: Op, types: &[Type]) -> Vec<Var> {
        let results: Vec<Var> = types.iter().map(|&ty| self.fresh(ty)).collect();
        let level = self.depth();
        self.scopes[level].stmts.push(Stmt { results: results.clone(), op });
        results
    }

    /// A pure operation, which is appended to the block at `level` unless an open block has it.
    pub fn shared(&mut self, op: Op, ty: Type, level: usize) -> Var {
        if let Some(&known) = self.scopes.iter().find_map(|scope| scope.shared.get(&op)) {
            return known;
        }
        let result = self.fresh_at(level, ty);
        self.scopes[level].shared.insert(op.clone(), result);
        self.scopes[level].stmts.push(Stmt { results: vec![result], op });
        result
    }

    pub fn note_harmless(&mut self, load: Var) {
        self.harmless.insert(load);
    }

    pub fn definition(&self, operand: Operand) -> Option<(Prim, &[Operand])> {
        self.definitions.get(&operand.as_var()?).map(|(prim, args)| (*prim, &args[..]))
    }

    pub fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        let constants: Option<Vec<Scalar>> = args.iter().map(|arg| arg.as_const()).collect();
        if let Some(constants) = constants.filter(|_| !matches!(prim, Math(_) | Libm(_))) {
            return Operand::Const(apply(prim, &constants));
        }
        if let Some(simpler) = self.simplified(prim, args).or_else(|| self.narrowed(prim, args)) {
            return simpler;
        }
        let poly = self.poly_of(prim, args);
        if let Some(constant) = poly.as_ref().and_then(Poly::as_constant) {
            return Operand::index(constant);
        }
        let count = self.vars.count();
        let result = self.emit(prim, args);
        if result.index() == count {
            self.polys.extend(poly.map(|poly| (result, poly)));
            self.note_low_half(result, prim, args);
        }
        result.into()
    }

    fn emit(&mut self, prim: Prim, args: &[Operand]) -> Var {
        let types: Vec<ScalarType> = args.iter().map(|&arg| self.ty(arg)).collect();
        let Some(ty) = prim.result_type(&types) else { panic!("{prim:?} does not take {types:?}") };
        let outermost = args.iter().map(|&arg| self.level(arg)).max().unwrap_or(0);
        let leaves_loop = self.scopes[outermost + 1..].iter().any(|scope| scope.is_loop);
        let is_exact = !types.iter().any(|ty| ty.is_float()) && !ty.is_float();
        let is_cheap = prim.cost() <= 1;
        let moves = if leaves_loop { is_exact || is_cheap } else { is_exact && is_cheap };
        let count = self.vars.count();
        let level = if moves { outermost } else { self.depth() };
        let result = self.shared(Op::Prim(prim, args.to_vec()), Type::scalar(ty), level);
        if result.index() == count {
            self.definitions.insert(result, (prim, args.to_vec()));
            if let Some(range) = self.range_of(prim, args, ty) {
                self.ranges.insert(result, range);
            }
        }
        result
    }

    fn simplified(&mut self, prim: Prim, args: &[Operand]) -> Option<Operand> {
        let ty = self.ty(args[args.len() - 1]);
        let is = |operand: Operand, value: i128| operand.as_int() == Some(value);
        match (prim, args) {
            (Convert(to), &[a]) if to == ty => Some(a),
            (Select, &[condition, a, b]) => self.simplified_select(condition, a, b),
            _ if ty.is_float() => None,
            (Add | Or | Xor, &[zero, other] | &[other, zero]) if is(zero, 0) => Some(other),
            (Sub | Shl | Shr, &[a, zero]) if is(zero, 0) => Some(a),
            (Mul | And, &[zero, _] | &[_, zero]) if is(zero, 0) => Some(zero),
            (Mul, &[one, other] | &[other, one]) | (Div, &[other, one]) if is(one, 1) => Some(other),
            (Div | Mod, &[a, divisor]) if divisor.as_int().is_some_and(|by| by > 0 && by.count_ones() == 1) => {
                let by = divisor.as_int()?;
                let (prim, operand) = if prim == Div { (Shr, by.trailing_zeros().into()) } else { (And, by - 1) };
                Some(self.prim(prim, &[a, Operand::Const(Scalar::from_int(ty, operand))]))
            }
            (And, &[TRUE, other] | &[other, TRUE]) => Some(other),
            (Or, &[TRUE, _] | &[_, TRUE]) => Some(TRUE),
            (And | Or | Min | Max, &[a, b]) if a == b => Some(a),
            (Not, &[a]) => self.definition(a).filter(|(inner, _)| *inner == Not).map(|(_, args)| args[0]),
            (Min | Max, &[a, b]) => self.decided(Le, a, b).map(|is_less| if is_less == (prim == Min) { a } else { b }),
            (Eq | Ne | Lt | Le, &[a, b]) => self.decided(prim, a, b).map(Operand::from),
            _ => None,
        }
    }

    fn simplified_select(&mut self, condition: Operand, a: Operand, b: Operand) -> Option<Operand> {
        match (condition, a, b) {
            (TRUE, ..) => return Some(a),
            (FALSE, ..) => return Some(b),
            _ if a == b => return Some(a),
            (_, TRUE, _) => return Some(self.or(condition, b)),
            (_, _, FALSE) => return Some(self.and(condition, a)),
            (_, FALSE, _) | (_, _, TRUE) => {
                let opposite = self.not(condition);
                return Some(self.select(opposite, b, a));
            }
            _ => {}
        }
        match self.definition(condition)? {
            (Lt | Le, &[less, more]) if self.ty(a).is_integer() && (less, more) == (a, b) => Some(self.min(a, b)),
            (Lt | Le, &[less, more]) if self.ty(a).is_integer() && (less, more) == (b, a) => Some(self.max(a, b)),
            _ => None,
        }
    }

    /// The scalars that `write` computes from `inputs` with a plain builder, which takes only primitives.
    pub fn replay(
        &mut self,
        inputs: &[Operand],
        write: impl FnOnce(&mut Builder, &[Operand]) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let types: Vec<Type> = inputs.iter().map(|&input| self.vars.type_of(input)).collect();
        let lambda = Builder::default().lambda(&types, |builder, params| {
            write(builder, &params.iter().map(|&param| param.into()).collect::<Vec<_>>())
        });
        let mut values: FxHashMap<Var, Operand> = lambda.params.into_iter().zip(inputs.iter().copied()).collect();
        let value = |values: &FxHashMap<Var, Operand>, of: &Operand| of.as_var().map_or(*of, |var| values[&var]);
        for stmt in lambda.body.stmts {
            let Op::Prim(prim, args) = stmt.op else { unreachable!("a formula has only primitives") };
            let args: Vec<Operand> = args.iter().map(|arg| value(&values, arg)).collect();
            values.insert(stmt.results[0], self.prim(prim, &args));
        }
        lambda.body.results.iter().map(|result| value(&values, result)).collect()
    }

    pub fn not(&mut self, a: Operand) -> Operand {
        self.prim(Not, &[a])
    }

    pub fn select(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand {
        self.prim(Select, &[condition, if_true, if_false])
    }

    pub fn convert(&mut self, a: Operand, to: ScalarType) -> Operand {
        self.prim(Convert(to), &[a])
    }

    /// A constant of the same type as `other`.
    pub fn like(&self, other: Operand, value: f64) -> Operand {
        Operand::Const(Scalar::from_float(self.ty(other), value))
    }

    pub fn is_finite(&mut self, a: Operand) -> Operand {
        let size = self.prim(Abs, &[a]);
        self.lt(size, self.like(a, f64::INFINITY))
    }

    /// Whether `0 <= index < extent`.
    pub fn is_within(&mut self, index: Operand, extent: Operand) -> Operand {
        let (above, below) = (self.le(Operand::index(0), index), self.lt(index, extent));
        self.and(above, below)
    }
}

macro_rules! binary {
    ($($name:ident $prim:ident),*) => {
        impl Code {$(
            pub fn $name(&mut self, a: Operand, b: Operand) -> Operand {
                self.prim($prim, &[a, b])
            }
        )*}
    };
}

binary!(add Add, sub Sub, mul Mul, div Div, min Min, max Max, and And, or Or, eq Eq, ne Ne, lt Lt, le Le);
