//! Reads Prism's tree into ours, and resolves names. Calls are in `calls`.

use ruby_prism::{ArgumentsNode, CaseNode, ConstantId, Node, Options, Scope, StatementsNode};

use super::uses::note_uses;
use super::{Expr, Kind, Symbol, Tree, Variable};
use crate::error::refuse;
use crate::{Name, Place, Result, Source};

/// Every pass recurses over the tree, and so does dropping it.
const DEEPEST: usize = 400;
const LONGEST_TEXT: usize = 256 << 10;

pub(crate) fn read(source: Source<'_>) -> Result<Tree> {
    if source.text.len() > LONGEST_TEXT {
        refuse!(source.place, "the block is longer than {} KiB", LONGEST_TEXT >> 10);
    }
    let starts_with_word = |word| {
        let rest = source.text.trim_start().strip_prefix(word);
        rest.is_some_and(|rest: &str| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
    };
    let prefix = match source.text.trim_start().chars().next() {
        Some('-') => "",
        _ if starts_with_word("proc") || starts_with_word("lambda") => "",
        Some('{') => "proc ",
        _ if starts_with_word("do") => "proc ",
        _ => "->",
    };
    let text = format!("{prefix}{}", source.text);
    let locals = source.locals.iter().map(|local| local.as_bytes().to_vec()).collect();
    let options = Options::default().scope(Scope::default().locals(locals)).build();
    let parsed = ruby_prism::parse_with_options(text.as_bytes(), &options);
    let mut reader = Reader {
        source,
        skipped: prefix.len(),
        line_starts: source.text.match_indices('\n').map(|(at, _)| at + 1).collect(),
        variables: Vec::new(),
        names: Vec::new(),
        parameters: Vec::new(),
        depth: 0,
    };
    if let Some(error) = parsed.errors().next() {
        refuse!(reader.place_of(error.location().start()), "the block does not parse: {}", text_of(error.message()));
    }
    let statements = parsed.node().as_program_node().map(|program| program.statements().body());
    let literal = statements.filter(|statements| statements.len() == 1).and_then(|statements| statements.first());
    let parts = literal.and_then(|node| match node.as_lambda_node() {
        Some(lambda) => Some((lambda.parameters(), lambda.body())),
        None => node.as_call_node()?.block()?.as_block_node().map(|block| (block.parameters(), block.body())),
    });
    let Some((parameters, body)) = parts else { refuse!(source.place, "expected a block literal") };
    if body.is_none() {
        refuse!(source.place, "the block is empty");
    }
    let (parameters, body) = reader.block(parameters, body, source.place)?;
    let Reader { variables, mut names, .. } = reader;
    note_uses(&body, &variables, &mut names);
    Ok(Tree { variables, names, parameters, body })
}

pub(super) fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(super) struct Reader<'a> {
    source: Source<'a>,
    /// The length of what was put before the text to make it an expression.
    skipped: usize,
    line_starts: Vec<usize>,
    variables: Vec<Variable>,
    names: Vec<Name>,
    /// The block parameters that are in scope.
    parameters: Vec<Symbol>,
    depth: usize,
}

impl Reader<'_> {
    fn place_of(&self, offset: u32) -> Place {
        let offset = (offset as usize).saturating_sub(self.skipped);
        let Place { line, column } = self.source.place;
        match self.line_starts.partition_point(|&start| start <= offset) {
            0 => Place { line, column: column.saturating_add(offset as u32) },
            later => Place {
                line: line.saturating_add(later as u32),
                column: (offset - self.line_starts[later - 1]) as u32 + 1,
            },
        }
    }

    pub fn place(&self, node: &Node) -> Place {
        self.place_of(node.location().start())
    }

    fn fresh(&mut self, text: String, name: Option<usize>) -> Symbol {
        self.variables.push(Variable { text, name });
        self.variables.len() - 1
    }

    pub fn symbol(&mut self, text: String) -> Symbol {
        let parameter = self.parameters.iter().rev().find(|&&symbol| self.variables[symbol].text == text).copied();
        let is_named = |variable: &Variable| variable.name.is_some() && variable.text == text;
        parameter.or_else(|| self.variables.iter().position(is_named)).unwrap_or_else(|| {
            let is_constant = text.starts_with(|first: char| first.is_uppercase() || first == ':');
            self.names.push(Name { text: text.clone(), is_constant, ..Name::default() });
            self.fresh(text, Some(self.names.len() - 1))
        })
    }

    /// Reads something with new variables in scope.
    pub fn with_parameters<T>(
        &mut self,
        names: Vec<String>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Vec<Symbol>, T)> {
        let symbols: Vec<Symbol> = names.into_iter().map(|name| self.fresh(name, None)).collect();
        self.parameters.extend(&symbols);
        let inner = read(self)?;
        self.parameters.truncate(self.parameters.len() - symbols.len());
        Ok((symbols, inner))
    }

    pub fn block(&mut self, parameters: Option<Node>, body: Option<Node>, place: Place) -> Result<(Vec<Symbol>, Expr)> {
        let (mut names, mut own_locals) = (Vec::new(), Vec::new());
        if let Some(node) = parameters {
            if let Some(numbered) = node.as_numbered_parameters_node() {
                names.extend((1..=numbered.maximum()).map(|number| format!("_{number}")));
            } else if let Some(declared) = node.as_block_parameters_node() {
                own_locals.extend(declared.locals().iter().map(|local| text_of(local.location().as_slice())));
                if let Some(list) = declared.parameters() {
                    let required = list.requireds();
                    let plain = required.iter().filter_map(|parameter| parameter.as_required_parameter_node());
                    names.extend(plain.map(|parameter| text_of(parameter.name().as_slice())));
                    let others = list.optionals().len() + list.posts().len() + list.keywords().len();
                    let has_rest = list.rest().or(list.keyword_rest()).or(list.block()).is_some();
                    if names.len() < required.len() || others > 0 || has_rest {
                        refuse!(self.place(&node), "a block takes only required parameters");
                    }
                }
            } else {
                names.push("it".into());
            }
        }
        let body = |reader: &mut Self| match body {
            Some(body) => reader.expr(&body),
            None => Ok(Expr { kind: Kind::Sequence(Vec::new()), place }),
        };
        self.with_parameters(names, |reader| Ok(reader.with_parameters(own_locals, body)?.1))
    }

    pub fn expr(&mut self, node: &Node) -> Result<Expr> {
        let place = self.place(node);
        if self.depth == DEEPEST {
            refuse!(place, "the block is nested more than {DEEPEST} deep");
        }
        self.depth += 1;
        let kind = self.kind(node, place)?;
        self.depth -= 1;
        Ok(match kind {
            Kind::Sequence(mut only) if only.len() == 1 => only.remove(0),
            kind => Expr { kind, place },
        })
    }

    fn boxed(&mut self, node: &Node) -> Result<Box<Expr>> {
        self.expr(node).map(Box::new)
    }

    pub fn all<'pr>(&mut self, nodes: impl IntoIterator<Item = Node<'pr>>) -> Result<Vec<Expr>> {
        nodes.into_iter().map(|node| self.expr(&node)).collect()
    }

    pub fn arguments(&mut self, arguments: Option<ArgumentsNode>) -> Result<Vec<Expr>> {
        arguments.map_or(Ok(Vec::new()), |arguments| self.all(&arguments.arguments()))
    }

    fn arm(&mut self, statements: Option<StatementsNode>) -> Result<Option<Box<Expr>>> {
        statements.map(|statements| self.boxed(&statements.as_node())).transpose()
    }

    pub fn body(&mut self, statements: Option<StatementsNode>, place: Place) -> Result<Expr> {
        Ok(self.arm(statements)?.map_or(Expr { kind: Kind::Sequence(Vec::new()), place }, |body| *body))
    }

    fn kind(&mut self, node: &Node, place: Place) -> Result<Kind> {
        let readers = [Self::leaf, Self::assignment, Self::control];
        for reader in readers {
            if let Some(kind) = reader(self, node, place)? {
                return Ok(kind);
            }
        }
        match node.as_call_node() {
            Some(call) => self.call(&call, place),
            None => refuse!(place, "unsupported {} `{}`", construct(node), excerpt(node)),
        }
    }

    fn leaf(&mut self, node: &Node, place: Place) -> Result<Option<Kind>> {
        Ok(Some(if let Some(literal) = node.as_integer_node() {
            let value = literal.value();
            let (is_negative, digits) = value.to_u32_digits();
            let size = digits
                .iter()
                .rev()
                .try_fold(0u64, |size, &digit| size.checked_mul(1 << 32).map(|size| size + u64::from(digit)));
            match size.map(i128::from) {
                Some(size) if !is_negative => Kind::Integer(size),
                Some(size) if size <= 1 << 63 => Kind::Integer(-size),
                _ => refuse!(place, "the Integer `{}` does not fit in 64 bits", excerpt(node)),
            }
        } else if let Some(literal) = node.as_float_node() {
            Kind::Float(literal.value())
        } else if let Some(literal) = node.as_imaginary_node() {
            match self.expr(&literal.numeric())?.kind {
                Kind::Integer(size) => Kind::Imaginary(size as f64),
                Kind::Float(size) => Kind::Imaginary(size),
                _ => return Ok(None),
            }
        } else if let Some(literal) = node.as_string_node() {
            Kind::Text(text_of(literal.unescaped()))
        } else if let Some(list) = node.as_array_node() {
            Kind::List(self.all(&list.elements())?)
        } else if let Some(path) = constant_path(node) {
            match path.trim_start_matches("::") {
                "UNDEF" => Kind::Undef,
                "Math::PI" => Kind::Float(std::f64::consts::PI),
                "Math::E" => Kind::Float(std::f64::consts::E),
                "Float::INFINITY" => Kind::Float(f64::INFINITY),
                "Float::NAN" => Kind::Float(f64::NAN),
                "Float::EPSILON" => Kind::Float(f64::EPSILON),
                "Float::MAX" => Kind::Float(f64::MAX),
                "Float::MIN" => Kind::Float(f64::MIN_POSITIVE),
                other if other.starts_with("Math::") => refuse!(place, "unsupported constant `{other}`"),
                _ => Kind::Name(self.symbol(path)),
            }
        } else {
            match node {
                Node::TrueNode { .. } => Kind::Boolean(true),
                Node::FalseNode { .. } => Kind::Boolean(false),
                Node::NilNode { .. } => Kind::Nil,
                Node::LocalVariableReadNode { .. } | Node::ItLocalVariableReadNode { .. } => {
                    Kind::Name(self.symbol(text_of(node.location().as_slice())))
                }
                _ => return Ok(None),
            }
        }))
    }

    fn local_target(&mut self, name: &ConstantId, place: Place) -> Expr {
        let symbol = self.symbol(text_of(name.as_slice()));
        Expr { kind: Kind::Name(symbol), place }
    }

    pub fn cell_target(&mut self, receiver: Option<Node>, subscripts: Vec<Expr>, place: Place) -> Result<Expr> {
        let receiver = receiver.map(|receiver| self.expr(&receiver)).transpose()?;
        let Some(symbol) = receiver.as_ref().and_then(Expr::as_name) else {
            refuse!(place, "only an array that has a name may be indexed")
        };
        Ok(Expr { kind: Kind::Subscript(symbol, subscripts), place })
    }

    fn assignment(&mut self, node: &Node, place: Place) -> Result<Option<Kind>> {
        let (target, operator, value) = if let Some(write) = node.as_local_variable_write_node() {
            let target = self.local_target(&write.name(), place);
            return Ok(Some(Kind::Assign(target.into(), self.boxed(&write.value())?)));
        } else if let Some(write) = node.as_multi_write_node() {
            if write.rest().is_some() || !write.rights().is_empty() {
                refuse!(place, "a parallel assignment takes no splat and no trailing comma");
            }
            let targets = write.lefts().iter().map(|target| self.target(&target)).collect::<Result<_>>()?;
            return Ok(Some(Kind::AssignAll(targets, self.boxed(&write.value())?)));
        } else if let Some(write) = node.as_local_variable_operator_write_node() {
            (self.local_target(&write.name(), place), text_of(write.binary_operator().as_slice()), write.value())
        } else if let Some(write) = node.as_local_variable_or_write_node() {
            (self.local_target(&write.name(), place), "||".into(), write.value())
        } else if let Some(write) = node.as_local_variable_and_write_node() {
            (self.local_target(&write.name(), place), "&&".into(), write.value())
        } else if let Some(write) = node.as_index_operator_write_node() {
            let subscripts = self.arguments(write.arguments())?;
            let operator = text_of(write.binary_operator().as_slice());
            (self.cell_target(write.receiver(), subscripts, place)?, operator, write.value())
        } else if let Some(write) = node.as_index_or_write_node() {
            let subscripts = self.arguments(write.arguments())?;
            (self.cell_target(write.receiver(), subscripts, place)?, "||".into(), write.value())
        } else if let Some(write) = node.as_index_and_write_node() {
            let subscripts = self.arguments(write.arguments())?;
            (self.cell_target(write.receiver(), subscripts, place)?, "&&".into(), write.value())
        } else {
            return Ok(None);
        };
        Ok(Some(Kind::Update(target.into(), operator, self.boxed(&value)?)))
    }

    fn target(&mut self, node: &Node) -> Result<Expr> {
        let place = self.place(node);
        if let Some(local) = node.as_local_variable_target_node() {
            return Ok(self.local_target(&local.name(), place));
        }
        let Some(cell) = node.as_index_target_node() else {
            refuse!(place, "a parallel assignment writes locals and cells, and `{}` is neither", excerpt(node))
        };
        let subscripts = self.arguments(cell.arguments())?;
        self.cell_target(Some(cell.receiver()), subscripts, place)
    }

    fn control(&mut self, node: &Node, place: Place) -> Result<Option<Kind>> {
        Ok(Some(if let Some(statements) = node.as_statements_node() {
            Kind::Sequence(self.all(&statements.body())?)
        } else if let Some(parentheses) = node.as_parentheses_node() {
            Kind::Sequence(self.all(parentheses.body())?)
        } else if let Some(begin) = node.as_begin_node() {
            if begin.rescue_clause().is_some() || begin.ensure_clause().is_some() {
                refuse!(place, "unsupported `rescue` or `ensure`");
            }
            self.body(begin.statements(), place)?.kind
        } else if let Some(both) = node.as_and_node() {
            Kind::And(self.boxed(&both.left())?, self.boxed(&both.right())?)
        } else if let Some(either) = node.as_or_node() {
            Kind::Or(self.boxed(&either.left())?, self.boxed(&either.right())?)
        } else if let Some(branch) = node.as_if_node() {
            let condition = self.boxed(&branch.predicate())?;
            let then = self.arm(branch.statements())?;
            Kind::If { condition, then, otherwise: branch.subsequent().map(|arm| self.boxed(&arm)).transpose()? }
        } else if let Some(branch) = node.as_unless_node() {
            let condition = self.boxed(&branch.predicate())?;
            let otherwise = self.arm(branch.statements())?;
            Kind::If { condition, then: self.arm(branch.else_clause().and_then(|arm| arm.statements()))?, otherwise }
        } else if let Some(arm) = node.as_else_node() {
            self.body(arm.statements(), place)?.kind
        } else if let Some(case) = node.as_case_node() {
            self.case(&case, place)?
        } else if let Some(repeat) = node.as_while_node() {
            let condition = self.boxed(&repeat.predicate())?;
            let body = self.body(repeat.statements(), place)?.into();
            Kind::While { condition, body, tests_first: !repeat.is_begin_modifier() }
        } else if let Some(repeat) = node.as_until_node() {
            let condition = method(self.expr(&repeat.predicate())?, "!", Vec::new()).into();
            let body = self.body(repeat.statements(), place)?.into();
            Kind::While { condition, body, tests_first: !repeat.is_begin_modifier() }
        } else if let Some(repeat) = node.as_for_node() {
            self.for_loop(&repeat, place)?
        } else if let Some(jump) = node.as_break_node() {
            if jump.arguments().is_some() {
                refuse!(place, "`break` takes no value");
            }
            Kind::Break
        } else if let Some(jump) = node.as_next_node() {
            Kind::Next(self.jump_value(jump.arguments(), place)?)
        } else if let Some(jump) = node.as_return_node() {
            Kind::Return(self.jump_value(jump.arguments(), place)?)
        } else {
            return Ok(None);
        }))
    }

    fn jump_value(&mut self, arguments: Option<ArgumentsNode>, place: Place) -> Result<Option<Box<Expr>>> {
        let mut values = self.arguments(arguments)?;
        if values.len() > 1 {
            refuse!(place, "a block has one value");
        }
        Ok(values.pop().map(Box::new))
    }

    /// A chain of `if`s on a variable that holds the subject.
    fn case(&mut self, case: &CaseNode, place: Place) -> Result<Kind> {
        let mut statements = Vec::new();
        let mut subject = None;
        if let Some(predicate) = case.predicate() {
            let name = Expr { kind: Kind::Name(self.fresh("case".into(), None)), place };
            statements.push(Expr { kind: Kind::Assign(name.clone().into(), self.boxed(&predicate)?), place });
            subject = Some(name);
        }
        let (outer_depth, mut arms) = (self.depth, Vec::new());
        for arm in case.conditions().iter().filter_map(|arm| arm.as_when_node()) {
            let mut condition = Expr { kind: Kind::Boolean(false), place };
            for pattern in &arm.conditions() {
                self.depth = DEEPEST.min(self.depth + 1);
                let test = self.pattern(subject.as_ref(), &pattern)?;
                condition = Expr { place: test.place, kind: Kind::Or(condition.into(), test.into()) };
            }
            arms.push((condition, self.arm(arm.statements())?));
        }
        let mut chain = self.arm(case.else_clause().and_then(|arm| arm.statements()))?;
        self.depth = outer_depth;
        for (condition, then) in arms.into_iter().rev() {
            chain = Some(Expr { kind: Kind::If { condition: condition.into(), then, otherwise: chain }, place }.into());
        }
        statements.extend(chain.map(|chain| *chain));
        Ok(Kind::Sequence(statements))
    }

    fn pattern(&mut self, subject: Option<&Expr>, pattern: &Node) -> Result<Expr> {
        let Some(subject) = subject else { return self.expr(pattern) };
        let Some(range) = pattern.as_range_node() else {
            return Ok(method(subject.clone(), "==", vec![self.expr(pattern)?]));
        };
        let place = self.place(pattern);
        let mut side = |end: Option<Node>, operator| -> Result<Box<Expr>> {
            Ok(Box::new(match end {
                Some(end) => method(subject.clone(), operator, vec![self.expr(&end)?]),
                None => Expr { kind: Kind::Boolean(true), place },
            }))
        };
        let below = if range.is_exclude_end() { "<" } else { "<=" };
        Ok(Expr { kind: Kind::And(side(range.left(), ">=")?, side(range.right(), below)?), place })
    }
}

pub(super) fn method(receiver: Expr, name: &str, arguments: Vec<Expr>) -> Expr {
    Expr { place: receiver.place, kind: Kind::Method(receiver.into(), name.into(), arguments) }
}

/// The text of a constant such as `N` or `Float::MAX`.
pub(super) fn constant_path(node: &Node) -> Option<String> {
    if !matches!(node, Node::ConstantReadNode { .. } | Node::ConstantPathNode { .. }) {
        return None;
    }
    let text = text_of(node.location().as_slice());
    let is_constant = |part: &str| {
        part.starts_with(char::is_uppercase) && part.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    text.trim_start_matches("::").split("::").all(is_constant).then_some(text)
}

/// The start of a node's text.
pub(super) fn excerpt(node: &Node) -> String {
    text_of(node.location().as_slice()).lines().next().unwrap_or_default().chars().take(40).collect()
}

fn construct(node: &Node) -> &'static str {
    match node {
        Node::InstanceVariableReadNode { .. }
        | Node::InstanceVariableWriteNode { .. }
        | Node::InstanceVariableOperatorWriteNode { .. } => "instance variable",
        Node::GlobalVariableReadNode { .. }
        | Node::GlobalVariableWriteNode { .. }
        | Node::GlobalVariableOperatorWriteNode { .. } => "global variable",
        Node::ClassVariableReadNode { .. } | Node::ClassVariableWriteNode { .. } => "class variable",
        Node::InterpolatedStringNode { .. } => "expression String",
        Node::SymbolNode { .. } => "expression Symbol",
        Node::HashNode { .. } | Node::KeywordHashNode { .. } => "expression Hash",
        Node::RangeNode { .. } => "expression Range",
        Node::RationalNode { .. } => "expression Rational",
        Node::RegularExpressionNode { .. } => "expression Regexp",
        Node::LambdaNode { .. } => "lambda",
        Node::SplatNode { .. } => "splat",
        _ => "expression",
    }
}
