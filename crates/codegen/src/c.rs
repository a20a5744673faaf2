//! The little of C that generated code is made of: typed locals, literals and indented lines.

use std::fmt::{self, Display, Write};

use raido_ir::{Scalar, ScalarType};

/// The size of a vector's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    Byte,
    Short,
    Narrow,
    Wide,
}

impl Width {
    /// The usual lanes of a type, in which smaller cells are widened to 32 bits.
    pub fn of(ty: ScalarType) -> Self {
        Self::exact(ty).max(Self::Narrow)
    }

    pub fn exact(ty: ScalarType) -> Self {
        [Self::Byte, Self::Short, Self::Narrow, Self::Wide][ty.bytes().ilog2() as usize]
    }

    pub fn bits(self) -> usize {
        8 << self as usize
    }
}

impl Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bits().fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CType {
    Scalar(ScalarType),
    Pointer(ScalarType),
    Buffer,
    /// One register, with the type of its lanes.
    Vector(ScalarType),
    Mask(Width),
}

impl CType {
    pub const INDEX: Self = Self::Scalar(ScalarType::I64);
    pub const BOOL: Self = Self::Scalar(ScalarType::Bool);
    /// A set of lanes.
    pub const BITS: Self = Self::Scalar(ScalarType::U64);

    /// The register that holds cells of a numeric type.
    pub fn vector_of(ty: ScalarType) -> Self {
        Self::Vector(match ty {
            ScalarType::I8 | ScalarType::I16 => ScalarType::I32,
            _ if ty.bytes() < 4 => ScalarType::U32,
            _ => ty,
        })
    }

    /// The 16-bit lanes that can hold a small integer.
    pub fn shorts_of(ty: ScalarType) -> Self {
        Self::Vector(if ty.is_signed() { ScalarType::I16 } else { ScalarType::U16 })
    }

    pub fn width(self) -> Width {
        match self {
            Self::Scalar(ty) | Self::Vector(ty) => Width::exact(ty),
            Self::Mask(width) => width,
            Self::Pointer(_) | Self::Buffer => Width::Wide,
        }
    }
}

/// The C type that stores a cell.
pub fn cell_type(ty: ScalarType) -> &'static str {
    match ty {
        ScalarType::Bool => "u8",
        ScalarType::F16 | ScalarType::BF16 => "u16",
        _ => ty.name(),
    }
}

/// What ends the name of a C library function on this type.
pub fn float_suffix(ty: ScalarType) -> &'static str {
    if ty == ScalarType::F32 { "f" } else { "" }
}

impl Display for CType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Scalar(ty) => f.write_str(cell_type(ty)),
            Self::Pointer(ty) => write!(f, "{}*", cell_type(ty)),
            Self::Buffer => f.write_str("rd_buffer*"),
            Self::Vector(ty) => write!(f, "v{ty}"),
            Self::Mask(width) => write!(f, "m{width}"),
        }
    }
}

/// An expression that costs nothing to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    Local(u32, CType),
    Const(Scalar),
    /// No buffer: the owner of an array that is borrowed.
    Null,
}

impl Atom {
    pub fn index(value: i64) -> Self {
        Self::Const(value.into())
    }

    pub fn as_int(self) -> Option<i128> {
        match self {
            Self::Const(value) => value.as_int(),
            _ => None,
        }
    }

    /// Whether it already had its value when `other` was named.
    pub fn is_older_than(self, other: Self) -> bool {
        !matches!((self, other), (Self::Local(own, _), Self::Local(others, _)) if own >= others)
    }

    pub fn ty(self) -> CType {
        match self {
            Self::Local(_, ty) => ty,
            Self::Const(value) => CType::Scalar(value.ty()),
            Self::Null => CType::Buffer,
        }
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Local(number, _) => write!(f, "v{number}"),
            Self::Const(value) => write_literal(value, f),
            Self::Null => f.write_str("(rd_buffer*)0"),
        }
    }
}

fn write_literal(value: Scalar, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (ty, bits) = (value.ty(), value.bits());
    match (ty, value.as_float(), value.as_int()) {
        // Rust prints the shortest digits that read back as the same float.
        (ScalarType::F32, Some(float), _) if float.is_finite() => write!(f, "({:e}f)", float as f32),
        (ScalarType::F64, Some(float), _) if float.is_finite() => write!(f, "({float:e})"),
        (ScalarType::F32 | ScalarType::F64, ..) => write!(f, "rd_bitcast(u{}, {ty}, {bits:#x}u)", ty.bits()),
        (ScalarType::U32, ..) => write!(f, "{bits}u"),
        (ScalarType::U64, ..) => write!(f, "{bits}ull"),
        (ScalarType::I64, _, Some(int @ 0..)) => write!(f, "{int}ll"),
        (ScalarType::I64, _, Some(int)) => write!(f, "(~{}ll)", !int),
        (_, _, Some(int @ ..0)) => write!(f, "(~{})", !int),
        _ => write!(f, "{bits}"),
    }
}

/// A string literal that holds exactly these bytes, whatever they are.
pub fn string_literal(bytes: &[u8]) -> String {
    let mut literal = String::from('"');
    for &byte in bytes {
        match byte {
            // A question mark could start a trigraph.
            b' '..=b'~' if !b"\"\\?".contains(&byte) => literal.push(byte.into()),
            _ => _ = write!(literal, "\\{byte:03o}"),
        }
    }
    literal + "\""
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The statements of a function, as they are written.
#[derive(Default)]
pub struct Code {
    text: String,
    depth: usize,
    names: u32,
}

/// Text that waits while other text is written.
pub struct Suspended(String, usize);

impl Code {
    pub fn line(&mut self, line: impl Display) {
        // Indenting without bound would make the text quadratic in the depth of nesting.
        _ = writeln!(self.text, "{:indent$}{line}", "", indent = 2 * (self.depth + 1).min(24));
    }

    pub fn open(&mut self, head: impl Display) {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
    }

    pub fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    /// Opens a loop over `begin..end`, and gives its index.
    pub fn open_count(&mut self, begin: Atom, end: Atom) -> Atom {
        let index = self.name(end.ty());
        self.open(format_args!("for ({} {index} = {begin}; {index} < {end}; {index}++)", end.ty()));
        index
    }

    pub fn name(&mut self, ty: CType) -> Atom {
        self.names += 1;
        Atom::Local(self.names, ty)
    }

    pub fn declare(&mut self, ty: CType) -> Atom {
        let local = self.name(ty);
        self.line(format_args!("{ty} {local};"));
        local
    }

    pub fn define(&mut self, ty: CType, value: impl Display) -> Atom {
        let local = self.name(ty);
        self.line(format_args!("{ty} {local} = {value};"));
        local
    }

    pub fn assign(&mut self, local: Atom, value: impl Display) {
        self.line(format_args!("{local} = {value};"));
    }

    /// Room for `cells` cells on the stack.
    pub fn local_array(&mut self, elem: ScalarType, cells: usize) -> Atom {
        let local = self.name(CType::Pointer(elem));
        self.line(format_args!("{} {local}[{}] __attribute__((aligned(32)));", cell_type(elem), cells.max(1)));
        local
    }

    /// The wrapping product of two indices.
    pub fn product(&mut self, a: Atom, b: Atom) -> Atom {
        match (a.as_int(), b.as_int()) {
            (Some(x), Some(y)) => Atom::index((x * y) as i64),
            (Some(1), _) | (_, Some(0)) => b,
            (_, Some(1)) | (Some(0), _) => a,
            _ => self.define(CType::INDEX, format_args!("(u64){a} * {b}")),
        }
    }

    /// The sum of two indices, or of a pointer and an index.
    pub fn sum(&mut self, a: Atom, b: Atom) -> Atom {
        match (a.as_int(), b.as_int()) {
            (Some(x), Some(y)) => Atom::index((x + y) as i64),
            (_, Some(0)) => a,
            (Some(0), _) => b,
            _ => self.define(a.ty(), format_args!("{a} + {b}")),
        }
    }

    /// Starts a separate text, `depth` levels deep.
    pub fn suspend(&mut self, depth: usize) -> Suspended {
        Suspended(std::mem::take(&mut self.text), std::mem::replace(&mut self.depth, depth))
    }

    /// Goes back to the suspended text, and gives the separate one.
    pub fn resume(&mut self, Suspended(text, depth): Suspended) -> String {
        self.depth = depth;
        std::mem::replace(&mut self.text, text)
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn append(&mut self, text: &str) {
        self.text += text;
    }

    pub fn finish(self) -> String {
        self.text
    }
}
