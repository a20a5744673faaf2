//! Associative operators of every type, and the reductions, scans and histograms that use them.

use raido::ir::ScalarType::{self, *};

use super::Generator;
use crate::expr::Expr;
use crate::types::{Size, Ty, field_name, product};

/// Closed Futhark text for an operator and its neutral element.
struct Monoid {
    op: String,
    neutral: String,
    commutative: bool,
    /// A function onto the values on which `op` is exact, where it is not so on all.
    restrict: Option<String>,
}

impl Monoid {
    fn new(op: impl Into<String>, neutral: impl Into<String>, commutative: bool) -> Self {
        Self { op: op.into(), neutral: neutral.into(), commutative, restrict: None }
    }

    /// A template's hole for an array of operands.
    fn hole(&self) -> String {
        self.restrict.as_ref().map_or("?".into(), |restrict| format!("(map {restrict} ?)"))
    }
}

/// An operator on `a` and `b`.
pub(super) fn operator(ty: &Ty, body: &str) -> String {
    format!("(\\(a: {ty}) (b: {ty}) -> {body})")
}

/// An operator, its neutral element and whether it commutes; `T` stands for the type's name.
type Row = (&'static str, &'static str, bool);

const SUM: Row = ("(+)", "0T", true);
const PRODUCT: Row = ("(*)", "1T", true);
const MIN: Row = ("T.min", "T.highest", true);
const MAX: Row = ("T.max", "T.lowest", true);
const LOGIC: &[Row] = &[("(&&)", "true", true), ("(||)", "false", true), ("(!=)", "false", true)];
const INTEGER: &[Row] = &[
    SUM,
    SUM,
    SUM,
    PRODUCT,
    MIN,
    MAX,
    ("(&)", "(!0T)", true),
    ("(|)", "0T", true),
    ("(^)", "0T", true),
    ("(\\a b -> a + b + a * b)", "0T", true),
    ("(\\a b -> if b != 0 then b else a)", "0T", false),
    ("(\\a b -> if a != 0 then a else b)", "0T", false),
];

/// The bounds keep infinities out of smooth programs.
const SMOOTH: &[Row] = &[
    SUM,
    SUM,
    SUM,
    PRODUCT,
    ("T.min", "9T", true),
    ("T.max", "(-9T)", true),
    ("(\\a b -> a + b + a * b)", "0T", true),
];

impl Generator {
    fn monoid(&mut self, ty: &Ty, commutative: bool) -> Option<Monoid> {
        let monoid = match ty {
            Ty::Scalar(elem) => self.scalar_monoid(*elem),
            Ty::Array(size, row) => {
                let row = self.monoid(row, commutative)?;
                Monoid {
                    op: format!("(map2 {})", row.op),
                    neutral: format!("(replicate {size} {})", row.neutral),
                    restrict: row.restrict.map(|restrict| format!("(map {restrict})")),
                    ..row
                }
            }
            Ty::Product { fields, named } => match self.coupled_monoid(ty).filter(|_| self.chance(70)) {
                Some(monoid) => monoid,
                None => self.fieldwise_monoid(ty, fields, *named, commutative)?,
            },
            Ty::Sum(_) => Monoid::new(super::blend(ty), ty.zero(), false),
        };
        (monoid.commutative || !commutative).then_some(monoid)
    }

    fn scalar_monoid(&mut self, elem: ScalarType) -> Monoid {
        // Sums of small whole numbers are exact in floats.
        let (table, restrict) = match elem {
            Bool => (LOGIC, None),
            F64 if self.smooth => (SMOOTH, None),
            F16 => (&[MIN, MAX][..], Some("(\\(x: T) -> T.max x (-99) + 0)")),
            F32 | F64 => (&[SUM, SUM, MIN, MAX][..], Some("(\\(x: T) -> T.i8 (i8.T x >> 2))")),
            _ => (INTEGER, None),
        };
        let (op, neutral, commutative) = self.pick(table);
        let restrict = restrict.or((self.smooth && elem == F64 && op != SUM.0).then_some("(\\(x: T) -> T.sin x)"));
        let typed = |text: &str| text.replace('T', elem.name());
        Monoid { op: typed(op), neutral: typed(neutral), commutative, restrict: restrict.map(typed) }
    }

    fn fieldwise_monoid(&mut self, ty: &Ty, fields: &[Ty], named: bool, commutative: bool) -> Option<Monoid> {
        let parts = fields.iter().map(|field| self.monoid(field, commutative)).collect::<Option<Vec<_>>>()?;
        let each = |text: &dyn Fn(&Monoid, String) -> String| {
            product(named, " =", parts.iter().enumerate().map(|(at, part)| text(part, field_name(named, at))))
        };
        let restricted = each(&|part, field| format!("{} x.{field}", part.restrict.as_deref().unwrap_or_default()));
        Some(Monoid {
            op: operator(ty, &each(&|part, field| format!("{} a.{field} b.{field}", part.op))),
            neutral: each(&|part, _| part.neutral.clone()),
            commutative: parts.iter().all(|part| part.commutative),
            restrict: parts
                .iter()
                .any(|part| part.restrict.is_some())
                .then(|| format!("(\\(x: {ty}) -> {restricted})")),
        })
    }

    /// An operator on pairs whose halves affect each other.
    fn coupled_monoid(&mut self, ty: &Ty) -> Option<Monoid> {
        let Ty::Product { fields, named: false } = ty else { return None };
        match &fields[..] {
            [Ty::Scalar(Bool), value] => {
                let inner = self.monoid(value, false)?;
                let segmented = format!("(a.0 || b.0, if b.0 then b.1 else {} a.1 b.1)", inner.op);
                let restrict = inner.restrict.map(|restrict| format!("(\\(x: {ty}) -> (x.0, {restrict} x.1))"));
                let neutral = format!("(false, {})", inner.neutral);
                Some(Monoid { op: operator(ty, &segmented), neutral, commutative: false, restrict })
            }
            [Ty::Scalar(x), Ty::Scalar(y)] if x == y && (x.is_integer() || self.smooth) => {
                let affine = operator(ty, "(a.0 * b.0, a.1 * b.0 + b.1)");
                let restrict = x.is_float().then(|| format!("(\\(x: {ty}) -> (f64.sin x.0, x.1))"));
                Some(Monoid { restrict, ..Monoid::new(affine, format!("(1{x}, 0{x})"), false) })
            }
            [Ty::Scalar(x), Ty::Scalar(y)] if x.is_integer() && y.is_integer() => {
                let argmax = operator(ty, "if a.1 > b.1 || a.1 == b.1 && a.0 < b.0 then a else b");
                Some(Monoid::new(argmax, format!("({x}.highest, {y}.lowest)"), true))
            }
            _ => None,
        }
    }

    pub(super) fn reduction(&mut self, ty: &Ty) -> Option<Expr> {
        let monoid = self.monoid(ty, false).filter(|_| ty.rank() < 3)?;
        self.spend_loop()?;
        let name = if monoid.commutative && self.chance(30) { "reduce_comm" } else { "reduce" };
        let template = format!("({name} {} {} {})", monoid.op, monoid.neutral, monoid.hole());
        if let Some((extent, j)) = self.triangle().filter(|_| self.chance(15)) {
            let value = self.repeated(&extent, &[&j], |generator| generator.expr(ty));
            return Some(Expr::new(ty, template.replace('?', &format!("(tabulate {extent} (\\${j} -> ?))")), [value]));
        }
        let size = self.size();
        Some(Expr::new(ty, template, [self.expr(&Ty::array(&size, ty))]))
    }

    /// A reduction or a scan of `array`.
    pub(super) fn folded(&mut self, array: Expr) -> Expr {
        let row = array.ty.parts()[0].clone();
        let Some(monoid) = self.monoid(&row, false) else { return array };
        let (name, ty) = if self.chance(50) { ("reduce", row) } else { ("scan", array.ty.clone()) };
        Expr::new(&ty, format!("({name} {} {} {})", monoid.op, monoid.neutral, monoid.hole()), [array])
    }

    /// A histogram with two indices, or of two arrays laid end to end.
    pub(super) fn double_histogram(&mut self, ty: &Ty) -> Option<Expr> {
        let ((bins, row), size) = (super::array::split(ty), self.size());
        let cell = if let Ty::Array(_, cell) = row { cell } else { row };
        let monoid = self.monoid(cell, true)?;
        self.spend_loop()?;
        let (op, neutral, hole, values) = (&monoid.op, &monoid.neutral, monoid.hole(), Ty::array(&size, cell));
        let mut operands = vec![self.places(&size, bins)];
        let template = if let Ty::Array(columns, _) = row {
            operands.push(self.places(&size, columns));
            format!(
                "(reduce_by_index_2d (replicate {bins} (replicate {columns} {neutral})) {op} {neutral} (zip ? ?) {hole})"
            )
        } else {
            operands.extend([self.places(&size, bins), self.expr(&values)]);
            format!("(hist {op} {neutral} {bins} (? ++ ?) ({hole} ++ {hole}))")
        };
        operands.push(self.expr(&values));
        Some(Expr::new(ty, template, operands))
    }

    pub(super) fn scan(&mut self, ty: &Ty) -> Option<Expr> {
        let monoid = self.monoid(&ty.parts()[0], false)?;
        self.spend_loop()?;
        let name = self.pick(&["scan", "scan", "scan", "exscan"]);
        Some(Expr::new(ty, format!("({name} {} {} {})", monoid.op, monoid.neutral, monoid.hole()), [self.expr(ty)]))
    }

    pub(super) fn histogram(&mut self, ty: &Ty) -> Option<Expr> {
        let Ty::Array(bins, row) = ty else { return None };
        let monoid = self.monoid(row, true)?;
        self.spend_loop()?;
        let size = self.size();
        let operands = vec![self.places(&size, bins), self.expr(&Ty::array(&size, row))];
        let (op, neutral, hole) = (&monoid.op, &monoid.neutral, monoid.hole());
        Some(match self.chance(60) {
            true => Expr::new(ty, format!("(hist {op} {neutral} {bins} ? {hole})"), operands),
            false => {
                let template = format!("(reduce_by_index (copy {hole}) {op} {neutral} ? {hole})");
                Expr::new(ty, template, [vec![self.expr(ty)], operands].concat())
            }
        })
    }

    /// `size` indices, most of them below `bins`.
    pub(super) fn places(&mut self, size: &Size, bins: &Size) -> Expr {
        let ty = Ty::array(size, &Ty::INDEX);
        let wrap = format!("(map (\\x -> x % ({bins} + 2) - 1) ?)");
        Expr::new(&ty, if self.chance(70) { &wrap } else { "?" }, [self.shallow(2, &ty)])
    }

    /// A sum, scan or histogram of positive floats, whose rounding depends on the grouping.
    pub(super) fn rounded_sum(&mut self) -> Expr {
        let (elem, size, other) = (self.pick(&[F32, F64]), self.size(), self.size());
        let cell = Ty::Scalar(elem);
        let (vector, bins) = (Ty::array(&size, &cell), Ty::array(&other, &cell));
        let positive = format!("(map (\\x -> 0.1 + {elem}.min ({elem}.abs x) 9.7))");
        match self.rng.u8(..5) {
            0 => Expr::new(&cell, format!("({elem}.sum ({positive} ?))"), [self.expr(&vector)]),
            1 => Expr::new(&vector, format!("(scan (+) 0 ({positive} ?))"), [self.expr(&vector)]),
            2 => {
                let operands = [self.places(&size, &other), self.expr(&vector)];
                Expr::new(&bins, format!("(hist (+) 0 {other} ? ({positive} ?))"), operands)
            }
            3 => {
                let rows = self.expr(&Ty::array(&other, &vector));
                Expr::new(&bins, format!("(map ({positive} >-> {elem}.sum) ?)"), [rows])
            }
            _ => {
                let rows = self.expr(&Ty::array(&size, &bins));
                Expr::new(&bins, format!("(reduce (map2 (+)) (replicate {other} 0) (map {positive} ?))"), [rows])
            }
        }
    }
}
