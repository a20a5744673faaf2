//! What names mean: the members of modules, and the names in scope at a point of a file.

use std::rc::Rc;

use raido_syntax::ast::{Ident, Path};
use raido_syntax::{Category, Diagnostic, Name, Span};
use rustc_hash::FxHashMap;

use crate::Checked;
use crate::advice::{foreign_name, suggestion};
use crate::tree::{Builtin, DeclaredType};
use crate::ty::{Id, Liftedness, Stars, Type, TypeParam};

#[derive(Debug)]
pub(crate) struct ValueBinding {
    pub id: Id,
    pub params: Vec<TypeParam>,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct TypeBinding {
    pub liftedness: Liftedness,
    pub params: Vec<TypeParam>,
    pub definition: Type,
    pub stars: Stars,
    /// In a module type: the abstract type that this spec introduces.
    pub declares: Option<Id>,
    /// How an abbreviation spells the parts of its definition.
    pub parts: Rc<[DeclaredType]>,
    pub span: Span,
}

impl TypeBinding {
    /// A name for a type that takes no arguments.
    pub fn plain(definition: Type, liftedness: Liftedness, span: Span) -> Rc<TypeBinding> {
        let (params, stars) = (Vec::new(), Stars::None);
        Rc::new(TypeBinding { liftedness, params, definition, stars, declares: None, parts: Rc::default(), span })
    }
}

/// The type of a module. A module type is one too, whose values and functors are all stand-ins.
#[derive(Clone, Debug)]
pub(crate) enum Module {
    Structure(Rc<Members>),
    Functor(Rc<FunctorType>),
}

#[derive(Debug)]
pub(crate) struct FunctorType {
    pub id: Id,
    /// What `param` declares, in the order that an application passes it.
    pub params: Vec<Id>,
    pub param: Module,
    /// What each application makes anew.
    pub results: Vec<Id>,
    pub result: Module,
}

/// Values and modules share a name space.
#[derive(Clone, Debug)]
pub(crate) enum Term {
    Value(Rc<ValueBinding>),
    Builtin(Builtin),
    Module(Module),
}

#[derive(Clone, Debug)]
pub(crate) enum Member {
    Term(Term),
    Type(Rc<TypeBinding>),
    Signature(Module),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Space {
    Term,
    Type,
    Signature,
}

impl Member {
    pub fn space(&self) -> Space {
        match self {
            Member::Term(_) => Space::Term,
            Member::Type(_) => Space::Type,
            Member::Signature(_) => Space::Signature,
        }
    }

    /// The module or module type that it is.
    pub fn inner_module(&self) -> Option<&Module> {
        match self {
            Member::Term(Term::Module(module)) | Member::Signature(module) => Some(module),
            _ => None,
        }
    }

    pub fn value(binding: ValueBinding) -> Member {
        Member::Term(Term::Value(Rc::new(binding)))
    }

    pub fn module(module: Module) -> Member {
        Member::Term(Term::Module(module))
    }
}

/// Names and their meanings, in the order of their first definition.
#[derive(Clone, Debug, Default)]
pub(crate) struct Members {
    entries: Vec<(Name, Member)>,
    positions: [FxHashMap<Name, usize>; 3],
}

impl Members {
    pub fn get(&self, space: Space, name: &Name) -> Option<&Member> {
        self.positions[space as usize].get(name).map(|&position| &self.entries[position].1)
    }

    /// Defines a name, replacing any earlier meaning.
    pub fn insert(&mut self, name: Name, member: Member) {
        let end = self.entries.len();
        match *self.positions[member.space() as usize].entry(name.clone()).or_insert(end) {
            position if position == end => self.entries.push((name, member)),
            position => self.entries[position].1 = member,
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &(Name, Member)> {
        self.entries.iter()
    }

    /// The same names with new meanings, each in its old name space.
    pub fn map(&self, mut meaning: impl FnMut(&Member) -> Member) -> Members {
        let entries = self.iter().map(|(name, member)| (name.clone(), meaning(member)));
        Members { entries: entries.collect(), positions: self.positions.clone() }
    }

    pub fn names(&self, space: Space) -> impl Iterator<Item = &Name> {
        self.positions[space as usize].keys()
    }
}

impl Extend<(Name, Member)> for Members {
    fn extend<I: IntoIterator<Item = (Name, Member)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(name, member)| self.insert(name, member));
    }
}

/// The names in scope: one table, and a log of what each binding has shadowed.
#[derive(Default)]
pub(crate) struct Scope {
    table: [FxHashMap<Name, Member>; 3],
    shadowed: Vec<(Space, Name, Option<Member>)>,
}

/// A state of a [`Scope`] to return to.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

impl Scope {
    pub fn mark(&self) -> Mark {
        Mark(self.shadowed.len())
    }

    pub fn restore(&mut self, mark: Mark) {
        for (space, name, old) in self.shadowed.drain(mark.0..).rev() {
            match old {
                Some(member) => self.table[space as usize].insert(name, member),
                None => self.table[space as usize].remove(&name),
            };
        }
    }

    pub fn bind(&mut self, name: &Name, member: Member) {
        let space = member.space();
        let old = self.table[space as usize].insert(name.clone(), member);
        self.shadowed.push((space, name.clone(), old));
    }

    pub fn bind_value(&mut self, name: &Name, id: Id, ty: Type, span: Span) {
        self.bind(name, Member::value(ValueBinding { id, params: Vec::new(), ty, span }));
    }

    pub fn open(&mut self, members: &Members) {
        members.iter().for_each(|(name, member)| self.bind(name, member.clone()));
    }

    pub fn get(&self, space: Space, name: &Name) -> Option<&Member> {
        self.table[space as usize].get(name)
    }

    /// The meaning of `ident` in `module`, or in scope. `what` is the kind of thing wanted.
    pub fn member<'a>(
        &'a self,
        module: Option<(&Ident, &'a Module)>,
        space: Space,
        ident: &Ident,
        what: &str,
    ) -> Checked<&'a Member> {
        let name = &ident.name;
        let unknown =
            |message, note: Option<String>| Diagnostic::error(Category::Name, ident.span, message).notes(note);
        let Some((qualifier, module)) = module else {
            return self
                .get(space, name)
                .ok_or_else(|| unknown(format!("unknown {what} `{name}`"), self.advice(space, name)));
        };
        let members = module.structure(qualifier.span)?;
        members.get(space, name).ok_or_else(|| {
            let message = format!("module `{}` has no {what} `{name}`", qualifier.name);
            unknown(message, suggestion(name, members.names(space), ""))
        })
    }

    /// A note on what an unknown name may stand for: a member of a module in scope, or another name.
    fn advice(&self, space: Space, name: &Name) -> Option<String> {
        let has_it = |member: &Member| match member.inner_module() {
            Some(Module::Structure(members)) => members.get(space, name).is_some(),
            _ => false,
        };
        let modules = self.table[Space::Term as usize].iter().filter(|(_, member)| has_it(member));
        // Each type of number has a module, and the commonest stand for them all.
        let rank = |module: &&str| (*module != "f32", *module != "i32", module.to_string());
        let module =
            modules.map(|(module, _)| module.as_str()).filter(|&module| module != "intrinsics").min_by_key(rank);
        foreign_name(space, name)
            .or_else(|| module.filter(|_| name.len() > 1).map(|module| format!("did you mean `{module}.{name}`?")))
            .or_else(|| suggestion(name, self.table[space as usize].keys(), ""))
    }

    /// The module that a sequence of names leads to, with the last of those names.
    fn qualifier<'a, 'p>(&'a self, names: &'p [Ident]) -> Checked<Option<(&'p Ident, &'a Module)>> {
        let mut current = None;
        for ident in names {
            let Member::Term(Term::Module(module)) = self.member(current, Space::Term, ident, "module")? else {
                let message = format!("`{}` is a value, not a module", ident.name);
                return Err(Diagnostic::error(Category::Module, ident.span, message));
            };
            current = Some((ident, module));
        }
        Ok(current)
    }

    pub fn module(&self, path: &Path) -> Checked<Module> {
        Ok(self.qualifier(&path.0)?.expect("a path has a name").1.clone())
    }

    pub fn ty(&self, path: &Path) -> Checked<Rc<TypeBinding>> {
        match self.member(self.qualifier(path.qualifiers())?, Space::Type, path.last(), "type")? {
            Member::Type(binding) => Ok(binding.clone()),
            _ => unreachable!("the name space of types holds types"),
        }
    }

    pub fn signature(&self, path: &Path) -> Checked<Module> {
        let qualifier = self.qualifier(path.qualifiers())?;
        match self.member(qualifier, Space::Signature, path.last(), "module type")? {
            Member::Signature(signature) => Ok(signature.clone()),
            _ => unreachable!("the name space of module types holds module types"),
        }
    }
}

impl Module {
    /// The members of a module at `span` that must not be parametric.
    pub fn structure(&self, span: Span) -> Checked<&Rc<Members>> {
        match self {
            Module::Structure(members) => Ok(members),
            Module::Functor(_) => {
                let message = "a parametric module has no members until it is applied";
                Err(Diagnostic::error(Category::Module, span, message))
            }
        }
    }
}

/// Refuses a list in which one name comes twice. `what` is the kind of name.
pub(crate) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a Ident>, what: &str) -> Checked<()> {
    let mut seen = FxHashMap::default();
    for ident in names {
        if let Some(first) = seen.insert(&ident.name, ident.span) {
            return Err(defined_twice(what, &ident.name, [first, ident.span]));
        }
    }
    Ok(())
}

pub(crate) fn defined_twice(what: &str, name: &Name, [first, second]: [Span; 2]) -> Diagnostic {
    Diagnostic::error(Category::Name, second, format!("the {what} `{name}` is defined twice"))
        .here("again here")
        .label(first, "first here")
}
