//! A block as a small tree of its own, in which each construct has one spelling.

mod calls;
mod read;
mod uses;

use raido_array::DType;

use crate::{Name, Place};

pub(crate) use read::read;

/// A variable of one [`Tree`]. Each block parameter has its own, and any other name has one.
pub(crate) type Symbol = usize;

#[derive(Debug)]
pub(crate) struct Variable {
    pub text: String,
    /// Its place among the tree's names, unless it is a parameter.
    pub name: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Tree {
    pub variables: Vec<Variable>,
    pub names: Vec<Name>,
    pub parameters: Vec<Symbol>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub kind: Kind,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Integer(i128),
    Float(f64),
    Imaginary(f64),
    Boolean(bool),
    Nil,
    Undef,
    Text(String),
    Name(Symbol),
    /// `name[...]`: a cell, or a call.
    Subscript(Symbol, Vec<Expr>),
    /// An Array literal, or the values of a parallel assignment.
    List(Vec<Expr>),
    Sequence(Vec<Expr>),
    /// The target is a name or a subscript, here and in the next two.
    Assign(Box<Expr>, Box<Expr>),
    /// `target operator= value`.
    Update(Box<Expr>, String, Box<Expr>),
    AssignAll(Vec<Expr>, Box<Expr>),
    /// Operators too.
    Method(Box<Expr>, String, Vec<Expr>),
    Math(String, Vec<Expr>),
    /// A call without a receiver.
    Function(String, Vec<Expr>),
    NewArray {
        dtype: DType,
        shape: Vec<Expr>,
        is_zeroed: bool,
    },
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    If {
        condition: Box<Expr>,
        then: Option<Box<Expr>>,
        otherwise: Option<Box<Expr>>,
    },
    While {
        condition: Box<Expr>,
        body: Box<Expr>,
        tests_first: bool,
    },
    Count(Box<Count>),
    Break,
    Next(Option<Box<Expr>>),
    Return(Option<Box<Expr>>),
}

/// A loop over integers.
#[derive(Clone, Debug)]
pub(crate) struct Count {
    pub from: Expr,
    pub to: Expr,
    pub step: Expr,
    pub is_inclusive: bool,
    pub index: Option<Symbol>,
    pub body: Expr,
}

impl Expr {
    pub fn children(&self) -> Vec<&Self> {
        use Kind::*;
        match &self.kind {
            Integer(_) | Float(_) | Imaginary(_) | Boolean(_) | Nil | Undef | Text(_) | Name(_) | Break => Vec::new(),
            Subscript(_, all) | List(all) | Sequence(all) | Math(_, all) | Function(_, all) => all.iter().collect(),
            NewArray { shape, .. } => shape.iter().collect(),
            Assign(a, b) | Update(a, _, b) | And(a, b) | Or(a, b) | While { condition: a, body: b, .. } => vec![a, b],
            AssignAll(others, one) | Method(one, _, others) => [&**one].into_iter().chain(others).collect(),
            If { condition, then, otherwise } => {
                [Some(&**condition), then.as_deref(), otherwise.as_deref()].into_iter().flatten().collect()
            }
            Count(count) => vec![&count.from, &count.to, &count.step, &count.body],
            Next(value) | Return(value) => value.as_deref().into_iter().collect(),
        }
    }

    /// Visits it and everything within it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }

    pub fn contains(&self, wanted: impl Fn(&Kind) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= wanted(&expr.kind));
        found
    }

    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }

    /// The variables that it assigns.
    pub fn assigned(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        self.walk(&mut |expr| {
            let targets = match &expr.kind {
                Kind::Assign(target, _) | Kind::Update(target, ..) => std::slice::from_ref(&**target),
                Kind::AssignAll(targets, _) => targets,
                _ => &[],
            };
            symbols.extend(targets.iter().filter_map(Self::as_name));
        });
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }

    pub fn as_name(&self) -> Option<Symbol> {
        if let Kind::Name(symbol) = self.kind { Some(symbol) } else { None }
    }

    /// Whether it has a `break` that would leave a loop around it.
    pub fn breaks(&self) -> bool {
        self.has_outside_loops(|kind| matches!(kind, Kind::Break))
    }

    /// The same for `break` or `next`.
    pub fn jumps(&self) -> bool {
        self.has_outside_loops(|kind| matches!(kind, Kind::Break | Kind::Next(_)))
    }

    fn has_outside_loops(&self, wanted: fn(&Kind) -> bool) -> bool {
        let is_loop = matches!(self.kind, Kind::While { .. } | Kind::Count(_));
        wanted(&self.kind) || (!is_loop && self.children().into_iter().any(|child| child.has_outside_loops(wanted)))
    }

    pub fn raises(&self) -> bool {
        self.contains(|kind| matches!(kind, Kind::Function(name, _) if name == "raise"))
    }

    /// Whether it is made of integer literals and of names that are `allowed`, by `+`, `-` and `*`.
    pub fn is_arithmetic_over(&self, allowed: &impl Fn(Symbol) -> bool) -> bool {
        match &self.kind {
            Kind::Integer(_) => true,
            Kind::Name(symbol) => allowed(*symbol),
            Kind::Method(_, name, _) if matches!(name.as_str(), "+" | "-" | "*" | "-@" | "+@") => {
                self.children().into_iter().all(|child| child.is_arithmetic_over(allowed))
            }
            _ => false,
        }
    }
}
