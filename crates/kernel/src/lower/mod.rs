//! Lowers a block to IR by running it on symbolic values, in the order in which Ruby would.
//!
//! Every loop is first built as the serial loop that it is, while [`Event`]s record what it does. When it
//! closes, those decide whether it becomes a `par` (`dependence`, `reduction`). The whole block is lowered
//! once beforehand, as a [`Survey`], to learn what it writes and what type its values have.

mod arithmetic;
mod bounds;
mod calls;
mod carry;
mod complex;
mod contract;
mod control;
mod dependence;
mod entry;
mod expression;
mod local_array;
mod loops;
mod memory;
mod methods;
mod print;
mod random;
mod ranges;
mod reduction;
mod state;
mod stencil;
mod value;
mod while_loop;

use std::collections::BTreeSet;
use std::rc::Rc;

use raido_array::DType;
use raido_ir::{Check, CheckKind, FunctionId, Op, Operand, Origin, OriginId, Piece, Program, ScalarType, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{Code, FALSE, TRUE};
use crate::error::refuse;
use crate::syntax::{Symbol, Tree};
use crate::{Block, Capture, CaptureId, ErrorClass, InnerLoops, Place, Prototype, Result, Signature, Span, Word, work};
use bounds::Counter;
use dependence::Access;
use memory::{Array, Storage, Touch};
use state::{Binding, Local, State};

pub(crate) use contract::contraction;
pub(crate) use entry::kernel;

/// The passes that follow recurse over blocks, on the host's stack.
const DEEPEST_BLOCK: usize = 128;
const DEEPEST_EXPRESSION: usize = 2000;
const MOST_VALUES: usize = 200_000;

/// What a first lowering finds out for the second.
#[derive(Clone, Default)]
struct Survey {
    written: FxHashSet<Storage>,
    /// Those that are written by name rather than through a pointer, and so gain a mask.
    marked: FxHashSet<Storage>,
    written_captures: BTreeSet<CaptureId>,
    raises: bool,
    /// Whether it has an inner loop that the words do not bound, or calls a function that is not inlined.
    is_unbounded: bool,
    inner_loops: InnerLoops,
    /// The type of the block's value.
    dtype: Option<DType>,
}

/// What the functions of a kernel share.
#[derive(Default)]
struct Unit {
    program: Program,
    words: Vec<Word>,
    /// Each recursive function by its block, and whether its calls have to keep their order.
    functions: FxHashMap<*const Block, (FunctionId, bool)>,
    origins: FxHashMap<Origin, OriginId>,
    found: Survey,
}

/// Something that the code built so far does, or relies on.
enum Event {
    Access(Access),
    Touch(Touch),
    /// It can fail.
    Failure,
    /// It does something that has to happen in order, as "it ..." says.
    Ordered(&'static str),
    /// A check that is made before anything runs.
    Requirement(Check),
    /// A condition, known before anything runs, under which a subscript needs no check.
    Assumption(Operand),
    /// The least and greatest offset of a stencil's read along an axis.
    Reach(usize, [Operand; 2]),
    Verdict(Place, String),
}

/// A block that is being lowered, or can be called.
#[derive(Clone, Copy)]
struct Callee<'a> {
    block: &'a Block,
    captures: &'a [CaptureId],
    role: Role<'a>,
}

#[derive(Clone, Copy)]
enum Role<'a> {
    Kernel,
    Lambda,
    Function(&'a Prototype),
    /// One of the functions of local arrays that are themselves written in Ruby.
    BuiltIn,
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    callee: Callee<'a>,
    /// How many inlined calls enclose it.
    depth: usize,
    /// How many of its own loops are open.
    loops: usize,
    /// Whether `next` and `break` may stand here, as they may not within an operand.
    may_jump: bool,
}

/// Builds one IR function.
struct Lowering<'a> {
    signature: &'a Signature,
    /// `None` during the survey itself.
    survey: Option<&'a Survey>,
    tracks_masks: bool,
    unit: Unit,
    code: Code,
    words: Var,
    /// The word that each of these variables holds.
    word_values: FxHashMap<Var, Word>,
    /// How far the indices of the open inner loops can reach.
    open_spans: Vec<work::Span>,
    /// `None` in a recursive function, which has only its arguments.
    spans: Option<Vec<(Span, Var)>>,
    arrays: FxHashMap<CaptureId, Rc<Array>>,
    frame: Frame<'a>,
    state: State<'a>,
    /// Whether a masked value has decided that this code runs.
    doubt: Operand,
    events: Vec<Event>,
    counters: FxHashMap<Var, Counter>,
    /// For each enclosing counted loop, a condition on the arguments without which it never runs.
    running: Vec<Operand>,
    /// The sets of indices that the block has compared with something.
    compared: BTreeSet<BTreeSet<Var>>,
    /// Where a bare array name is read.
    current_cell: Option<Vec<Operand>>,
    /// The ranges of offsets that stay within a stencil's row, where it is now being computed.
    plain_offsets: Vec<[Operand; 2]>,
    /// The type of the array that the host makes for the block's values.
    output_type: Option<DType>,
    /// Whether the code is built only to see what it does.
    is_trial: bool,
    /// Whether this is the version for arguments that break an [`Event::Assumption`].
    is_careful: bool,
    /// How many copies of this code unrolling makes.
    copies: usize,
    expression_depth: usize,
}

impl<'a> Lowering<'a> {
    fn new(signature: &'a Signature, survey: Option<&'a Survey>, callee: Callee<'a>, unit: Unit) -> Self {
        let mut code = Code::new();
        let words = code.fresh(Type::array(ScalarType::I64, 1));
        Self {
            signature,
            survey,
            tracks_masks: false,
            unit,
            code,
            words,
            word_values: FxHashMap::default(),
            open_spans: Vec::new(),
            spans: None,
            arrays: FxHashMap::default(),
            frame: Frame { callee, depth: 0, loops: 0, may_jump: true },
            state: State::default(),
            doubt: FALSE,
            events: Vec::new(),
            counters: FxHashMap::default(),
            running: Vec::new(),
            compared: BTreeSet::new(),
            current_cell: None,
            plain_offsets: Vec::new(),
            output_type: None,
            is_trial: survey.is_none(),
            is_careful: false,
            copies: 1,
            expression_depth: 0,
        }
    }

    fn tree(&self) -> &'a Tree {
        self.frame.callee.block.tree()
    }

    fn text(&self, symbol: Symbol) -> &'a str {
        &self.tree().variables[symbol].text
    }

    fn local(&self, symbol: Symbol) -> Local {
        Local::Named(self.frame.depth, symbol)
    }

    fn bind(&mut self, symbol: Symbol, binding: Binding<'a>) {
        self.state.locals.insert(self.local(symbol), binding);
    }

    /// What a variable is outside the block, if it is no parameter.
    fn capture_of(&self, symbol: Symbol) -> Option<(CaptureId, &'a Capture)> {
        let id = *self.frame.callee.captures.get(self.tree().variables[symbol].name?)?;
        Some(original(&self.signature.captures, id))
    }

    fn word(&mut self, word: Word) -> Operand {
        let words = &mut self.unit.words;
        let at = words.iter().position(|&known| known == word).unwrap_or_else(|| {
            words.push(word);
            words.len() - 1
        });
        let value = self.code.shared(Op::Index(self.words, vec![Operand::index(at as i64)]), Type::INDEX, 0);
        self.word_values.insert(value, word);
        value.into()
    }

    fn span(&mut self, span: Span, elem: ScalarType) -> Var {
        let spans = self.spans.as_mut().expect("only the entry point has spans");
        spans.iter().find(|(known, _)| *known == span).map(|&(_, var)| var).unwrap_or_else(|| {
            spans.push((span, self.code.fresh_at(0, Type::array(elem, 1))));
            spans[spans.len() - 1].1
        })
    }

    fn origin(&mut self, place: Place, construct: &str) -> OriginId {
        let file = self.frame.callee.block.file().into();
        let Place { line, column } = place;
        let origin = Origin { file, line, column, construct: construct.into(), callers: Vec::new() };
        *self.unit.origins.entry(origin.clone()).or_insert_with(|| self.unit.program.add_origin(origin))
    }

    fn make_check(&mut self, condition: Operand, class: ErrorClass, message: Vec<Piece>, place: Place) -> Check {
        let kind = match class {
            ErrorClass::Unsupported | ErrorClass::Index => CheckKind::Bounds,
            ErrorClass::ZeroDivision => CheckKind::ZeroDivisor,
            ErrorClass::Runtime => CheckKind::Assertion,
            _ => CheckKind::Domain,
        };
        let located = (class == ErrorClass::Unsupported).then(|| Piece::Text(format!(" (at {place})")));
        let message = [Piece::Text(class.prefix())].into_iter().chain(message).chain(located).collect();
        Check { condition, kind, message, origin: self.origin(place, "") }
    }

    /// Fails unless `condition` holds, or it was decided by something `masked`.
    fn check(&mut self, condition: Operand, masked: Operand, class: ErrorClass, message: Vec<Piece>, place: Place) {
        let excused = self.code.or(masked, self.doubt);
        let condition = self.code.or(condition, excused);
        if condition != TRUE {
            let check = self.make_check(condition, class, message, place);
            self.code.push(Op::Check(check), &[]);
            self.events.push(Event::Failure);
        }
    }

    /// Fails unless `condition` holds, whatever is masked: before anything runs, if the arguments decide it.
    fn check_arguments(&mut self, condition: Operand, class: ErrorClass, message: Vec<Piece>, place: Place) {
        if condition == TRUE {
            return;
        }
        let is_known = |operand: &Operand| self.code.level(*operand) == 0;
        let shows_known = message.iter().all(|piece| !matches!(piece, Piece::Value(value) if !is_known(value)));
        let is_early = self.spans.is_some() && is_known(&condition) && shows_known;
        let check = self.make_check(condition, class, message, place);
        if is_early {
            self.events.push(Event::Requirement(check));
        } else {
            self.code.push(Op::Check(check), &[]);
            self.events.push(Event::Failure);
        }
    }

    fn require(&mut self, condition: Operand, message: Vec<Piece>, place: Place) {
        self.check_arguments(condition, ErrorClass::Unsupported, message, place);
    }

    fn check_size(&self, place: Place) -> Result<()> {
        if self.code.depth() > DEEPEST_BLOCK {
            refuse!(place, "branches and loops are nested more than {DEEPEST_BLOCK} deep");
        }
        if self.expression_depth > DEEPEST_EXPRESSION {
            refuse!(place, "the block is nested too deeply once its calls are inlined");
        }
        if self.code.vars.count() > MOST_VALUES {
            refuse!(place, "the block is too large once its calls are inlined");
        }
        Ok(())
    }
}

/// A capture, or the one that it is the same as.
fn original(captures: &[Capture], id: CaptureId) -> (CaptureId, &Capture) {
    match captures.get(id) {
        Some(&Capture::SameAs(earlier)) if earlier != id => original(captures, earlier),
        capture => (id, capture.unwrap_or(&Capture::Absent)),
    }
}

/// The pieces of a check's message: string literals, which are formatted, and `i64` operands.
macro_rules! message {
    (@piece $text:literal) => { raido_ir::Piece::Text(format!($text)) };
    (@piece $value:expr) => { raido_ir::Piece::Value($value) };
    ($($piece:tt),*) => { vec![$(message!(@piece $piece)),*] };
}

use message;
