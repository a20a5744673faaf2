//! Prints the text form. It copes with invalid programs, since the verifier shows those.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use super::lexer::{continues_name, quoted, starts_name};
use super::{CHECK_KINDS, Commas, INLININGS, MODES, ORDERS, plain_ports, word_for};
use crate::{
    Block, Entry, Function, FunctionId, Inlining, Lambda, Loop, LoopKind, Monoid, Op, Operand, Origin, OriginId, Par,
    Piece, Port, Prim, Program, Sink, Stmt, Type, Var, Window,
};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let labels = labels(self);
        let mut heading = String::new();
        for entry in &self.entries {
            heading += &show_entry(self, &labels, entry);
        }
        for (index, constant) in self.constants.iter().enumerate() {
            let shape: String = constant.shape().iter().map(|extent| format!("[{extent}]")).collect();
            let cells: Vec<_> = constant.cells().collect();
            heading += &format!("constant c{index} = {shape}{}({})\n", constant.elem(), Commas(&cells));
        }
        f.write_str(&heading)?;
        for (index, function) in self.functions.iter().enumerate() {
            let mut printer = Printer::new(self, &labels, function, f.alternate());
            printer.function(&labels[index]);
            writeln!(f, "{}{}", if index > 0 || !heading.is_empty() { "\n" } else { "" }, printer.out)?;
        }
        Ok(())
    }
}

/// The first lines of a statement, as `{:#}` prints them.
pub(crate) fn show_stmt(program: &Program, function: &Function, stmt: &Stmt) -> String {
    const MOST_LINES: usize = 12;
    let labels = labels(program);
    let mut printer = Printer::new(program, &labels, function, true);
    printer.stmt(stmt);
    let mut lines: Vec<&str> = printer.out.lines().collect();
    if lines.len() > MOST_LINES {
        lines.splice(MOST_LINES / 2..lines.len() - MOST_LINES / 2, ["  ..."]);
    }
    lines.join("\n")
}

fn is_plain_name(name: &str) -> bool {
    name.starts_with(starts_name) && name.chars().all(|c| continues_name(c) && c != '.')
}

/// A distinct name for each function: its own where that will do, else `f.` and its index.
fn labels(program: &Program) -> Vec<String> {
    let mut uses: FxHashMap<&str, usize> = FxHashMap::default();
    for function in &program.functions {
        *uses.entry(&function.name).or_default() += 1;
    }
    let label = |(index, Function { name, .. }): (usize, &Function)| match is_plain_name(name) {
        true if uses[name.as_str()] == 1 => name.clone(),
        true => format!("{name}.{index}"),
        false => format!("f.{index}"),
    };
    program.functions.iter().enumerate().map(label).collect()
}

fn label_of(labels: &[String], function: FunctionId) -> &str {
    labels.get(function.index()).map_or("?", String::as_str)
}

fn type_in(function: &Function, operand: Operand) -> Option<Type> {
    operand.as_var().is_none_or(|var| var.index() < function.vars.count()).then(|| function.vars.type_of(operand))
}

fn types_in<T: Copy + Into<Operand>>(function: &Function, operands: &[T]) -> Vec<Type> {
    operands.iter().filter_map(|&operand| type_in(function, operand.into())).collect()
}

fn show_entry(program: &Program, labels: &[String], entry: &Entry) -> String {
    let name = if is_plain_name(&entry.name) { entry.name.clone() } else { quoted(&entry.name) };
    let head = format!("entry {name} = {}", label_of(labels, entry.function));
    let is_plain = program.functions.get(entry.function.index()).is_some_and(|function| {
        entry.params == plain_ports(&types_in(function, &function.params))
            && entry.results == plain_ports(&types_in(function, &function.body.results))
    });
    if is_plain {
        return head + "\n";
    }
    let params = entry.params.iter().map(show_port);
    let results = entry.results.iter().map(show_port);
    format!("{head}({}) -> ({})\n", Commas(params), Commas(results))
}

fn show_port(port: &Port) -> String {
    let opaque = if port.opaque { format!(" opaque {}", port.values) } else { String::new() };
    let consumed = if port.consumed { " consumed" } else { "" };
    format!("{}: {}{opaque}{consumed}", quoted(&port.name), quoted(&port.source_type))
}

/// The operation that a lambda applies to its two parameters, if it does nothing else.
fn sole_prim(lambda: &Lambda) -> Option<Prim> {
    let [Stmt { results, op: Op::Prim(prim, args) }] = &lambda.body.stmts[..] else { return None };
    let same =
        |vars: &[Var], operands: &[Operand]| vars.iter().map(|&var| Operand::Var(var)).eq(operands.iter().copied());
    (args.len() == 2 && same(&lambda.params, args) && same(results, &lambda.body.results)).then_some(*prim)
}

struct Printer<'a> {
    program: &'a Program,
    labels: &'a [String],
    function: &'a Function,
    /// Whether variables keep their numbers and show their types.
    exact: bool,
    renumbered: FxHashMap<Var, Var>,
    indent: usize,
    out: String,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program, labels: &'a [String], function: &'a Function, exact: bool) -> Self {
        Self { program, labels, function, exact, renumbered: FxHashMap::default(), indent: 0, out: String::new() }
    }

    fn put(&mut self, text: impl Display) -> &mut Self {
        self.out += &text.to_string();
        self
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, item: impl Fn(&mut Self, T) -> &mut Self) -> &mut Self {
        for (at, value) in items.into_iter().enumerate() {
            item(self.put(if at > 0 { ", " } else { "" }), value);
        }
        self
    }

    fn operand(&mut self, operand: impl Into<Operand>) -> &mut Self {
        match operand.into() {
            Operand::Const(value) => self.put(value),
            Operand::Var(var) if self.exact => self.put(var),
            Operand::Var(var) => {
                let next = Var(self.renumbered.len() as u32);
                let shown = *self.renumbered.entry(var).or_insert(next);
                self.put(shown)
            }
        }
    }

    fn operands<T: Copy + Into<Operand>>(&mut self, operands: &[T]) -> &mut Self {
        self.list(operands.iter().copied(), Self::operand)
    }

    fn applied<T: Copy + Into<Operand>>(&mut self, name: impl Display, operands: &[T]) -> &mut Self {
        self.put(name).put("(").operands(operands).put(")")
    }

    fn typed(&mut self, var: Var) -> &mut Self {
        self.operand(var);
        match type_in(self.function, var.into()) {
            Some(ty) => self.put(": ").put(ty),
            None => self,
        }
    }

    fn binder(&mut self, var: Var) -> &mut Self {
        if self.exact { self.typed(var) } else { self.operand(var) }
    }

    fn function(&mut self, label: &str) {
        let Function { name, params, body, inlining, .. } = self.function;
        if *inlining != Inlining::ByCost {
            self.put(word_for(INLININGS, *inlining)).put(" ");
        }
        self.put("fn ").put(label);
        if label != name {
            self.put(" ").put(quoted(name));
        }
        let results = types_in(self.function, &body.results);
        self.put("(").list(params.iter().copied(), Self::typed).put(") -> (").put(Commas(&results)).put(")");
        self.block(body);
    }

    fn new_line(&mut self) -> &mut Self {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.indent));
        self
    }

    fn block(&mut self, block: &Block) -> &mut Self {
        self.put(" {").indent += 1;
        for stmt in &block.stmts {
            self.new_line().stmt(stmt);
        }
        if !block.results.is_empty() {
            self.new_line().put("yield ").operands(&block.results);
        }
        self.indent -= 1;
        self.new_line().put("}")
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let is_declared = |printer: &Self, var: Var| {
            matches!(stmt.op, Op::CallC { .. }) || type_in(printer.function, var.into()).is_some_and(Type::is_array)
        };
        self.list(stmt.results.iter().copied(), |printer, var| match is_declared(printer, var) {
            true => printer.typed(var),
            false => printer.binder(var),
        });
        self.put(if stmt.results.is_empty() { "" } else { " = " }).op(&stmt.op);
    }

    fn op(&mut self, op: &Op) -> &mut Self {
        match op {
            Op::Prim(prim, args) => self.applied(prim, args),
            Op::Dim(array, axis) => self.put("dim(").operand(*array).put(", ").put(axis).put(")"),
            Op::Index(array, indices) => self.operand(*array).put("[").operands(indices).put("]"),
            Op::View(array, window) => self.window(*array, window),
            Op::Flatten(array) => self.applied("flatten", &[*array]),
            Op::Update { array, window, value } => {
                self.put("update(").window(*array, window).put(", ").operand(*value).put(")")
            }
            Op::Stack(rows) => self.applied("stack", rows),
            Op::Constant(id) => self.put("constant(c").put(id.0).put(")"),
            Op::Blank(shape) => self.applied("blank", shape),
            Op::Load(array, index) => self.put("load(").operand(*array).put("[").operand(*index).put("])"),
            Op::Store { array, index, value } => {
                self.put("store(").operand(*array).put("[").operand(*index).put("], ").operand(*value).put(")")
            }
            Op::Scratch(length) => self.applied("scratch", &[*length]),
            Op::Check(check) => {
                self.put("check ").put(word_for(CHECK_KINDS, check.kind)).put("(").operand(check.condition);
                for piece in &check.message {
                    match piece {
                        Piece::Text(text) => self.put(", ").put(quoted(text)),
                        Piece::Value(value) => self.put(", ").operand(*value),
                    };
                }
                self.put(")").origins(&[check.origin])
            }
            Op::If { condition, then, otherwise } => {
                self.put("if ").operand(*condition).block(then);
                if *otherwise == Block::default() { self } else { self.put(" else").block(otherwise) }
            }
            Op::Loop(repeat) => self.repeat(repeat),
            Op::Par(par) => self.par(par),
            Op::Scan { monoid, values } => self.applied("scan", values).monoid(monoid),
            Op::Emit { handle, indices, values } => {
                self.put("emit(").operand(*handle).put("[").operands(indices).put("], ").operands(values).put(")")
            }
            Op::Call(function, args) => {
                let label = label_of(self.labels, *function);
                self.put("call ").applied(label, args)
            }
            Op::CallC { address, args } => self.applied("callc", &[&[*address], &args[..]].concat()),
            Op::Opaque(value) => self.applied("opaque", &[*value]),
            Op::Tunable { name, default } => {
                self.put("tunable(").put(quoted(name)).put(", ").operand(*default).put(")")
            }
            Op::Derivative(derivative) => {
                self.put(word_for(MODES, derivative.mode)).put("(").operands(&derivative.point).put("; ");
                self.operands(&derivative.seeds).put(")").lambda(&derivative.function)
            }
            Op::CustomAdjoint { primal, adjoint, tape, args } => {
                self.applied("custom_adjoint", args).put(" tape ").put(tape).lambda(primal).lambda(adjoint)
            }
        }
    }

    fn window(&mut self, array: Var, window: &Window) -> &mut Self {
        self.operand(array).put("[").operands(&window.start).put(if window.axes.is_empty() { "" } else { "; " });
        self.list(&window.axes, |printer, axis| {
            printer.put(axis.source).put(": ").operand(axis.extent);
            if axis.step == Operand::index(1) { printer } else { printer.put(" by ").operand(axis.step) }
        });
        self.put("]")
    }

    fn origins(&mut self, ids: &[OriginId]) -> &mut Self {
        let origins = ids.iter().filter_map(|id| self.program.origins.get(id.index()));
        for origin in origins.filter(|origin| **origin != Origin::default()) {
            self.put(format_args!(" @{}:{}:{}", quoted(&origin.file), origin.line, origin.column));
            if !origin.construct.is_empty() {
                self.put(" ").put(quoted(&origin.construct));
            }
        }
        self
    }

    fn repeat(&mut self, repeat: &Loop) -> &mut Self {
        match repeat.kind {
            LoopKind::For { index, bound } => {
                self.put("for ").binder(index).put(" < ").operand(bound);
                self.put(if repeat.params.is_empty() { "" } else { " with " })
            }
            LoopKind::While => self.put("while "),
        };
        let state = repeat.params.iter().zip(&repeat.initial);
        self.list(state, |printer, (&param, &initial)| printer.binder(param).put(" = ").operand(initial));
        self.origins(&[repeat.origin]).block(&repeat.body)
    }

    fn par(&mut self, par: &Par) -> &mut Self {
        self.put("par ").binder(par.index).put(" < ").operand(par.extent);
        self.put(if par.sinks.is_empty() { "" } else { " -> " }).list(&par.sinks, |printer, sink| match sink {
            Sink::Store { row_shape } if row_shape.is_empty() => printer.put("store"),
            Sink::Store { row_shape } => printer.applied("store", row_shape),
            Sink::Reduce(monoid) => printer.put("reduce").monoid(monoid),
            Sink::Accumulate { handle, targets, combine } => {
                printer.binder(*handle).applied(" = accumulate", targets);
                combine.iter().fold(printer, Self::monoid)
            }
        });
        self.origins(&par.origins).block(&par.body)
    }

    fn monoid(&mut self, monoid: &Monoid) -> &mut Self {
        self.put(" ").applied(word_for(ORDERS, monoid.order), &monoid.neutral);
        match sole_prim(&monoid.op).filter(|_| !self.exact) {
            Some(prim) => self.put(" ").put(prim),
            None => self.lambda(&monoid.op),
        }
    }

    fn lambda(&mut self, lambda: &Lambda) -> &mut Self {
        self.put(" |").list(lambda.params.iter().copied(), Self::binder).put("|").block(&lambda.body)
    }
}
