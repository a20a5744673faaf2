//! What the analysis knows of a value: for each of its parts, the memory that it may occupy.

use raido_syntax::Name;
use rustc_hash::FxHashMap;

use crate::ty::{Stars, Type, lookup};

/// A piece of memory. Two values may alias exactly when they share a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Root(pub usize);

/// A sorted set. It is empty for memory that is new and that nothing else refers to yet.
#[derive(Clone, Debug, Default)]
pub(super) struct Roots(Vec<Root>);

impl Roots {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Root> {
        self.0.iter().copied()
    }

    pub fn contains(&self, root: Root) -> bool {
        self.0.binary_search(&root).is_ok()
    }

    pub fn overlaps(&self, other: &Roots) -> bool {
        self.iter().any(|root| other.contains(root))
    }

    pub fn add(&mut self, other: &Roots) {
        *self = self.iter().chain(other.iter()).collect();
    }
}

impl FromIterator<Root> for Roots {
    fn from_iter<I: IntoIterator<Item = Root>>(roots: I) -> Roots {
        let mut roots: Vec<Root> = roots.into_iter().collect();
        roots.sort();
        roots.dedup();
        Roots(roots)
    }
}

/// An array, a sum, a function or a value of an abstract type.
#[derive(Clone, Debug, Default)]
pub(super) struct Leaf {
    pub roots: Roots,
    /// For a function whose body has been seen: after how many arguments which parts of its result
    /// are free of aliases.
    pub yields: Option<(usize, Stars)>,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// Holds no memory.
    Plain,
    Leaf(Leaf),
    /// In the order of its type.
    Record(Vec<(Name, Value)>),
}

impl Value {
    /// A value of a type, with roots chosen by the type of each leaf and by whether it has a star.
    pub fn build(ty: &Type, stars: &Stars, roots: &mut dyn FnMut(&Type, bool) -> Roots) -> Value {
        match ty.unquantified() {
            Type::Record(fields) => {
                let field = |(name, ty): &(Name, Type)| (name.clone(), Value::build(ty, &stars.field(name), roots));
                Value::Record(fields.iter().map(field).collect())
            }
            leaf if leaf.can_alias() => Value::Leaf(Leaf { roots: roots(leaf, stars.any()), yields: None }),
            _ => Value::Plain,
        }
    }

    /// A value of a type, any part of which may occupy any of `roots`.
    pub fn spread(ty: &Type, roots: &Roots) -> Value {
        Value::build(ty, &Stars::None, &mut |_, _| roots.clone())
    }

    pub fn fresh(ty: &Type) -> Value {
        Value::spread(ty, &Roots::default())
    }

    pub fn yields(&self) -> Option<&(usize, Stars)> {
        if let Value::Leaf(leaf) = self { leaf.yields.as_ref() } else { None }
    }

    pub fn field(&self, name: &Name) -> &Value {
        match self {
            Value::Record(fields) => lookup(fields, name).unwrap_or(&Value::Plain),
            other => other,
        }
    }

    pub fn field_mut(&mut self, name: &Name) -> &mut Value {
        match self {
            Value::Record(fields) => {
                let field = fields.iter_mut().find(|(field, _)| field == name);
                &mut field.expect("a value has the fields of its type").1
            }
            other => other,
        }
    }

    /// The roots of each leaf, and whether it has a star.
    pub fn starred_leaves(&self, stars: &Stars) -> Vec<(&Roots, bool)> {
        match self {
            Value::Plain => Vec::new(),
            Value::Leaf(leaf) => vec![(&leaf.roots, stars.any())],
            Value::Record(fields) => {
                fields.iter().flat_map(|(name, field)| field.starred_leaves(&stars.field(name))).collect()
            }
        }
    }

    pub fn leaves(&self) -> Vec<&Roots> {
        self.starred_leaves(&Stars::None).into_iter().map(|(roots, _)| roots).collect()
    }

    pub fn for_each_leaf_mut(&mut self, visit: &mut impl FnMut(&mut Roots)) {
        match self {
            Value::Plain => {}
            Value::Leaf(leaf) => visit(&mut leaf.roots),
            Value::Record(fields) => fields.iter_mut().for_each(|(_, field)| field.for_each_leaf_mut(visit)),
        }
    }

    pub fn roots(&self) -> Roots {
        self.leaves().into_iter().flat_map(Roots::iter).collect()
    }

    /// How many leaves have each root.
    pub fn holders(&self) -> FxHashMap<Root, usize> {
        let mut holders = FxHashMap::default();
        self.leaves().into_iter().flat_map(Roots::iter).for_each(|root| *holders.entry(root).or_default() += 1);
        holders
    }

    /// Allows for the value being `other` instead, which has the same type.
    pub fn merge(&mut self, other: &Value) {
        let mut theirs = other.leaves().into_iter();
        self.for_each_leaf_mut(&mut |roots| roots.add(theirs.next().unwrap_or(&Roots::default())));
    }
}
