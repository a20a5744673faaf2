//! The checked tree: a program with its names resolved, its types inferred and its sugar removed.
//!
//! It is made to be walked by an evaluator with a single environment from [`Id`] to meaning.
//!
//! - **Names.** Every binder in the program has its own `Id`, so nothing is ever shadowed.
//! - **Modules** are gone. Files, structures, `open` and `import` flatten into one list of
//!   [`Declaration`]s. Ascription becomes ordinary declarations: one for each abstract type, and
//!   one for each polymorphic value, which instantiates the implementation. What is left is the
//!   parametric module, as a function from a list of meanings to a list of meanings.
//! - **Sizes** are expressions of type `i64`. A size that cannot be written down, such as that of
//!   a `filter`, is a variable which the expression that produces it [binds](Exp::binds).
//! - **Order.** Expressions evaluate from left to right, except as [`Order`] and
//!   [`ExpKind::Update`] say. In that order, the sizes of an empty array, a constructor, a hole or a
//!   coercion are bound when they are met, and so are the size arguments of an instance that no
//!   argument's shape reveals. Any other size in a type may be unbound or costly, and is better read
//!   from the shape of a value.
//! - **Depth** is at most a small multiple of [`raido_syntax::MAX_NESTING`].

use std::rc::Rc;

use raido_syntax::{Attribute, Diagnostic, Literal, Name, Span};

use crate::ty::{Id, Stars, Type, TypeArg, TypeParam};

#[derive(Debug)]
pub struct Program {
    /// The prelude, the imported files and the main file, each after what it refers to.
    pub declarations: Vec<Declaration>,
    pub entries: Vec<Entry>,
    pub warnings: Vec<Diagnostic>,
    pub(crate) names: Vec<Name>,
}

impl Program {
    /// The name that a binder has in the source, or a descriptive one if the checker made it up.
    pub fn name(&self, id: Id) -> &Name {
        &self.names[id.index()]
    }
}

#[derive(Clone, Debug)]
pub enum Declaration {
    Value(Rc<Definition>),
    /// Defines an abstract type. Abbreviations are expanded and leave no declaration.
    Type {
        id: Id,
        params: Vec<TypeParam>,
        definition: Type,
    },
    /// A `val` of the `intrinsics` module, with its parameters in the order written.
    Intrinsic {
        id: Id,
        name: Name,
        params: Vec<TypeParam>,
        ty: Type,
    },
    /// An abstract `type` of the `intrinsics` module.
    IntrinsicType {
        id: Id,
        name: Name,
    },
    /// Binds `id` to a parametric module, closed over the environment.
    Functor {
        id: Id,
        functor: Rc<Functor>,
    },
    /// Runs the body of `functor` in the functor's own environment, with each of its `params`
    /// meaning what the corresponding one of `arguments` means here. Each of `results` then means
    /// what the corresponding one of the functor's `results` means there.
    Apply {
        functor: Id,
        arguments: Vec<Id>,
        results: Vec<Id>,
    },
}

/// A parametric module. Its parameters and results are values, abstract types and functors.
#[derive(Debug)]
pub struct Functor {
    pub params: Vec<Id>,
    pub body: Vec<Declaration>,
    pub results: Vec<Id>,
}

/// A constant or a function, top-level or local.
///
/// With `type_params` but no `params` it is a polymorphic constant, evaluated for each instance.
#[derive(Clone, Debug)]
pub struct Definition {
    pub id: Id,
    /// Those written and those inferred. An instance has one argument for each.
    pub type_params: Vec<TypeParam>,
    /// Curried: one pattern for each argument.
    pub params: Vec<Pattern>,
    /// The type after all `params`; [`Type::Exists`] if the body decides some of its sizes.
    pub result: Type,
    /// The parts of the result that are declared free of aliases.
    pub fresh: Stars,
    pub body: Exp,
    /// For a monomorphic constant: the sizes in `result` that its value decides. They are in scope
    /// wherever `id` is, and are read from the value as for [`Exp::binds`].
    pub binds: Vec<Id>,
    /// Whether the body mentions `id`.
    pub recursive: bool,
    pub attributes: Vec<Attribute>,
    /// The place of the name.
    pub span: Span,
}

/// A function of the main file that is called from outside.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Name,
    /// Its only type parameters are sizes, each of which is a dimension of some parameter.
    pub definition: Rc<Definition>,
    /// One for each arrow of its type, which may be more than the definition has patterns.
    pub params: Vec<EntryValue>,
    pub result: EntryValue,
}

#[derive(Clone, Debug)]
pub struct EntryValue {
    /// The name by which later sizes may refer to this parameter.
    pub id: Option<Id>,
    pub ty: Type,
    /// What is consumed of a parameter, or free of aliases in a result.
    pub stars: Stars,
    pub declared: DeclaredType,
}

/// A type as the source spells it, abbreviations included, less its sizes and stars.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeclaredType {
    /// For example `[]point`, `(i32, m.t)` or `vec f32`, unless a part of it is inferred or a type parameter.
    pub text: Option<String>,
    /// Its rows, fields or payloads in the order of the [`Type`], as far as the source or an abbreviation has them.
    pub parts: Rc<[DeclaredType]>,
    /// Where its name is defined, if it is a name.
    pub name: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Exp {
    pub kind: ExpKind,
    pub ty: Type,
    /// Sizes that become known once this expression has a value. Each is a dimension in `ty`, to
    /// be read from the same dimension of the value. It stays in scope to the end of the nearest
    /// enclosing function body, branch or loop body.
    pub binds: Vec<Id>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExpKind {
    Literal(Literal),
    /// A string, as an array of `u8`.
    Bytes(Rc<[u8]>),
    /// A value or a size. `instance` has an argument for each type parameter of its definition.
    Var {
        id: Id,
        instance: Vec<TypeArg>,
    },
    /// An overloaded operator as a curried function. Its operand type is the parameter of `ty`.
    Builtin(Builtin),
    /// `???`: fails when evaluated.
    Hole,
    /// A record or a tuple, with its fields in the order written.
    Record(Vec<(Name, Exp)>),
    Project(Box<Exp>, Name),
    Array(Vec<Exp>),
    Construct(Name, Vec<Exp>),
    Range {
        start: Box<Exp>,
        second: Option<Box<Exp>>,
        end: Box<Exp>,
        kind: RangeKind,
    },
    Index(Box<Exp>, Vec<Index>),
    /// `target with path = value`. Evaluates the indices, then `value`, then `target`.
    Update {
        target: Box<Exp>,
        path: Vec<Step>,
        value: Box<Exp>,
    },
    /// One or more curried applications. The function is evaluated after the arguments.
    Apply {
        function: Box<Exp>,
        arguments: Vec<Exp>,
        order: Order,
    },
    /// Lambdas and operator sections.
    Lambda(Rc<Lambda>),
    /// A chain of `let` bindings and the expression after `in`.
    Block(Vec<Statement>, Box<Exp>),
    /// Also stands for `&&` and `||` between two operands.
    If {
        condition: Box<Exp>,
        then: Box<Exp>,
        otherwise: Box<Exp>,
    },
    /// The first case that matches is taken, and one always does.
    Match(Box<Exp>, Vec<Case>),
    Loop(Box<Loop>),
    /// The condition is evaluated first.
    Assert {
        condition: Box<Exp>,
        body: Box<Exp>,
    },
    /// `:>`: fails unless the value has the sizes of `ty`, other than those that it `binds`.
    Coerce(Box<Exp>),
    /// The value of an expression, which sizes then know as `Id`, scoped as `binds` are.
    /// A size may hold a copy of this node. If the `Id` is in scope there, it has the same value.
    NameSize(Id, Box<Exp>),
    Attribute(Attribute, Box<Exp>),
}

/// The order in which an application evaluates its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// `f x y`: `y`, then `x`.
    LastToFirst,
    /// `x op y`: `x`, then `y`.
    FirstToLast,
}

pub use raido_syntax::ast::RangeKind;

#[derive(Clone, Debug)]
pub enum Index {
    /// A position, of any signed integer type.
    At(Exp),
    /// `start:end:stride`, all of type `i64`.
    Slice { start: Option<Box<Exp>>, end: Option<Box<Exp>>, stride: Option<Box<Exp>> },
}

/// One step from a value to the part of it that an update replaces.
#[derive(Clone, Debug)]
pub enum Step {
    Field(Name),
    Index(Vec<Index>),
}

#[derive(Clone, Debug)]
pub struct Lambda {
    pub params: Vec<Pattern>,
    pub body: Exp,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every statement is the large one")]
pub enum Statement {
    /// `let [sizes] pattern = value`. The sizes are read from the value, by the pattern's type.
    Let {
        sizes: Vec<Id>,
        pattern: Pattern,
        value: Exp,
    },
    Function(Rc<Definition>),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub pattern: Pattern,
    pub body: Exp,
}

/// Evaluates `initial`, then the bound or array of `form`, then iterates.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The sizes in the type of `param` that change, read from its value on each iteration.
    pub sizes: Vec<Id>,
    pub param: Pattern,
    pub initial: Exp,
    pub form: LoopForm,
    pub body: Exp,
}

#[derive(Clone, Debug)]
pub enum LoopForm {
    /// `for counter < bound`. The counter has the type of the bound, a signed integer type.
    For {
        counter: Id,
        bound: Exp,
    },
    ForIn {
        element: Pattern,
        array: Exp,
    },
    While(Exp),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub ty: Type,
    /// The parts that are annotated as consumable.
    pub stars: Stars,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wildcard,
    Bind(Id),
    /// Has every field of its type, in the order of the type.
    Record(Vec<(Name, Pattern)>),
    Literal(Literal),
    Construct(Name, Vec<Pattern>),
}

/// The overloaded operators. All but `Negate` and `Not` take two operands of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Add,
    Subtract,
    Multiply,
    /// `/`, which rounds integers down.
    Divide,
    /// `%`, which goes with `/`.
    Modulo,
    /// `//`, which rounds towards zero.
    Quotient,
    /// `%%`, which goes with `//`.
    Remainder,
    Power,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    /// Arithmetic on signed types and logical on unsigned ones.
    ShiftRight,
    /// On primitives, and on records, sums and arrays of them.
    Equal,
    NotEqual,
    /// The orderings also compare booleans.
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    /// `(&&)` as a function, whose operands are both evaluated.
    And,
    Or,
    Negate,
    /// Logical on `bool` and bitwise on integers.
    Not,
}
