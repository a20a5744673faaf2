//! Contractions: which indices are free and which are summed, and the nest that computes the sums.

use raido_ir::{Operand, Prim};

use super::loops::{Repeat, Schedule};
use super::state::{Binding, Local};
use super::value::{Value, describe};
use super::{Lowering, message, original};
use crate::error::refuse;
use crate::syntax::{Expr, Kind, Symbol, Tree};
use crate::{Block, Capture, CaptureId, Contraction, Factor, Index, Result, Target, Term};

/// An index at one axis of an array.
struct Position {
    index: Symbol,
    array: Symbol,
    axis: usize,
    is_bare: bool,
}

/// A contraction's block, taken apart.
struct Notation<'a> {
    tree: &'a Tree,
    captures: &'a [Capture],
    indices: Vec<Symbol>,
    target: Option<&'a Expr>,
    /// The statements that give the summand's locals their values.
    prelude: &'a [Expr],
    summand: &'a Expr,
    /// Those of the summand, and then those of the target.
    positions: Vec<Position>,
    free: Vec<Symbol>,
    summed: Vec<Symbol>,
}

pub(crate) fn contraction(block: &Block, free: Option<&[String]>, captures: &[Capture]) -> Result<Contraction> {
    let notation = Notation::of(block, free, captures)?;
    let index = |&index: &Symbol| {
        let position = notation.defining(index);
        let array = notation.array(position.array).expect("a position is in an array");
        Index { name: notation.text(index).into(), array, axis: position.axis }
    };
    let target = notation.target.and_then(|target| {
        let (Kind::Subscript(array, _) | Kind::Name(array)) = target.kind else { return None };
        let indices = target.children().into_iter().filter_map(|subscript| notation.index_of(subscript));
        Some(Term {
            array: notation.array(array)?,
            indices: indices.map(|index| notation.text(index).into()).collect(),
        })
    });
    let (mut terms, mut scale) = (Vec::new(), Vec::new());
    let is_product =
        notation.prelude.is_empty() && notation.factors(notation.summand, &mut terms, &mut scale).is_some();
    Ok(Contraction {
        free: notation.free.iter().map(index).collect(),
        summed: notation.summed.iter().map(index).collect(),
        terms: is_product.then_some(terms),
        scale,
        target,
    })
}

impl<'a> Notation<'a> {
    fn of(block: &'a Block, named: Option<&[String]>, captures: &'a [Capture]) -> Result<Self> {
        let (tree, place) = (block.tree(), block.place());
        let (last, prelude) = match &tree.body.kind {
            Kind::Sequence(statements) => statements.split_last().unwrap_or((&tree.body, &[])),
            _ => (&tree.body, &[][..]),
        };
        let (target, summand) = match &last.kind {
            Kind::Assign(target, summand) => (Some(&**target), &**summand),
            _ => (None, last),
        };
        let acts = |kind: &Kind| match kind {
            Kind::Assign(target, _) | Kind::Update(target, ..) => target.as_name().is_none(),
            kind => matches!(kind, Kind::AssignAll(..) | Kind::Next(_) | Kind::NewArray { .. }),
        };
        if let Some(statement) = prelude.iter().chain([summand]).find(|statement| statement.contains(acts)) {
            refuse!(
                statement.place,
                "a contraction is a term, or one assignment of it; `jit_for` takes other statements"
            );
        }
        let mut free = Vec::new();
        for name in named.unwrap_or_default() {
            match tree.variables.iter().position(|variable| variable.text == *name) {
                Some(symbol) if tree.parameters.contains(&symbol) => {
                    refuse!(place, "`{name}` is named as an axis of the result, so it cannot be a parameter too")
                }
                Some(symbol) if free.contains(&symbol) => refuse!(place, "`{name}` is named twice"),
                Some(symbol) => free.push(symbol),
                None => refuse!(place, "`{name}` addresses no axis, so it has no extent"),
            }
        }
        let indices = [&free[..], &tree.parameters].concat();
        let mut notation =
            Self { tree, captures, indices, target, prelude, summand, positions: Vec::new(), free, summed: Vec::new() };
        prelude.iter().chain([summand]).try_for_each(|expr| notation.find_positions(expr))?;
        let appearances = |index| notation.positions.iter().filter(|position| position.index == index).count();
        if let Some(&idle) = notation.indices.iter().find(|&&index| appearances(index) == 0) {
            refuse!(place, "`{}` addresses no axis, so it has no extent", notation.text(idle));
        }
        let (once, summed): (Vec<_>, _) =
            tree.parameters.iter().partition(|&&index| named.is_none() && appearances(index) == 1);
        notation.free.extend(once);
        notation.summed = summed;
        if let Some(target) = target {
            notation.check_target(target, named.is_some())?;
        }
        Ok(notation)
    }

    fn text(&self, symbol: Symbol) -> &'a str {
        &self.tree.variables[symbol].text
    }

    fn array(&self, symbol: Symbol) -> Option<CaptureId> {
        let id = self.tree.variables[symbol].name?;
        matches!(original(self.captures, id).1, Capture::Array(_)).then_some(id)
    }

    fn has_index(&self, expr: &Expr) -> bool {
        expr.contains(|kind| matches!(kind, Kind::Name(name) if self.indices.contains(name)))
    }

    /// The index of a subscript that is one, or one plus an offset.
    fn index_of(&self, subscript: &Expr) -> Option<Symbol> {
        match &subscript.kind {
            Kind::Name(name) => self.indices.contains(name).then_some(*name),
            Kind::Method(left, sign, right)
                if matches!(sign.as_str(), "+" | "-") && !right.iter().any(|right| self.has_index(right)) =>
            {
                self.index_of(left)
            }
            _ => None,
        }
    }

    fn find_positions(&mut self, expr: &Expr) -> Result<()> {
        let (array, subscripts) = match &expr.kind {
            Kind::Subscript(array, subscripts) if self.array(*array).is_some() => (*array, subscripts),
            _ => return expr.children().into_iter().try_for_each(|child| self.find_positions(child)),
        };
        for (axis, subscript) in subscripts.iter().enumerate() {
            match self.index_of(subscript) {
                Some(index) => {
                    self.positions.push(Position { index, array, axis, is_bare: subscript.as_name().is_some() })
                }
                None if self.has_index(subscript) => {
                    refuse!(subscript.place, "a contraction has no index inside a computed subscript: use `jit_for`")
                }
                None => {}
            }
        }
        Ok(())
    }

    fn check_target(&mut self, target: &Expr, are_named: bool) -> Result<()> {
        let place = target.place;
        let storage = |symbol: Symbol| match original(self.captures, self.tree.variables[symbol].name?).1 {
            Capture::Array(array) => Some(array.storage),
            _ => None,
        };
        let (Kind::Subscript(array, _) | Kind::Name(array)) = target.kind else { unreachable!("it is a target") };
        let Some(written) = storage(array) else { refuse!(place, "a contraction assigns a cell of a captured array") };
        let reads_it = |kind: &Kind| match *kind {
            Kind::Subscript(read, _) | Kind::Name(read) => storage(read) == Some(written),
            _ => false,
        };
        if self.prelude.iter().chain([self.summand]).any(|expr| expr.contains(reads_it)) {
            refuse!(place, "`{}` is both written and read, which is a recurrence: use `jit_for`", self.text(array));
        }
        let first = self.positions.len();
        self.find_positions(target)?;
        let left: Vec<Symbol> = self.positions[first..].iter().map(|position| position.index).collect();
        if let Some(&missing) = self.free.iter().find(|index| !left.contains(index)) {
            refuse!(
                place,
                "`{}` is free and must be on the left: a contraction sums the indices that repeat",
                self.text(missing)
            );
        }
        match left.iter().find(|index| !self.free.contains(index)).map(|&index| self.text(index)) {
            Some(name) if are_named => refuse!(place, "`{name}` is an axis of the left-hand side and was not named"),
            Some(name) => refuse!(place, "`{name}` repeats, so it is summed and cannot be on the left"),
            None => Ok(()),
        }
    }

    /// The position that gives an index its extent.
    fn defining(&self, index: Symbol) -> &Position {
        let own = self.positions.iter().filter(|position| position.index == index);
        own.min_by_key(|position| !position.is_bare).expect("every index has a position")
    }

    /// Takes a product of cells and numbers apart.
    fn factors(&self, expr: &Expr, terms: &mut Vec<Term>, scale: &mut Vec<Factor>) -> Option<()> {
        match expr.kind {
            Kind::Method(_, ref name, _) if name == "*" => {
                return expr.children().into_iter().try_for_each(|factor| self.factors(factor, terms, scale));
            }
            Kind::Subscript(array, ref subscripts) if !subscripts.is_empty() => {
                let name = |subscript: &Expr| {
                    subscript.as_name().and(self.index_of(subscript)).map(|index| self.text(index).into())
                };
                terms.push(Term {
                    array: self.array(array)?,
                    indices: subscripts.iter().map(name).collect::<Option<_>>()?,
                });
            }
            Kind::Integer(value) => scale.push(Factor::Integer(value)),
            Kind::Float(value) => scale.push(Factor::Float(value)),
            Kind::Name(name) if !self.indices.contains(&name) => {
                let is_number = |&id: &CaptureId| matches!(original(self.captures, id).1, Capture::Scalar(_));
                scale.push(Factor::Captured(self.tree.variables[name].name.filter(is_number)?));
            }
            _ => return None,
        }
        Some(())
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn contract(&mut self, named: Option<&[String]>) -> Result<()> {
        let block = self.frame.callee.block;
        let notation = Notation::of(block, named, &self.signature.captures)?;
        let place = block.place();
        for position in notation.positions.iter().filter(|position| position.is_bare) {
            let first = notation.defining(position.index);
            let [a, b] = [self.extent_at(&notation, first)?, self.extent_at(&notation, position)?];
            let [name, one, other] = [position.index, first.array, position.array].map(|symbol| self.text(symbol));
            let axis = first.axis;
            let other_axis = position.axis;
            let agree = self.code.eq(a, b);
            let message = message![
                "`{name}` addresses axes of different extents: `{one}` axis {axis} is ",
                a,
                ", `{other}` axis {other_axis} is ",
                b
            ];
            self.require(agree, message, place);
        }
        let extent = |&index: &Symbol| self.extent_at(&notation, notation.defining(index));
        let shape: Vec<Operand> = notation.free.iter().map(extent).collect::<Result<_>>()?;
        let output = if notation.target.is_none() { self.output(Target::New(None), &shape, false) } else { None };
        let courses: Vec<_> = shape.iter().map(|&extent| self.course_below(extent)).collect();
        self.nest(&courses, &notation.free, &mut Vec::new(), &mut |this, cell| {
            let dtype = this.survey.and_then(|survey| survey.dtype).filter(|_| !notation.summed.is_empty());
            let total = match dtype {
                Some(dtype) => {
                    this.state.locals.insert(Local::Total, Binding::Value(Value::zero(dtype)));
                    this.sum(&notation, &notation.summed)?;
                    this.held_values(&[Local::Total])[0].1
                }
                None => this.summand(&notation)?,
            };
            this.unit.found.dtype = Some(total.dtype);
            match notation.target {
                Some(target) => this.assign(target, total),
                None => this.deliver(output.as_ref(), cell, total, place),
            }
        })
    }

    fn extent_at(&mut self, notation: &Notation<'a>, position: &Position) -> Result<Operand> {
        let name = self.text(position.array);
        let id = notation.array(position.array).expect("a position is in an array");
        let array = self.captured_array(id, name);
        match array.extents.get(position.axis) {
            Some(&extent) => Ok(extent),
            None => refuse!(
                notation.summand.place,
                "`{name}` has rank {}, but is indexed with more indices",
                array.extents.len()
            ),
        }
    }

    /// The summand by itself: when nothing is summed, or only its type is asked for.
    fn summand(&mut self, notation: &Notation<'a>) -> Result<Value> {
        for &index in &notation.summed {
            self.bind(index, Binding::Index(Value::integer(Operand::index(0))));
        }
        self.term(notation)
    }

    fn term(&mut self, notation: &Notation<'a>) -> Result<Value> {
        self.sequence(notation.prelude, false)?;
        let value = self.value(notation.summand)?;
        if !value.is_real() && !value.dtype.is_complex() {
            refuse!(notation.summand.place, "a contraction sums numbers, and this is {}", describe(value.dtype));
        }
        Ok(value)
    }

    fn sum(&mut self, notation: &Notation<'a>, indices: &[Symbol]) -> Result<()> {
        let place = notation.summand.place;
        let Some((&index, inner)) = indices.split_first() else {
            let (term, total) = (self.term(notation)?, self.held_values(&[Local::Total])[0].1);
            let sums = total.parts().into_iter().zip(term.parts());
            let parts: Vec<Operand> = sums.map(|(total, term)| self.code.prim(Prim::Add, &[total, term])).collect();
            let total = self.result(total.dtype, &parts, &[total, term]);
            self.state.locals.insert(Local::Total, Binding::Value(total));
            return Ok(());
        };
        let extent = self.extent_at(notation, notation.defining(index))?;
        let schedule = Schedule::Counted { course: self.course_below(extent), breaks: false };
        let label = format!("the sum over `{}`", self.text(index));
        self.repeat(&Repeat { schedule, assigned: vec![Local::Total], place, label }, &mut |this, value| {
            this.bind(index, Binding::Index(value));
            this.sum(notation, inner)
        })
    }
}
