//! The text form of the IR, which `docs/ir.md` describes: `Display` prints it and [`parse`] reads it.
//!
//! `{}` numbers the variables of each function in order, so programs that differ only in their
//! numbering print alike. `{:#}` keeps the actual numbers, and shows every type.

mod lexer;
mod literal;
mod parse_op;
mod parser;
mod printer;

use std::fmt::{self, Display, Formatter};

pub use lexer::ParseError;
pub use parser::parse;
pub(crate) use printer::show_stmt;

use crate::{CheckKind, Inlining, Math, Mode, Order, Port, Prim, ScalarType, Type, Var};

/// The words for the variants of an enum.
type Words<T> = &'static [(T, &'static str)];

const CHECK_KINDS: Words<CheckKind> = &[
    (CheckKind::Bounds, "bounds"),
    (CheckKind::ZeroDivisor, "zero_divisor"),
    (CheckKind::Shape, "shape"),
    (CheckKind::Domain, "domain"),
    (CheckKind::Assertion, "assertion"),
];
const ORDERS: Words<Order> =
    &[(Order::Serial, "serial"), (Order::Associative, "associative"), (Order::Commutative, "commutative")];
const MODES: Words<Mode> = &[(Mode::Forward, "jvp"), (Mode::Reverse, "vjp")];
const INLININGS: Words<Inlining> = &[(Inlining::Always, "inline"), (Inlining::Never, "noinline")];

fn word_for<T: PartialEq>(words: Words<T>, value: T) -> &'static str {
    words.iter().find(|(other, _)| *other == value).map_or("", |(_, word)| word)
}

fn meaning_of<T: Copy>(words: Words<T>, word: &str) -> Option<T> {
    words.iter().find(|(_, other)| *other == word).map(|(value, _)| *value)
}

/// What an entry point has when the text gives it no ports: one for each value.
fn plain_ports(types: &[Type]) -> Vec<Port> {
    let port = |ty: &Type| Port {
        name: String::new(),
        source_type: ty.to_string(),
        values: 1,
        opaque: false,
        consumed: false,
    };
    types.iter().map(port).collect()
}

/// Shows items with commas between them.
pub(crate) struct Commas<I>(pub I);

impl<I: Clone + IntoIterator<Item: Display>> Display for Commas<I> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut items = self.0.clone().into_iter().enumerate();
        items.try_for_each(|(at, item)| write!(f, "{}{item}", if at > 0 { ", " } else { "" }))
    }
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", "[]".repeat(self.rank), self.elem)
    }
}

impl Display for Prim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Convert(to) => write!(f, "{to}"),
            Self::Bitcast(to) => write!(f, "bitcast.{to}"),
            Self::Math(function) => f.write_str(function.name()),
            Self::Libm(function) => write!(f, "libm.{}", function.name()),
            plain => f.write_str(word_for(Self::NAMED, plain)),
        }
    }
}

fn prim_named(name: &str) -> Option<Prim> {
    match name.split_once('.') {
        Some(("bitcast", to)) => ScalarType::from_name(to).map(Prim::Bitcast),
        Some(("libm", function)) => meaning_of(Math::NAMED, function).map(Prim::Libm),
        _ => meaning_of(Prim::NAMED, name)
            .or_else(|| meaning_of(Math::NAMED, name).map(Prim::Math))
            .or_else(|| ScalarType::from_name(name).map(Prim::Convert)),
    }
}
