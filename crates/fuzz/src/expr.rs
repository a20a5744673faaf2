//! Generated expressions: typed templates of Futhark text.
//!
//! In a template `?` stands for the next child, and `$` marks the place where a variable is bound.
//! Variables are `v` and a number, distinct within a program. Whatever keeps a program well defined
//! (a guard on an index, say) is part of a template, so any child can be swapped for another of its type.

use std::collections::HashSet;

use crate::types::Ty;

/// In a template, ends a top-level definition that the rest of the template calls.
pub const END_OF_DEFINITION: char = ';';

/// Stands for the name of the entry point, which keeps apart the definitions of a batch.
pub const ENTRY_NAME: char = '@';

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Ty,
    pub template: String,
    pub children: Vec<Expr>,
}

impl Expr {
    pub fn new(ty: &Ty, template: impl Into<String>, children: impl Into<Vec<Expr>>) -> Self {
        Self { ty: ty.clone(), template: template.into(), children: children.into() }
    }

    pub fn zero(ty: &Ty) -> Self {
        Self::new(ty, ty.zero(), [])
    }

    /// Whether its value is that of its last child, whatever that child's type.
    pub fn is_let(&self) -> bool {
        self.template.starts_with("(let ") && self.template.ends_with(" in ?)")
    }

    /// The text, with its `$` marks. The definitions that it needs are appended to `definitions`.
    pub fn render(&self, definitions: &mut String) -> String {
        let (mut text, mut children) = (String::new(), self.children.iter());
        for c in self.template.chars() {
            match c {
                '?' => text += &children.next().expect("each hole has a child").render(definitions),
                END_OF_DEFINITION => *definitions += &(std::mem::take(&mut text) + "\n"),
                _ => text.push(c),
            }
        }
        text
    }

    /// The text of its definitions and then its own, with the marks.
    pub fn marked_text(&self) -> String {
        let mut definitions = String::new();
        let text = self.render(&mut definitions);
        definitions + &text
    }

    /// Whether every variable that it names is bound in it.
    pub fn is_closed(&self) -> bool {
        let text = self.marked_text();
        let bound: HashSet<&str> = words(&text).filter_map(|word| word.strip_prefix('$')).collect();
        let is_variable = |word: &&str| word.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
        words(&text).filter(is_variable).all(|word| bound.contains(word))
    }

    /// It and all expressions within it, each before its children.
    pub fn descendants(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children.iter().flat_map(Self::descendants)).collect()
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '$' && c != '_')
}
