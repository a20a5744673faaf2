//! Making, rearranging, indexing and updating arrays.

use super::{Generator, Production, Variable};
use crate::expr::Expr;
use crate::types::{Size, Ty, Work};

pub(super) const PRODUCTIONS: &[(usize, Production)] = &[
    (24, Generator::map),
    (8, |generator, ty| generator.spend_loop().map(|()| generator.construct(ty, Generator::expr))),
    (6, Generator::stencil),
    (4, Generator::contraction),
    (8, Generator::scan),
    (5, Generator::histogram),
    (2, Generator::double_histogram),
    (5, Generator::flat_matrix),
    (4, Generator::scatter),
    (8, Generator::rearrangement),
    (5, Generator::two_axes),
    (4, Generator::listed),
    (3, Generator::update),
    (5, Generator::updating_loop),
    (2, Generator::element),
    (3, Generator::reduction),
];

/// Arrays of size `S` from others of that size.
const REARRANGEMENTS: &[&str] = &[
    "(reverse ?)",
    "(?)[::-1]",
    "(rotate 1 ?)",
    "(rotate (-3) ?)",
    "(rotate (S / 2) ?)",
    "(copy ?)",
    "(opaque ?)",
    "(? ++ ?)[::2]",
    "(take S (drop (S / 3) (? ++ ?)))",
    "((?)[:S / 2] ++ (?)[S / 2:])",
    "(flatten (transpose [?, ?]))[:S]",
];

pub(super) fn split(ty: &Ty) -> (&Size, &Ty) {
    let Ty::Array(size, row) = ty else { unreachable!("{ty} is an array") };
    (size, row)
}

impl Generator {
    pub(super) fn tabulate(&mut self, size: &Size, row: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let i = self.index_below(size);
        let row = self.repeated(size, &[&i], row);
        Expr::new(&Ty::array(size, &row.ty), format!("(tabulate {size} (\\${i} -> ?))"), [row])
    }

    /// An array of `size` with rows of any type: often one from the scope.
    pub(super) fn source(&mut self, size: &Size) -> Expr {
        let fits = |variable: &&Variable| matches!(&variable.ty, Ty::Array(other, _) if other == size);
        let known: Vec<Expr> = self.scope.iter().filter(fits).map(Variable::expr).collect();
        self.pick_recent(&known).filter(|_| self.chance(65)).unwrap_or_else(|| {
            let row = self.any_type(1);
            self.expr(&Ty::array(size, &row))
        })
    }

    fn map(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let (size, row) = split(ty);
        let sources: Vec<Expr> = (0..self.pick(&[1, 1, 1, 2, 2, 3])).map(|_| self.source(size)).collect();
        let params: Vec<Variable> = sources.iter().map(|source| self.variable(split(&source.ty).1)).collect();
        self.depth += 1;
        let body = self.repeated(size, &[], |generator| {
            generator.using(&params.iter().collect::<Vec<_>>(), |generator| generator.expr(row))
        });
        let binders: Vec<String> = params.iter().map(Variable::binder).collect();
        let template = format!("(map{} (\\{} -> ?){})", params.len(), binders.join(" "), " ?".repeat(params.len()));
        Some(Expr::new(ty, template, [vec![body], sources].concat()))
    }

    /// Each cell from its neighbours, in every axis.
    fn stencil(&mut self, ty: &Ty) -> Option<Expr> {
        fn nest(generator: &mut Generator, ty: &Ty, grid: &Variable) -> Expr {
            match ty {
                Ty::Array(size, row) => generator.tabulate(size, |generator| nest(generator, row, grid)),
                _ => {
                    let first = generator.neighbour(grid);
                    generator.bound(first, |generator| {
                        let second = generator.neighbour(grid);
                        generator.bound(second, |generator| generator.shallow(2, ty))
                    })
                }
            }
        }
        self.spend_loop()?;
        let (grid, value) = (self.variable(ty), self.expr(ty));
        let body = self.with(&[&grid], |generator| nest(generator, ty, &grid));
        Some(Expr::new(ty, format!("(let ${grid} = ? in ?)"), [value, body]))
    }

    fn neighbour(&mut self, grid: &Variable) -> Expr {
        let mut cell = grid.expr();
        while matches!(cell.ty, Ty::Array(..)) {
            cell = self.index(cell);
        }
        cell
    }

    /// A matrix product, or that of a matrix and a vector, in some semiring.
    fn contraction(&mut self, ty: &Ty) -> Option<Expr> {
        let ((rows, row), inner) = (split(ty), self.size());
        let cell = if let Ty::Array(_, cell) = row { cell } else { row };
        let &Ty::Scalar(elem) = cell else { return None };
        self.spend_loop()?;
        self.work.push(self.repeats.times(ty.cells()).times(inner.bound).times(Work::constant(4)));
        let dot = match elem {
            raido::ir::ScalarType::Bool => "or (map2 (&&) a b)".into(),
            _ if elem.is_integer() && self.chance(30) => format!("{elem}.minimum (map2 (+) a b)"),
            _ if elem.is_integer() || self.smooth => format!("{elem}.sum (map2 (*) a b)"),
            _ if elem.bits() == 16 => return None,
            _ => format!("{elem}.sum (map2 (\\x y -> {elem}.i8 (i8.{elem} x % 4) * {elem}.i8 (i8.{elem} y % 4)) a b)"),
        };
        let (template, right) = match row {
            Ty::Array(..) => (format!("(let (l, r) = (?, ?) in map (\\a -> map (\\b -> {dot}) (transpose r)) l)"), row),
            _ => (format!("(let (l, b) = (?, ?) in map (\\a -> {dot}) l)"), cell),
        };
        let left = Ty::array(rows, &Ty::array(&inner, cell));
        Some(Expr::new(ty, template, [self.shallow(1, &left), self.shallow(1, &Ty::array(&inner, right))]))
    }

    /// Equal indices carry equal values, so it does not matter which of them wins.
    fn scatter(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let ((bins, row), size) = (split(ty), self.size());
        let target = self.expr(ty);
        if !self.smooth && self.chance(35) {
            let (places, j) = (self.places(&size, bins), self.variable(&Ty::INDEX));
            let value = self.repeated(&size, &[&j], |generator| generator.expr(row));
            let is = self.variable(&places.ty);
            let template = format!("(let ${is} = ? in scatter (copy ?) {is} (map (\\${j} -> ?) {is}))");
            return Some(Expr::new(ty, template, [places, target, value]));
        }
        let (keep, values) = (self.shallow(2, &Ty::array(&size, &Ty::BOOL)), self.expr(&Ty::array(&size, row)));
        let places = match self.pick(&["i", "2 * i - 3", "B - 1 - i", "i ^ 5", ""]).replace('B', &bins.name) {
            packed if packed.is_empty() => {
                "(\\c -> map2 (\\c i -> if c then i - 1 else -1) c (scan (+) 0 (map i64.bool c)))".into()
            }
            place => format!("(map2 (\\i c -> if c then {place} else -1) (iota {size}))"),
        };
        Some(Expr::new(ty, format!("(scatter (copy ?) ({places} ?) ?)"), [target, keep, values]))
    }

    fn rearrangement(&mut self, ty: &Ty) -> Option<Expr> {
        if self.chance(15) {
            return Some(Expr::new(ty, "(rotate (? % 1000) ?)", [self.shallow(1, &Ty::INDEX), self.expr(ty)]));
        }
        let template = self.pick(REARRANGEMENTS).replace('S', &split(ty).0.name);
        let operands: Vec<Expr> = template.matches('?').map(|_| self.expr(ty)).collect();
        Some(Expr::new(ty, format!("({template} :> {ty})"), operands))
    }

    fn two_axes(&mut self, ty: &Ty) -> Option<Expr> {
        let (outer, Ty::Array(inner, cell)) = split(ty) else { return None };
        let transposed = Ty::array(inner, &Ty::array(outer, cell));
        let template = match self.rng.u8(..5) {
            0 => format!("(unflatten (flatten ? :> [{outer} * {inner}]{cell}) :> {ty})"),
            1 => format!("((transpose ?)[::-1, ::-1] :> {ty})"),
            _ => "(transpose ?)".into(),
        };
        Some(Expr::new(ty, template, [self.expr(&transposed)]))
    }

    /// An array literal, a range or copies of one row.
    fn listed(&mut self, ty: &Ty) -> Option<Expr> {
        let (size, row) = split(ty);
        Some(match size.as_constant() {
            Some(count @ 1..=4) => {
                let rows: Vec<Expr> = (0..count).map(|_| self.shallow(1, row)).collect();
                Expr::new(ty, format!("([{}])", vec!["?"; count].join(", ")), rows)
            }
            _ if *row == Ty::INDEX => Expr::new(ty, format!("(iota {size})"), []),
            _ => Expr::new(ty, format!("(replicate {size} ?)"), [self.expr(row)]),
        })
    }

    /// A row of some array.
    pub(super) fn element(&mut self, ty: &Ty) -> Option<Expr> {
        let indexed: Vec<Size> = self.scope.iter().filter_map(|variable| variable.below.clone()).collect();
        let size = self.pick_recent(&indexed).filter(|_| self.chance(70)).unwrap_or_else(|| self.size());
        let array = (ty.rank() < 3).then(|| self.shallow(1, &Ty::array(&size, ty)))?;
        Some(self.index(array))
    }

    /// A row of `array`: near an index in scope where there is one, else anywhere.
    pub(super) fn index(&mut self, array: Expr) -> Expr {
        let ty = array.ty.clone();
        let (size, row) = split(&ty);
        let indices: Vec<Variable> =
            self.scope.iter().filter(|known| known.below.as_ref() == Some(size)).cloned().collect();
        // The row that stands in beyond the border is built each time.
        self.work.push(self.repeats.times(row.cells()));
        let fails = self.may_fail && self.chance(25);
        let template = match self.pick_recent(&indices).filter(|_| self.chance(75)) {
            Some(i) if fails => {
                self.pick(&["(?)[I + 1]", "(?)[I - 1]", "(?)[2 * I]", "(?)[I % 20]"]).replace('I', &i.name)
            }
            Some(i) => self.pick(NEAR_AN_INDEX).replace('I', &i.name),
            None => {
                let j = self.place(size);
                let guarded = if fails { "(?)[J]" } else { self.pick(ANYWHERE) };
                let name = self.variable(&Ty::INDEX).name;
                let read = guarded.replace('J', &name).replace('S', &size.name).replace('Z', &row.zero());
                return Expr::new(row, format!("(let ${name} = ? in {read})"), [j, array]);
            }
        };
        Expr::new(row, template.replace('S', &size.name).replace('Z', &row.zero()), [array])
    }

    /// An index that is often below `size`. It reads no array, so that leaves stay small.
    fn place(&mut self, size: &Size) -> Expr {
        if self.is_indexing(size) || self.in_kernel && self.chance(40) {
            return self.index_term(raido::ir::ScalarType::I64, 2);
        }
        let scalars = self.scope.iter().filter(|variable| matches!(variable.ty, Ty::Scalar(_)));
        let scalars: Vec<Expr> = scalars.map(Variable::expr).collect();
        let found = self.pick_recent(&scalars).and_then(|scalar| self.reach(scalar, &Ty::INDEX));
        found.unwrap_or_else(|| {
            Expr::new(&Ty::INDEX, self.pick(&["0i64", "1i64", "(S - 1)", "(S / 2)"]).replace('S', &size.name), [])
        })
    }

    /// Replaces part of the array `a`, which it consumes, by values that may be read from it.
    fn updated(&mut self, a: &Variable) -> (String, Vec<Expr>) {
        let (size, row) = split(&a.ty);
        let (j, x) = (self.variable(&Ty::INDEX), self.variable(row));
        let (target, value, guard) = match row {
            Ty::Array(inner, cell) if self.chance(60) => {
                (format!("{j} % {size}, {j} / 2 % {inner}"), (**cell).clone(), format!("{size} * {inner} == 0"))
            }
            _ if self.chance(15) => (format!("{j} % {size}:"), a.ty.clone(), format!("{size} == 0")),
            _ => (format!("{j} % {size}"), row.clone(), format!("{size} == 0")),
        };
        let part = if value == a.ty { format!("[:{size} - {j} % {size}]") } else { String::new() };
        let mut update = format!("{a} with [{target}] = {x}{part}");
        if self.chance(20) {
            let first = self.variable(&a.ty);
            update = format!("(let old = copy {a}[{j} % {size}] let ${first} = {update} in {first} with [0] = old)");
        }
        let mut operands = self.with(&[a], |generator| vec![generator.shallow(1, &Ty::INDEX), generator.expr(&value)]);
        let skip = if self.chance(30) { " || ?" } else { "" };
        operands.extend((!skip.is_empty()).then(|| self.with(&[a], |generator| generator.shallow(1, &Ty::BOOL))));
        (format!("(let ${j} = ? let ${x} = copy ? in if {guard}{skip} then {a} else {update})"), operands)
    }

    fn update(&mut self, ty: &Ty) -> Option<Expr> {
        let (a, initial) = (self.variable(ty), self.expr(ty));
        let (update, operands) = self.updated(&a);
        Some(Expr::new(ty, format!("(let ${a} = copy ? in {update})"), [vec![initial], operands].concat()))
    }

    fn updating_loop(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let (a, initial) = (self.variable(ty), self.expr(ty));
        let size = if self.chance(60) { split(ty).0.clone() } else { self.size() };
        let i = self.index_below(&size);
        let (update, operands) = self.repeated(&size, &[&i], |generator| generator.updated(&a));
        Some(Expr::new(
            ty,
            format!("(loop (${a}: *{ty}) = copy ? for ${i} < {size} do {update})"),
            [vec![initial], operands].concat(),
        ))
    }

    /// Binds an array whose size is computed, and goes on to a `ty` that probably depends on it.
    pub(super) fn resized(&mut self, ty: &Ty) -> Option<Expr> {
        self.spend_loop()?;
        let size = self.size();
        let source = self.source(&size);
        let row = split(&source.ty).1.clone();
        let (template, operands, bound, row) = match (self.rng.u8(..7), row) {
            (0..=2, row) => {
                let x = self.variable(&row);
                let keep = self.repeated(&size, &[&x], |generator| generator.shallow(2, &Ty::BOOL));
                let form = self.pick(&[
                    "filter P ?",
                    "filter P ?",
                    "(partition P ?).1",
                    "(\\(a, b) -> b ++ a) (partition P ?)",
                ]);
                (form.replace('P', &format!("(\\{} -> ?)", x.binder())), vec![keep, source], size.bound, row)
            }
            (3, row) => {
                let other = self.size();
                let rest = self.expr(&Ty::array(&other, &row));
                ("? ++ ?".into(), vec![source, rest], size.bound.plus(other.bound), row)
            }
            (4 | 5, Ty::Array(inner, cell)) => ("flatten ?".into(), vec![source], size.bound.times(inner.bound), *cell),
            (4, _) => {
                ("(let c = ? % 9 in iota c)".into(), vec![self.shallow(1, &Ty::INDEX)], Work::constant(9), Ty::INDEX)
            }
            (_, row) => {
                let count = if self.may_fail { "(? % 9)".into() } else { format!("(? % ({size} + 1))") };
                let form = self.pick(&["take c ?", "drop c ?", "(drop c ?)[::2]", "(take c ?)[::-3]"]);
                (format!("(let c = {count} in {form})"), vec![self.shallow(1, &Ty::INDEX), source], size.bound, row)
            }
        };
        let (raw, length) = (self.variable(&row), self.variable(&Ty::INDEX));
        let array = self.variable(&Ty::array(&Size { name: length.name.clone(), bound }, &row));
        self.loops_left += 1;
        let body =
            self.with(&[&length], |generator| generator.using(&[&array], |generator| generator.reduction_or_any(ty)));
        let bindings =
            format!("let ${raw} = {template} let ${length} = length {raw} let ${array} = {raw} :> {}", array.ty);
        Some(Expr::new(ty, format!("({bindings} in ?)"), [operands, vec![body]].concat()))
    }

    fn reduction_or_any(&mut self, ty: &Ty) -> Expr {
        self.chance(50).then(|| self.reduction(ty)).flatten().unwrap_or_else(|| self.expr(ty))
    }
}

/// Reads at or near index `I` of an array of size `S`; `Z` stands in beyond the border.
const NEAR_AN_INDEX: &[&str] = &[
    "(?)[I]",
    "(?)[I]",
    "(?)[I]",
    "(?)[I]",
    "(?)[S - 1 - I]",
    "(?)[I / 2]",
    "(?)[(I + 1) % S]",
    "(?)[(I - 1) % S]",
    "(?)[i64.max 0 (I - 1)]",
    "(?)[i64.min (S - 1) (I + 2)]",
    "(?)[if I == 0 then S - 1 else I - 1]",
    "(if I > 0 then (?)[I - 1] else Z)",
    "(if I + 1 < S then (?)[I + 1] else Z)",
    "(if I == 0 || I == S - 1 then Z else (?)[I + 1])",
    "(if I >= 2 && 2 * I < S then (?)[2 * I - 3] else Z)",
];

/// Reads at any index `J`.
const ANYWHERE: &[&str] = &[
    "if S == 0 then Z else (?)[J % S]",
    "if J >= 0 && J < S then (?)[J] else Z",
    "if S > 0 then (?)[i64.max 0 (i64.min J (S - 1))] else Z",
];
