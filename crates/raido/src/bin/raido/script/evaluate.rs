//! Evaluates FutharkScript as it reads it.

use std::path::{Path, PathBuf};

use raido::exports::Export;
use raido::ir::Type;
use raido::value::Reader;
use raido::{Composite, Error, Exports, Instance, Value};

use super::item::Item;
use crate::streams::write_binary_file;

/// Far above any real script, and far below what the stack holds.
const MAX_DEPTH: usize = 200;

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_'$.+-".contains(c)
}

fn is_literal_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        || matches!(word, "true" | "false")
        || word.starts_with('f') && (word.ends_with(".nan") || word.ends_with(".inf"))
}

/// Whether the script could call an entry point of this name.
pub fn mentions(script: &str, name: &str) -> bool {
    script.split(|c| !is_in_word(c) || c == '.').any(|word| word == name)
}

/// The types of the leaves of all of an entry point's parameters.
pub fn input_types(exports: &Exports, entry: &Export) -> Vec<Type> {
    entry.params.iter().flat_map(|param| exports.leaves(param.ty)).collect()
}

/// The value of `script`, whose files lie relative to `folder`.
pub fn evaluate(script: &str, folder: &Path, instance: &mut Instance, exports: &Exports) -> Result<Item, Error> {
    let rest = script.trim_start_matches('\u{feff}');
    let mut evaluator = Evaluator { rest, folder, instance, exports, bound: Vec::new() };
    let item = evaluator.expression(0)?;
    if evaluator.peek().is_empty() { Ok(item) } else { Err(evaluator.expected("the end")) }
}

struct Evaluator<'a> {
    rest: &'a str,
    folder: &'a Path,
    instance: &'a mut Instance,
    exports: &'a Exports,
    bound: Vec<(&'a str, Item)>,
}

/// The length of the array at the start of `text`, if it holds only literals.
fn array_literal(text: &str) -> Option<usize> {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0
    })?;
    let lines = text[..end].lines().map(|line| line.split_once("--").map_or(line, |(code, _)| code));
    let mut words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "[],".contains(c)));
    words.all(|word| word.is_empty() || is_literal_word(word)).then_some(end + 1)
}

impl<'a> Evaluator<'a> {
    /// The next word, sign or literal; empty at the end.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with("--") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        let rest = self.rest;
        let word = rest.split(|c| !is_in_word(c)).next().unwrap_or_default();
        let end = match rest.chars().next() {
            Some('[') => array_literal(rest).or(Some(1)),
            Some('"') => rest[1..].find('"').map(|at| at + 2),
            Some(_) if rest.starts_with("empty(") => rest.find(')').map(|at| at + 1),
            Some(c) if !is_in_word(c) || c == '.' => Some(c.len_utf8()),
            _ if is_literal_word(word) => Some(word.len()),
            _ => word.find('.').or(Some(word.len())),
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

    /// Takes a sign that follows without a space.
    fn eat_adjacent(&mut self, sign: char) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest).is_some()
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

    fn unknown(&self, name: &str) -> Error {
        let entries: Vec<_> = self.exports.entries.iter().map(|entry| entry.name.as_str()).collect();
        let entries = if entries.is_empty() { "none".to_owned() } else { entries.join(", ") };
        Error::Usage(format!("`{name}` in the script is no variable or entry point: the program has {entries}"))
    }

    fn expression(&mut self, depth: usize) -> Result<Item, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::Usage(format!("the script is nested more than {MAX_DEPTH} deep")));
        }
        let token = self.peek();
        match self.entry(token) {
            Some(entry) => self.call(entry, depth),
            None if token == "let" => self.binding(depth),
            None if token.starts_with('$') => self.built_in(depth),
            None => self.operand(depth),
        }
    }

    fn lookup(&self, name: &str) -> Option<&Item> {
        self.bound.iter().rev().find(|(other, _)| *other == name).map(|(_, item)| item)
    }

    fn entry(&self, name: &str) -> Option<&'a Export> {
        self.exports.find_entry(name).filter(|_| self.lookup(name).is_none())
    }

    fn built_in(&mut self, depth: usize) -> Result<Item, Error> {
        match self.next() {
            "$loaddata" => {
                Ok(Item::tuple(Reader::open(&self.file()?)?.read_all()?.into_iter().map(Item::Value).collect()))
            }
            "$loadbytes" => {
                let path = self.file()?;
                Ok(Item::Value(Value::from_u8s(&std::fs::read(&path).map_err(Error::reading(&path))?)?))
            }
            "$restore" => {
                let name = self.string("a type")?;
                let ty = self.exports.find_type(name);
                let ty = ty.ok_or_else(|| Error::Usage(format!("no entry point mentions a type `{name}`")))?;
                let mut reader = Reader::open(&self.file()?)?;
                let value = Composite::read(self.exports, ty, &mut reader)?;
                reader.expect_end(1)?;
                Item::of(value, self.exports)
            }
            "$store" => {
                write_binary_file(&self.file()?, &self.operand(depth)?.leaves(&[])?)?;
                Ok(Item::tuple(Vec::new()))
            }
            other => {
                Err(Error::Usage(format!("a script has $loaddata, $loadbytes, $restore and $store, but no {other}")))
            }
        }
    }

    fn string(&mut self, wanted: &str) -> Result<&'a str, Error> {
        let text = self.peek().strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        let text = text.ok_or_else(|| self.expected(&format!("{wanted}, in quotes,")))?;
        self.next();
        Ok(text)
    }

    fn file(&mut self) -> Result<PathBuf, Error> {
        Ok(self.folder.join(self.string("the name of a file")?))
    }

    fn binding(&mut self, depth: usize) -> Result<Item, Error> {
        self.next();
        let names = if self.eat("(") { self.list(")", |this| Ok(this.next()))? } else { vec![self.next()] };
        self.expect("=")?;
        let items = match (self.expression(depth + 1)?, names.len()) {
            (item, 1) => vec![item],
            (Item::Record(fields), count) if fields.len() == count => {
                fields.into_iter().map(|(_, item)| item).collect()
            }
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

    /// Items apart by commas, up to `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Arguments are flattened, so a tuple may stand for several.
    fn call(&mut self, entry: &Export, depth: usize) -> Result<Item, Error> {
        self.next();
        let mut arguments = Vec::new();
        while !matches!(self.peek(), "" | ")" | "]" | "}" | "," | "in" | "let") {
            arguments.push(self.operand(depth)?);
        }
        self.apply(entry, arguments)
    }

    fn apply(&mut self, entry: &Export, arguments: Vec<Item>) -> Result<Item, Error> {
        let leaves = match arguments.is_empty() {
            true => Vec::new(),
            false => Item::tuple(arguments).leaves(&input_types(self.exports, entry))?,
        };
        Item::of(self.instance.call_export(entry, leaves)?.0, self.exports)
    }

    /// An atom with its projections and indices.
    fn operand(&mut self, depth: usize) -> Result<Item, Error> {
        let mut item = self.atom(depth)?;
        loop {
            if self.eat_adjacent('.') {
                let end = self.rest.find(|c| !is_in_word(c) || c == '.').unwrap_or(self.rest.len());
                item = item.field(&self.rest[..end])?;
                self.rest = &self.rest[end..];
            } else if self.eat_adjacent('[') {
                let index = self.list("]", |this| this.position(depth))?;
                item = match item {
                    Item::Opaque(array) => Item::of(array.element(self.exports, &index)?, self.exports)?,
                    other => Item::Value(other.plain(None, "what is indexed")?.row(&index)?),
                };
            } else {
                return Ok(item);
            }
        }
    }

    fn position(&mut self, depth: usize) -> Result<i64, Error> {
        let value = self.expression(depth + 1)?.plain(Some(Type::INDEX), "an index")?;
        let cell = value.cells().next().filter(|_| value.shape().is_empty());
        let position = cell.and_then(|cell| cell.as_int()?.try_into().ok());
        position
            .ok_or_else(|| Error::Usage(format!("an index is an integer, but the script has a {}", value.describe())))
    }

    fn atom(&mut self, depth: usize) -> Result<Item, Error> {
        if self.eat("(") {
            return self.list(")", |this| this.expression(depth + 1)).map(Item::tuple);
        }
        if self.eat("[") {
            let rows = self.list("]", |this| this.expression(depth + 1)?.plain(None, "an element of an array"))?;
            let rows: Vec<_> = rows.iter().collect();
            return if rows.is_empty() {
                Err(self.expected("an element"))
            } else {
                Value::stack(&[rows.len()], &rows).map(Item::Value)
            };
        }
        if self.eat("{") {
            let mut fields = self.list("}", |this| {
                let name = this.next().to_owned();
                this.expect("=")?;
                Ok((name, this.expression(depth + 1)?))
            })?;
            fields.sort_by(|(a, _), (b, _)| a.cmp(b));
            return Ok(Item::Record(fields));
        }
        let token = self.peek();
        let item = match (self.lookup(token), self.entry(token)) {
            (Some(item), _) => item.clone(),
            (_, Some(entry)) => self.apply(entry, Vec::new())?,
            _ if is_literal_word(token) || token.starts_with(['[', '"']) || token.starts_with("empty(") => {
                Item::Literal(token.to_owned())
            }
            _ if token.starts_with(char::is_alphabetic) => return Err(self.unknown(token)),
            _ => return Err(self.expected("a value, a variable or an entry point")),
        };
        self.next();
        Ok(item)
    }
}
