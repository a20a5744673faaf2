//! Evaluates the FutharkScript of `script input`: literals, tuples, `let`, calls of entry points,
//! `$loaddata` and `$loadbytes`.

use std::path::Path;

use raido::ir::Type;
use raido::value::Reader;
use raido::{Error, Instance, Value};

/// Far above any real script, and far below what the stack holds.
const MAX_DEPTH: usize = 200;

/// Entry points take and return flat lists of values; the nesting only serves patterns.
#[derive(Clone)]
enum Item {
    One(Value),
    Tuple(Vec<Item>),
}

impl Item {
    fn of(mut items: Vec<Self>) -> Self {
        if items.len() == 1 { items.remove(0) } else { Self::Tuple(items) }
    }

    fn of_values(values: impl IntoIterator<Item = Value>) -> Self {
        Self::of(values.into_iter().map(Self::One).collect())
    }

    fn flatten(self) -> Vec<Value> {
        match self {
            Self::One(value) => vec![value],
            Self::Tuple(items) => items.into_iter().flat_map(Self::flatten).collect(),
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_'$.+-".contains(c)
}

/// Whether the script could call an entry point of this name.
pub fn mentions(script: &str, name: &str) -> bool {
    script.split(|c| !is_in_word(c)).any(|word| word == name)
}

/// The values of `script`, whose files lie relative to `folder`.
pub fn evaluate(script: &str, folder: &Path, instance: &mut Instance) -> Result<Vec<Value>, Error> {
    let mut evaluator = Evaluator { rest: script.trim_start_matches('\u{feff}'), folder, instance, bound: Vec::new() };
    let item = evaluator.expression(0)?;
    if evaluator.peek().is_empty() { Ok(item.flatten()) } else { Err(evaluator.expected("the end")) }
}

struct Evaluator<'a> {
    rest: &'a str,
    folder: &'a Path,
    instance: &'a mut Instance,
    bound: Vec<(&'a str, Item)>,
}

impl<'a> Evaluator<'a> {
    /// The next word, sign, string or array literal; empty at the end.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("--") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        let rest = self.rest;
        let mut depth = 0;
        let closes = |c| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth == 0
        };
        let end = match rest.chars().next() {
            Some('[') => rest.find(closes).map(|at| at + 1),
            Some('"') => rest[1..].find('"').map(|at| at + 2),
            Some(_) if rest.starts_with("empty(") => rest.find(')').map(|at| at + 1),
            Some(c) if !is_in_word(c) => Some(c.len_utf8()),
            _ => rest.find(|c| !is_in_word(c)),
        };
        &rest[..end.unwrap_or(rest.len())]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = &self.rest[token.len()..];
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.next() == token
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&mut self, wanted: &str) -> Error {
        Error::Usage(match self.peek() {
            "" => format!("expected {wanted}, but the script ends"),
            token => format!("expected {wanted} in the script, but found `{token}`"),
        })
    }

    fn expression(&mut self, depth: usize) -> Result<Item, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::Usage(format!("the script is nested more than {MAX_DEPTH} deep")));
        }
        match self.peek() {
            "let" => self.binding(depth),
            "$loaddata" => Ok(Item::of_values(Reader::open(&self.file()?)?.read_all()?)),
            "$loadbytes" => {
                let path = self.file()?;
                Ok(Item::One(Value::from_u8s(&std::fs::read(&path).map_err(Error::reading(&path))?)?))
            }
            name if self.lookup(name).is_none() && self.instance.interface().find(name).is_ok() => self.call(depth),
            _ => self.atom(depth, None),
        }
    }

    fn lookup(&self, name: &str) -> Option<&Item> {
        self.bound.iter().rev().find(|(other, _)| *other == name).map(|(_, item)| item)
    }

    /// The argument of a built-in function.
    fn file(&mut self) -> Result<std::path::PathBuf, Error> {
        self.next();
        let name = self.peek().strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        let name = name.ok_or_else(|| self.expected("the name of a file, in quotes,"))?;
        self.next();
        Ok(self.folder.join(name))
    }

    fn binding(&mut self, depth: usize) -> Result<Item, Error> {
        self.next();
        let names = if self.eat("(") { self.list(|this| Ok(this.next()))? } else { vec![self.next()] };
        self.expect("=")?;
        let items = match (self.expression(depth + 1)?, names.len()) {
            (item, 1) => vec![item],
            (Item::Tuple(items), count) if items.len() == count => items,
            (_, count) => {
                return Err(Error::Usage(format!("the script binds {count} names, but not to a tuple of {count}")));
            }
        };
        if self.peek() != "let" {
            self.expect("in")?;
        }
        let outer = self.bound.len();
        self.bound.extend(names.into_iter().zip(items));
        let body = self.expression(depth + 1);
        self.bound.truncate(outer);
        body
    }

    /// Items apart by commas, up to `)`.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn call(&mut self, depth: usize) -> Result<Item, Error> {
        let name = self.next();
        let mut arguments = Vec::new();
        while !matches!(self.peek(), "" | ")" | "," | "in" | "let") {
            let expected = self.instance.interface().find(name)?.1.inputs().nth(arguments.len()).map(|(_, ty)| ty);
            arguments.extend(self.atom(depth, expected)?.flatten());
        }
        let mut values = self.instance.call(name, arguments)?.into_iter();
        let results = &self.instance.interface().find(name)?.1.results;
        Ok(Item::of(results.iter().map(|slot| Item::of_values(values.by_ref().take(slot.types.len()))).collect()))
    }

    /// A literal without a suffix takes the type that is expected.
    fn atom(&mut self, depth: usize, expected: Option<Type>) -> Result<Item, Error> {
        if self.eat("(") {
            return self.list(|this| this.expression(depth + 1)).map(Item::of);
        }
        let token = self.peek();
        let item = match self.lookup(token) {
            Some(item) => item.clone(),
            None => Item::One(Reader::new(token.as_bytes(), "the script").read(expected).map_err(|cause| {
                match token.starts_with(['[', '-']) || token.starts_with(|c: char| c.is_ascii_digit()) {
                    true => Error::Usage(format!("in the script: {}", cause.message)),
                    false => self.expected("a value, a variable, an entry point, $loaddata or $loadbytes"),
                }
            })?),
        };
        self.next();
        Ok(item)
    }
}
