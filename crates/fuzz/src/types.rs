//! The Futhark types that generated programs use, and estimates of work in terms of their sizes.

use std::fmt::{self, Display, Formatter};

use raido::ir::ScalarType;

/// The size parameters of every generated entry point.
pub const SIZE_NAMES: [&str; 3] = ["n", "m", "k"];

/// A value for each of [`SIZE_NAMES`].
pub type Sizes = [usize; 3];

/// A constant times a product of the size parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    factor: f64,
    powers: [i32; 3],
}

impl Work {
    pub fn constant(factor: usize) -> Self {
        Self { factor: factor as f64, powers: [0; 3] }
    }

    pub fn times(self, other: Self) -> Self {
        Self { factor: self.factor * other.factor, powers: [0, 1, 2].map(|at| self.powers[at] + other.powers[at]) }
    }

    /// At least the sum.
    pub fn plus(self, other: Self) -> Self {
        Self { factor: self.factor + other.factor, powers: [0, 1, 2].map(|at| self.powers[at].max(other.powers[at])) }
    }

    pub fn at(self, sizes: Sizes) -> f64 {
        (0..3).map(|at| (sizes[at].max(1) as f64).powi(self.powers[at])).product::<f64>() * self.factor
    }
}

/// The extent of an axis: a size parameter, a constant or a local variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub name: String,
    pub bound: Work,
}

impl Size {
    pub fn parameter(index: usize) -> Self {
        let bound = Work { factor: 1.0, powers: [0, 1, 2].map(|at| i32::from(at == index)) };
        Self { name: SIZE_NAMES[index].into(), bound }
    }

    pub fn constant(extent: usize) -> Self {
        Self { name: extent.to_string(), bound: Work::constant(extent) }
    }

    pub fn as_constant(&self) -> Option<usize> {
        self.name.parse().ok()
    }

    /// Its value, unless it is a local variable.
    pub fn value(&self, sizes: Sizes) -> Option<usize> {
        SIZE_NAMES.iter().position(|name| *name == self.name).map(|at| sizes[at]).or_else(|| self.as_constant())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Scalar(ScalarType),
    Array(Size, Box<Ty>),
    /// A tuple, or with `named` a record whose fields are `x0`, `x1` and so on.
    Product {
        fields: Vec<Ty>,
        named: bool,
    },
    /// `#c0`, which has no payload, and then `#c1`, `#c2` and so on with these.
    Sum(Vec<Ty>),
}

impl Ty {
    pub const BOOL: Self = Self::Scalar(ScalarType::Bool);
    pub const INDEX: Self = Self::Scalar(ScalarType::I64);

    pub fn array(size: &Size, row: &Self) -> Self {
        Self::Array(size.clone(), Box::new(row.clone()))
    }

    pub fn tuple(fields: Vec<Self>) -> Self {
        Self::Product { fields, named: false }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Scalar(_) => &[],
            Self::Array(_, row) => std::slice::from_ref(row),
            Self::Product { fields: parts, .. } | Self::Sum(parts) => parts,
        }
    }

    /// Whether it, or a type within it, passes the test.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }

    /// The deepest nesting of arrays.
    pub fn rank(&self) -> usize {
        usize::from(matches!(self, Self::Array(..))) + self.parts().iter().map(Self::rank).max().unwrap_or(0)
    }

    /// At least the number of its cells.
    pub fn cells(&self) -> Work {
        let parts = self.parts().iter().map(Self::cells).reduce(Work::plus).unwrap_or(Work::constant(1));
        if let Self::Array(size, _) = self { parts.times(size.bound) } else { parts }
    }

    /// The element type and shape, if the host can pass such a value as one tensor.
    pub fn as_tensor(&self, sizes: Sizes) -> Option<(ScalarType, Vec<usize>)> {
        match self {
            Self::Scalar(elem) => Some((*elem, Vec::new())),
            Self::Array(size, row) => {
                let (elem, shape) = row.as_tensor(sizes)?;
                Some((elem, [vec![size.value(sizes)?], shape].concat()))
            }
            _ => None,
        }
    }

    /// The simplest expression of this type.
    pub fn zero(&self) -> String {
        match self {
            Self::Scalar(ScalarType::Bool) => "false".into(),
            Self::Scalar(elem) => format!("0{elem}"),
            Self::Array(size, row) => format!("(replicate {size} {})", row.zero()),
            Self::Product { fields, named } => product(*named, " =", fields.iter().map(Self::zero)),
            Self::Sum(_) => format!("(#c0 : {self})"),
        }
    }
}

/// What follows the dot in a projection.
pub fn field_name(named: bool, index: usize) -> String {
    format!("{}{index}", if named { "x" } else { "" })
}

/// A tuple or record of `items`; `separator` follows the name of each of a record's fields.
pub fn product(named: bool, separator: &str, items: impl Iterator<Item = String>) -> String {
    let field = |(at, item)| if named { format!("{}{separator} {item}", field_name(named, at)) } else { item };
    let fields = items.enumerate().map(field).collect::<Vec<_>>().join(", ");
    if named { format!("{{{fields}}}") } else { format!("({fields})") }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(elem) => write!(f, "{elem}"),
            Self::Array(size, row) => write!(f, "[{size}]{row}"),
            Self::Product { fields, named } => f.write_str(&product(*named, ":", fields.iter().map(Self::to_string))),
            Self::Sum(payloads) => {
                let cases: String = payloads.iter().zip(1..).map(|(ty, at)| format!(" | #c{at} ({ty})")).collect();
                write!(f, "(#c0{cases})")
            }
        }
    }
}
