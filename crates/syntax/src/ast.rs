//! The syntax tree: a program as written, less its comments and parentheses.

use std::fmt;
use std::rc::Rc;

use crate::{Attribute, Literal, Name, Primitive, Span};

#[derive(Clone, Debug)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

/// Names joined by dots; never empty. In an expression, its tail may turn out to be record fields.
#[derive(Clone, Debug)]
pub struct Path(pub Vec<Ident>);

impl Path {
    pub fn last(&self) -> &Ident {
        &self.0[self.0.len() - 1]
    }

    pub fn qualifiers(&self) -> &[Ident] {
        &self.0[..self.0.len() - 1]
    }

    pub fn span(&self) -> Span {
        self.0[0].span.to(self.last().span)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.qualifiers().iter().try_for_each(|qualifier| write!(f, "{}.", qualifier.name))?;
        self.last().name.fmt(f)
    }
}

#[derive(Debug)]
pub enum Declaration {
    Value(Definition),
    Type(TypeHead, Type),
    Module(Ident, Module),
    Signature(Ident, Signature),
    Open(Module),
    /// Also `import "file"`, which is `local open import "file"`.
    Local(Box<Declaration>),
}

/// `def`, `entry`, or a `let` with parameters.
#[derive(Debug)]
pub struct Definition {
    pub name: Ident,
    pub is_entry: bool,
    pub type_params: Vec<TypeParam>,
    pub function: Function,
    pub attributes: Vec<Attribute>,
}

#[derive(Debug)]
pub struct Function {
    pub params: Vec<Pattern>,
    pub result: Option<Type>,
    pub body: Exp,
}

/// The left-hand side of a type's definition, spec or refinement.
#[derive(Debug)]
pub struct TypeHead {
    pub name: Ident,
    pub liftedness: Liftedness,
    pub params: Vec<TypeParam>,
}

#[derive(Debug)]
pub enum TypeParam {
    Type(Ident, Liftedness),
    Size(Ident),
}

impl TypeParam {
    pub fn ident(&self) -> &Ident {
        match self {
            TypeParam::Type(ident, _) | TypeParam::Size(ident) => ident,
        }
    }
}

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

#[derive(Debug)]
pub struct Module {
    pub kind: ModuleKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ModuleKind {
    Path(Path),
    Import(String),
    Structure(Vec<Declaration>),
    Ascribe(Box<Module>, Signature),
    Functor { param: Ident, signature: Signature, body: Box<Module> },
    Apply(Box<Module>, Box<Module>),
}

/// A module type.
#[derive(Debug)]
pub struct Signature {
    pub kind: SignatureKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum SignatureKind {
    Path(Path),
    Specs(Vec<Spec>),
    With { base: Box<Signature>, path: Path, params: Vec<TypeParam>, definition: Box<Type> },
    Functor { name: Option<Ident>, param: Box<Signature>, result: Box<Signature> },
}

#[derive(Debug)]
pub enum Spec {
    Value { name: Ident, type_params: Vec<TypeParam>, ty: Type },
    Type(TypeHead, Option<Type>),
    Module(Ident, Signature),
    Include(Signature),
}

#[derive(Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum TypeKind {
    Named(Path, Vec<TypeArg>),
    Array(Size, Box<Type>),
    /// A record or a tuple.
    Record(Vec<(Ident, Type)>),
    Sum(Vec<(Ident, Vec<Type>)>),
    Function {
        binder: Option<Ident>,
        param: Box<Type>,
        result: Box<Type>,
    },
    Star(Box<Type>),
    Exists(Vec<Ident>, Box<Type>),
}

#[derive(Debug)]
pub enum TypeArg {
    Type(Type),
    Size(Size),
}

/// `[exp]`, or `[]` for an anonymous size.
#[derive(Debug)]
pub struct Size {
    pub exp: Option<Box<Exp>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum PatternKind {
    Wildcard,
    Bind(Name),
    /// A record or a tuple.
    Record(Vec<(Ident, Pattern)>),
    Literal(Literal, Option<Primitive>),
    Construct(Name, Vec<Pattern>),
    Ascribe(Box<Pattern>, Box<Type>),
}

#[derive(Debug)]
pub struct Exp {
    pub kind: ExpKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExpKind {
    /// A number, character or boolean, with its type if the text fixes it.
    Literal(Literal, Option<Primitive>),
    String(Rc<[u8]>),
    /// A name, or an operator in parentheses.
    Path(Path),
    Hole,
    /// A record or a tuple.
    Record(Vec<(Ident, Exp)>),
    Array(Vec<Exp>),
    Construct(Name, Vec<Exp>),
    Range {
        start: Box<Exp>,
        second: Option<Box<Exp>>,
        end: Box<Exp>,
        kind: RangeKind,
    },
    /// Projections and indexings, one after the other.
    Access(Box<Exp>, Vec<Step>),
    Update {
        target: Box<Exp>,
        path: Vec<Step>,
        value: Box<Exp>,
    },
    Apply(Box<Exp>, Vec<Exp>),
    /// Infix operators, each applied to everything before it and to its own operand.
    Operators(Box<Exp>, Vec<(Path, Exp)>),
    Negate(Box<Exp>),
    Not(Box<Exp>),
    /// `(x op)`
    LeftSection(Box<Exp>, Path),
    /// `(op y)`
    RightSection(Path, Box<Exp>),
    /// `(.field)`, `(.[index])` and their chains.
    AccessSection(Vec<Step>),
    /// `module.(exp)`
    Open(Path, Box<Exp>),
    Ascribe(Box<Exp>, Box<Type>),
    Coerce(Box<Exp>, Box<Type>),
    Lambda(Box<Function>),
    /// A chain of `let` bindings and the expression after `in`.
    Block(Vec<Statement>, Box<Exp>),
    If {
        condition: Box<Exp>,
        then: Box<Exp>,
        otherwise: Box<Exp>,
    },
    Match(Box<Exp>, Vec<(Pattern, Exp)>),
    Loop(Box<Loop>),
    Assert {
        condition: Box<Exp>,
        body: Box<Exp>,
    },
    Attribute(Attribute, Box<Exp>),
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

#[derive(Debug)]
pub enum Step {
    Field(Ident),
    Index(Vec<Index>, Span),
}

impl Step {
    pub fn span(&self) -> Span {
        match self {
            Step::Field(field) => field.span,
            Step::Index(_, span) => *span,
        }
    }
}

#[derive(Debug)]
pub enum Index {
    At(Exp),
    Slice { start: Option<Box<Exp>>, end: Option<Box<Exp>>, stride: Option<Box<Exp>> },
}

#[derive(Debug)]
pub enum Statement {
    /// Also `let a[i] = v`, which is `let a = a with [i] = v`.
    Let {
        sizes: Vec<Ident>,
        pattern: Pattern,
        value: Exp,
    },
    Function(Definition),
}

#[derive(Debug)]
pub struct Loop {
    pub param: Pattern,
    /// If the source leaves it out, the variables that `param` names.
    pub initial: Exp,
    pub form: LoopForm,
    pub body: Exp,
}

#[derive(Debug)]
pub enum LoopForm {
    For { counter: Ident, bound: Exp },
    ForIn { element: Pattern, array: Exp },
    While(Exp),
}
