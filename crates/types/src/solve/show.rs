//! Types and sizes as text, in the syntax of the source.

use raido_syntax::Name;

use super::{Role, Shape, Solver};
use crate::tree::{Exp, ExpKind, Index, Order, RangeKind};
use crate::ty::{FunctionType, Id, Stars, Type, TypeArg, is_tuple};

/// Writes the types of one message, so that a nameless variable looks the same in all of them.
pub(crate) struct Printer<'a> {
    pub(super) solver: &'a Solver,
    nameless: Vec<Id>,
}

/// How much of the syntax may appear without parentheses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Room {
    Atom,
    Operand,
    Anything,
}

fn within(text: String, needs: Room, room: Room) -> String {
    if needs > room { format!("({text})") } else { text }
}

fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

/// "1 part", "2 parts".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A tuple or a record, whose fields `show` writes and `sign` parts from their names.
pub(crate) fn record<T>(fields: &[(Name, T)], sign: &str, mut show: impl FnMut(&Name, &T) -> String) -> String {
    if is_tuple(fields) {
        return format!("({})", join(fields.iter().map(|(name, field)| show(name, field)), ", "));
    }
    let fields = fields.iter().map(|(name, field)| format!("{name}{sign}{}", show(name, field)));
    format!("{{{}}}", join(fields, ", "))
}

impl<'a> Printer<'a> {
    pub fn new(solver: &'a Solver) -> Printer<'a> {
        Printer { solver, nameless: Vec::new() }
    }

    pub fn name(&mut self, id: Id) -> String {
        let binder = &self.solver[id];
        if !binder.name.is_empty() {
            return binder.name.to_string();
        }
        let number = self.nameless.iter().position(|&seen| seen == id).unwrap_or_else(|| {
            self.nameless.push(id);
            self.nameless.len() - 1
        });
        let is_type = matches!(binder.role, Role::FreeType { .. } | Role::TypeParam(_));
        let subscript = |digit: char| char::from_u32('₀' as u32 + digit.to_digit(10)?);
        let letter = if is_type { 't' } else { 'n' };
        [letter].into_iter().chain((number + 1).to_string().chars().filter_map(subscript)).collect()
    }

    pub fn ty(&mut self, ty: &Type) -> String {
        self.starred(ty, &Stars::None, Room::Anything)
    }

    /// A type in backticks, or in words if only its shape is known.
    pub fn describe(&mut self, ty: &Type) -> String {
        match self.solver.as_free_type(ty).map(|id| &self.solver[id].role) {
            Some(Role::FreeType { constraint, .. }) if !matches!(constraint.shape, Shape::Any) => {
                self.shape(&constraint.shape)
            }
            _ => format!("`{}`", self.ty(ty)),
        }
    }

    pub(super) fn shape(&mut self, shape: &Shape) -> String {
        match shape {
            Shape::Any => "any type".to_owned(),
            Shape::OneOf(set) => set.description().to_owned(),
            Shape::Fields(fields) => {
                let names = fields.iter().map(|(name, _)| format!("`{name}`"));
                format!("a record with {}", join(names, ", "))
            }
            Shape::Constructors(constructors) => {
                format!("a sum with `{}`", self.constructors(constructors))
            }
        }
    }

    fn constructors(&mut self, constructors: &[(Name, Vec<Type>)]) -> String {
        let constructors = constructors.iter().map(|(name, payload)| {
            let payload = payload.iter().map(|ty| self.starred(ty, &Stars::None, Room::Atom));
            join([format!("#{name}")].into_iter().chain(payload), " ")
        });
        join(constructors, " | ")
    }

    fn starred(&mut self, ty: &Type, stars: &Stars, room: Room) -> String {
        let plain = &Stars::None;
        let (text, needs) = match self.solver.head(ty) {
            Type::Exists(sizes, body) => {
                let sizes = join(sizes.iter().map(|&id| format!("[{}]", self.name(id))), "");
                (format!("?{sizes}.{}", self.starred(body, stars, Room::Anything)), Room::Anything)
            }
            _ if *stars == Stars::All => (format!("*{}", self.starred(ty, plain, Room::Operand)), Room::Operand),
            Type::Primitive(primitive) => (primitive.to_string(), Room::Atom),
            Type::Array(size, element) => {
                let size = self.size(size);
                (format!("[{size}]{}", self.starred(element, plain, Room::Operand)), Room::Operand)
            }
            Type::Record(fields) => {
                let field = |name: &Name, ty: &Type| self.starred(ty, &stars.field(name), Room::Anything);
                (record(fields, ": ", field), Room::Atom)
            }
            Type::Sum(constructors) => (self.constructors(constructors), Room::Anything),
            Type::Function(function) => (self.function(function), Room::Anything),
            Type::Named(id, arguments) if arguments.is_empty() => (self.variable(*id), Room::Atom),
            Type::Named(id, arguments) => {
                let name = self.name(*id);
                let arguments = arguments.iter().map(|argument| match argument {
                    TypeArg::Type(ty) => self.starred(ty, plain, Room::Atom),
                    TypeArg::Size(size) => format!("[{}]", self.size(size)),
                });
                (format!("{name} {}", join(arguments, " ")), Room::Operand)
            }
        };
        within(text, needs, room)
    }

    fn variable(&mut self, id: Id) -> String {
        match &self.solver[id].role {
            Role::FreeType { constraint, .. } if !matches!(constraint.shape, Shape::Any) => {
                format!("<{}>", self.shape(&constraint.shape).replace('`', ""))
            }
            _ => self.name(id),
        }
    }

    fn function(&mut self, function: &FunctionType) -> String {
        let is_used = |id: &Id| self.solver.survey(&function.result).free.contains(id);
        let param = match function.binder.filter(is_used) {
            Some(id) => {
                let ty = self.starred(&function.param, &function.consumes, Room::Anything);
                format!("({}: {ty})", self.name(id))
            }
            None => self.starred(&function.param, &function.consumes, Room::Operand),
        };
        format!("{param} -> {}", self.starred(&function.result, &function.fresh, Room::Anything))
    }

    pub fn size(&mut self, size: &Exp) -> String {
        self.exp(size, Room::Anything)
    }

    fn list(&mut self, items: &[Exp], room: Room, separator: &str) -> String {
        join(items.iter().map(|item| self.exp(item, room)), separator)
    }

    fn exp(&mut self, exp: &Exp, room: Room) -> String {
        let (text, needs) = match &self.solver.essence(exp).kind {
            ExpKind::Literal(value) => (value.to_string(), Room::Atom),
            ExpKind::Var { id, .. } => (self.name(*id), Room::Atom),
            ExpKind::Builtin(builtin) => (builtin.name().to_owned(), Room::Atom),
            ExpKind::Project(inner, field) => (format!("{}.{field}", self.exp(inner, Room::Atom)), Room::Atom),
            ExpKind::Record(fields) => (record(fields, " = ", |_, exp| self.size(exp)), Room::Atom),
            ExpKind::Array(items) => (format!("[{}]", self.list(items, Room::Anything, ", ")), Room::Atom),
            ExpKind::Index(array, indices) => {
                let array = self.exp(array, Room::Atom);
                let indices = join(indices.iter().map(|index| self.index(index)), ", ");
                (format!("{array}[{indices}]"), Room::Atom)
            }
            ExpKind::Range { start, second: None, end, kind: RangeKind::UpTo } => {
                let start = self.exp(start, Room::Operand);
                (format!("{start}..<{}", self.exp(end, Room::Operand)), Room::Anything)
            }
            ExpKind::Apply { function, arguments, order: Order::FirstToLast } if arguments.len() == 2 => {
                let operator = format!(" {} ", self.exp(function, Room::Atom));
                (self.list(arguments, Room::Operand, &operator), Room::Anything)
            }
            ExpKind::Apply { function, arguments, .. } => {
                let function = self.exp(function, Room::Atom);
                (format!("{function} {}", self.list(arguments, Room::Atom, " ")), Room::Operand)
            }
            ExpKind::If { condition, then, otherwise } => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|e| self.size(e));
                (format!("if {condition} then {then} else {otherwise}"), Room::Anything)
            }
            _ => ("…".to_owned(), Room::Atom),
        };
        within(text, needs, room)
    }

    fn index(&mut self, index: &Index) -> String {
        match index {
            Index::At(position) => self.size(position),
            Index::Slice { start, end, stride } => {
                let parts = [start, end].into_iter().chain(stride.is_some().then_some(stride));
                join(parts.map(|part| part.as_ref().map(|e| self.size(e)).unwrap_or_default()), ":")
            }
        }
    }
}
