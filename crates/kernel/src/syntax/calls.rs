//! Reads Ruby's calls: operators and methods, subscripts, loops, and the constructors of local arrays.

use raido_array::DType;
use ruby_prism::{CallNode, ForNode, Node};

use super::read::{Reader, constant_path, excerpt, method, text_of};
use super::{Count, Expr, Kind};
use crate::error::refuse;
use crate::{Place, Result};

/// The integers of a loop.
struct Integers {
    from: Expr,
    to: Expr,
    step: Expr,
    is_inclusive: bool,
}

fn integer(value: i128, place: Place) -> Expr {
    Expr { kind: Kind::Integer(value), place }
}

impl Reader<'_> {
    pub fn call(&mut self, call: &CallNode, place: Place) -> Result<Kind> {
        let name = text_of(call.name().as_slice());
        if let Some(block) = call.block() {
            return self.call_with_block(call, &name, &block, place);
        }
        let Some(receiver) = call.receiver() else { return self.function(call, name, place) };
        match constant_path(&receiver).as_deref().map(|path| path.trim_start_matches("::")) {
            Some("Math") => return Ok(Kind::Math(name, self.arguments(call.arguments())?)),
            Some("CArray") => return self.new_array(call, &name, place),
            _ => {}
        }
        let mut arguments = self.arguments(call.arguments())?;
        if name == "[]="
            && let Some(value) = arguments.pop()
        {
            return Ok(Kind::Assign(self.cell_target(Some(receiver), arguments, place)?.into(), value.into()));
        }
        let receiver = self.expr(&receiver)?;
        Ok(match receiver.as_name() {
            Some(symbol) if name == "[]" => Kind::Subscript(symbol, arguments),
            None if name == "[]" => refuse!(place, "only an array that has a name may be indexed"),
            _ => Kind::Method(receiver.into(), name, arguments),
        })
    }

    fn function(&mut self, call: &CallNode, name: String, place: Place) -> Result<Kind> {
        if name == "rand" || name == "srand" {
            refuse!(place, "`{name}` draws from a generator that a kernel cannot reach: capture a CArray::Rng");
        }
        if call.is_variable_call() && name != "raise" {
            return Ok(Kind::Name(self.symbol(name)));
        }
        if name == "random" || name == "randomn" {
            let Some(generator) = named_generator(call) else {
                refuse!(place, "`{name}` takes only `rng:`, with a captured CArray::Rng")
            };
            return Ok(method(self.expr(&generator)?, &name, Vec::new()).kind);
        }
        Ok(Kind::Function(name, self.arguments(call.arguments())?))
    }

    fn new_array(&mut self, call: &CallNode, name: &str, place: Place) -> Result<Kind> {
        let arguments: Vec<Node> = call.arguments().map(|all| all.arguments().iter().collect()).unwrap_or_default();
        let (type_name, shape) = match (name, &arguments[..]) {
            ("new" | "empty", [dtype, shape]) if shape.as_array_node().is_some() => {
                let type_name = dtype.as_symbol_node().map(|symbol| text_of(symbol.unescaped()));
                let shape = self.all(shape.as_array_node().iter().flat_map(|shape| shape.elements().iter()))?;
                (type_name.unwrap_or_else(|| excerpt(dtype)), shape)
            }
            ("new" | "empty", _) => refuse!(place, "`CArray.{name}` takes a Symbol and an Array of extents here"),
            _ if cell_type(name).is_none() => {
                refuse!(place, "unsupported method `CArray.{name}`: make a local array as `CArray.double(n)` does")
            }
            _ => (name.to_owned(), self.all(arguments)?),
        };
        let Some(dtype) = cell_type(&type_name) else { refuse!(place, "a local array cannot hold `{type_name}`") };
        if !(1..=raido_ir::MAX_RANK).contains(&shape.len()) {
            refuse!(place, "a local array has from 1 to {} axes", raido_ir::MAX_RANK);
        }
        Ok(Kind::NewArray { dtype, shape, is_zeroed: name != "empty" })
    }

    fn call_with_block(&mut self, call: &CallNode, name: &str, block: &Node, place: Place) -> Result<Kind> {
        let Some(block) = block.as_block_node() else { refuse!(place, "unsupported block argument of `{name}`") };
        if name == "loop" && call.receiver().is_none() {
            let (_, body) = self.block(block.parameters(), block.body(), place)?;
            let condition = Expr { kind: Kind::Boolean(true), place }.into();
            return Ok(Kind::While { condition, body: body.into(), tests_first: true });
        }
        let Some(integers) = self.counting_call(call, place)? else {
            match name {
                "each" | "reverse_each" => refuse!(place, "an inner loop runs over a range of integers"),
                _ => refuse!(place, "unsupported method `{name}` with a block"),
            }
        };
        let (indices, body) = self.block(block.parameters(), block.body(), place)?;
        if indices.len() > 1 {
            refuse!(place, "an inner loop's block takes one parameter");
        }
        Ok(count(integers, indices.first().copied(), body))
    }

    pub fn for_loop(&mut self, repeat: &ForNode, place: Place) -> Result<Kind> {
        let Some(integers) = self.integers(&repeat.collection())? else {
            refuse!(place, "an inner loop runs over a range of integers")
        };
        let Some(index) = repeat.index().as_local_variable_target_node() else {
            refuse!(place, "`for` takes one local variable")
        };
        let name = text_of(index.name().as_slice());
        let outer = self.symbol(name.clone());
        let (indices, body) = self.with_parameters(vec![name], |reader| reader.body(repeat.statements(), place))?;
        // Ruby leaves the last index in the variable, which therefore loses the value that it had.
        let [target, nil] = [Kind::Name(outer), Kind::Nil].map(|kind| Box::new(Expr { kind, place }));
        let kinds = [count(integers, Some(indices[0]), body), Kind::Assign(target, nil)];
        Ok(Kind::Sequence(kinds.map(|kind| Expr { kind, place }).into()))
    }

    /// What a Range, or an enumerator such as `n.times`, stands for.
    fn integers(&mut self, node: &Node) -> Result<Option<Integers>> {
        let place = self.place(node);
        match node.as_call_node() {
            Some(call) if call.block().is_none() && call.name().as_slice() != b"each" => {
                self.counting_call(&call, place)
            }
            _ => self.range(node),
        }
    }

    fn range(&mut self, node: &Node) -> Result<Option<Integers>> {
        let inner = node.as_parentheses_node().and_then(|parentheses| parentheses.body()?.as_statements_node());
        let only = inner.map(|inner| inner.body()).filter(|body| body.len() == 1).and_then(|body| body.first());
        let Some(range) = only.as_ref().unwrap_or(node).as_range_node() else { return Ok(None) };
        let place = self.place(node);
        let Some((from, to)) = range.left().zip(range.right()) else { refuse!(place, "a loop's range has both ends") };
        let (from, to) = (self.expr(&from)?, self.expr(&to)?);
        Ok(Some(Integers { from, to, step: integer(1, place), is_inclusive: !range.is_exclude_end() }))
    }

    fn counting_call(&mut self, call: &CallNode, place: Place) -> Result<Option<Integers>> {
        let Some(receiver) = call.receiver() else { return Ok(None) };
        let name = text_of(call.name().as_slice());
        if !matches!(name.as_str(), "each" | "reverse_each" | "times" | "upto" | "downto" | "step") {
            return Ok(None);
        }
        let by = |from, to: &Expr, step| Integers { from, to: to.clone(), step, is_inclusive: true };
        Ok(match (name.as_str(), &self.arguments(call.arguments())?[..]) {
            ("each", []) => self.integers(&receiver)?,
            ("reverse_each", []) => self.range(&receiver)?.map(|Integers { from, to, is_inclusive, .. }| {
                let last = method(to, "-", vec![integer((!is_inclusive).into(), place)]);
                by(last, &from, integer(-1, place))
            }),
            ("times", []) => {
                let to = self.expr(&receiver)?;
                Some(Integers { from: integer(0, place), to, step: integer(1, place), is_inclusive: false })
            }
            ("upto", [to]) => Some(by(self.expr(&receiver)?, to, integer(1, place))),
            ("downto", [to]) => Some(by(self.expr(&receiver)?, to, integer(-1, place))),
            ("step", [to, step]) => Some(by(self.expr(&receiver)?, to, step.clone())),
            ("step", [only]) => match self.range(&receiver)? {
                Some(_) if matches!(only.kind, Kind::Integer(..0)) => {
                    refuse!(place, "a Range does not step down: write `from.step(to, -1)`")
                }
                Some(range) => Some(Integers { step: only.clone(), ..range }),
                None => Some(by(self.expr(&receiver)?, only, integer(1, place))),
            },
            _ => None,
        })
    }
}

fn count(Integers { from, to, step, is_inclusive }: Integers, index: Option<usize>, body: Expr) -> Kind {
    Kind::Count(Box::new(Count { from, to, step, is_inclusive, index, body }))
}

/// The `r` of `random(rng: r)`.
fn named_generator<'pr>(call: &CallNode<'pr>) -> Option<Node<'pr>> {
    let arguments = call.arguments()?.arguments();
    let keywords = arguments.first()?.as_keyword_hash_node()?.elements();
    let pair = keywords.first()?.as_assoc_node()?;
    let is_rng = pair.key().as_symbol_node()?.unescaped() == b"rng";
    let value = pair.value();
    let shorthand = value.as_implicit_node().map(|implicit| implicit.value());
    (is_rng && arguments.len() == 1 && keywords.len() == 1).then(|| shorthand.unwrap_or(value))
}

fn cell_type(name: &str) -> Option<DType> {
    Some(match name {
        "boolean" => DType::Bool,
        "int8" => DType::I8,
        "int16" | "short" => DType::I16,
        "int32" | "int" => DType::I32,
        "int64" => DType::I64,
        "uint8" | "byte" => DType::U8,
        "uint16" => DType::U16,
        "uint32" => DType::U32,
        "uint64" => DType::U64,
        "float32" | "float" => DType::F32,
        "float64" | "double" => DType::F64,
        "cmplx64" | "complex" => DType::Complex64,
        "cmplx128" | "dcomplex" => DType::Complex128,
        _ => return None,
    })
}
