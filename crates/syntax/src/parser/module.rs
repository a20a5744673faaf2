//! Declarations, modules and module types.

use super::{Parsed, Parser};
use crate::Span;
use crate::ast::{Declaration, Definition, Ident, Module, ModuleKind, Signature, SignatureKind, Spec};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn declarations(&mut self) -> Parsed<Vec<Declaration>> {
        let mut declarations = Vec::new();
        while !self.is("}") && self.peek().kind != Kind::End {
            declarations.push(self.declaration()?);
        }
        Ok(declarations)
    }

    fn declaration(&mut self) -> Parsed<Declaration> {
        let mut attributes = self.attributes()?;
        let mut is_local = false;
        while self.eat("local") {
            is_local = true;
            attributes.extend(self.attributes()?);
        }
        let declaration = match self.peek().text {
            keyword @ ("def" | "entry" | "let") => {
                self.next();
                Declaration::Value(Definition { attributes, ..self.definition(keyword == "entry")? })
            }
            "type" | "type~" | "type^" => {
                let head = self.type_head()?;
                self.expect("=")?;
                Declaration::Type(head, self.ty()?)
            }
            "import" => {
                is_local = true;
                Declaration::Open(self.module_atom()?)
            }
            _ if self.eat("open") => Declaration::Open(self.module()?),
            _ if self.eat("module") => self.module_declaration()?,
            _ => return Err(self.unexpected("a declaration")),
        };
        Ok(if is_local { Declaration::Local(Box::new(declaration)) } else { declaration })
    }

    fn module_declaration(&mut self) -> Parsed<Declaration> {
        if self.eat("type") {
            let name = self.ident()?;
            self.expect("=")?;
            return Ok(Declaration::Signature(name, self.signature()?));
        }
        let name = self.ident()?;
        let module = self.module_definition(name.span, Self::signature, "=")?;
        Ok(Declaration::Module(name, module))
    }

    /// Parameters, an optional module type, `separator` and a body.
    fn module_definition(
        &mut self,
        start: Span,
        result: fn(&mut Self) -> Parsed<Signature>,
        separator: &str,
    ) -> Parsed<Module> {
        let params = self.curried(|parser| parser.is("("), |parser| parser.named_parameter(Self::signature))?;
        let result = self.after(":", result)?;
        self.expect(separator)?;
        let mut module = self.module()?;
        if let Some(result) = result {
            module = Module { kind: ModuleKind::Ascribe(Box::new(module), result), span: start };
        }
        Ok(params.into_iter().rfold(module, |body, (param, signature)| Module {
            kind: ModuleKind::Functor { param, signature, body: Box::new(body) },
            span: start,
        }))
    }

    fn module(&mut self) -> Parsed<Module> {
        self.nested(|parser| {
            let start = parser.peek().span;
            if parser.eat("\\") {
                return parser.module_definition(start, Self::signature_atom, "->");
            }
            let mut module = parser.module_atom()?;
            loop {
                let kind = if parser.eat(":") {
                    ModuleKind::Ascribe(Box::new(module), parser.signature()?)
                } else if parser.peek().kind == Kind::Name || parser.is("(") || parser.is("{") {
                    ModuleKind::Apply(Box::new(module), Box::new(parser.module_atom()?))
                } else {
                    return Ok(module);
                };
                module = Module { kind, span: parser.since(start) };
                parser.deepen()?;
            }
        })
    }

    fn module_atom(&mut self) -> Parsed<Module> {
        let opener = self.peek();
        let kind = if self.eat("(") {
            let module = self.module()?;
            self.close(")", opener)?;
            return Ok(module);
        } else if self.eat("{") {
            let declarations = self.declarations()?;
            self.close("}", opener)?;
            ModuleKind::Structure(declarations)
        } else if self.eat("import") {
            ModuleKind::Import(self.quoted(Kind::String)?)
        } else {
            ModuleKind::Path(self.path("a module")?)
        };
        Ok(Module { kind, span: self.since(opener.span) })
    }

    fn signature(&mut self) -> Parsed<Signature> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let (name, param) = if parser.is_named_parameter() {
                parser.named_parameter(Self::signature).map(|(name, param)| (Some(name), param))?
            } else {
                (None, parser.refined_signature()?)
            };
            if name.is_none() && !parser.is("->") {
                return Ok(param);
            }
            parser.expect("->")?;
            let param = Box::new(param);
            let result = Box::new(parser.signature()?);
            let kind = SignatureKind::Functor { name, param, result };
            Ok(Signature { kind, span: parser.since(start) })
        })
    }

    fn refined_signature(&mut self) -> Parsed<Signature> {
        let start = self.peek().span;
        let mut signature = self.signature_atom()?;
        while self.eat("with") {
            self.deepen()?;
            let path = self.path("a type's name")?;
            let params = self.type_params()?;
            self.expect("=")?;
            let base = Box::new(signature);
            let definition = Box::new(self.ty()?);
            let kind = SignatureKind::With { base, path, params, definition };
            signature = Signature { kind, span: self.since(start) };
        }
        Ok(signature)
    }

    fn signature_atom(&mut self) -> Parsed<Signature> {
        let opener = self.peek();
        let kind = if self.eat("(") {
            let signature = self.signature()?;
            self.close(")", opener)?;
            return Ok(signature);
        } else if self.eat("{") {
            let specs = self.specs()?;
            self.close("}", opener)?;
            SignatureKind::Specs(specs)
        } else {
            SignatureKind::Path(self.path("a module type")?)
        };
        Ok(Signature { kind, span: self.since(opener.span) })
    }

    pub(super) fn specs(&mut self) -> Parsed<Vec<Spec>> {
        let mut specs = Vec::new();
        while !self.is("}") && self.peek().kind != Kind::End {
            specs.push(self.spec()?);
        }
        Ok(specs)
    }

    fn spec(&mut self) -> Parsed<Spec> {
        self.attributes()?;
        if self.eat("val") {
            let name = self.spec_name()?;
            let type_params = self.type_params()?;
            self.expect(":")?;
            Ok(Spec::Value { name, type_params, ty: self.ty()? })
        } else if matches!(self.peek().text, "type" | "type~" | "type^") {
            Ok(Spec::Type(self.type_head()?, self.after("=", Self::ty)?))
        } else if self.eat("module") {
            let name = self.ident()?;
            self.expect(":")?;
            Ok(Spec::Module(name, self.signature()?))
        } else if self.eat("include") {
            Ok(Spec::Include(self.signature()?))
        } else {
            Err(self.unexpected("`val`, `type`, `module` or `include`"))
        }
    }

    fn spec_name(&mut self) -> Parsed<Ident> {
        if self.is_plain_symbol(0) { Ok(self.next_as_ident()) } else { self.value_name() }
    }
}
