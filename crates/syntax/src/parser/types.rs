//! Type expressions and type parameters.

use super::{Parsed, Parser, numbered};
use crate::ast::{Ident, Liftedness, Size, Type, TypeArg, TypeHead, TypeKind, TypeParam};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let (binder, param) = match parser.is_named_parameter() {
                true => parser.named_parameter(Self::ty).map(|(name, ty)| (Some(name), ty))?,
                false if parser.is("?") => return parser.existential(Self::ty),
                false => (None, parser.type_before_arrow()?),
            };
            if binder.is_none() && !parser.is("->") {
                return Ok(param);
            }
            parser.expect("->")?;
            let param = Box::new(param);
            let result = Box::new(parser.ty()?);
            Ok(Type { kind: TypeKind::Function { binder, param, result }, span: parser.since(start) })
        })
    }

    /// A type that is not a function's, for places where `->` means something else.
    pub(super) fn type_before_arrow(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let kind = match (parser.peek().kind, parser.peek().text) {
                (_, "?") => return parser.existential(Self::type_before_arrow),
                (_, "*") => {
                    parser.next();
                    TypeKind::Star(Box::new(parser.type_before_arrow()?))
                }
                (_, "[") => TypeKind::Array(parser.size()?, Box::new(parser.type_before_arrow()?)),
                (Kind::Constructor, _) => TypeKind::Sum(parser.constructors()?),
                (Kind::Name, _) => {
                    let path = parser.path("a type")?;
                    TypeKind::Named(path, parser.curried(Self::starts_type_arg, Self::type_arg)?)
                }
                _ => return parser.type_atom(),
            };
            Ok(Type { kind, span: parser.since(start) })
        })
    }

    pub(super) fn is_named_parameter(&self) -> bool {
        self.is("(") && self.ahead(1).kind == Kind::Name && self.ahead(2).text == ":"
    }

    /// `(name: annotation)`, where the annotation is a type or a module type.
    pub(super) fn named_parameter<T>(&mut self, annotation: fn(&mut Self) -> Parsed<T>) -> Parsed<(Ident, T)> {
        let opener = self.peek();
        self.expect("(")?;
        let name = self.ident()?;
        self.expect(":")?;
        let annotation = annotation(self)?;
        self.close(")", opener)?;
        Ok((name, annotation))
    }

    fn existential(&mut self, body: fn(&mut Self) -> Parsed<Type>) -> Parsed<Type> {
        let start = self.next().span;
        let sizes = self.size_binders()?;
        if sizes.is_empty() {
            return Err(self.unexpected("`[`"));
        }
        self.expect(".")?;
        Ok(Type { kind: TypeKind::Exists(sizes, Box::new(body(self)?)), span: self.since(start) })
    }

    fn constructors(&mut self) -> Parsed<Vec<(Ident, Vec<Type>)>> {
        let payload = |parser: &mut Self| match parser.is("[") {
            true => parser.type_before_arrow(),
            false => parser.type_atom(),
        };
        let mut constructors = Vec::new();
        while constructors.is_empty() || self.eat("|") {
            constructors.push((self.constructor()?, self.curried(Self::starts_type_arg, payload)?));
        }
        Ok(constructors)
    }

    fn starts_type_arg(&self) -> bool {
        let token = self.peek();
        matches!(token.kind, Kind::Name | Kind::Constructor) || matches!(token.text, "(" | "{" | "[")
    }

    fn type_arg(&mut self) -> Parsed<TypeArg> {
        if self.is("[") { self.size().map(TypeArg::Size) } else { self.type_atom().map(TypeArg::Type) }
    }

    fn type_atom(&mut self) -> Parsed<Type> {
        let start = self.peek().span;
        let kind = match (self.peek().kind, self.peek().text) {
            (_, "(") => {
                let mut components = self.list(")", Self::ty)?;
                if components.len() == 1 {
                    return Ok(components.remove(0));
                }
                TypeKind::Record(numbered(components, |ty| ty.span))
            }
            (_, "{") => TypeKind::Record(self.list("}", |parser| {
                let name = parser.field_name()?;
                parser.expect(":")?;
                Ok((name, parser.ty()?))
            })?),
            (Kind::Constructor, _) => TypeKind::Sum(vec![(self.constructor()?, Vec::new())]),
            _ => TypeKind::Named(self.path("a type")?, Vec::new()),
        };
        Ok(Type { kind, span: self.since(start) })
    }

    fn size(&mut self) -> Parsed<Size> {
        let opener = self.next();
        let exp = if self.is("]") { None } else { Some(Box::new(self.exp()?)) };
        self.close("]", opener)?;
        Ok(Size { exp, span: self.since(opener.span) })
    }

    /// Any number of `[name]`.
    pub(super) fn size_binders(&mut self) -> Parsed<Vec<Ident>> {
        self.curried(|parser| parser.is("["), Self::size_binder)
    }

    fn size_binder(&mut self) -> Parsed<Ident> {
        let opener = self.next();
        let name = self.ident()?;
        self.close("]", opener)?;
        Ok(name)
    }

    pub(super) fn starts_type_param(&self) -> bool {
        matches!(self.peek().text, "[" | "'" | "'~" | "'^")
    }

    pub(super) fn type_params(&mut self) -> Parsed<Vec<TypeParam>> {
        self.curried(Self::starts_type_param, |parser| {
            if parser.is("[") {
                return parser.size_binder().map(TypeParam::Size);
            }
            let liftedness = liftedness_of(parser.next().text);
            Ok(TypeParam::Type(parser.ident()?, liftedness))
        })
    }

    /// `type`, `type~` or `type^`, then a name and its parameters.
    pub(super) fn type_head(&mut self) -> Parsed<TypeHead> {
        let mut liftedness = liftedness_of(self.next().text);
        if self.eat("^") {
            liftedness = Liftedness::Lifted;
        }
        Ok(TypeHead { name: self.ident()?, liftedness, params: self.type_params()? })
    }
}

fn liftedness_of(marker: &str) -> Liftedness {
    match marker.as_bytes().last() {
        Some(b'^') => Liftedness::Lifted,
        Some(b'~') => Liftedness::SizeLifted,
        _ => Liftedness::Unlifted,
    }
}
