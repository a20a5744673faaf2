//! The syntax tree.

/// What a type parameter or an abstract type may stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liftedness {
    /// `'t`: a type that can be an array's element.
    Unlifted,
    /// `'~t`: also one with existential sizes.
    SizeLifted,
    /// `'^t`: also one with functions.
    Lifted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeKind {
    /// `...`
    Through,
    /// `..<`
    UpTo,
    /// `..>`
    DownTo,
}
