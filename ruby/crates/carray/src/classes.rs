//! The classes of arrays, views and errors, and the way between their instances and the engine's arrays.

use magnus::{Class, ExceptionClass, Module, RClass, Ruby};
use raido::array::ErrorKind;
use raido::{Array, Expr};
use raido_ruby_base::{Content, Face, Object, Pinned, Result, Value, allocator, standard_exception, undef};

pub static FACE: Face = Face { name: "CArray", exception, wrap: Some(wrap) };
pub static CARRAY: Pinned = Pinned::new();
pub static DATA_TYPE_ERROR: Pinned = Pinned::new();
pub(crate) static CSCALAR: Pinned = Pinned::new();

/// The flag of an object that is no entity.
pub(crate) const VIEW: u32 = 1;
/// The flags of `value` and `mask`, which their own views inherit.
pub(crate) const VALUES: u32 = 2;
pub(crate) const MASK: u32 = 4;

fn exception(ruby: &Ruby, kind: ErrorKind) -> ExceptionClass {
    if kind == ErrorKind::Type { DATA_TYPE_ERROR.exception() } else { standard_exception(ruby, kind) }
}

macro_rules! kinds {
    ($($kind:ident: $name:literal < $superclass:ident,)*) => {
        /// How a view was made, which only its class shows.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind {
            $($kind),*
        }

        const KINDS: &[(&str, Kind)] = &[$(($name, Kind::$superclass)),*];
    };
}

kinds! {
    View: "CAView" < View,
    Stride: "CAStride" < View,
    Block: "CABlock" < Stride,
    Transpose: "CATranspose" < Stride,
    Refer: "CARefer" < Stride,
    Repeat: "CARepeat" < Stride,
    Field: "CAField" < Stride,
    Grid: "CAGrid" < View,
    Select: "CASelect" < View,
    Remap: "CARemap" < View,
    Window: "CAWindow" < View,
    Shift: "CAShift" < Window,
    Tile: "CATile" < View,
    Roll: "CARoll" < Tile,
    Fake: "CAFake" < View,
    Stack: "CAStack" < View,
    Meld: "CAMeld" < View,
    LazyMarker: "CALazyMarker" < View,
    Unary: "CAMonOp" < View,
    Binary: "CABinOp" < View,
    Ternary: "CATriOp" < View,
    UnaryTest: "CAMonCmp" < View,
    BinaryTest: "CABinCmp" < View,
}

static VIEWS: [Pinned; KINDS.len()] = [const { Pinned::new() }; KINDS.len()];

impl Kind {
    #[inline]
    pub fn class(self) -> RClass {
        VIEWS[self as usize].class()
    }
}

pub(crate) fn define(ruby: &Ruby) -> Result<RClass, magnus::Error> {
    use magnus::value::ReprValue;
    let class = CARRAY.set(ruby.define_class("CArray", ruby.class_object())?);
    allocator!(FACE, class);
    DATA_TYPE_ERROR.set(class.define_error("DataTypeError", ruby.exception_type_error())?);
    CSCALAR.set(ruby.define_class("CScalar", class)?);
    for (at, &(name, superclass)) in KINDS.iter().enumerate() {
        VIEWS[at].set(ruby.define_class(name, if at == 0 { class } else { superclass.class() })?);
    }
    ruby.define_global_const("UNDEF", undef())?;
    ruby.define_global_const("UndefClass", undef().class())?;
    class.const_set("UNDEF", undef())?;
    Ok(class.as_r_class())
}

/// A new entity: a `CArray`, or a `CScalar` for an array without axes.
#[inline]
pub fn wrap(array: Array) -> Value {
    let class = if array.rank() == 0 { &CSCALAR } else { &CARRAY };
    Object::new(&FACE, class.class(), array).value()
}

/// A view of `parent`. The engine's view of a frozen parent's array is read-only already.
#[inline]
pub fn wrap_view(kind: Kind, parent: Object, content: impl Into<Content>) -> Value {
    wrap_flagged_view(kind, parent, content.into(), 0)
}

#[inline]
pub(crate) fn wrap_flagged_view(kind: Kind, parent: Object, content: Content, flags: u32) -> Value {
    let inherited = if parent.belongs_to(&FACE) { parent.flags() } else { 0 };
    let class = if matches!(content, Content::Lazy(_)) && parent.is_lazy() { Kind::LazyMarker } else { kind }.class();
    Object::with(&FACE, class, content, inherited | flags | VIEW, Some(parent.value())).value()
}

/// Whether it is one cell without a shape, as a `CScalar` is.
#[inline]
pub fn is_scalar(object: Object) -> bool {
    matches!(object.rank(), Ok(0))
}

#[inline]
fn with_an_axis(array: Array) -> Result<Array> {
    Ok(if array.rank() == 0 { array.flatten()? } else { array })
}

/// The cells, under at least one axis. A lazy array is evaluated.
#[inline]
pub fn array(object: Object) -> Result<Array> {
    with_an_axis(object.array()?)
}

/// The same, or an error unless they can be written.
#[inline]
pub fn writable(object: Object) -> Result<Array> {
    with_an_axis(object.writable()?)
}

/// The expression that reads the cells, under at least one axis.
#[inline]
pub fn expr(object: Object) -> Result<Expr> {
    let expr = object.expr()?;
    Ok(if expr.shape()?.is_empty() { expr.flatten() } else { expr })
}

/// The extents, of which there is at least one.
pub(crate) fn shape(object: Object) -> Result<smallvec::SmallVec<[usize; 4]>> {
    object.shape().map(|shape| if shape.is_empty() { smallvec::smallvec![1] } else { shape })
}
