//! An array of either namespace: reaching its cells, and wrapping results.

use std::ops::Deref;

use magnus::value::ReprValue;
use magnus::{RClass, Value};
use raido::array::{Index, Repeated};
use raido::{Array, DType, Expr};
use raido_ruby_base::{Call, Content, Memo, Number, Object, Result, nil, raise, ruby_integer, ruby_number};

use crate::device::retrying;
use crate::namespace::Namespace;

/// The bits of an object's flags.
pub mod flag {
    /// It receives the result of an operation on it.
    pub const INPLACE: u32 = 1;
    /// Its bytes are in the other machines' order.
    pub const SWAPPED: u32 = 1 << 1;
    /// It is an `RObject`, whose content is only a shape.
    pub const OBJECTS: u32 = 1 << 2;
    /// From here up there is a bit for each axis that a `:sum` subscript has marked.
    pub const FIRST_SUMMED: u32 = 16;
}

#[derive(Clone, Copy)]
pub struct NArray {
    object: Object,
    pub namespace: &'static Namespace,
}

impl Deref for NArray {
    type Target = Object;

    #[inline]
    fn deref(&self) -> &Object {
        &self.object
    }
}

impl NArray {
    /// The value, if it is an array of either namespace.
    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        let object = Object::of(value)?;
        Some(Self { object, namespace: Namespace::with_face(object.face())? })
    }

    /// Runs an instance method.
    #[inline(always)]
    pub fn receive(call: Call, method: fn(Self, Call) -> Result<Value>) -> Result<Value> {
        #[cold]
        fn refuse(receiver: Value) -> Result<Value> {
            raise!(exception_type_error, "an instance of {} is not an NArray", receiver.class())
        }
        match Self::of(call.receiver) {
            Some(this) => this.namespace.enter(this, call, method),
            None => refuse(call.receiver),
        }
    }

    #[inline]
    pub fn has(self, flag: u32) -> bool {
        self.flags() & flag != 0
    }

    pub fn mark(self, flag: u32, is_set: bool) -> Result<Value> {
        self.check_writable()?;
        self.set_flags(if is_set { self.flags() | flag } else { self.flags() & !flag })?;
        Ok(self.value())
    }

    /// Its class, or the subclass that it is an instance of.
    #[inline]
    pub fn class(self) -> RClass {
        self.value().class()
    }

    pub fn is_view(self) -> bool {
        !self.parent().is_nil()
    }

    /// A view is as frozen as the array that owns its cells.
    #[inline(always)]
    pub fn has_frozen_owner(self) -> bool {
        Object::of(self.parent()).is_some_and(Object::is_frozen)
    }

    #[inline]
    pub fn check_writable(self) -> Result<()> {
        if self.is_frozen() || self.has_frozen_owner() {
            raise!(exception_runtime_error, "cannot write to frozen NArray.");
        }
        Ok(())
    }

    /// The cells to take a view of. Those of an array that has not been filled become zeros.
    #[inline]
    pub fn cells(self) -> Result<Cells> {
        match self.content() {
            Content::Array(array) => Ok(Cells::Stored(array)),
            Content::Lazy(expr) => Ok(Cells::Lazy(expr)),
            Content::Unfilled(dtype, shape) if !self.is_frozen() && !self.has(flag::OBJECTS) => {
                let zeros = self.namespace.evaluate(&Expr::scalar(0, dtype).broadcast_to(shape))?;
                self.replace(zeros.clone())?;
                Ok(Cells::Stored(zeros))
            }
            _ => self.array().map(Cells::Stored),
        }
    }

    /// The cells to write.
    #[inline]
    pub fn target(self) -> Result<Array> {
        self.check_writable()?;
        match self.cells()? {
            Cells::Stored(array) => Ok(array),
            Cells::Lazy(_) => raise!(exception_runtime_error, "cannot write to a lazy NArray: write to its `dup`"),
        }
    }

    /// An array of the same class over some of its cells.
    #[inline]
    pub fn view(self, cells: Cells, flags: u32) -> Result<Value> {
        self.namespace.check_rank(cells.shape()?.len())?;
        let owner = if self.is_view() { self.parent() } else { self.value() };
        let flags = flags | self.flags() & flag::SWAPPED;
        let content = match cells {
            Cells::Stored(array) => Content::Array(array.with_shallow_gathers()?),
            Cells::Lazy(expr) => Content::Lazy(expr),
        };
        Ok(Object::with(self.namespace.face, self.class(), content, flags, Some(owner)).value())
    }

    /// An array of the same class that owns its cells.
    pub fn sibling(self, array: Array) -> Value {
        Object::with(self.namespace.face, self.class(), array.into(), self.flags() & flag::SWAPPED, None).value()
    }
}

impl Namespace {
    /// Computes cells for an array of this namespace.
    #[inline]
    pub fn evaluate(&self, expr: &Expr) -> Result<Array> {
        retrying(|| raido_ruby_base::evaluate(expr))
    }

    /// An array of the class for its type.
    #[inline]
    pub fn wrap(&self, array: Array) -> Value {
        Object::new(self.face, self.class(array.dtype()), array).value()
    }

    /// The same, or a Ruby number where it has no axes and the namespace gives numbers.
    #[inline]
    pub fn result(&self, array: Array) -> Result<Value> {
        Ok(if array.rank() == 0 && self.gives_numbers() { element(array.value()?) } else { self.wrap(array) })
    }

    /// The same for what a memo has repeated.
    #[inline]
    pub fn repeated(&self, result: Repeated) -> Value {
        match result.cell().filter(|_| self.gives_numbers()) {
            Some(cell) => element(cell),
            None => self.wrap(result.into()),
        }
    }
}

/// The memo of a call whose result, unless an operand is flagged `inplace`, is an expression's.
#[inline(always)]
pub fn memo(call: Call, part: u64) -> Memo {
    Memo::of(call, part).unless_flagged(flag::INPLACE)
}

/// Whether it is an `RObject`.
#[inline]
pub fn holds_objects(value: Value) -> bool {
    NArray::of(value).is_some_and(|narray| narray.has(flag::OBJECTS))
}

/// A cell as Ruby sees it.
#[inline(always)]
pub fn element(number: Number) -> Value {
    match number {
        Number::Bool(truth) => ruby_integer(u8::from(truth)),
        Number::Masked => nil(),
        number => ruby_number(number),
    }
}

/// The type of positions among so many cells.
pub fn index_type(size: usize) -> DType {
    if size > i32::MAX as usize { DType::I64 } else { DType::I32 }
}

/// Stored cells or an expression, with the views that both have.
#[derive(Clone)]
pub enum Cells {
    Stored(Array),
    Lazy(Expr),
}

macro_rules! views {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        #[inline]
        pub fn $name(&self, $($parameter: $type),*) -> Result<Self> {
            Ok(match self {
                Self::Stored(array) => Self::Stored(array.$name($($parameter),*)?),
                Self::Lazy(expr) => Self::Lazy(expr.$name($($parameter),*)),
            })
        }
    )*};
}

/// Views that compute nothing. An array takes them without a handle on its cells, whose count is atomic.
macro_rules! strided_views {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        impl Cells {
            views! { $($name($($parameter: $type),*);)* }
        }

        impl NArray {$(
            #[inline]
            #[allow(unsafe_code, reason = "the cells are borrowed from their object")]
            pub fn $name(self, $($parameter: $type),*) -> Result<Cells> {
                let view = |content: &Content| match content {
                    Content::Array(array) if !self.is_frozen() => Some(array.$name($($parameter),*)),
                    _ => None,
                };
                // SAFETY: such a view calls nothing of Ruby's.
                match unsafe { self.peek(view) } {
                    Some(view) => Ok(Cells::Stored(view?)),
                    None => self.cells()?.$name($($parameter),*),
                }
            }
        )*}
    };
}

strided_views! {
    slice(subscripts: &[Index]);
    transpose();
    flip(axis: isize);
    insert_axis(axis: isize);
    permute(order: &[isize]);
    flatten();
    diagonal(offset: isize, axes: [isize; 2]);
}

impl Cells {
    views! {
        take(indices: Expr, axis: isize);
        at(indices: Vec<Expr>);
        select(selector: Expr);
    }

    #[inline]
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(match self {
            Self::Stored(array) => array.shape(),
            Self::Lazy(expr) => expr.shape()?,
        })
    }
}
