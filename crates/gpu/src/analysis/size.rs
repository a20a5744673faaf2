//! Extents within a nest, as expressions that the host can evaluate before it launches anything.
//!
//! An extent that is the same in every iteration can become an axis of a grid. One that merely has such a bound
//! still tells how much memory to set aside.

use std::sync::Arc;

use raido_ir::apply::apply;
use raido_ir::{Block, Loop, LoopKind, Op, Operand, Prim, Scalar, ScalarType, Stmt, Var, Vars};
use rustc_hash::FxHashMap;

use crate::code::Code;

/// Larger expressions are given up, as shared operands would make them grow exponentially.
const MOST_NODES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Size {
    Host(Operand),
    Dim(Var, usize),
    Prim(Prim, Arc<[Size]>),
}

impl Size {
    fn of(prim: Prim, args: Vec<Size>) -> Option<Self> {
        if let Some(values) = args.iter().map(Size::constant).collect::<Option<Vec<_>>>() {
            return Some(Self::Host(Operand::Const(apply(prim, &values))));
        }
        Some(Self::Prim(prim, args.into())).filter(|size| size.nodes() <= MOST_NODES)
    }

    fn nodes(&self) -> usize {
        if let Self::Prim(_, args) = self { 1 + args.iter().map(Size::nodes).sum::<usize>() } else { 1 }
    }

    pub fn constant(&self) -> Option<Scalar> {
        if let Self::Host(operand) = self { operand.as_const() } else { None }
    }

    pub fn for_each_var(&self, visit: &mut impl FnMut(Var)) {
        match self {
            Self::Host(operand) => operand.as_var().into_iter().for_each(visit),
            Self::Dim(array, _) => visit(*array),
            Self::Prim(_, args) => args.iter().for_each(|arg| arg.for_each_var(visit)),
        }
    }

    /// `leaf` gives a host scalar, or an extent of a host array.
    pub fn evaluate(&self, leaf: &impl Fn(Var, usize) -> Scalar) -> Scalar {
        match self {
            Self::Host(Operand::Const(value)) => *value,
            Self::Host(Operand::Var(var)) => leaf(*var, 0),
            Self::Dim(array, axis) => leaf(*array, *axis),
            Self::Prim(prim, args) => apply(*prim, &args.iter().map(|arg| arg.evaluate(leaf)).collect::<Vec<_>>()),
        }
    }

    /// Computes it in host code.
    pub fn emit(&self, code: &mut Code) -> Operand {
        match self {
            Self::Host(operand) => *operand,
            Self::Dim(array, axis) => code.dim(*array, *axis),
            Self::Prim(prim, args) => {
                let args: Vec<Operand> = args.iter().map(|arg| arg.emit(code)).collect();
                code.prim(*prim, &args)
            }
        }
    }

    /// The same for an extent, which may be negative where the check that says so has yet to run.
    pub fn emit_extent(&self, code: &mut Code) -> Operand {
        let extent = self.emit(code);
        extent.as_int().map_or_else(|| code.max(extent, 0i64), |extent| Operand::index(extent.max(0) as i64))
    }
}

/// What is known of an integer.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub most: Size,
    pub is_exact: bool,
    is_natural: bool,
}

impl Bound {
    fn exact(most: Size) -> Self {
        let is_natural = matches!(most, Size::Dim(..)) || most.constant().and_then(Scalar::as_int) >= Some(0);
        Self { most, is_exact: true, is_natural }
    }

    fn loose(self) -> Self {
        Self { is_exact: false, ..self }
    }

    fn natural(self) -> Self {
        Self { is_natural: true, ..self }
    }

    /// A bound on one of two values.
    fn either(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (a, b) = a.zip(b)?;
        let is_exact = a.is_exact && b.is_exact && a.most == b.most;
        let is_natural = a.is_natural && b.is_natural;
        let most = if a.most == b.most { a.most } else { Size::of(Prim::Max, vec![a.most, b.most])? };
        Some(Self { most, is_exact, is_natural })
    }
}

/// A bound for each axis of an array, or one for a scalar.
type Bounds = Vec<Option<Bound>>;

/// The bounds of the variables of a nest. All others are the host's.
#[derive(Default)]
pub struct Sizes(FxHashMap<Var, Bounds>);

impl Sizes {
    pub fn of<'a>(
        vars: &Vars,
        indices: impl Iterator<Item = (Var, Operand)>,
        stmts: impl Iterator<Item = &'a Stmt>,
    ) -> Self {
        let mut sizes = Self::default();
        indices.for_each(|(index, extent)| sizes.count(index, extent));
        stmts.for_each(|stmt| sizes.learn(vars, stmt));
        sizes
    }

    pub fn bound(&self, operand: Operand) -> Option<Bound> {
        match operand.as_var().and_then(|var| self.0.get(&var)) {
            Some(bounds) => bounds[0].clone(),
            None => Some(Bound::exact(Size::Host(operand))),
        }
    }

    /// The value of a scalar that is the same throughout the nest.
    pub fn exact(&self, operand: Operand) -> Option<Size> {
        self.bound(operand).filter(|bound| bound.is_exact).map(|bound| bound.most)
    }

    /// The shape of a value, if it is the same throughout the nest.
    pub fn exact_shape(&self, vars: &Vars, value: Operand) -> Option<Vec<Size>> {
        let bounds = self.bounds(vars, value).into_iter().take(vars.type_of(value).rank);
        bounds.map(|bound| bound.filter(|bound| bound.is_exact).map(|bound| bound.most)).collect()
    }

    pub fn largest_shape(&self, vars: &Vars, value: Operand) -> Option<Vec<Size>> {
        self.bounds(vars, value).into_iter().take(vars.type_of(value).rank).map(|bound| Some(bound?.most)).collect()
    }

    fn bounds(&self, vars: &Vars, value: Operand) -> Bounds {
        let Some(array) = value.as_var().filter(|&var| vars[var].is_array()) else { return vec![self.bound(value)] };
        let of_host = || (0..vars[array].rank).map(|axis| Some(Bound::exact(Size::Dim(array, axis)))).collect();
        self.0.get(&array).cloned().unwrap_or_else(of_host)
    }

    fn count(&mut self, index: Var, extent: Operand) {
        self.0.insert(index, vec![self.bound(extent).map(|bound| bound.loose().natural())]);
    }

    fn forget(&mut self, vars: &Vars, var: Var) {
        self.0.insert(var, vec![None; vars[var].rank.max(1)]);
    }

    fn block(&mut self, vars: &Vars, block: &Block) -> Vec<Bounds> {
        block.stmts.iter().for_each(|stmt| self.learn(vars, stmt));
        block.results.iter().map(|&result| self.bounds(vars, result)).collect()
    }

    fn learn(&mut self, vars: &Vars, stmt: &Stmt) {
        let extent = |extent: Operand| self.bound(extent).map(Bound::natural);
        let learnt = match &stmt.op {
            Op::Prim(prim, args) => vec![vec![self.prim(vars, *prim, args)]],
            Op::Dim(array, axis) => vec![vec![self.bounds(vars, (*array).into()).swap_remove(*axis)]],
            Op::View(_, window) => vec![window.axes.iter().map(|axis| extent(axis.extent)).collect()],
            Op::Blank(shape) => vec![shape.iter().copied().map(extent).collect()],
            Op::Opaque(value) => vec![self.bounds(vars, *value)],
            Op::Flatten(array) => {
                let mut bounds = self.bounds(vars, (*array).into());
                let rows = bounds.remove(0);
                bounds[0] = monotonic(Prim::Mul, rows, bounds[0].take());
                vec![bounds]
            }
            Op::If { then, otherwise, .. } => {
                let sides = self.block(vars, then).into_iter().zip(self.block(vars, otherwise));
                sides.map(|(a, b)| a.into_iter().zip(b).map(|(a, b)| Bound::either(a, b)).collect()).collect()
            }
            Op::Loop(repeat) => self.repeat(vars, repeat),
            op => {
                op.binders().into_iter().for_each(|&var| self.forget(vars, var));
                if let Some((index, extent, _)) = op.counted() {
                    self.count(index, extent);
                }
                op.blocks().into_iter().for_each(|block| _ = self.block(vars, block));
                return stmt.results.iter().for_each(|&result| self.forget(vars, result));
            }
        };
        self.0.extend(stmt.results.iter().copied().zip(learnt));
    }

    /// Assumes that arrays keep their first shapes, then the larger of the first two, and then nothing.
    fn repeat(&mut self, vars: &Vars, repeat: &Loop) -> Vec<Bounds> {
        if let LoopKind::For { index, bound } = repeat.kind {
            self.count(index, bound);
        }
        let first =
            |&value: &Operand| if vars.type_of(value).is_array() { self.bounds(vars, value) } else { vec![None] };
        let mut assumed: Vec<Bounds> = repeat.initial.iter().map(first).collect();
        let mut previous: Vec<Option<Bound>> = Vec::new();
        loop {
            self.0.extend(repeat.params.iter().copied().zip(assumed.clone()));
            let next: Vec<Option<Bound>> = self.block(vars, &repeat.body).into_iter().flatten().collect();
            let mut has_changed = false;
            for (at, (bound, next)) in assumed.iter_mut().flatten().zip(&next).enumerate() {
                let Some(old) = bound.clone() else { continue };
                let is_steady = |new: &Bound| match previous.get(at) {
                    Some(Some(before)) if before.most == new.most && !old.is_exact => true,
                    _ => new.most == old.most && (new.is_exact || !old.is_exact),
                };
                if !next.as_ref().is_some_and(is_steady) {
                    let can_widen = previous.is_empty() || next.as_ref().is_some_and(|new| new.most == old.most);
                    *bound = Bound::either(Some(old), next.clone()).filter(|_| can_widen);
                    has_changed = true;
                }
            }
            if !has_changed {
                return assumed;
            }
            previous = next;
        }
    }

    fn prim(&self, vars: &Vars, prim: Prim, args: &[Operand]) -> Option<Bound> {
        let bounds: Vec<Option<Bound>> = args.iter().map(|&arg| self.bound(arg)).collect();
        let is_exact = |bound: &Option<Bound>| bound.as_ref().is_some_and(|bound| bound.is_exact);
        // A device's elementary functions may differ from the host's in the last bit.
        if bounds.iter().all(is_exact) && !matches!(prim, Prim::Math(_) | Prim::Libm(_)) {
            return Size::of(prim, bounds.into_iter().flatten().map(|bound| bound.most).collect()).map(Bound::exact);
        }
        let elem = vars.type_of(args[args.len() - 1]).elem;
        let is_natural = |bound: &Option<Bound>| bound.as_ref().is_some_and(|bound| bound.is_natural);
        let unknown_sign = |bound: Bound| Bound { is_natural: false, ..bound.loose() };
        match (prim, &bounds[..]) {
            _ if !elem.is_signed() => None,
            (Prim::Convert(ScalarType::I64), [Some(a)]) if elem == ScalarType::I64 => Some(a.clone()),
            (Prim::Convert(ScalarType::I64), [Some(a)]) => {
                Some(Bound { most: Size::of(prim, vec![a.most.clone()])?, ..*a })
            }
            // A narrower bound could wrap where the value does not.
            (Prim::Add, [a, b]) if elem == ScalarType::I64 => monotonic(prim, a.clone(), b.clone()),
            (Prim::Mul, [a, b]) if elem == ScalarType::I64 && is_natural(a) && is_natural(b) => {
                monotonic(prim, a.clone(), b.clone())
            }
            (Prim::Sub, [a, b]) if is_exact(b) => monotonic(prim, a.clone(), b.clone()).map(unknown_sign),
            (Prim::Sub, [a, b]) if is_natural(b) => a.clone().map(unknown_sign),
            (Prim::Min, [a, b]) => if is_exact(b) || a.is_none() { b } else { a }.clone().map(unknown_sign),
            (Prim::Max, [a, b]) | (Prim::Select, [_, a, b]) => Bound::either(a.clone(), b.clone()),
            (Prim::Mod | Prim::Rem, [_, Some(b)]) if b.is_exact => {
                Size::of(Prim::Abs, vec![b.most.clone()]).map(Bound::exact).map(unknown_sign)
            }
            (Prim::Div | Prim::Quot | Prim::Shr, [a, _]) if is_natural(a) => a.clone().map(unknown_sign),
            _ => None,
        }
    }
}

/// The bound of an operation that grows with its operands.
fn monotonic(prim: Prim, a: Option<Bound>, b: Option<Bound>) -> Option<Bound> {
    let (a, b) = a.zip(b)?;
    let (is_exact, is_natural) = (a.is_exact && b.is_exact, a.is_natural && b.is_natural);
    Some(Bound { most: Size::of(prim, vec![a.most, b.most])?, is_exact, is_natural })
}
