//! Lowers the checked tree to IR by partial evaluation.
//!
//! The tree is run by an interpreter whose scalars and arrays are IR operands, so that running an
//! operation emits it. All that the IR lacks exists only during that run and leaves no trace:
//! records and sums ([`value`]), functions ([`function`]), types ([`layout`]) and modules ([`declaration`]).
//!
//! All code shares one numbering of variables, and a function may mention variables from outside
//! it, such as a top-level constant or what a closure captured. [`function::link`] makes those parameters.

mod check;
mod code;
mod declaration;
mod entry;
mod expression;
mod function;
mod intrinsic;
mod layout;
mod origin;
mod scope;
mod size;
mod value;

use std::collections::BTreeSet;

use raido_ir::{Block, Lambda, Operand, Stmt, Type, Var};
use raido_syntax::{Category, Diagnostic, SourceMap, Span};
use raido_types::STACK_BYTES;

use check::Checking;
use code::Code;
use declaration::Constant;
use function::apply::Closure;
use function::instance::Instances;
use function::link::Routine;
use origin::{Origins, Site};
use scope::Scopes;
use size::Slot;

use crate::exports::{self, Exports};

type Lowered<T> = Result<T, Box<Diagnostic>>;

/// How many expressions and declarations may be evaluated. Only nested functions or parametric
/// modules that double their size at each level come near it.
const MAX_STEPS: usize = 3_000_000;

/// The program's entry points, and the warnings that its attributes ask for.
pub fn program(
    tree: &raido_types::Program,
    sources: &SourceMap,
    safe: bool,
) -> Lowered<((raido_ir::Program, Exports), Vec<Diagnostic>)> {
    let mut lowerer = Lowerer {
        tree,
        sources,
        safe,
        code: Code::default(),
        scopes: Scopes::default(),
        slots: Vec::new(),
        closures: Vec::new(),
        constants: Vec::new(),
        finished_constants: 0,
        instances: Instances::default(),
        routines: Vec::new(),
        origins: Origins::default(),
        exports: Exports::default(),
        site: Site { span: Span::default(), name: "".into() },
        warnings: BTreeSet::new(),
        checking: Checking::Silent,
        unroll_next_loop: false,
        within_recursion: false,
        undetermined: false,
        mentioned: Vec::new(),
        steps: 0,
        stack_base: stack_position(),
    };
    let top = lowerer.scopes.root();
    lowerer.declare(&tree.declarations, top)?;
    let entries = tree.entries.iter().map(|entry| lowerer.entry(entry, top)).collect::<Lowered<Vec<_>>>()?;
    let own: Vec<_> = entries.iter().map(|entry| lowerer.routines[entry.function.index()].body.stmts.len()).collect();
    let warnings =
        lowerer.warnings.iter().map(|&(span, text)| Diagnostic::warning(Category::Type, span, text)).collect();
    let mut exports = std::mem::take(&mut lowerer.exports);
    let program = lowerer.link(entries);
    for ((export, entry), own) in exports.entries.iter_mut().zip(&program.entries).zip(own) {
        export.prologue = program[entry.function].body.stmts.len() - own;
        export.tunables = exports::tunables(&program, entry.function);
    }
    Ok(((program, exports), warnings))
}

struct Lowerer<'p> {
    tree: &'p raido_types::Program,
    sources: &'p SourceMap,
    safe: bool,

    code: Code,
    scopes: Scopes<'p>,
    slots: Vec<Slot<'p>>,
    closures: Vec<Closure<'p>>,
    constants: Vec<Constant<'p>>,
    finished_constants: usize,
    instances: Instances,
    /// The functions so far, by their provisional ids.
    routines: Vec<Routine>,
    origins: Origins,
    exports: Exports,
    warnings: BTreeSet<(Span, &'static str)>,

    site: Site,
    checking: Checking,
    unroll_next_loop: bool,
    within_recursion: bool,
    /// Set on reading a variable that has no value: see [`Self::force`].
    undetermined: bool,
    /// The constants that the function or constant being lowered has read.
    mentioned: Vec<usize>,
    steps: usize,
    stack_base: usize,
}

impl Lowerer<'_> {
    /// Runs `work`, and hands back the statements that it emits.
    fn capture<T>(&mut self, work: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(Vec<Stmt>, T)> {
        self.code.open();
        let result = work(self)?;
        Ok((self.code.close(), result))
    }

    fn block(&mut self, work: impl FnOnce(&mut Self) -> Lowered<Vec<Operand>>) -> Lowered<Block> {
        self.capture(work).map(|(stmts, results)| Block { stmts, results })
    }

    fn lambda(
        &mut self,
        types: &[Type],
        work: impl FnOnce(&mut Self, &[Var]) -> Lowered<Vec<Operand>>,
    ) -> Lowered<Lambda> {
        let params = self.code.fresh_all(types);
        let body = self.block(|this| work(this, &params))?;
        Ok(Lambda { params, body })
    }

    /// Lowers code that will not run here, and so may rely on nothing that is known here.
    fn detached(&mut self, work: impl FnOnce(&mut Self) -> Lowered<Vec<Operand>>) -> Lowered<Routine> {
        let facts = self.code.take_facts();
        let outer_mentions = std::mem::take(&mut self.mentioned);
        let body = self.block(work)?;
        self.code.restore_facts(facts);
        let constants = std::mem::replace(&mut self.mentioned, outer_mentions);
        Ok(Routine { body, constants, ..Routine::default() })
    }

    /// Counts one step of evaluation against the limits on time and on the stack.
    fn step(&mut self, span: Span) -> Lowered<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            let message = format!("the program takes over {MAX_STEPS} steps to expand its functions and modules");
            return Err(self.refuse(span, message));
        }
        if self.stack_base.abs_diff(stack_position()) > STACK_BYTES / 2 {
            return Err(self.refuse(span, "the chain of definitions that leads here is too long to compile"));
        }
        Ok(())
    }

    fn refuse(&self, span: Span, message: impl Into<String>) -> Box<Diagnostic> {
        Box::new(Diagnostic::error(Category::Type, self.user_span(span), message))
    }
}

/// An address in the caller's stack frame.
fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}
