//! Prints a kernel as C. The two dialects differ in a header of macros, and in the names of their atomics.

/// Adds a formatted line to a printer.
macro_rules! say {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.line(&line)
    }};
}

mod array;
mod atomic;
mod chain;
mod group;
mod run;
mod scalar;
mod statement;

use raido_ir::{Operand, Var};
use rustc_hash::FxHashMap;

use crate::code::is_scan;
use crate::kernel::{Form, Header};
use crate::{Dialect, KERNEL_NAME, Kernel, Variant};
use array::{Space, View};
use scalar::{c_type, from_bits};

struct Printer<'k> {
    kernel: &'k Kernel,
    dialect: Dialect,
    variant: Variant,
    text: String,
    depth: usize,
    names: usize,
    /// Functions and types that the text needs, in order.
    helpers: Vec<String>,
    views: FxHashMap<Var, View>,
    /// Whether the whole group is running the statements at hand.
    in_unison: bool,
    /// Where a thread goes once it has failed, if it has to stay with its group. Otherwise it returns.
    escape: Option<String>,
    /// The number of the iteration, which ranks failures.
    iteration: String,
    /// The state of each scan under way, by its first result.
    running: FxHashMap<Var, Vec<String>>,
    /// The cells that have been loaded as part of a vector.
    loaded: FxHashMap<Var, String>,
}

pub fn source(kernel: &Kernel, dialect: Dialect, variant: Variant) -> String {
    let mut printer = Printer {
        kernel,
        dialect,
        variant,
        text: String::new(),
        depth: 1,
        names: 0,
        helpers: Vec::new(),
        views: FxHashMap::default(),
        in_unison: false,
        escape: None,
        iteration: "0".into(),
        running: FxHashMap::default(),
        loaded: FxHashMap::default(),
    };
    let (pointers, words) = printer.parameters();
    printer.grid();
    let header = match dialect {
        Dialect::Cuda => include_str!("cuda.h"),
        Dialect::OpenCl => include_str!("opencl.h"),
    };
    // Left to itself, NVIDIA's compiler would spill the runs of a scan or a thread's tile to fit more groups in.
    let scans = kernel.form != Form::Thread && kernel.body.iter().any(|stmt| stmt.op.contains(is_scan));
    let resident = u8::from(scans || matches!(kernel.form, Form::Lanes { .. }));
    let offset = if variant.is_wide { "i64" } else { "i32" };
    format!(
        "// {strategy}\n{header}typedef {offset} offset;\ntypedef struct {{ u64 at[{words}]; }} Words;\n{helpers}\n\
         KERNEL({size}, {resident}) {KERNEL_NAME}(GLOBAL u64 *status, GLOBAL u8 *scratch, \
         {pointers}const Words words SHARED_PARAMETER) {{\n\
         {body}}}\n",
        strategy = kernel.strategy,
        helpers = printer.helpers.concat(),
        size = variant.group_size,
        body = printer.text,
    )
}

fn word(at: usize) -> String {
    format!("words.at[{at}]")
}

fn name(var: Var) -> String {
    format!("v{}", var.0)
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("  ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    /// Prints `head { ... }`.
    fn scope(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        body(self);
        self.line("}");
    }

    fn fresh(&mut self, hint: &str) -> String {
        self.names += 1;
        format!("{hint}_{}", self.names)
    }

    /// Declares a variable with a fresh name.
    fn local(&mut self, ty: &str, hint: &str, value: &str) -> String {
        let name = self.fresh(hint);
        say!(self, "{ty} {name} = {value};");
        name
    }

    fn helper(&mut self, text: String) {
        if !self.helpers.contains(&text) {
            self.helpers.push(text);
        }
    }

    fn is_array(&self, operand: impl Into<Operand>) -> bool {
        operand.into().as_var().is_some_and(|var| self.kernel.types[&var].is_array())
    }

    fn define(&mut self, var: Var, value: &str) {
        say!(self, "{} {} = {value};", c_type(self.kernel.elem(var)), name(var));
    }

    /// Unpacks the arguments and sets up the buffers. Gives the pointers' declarations and the number of words.
    fn parameters(&mut self) -> (String, usize) {
        let kernel = self.kernel;
        self.line("SHARED_DECLARATION");
        say!(self, "const i32 lane = LANE;");
        if kernel.is_guarded {
            // The threads of the launch that fails all go on, so that the first failure is found.
            self.line("const u64 stopped = STOPPED;");
            say!(self, "if (stopped != 0 && stopped != {}) return;", word(Header::Serial as usize));
        }
        let mut pointers = String::new();
        let mut next = Header::Length as usize;
        let mut take = || {
            next += 1;
            word(next - 1)
        };
        for (&param, &is_written) in kernel.params.iter().zip(&kernel.writes) {
            let ty = kernel.types[&param];
            if !ty.is_array() {
                self.define(param, &from_bits(ty.elem, &take()));
                continue;
            }
            // A compiler takes a restricted pointer's cells to be one thread's, and may keep them across a barrier.
            let restrict = if is_written || self.variant.is_aliased { "" } else { "RESTRICT " };
            let constant = if is_written { "" } else { "const " };
            pointers += &format!("GLOBAL {constant}{} *{restrict}{}, ", c_type(ty.elem), name(param));
            let start = format!("(offset){}", take());
            let extents = (0..ty.rank).map(|_| format!("(i64){}", take())).collect();
            let mut strides: Vec<String> = (0..ty.rank).map(|_| format!("(offset){}", take())).collect();
            if self.variant.is_unit {
                strides[ty.rank - 1] = "1".into();
            }
            self.views.insert(
                param,
                View { base: name(param), space: Space::Global, elem: ty.elem, start, extents, strides },
            );
        }
        (0..kernel.storage.buffers.len()).for_each(|buffer| self.buffer(buffer, &take()));
        (pointers, next)
    }

    /// Prints the walk over the index space.
    fn grid(&mut self) {
        let (kernel, size) = (self.kernel, self.variant.group_size);
        self.stmts(&kernel.prologue);
        let items = format!("(offset){}", word(Header::Items as usize));
        let (first, step) = match kernel.form {
            Form::Thread => (format!("(offset)GROUP * {size} + lane"), format!("(offset)GROUPS * {size}")),
            _ => ("(offset)GROUP".into(), "(offset)GROUPS".into()),
        };
        if kernel.form != Form::Thread {
            self.start_group();
        }
        let head = if self.variant.strides {
            format!("for (offset item = {first}; item < {items}; item += {step})")
        } else {
            say!(self, "offset item = {first};");
            if kernel.form == Form::Thread { format!("if (item < {items})") } else { String::new() }
        };
        self.even_loop(&head, Self::point);
    }

    fn point(&mut self) {
        let kernel = self.kernel;
        let number = match kernel.form {
            Form::Chained { links } => self.draw_ticket(links),
            _ => "item".into(),
        };
        let unsigned = if self.variant.is_wide { "u64" } else { "u32" };
        say!(self, "{unsigned} rest = {number};");
        let last = kernel.levels.len() - 1;
        let length = kernel.run.length;
        for (axis, level) in kernel.levels.iter().enumerate().rev() {
            let extent = format!("({unsigned}){}", scalar::atom(level.extent));
            let extent =
                if axis == last && length > 1 { format!("({extent} + {}) / {length}", length - 1) } else { extent };
            let index = if axis == 0 { "rest".into() } else { format!("rest % ({extent})") };
            match axis == last && kernel.form == Form::Thread {
                true => say!(self, "const i64 first = ({index}) * {length};"),
                false => self.define(level.index, &index),
            }
            if axis > 0 {
                say!(self, "rest /= {extent};");
            }
        }
        if kernel.form == Form::Thread {
            let level = kernel.levels[last];
            self.iteration = format!("(u32)item * {length} + (u32)({} - first)", name(level.index));
            let count = self.count(&scalar::atom(level.extent), length);
            self.load_vectors(&kernel.run, level.index, &kernel.body, &count);
            self.run(&kernel.run, level.index, &kernel.body, &count, |_| ());
        } else {
            self.iteration = format!("(u32)item * (u32){}", word(Header::Reach as usize));
            self.in_unison = true;
            self.stmts(&kernel.body);
        }
    }
}
