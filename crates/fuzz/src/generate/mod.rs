//! Grows a random expression of a given type.
//!
//! Every program that it makes ends, and has one right answer: operators are exactly associative,
//! scatters do not race, and no result depends on the bits of a NaN. This file keeps the scope and
//! picks types and leaves; the others hold the productions.

mod array;
mod control;
mod index;
mod monoid;
mod scalar;

use fastrand::Rng;
use raido::ir::ScalarType::{self, *};

use crate::case::{Case, Param};
use crate::expr::{Expr, words};
use crate::trial::Kind;
use crate::types::{Size, Ty, Work, field_name, product};

/// Makes an expression of the given type, or gives up.
type Production = fn(&mut Generator, &Ty) -> Option<Expr>;

/// The case that `seed` stands for. A smooth one is differentiable almost everywhere.
pub fn generate(seed: u64, smooth: bool) -> Case {
    let mut rng = Rng::with_seed(seed);
    // A program that keeps to a few types shares more values.
    let common = [I32, I32, I64, I64, F32, F32, F64, F64, U32, U64, Bool, I8, U8, I16, U16, F16];
    let palette = match smooth {
        true => vec![F64, F64, F64, F64, F64, I64],
        false => (0..rng.usize(1..=3)).map(|_| common[rng.usize(..common.len())]).collect(),
    };
    let mut generator = Generator {
        smooth,
        may_fail: !smooth && rng.u8(..6) == 0,
        in_kernel: false,
        palette,
        depth: rng.usize(3..=5),
        loops_left: rng.usize(2..=6),
        rng,
        names: 0,
        scope: Vec::new(),
        params: Some(Vec::new()),
        repeats: Work::constant(1),
        work: Vec::new(),
    };
    let (kind, body) = generator.root();
    let Generator { mut rng, params, work, .. } = generator;
    Case::new(seed, kind, params.unwrap_or_default(), body, &work, &mut rng)
}

impl Size {
    fn expr(&self) -> Expr {
        Expr::new(&Ty::INDEX, format!("{self}{}", if self.as_constant().is_some() { "i64" } else { "" }), [])
    }
}

/// A function of two values that depends on all the cells of both.
fn blend(ty: &Ty) -> String {
    match ty {
        Ty::Scalar(Bool) => "(!=)".into(),
        Ty::Scalar(_) => "(+)".into(),
        Ty::Array(_, row) => format!("(map2 {})", blend(row)),
        Ty::Product { fields, named } => {
            let field = |(at, ty)| format!("{} a.{name} b.{name}", blend(ty), name = field_name(*named, at));
            monoid::operator(ty, &product(*named, " =", fields.iter().enumerate().map(field)))
        }
        Ty::Sum(_) => monoid::operator(ty, "match b case #c0 -> a case _ -> b"),
    }
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    /// For an index: the size that it is known to be below.
    below: Option<Size>,
}

impl Variable {
    /// As a parameter, with its type.
    fn binder(&self) -> String {
        format!("(${}: {})", self.name, self.ty)
    }

    fn expr(&self) -> Expr {
        Expr::new(&self.ty, &self.name, [])
    }
}

impl std::fmt::Display for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

struct Generator {
    rng: Rng,
    smooth: bool,
    /// Whether it writes checks that can fail.
    may_fail: bool,
    /// Whether inner arrays should mostly be short.
    in_kernel: bool,
    palette: Vec<ScalarType>,
    /// How much deeper expressions may nest.
    depth: usize,
    loops_left: usize,
    names: usize,
    scope: Vec<Variable>,
    /// The entry point's parameters so far; `None` within a top-level function.
    params: Option<Vec<Param>>,
    /// How often the current expression is evaluated.
    repeats: Work,
    /// The work of each expression so far.
    work: Vec<Work>,
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// Prefers the last items.
    fn pick_recent<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        let at = self.rng.choice(0..items.len())?.max(self.rng.usize(..items.len()));
        Some(items[at].clone())
    }

    fn variable(&mut self, ty: &Ty) -> Variable {
        self.names += 1;
        Variable { name: format!("v{}", self.names), ty: ty.clone(), below: None }
    }

    fn index_below(&mut self, size: &Size) -> Variable {
        Variable { below: Some(size.clone()), ..self.variable(&Ty::INDEX) }
    }

    fn with<T>(&mut self, variables: &[&Variable], inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.len();
        self.scope.extend(variables.iter().copied().cloned());
        let result = inner(self);
        self.scope.truncate(outer);
        result
    }

    /// Generates an expression that reads all of `variables`, so that their values are not dead code.
    fn using(&mut self, variables: &[&Variable], body: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let mut body = self.with(variables, body);
        for &variable in variables {
            if words(&body.marked_text()).any(|word| word == variable.name) || self.chance(10) {
                continue;
            }
            let indices = self.scope.iter().filter(|known| known.below.is_some());
            let narrow = indices.chain([variable; 8]).cloned().collect();
            let (ty, outer) = (body.ty.clone(), std::mem::replace(&mut self.scope, narrow));
            body = Expr::new(&ty, format!("({} ? ?)", blend(&ty)), [body, self.leaf(&ty)]);
            self.scope = outer;
        }
        body
    }

    /// Generates the body of a loop of `size` iterations.
    fn repeated<T>(&mut self, size: &Size, variables: &[&Variable], inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.repeats;
        self.repeats = outer.times(size.bound);
        let result = self.with(variables, inner);
        self.repeats = outer;
        result
    }

    /// Takes one from the program's allowance of loops, which bounds the time to compile it.
    fn spend_loop(&mut self) -> Option<()> {
        self.loops_left = self.loops_left.checked_sub(1)?;
        Some(())
    }

    fn root(&mut self) -> (Kind, Expr) {
        if self.smooth {
            let ty = (0..self.pick(&[0, 0, 1, 1, 1, 2])).fold(Ty::Scalar(F64), |row, _| Ty::array(&self.size(), &row));
            let input = Ty::array(&self.size(), &Ty::Scalar(F64));
            let input = self.leaf(&input);
            return (Kind::Gradient, self.bound(input, |generator| generator.expr(&ty)));
        }
        if self.chance(5) {
            return (Kind::Rounded, self.rounded_sum());
        }
        if self.chance(45) {
            let inputs = self.rng.usize(1..=3);
            return (Kind::Exact, self.kernel(inputs));
        }
        let ty = match self.rng.u8(..10) {
            0 => self.scalar_type(),
            1..=3 => Ty::tuple(vec![self.result_type(), self.result_type()]),
            _ => self.result_type(),
        };
        (Kind::Exact, self.expr(&ty))
    }

    /// Some arrays, and then a nest of loops with a rich body that reads them: work for the vectoriser.
    fn kernel(&mut self, inputs: usize) -> Expr {
        if inputs > 0 {
            let sizes = self.pick(&[&[0][..], &[0], &[0], &[1], &[2], &[0, 2], &[0, 2], &[0, 1], &[2, 0], &[1, 2]]);
            let ty = sizes.iter().rfold(self.scalar_type(), |row, &size| Ty::array(&Size::parameter(size), &row));
            let (array, input) = (self.variable(&ty), self.input(&ty).expect("an array can be an input"));
            let body = self.with(&[&array], |generator| generator.kernel(inputs - 1));
            return Expr::new(&body.ty.clone(), format!("(let ${array} = ? in ?)"), [input, body]);
        }
        self.in_kernel = true;
        let cell = if self.chance(20) { self.result_type().parts()[0].clone() } else { self.scalar_type() };
        let body = |generator: &mut Self| match generator.chance(50) {
            true => generator.expr(&cell),
            false => {
                let local = generator.any_type(1);
                let local = generator.expr(&local);
                generator.bound(local, |generator| generator.expr(&cell))
            }
        };
        let array = match self.chance(25) {
            true => self.tabulate(&Size::parameter(1), |generator| generator.tabulate(&Size::parameter(0), body)),
            false => self.tabulate(&Size::parameter(0), body),
        };
        if self.chance(30) { self.folded(array) } else { array }
    }

    /// An array without sums, whose absent payloads are unspecified.
    fn result_type(&mut self) -> Ty {
        let (size, row) = (self.size(), self.any_type(1));
        if row.contains(&|ty| matches!(ty, Ty::Sum(_))) { self.result_type() } else { Ty::array(&size, &row) }
    }

    fn size(&mut self) -> Size {
        let of_array =
            |variable: &Variable| if let Ty::Array(size, _) = &variable.ty { Some(size.clone()) } else { None };
        let known: Vec<Size> = self.scope.iter().filter_map(of_array).collect();
        match self.pick_recent(&known) {
            _ if self.in_kernel && self.chance(60) => self.pick(&[
                Size::parameter(2),
                Size::parameter(2),
                Size::constant(3),
                Size::constant(5),
                Size::constant(12),
            ]),
            Some(size) if self.chance(60) => size,
            _ if self.chance(15) => Size::constant(self.pick(&[1, 2, 2, 3, 3, 4, 4, 8, 16])),
            _ => Size::parameter(self.pick(&[0, 0, 0, 1, 1, 2])),
        }
    }

    fn elem(&mut self) -> ScalarType {
        self.palette[self.rng.usize(..self.palette.len())]
    }

    fn scalar_type(&mut self) -> Ty {
        Ty::Scalar(self.elem())
    }

    /// A type with arrays nested at most `rank` deep.
    fn any_type(&mut self, rank: usize) -> Ty {
        let part = |generator: &mut Self| match rank > 0 && generator.chance(15) {
            true => Ty::array(&generator.size(), &generator.scalar_type()),
            false => generator.scalar_type(),
        };
        match self.rng.u8(..20) {
            0..=5 if rank > 0 => Ty::array(&self.size(), &self.any_type(rank - 1)),
            6 | 7 => {
                Ty::Product { fields: (0..self.rng.usize(2..=3)).map(|_| part(self)).collect(), named: self.chance(30) }
            }
            8 => Ty::tuple(vec![self.pick(&[Ty::BOOL, Ty::INDEX]), part(self)]),
            9 => Ty::Sum((0..self.rng.usize(1..=2)).map(|_| part(self)).collect()),
            _ => self.scalar_type(),
        }
    }

    fn expr(&mut self, ty: &Ty) -> Expr {
        let depth = self.depth;
        if depth == 0 {
            return self.leaf(ty);
        }
        self.work.push(self.repeats.times(ty.cells()));
        self.depth = depth.saturating_sub(self.pick(&[1, 1, 1, 2]));
        let own: &[(usize, Production)] = match ty {
            Ty::Scalar(_) => {
                &[(30, Self::scalar_op), (8, Self::element), (6, Self::reduction), (8, Self::index_arithmetic)]
            }
            Ty::Array(..) => array::PRODUCTIONS,
            _ => &[
                (25, |generator, ty| Some(generator.construct(ty, Self::expr))),
                (4, Self::element),
                (8, Self::reduction),
            ],
        };
        let productions = own.iter().chain(control::PRODUCTIONS);
        let weighted: Vec<Production> = productions.flat_map(|&(weight, make)| vec![make; weight]).collect();
        let made = (0..3).find_map(|_| self.pick(&weighted)(self, ty));
        self.depth = depth;
        made.unwrap_or_else(|| self.leaf(ty))
    }

    /// An expression that is at most `depth` deep.
    fn shallow(&mut self, depth: usize, ty: &Ty) -> Expr {
        let outer = self.depth;
        self.depth = outer.min(depth);
        let expr = self.expr(ty);
        self.depth = outer;
        expr
    }

    /// Something from the scope where possible, so that values flow on; else an input or a literal.
    fn leaf(&mut self, ty: &Ty) -> Expr {
        self.work.push(self.repeats.times(ty.cells()));
        let scope = self.scope.clone();
        let tries = if self.chance(85) { 4 } else { 0 };
        let found =
            (0..tries).find_map(|_| self.pick_recent(&scope).and_then(|variable| self.reach(variable.expr(), ty)));
        found.or_else(|| self.input(ty)).unwrap_or_else(|| self.construct(ty, Self::leaf))
    }

    /// Gets a `wanted` out of `from` by projections, indexing and conversion.
    fn reach(&mut self, from: Expr, wanted: &Ty) -> Option<Expr> {
        match (from.ty.clone(), wanted) {
            (ty, _) if ty == *wanted => Some(from),
            (Ty::Scalar(_), Ty::Scalar(to)) => self.convert(from, *to),
            (Ty::Product { fields, named }, _) => {
                let at = self.rng.usize(..fields.len());
                self.reach(Expr::new(&fields[at], format!("(?).{}", field_name(named, at)), [from]), wanted)
            }
            (Ty::Array(size, row), Ty::Array(wanted_size, wanted_row)) if size == *wanted_size && self.chance(50) => {
                let x = self.variable(&row);
                let body = self.reach(x.expr(), wanted_row)?;
                Some(Expr::new(wanted, format!("(map (\\{} -> ?) ?)", x.binder()), [body, from]))
            }
            (Ty::Array(size, row), Ty::Scalar(_))
                if row.parts().is_empty() && !self.is_indexing(&size) && self.chance(40) =>
            {
                self.work.push(self.repeats.times(size.bound));
                let template = match *row {
                    Ty::Scalar(Bool) => "(or ?)".into(),
                    Ty::Scalar(elem) if elem.is_float() && !self.smooth => format!("({elem}.maximum ? + 0)"),
                    _ => format!("({row}.sum ?)"),
                };
                self.reach(Expr::new(&row, template, [from]), wanted)
            }
            (Ty::Array(_, row), _) if row.rank() >= wanted.rank() => {
                let row = self.index(from);
                self.reach(row, wanted)
            }
            (Ty::Sum(payloads), _) => {
                let x = self.variable(&payloads[0]);
                let cases = [self.reach(x.expr(), wanted)?, Expr::zero(wanted)];
                Some(Expr::new(
                    wanted,
                    format!("(match ? case #c1 ${x} -> ? case _ -> ?)"),
                    [&[from], &cases[..]].concat(),
                ))
            }
            _ => None,
        }
    }

    fn is_indexing(&self, size: &Size) -> bool {
        self.scope.iter().any(|variable| variable.below.as_ref() == Some(size))
    }

    /// A parameter of the entry point, old or new.
    fn input(&mut self, ty: &Ty) -> Option<Expr> {
        let wants_literal = matches!(ty, Ty::Scalar(_)) && self.chance(if self.smooth { 25 } else { 60 });
        let reuse = self.chance(50);
        let params = self.params.as_mut().filter(|_| !wants_literal && ty.as_tensor([0; 3]).is_some())?;
        let at = params.iter().rposition(|param| reuse && param.ty == *ty).unwrap_or_else(|| {
            self.work.push(ty.cells());
            params.push(Param { name: format!("p{}", params.len()), ty: ty.clone(), seed: self.rng.u64(..) });
            params.len() - 1
        });
        Some(Expr::new(ty, &params[at].name, []))
    }

    /// Builds a value from parts that `part` makes.
    fn construct(&mut self, ty: &Ty, part: fn(&mut Self, &Ty) -> Expr) -> Expr {
        match ty {
            Ty::Scalar(elem) => self.literal(*elem),
            Ty::Array(size, row) => self.tabulate(size, |generator| part(generator, row)),
            Ty::Product { fields, named } => {
                let children: Vec<Expr> = fields.iter().map(|field| part(self, field)).collect();
                Expr::new(ty, product(*named, " =", fields.iter().map(|_| "?".into())), children)
            }
            Ty::Sum(payloads) => {
                let at = self.rng.usize(..payloads.len());
                let full = Expr::new(ty, format!("(#c{} ? : {ty})", at + 1), [part(self, &payloads[at])]);
                Expr::new(ty, "(if ? then ? else ?)", [self.shallow(1, &Ty::BOOL), full, Expr::zero(ty)])
            }
        }
    }
}
