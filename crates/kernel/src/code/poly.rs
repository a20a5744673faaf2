//! Each `i64` as a polynomial in the values that it is added and multiplied from, modulo 2^64.

use std::collections::BTreeMap;
use std::ops;

use raido_ir::{Op, Operand, Prim, ScalarType, Type, Var};

use super::Code;

/// A larger polynomial is no subscript, and becomes an atom of its own.
const MOST_TERMS: usize = 24;
const HIGHEST_DEGREE: usize = 5;

/// The coefficient of each product of atoms. None is zero, and each product is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Poly(BTreeMap<Vec<Var>, i64>);

impl Poly {
    fn of_terms(terms: impl IntoIterator<Item = (Vec<Var>, i64)>) -> Self {
        let mut sum = BTreeMap::new();
        for (mut atoms, coefficient) in terms {
            atoms.sort_unstable();
            let total: &mut i64 = sum.entry(atoms).or_default();
            *total = total.wrapping_add(coefficient);
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    pub fn constant(value: i64) -> Self {
        Self::of_terms([(Vec::new(), value)])
    }

    pub fn atom(var: Var) -> Self {
        Self::of_terms([(vec![var], 1)])
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Var], i64)> {
        self.0.iter().map(|(atoms, &coefficient)| (&atoms[..], coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Var> {
        self.0.keys().flatten().copied()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.atoms().next().is_none().then(|| self.0.values().sum())
    }

    /// Whether it is small enough to reason about.
    pub fn is_small(&self) -> bool {
        self.0.len() <= MOST_TERMS && self.0.keys().all(|atoms| atoms.len() <= HIGHEST_DEGREE)
    }

    /// The `slope` and the `rest` of `slope * atom + rest`, where neither has the atom.
    pub fn split(&self, atom: Var) -> Option<(Self, Self)> {
        let (mut slope, mut rest) = (Self::default(), Self::default());
        for (atoms, coefficient) in self.terms() {
            let others: Vec<Var> = atoms.iter().copied().filter(|&other| other != atom).collect();
            match atoms.len() - others.len() {
                0 => rest.0.insert(others, coefficient),
                1 => slope.0.insert(others, coefficient),
                _ => return None,
            };
        }
        Some((slope, rest))
    }
}

impl ops::Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        Poly::of_terms(self.0.clone().into_iter().chain(other.0.clone()))
    }
}

impl ops::Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        let negated = other.terms().map(|(atoms, coefficient)| (atoms.to_vec(), coefficient.wrapping_neg()));
        Poly::of_terms(self.0.clone().into_iter().chain(negated))
    }
}

impl ops::Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        let times = |(left, a): (&[Var], i64), (right, b): (&[Var], i64)| ([left, right].concat(), a.wrapping_mul(b));
        Poly::of_terms(self.terms().flat_map(|left| other.terms().map(move |right| times(left, right))))
    }
}

impl Code {
    pub fn poly(&self, operand: Operand) -> Poly {
        match operand {
            Operand::Const(value) => Poly::constant(value.bits().cast_signed()),
            Operand::Var(var) => self.polys.get(&var).cloned().unwrap_or_else(|| Poly::atom(var)),
        }
    }

    /// A loop's index, `first + step * counter`, as an atom.
    pub fn index_from(&mut self, first: Operand, step: Operand, counter: Var) -> Var {
        if (first, step) == (Operand::index(0), Operand::index(1)) {
            return counter;
        }
        let distance = self.mul(counter.into(), step);
        self.push(Op::Prim(Prim::Add, vec![first, distance]), &[Type::INDEX])[0]
    }

    pub(super) fn poly_of(&self, prim: Prim, args: &[Operand]) -> Option<Poly> {
        let poly = match (prim, args) {
            _ if self.ty(args[0]) != ScalarType::I64 => return None,
            (Prim::Add, &[a, b]) => &self.poly(a) + &self.poly(b),
            (Prim::Sub, &[a, b]) => &self.poly(a) - &self.poly(b),
            (Prim::Mul, &[a, b]) => &self.poly(a) * &self.poly(b),
            (Prim::Neg, &[a]) => &Poly::default() - &self.poly(a),
            (Prim::Shl, &[a, count]) => &self.poly(a) * &Poly::constant(1 << (count.as_int()? & 63)),
            _ => return None,
        };
        poly.is_small().then_some(poly)
    }

    /// The level of a polynomial's innermost atom.
    pub fn poly_level(&self, poly: &Poly) -> usize {
        poly.atoms().map(|atom| self.level(atom)).max().unwrap_or(0)
    }

    /// The value of a polynomial whose atoms are in scope.
    pub fn evaluate(&mut self, poly: &Poly) -> Operand {
        poly.terms().fold(Operand::index(0), |sum, (atoms, coefficient)| {
            let term = atoms.iter().fold(Operand::index(coefficient), |product, &atom| self.mul(product, atom.into()));
            self.add(sum, term)
        })
    }
}
